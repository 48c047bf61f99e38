"""The fix that is advised for a race inside a kernel is made in the source, and the race is then gone."""

import os

from case import GALLERY, NVCC, ROOT
from emulated import Emulated
from fixes import write_fixed
from seeded_kernels import Kernel, program

# Another number here tries other kernels.
FIRST_SEED = int(os.environ.get("REWARP_FIRST_SEED", "0"))


class AdvisedFixes(Emulated):
    def build(self, source, *flags):
        binary = self.folder / source.stem
        code = ["-lineinfo", "-gencode=arch=compute_90,code=compute_90", "-cudart", "shared", "-w"]
        self.command(NVCC, *code, f"-I{ROOT}", *flags, source, "-o", binary)
        return binary

    def test_the_races_of_the_gallery(self):
        for name in ("lockstep", "missing_barrier", "missing_fence", "narrow_scope"):
            with self.subTest(name):
                self.emulate(GALLERY / name)
                [finding] = self.fuzz("--strategy", "recorded", status=1)["findings"]
                self.assertIn(f"{name}.cu:{finding['edits'][0]['line']}", finding["fix"])
                fixed = write_fixed(ROOT / f"kernels/gallery/{name}.cu", [finding], self.folder / f"{name}.cu")
                self.emulate(self.build(fixed, "-DFIXED=0"))
                self.assertEqual(self.fuzz("--runs", 10)["findings"], [])

    def test_seeded_kernels_that_lack_a_barrier(self):
        seeds = range(FIRST_SEED, FIRST_SEED + 48)
        kernels = {f"k{seed}": Kernel(f"k{seed}", seed, uses_cub=seed % 8 == 0).lines_with_bug() for seed in seeds}
        source = self.folder / "seeded.cu"
        source.write_text(program(kernels))
        self.emulate(self.build(source))
        findings = self.fuzz("--strategy", "recorded", status=1)["findings"]
        for name, lines in kernels.items():
            with self.subTest(name):
                own = [finding for finding in findings if finding["sites"][0]["kernel"] == name]
                told = "\n".join([*lines, *(finding["fix"] for finding in own)])
                self.assertEqual([(finding["kind"], bool(finding["edits"])) for finding in own], [("race", True)], told)
                self.assertEqual({site["file"] for site in own[0]["sites"]}, {str(source)})

        self.emulate(self.build(write_fixed(source, findings, self.folder / "fixed.cu")))
        self.assertEqual(self.fuzz("--runs", 4, status=None)["findings"], [])

"""Checks a fix without the program: `--replace` with kernels that nvcc builds here."""

from case import GALLERY, NVCC, ROOT
from debugging import Debugging, value_of
from emulated import Emulated

CONSUME = "__global__ void {name}({parameters}) {{ doubled[threadIdx.x] = {factor} * values[threadIdx.x]; }}\n"


class Replace(Debugging, Emulated):
    def build(self, output, source, *flags):
        kind = "--" + output.rpartition(".")[2]
        self.command(NVCC, kind, "-std=c++20", "-arch=sm_90", f"-I{ROOT}", *flags, source, "-o", output)
        return output

    def consumer(self, output, name="consume", parameters="const int* values, int* doubled", factor=2, before=""):
        (self.folder / "k.cu").write_text(before + CONSUME.format(name=name, parameters=parameters, factor=factor))
        return self.build(output, "k.cu")

    def test_a_fix_passes_the_schedule_and_the_campaign_that_found_the_bug(self):
        for name, source, kind in (
            ("missing_barrier", "missing_barrier", "ptx"),
            ("lock_order", "hangs/lock_order", "fatbin"),
        ):
            with self.subTest(name):
                self.emulate_until_it_passes(GALLERY / name)
                schedule = self.schedule_of_finding()
                fix = ["--replace", self.build(f"fix.{kind}", ROOT / f"kernels/gallery/{source}.cu", "-DFIXED=1")]
                self.replay(*schedule, status=1)
                report = self.replay(*schedule, *fix)
                self.assertEqual((report["findings"], report["outputs"]["differing"]), ([], 0))
                self.assertEqual(self.fuzz(*fix)["findings"], [])

    def test_a_fix_that_fixes_nothing_is_found_out_and_its_command_repeats_that(self):
        self.emulate_until_it_passes(GALLERY / "missing_barrier_fixed")
        self.build("bug.ptx", ROOT / "kernels/gallery/missing_barrier.cu", "-DFIXED=0", "-lineinfo")
        finding = self.fuzz("--replace", "bug.ptx", status=1)["findings"][0]
        self.assertEqual((finding["kind"], finding["certainty"]), ("race", "confirmed"))
        self.assertIn(finding["summary"], self.rewarp(*finding["command"].split()[1:], status=1).stdout)

    def test_one_kernel_is_replaced_and_the_others_stay(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        trace = (self.folder / "t.rwt").read_bytes()
        same = self.folder / self.consumer("same.ptx")
        same.write_bytes(b"\xef\xbb\xbf" + same.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.replay("--replace", same)["digest"], self.replay()["digest"])

        other = ["--replace", "consume=" + self.consumer("other.ptx", name="triple", factor=3)]
        self.assertEqual(self.replay(*other, status=1)["findings"][0]["kind"], "divergence")
        answers = self.debug("break divergence", "run", "print *(int*)$wrong@3", flags=other)
        self.assertEqual(value_of(answers[2]), [3, 6, 9])
        self.assertEqual((self.folder / "t.rwt").read_bytes(), trace)

    def test_another_layout_of_parameters_is_refused(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        for kind in "ptx", "cubin", "fatbin":
            with self.subTest(kind):
                more = self.consumer(f"more.{kind}", parameters="const int* values, int* doubled, int")
                self.assertRefused(
                    3, f"takes 3 parameters in {more}, and 2 in the", "replay", "t.rwt", "--replace", more
                )
        narrow = self.consumer("narrow.cubin", parameters="int, int* doubled", before="#define values doubled\n")
        self.assertRefused(3, "parameter 0 of consume has 4 bytes at offset 0", "fuzz", "t.rwt", "--replace", narrow)

    def test_what_cannot_replace_a_kernel_says_why(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        good = self.consumer("good.ptx")
        (self.folder / "junk").write_text("no code")
        (self.folder / "empty").touch()
        cubin = (self.folder / self.consumer("only.cubin")).read_bytes()
        (self.folder / "cut.cubin").write_bytes(cubin[: len(cubin) // 2])
        for status, cause, *requests in [
            (2, "absent", "absent"),
            (3, "junk", "junk"),
            (3, "empty", "empty"),
            (3, "cut.cubin", "cut.cubin"),
            (2, "the trace has no kernel absent", f"absent={good}"),
            (2, "consume is replaced twice", good, good),
            (3, "replaces nothing: it has stranger", self.consumer("stranger.ptx", name="stranger")),
            (3, "would not share the variable n", self.consumer("n.ptx", factor="n", before="__device__ int n;\n")),
            (4, "PTX", "only.cubin"),
        ]:
            with self.subTest(cause):
                flags = [word for request in requests for word in ("--replace", request)]
                self.assertIn(cause, self.rewarp("replay", "t.rwt", *flags, status=status).stderr)

"""Where CUPTI and the Compute Sanitizer API are found, and what works without them."""

import json
import shutil
import sys
import unittest

from case import BUILD, REWARP, SCENARIO, Case

OWN = BUILD / "lib/rewarp"
CUPTI, SANITIZER = "libcupti.so.13", "libsanitizer-public.so"
GET_CUPTI = "`pip install 'nvidia-cuda-cupti==13.1.*'` or `conda install -c conda-forge cuda-cupti=13.1`"
GET_SANITIZER = "`pip install 'nvidia-cuda-sanitizer-api==13.1.*'` or `conda install -c conda-forge cuda-sanitizer-api"

# Loads the given libraries, starts CUDA, and prints each CUPTI in the process.
PRINTS_CUPTI = """
import ctypes, sys
for library in sys.argv[1:]:
    ctypes.CDLL(library)
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line})
"""


class Wheel(Case):
    """A tree as a wheel has it, without either library."""

    def setUp(self):
        super().setUp()
        self.tree = self.folder / "site-packages/rewarp/tree"
        (self.tree / "bin").mkdir(parents=True)
        shutil.copy(REWARP, self.tree / "bin")
        shutil.copytree(
            OWN,
            self.tree / "lib/rewarp",
            ignore=shutil.ignore_patterns(CUPTI, SANITIZER),
            copy_function=lambda source, copy: (self.folder / copy).symlink_to(source),
        )

    def rewarp(self, *arguments, **options):
        unset = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "LD_LIBRARY_PATH"), "")
        return self.command(self.tree / "bin/rewarp", *arguments, **{**unset, "REWARP_NVIDIA_PATH": "none", **options})

    def install(self, folder, name, *replacement):
        path = self.folder / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = (OWN / name).read_bytes()
        path.write_bytes(content.replace(*replacement) if replacement else content)
        return path


@unittest.skipUnless((OWN / SANITIZER).exists(), "the Compute Sanitizer API is not installed")
class Search(Wheel):
    def doctor(self, **variables):
        return self.rewarp("doctor", **{"REWARP_NVIDIA_PATH": "", "PATH": "", "FAKE_GPUS": 0, **variables}).stdout

    def test_each_layout(self):
        here = self.folder / "x"
        wheels = "lib/python3.12/site-packages/nvidia/cu13/lib"
        for variable, value, of_cupti, of_sanitizer in (
            ("REWARP_NVIDIA_PATH", f"/nowhere::{here}", "cu13/lib", "cu13/lib"),
            ("REWARP_NVIDIA_PATH", here, "", ""),
            ("REWARP_NVIDIA_PATH", here, "extras/CUPTI/lib64", "compute-sanitizer"),
            ("VIRTUAL_ENV", here, wheels, wheels),
            ("CUDA_HOME", here, "lib64", "compute-sanitizer"),
            ("CUDA_PATH", here, "targets/x86_64-linux/lib", "compute-sanitizer"),
            ("CONDA_PREFIX", here, "lib", "compute-sanitizer"),
            ("PATH", here / "bin", "extras/CUPTI/lib64", "compute-sanitizer"),
            ("PATH", "", "../site-packages/nvidia/cu13/lib", "../site-packages/nvidia/cu13/lib"),
        ):
            with self.subTest(variable=variable, folder=of_cupti):
                (here / "bin").mkdir(parents=True)
                (here / "bin/nvcc").touch()
                cupti, sanitizer = self.install(here / of_cupti, CUPTI), self.install(here / of_sanitizer, SANITIZER)
                printed = self.doctor(**{variable: value})
                self.assertIn(f"CUPTI        ok: {cupti.resolve()}\n", printed)
                self.assertIn(f"Sanitizer    ok: {sanitizer.resolve()}\n", printed)
                shutil.rmtree(here)

    def test_libraries_of_cuda_12_and_other_files_are_passed_over(self):
        cupti = self.install("old", CUPTI, b"libcupti.so.13", b"libcupti.so.12")
        sanitizer = self.install("old", SANITIZER, b"tools, release 13.", b"tools, release 12.")
        broken = self.install("broken", SANITIZER, b"\x7fELF", b"text")
        good = self.install("good", SANITIZER)
        printed = self.doctor(REWARP_NVIDIA_PATH=f"{cupti.parent}:{broken.parent}:{good.parent}:none")
        self.assertIn("CUPTI        no: ", printed)
        self.assertIn(f"Sanitizer    ok: {good}\n", printed)
        for path in cupti, sanitizer:
            self.assertIn(f"passed over: {path} was built with CUDA 12\n", printed)
        self.assertIn(f"passed over: {broken} is not a library for x86-64\n", printed)

    def test_nvidias_wheels_serve_recording_and_fuzzing(self):
        for name in CUPTI, SANITIZER:
            self.install("site-packages/nvidia/cu13/lib", name)
        for flags in ("--capture", "cupti"), ("--device-order", "always"):
            self.record("events", 0, flags=flags, REWARP_NVIDIA_PATH="")
            info = self.info()
            self.assertEqual(info["remarks"], [])
            self.assertGreater(info["kernels_run"], 0)
        [finding] = self.fuzz("--runs", 5, status=1, REWARP_NVIDIA_PATH="")["findings"]
        self.assertEqual(finding["kind"], "race")

    def test_cupti_is_not_asked_to_serve_a_driver_for_cuda_12(self):
        self.install("site-packages/nvidia/cu13/lib", CUPTI)
        done = self.record(
            "basic", flags=["--capture=cupti"], status=125, REWARP_NVIDIA_PATH="", FAKE_CUDA_VERSION=12040
        )
        self.assertIn("CUPTI needs NVIDIA driver 580", done.stderr)

    def test_a_program_keeps_its_own_cupti_and_gets_no_second(self):
        ours, its = self.install("site-packages/nvidia/cu13/lib", CUPTI), self.install("torch", CUPTI)
        for loaded, expected in ((), ours), ((its,), its):
            done = self.rewarp("record", "--", sys.executable, "-c", PRINTS_CUPTI, *loaded, REWARP_NVIDIA_PATH="")
            self.assertEqual(done.stdout, f"{expected}\n")


class Without(Wheel):
    def test_doctor_passes_and_says_what_to_install(self):
        printed = self.rewarp("doctor").stdout
        self.assertIn("recording    ok", printed)
        self.assertIn(GET_CUPTI, printed)
        self.assertIn(GET_SANITIZER, printed)

    def test_hooks_record_all_but_the_device_order(self):
        self.record("basic")
        self.assertEqual(self.info()["remarks"], [])
        for flags in (), ("--chaos", 1):
            said = self.record("events", 1, flags=flags).stderr
            [remark] = self.info()["remarks"]
            self.assertIn(remark, said)
            self.assertRegex(remark, "^the device order is missing.*CUPTI of CUDA 13 was not found")
            self.assertIn(GET_CUPTI, remark)
            self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_a_profiler_in_the_program_sees_every_launch(self):
        self.assertEqual(self.record("profiled", 0).stdout, self.command(SCENARIO, "profiled", 0).stdout)

    def test_flags_that_need_cupti_are_refused_before_the_program_runs(self):
        for flags in ("--capture", "cupti"), ("--device-order", "always"):
            self.assertRefused(125, GET_CUPTI, "record", *flags, "--", SCENARIO, "basic")

    def test_a_program_that_escapes_the_hooks_is_told_why_it_is_not_recorded(self):
        preload = f"LD_PRELOAD={BUILD}/tests/libcuda.so.1"
        self.assertIn(GET_CUPTI, self.rewarp("record", "--", "env", preload, SCENARIO, "basic", status=125).stderr)

    def test_fuzz_still_reorders_and_its_schedule_replays_and_trims(self):
        self.record("events", 0)
        report = self.fuzz(status=1)
        [finding] = report["findings"]
        self.assertEqual(finding["kind"], "order-dependent")
        self.assertIn(GET_SANITIZER, json.dumps(report["notes"]))
        self.replay("--schedule", finding["schedule"], status=1)
        self.rewarp("trim", "t.rwt", "--schedule", finding["schedule"], "-o", "cut.rwt")
        self.rewarp("trim", "t.rwt", "--operation", self.dump(kind="launch")[-1]["id"], "-o", "cut.rwt")
        self.assertNotIn(GET_SANITIZER, json.dumps(self.fuzz("--no-patches", status=1)["notes"]))

    def test_check_says_what_it_left_out(self):
        self.record("overrun", 0)
        printed = self.rewarp("check", "t.rwt").stdout
        self.assertRegex(printed, "not checked: .*the values in memory")
        self.assertIn(GET_SANITIZER, printed)

    def test_what_cannot_do_without_patches_says_what_to_install(self):
        self.record("events", 1)
        shutil.copy(self.folder / "t.rwt", self.folder / "other.rwt")
        self.record("events", 1)
        self.assertRefused(4, GET_SANITIZER, "fuzz", "t.rwt", "--save-footprints", "t.rwt")
        self.assertRefused(4, GET_SANITIZER, "diff", "t.rwt", "other.rwt")

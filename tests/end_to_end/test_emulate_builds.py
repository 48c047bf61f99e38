"""record --engine cpu on programs as people build them: the static runtime, any architecture, and CUDA 12."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from case import BUILD, NVCC, ROOT
from emulated import PROGRAMS, Emulated, line_of

SOURCES = ROOT / "tests/emulated"
NVCC_12 = Path(os.environ.get("REWARP_NVCC_12", ROOT / "build/cuda12/bin/nvcc"))
LIBRARY = PROGRAMS / "libown_runtime.so"
RAN = r"^device \d+\.\d, major \d+, binary \d+, PTX [1-9]\d+, ran [1-9]\d+\n"
CALL_LIBRARIES = """
import ctypes, sys
libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
print([library.startLibrary(None) for library in libraries * 2])
"""


class Builds(Emulated):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="rewarp-builds-")
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name)

    @classmethod
    def build(cls, name, *arguments, nvcc=NVCC):
        subprocess.run([nvcc, "-Wno-deprecated-gpu-targets", *arguments, "-o", cls.built / name], check=True)
        return cls.built / name

    def run_emulated(self, *command, **options):
        return self.rewarp("record", "--engine", "cpu", "-o", "t.rwt", "--", *command, **options)

    def assertRaceIsNamed(self, report):
        (finding,) = report["findings"]
        self.assertEqual(finding["kind"], "race")
        for words in ("the first store", "the second store"):
            self.assertIn(f"any_build.cu:{line_of('any_build.cu', words)}", json.dumps(finding))


class StaticRuntime(Builds):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.object = cls.build("any_build.o", "-c", "-g", "-Xcompiler=-fPIC", SOURCES / "any_build.cu")
        cls.program = cls.build("default", cls.object)

    def stripped(self, file, *flags):
        copy = Path(shutil.copy(file, self.folder))
        self.command("strip", *flags, copy)
        return copy

    def test_a_race_is_found_at_the_users_lines(self):
        self.assertRegex(self.run_emulated(self.program, "race").stdout, RAN + "$")
        self.assertRaceIsNamed(self.fuzz("--engine", "cpu", status=1))

    def test_a_program_at_a_fixed_address_that_links_a_library_with_another_runtime(self):
        program = self.build("fixed", self.object, "-Xcompiler=-no-pie", f"-Xlinker=--no-as-needed,{LIBRARY}")
        self.assertRegex(self.run_emulated(program, "library").stdout, RAN + "library 1\n$")

    def test_libraries_that_python_opens(self):
        copy = shutil.copy(LIBRARY, self.folder / "libcopy.so")
        self.assertEqual(
            self.run_emulated(sys.executable, "-c", CALL_LIBRARIES, LIBRARY, copy).stdout, "[1, 1, 2, 2]\n"
        )
        self.assertEqual(self.replay("--engine", "cpu")["outputs"], {"checked": 4, "differing": 0, "rounding": 0})

    def test_nvidias_shared_runtime_that_is_opened_by_its_path(self):
        runtime = next(NVCC.parent.parent.glob("lib*/libcudart.so.13"))
        script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudaDeviceSynchronize())"
        self.assertEqual(self.run_emulated(sys.executable, "-c", script, runtime).stdout, "0\n")

    def test_launchers_forks_and_execs(self):
        for command in (("sh", "-c", '"$0"; "$0"', self.program), (self.program, "fork"), (self.program, "exec")):
            with self.subTest(command):
                self.assertRegex(self.run_emulated(*command).stdout, f"(?m)({RAN}){{2}}")

    def test_relocatable_code_and_a_default_stream_for_each_thread(self):
        program = self.build("relocatable", "-rdc=true", "--default-stream=per-thread", SOURCES / "any_build.cu")
        self.assertRegex(self.run_emulated(program, "race").stdout, RAN + "$")
        self.assertEqual(self.fuzz("--engine", "cpu", status=1)["findings"][0]["kind"], "race")

    def test_a_program_with_no_kernels(self):
        self.emulate("no_kernels")
        self.assertEqual(self.info()["ending"], "exit")

    def test_a_missing_function_is_named(self):
        said = self.run_emulated(self.program, "missing-function", status=4).stderr
        self.assertIn("lacks cudaGraphicsUnregisterResource", said)

    def test_a_function_of_a_later_toolkit_is_named(self):
        self.command("objcopy", "--redefine-sym=cudaDeviceSynchronize=cudaOfTomorrow", PROGRAMS / "no_kernels", "later")
        self.assertIn("lacks cudaOfTomorrow", self.run_emulated("./later", status=4).stderr)

    def test_a_runtime_before_cuda_12_is_refused(self):
        self.command("objcopy", "--strip-symbol=cudaMemDiscardBatchAsync", PROGRAMS / "no_kernels", "older")
        self.assertRefused(125, "build it with CUDA 12 or 13", "record", "--engine", "cpu", "--", "./older")

    def test_a_stripped_program_is_told_what_to_do(self):
        advice = "is stripped, so the emulator cannot find the runtime's functions. Do not strip it, or build it with"
        for program in (self.program, PROGRAMS / "no_kernels"):
            self.assertRefused(125, advice, "record", "--engine", "cpu", "--", self.stripped(program))
        self.assertIn(advice, self.run_emulated("env", self.stripped(PROGRAMS / "no_kernels"), status=None).stderr)

    def test_a_stripped_library_is_named(self):
        said = self.run_emulated(sys.executable, "-c", CALL_LIBRARIES, self.stripped(LIBRARY), status=4).stderr
        self.assertRegex(said, "it uses libown_runtime.so, which needs a GPU.*do not strip it")
        self.assertNotIn("never used CUDA", said)

    def test_a_debug_file_serves_only_if_it_is_of_the_same_build(self):
        program = self.stripped(self.program)
        self.command("objcopy", "--only-keep-debug", self.program, "symbols")
        self.command("objcopy", "--add-gnu-debuglink=symbols", program)
        self.assertRegex(self.run_emulated(program).stdout, RAN + "$")
        self.command("objcopy", "--only-keep-debug", PROGRAMS / "no_kernels", "symbols")
        self.assertRefused(125, "is stripped", "record", "--engine", "cpu", "--", program)


class Architectures(Builds):
    def build_for(self, *flags):
        return self.build("program", *flags, SOURCES / "any_build.cu")

    def assertRunsAs(self, program, device, ptx, **variables):
        major, minor = divmod(device, 10)
        printed = self.run_emulated(program, **variables).stdout
        self.assertEqual(printed, f"device {major}.{minor}, major {major}, binary {device}, PTX {ptx}, ran {ptx}\n")
        self.assertIn(f"sm_{device},", self.rewarp("info", "t.rwt").stdout)
        self.assertEqual(self.replay("--engine", "cpu")["findings"], [])

    def test_the_device_is_what_the_program_has_ptx_for(self):
        for architecture, flags in (
            (120, ["-arch=sm_120"]),
            (100, ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_100,code=compute_100"]),
            (80, ["-gencode=arch=compute_80,code=sm_80", "-lineinfo"]),
        ):
            with self.subTest(flags):
                self.assertRunsAs(self.build_for(*flags), architecture, architecture)

    def test_of_several_it_is_the_newest_up_to_sm_90_unless_the_user_chooses(self):
        program = self.build_for(*(f"-gencode=arch=compute_{n},code=compute_{n}" for n in (75, 86, 120)))
        self.assertRunsAs(program, 86, 86)
        self.assertRunsAs(program, 80, 75, REWARP_COMPUTE_CAPABILITY="8.0")
        said = self.run_emulated(program, status=4, REWARP_COMPUTE_CAPABILITY="hopper").stderr
        self.assertIn("REWARP_COMPUTE_CAPABILITY is 'hopper'", said)

    def test_a_library_that_is_newer_than_the_device(self):
        command = (sys.executable, "-c", CALL_LIBRARIES, LIBRARY)
        self.assertEqual(self.run_emulated(*command, REWARP_COMPUTE_CAPABILITY="7.5").stdout, "[1, 2]\n")
        self.assertEqual(self.replay("--engine", "cpu")["outputs"], {"checked": 2, "differing": 0, "rounding": 0})

    def test_a_build_with_no_ptx_is_told_the_flag(self):
        said = self.run_emulated(self.build_for("-gencode=arch=compute_86,code=sm_86"), status=4).stderr
        self.assertRegex(said, "no PTX.*-arch=sm_86")


@unittest.skipUnless(NVCC_12.exists(), "there is no nvcc of CUDA 12: name one in REWARP_NVCC_12")
class Cuda12(Builds):
    def test_what_differs_from_cuda_13(self):
        driver = (f"-L{BUILD}/lib/rewarp/emulation", "-l:libcuda.so.1", "-Xlinker=--allow-shlib-undefined")
        for flags, printed in (
            ([], "right with its own runtime"),
            (["-cudart=shared", "--default-stream=per-thread"], "right"),
        ):
            with self.subTest(flags):
                program = self.build("cuda12", "-w", *flags, SOURCES / "cuda12.cu", *driver, nvcc=NVCC_12)
                self.assertIn(printed, self.run_emulated(program).stdout)
                self.assertEqual(self.info()["unsupported"], [])
                self.assertEqual(self.replay("--engine", "cpu")["findings"], [])

    def test_a_race_is_found_at_the_users_lines(self):
        program = self.build("default", "-w", "-g", SOURCES / "any_build.cu", nvcc=NVCC_12)
        printed = self.run_emulated(program, "race").stdout
        self.assertEqual(printed, "device 7.5, major 7, binary 75, PTX 52, ran 52\n")
        self.assertRaceIsNamed(self.fuzz("--engine", "cpu", status=1))

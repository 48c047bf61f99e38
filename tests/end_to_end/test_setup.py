"""What the set-up does on machines unlike this one. Its scripts run in a copy, with stand-ins for the installers."""

import os
import re
import shutil
import unittest
from pathlib import Path

from case import BUILD, NVCC, ROOT, Case

BASH = shutil.which("bash")
BASICS = ["cat", "dirname", "grep", "mkdir", "realpath", "rm", "sed", "sort", "uname"]
TOOLKIT = NVCC.parents[1]


def setting(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


class Routes(Case):
    """On a system that is not Debian 12, and has no compiler and no apt."""

    def setUp(self):
        super().setUp()
        (self.folder / "tools").mkdir()
        for script in (ROOT / "tools").glob("*.sh"):
            shutil.copy(script, self.folder / "tools")
        with (self.folder / "tools/installers.sh").open("a") as installers:
            print("is_debian_12() { false; }", file=installers)
        self.bin = self.folder / "bin"
        self.bin.mkdir()
        for name in BASICS:
            (self.bin / name).symlink_to(shutil.which(name))

    def add_installer(self, path):
        path.write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >>{self.folder}/calls\nmkdir -p "$5"\n')
        path.chmod(0o755)

    def calls(self):
        calls = self.folder / "calls"
        lines = calls.read_text().splitlines()
        calls.unlink()
        return lines

    def set_up(self, status=0, **variables):
        script = 'set -euo pipefail; source tools/setup.sh; echo "$dependencies $cuda"'
        unset = dict.fromkeys(("LD_PRELOAD", "MAMBA_EXE", "CONDA_EXE", "REWARP_DEPENDENCIES", "CXX"), "")
        variables = {**unset, "PATH": self.bin, "CUDA_HOME": TOOLKIT, **variables}
        return self.command(BASH, "-c", script, status=status, **variables)

    def test_each_conda_tool_serves_with_conda_forge_alone(self):
        for tool in ("conda", "mamba", "micromamba"):
            shutil.rmtree(self.folder / "build", ignore_errors=True)
            self.add_installer(self.bin / tool)
            self.assertEqual(self.set_up().stdout, f"conda {TOOLKIT}\n")
            call = self.calls()[-1]
            self.assertRegex(call, f"^{tool} create .*/build/conda --override-channels -c conda-forge gxx=")
            self.assertIn("sysroot_linux-64=2.28", call)

    def test_a_conda_that_is_only_a_shell_function_is_found_by_its_variable(self):
        self.add_installer(self.folder / "conda")
        self.assertEqual(self.set_up(CONDA_EXE=self.folder / "conda").stdout, f"conda {TOOLKIT}\n")
        self.calls()
        self.assertEqual(self.set_up().stdout, f"conda {TOOLKIT}\n")  # what is installed stays of use

    def test_the_toolkit_is_fetched_only_if_there_is_none(self):
        self.assertIn("Name one in CUDA_HOME", self.set_up(status=1, CUDA_HOME="/nowhere").stderr)
        self.add_installer(self.bin / "mamba")
        self.assertEqual(self.set_up(CUDA_HOME="/nowhere").stdout, f"conda {self.folder}/build/cuda\n")
        self.assertIn("cuda-cupti-dev", self.calls()[0])
        (self.bin / "nvcc").symlink_to(NVCC)
        self.assertEqual(self.set_up(CUDA_HOME="/nowhere").stdout, f"conda {NVCC.resolve().parents[1]}\n")

    def test_with_no_installer_it_lists_what_is_missing(self):
        (self.bin / "cmake").write_text("#!/bin/sh\necho cmake version 3.9.6\n")
        (self.bin / "python3").write_text("#!/bin/sh\necho Python 3.13.5\n")
        for name in ("cmake", "python3"):
            (self.bin / name).chmod(0o755)
        said = self.set_up(status=1).stderr
        for words in ("GCC 12 or newer", "CMake 3.25 or newer", "elfutils-devel", "install micromamba, mamba or conda"):
            self.assertIn(words, said)
        self.assertNotIn("Python", said)

    def test_an_unknown_source_is_refused(self):
        self.assertIn("must be system or conda, not spack", self.set_up(status=1, REWARP_DEPENDENCIES="spack").stderr)


@unittest.skipUnless(os.path.isdir(setting("REWARP_SANITIZER")), "the Compute Sanitizer API is not installed")
class SanitizerApi(Case):
    def test_our_declarations_agree_with_those_of_nvidia(self):
        ours = (ROOT / "driver/sanitizer_api.h").read_text()
        values = re.findall(r"(SANITIZER_\w+) = (\d+)", ours)
        self.assertIn(("SANITIZER_SUCCESS", "0"), values)
        # To declare a function of C again with other types is an error.
        lines = ["#include <cstdint>", "#include <sanitizer.h>", re.search(r'extern "C" {.*}', ours, re.S)[0]]
        lines += [f"static_assert({name} == {value});" for name, value in values]
        folders = [Path(setting("REWARP_SANITIZER"), "include"), setting("REWARP_CUDA_INCLUDE")]
        flags = ["-fsyntax-only", *(f"-I{folder}" for folder in folders), "-xc++", "-"]
        self.command(setting("CMAKE_CXX_COMPILER"), *flags, stdin="\n".join(lines), LD_PRELOAD="")

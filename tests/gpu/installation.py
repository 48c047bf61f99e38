#!/usr/bin/env python3
"""Tries an installed tree as on a machine with nothing else. It needs only Python, so it also runs by itself."""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Skipped

RUNTIMES = re.compile(r"ld-linux|(ld|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+))(-[\d.-]+)?\.so")
DRIVER = re.compile(r"libcuda\.so|libcudadebugger\.so|libnvidia-")
# No package holds the Sanitizer API, and a wheel holds no CUPTI. These may say where the machine has them.
NVIDIA_VARIABLES = ("REWARP_NVIDIA_PATH", "CUDA_HOME")


class Trial:
    """Runs commands with no variable set but those that make the loader list what it loads, or lead to NVIDIA's."""

    def __init__(self, tree, folder, rewarp=None):
        self.tree = tree.resolve()
        self.folder = folder
        self.rewarp = rewarp or self.tree / "bin/rewarp"
        self.loads = Path(tempfile.mkdtemp(prefix="loads-", dir=folder))
        self.variables = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(self.loads / "process")}
        self.variables |= {name: os.environ[name] for name in NVIDIA_VARIABLES if name in os.environ}
        self.run("/bin/true")
        self.always_loaded = self.loaded()  # by this machine, into every process

    def run(self, *command, status=0):
        words = list(map(str, command))
        done = subprocess.run(words, cwd=self.folder, env=self.variables, capture_output=True, text=True, timeout=300)
        assert status in (None, done.returncode), f"{words} gave {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def result(self, *words, status=0):
        return json.loads(self.run(self.rewarp, *words, "--json", status=status).stdout)

    def loaded(self):
        text = "".join(log.read_text(errors="replace") for log in self.loads.iterdir())
        return {Path(path).resolve() for path in re.findall(r"calling init: (.+)", text)}

    def foreign_libraries(self):
        outside = {path for path in self.loaded() - self.always_loaded if not path.is_relative_to(self.tree)}
        return sorted(str(path) for path in outside if not self.is_left_to_nvidia(path) and not self.is_runtime(path))

    def is_left_to_nvidia(self, path):
        if path.name.startswith(("libcupti.so", "libcudart.so")):
            return not (self.tree / "lib/rewarp/libcupti.so.13").exists()
        return DRIVER.match(path.name) or path.name == "libsanitizer-public.so"

    @staticmethod
    def is_runtime(path):
        return RUNTIMES.match(path.name) and "cuda" not in str(path.parent)

    def find_driver(self):
        """In some containers only LD_LIBRARY_PATH leads to it. Then that names a folder with the driver alone."""
        load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
        if subprocess.run(load, env={}, capture_output=True).returncode == 0:
            return
        ctypes.CDLL("libcuda.so.1")
        library = Path(re.search(r"/.*/libcuda\.so.*", Path("/proc/self/maps").read_text())[0])
        (self.folder / "driver").mkdir()
        for file in library.parent.iterdir():
            if DRIVER.match(file.name):
                (self.folder / "driver" / file.name).symlink_to(file)
        self.variables["LD_LIBRARY_PATH"] = str(self.folder / "driver")

    def record(self, program, engine):
        """On a busy machine, a program with a race may really fail."""
        command = ["record", "--engine", engine, "-o", f"{program}.rwt", self.tree / "libexec/rewarp/gallery" / program]
        runs = (self.run(self.rewarp, *command, status=None) for _ in range(10))
        assert any((last := run).returncode == 0 for run in runs), last.stdout + last.stderr
        return f"{program}.rwt"

    def record_replay_and_fuzz(self, engine):
        self.run(self.rewarp, "doctor")
        bug, fixed = self.record("missing_wait", engine), self.record("missing_wait_fixed", engine)
        for trace in (bug, fixed):
            outputs = self.result("replay", trace, "--engine", engine)["outputs"]
            assert outputs["checked"] > 0 and outputs["differing"] == 0, outputs
        assert self.result("fuzz", fixed, "--engine", engine, "--runs", 5)["findings"] == []
        [race] = self.result("fuzz", bug, "--engine", engine, "--runs", 5, status=1)["findings"]
        assert (race["kind"], race["certainty"]) == ("race", "confirmed"), race
        again = self.result("replay", bug, "--engine", engine, "--schedule", race["schedule"], status=1)
        assert again["findings"][0]["kind"] == "race", again
        assert "missing_wait.cu" in self.run(self.rewarp, "report", "rewarp-out", "--format", "html").stdout

    def stands_alone(self, engine):
        if engine == "gpu":
            self.find_driver()
            if not re.search(r"^Sanitizer +ok", self.run(self.rewarp, "doctor").stdout, re.M):
                raise Skipped("it needs the Compute Sanitizer API: name its folder in REWARP_NVIDIA_PATH")
        self.record_replay_and_fuzz(engine)
        assert not self.foreign_libraries(), f"loaded from outside the tree: {self.foreign_libraries()}"
        own = {path.name for path in self.loaded() if path.is_relative_to(self.tree)}
        needed = {"librewarp-preload.so"} | ({"librewarp-inject.so"} if engine == "gpu" else set())
        assert needed <= own, f"only these were seen to load from the tree: {own}"
        return f"recorded, replayed and fuzzed on the {engine.upper()}, with {len(own)} libraries of the tree's own"


def installed_tree(bench):
    if not (bench.tree / "share/doc/rewarp").exists():
        raise Skipped("it needs the unpacked tarball, not a build folder")
    return Trial(bench.tree, bench.folder).stands_alone("gpu")


CHECKS = {"installed_tree": installed_tree}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--engine", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rewarp-") as scratch:
        print(Trial(options.tree, Path(scratch)).stands_alone(options.engine))

"""Runs the rewarp command as users do, against the fake driver, each test in a folder of its own."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REWARP_BUILD", ROOT / "build"))
REWARP = BUILD / "bin/rewarp"
SCENARIO = BUILD / "tests/scenario"
OLD_DRIVER = BUILD / "tests/old_driver/libcuda.so.1"
GALLERY = BUILD / "libexec/rewarp/gallery"
NVCC = Path(os.environ.get("NVCC", "/usr/local/cuda/bin/nvcc"))
FROZEN = ROOT / "tests/traces"


def wait_for(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *command, own_group=False, **variables):
        environment = {**os.environ, "LD_PRELOAD": BUILD / "tests/libcuda.so.1", **variables}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {name: str(value) for name, value in environment.items()}
        options = {"cwd": self.folder, "env": environment, "errors": "replace", "start_new_session": own_group}
        process = subprocess.Popen(list(map(str, command)), **options, **pipes)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def command(self, *command, status=0, stdin="", **variables):
        process = self.start(*command, **variables)
        stdout, stderr = process.communicate(stdin, timeout=120)
        if status is not None:
            self.assertEqual(process.returncode, status, f"{command}\n{stdout[-2000:]}{stderr}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def rewarp(self, *arguments, **options):
        return self.command(REWARP, *arguments, **options)

    def record(self, *scenario, flags=(), **options):
        return self.rewarp("record", "-o", "t.rwt", *flags, "--", SCENARIO, *scenario, **options)

    def replay(self, *flags, trace="t.rwt", **options):
        return json.loads(self.rewarp("replay", trace, "--json", *flags, **options).stdout)

    def fuzz(self, *flags, trace="t.rwt", **options):
        return json.loads(self.rewarp("fuzz", trace, "--json", *flags, **options).stdout)

    def check(self, *flags, trace="t.rwt", **options):
        return json.loads(self.rewarp("check", trace, "--json", *flags, **options).stdout)

    def info(self, trace="t.rwt"):
        return json.loads(self.rewarp("info", trace, "--json").stdout)

    def dump(self, *flags, trace="t.rwt", kind=None):
        operations = map(json.loads, self.rewarp("dump", trace, "--json", *flags).stdout.splitlines())
        return [operation for operation in operations if kind in (None, operation["kind"])]

    def assertRefused(self, status, words, *arguments, **variables):
        done = self.rewarp(*arguments, status=status, **variables)
        self.assertIn(words, done.stderr)
        self.assertEqual(done.stdout, "")

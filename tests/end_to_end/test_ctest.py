"""rewarp_fuzz_tests in a default CMake project with GoogleTest, with no GPU: the project is tests/suites."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from case import BUILD, NVCC, REWARP, ROOT

RACY = {"Pipeline.ForgetsToWait", "judged_by_output"}


class Ctest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="rewarp test-")
        cls.addClassCleanup(folder.cleanup)
        cls.build = Path(folder.name)
        cls.out = cls.build / "rewarp-out"
        subprocess.run(cls.configuring(), env={**os.environ, "CUDACXX": str(NVCC)}, check=True)
        subprocess.run(["cmake", "--build", cls.build], check=True)

    @classmethod
    def configuring(cls, *more):
        settings = [f"-DCMAKE_PREFIX_PATH={BUILD}", f"-DMORE={';'.join(map(str, more))}"]
        return ["cmake", "-S", ROOT / "tests/suites", "-B", cls.build, "-G", "Ninja", *settings]

    def ctest(self, *more, only=".", folder="."):
        """Each test's status and output."""
        subprocess.run(self.configuring(*more), check=True, capture_output=True)
        junit = self.build / "junit.xml"
        command = ["ctest", "-j2", "-R", only, "--output-junit", junit, "--test-output-size-passed", "100000"]
        subprocess.run(command, cwd=self.build / folder, capture_output=True)
        cases = ElementTree.parse(junit).iter("testcase")
        return {case.get("name"): (case.get("status"), case.findtext("system-out")) for case in cases}

    def failed(self, tests):
        return {name for name, (status, _) in tests.items() if status == "fail"}

    def test_a_race_fails_its_test_and_the_others_end_as_they_would(self):
        tests = self.ctest()
        self.assertEqual(self.failed(tests), RACY | {"Pipeline.ExpectsTooMuch"})
        self.assertEqual(len(tests), 8)
        self.assertEqual(tests["Host.Skips"][0], "notrun")
        self.assertIn("race (confirmed): consume reads bytes that produce writes", tests["Pipeline.ForgetsToWait"][1])
        self.assertIn("5 runs; 0 findings", tests["Pipeline.Waits"][1])
        traces = {trace.stem for trace in self.out.glob("*/*.rwt")}
        self.assertEqual(traces, RACY | {"Pipeline.Waits", "Pipeline.ExpectsTooMuch"})

    def test_a_baseline_accepts_the_race_in_later_recordings(self):
        self.assertEqual(self.failed(self.ctest(only="Wait")), {"Pipeline.ForgetsToWait"})
        known = self.build / "known.json"
        subprocess.run([REWARP, "baseline", self.out, "-o", known], check=True)
        tests = self.ctest("BASELINE", known, only="Wait|judged")
        self.assertEqual([status for status, _ in tests.values()], ["run"] * 3)

    def test_ctest_may_start_in_a_folder_below(self):
        tests = self.ctest(folder="scripts")
        self.assertEqual(
            {name: status for name, (status, _) in tests.items()}, {"odd/arguments": "run", "left_alone": "run"}
        )

    def test_a_bad_flag_fails_the_test(self):
        [(status, output)] = self.ctest("FUZZ_FLAGS", "--no-such-flag", only="Waits").values()
        self.assertEqual(status, "fail")
        self.assertIn("--no-such-flag", output)

    def test_a_test_that_could_not_be_checked_counts_as_skipped(self):
        [(status, output)] = self.ctest("TIME", "0", only="Waits").values()
        self.assertEqual(status, "notrun")
        self.assertIn("was not checked", output)
        self.assertEqual(self.failed(self.ctest("TIME", "0", "STRICT", only="Waits")), {"Pipeline.Waits"})

    def test_an_unknown_argument_is_refused(self):
        done = subprocess.run(self.configuring("RUNZ", "3"), capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("rewarp_fuzz_tests does not take RUNZ", done.stderr)

"""`pytest --rewarp` on tests that reach CUDA through ctypes or a child process."""

import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path
from xml.etree import ElementTree

from case import BUILD, GALLERY, NVCC, ROOT, wait_for
from python_package import PYTHON, PythonCase

PYTEST = ["-m", "pytest", "-p", "rewarp.pytest_plugin"]


class Pytest(PythonCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.library = Path(folder.name, "libpipeline.so")
        source = ROOT / "tests/suites/pipeline_library.cu"
        subprocess.run(
            [NVCC, "-shared", "-Xcompiler=-fPIC", "-lineinfo", "-I", ROOT, source, "-o", cls.library], check=True
        )

    def write(self, tests, name="test_it.py"):
        start = f"import ctypes, os, subprocess, pytest\npipeline = ctypes.CDLL({str(self.library)!r}).pipeline\n"
        (self.folder / name).write_text(start + textwrap.dedent(tests))

    def pytest(self, *flags, status):
        """Its output, and for each test its outcome and the text of that."""
        done = self.python(*PYTEST, "--rewarp", "--rewarp-runs=5", "--junitxml=j.xml", *flags, status=status)
        outcomes = {}
        for case in ElementTree.parse(self.folder / "j.xml").iter("testcase"):
            kind = case[0].get("type", case[0].tag) if len(case) else "passed"
            outcomes[case.get("name")] = kind.removeprefix("pytest.")
        return done.stdout + done.stderr, outcomes

    def traces(self):
        return {str(trace.relative_to(self.folder / "rewarp-out")) for trace in self.folder.glob("rewarp-out/**/*.rwt")}

    def test_a_race_fails_its_test_which_keeps_a_trace_of_its_name(self):
        self.write("""
            ctypes.CDLL("libcuda.so.1")

            @pytest.mark.parametrize("waits", [0, 1])
            def test_pipeline(waits):
                assert pipeline(waits) == 126

            def test_wrong():
                assert pipeline(1) == 127

            @pytest.mark.skip
            def test_skipped():
                pass

            @pytest.mark.xfail(strict=True)
            def test_expected():
                pipeline(0)
        """)
        output, outcomes = self.pytest(status=1)
        expected = {"test_pipeline[0]": "failure", "test_pipeline[1]": "passed", "test_wrong": "failure"}
        self.assertEqual(outcomes, {**expected, "test_skipped": "skip", "test_expected": "xfail"})
        self.assertIn("race (confirmed): consume reads bytes that produce writes", output)
        self.assertIn("assert 126 == 127", output)
        self.assertIn("4 tests used CUDA, 2 with findings", output)
        names = ["test_it.test_" + name for name in ("pipeline-0", "pipeline-1", "wrong", "expected")]
        self.assertEqual(self.traces(), {f"{name}/{name}.rwt" for name in names})
        self.assertEqual(self.rewarp("report", "rewarp-out").stdout.count("race (confirmed)"), 2)
        again = output.split("see it again: rewarp ")[1].splitlines()[0].split()
        self.assertIn("test_it.py:8", self.rewarp(*again, status=1, LD_PRELOAD="").stdout)

    def test_tests_share_a_process_until_one_uses_cuda(self):
        self.write(f"""
            def note(what):
                with open("notes", "a") as file:
                    print(what, os.getpid(), file=file)

            @pytest.fixture(scope="module", autouse=True)
            def wide():
                note("set-up")
                yield
                note("tear-down")

            def test_first():
                note("first")

            def test_second():
                note("second")
                pipeline(1)

            def test_in_a_child():
                note("child")
                subprocess.run([{str(GALLERY / "missing_wait")!r}], check=True)

            @pytest.mark.no_rewarp
            def test_left_alone():
                note("alone")
                pipeline(0)

            def test_last():
                note("last")
        """)
        _, outcomes = self.pytest(status=1)
        self.assertEqual([name for name, outcome in outcomes.items() if outcome != "passed"], ["test_in_a_child"])
        processes = {}
        for line in (self.folder / "notes").read_text().splitlines():
            what, process = line.split()
            processes.setdefault(process, []).append(what)
        groups = [["first", "second"], ["child"], ["alone"], ["last"]]
        self.assertEqual(list(processes.values()), [["set-up", *group, "tear-down"] for group in groups])
        self.assertEqual(
            {Path(trace).stem for trace in self.traces()}, {"test_it.test_second", "test_it.test_in_a_child"}
        )

    def test_a_crash_fails_only_its_test(self):
        self.write("""
            def test_crashes():
                pipeline(1)
                os.kill(os.getpid(), 9)

            def test_warns():
                __import__("warnings").warn("mind the gap", type("Own", (DeprecationWarning,), {}))
        """)
        output, outcomes = self.pytest(status=1)
        self.assertEqual(outcomes, {"test_crashes": "failure", "test_warns": "passed"})
        self.assertIn("ended in the middle of it (status 137)", output)
        self.assertIn("DeprecationWarning: mind the gap", output)

    def test_a_baseline_accepts_the_old_race_but_not_a_new_one(self):
        self.write("def test_old():\n    pipeline(0)\n")
        self.pytest(status=1)
        self.rewarp("baseline", "rewarp-out", "-o", "known.json")
        self.write(f"def test_new():\n    subprocess.run([{str(GALLERY / 'missing_wait')!r}])\n", "test_new.py")
        (self.folder / "left-out").write_text("race:nothing_of_this_name\n")
        flags = ["--rewarp-baseline=known.json", "--rewarp-suppressions=left-out", "--rewarp-keep=failed"]
        output, outcomes = self.pytest(*flags, status=1)
        self.assertEqual(outcomes, {"test_old": "passed", "test_new": "failure"})
        self.assertIn("1 with findings, 1 with known findings", output)
        self.assertIn("matched nothing in any test, at line 1: race:nothing_of_this_name", output)
        self.assertEqual(self.traces(), {"test_new.test_new/test_new.test_new.rwt"})

    def test_names_that_a_file_cannot_hold_stay_apart(self):
        self.write(
            "@pytest.mark.parametrize('text', ['a b', 'a*b', '../' * 200])\ndef test_odd(text):\n    pipeline(1)\n"
        )
        self.pytest("--rewarp-strict", status=0)
        self.assertEqual([trace.count("/") for trace in self.traces()], [1, 1, 1])

    def test_what_was_not_checked_is_named(self):
        self.write("def test_long():\n    pipeline(1)\n")
        output, _ = self.pytest("--rewarp-fuzz=--time 0", status=0)
        self.assertIn("NOT CHECKED test_it.py::test_long: its 0 s are over", output)
        _, outcomes = self.pytest("--rewarp-fuzz=--time 0", "--rewarp-strict", status=1)
        self.assertEqual(outcomes, {"test_long": "failure"})

    def test_bad_flags_end_the_run_with_their_cause(self):
        self.write("def test_it():\n    pipeline(1)\n")
        (self.folder / "bad").write_text("no colon here\n")
        causes = {
            "--rewarp-record=--no-such-flag": "--no-such-flag",
            "--rewarp-suppressions=bad": "bad",
            "--rewarp-baseline=absent": "there is no file absent",
        }
        for flag, cause in causes.items():
            done = self.python(*PYTEST, "--rewarp", flag, status=4)
            self.assertIn(cause, done.stdout + done.stderr)

    def test_an_interruption_leaves_no_part_of_a_trace(self):
        self.write("def test_slow():\n    pipeline(1)\n    open('started', 'w')\n    __import__('time').sleep(100)\n")
        variables = {"LD_PRELOAD": "", "PYTHONPATH": BUILD / "lib/rewarp/python"}
        process = self.start(PYTHON, "-B", *PYTEST, "--rewarp", **variables)
        wait_for((self.folder / "started").exists)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), 2)
        self.assertEqual(list((self.folder / "rewarp-out").iterdir()), [])

    def test_without_the_flag_nothing_is_recorded(self):
        self.write("def test_plain():\n    assert 'REWARP_SUPERVISOR' not in os.environ\n")
        self.python(*PYTEST)
        self.assertFalse((self.folder / "rewarp-out").exists())

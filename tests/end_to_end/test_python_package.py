"""The Python package: each test is a script of a user's."""

import os
import textwrap

from case import GALLERY
from python_package import PythonCase


class Package(PythonCase):
    def script(self, text):
        start = f"import numpy, pathlib, pytest, rewarp\ngallery = pathlib.Path({str(GALLERY)!r})\n"
        done = self.python("-c", start + textwrap.dedent(text), status=None)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_race_is_found_and_shown_again(self):
        self.script("""
            recording = rewarp.record(gallery / "missing_wait", "-odd name.rwt", capture_output=True)
            assert (recording.returncode, recording.stdout) == (0, "0 of 1024 values are wrong\\n")
            clean = rewarp.replay("-odd name.rwt")
            assert clean.findings == () and clean.outputs == rewarp.Outputs(checked=1, differing=0, rounding=0)
            result = rewarp.fuzz(recording, runs=3, levels=["streams", "threads"])
            [race] = result.findings
            assert (result.runs, race.kind, race.certainty) == (3, "race", "confirmed")
            assert [(site.kernel, site.access, site.source.line) for site in race.sites] == [
                ("produce", "write", 5), ("consume", "read", 7)]
            assert race.sites[0].gpu_thread == (0, 0, 0) and race.sites[0].python is None
            assert [edit.action for edit in race.edits] == ["record-event", "wait-for-event"]
            assert str(race).startswith("race (confirmed): consume reads") and race.command in str(race)
            assert rewarp.replay(recording.trace, schedule=race.schedule).outputs.differing == 1
        """)

    def test_check_and_diff(self):
        self.script("""
            first = rewarp.record(gallery / "missing_wait_fixed", "a.rwt")
            second = rewarp.record(gallery / "missing_wait_fixed", "b.rwt")
            other = rewarp.record(gallery / "unwritten_tail")
            assert other.trace.path.name == "unwritten_tail.rwt"
            assert rewarp.check(first).findings == rewarp.diff(first, second).findings == ()
            [finding] = rewarp.check(other, checks=["uninitialised"]).findings
            assert finding.kind == "uninitialised"
            assert [finding.kind for finding in rewarp.diff(first, other).findings] == ["difference"]
        """)

    def test_a_buffer_at_any_operation_is_an_array(self):
        self.script("""
            trace = rewarp.record(gallery / "missing_wait").trace
            [produce], [consume] = trace.operations(kernel="produce"), trace.operations(kernel="consume")
            values, _ = [operation for operation in trace.operations() if operation.kind == "allocate"]
            counted = numpy.arange(1, 1025)
            assert trace.info()["launches"] == 3
            assert not trace.buffer("$arg0", before=produce).any()
            produced = trace.buffer("$arg0", after=produce)
            assert produced.dtype == numpy.int32 and (produced == counted).all()
            assert (trace.buffer("*$arg1@4", after=consume.id) == 2 * counted[:4]).all()
            assert trace.buffer(values, before=consume).shape == (4096,)
            assert trace.buffer(values.id, before=consume, dtype="i4", shape=(2, 2)).tolist() == [[1, 2], [3, 4]]
            [race] = rewarp.fuzz(trace, runs=5).findings
            assert not trace.buffer("$arg1", after=consume, schedule=race.schedule).any()
            with pytest.raises(rewarp.RewarpError, match="no operation 999"):
                trace.buffer(values, before=999)
            assert (trace.buffer("(int*)#2 + 1", after=produce) == counted[1:]).all()
            with pytest.raises(ValueError, match="one operation"):
                trace.buffer(values)
        """)

    def test_each_process_has_a_trace_and_old_ones_do_not_count(self):
        self.script("""
            twice = ["sh", "-c", '"$0"; "$0"; exit 7', gallery / "missing_wait"]
            for _ in range(2):
                recording = rewarp.record(twice, "job.rwt")
                assert (recording.returncode, len(recording.traces), recording.trace.path.name) == (7, 2, "job.rwt")
            assert len(rewarp.fuzz(recording, runs=5).json["traces"]) == 2
            nothing = rewarp.record(["true"], "job.rwt")
            assert nothing.traces == ()
            with pytest.raises(rewarp.RewarpError, match="did not use CUDA"):
                rewarp.fuzz(nothing)
        """)

    def test_failures_are_exceptions_that_name_the_cause(self):
        self.script("""
            with pytest.raises(rewarp.RewarpError, match="no-such-program") as caught:
                rewarp.record(["no-such-program"], capture_output=True)
            pathlib.Path("text.rwt").write_text("words")
            with pytest.raises(rewarp.RewarpError, match="text.rwt") as caught:
                rewarp.replay("text.rwt")
            assert caught.value.status == 3
            with pytest.raises(rewarp.CannotRunError) as caught:
                rewarp.fuzz(rewarp.record(gallery / "missing_wait"), time=0)
            assert caught.value.result.stopped == str(caught.value)
        """)

    def test_the_launcher_changes_nothing_that_a_program_inherits(self):
        show = ["sh", "-c", "grep SigIgn /proc/self/status; echo ${LC_CTYPE-none}"]
        done = self.python("-m", "rewarp", "record", "--", *show, LC_ALL="", LANG="C")
        direct = self.rewarp("record", "--", *show, LD_PRELOAD="", LC_ALL="", LANG="C")
        self.assertEqual(done.stdout, direct.stdout)
        self.assertIn(os.environ.get("LC_CTYPE", "none"), done.stdout)

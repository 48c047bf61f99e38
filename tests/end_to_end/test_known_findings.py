"""Baselines: what stays known, what is new, and the file. Also the entries of suppressions that match nothing."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from case import GALLERY, NVCC, ROOT, Case
from emulated import PROGRAMS, Emulated
from jobs import Jobs

SOURCE = Path(__file__).with_name("known_bugs.cu").read_text()
MOVED = "// Moved.\n" * 7 + SOURCE.replace("\n  ", "\n\n\t").replace("rows[1]);", "rows[1]);  // a known race")
QUICK = ("--runs", 6, "--jobs", 1)
KNOWN = ("--baseline", "known.json")


def lines_of(finding, source=SOURCE):
    """The text of the lines that it names."""
    places = [place for site in finding["sites"] for place in (site, site["call"], site["python"]) if place]
    return "\n".join(source.splitlines()[place["line"] - 1] for place in places)


class Baselines:
    """For a `Case`."""

    def accept(self, *command, status=1):
        """Makes the findings of the command the known ones, and returns the entries."""
        shutil.rmtree(self.folder / "results", ignore_errors=True)
        self.rewarp(command[0], "--out", "results/one test", *command[1:], status=status)
        self.rewarp("baseline", "results", "-o", "known.json")
        return json.loads((self.folder / "known.json").read_text())["known_findings"]

    def assertOnlyKnown(self, report, count=1):
        self.assertEqual((report["findings"], len(report["known_findings"]), report["known"]), ([], count, count))

    def assertNoFailures(self, *inputs):
        junit = ElementTree.fromstring(self.rewarp("report", *inputs, "--format", "junit").stdout)
        self.assertEqual((junit.get("failures"), junit.get("errors")), ("0", "0"))
        self.assertEqual(
            json.loads(self.rewarp("report", *inputs, "--format", "sarif").stdout)["runs"][0]["results"], []
        )
        self.assertIn("known: ", self.rewarp("report", *inputs, "--format", "html").stdout)
        self.assertRegex(self.rewarp("report", *inputs).stdout, r"0 findings; \d+ known")


class TwoCheckouts(Baselines, Emulated):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.checkouts = Path(folder.name)
        for name, text in ("here", SOURCE), ("there", MOVED):
            source = cls.checkouts / name / "known_bugs.cu"
            source.parent.mkdir()
            source.write_text(text)
            flags = ["-std=c++17", "-arch=compute_90", "-cudart", "shared", "-g", "-lineinfo"]
            subprocess.run([NVCC, *flags, source, "-o", source.with_suffix("")], check=True)

    def plant(self, *bugs, checkout="here", **options):
        self.emulate(self.checkouts / checkout / "known_bugs", *bugs, **options)

    def know(self, *bugs):
        self.plant(*bugs)
        return self.accept("fuzz", "t.rwt", *QUICK)

    def test_findings_stay_known_in_another_recording_of_moved_lines(self):
        entries = self.know("a", "b", "first")
        self.assertEqual(len(entries), 3)
        written = (self.folder / "known.json").read_bytes()
        self.plant("a", "b", "first", "shifted", checkout="there")
        self.assertOnlyKnown(self.fuzz(*QUICK, *KNOWN, "--seed", 5, "--out", "out"), 2)
        self.assertIn("; 0 findings; 2 known\n", self.rewarp("fuzz", "t.rwt", *QUICK, *KNOWN).stdout)
        self.assertEqual(self.rewarp("baseline", "out").stdout.encode(), written)
        self.assertNoFailures("out")

    def test_the_file_of_version_1(self):
        frozen = ROOT / "tests/baselines/v1.json"
        self.plant("a", "b", "first")
        self.assertOnlyKnown(self.fuzz(*QUICK, "--baseline", frozen), 2)
        (self.folder / "known.json").write_bytes(b"\xef\xbb\xbf" + frozen.read_bytes().replace(b"\n", b"\r\n\r\n"))
        self.assertOnlyKnown(self.fuzz(*QUICK, *KNOWN), 2)

    def test_a_new_race_is_reported_beside_a_known_one_and_in_its_place(self):
        # The first two pairs would be merged, and the last is in one kernel.
        for known, new, words in ("a", "b", "rows[2]"), ("b", "a", "rows[1]"), ("second", "first", "first[across]"):
            self.know(known)
            for bugs in (known, new), (new,):
                with self.subTest(known=known, bugs=bugs):
                    self.plant(*bugs, checkout="there")
                    report = self.fuzz(*QUICK, *KNOWN, status=1)
                    [finding] = report["findings"]
                    self.assertIn(words, lines_of(finding, MOVED))
                    self.assertEqual((finding["merged"], report["known"]), ([], len(bugs) - 1))

    def test_without_the_sources_names_and_counts_decide(self):
        self.know("a", "first")
        source = self.checkouts / "there/known_bugs.cu"
        source.unlink()
        self.addCleanup(source.write_text, MOVED)
        self.plant("a", "first", checkout="there")
        self.assertOnlyKnown(self.fuzz(*QUICK, *KNOWN), 2)
        self.assertEqual([entry["count"] for entry in self.accept("fuzz", "t.rwt", *QUICK)], [1, 1])
        self.plant("a", "b", "first")
        report = self.fuzz(*QUICK, *KNOWN, status=1)
        self.assertEqual((len(report["findings"]), report["known"]), (1, 2))
        self.assertIn("cannot tell which is the new one", report["notes"][-1])

    def test_writing_it_again_drops_what_is_gone(self):
        self.know("a", "first")
        self.plant("first")
        [entry] = self.accept("fuzz", "t.rwt", *QUICK, *KNOWN, status=0)
        self.assertIn("rotate", entry["sites"][0]["work"])
        self.plant()
        self.assertEqual(self.accept("fuzz", "t.rwt", *QUICK, *KNOWN, status=0), [])

    def test_the_harm_of_a_known_race_is_no_finding(self):
        for bug, other in ("a", "first"), ("first", "a"):
            with self.subTest(bug):
                self.know(bug)
                [race] = self.fuzz(*QUICK, status=1)["findings"]
                report = self.replay("--schedule", race["schedule"], *KNOWN)
                self.assertEqual(report["outputs"]["differing"], 1)
                self.assertOnlyKnown(report)
                seed = next(s for s in range(1, 30) if self.replay("--seed", s, status=None)["findings"])
                self.assertOnlyKnown(self.replay("--seed", seed, *KNOWN))
                self.plant(other)
                seed = next(s for s in range(1, 30) if self.replay("--seed", s, status=None)["findings"])
                [finding] = self.replay("--seed", seed, *KNOWN, status=1)["findings"]
                self.assertEqual(finding["kind"], "divergence")

    def test_a_recording_in_which_the_known_race_struck(self):
        self.know("a")
        for seed in range(64):
            self.plant("a", flags=("--chaos", seed, "--device-order", "never"))
            if self.replay(status=None)["findings"]:
                break
        self.assertIn("divergence", [finding["kind"] for finding in self.fuzz(*QUICK, status=1)["findings"]])
        self.assertOnlyKnown(self.fuzz(*QUICK, *KNOWN))
        self.assertOnlyKnown(self.check(*KNOWN))

    def test_live(self):
        self.know("a")
        live = ("fuzz", "--json", "--runs", 1, *KNOWN, "--", self.checkouts / "there/known_bugs", "a")
        self.assertOnlyKnown(json.loads(self.rewarp(*live).stdout))
        [finding] = json.loads(self.rewarp(*live, "first", status=1).stdout)["findings"]
        self.assertIn("first[across]", lines_of(finding, MOVED))

    def test_a_suppression_is_unused_only_if_it_is_so_in_every_trace(self):
        (self.folder / "quiet").write_text("race:*consume\n\nrace:*rotate\nhang:*  # never\n")
        flags = (*QUICK, "--suppressions", "quiet", "--out", "out")
        never = {"line": 4, "entry": "hang:*"}
        for bug, unused in (
            ("a", {"line": 3, "entry": "race:*rotate"}),
            ("first", {"line": 1, "entry": "race:*consume"}),
        ):
            self.plant(bug)
            (self.folder / "t.rwt").rename(self.folder / f"{bug}.rwt")
            self.assertEqual(self.fuzz(*flags, trace=f"{bug}.rwt")["unused_suppressions"], [unused, never])
        remarks = {line for line in self.rewarp("report", "out").stdout.splitlines() if "unused" in line}
        self.assertEqual(remarks, {"unused suppression: line 4 matched nothing: hang:*"})
        self.assertEqual(self.fuzz(*flags, trace=".")["unused_suppressions"], [never])


class OtherKinds(Baselines, Jobs):
    def test_values(self):
        self.emulate(GALLERY / "overrun_in_pool", status=None)
        self.accept("check", "t.rwt")
        self.emulate(GALLERY / "overrun_in_pool", status=None)
        self.assertOnlyKnown(self.check(*KNOWN))
        self.emulate(GALLERY / "unwritten_tail", status=None)
        self.assertEqual(self.check(*KNOWN, status=1)["known"], 0)

    def test_a_report_does_not_take_a_known_hang_from_the_trace_instead(self):
        self.emulate(GALLERY / "divergent_barrier", flags=("--hang-timeout", 0.3), status=None)
        [entry] = self.accept("replay", "t.rwt")
        self.assertEqual((entry["kind"], entry["detail"]), ("hang", "divergent-barrier"))
        self.assertOnlyKnown(self.replay(*KNOWN, "--seed", 3, "--out", "out"))
        self.assertNoFailures("out", "t.rwt")

    def test_diff_goes_on_behind_a_known_difference(self):
        def compare(*words):
            for trace, case in ("a.rwt", ()), ("b.rwt", words):
                self.rewarp("record", "--engine", "cpu", "-o", trace, "--", PROGRAMS / "two_runs", *case)
            return "diff", "a.rwt", "b.rwt", "--json"

        self.accept(*compare("constant"))
        self.assertOnlyKnown(json.loads(self.rewarp(*compare("constant"), *KNOWN).stdout))
        report = json.loads(self.rewarp(*compare("constant", "rate"), *KNOWN, status=1).stdout)
        kernels = [[one["sites"][0]["kernel"] for one in report[name]] for name in ("known_findings", "findings")]
        self.assertEqual(kernels, [["forward"], ["update"]])

    def test_a_job(self):
        self.record_job(GALLERY / "ranks/refilled_send_buffer", status=None)
        self.accept("fuzz", "job", *QUICK)
        self.record_job(GALLERY / "ranks/refilled_send_buffer", status=None)
        self.assertOnlyKnown(self.fuzz_job(*QUICK, *KNOWN))

    def test_the_same_calls_from_another_line_of_python(self):
        script = """\
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
context, a, b, words = (ctypes.c_void_p() for _ in range(4))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(ctypes.byref(a), 1)
cuda.cuStreamCreate(ctypes.byref(b), 1)
cuda.cuMemAlloc_v2(ctypes.byref(words), ctypes.c_long(4))
cuda.cuMemsetD32Async(words, 1, ctypes.c_long(1), a)
if "old" in sys.argv: cuda.cuMemsetD32Async(words, 2, ctypes.c_long(1), b)
if "new" in sys.argv: cuda.cuMemsetD32Async(words, 3, ctypes.c_long(1), b)
cuda.cuCtxSynchronize()
sys.exit(3 if "fails" in sys.argv else 0)
"""
        (self.folder / "job.py").write_text(script)
        self.emulate(sys.executable, "job.py", "old")
        self.accept("fuzz", "t.rwt", *QUICK)
        (self.folder / "job.py").write_text("\n" + script)
        self.emulate(sys.executable, "job.py", "old")
        self.assertOnlyKnown(self.fuzz(*QUICK, *KNOWN))
        self.emulate(sys.executable, "job.py", "new")
        [finding] = self.fuzz(*QUICK, *KNOWN, status=1)["findings"]
        self.assertIn('"new"', lines_of(finding, "\n" + script))
        # The known race does no harm, so it does not explain this failure.
        live = self.rewarp(
            "fuzz", "--json", "--runs", 1, *KNOWN, "--", sys.executable, "job.py", "old", "fails", status=1
        )
        report = json.loads(live.stdout)
        self.assertEqual(report["known"], 1)
        self.assertIn("ended with status 3", report["findings"][0]["summary"])


class Files(Case):
    def test_results_of_the_first_release(self):
        written = json.loads(self.rewarp("baseline", ROOT / "tests/results/v1").stdout)
        self.assertIn("race", [entry["kind"] for entry in written["known_findings"]])

    def test_a_mistake_leaves_the_older_file(self):
        (self.folder / "empty").mkdir()
        (self.folder / "cut.results").write_text('{"version": 1')
        (self.folder / "known.json").write_text("older")
        for status, words, given in (
            (2, "no results in", "empty"),
            (2, "cannot open", "absent"),
            (3, "cut.results", "."),
        ):
            self.assertRefused(status, words, "baseline", given, "-o", "known.json")
        self.assertRefused(2, "would overwrite", "baseline", ".", "-o", "cut.results")
        self.assertEqual((self.folder / "known.json").read_text(), "older")

    def test_what_is_no_baseline_is_refused(self):
        entry = '{"version": 1, "known_findings": [{"kind": "%s", "sites": [], "count": %s}]}'
        for words, content in [
            ("is no baseline", b""),
            ("is no baseline", b"race:consume"),
            ("is no baseline", b'{"version": 1}'),
            ("nests too deeply", b"[" * 10**6),
            ("newer rewarp", b'{"version": 2}'),
            ("UTF-16", '{"version": 1}'.encode("utf-16")),
            ("over 16 MiB", b" " * (2**24 + 1)),
            ('"rice"', (entry % ("rice", 1)).encode()),
            ("whole number", (entry % ("race", -1)).encode()),
        ]:
            with self.subTest(words):
                (self.folder / "known.json").write_bytes(content)
                self.assertRefused(3, words, "fuzz", ROOT / "tests/campaigns/v1/mixed.rwt", *KNOWN)

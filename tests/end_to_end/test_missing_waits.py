"""Races between operations: one finding for each change, at the user's lines, with a fix that works."""

import json
import sys

import fixes
from case import GALLERY, NVCC, ROOT
from emulated import Emulated, line_of

SOURCE = ROOT / "tests/emulated/missing_waits.cu"
# Name: how many findings, and how many further pairs they list.
CASES = {
    "twentyPairs": (1, 19),
    "crossedPairs": (1, 1),
    "twoWaits": (2, 0),
    "twoConsumers": (2, 0),
    "helperMisusedTwice": (2, 0),
    "brokenHelper": (1, 0),
    "nextTurn": (1, 0),
    "bothDirections": (1, 0),
    "capturedBranches": (1, 1),
    "twoThreads": (1, 0),
}
INSIDE_KERNELS = {"lockstep", "missing_barrier", "missing_fence", "narrow_scope", "stale_volatile"}
QUICK = ("--levels", "threads,streams", "--jobs", 1)
SCRIPT = """\
import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
context, memory, one, two = (ctypes.c_void_p() for _ in range(4))
def clear(stream, value):
    cuda.cuMemsetD8Async(memory, value, ctypes.c_size_t(64), stream)
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(64))
for stream in one, two:
    cuda.cuStreamCreate(ctypes.byref(stream), 1)
clear(one, 1)
clear(two, 2)
cuda.cuCtxSynchronize()
"""


def line(words):
    return line_of("missing_waits.cu", f"// {words}")


def places(finding):
    return [(edit["action"], edit["placement"], edit["line"]) for edit in finding["edits"]]


class Case(Emulated):
    def findings(self, name, *flags, program="missing_waits"):
        self.emulate(program, name)
        return self.fuzz(*QUICK, "--runs", 24, *flags, status=1)["findings"]

    def build(self, source):
        flags = ["-std=c++20", "-g", "-cudart", "shared", "-gencode=arch=compute_90,code=compute_90", "-DFIXED=0"]
        self.command(NVCC, *flags, f"-I{ROOT}", source, "-lpthread", "-o", "mended")
        return self.folder / "mended"

    def assertIsClean(self, *command):
        self.emulate(*command)
        self.assertEqual(self.fuzz(*QUICK, "--runs", 6)["findings"], [])


class Findings(Case):
    def test_no_correct_twin_gives_a_finding(self):
        for name in CASES:
            with self.subTest(name):
                self.assertIsClean("missing_waits", name, "fixed")

    def test_twenty_pairs_are_one_finding_at_the_pair_where_the_wait_belongs(self):
        [finding] = self.findings("twentyPairs")
        self.assertEqual([site["call"]["line"] for site in finding["sites"]], [line("last of four"), line("first of")])
        self.assertRegex(finding["fix"], f"after missing_waits.cu:{line('last of')} .* before .*:{line('first of')} ")
        again = self.replay("--schedule", finding["schedule"], status=1)["findings"]
        self.assertEqual([one["kind"] for one in again].count("race"), 1)
        self.assertIn("also orders: 19 more pairs", self.rewarp("report", "rewarp-out", "--format", "text").stdout)

    def test_one_harmful_pair_confirms_the_finding_and_each_pair_is_suppressed_by_itself(self):
        [finding] = self.findings("crossedPairs")
        wait = ("wait-for-event", "before", line("harmless consumer"))
        self.assertEqual(places(finding), [("record-event", "after", line("crossed producer")), wait])
        self.assertEqual((finding["certainty"], finding["sites"][1]["kernel"]), ("confirmed", "ignore"))
        again = self.replay("--schedule", finding["schedule"], status=1)
        self.assertGreater(again["outputs"]["differing"], 0)
        for kernel, left, certainty in [("ignore", "copy", "confirmed"), ("copy", "ignore", "unordered")]:
            (self.folder / "known").write_text(f"race:{kernel}\n")
            report = self.fuzz(*QUICK, "--runs", 4, "--suppressions", "known", status=1)
            [rest] = report["findings"]
            self.assertEqual((rest["sites"][1]["kernel"], rest["certainty"], rest["merged"]), (left, certainty, []))
            self.assertEqual(report["suppressed"], 1)
        (self.folder / "known").write_text("race:fill\n")
        self.assertEqual(self.fuzz(*QUICK, "--runs", 4, "--suppressions", "known")["suppressed"], 2)

    def test_a_helper_answers_only_for_the_streams_that_it_joins_itself(self):
        for program in ("missing_waits", "missing_waits_optimised"):
            with self.subTest(program):
                misuses = self.findings("helperMisusedTwice", program=program)
                for finding, words in zip(misuses, ("first misuse", "second misuse"), strict=True):
                    self.assertEqual(finding["edits"][1]["line"], line(words))
                    self.assertEqual(finding["sites"][1]["call"]["line"], line("in the helper"))
                    self.assertIn(f"missing_waits.cu:{line(words)})", finding["sites"][1]["description"])
                [own] = self.findings("brokenHelper", program=program)
                self.assertEqual((own["edits"][1]["line"], own["count"]), (line("the helper's own"), 3))

    def test_a_race_with_the_next_turn_says_so_and_blames_no_allocator(self):
        [finding] = self.findings("nextTurn")
        self.assertIn("different turns", finding["missing"])
        self.assertEqual([edit["line"] for edit in finding["edits"]], [line("still reads"), line("overwrites")])
        self.assertNotIn("record_stream", finding["fix"])
        self.assertNotIn("different turns", self.findings("bothDirections")[0]["missing"])

    def test_a_fix_names_python_lines_where_they_were_recorded(self):
        (self.folder / "job.py").write_text(SCRIPT)
        for flags, lines in ([], [12, 13]), (["--no-python-lines"], []):
            self.emulate(sys.executable, "job.py", flags=flags)
            [finding] = self.fuzz(*QUICK, "--runs", 2, status=1)["findings"]
            self.assertEqual([edit["line"] for edit in finding["edits"] if edit["file"].endswith("job.py")], lines)
            self.assertEqual("before job.py:13 " in finding["fix"], bool(lines))

    def test_each_kind_of_launch_is_at_the_programs_line(self):
        for program in ("missing_waits", "missing_waits_optimised"):
            self.emulate(program, "eachKind")
            for number, launch in zip(range(4), self.dump(kind="launch"), strict=True):
                self.assertRegex(launch["site"], rf"^cudaLaunchEachKind \(.*waits.cu:{line('each kind') + number}\)$")


class FixesWork(Case):
    def test_each_change_is_one_finding_and_making_it_ends_the_race(self):
        found = []
        for name, counts in CASES.items():
            with self.subTest(name):
                findings = self.findings(name)
                self.assertEqual((len(findings), sum(len(finding["merged"]) for finding in findings)), counts)
                # The lines of that capture are those of another case, whose fix must not stand in for the graph's.
                found += findings if name != "crossedPairs" else []
        mended = self.build(fixes.write_fixed(SOURCE, found, self.folder / SOURCE.name))
        for name in CASES.keys() - {"crossedPairs"}:
            with self.subTest(name):
                self.assertIsClean(mended, name)

    def test_the_advised_fix_ends_each_race_between_operations_of_the_gallery(self):
        sources = [path for path in sorted(ROOT.glob("kernels/gallery/*.cu")) if path.stem not in INSIDE_KERNELS]
        # One program holds them all, since the compiler takes seconds to start.
        whole = ['#include "kernels/gallery/gallery.cuh"', "#include <string>", "#include <thread>", fixes.HELPERS]
        for source in sources:
            self.emulate_until_it_passes(GALLERY / source.stem)
            findings = self.fuzz(*QUICK, "--runs", 3, status=1)["findings"]
            fixes.write_fixed(source, findings, self.folder / source.name, helpers="")
            whole += [f"namespace {source.stem} {{", f'#include "{source.name}"', "}"]
        whole.append("int main(int, char** words) {")
        whole += [f'  if (words[1] == std::string("{path.stem}")) return {path.stem}::main();' for path in sources]
        (self.folder / "whole.cu").write_text("\n".join([*whole, "  return 2;", "}", ""]))
        mended = self.build("whole.cu")
        for source in sources:
            with self.subTest(source.stem):
                self.assertIsClean(mended, source.stem)

    def test_sarif_has_the_fix_where_that_is_code(self):
        self.emulate_until_it_passes(GALLERY / "dependent_launch")
        [finding] = self.fuzz(*QUICK, "--runs", 3, status=1)["findings"]
        report = self.rewarp("report", "rewarp-out", "--format", "sarif", "--source", ROOT).stdout
        [fix] = json.loads(report)["runs"][0]["results"][0]["fixes"]
        [replacement] = fix["artifactChanges"][0]["replacements"]
        self.assertEqual(replacement["deletedRegion"]["startLine"], finding["sites"][1]["line"])
        self.assertEqual(replacement["insertedContent"]["text"], "  cudaGridDependencySynchronize();\n")

"""Undefined values and bounds on the CPU engine: what is reported, and what is not."""

import re

from case import FROZEN, GALLERY, NVCC, ROOT, Case
from emulated import Emulated

CHECKS = ("--engine", "cpu", "--checks", "uninitialised,bounds")
SOURCE = list(enumerate((ROOT / "tests/emulated/values.cu").read_text().splitlines(), 1))
MARKED = [(number, mark[1]) for number, line in SOURCE if (mark := re.search(r"// (uninitialised|bounds)$", line))]


def statements_of(findings):
    """The last line of the statement of each, and its kind."""
    ends = [number for number, line in SOURCE if line.partition("  //")[0].endswith(";")]
    return sorted((next(end for end in ends if end >= one["sites"][0]["line"]), one["kind"]) for one in findings)


class UndefinedValues(Emulated):
    def test_each_marked_line_is_one_finding_and_no_other_line_is(self):
        for build in ("release", "debug"):
            with self.subTest(build):
                self.emulate(f"values_{build}")
                findings = self.check(*CHECKS, status=1)["findings"]
                self.assertEqual(statements_of(findings), MARKED)

    def test_what_never_uses_the_undefined_part_is_clean(self):
        for build in ("release", "debug"):
            with self.subTest(build):
                self.emulate(f"values_{build}", "fixed")
                report = self.check(*CHECKS)
                self.assertEqual(report["findings"], [])
                branch, cancelled, download = report["notes"]
                self.assertRegex(cancelled, "in takesBack, .* reaches a download, but other bits there change no")
                self.assertRegex(branch, "in droppedSine, .* decides a branch, but other bits there change no output")
                self.assertIn("downloads 3840 bytes that nothing wrote", download)

    def test_work_that_wrote_only_a_part_is_named(self):
        self.emulate("values_release")
        [finding] = [one for one in self.check(*CHECKS, status=1)["findings"] if "copyFlat" in one["summary"]]
        self.assertRegex(finding["facts"][-1], r"written: 300 of its 2048 bytes, last by .*cudaMemset2D")
        self.assertRegex(finding["fix"], r"check the size or grid of .*cudaMemset2D")

    def test_a_finding_names_the_read_the_memory_and_the_use(self):
        self.emulate(GALLERY / "unwritten_tail")
        [finding] = self.check(*CHECKS, status=1)["findings"]
        self.assertEqual(finding["certainty"], "confirmed")
        self.assertIn("the shared array tile", finding["summary"])
        self.assertIn("reaches a download", finding["summary"])
        self.assertIn("928 bytes into the shared array tile", finding["bytes"]["allocation"])
        self.assertEqual(finding["sites"][0]["gpu_block"], [3, 0, 0])
        for words in finding["sites"][1]["description"], finding["facts"][-1]:
            self.assertRegex(words, r"gallery.cuh:\d+\) for \S*unwritten_tail.cu:\d+")

    def test_an_overrun_names_both_arrays(self):
        self.emulate(GALLERY / "shared_overrun", status=None)
        [finding] = self.check(*CHECKS, status=1)["findings"]
        self.assertIn("writes outside the shared array tile", finding["summary"])
        self.assertIn("within the shared array weights", finding["bytes"]["allocation"])

    def test_each_check_finds_only_its_own_kind(self):
        self.emulate("values_release")
        for kind in ("uninitialised", "bounds"):
            findings = self.check("--engine", "cpu", "--checks", kind, status=1)["findings"]
            self.assertEqual(statements_of(findings), [mark for mark in MARKED if mark[1] == kind])

    def test_libraries_are_clean(self):
        for program in ("cub_release", "thrust_release", "groups_release"):
            with self.subTest(program):
                self.emulate(program)
                self.assertEqual(self.check(*CHECKS)["findings"], [])

    def test_checks_change_no_output_of_triton_or_cutlass(self):
        for name in ("triton_kernels", "pipelines/triton_attention_descriptors", "pipelines/cutlass_pingpong"):
            with self.subTest(name):
                trace = FROZEN / f"v1/{name}.rwt"
                checked = self.check(*CHECKS, trace=trace)
                self.assertEqual(checked["findings"], [])
                self.assertEqual(checked["digest"], self.replay("--engine", "cpu", trace=trace)["digest"])


class HandedOver(Case):
    def findings_with(self, fixed, status):
        source = ROOT / "tests/scenarios/hand_over_values.cu"
        self.command(
            NVCC, "-arch=sm_90", "-lineinfo", "-ptx", f"-DFIXED={fixed}", source, "-o", "kernels.ptx", LD_PRELOAD=""
        )
        self.record("store-alike", 4)
        report = self.check(status=status)
        self.assertEqual([one["blocks_run"] for one in report["hand_over"] if one["kernel"] == "storeAlike"], [4])
        return report["findings"]

    def test_what_a_launch_stores_stands_for_an_output(self):
        [finding] = self.findings_with(fixed=0, status=1)
        self.assertEqual((finding["kind"], finding["certainty"]), ("uninitialised", "confirmed"))
        self.assertEqual(finding["sites"][0]["line"], 6)
        self.assertIn("reaches what the launch stores", finding["summary"])
        again = self.replay("--schedule", finding["schedule"], status=1)["findings"]
        self.assertEqual([one["summary"] for one in again], [finding["summary"]])

    def test_the_memory_of_the_gpu_is_defined(self):
        self.assertEqual(self.findings_with(fixed=1, status=0), [])

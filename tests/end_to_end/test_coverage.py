"""Nothing passes in silence: dropped conflicts, lost runs, and what a result says it has checked."""

import json
import xml.etree.ElementTree as xml

from case import GALLERY, Case
from emulated import PROGRAMS, Emulated, line_of


class Flags(Emulated):
    def test_a_conflict_is_reported_unless_flags_are_shown_to_order_it(self):
        for name in "slowWriter", "slowReader", "otherFlag", "sharedCounter", "sharedLock", "pastUnlock", "noFence":
            with self.subTest(name):
                self.emulate("flag_races", name)
                finding = self.fuzz("--levels", "streams", "--strategy", "directed", status=1)["findings"][0]
                self.assertEqual(finding["kind"], "race")
                self.replay("--schedule", finding["schedule"], status=1)
                self.emulate("flag_races", name, "fixed")
                self.fuzz("--levels", "streams", "--runs", 6)

    def test_a_plain_store_among_flags_is_the_site(self):
        self.emulate("flag_races", "sharedLock")
        [finding] = self.fuzz("--runs", 4, status=1)["findings"]
        self.assertIn(line_of("flag_races.cu", "plain unlock"), [site["line"] for site in finding["sites"]])

    def test_what_is_dropped_is_named_with_its_lines_and_the_reason(self):
        for name, words, why in (
            ("slowWriter", "copied[", "waited for a flag"),
            ("sharedLock", "*total +=", "take turns"),
        ):
            self.emulate("flag_races", name, "fixed")
            count, named = self.fuzz("--runs", 4)["notes"]
            self.assertEqual(count, "1 conflict is not reported")
            self.assertRegex(named, f"flag_races.cu:{line_of('flag_races.cu', words)} .*{why}")


class LostRuns(Case):
    def test_they_are_counted_apart_and_end_with_status_4(self):
        self.record("crashing-order")
        report = self.fuzz("--no-patches", "--out", "out", "--log", "log", status=4, FAKE_CRASH=1)
        tried = len((self.folder / "log").read_text().splitlines()) + 1
        self.assertGreater(report["lost_runs"], 0)
        self.assertEqual((report["findings"], report["runs"] + report["lost_runs"]), ([], tried))
        junit = xml.fromstring(self.rewarp("report", "out", "--format", "junit").stdout)
        self.assertEqual(junit.get("errors"), "1")
        [run] = json.loads(self.rewarp("report", "out", "--format", "sarif").stdout)["runs"]
        self.assertFalse(run["invocations"][0]["executionSuccessful"])

    def test_a_search_that_lost_some_does_not_say_that_no_order_matches(self):
        self.record("crashing-order", 1, status=None)
        search = ["replay", "t.rwt", "--match"]
        self.assertIn("no order ends as", self.rewarp(*search, status=1, FAKE_FORGIVING=1).stderr)
        self.assertIn("runs were lost", self.rewarp(*search, status=4, FAKE_FORGIVING=1, FAKE_CRASH=1).stderr)


class WhatWasChecked(Emulated):
    def test_a_clean_result_says_how_far_it_goes(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        whole = self.fuzz("--runs", 5)
        self.assertEqual(
            whole["checked"],
            {
                "levels": ["threads", "streams", "blocks", "warps", "lanes"],
                "kernels": 3,
                "launches": 3,
                "kernels_with_footprints": 3,
                "kernels_checked_inside": 3,
            },
        )
        self.assertEqual((whole["not_checked"], whole["ended"]), ([], "the 5 runs that were asked for are over"))
        narrow = self.fuzz("--levels", "streams,warps", "--kernels", "produce", "--runs", 5)
        self.assertEqual(
            narrow["not_checked"], ["the levels threads, blocks, lanes", "the threads of consume, otherWork"]
        )
        self.assertIn("races and other orders", self.replay()["not_checked"][0])

    def test_every_format_names_what_was_suppressed_and_checked(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        (self.folder / "known").write_text("race:consume")
        flags = ["--suppressions", "known", "--runs", 5, "--out", "out"]
        self.assertEqual([one["kind"] for one in self.fuzz(*flags)["suppressed_findings"]], ["race"])
        texts = [self.rewarp("report", "out", "--format", form).stdout for form in ("text", "html", "sarif", "junit")]
        for text in self.rewarp("fuzz", "t.rwt", *flags).stdout, *texts:
            self.assertRegex(text, r"suppressed: a race at \S*missing_wait.cu:\d")
            self.assertIn("checked: 1 output of 3 kernels in 3 launches, on the cpu engine; the levels threads", text)
            self.assertIn("ended: the 5 runs", text)

    def test_a_trace_that_nothing_analysed_is_no_pass(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        self.assertEqual(xml.fromstring(self.rewarp("report", "t.rwt", "--format", "junit").stdout).get("skipped"), "1")
        self.fuzz("--runs", 2, "--out", "out")
        junit = xml.fromstring(self.rewarp("report", "t.rwt", "out", "--format", "junit").stdout)
        self.assertEqual((junit.get("tests"), junit.get("skipped")), ("1", "0"))

    def test_a_live_campaign_analyses_a_run_that_passes(self):
        command = ["fuzz", "--json", "--runs", 2, "--", PROGRAMS / "drift", "unseenResult"]
        report = json.loads(self.rewarp(*command, status=1).stdout)
        [finding] = report["findings"]
        self.assertEqual((finding["kind"], report["kept_traces"], report["checked"]["kernels"]), ("race", [], 2))
        self.replay("--schedule", finding["schedule"], trace=finding["trace"], status=1)

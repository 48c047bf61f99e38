"""`rewarp check`, and the checks of values in `fuzz` and `replay`."""

import json
import sys

from block_uses import RIGHT, WRONG
from case import BUILD, GALLERY, ROOT, Case
from emulated import Emulated, line_of


def kinds_in(report):
    return [finding["kind"] for finding in report["findings"]]


class UsesOfBlocks(Emulated):
    def test_right_uses_give_no_finding(self):
        self.emulate("block_uses", *RIGHT)
        report = self.check()
        self.assertEqual((report["findings"], report["notes"]), ([], []))

    def test_the_pool_of_a_graph_may_be_used_by_address(self):
        script = sys.executable, ROOT / "tests/fake_pytorch/script.py", BUILD / "tests/libc10_cuda.so"
        self.rewarp("record", "--engine", "cpu", "-o", "t.rwt", "--", *script, "compiled_graph")
        self.assertEqual(self.check()["findings"], [])
        self.rewarp("record", "--engine", "cpu", "-o", "t.rwt", "--", *script, "graph")
        self.assertEqual(kinds_in(self.check(status=1)), ["lifetime"])

    def test_each_wrong_use_is_one_finding_at_its_line(self):
        for case, (kind, access, words) in WRONG.items():
            with self.subTest(case):
                self.emulate("block_uses", case)
                [finding] = self.check(status=1)["findings"]
                site = finding["sites"][0]
                self.assertEqual((finding["kind"], site["access"]), (kind, access))
                self.assertEqual(site["line"], line_of("block_uses.cu", words))


class Command(Emulated):
    def test_only_the_checks_that_are_asked_for_are_made(self):
        self.emulate("block_uses", "one-past", "after-free")
        self.assertEqual(sorted(kinds_in(self.check(status=1))), ["bounds", "lifetime"])
        self.assertEqual(kinds_in(self.check("--checks", "lifetime,nan", status=1)), ["lifetime"])
        self.assertEqual(kinds_in(self.check("--checks", "none")), [])
        self.assertEqual(sorted(kinds_in(self.fuzz("--runs", 2, status=1))), ["bounds", "lifetime"])
        self.assertEqual(kinds_in(self.fuzz("--runs", 2, "--checks", "none")), [])
        self.assertEqual(kinds_in(self.replay()), [])

    def test_either_spelling_names_the_check(self):
        self.emulate(GALLERY / "unwritten_tail")
        self.assertEqual(kinds_in(self.check("--checks", "uninitialized", status=1)), ["uninitialised"])

    def test_bad_usage_is_refused(self):
        self.emulate("block_uses", "inside")
        for checks in ("", "bounds,", "none,bounds", "races"):
            self.assertRefused(2, "--checks takes uninitialised, bounds", "check", "t.rwt", "--checks", checks)
        self.assertRefused(2, "missing.rwt", "check", "missing.rwt")

    def test_its_json_is_that_of_replay(self):
        self.emulate("block_uses", "inside")
        checked, replayed = self.check(), self.replay()
        self.assertEqual(checked.keys(), replayed.keys())
        for field in ("engine", "runs", "seed", "steps", "digest", "outputs"):
            self.assertEqual(checked[field], replayed[field])

    def test_a_finding_can_be_suppressed_and_reported(self):
        self.emulate(GALLERY / "stale_workspace")
        self.check(status=1)
        for kind in ("sarif", "html"):
            self.rewarp("report", "rewarp-out", "--format", kind, "-o", f"r.{kind}")
        [result] = json.loads((self.folder / "r.sarif").read_text())["runs"][0]["results"]
        self.assertEqual(result["ruleId"], "lifetime")
        self.assertIn("its bytes now belong to", (self.folder / "r.html").read_text())
        (self.folder / "known").write_text("lifetime:stale_workspace.cu\n")
        self.assertEqual(self.check("--suppressions", "known")["suppressed"], 1)

    def test_it_reports_undefined_uses_and_leaves_races_to_fuzz(self):
        self.emulate(GALLERY / "outside_mask", status=None)
        self.assertIn("undefined", kinds_in(self.check(status=1)))
        self.emulate_until_it_passes(GALLERY / "missing_barrier")
        self.assertEqual(self.check()["notes"], ["threads of sumNeighbours may race, which `fuzz` examines"])

    def test_several_traces_are_checked_in_turn(self):
        (self.folder / "all").mkdir()
        for case in ("inside", "after-free"):
            self.emulate("block_uses", case)
            (self.folder / "t.rwt").rename(self.folder / f"all/{case}.rwt")
        report = self.check(trace="all", status=1)
        self.assertEqual((kinds_in(report), len(report["traces"])), (["lifetime"], 2))
        self.assertEqual(report["findings"][0]["trace"], "all/after-free.rwt")


class OnTheFakeGpu(Case):
    def finding_in(self, scenario):
        self.record(scenario, 1)
        self.assertEqual(self.check()["findings"], [])
        self.record(scenario, 0)
        [finding] = self.check(status=1)["findings"]
        [again] = self.replay("--schedule", finding["schedule"], status=1)["findings"]
        self.assertEqual(again["summary"], finding["summary"])
        return finding["kind"], finding["sites"][0]["kernel"], finding["sites"][0]["access"], finding["bytes"]["size"]

    def test_a_sum_into_a_block_that_is_not_wholly_cleared(self):
        self.assertEqual(self.finding_in("sum_into_empty"), ("uninitialised", "consume", "read", 12))

    def test_an_overrun_within_the_last_line(self):
        self.assertEqual(self.finding_in("overrun"), ("bounds", "produce", "write", 4))

    def test_a_read_past_the_end_that_is_used(self):
        self.assertEqual(self.finding_in("read_past_end"), ("bounds", "consume", "read", 8))

    def test_saved_footprints_do_not_pass_for_a_check(self):
        self.record("overrun", 0)
        self.fuzz("--runs", 1, "--save-footprints", "t.rwt", status=1)
        self.assertRefused(4, "PTX", "check", "t.rwt", "--engine", "cpu")

    def test_a_divergence_is_handed_to_the_checks(self):
        self.assertEqual(self.finding_in("leftovers"), ("uninitialised", "consume", "read", 256))
        report = self.replay(status=1)
        self.assertEqual((kinds_in(report), report["outputs"]["differing"]), (["uninitialised"], 1))
        self.assertEqual(kinds_in(self.fuzz("--runs", 2, status=1)), ["uninitialised"])
        self.assertEqual(kinds_in(self.fuzz("--runs", 2, "--checks", "none", status=1)), ["divergence"])

    def test_unwritten_bytes_that_are_only_downloaded_or_never_seen(self):
        self.record("unwritten_tail", 1)
        self.assertEqual(self.check()["notes"], [])
        self.record("unwritten_tail", 0)
        [note] = self.check()["notes"]
        self.assertIn("downloads 128 bytes that nothing wrote", note)

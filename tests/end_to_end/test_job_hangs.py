"""What `report` makes of the traces of a job that hung, with no replay."""

import json
import re

from case import GALLERY, ROOT
from emulated import PROGRAMS, line_of
from jobs import Jobs

WATCHED = ["--hang-timeout", 2]
# Name: the kind and cause, and for each site its rank and words of its line.
RANK_GALLERY = {
    "ipc_flag": ("race", None, [(0, "post<<<"), (1, "collect<<<")]),
    "opposite_orders": ("hang", "collective-order", [(0, "if (logsFirst)"), (1, "ncclAllReduce(values")]),
    "refilled_send_buffer": ("race", None, [(0, "ncclSend"), (0, "(activations, 2)")]),
    "skipped_collective": ("hang", "absent-rank", [(2, None), (0, "ncclAllReduce")]),
    "wrong_count": ("mismatch", None, [(2, "ncclAllGather"), (0, "ncclAllGather")]),
}


class Gallery(Jobs):
    def test_every_program_is_listed(self):
        self.assertEqual(sorted(path.stem for path in ROOT.glob("kernels/gallery/ranks/*.cu")), sorted(RANK_GALLERY))

    def test_each_bug_is_found(self):
        for name, (kind, cause, sites) in RANK_GALLERY.items():
            with self.subTest(name):
                self.record_job(GALLERY / "ranks" / name, flags=WATCHED, status=None if kind == "race" else 124)
                [finding] = self.fuzz_job("--runs", 12, status=1)["findings"]
                self.assertEqual((finding["kind"], finding["cause"]), (kind, cause))
                if name == "ipc_flag":  # no engine makes a write late, and either rank may launch first
                    self.assertEqual(finding["certainty"], "unordered")
                    self.assertIn("in post, call __threadfence_system()", finding["fix"])
                    finding["sites"].sort(key=lambda site: site["rank"])
                else:
                    self.assertEqual(finding["certainty"], "confirmed")
                lines = (ROOT / f"kernels/gallery/ranks/{name}.cu").read_text().splitlines()
                for site, (rank, words) in zip(finding["sites"], sites, strict=True):
                    self.assertEqual(site["rank"], rank)
                    if words:
                        self.assertIn(words, lines[site["call"]["line"] - 1])
                if kind != "race":
                    self.assertIn(finding["summary"], self.rewarp("report", "job").stdout)
                    self.assertEqual(self.replay_job(status=1)["findings"][0]["summary"], finding["summary"])

    def test_no_fixed_twin_gives_a_finding(self):
        for name in RANK_GALLERY:
            with self.subTest(name):
                self.record_job(GALLERY / "ranks" / f"{name}_fixed")
                self.assertAllEqual(self.replay_job())
                self.assertEqual(self.fuzz_job("--runs", 12)["findings"], [])


class Lineup(Jobs):
    def report(self, *inputs):
        return self.rewarp("report", *(inputs or ["job"])).stdout

    def assertFinds(self, pattern, *inputs):
        [found] = re.findall(r"(?m)^(?:hang|mismatch) \(.*", self.report(*inputs))
        self.assertRegex(found, pattern)

    def test_a_rank_that_is_elsewhere_is_named_with_its_line(self):
        self.record_job("rank_bugs", "late", 600, flags=WATCHED, status=124)
        self.assertFinds(
            rf"confirmed.*rank 1 never came to collective 2, the broadcast.*:{line_of('rank_bugs.cu', '// elsewhere')}$"
        )
        rows = [line.split("  ")[0] for line in self.report().split("\n\n")[0].splitlines()]
        self.assertEqual(rows, ["rank", "0, 2", "1"])
        [result] = self.lineup()
        self.assertEqual(
            result["locations"][0]["physicalLocation"]["region"]["startLine"], line_of("rank_bugs.cu", "// elsewhere")
        )

        events = json.loads(self.rewarp("export", "job").stdout)["traceEvents"]
        names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
        waiting = {names[event["pid"]] for event in events if event["name"].startswith("broadcast of 8")}
        self.assertEqual(waiting, {"rank 0 GPU", "rank 2 GPU"})

        late = self.folder / self.trace_of(1)
        late.write_bytes(late.read_bytes()[:-40])
        self.assertFinds("possible.*no trace shows that rank 1 came")
        self.assertRegex(self.report(), "a trace is left out: .*rank1.rwt")
        late.unlink()
        self.assertIn("there is no trace of rank 1, so the rest are judged alone", self.report())

    def test_a_rank_that_is_only_late_is_a_note(self):
        self.record_job("rank_bugs", "late", 25)
        self.assertEqual(self.lineup(), [])
        self.assertRegex(
            self.report(),
            rf"note: rank 1 came \d\.\d s late to collective 2.*:{line_of('rank_bugs.cu', '// awaited')}\)",
        )

    def test_a_job_that_is_killed_needs_no_watchdog(self):
        for case, pattern in ("late", "possible.*rank 1 never came"), ("opposite_syncs", "possible.*opposite orders"):
            with self.subTest(case):
                self.record_job("/usr/bin/timeout", "--signal=KILL", 5, PROGRAMS / "rank_bugs", case, 600, status=None)
                self.assertFinds(pattern)

    def test_a_healthy_job_that_is_killed_blames_nobody(self):
        self.record_job(
            "/usr/bin/timeout", "--signal=KILL", 1.5, PROGRAMS / "collectives", "train", 100000, status=None
        )
        self.assertEqual(self.lineup(), [])
        self.assertAllEqual(self.replay_job())

    def test_other_causes(self):
        stuck = line_of("rank_bugs.cu", "// stuck")
        for case, flags, pattern in [
            ("crashes", [], "rank 1 never came to collective 1.*and ended at .*rank_bugs.cu"),
            ("other_type", [], r"mismatch.*rank 1 calls all-reduce \(sum\) of 8 float32; rank 0 calls .* int32"),
            (
                "opposite_syncs",
                WATCHED,
                "confirmed.*opposite orders: rank 0 waits for rank 1.*; rank 1 waits for rank 0",
            ),
            ("never_joins", ["--idle-timeout", 2], "rank 1 never joined the communicator that rank 0"),
            ("aborts", [], "possible.*rank 1 never came"),
            ("stuck", WATCHED, "rank 1 never starts collective 1.*stuck in .*awaitFlag"),
        ]:
            with self.subTest(case):
                self.record_job("rank_bugs", case, flags=flags, status=0 if case == "aborts" else 124)
                self.assertFinds(pattern)
                if case == "never_joins":
                    self.assertIn(
                        f"rank_bugs.cu:{line_of('rank_bugs.cu', '// never joins')}", self.report().split("\n\n")[1]
                    )
        [hang] = self.replay_job(status=1)["findings"]
        self.assertEqual((hang["sites"][0]["rank"], hang["sites"][0]["call"]["line"]), (1, stuck))

    def test_a_circle_of_waits_gets_the_advice_that_fits_it(self):
        for number, advice in (
            (0, "between ncclGroupStart and ncclGroupEnd"),
            (1, "rank 1 seems to have skipped a call"),
        ):
            with self.subTest(advice):
                self.record_job("rank_bugs", "ring", number, flags=WATCHED, status=124)
                self.assertIn(advice, self.report())
        debugged = self.rewarp("debug", "job", "--batch", "--ex=info finding")
        self.assertIn("collective-order", debugged.stdout)
        self.assertRegex(debugged.stderr, "of rank 1 never ends, so the values .* are made up")

    def test_the_peers_of_a_rank_that_skips_are_not_blamed(self):
        skipped = line_of("rank_bugs.cu", "// left out")
        for rank in range(2):
            self.record_job("rank_bugs", "skips_one_of_two", rank, status=124)
            self.assertRegex(self.report(), rf"rank {rank} seems to have skipped collective 6.*:{skipped}\)")

    def test_a_skipped_call_is_told_from_the_mismatch_that_follows(self):
        self.record_job("rank_bugs", "skips", status=124)
        self.assertFinds("mismatch.*collective 5: rank 1 calls all-reduce.*; ranks 0, 2 call all-gather")
        skipped = line_of("rank_bugs.cu", "// skipped")
        self.assertRegex(self.report(), rf"rank 1 seems to have skipped collective 5, the all-gather.*:{skipped}\)")

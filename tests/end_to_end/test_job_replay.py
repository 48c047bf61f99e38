"""The ranks of correct jobs, replayed together and alone."""

import json
import re
import shutil

from emulated import SEEDS, line_of
from jobs import Jobs

CORRECT = {
    ("kinds",): 3,
    ("reductions",): 2,
    ("split",): 4,
    ("graph",): 2,
    ("train", 6): 4,
    ("pipeline", 4): 3,
    ("one_thread",): 1,
    ("threads",): 1,
    ("peers",): 1,
}


class Together(Jobs):
    def test_each_job_replays_in_any_order_and_gives_no_finding(self):
        for case, processes in CORRECT.items():
            with self.subTest(case):
                self.record_job("collectives", *case)
                infos = [self.info(path) for path in (self.folder / "job").iterdir()]
                self.assertEqual([info["unsupported"] for info in infos], [[]] * processes)
                recorded = self.replay_job()
                self.assertAllEqual(recorded)
                self.assertEqual(recorded["outputs"]["checked"], sum(info["downloads"] for info in infos))
                for seed in SEEDS:
                    self.assertEqual(self.replay_job("--seed", seed)["digest"], recorded["digest"])
                self.assertEqual(self.fuzz_job("--runs", 12)["findings"], [])
                self.assertEqual(self.lineup(), [])

    def test_another_order_leaves_the_ranks_traces_of_the_recorded_one_alone(self):
        self.record_job("collectives", "drifting")
        self.fuzz_job("--runs", 1)
        kept = {path: path.read_bytes() for path in self.folder.glob("rewarp-out/ranks/*")}
        self.replay_job("--seed", SEEDS[0])
        self.assertEqual((len(kept), {path: path.read_bytes() for path in kept}), (3, kept))

    def test_drift_that_comes_from_another_rank_is_rounding(self):
        self.record_job("collectives", "drifting")
        reports = [self.replay_job("--seed", seed) for seed in SEEDS]
        self.assertEqual([report["findings"] for report in reports], [[]] * len(SEEDS))
        self.assertIn({"checked": 6, "differing": 0, "rounding": 6}, [report["outputs"] for report in reports])
        self.assertIn("the values of 6 outputs that count as rounding", str([one["not_checked"] for one in reports]))

    def test_traces_are_named_by_rank_and_count_their_calls(self):
        self.record_job("collectives", "graph")
        traces = self.replay(self.trace_of(0), trace=self.trace_of(1))["traces"]
        self.assertEqual(
            [(one["rank"], one["trace"]) for one in traces], [(0, "job/job.rwt"), (1, str(self.trace_of(1)))]
        )
        self.assertEqual(self.info(self.trace_of(1))["collectives"], 5)

    def test_a_rank_that_only_its_communicator_tells_names_its_trace_too(self):
        self.record_job("collectives", "unnamed")
        ranks = [
            self.dump(trace=self.trace_of(rank), kind="communicator_create")[0]["details"]["rank"] for rank in range(3)
        ]
        self.assertEqual(ranks, [0, 1, 2])

    def test_windows_start_at_one_cut(self):
        for case in "train", "pipeline":
            with self.subTest(case):
                self.record_job("collectives", case, 330, flags=["--window", 0.4])
                self.assertGreater(self.info(self.trace_of(1))["first_operation"], 1)
                for start in "first", "latest":
                    self.assertAllEqual(self.replay_job("--from", start))
                self.rewarp("trim", "job", "--rank", 1, "-o", "alone.rwt")
                self.assertAllEqual(self.replay(trace="alone.rwt"))

    def test_windows_with_no_cut_in_common_are_not_replayed_wrongly(self):
        self.record_job("collectives", "train", 9, flags=["--peer-data", "keep"])
        fifth = self.dump(trace=self.trace_of(1), kind="launch")[4]["id"]
        self.rewarp("trim", self.trace_of(1), "--range", f"{fifth}-", "-o", "late.rwt")
        (self.folder / "late.rwt").rename(self.folder / self.trace_of(1))
        report = self.replay_job()
        self.assertAllEqual(report)
        self.assertIn(
            "each rank is replayed alone: their snapshots were not taken at the same collective", report["notes"]
        )

    def test_two_runs_and_a_saved_copy_in_one_folder_are_kept_apart(self):
        self.record_job("collectives", "train", 3, folder="older")
        self.record_job("collectives", "train", 6)
        checked = self.replay_job()["outputs"]["checked"] + self.replay(trace="older")["outputs"]["checked"]
        for path in (self.folder / "older").iterdir():
            path.rename(self.folder / "job" / f"older-{path.name}")
        shutil.copy(self.folder / self.trace_of(0), self.folder / "job/job.save1.rwt")
        report = self.replay_job()
        self.assertAllEqual(report)
        self.assertEqual((report["outputs"]["checked"], len(report["traces"])), (checked, 8))
        self.assertRefused(2, "are not of one job", "trim", "job", "--rank", 1, "-o", "alone.rwt")

    def test_a_missing_trace_is_named_and_nothing_is_made_up(self):
        self.record_job("collectives", "train", 3)
        (self.folder / self.trace_of(2)).unlink()
        report = self.replay_job(status=4)
        self.assertIn("each rank is replayed alone: there is no trace of rank 2", report["notes"])
        self.assertEqual((report["outputs"]["checked"], report["findings"]), (0, []))
        self.assertRefused(4, "there is no trace of rank 2", "trim", "job", "--rank", 1, "-o", "alone.rwt")
        self.assertEqual(list(self.folder.glob("alone*")), [])

    def test_a_kernel_that_changes_is_one_divergence_for_all_ranks(self):
        self.record_job("collectives", "train", 3)
        (self.folder / "other.ptx").write_text(
            ".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 onEachDevice;\n"
            ".visible .entry _Z5mixInPii(.param .u64 a, .param .u32 b) { ret; }"
        )
        [finding] = self.replay_job("--replace", "other.ptx", status=1)["findings"]
        self.assertEqual(finding["kind"], "divergence")
        self.assertTrue(finding["summary"].endswith("(ranks 0-3)"), finding["summary"])
        self.rewarp(*finding["command"].split()[1:], status=1)

    def test_bad_arguments(self):
        self.record_job("collectives", "graph")
        (self.folder / "empty").mkdir()
        self.assertRefused(2, "empty is a folder with no .rwt file", "replay", "empty")
        self.assertRefused(2, "take one trace", "replay", "job", "--match")
        self.assertRefused(2, "there is no trace of rank 7", "trim", "job", "--rank", 7, "-o", "alone.rwt")
        self.assertRefused(2, "is an input", "trim", "job", "--rank", 0, "-o", self.trace_of(1))


class Alone(Jobs):
    def test_what_was_received_is_kept_on_request_or_by_trim(self):
        for case in ("kinds",), ("graph",), ("pipeline", 3):
            with self.subTest(case):
                self.record_job("collectives", *case)
                digest = self.replay_job()["traces"][1]["digest"]
                self.rewarp("trim", "job", "--rank", 1, "-o", "alone.rwt")
                self.record_job("collectives", *case, flags=["--peer-data", "keep"])
                for trace in "alone.rwt", self.trace_of(1):
                    report = self.replay(trace=trace)
                    self.assertAllEqual(report)
                    self.assertEqual(report["digest"], digest)
                    self.assertTrue(self.info(trace)["engines"]["cpu"]["runs"])

    def test_a_rank_is_cut_further(self):
        self.record_job("collectives", "train", 6)
        third = self.dump(trace=self.trace_of(2), kind="launch")[2]["id"]
        self.rewarp("trim", "job", "--rank", 2, "--range", f"{third}-", "-o", "alone.rwt")
        self.assertEqual(self.info("alone.rwt")["collectives"], 4)
        self.assertAllEqual(self.replay(trace="alone.rwt"))

    def test_without_it_values_behind_a_collective_are_not_checked(self):
        self.record_job("collectives", "train", 3)
        report = self.replay(trace=self.trace_of(1), status=4)
        self.assertEqual((report["outputs"]["checked"], report["unchecked_outputs"], report["findings"]), (0, 2, []))
        self.assertFalse(self.info(self.trace_of(1))["engines"]["cpu"]["runs"])
        self.assertRegex(str(self.fuzz(trace=self.trace_of(1))["not_checked"]), "2 outputs behind a collective")

    def test_a_race_with_a_collective_shows_in_one_trace(self):
        self.record_job("rank_bugs", "unawaited")
        [race] = self.fuzz(trace=self.trace_of(1), status=1)["findings"]
        self.assertEqual((race["kind"], race["certainty"]), ("race", "confirmed"))
        lines = [line_of("rank_bugs.cu", words) for words in ("// sums", "// steps")]
        self.assertEqual(
            [(site["rank"], site["call"]["line"]) for site in race["sites"]], [(1, line) for line in lines]
        )
        self.replay("--schedule", race["schedule"], trace=self.trace_of(1), status=1)

        [race] = self.fuzz_job(status=1)["findings"]
        self.assertTrue(race["summary"].endswith("(ranks 0-1)"))
        self.assertEqual(self.replay_job("--schedule", race["schedule"], status=1)["findings"][0]["kind"], "race")

        self.record_job("rank_bugs", "unawaited", 1)
        self.assertEqual(self.fuzz(trace=self.trace_of(1))["findings"], [])


class Values(Jobs):
    def test_a_leftover_that_a_collective_sends_is_found_on_its_rank(self):
        self.record_job("rank_bugs", "leftovers", 8)
        self.assertEqual(self.check(trace="job")["findings"], [])
        self.record_job("rank_bugs", "leftovers", 6)
        [finding] = self.check(trace="job", status=1)["findings"]
        self.assertEqual(finding["kind"], "uninitialised")
        self.assertIn("is sent by a collective", finding["summary"])
        site = finding["sites"][0]
        self.assertEqual((site["rank"], site["line"]), (1, line_of("rank_bugs.cu", "// accumulates")))


class Deadlocks(Jobs):
    def test_those_that_the_recording_got_past(self):
        for case, words in ("opposite_streams", "opposite orders"), ("two_threads", "two threads"):
            with self.subTest(case):
                self.record_job("rank_bugs", case)
                [hang] = self.fuzz_job("--runs", 5, status=1)["findings"]
                self.assertEqual((hang["cause"], hang["certainty"]), ("collective-order", "possible"))
                self.assertIn(words, hang["summary"])
                self.assertEqual([site["rank"] for site in hang["sites"]], [0, 1])
                if case == "two_threads":
                    again = json.loads(self.rewarp(*hang["command"].split()[1:], "--json", status=1).stdout)
                    self.assertEqual(again["findings"][0]["cause"], "collective-order")
                self.record_job("rank_bugs", case, 1)
                self.assertEqual(self.fuzz_job("--runs", 5)["findings"], [])

    def test_one_among_the_ranks_of_one_process(self):
        self.record_job("rank_bugs", "one_process", status=124)
        for report in self.replay(trace="job/job.rwt", status=1), self.fuzz("--runs", 3, trace="job/job.rwt", status=1):
            self.assertEqual([finding["kind"] for finding in report["findings"]], ["mismatch"])


class Debugging(Jobs):
    def test_who_wrote_follows_a_value_to_the_rank_that_made_it(self):
        self.record_job("rank_bugs", "bad_value")
        copies = [copy["details"]["from"] for copy in self.dump(trace=self.trace_of(0), kind="copy")]
        gathered, summed = (side["address"] for side in copies if side["kind"] == "device")
        culprit = (
            rf"written by block \(0,0,0\), thread \(0,0,0\), at \S+rank_bugs.cu:{line_of('rank_bugs.cu', '// spoils')},"
        )

        def debug(*commands):
            return self.rewarp("debug", "job", "--batch", *(f"--ex={line}" for line in ("goto end", *commands))).stdout

        printed = debug(f"who-wrote *(int*)({gathered} + 44)", "rank")
        self.assertRegex(printed, rf"(?s)ncclAllGather.*on rank 2.*{culprit}.*This is rank 2\.")
        printed = debug(f"who-wrote *(int*)({summed} + 12)", "rank 2")
        self.assertEqual(re.findall(r"It comes from \S+ on (rank \d)", printed), ["rank 0", "rank 1", "rank 2"])
        self.assertRegex(printed, culprit)

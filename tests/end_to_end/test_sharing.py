"""Processes that share memory and events by CUDA IPC."""

import json

from emulated import PROGRAMS, SEEDS, line_of
from jobs import Jobs

CORRECT = [("turns", 3), ("event", 1), ("handles",), ("freed", 1), ("custom", 3), ("pairs", 2)]


class Sharing(Jobs):
    def test_each_job_replays_in_any_order_and_gives_no_finding(self):
        for case in CORRECT:
            with self.subTest(case):
                self.record_job("sharing", *case)
                infos = [self.info(path) for path in (self.folder / "job").iterdir()]
                self.assertEqual([info["unsupported"] for info in infos], [[]] * len(infos))
                recorded = self.replay_job()
                downloads = sum(info["downloads"] for info in infos)
                self.assertEqual(recorded["outputs"], {"checked": downloads, "differing": 0, "rounding": 0})
                for seed in SEEDS:
                    self.assertEqual(self.replay_job("--seed", seed)["digest"], recorded["digest"])
                self.assertEqual(self.fuzz_job("--runs", 12)["findings"], [])

    def test_a_missing_wait_for_an_event(self):
        self.record_job("sharing", "event")
        [race] = self.fuzz_job(status=1)["findings"]
        self.assertEqual((race["kind"], race["certainty"]), ("race", "confirmed"))
        self.assertEqual(
            [(site["rank"], site["call"]["line"]) for site in race["sites"]],
            [(0, line_of("sharing.cu", "// fills")), (1, line_of("sharing.cu", "// uses"))],
        )
        self.assertIn("cudaIpcGetEventHandle", race["fix"])
        self.rewarp(*race["command"].split()[1:], status=1)
        self.assertEqual(self.replay_job("--schedule", race["schedule"], status=1)["findings"][0]["kind"], "race")

    def test_memory_that_its_owner_frees_too_early(self):
        self.record_job("sharing", "freed")
        [fault] = self.replay_job(status=1)["findings"]
        self.assertEqual((fault["kind"], fault["sites"][0]["rank"]), ("fault", 1))
        self.assertIn("freed allocation", fault["summary"])

    def test_one_trace_alone_stops_where_it_shares(self):
        self.record_job("sharing", "turns", 2)
        for rank in range(2):
            report = self.replay(trace=self.trace_of(rank), status=4)
            self.assertIn("shares memory with another process", report["stopped"])
            self.assertEqual(report["findings"], [])
            self.assertFalse(self.info(self.trace_of(rank))["engines"]["cpu"]["runs"])

    def test_an_import_whose_exporter_has_no_trace_stops_the_rest(self):
        self.record_job("sharing", "custom", 2)
        (self.folder / self.trace_of(2)).unlink()
        self.assertEqual(self.replay_job(status=4)["findings"], [])

    def test_trim_gives_one_file(self):
        for case in ("turns", 3), ("pairs", 2):
            with self.subTest(case):
                self.record_job("sharing", *case)
                self.assertIn("ranks 0-1", self.rewarp("trim", "job", "--rank", 1, "-o", "alone.rwt").stdout)
                self.assertAllEqual(self.replay(trace="alone.rwt"))

    def test_windows_start_at_one_cut(self):
        for case in ("turns", 300), ("custom", 250):
            with self.subTest(case):
                self.record_job("sharing", *case, flags=["--window", 0.3])
                self.assertGreater(self.info(self.trace_of(1))["first_operation"], 1)
                for start in "first", "latest":
                    self.assertAllEqual(self.replay_job("--from", start))

    def test_report_has_a_row_for_each_process(self):
        self.record_job("sharing", "turns", 1)
        self.assertEqual(
            [line.split()[0] for line in self.rewarp("report", "job").stdout.splitlines()[1:3]], ["0", "1"]
        )

    def test_junit_has_a_suite_for_each_process(self):
        self.record_job("sharing", "turns", 1)
        self.assertEqual(self.rewarp("report", "job", "--format", "junit").stdout.count("<testsuite "), 2)

    def test_live_fuzzing_takes_all_processes(self):
        def fuzz_live(*command, status):
            words = "fuzz", "--engine", "cpu", "--json", "--runs", 2, "--", *command
            return json.loads(self.rewarp(*words, status=status).stdout)["findings"]

        self.assertEqual(fuzz_live(PROGRAMS / "sharing", "turns", 2, status=0), [])
        for command in (PROGRAMS / "sharing", "event"), (PROGRAMS / "rank_bugs", "unawaited"):
            [race] = fuzz_live(*command, status=1)
            self.assertEqual(race["kind"], "race")
            self.rewarp(*race["command"].split()[1:], status=1)
        self.assertIn("mismatch", [one["kind"] for one in fuzz_live(PROGRAMS / "rank_bugs", "other_type", status=1)])

    def test_who_wrote_crosses_processes(self):
        self.record_job("sharing", "event", 1)
        address = self.dump(trace=self.trace_of(0), kind="share")[0]["details"]["allocation"]
        commands = "goto end", f"who-wrote *(int*){address}"
        printed = self.rewarp("debug", "job", "--batch", *(f"--ex={line}" for line in commands)).stdout
        self.assertIn("mixIn", printed)

"""Processes that share virtual memory by exported handles."""

from emulated import SEEDS, line_of
from jobs import Jobs


class ExportedHandles(Jobs):
    def test_each_job_replays_in_any_order_and_gives_no_finding(self):
        for case in ("turns", 3), ("unawaited", 1), ("flag", 1):
            with self.subTest(case):
                self.record_job("exported", *case)
                self.assertEqual([self.info(self.trace_of(rank))["unsupported"] for rank in range(2)], [[], []])
                for order in [], *(["--seed", seed] for seed in SEEDS):
                    self.assertAllEqual(self.replay_job(*order))
                self.assertEqual(self.fuzz_job("--runs", 12)["findings"], [])

    def test_a_race_through_two_mappings(self):
        self.record_job("exported", "unawaited")
        [race] = self.fuzz_job(status=1)["findings"]
        self.assertEqual((race["kind"], race["certainty"]), ("race", "confirmed"))
        self.assertEqual(
            [(site["rank"], site["call"]["line"]) for site in race["sites"]],
            [(0, line_of("exported.cu", "// fills")), (1, line_of("exported.cu", "// uses"))],
        )

    def test_a_flag_without_a_fence(self):
        self.record_job("exported", "flag")
        [race] = self.fuzz_job(status=1)["findings"]
        lines = {line_of("exported.cu", "// posts"), line_of("exported.cu", "// collects")}
        self.assertEqual({site["line"] for site in race["sites"]}, lines)
        self.assertIn("__threadfence", race["fix"])
        self.rewarp(*race["command"].split()[1:], status=1)

    def test_who_wrote_sees_the_other_mapping(self):
        self.record_job("exported", "flag", 1)
        stop = f"break exported.cu:{line_of('exported.cu', '// collects')}"
        for word, writer in ("$arg0", "post"), ("$arg0 + 100", "cudaMemset"):
            commands = stop, "run", f"who-wrote (int*){word}"
            printed = self.rewarp("debug", "job", "--batch", *(f"--ex={line}" for line in commands)).stdout
            self.assertRegex(printed, f"is written by .*{writer}")

    def test_windows_start_at_one_cut(self):
        self.record_job("exported", "turns", 200, flags=["--window", 0.3])
        self.assertGreater(self.info(self.trace_of(1))["first_operation"], 1)
        for start in "first", "latest":
            self.assertAllEqual(self.replay_job("--from", start))

    def test_one_trace_alone_stops_where_it_shares_and_trim_joins_them(self):
        self.record_job("exported", "turns", 2)
        self.assertIn("shares memory with another process", self.replay(trace=self.trace_of(1), status=4)["stopped"])
        self.rewarp("trim", "job", "--rank", 1, "-o", "alone.rwt")
        self.assertAllEqual(self.replay(trace="alone.rwt"))

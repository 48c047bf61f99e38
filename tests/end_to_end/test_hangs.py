"""Each hang of the gallery gets its cause; nothing that is fixed, or only slow, is called a hang."""

import json

from case import GALLERY, ROOT
from emulated import SEEDS, Emulated, line_of

SOURCES = ROOT / "kernels/gallery/hangs"

# Name: the cause, and for each group of threads what it does, how many it has and words of its line.
HANG_WHEN_RUN = {
    "divergent_barrier": ("divergent-barrier", [("at-barrier", 96, "    __syncthreads"), ("polls", 32, "total != 0")]),
    "endless_loop": ("endless-loop", [("loops", 1, "high")]),
    "host_callback": ("host-callback", []),
    "implicit_sync": ("implicit-sync", [("polls", 1, "*ready != 0")]),
    "non_resident_block": ("non-resident-blocks", [("polls", 4, "AWAIT")]),
}
HANG_WHEN_FUZZED = {
    "barrier_phase": ("barrier-phase", [("awaits-phase", 1, "(&full, stage % 2)")]),
    "barrier_reset": ("barrier-reset", [("polls", 1, "arrived == kBlocks")]),
    "lock_order": ("lock-order", [("locks", 1, "atomicCAS(second"), ("locks", 1, "atomicCAS(second")]),
}
WATCHDOG = ("--hang-timeout", 1)


def text_at(site):
    return (SOURCES / site["file"].rsplit("/")[-1]).read_text().splitlines()[site["line"] - 1]


class Gallery(Emulated):
    def assertExplained(self, finding, cause, groups):
        self.assertEqual((finding["kind"], finding["certainty"], finding["cause"]), ("hang", "confirmed", cause))
        self.assertEqual([(group["doing"], group["threads"]) for group in finding["stuck"]], [g[:2] for g in groups])
        for group, (_, _, words) in zip(finding["stuck"], groups, strict=True):
            self.assertIn(words, text_at(group["site"]))
        self.assertTrue(finding["fix"] and finding["waits"])

    def hang(self, name):
        self.emulate(GALLERY / name, flags=WATCHDOG if name == "host_callback" else (), status=124)
        self.assertEqual(self.info()["ending"], "hang")
        [finding] = self.replay(status=1)["findings"]
        return finding

    def fuzzed(self, name):
        self.emulate(GALLERY / name)
        self.replay()
        report = self.fuzz(status=1)
        self.assertLessEqual(report["runs"], 50)
        [finding] = report["findings"]
        return finding

    def test_every_program_is_listed(self):
        self.assertEqual({path.stem for path in SOURCES.glob("*.cu")}, {*HANG_WHEN_RUN, *HANG_WHEN_FUZZED})

    def test_a_recording_that_hung_gives_its_cause_in_any_order(self):
        for name, expected in HANG_WHEN_RUN.items():
            with self.subTest(name):
                self.assertExplained(self.hang(name), *expected)
                for seed in SEEDS:
                    self.assertEqual(self.replay("--seed", seed, status=1)["findings"][0]["cause"], expected[0])

    def test_fuzzing_a_recording_that_passed_finds_the_hang_and_shrinks_it(self):
        for name, expected in HANG_WHEN_FUZZED.items():
            with self.subTest(name):
                finding = self.fuzzed(name)
                self.assertExplained(finding, *expected)
                self.assertEqual(len(json.loads((self.folder / finding["schedule"]).read_text())["rules"]), 1)
                [again] = self.replay("--schedule", finding["schedule"], "--runs", 10, status=1)["findings"]
                self.assertEqual((again["stuck"], again["repeats"]["shown"]), (finding["stuck"], 10))

    def test_no_fixed_twin_gives_a_finding(self):
        for name in (*HANG_WHEN_RUN, *HANG_WHEN_FUZZED):
            with self.subTest(name):
                self.emulate(GALLERY / f"{name}_fixed", flags=("--hang-timeout", 20))
                self.assertEqual(self.fuzz()["findings"], [])
                for seed in SEEDS:
                    self.replay("--seed", seed)

    def test_a_polled_word_has_its_value_and_its_last_writer(self):
        word = self.fuzzed("barrier_reset")["stuck"][0]["word"]
        self.assertEqual((word["value"], word["size"], word["last_writer"]["gpu_block"]), (0, 4, [0, 0, 0]))
        self.assertIn("arrived = 0", text_at(word["last_writer"]))

        first, second = self.fuzzed("lock_order")["stuck"]
        self.assertEqual(first["word"]["last_writer"]["gpu_block"], second["site"]["gpu_block"])
        self.assertEqual(second["word"]["last_writer"]["gpu_block"], first["site"]["gpu_block"])

    def test_blocks_that_never_started_are_counted_and_more_room_ends_the_hang(self):
        finding = self.hang("non_resident_block")
        self.assertEqual((finding["unstarted_blocks"], finding["stuck"][0]["word"]["value"]), (4, 4))
        self.assertIn("did not show", self.replay("--resident-blocks", 8)["notes"][0])

    def test_the_hosts_part_is_a_chain_of_waits(self):
        self.assertRegex(self.hang("implicit_sync")["waits"][0], r"cudaFree.*implicit_sync.cu:\d+.*implies a sync")
        waits = "\n".join(self.hang("host_callback")["waits"])
        self.assertRegex(waits, r"(?s)thread 1 is in cudaStreamSynchronize.*thread 2 is in the host callback")
        if not any("stack" in thread for thread in self.info()["ending_threads"] if thread["callback"]):
            self.skipTest("this system lets no process trace another")
        self.assertRegex(waits, r"at addEntry .*waits for a mutex that thread 1 holds")


class Proofs(Emulated):
    def test_work_that_is_slow_or_waits_for_something_that_comes_is_no_hang(self):
        for case in ("computes", "counts", "backs-off", "host-answers", "kernel-answers"):
            with self.subTest(case):
                self.emulate("stalls", case)
                self.assertEqual(self.fuzz("--runs", 6)["findings"], [])
                self.replay("--seed", 1)

    def test_what_never_ends_is_proven_in_emulation_and_in_replay(self):
        for case, cause, doing, threads in [
            ("livelock", "livelock", "locks", 1),
            ("barrier-loop", "endless-loop", "loops", 64),
            ("lanes", "divergent-barrier", "awaits-lanes", 16),
            ("unanswered", "unanswered-wait", "polls", 120),
        ]:
            with self.subTest(case):
                self.assertIn("can never go on", self.emulate("stalls", case, status=124).stderr)
                for order in ((), ("--seed", 1)):
                    [finding] = self.replay("--hang-timeout", 1000000, *order, status=1)["findings"]
                    group = finding["stuck"][0]
                    self.assertEqual((finding["cause"], group["doing"], group["threads"]), (cause, doing, threads))

    def test_a_state_that_never_repeats_is_reported_as_a_budget(self):
        self.emulate("stalls", "spins", flags=("--hang-timeout", 0.3), status=124)
        [finding] = self.replay("--step-budget", 100000, status=1)["findings"]
        self.assertEqual((finding["cause"], finding["certainty"]), ("budget", "possible"))
        self.assertIn("within 100000 steps", finding["summary"])
        self.assertEqual(finding["stuck"][0]["site"]["line"], line_of("stalls.cu", "++spins"))
        self.assertIn(
            "when the recording hung, it held 0", self.rewarp("replay", "t.rwt", "--step-budget", 999, status=1).stdout
        )

    def test_a_schedule_that_insists_on_waiting_work_invents_no_hang(self):
        self.emulate("stalls", "kernel-answers")
        self.rewarp("replay", "t.rwt", "--save-schedule", "s.json")
        schedule = json.loads((self.folder / "s.json").read_text())
        overlap = next(decision for decision in schedule["decisions"] if decision["action"] == "overlap")
        schedule["decisions"] = [overlap, {**overlap, "action": "join"}]
        (self.folder / "s.json").write_text(json.dumps(schedule))
        self.assertEqual(self.replay("--schedule", "s.json")["findings"], [])

    def test_warps_that_meet_at_a_barrier_from_two_lines_are_reported(self):
        self.emulate("stalls", "two-lines")
        [finding] = self.fuzz(status=1)["findings"]
        self.assertEqual((finding["cause"], finding["certainty"]), ("divergent-barrier", "unordered"))
        lines = [line_of("stalls.cu", words) for words in ("one line", "the other line")]
        self.assertEqual([site["line"] for site in finding["sites"]], lines)
        self.assertEqual(self.replay("--schedule", finding["schedule"], status=1)["findings"][0]["kind"], "hang")

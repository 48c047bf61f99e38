"""The verb itself: its flags, files and interruptions, schedules by hand, and the GPU engine on the fake driver."""

import json
import signal

from case import GALLERY, REWARP, Case
from emulated import Emulated


class OneTrace(Emulated):
    program = "missing_wait"

    def setUp(self):
        super().setUp()
        self.emulate_until_it_passes(GALLERY / self.program)
        self.launches = {launch["kernel"]: launch for launch in self.dump(kind="launch")}

    def schedule(self, *rules, **changes):
        content = {"version": 3, "trace": self.info()["trace_id"], "engine": "cpu", "rules": rules, **changes}
        (self.folder / "s.json").write_text(json.dumps(content))
        return "s.json"


class Campaigns(OneTrace):
    def test_the_report_shows_both_sides_and_a_command_that_works(self):
        shown = self.rewarp("fuzz", "t.rwt", "--out", "my finds", status=1).stdout
        self.assertRegex(
            shown, r"(?s)write: .*produce.*stream \d, host thread 1.*read: .*consume.*missing: .*likely fix"
        )
        command = shown.split("see it again: rewarp ")[1].splitlines()[0]
        self.assertIn("race (confirmed)", self.command("sh", "-c", f"{REWARP} {command}", status=1).stdout)

    def test_every_strategy_finds_it(self):
        for strategy in ("mix", "recorded", "serial", "random", "pct", "starve", "directed"):
            with self.subTest(strategy):
                [finding] = self.fuzz("--strategy", strategy, status=1)["findings"]
                self.assertEqual(finding["certainty"], "unordered" if strategy == "recorded" else "confirmed")
                self.assertEqual(len(json.loads((self.folder / finding["schedule"]).read_text())["rules"]), 1)

    def test_the_result_does_not_depend_on_the_jobs(self):
        self.assertEqual(self.fuzz("--jobs", 1, status=1), self.fuzz("--jobs", 3, status=1))

    def test_shards_count_from_either_end(self):
        for shard in ("0/2", "1/2", "2/2"):
            self.assertEqual(self.fuzz("--shard", shard, "--runs", 7, status=1)["runs"], 7)

    def test_a_time_budget_ends_it(self):
        report = self.fuzz("--time", 3, status=1)
        self.assertEqual((report["stopped"], len(report["findings"])), ("its 3 s are over", 1))

    def test_seconds_may_have_a_fraction(self):
        for verb in "replay", "check":
            self.rewarp(verb, "t.rwt", "--hang-timeout", 30.5)
        flags = ("--resume", "--hang-timeout", "30.50")
        self.fuzz(*flags, "--runs", 2, status=1)
        self.assertRefused(3, 'was "30.5", and now is "30"', "fuzz", "t.rwt", "--resume", "--hang-timeout", 30)
        self.assertEqual(self.fuzz(*flags, "--time", 0.25, status=None)["stopped"], "its 0.25 s are over")
        self.assertRefused(2, "--hang-timeout takes seconds", "replay", "t.rwt", "--hang-timeout", "0,5")

    def test_an_interruption_keeps_the_findings(self):
        process = self.start(REWARP, "fuzz", "t.rwt", "--json", "--runs", 10**9)
        while "1 finding" not in process.stderr.readline():
            self.assertIsNone(process.poll())
        process.send_signal(signal.SIGINT)
        report = json.loads(process.stdout.read())
        self.assertEqual((process.wait(), report["stopped"]), (1, "it was interrupted"))
        self.replay("--schedule", report["findings"][0]["schedule"], status=1)

    def test_bad_usage_is_named(self):
        for words, *flags in [
            ("either a trace or", "--", "true"),
            ("1 or more", "--runs", 0),
            ("1 or more", "--jobs", 0),
            ('not "warp"', "--levels", "streams,warp"),
            ('not ""', "--levels", ""),
            ("--shard takes", "--shard", "3/2"),
            ("--shard takes", "--shard", "0/0"),
            ("--shard takes", "--shard", "1"),
            ("need -- PROGRAM", "--python-lines"),
            ("cannot open", "--suppressions", "absent"),
        ]:
            with self.subTest(flags):
                self.assertRefused(2, words, "fuzz", "t.rwt", *flags)
        self.assertRefused(2, "either a trace or", "fuzz")


class Suppressions(OneTrace):
    def silenced(self, text):
        (self.folder / "known").write_bytes(text.encode())
        report = self.fuzz("--suppressions", "known", "--runs", 10, status=None)
        self.assertEqual(report["suppressed"] + len(report["findings"]), 1)
        return report["suppressed"] == 1

    def test_what_a_line_silences(self):
        for line in (
            "race:consume",
            "*:prod*",
            "race:missing_wait.cu:7",
            "race:gallery/missing_wait.cu",
            "race:*o*s*e",
        ):
            self.assertTrue(self.silenced(line), line)
        for line in ("", "race:cons", "hang:consume", "race:missing_wait.cu:70", "race:wait.cu", "same-value:*"):
            self.assertFalse(self.silenced(line), line)

    def test_a_file_as_people_save_it(self):
        self.assertTrue(self.silenced("\ufeff# known\r\n\r\n  race : consume \r\n\r\n"))
        for end in "\n", "\r\n", "\r":
            with self.subTest(end=end):
                lines = ["# known", "", "race:consume\t# see #12", "race:k<{lambda()#1}> # gone", "*:prod*"]
                (self.folder / "known").write_bytes(end.join(lines).encode())
                report = self.fuzz("--suppressions", "known", "--runs", 2)
                self.assertEqual(report["unused_suppressions"], [{"line": 4, "entry": "race:k<{lambda()#1}>"}])

    def test_a_hash_that_follows_no_blank_is_part_of_the_pattern(self):
        self.assertFalse(self.silenced("race:consume#1"))

    def test_utf_16_is_refused_by_name(self):
        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            (self.folder / "known").write_bytes("race:consume\r\n".encode(encoding))
            self.assertRefused(3, "known is in UTF-16", "fuzz", "t.rwt", "--suppressions", "known")

    def test_a_bad_file_is_refused_with_its_line(self):
        for words, text in [("known:2:", "\nrice:x"), ("known:1:", "race:"), ("over 1 MiB", "#" * 2**21)]:
            (self.folder / "known").write_text(text)
            self.assertRefused(3, words, "fuzz", "t.rwt", "--suppressions", "known")


class OrdersByHand(OneTrace):
    def test_one_operation_before_another_or_a_stream_held(self):
        produce, consume = self.launches["produce"], self.launches["consume"]
        for rule in (
            {"rule": "before", "operation": consume["id"], "other": produce["id"]},
            {"rule": "hold_stream", "stream": produce["stream"]},
        ):
            self.assertEqual(self.replay("--schedule", self.schedule(rule), status=1)["outputs"]["differing"], 1)
        self.replay("--schedule", self.schedule({"rule": "hold_stream", "stream": consume["stream"]}))

    def test_illegal_rules_are_refused_with_the_reason(self):
        produce, other, consume = (self.launches[name]["id"] for name in ("produce", "otherWork", "consume"))
        flip = {"rule": "before", "operation": consume, "other": produce}
        for words, rules, changes in [
            ("needs it the other way", [{**flip, "other": other}], {}),
            ("another rule", [flip, {**flip, "operation": produce, "other": other}], {}),
            ("which this trace lacks", [{**flip, "other": 999}], {}),
            ("which is no step", [{**flip, "other": 1}], {}),
            ("no work in this trace", [{"rule": "hold_stream", "stream": 9}], {}),
            ("made no call", [{"rule": "hold_thread", "thread": 9}], {}),
            ("order them the other way", [{**flip, "rule": "call_before"}], {}),
            ("1 block of 32 warps", [{"rule": "hold", "operation": produce, "block": 1}], {}),
            ("is no launch", [{"rule": "hold", "operation": 2}], {}),
            ("no dependent launch", [{"rule": "start_early", "operation": consume}], {}),
            ('needs the engine "gpu"', [{"rule": "delay", "operation": produce, "seed": 1}], {}),
            ('rule 2: "rule" must be', [flip, {"rule": "after"}], {}),
            ("may only have", [{**flip, "stream": 1}], {}),
            ("may only have", [], {"rulez": []}),
            ('"analyses" must be', [], {"analyses": ["all"]}),
            ('need "version": 3', [flip], {"version": 2, "decisions": []}),
            ("not both", [flip], {"decisions": [{"step": 1, "action": "run", "operation": 4}]}),
            ("schedule of trace other", [flip], {"trace": "other"}),
        ]:
            with self.subTest(words):
                self.assertRefused(3, words, "replay", "t.rwt", "--schedule", self.schedule(*rules, **changes))


class WarpsByHand(OneTrace):
    program = "missing_barrier"

    def test_holding_a_reader_shows_the_bug_and_holding_the_last_warp_does_not(self):
        hold = {"rule": "hold", "operation": self.launches["sumNeighbours"]["id"], "block": 0}
        self.replay("--schedule", self.schedule({**hold, "warp": 0}), status=1)
        self.replay("--schedule", self.schedule({**hold, "warp": 7}))


class CallsByHand(OneTrace):
    program = "shared_event"

    def test_a_wait_made_before_the_record_waits_for_nothing(self):
        [record], [wait] = self.dump(kind="event_record"), self.dump(kind="event_wait")
        held = {"rule": "hold_stream", "stream": record["stream"]}
        call = {"rule": "call_before", "operation": wait["id"], "other": record["id"]}
        self.replay("--schedule", self.schedule(held, {**call, "operation": record["id"], "other": wait["id"]}))
        self.assertEqual(self.replay("--schedule", self.schedule(held, call), status=1)["outputs"]["differing"], 1)


class Live(Emulated):
    def live(self, *command, flags=(), status=1):
        return json.loads(self.rewarp("fuzz", "--json", "--jobs", 2, *flags, "--", *command, status=status).stdout)

    def test_chaos_fails_the_program_and_the_kept_trace_names_the_race(self):
        report = self.live(GALLERY / "missing_wait", flags=["--runs", 16])
        [finding] = report["findings"]
        self.assertEqual((report["runs"], finding["kind"], finding["certainty"]), (16, "race", "confirmed"))
        kept = sorted(str(path.relative_to(self.folder)) for path in self.folder.glob("rewarp-out/chaos-*/trace.rwt"))
        self.assertEqual(kept, sorted(report["kept_traces"]))
        self.assertLess(len(kept), 16)
        self.assertEqual({self.info(trace)["ending_code"] for trace in kept}, {1})
        self.replay("--schedule", finding["schedule"], trace=finding["trace"], status=1)

    def test_a_correct_program_leaves_nothing(self):
        self.assertEqual(self.live(GALLERY / "missing_wait_fixed", flags=["--runs", 8], status=0)["kept_traces"], [])
        self.assertEqual(list(self.folder.glob("rewarp-out/*")), [])

    def test_a_failure_that_no_race_explains_is_a_finding_too(self):
        fixed = GALLERY / "lockstep_fixed"
        for kind, ending in [("order-dependent", "exit 3"), ("hang", "exec sleep 60")]:
            with self.subTest(kind):
                report = self.live("sh", "-c", f"{fixed}; {ending}", flags=["--runs", 1, "--run-timeout", 2.5])
                [finding] = report["findings"]
                self.assertEqual(finding["kind"], kind)
                again = self.replay("--schedule", finding["schedule"], trace=finding["trace"], status=1)
                self.assertEqual(again["findings"][0]["kind"], kind)

    def test_a_program_that_cannot_be_recorded_is_no_finding(self):
        self.assertRefused(4, "never used CUDA", "fuzz", "--", "false")
        self.assertRefused(4, "cannot run absent", "fuzz", "--", "absent")

    def test_match_finds_the_order_of_a_failing_recording(self):
        for name in ("missing_wait", "missing_barrier"):
            with self.subTest(name):
                flags = (["--chaos", seed, "--device-order", "never"] for seed in range(64))
                self.assertTrue(any(self.emulate(GALLERY / name, flags=f, status=None).returncode for f in flags))
                self.replay(status=1)
                matched = self.replay("--match")
                self.assertTrue(matched["matched"])
                self.assertEqual(self.replay("--schedule", matched["schedule"])["outputs"]["differing"], 0)


class OnTheFakeGpu(Case):
    def test_bytes_that_only_share_a_line_are_no_race(self):
        self.record("neighbours", 1)
        self.assertEqual(self.fuzz()["engine"], "gpu")
        self.record("neighbours", 0)
        [finding] = self.fuzz(status=1)["findings"]
        self.assertEqual((finding["kind"], finding["certainty"], finding["bytes"]["size"]), ("race", "confirmed", 4))
        self.assertEqual([site["gpu_thread"] for site in finding["sites"]], [[63, 0, 0], [0, 0, 0]])
        again = self.replay("--schedule", finding["schedule"], "--runs", 100, status=1)["findings"][0]
        self.assertEqual((again["kind"], again["repeats"]["shown"]), ("race", 100))

    def test_saved_footprints_stand_in_for_the_gpu(self):
        for fixed in (1, 0):
            self.record("neighbours", fixed)
            self.assertRefused(4, "no PTX", "fuzz", "t.rwt", FAKE_GPUS=0)
            digest = self.replay()["digest"]
            for _ in range(2):
                self.fuzz("--save-footprints", "t.rwt", status=1 - fixed)
            self.assertEqual(self.replay()["digest"], digest)
            findings = self.fuzz(status=1 - fixed, FAKE_GPUS=0)["findings"]
        self.assertEqual([finding["certainty"] for finding in findings], ["unordered"])
        for gpus, certainty in enumerate(["unordered", "confirmed"]):
            again = self.replay("--schedule", findings[0]["schedule"], status=1, FAKE_GPUS=gpus)
            self.assertEqual(again["findings"][0]["certainty"], certainty)

    def test_without_patches_other_orders_still_show_it(self):
        self.record("events", 0)
        self.assertRefused(4, "--no-patches", "fuzz", "t.rwt", FAKE_CUPTI_TAKEN=1)
        [finding] = self.fuzz("--no-patches", status=1, FAKE_CUPTI_TAKEN=1)["findings"]
        self.assertEqual(finding["kind"], "order-dependent")

    def test_a_faulting_run_costs_a_worker_and_not_the_campaign(self):
        self.record("late-pointer", 0)
        report = self.fuzz("--runs", 20, status=1)
        self.assertEqual(([finding["kind"] for finding in report["findings"]], report["runs"]), (["fault"], 20))
        self.assertEqual(
            self.replay("--schedule", report["findings"][0]["schedule"], status=1)["findings"][0]["kind"], "fault"
        )

    def test_chaos_leaves_a_correct_program_and_its_trace_alone(self):
        plain = self.record("events", 1).stdout, len(self.dump())
        for seed in range(4):
            self.assertEqual((self.record("events", 1, flags=["--chaos", seed]).stdout, len(self.dump())), plain)

import json

from case import REWARP, Case


class Findings(Case):
    def test_a_divergence_names_the_first_operation_and_its_source_line(self):
        self.record("events", 0, flags=["--device-order", "never"], FAKE_NEWEST_FIRST=1)
        finding = self.replay(status=1)["findings"][0]
        download = self.dump(kind="download")[0]["details"]["source"]["operation"]
        self.assertEqual((finding["kind"], finding["certainty"]), ("divergence", "confirmed"))
        self.assertIn(f"operation {download} (cuMemcpyDtoH_v2)", finding["summary"])
        self.assertEqual([site["kernel"] for site in finding["sites"]], ["mix", "mix", ""])
        self.assertRegex(finding["sites"][-1]["file"], r"scenarios/main\.cc$")
        self.assertGreater(finding["sites"][-1]["line"], 0)

    def test_the_command_in_a_report_works_for_any_file_name(self):
        self.record("integer-atomics", 1000)
        (self.folder / "t.rwt").rename(self.folder / "it's $(a) trace.rwt")
        report = self.rewarp("replay", "it's $(a) trace.rwt", status=1).stdout
        again = report.split("see it again: ")[1].splitlines()[0]
        self.assertIn("divergence", self.command("sh", "-c", f"{REWARP.parent}/{again}", status=1).stdout)

    def test_float_atomics_explain_a_difference_of_any_size_and_integer_ones_do_not(self):
        cases = [
            ("float-atomics", 10, "rounding"),
            ("float-atomics", 10_000, "rounding"),
            ("float-atomics", 2_000_000, "rounding"),
            ("integer-atomics", 10, "differing"),
        ]
        for scenario, parts_per_million, verdict in cases:
            with self.subTest(scenario=scenario, size=parts_per_million):
                self.record(scenario, parts_per_million)
                outputs = self.replay(status=0 if verdict == "rounding" else 1)["outputs"]
                self.assertEqual(outputs, {"checked": 1, "differing": 0, "rounding": 0, verdict: 1})

    def test_a_fault_is_recorded_and_happens_again(self):
        self.record("fault", status=9)
        self.assertEqual(self.info()["ending"], "fault")
        finding = self.replay(status=1)["findings"][0]
        self.assertEqual((finding["kind"], finding["sites"][0]["kernel"]), ("fault", "mix"))
        self.assertIn("CUDA_ERROR_ILLEGAL_ADDRESS", finding["summary"])
        self.assertEqual(self.replay("--schedule", finding["schedule"], status=1)["findings"], [finding])

    def test_a_fault_that_does_not_come_back_is_noted(self):
        self.record("fault", status=9)
        self.assertIn("ended in a fault", self.replay(FAKE_FORGIVING=1)["notes"][0])

    def test_a_kernel_that_never_ends_is_a_hang(self):
        self.record("host-flag", 0)
        finding = self.replay("--hang-timeout", 0, status=1)["findings"][0]
        self.assertEqual((finding["kind"], finding["sites"][0]["kernel"]), ("hang", "awaitThrough"))
        again = self.replay("--hang-timeout", 0, "--schedule", finding["schedule"], status=1)
        self.assertEqual(again["findings"], [finding])

    def test_a_kernel_that_waits_for_the_host_is_released(self):
        self.record("host-flag", 1)
        self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_a_kernel_that_waits_for_the_host_only_briefly_is_released_in_time(self):
        self.record("brief-wait")
        self.assertEqual(self.replay()["outputs"], {"checked": 3, "differing": 0, "rounding": 0})

    def test_overlap_is_saved_in_the_schedule(self):
        self.record("waiting-kernel", flags=["--device-order", "never"])
        digest = self.replay("--save-schedule", "s.json")["digest"]
        waiter = self.dump("--kernel", "await")[0]["id"]
        decisions = json.loads((self.folder / "s.json").read_text())["decisions"]
        self.assertEqual([(d["action"], d["operation"]) for d in decisions], [("overlap", waiter), ("join", waiter)])
        self.assertEqual(self.replay("--schedule", "s.json")["digest"], digest)

    def test_a_schedule_that_cannot_be_saved_does_not_cost_the_report(self):
        self.record("integer-atomics", 1000)
        done = self.rewarp("replay", "t.rwt", "--out", "t.rwt/inside", status=1)
        self.assertIn("not saved", done.stderr)
        self.assertIn("divergence", done.stdout)


class Refusals(Case):
    def test_a_card_that_does_not_fit(self):
        self.record("bulk", 1)
        self.assertRefused(4, "CUDA_ERROR_NO_DEVICE", "replay", "t.rwt", "--engine", "gpu", FAKE_GPUS=0)
        self.assertRefused(4, "no GPU 2", "replay", "t.rwt", "--device", 2, FAKE_GPUS=2)
        self.assertRefused(4, "the trace needs 3.0 MiB", "replay", "t.rwt", FAKE_MEMORY=1 << 20)
        self.assertIn("on GPU 1", self.rewarp("replay", "t.rwt", "--device", 1, FAKE_GPUS=2).stderr)
        self.record("basic")
        self.assertRefused(4, "built for compute_75", "replay", "t.rwt", FAKE_ARCHITECTURE=70)
        self.record("cooperative", 3)
        self.assertRefused(4, "needs 3 blocks resident at once, and this GPU holds 2", "replay", "t.rwt")

    def test_replay_stops_at_an_unsupported_call(self):
        self.assertIn("unsupported: cuMemExportToShareableHandle", self.record("unsupported").stderr)
        self.assertEqual([entry["call"] for entry in self.info()["unsupported"]], ["cuMemExportToShareableHandle"])
        replay = self.replay(status=4)
        self.assertEqual(replay["outputs"]["checked"], 1)
        self.assertIn("cuMemExportToShareableHandle", replay["stopped"])

    def test_a_worker_that_dies_is_reported(self):
        self.record("cooperative", 1)
        launch = self.dump(kind="launch")[0]["id"]
        self.assertRefused(4, f'"Killed" at operation {launch}', "replay", "t.rwt", FAKE_CRASH=1)

    def test_usage(self):
        self.record("basic")
        for words, *arguments in [
            ("verb is missing",),
            ("rewind", "rewind"),
            ("TRACE is required", "replay"),
            ("cannot open gone.rwt", "replay", "gone.rwt"),
            ("not a regular file", "info", "."),
            ("whole number", "replay", "t.rwt", "--seed=-1"),
            ("whole number", "replay", "t.rwt", "--seed", 2**64),
            ("only one", "replay", "t.rwt", "--seed", 1, "--schedule", "s.json"),
            ("would overwrite", "replay", "t.rwt", "--save-schedule", "./t.rwt"),
            ("needs the CPU engine", "replay", "t.rwt", "--engine", "gpu", "--resident-blocks", 2),
            ("1 or more", "replay", "t.rwt", "--resident-blocks", 0),
            ("tpu", "replay", "t.rwt", "--engine", "tpu"),
            ("--range", "dump", "t.rwt", "--range", "9-3"),
            ("PROGRAM is required", "record", "-o", "x.rwt"),
        ]:
            with self.subTest(arguments):
                self.assertRefused(2, words, *arguments)


class Schedules(Case):
    def setUp(self):
        super().setUp()
        self.record("events", 0)
        self.first, self.second = (launch["id"] for launch in self.dump(kind="launch"))
        self.schedule = {"version": 1, "trace": self.info()["trace_id"], "engine": "gpu", "decisions": []}

    def write(self, *decisions, **changes):
        keys = ("step", "action", "operation", "node")
        schedule = {**self.schedule, "decisions": [dict(zip(keys, row, strict=False)) for row in decisions], **changes}
        (self.folder / "s.json").write_text(json.dumps(schedule, indent=1))
        return self.folder / "s.json"

    def test_a_file_as_editors_save_it(self):
        path = self.write((2, "run", self.second))
        digest = self.replay("--schedule", path, status=1)["digest"]
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
        self.assertEqual(self.replay("--schedule", path, status=1)["digest"], digest)

    def test_bad_schedules_are_refused_before_the_gpu_is_asked(self):
        for words, decisions, changes in [
            ("schedule of trace other", [], {"trace": "other"}),
            ("version 5", [], {"version": 5}),
            ('"shuffle" needs the engine "cpu"', [(2, "shuffle", self.first)], {}),
            ('"seed" must be', [(2, "shuffle", self.first)], {"engine": "cpu"}),
            ("unknown engine", [], {"engine": "tpu"}),
            ("must be a list", [], {"decisions": 3}),
            ("decision 1", [], {"decisions": [7]}),
            ('"action" must be', [(2, "skip", self.second)], {}),
            ('"step" must be', [(-2, "run", self.second)], {}),
            ("never go back", [(3, "run", self.first), (2, "run", self.second)], {}),
            ("no work of this trace", [(2, "run", 1)], {}),
            ("no work of this trace", [(2, "run", self.second, 4)], {}),
            ("two things", [(2, "run", self.first), (2, "run", self.second)], {}),
            ("does not allow", [(1, "run", self.second)], {}),
            ("not running", [(2, "join", self.second)], {}),
            ("has only 4", [(50, "run", self.second)], {}),
        ]:
            with self.subTest(words):
                self.assertRefused(
                    3, words, "replay", "t.rwt", "--schedule", self.write(*decisions, **changes), FAKE_GPUS=0
                )
        for words, text in [("line 2", '{\n"version": }'), ("nests deeper", "[" * 10**6), (" input", "")]:
            (self.folder / "s.json").write_text(text)
            self.assertRefused(3, words, "replay", "t.rwt", "--schedule", "s.json")

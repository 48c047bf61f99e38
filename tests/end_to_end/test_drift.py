"""Results that vary by themselves: what passes, who is named, and that real bugs show through."""

from case import Case
from emulated import Emulated

CHAOS = ["--chaos", 1]


def verdicts(report):
    return [(finding["kind"], finding["certainty"]) for finding in report["findings"]]


def kernels_named(report):
    return {site["kernel"] for finding in report["findings"] for site in finding["sites"]} - {""}


class OnTheCpuEngine(Emulated):
    def test_what_descends_from_float_atomics_is_rounding_at_any_size(self):
        self.emulate("drift", "alone", flags=CHAOS)
        for report in self.replay(), self.fuzz("--runs", 12):
            self.assertEqual(report["outputs"], {"checked": 1, "differing": 0, "rounding": 1})
            [note] = report["notes"]
            self.assertRegex(note, "accumulate.*adds floats atomically.*other bytes from the same input")
            self.assertIn("the values of 1 output that counts as rounding", report["not_checked"])

    def test_a_sum_that_is_all_rounding_is_no_finding(self):
        self.emulate("drift", "cancelling")
        [note] = self.fuzz("--runs", 12)["notes"]
        self.assertIn("adds floats atomically", note)

    def test_nor_is_a_scan_of_narrow_floats(self):
        self.emulate("cub_release", "scan-halves")
        [note] = self.fuzz("--runs", 12)["notes"]
        self.assertRegex(note, "DeviceScanKernel.*adds floats across blocks")

    def test_an_output_that_does_not_descend_from_them_still_diverges(self):
        self.emulate("drift", "besideOtherOutput", flags=CHAOS)
        report = self.replay(status=1)
        self.assertEqual(report["outputs"], {"checked": 2, "differing": 1, "rounding": 1})
        self.assertEqual(kernels_named(report), {"rotate"})

    def test_a_race_whose_harm_is_lost_in_drift_is_confirmed_right_behind_it(self):
        for flags in [], CHAOS:
            with self.subTest(flags):
                self.emulate("drift", "beforeRace", "fixed", flags=flags)
                self.fuzz("--runs", 12)
                self.emulate("drift", "beforeRace", flags=flags)
                report = self.fuzz("--runs", 12, status=1)
                self.assertEqual(
                    (verdicts(report), kernels_named(report)), ([("race", "confirmed")], {"produce", "combine"})
                )
                again = self.replay("--schedule", report["findings"][0]["schedule"], status=1)
                self.assertEqual(verdicts(again)[0], ("race", "confirmed"))

    def test_so_is_a_bug_inside_a_kernel(self):
        self.emulate("drift", "beforeKernelBug", "fixed", flags=CHAOS)
        self.fuzz("--runs", 20)
        self.emulate("drift", "beforeKernelBug", flags=CHAOS)
        report = self.fuzz("--runs", 20, status=1)
        self.assertEqual((verdicts(report), kernels_named(report)), ([("order-dependent", "confirmed")], {"rotate"}))
        self.replay("--schedule", report["findings"][0]["schedule"], status=1)

    def test_drift_is_not_printed_above_a_fault(self):
        self.emulate("drift", "beforeFault", flags=CHAOS, status=None)
        self.assertEqual(verdicts(self.replay(status=1)), [("fault", "confirmed")])
        self.assertRegex(self.rewarp("replay", "t.rwt", status=1).stdout, "(?s)^fault .*note: .*accumulate")

    def test_a_list_that_was_recorded_in_another_order_is_a_note(self):
        self.emulate("drift", "appending", flags=CHAOS)
        [note] = self.replay()["notes"]
        self.assertRegex(note, "append.*order of its atomics")
        [finding] = self.fuzz("--atomic-order", "--runs", 8, status=1)["findings"]
        self.assertEqual(finding["kind"], "order-dependent")
        self.replay("--schedule", finding["schedule"], status=1)

    def test_the_plain_load_before_a_compare_and_swap_is_no_race(self):
        self.emulate("drift", "swapping", "fixed")
        self.fuzz("--runs", 12)
        self.emulate("drift", "swapping")
        self.assertEqual(self.fuzz("--runs", 4, status=1)["findings"][0]["kind"], "race")

    def test_a_result_that_stays_on_the_device_is_harm_unless_it_is_overwritten(self):
        for words, certainty in ([], "confirmed"), (["overwritten"], "unordered"):
            self.emulate("drift", "unseenResult", *words)
            self.assertEqual(verdicts(self.fuzz("--runs", 4, status=1)), [("race", certainty)])


class OnTheFakeGpu(Case):
    def test_a_kernel_that_varies_with_no_atomics_is_the_only_one_named(self):
        self.record("varying-kernel")
        for report in self.replay(status=1), self.fuzz("--log", "log", status=1):
            self.assertEqual((verdicts(report), kernels_named(report)), ([("divergence", "confirmed")], {"jitter"}))
            self.assertIn("other bytes from the same input", report["findings"][0]["summary"])
        [launch] = self.dump("--kernel", "jitter", kind="launch")
        self.assertNotIn(f'"operation": {launch["id"]},', (self.folder / "log").read_text())

    def test_a_timeout_is_a_finding_only_if_it_comes_again(self):
        self.record("may-stall")
        flags = ["--runs", 8, "--jobs", 1, "--hang-timeout", 0.1, "--checks", "none"]
        report = self.fuzz(*flags, FAKE_STALL_LOG="once", FAKE_STALL_AT=4)
        self.assertTrue(any("the GPU may have stalled" in note for note in report["notes"]), report["notes"])
        report = self.fuzz(*flags, status=1, FAKE_STALL_LOG="again", FAKE_STALL_AT=4, FAKE_STALL_AGAIN=1)
        self.assertEqual({(found["kind"], found["cause"]) for found in report["findings"]}, {("hang", "timeout")})

    def test_a_race_behind_drift_is_confirmed_and_its_twin_is_clean(self):
        self.record("drift-before-race", 1)
        self.assertEqual(self.replay()["outputs"]["rounding"], 1)
        self.fuzz("--runs", 12)
        self.record("drift-before-race", 0)
        report = self.fuzz("--runs", 12, status=1)
        self.assertEqual((verdicts(report), kernels_named(report)), ([("race", "confirmed")], {"mix", "flip"}))
        again = self.replay("--schedule", report["findings"][0]["schedule"], "--runs", 5, status=1)["findings"][0]
        self.assertEqual((again["certainty"], again["repeats"]["shown"]), ("confirmed", 5))

    def test_drift_is_told_from_a_divergence_though_the_run_ends_in_a_fault(self):
        self.record("drift-before-fault", status=None)
        report = self.replay(status=1)
        self.assertEqual((verdicts(report), report["outputs"]["rounding"]), ([("fault", "confirmed")], 1))

    def test_with_no_patches_all_later_outputs_are_taken_to_descend(self):
        self.record("drift-before-race", 1)
        for report in self.replay("--in-process"), self.replay(FAKE_CUPTI_TAKEN=1):
            self.assertEqual(report["outputs"]["rounding"], 1)
            self.assertTrue(any("no footprints" in note for note in report["notes"]))

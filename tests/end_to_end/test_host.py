"""The host's threads, and the host's own accesses to memory that the device is using."""

import itertools

from case import Case
from emulated import Emulated, line_of


class Twins(Emulated):
    program = ""

    def only_finding(self, name, *flags):
        """Of the case, whose fixed twin has none."""
        self.emulate(self.program, name, "fixed")
        self.assertEqual(self.fuzz(*flags)["findings"], [])
        self.emulate(self.program, name)
        [finding] = self.fuzz(*flags, status=1)["findings"]
        return finding

    def place_of(self, words):
        return f"{self.program}.cu:{line_of(f'{self.program}.cu', words)})"


class Threads(Twins):
    program = "host_threads"

    def test_each_way_to_order_threads_is_seen(self):
        ways = "once c11Once static c11Mutex c11Condition c11Join privateMutex spinLock readLock"
        for name in ways.split():
            with self.subTest(name):
                finding = self.only_finding(name, "--runs", 4)
                self.assertEqual((finding["kind"], finding["certainty"]), ("race", "possible"))
                self.assertEqual([site["kernel"] for site in finding["sites"]], ["assign", "copy"])

    def assertShownByOneSwap(self, finding):
        schedule = (self.folder / finding["schedule"]).read_text()
        self.assertEqual((schedule.count('"rule"'), schedule.count("call_before")), (1, 1), schedule)
        self.assertIn("hold a lock", finding["fix"])
        self.replay("--schedule", finding["schedule"], status=1)

    def test_launches_that_cross_hang(self):
        finding = self.only_finding("crossedLaunches")
        self.assertEqual((finding["kind"], finding["certainty"]), ("hang", "possible"))
        self.assertRegex(finding["summary"], r"host thread 2 makes .* before thread 1 makes")
        self.assertShownByOneSwap(finding)

    def test_a_call_between_two_of_another_thread_changes_the_output(self):
        finding = self.only_finding("sharedScratch")
        self.assertEqual(finding["kind"], "order-dependent")
        self.assertIn(self.place_of("reads the scratch"), finding["summary"])
        self.assertShownByOneSwap(finding)

    def test_a_record_between_another_threads_record_and_wait_is_a_race(self):
        finding = self.only_finding("sharedEvent")
        self.assertEqual((finding["kind"], finding["certainty"]), ("race", "possible"))
        self.fuzz("--levels", "streams")


class Accesses(Twins):
    program = "host_accesses"

    def test_a_read_of_what_a_kernel_writes_needs_a_sync_or_a_flag(self):
        for name in ("mapped", "managed", "beside", "total", "flag", "laterFlag", "send"):
            with self.subTest(name):
                finding = self.only_finding(name, "--runs", 6)
                self.assertEqual(finding["kind"], "race")
                self.assertIn("the host reads", finding["summary"])

    def test_a_read_is_named_by_its_line_and_is_no_output(self):
        finding = self.only_finding("mapped", "--runs", 2)
        self.assertEqual(finding["sites"][1]["line"], line_of("host_accesses.cu", "the early read"))
        self.assertEqual(self.replay()["outputs"]["checked"], self.info()["downloads"])
        self.replay("--schedule", finding["schedule"], status=1)

    def test_a_write_is_placed_between_its_two_calls(self):
        for name in ("writeUpload", "writeInput"):
            with self.subTest(name):
                said = self.only_finding(name, "--runs", 2)["sites"][1]["description"]
                after, before = said.split(" and before ")
                self.assertTrue(after.endswith(self.place_of("the call before")), said)
                self.assertTrue(before.endswith(self.place_of("the call after")), said)

    def test_without_protected_pages_a_write_is_placed_between_two_looks(self):
        self.emulate(self.program, "writeInput", flags=["--host-reads", "off"])
        [finding] = self.fuzz("--runs", 2, status=1)["findings"]
        after, before = finding["sites"][1]["description"].split(" and before ")
        self.assertTrue(after.endswith(self.place_of("copy<<<")), after)
        self.assertIn("Synchronize from main", before)

    def test_a_kernel_that_waits_for_the_hosts_flag_gets_the_input_too(self):
        self.emulate(self.program, "feed")
        self.assertEqual(self.replay()["outputs"]["differing"], 0)
        self.assertEqual(self.fuzz("--runs", 4)["findings"], [])

    def test_a_wait_for_stores_that_the_trace_lacks_is_no_hang(self):
        poll = f"host_accesses.cu:{line_of('host_accesses.cu', 'the wait for the host')} polls"
        for name, words in itertools.product(["converseMapped", "converseManaged"], [[], ["oneWord"]]):
            with self.subTest(name, words=words):
                self.emulate(self.program, name, *words)
                for verb in ("replay", "fuzz"):
                    self.assertIn(poll, self.rewarp(verb, "t.rwt", status=4).stderr)

    def test_atomics_of_the_host_and_a_kernel_get_a_note(self):
        self.emulate(self.program, "addTogether")
        for report in (self.replay(), self.fuzz("--runs", 4)):
            [note] = [note for note in report["notes"] if "change the same words" in note]
            self.assertIn(self.place_of("the launch with atomics"), note)
            self.assertEqual((report["outputs"]["differing"], report["outputs"]["rounding"]), (0, 1))
        self.emulate(self.program, "addTogether", "apart")
        self.assertEqual(self.replay()["notes"], [])


class Turns(Case):
    def test_a_turn_that_ran_out_is_counted_and_named_with_a_divergence(self):
        self.record("stuck-turn")
        self.assertEqual(self.info()["missed_turns"], 1)
        self.assertIn("missed turns", self.rewarp("info", "t.rwt").stdout)
        self.assertIn("gave up waiting for a turn 1 time,", self.replay(status=1)["findings"][0]["summary"])
        self.record("stuck-turn", 1)
        self.assertNotIn("turn", self.replay(status=1)["findings"][0]["summary"])
        self.assertEqual(self.info()["missed_turns"], 0)
        self.assertNotIn("missed turns", self.rewarp("info", "t.rwt").stdout)

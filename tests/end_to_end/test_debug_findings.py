"""`rewarp debug` on what `fuzz` found: from the symptom back to the cause."""

import re

from case import GALLERY, ROOT
from debugging import Debugging, line_in, thread_in, value_of
from emulated import Emulated


def gallery_line(name, words):
    lines = (ROOT / f"kernels/gallery/{name}.cu").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def threads_of(finding):
    return sorted((site["line"], (site["gpu_block"][0], site["gpu_thread"][0])) for site in finding["sites"])


class Findings(Debugging, Emulated):
    def schedule_for(self, name):
        self.emulate_until_it_passes(GALLERY / name)
        return self.schedule_of_finding()

    def test_from_a_wrong_output_back_to_the_racing_write_of_another_warp(self):
        flags = [*self.schedule_for("missing_barrier"), "--from-start"]
        _, wrong, store = self.debug("break divergence", "run", "who-wrote $wrong", flags=flags)
        self.assertIn("differs from the recording", wrong)
        self.assertEqual(line_in(store), gallery_line("missing_barrier", "sums[threadIdx.x] = sum"))
        victim = thread_in(store)[1]

        # Each of the victim's reads should see what its neighbour wrote in the same turn of the loop.
        read = gallery_line("missing_barrier", "sum += tile")
        commands = ["tbreak divergence", "run", "who-wrote $wrong", f"rwatch tile[{victim + 32}]"]
        reads = self.debug(*commands, *["reverse-continue"] * 4, flags=flags)[4:]
        self.assertEqual([(thread_in(stop), line_in(stop)) for stop in reads], [((0, victim), read)] * 4)
        seen = [int(re.search(r"Value = (\w+)", stop)[1], 0) for stop in reversed(reads)]
        turn = next(turn for turn in range(4) if seen[turn] != 256 * turn + victim + 33)

        write = self.debug(*commands, *["rc"] * (4 - turn), f"who-wrote tile[{victim + 32}]", flags=flags)[-1]
        self.assertEqual(thread_in(write), (0, victim + 32))
        self.assertEqual(line_in(write), gallery_line("missing_barrier", "tile[threadIdx.x] = values"))
        self.assertEqual(int(re.search(r"New value = (\w+)", write)[1], 0), 256 * (turn + 1) + victim + 33)

    def test_from_a_wrong_output_to_the_write_that_came_too_late(self):
        flags = [*self.schedule_for("missing_wait"), "--from-start"]
        commands = ["tbreak divergence", "run", "who-wrote $wrong", "print $arg0[threadIdx.x]"]
        *_, store, value, _, late = self.debug(*commands, "watch $arg0[threadIdx.x]", "continue", flags=flags)
        self.assertEqual((line_in(store), value_of(value)), (gallery_line("missing_wait", "void consume"), 0))
        self.assertIn(f"missing_wait.cu:{gallery_line('missing_wait', 'void produce')}", late)
        self.assertIn("Old value = 0\nNew value = 1", late)

    def test_a_race_starts_at_its_first_access_with_the_second_one_command_away(self):
        for name in "missing_wait", "missing_barrier", "lockstep":
            with self.subTest(name):
                flags = self.schedule_for(name)
                start, second, later, first, again = self.debug("when", "second", "when", "first", "when", flags=flags)
                race = self.replay(*flags, status=1)["findings"][0]
                self.assertIn(race["summary"], self.opening)
                self.assertEqual(
                    {(line_in(stop), thread_in(stop)) for stop in (self.opening, second)},
                    {(site["line"], (site["gpu_block"][0], site["gpu_thread"][0])) for site in race["sites"]},
                )
                self.assertLessEqual(int(start.split()[1]), int(later.split()[1]))
                self.assertEqual(again, start)
                self.assertTrue(self.opening.endswith(first))

    def assertSameThreads(self, finding):
        flags = ["--schedule", finding["schedule"]]
        again = self.replay(*flags, status=1)["findings"][0]
        self.assertEqual((threads_of(again), again["bytes"]), (threads_of(finding), finding["bytes"]))
        if finding["kind"] == "race":
            (second,) = self.debug("second", flags=flags)
            stops = sorted((line_in(stop), thread_in(stop)) for stop in (self.opening, second))
            self.assertEqual(stops, threads_of(finding))

    def test_replay_and_debug_name_the_threads_that_fuzz_did(self):
        for name in "missing_barrier", "lockstep", "stale_volatile":
            with self.subTest(name):
                self.schedule_for(name)
                self.assertSameThreads(self.finding)

    def test_the_threads_of_a_flip_are_shown_in_the_turns_that_race(self):
        flags = self.schedule_for("missing_barrier")
        before, read, seen = self.debug("print tile[32]", "second", "print tile[32]", flags=flags)
        self.assertEqual([thread_in(self.opening), thread_in(read)], [(0, 32), (0, 0)])
        self.assertEqual([value_of(before), value_of(seen)], [33, 256 + 33])

    def test_each_race_of_one_kernel_has_a_schedule_that_starts_at_it(self):
        self.emulate("kernel_advice", "twoMisuses", status=None)
        findings = self.fuzz(status=1)["findings"]
        self.assertGreater(len(findings), 1)
        for finding in findings:
            self.assertSameThreads(finding)

    def test_a_finding_that_changes_no_output_starts_at_its_thread_and_line(self):
        self.emulate(GALLERY / "read_only_cache", status=None)
        self.debug(flags=self.schedule_of_finding())
        site = self.finding["sites"][0]
        self.assertEqual(thread_in(self.opening), (site["gpu_block"][0], site["gpu_thread"][0]))
        self.assertEqual(line_in(self.opening), site["line"])

    def test_a_hang_starts_at_a_stuck_thread_and_shows_who_took_the_lock(self):
        flags = self.schedule_for("lock_order")
        locks, streams, taker = self.debug("print $arg0[0]@2", "info streams", "who-wrote $arg0[1]", flags=flags)
        self.assertIn("The replay hangs", self.opening)
        self.assertEqual(value_of(locks), [1, 1])
        self.assertRegex(streams, r"stream \d+: .*transfer.* is running")
        self.assertRegex(streams, r"host thread 1: .*waits for .*transfer.*in a sync")
        self.assertIn("lock_order.cu", taker)

"""Traces that start in the middle of a run: from a window, a launch count or a range, or cut by `trim`."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from case import GALLERY, REWARP, Case
from emulated import PROGRAMS, Emulated, line_of

JOB = PROGRAMS / "long_job"
KILLS = 200


class Snapshots(Emulated):
    def assertReplaysFromSnapshot(self, trace="t.rwt"):
        info = self.info(trace)
        self.assertGreater(info["first_operation"], 1)
        self.assertEqual(info["format_version"], 2)
        for order in ((), ("--seed", 1)):
            outputs = self.replay(*order, trace=trace)["outputs"]
            self.assertEqual((outputs["checked"] > 0, outputs["differing"]), (True, 0))
        return info

    def test_a_window_keeps_the_end_and_takes_the_programs_own_syncs(self):
        plain = self.emulate(JOB, 200, 5).stdout
        self.assertEqual(self.info()["format_version"], 1)
        self.assertEqual(self.emulate(JOB, 200, 5, flags=("--window", 0.2)).stdout, plain)
        info = self.assertReplaysFromSnapshot()
        self.assertLess(info["launches"], 300)
        self.assertGreaterEqual(info["duration_ns"] - info["start_ns"], 0.15e9)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["t.rwt"])
        self.assertEqual(self.fuzz("--runs", 5)["findings"], [])

    def test_only_changed_blocks_move_and_a_sync_is_added_only_if_none_comes(self):
        self.emulate(JOB, 200, 5, "", "unsynced", flags=("--window", 0.1))
        last = self.assertReplaysFromSnapshot()["snapshots"][-1]
        self.assertLess(last["moved_bytes"], last["bytes"] / 10)
        self.assertIn("rewarp snapshot", [op["call"] for op in self.dump(kind="sync")])
        self.emulate(JOB, 3, 0, flags=("--nvtx", "step 2"))
        self.assertEqual([snapshot["added_sync"] for snapshot in self.info()["snapshots"]], [False])

    def test_a_size_cap_holds_while_the_job_runs(self):
        job = self.start(
            REWARP, "record", "--engine", "cpu", "-o", "t.rwt", "--window-size", "4M", JOB, 1000, 0, "", "uploads"
        )
        job.stdout.readline()
        sizes = []
        while job.poll() is None:
            sizes += [path.stat().st_size for path in self.folder.glob("t.rwt")]
            time.sleep(0.002)
        self.assertLess(max(sizes), 4 << 20)
        self.assertReplaysFromSnapshot()

    def test_a_cap_below_one_snapshot_is_said_and_a_small_buffer_only_takes_longer(self):
        flags = ("--window-size", "1M", "--snapshot-buffer", "1M", "--window", 0.1)
        self.assertIn("will pass --window-size", self.emulate(JOB, 300, 5, "", "large", flags=flags).stderr)
        self.assertGreater(self.assertReplaysFromSnapshot()["start_memory_bytes"], 8 << 20)

    def test_a_launch_count_or_a_range_starts_and_stops_the_recording(self):
        plain = self.emulate(JOB, 20, 0).stdout
        for flags, launches, ending in [
            (("--launches", "10-15"), 6, "cut"),
            (("--launches", "30-"), 12, "exit"),
            (("--nvtx", "step 7"), 2, "cut"),
        ]:
            with self.subTest(flags):
                self.assertEqual(self.emulate(JOB, 20, 0, flags=flags).stdout, plain)
                info = self.assertReplaysFromSnapshot()
                self.assertEqual((info["launches"], info["ending"]), (launches, ending))
        (self.folder / "t.rwt").unlink()
        self.assertIn("never began", self.emulate(JOB, 3, 0, flags=("--nvtx", "step 7")).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_disk_that_fills_in_a_snapshot_ends_only_the_recording(self):
        plain = self.emulate(JOB, 200, 5, "", "large").stdout
        (self.folder / "t.rwt").unlink()
        limited = ("sh", "-c", 'ulimit -f 2000; exec "$@"', "sh", REWARP, "record", "--engine", "cpu", "-o", "t.rwt")
        done = self.command(*limited, "--window", 0.1, JOB, 200, 5, "", "large")
        self.assertEqual(done.stdout, plain)
        self.assertIn("The recording ends here", done.stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["t.rwt"])
        self.replay()

    def test_a_link_stays_a_link(self):
        (self.folder / "t.rwt").symlink_to("real.rwt")
        self.emulate(JOB, 10, 0, flags=("--launches", "5-"))
        self.assertTrue((self.folder / "t.rwt").is_symlink())
        self.assertReplaysFromSnapshot("real.rwt")

    def kill_once(self, seed):
        """Returns whether a snapshot was under way, and how many outputs were checked."""
        draw = random.Random(seed)
        trace = self.folder / f"{seed}.rwt"
        flags = ["--window", 0.01, "--snapshot-buffer", "1M"]
        job = self.start(REWARP, "record", "--engine", "cpu", "-o", trace, *flags, JOB, 1000000, 0, "", "uploads")
        job.stdout.readline()
        program = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[0])
        while not trace.exists() or trace.stat().st_size <= 24:  # until it has its header
            time.sleep(0.001)
        time.sleep(draw.uniform(0, 0.15))
        os.kill(program if seed % 2 == 0 else job.pid, signal.SIGKILL)
        job.wait(60)
        if seed % 2 != 0:
            os.kill(program, signal.SIGKILL)
        job.communicate()
        storing = False
        for newer in self.folder.glob(f"{seed}.rwt.*"):
            self.assertNotEqual(seed % 2, 0, "a supervisor that lives leaves one file")
            storing |= b"\xf1[WCHK\x9a\xc3\x02" not in newer.read_bytes()
            newer.unlink()
        if seed % 2 != 0:
            self.rewarp("recover", trace, "-o", f"{trace}.whole")
            os.replace(f"{trace}.whole", trace)
        replay = self.replay(trace=trace)
        trace.unlink()
        return storing, replay["outputs"]["checked"]

    def test_killing_the_program_or_the_supervisor_always_leaves_a_trace_that_replays(self):
        with ThreadPoolExecutor(2) as pool:
            storing, checked = zip(*pool.map(self.kill_once, range(KILLS)), strict=True)
        print(f"{sum(storing)} of {KILLS // 2} supervisors died in a snapshot; {sum(checked)} outputs checked")
        self.assertGreater(sum(storing), 0)
        self.assertGreater(sum(count > 0 for count in checked), KILLS / 2)


class Trim(Emulated):
    def trim(self, *flags, **options):
        return self.rewarp("trim", "t.rwt", "-o", "small.rwt", *flags, **options)

    def assertSmall(self):
        """The job holds 8 MiB that do not compress."""
        self.assertLess(self.info("small.rwt")["file_bytes"], 20_000)

    def test_a_hang_or_a_fault_is_cut_to_its_launch_and_fails_the_same_way(self):
        for end, status in [("hang", 124), ("fault", 3)]:
            for flags in ((), ("--launches", "20-")):
                with self.subTest(end=end, flags=flags):
                    self.emulate(JOB, 20, 0, end, "large", flags=flags, status=status)
                    [whole] = self.replay(status=1)["findings"]
                    self.assertIn(f"the same {end}", self.trim().stdout)
                    self.assertSmall()
                    self.assertEqual(self.info("small.rwt")["launches"], 1)
                    [cut] = self.replay(trace="small.rwt", status=1)["findings"]
                    self.assertEqual((cut["summary"], cut["sites"]), (whole["summary"], whole["sites"]))

    def test_one_kernel_keeps_what_it_reaches_through_a_table(self):
        self.emulate(JOB, 20, 0, "", "large")
        self.trim("--kernel", "train")
        self.assertSmall()
        [launch] = self.dump(trace="small.rwt", kind="launch")
        self.assertEqual(launch, self.dump("--kernel", "train")[-1])
        self.assertEqual(self.replay(trace="small.rwt")["findings"], [])

    def test_a_range_from_any_operation_replays_to_its_downloads(self):
        self.emulate(JOB, 4, 0)
        last = self.dump()[-1]["id"]
        for first in range(1, last - 8):
            with self.subTest(first):
                self.trim("--range", f"{first}-")
                self.assertGreater(self.replay(trace="small.rwt")["outputs"]["checked"], 0)
        self.trim("--range", "40-50")
        self.assertEqual([op["id"] for op in self.dump(trace="small.rwt")][-1], 50)
        self.assertEqual(self.info("small.rwt")["ending"], "cut")

    def test_a_finding_of_fuzz_comes_with_a_schedule_for_the_new_trace(self):
        for name in ("barrier_reset", "missing_barrier", "missing_wait"):
            with self.subTest(name):
                self.emulate_until_it_passes(GALLERY / name)
                [finding] = self.fuzz(status=1)["findings"]
                self.trim("--finding", "--schedule", finding["schedule"])
                again = self.replay("--schedule", "small.rwt.schedule.json", trace="small.rwt", status=1)
                self.assertEqual(again["findings"][0]["summary"], finding["summary"])
                self.assertRefused(
                    3, "is a schedule of trace", "replay", "small.rwt", "--schedule", finding["schedule"]
                )

    def test_a_callback_that_hangs_is_kept(self):
        self.emulate(GALLERY / "host_callback", flags=("--hang-timeout", 0.5), status=124)
        self.trim()
        self.assertEqual(self.replay(trace="small.rwt", status=1)["findings"][0]["cause"], "host-callback")

    def test_what_cannot_be_cut_is_refused_and_leaves_nothing(self):
        self.emulate(JOB, 2, 0, "hang", status=124)
        behind = self.dump(kind="launch")[-1]
        self.assertEqual(behind["site"].count(str(line_of("long_job.cu", "!end.empty()"))), 1)
        for status, words, *flags in [
            (4, "never idle there", "--operation", behind["id"]),
            (2, "gives the device no work", "--operation", 1),
            (2, "launches no kernel", "--kernel", "absent"),
            (2, "nothing to keep", "--range", "9999-"),
            (2, "only one of", "--range", "5-", "--finding"),
        ]:
            self.assertRefused(status, words, "trim", "t.rwt", "-o", "small.rwt", *flags)
        self.assertRefused(2, "nothing is lost", "trim", "t.rwt", "-o", "t.rwt")
        self.emulate(JOB, 2, 0)
        self.assertRefused(4, "no finding", "trim", "t.rwt", "-o", "small.rwt")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["t.rwt"])


class ThroughTheDriver(Case):
    SCENARIOS = ("pinned", "pools", "virtual-memory", "globals", "strided", "graph", "callbacks", "managed", "events")

    def test_each_kind_of_state_survives_a_snapshot_of_the_recorder_and_of_trim(self):
        for scenario in self.SCENARIOS:
            with self.subTest(scenario):
                plain = self.record(scenario).stdout
                work = [op["id"] for op in self.dump() if op["kind"] in ("launch", "graph_launch", "copy")]
                for first in work:
                    self.rewarp("trim", "t.rwt", "--range", f"{first}-", "-o", "small.rwt")
                    self.replay(trace="small.rwt")
                launches = sum(op["kind"] in ("launch", "graph_launch") for op in self.dump())
                for first in range(2, launches + 1):
                    self.assertEqual(self.record(scenario, flags=("--launches", f"{first}-")).stdout, plain)
                    self.assertGreater(self.info()["first_operation"], 1)
                    self.assertGreater(self.replay()["outputs"]["checked"], 0)

"""A window's trace also holds its latest snapshot, and runs can start from there."""

import json
import signal
import time

from case import FROZEN, REWARP
from emulated import PROGRAMS, Emulated

JOB = PROGRAMS / "long_job"
LATEST = ("--from", "latest")
STATE_CHUNK = b"\xf1[WCHK\x9a\xc3\x08"


class LatestSnapshot(Emulated):
    def record_window(self, *job, flags=(), **options):
        """A job may end just as a snapshot is taken, with no step behind it."""
        for _ in range(10):
            done = self.emulate(JOB, 100, 5, *job, flags=("--window", 0.15, *flags), **options)
            latest = self.info()["latest_snapshot"]
            if latest and len(self.dump("--range", f"{latest['first_operation']}-", kind="download")) > 1:
                return done, latest["first_operation"]
        self.fail("no recording has a step behind its latest snapshot")

    def test_replay_fuzz_debug_and_trim_start_there_on_request(self):
        _, first = self.record_window("", "large")
        info = self.info()
        self.assertLess(info["first_operation"], first)
        self.assertLess(info["file_bytes"], 1.2 * (8 << 20), "the blobs of both snapshots are stored once")
        self.assertIn(f"--from latest starts at operation {first}", self.rewarp("info", "t.rwt").stdout)
        downloads = self.dump(kind="download")
        later = sum(download["id"] >= first for download in downloads)
        self.assertEqual(self.replay()["outputs"], {"checked": len(downloads), "differing": 0, "rounding": 0})
        for report in self.replay(*LATEST), self.fuzz(*LATEST, "--runs", 3):
            self.assertEqual(report["outputs"], {"checked": later, "differing": 0, "rounding": 0})

        launch = next(op["id"] for op in self.dump(kind="launch") if op["id"] >= first)
        script = ("--ex", "break train", "--ex", "continue", "--batch")
        self.assertRegex(self.rewarp("debug", "t.rwt", *LATEST, *script).stdout, rf"\b{launch}\b.*train")

        for cut, starts_late in (first, True), (first - 1, False):
            done = self.rewarp("trim", "t.rwt", "--range", f"{cut}-", "-o", "small.rwt")
            self.assertEqual("from its latest snapshot" in done.stderr, starts_late)
            self.assertEqual(self.replay(trace="small.rwt")["outputs"]["differing"], 0)
            self.assertIsNone(self.info("small.rwt")["latest_snapshot"])

    def test_a_schedule_and_its_command_keep_the_start(self):
        self.record_window("fault", status=3)
        [whole] = self.replay("--out", "whole", status=1)["findings"]
        report = self.fuzz(*LATEST, "--runs", 2, "--out", "late", status=1)
        [late] = report["findings"]
        self.assertEqual(late["sites"], whole["sites"])
        self.assertEqual(("--from latest" in late["command"], "--from" in whole["command"]), (True, False))
        self.assertEqual(self.replay("--schedule", late["schedule"], status=1)["outputs"], report["outputs"])
        for finding, start, words in (late, "first", "latest"), (whole, "latest", "first"):
            flags = ("--schedule", finding["schedule"], "--from", start)
            self.assertRefused(3, f"from the {words} snapshot", "replay", "t.rwt", *flags)
        self.assertRefused(2, "--save-footprints", "fuzz", "t.rwt", *LATEST, "--save-footprints", "f.rwt")
        self.assertIn("the same fault", self.rewarp("trim", "t.rwt", *LATEST, "-o", "small.rwt").stdout)
        sarif = json.loads(self.rewarp("report", "late", "t.rwt", "--format", "sarif").stdout)
        self.assertEqual(len(sarif["runs"][0]["results"]), 1)
        self.assertNotIn("recorded again", self.rewarp("report", "late", "whole", "--format", "html").stdout)

    def test_recovery_keeps_it_unless_it_is_damaged(self):
        _, first = self.record_window()
        whole = (self.folder / "t.rwt").read_bytes()
        state = whole.index(STATE_CHUNK)
        for name, content, kept in [
            ("no trailer", whole[:-30], True),
            ("cut", whole[: state + 60], False),
            ("changed", whole[: state + 60] + bytes([whole[state + 60] ^ 1]) + whole[state + 61 :], False),
        ]:
            with self.subTest(name):
                (self.folder / "damaged.rwt").write_bytes(content)
                self.rewarp("recover", "damaged.rwt", "-o", "mended.rwt")
                latest = self.info("mended.rwt")["latest_snapshot"]
                self.assertEqual(latest and latest["first_operation"], first if kept else None)
                if name != "changed":
                    self.assertEqual(self.replay(*LATEST, trace="mended.rwt")["outputs"]["differing"], 0)

    def test_it_is_left_out_where_it_would_pass_the_size(self):
        flags = ("--window-size", "1M", "--window", 0.1)
        said = (self.emulate(JOB, 60, 5, "", "large", flags=flags).stderr for _ in range(10))
        self.assertTrue(any("without its latest snapshot: it would pass --window-size" in one for one in said))
        self.assertIsNone(self.info()["latest_snapshot"])
        self.assertEqual(self.replay(*LATEST)["outputs"], self.replay()["outputs"])

    def test_a_copy_that_is_saved_on_demand_has_it_too(self):
        job = self.start(REWARP, "record", "--engine", "cpu", "-o", "t.rwt", "--window", 0.2, JOB, 1000000, 5)
        job.stdout.readline()
        self.addCleanup(job.communicate)
        self.addCleanup(job.terminate)
        for number in range(1, 30):
            time.sleep(0.13)
            job.send_signal(signal.SIGUSR1)
            self.assertIn("saved", job.stderr.readline())
            if self.info(f"t.save{number}.rwt")["latest_snapshot"]:
                return self.assertEqual(self.replay(*LATEST, trace=f"t.save{number}.rwt")["outputs"]["differing"], 0)
        self.fail("no copy has a latest snapshot")

    def test_a_trace_with_one_snapshot_starts_from_that(self):
        trace = FROZEN / "v2/late_start.rwt"
        self.assertIsNone(self.info(trace)["latest_snapshot"])
        self.assertEqual(self.replay(*LATEST, trace=trace), self.replay(trace=trace))

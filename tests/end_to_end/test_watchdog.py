"""What `record` leaves of a job that hangs, faults or is killed, and how `report` shows several."""

import signal
from pathlib import Path

from case import REWARP, SCENARIO, Case, wait_for
from emulated import PROGRAMS, Emulated, line_of

JOB = PROGRAMS / "long_job"
WATCHDOG = ("--hang-timeout", 0.5)


class Watchdog(Emulated):
    def start_job(self, flags, *words):
        job = self.start(REWARP, "record", "--engine", "cpu", "-o", "t.rwt", *flags, "--", JOB, *words)
        self.assertEqual(job.stdout.readline(), "running\n")
        return job

    def test_a_host_that_polls_is_caught_with_its_call_its_kernel_and_its_memory(self):
        said = self.emulate(JOB, 3, 0, "poll", flags=WATCHDOG, status=124).stderr
        line = line_of("long_job.cu", "cudaStreamQuery")
        self.assertRegex(said, rf"thread 1 polls with cudaStreamQuery, from main \(\S*long_job.cu:{line}\), and waits")
        info = self.info()
        [stream] = info["ending_streams"]
        self.assertEqual((info["ending"], stream["kernel"], stream["count"]), ("hang", "awaitPeer", 2))
        self.assertGreater(info["ending_memory_bytes"], 128 * 1024)
        self.assertFalse(Path(f"/proc/{info['pid']}").exists())
        self.assertEqual(self.replay(status=1)["outputs"]["differing"], 0)

    def test_the_saved_memory_is_capped_and_starts_with_what_the_kernel_points_to(self):
        self.emulate(JOB, 3, 0, "poll", flags=(*WATCHDOG, "--hang-memory", "1K"), status=124)
        self.assertEqual(self.info()["ending_memory_bytes"], 1024)
        self.assertIn(
            f"when the recording hung, it held {0x01010101 + 3}", self.rewarp("replay", "t.rwt", status=1).stdout
        )

    def test_a_hang_before_the_part_to_record_is_still_explained(self):
        said = self.emulate(JOB, 3, 0, "poll", flags=(*WATCHDOG, "--launches", "100-"), status=124).stderr
        self.assertRegex(said, "(?s)awaitPeer.*never began")

    def test_a_busy_job_and_an_idle_one_never_trip_it(self):
        self.emulate(JOB, 3000, 0, "idle", "unsynced", flags=("--hang-timeout", 1))
        self.assertEqual(self.info()["ending"], "exit")

    def test_a_hung_program_can_be_left_running(self):
        job = self.start_job((*WATCHDOG, "--on-hang", "leave"), 3, 0, "poll")
        while "wrote t.rwt" not in job.stderr.readline():
            self.assertIsNone(job.poll())
        self.assertEqual(self.info()["ending"], "hang")
        job.terminate()
        self.assertEqual(job.wait(60), 128 + signal.SIGTERM)

    def test_a_fault_names_the_launch_in_flight_even_if_the_host_never_asks(self):
        for end, flags, status in [("fault", (), 3), ("quiet-fault", WATCHDOG, 0)]:
            with self.subTest(end):
                self.assertIn(
                    "(cudaLaunchKernel gather)", self.emulate(JOB, 3, 0, end, flags=flags, status=status).stderr
                )
                self.assertEqual(self.info()["ending"], "fault")
                [finding] = self.replay(status=1)["findings"]
                self.assertEqual(finding["sites"][0]["line"], line_of("long_job.cu", "void gather"))
                self.assertIn(finding["address"], finding["summary"])

    def test_a_signal_names_the_launch_in_flight_and_its_wait_is_only_a_possible_hang(self):
        self.emulate(JOB, 3, 0, "abort", status=128 + signal.SIGABRT)
        info = self.info()
        self.assertEqual((info["ending"], info["ending_streams"][0]["kernel"]), ("signal", "awaitPeer"))
        self.assertEqual(self.replay(status=1)["findings"][0]["certainty"], "possible")

    def test_a_signal_saves_a_copy_and_the_job_goes_on(self):
        for flags, sent in [(("--window", 0.05), signal.SIGUSR1), (("--save-on", "USR2"), signal.SIGUSR2)]:
            with self.subTest(flags):
                job = self.start_job(flags, 1000000, 2)
                for number in (1, 2):
                    copy = self.folder / f"t.save{number}.rwt"
                    job.send_signal(sent)
                    wait_for(copy.exists)
                    self.assertIn("on demand", self.info(copy)["ending_reason"])
                    self.replay(trace=copy)
                job.terminate()
                self.assertEqual(job.wait(60), 128 + signal.SIGTERM)
                for copy in self.folder.glob("t.save*"):
                    copy.unlink()

    def test_without_those_flags_the_signal_is_the_programs(self):
        job = self.start_job((), 1000000, 2)
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(job.wait(60), 128 + signal.SIGUSR1)

    def test_one_hang_ends_all_ranks_and_the_report_shows_the_odd_one(self):
        # The third is late, as if it had missed a collective. It is first to give the device work.
        script = (
            f"RANK=2 {JOB} 2 60000 | (read line; for rank in 0 1; do RANK=$rank {JOB} 3 0 poll & done; wait) & wait"
        )
        self.rewarp(
            "record", "--engine", "cpu", "-o", "t.rwt", "--hang-timeout", 2, "--", "sh", "-c", script, status=124
        )
        infos = {info["rank"]: info for info in map(self.info, self.folder.glob("*.rwt"))}
        self.assertEqual([infos[rank]["ending"] for rank in "012"], ["hang", "hang", "cut"])
        lines = self.rewarp("report", ".").stdout.splitlines()
        self.assertRegex(lines[0], "rank +trace +ending +launches +host is in +device is in +range")
        self.assertRegex(lines[1], r"0 +./t.rwt +hang +9 +cudaStreamQuery +awaitPeer +finish$")
        self.assertRegex(lines[3], r"2 +\S+rank2.rwt +cut +3 +- +- +-$")
        self.assertEqual(lines[4], "rank 2 stopped elsewhere than the rest")
        self.rewarp("report", ".", "--format", "text", "-o", "report.txt")
        self.assertEqual((self.folder / "report.txt").read_text().splitlines(), lines)

    def test_the_report_reads_a_recovered_trace_and_overwrites_none(self):
        self.emulate(JOB, 3, 0, "hang", status=124)
        trace = self.folder / "t.rwt"
        ending = trace.read_bytes().rindex(b"\xf1[WCHK\x9a\xc3\x06")
        trace.write_bytes(trace.read_bytes()[:ending])
        self.rewarp("recover", "t.rwt", "-o", "whole.rwt")
        self.assertRegex(self.rewarp("report", "whole.rwt").stdout, "cut +9 +cudaStreamSynchronize +awaitPeer")
        self.assertRefused(2, "would overwrite", "report", "whole.rwt", "-o", "whole.rwt")
        self.assertRefused(3, "t.rwt", "report", ".")
        (self.folder / "empty").mkdir()
        self.assertRefused(2, "holds no .rwt file", "report", "empty")

    def test_bad_flags_are_refused(self):
        for words, *flags in [
            ("takes seconds", "--hang-timeout", "0"),
            ("takes seconds", "--window", "nan"),
            ("takes seconds", "--window", "1m"),
            ("need --hang-timeout", "--on-hang", "leave"),
            ("takes a size", "--window-size", "3X"),
            ("takes a size", "--window-size", "99999999999T"),
            ("1M or more", "--window-size", "1K"),
            ("takes a range", "--launches", "9-3"),
            ("counts from 1", "--launches", "0-3"),
            ("only one", "--launches", "2-", "--nvtx", "step"),
            ("1 to 255 bytes", "--nvtx", "x" * 256),
        ]:
            self.assertRefused(2, words, "record", *flags, "--", JOB)
        self.assertRefused(125, "not a regular file", "record", "--window", 1, "-o", "/dev/null", "--", JOB)


class ThroughTheDriver(Case):
    def test_a_stream_that_waits_for_a_value_is_caught_and_explained(self):
        said = self.record("unanswered-value", flags=WATCHDOG, status=124).stderr
        self.assertRegex(said, r"(?s)is in cuStreamSynchronize.*has not finished operation \d+ \(cuStreamWaitValue32")
        [finding] = self.replay(status=1)["findings"]
        self.assertEqual((finding["cause"], finding["stuck"][0]["word"]["value"]), ("unanswered-wait", 1))

    def test_a_small_upload_that_returns_does_not_hide_the_work_before_it(self):
        said = self.record("upload-behind-unanswered-value", flags=WATCHDOG, status=124, FAKE_LAZY=1).stderr
        self.assertRegex(said, r"has not finished operation \d+ \(cuStreamWaitValue32")

    def test_a_launch_that_blocks_is_in_the_trace_though_it_hangs_or_faults(self):
        said = self.record("waiting-kernel", flags=WATCHDOG, status=124, CUDA_LAUNCH_BLOCKING=1).stderr
        self.assertRegex(said, r"(?s)is in cuLaunchKernelEx.*\(cuLaunchKernelEx await\)")
        self.assertEqual(self.replay(status=1)["findings"][0]["sites"][-1]["kernel"], "await")
        for flags in ((), WATCHDOG):
            self.record("fault", flags=flags, status=None, CUDA_LAUNCH_BLOCKING=1)
            self.assertEqual(self.replay(status=1)["findings"][0]["kind"], "fault")
        self.record("events", 1, flags=WATCHDOG, CUDA_LAUNCH_BLOCKING=1)
        self.replay()

    def test_quick_work_that_no_mark_follows_is_no_hang_unless_it_is_stuck(self):
        self.record("rests-after-quick-work", 0, flags=WATCHDOG)
        said = self.record("rests-after-quick-work", 1, flags=WATCHDOG, status=124).stderr
        self.assertIn("is not known to have finished", said)
        [stream] = self.info()["ending_streams"]
        self.assertLessEqual(stream["count"], 32)
        self.assertEqual(self.replay(status=1)["findings"][0]["sites"][-1]["operation"], stream["last"])

    def test_marks_change_no_result(self):
        for scenario in ("basic", "callbacks", "graph", "stream-values", "per-thread-stream"):
            with self.subTest(scenario):
                self.assertNotIn("watchdog", self.record(scenario, flags=("--hang-timeout", 30)).stderr)
                self.replay()


class Host(Case):
    def sleeper(self):
        threads = self.info()["ending_threads"]
        return [thread for thread in threads if "holdsLockAndSleeps" in str(thread.get("stack"))]

    def test_a_host_that_hangs_with_the_device_idle_is_caught(self):
        for engine in ("gpu", "cpu"):
            with self.subTest(engine):
                flags = "--engine", engine, "--idle-timeout", 1
                said = self.record("ends-beside-sleeper", 0, flags=flags, status=124).stderr
                self.assertIn("the job has given the device no work for 1 s", said)
                holder = f"OS thread {self.sleeper()[0]['os_id']}"
                self.assertRegex(
                    said, f"thread 1 is in no CUDA call, at .*endsBesideSleeper.*a mutex that {holder} holds"
                )
                self.assertRegex(self.rewarp("report", "t.rwt").stdout, f"{holder} .*holdsLockAndSleeps")
                self.assertIn("hang of the host", self.replay("--engine", engine, "--match")["notes"][0])
                self.assertRefused(4, "the host hung", "trim", "t.rwt", "-o", "small.rwt", "--engine", engine)

    def test_a_job_is_not_idle_while_any_process_works_or_the_device_is_stuck(self):
        script = f"{SCENARIO} soaks 2 | {SCENARIO} waits"
        self.rewarp("record", "-o", "t.rwt", "--idle-timeout", 1, "--", "sh", "-c", f"sleep 1.2; {script}")
        self.record("killed-in-sync", flags=["--idle-timeout", 0.5], status=128 + signal.SIGALRM)

    def test_each_bad_ending_has_the_stacks_of_all_threads(self):
        for how, status, ending in (1, 5, "exit"), (2, 5, "exit"), (3, 134, "signal"), (5, 9, "fault"):
            for engine, launcher in ("gpu", '"$@"'), ("cpu", 'exec "$@"'):
                with self.subTest(how=how, engine=engine):
                    command = "sh", "-c", launcher + "; exit $?", "sh", SCENARIO, "ends-beside-sleeper", how
                    self.rewarp("record", "--engine", engine, "-o", "t.rwt", "--", *command, status=status)
                    self.assertEqual((self.info()["ending"], len(self.sleeper())), (ending, 1))

    def test_a_killed_process_leaves_the_last_call_of_each_thread(self):
        self.record("ends-beside-sleeper", 4, status=128 + signal.SIGKILL)
        self.assertRegex(self.rewarp("info", "t.rwt").stdout, "thread 1 last called cuMemcpyDtoH_v2, from .*showDevice")

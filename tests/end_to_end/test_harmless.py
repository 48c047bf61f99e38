"""A job has the same output, status and signals with the recorder and without, and no file is lost."""

import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

from case import BUILD, REWARP, SCENARIO, Case, wait_for

RECORDERS = {
    "hooks": ("--engine=gpu",),
    "everything": ("--engine=gpu", "--host-reads=on", "--window=60", "--hang-timeout=60", "--save-on=none"),
    "cupti": ("--engine=gpu", "--capture=cupti", "--host-reads=on"),
    "emulator": ("--engine=cpu",),
}
# A scenario, its status, and how many traces it leaves.
PROCESSES = [
    (("handles-once",), -signal.SIGSEGV, 1),
    (("overflows", 1), 42, 1),
    (("overflows", 0), -signal.SIGSEGV, 1),
    (("chains",), -signal.SIGSEGV, 1),
    (("repairs-faults",), 0, 1),
    (("shows-actions",), 0, 1),
    (("ticks",), 0, 1),
    (("takes-its-signal",), 0, 1),
    (("closes-all",), 0, 1),
    (("becomes-daemon", 300), 0, 1),
    (("leaves-child",), 0, 1),
    (("leaves-session",), 0, 1),
    (("forks-workers",), 0, 3),
    (("forks-while-busy",), 0, 1),
    (("execs", 1), 0, 2),
    (("exits-on-thread",), 7, 1),
    (("echoes",), 0, 1),
]
SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM, signal.SIGVTALRM, signal.SIGPROF]
SIGNALS += [signal.SIGIO, signal.SIGPWR, signal.SIGRTMIN]


def record(name):
    return [REWARP, "record", "-o", "t.rwt", *RECORDERS[name], "--"] if name else []


def processes_in(folder):
    def is_there(entry):
        try:
            return (entry / "cwd").readlink() == folder
        except OSError:
            return False

    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*") if is_there(entry)]


class Processes(Case):
    def test_each_ends_as_it_does_alone_and_its_traces_replay(self):
        setting = "env", "--ignore-signal=CHLD,PIPE", "--block-signal=USR2"
        for scenario, status, traces in PROCESSES:
            before = setting if scenario == ("shows-actions",) else ()
            printed = self.command(*before, SCENARIO, *scenario, status=status, stdin="abc").stdout
            for name in RECORDERS:
                with self.subTest(scenario=scenario, recorder=name):
                    for trace in self.folder.glob("*.rwt"):
                        trace.unlink()
                    command = *before, *record(name), SCENARIO, *scenario
                    done = self.command(*command, status=status if status >= 0 else 128 - status, stdin="abc")
                    self.assertEqual(done.stdout, printed)
                    self.assertEqual(len(list(self.folder.iterdir())), traces, done.stderr)
                    if name == "hooks":
                        checked = [self.replay(trace=trace)["outputs"]["checked"] for trace in self.folder.iterdir()]
                        self.assertGreater(min(checked), 0)

    def test_closing_all_descriptors_does_not_cut_the_trace(self):
        self.record("closes-all")
        self.assertEqual((self.info()["launches"], self.info()["ending"]), (102, "exit"))

    def test_a_process_that_starts_too_late_still_runs_under_emulation(self):
        script = f"{SCENARIO} execs; (sleep 3; {SCENARIO} execs) &"
        done = self.command(*record("emulator"), "sh", "-c", script)
        self.assertEqual(done.stdout, 2 * self.command(SCENARIO, "execs").stdout)
        self.assertIn("is not recorded", done.stderr)

    def test_the_other_end_of_a_pipe_learns_that_the_job_has_closed_it(self):
        for name in (None, "hooks"):
            job = self.start(*record(name), "sh", "-c", "exec >&-; read line; exec <&-; echo closed >&2; exec sleep 30")
            self.assertEqual(job.stdout.read(), "")
            os.write(job.stdin.fileno(), b"\n")
            self.assertEqual(job.stderr.readline(), "closed\n")
            self.assertRaises(BrokenPipeError, os.write, job.stdin.fileno(), b"\n")
            job.terminate()
            job.wait()

    def test_a_child_from_before_the_recording_is_not_waited_for(self):
        done = self.command("bash", "-c", f"exec {REWARP} record -- echo said > >(cat)")
        self.assertEqual(done.stdout, "said\n")


class Signals(Case):
    def received(self, recorder, send):
        job = self.start(*record(recorder), SCENARIO, "counts", own_group=True)
        job.stdout.readline()
        lines = []
        for number in SIGNALS:
            send(job, number)
            lines.append(job.stdout.readline())
        time.sleep(0.3)  # for a second copy of the last
        job.stdin.close()
        lines += job.stdout.readlines()
        return [int(line) for line in lines], job.wait(60)

    def test_each_arrives_once_however_it_is_sent(self):
        def to_each_process(_, number):
            for pid in processes_in(self.folder):
                os.kill(pid, number)

        for send in (lambda job, number: os.killpg(job.pid, number), subprocess.Popen.send_signal, to_each_process):
            for recorder in (None, "hooks"):
                with self.subTest(send=send, recorder=recorder):
                    self.assertEqual(self.received(recorder, send), (SIGNALS, 0))

    def test_ctrl_c_stops_a_shell_loop(self):
        for recorder in (None, "hooks"):
            loop = 'for i in 1 2; do "$@"; done; echo went on'
            job = self.start("bash", "-c", loop, "bash", *record(recorder), SCENARIO, "waits", own_group=True)
            job.stdout.readline()
            os.killpg(job.pid, signal.SIGINT)
            self.assertEqual((job.wait(60), job.stdout.read()), (-signal.SIGINT, ""))
        self.assertEqual((self.info()["ending"], self.info()["ending_code"]), ("signal", signal.SIGINT))

    def test_the_hangup_of_a_terminal_reaches_the_job(self):
        terminal, line = pty.openpty()
        command = "setsid", "--ctty", *record("hooks"), SCENARIO, "ends-beside-sleeper", "0"
        environment = os.environ | {"LD_PRELOAD": str(BUILD / "tests/libcuda.so.1")}
        job = subprocess.Popen(command, cwd=self.folder, env=environment, stdin=line, stdout=line, stderr=line)
        self.addCleanup(job.kill)
        os.close(line)
        wait_for((self.folder / "t.rwt").exists)
        os.close(terminal)
        self.assertEqual(job.wait(60), 128 + signal.SIGHUP)

    def test_no_live_run_outlives_its_campaign(self):
        for number in (signal.SIGHUP, signal.SIGKILL):
            with self.subTest(number):
                out = self.folder / f"out{number}"
                campaign = self.start(REWARP, "fuzz", "--out", out, "--", SCENARIO, "ends-beside-sleeper", 0)
                wait_for(lambda out=out: list(out.glob("*/trace.rwt")))
                campaign.send_signal(number)
                campaign.wait(60)
                wait_for(lambda: not processes_in(self.folder))


class Files(Case):
    def setUp(self):
        super().setUp()
        self.record("rounds", 2)
        self.trace = self.folder / "t.rwt"
        self.good = self.trace.read_bytes()

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def test_a_second_recording_to_one_name_is_refused(self):
        first = self.start(REWARP, "record", "-o", "t.rwt", "--window", 0.01, "--", SCENARIO, "paused", 1)
        first.stdout.readline()
        (self.folder / "link.rwt").symlink_to("t.rwt")
        wait_for(self.trace.exists)
        for name in ("t.rwt", "link.rwt"):
            self.assertRefused(125, "another recording is writing", "record", "-o", name, "--", SCENARIO, "basic")
        first.communicate("\n")
        self.assertEqual((first.returncode, self.names()), (0, ["link.rwt", "t.rwt"]))
        self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_a_trace_that_is_removed_meanwhile_is_not_taken_for_written(self):
        job = self.start(REWARP, "record", "-o", "new.rwt", "--", SCENARIO, "paused", 1)
        wait_for((self.folder / "new.rwt").exists)
        (self.folder / "new.rwt").unlink()
        self.assertIn("new.rwt was moved or removed", job.communicate("\n")[1])

    def test_a_recording_that_fails_leaves_the_older_trace(self):
        self.assertIn("The older file of that name stays", self.record("basic", flags=["--launches", "999-"]).stderr)
        self.rewarp("record", "-o", "t.rwt", "--", "./gone", status=125)
        self.command("prlimit", "--fsize=1000", REWARP, "record", "-o", "t.rwt", "--", SCENARIO, "basic", status=125)
        self.assertEqual((self.names(), self.trace.read_bytes()), (["t.rwt"], self.good))

    def test_one_that_is_cut_short_keeps_it_beside(self):
        command = "prlimit", f"--fsize={1 << 20}", REWARP, "record", "-o", "t.rwt", "--", SCENARIO, "rounds", 100
        self.assertIn("t.rwt.old", self.command(*command).stderr)
        self.assertEqual((self.info()["ending"], (self.folder / "t.rwt.old").read_bytes()), ("cut", self.good))

    def test_a_recovery_that_fails_leaves_the_older_file(self):
        (self.folder / "cut.rwt").write_bytes(self.good[:-50])
        (self.folder / "no.rwt").write_bytes(self.good[:40])
        self.rewarp("recover", "no.rwt", "-o", "t.rwt", status=3)
        done = self.command(
            "env",
            "--ignore-signal=XFSZ",
            "prlimit",
            "--fsize=999",
            REWARP,
            "recover",
            "cut.rwt",
            "-o",
            "t.rwt",
            status=None,
        )
        self.assertIn("File too large", done.stderr)
        self.assertEqual((self.names(), self.trace.read_bytes()), (["cut.rwt", "no.rwt", "t.rwt"], self.good))

    def test_an_output_that_cannot_be_written_is_refused_before_the_job_starts(self):
        os.mkfifo(self.folder / "pipe")
        for output in ("/dev/full", "pipe", "/proc/t.rwt", "x" * 300):
            self.assertRefused(125, "rewarp: ", "record", "-o", output, "--", SCENARIO, "basic")

    def test_the_output_may_not_be_the_program_or_its_script(self):
        shutil.copy("/bin/echo", self.folder / "job")
        (self.folder / "job.sh").write_text("echo ran")
        self.assertRefused(125, "would overwrite job", "record", "-o", "job", "--", "./job")
        self.assertRefused(125, "would overwrite", "record", "-o", "job", "--", "job", PATH=self.folder)
        self.assertRefused(125, "would overwrite job.sh", "record", "-o", "job.sh", "--", "sh", "job.sh")


class Growth(Case):
    def test_threads_that_come_and_go_share_their_ids(self):
        self.record("churns", 3000)
        self.assertEqual((self.info()["threads"], self.info()["launches"]), (1024, 6000))
        self.assertEqual(self.replay()["outputs"], {"checked": 3001, "differing": 0, "rounding": 0})

    def test_a_recording_ends_before_it_passes_a_limit_of_the_readers(self):
        done = self.record("leaks-streams", 70_000)
        self.assertIn("streams alive", done.stderr)
        self.assertEqual(len(done.stdout.split()), 2)
        self.assertEqual((self.info()["ending"], self.replay()["outputs"]["checked"]), ("cut", 1))

    def test_small_launches_read_little_of_a_large_buffer_and_replay_all_the_same(self):
        for flags in ((), ("--window", 0.05)):
            self.assertEqual(
                self.record("large-pinned", 300, flags=flags).stdout, self.command(SCENARIO, "large-pinned", 300).stdout
            )
            self.assertEqual(self.replay()["outputs"]["differing"], 0)
        self.record("large-pinned", 300)
        if not self.info()["remarks"]:
            self.skipTest("this system does not tell which pages were written")
        widths = [op["details"]["extent"]["width"] for op in self.dump(kind="download")]
        self.assertEqual(widths[0], 32 << 20)
        self.assertGreater(sum(width < 1 << 16 for width in widths), 200)

"""A verb that a signal stops leaves no partial file and no worker, and an older file as it was."""

import os
import signal
import time
from functools import partial
from pathlib import Path

from case import BUILD, REWARP, Case, wait_for
from jobs import Jobs

# Holds whichever process first writes to a file whose name holds $HOLD_AT, and leaves its id in `held`.
HOLD = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  char link[64], path[4096] = "";
  sprintf(link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, getenv("HOLD_AT")) != NULL) {
    sprintf(link, "%d", getpid());
    if (symlink(link, "held") == 0) for (;;) pause();
  }
  return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
"""
STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def with_default_signals(*command):
    """A test runner may have been started with some of them ignored."""
    return "env", "--default-signal", *command


class Stopping(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "tmp").mkdir()
        (self.folder / "hold.c").write_text(HOLD)
        self.command("cc", "-shared", "-fPIC", "hold.c", "-o", "hold.so")
        (self.folder / "old").write_text("older")

    def files(self):
        return {
            path.relative_to(self.folder): hash(path.read_bytes()) for path in self.folder.rglob("*") if path.is_file()
        }

    def hold(self, *command, at=".part"):
        """The command, and the id of the process that is in the middle of writing."""
        preload = f"{self.folder}/hold.so {BUILD}/tests/libcuda.so.1"
        variables = {"LD_PRELOAD": preload, "HOLD_AT": at, "TMPDIR": self.folder / "tmp"}
        process = self.start(*with_default_signals(*command), own_group=True, **variables)
        held = self.folder / "held"
        wait_for(lambda: held.is_symlink() or process.poll() is not None)
        writer = int(os.readlink(held))
        held.unlink()
        return process, writer

    def assertStopsCleanly(self, *arguments, at=".part"):
        before = self.files()
        for number, send in *((number, os.kill) for number in STOPS), (signal.SIGINT, os.killpg):
            with self.subTest(arguments[0], signal=number, send=send.__name__):
                process, writer = self.hold(REWARP, *arguments, at=at)
                self.assertNotEqual(self.files(), before)
                send(process.pid, number)
                self.assertEqual(process.wait(60), -number)
                self.assertEqual(self.files(), before)
                self.assertEqual(list((self.folder / "tmp").iterdir()), [])
                wait_for(partial(has_ended, writer))


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


class OfOneTrace(Stopping):
    def setUp(self):
        super().setUp()
        self.record("events", 1)

    def test_each_verb_that_writes_a_file(self):
        self.assertStopsCleanly("trim", "t.rwt", "--range", "5-", "-o", "old")
        for verb in "recover", "export", "report":
            self.assertStopsCleanly(verb, "t.rwt", "-o", "old")
        self.assertStopsCleanly("replay", "t.rwt", "--save-schedule", "old")
        self.assertStopsCleanly("replay", "t.rwt", "--out", "out", at=".results.")

    def test_a_second_interrupt_of_fuzz(self):
        before = self.files()
        process, _ = self.hold(REWARP, "fuzz", "t.rwt", "--runs", 1, "--save-footprints", "old")
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
        self.assertEqual((process.returncode, self.files()), (-signal.SIGINT, before))

    def test_a_worker_of_trim_that_is_killed(self):
        before = self.files()
        process, worker = self.hold(REWARP, "trim", "t.rwt", "--range", "5-", "-o", "old")
        os.kill(worker, signal.SIGKILL)
        self.assertEqual((process.wait(60), self.files()), (4, before))

    def test_under_nohup_a_hangup_changes_nothing(self):
        process, _ = self.hold("nohup", REWARP, "recover", "t.rwt", "-o", "old")
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(60), -signal.SIGTERM)

    def test_trim_says_its_stages_and_that_a_long_one_goes_on(self):
        launch = self.dump(kind="launch")[-1]["id"]
        said = self.rewarp("trim", "t.rwt", "--operation", launch, "-o", "small.rwt").stderr
        self.assertRegex(said, f"(?s)replaying up to operation {launch}\n.*writing a trace.*to see what it touches\n")
        process, _ = self.hold(REWARP, "trim", "t.rwt", "--range", "5-", "-o", "old")
        reminder = next(line for line in process.stderr if "still writing" in line)
        self.assertRegex(reminder, r"^rewarp: still writing a trace with up to .* of memory after \d+ s$")


class OfAJob(Stopping, Jobs):
    def setUp(self):
        super().setUp()
        self.record_job("collectives", "train", 3)

    def test_the_traces_of_ranks_and_their_folder(self):
        self.assertStopsCleanly("trim", "job", "--engine", "cpu", "--rank", 1, "-o", "old")
        self.assertStopsCleanly("trim", "job", "--engine", "cpu", "--rank", 1, "--range", "5-", "-o", "old")

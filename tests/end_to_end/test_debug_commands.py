"""`rewarp debug` on the GPU engine, and how it takes commands: from scripts, pipes and a terminal."""

import os
import pty
import select
import signal
import struct
from pathlib import Path

from case import REWARP, Case
from debugging import Debugging, value_of
from emulated import Emulated


class ByOperation(Debugging, Case):
    def setUp(self):
        super().setUp()
        self.record("events", 0)

    def test_launches_are_stepped_both_ways_and_their_memory_is_read(self):
        look = "print *(unsigned*)$arg0@64"
        answers = self.debug("break mix", "run", look, "when", "continue", look, "reverse-continue", look, "when")
        self.assertRegex(answers[1], r"Before operation \d+ .*mix")
        self.assertNotEqual(answers[5], answers[2])
        self.assertEqual(answers[7:], answers[2:4])
        self.debug("break mix", "run", "dump values.bin $arg0")
        self.assertEqual(list(struct.unpack("<64I", (self.folder / "values.bin").read_bytes())), value_of(answers[2]))

    def test_who_wrote_names_the_launch(self):
        answers = self.debug("break mix", "run", "print $op", "continue", "who-wrote $arg0[3]", "print $op")
        self.assertEqual(answers[5], answers[2])
        self.assertIn("Old value = 3\n", answers[4])

    def test_a_race_starts_before_its_first_operation(self):
        flags = self.schedule_of_finding()
        first, _, second, streams = self.debug("print $op", "second", "print $op", "info streams", flags=flags)
        self.assertEqual({value_of(first), value_of(second)}, {site["operation"] for site in self.finding["sites"]})
        self.assertIn("is about to start", streams)

    def test_threads_need_the_cpu_engine(self):
        for command in "focus thread 1", "info registers", "info warps", "break a.cu:1", "rwatch 0x1000":
            self.assertIn("give --engine cpu", self.rewarp("debug", "t.rwt", stdin=command, status=2).stderr)

    def test_replay_traps_before_an_operation_for_another_debugger(self):
        launch = self.dump("--kernel", "mix")[0]["id"]
        self.rewarp("replay", "t.rwt", "--break-at", launch, status=-signal.SIGTRAP)
        self.assertRefused(2, "99999", "replay", "t.rwt", "--break-at", 99999)


class Input(Debugging, Emulated):
    def setUp(self):
        super().setUp()
        self.emulate("debuggee", "copies")

    def test_a_script_reads_the_same_however_it_was_saved(self):
        lines = ["# to the kernel", "break countUp", "", "  run  ", "print $arg1"]
        (self.folder / "clean").write_text("\n".join(lines) + "\n")
        (self.folder / "saved").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
        (self.folder / "cr").write_bytes("\r".join(lines).encode())
        clean, *saved = (
            self.rewarp("debug", "t.rwt", "-x", name, "--batch").stdout for name in ("clean", "saved", "cr")
        )
        self.assertEqual((value_of(clean), saved), (200_000, [clean, clean]))
        flags = [word for line in lines if line for word in ("-ex", line)]
        self.assertEqual(self.rewarp("debug", "t.rwt", *flags, "--batch", stdin="print 1").stdout, clean)

    def test_a_script_stops_at_an_error_and_a_pipe_goes_on(self):
        (self.folder / "script").write_text("print 1\nfrob\nprint 2\n")
        done = self.rewarp("debug", "t.rwt", "-x", "script", "--batch", status=2)
        self.assertEqual(done.stdout, "1 = 1\n")
        self.assertIn('script:2: there is no command "frob"', done.stderr)
        self.assertIn(
            "--ex:2: ", self.rewarp("debug", "t.rwt", "-ex", "print 1", "-ex", "frob", "--batch", status=2).stderr
        )
        self.assertEqual(self.rewarp("debug", "t.rwt", stdin="frob\np 2\nquit\np 3\n", status=2).stdout, "2 = 2\n")

    def test_a_bad_command_names_its_cause_and_loses_nothing(self):
        trace = (self.folder / "t.rwt").read_bytes()
        causes = {
            "break nowhere.cu:3": "no kernel of the trace has lines from nowhere.cu",
            "break absent": "no kernel named like absent",
            "break op 99999": "no operation 99999",
            "focus thread 32": "(32,1,1) threads",
            "print 1 +": "expected a value at the end",
            "print 1 / 0": "division by zero",
            "print " + "(" * 5000: "1000 characters",
            "print *(int*)16": "not allocated",
            "print %r999": "no register %r999",
            "print $arg7": "2 parameters",
            "watch *$arg0@100000000": "can be watched at once",
            "dump t.rwt $arg0": "overwrite the trace",
            "dump out.npy $arg0 shape 8,8": "more than the 32 values",
            "step 0": "1 or more",
            "delete 9": "no breakpoint 9",
            "re": "could be",
            "second": "there is no race",
        }
        commands = ["break countUp", "run", "when", *causes, "when"]
        done = self.rewarp("debug", "t.rwt", stdin="\n".join(commands), status=2)
        complaints = [line for line in done.stderr.splitlines() if "stdin:" in line]
        for complaint, cause in zip(complaints, causes.values(), strict=True):
            self.assertIn(cause, complaint)
        self.assertEqual(*done.stdout.splitlines()[-2:])
        self.assertEqual((self.folder / "t.rwt").read_bytes(), trace)
        self.assertFalse((self.folder / "out.npy").exists())

    def test_bad_files_are_refused_before_any_command(self):
        (self.folder / "junk").write_text("junk")
        self.assertRefused(2, "absent", "debug", "t.rwt", "-ex", "print 1", "-x", "absent")
        self.assertRefused(3, "junk", "debug", "junk")
        self.assertRefused(3, "junk", "debug", "t.rwt", "--schedule", "junk")

    def test_a_terminal_has_editing_history_repeats_and_ctrl_c(self):
        child, terminal = pty.fork()
        if child == 0:
            os.chdir(self.folder)
            os.execve(REWARP, ["rewarp", "debug", "t.rwt", "--engine", "cpu"], {"TERM": "xterm"})
        self.addCleanup(os.close, terminal)

        def answer(keys, until, end="(rewarp) "):
            os.write(terminal, keys.encode())
            seen = ""
            while until not in seen or not seen.endswith(end):
                self.assertTrue(select.select([terminal], [], [], 60)[0], seen)
                seen += os.read(terminal, 4096).decode()
            # libedit prompts before it sets the terminal up, and hears Ctrl-C and Ctrl-D only once it reads.
            while Path(f"/proc/{child}/stat").read_text().split()[2] in "RD":
                os.sched_yield()
            return seen

        answer("", "(rewarp) ")
        answer("rint 6 * 7\x01p\r", "= 42")  # Ctrl-A
        answer("\x1b[A0\r", "= 420")  # the arrow up
        answer("tbr\t countUp\r", "Breakpoint 1")
        answer("half a line", "", end="half a line")
        answer("\x03", "(rewarp) ")
        answer("run\r", "thread (0,0,0)")
        self.assertNotEqual(answer("stepi\r", "=> ").splitlines()[-2], answer("\r", "=> ").splitlines()[-2])
        os.write(terminal, b"step 100000000\r")
        while select.select([terminal], [], [], 0.5)[0]:
            os.read(terminal, 4096)
        answer("\x03", "Interrupted.")
        answer("print threadIdx.x\r", "= 0")
        os.write(terminal, b"\x04")
        self.assertEqual(os.waitpid(child, 0)[1], 0)

"""`rewarp debug` inside kernels: the focus, stepping both ways, and what a thread holds."""

import re
import struct

from debugging import Debugging, line_in, read_npy, thread_in, value_of
from emulated import Emulated, line_of

BLOCK, THREAD = 9, 77
GLOBAL = BLOCK * 256 + THREAD
FOCUS = f"focus block {BLOCK} thread {THREAD}"
STATE = ["when", "info registers", "backtrace", "info warps", "print *(float*)tile@200", "dump sums.bin $arg1"]


def line(words):
    return line_of("debuggee.cu", f"// {words}")


def at(words):
    return f"debuggee.cu:{line(words)}"


def sums_of(thread):
    """After each of the loop's rounds."""
    total = (thread // 256 * 256 + 255 - thread % 256) * (2 * (thread % 4) + 1)
    return [total := (total ^ (thread + round) ** 2) + 7 for round in range(5)]


class Loop(Debugging, Emulated):
    def setUp(self):
        super().setUp()
        self.emulate("debuggee", "loop")

    def test_the_focus_stays_on_one_of_4096_threads_at_a_breakpoint_that_all_hit(self):
        for order in [], ["--seed", 1], ["--seed", 2]:
            with self.subTest(order=order):
                rounds = ["continue", f"print $arg1[{GLOBAL}]"] * 5
                _, _, *answers, end = self.debug(FOCUS, f"break {at('stores the sum')}", *rounds, "c", flags=order)
                stops = [(thread_in(stop), line_in(stop)) for stop in answers[::2]]
                self.assertEqual(stops, [((BLOCK, THREAD), line("stores the sum"))] * 5)
                self.assertEqual(list(map(value_of, answers[3::2])), sums_of(GLOBAL)[:4])
                self.assertIn("The replay has ended: 0 of 2 outputs differ", end)
                self.assertIn("Other warps came to a breakpoint", end)

    def test_the_first_thread_to_stop_gets_the_focus_until_it_is_given_up(self):
        answers = self.debug(f"break {at('calls shifted')}", "run", "continue", "goto start", "focus none", "c")
        self.assertIn("has ended", answers[2])
        self.assertEqual(thread_in(answers[1]), thread_in(answers[5]))
        answers = self.debug(f"break {at('calls shifted')}", "run", "focus none", "continue")
        self.assertNotEqual(thread_in(answers[1]), thread_in(answers[3]))

    def test_a_condition_on_the_indices_chooses_its_thread_whoever_has_the_focus(self):
        start = [f"tbreak {at('fills the tile')}", "run"]
        chosen = f"break {at('stores the sum')} if threadIdx.x == 3 && blockIdx.x % 8 == 2"
        *_, first, _, _, _, _, second, back = self.debug(*start, chosen, *["continue"] * 6, "reverse-continue")
        self.assertEqual([thread_in(stop) for stop in (first, second, back)], [(2, 3), (10, 3), (2, 3)])
        # Not during a step, and not if the index only picks an element.
        stepped = self.debug(*start, f"break {at('barrier')} if threadIdx.x == 200", "next 3")[-1]
        self.assertEqual(thread_in(stepped), (0, 0))
        own = self.debug(FOCUS, f"break {at('calls shifted')} if $arg1[threadIdx.x] >= 0", "continue")[-1]
        self.assertEqual(thread_in(own), (BLOCK, THREAD))

    def test_a_breakpoint_on_a_host_line_stops_before_the_work_that_it_queues(self):
        _, launch, inside, end = self.debug(f"break {at('launches')}", "run", "step", "continue")
        self.assertRegex(launch, r"Before operation \d+ \(cudaLaunchKernel accumulate\)")
        self.assertEqual(thread_in(inside), (0, 0))
        self.assertIn("The replay has ended", end)

    def test_until_leaves_a_loop_or_runs_to_a_line_but_not_past_a_return(self):
        start = [FOCUS, f"tbreak {at('stores the sum')}", "continue"]
        total = f"print $arg1[{GLOBAL}]"
        *_, out, last = self.debug(*start, "until", total)
        self.assertEqual((thread_in(out), line_in(out)), ((BLOCK, THREAD), line("calls shifted")))
        self.assertEqual(value_of(last), sums_of(GLOBAL)[-1])
        *_, again, first, counts = self.debug(*start, f"until {line('stores the sum')}", total, f"u {at('counts')}")
        self.assertEqual((line_in(again), value_of(first)), (line("stores the sum"), sums_of(GLOBAL)[0]))
        self.assertEqual((thread_in(counts), line_in(counts)), ((BLOCK, THREAD), line("counts")))
        inside, returned = self.debug(FOCUS, "break shifted", "continue", f"until {line('counts')}")[-2:]
        self.assertEqual([line_in(inside), line_in(returned)], [line("in shifted"), line("calls shifted")])

    def test_cuda_takes_the_spellings_of_cuda_gdb(self):
        start = ["cuda kernel 0 block 9 thread 77", f"break {at('calls mixIn')}", "continue"]
        spellings = {
            "cuda thread 5": (9, 5),
            "cuda thread (6)": (9, 6),
            "cuda block (9,0,0) thread (3,0,0)": (9, 3),
            "cuda thread(4, 0, 0) block 9,0": (9, 4),
            "cuda device 0 kernel 0 block (9,0,0), thread (7,0,0)": (9, 7),
            "cuda warp 2": (9, 71),
            "cuda lane 13": (9, 77),
        }
        *moves, thread, several = self.debug(*start, *spellings, "cuda thread", "cuda lane block warp kernel")[3:]
        self.assertEqual(list(map(thread_in, moves)), list(spellings.values()))
        self.assertEqual([thread, several], ["thread (77,0,0)", "kernel 0, block (9,0,0), warp 2, lane 13"])
        causes = {
            "cuda kernel 1": "no such kernel",
            "cuda block 1,2": "(16,1,1) blocks",
            "cuda sm 0": "no SMs",
            "cuda warp 8": "no lane 13 of warp 8",
            "cuda block thread 3": "`block` needs a number",
            "cuda thread 1 thread 2": "given twice",
            "cuda 3": "expected `block B`",
            "info cuda sms": "no CUDA topic",
            "until here": "takes nothing, LINE or FILE:LINE",
        }
        done = self.rewarp("debug", "t.rwt", stdin="\n".join([*start, *causes]), status=2)
        complaints = [text for text in done.stderr.splitlines() if "stdin:" in text]
        for complaint, cause in zip(complaints, causes.values(), strict=True):
            self.assertIn(cause, complaint)

    def test_info_cuda_lists_what_runs(self):
        topics = ["kernels", "blocks", "threads", "warps", "lanes", "threads warp 1"]
        idle, *answers = self.debug(
            "info cuda threads", FOCUS, f"break {at('fills the tile')}", "c", *(f"info cuda {one}" for one in topics)
        )
        self.assertEqual(idle, "No kernel is running.")
        kernels, blocks, threads, warps, lanes, filtered = (
            [re.split(r" {2,}", row.strip()) for row in table.splitlines()[1:] if "(" in row[:24]]
            for table in answers[3:]
        )
        self.assertEqual([row[2:] for row in kernels], [["(16,1,1)", "(256,1,1)", "running", "accumulate"]])
        self.assertIn(["* 0", "(9,0,0)", "256"], blocks)
        self.assertEqual(sum(int(row[5]) for row in threads), sum(int(row[2]) for row in blocks))
        (focus,) = (row for row in threads if row[0].startswith("*"))
        self.assertEqual(focus[1:3], ["(9,0,0)", "(64,0,0)"])
        self.assertTrue(focus[-1].endswith(at("fills the tile")))
        self.assertEqual([row[2] for row in warps], list("01234567"))
        self.assertEqual([row[5] for row in warps[:3]], ["at a barrier", "at a barrier", "running"])
        self.assertEqual([row[1] for row in lanes], [f"({thread},0,0)" for thread in range(64, 96)])
        self.assertEqual(lanes[13][0], "* 13")
        self.assertIn(["0", "(9,0,0)", "(32,0,0)", "(9,0,0)", "(63,0,0)", "32"], [row[:6] for row in filtered])

    def test_reverse_then_forward_returns_to_the_same_state(self):
        moves = [("rs 6", "s 6"), ("rn 3", "n 3"), ("rsi 9", "si 9"), ("reverse-continue", "continue")]
        for back, forth in moves:
            with self.subTest(back):
                setup = [FOCUS, f"break {at('stores the sum')}", "c", "c", "c", "c"]
                setup += [] if forth == "continue" else ["delete"]
                states = [[word.replace("sums", name) for word in STATE] for name in ("first", "back", "again")]
                commands = [*setup, *states[0], back, *states[1], forth, *states[2]]
                answers = self.debug(*commands, flags=["--seed", 3])[len(setup) :]
                first, earlier, again = (answers[start : start + 5] for start in (0, 7, 14))
                self.assertEqual(again, first)
                self.assertLess(int(earlier[0].split()[1]), int(first[0].split()[1]))
                self.assertNotEqual(earlier[1], first[1])
                self.assertEqual((self.folder / "again.bin").read_bytes(), (self.folder / "first.bin").read_bytes())

    def test_stepping_does_not_change_the_schedule(self):
        order = ["--seed", 5]
        stepped = self.debug(FOCUS, "break accumulate", "c", "step 20", "rn 2", "si 30", *STATE, flags=order)[-6:]
        sums = (self.folder / "sums.bin").read_bytes()
        direct = self.debug(FOCUS, f"goto {stepped[0].split()[1]}", *STATE, flags=order)[-6:]
        self.assertEqual([direct[i] for i in (0, 1, 3, 4)], [stepped[i] for i in (0, 1, 3, 4)])
        self.assertEqual((self.folder / "sums.bin").read_bytes(), sums)

    def test_step_enters_inlined_and_real_calls_and_next_passes_them(self):
        start = [FOCUS, f"tbreak {at('calls mixIn')}", "continue"]
        *_, first, second, frames, up, out = self.debug(*start, "step", "step", "bt", "up", "finish")
        self.assertEqual([line_in(first), line_in(second)], [line("calls square"), line("in square")])
        expected = [("square", "in square"), ("mixIn", "calls square"), ("accumulate", "calls mixIn")]
        found = re.findall(r"#\d +(\w+).* at .*debuggee.cu:(\d+)( \(inlined\))?", frames)
        self.assertEqual([(name, int(number)) for name, number, _ in found], [(n, line(w)) for n, w in expected])
        self.assertEqual([bool(inlined) for *_, inlined in found], [True, True, False])
        self.assertIn(at("launches"), frames)
        self.assertIn("// calls square", up)
        self.assertEqual(line_in(out), line("stores the sum"))
        self.assertEqual(line_in(self.debug(*start, "next")[-1]), line("stores the sum"))

        *_, inside, frames = self.debug(FOCUS, f"break {at('in shifted')}", "continue", "backtrace")
        self.assertEqual(line_in(inside), line("in shifted"))
        self.assertRegex(frames, rf"#0 +shifted.*:{line('in shifted')}\n +#1 +accumulate.*:{line('calls shifted')}\n")

    def test_parameters_and_memory_print_by_type(self):
        expected = {
            "$arg2": 5,
            "$arg3": 2.0,
            "*(int*)&$arg4@2": [3, 1],
            "$arg0[10]@3": [10, 11, 12],
            "((float*)tile)[threadIdx.x]": 2.0 * GLOBAL,
            "*(float*)weights@4": [0.5, 1.5, 2.5, 3.5],
            "blockIdx.x * blockDim.x + threadIdx.x": GLOBAL,
            "(1 + 2) * -3 < 0 && 7 % 4 == 3": 1,
        }
        answers = self.debug(FOCUS, f"b {at('calls mixIn')}", "c", *(f"print {what}" for what in expected))
        self.assertEqual(dict(zip(expected, map(value_of, answers[3:]), strict=True)), expected)

        commands = ["x/4dw $arg0+2", "info args", "info shared", "info registers", "list", "disassemble"]
        words, args, shared, registers, source, ptx = self.debug(FOCUS, f"b {at('stores')}", "c", *commands)[3:]
        self.assertEqual(words.split()[1:], ["2", "3", "4", "5"])
        self.assertRegex(args, r"\$arg0 = .*0x\w+ <#\d+\+0>")
        self.assertIn("tile: 1024 bytes", shared)
        self.assertRegex(source, r"=> +sums\[thread\] = sum;")
        stored = re.search(r"=> \d+ +st\.global\.\w+ \[%rd\d+\], (%r\d+);", ptx)[1]
        self.assertRegex(registers, rf"{stored} +0x\w+ +{sums_of(GLOBAL)[0]}\n")

    def test_warps_are_grouped_by_line(self):
        answer = self.debug("focus block 0 thread 255", f"break {at('fills the tile')}", "c", "info warps")[-1]
        self.assertRegex(answer, rf"{at('barrier')}, at a barrier: \d+ threads")
        self.assertRegex(answer, rf"\* .*{at('fills the tile')}: ")
        unstarted = int(re.search(r"(\d+) of 16 blocks have not started", answer)[1])
        self.assertEqual(sum(map(int, re.findall(r"(\d+) threads in", answer))), (16 - unstarted) * 256)

    def test_a_condition_picks_the_thread(self):
        condition = f"blockIdx.x == {BLOCK} && threadIdx.x == {THREAD}"
        self.assertEqual(thread_in(self.debug(f"break accumulate if {condition}", "run")[1]), (BLOCK, THREAD))
        wanted = sums_of(GLOBAL)[2]
        *_, stop, value = self.debug(FOCUS, f"break if $arg1[{GLOBAL}] == {wanted}", "run", f"p $arg1[{GLOBAL}]")
        self.assertEqual((thread_in(stop), value_of(value)), ((BLOCK, THREAD), wanted))

    def test_a_watchpoint_sees_each_write_both_ways_and_leaves_the_focus(self):
        start = ["focus block 0 thread 0", "tbreak accumulate", "run", f"watch $arg1[{GLOBAL}]"]
        *stops, back, here = self.debug(*start, *["continue"] * 6, "reverse-continue", "focus here")[4:]
        values = [*sums_of(GLOBAL), 3 * sums_of(GLOBAL)[-1] + 1]
        self.assertEqual([int(re.search(r"New value = (\d+)", stop)[1]) for stop in stops], values)
        self.assertTrue(all("The focus stays" in stop for stop in stops))
        self.assertIn(f"New value = {values[-1]}", back)
        self.assertEqual((thread_in(here), line_in(here)), ((BLOCK, THREAD), line("calls shifted")))

    def test_shared_memory_is_watched_in_the_block_of_the_focus(self):
        *_, read, write = self.debug(FOCUS, "tbreak accumulate", "run", "rwatch tile[5]", "c", "who-wrote &tile[5]")
        self.assertIn(f"is read by block ({BLOCK},0,0), thread (250,0,0)", read)
        self.assertEqual((thread_in(write), line_in(write)), ((BLOCK, 5), line("fills the tile")))

    def test_a_buffer_is_dumped_at_any_operation(self):
        launch = self.dump("--kernel", "accumulate")[0]
        answers = self.debug(f"goto op {launch['id']}", "info args", "dump values.npy $arg0 shape 16,256")
        header, data = read_npy(self.folder / "values.npy")
        self.assertEqual(header, {"descr": "<i4", "fortran_order": False, "shape": (16, 256)})
        self.assertEqual(data, struct.pack("<4096i", *range(4096)))

        sums = re.search(r"\$arg1 = .*<(#\d+)\+0>", answers[1])[1]
        self.debug(f"goto op {launch['id']}", "nextop", f"dump sums.bin {sums}", f"dump few.npy *(half*){sums}@3")
        expected = struct.pack("<4096i", *(3 * sums_of(thread)[-1] + 1 for thread in range(4096)))
        self.assertEqual((self.folder / "sums.bin").read_bytes(), expected)
        header, data = read_npy(self.folder / "few.npy")
        self.assertEqual((header["descr"], header["shape"], data), ("<f2", (3,), expected[:6]))


class LongRun(Debugging, Emulated):
    def setUp(self):
        super().setUp()
        self.emulate("debuggee", "copies")
        self.copy = re.findall(r"#\d+", self.debug("break countUp", "run", "info memory")[2])[1]

    def test_who_wrote_follows_a_copy_to_the_last_of_many_writes(self):
        commands = ["break countUp", "run", "delete", "nextop", "nextop", f"who-wrote ((int*){self.copy})[11]"]
        *_, copy, last, before = self.debug(*commands, "who-wrote $source", "who-wrote $source")
        self.assertIn("cudaMemcpy", copy)
        self.assertEqual((thread_in(last), line_in(last)), ((0, 3), line("counts up")))
        self.assertIn("Old value = 199999\nNew value = 200000", last)
        self.assertIn("Old value = 199998\nNew value = 199999", before)

    def test_checkpoints_are_limited_and_change_no_answer(self):
        moments = [1000, 450_000, 150_000, 300_000, 1000, 450_000]
        commands = [word for moment in moments for word in (f"goto {moment}", "checkpoint", "print $arg0[0]")]
        *few, kept = self.debug(*commands, "info checkpoints", flags=["--checkpoints", 2])
        self.assertLessEqual(len(re.findall(r"\d+", kept)), 2)
        self.assertEqual(self.debug(*commands), few)
        counts = list(map(value_of, few[2::3]))
        self.assertEqual(counts[4:], counts[:2])
        self.assertTrue(0 < counts[0] < counts[2] < counts[3] < counts[1])

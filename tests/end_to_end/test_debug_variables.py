"""`rewarp debug` with the DWARF of a -G build: variables by name, their types and their scopes."""

import re
import subprocess

from case import NVCC, ROOT, Case
from debugging import Debugging, line_in, thread_in, value_of
from emulated import PROGRAMS, Emulated, line_of

TID = 37
FOCUS = f"focus block 0 thread {TID}"


def line(words, source="variables.cu"):
    return line_of(source, f"// {words}")


def stop_at(words, source="variables.cu", condition=""):
    return [f"tbreak {source}:{line(words, source)}{condition}", "continue"]


def named_in(answer):
    """Of `info locals` or `info args`."""
    return dict(row.split(" = ", 1) for row in answer.splitlines())


class Printing(Debugging):
    maxDiff = None

    def assertPrints(self, setup, expected, verb="print"):
        commands = [f"{verb}{'' if text.startswith('/') else ' '}{text}" for text in expected]
        answers = self.debug(*setup, *commands)[len(setup) :]
        texts = [re.sub(r"0x[0-9a-f]{9,}", "ADDRESS", answer.partition(" = ")[2]) for answer in answers]
        self.assertEqual(dict(zip(expected, texts, strict=True)), expected)

    def errors(self, *commands):
        return self.rewarp("debug", "t.rwt", stdin="\n".join(commands), status=None).stderr


class Kinds(Printing, Emulated):
    def setUp(self):
        super().setUp()
        self.emulate("variables", "kinds")

    def test_each_kind_of_variable_is_printed_by_name(self):
        node = "{<Point> = {x = 1, y = 2}, <Tagged> = {tag = 3}, next = (Node*) ADDRESS, v = {10, 11, 12, 13}, "
        node += "flags = {low = 5, middle = -9, high = true}, word = {bits = 1065353216, real = 1}, color = kBlue, "
        node += "{unnamed = 42}}"
        expected = {"tid": "37", "odd": "true", "letter": "108 'l'", "negated": "-37", "count": "5", "half": "18.5"}
        expected |= {"hash": str(TID * 2654435761 % 2**32), "mode": "Mode::On", "wide": str(TID << 70), "n": "4"}
        expected |= {"p": "{x = 55.5, y = 2}", "p.x": "55.5", "a": "{1, 2, 3, 37}", "second": "2", "*q": node}
        expected |= {"quad": "{x = 1, y = 2, z = 3, w = 37}", "small": "1.5", "brain": "2.5", "offset.y": "7"}
        expected |= {"tile[threadIdx.x][1]": "37", "tile[3]": "{-1, 3}", "spare[2]": "6", "sizeof spare": "256"}
        expected |= {"weights": "{0.5, 1.5, 2.5, 3.5}", "geometry::origin": "{x = 1, y = 2}", "corner.y": "9"}
        expected |= {"threadIdx": "{x = 37, y = 0, z = 0}", "blockDim": "{x = 64, y = 1, z = 1}", "shift.p.y": "2"}
        self.assertPrints([FOCUS, *stop_at("all are set")], expected)

    def test_expressions_are_those_of_c(self):
        expected = {"q->v[2]": "12", "q->next->next->tag": "3", "q[0].y": "2", "q->unnamed": "42", "*a": "1"}
        expected |= {"a[1]@3": "{2, 3, 37}", "*&a[3]": "37", "&a[3] - a": "3", "&second == a + 1": "1"}
        expected |= {"/x a": "{0x1, 0x2, 0x3, 0x25}", "/x p": "{x = 0x425e0000, y = 0x40000000}", "/d mode": "1"}
        expected |= {"q->flags.middle * 2": "-18", "q->color == kBlue": "1", "(Color)5": "kGreen", "(Color)6": "6"}
        expected |= {"tid * 2654435761u == hash": "1", "tid - 38u": "4294967295", "p.y / 3": "0.6666667"}
        expected |= {"odd ? half : 0": "18.5", "threadIdx.y - 1": "-1", "letter == 'l'": "1", "sizeof(Node)": "56"}
        expected |= {"*(Tagged*)q": "{tag = 3}", "((Node*)$arg0)->v[1]": "11", "*(float*)tile@3": "{-1, 0, -1}"}
        self.assertPrints([FOCUS, *stop_at("all are set")], expected)
        *_, memory, summary, found = self.debug(
            FOCUS, *stop_at("all are set"), "x/3 tile[5]", "summary tile", "search q->v > 12"
        )
        self.assertIn("[3] = 13", found)
        self.assertRegex(memory, r"^@shared 0x\w+:  -1  5  -1$")
        self.assertIn("range: -1 at [0, 0] to 63 at [63, 1]", summary)

    def test_types_are_named_and_written_out(self):
        setup = [FOCUS, *stop_at("all are set")]
        expected = {"tid": "const int", "count": "Count", "Count": "unsigned long long", "second": "int&", "q": "Node*"}
        expected |= {"tile": "float [64][2]", "tile[0]": "float [2]", "&tile[0][0]": "float*", "q->color": "Color"}
        self.assertPrints(setup, expected, "whatis")
        expected = {"count": "unsigned long long", "Color": "enum Color {kRed = 0, kGreen = 5, kBlue = -2}"}
        expected["q->flags"] = "struct Flags {\n    unsigned int low : 3;\n    int middle : 7;\n    bool high : 1;\n}"
        self.assertPrints(setup, expected, "ptype")
        self.assertIn(
            "struct Node : Point, Tagged {\n    Node* next;\n    int v[4];", self.debug(*setup, "ptype q")[-1]
        )

    def test_a_name_means_what_it_does_at_that_line(self):
        commands = [*stop_at("before the inner tid"), "print tid", "info locals"]
        commands += [*stop_at("after the inner tid"), "print tid", "info locals", *stop_at("all are set"), "print tid"]
        answers = self.debug(FOCUS, *commands)
        self.assertEqual([value_of(answers[index]) for index in (3, 7, 11)], [TID, 99, TID])
        self.assertEqual(named_in(answers[4])["total"], "<not set yet>")
        self.assertRegex(answers[8], rf"(?s)^tid = 99\n.*\ntid = {TID}  \(hidden\)\n")

    def test_parameters_are_known_from_the_first_instruction(self):
        _, _, _, arguments, variables = self.debug(FOCUS, "break showKinds", "continue", "info args", "info locals")
        self.assertRegex(
            arguments, r"^q = \(Node\*\) 0x\w+ <#\d+\+0>\noffset = {x = 6, y = 7}\nn = 4\nout = \(float\*\)"
        )
        self.assertNotIn("tid = 0", variables)
        answers = self.debug(FOCUS, *stop_at("all are set"), "step", "info args")
        self.assertEqual(named_in(answers[-1])["by"], "3")

    def test_each_frame_has_its_own_variables(self):
        frames = ["info args", "info locals", "up"] * 2
        *_, stack, inner, product, _, middle, _, _, total = self.debug(
            FOCUS, *stop_at("in square"), "bt", *frames, "p total"
        )
        self.assertRegex(stack, rf"#1  squarePlus at .*:{line('calls square')} \(inlined\)\n.*#2  showKinds")
        self.assertEqual((inner, product), (f"value = {TID + 1}", f"product = {(TID + 1) ** 2}"))
        self.assertEqual((named_in(middle), value_of(total)), ({"base": str(TID), "total": "7"}, 7))

        calls = ["print n", "up"] * 3
        answers = self.debug(
            FOCUS, *stop_at("adds both", "variables_part.cu", " if n > 1"), "info locals", *calls, "print p.y"
        )
        self.assertEqual(named_in(answers[3]), {"first": "1", "second": "0"})
        self.assertEqual(list(map(value_of, answers[4::2])), [2, 3, 4, 2])

    def test_each_file_has_its_own_static_variables(self):
        self.assertPrints([FOCUS, *stop_at("all are set")], {"own": "2"})
        self.assertPrints([FOCUS, *stop_at("adds both", "variables_part.cu")], {"own": "1"})

    def test_next_steps_over_an_inlined_function(self):
        *_, stop, total = self.debug(FOCUS, *stop_at("calls squarePlus"), "next", "print total")
        self.assertEqual((line_in(stop), value_of(total)), (line("calls a member"), 7 + (TID + 1) ** 2))

    def test_members_and_captures_need_no_this(self):
        self.assertPrints([FOCUS, *stop_at("in a lambda")], {"tid": "37", "p": "{x = 55.5, y = 2}", "by": "3"})
        expected = {"x": "1", "this->tag": "3", "v[3]": "13", "factor": "2"}
        self.assertPrints([FOCUS, *stop_at("in a member's lambda")], expected | {"more": "2"})
        self.assertPrints([FOCUS, *stop_at("in a member's lambda"), "up"], expected)
        expected = {"given.value": "37", "result.value": "129", "by.x": "55.5"}
        self.assertPrints([FOCUS, *stop_at("returns a class")], expected)

    def test_going_back_shows_the_values_of_then(self):
        state = ["print total", "print tile[tid]", "print p.x"]
        back = [f"break variables.cu:{line('fills the tile')}", "reverse-continue"]
        answers = self.debug(FOCUS, *stop_at("calls a member"), *state, "reverse-next", *state, *back, *state[1:])
        self.assertEqual(list(map(value_of, answers[3:6])), [7 + (TID + 1) ** 2, [-1, TID], 55.5])
        self.assertEqual(list(map(value_of, answers[7:10])), [7, [-1, TID], 55.5])
        self.assertEqual(list(map(value_of, answers[12:])), [[-1, 0], 55.5])

    def test_conditions_and_watchpoints_take_names(self):
        _, stop = self.debug(f"break variables.cu:{line('all are set')} if p.x > 60 && !odd", "continue")
        self.assertEqual(thread_in(stop), (0, 42))
        *_, shared = self.debug(FOCUS, *stop_at("the first line"), "watch tile[40][1]", "continue")
        self.assertRegex(shared, r"is written by block \(0,0,0\), thread \(40,0,0\).*\nOld value = 0\nNew value = 40\n")
        *_, local = self.debug(FOCUS, *stop_at("all are set"), "watch total", "continue")
        self.assertIn(f"Old value = 7\nNew value = {7 + (TID + 1) ** 2}\n", local)

    def test_a_large_array_is_cut(self):
        [text] = self.debug("goto end", "print large")[1:]
        self.assertEqual(text, "large = {" + "{0, 0, 0, 0, 0}, " * 40 + "... 300 in all}")

    def test_what_cannot_be_shown_says_why(self):
        reasons = {
            "print total": "total is not set yet",
            "print nothing": "there is no variable nothing in this scope",
            "print q->nothing": "Node has no member nothing",
            "print offset + 1": "the type Point is no number",
            "print &tid": "only what lies in memory has an address",
            "print (Nothing*)q": 'not "Nothing*"',
            "print (half) + 1": "half is a variable and a type",
            "rwatch tid": "only changes can be watched",
        }
        errors = self.errors(FOCUS, *stop_at("fills the tile"), *reasons)
        for reason in reasons.values():
            self.assertIn(reason, errors)


def ways_of(tid):
    """Each stop of takeWays, with the variables that are set there."""
    dead, total = -1, 0
    for i in range(tid % 5):
        inner = {"i": i, "twice": 2 * i}
        if (tid + i) % 3 == 0:
            dead = 2 * i
            yield 1, {**inner, "dead": dead, "sum": total}
            total += 2 * i
        elif i == 2:
            dead = 77
            break
        else:
            yield 3, {**inner, "dead": dead, "sum": total}
            total += 100
        yield 4, {**inner, "dead": dead, "sum": total}
        total ^= 1
    yield 5, {"dead": dead, "sum": total}


class Ways(Printing, Emulated):
    def setUp(self):
        super().setUp()
        self.emulate("variables", "ways")

    def test_dead_variables_keep_their_values_on_every_way_in_both_directions(self):
        breaks = [f"break variables.cu:{line(f'way {way}')}" for way in (1, 3, 4, 5)]
        for tid, order in (0, []), (3, []), (9, ["--seed", 1]), (34, ["--seed", 2]), (38, ["--seed", 3]):
            with self.subTest(tid=tid):
                stops = list(ways_of(tid))
                moves = ["continue", "info locals"] * len(stops) + ["rc", "info locals"] * (len(stops) - 1)
                answers = self.debug(f"focus block 1 thread {tid}", *breaks, *moves, flags=order)[5:]
                seen = [
                    (line_in(stop), {name: int(text) for name, text in named_in(names).items() if text[0] != "<"})
                    for stop, names in zip(answers[::2], answers[1::2], strict=True)
                ]
                expected = [(line(f"way {way}"), {**values, "tid": tid}) for way, values in stops + stops[-2::-1]]
                self.assertEqual(seen, expected)

    def test_other_threads_have_their_own_values(self):
        prints = [command for tid in range(32) for command in (f"thread {tid}", "print dead")]
        answers = self.debug("focus block 1 thread 0", *stop_at("way 6"), *prints)[4::2]
        self.assertEqual(list(map(value_of, answers)), [list(ways_of(tid))[-1][1]["dead"] for tid in range(32)])

    def test_an_assignment_that_the_compiler_dropped_is_told(self):
        caveat = f"  (line {line('nvcc drops this')} assigns stale, but nvcc made no code for that)"
        self.assertPrints([FOCUS, *stop_at("way 6")], {"stale": "1" + caveat, "stale + 1": "2" + caveat, "tid": "37"})

    def test_a_register_variable_is_watched_forwards_and_backwards(self):
        sums = [list(ways_of(tid))[-1][1]["sum"] for tid in (2, 3)]
        answers = self.debug("focus block 1 thread 2", *stop_at("way 5"), "watch sum", "c", "delete", "who-wrote sum")
        for answer in answers[4], answers[6]:
            self.assertIn(f"Old value = {sums[0]}\nNew value = {sums[1]}\n", answer)
        self.assertEqual(line_in(answers[6]), line("way 6") - 1)


class OtherBuilds(Printing, Emulated):
    def test_without_dwarf_an_unknown_name_says_what_would_add_it(self):
        self.emulate("debuggee", "loop")
        self.assertIn("built without -G, which would add", self.errors("break accumulate", "run", "print rounds"))
        self.assertIn("built without -G, which would add", self.debug("break accumulate", "run", "info locals")[-1])

    def test_cub_s_templates_are_stepped_over_and_have_their_variables(self):
        self.emulate("cub_debug", "block")
        sorts = line_of("cub.cu", "Sort(shared.sort)")
        setup = [FOCUS, f"tbreak cub.cu:{sorts}", "continue"]
        inside = ["stepi 3000", "frame 0", "backtrace"]
        *_, stop, items, _, _, _, stack = self.debug(*setup, "next", "print items", "reverse-next", *inside)
        self.assertEqual((line_in(stop), value_of(items)), (sorts + 1, sorted(value_of(items))))
        frame = re.search(r"#(\d+) +\S*BlockRadixSort<.*>::Sort at .* \(inlined\)", stack)[1]
        self.assertPrints(
            [*setup, "stepi 3000", f"frame {frame}"], {"linear_tid": "37", "begin_bit": "0", "end_bit": "32"}
        )

    def test_malformed_dwarf_is_an_error_and_the_rest_works(self):
        program = (PROGRAMS / "variables").read_bytes()
        head, *sections = program.split(start := b".section\t.debug_info\n")
        damages = {
            "a version": (rb"\.b8 2\n", b".b8 9\n"),
            "a directive": (rb"\.b8 2\n", b".c8 2\n"),
            "a type": (rb"\n\.b32 [1-9]\d\d\n\.b8", b"\n.b32   1\n.b8"),
        }
        for name, (old, new) in damages.items():
            with self.subTest(name):
                damaged = self.folder / "damaged"
                damaged.write_bytes(start.join([head, *(re.sub(old, new, text, count=1) for text in sections)]))
                damaged.chmod(0o700)
                self.emulate(damaged, "ways")
                setup = [FOCUS, *stop_at("way 6")]
                self.assertIn("The DWARF of this function is malformed", self.errors(*setup, "print tid"))
                self.assertPrints(setup, {"threadIdx.x": "37"})


class HandedOver(Printing, Case):
    def test_a_launch_that_a_gpu_hands_over_has_its_variables(self):
        source = ROOT / "tests/scenarios/hand_over.cu"
        subprocess.run([NVCC, "-arch=sm_90", "-G", "-ptx", source, "-o", self.folder / "kernels.ptx"], check=True)
        self.record("add-rows", 4)
        race = next(number for number, text in enumerate(source.read_text().splitlines(), 1) if "// the race" in text)
        self.assertPrints(["break addRows", "run"], {"totals": "(unsigned int*) ADDRESS", "counter[1]": "1"})
        setup = ["focus block 2 thread 5", f"break hand_over.cu:{race}", "run"]
        self.assertPrints(setup, {"period": "3", "total - totals": str(2 * 64 + 5), "**table": "2"})
        self.assertPrints([*setup, "reverse-next"], {"period": "3"})

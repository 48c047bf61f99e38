"""`rewarp debug` on tensors and whole buffers: listing, summing up, searching and dumping them."""

import json
import math
import re
import struct
import sys

from case import BUILD, ROOT, Case
from debugging import Debugging, read_npy, value_of
from emulated import Emulated

HALVES = r"#t1, the bf16 tensor \[4, 8\] made at odd_values.py:\d+"


class Tensors(Debugging, Case):
    """On the GPU engine."""

    engine = "gpu"

    def keep(self, trace, *words):
        script = [sys.executable, ROOT / "tests/fake_pytorch/odd_values.py", BUILD / "tests/libc10_cuda.so"]
        self.rewarp("record", "-o", trace, "--", *script, *words)

    def setUp(self):
        super().setUp()
        self.keep("t.rwt")
        self.stop = f"goto op {self.dump(kind='fill')[0]['id']}"

    def ask(self, *commands):
        return self.debug(self.stop, *commands, flags=["--engine", self.engine])[1:]

    def test_live_tensors_are_listed_and_filtered(self):
        lists = self.ask("info tensors", "info tensors f32 [2,", "info tensors nonfinite", "info tensors nothing")
        names = [re.findall(r"^#t(\d)", answer, re.M) for answer in lists]
        self.assertEqual(names, [list("123456"), ["2"], ["1", "4"], []])
        self.assertRegex(lists[2], r"64 bytes  the bf16 tensor \[4, 8\] made at odd_values.py:\d+: 1 NaN, 2 infinite\n")
        self.assertIn("2 of 6 live tensors", lists[2])

    def test_a_summary(self):
        halves, integers, freed = self.ask("summary #t1", "summary #t3", "summary #t7")
        self.assertRegex(halves, f"^{HALVES}: 64 bytes")
        finite = [i - 8 for i in range(32) if i not in (11, 20, 21, 30)] + [32768]
        lines = [
            "range: -8 at [0, 0] to 32768 at [3, 6]",
            f"mean: {sum(finite) / 29:.7g} of the 29 that are finite",
            "zeros: 1 of 32",
            "NaN: 1, the first at [1, 3]",
            "+inf: 1, the first at [2, 4]",
            "-inf: 1, the first at [2, 5]",
        ]
        self.assertEqual(halves.splitlines()[1:], lines)
        self.assertIn(f"range: -1 at [0] to {2**60 + 1} at [1]", integers)
        self.assertIn("It is not live here", freed)

    def test_a_search_gives_indices(self):
        searches = {
            "search #t1 isnan": ["1, 3"],
            "search #t1 > 1e4": ["2, 4", "3, 6"],
            "search #t1 !isfinite": ["1, 3", "2, 4", "2, 5"],
            "search #t1 abs < 1.5": ["0, 7", "1, 0", "1, 1"],
            "search #t2 if $_ > 4 && $_ != #t2[0, 2]": ["1, 1", "1, 2"],
            "search/1 #t3 >0": ["1"],
            "search &#t1[3, 0] if isinf($_) || $_ == 17": ["1"],
        }
        answers = self.ask(*searches)
        self.assertEqual([re.findall(r"^\[(.*)\] = ", answer, re.M) for answer in answers], list(searches.values()))
        self.assertIn("2 of 3 match; `search/N` lists more than 1.", answers[5])

    def test_a_dump_has_its_own_type_and_shape(self):
        self.ask(*(f"dump {number}.npy #t{number}" for number in range(1, 7)), "dump raw #t1")
        kinds = {
            1: ("<f4", (4, 8)),
            2: ("<f4", (2, 3)),
            3: ("<i8", (3,)),
            4: ("<f4", (2, 2)),
            5: ("<c8", (2,)),
            6: ("<f4", ()),
        }
        values = {}
        for number, (descr, shape) in kinds.items():
            header, data = read_npy(self.folder / f"{number}.npy")
            self.assertEqual(header, {"descr": descr, "fortran_order": False, "shape": shape})
            values[number] = [one for (one,) in struct.iter_unpack("<q" if descr == "<i8" else "<f", data)]
        self.assertTrue(math.isnan(values[1].pop(11)) and math.isnan(values[4].pop(2)))
        self.assertEqual((values[1][:3], values[1][19:21], len(values[1])), ([-8, -7, -6], [math.inf, -math.inf], 31))
        others = [[0, 4, 8, 1, 5, 9], [-1, 2**60 + 1, 7], [1, -2, 448], [1, 2, 3, 4], [2.5]]
        self.assertEqual([values[number] for number in range(2, 7)], others)
        self.assertEqual((self.folder / "raw").stat().st_size, 64)

    def test_a_tensor_stands_for_an_address_and_an_address_for_a_tensor(self):
        element, strided, pointer, words, whole, _, writer = self.ask(
            "print #t1[3, 6]",
            "print #t2",
            "print &#t1[9]",
            "x/2 (long)#t1",
            "summary tensor((long)#t1 + 6)",
            "goto end",
            "who-wrote #t1[1, 3]",
        )
        self.assertEqual((value_of(element), value_of(strided)), (32768, [0, 4, 8, 1, 5, 9]))
        self.assertRegex(pointer, rf"<element \[1, 1\] of {HALVES}>$")
        self.assertRegex(words, ":  -8  -7$")
        self.assertRegex(whole, f"^{HALVES}")
        self.assertRegex(writer, rf"<element \[1, 3\] of {HALVES}> is written by .*\nOld value = nan\nNew value = 0")

    def test_mistakes_are_named(self):
        mistakes = {
            "summary #t99": "no tensor #t99",
            "summary": "takes a tensor",
            "print #t1[4, 0]": "index 4 lies outside #t1",
            "print #t1[0, 0, 0]": "3 indices do not fit",
            "print tensor(8)": "lies in no tensor",
            "print $_": "`search`",
            "search #t1": "and a condition",
            "search #t1 if 1": "which is $_",
            "search/x #t1 isnan": "lists up to",
            "dump x.npy #t2 shape 6": "keeps its own shape",
            "info memory bf16": "takes no argument",
        }
        done = self.rewarp("debug", "t.rwt", "--engine", self.engine, stdin="\n".join([self.stop, *mistakes]), status=2)
        errors = done.stderr.splitlines()[-len(mistakes) :]
        for error, words in zip(errors, mistakes.values(), strict=True):
            self.assertIn(words, error)

    def test_diff_speaks_of_the_tensor_too(self):
        self.keep("other.rwt", 2)
        report = self.rewarp("diff", "t.rwt", "other.rwt", "--json", "--engine", self.engine, status=1).stdout
        [finding] = json.loads(report)["findings"]
        self.assertEqual(finding["summary"], "the upload differs in 1 of 32 elements of bf16")
        self.assertEqual(finding["facts"][0], "first: element [2, 1] is 9 in A and 0.5 in B")
        self.assertIn("the bf16 tensor [4, 8] made at odd_values.py", finding["bytes"]["allocation"])


class TensorsOnTheCpuEngine(Tensors):
    engine = "cpu"


class WithoutTensors(Debugging, Emulated):
    def test_a_pointer_stands_for_the_rest_of_its_buffer(self):
        self.emulate("two_runs", "lookup")
        *_, listed, summary, found = self.debug(
            "break gather", "run", "info tensors", "summary $arg1", "search $arg1 + 1000 if $_ % 16 == 0"
        )
        self.assertIn("knows of no tensors", listed)
        self.assertRegex(summary, r"^1024 values of int at .*\nrange: 0 at \[0\] to 1023 at \[1023\]\nmean: 511.5\n")
        self.assertRegex(found, r"\n\[8\] = 1008  at 0x\w+\n1 of 24 match.$")

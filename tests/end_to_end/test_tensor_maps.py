"""Tensor maps: their notes in a trace, their emulation, and copies against those of a GPU."""

import sys

from case import BUILD, FROZEN, ROOT, Case
from emulated import Emulated, line_of

sys.path.append(str(ROOT / "tests/differential"))

from compare import compare  # noqa: E402
from tensor_forms import forms  # noqa: E402

# What each gives on an H100, and the words of the engine.
MISTAKES = {
    "odd-start": ("IllegalInstruction", "it starts 4 bytes into a row"),
    "negative": ("IllegalInstruction", "it stores at the negative coordinate -1"),
    "misaligned": ("MisalignedAddress", "its box lies 64 bytes past a multiple of 128"),
    "misaligned-tensor": ("MisalignedAddress", "its tensor lies 8 bytes past a multiple of 16"),
    "rank": ("IllegalInstruction", "it has 3 coordinates for a map of rank 2"),
    "mode": ("IllegalInstruction", "only one of it and its map is in im2col mode"),
    "type": ("IllegalInstruction", "there is no .add for the type of its map"),
}


class Notes(Case):
    def shapes(self, trace="t.rwt"):
        return [(note["sizes"], note["strides"], note["box"]) for note in self.info(trace)["tensor_maps"]]

    def test_each_shape_is_noted_once_and_outlasts_the_calls_that_made_it(self):
        shapes = [([16, 4], [64], [4 * width, 2]) for width in (1, 2, 3)]
        for flags in ((), ("--capture", "cupti"), ("--launches", "10-"), ("--window", 0.02)):
            with self.subTest(flags):
                self.record("tensor-maps", 3, flags=flags)
                self.assertEqual(self.shapes(), shapes)
                self.assertNotIn("cuTensorMapEncodeTiled", [op["call"] for op in self.dump()])
        last = self.dump(kind="launch")[-1]["id"]
        self.rewarp("trim", "t.rwt", "-o", "small.rwt", "--range", f"{last}-")
        self.assertEqual(self.shapes("small.rwt"), shapes)

    def test_shapes_that_never_repeat_are_not_noted_for_ever(self):
        self.record("tensor-maps", 5000)
        self.assertEqual(len(self.shapes()), 4096)

    def test_another_layout_is_refused_and_not_misread(self):
        self.record("tensor-maps", 0)
        self.assertTrue(self.info()["engines"]["cpu"]["runs"])
        self.record("tensor-maps", 1)
        self.assertRefused(4, "lays tensor maps out otherwise", "replay", "t.rwt", "--engine", "cpu")


class Copies(Emulated):
    def test_each_form_gives_the_gpus_bytes(self):
        trace = FROZEN / "v1/forms_tensors.rwt"
        names, failures = compare(BUILD, trace)
        self.assertEqual(failures, [])
        self.assertEqual(names, [form.name for form in forms() for _ in form.cases], "it needs a recording on a GPU")

    def test_the_emulated_driver_checks_and_encodes_as_nvidias(self):
        self.assertRightAndReplayed("tensor_maps", 3)
        self.assertEqual(self.fuzz("--runs", 5)["findings"], [])

    def test_a_copy_carries_undefined_values_unless_they_are_clipped(self):
        self.emulate("tensor_maps", "rows", 5)
        self.assertEqual(self.check()["findings"], [])
        self.emulate("tensor_maps", "rows", 4)
        [finding] = self.check(status=1)["findings"]
        self.assertEqual((finding["kind"], finding["certainty"]), ("uninitialised", "confirmed"))
        self.assertIn("the shared array box", finding["summary"])
        self.assertEqual(finding["sites"][0]["line"], line_of("tensor_maps.cu", "generic_to_shared"))

    def assertFaults(self, mistake, error, words):
        self.assertEqual(self.emulate("tensor_maps", "mistake", mistake, status=None).stdout, f"cudaError{error}\n")
        said = self.rewarp("replay", "t.rwt", status=1).stdout
        self.assertIn(words, " ".join(said.split()))
        self.assertIn(f"tensor_maps.cu:{line_of('tensor_maps.cu', 'generic_to_shared')}", said)

    def test_an_illegal_copy_faults_as_on_a_gpu_and_says_why(self):
        for mistake, (error, words) in MISTAKES.items():
            with self.subTest(mistake):
                self.assertFaults(mistake, error, words)

    def test_a_map_that_is_larger_than_its_allocation_faults(self):
        self.assertFaults("overrun", "IllegalAddress", "64 bytes past the end of the allocation")

    def test_a_map_with_an_unknown_bit_is_refused(self):
        done = self.emulate("tensor_maps", "mistake", "unknown-bit", status=4)
        self.assertIn("its map is damaged", done.stderr)

"""The CPU engine against what an H100 computed for each form in tests/differential."""

import sys

from case import BUILD, FROZEN, ROOT
from emulated import Emulated

sys.path.append(str(ROOT / "tests/differential"))

from compare import compare  # noqa: E402
from forms import SUITES  # noqa: E402


class Differential(Emulated):
    def assertAgrees(self, suite):
        trace = FROZEN / f"v1/forms_{suite}.rwt"
        names, failures = compare(BUILD, trace)
        self.assertEqual(failures, [])
        self.assertEqual(names, [form.name for form in SUITES[suite]], "a new form needs a recording on a GPU")
        return len(names), self.replay(trace=trace)

    def test_exact_forms_give_the_gpus_bits(self):
        count, replay = self.assertAgrees("exact")
        self.assertEqual(replay["outputs"], {"checked": count, "differing": 0, "rounding": 0})

    def test_matrix_products_give_the_gpus_bits(self):
        count, replay = self.assertAgrees("products")
        self.assertEqual(replay["outputs"], {"checked": count, "differing": 0, "rounding": 0})

    def test_textures_and_surfaces_give_the_gpus_bits(self):
        count, replay = self.assertAgrees("textures")
        self.assertEqual(replay["outputs"], {"checked": count, "differing": 0, "rounding": 0})

    def test_cubes_and_gradients_keep_their_bounds_and_are_reported_as_rounding(self):
        count, replay = self.assertAgrees("bounded_textures")
        self.assertEqual((replay["outputs"]["checked"], replay["outputs"]["differing"]), (count, 0))
        self.assertGreater(replay["outputs"]["rounding"], 0)

    def test_approximate_forms_keep_their_bounds_and_are_reported_as_rounding(self):
        count, replay = self.assertAgrees("bounded")
        self.assertEqual(replay["outputs"], {"checked": count, "differing": 0, "rounding": count})
        self.assertIn("differ only in rounding", replay["notes"][0])

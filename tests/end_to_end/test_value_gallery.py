"""The gallery's programs whose values are wrong in every order, each beside its fixed twin."""

from case import GALLERY, ROOT
from emulated import Emulated
from value_gallery import CHECKS, EXPECTED


class ValueGallery(Emulated):
    def test_every_program_is_listed(self):
        self.assertEqual(sorted(path.stem for path in ROOT.glob("kernels/gallery/values/*.cu")), sorted(EXPECTED))

    def test_each_bug_is_one_finding_at_its_line(self):
        for name, (kind, words) in EXPECTED.items():
            with self.subTest(name):
                self.emulate(GALLERY / name, status=None)
                [finding] = self.check(*CHECKS, status=1)["findings"]
                self.assertEqual(finding["kind"], kind)
                self.assertTrue(finding["fix"])
                lines = (ROOT / f"kernels/gallery/values/{name}.cu").read_text().splitlines()
                self.assertIn(words, lines[finding["sites"][0]["line"] - 1])
                again = self.replay("--schedule", finding["schedule"], status=1)["findings"][0]
                self.assertEqual((again["kind"], again["summary"]), (kind, finding["summary"]))
                self.assertIn(kind, [found["kind"] for found in self.fuzz(*CHECKS, "--runs", 2, status=1)["findings"]])

    def test_no_fixed_twin_gives_a_finding(self):
        for name in EXPECTED:
            with self.subTest(name):
                self.emulate(GALLERY / f"{name}_fixed")
                self.assertEqual(self.fuzz(*CHECKS, "--runs", 5)["findings"], [])

"""Runs the programs of tests/emulated on the emulated runtime, as on a machine with no driver."""

from case import BUILD, ROOT, Case

PROGRAMS = BUILD / "tests/emulated/bin"
SEEDS = (1, 2, 3)


def line_of(source, words):
    lines = (ROOT / "tests/emulated" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


class Emulated(Case):
    def start(self, *command, **variables):
        return super().start(*command, **{"LD_PRELOAD": "", "CUDA_VISIBLE_DEVICES": "", **variables})

    def emulate(self, program, *cases, flags=(), **options):
        command = [PROGRAMS / program, *cases]
        return self.rewarp("record", "--engine", "cpu", "-o", "t.rwt", *flags, "--", *command, **options)

    def emulate_until_it_passes(self, *command, **options):
        """On a busy machine, a program with a race may really fail."""
        self.assertTrue(any(self.emulate(*command, status=None, **options).returncode == 0 for _ in range(10)))

    def assertRightAndReplayed(self, program, cases):
        """The program finds that many cases right, and each order replays to the bytes that it downloaded. The
        checks of values find nothing."""
        printed = self.emulate(program).stdout
        self.assertEqual(printed.count(": right\n"), cases, printed)
        info = self.info()
        self.assertEqual((info["unsupported"], info["ending"]), ([], "exit"))
        self.assertGreater(info["downloads"], 0)
        for order in [(), *(("--seed", seed) for seed in SEEDS)]:
            with self.subTest(order=order):
                replay = self.replay("--engine", "cpu", *order)
                self.assertEqual(replay["outputs"], {"checked": info["downloads"], "differing": 0, "rounding": 0})
        self.assertEqual(self.check()["findings"], [])
        return printed

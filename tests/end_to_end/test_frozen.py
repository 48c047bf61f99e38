"""Traces that real GPUs wrote, and a schedule, open whole in every later rewarp."""

from case import FROZEN, Case

FIELDS = ("operations", "launches", "downloads", "streams", "threads")
CONTENTS = {
    "v1/driver_api.rwt": (81, 9, 3, 6, 1),
    "v1/graphs.rwt": (108, 20, 9, 2, 2),
    "v1/launches.rwt": (54, 6, 5, 2, 2),
    "v1/linked_list.rwt": (233, 2, 3, 1, 1),
    "v1/missing_wait.rwt": (20, 3, 1, 3, 1),
    "v1/textures.rwt": (52, 1, 2, 1, 1),
    "v1/waiting.rwt": (35, 4, 2, 3, 1),
}


class Frozen(Case):
    def test_every_trace_opens_whole(self):
        self.assertEqual({str(path.relative_to(FROZEN)) for path in FROZEN.glob("*/*.rwt")}, set(CONTENTS))
        for name, counts in CONTENTS.items():
            with self.subTest(name):
                info = self.info(FROZEN / name)
                self.assertEqual(tuple(info[field] for field in FIELDS), counts)
                self.assertEqual((info["unsupported"], info["ending"]), ([], "exit"))
                self.assertEqual(len(self.dump(trace=FROZEN / name)), info["operations"])
                self.assertEqual(len(self.rewarp("dump", FROZEN / name).stdout.splitlines()), info["operations"])
                self.assertIn("can be replayed", self.rewarp("doctor", FROZEN / name).stdout)

    def test_a_seed_and_its_schedule_give_the_digest_that_they_gave_on_the_gpu(self):
        trace = FROZEN / "v1/missing_wait.rwt"
        self.assertEqual(self.replay(trace=trace)["digest"], "ea32a29b59b09d58")
        for order in (["--seed", 0], ["--schedule", FROZEN / "v1/missing_wait.schedule.json"]):
            replay = self.replay(*order, trace=trace, status=1)
            self.assertEqual(replay["digest"], "d77fb641abb6930a")
            site = replay["findings"][0]["sites"][0]
            self.assertEqual((site["kernel"], site["file"]), ("consume", "kernels/gallery/missing_wait.cu"))

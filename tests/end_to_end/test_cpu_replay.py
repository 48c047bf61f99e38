"""replay --engine cpu: traces that real GPUs wrote, orders of threads, and refusals."""

import json

from case import FROZEN
from emulated import SEEDS, Emulated, line_of

# The outputs that are checked, and of those the ones that differ in rounding.
FROM_GPUS = {
    "control_flow": (4, 0),
    "teamwork": (8, 0),
    "heap_and_pointers": (3, 0),
    "triton_kernels": (5, 0),
    "cupy_raw": (2, 1),
}


class FromRealGpus(Emulated):
    def test_each_order_gives_the_gpus_bytes(self):
        for name, (checked, rounding) in FROM_GPUS.items():
            with self.subTest(name):
                trace = FROZEN / f"v1/{name}.rwt"
                info = self.info(trace)
                self.assertEqual((info["engine"], info["engines"]["cpu"]), ("gpu", {"runs": True, "reason": None}))
                replays = [self.replay(*order, trace=trace) for order in [(), *(("--seed", seed) for seed in SEEDS)]]
                for replay in replays:
                    self.assertEqual(replay["engine"], "cpu")
                    self.assertEqual(replay["outputs"], {"checked": checked, "differing": 0, "rounding": rounding})
                    self.assertEqual(replay["digest"], replays[0]["digest"])

    def test_a_variable_chooses_the_vector_instructions(self):
        self.assertRegex(self.rewarp("doctor", REWARP_VECTORS="avx2").stdout, "CPU engine +ok: it uses AVX2")
        refused = self.rewarp("replay", FROZEN / "v1/teamwork.rwt", status=2, REWARP_VECTORS="sse")
        self.assertIn("must be avx2 or avx512", refused.stderr)

    def test_what_kernels_print_goes_to_standard_error(self):
        done = self.rewarp("replay", FROZEN / "v1/control_flow.rwt", "--json")
        self.assertIn("lane  2.50 -7  |10000000000 q%", done.stderr)
        self.assertEqual(json.loads(done.stdout)["findings"], [])

    def test_info_says_beforehand_why_replay_will_refuse(self):
        for name, words in (("linked_list", "kernel prepend: it has no PTX"), ("textures", "sample: it has no PTX")):
            with self.subTest(name):
                trace = FROZEN / f"v1/{name}.rwt"
                engines = self.info(trace)["engines"]
                self.assertEqual((engines["gpu"]["runs"], engines["cpu"]["runs"]), (True, False))
                self.assertIn(words, engines["cpu"]["reason"])
                self.assertRefused(4, engines["cpu"]["reason"], "replay", trace)

    def test_a_schedule_from_a_gpu_breaks_the_program_here_too(self):
        schedule = FROZEN / "v1/missing_wait.schedule.json"
        replay = self.replay("--schedule", schedule, trace=FROZEN / "v1/missing_wait.rwt", status=1)
        self.assertEqual((replay["engine"], replay["digest"]), ("cpu", "d77fb641abb6930a"))


class OrderOfThreads(Emulated):
    def breaking_schedule(self):
        self.emulate("thread_bugs", "missing-barrier")
        self.assertEqual(self.replay()["findings"], [])
        replays = (self.replay("--seed", seed, status=None) for seed in range(20))
        return next(replay for replay in replays if replay["findings"])

    def test_a_missing_barrier_shows_under_a_seed_and_again_from_its_schedule(self):
        found = self.breaking_schedule()
        (finding,) = found["findings"]
        self.assertEqual((finding["kind"], finding["sites"][0]["kernel"]), ("divergence", "broadcastTooSoon"))
        for _ in range(3):
            self.assertEqual(self.replay("--schedule", finding["schedule"], status=1)["digest"], found["digest"])

    def test_a_gpu_cannot_follow_such_a_schedule(self):
        schedule = self.breaking_schedule()["findings"][0]["schedule"]
        self.assertRefused(2, "needs the CPU engine", "replay", "t.rwt", "--schedule", schedule, "--engine", "gpu")
        path = self.folder / schedule
        path.write_text(path.read_text().replace('"cpu"', '"gpu"'))
        self.assertRefused(3, '"shuffle" needs the engine "cpu"', "replay", "t.rwt", "--schedule", schedule)

    def test_too_few_resident_blocks_hang_a_home_made_grid_barrier(self):
        self.emulate("thread_bugs", "grid-barrier")
        self.assertEqual(self.replay("--resident-blocks", 4)["findings"], [])
        (finding,) = self.replay("--resident-blocks", 3, "--hang-timeout", 1, status=1)["findings"]
        line = line_of("thread_bugs.cu", "the loop that may never end")
        self.assertEqual(finding["kind"], "hang")
        self.assertEqual(finding["sites"][0]["line"], line)
        again = self.replay("--schedule", finding["schedule"], "--hang-timeout", 1, status=1)
        self.assertEqual(again["findings"], [finding])

    def test_bad_numbers_of_resident_blocks(self):
        trace = FROZEN / "v1/teamwork.rwt"
        self.assertRefused(2, "1 or more", "replay", trace, "--resident-blocks", 0)
        self.assertRefused(4, "blocks resident at once", "replay", trace, "--resident-blocks", 1)

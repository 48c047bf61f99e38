"""Traces and schedules of released versions open whole in every later rewarp."""

from case import FROZEN, Case

FIELDS = ("operations", "launches", "downloads", "streams", "threads")
CONTENTS = {
    "v1/control_flow.rwt": (30, 4, 4, 1, 1),
    "v1/copy_engines.rwt": (26, 3, 1, 4, 1),
    "v1/cupy_raw.rwt": (28, 1, 2, 1, 1),
    "v1/driver_api.rwt": (81, 9, 3, 6, 1),
    "v1/early_host_read.rwt": (16, 1, 1, 2, 1),
    "v1/emulated.rwt": (35, 4, 4, 1, 1),
    "v1/fenced_tickets.rwt": (16, 1, 1, 1, 1),
    "v1/float_atomics.rwt": (14, 1, 1, 1, 1),
    "v1/forms_bounded.rwt": (174, 33, 33, 1, 1),
    "v1/forms_bounded_textures.rwt": (532, 38, 38, 1, 1),
    "v1/forms_exact.rwt": (17924, 3583, 3583, 1, 1),
    "v1/forms_products.rwt": (3324, 663, 663, 1, 1),
    "v1/forms_tensors.rwt": (4554, 1110, 1110, 1, 1),
    "v1/forms_textures.rwt": (8438, 763, 763, 1, 1),
    "v1/graphs.rwt": (108, 20, 9, 2, 2),
    "v1/heap_and_pointers.rwt": (233, 2, 3, 1, 1),
    "v1/launches.rwt": (54, 6, 5, 2, 2),
    "v1/linked_list.rwt": (233, 2, 3, 1, 1),
    "v1/missing_barrier.rwt": (20, 2, 1, 1, 1),
    "v1/missing_wait.rwt": (20, 3, 1, 3, 1),
    "v1/shared_event.rwt": (25, 2, 1, 3, 2),
    "v1/shared_event_fixed.rwt": (25, 2, 1, 3, 2),
    "v1/stale_volatile.rwt": (22, 1, 1, 1, 1),
    "v1/teamwork.rwt": (57, 9, 8, 1, 1),
    "v1/textures.rwt": (52, 1, 2, 1, 1),
    "v1/triton_kernels.rwt": (64, 4, 5, 1, 1),
    "v1/waiting.rwt": (35, 4, 2, 3, 1),
    "v1/wrong_stage.rwt": (21, 1, 1, 1, 1),
    "v2/hang.rwt": (124, 14, 13, 2, 1),
    "v2/late_start.rwt": (121, 12, 13, 2, 1),
    "v2/trimmed_fault.rwt": (14, 1, 0, 1, 1),
}
ENDINGS = {"v2/hang.rwt": "hang", "v2/trimmed_fault.rwt": "fault"}


class Frozen(Case):
    def test_every_trace_opens_whole(self):
        self.assertEqual({str(path.relative_to(FROZEN)) for path in FROZEN.glob("*/*.rwt")}, set(CONTENTS))
        for name, counts in CONTENTS.items():
            with self.subTest(name):
                info = self.info(FROZEN / name)
                self.assertEqual(tuple(info[field] for field in FIELDS), counts)
                self.assertEqual((info["unsupported"], info["ending"]), ([], ENDINGS.get(name, "exit")))
                self.assertEqual(len(self.dump(trace=FROZEN / name)), info["operations"])
                self.assertEqual(len(self.rewarp("dump", FROZEN / name).stdout.splitlines()), info["operations"])
                self.assertIn("can be replayed", self.rewarp("doctor", FROZEN / name).stdout)

    def test_jobs_replay_together(self):
        for name, flags, checked, digest in [
            ("v1/collectives", [], 33, "0366c0582c33b699"),
            ("v2/shared_window", [], 261, "0b53d973a0382327"),
            ("v2/shared_window", ["--from", "latest"], 69, "2ec1c2abd5ab2bea"),
        ]:
            with self.subTest(name):
                replay = self.replay("--engine", "cpu", *flags, trace=FROZEN / name)
                self.assertEqual((replay["outputs"]["checked"], replay["digest"]), (checked, digest))

    def test_jobs_of_a_gpu_give_its_bits(self):
        """The first has NCCL's own sums over three ranks. In the others, low addresses collide."""
        for name, checked in ("v1/ring", 12), ("v1/exported_pool", 9), ("v2/exported_window", 1200):
            with self.subTest(name):
                outputs = self.replay("--engine", "cpu", trace=FROZEN / name)["outputs"]
                self.assertEqual(outputs, {"checked": checked, "differing": 0, "rounding": 0})

    def test_snapshots_of_a_gpu_replay_on_the_cpu_engine(self):
        self.assertEqual(self.replay("--engine", "cpu", trace=FROZEN / "v2/late_start.rwt")["outputs"]["checked"], 13)
        hang = self.replay("--engine", "cpu", trace=FROZEN / "v2/hang.rwt", status=1)
        self.assertEqual(
            (hang["digest"], hang["findings"][0]["stuck"][0]["word"]["value"]), ("d63c9b703e993ddc", 16843029)
        )
        [fault] = self.replay("--engine", "cpu", trace=FROZEN / "v2/trimmed_fault.rwt", status=1)["findings"]
        self.assertEqual((fault["address"], fault["sites"][0]["line"]), ("0x4302000000", 38))

    def test_a_seed_and_its_schedule_give_the_digest_that_they_gave_on_the_gpu(self):
        trace = FROZEN / "v1/missing_wait.rwt"
        self.assertEqual(self.replay(trace=trace)["digest"], "ea32a29b59b09d58")
        for order in (["--seed", 0], ["--schedule", FROZEN / "v1/missing_wait.schedule.json"]):
            replay = self.replay(*order, trace=trace, status=1)
            self.assertEqual(replay["digest"], "d77fb641abb6930a")
            site = replay["findings"][0]["sites"][0]
            self.assertEqual((site["kernel"], site["file"]), ("consume", "kernels/gallery/missing_wait.cu"))

    def test_seeds_and_a_schedule_of_the_cpu_engine_keep_their_order_of_threads(self):
        trace = FROZEN / "v1/float_atomics.rwt"
        digests = [self.replay("--engine", "cpu", "--seed", seed, trace=trace)["digest"][:8] for seed in range(1, 7)]
        self.assertEqual(digests, ["69a15cd4", "16970fc5", "57b66320", "7e99113c", "0cabd885", "3e9d579f"])
        replay = self.replay("--schedule", FROZEN / "v1/float_atomics.schedule.json", trace=trace)
        self.assertEqual(replay["digest"], "57b66320933763c0")

    def test_schedules_around_proxy_fences_and_of_late_work_keep_their_digests(self):
        for name, digest in [
            ("fenced_tickets", "9fd5a5510cbacffc"),  # version 3, in which a proxy fence is no step
            ("wrong_stage", "c4194e739b7aa0c3"),
            ("stale_volatile", "41b741ad6ab4a2f8"),
        ]:
            with self.subTest(name):
                trace, schedule = FROZEN / f"v1/{name}.rwt", FROZEN / f"v1/{name}.schedule.json"
                self.assertEqual(self.replay("--schedule", schedule, trace=trace, status=1)["digest"], digest)

    def test_rules_keep_their_meaning_and_races_stay_in_their_traces(self):
        for name, digest, operations in [
            ("copy_engines", "d77fb641abb6930a", [15, 21]),
            ("early_host_read", "dc91e7408680b0ec", [12, 13]),
            ("missing_barrier", "ce5dbd25d85ae8b7", [15, 15]),
            ("shared_event", "d77fb641abb6930a", [16, 20]),
        ]:
            with self.subTest(name):
                trace, schedule = FROZEN / f"v1/{name}.rwt", FROZEN / f"v1/{name}.schedule.json"
                replay = self.replay("--engine", "cpu", "--schedule", schedule, trace=trace, status=1)
                self.assertEqual(replay["digest"], digest)
                for report in (replay, self.fuzz("--engine", "cpu", trace=trace, status=1)):
                    self.assertEqual([site["operation"] for site in report["findings"][0]["sites"]], operations)
        self.fuzz("--engine", "cpu", trace=FROZEN / "v1/shared_event_fixed.rwt")

"""Correct programs replay to the recorded bytes in every order; racy ones differ in some."""

from case import SCENARIO, Case

SEEDS = range(12)
RACES = [
    "events",
    "default-stream",
    "per-thread-stream",
    "host-sync",
    "free-drains",
    "stream-values",
    "pinned-reuse",
    "graph",
]


class RoundTrip(Case):
    def round_trip(self, *scenario, downloads=None):
        self.assertEqual(self.record(*scenario).stdout, self.command(SCENARIO, *scenario).stdout)
        info = self.info()
        self.assertEqual((info["unsupported"], info["ending"]), ([], "exit"))
        self.assertEqual(info["downloads"], downloads or max(info["downloads"], 1))
        replays = [self.replay()] + [self.replay("--seed", seed) for seed in SEEDS]
        for replay in replays:
            self.assertEqual(replay["outputs"], {"checked": info["downloads"], "differing": 0, "rounding": 0})
            self.assertEqual(replay["digest"], replays[0]["digest"])

    def test_kinds_of_memory(self):
        for scenario, downloads in {
            "basic": 1,
            "unwritten": 1,
            "library": 1,
            "strided": 2,
            "pools": 2,
            "virtual-memory": 1,
            "globals": 2,
            "synchronous-calls": 2,
        }.items():
            with self.subTest(scenario):
                self.round_trip(scenario, downloads=downloads)

    def test_pinned_and_registered_memory(self):
        self.round_trip("pinned")

    def test_host_callbacks_write_pinned_memory(self):
        self.round_trip("callbacks", downloads=4)
        self.assertEqual(len(self.dump(kind="host_write")), 3)

    def test_a_callback_on_a_blocking_stream_follows_the_legacy_streams_download(self):
        for in_graph in (0, 1):
            with self.subTest(in_graph=in_graph):
                self.round_trip("callback-behind-legacy", in_graph, downloads=2)

    def test_managed_memory(self):
        for scenario in ("managed", "managed-streams", "managed-variable"):
            with self.subTest(scenario):
                self.round_trip(scenario)
                allocations = [op["details"] for op in self.dump(kind="allocate") if op["details"].get("managed")]
                self.assertEqual({allocation["kind"] for allocation in allocations}, {"pinned"})

    def test_values_that_come_and_go_in_managed_memory_are_not_taken_for_the_hosts(self):
        self.record("managed-flips", FAKE_CATCH_UP=1)
        self.assertEqual(self.replay()["outputs"], {"checked": 1, "differing": 0, "rounding": 0})

    def test_callbacks_that_run_before_their_launch_returns(self):
        for scenario in ("callbacks", "graph"):
            self.record(scenario, 1, CUDA_LAUNCH_BLOCKING=1)
            self.assertEqual(len(self.dump(kind="callback_end")), 3)
            self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_callbacks_that_run_while_the_copy_behind_them_is_being_queued(self):
        self.record("callbacks", FAKE_CATCH_UP=1)
        self.assertEqual(len(self.dump(kind="host_write")), 3)
        self.assertEqual(self.replay()["outputs"], {"checked": 4, "differing": 0, "rounding": 0})

    def test_threads_that_reuse_each_others_addresses(self):
        self.round_trip("threads", downloads=100)
        self.assertEqual(self.info()["threads"], 5)

    def test_threads_that_share_a_stream_replay_in_the_order_that_the_driver_took(self):
        for with_legacy in (0, 1):
            self.record("shared-stream", with_legacy, FAKE_DAWDLE=300)
            self.assertEqual(self.replay()["outputs"], {"checked": 1, "differing": 0, "rounding": 0})

    def test_what_the_device_stores_before_a_call_returns_is_not_taken_for_the_hosts(self):
        for shared, buffers in ((0, 3), (1, 1)):
            with self.subTest(shared=shared):
                self.record("overtaken-calls", shared, FAKE_DAWDLE=300, CUDA_LAUNCH_BLOCKING=1)
                self.assertEqual(len(self.dump(kind="host_write")), buffers)
                for order in ((), ("--seed", 1), ("--seed", 2)):
                    self.assertEqual(self.replay(*order)["outputs"]["differing"], 0)

    def test_synchronised_programs_never_differ(self):
        for scenario in RACES:
            with self.subTest(scenario):
                self.round_trip(scenario, 1)

    def test_a_flag_that_a_stream_stores_is_not_taken_for_the_hosts(self):
        self.record("pinned-flag", FAKE_CATCH_UP=1)
        for seed in SEEDS:
            self.assertEqual(self.replay("--seed", seed)["findings"], [])

    def test_races_show_for_some_seed_and_again_from_its_schedule(self):
        for scenario in RACES:
            with self.subTest(scenario):
                self.record(scenario, 0)
                replays = {seed: self.replay("--seed", seed, status=None) for seed in SEEDS}
                self.assertGreater(len({replay["digest"] for replay in replays.values()}), 1)
                seed, shown = next(item for item in replays.items() if item[1]["findings"])
                self.assertEqual(self.replay("--seed", seed, status=1), shown)
                again = self.replay("--schedule", shown["findings"][0]["schedule"], status=1)
                self.assertEqual((again["digest"], again["findings"]), (shown["digest"], shown["findings"]))

    def test_the_default_order_is_the_devices_not_the_hosts(self):
        in_order = self.record("events", 0).stdout
        self.assertNotEqual(self.record("events", 0, FAKE_NEWEST_FIRST=1).stdout, in_order)
        self.assertEqual(self.replay()["outputs"]["differing"], 0)
        self.record("events", 0, flags=["--device-order", "never"], FAKE_NEWEST_FIRST=1)
        self.assertEqual(self.replay(status=1)["outputs"]["differing"], 1)

    def test_bulk_data_is_stored_once_and_checked_whole(self):
        self.record("bulk", 20)
        info = self.info()
        self.assertGreater(info["payload_bytes"], 60 << 20)
        self.assertLess(info["file_bytes"], 21 << 20)
        self.assertEqual(self.replay()["outputs"], {"checked": 3, "differing": 0, "rounding": 0})

    def test_a_pointer_that_the_driver_placed_is_learnt_from_its_download(self):
        self.record("unnamed-pointer")
        self.assertEqual(self.replay()["outputs"], {"checked": 2, "differing": 0, "rounding": 0})

    def test_textures_get_their_recorded_handles_or_replay_refuses(self):
        self.record("strided", FAKE_FIRST_TEXTURE=50)
        for first in (1, 50):
            self.assertEqual(self.replay(FAKE_FIRST_TEXTURE=first)["findings"], [])
        self.assertRefused(4, "recorded handle, 50", "replay", "t.rwt", FAKE_FIRST_TEXTURE=51)

    def test_a_later_context_gets_the_handle_that_the_driver_kept_in_an_earlier_one(self):
        self.record("textures-across-reset", FAKE_COPIES_TAKE_TEXTURE=1)
        for verb in self.replay, self.check:
            self.assertEqual(verb(FAKE_COPIES_TAKE_TEXTURE=1)["findings"], [])

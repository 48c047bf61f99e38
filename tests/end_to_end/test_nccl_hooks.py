"""NCCL's calls through the hooks, on the fake driver and the fake NCCL."""

from itertools import accumulate

from case import SCENARIO, Case


class Hooks(Case):
    def record_ranks(self, *scenario, flags=(), folder="job", ranks=2):
        (self.folder / folder).mkdir(exist_ok=True)
        for rank in range(ranks):
            self.rewarp("record", "-o", f"{folder}/{rank}.rwt", *flags, "--", SCENARIO, *scenario, RANK=rank)

    def test_only_the_programs_calls_are_in_the_trace(self):
        self.record_ranks("nccl_linked")
        info = self.info("job/1.rwt")
        self.assertEqual(
            (info["unsupported"], info["collectives"], info["threads"], len(info["devices"])), ([], 2, 1, 1)
        )
        self.assertEqual(len(self.dump(trace="job/1.rwt", kind="allocate")), 2)
        made = [one["details"] for one in self.dump(trace="job/1.rwt", kind="communicator_create")]
        self.assertEqual([(one["rank"], one["size"]) for one in made], [(1, 2), (0, 2)])
        calls = self.dump(trace="job/1.rwt", kind="collectives")
        self.assertEqual([one["call"] for one in calls], ["ncclAllReduce", "ncclAllGather"])
        self.assertTrue(all("ranks.cc" in one["site"] for one in calls))

    def test_a_handle_of_ipc_passes_through_whole(self):
        for capture in "hooks", "cupti":
            with self.subTest(capture):
                self.rewarp("record", "-o", "t.rwt", "--capture", capture, "--", SCENARIO, "ipc")
                made, opened = (one["details"] for one in self.dump(kind="share"))
                self.assertEqual((made["key"], made["imports"], opened["imports"]), (opened["key"], False, True))
                sizes = [one["details"]["size"] for one in self.dump(kind="allocate")]
                self.assertEqual((sizes, len(self.dump(kind="free"))), ([sizes[0]] * 2, 1))

    def test_the_job_replays_on_the_gpu_engine(self):
        for scenario in "nccl_linked", "nccl_opened":
            with self.subTest(scenario):
                self.record_ranks(scenario, flags=["--hang-timeout", 60])
                report = self.replay(trace="job", FAKE_GPUS=2, FAKE_GPU_LOG=self.folder / "gpus")
                self.assertEqual(
                    (report["engine"], report["outputs"]), ("gpu", {"checked": 2, "differing": 0, "rounding": 0})
                )
                self.assertEqual(set((self.folder / "gpus").read_text().split()), {"0", "1"})
                self.assertEqual(self.fuzz("--runs", 4, trace="job")["findings"], [])

    def test_floats_are_summed_as_the_ring_did(self):
        self.record_ranks("nccl_ring", ranks=3)
        self.assertEqual(self.replay(trace="job")["outputs"], {"checked": 6, "differing": 0, "rounding": 0})

    def test_ranks_that_do_not_fit_take_turns(self):
        self.record_ranks("nccl_large", 4, ranks=3)
        mib = 2**20
        # Each worker is taken to need 256 MiB for itself, and a rank maps 10.
        for room, most in (100, 30), (20, 20), (1, 10):
            with self.subTest(room):
                log = self.folder / f"{room}.log"
                report = self.replay(trace="job", FAKE_MEMORY=(3 * 256 + room) * mib, FAKE_MAP_LOG=log)
                self.assertEqual(report["outputs"], {"checked": 36, "differing": 0, "rounding": 0})
                self.assertEqual(any("took turns" in note for note in report["notes"]), room < 100)
                self.assertEqual(max(accumulate(map(int, log.read_text().split()))), most * mib)

    def test_peer_data_is_kept(self):
        self.record_ranks("nccl_linked", flags=["--peer-data", "keep"])
        self.assertEqual([one["payload_bytes"] for one in self.dump(trace="job/0.rwt", kind="received")], [256, 512])
        self.assertEqual(self.replay(trace="job/0.rwt")["outputs"], {"checked": 1, "differing": 0, "rounding": 0})

    def test_a_leftover_that_only_a_reduction_takes_is_found(self):
        self.record_ranks("nccl_leftovers", 64)
        self.assertEqual(self.check(trace="job")["findings"], [])
        self.record_ranks("nccl_leftovers", 60)
        [finding] = self.check(trace="job", status=1)["findings"]
        site = finding["sites"][0]
        self.assertEqual((finding["kind"], site["rank"], site["kernel"]), ("uninitialised", 1, "consume"))
        self.assertRegex(finding["facts"][0], "the rank gives other values to .*ncclAllReduce")

    def test_the_program_prints_the_same(self):
        plain = self.command(SCENARIO, "nccl_linked").stdout
        self.assertEqual(self.record("nccl_linked").stdout, plain)

    def test_runs_that_share_an_id_are_refused(self):
        self.record_ranks("nccl_linked")
        self.record_ranks("nccl_linked", folder="again")
        self.assertRefused(2, "are of different runs", "replay", "job", "again")

    def test_foreign_bytes_are_marked_as_unsupported(self):
        reasons = ["outside any collective", "NCCL failed", "did not see allocated", "kernel of an NCCL", "NVSHMEM"]
        for which, reason in enumerate(reasons):
            with self.subTest(reason):
                self.record("nccl_unsupported", which)
                [unsupported] = self.info()["unsupported"]
                self.assertIn(reason, unsupported["reason"])
                self.assertEqual(self.replay(status=4)["outputs"]["checked"], 0)

"""Late copies and products, proxies, the scopes of barriers, stale values and undefined uses."""

import json

from case import GALLERY, ROOT
from emulated import Emulated, line_of


def lines_of(finding, path):
    """Of that file, in the stacks of the finding's sites."""
    frames = [frame for site in finding["sites"] for frame in (site, *site["gpu_stack"])]
    return {frame["line"] for frame in frames if (frame["file"] or "").endswith(path.name)}


class Rules(Emulated):
    SOURCE = ROOT / "tests/emulated/pipelines.cu"
    # The kind, the certainty, and words of the fix.
    BROKEN = {
        "smallCopy": ("race", "confirmed", "cp.async.wait_group"),
        "smallCopyOnBarrier": ("race", "confirmed", "or its mbarrier"),
        "doubleBuffer": ("race", "confirmed", "__syncthreads()"),
        "readsAwaited": ("race", "confirmed", "without .read"),
        "refill": ("race", "possible", "fence.proxy.async.shared::cta"),
        "globalProxy": ("race", "unordered", "fence.proxy.async.global"),
        "accumulators": ("race", "confirmed", "wgmma.wait_group"),
        "asyncStore": ("race", "confirmed", "that mbarrier"),
        "relaxedArrival": ("race", "confirmed", ".release.cluster"),
        "narrowWait": ("race", "confirmed", ".acquire.cluster"),
        "restrictedFences": ("race", "confirmed", ".release.cluster"),
        "endedBlock": ("undefined", "confirmed", "at the end of the kernel"),
        "absentLane": ("undefined", "confirmed", "__ballot_sync"),
    }

    def test_each_broken_kernel_has_one_finding_which_its_schedule_repeats(self):
        for name, (kind, certainty, fix) in self.BROKEN.items():
            with self.subTest(name):
                self.emulate("pipelines", name)
                [finding] = self.fuzz(status=1)["findings"]
                self.assertEqual((finding["kind"], finding["certainty"]), (kind, certainty))
                self.assertIn(line_of("pipelines.cu", f"// {name}"), lines_of(finding, self.SOURCE))
                self.assertIn(fix, finding["fix"])
                again = self.replay("--schedule", finding["schedule"], status=1)["findings"][0]
                self.assertEqual((again["kind"], again["certainty"]), (kind, certainty))

    def test_no_correct_kernel_gives_a_finding(self):
        returning = ["earlyReturns", "mergedStores", "equalStores"]
        for name in [*self.BROKEN, *returning, "libraryRefill", "oneWarpWaits", "wideTile", "inPlace"]:
            with self.subTest(name):
                self.emulate("pipelines", name, "fixed")
                self.assertEqual(self.fuzz()["notes"], [])

    def replay_with(self, rule, version=4, engine="cpu", status=0):
        [launch] = [operation["id"] for operation in self.dump(kind="launch")]
        rules = [{"operation": launch, **rule}]
        schedule = {"version": version, "trace": self.info()["trace_id"], "engine": engine, "rules": rules}
        (self.folder / "s.json").write_text(json.dumps(schedule))
        return self.rewarp("replay", "t.rwt", "--schedule", "s.json", status=status)

    def test_a_rule_makes_only_its_kind_of_work_late(self):
        self.emulate("pipelines", "smallCopy")
        self.assertIn("land late", self.replay_with({"rule": "late"}, status=1).stdout)
        self.replay_with({"rule": "late", "only": "small_copies"}, status=1)
        self.replay_with({"rule": "late", "only": "products"})

    def test_the_new_rules_need_their_version_and_engine(self):
        self.emulate("pipelines", "smallCopy")
        self.assertIn('"version": 4', self.replay_with({"rule": "late"}, version=3, status=3).stderr)
        self.assertIn('engine "cpu"', self.replay_with({"rule": "stale"}, engine="gpu", status=3).stderr)
        self.assertIn("small_copies", self.replay_with({"rule": "late", "only": "loads"}, status=3).stderr)

    def test_checks_can_be_chosen(self):
        self.emulate("pipelines", "absentLane")
        self.fuzz("--checks", "none")
        self.fuzz("--checks", "volatile,undefined", status=1)
        self.assertRefused(2, '"races"', "fuzz", "t.rwt", "--checks", "races")

    def test_volatile_data_can_be_taken_as_plain_while_its_flag_stays_one(self):
        self.emulate(GALLERY / "stale_volatile")
        [finding] = self.fuzz("--checks", "volatile", status=1)["findings"]
        self.assertEqual((finding["kind"], finding["certainty"]), ("race", "confirmed"))
        again = self.replay("--schedule", finding["schedule"], status=1)["findings"][0]
        self.assertEqual(again["summary"], finding["summary"])
        self.emulate(GALLERY / "stale_volatile_fixed")
        self.fuzz("--checks", "volatile")


class Gallery(Emulated):
    # The kind, the certainty, and words of a line that the finding has.
    EXPECTED = {
        "hopper/missing_proxy_fence": ("race", "unordered", "tile[threadIdx.x] ="),
        "hopper/relaxed_barrier": ("race", "confirmed", "swapped[own] ="),
        "hopper/tile_under_copy": ("race", "confirmed", "tile[threadIdx.x] ="),
        "hopper/tile_under_product": ("race", "confirmed", "tile[threadIdx.x] ="),
        "hopper/wrong_stage": ("race", "confirmed", "const int first"),
        "undefined/bypassed_barrier": ("undefined", "confirmed", "if (!FIXED) __syncthreads"),
        "undefined/outside_mask": ("undefined", "confirmed", "__shfl_xor_sync"),
        "undefined/read_only_cache": ("undefined", "confirmed", "__ldg"),
        "undefined/unstarted_block": ("undefined", "confirmed", "map_shared_rank"),
    }

    def test_every_program_is_listed(self):
        paths = [path for folder in ("hopper", "undefined") for path in ROOT.glob(f"kernels/gallery/{folder}/*.cu")]
        self.assertEqual(sorted(f"{path.parent.name}/{path.stem}" for path in paths), list(self.EXPECTED))

    def test_each_bug_is_found_and_its_twin_is_clean(self):
        for name, (kind, certainty, words) in self.EXPECTED.items():
            with self.subTest(name):
                source = ROOT / f"kernels/gallery/{name}.cu"
                self.emulate(GALLERY / source.stem)
                [finding] = self.fuzz(status=1)["findings"]
                self.assertEqual((finding["kind"], finding["certainty"]), (kind, certainty))
                lines = source.read_text().splitlines()
                self.assertTrue(any(words in lines[line - 1] for line in lines_of(finding, source)), finding["sites"])
                again = self.replay("--schedule", finding["schedule"], "--runs", 10, status=1)["findings"][0]
                self.assertEqual((again["certainty"], again["repeats"]), (certainty, {"shown": 10, "tries": 10}))
                self.emulate(GALLERY / f"{source.stem}_fixed")
                self.assertEqual(self.fuzz()["notes"], [])

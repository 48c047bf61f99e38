"""CUDA's own rules for events, dependent launches, copies and mappings, each broken and kept."""

from case import Case
from emulated import Emulated, line_of

WAIT = "cudaGridDependencySynchronize() before"
EVENT = "record an event"
ORDINARY = "ordinary e"
# For each case: words of the fix for its race, whether a run shows harm, and what it prints once it is fixed.
RACES = {
    "neighbour": (WAIT, True, 6),
    "chain": (WAIT, False, 6),
    "brokenLink": ("each kernel of the chain", False, 6),
    "atomicAfterStore": (WAIT, True, 8),
    "programmaticEvent": (WAIT, True, 6),
    "blockStart": (WAIT, None, 0),
    "launchEvent": (ORDINARY, True, 6),
    "bothEvents": (WAIT, True, 6),
    "launchAndOrdinaryEvent": (ORDINARY, True, 6),
    "copyAfterTrigger": (ORDINARY, True, 5),
    "hostAfterTrigger": (ORDINARY, False, 6),
    "capturedNeighbour": (WAIT, True, 6),
    "capturedChain": (WAIT, False, 6),
    "capturedEvent": (WAIT, True, 6),
    "capturedBlockStart": (WAIT, None, 0),
    "capturedLaunchEvent": (ORDINARY, True, 6),
    "blockSize": ("__syncthreads", True, 603),
    "batchOverlap": ("later batch", True, 5),
    "batchDuringCall": ("cudaMemcpySrcAccessOrderStream", None, 5),
    "batchAnyOrder": ("cudaMemcpySrcAccessOrderStream", False, 5),
    "batchSourceReused": ("before the host", True, 7),
    "hostToHost": (EVENT, True, 6),
    "peerCopy": (EVENT, True, 6),
    "syncMemopsOfContext": (EVENT, True, 6),
    "syncMemopsOfPointer": (EVENT, False, 1),
    "syncMemopsSetLate": (EVENT, False, 1),
    "prefetch": (EVENT, True, 6),
    "elapsedTime": (EVENT, True, 6),
    "twoMappings": (EVENT, True, 6),
    "twoMappingsInKernel": ("__syncthreads", None, 63),
    "unmap": ("before cuMemUnmap", True, 1),
}


class Rules(Emulated):
    def test_each_broken_rule_is_a_race_with_its_own_fix(self):
        for name, (fix, shows_harm, _) in RACES.items():
            with self.subTest(name):
                self.emulate("cuda_rules", name)
                findings = self.fuzz("--runs", 8, status=1)["findings"]
                self.assertEqual({finding["kind"] for finding in findings}, {"race"})
                self.assertIn(fix, findings[0]["fix"])
                if shows_harm is not None:
                    self.assertEqual(any(finding["certainty"] == "confirmed" for finding in findings), shows_harm)
                again = self.replay("--schedule", findings[0]["schedule"], status=1)
                self.assertEqual(again["findings"][0]["kind"], "race")

    def test_each_kept_rule_gives_the_right_value_and_no_finding(self):
        values = {name: value for name, (_, _, value) in RACES.items()}
        for name, value in (values | {"requiredCluster": 4, "batchFromPageable": 4}).items():
            with self.subTest(name):
                self.assertEqual(self.emulate("cuda_rules", name, "fixed").stdout, f"{value}\n")
                self.assertEqual(self.fuzz("--runs", 8)["findings"], [])

    def test_a_race_through_two_mappings_names_a_real_address(self):
        self.emulate("cuda_rules", "twoMappings")
        addresses = [operation["details"]["address"] for operation in self.dump(kind="map")]
        self.assertIn(addresses[1], self.rewarp("fuzz", "t.rwt", "--runs", 2, status=1).stdout)

    def test_a_race_in_a_chain_names_the_early_read(self):
        self.emulate("cuda_rules", "chain")
        [finding] = self.fuzz("--runs", 2, status=1)["findings"]
        self.assertEqual(finding["sites"][1]["line"], line_of("cuda_rules.cu", "input == nullptr"))

    def test_a_preferred_cluster_size_is_recorded(self):
        self.assertEqual(self.emulate("cuda_rules", "preferredCluster").stdout, "2\n")
        [launch] = self.dump(kind="launch")
        self.assertEqual(launch["details"]["preferred_cluster"], [4, 1, 1])

    def test_writes_that_no_call_shows_are_refused_by_name(self):
        source = "void callBack(void (*function)(int*), int* argument) { function(argument); }"
        self.command("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libcufile.so.0", stdin=source)
        reasons = {"deviceUpdatable": "device-updatable", "flushRemoteWrites": "RDMA", "directStorage": "cuFile"}
        for name, reason in reasons.items():
            with self.subTest(name):
                self.assertIn(reason, self.emulate("cuda_rules", name, status=4).stderr)
                self.emulate("cuda_rules", name, "fixed")


class OnTheFakeDriver(Case):
    def test_a_process_whose_only_launch_is_of_unseen_code_gets_a_trace_that_says_so(self):
        self.assertIn("did not see loaded", self.record("unseen-module").stderr)
        self.assertIn("did not see loaded", self.rewarp("replay", "t.rwt", status=4).stderr)

    def test_pinned_memory_is_replayed_without_numa(self):
        self.record("pinned-download")
        replay = self.replay("--engine", "gpu", FAKE_NO_NUMA=1)
        self.assertEqual(replay["outputs"], {"checked": 1, "differing": 0, "rounding": 0})

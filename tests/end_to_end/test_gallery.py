"""Each bug of the gallery, from one passing recording, with default options."""

from case import GALLERY, ROOT
from emulated import Emulated

# Name: the certainty, each side's access and words of its line, and words of the fix.
EXPECTED = {
    "allocator_reuse": ("confirmed", "read", "void consume", "write", "void scribble", "record_stream"),
    "default_stream": ("confirmed", "write", "void produce", "read", "cudaMemcpy(", "cudaStreamWaitEvent"),
    "dependent_launch": ("confirmed", "write", "values[threadIdx.x] =", "read", "int value =", "cudaGridDependency"),
    "early_host_read": ("confirmed", "write", "cudaMemcpyAsync", "read", "volatile", "synchronise stream"),
    "late_memset": ("confirmed", "write", "cudaMemset(", "write", "atomicAdd", "cudaStreamWaitEvent"),
    "lockstep": ("confirmed", "write", "slots[threadIdx.x] =", "read", "+ by", "__syncwarp"),
    "missing_barrier": ("confirmed", "read", "sum +=", "write", "tile[threadIdx.x] =", "__syncthreads"),
    "missing_fence": ("confirmed", "write", "parts[blockIdx.x] =", "read", "all +=", "after reading the flag"),
    "missing_graph_edge": ("confirmed", "read", "void consume", "free", "cudaGraphLaunch", "free node"),
    "missing_wait": ("confirmed", "write", "void produce", "read", "void consume", "cudaStreamWaitEvent"),
    "narrow_scope": ("confirmed", "write", "values[threadIdx.x] =", "read", "2 * values", "device scope"),
    "pinned_reuse": ("confirmed", "read", "cudaMemcpyAsync", "write", "cudaMemcpyAsync", "fresh buffer"),
    "pointer_table": ("confirmed", "write", "void produce", "read", "void consume", "cudaStreamWaitEvent"),
    "shared_event": ("possible", "write", "void produce", "read", "void consume", "cudaEventRecord"),
    "stale_volatile": ("confirmed", "atomic write", "*value = 7", "atomic read", "= *value", "__threadfence"),
    "stream_ordered_free": ("confirmed", "read", "void consume", "free", "cudaFreeAsync", "cudaStreamWaitEvent"),
}


class Gallery(Emulated):
    def test_every_program_is_listed(self):
        self.assertEqual(sorted(path.stem for path in ROOT.glob("kernels/gallery/*.cu")), list(EXPECTED))

    def test_each_bug_is_found_and_its_schedule_repeats(self):
        for name, (certainty, *sides, fix) in EXPECTED.items():
            with self.subTest(name):
                self.emulate_until_it_passes(GALLERY / name)
                kind = "order-dependent" if name == "stale_volatile" else "race"
                report = self.fuzz(status=1)
                [finding] = report["findings"]
                self.assertLessEqual(report["runs"], 50)
                self.assertEqual((finding["kind"], finding["certainty"]), (kind, certainty))
                self.assertIn(fix, finding["fix"])
                self.assertTrue(finding["missing"] and finding["bytes"]["allocation"])
                lines = (ROOT / f"kernels/gallery/{name}.cu").read_text().splitlines()
                for site, access, words in zip(finding["sites"], sides[::2], sides[1::2], strict=True):
                    self.assertEqual(site["access"], access)
                    self.assertTrue(site["file"].endswith(f"{name}.cu") and site["call"]["file"].endswith(f"{name}.cu"))
                    self.assertIn(words, lines[site["line"] - 1])

                again = self.replay("--schedule", finding["schedule"], "--runs", 100, status=1)["findings"][0]
                self.assertEqual((again["kind"], again["certainty"]), (kind, certainty))
                self.assertEqual(again["repeats"], {"shown": 100, "tries": 100})

    def test_no_fixed_twin_gives_a_finding(self):
        for name in EXPECTED:
            with self.subTest(name):
                self.emulate(GALLERY / f"{name}_fixed")
                report = self.fuzz()
                self.assertEqual((report["runs"], report["findings"], report["notes"]), (50, [], []))

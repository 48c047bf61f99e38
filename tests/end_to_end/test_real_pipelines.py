"""What a GPU recorded of CUTLASS and Triton: it is clean as it is, and not with one statement taken out of its PTX."""

import re

from case import BUILD, FROZEN
from emulated import Emulated

TRACES = FROZEN / "v1/pipelines"
WAIT, ARRIVAL, PROXY, BARRIER = "mbarrier.try_wait", "mbarrier.arrive", "fence.proxy.async", "bar.sync"
SUMS, COPIES, STORES = "wgmma.wait_group", "cp.async.wait_group", "cp.async.bulk.wait_group"
SCRIPT = "triton_pipelines.py"
LOOP = "sm90_mma_tma_gmma_ss_warpspecialized.hpp"
EPILOGUE = "sm90_epilogue_tma_warpspecialized.hpp"

# The nth statement of a kind; then the kind of finding, and the line that uses what the statement guards, or waits in
# vain. Lines are those of the sources when they were recorded.
BREAKS = {
    "triton_product_pointers": [
        (COPIES, 0, "race", SCRIPT, 56),
        (BARRIER, 1, "race", SCRIPT, 56),
        (SUMS, 0, "race", SCRIPT, 34),
        (SUMS, 1, "race", SCRIPT, 42),
        (COPIES, 1, "race", SCRIPT, 42),
        (BARRIER, 4, "race", SCRIPT, 42),
    ],
    "triton_product_descriptors": [
        (ARRIVAL, 0, "hang", SCRIPT, 55),
        (ARRIVAL, 2, "hang", SCRIPT, 55),
        (WAIT, 0, "race", SCRIPT, 56),
        (SUMS, 0, "race", SCRIPT, 36),
        (SUMS, 1, "race", SCRIPT, 44),
        (PROXY, 0, "race", SCRIPT, 44),
    ],
    "triton_product_device": [("fence.proxy.tensormap", 2, "race", SCRIPT, 44)],
    "triton_attention_pointers": [
        (PROXY, 0, "race", SCRIPT, 72),
        (COPIES, 0, "race", SCRIPT, 72),
        (SUMS, 0, "race", SCRIPT, 72),
        (SUMS, 1, "race", SCRIPT, 79),
    ],
    "triton_attention_descriptors": [
        (WAIT, 0, "race", SCRIPT, 72),
        (WAIT, 1, "race", SCRIPT, 72),
        (WAIT, 2, "race", SCRIPT, 77),
    ],
    "cutlass_cooperative": [
        ("fence.mbarrier_init", 2, "race", "barrier.h", 399),
        ("barrier.cluster.wait", 0, "undefined", LOOP, 385),
        (WAIT, 1, "race", LOOP, 384),
        (ARRIVAL, 0, "hang", LOOP, 487),
        (WAIT, 4, "undefined", LOOP, 574),
        (WAIT, 6, "race", LOOP, 496),
        (SUMS, 0, "race", LOOP, 385),
        (ARRIVAL, 2, "hang", LOOP, 374),
        (PROXY, 0, "race", EPILOGUE, 740),
        (BARRIER, 0, "race", EPILOGUE, 740),
        (STORES, 0, "race", EPILOGUE, 740),
    ],
}


def without(ptx, opcode, number):
    """A wait for an mbarrier gives way to a statement that says it is over."""
    found = list(re.finditer(rf"(@%p\d+\s+)?{re.escape(opcode)}[^\s;]*\s*(\w*)[^;]*;", ptx))[number]
    return ptx[: found.start()] + (f"setp.eq.u32 {found[2]}, 0, 0;" if opcode == WAIT else "") + ptx[found.end() :]


def lines_of(finding):
    sites = [site for race in (finding, *finding["merged"]) for site in race["sites"]]
    sites += [stuck["site"] for stuck in finding["stuck"]]
    return {(frame["file"].rpartition("/")[2], frame["line"]) for site in sites for frame in site["gpu_stack"]}


class RealPipelines(Emulated):
    def test_each_replays_within_its_bounds_and_fuzzes_clean(self):
        traces = sorted(TRACES.iterdir())
        self.assertEqual(len(traces), 8)
        for trace in traces:
            with self.subTest(trace.name):
                outputs = {"checked": 1, "differing": 0, "rounding": int("attention" in trace.name)}
                self.assertEqual(self.replay("--engine", "cpu", trace=trace)["outputs"], outputs)
                self.assertEqual(self.fuzz("--engine", "cpu", "--runs", 20, trace=trace)["findings"], [])

    def test_each_missing_wait_arrival_and_fence_is_found_at_its_line(self):
        for name, breaks in BREAKS.items():
            trace = TRACES / f"{name}.rwt"
            ptx = self.command(BUILD / "tests/print_ptx", trace).stdout
            for opcode, number, kind, file, line in breaks:
                with self.subTest(name, opcode=opcode, number=number):
                    (self.folder / "broken.ptx").write_text(without(ptx, opcode, number))
                    flags = "--engine", "cpu", "--runs", 1, "--replace", "broken.ptx"
                    findings = self.fuzz(*flags, trace=trace, status=1)["findings"]
                    lines = {line for finding in findings if finding["kind"] == kind for line in lines_of(finding)}
                    self.assertIn((file, line), lines)

"""Hopper's pipelines: what a GPU records of them replays and fuzzes on the CPU engine."""

import os
import sys
from functools import partial
from pathlib import Path

from harness import HERE, ROOT, Skipped
from tensor_maps import require_sm_90

HOPPER = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"


def replays_and_fuzzes_clean(bench, trace):
    outputs = bench.replay(trace, "--engine", "cpu")["outputs"]
    assert outputs["checked"] > 0 and outputs["differing"] == 0, outputs
    return f"{outputs['rounding']} rounding, {bench.fuzz(trace, '--engine', 'cpu')['runs']} runs with no finding"


def build_cutlass(bench, schedule):
    require_sm_90(bench)
    headers = Path(os.environ.get("CUTLASS", "/usr/local/cutlass")) / "include"
    if not headers.exists():
        raise Skipped("CUTLASS does not name a copy of that library")
    flags = ["-std=c++17", "-O2", "-DNDEBUG", f"-D{schedule.upper()}", "-lineinfo", "--expt-relaxed-constexpr", HOPPER]
    source = HERE / "programs/cutlass_gemm.cu"
    bench.run("nvcc", *flags, f"-I{headers}", source, "-lcuda", "-o", "gemm", timeout=400)
    return "./gemm"


def cutlass(schedule, bench):
    trace = f"cutlass_{schedule}.rwt"
    bench.record(trace, build_cutlass(bench, schedule), flags=["--keep-bytes", 0])
    return replays_and_fuzzes_clean(bench, trace)


def triton(kernel, how, bench):
    require_sm_90(bench)
    trace = f"triton_{kernel}_{how}.rwt"
    bench.record(trace, sys.executable, HERE / "workloads/triton_pipelines.py", kernel, how)
    return replays_and_fuzzes_clean(bench, trace)


def gallery(source, bench):
    """An undefined use may fault on a GPU, so there only its twin runs."""
    require_sm_90(bench)
    program = bench.tree / "libexec/rewarp/gallery" / source.stem
    bench.record("fixed.rwt", f"{program}_fixed")
    bench.fuzz("fixed.rwt")
    if source.parent.name == "undefined":
        return "the twin is clean"
    bench.record_passing("t.rwt", program)
    finding = bench.fuzz("t.rwt", status=1)["findings"][0]
    again = bench.replay("t.rwt", "--schedule", finding["schedule"], status=1)["findings"][0]
    assert (again["kind"], again["certainty"]) == (finding["kind"], finding["certainty"]), again
    return f"{finding['kind']} ({finding['certainty']}) at run {finding['run']}"


GALLERY = [path for folder in ("hopper", "undefined") for path in ROOT.glob(f"kernels/gallery/{folder}/*.cu")]
CHECKS = {
    **{f"pipeline_cutlass_{schedule}": partial(cutlass, schedule) for schedule in ("cooperative", "pingpong")},
    **{
        f"pipeline_{kernel}_{how}": partial(triton, kernel, how)
        for kernel in ("product", "attention")
        for how in ("pointers", "descriptors", "device")
    },
    **{f"pipeline_gallery_{source.stem}": partial(gallery, source) for source in GALLERY},
}

"""`rewarp check` finds nothing in the correct workloads, in each mode of PyTorch's allocator."""

import json
import sys
import time
from functools import partial

from across_engines import DRIVER_CASES, SELF_CHECKING
from harness import HERE
from jobs import ranks_of, record_job
from pipelines import build_cutlass
from tensor_maps import require_sm_90

ALLOCATORS = {"default": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}
BOTH_MODES = ("default", "expandable")
# Each is a name and its arguments.
SCRIPTS = ["transformer", "resnet", "gpt2", "compiled", "side_streams", "llama_trainer", "timm_prefetch"]
SCRIPTS += ["lightning_module", "triton_softmax", "triton_kernels", "drifting", "changing fp16", "changing llama"]
SCRIPTS += ["forgets_record_stream fixed", "forgets_wait_stream fixed", "reuses_pinned_batch fixed"]
SCRIPTS += ["split_product 256 fixed", "profiled streams", "tensor_kinds", "odd_values", "wrong_values all fixed"]
SCRIPTS += ["nan_kinds clean", "nan_kinds generate", "running_sums"]
PIPELINES = [
    f"triton_pipelines {kernel} {how}"
    for kernel in ("product", "attention")
    for how in ("pointers", "descriptors", "device")
]
OTHER_SCRIPTS = ["jax_gradient", "cupy_fft", "cupy_raw"]
ASYNC_SCRIPTS = ["transformer", "wrong_values all fixed"]
JOBS = [f"distributed {case} 3" for case in ("ddp", "fsdp", "pipeline", "graphed", "drifting")]
JOBS += ["distributed reductions 1", "llama_trainer", "lightning_module", "ranks"]
PROGRAMS = ["thrust_cublas", "linked_list", "textures", "graphs", "memory", "launches", "variables", "teamwork"]
PROGRAMS += ["teamwork_debug", "control_flow", "control_flow_debug", "float_atomics", "merge_sort", "rdc", "threads"]
PROGRAMS += ["threads_per_thread", "setup_stream", "shared_stream", "driver_api", "waiting", "large_pinned"]
PROGRAMS += ["quick_work rest", "rounds 20", *(f"copy_engines {kind} ordered" for kind in ("async", "bulk", "tensor"))]


def expect_clean(bench, trace="t.rwt"):
    began = time.monotonic()
    report = json.loads(bench.run(bench.rewarp, "check", trace, "--json", timeout=400).stdout)
    lost = [gap for gap in report["not_checked"] if "uninitialised" in gap or "whether" in gap]
    assert not lost, lost
    launches = report["checked"]["launches"]
    assert launches > 0, report
    return f"no finding in {launches} launches, {time.monotonic() - began:.0f} s"


def using(allocator):
    return "env", f"PYTORCH_CUDA_ALLOC_CONF={ALLOCATORS[allocator]}"


def script_of(words):
    name, *arguments = words.split()
    return HERE / f"workloads/{name}.py", *arguments


def script(allocator, words, bench):
    if words in PIPELINES:
        require_sm_90(bench)
    bench.record("t.rwt", *using(allocator), sys.executable, *script_of(words))
    return expect_clean(bench)


def window(allocator, bench):
    command = *using(allocator), sys.executable, *script_of("long_training 5 well")
    bench.record("t.rwt", *command, flags=["--launches", "1500-"])
    assert bench.info("t.rwt")["start_memory_bytes"] > 6e9
    seen = expect_clean(bench)
    (bench.folder / "t.rwt").unlink()
    return seen


def job(allocator, words, bench):
    path, *arguments = script_of(words)
    record_job(bench, "job", *using(allocator), *ranks_of(path, 2), *arguments)
    return expect_clean(bench, "job")


def shared_tensor(allocator, bench):
    record_job(bench, "job", *using(allocator), sys.executable, *script_of("shared_tensor 4"))
    return expect_clean(bench, "job")


def program(words, bench):
    name, *arguments = words.split()
    bench.record("t.rwt", bench.build(name), *arguments)
    return expect_clean(bench)


def self_checking(name, cases, libraries, bench):
    bench.record("t.rwt", bench.build(f"self_checking_{name}", "-cudart=shared", *libraries), *cases)
    return expect_clean(bench)


def cutlass(schedule, bench):
    bench.record("t.rwt", build_cutlass(bench, schedule))
    return expect_clean(bench)


def in_modes(modes, prefix, run, cases):
    return {
        "_".join([f"check_{mode}{prefix}", *words.split()]): partial(run, mode, words)
        for mode in modes
        for words in cases
    }


CHECKS = {
    **{f"check_{mode}_window": partial(window, mode) for mode in BOTH_MODES},
    **{f"check_cutlass_{schedule}": partial(cutlass, schedule) for schedule in ("cooperative", "pingpong")},
    **in_modes(BOTH_MODES, "_job", job, JOBS),
    **{f"check_{mode}_job_shared_tensor": partial(shared_tensor, mode) for mode in BOTH_MODES},
    **in_modes(BOTH_MODES, "", script, SCRIPTS + PIPELINES),
    **in_modes(["default"], "", script, OTHER_SCRIPTS),
    **in_modes(["async"], "", script, ASYNC_SCRIPTS),
    **{"_".join(["check_program", *words.split()]): partial(program, words) for words in PROGRAMS},
    **{f"check_emulated_{name}": partial(self_checking, name, (), ()) for name in SELF_CHECKING},
    "check_emulated_driver_api": partial(self_checking, "driver_api", DRIVER_CASES, ("-lcuda", "-lnvrtc")),
}

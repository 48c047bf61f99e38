"""Checks that what one engine recorded replays on the other."""

import json
import sys

from harness import HERE, ROOT, Skipped

SEEDS = (1, 2, 3)


def replays_on(bench, engine):
    downloads = bench.info("trace.rwt")["downloads"]
    orders = [[], *(["--seed", seed] for seed in SEEDS)]
    replays = [bench.replay("trace.rwt", "--engine", engine, *order) for order in orders]
    for replay in replays:
        assert replay["engine"] == engine and replay["outputs"]["checked"] == downloads > 0
        assert replay["outputs"]["differing"] == 0
    return f"{downloads} downloads, {max(replay['outputs']['rounding'] for replay in replays)} rounding"


def recorded_program(name):
    def check(bench):
        bench.record("trace.rwt", bench.build(name))
        return replays_on(bench, "cpu")

    return check


def recorded_workload(name, *arguments, variables=()):
    def check(bench):
        bench.record("trace.rwt", "env", *variables, sys.executable, HERE / f"workloads/{name}.py", *arguments)
        return replays_on(bench, "cpu")

    return check


def emulated_program(name):
    def check(bench):
        program = bench.build(name, "-cudart=shared")
        emulated = bench.record("trace.rwt", program, flags=["--engine", "cpu"]).stdout
        assert emulated == bench.run(program).stdout, "the GPU printed something else"
        return replays_on(bench, "gpu")

    return check


def self_checking(name, *cases, libraries=()):
    """What CI expects of the emulated runtime must hold for NVIDIA's too, and each trace must cross over."""

    def check(bench):
        program = bench.build(f"self_checking_{name}", "-cudart=shared", *libraries)
        real = bench.record("trace.rwt", program, *cases).stdout
        on_cpu = replays_on(bench, "cpu")
        (bench.folder / "trace.rwt").rename(bench.folder / "from_gpu.rwt")
        assert bench.record("trace.rwt", program, *cases, flags=["--engine", "cpu"]).stdout == real
        return f"{real.count(': right')} cases; on the CPU {on_cpu}; on the GPU {replays_on(bench, 'gpu')}"

    return check


def no_ptx(bench):
    bench.record("trace.rwt", sys.executable, HERE / "workloads/cupy_raw.py")
    said = bench.run(bench.rewarp, "replay", "trace.rwt", "--engine", "cpu", status=4).stderr
    assert "kernel escape: it has no PTX" in said and "CUPY_COMPILE_WITH_PTX" in said
    return "refused, with the way out"


def vector_widths(bench):
    """This needs no GPU, but machines with one tend to have AVX-512, and those of CI may not."""
    if "AVX-512" not in bench.run(bench.rewarp, "doctor").stdout:
        raise Skipped("the processor lacks AVX-512")
    traces = ("control_flow", "teamwork", "triton_kernels", "cupy_raw", "missing_barrier", "emulated")
    runs = [("replay", name) for name in ("forms_exact", "forms_bounded", *traces)]
    runs += [("replay", name, "--seed", seed) for name in traces for seed in SEEDS]
    runs += [("fuzz", name, "--strategy=recorded", "--jobs=1") for name in traces]

    def result(width, verb, name, *flags):
        words = verb, ROOT / f"tests/traces/v1/{name}.rwt", "--engine=cpu", "--json", *flags
        whole = json.loads(bench.run("env", f"REWARP_VECTORS={width}", bench.rewarp, *words, status=None).stdout)
        return whole.get("digest"), whole.get("outputs"), whole["findings"]

    for run in runs:
        assert result("avx2", *run) == result("avx512", *run), run
    return f"{len(runs)} runs give the same bytes and findings with AVX2 and AVX-512"


EMULATED = ("control_flow", "teamwork", "linked_list", "graphs", "threads", "rdc", "textures")
RECORDED = (*EMULATED, "control_flow_debug", "teamwork_debug", "launches", "memory", "waiting", "float_atomics")
SELF_CHECKING = ("thrust", "cub", "groups", "language", "graphs", "errors", "streams", "tensor_maps", "textures")
# Linking gives machine code on a GPU, which the CPU engine cannot run, and managed memory is kept off GPUs.
DRIVER_CASES = ("modules", "contexts", "virtual-memory", "stream-values", "graphs", "entry-points")
CHECKS = {
    **{f"both_{name}": self_checking(name) for name in SELF_CHECKING},
    "both_driver_api": self_checking("driver_api", *DRIVER_CASES, libraries=("-lcuda", "-lnvrtc")),
    **{f"cpu_{name}": recorded_program(name) for name in RECORDED},
    "cpu_triton_softmax": recorded_workload("triton_softmax"),
    "cpu_triton_kernels": recorded_workload("triton_kernels"),
    "cpu_cupy_ptx": recorded_workload("cupy_raw", variables=["CUPY_COMPILE_WITH_PTX=1"]),
    "cpu_cupy_lineinfo": recorded_workload("cupy_raw", "-lineinfo"),
    "cpu_no_ptx": no_ptx,
    "cpu_vector_widths": vector_widths,
    **{f"emulated_{name}": emulated_program(name) for name in EMULATED},
}

"""Checks that what one engine recorded replays on the other."""

import sys

from harness import HERE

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


def self_checking(name, *cases):
    """What CI expects of the emulated runtime must hold for NVIDIA's too, and each trace must cross over."""

    def check(bench):
        program = bench.build(f"self_checking_{name}", "-cudart=shared")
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


EMULATED = ("control_flow", "teamwork", "linked_list", "graphs", "threads", "rdc")
RECORDED = (*EMULATED, "control_flow_debug", "teamwork_debug", "launches", "memory", "waiting", "float_atomics")
SELF_CHECKING = ("thrust", "cub", "groups", "language", "graphs", "errors", "streams")
CHECKS = {
    **{f"both_{name}": self_checking(name) for name in SELF_CHECKING},
    **{f"cpu_{name}": recorded_program(name) for name in RECORDED},
    "cpu_triton_softmax": recorded_workload("triton_softmax"),
    "cpu_triton_kernels": recorded_workload("triton_kernels"),
    "cpu_cupy_ptx": recorded_workload("cupy_raw", variables=["CUPY_COMPILE_WITH_PTX=1"]),
    "cpu_cupy_lineinfo": recorded_workload("cupy_raw", "-lineinfo"),
    "cpu_no_ptx": no_ptx,
    **{f"emulated_{name}": emulated_program(name) for name in EMULATED},
}

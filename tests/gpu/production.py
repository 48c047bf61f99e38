"""Checks of what a recorder in production needs: a profiler beside it, Python lines, and hangs of the host."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from checks import compare_with_oracle
from failures import line_in
from harness import HERE

FAULTS = HERE / "workloads/python_faults.py"
# The other workloads meet their oracle in a round trip.
RIGHT_WORKLOADS = ("lightning_module", "llama_trainer", "timm_prefetch", "triton_kernels", "cupy_raw")
WRONG_WORKLOADS = ("drifting", "lost_update", "forgets_record_stream", "forgets_wait_stream", "reuses_pinned_batch")


def oracle(name, bench):
    command = sys.executable, HERE / f"workloads/{name}.py"
    with ThreadPoolExecutor() as pool:
        oracle_run = pool.submit(bench.record, "oracle.rwt", *command, flags=["--capture", "cupti"])
        bench.record("trace.rwt", *command)
    oracle_run.result()
    if name in RIGHT_WORKLOADS:
        assert bench.replay("trace.rwt")["outputs"]["differing"] == 0
    return compare_with_oracle(bench)


def profiler(mode, bench):
    command = sys.executable, HERE / "workloads/profiled.py", mode
    plain = bench.run(*command).stdout
    assert bench.record("t.rwt", *command).stdout == plain, "the profiler saw other kernels"
    info = bench.info("t.rwt")
    assert any("started a profiler" in remark for remark in info["remarks"]) == (mode == "streams"), info["remarks"]
    assert info["unsupported"] == [] and bool(info["kernels_run"]) == (mode == "streams"), info
    outputs = bench.replay("t.rwt")["outputs"]
    assert outputs["checked"] >= 13 and outputs["differing"] == 0, outputs
    return f"{info['launches']} launches, of which {info['kernels_run']} were timed"


def python_line(name, words, bench):
    bench.record("t.rwt", sys.executable, FAULTS, name, status=None)
    info = bench.info("t.rwt")
    assert info["ending"] == "fault" and any(thread.get("python") for thread in info["ending_threads"]), info["ending"]
    site = bench.replay("t.rwt", status=1)["findings"][-1]["sites"][0]
    assert site["python"] == {"file": str(FAULTS), "line": line_in(FAULTS, f"# {name}")}, site
    assert words in site["description"], site
    return site["description"][-150:]


def idle_host(bench):
    said = bench.record("t.rwt", sys.executable, FAULTS, "loader", flags=["--idle-timeout", 5], status=124).stderr
    for mark in ("loader", "worker"):
        assert f"python_faults.py:{line_in(FAULTS, f'# {mark}')})" in said, said
    assert bench.replay("t.rwt")["outputs"] == {"checked": 3, "differing": 0, "rounding": 0}
    return f"{len(bench.info('t.rwt')['ending_threads'])} threads"


def large_pinned(bench):
    program = bench.build("large_pinned")
    assert bench.record("t.rwt", program).stdout == bench.run(program).stdout
    assert "near their pointers" in str(bench.info("t.rwt")["remarks"])
    outputs = bench.replay("t.rwt")["outputs"]
    assert outputs == {"checked": 300, "differing": 0, "rounding": 0}, outputs
    return f"{bench.info('t.rwt')['payload_bytes'] / 2**20:.0f} MiB of data"


def quick_work(bench):
    program = bench.build("quick_work")
    for mode in ("rest", "slow"):
        bench.record("t.rwt", program, mode, flags=["--hang-timeout", 2])
    said = bench.record("t.rwt", program, "hang", flags=["--hang-timeout", 2], status=124).stderr
    assert "quick)" in said, said
    return said.splitlines()[-2]


CHECKS = {
    **{f"oracle_{name}": partial(oracle, name) for name in RIGHT_WORKLOADS + WRONG_WORKLOADS},
    **{f"profiler_{mode}": partial(profiler, mode) for mode in ("alone", "streams")},
    "python_compiled": partial(python_line, "compiled", "through <lambda>"),
    "python_library": partial(python_line, "library", "modeling_gpt2.py"),
    "python_backward": partial(python_line, "backward", "in autograd node IndexSelectBackward0"),
    **{check.__name__: check for check in (idle_host, large_pinned, quick_work)},
}

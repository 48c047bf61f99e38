"""Checks of the debugger, rebuilt kernels, reports and the tutorials on a GPU."""

import json
import os
import shutil
import sys
import time
from functools import partial

from harness import HERE, ROOT, Skipped

sys.path.append(str(ROOT / "tests/end_to_end"))

import tutorial  # noqa: E402
from debugging import answers_in, script_of, value_of  # noqa: E402


def debug(bench, trace, *commands, flags=()):
    (bench.folder / "script").write_text(script_of(commands))
    return answers_in(bench.run(bench.rewarp, "debug", trace, "-x", "script", "--batch", *flags).stdout)[1:]


def record_gallery(bench, name):
    bench.record("t.rwt", bench.tree / "libexec/rewarp/gallery" / name)


def launch_of(bench, kernel):
    return json.loads(bench.run(bench.rewarp, "dump", "t.rwt", "--json", "--kernel", kernel).stdout.splitlines()[-1])


def debug_by_operation(bench):
    record_gallery(bench, "missing_wait")
    schedule = ["--schedule", bench.fuzz("t.rwt", status=1)["findings"][0]["schedule"]]
    look = "print $arg0[0]@3"
    before, second, _, after, back, again = debug(
        bench, "t.rwt", look, "second", "when", look, "first", look, flags=schedule
    )
    assert (
        "produce" in second and "consume" in back and value_of(before) == value_of(after) == value_of(again) == [0] * 3
    )
    *_, writer, _ = debug(bench, "t.rwt", "break consume", "run", "who-wrote $arg0[2]", "info streams")
    assert "produce" in writer and "New value = 3" in writer, writer
    return "both accesses, and the writer of an input"


def debug_failure(kind, bench):
    flags = ["--hang-timeout", 1] if kind == "hang" else []
    program = [bench.tree / "libexec/rewarp/gallery/endless_loop"] if flags else [bench.build("trouble"), "fault"]
    bench.record("t.rwt", *program, flags=flags, status=124 if flags else 3)
    end, back, arguments = debug(bench, "t.rwt", "continue", "reverse-nextop", "info memory")
    assert f"The replay {kind}s" in end and "Before operation" in back and "device" in arguments, (end, back)
    return end.splitlines()[0]


def debug_pytorch(bench):
    import numpy

    bench.record("t.rwt", "python3", HERE / "workloads/transformer.py")
    began = time.monotonic()
    bench.run(bench.rewarp, "debug", "t.rwt", "--batch")
    prompt = time.monotonic()
    debug(bench, "t.rwt", "nextop")
    first = time.monotonic()
    commands = ["break softmax_warp_forward", "run", "continue", "backtrace", "dump a.npy (bf16*)$arg1"]
    answers = debug(bench, "t.rwt", *commands, "when", "c", "rc", "when", "dump b.npy (bf16*)$arg1")
    assert "transformer.py" in answers[3] and answers[5] == answers[8], answers
    a, b = (numpy.load(bench.folder / name) for name in ("a.npy", "b.npy"))
    assert a.any() and numpy.array_equal(a, b)
    return f"prompt {prompt - began:.2f} s, first stop {first - prompt:.2f} s"


def replace(kind, bench):
    record_gallery(bench, "missing_barrier")
    schedule = ["--schedule", bench.fuzz("t.rwt", status=1)["findings"][0]["schedule"]]
    nvcc = [os.environ.get("NVCC", "nvcc"), f"--{kind}", "-std=c++20", "-arch=sm_90", "-lineinfo", f"-I{ROOT}"]
    bench.run(*nvcc, "-DFIXED=1", ROOT / "kernels/gallery/missing_barrier.cu", "-o", "fixed")
    assert bench.replay("t.rwt", *schedule, "--replace", "fixed")["engine"] == "gpu"
    runs = bench.fuzz("t.rwt", "--replace", "fixed")["runs"]
    (bench.folder / "k.cu").write_text("__global__ void other(int* values) { values[threadIdx.x] = 5; }")
    bench.run(*nvcc, "k.cu", "-o", "other")
    assert bench.replay("t.rwt", "--replace", "produce=other", status=1)["findings"][0]["kind"] == "divergence"
    bench.replay("t.rwt", "--replace", "sumNeighbours=other", status=3)
    return f"the fix passes {runs} runs"


def cuda_gdb(bench):
    if shutil.which("cuda-gdb") is None:
        raise Skipped("no cuda-gdb")
    record_gallery(bench, "missing_wait")
    commands = ["run", "set cuda break_on_launch application", "continue", "info cuda kernels"]
    replay = ["replay", "t.rwt", "--break-at", launch_of(bench, "consume")["id"], "--hang-timeout", 100000]
    flags = [word for command in commands for word in ("-ex", command)]
    said = bench.run("cuda-gdb", "-batch", *flags, "--args", bench.rewarp, *replay, status=None, timeout=90).stdout
    assert "SIGTRAP" in said and "consume<<<" in said and "produce<<<" not in said, said[-300:]
    return "it stops in the launch"


def reports_pytorch(bench):
    bench.record("t.rwt", "python3", HERE / "workloads/forgets_wait_stream.py")
    bench.fuzz("t.rwt", "--out", "out", "--runs", 10, status=1)
    result = json.loads(bench.run(bench.rewarp, "report", "out", "--format", "sarif").stdout)["runs"][0]["results"][0]
    places = [one["physicalLocation"] for one in result["locations"] + result["relatedLocations"]]
    assert [place["artifactLocation"]["uri"][-3:] for place in places] == [".py"] * 2, places
    assert "no timeline" not in bench.run(bench.rewarp, "report", "out", "--format", "html", "-o", "r.html").stderr
    bench.run(bench.rewarp, "export", "t.rwt", "--findings", "out", "-o", "t.json")
    events = json.loads((bench.folder / "t.json").read_text())["traceEvents"]
    kernels = sum(event.get("cat") == "kernel" for event in events)
    assert kernels == bench.info("t.rwt")["launches"] and any(event.get("cat") == "race" for event in events)
    return f"{kernels} kernels in the timeline"


def follow_tutorial(page, bench):
    return f"{tutorial.follow(page, bench.tree, bench.folder)} commands"


CHECKS = {
    **{check.__name__: check for check in (debug_by_operation, debug_pytorch, cuda_gdb, reports_pytorch)},
    **{f"debug_{kind}": partial(debug_failure, kind) for kind in ("hang", "fault")},
    **{f"replace_{kind}": partial(replace, kind) for kind in ("cubin", "fatbin", "ptx")},
    **{f"tutorial_{page.stem}": partial(follow_tutorial, page) for page in tutorial.TUTORIALS},
}

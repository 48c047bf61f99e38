"""Each check takes a Bench, asserts, and returns a line that says what it saw."""

import math
import os
import shutil
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import HERE, ROOT, Skipped

SEEDS = (1, 2)


def same_numbers(one, other):
    pairs = zip(one.split(), other.split(), strict=True)
    return all(a == b or math.isclose(float(a), float(b), rel_tol=1e-2) for a, b in pairs)


def count_operations(bench, trace):
    """Timing decides which call finds some, and how often a program polls, makes events or pins memory. In JAX it
    also decides whether a stream must still wait for an event."""
    found = ("download", "host_write", "shared_change", "missed_turn", "function_attribute")
    operations = [op for op in bench.dump(trace) if op["kind"] not in found]
    pooled = ["query", "event_create", "event_destroy"]
    if any("xla_cuda_plugin" in str(op.get("site")) for op in operations):
        pooled.append("event_wait")
    counts = Counter((op["call"], op["kind"], op.get("kernel")) for op in operations)
    return Counter(
        {key: 1 if key[1] in pooled or key[0] == "cuMemHostAlloc" else count for key, count in counts.items()}
    )


def compare_with_oracle(bench):
    info = bench.info("trace.rwt")
    assert (info["capture"], bench.info("oracle.rwt")["capture"]) == ("hooks", "cupti"), info["remarks"]
    hooked, reported = count_operations(bench, "trace.rwt"), count_operations(bench, "oracle.rwt")
    assert hooked == reported, f"only hooks: {hooked - reported}; only CUPTI: {reported - hooked}"
    return f"{hooked.total()} operations"


def round_trip(bench, *command):
    """Records as users do; with the device counting every kernel that runs; and through CUPTI, as the hooks' oracle."""
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(bench.run, *command),
            pool.submit(bench.record, "trace.rwt", *command),
            pool.submit(bench.record, "counted.rwt", *command, flags=["--device-order", "always"]),
            pool.submit(bench.record, "oracle.rwt", *command, flags=["--capture", "cupti"]),
        ]
    plain, recorded, *_ = (run.result().stdout for run in runs)
    info = bench.info("trace.rwt")
    counted = bench.info("counted.rwt")
    assert info["unsupported"] == [], info["unsupported"]
    assert info["ending"] == "exit"
    compare_with_oracle(bench)

    began = time.monotonic()
    replays = [bench.replay("trace.rwt")]
    seconds = time.monotonic() - began
    replays += [bench.replay("trace.rwt", "--seed", seed) for seed in SEEDS]
    for replay in replays:
        assert replay["outputs"]["checked"] == info["downloads"] > 0
        assert replay["outputs"]["differing"] == 0
    rounding = max(replay["outputs"]["rounding"] for replay in replays)
    assert rounding > 0 or len({replay["digest"] for replay in replays}) == 1
    assert recorded == plain or (rounding > 0 and same_numbers(recorded, plain)), "recording changed the output"

    assert counted["launches"] == counted["kernels_run"] > 0, (counted["launches"], counted["kernels_run"])
    assert bench.replay("counted.rwt")["outputs"]["differing"] == 0
    return (
        f"{info['launches']} launches, {info['graph_launches']} graph launches, {info['streams']} streams, "
        f"{info['downloads']} downloads ({rounding} rounding), {info['file_bytes'] / 2**20:.2f} MiB, "
        f"replay {seconds:.1f} s"
    )


def workload(name, *variables, graphs=False):
    def check(bench):
        seen = round_trip(bench, "env", *variables, sys.executable, HERE / f"workloads/{name}.py")
        assert not graphs or bench.info("trace.rwt")["graph_launches"] > 0
        return seen

    return check


def program(name):
    return lambda bench: round_trip(bench, bench.build(name))


def launches(bench):
    seen = round_trip(bench, bench.build("launches"))
    operations = bench.dump("trace.rwt")
    assert any(op["kind"] == "range" and op["details"].get("name") == "launches" for op in operations)
    assert any(op["kind"] == "failed" and op["result"] == 2 for op in operations)
    assert sum(op["kind"] == "callback_end" for op in operations) == 200
    assert all("launches.cu:" in op["site"] for op in operations if op["kind"] == "launch")
    return seen


def float_atomics(bench):
    bench.record("trace.rwt", bench.build("float_atomics"))
    replay = bench.replay("trace.rwt")
    assert replay["outputs"] == {"checked": 1, "differing": 0, "rounding": 1}
    return replay["notes"][0]


def setup_stream(bench):
    """Pausing the device order must not wait for the kernel that runs, and it must start again."""
    bench.record("trace.rwt", bench.build("setup_stream"))
    info = bench.info("trace.rwt")
    assert 4600 <= info["kernels_run"] <= 4602, info["kernels_run"]
    assert bench.replay("trace.rwt")["outputs"] == {"checked": 1, "differing": 0, "rounding": 0}
    return f"{info['kernels_run']} of {info['launches']} kernels timed"


def shared_stream(bench):
    """The threads race, so each run has another result, which its replay must repeat."""
    binary = bench.build("shared_stream")
    digests = set()
    for _ in range(5):
        bench.record("trace.rwt", binary)
        replay = bench.replay("trace.rwt")
        assert replay["outputs"] == {"checked": 3, "differing": 0, "rounding": 0}
        digests.add(replay["digest"])
    return f"5 runs with {len(digests)} results, each replayed equal"


def missing_wait(bench):
    buggy = bench.tree / "libexec/rewarp/gallery/missing_wait"
    for _ in range(5):
        bench.run(buggy)
    bench.record("trace.rwt", buggy)
    recorded = bench.replay("trace.rwt")["digest"]
    replays = {seed: bench.replay("trace.rwt", "--seed", seed, status=None) for seed in range(8)}
    failing = [seed for seed, replay in replays.items() if replay["findings"]]
    assert failing
    shown = replays[failing[0]]
    finding = shown["findings"][0]
    assert shown["digest"] != recorded and finding["kind"] == "divergence"
    assert finding["sites"][0]["kernel"] == "consume" and finding["sites"][0]["file"].endswith("missing_wait.cu")
    assert bench.replay("trace.rwt", "--schedule", finding["schedule"], status=1)["digest"] == shown["digest"]
    with ThreadPoolExecutor(4) as pool:
        again = pool.map(lambda _: bench.replay("trace.rwt", "--seed", failing[0], status=1)["digest"], range(100))
        assert list(again) == [shown["digest"]] * 100

    bench.record("fixed.rwt", f"{buggy}_fixed")
    assert {bench.replay("fixed.rwt", "--seed", seed)["digest"] for seed in range(8)} == {recorded}
    return f"seeds {failing} of 0 to 7 differ; seed {failing[0]} gave one digest 100 times; the twin never differs"


def demo(bench):
    shown = bench.run(ROOT / "tools/demo.sh", bench.tree).stdout
    assert "race (confirmed)" in shown
    return shown.splitlines()[-1]


def start_rounds(bench, rounds):
    """Returns the supervisor once the program has printed its 300th round."""
    script = f"echo $$; exec {bench.build('rounds')} {rounds}"
    supervisor = bench.start(bench.rewarp, "record", "-o", "trace.rwt", "--", "sh", "-c", script)
    pid = int(supervisor.stdout.readline())
    while int(supervisor.stdout.readline()) < 300:
        pass
    return supervisor, pid


def killed_program(bench):
    supervisor, pid = start_rounds(bench, 5000)
    os.kill(pid, signal.SIGKILL)
    printed = 300 + len(supervisor.stdout.read().split())
    assert supervisor.wait() == 128 + signal.SIGKILL
    assert bench.info("trace.rwt")["ending"] == "signal"
    outputs = bench.replay("trace.rwt")["outputs"]
    assert printed <= outputs["checked"] <= printed + 1 and outputs["differing"] == 0
    return f"{printed} rounds printed, {outputs['checked']} replayed"


def killed_supervisor(bench):
    supervisor, _ = start_rounds(bench, 5000)  # more than the ring holds
    supervisor.kill()
    assert supervisor.stdout.read().split()[-1] == "5000"
    bench.run(bench.rewarp, "info", "trace.rwt", status=3)
    bench.run(bench.rewarp, "recover", "trace.rwt", "-o", "whole.rwt")
    assert bench.info("whole.rwt")["ending"] == "cut"
    outputs = bench.replay("whole.rwt")["outputs"]
    assert outputs["checked"] > 100 and outputs["differing"] == 0
    return f"the program ran on; {outputs['checked']} of the first 300 rounds recovered and replayed"


def ends_early(bench, done):
    assert done.stdout.split()[-1] == "1000" and "The recording ends here" in done.stderr
    assert bench.info("trace.rwt")["ending"] == "cut"
    outputs = bench.replay("trace.rwt")["outputs"]
    assert outputs["checked"] > 0 and outputs["differing"] == 0
    return done.stderr.splitlines()[0]


def full_disk(bench):
    (bench.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=12m small disk"
    if bench.run("unshare", "-rm", "sh", "-c", mount, status=None).returncode != 0:
        raise Skipped("cannot mount a small file system here")
    script = f'{mount} && "$0" record -o disk/trace.rwt -- {bench.build("rounds")} 1000 && cp disk/trace.rwt .'
    return ends_early(bench, bench.run("unshare", "-rm", "sh", "-c", script, bench.rewarp))


def size_limit(bench):
    command = [bench.rewarp, "record", "-o", "trace.rwt", "--", bench.build("rounds"), 1000]
    return ends_early(bench, bench.run("prlimit", f"--fsize={12 << 20}", *command))


def launcher(bench):
    ranks = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    bench.record("trace.rwt", *ranks, HERE / "workloads/ranks.py")
    traces = sorted(path.name for path in bench.folder.glob("*.rwt"))
    assert sorted(bench.info(trace)["rank"] for trace in traces) == ["0", "1"]
    assert len({bench.replay(trace)["digest"] for trace in traces}) == 2
    return f"{len(traces)} traces"


def fault(bench):
    bench.record("trace.rwt", bench.build("trouble"), "fault", status=3)
    assert bench.info("trace.rwt")["ending"] == "fault"
    finding = bench.replay("trace.rwt", status=1)["findings"][0]
    assert finding["kind"] == "fault" and finding["sites"][0]["kernel"] == "mix"
    return finding["summary"]


def hang(bench):
    bench.record("trace.rwt", bench.build("waiting"), "hidden")
    finding = bench.replay("trace.rwt", "--hang-timeout", 0, status=1)["findings"][0]
    assert finding["kind"] == "hang"
    return finding["summary"]


def lone_export(bench):
    bench.record("trace.rwt", bench.build("trouble"), "export")
    replay = bench.replay("trace.rwt", status=4)
    assert replay["outputs"]["checked"] == 1 and "cuIpcGetMemHandle" in replay["stopped"]
    return replay["stopped"]


def other_tool(bench):
    done = bench.record("trace.rwt", bench.build("other_tool"), flags=["--capture", "cupti"], status=125)
    assert "another tool holds CUPTI" in done.stderr and done.stdout.startswith("values")
    assert bench.record("trace.rwt", "./other_tool").stdout == done.stdout
    assert bench.replay("trace.rwt")["outputs"] == {"checked": 1, "differing": 0, "rounding": 0}
    return done.stderr.strip()


def debuggers(bench):
    bench.record("trace.rwt", bench.build("trouble"), "fault", status=3)
    tools = {"compute-sanitizer": ["--target-processes=all"], "cuda-gdb": ["-batch", "-ex", "run", "--args"]}
    if not all(map(shutil.which, tools)):
        raise Skipped("compute-sanitizer or cuda-gdb is missing")
    for tool, flags in tools.items():
        done = bench.run(tool, *flags, bench.rewarp, "replay", "trace.rwt", "--in-process", status=None, timeout=60)
        assert "mix(unsigned int" in done.stdout, f"{tool} does not name the kernel"
    return "both name the faulting kernel"


def doctor(bench):
    assert (
        "no GPU 99"
        in bench.run(bench.rewarp, "replay", ROOT / "tests/traces/v1/graphs.rwt", "--device", 99, status=4).stderr
    )
    return bench.run(bench.rewarp, "doctor").stdout.splitlines()[-1]


def frozen(bench):
    traces = sorted((ROOT / "tests/traces").glob("*/*.rwt"))
    assert traces
    for trace in traces:
        ending = bench.info(trace)["ending"]
        kinds = [] if ending == "exit" else [ending]
        report = bench.replay(trace, status=len(kinds))
        assert report["outputs"]["differing"] == 0 and [found["kind"] for found in report["findings"]] == kinds, report
    return f"{len(traces)} traces"


CHECKS = {
    "compiled": workload("compiled", graphs=True),
    **{
        name: workload(name) for name in ("gpt2", "resnet", "transformer", "jax_gradient", "triton_softmax", "cupy_fft")
    },
    "expandable_segments": workload("transformer", "PYTORCH_ALLOC_CONF=expandable_segments:True"),
    "async_allocator": workload("side_streams", "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync"),
    "side_streams": workload("side_streams", graphs=True),
    "missing_wait": missing_wait,
    **{
        name: program(name)
        for name in (
            "thrust_cublas",
            "linked_list",
            "textures",
            "threads",
            "threads_per_thread",
            "graphs",
            "memory",
            "driver_api",
            "waiting",
            "rdc",
        )
    },
    **{
        check.__name__: check
        for check in (
            launches,
            setup_stream,
            shared_stream,
            float_atomics,
            demo,
            killed_program,
            killed_supervisor,
            full_disk,
            size_limit,
            launcher,
            fault,
            hang,
            lone_export,
            other_tool,
            debuggers,
            doctor,
            frozen,
        )
    },
}

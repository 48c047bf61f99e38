"""Checks of the watchdog, snapshots, trimming, and of hangs and faults in replay."""

import time
from functools import partial

from harness import HERE, ROOT

WATCHDOG = ["--hang-timeout", 1.5]
# Name: the cause that a GPU's patches give, which know no last writer and no repeated state; and the CPU engine's.
HANG_WHEN_RUN = {
    "divergent_barrier": ("divergent-barrier", "divergent-barrier"),
    "non_resident_block": ("non-resident-blocks", "non-resident-blocks"),
    "implicit_sync": ("implicit-sync", "implicit-sync"),
    "endless_loop": ("timeout", "endless-loop"),
    "host_callback": ("host-callback", "host-callback"),
}
HANG_WHEN_FUZZED = {"barrier_reset": "barrier-reset", "barrier_phase": "barrier-phase", "lock_order": "lock-order"}


def twin_passes(bench, program):
    bench.record("fixed.rwt", f"{program}_fixed", flags=WATCHDOG)
    bench.replay("fixed.rwt")


def hangs_when_run(name, bench):
    program = bench.tree / "libexec/rewarp/gallery" / name
    twin_passes(bench, program)
    said = bench.record("t.rwt", program, flags=WATCHDOG, status=124).stderr
    assert f"{name}.cu:" in said, said
    reports = [bench.replay("t.rwt", "--engine", engine, status=1) for engine in ("gpu", "cpu")]
    assert tuple(report["findings"][-1]["cause"] for report in reports) == HANG_WHEN_RUN[name], reports
    ended = any("through their patches" in note for note in reports[0]["notes"])
    assert ended == (name not in ("endless_loop", "host_callback")), reports[0]
    stacks = sum("stack" in thread for thread in bench.info("t.rwt")["ending_threads"])
    return f"{HANG_WHEN_RUN[name]}, {stacks} stacks"


def hangs_when_fuzzed(name, bench):
    program = bench.tree / "libexec/rewarp/gallery" / name
    twin_passes(bench, program)
    bench.record("t.rwt", program, flags=WATCHDOG)
    finding = bench.fuzz("t.rwt", "--engine", "cpu", status=1)["findings"][0]
    assert finding["cause"] == HANG_WHEN_FUZZED[name], finding
    return f"{finding['cause']} at run {finding['run']} on the CPU engine"


def fuzzed_on_the_card(bench):
    bench.record("t.rwt", bench.tree / "libexec/rewarp/gallery/barrier_reset")
    [finding] = bench.fuzz("t.rwt", "--runs", 9, "--hang-timeout", 1, status=1)["findings"]
    assert finding["kind"] == "hang" and finding["stuck"][0]["word"]["value"] == 0, finding
    return f"at run {finding['run']}"


def lazy_load(bench):
    bench.record("t.rwt", bench.tree / "libexec/rewarp/gallery/implicit_sync", "lazy", flags=WATCHDOG, status=124)
    [finding] = bench.replay("t.rwt", status=1)["findings"]
    assert finding["cause"] == "implicit-sync", finding
    return finding["summary"]


def line_in(path, words):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if words in line)


def snapshots(bench):
    program = bench.build("self_checking_long_job", "-lineinfo")
    plain = bench.run(program, 150, 10).stdout
    for flags in (["--window", 0.3], ["--launches", "101-200"], ["--nvtx", "step 70"]):
        assert bench.record("t.rwt", program, 150, 10, flags=flags).stdout == plain
        assert bench.info("t.rwt")["first_operation"] > 1
        for engine in ("gpu", "cpu"):
            outputs = bench.replay("t.rwt", "--engine", engine)["outputs"]
            assert outputs["checked"] > 0, outputs
    bench.record("t.rwt", program, 150, 10, "", "unsynced", flags=["--window", 0.3])
    assert bench.info("t.rwt")["snapshots"][0]["added_sync"]  # the next may fall on the job's one sync, at its end
    assert bench.replay("t.rwt")["outputs"]["checked"] > 0
    return "by window, launch count and range; on both engines"


def endings(bench):
    program = bench.build("self_checking_long_job", "-lineinfo")
    source = ROOT / "tests/emulated/long_job.cu"
    bench.record("t.rwt", program, 300, 0, "idle", flags=["--hang-timeout", 1])
    for end, status, kind, kernel in [
        ("poll", 124, "hang", "awaitPeer"),
        ("quiet-fault", 0, "fault", "gather"),
        ("fault", 3, "fault", "gather"),
    ]:
        bench.record("t.rwt", program, 3, 0, end, flags=["--hang-timeout", 1], status=status)
        info = bench.info("t.rwt")
        assert (info["ending"], info["ending_streams"][0]["kernel"]) == (kind, kernel), info
        site = bench.replay("t.rwt", status=1)["findings"][0]["sites"][0]
        assert (site["kernel"], site["line"]) == (kernel, line_in(source, f"void {kernel}")), site
    for end, status, kernel in [("hang", 124, "awaitPeer"), ("fault", None, "gather")]:
        bench.record("t.rwt", "env", "CUDA_LAUNCH_BLOCKING=1", program, 3, 0, end, flags=WATCHDOG, status=status)
        assert bench.replay("t.rwt", status=1)["findings"][0]["sites"][0]["kernel"] == kernel
    bench.record("t.rwt", program, 3, 0, "fault", "large", status=3)
    bench.run(bench.rewarp, "trim", "t.rwt", "-o", "small.rwt")
    assert bench.replay("small.rwt", status=1)["findings"][0]["sites"][0]["line"] == line_in(source, "void gather")
    return "a polled hang, and faults with and without a sync"


def ranges(name, bench):
    """What starts in the middle of a program replays to its downloads, from the recorder's snapshot and from trim's."""
    command = ["python3", HERE / "workloads" / f"{name}.py"] if name not in SMALL else [bench.build(name)]
    bench.record("whole.rwt", *command)
    launches = [op["id"] for op in bench.dump("whole.rwt") if op["kind"] in ("launch", "graph_launch")]
    middle = max(len(launches) // 2, 1)
    bench.record("late.rwt", *command, flags=["--launches", f"{max(middle, 2)}-", "--hang-timeout", 60])
    bench.run(bench.rewarp, "trim", "whole.rwt", "--range", f"{launches[middle - 1]}-", "-o", "cut.rwt")
    traces = ["cut.rwt"] + ["late.rwt"] * (len(launches) > 1)
    checked = [bench.replay(trace)["outputs"]["checked"] for trace in traces]
    assert min(checked) > 0, checked
    return f"{checked} outputs"


def folder_bytes(folder):
    total = 0
    for path in folder.glob("t.rwt*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # the window has just moved on
            continue
    return total


def flight(ending, bench):
    script = HERE / "workloads/long_training.py"
    flags = ["--window", 10, "--hang-timeout", 3]
    job = bench.start(bench.rewarp, "record", "-o", "t.rwt", *flags, "--", "python3", script, 120, ending)
    disk = []
    while job.poll() is None:
        disk.append(folder_bytes(bench.folder))
        time.sleep(0.5)
    printed, said = job.communicate()
    bench.log(f"{printed}{said}\ndisk in GB: {[round(size / 1e9, 1) for size in disk[::4]]}")
    assert (job.returncode == 124) == (ending == "hang") and int(printed.split()[0]) > 8e9, said[-300:]
    disk = [size for size in disk if size > 1e8]  # from the first snapshot on
    half = len(disk) // 2
    assert max(disk[half:]) < 1.1 * max(disk[:half]), "the disk use grows"

    kernel = {"hang": "await_peers", "fault": "route"}[ending]
    info = bench.info("t.rwt")
    assert info["ending"] == ending and info["start_memory_bytes"] > 6e9 and kernel in said, info
    report = bench.replay("t.rwt", status=1, timeout=400)
    [finding] = report["findings"]
    assert report["outputs"]["checked"] > 20 and report["outputs"]["differing"] == 0, report
    line = line_in(script, f"// {ending}") - line_in(script, "SOURCE = ") + 1
    assert (finding["kind"], finding["sites"][0]["kernel"], finding["sites"][0]["line"]) == (ending, kernel, line), (
        finding
    )

    bench.run(bench.rewarp, "trim", "t.rwt", "-o", "small.rwt", timeout=400)
    small = (bench.folder / "small.rwt").stat().st_size
    [again] = bench.replay("small.rwt", status=1)["findings"]
    assert small < 0.05 * info["file_bytes"] and (again["summary"], again["sites"]) == (
        finding["summary"],
        finding["sites"],
    ), again
    (bench.folder / "t.rwt").unlink()
    bench.run("python3", HERE / "workloads/transformer.py")
    pauses = [f"{s['moved_bytes'] / 1e9:.1f} GB in {s['pause_ns'] / 1e6:.0f} ms" for s in info["snapshots"]]
    return (
        f"{int(printed.split()[0]) / 1e9:.1f} GB held; "
        f"disk {max(disk[:half]) / 1e9:.1f} then {max(disk[half:]) / 1e9:.1f} GB; "
        f"trace {info['file_bytes'] / 1e9:.1f} GB, {report['outputs']['checked']} outputs; trimmed {small} B; {pauses}"
    )


SMALL = ["textures", "graphs", "memory", "threads", "launches"]
LARGE = ["transformer", "compiled", "side_streams", "jax_gradient", "cupy_fft"]
FLIGHTS = {f"flight_{ending}": partial(flight, ending) for ending in ("hang", "fault")}  # the longest, so they go first
CHECKS = {
    **{f"hang_{name}": partial(hangs_when_run, name) for name in HANG_WHEN_RUN},
    **{f"hang_{name}": partial(hangs_when_fuzzed, name) for name in HANG_WHEN_FUZZED},
    "hang_fuzzed_on_the_card": fuzzed_on_the_card,
    "hang_lazy_load": lazy_load,
    "failure_endings": endings,
    "snapshot_kinds": snapshots,
    **{f"snapshot_{name}": partial(ranges, name) for name in SMALL + LARGE},
}

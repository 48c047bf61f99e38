"""What recording costs a program on a GPU, once it has started."""

import itertools
import json
import os
import statistics
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from measure import HERE, Bench, Benchmark, Figure, Server, Word, memory_of, ratio

LAUNCHES = 200_000
WINDOW_SECONDS = 60
STEADY_SECONDS = 5
TENSOR_STEPS = 100
PRODUCTION: list[Word] = ["--window", WINDOW_SECONDS, "--hang-timeout", 120, "--idle-timeout", 600]


def pin(pid: int, cpus: Sequence[int]) -> None:
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cpus)


class Jobs(ExitStack):
    """Copies of one program, which all stay up while one at a time works. Recorders keep off the program's cores."""

    def __init__(self, bench: Bench, cores: int, *program: Word) -> None:
        super().__init__()
        bench.require_gpu()
        self.bench = bench
        self.servers: list[Server] = []
        self.traces: dict[Server, Path] = {}
        self.program = program
        cpus = sorted(os.sched_getaffinity(0))
        self.own_cpus, self.other_cpus = cpus[-cores:], cpus[:-cores] or cpus

    def start(self, *command: Word) -> Server:
        self.servers.append(self.enter_context(Server(self.bench, *command)))
        return self.servers[-1]

    def plain(self, count: int, *environment: str) -> list[Server]:
        return [self.start("env", *environment, *self.program) for _ in range(count)]

    def recorded(self, count: int, *flags: Word) -> list[Server]:
        for _ in range(count):
            trace = self.bench.folder / f"{len(self.servers)}.rwt"
            record: list[Word] = [self.bench.rewarp, "record", "--engine=gpu", "-o", trace, *flags]
            self.traces[self.start(*record, "--", *self.program)] = trace
        return self.servers[-count:]

    def warm(self, line: Word = "") -> None:
        """They start on all cores, which is far quicker, and are pinned here."""
        for server in self.servers:
            server.ask(line)
        for server in self.servers:
            pid = server.process.pid
            if server in self.traces:
                pin(pid, self.other_cpus)
                pid = self.bench.job_of(pid)
            pin(pid, self.own_cpus)

    def end(self) -> None:
        for server in self.servers:
            server.hang_up()
        self.close()

    def info(self, server: Server) -> dict[str, list[dict[str, int]]]:
        return dict(json.loads(self.bench.run(self.bench.rewarp, "info", "--json", self.traces[server])))


def in_turn(servers: Sequence[Server]) -> Callable[[], float]:
    """Two processes of one program can differ by more than recording costs, so each pair takes the next."""
    turns = itertools.cycle(servers)
    return lambda: next(turns).ask()


def empty_tool(bench: Bench) -> str:
    return f"CUDA_INJECTION64_PATH={bench.require('libexec/libempty_tool.so')}"


def peak_memory(name: str, supervisor: Server) -> Figure:
    return Figure(f"{name}: supervisor's memory", [memory_of(supervisor.process.pid, "VmHWM")], "MiB", 512)


def chunks_of(trace: Path, offset: int) -> Iterator[tuple[int, int, int]]:
    """The kind, size and first word of the key of each chunk from there on. See docs/format.md."""
    head = struct.Struct("<8xII8xQ24x")
    with open(trace, "rb") as file:
        while len(raw := os.pread(file.fileno(), head.size, offset)) == head.size:
            kind, body, key = head.unpack(raw)
            yield kind, head.size + body, key
            offset += head.size + body


def steady_stretch(jobs: Jobs, server: Server) -> Callable[[str], Figure]:
    """Trains without a break. The answer gives the trace's growth meanwhile, once the job has ended."""
    blob, operations, index_entry = 3, 2, 32
    trace = jobs.traces[server]
    steps = round(STEADY_SECONDS / server.ask())
    time.sleep(1)  # until all before is on disk
    offset = trace.stat().st_size
    server.ask(steps)
    time.sleep(1)
    chunks = list(chunks_of(trace, offset))
    first = min(key for kind, _, key in chunks if kind == operations)

    def growth(name: str) -> Figure:
        lines = jobs.bench.run(jobs.bench.rewarp, "dump", trace, "--json", "--range", f"{first}-").splitlines()
        launches = sum("kernel" in json.loads(line) for line in lines)
        size = sum(size + index_entry for kind, size, _ in chunks if kind != blob)
        return Figure(f"trace growth, {name}", [size / launches], "bytes a launch", 16, detail=f"{launches} launches")

    return growth


def gpu_bound(bench: Bench) -> Iterator[Figure]:
    with Jobs(bench, 4, sys.executable, HERE / "training.py", "gpu") as jobs:
        plain, recorded = jobs.plain(2), jobs.recorded(2)
        jobs.warm()
        yield bench.compare("record GPU-bound training", in_turn(recorded), in_turn(plain), at_most=1.02)
        growth = steady_stretch(jobs, recorded[0])
        jobs.end()
        yield growth("GPU-bound")


def in_rounds(jobs: Jobs, windowed: Sequence[Server], *sides: Sequence[Server]) -> list[list[float]]:
    """The median time of each process. They work in turn, until each window has had its first snapshot."""
    jobs.warm(2)
    end = time.monotonic() + 1.5 * WINDOW_SECONDS
    rounds = []
    while not all(Path(f"{jobs.traces[server]}.odd").exists() for server in windowed) and time.monotonic() < end:
        rounds.append(jobs.bench.alternate(*map(in_turn, sides)))
    pairs = range(jobs.bench.pairs)
    return [[statistics.median(one[side][pair] for one in rounds) for pair in pairs] for side in range(len(sides))]


def with_pauses(jobs: Jobs, servers: Sequence[Server], times: Sequence[float]) -> list[float]:
    pauses = [jobs.info(server)["snapshots"][-1]["pause_ns"] / 1e9 for server in servers]
    return [step * (1 + pause / WINDOW_SECONDS) for step, pause in zip(times, pauses, strict=True)]


def launch_bound(bench: Bench) -> Iterator[Figure]:
    with Jobs(bench, 4, sys.executable, HERE / "training.py", "launch") as jobs:
        unrecorded, by_default = jobs.plain(bench.pairs), jobs.recorded(bench.pairs)
        in_production, by_cupti = jobs.recorded(bench.pairs, *PRODUCTION), jobs.recorded(bench.pairs, "--capture=cupti")
        plain, default, production, cupti = in_rounds(
            jobs, in_production, unrecorded, by_default, in_production, by_cupti
        )
        growth = steady_stretch(jobs, by_default[0])
        jobs.end()
        yield ratio("record a launch-bound step", default, plain, at_most=1.05)
        yield ratio("  with --capture cupti", cupti, plain)
        yield ratio("  with both time-outs, between snapshots", production, plain)
        yield ratio("  with a window and both time-outs", with_pauses(jobs, in_production, production), plain)
        yield growth("launch-bound")


def tensors(bench: Bench) -> Iterator[Figure]:
    """Steps with and without them take turns, with no pause. One process differs far less from itself than two do."""
    with Jobs(bench, 4, sys.executable, HERE / "training.py", "launch") as jobs:
        [server] = jobs.recorded(1)
        jobs.warm()
        rounds = [server.ask_all([1, -1] * TENSOR_STEPS) for _ in range(bench.pairs)]
    on, off = ([statistics.median(one[side::2]) for one in rounds] for side in (0, 1))
    yield ratio("tensors in a launch-bound step", on, off, at_most=1.02)


def generation(bench: Bench) -> Iterator[Figure]:
    with Jobs(bench, 4, sys.executable, HERE / "training.py", "generate") as jobs:
        unrecorded, in_production = jobs.plain(bench.pairs), jobs.recorded(bench.pairs, *PRODUCTION)
        plain, production = in_rounds(jobs, in_production, unrecorded, in_production)
        jobs.end()
        yield ratio("record generation, between snapshots", production, plain)
        name = "  with a window and both time-outs"
        yield ratio(name, with_pauses(jobs, in_production, production), plain, at_most=1.12)


def pinned(bench: Bench) -> Iterator[Figure]:
    for mode, most in ("sync", 50), ("slices", 50), ("write", None):
        with Jobs(bench, 4, bench.require("libexec/pinned"), 160, mode) as jobs:
            unrecorded, recorded = jobs.plain(1), jobs.recorded(1)
            first = recorded[0].ask()
            jobs.warm()
            times, plain = bench.alternate(in_turn(recorded), in_turn(unrecorded))
            detail = f"unrecorded {statistics.median(plain) * 1e6:.3g} µs; the first 200 take {first * 200:.3g} s"
            yield Figure(
                f"a small launch on 160 MiB pinned, {mode}", [t * 1e6 for t in times], "µs", most, detail=detail
            )


def empty_launches(bench: Bench) -> Iterator[Figure]:
    tool = empty_tool(bench)
    baselines: list[tuple[str, int, list[str]]] = [
        ("one stream", 1, []),
        ("8 threads", 8, [tool, "EMPTY_TOOL_ACTIVITY=1"]),
    ]
    for name, threads, environment in baselines:
        with Jobs(bench, threads + 2, bench.require("libexec/launches"), threads, LAUNCHES) as jobs:
            empty, recorded = jobs.plain(3, *environment), jobs.recorded(3)
            jobs.warm()
            yield bench.compare(f"record empty launches, {name}", in_turn(recorded), in_turn(empty), at_most=1.1)
            yield peak_memory(f"  {name}", recorded[0])


def uploads(bench: Bench) -> Iterator[Figure]:
    with Jobs(bench, os.cpu_count() or 1, sys.executable, HERE / "training.py", "upload") as jobs:
        plain, recorded = jobs.plain(1), jobs.recorded(1)
        jobs.warm(8)
        yield bench.compare("record uploads of 32 MiB a step", in_turn(recorded), in_turn(plain), at_most=1.1)
        yield peak_memory("  uploads", recorded[0])


def snapshots(bench: Bench) -> Iterator[Figure]:
    bench.require_gpu()
    flags = "--engine=gpu", "--window=2", "--snapshot-buffer=10G"
    for line in bench.run(bench.rewarp, "record", *flags, "--", bench.require("libexec/snapshot")).splitlines():
        name, *pauses = line.split()
        yield Figure(f"pause of a snapshot of 8 GiB, {name}", [float(pause) for pause in pauses], "ms")


BENCHMARKS: dict[str, Benchmark] = {
    "record_gpu_bound": gpu_bound,
    "record_launch_bound": launch_bound,
    "record_tensors": tensors,
    "record_generation": generation,
    "record_pinned": pinned,
    "record_empty_launches": empty_launches,
    "record_uploads": uploads,
    "snapshots": snapshots,
}

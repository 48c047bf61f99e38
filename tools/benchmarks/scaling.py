"""How time and memory grow with the length of a trace. The mock driver stands in for a GPU, so rewarp's share shows."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from measure import Bench, Benchmark, Figure, Word, memory_of

SIZES = 1_000_000, 10_000_000
SOAK_SECONDS = 1800
COLLECTIVES = 1_000_000
RANKS = 1024
OPERATIONS_OF_RANK = 100_000


def mock_driver(bench: Bench) -> tuple[str, str]:
    return "env", f"LD_PRELOAD={bench.require('tests/libcuda.so.1')}"


def usage(bench: Bench, *words: Word) -> tuple[float, float]:
    """The processor seconds of all its processes, and the MiB of the largest."""
    command = [str(word) for word in (*mock_driver(bench), bench.rewarp, *words)]
    process = subprocess.Popen(command, cwd=bench.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}: status {process.returncode}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def scaling(bench: Bench) -> Iterator[Figure]:
    scenario = bench.require("tests/scenario")
    verbs: dict[str, list[Word]] = {
        "record": ["record", "-o", "{}.rwt", "--", scenario, "steady", "{}"],
        "info": ["info", "{}.rwt"],
        "replay": ["replay", "{}.rwt"],
        "race analysis": ["fuzz", "{}.rwt", "--strategy=recorded", "--out={}"],
    }
    for name, words in verbs.items():
        short, long = (usage(bench, *(str(word).replace("{}", str(size)) for word in words)) for size in SIZES)
        for what, unit, few, many in zip(("time", "memory"), ("s", "MiB"), short, long, strict=True):
            detail = f"{many:.4g} {unit} / {few:.4g} {unit}"
            yield Figure(f"{name}, {what}: 10 over 1 million operations", [many / few], detail=detail)


def soak(bench: Bench) -> Iterator[Figure]:
    """Each millisecond a new thread makes, uses and destroys a stream, an event and two allocations."""
    flags = "-o", "soak.rwt", "--window=10", "--hang-timeout=60", "--idle-timeout=60"
    words = (
        *mock_driver(bench),
        bench.rewarp,
        "record",
        *flags,
        "--",
        bench.require("tests/scenario"),
        "soaks",
        SOAK_SECONDS,
    )
    process = subprocess.Popen([str(word) for word in words], cwd=bench.folder, stderr=subprocess.DEVNULL)
    time.sleep(1)
    job = bench.job_of(process.pid)
    samples: list[tuple[float, float, float]] = []
    while process.poll() is None:
        with suppress(OSError, IndexError):  # the window moves on, and in the end the job does
            disk = sum(path.stat().st_size for path in bench.folder.iterdir()) / 2**20
            samples.append((memory_of(job, "RssAnon"), memory_of(process.pid, "RssAnon"), disk))
        time.sleep(0.7)
    if process.returncode != 0:
        raise RuntimeError(f"the soak ended with status {process.returncode}")
    bench.run(*mock_driver(bench), bench.rewarp, "replay", "soak.rwt")
    sixth = len(samples) // 6
    for name, values in zip(
        ("the job's memory", "the supervisor's memory", "disk"), zip(*samples, strict=True), strict=True
    ):
        early, late = statistics.mean(values[sixth : 2 * sixth]), statistics.mean(values[-sixth:])
        detail = f"{late:.4g} MiB / {early:.4g} MiB; at most {max(values):.4g}"
        yield Figure(f"soak, {name}: late over early", [late / early], at_most=1.1, detail=detail)


def record_collectives(bench: Bench) -> Iterator[Figure]:
    """The mock's all-reduce does nothing, so all of its time is the recorder's."""
    program = bench.require("tests/scenario"), "nccl_many", COLLECTIVES

    def nanoseconds(*recorder: Word) -> Callable[[], float]:
        return lambda: float(bench.run(*mock_driver(bench), *recorder, *program))

    for name, flags in (("", ()), (", window and watchdog", ("--window=60", "--hang-timeout=60"))):
        recorded, plain = bench.alternate(nanoseconds(bench.rewarp, "record", "-o", "t.rwt", *flags), nanoseconds())
        added = [(with_it - without) / 1000 for with_it, without in zip(recorded, plain, strict=True)]
        yield Figure(f"record a collective{name}", added, "µs", at_most=3)
    nanoseconds(bench.rewarp, "record", "-o", "t.rwt")()
    yield Figure(
        "trace growth: a collective", [(bench.folder / "t.rwt").stat().st_size / COLLECTIVES], "bytes", at_most=32
    )


def report_ranks(bench: Bench) -> Iterator[Figure]:
    """All operations are collectives, which is the worst case."""
    program = bench.require("tests/scenario"), "nccl_many", OPERATIONS_OF_RANK
    bench.run(*mock_driver(bench), bench.rewarp, "record", "-o", "t.rwt", *program)
    (bench.folder / "job").mkdir()
    bench.run(bench.require("libexec/many_ranks"), "t.rwt", "job", RANKS)
    began = time.perf_counter()
    seconds, mebibytes = usage(bench, "report", "job", "-o", "report.txt")
    elapsed = time.perf_counter() - began
    if f"rank {RANKS - 1} never came" not in (bench.folder / "report.txt").read_text():
        raise RuntimeError("the report does not name the rank")
    name = f"report on {RANKS} ranks of {OPERATIONS_OF_RANK} operations"
    yield Figure(name, [elapsed], "s", at_most=60, detail=f"{seconds:.4g} s of processor time")
    yield Figure(f"{name}, memory", [mebibytes], "MiB", at_most=2048)


BENCHMARKS: dict[str, Benchmark] = {
    "scaling": scaling,
    "soak": soak,
    "record_collectives": record_collectives,
    "report_ranks": report_ranks,
}

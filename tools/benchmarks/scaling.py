"""How time and memory grow with the length of a trace. The mock driver stands in for a GPU, so rewarp's share shows."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

from measure import Bench, Benchmark, Figure, Word, memory_of

SIZES = 1_000_000, 10_000_000
SOAK_SECONDS = 1800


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


BENCHMARKS: dict[str, Benchmark] = {"scaling": scaling, "soak": soak}

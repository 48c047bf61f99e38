"""How time and memory grow with the length of a trace. The mock driver stands in for a GPU, so rewarp's share shows."""

import os
import subprocess
from collections.abc import Iterator

from measure import Bench, Benchmark, Figure, Word

SIZES = 1_000_000, 10_000_000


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


BENCHMARKS: dict[str, Benchmark] = {"scaling": scaling}

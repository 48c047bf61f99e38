"""Replay, fuzzing, races and checks of four steps of a transformer on a GPU, beside running its script again."""

import json
import shutil
import sys
import time
from collections.abc import Iterator

from measure import ROOT, Bench, Benchmark, Figure, Server, Skipped, ratio

SCRIPT = sys.executable, ROOT / "tests/gpu/workloads/transformer.py"
FEW_RUNS, MANY_RUNS = 8, 136
LONGEST_SANITIZER, TIMED_OUT = 120, 124


def record(bench: Bench) -> str:
    bench.require_gpu()
    bench.run(bench.rewarp, "record", "-o", "steps.rwt", "--", *SCRIPT)
    return "steps.rwt"


def seconds_of_fuzz_run(bench: Bench, trace: str) -> float:
    """What a longer campaign takes more, for each run that it makes more."""
    taken = []
    for runs in FEW_RUNS, MANY_RUNS:
        shutil.rmtree(bench.folder / "rewarp-out", ignore_errors=True)
        began = time.perf_counter()
        result = json.loads(bench.run(bench.rewarp, "fuzz", trace, "--levels=streams", f"--runs={runs}", "--json"))
        taken.append((time.perf_counter() - began, result["runs"]))
    return float((taken[1][0] - taken[0][0]) / (taken[1][1] - taken[0][1]))


def replay_and_fuzz(bench: Bench) -> Iterator[Figure]:
    trace = record(bench)
    replay, script, fuzz = bench.alternate(
        lambda: bench.seconds(bench.rewarp, "replay", trace),
        lambda: bench.seconds(*SCRIPT),
        lambda: seconds_of_fuzz_run(bench, trace),
    )
    yield ratio("script over replay, whole process", script, replay, at_least=5)
    yield ratio("script over a stream-level fuzz run", script, fuzz, at_least=150)


def race_analysis(bench: Bench) -> Iterator[Figure]:
    with Server(bench, bench.require("libexec/warm_runs"), record(bench)) as runs:
        firsts = []

        def warm(kind: str) -> float:
            """The first of its kind loads or patches the code."""
            first = runs.ask(kind)
            if kind == "races":
                firsts.append(first)
            return runs.ask(kind)

        yield bench.compare("race analysis over warm replay", lambda: warm("races"), lambda: warm("plain"), at_most=5)
        yield Figure("  with patching the code", firsts, "s")


def value_checks(bench: Bench) -> Iterator[Figure]:
    trace = record(bench)
    with Server(bench, bench.require("libexec/warm_runs"), trace) as runs:

        def warm(kind: str) -> float:
            """The first of its kind loads or patches the code."""
            runs.ask(kind)
            return runs.ask(kind)

        yield bench.compare("check over warm replay", lambda: warm("check"), lambda: warm("plain"), at_most=10)
    yield Figure("  the whole process", [bench.seconds(bench.rewarp, "check", trace)], "s")
    yield from sanitized(bench, "memcheck", "initcheck")


def sanitized(bench: Bench, *tools: str) -> Iterator[Figure]:
    bench.require_gpu()
    if not shutil.which("compute-sanitizer"):
        raise Skipped("needs compute-sanitizer")
    plain = bench.seconds(*SCRIPT)
    for tool in tools:
        checked = bench.seconds(
            "timeout", LONGEST_SANITIZER, "compute-sanitizer", f"--tool={tool}", *SCRIPT, statuses=(0, TIMED_OUT)
        )
        ending = ", until stopped" if checked >= LONGEST_SANITIZER else ""
        yield ratio(f"compute-sanitizer {tool} over the script{ending}", [checked], [plain])


BENCHMARKS: dict[str, Benchmark] = {
    "replay": replay_and_fuzz,
    "race_analysis": race_analysis,
    "check": value_checks,
    "racecheck": lambda bench: sanitized(bench, "racecheck"),
}

"""The verbs that run traces. Their keywords are the command's flags, and `flags` takes any further ones as text."""

import os
from collections.abc import Sequence
from typing import Literal

from rewarp.command import Engine, PathLike, as_operand, flags_of, result_from
from rewarp.recording import Recording
from rewarp.results import Result

# One trace, a folder with those of a job, or several.
Traces = PathLike | Recording | Sequence[PathLike]
Check = Literal["uninitialised", "bounds", "lifetime", "undefined", "nan", "volatile", "none"]
Level = Literal["threads", "streams", "blocks", "warps", "lanes"]


def _operands_of(traces: Traces) -> list[str]:
    if isinstance(traces, Recording):
        return [as_operand(trace) for trace in (traces.trace, *traces.traces[1:])]
    return [as_operand(traces)] if isinstance(traces, str | os.PathLike) else list(map(as_operand, traces))


def replay(
    traces: Traces,
    *,
    schedule: PathLike | None = None,
    seed: int | None = None,
    runs: int | None = None,
    engine: Engine | None = None,
    suppressions: PathLike | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    flags: Sequence[str] = (),
) -> Result:
    """Runs in the recorded order, a saved one or one that the seed draws, and compares the outputs."""
    order = flags_of(schedule=schedule, seed=seed, runs=runs)
    shared = flags_of(engine=engine, suppressions=suppressions, baseline=baseline, out=out)
    return result_from(["replay", *_operands_of(traces), *order, *shared, *flags])


def fuzz(
    traces: Traces,
    *,
    runs: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    levels: Sequence[Level] | None = None,
    checks: Sequence[Check] | None = None,
    kernels: Sequence[str] | None = None,
    jobs: int | None = None,
    engine: Engine | None = None,
    suppressions: PathLike | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    flags: Sequence[str] = (),
) -> Result:
    """Looks for races and hangs by trying other orders."""
    search = flags_of(runs=runs, time=time, seed=seed, levels=levels, checks=checks, kernels=kernels, jobs=jobs)
    shared = flags_of(engine=engine, suppressions=suppressions, baseline=baseline, out=out)
    return result_from(["fuzz", *_operands_of(traces), *search, *shared, *flags])


def check(
    traces: Traces,
    *,
    checks: Sequence[Check] | None = None,
    kernels: Sequence[str] | None = None,
    engine: Engine | None = None,
    suppressions: PathLike | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    flags: Sequence[str] = (),
) -> Result:
    """Looks for uninitialised values, overruns and uses after a free; with `checks=["nan"]`, for what made a NaN."""
    shared = flags_of(engine=engine, suppressions=suppressions, baseline=baseline, out=out)
    return result_from(["check", *_operands_of(traces), *flags_of(checks=checks, kernels=kernels), *shared, *flags])


def diff(
    first: PathLike | Recording,
    second: PathLike | Recording,
    *,
    engine: Engine | None = None,
    suppressions: PathLike | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    flags: Sequence[str] = (),
) -> Result:
    """Finds the first operation at which two recordings part."""
    shared = flags_of(engine=engine, suppressions=suppressions, baseline=baseline, out=out)
    return result_from(["diff", *_operands_of(first), *_operands_of(second), *shared, *flags])

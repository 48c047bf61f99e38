"""The plugin's flags."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from rewarp.command import flags_of


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("rewarp", "finding CUDA races and hangs").addoption
    add("--rewarp", action="store_true", help="record and fuzz each test that uses CUDA, and fail it with any finding")
    add("--rewarp-runs", type=int, metavar="N", help="schedules to try for each test [50]")
    add("--rewarp-time", type=float, metavar="SECONDS", help="how long to fuzz each test at most")
    add("--rewarp-baseline", metavar="FILE", help="known findings, which fail no test; `rewarp baseline` writes it")
    add("--rewarp-suppressions", metavar="FILE", help="patterns of findings to leave out")
    add("--rewarp-strict", action="store_true", help="also fail a test whose trace could not be fuzzed to its end")
    add("--rewarp-out", metavar="DIR", default="rewarp-out", help="gets a folder for each test [rewarp-out]")
    add("--rewarp-keep", choices=("all", "failed"), default="all", help="which tests' traces to keep [all]")
    add("--rewarp-engine", choices=("gpu", "cpu"), help="what runs the tests and traces [gpu where there is one]")
    add("--rewarp-record", metavar="FLAGS", default="", help="further flags for `rewarp record`")
    add("--rewarp-fuzz", metavar="FLAGS", default="", help="further flags for `rewarp fuzz`")


@dataclass(frozen=True)
class Options:
    out: Path
    keeps_passed: bool
    is_strict: bool
    record_flags: list[str]
    fuzz_flags: list[str]


def options_of(config: pytest.Config) -> Options:
    given = config.option

    def file_named(name: str | None) -> Path | None:
        if name is not None and not (config.invocation_params.dir / name).is_file():
            raise pytest.UsageError(f"--rewarp: there is no file {name}")
        return None if name is None else config.invocation_params.dir / name

    def words_of(flags: str) -> list[str]:
        try:
            return shlex.split(flags)
        except ValueError as error:
            raise pytest.UsageError(f"--rewarp: cannot read the flags {flags!r}: {error}") from error

    fuzz_flags = flags_of(
        runs=given.rewarp_runs,
        time=given.rewarp_time,
        baseline=file_named(given.rewarp_baseline),
        suppressions=file_named(given.rewarp_suppressions),
        engine=given.rewarp_engine,
    )
    return Options(
        out=config.invocation_params.dir / given.rewarp_out,
        keeps_passed=given.rewarp_keep == "all",
        is_strict=given.rewarp_strict,
        record_flags=[*flags_of(engine=given.rewarp_engine), *words_of(given.rewarp_record)],
        fuzz_flags=[*fuzz_flags, *words_of(given.rewarp_fuzz)],
    )

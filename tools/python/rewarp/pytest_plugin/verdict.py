"""Fuzzes a test's traces, and writes what came of it into the test's reports."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from rewarp.command import CannotRunError, RewarpError, Status, as_operand, result_from
from rewarp.results import Result


@dataclass
class Verdict:
    """Plain values, so that it travels in a report from one of xdist's processes."""

    trace: str
    findings: list[str] = field(default_factory=list)
    known: int = 0
    unused_suppressions: list[str] | None = None
    unchecked_because: str | None = None


def _verdict_on(trace: str, result: Result) -> Verdict:
    unused = [f"line {entry['line']}: {entry['entry']}" for entry in result.json.get("unused_suppressions", [])]
    return Verdict(trace, list(map(str, result.findings)), len(result.known_findings), unused)


def fuzz_test(traces: list[Path], flags: list[str], environment: dict[str, str]) -> Verdict:
    # So the command that shows a finding again also works where the folder is copied to.
    traces = [trace.relative_to(Path.cwd()) if trace.is_relative_to(Path.cwd()) else trace for trace in traces]
    try:
        result = result_from(["fuzz", *map(as_operand, traces), f"--out={traces[0].parent}", *flags], environment)
        return _verdict_on(str(traces[0]), result)
    except CannotRunError as error:
        return Verdict(str(traces[0]), unchecked_because=str(error))
    except RewarpError as error:
        # Such as a bad flag or baseline, which would be the same for every test.
        if error.status == Status.USAGE or (error.status == Status.BAD_FILE and traces[0].name not in _cause(error)):
            pytest.exit(_cause(error), pytest.ExitCode.USAGE_ERROR)
        return Verdict(str(traces[0]), unchecked_because=_cause(error))


def _cause(error: RewarpError) -> str:
    """Progress comes before it."""
    return "rewarp: " + str(error).rpartition("rewarp: ")[2]


def fail_test(report: pytest.TestReport, verdict: Verdict) -> None:
    causes = verdict.findings or [f"not checked: {verdict.unchecked_because}"]
    text = "\n".join([*causes, f"the trace: {verdict.trace}"])
    if hasattr(report, "wasxfail") or str(report.longrepr).startswith("[XPASS(strict)]"):
        report.outcome = "skipped"
        vars(report).setdefault("wasxfail", str(report.longrepr).removeprefix("[XPASS(strict)] "))
        report.longrepr = text
    elif report.failed:
        report.sections.append(("rewarp", text))
    else:
        report.outcome = "failed"
        report.longrepr = text


def summary_of(verdicts: dict[str, Verdict], out: Path) -> list[str]:
    """`verdicts` is by test."""
    if not verdicts:
        return ["no test used CUDA, so nothing was fuzzed"]
    failed = sum(bool(verdict.findings) for verdict in verdicts.values())
    known = sum(verdict.known > 0 for verdict in verdicts.values())
    counts = [f"{len(verdicts)} {'test' if len(verdicts) == 1 else 'tests'} used CUDA", f"{failed} with findings"]
    if known > 0:
        counts.append(f"{known} with known findings")
    lines = [f"{', '.join(counts)}; see {out}"]
    for test, verdict in verdicts.items():
        if verdict.unchecked_because is not None:
            lines.append(f"NOT CHECKED {test}: {verdict.unchecked_because}")
    lists = [verdict.unused_suppressions for verdict in verdicts.values() if verdict.unused_suppressions is not None]
    for entry in lists[0] if lists else []:
        if all(entry in unused for unused in lists):
            lines.append(f"a suppression matched nothing in any test, at {entry}")
    return lines

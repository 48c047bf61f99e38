"""The pytest that the user started. It has each test run by a worker, and reports as if it had run it itself."""

import hashlib
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import pytest
from _pytest.terminal import TerminalReporter

from rewarp.command import Status
from rewarp.pytest_plugin.emulation import environment_without_emulator
from rewarp.pytest_plugin.options import options_of
from rewarp.pytest_plugin.recorded_process import RecordedProcess, TestRun
from rewarp.pytest_plugin.verdict import Verdict, fail_test, fuzz_test, summary_of

_LONGEST_NAME = 150


def _is_recorded(item: pytest.Item | None) -> bool:
    return item is not None and item.get_closest_marker("no_rewarp") is None


def _plain_name(nodeid: str) -> str:
    """tests/test_a.py::test_b[1] gives tests.test_a.test_b-1."""
    dotted = re.sub(r"\.py::|::|/", ".", nodeid).replace("[", "-").removesuffix("]")
    return re.sub(r"^[.-]+|[^\w.-]", "_", dotted, flags=re.ASCII)[:_LONGEST_NAME]


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = options_of(config)
        self._environment = environment_without_emulator()
        self._process: RecordedProcess | None = None
        self._name_counts: Counter[str] = Counter()
        self._verdicts: dict[str, Verdict] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._name_counts[_plain_name(item.nodeid)] += 1

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> bool | None:
        """pytest-timeout times a test in the worker. Here it would time the fuzzing too."""
        return _is_recorded(item) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not _is_recorded(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        run = self._run(item, nextitem if _is_recorded(nextitem) else None)
        for warning in run.warnings:
            recorded = {"warning_message": warning, "when": "runtest", "nodeid": item.nodeid, "location": None}
            item.ihook.pytest_warning_recorded.call_historic(kwargs=recorded)
        for report in run.reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        item.session._setupstate.teardown_exact(nextitem)  # of tests that ran here
        return True

    def _start(self, item: pytest.Item) -> RecordedProcess:
        return RecordedProcess(self._config, self._options, self._environment, item.path)

    def _run(self, item: pytest.Item, following: pytest.Item | None) -> TestRun:
        folder = self._folder_of(item)
        _remove_results(folder)
        process = self._process = self._process or self._start(item)
        run = process.run(item, following)
        if not run.ends_worker and following is not None and following.path == item.path:
            return run
        status, output = process.finish()
        self._process = None
        traces = process.move_traces(folder)
        if not run.reports and not traces and status in (Status.USAGE, Status.RECORDER_FAILED):
            pytest.exit(f"rewarp cannot record the tests: {output.strip()}", pytest.ExitCode.USAGE_ERROR)
        if following is not None:
            self._process = self._start(following)  # it imports while this test is fuzzed
        if run.failure is not None:
            run.reports.append(_failure_of(item, f"{run.failure} (status {status})\n{output}"))
        if traces:
            self._fuzz(run, traces)
        return run

    def _fuzz(self, run: TestRun, traces: list[Path]) -> None:
        own = [report for report in run.reports if type(report) is pytest.TestReport]  # not those of subtests
        report = ([report for report in own if report.when == "call"] or own[:1])[-1]
        # A worker that did not expect a trace may hold earlier tests' work in it, which must not go unchecked.
        if report.skipped and not hasattr(report, "wasxfail") and run.ends_worker:
            _remove_results(traces[0].parent)
            return
        verdict = fuzz_test(traces, self._options.fuzz_flags, self._environment)
        report.rewarp = asdict(verdict)  # type: ignore[attr-defined]
        if verdict.findings or (self._options.is_strict and verdict.unchecked_because is not None):
            fail_test(report, verdict)
        elif report.failed:
            report.sections.append(("rewarp", f"no finding; the trace: {verdict.trace}"))
        elif not self._options.keeps_passed and verdict.unchecked_because is None:
            for trace in traces:
                trace.unlink()

    def _folder_of(self, item: pytest.Item) -> Path:
        name = _plain_name(item.nodeid)
        if self._name_counts[name] > 1:
            name += "-" + hashlib.sha1(item.nodeid.encode()).hexdigest()[:8]
        return self._options.out / name

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "rewarp"):
            self._verdicts[report.nodeid] = Verdict(**report.rewarp)

    def pytest_sessionfinish(self) -> None:
        if self._process is not None:
            self._process.abandon()
            self._process = None

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if not self._config.option.collectonly:
            terminalreporter.section("rewarp")
            for line in summary_of(self._verdicts, self._options.out):
                terminalreporter.line(line)


def _remove_results(folder: Path) -> None:
    """What an earlier run left would count as this one's. Anything else in the folder is the user's."""
    for pattern in ("*.rwt", "*.results", "*.json"):
        for file in folder.glob(pattern):
            file.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


def _failure_of(item: pytest.Item, text: str) -> pytest.TestReport:
    return pytest.TestReport(item.nodeid, item.location, dict.fromkeys(item.keywords, 1), "failed", text, "call")

"""The pytest under `rewarp record`. It collects one file, and runs those of its tests that the runner names."""

import ctypes
import os
import resource
import warnings
from pathlib import Path

import pytest
from _pytest.terminal import TerminalReporter

from rewarp.installation import tree
from rewarp.pytest_plugin.channel import Channel

# The flags of pytest and its plugins that speak of the whole run, and their values for "off".
_RUNNER_OPTIONS: dict[str, object] = {
    "xmlpath": None,
    "htmlpath": None,
    "report_log": None,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "cacheclear": False,
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "splits": None,
    "group": None,
}


def leave_reporting_to_runner(config: pytest.Config) -> None:
    for name, off in _RUNNER_OPTIONS.items():
        if hasattr(config.option, name):
            setattr(config.option, name, off)


def _has_recorded_operations() -> bool:
    for name in ("librewarp-inject.so", "emulation/librewarp-driver.so"):
        try:
            count = ctypes.CDLL(str(tree() / "lib/rewarp" / name), os.RTLD_NOLOAD).rewarpOperationCount
        except OSError:
            continue
        count.restype = ctypes.c_uint64
        return bool(count())
    return False


def _children() -> tuple[int, set[str]]:
    """Changes whenever a child is started: page faults count those that have ended."""
    living: set[str] = set()
    for listing in Path("/proc/self/task").glob("*/children"):
        try:
            living.update(listing.read_text().split())
        except OSError:  # the thread has ended
            continue
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt, living


class Worker:
    def __init__(self, config: pytest.Config, channel: Channel) -> None:
        self._config = config
        self._channel = channel
        self._children_before = _children()
        self._problems: list[str] = []
        orders = channel.receive() or {}
        config.args[:] = [orders["file"]]
        config.option.pyargs = False
        self._silence_terminal()

    def _silence_terminal(self) -> None:
        # Plugins expect a reporter, and with -s the tests' own output must get through.
        plugins = self._config.pluginmanager
        if plugins.has_plugin("terminalreporter"):
            nowhere = open(os.devnull, "w")  # noqa: SIM115
            self._config.add_cleanup(nowhere.close)
            plugins.unregister(name="terminalreporter")
            plugins.register(TerminalReporter(self._config, nowhere), "terminalreporter")

    def _may_have_trace(self) -> bool:
        return _has_recorded_operations() or _children() != self._children_before

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        self._children_before = _children()
        while request := self._channel.receive():
            item = items.get(request["test"])
            if item is None:
                self._channel.send(missing="\n".join(self._problems) or "its id differs from one process to the next")
                continue
            self._config.hook.pytest_runtest_protocol(item=item, nextitem=items.get(request["next"]))
            self._channel.send(may_have_trace=self._may_have_trace())
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        # This worker will end, so what wider fixtures do at their end belongs to this test.
        if self._may_have_trace():
            item.session._setupstate.teardown_exact(None)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._problems.append(report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._channel.send(report=self._config.hook.pytest_report_to_serializable(config=self._config, report=report))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            # Other classes may not exist in the runner.
            category = next(base for base in warning_message.category.__mro__ if base.__module__ == "builtins")
            parts = [str(warning_message.message), category.__name__]
            self._channel.send(warning=[*parts, warning_message.filename, warning_message.lineno])

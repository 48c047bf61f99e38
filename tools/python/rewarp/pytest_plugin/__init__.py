"""`pytest --rewarp`: records and fuzzes each test that uses CUDA. docs/test-suites.md is the manual.

A trace is of a whole process, and nobody knows beforehand which tests use CUDA. So the tests run in a worker, which is
another pytest under `rewarp record`, and that worker ends behind the first test that did use it. Its trace is then that
test's, with the fixtures that it needed, and tests without CUDA share a worker. The pytest that the user started only
collects, has the traces fuzzed, and reports.
"""

import os
from collections.abc import Generator

import pytest

from rewarp.pytest_plugin.channel import CHANNEL_VARIABLE, Channel
from rewarp.pytest_plugin.emulation import restart_with_emulated_driver
from rewarp.pytest_plugin.options import add_options
from rewarp.pytest_plugin.runner import Runner
from rewarp.pytest_plugin.worker import Worker, leave_reporting_to_runner


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.rewarp and CHANNEL_VARIABLE not in os.environ:
        restart_with_emulated_driver(early_config)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    if config.option.rewarp and CHANNEL_VARIABLE in os.environ:
        leave_reporting_to_runner(config)
    yield


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "no_rewarp: with --rewarp, run this test as usual, neither recorded nor fuzzed")
    if not config.option.rewarp:
        return
    channel = Channel.inherited()
    config.pluginmanager.register(Worker(config, channel) if channel else Runner(config))

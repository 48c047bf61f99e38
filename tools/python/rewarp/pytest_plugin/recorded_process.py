"""The runner's side of one worker: starting it under `rewarp record`, running tests in it, and ending it."""

import builtins
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from rewarp.installation import executable, with_nvidia_wheels
from rewarp.pytest_plugin.channel import CHANNEL_VARIABLE, Channel
from rewarp.pytest_plugin.options import Options
from rewarp.results import Json

_TRACE_STEM = "worker"
# As it is before pytest adds the folders of conftest files and tests. `python -m pytest` has another than `pytest`.
_SEARCH_PATH = list(sys.path)


@dataclass
class TestRun:
    reports: list[pytest.TestReport] = field(default_factory=list)
    warnings: list["warnings.WarningMessage"] = field(default_factory=list)
    ends_worker: bool = True
    failure: str | None = "the process that ran this test ended in the middle of it"


class RecordedProcess:
    def __init__(self, config: pytest.Config, options: Options, environment: dict[str, str], file: Path) -> None:
        self.file = file
        self._config = config
        options.out.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(prefix=".recording-", dir=options.out))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        record = [str(executable()), "record", f"--output={self._folder / _TRACE_STEM}.rwt", *options.record_flags]
        # A worker empties its folder for tmp_path, so each has its own.
        temporary = tempfile.mkdtemp(prefix="rewarp-", dir=config._tmp_path_factory.getbasetemp())  # type: ignore[attr-defined]
        arguments = list(config.invocation_params.args)
        end_of_flags = arguments.index("--") if "--" in arguments else len(arguments)
        arguments.insert(end_of_flags, f"--basetemp={temporary}")
        if getattr(config.option, "cov_source", None):
            arguments.insert(end_of_flags, "--cov-append")
        start = f"import sys; sys.path[:] = {_SEARCH_PATH!r}; import pytest; sys.exit(pytest.main(sys.argv[1:]))"
        output = None if config.option.capture == "no" else self._log
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*record, "--", sys.executable, "-c", start, *arguments],
                cwd=config.invocation_params.dir,
                env={**with_nvidia_wheels(environment), CHANNEL_VARIABLE: str(theirs.fileno())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )
        self._channel = Channel(ours)
        self._channel.send(file=file)

    def run(self, item: pytest.Item, following: pytest.Item | None) -> TestRun:
        run = TestRun()
        self._channel.send(test=item.nodeid, next=following and following.nodeid)
        while message := self._channel.receive():
            if "report" in message:
                run.reports.append(self._report_of(message["report"]))
            elif "warning" in message:
                text, category, file, line = message["warning"]
                run.warnings.append(warnings.WarningMessage(text, getattr(builtins, category), file, line))
            elif "missing" in message:
                run.failure = f"the recorded pytest did not collect this test: {message['missing']}"
                break
            else:
                run.ends_worker = message["may_have_trace"]
                run.failure = None
                break
        return run

    def _report_of(self, fields: Json) -> Any:
        # JSON has no tuples, and pytest tells the reason of a skip from other text by its being one.
        tuples = {name: tuple(fields[name]) for name in ("location", "longrepr") if isinstance(fields[name], list)}
        pairs = {name: list(map(tuple, fields[name])) for name in ("sections", "user_properties")}
        return self._config.hook.pytest_report_from_serializable(config=self._config, data=fields | tuples | pairs)

    def finish(self) -> tuple[int, str]:
        """Waits until the traces are whole. Gives the status of `record`, and all that was printed."""
        self._channel.close()
        status = self._process.wait()
        with self._log:
            self._log.seek(0)
            return status, self._log.read().decode(errors="replace")

    def move_traces(self, folder: Path) -> list[Path]:
        """Names them after the folder."""
        traces = []
        for trace in sorted(self._folder.glob("*.rwt"), key=lambda path: (len(path.name), path)):
            folder.mkdir(exist_ok=True)
            traces.append(trace.rename(folder / trace.name.replace(_TRACE_STEM, folder.name, 1)))
        shutil.rmtree(self._folder)
        return traces

    def abandon(self) -> None:
        """For one that is idle, or was interrupted."""
        self._process.send_signal(signal.SIGTERM)
        self.finish()
        shutil.rmtree(self._folder)

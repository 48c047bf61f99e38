"""Runs the rewarp command, and turns its failures into exceptions."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Literal

from rewarp.installation import executable, with_nvidia_wheels
from rewarp.results import Result, result_of

PathLike = str | os.PathLike[str]
Engine = Literal["gpu", "cpu"]


class Status(IntEnum):
    CLEAN = 0
    FINDING = 1
    USAGE = 2
    BAD_FILE = 3
    CANNOT_RUN = 4
    RECORDER_FAILED = 125


class RewarpError(Exception):
    """The command failed. `status` is its exit status, or -N if signal N ended it."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class CannotRunError(RewarpError):
    """Nothing was found, but not all of the trace could run. `result` says how far it came, if it started."""

    result: Result | None = None


def flags_of(**options: object) -> list[str]:
    """`runs=5` gives `--runs=5`, and a list is joined with commas. None gives nothing."""
    flags = []
    for name, value in options.items():
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif isinstance(value, list | tuple):
            value = ",".join(value)
        if value is not None:
            flags.append(f"--{name.replace('_', '-')}={value}")
    return flags


def as_operand(path: PathLike) -> str:
    """A file's name may begin like a flag."""
    name = os.fspath(path)
    return f"./{name}" if name.startswith("-") else name


def _run(
    arguments: Sequence[str], cwd: PathLike | None = None, env: Mapping[str, str] = os.environ
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [executable(), *arguments],
        cwd=cwd,
        env=with_nvidia_wheels(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def _error_of(done: subprocess.CompletedProcess[str]) -> RewarpError:
    kind = CannotRunError if done.returncode == Status.CANNOT_RUN else RewarpError
    return kind(done.stderr.strip() or f"rewarp ended with status {done.returncode}", done.returncode)


def output_of(arguments: Sequence[str], cwd: PathLike | None = None) -> str:
    done = _run(arguments, cwd)
    if done.returncode != Status.CLEAN:
        raise _error_of(done)
    return done.stdout


def result_from(arguments: Sequence[str], env: Mapping[str, str] = os.environ) -> Result:
    done = _run([*arguments, "--json"], env=env)
    if done.returncode in (Status.CLEAN, Status.FINDING):
        return result_of(json.loads(done.stdout))
    error = _error_of(done)
    if isinstance(error, CannotRunError) and done.stdout:
        result = result_of(json.loads(done.stdout))
        error = CannotRunError(result.stopped or str(error), error.status)
        error.result = result
    raise error

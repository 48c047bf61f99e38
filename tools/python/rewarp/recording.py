"""`rewarp record`."""

import glob
import os
import re
import socket
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rewarp.command import Engine, PathLike, RewarpError, Status, flags_of
from rewarp.installation import executable, with_nvidia_wheels
from rewarp.trace import Trace


@dataclass(frozen=True)
class Recording:
    """`returncode` is the program's own, or 124 if it hung. There is a trace for each process that used CUDA."""

    returncode: int
    traces: tuple[Trace, ...]
    stdout: str | None = field(repr=False)
    stderr: str | None = field(repr=False)

    @property
    def trace(self) -> Trace:
        """That of the first process, or of the lowest rank."""
        if not self.traces:
            raise RewarpError("the program did not use CUDA, so there is no trace", Status.USAGE)
        return self.traces[0]


def _traces_named_after(output: Path) -> dict[Path, tuple[int, int]]:
    """With what changes when one is written anew. docs/processes.md has the names."""
    stem = output.name.removesuffix(".rwt")
    host = re.sub(r"[^A-Za-z0-9.-]", "_", socket.gethostname())
    others = sorted(output.parent.glob(f"{glob.escape(stem)}.{host}.*.rwt"), key=lambda path: (len(path.name), path))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in [output, *others] if path.is_file()}


def record(
    command: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    engine: Engine | None = None,
    hang_timeout: float | None = None,
    window: float | None = None,
    flags: Sequence[str] = (),
    cwd: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    capture_output: bool = False,
) -> Recording:
    """Runs a program, with no shell, and writes its traces. `output` is PROGRAM.rwt by default, whatever `cwd` is.

    A program that fails is no error: its trace is what one wants. `cwd`, `env` and `capture_output` are those of
    `subprocess.run`, and `flags` are any further ones of `rewarp record`.
    """
    words = [os.fspath(command)] if isinstance(command, str | os.PathLike) else [os.fspath(word) for word in command]
    if not words:
        raise ValueError("the command is empty")
    path = Path(output if output is not None else f"{Path(words[0]).name}.rwt").absolute()
    options = flags_of(output=path, engine=engine, hang_timeout=hang_timeout, window=window)
    before = _traces_named_after(path)
    done = subprocess.run(
        [executable(), "record", *options, *flags, "--", *words],
        cwd=cwd,
        env=with_nvidia_wheels(os.environ if env is None else env),
        capture_output=capture_output,
        encoding="utf-8",
        errors="replace",
    )
    traces = tuple(Trace(name) for name, version in _traces_named_after(path).items() if before.get(name) != version)
    if done.returncode != Status.CLEAN and not traces:
        said = done.stderr.strip() if capture_output else "standard error says why"
        raise RewarpError(f"{words[0]} was not recorded, with status {done.returncode}: {said}", done.returncode)
    return Recording(done.returncode, traces, done.stdout, done.stderr)

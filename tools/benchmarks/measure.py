"""What the benchmarks share: running commands, alternating pairs, and a figure with its spread."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

Word = str | int | float | Path


class Skipped(Exception):
    """This machine lacks what the benchmark needs."""


@dataclass
class Figure:
    name: str
    values: Sequence[float]
    unit: str = "×"
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    def row(self) -> str:
        median = statistics.median(self.values)
        figure = f"{median:.4g} {self.unit}"
        if len(self.values) > 1:
            figure += f" ({min(self.values):.4g} to {max(self.values):.4g}, n={len(self.values)})"
        verdict = ""
        if self.at_most is not None:
            verdict = f"{'met' if median <= self.at_most else 'MISSED'}: at most {self.at_most:g}"
        if self.at_least is not None:
            verdict = f"{'met' if median >= self.at_least else 'MISSED'}: at least {self.at_least:g}"
        return f"{self.name:52}{figure:40}{verdict:24}{self.detail}".rstrip()


def ratio(
    name: str,
    overs: Sequence[float],
    unders: Sequence[float],
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Figure:
    """Of times in seconds, pair by pair."""
    detail = f"{statistics.median(overs) * 1e3:.4g} ms / {statistics.median(unders) * 1e3:.4g} ms"
    return Figure(name, [a / b for a, b in zip(overs, unders, strict=True)], "×", at_most, at_least, detail)


def memory_of(pid: int, field: str) -> float:
    """In MiB. `field` names a line of the process's status."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


@dataclass
class Bench:
    """An installed or built rewarp, and an empty folder to work in."""

    tree: Path
    folder: Path
    pairs: int

    @property
    def rewarp(self) -> Path:
        return self.tree / "bin/rewarp"

    def run(self, *command: Word, statuses: Iterable[int] = (0,)) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(words, cwd=self.folder, errors="replace", capture_output=True, check=False)
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(words)}: status {done.returncode}: {done.stderr[-600:]}")
        return done.stdout

    def job_of(self, supervisor: int) -> int:
        """Its other child only watches for signals."""
        return int(self.run("pgrep", "--oldest", "--parent", supervisor))

    def seconds(self, *command: Word, statuses: Iterable[int] = (0,)) -> float:
        began = time.perf_counter()
        self.run(*command, statuses=statuses)
        return time.perf_counter() - began

    def compare(
        self,
        name: str,
        over: Callable[[], float],
        under: Callable[[], float],
        *,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> Figure:
        return ratio(name, *self.alternate(over, under), at_most=at_most, at_least=at_least)

    def alternate(self, *sides: Callable[[], float]) -> list[list[float]]:
        """Each side's times. They take turns to go first, so that drift cancels."""
        times: list[list[float]] = [[] for _ in sides]
        for pair in range(self.pairs):
            for side, own in list(zip(sides, times, strict=True))[:: -1 if pair % 2 else 1]:
                own.append(side())
        return times

    def require_gpu(self) -> None:
        if not Path("/dev/nvidiactl").exists():
            raise Skipped("needs a GPU")

    def require(self, path: str) -> Path:
        if not (self.tree / path).exists():
            raise Skipped(f"needs {path} of a build folder")
        return self.tree / path


class Server:
    """A program that answers each line with the seconds that some work took. It starts once, and so is timed warm."""

    def __init__(self, bench: Bench, *command: Word) -> None:
        self.words = [str(word) for word in command]
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            self.words, cwd=bench.folder, text=True, bufsize=1, stdin=pipe, stdout=pipe, stderr=self.log
        )

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, line: Word = "") -> float:
        return self.ask_all([line])[0]

    def ask_all(self, lines: Sequence[Word]) -> list[float]:
        """It goes from one to the next without waiting."""
        assert self.process.stdin
        print(*lines, sep="\n", file=self.process.stdin)
        return [self.answer() for _ in lines]

    def answer(self) -> float:
        assert self.process.stdout
        if answer := self.process.stdout.readline():
            return float(answer)
        self.log.seek(0)
        raise RuntimeError(f"{' '.join(self.words)} ended: {self.log.read()[-600:]}")

    def hang_up(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        self.process.wait()


Benchmark = Callable[[Bench], Iterable[Figure]]

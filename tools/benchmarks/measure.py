"""What the benchmarks share: running commands, alternating pairs, and a figure with its spread."""

import statistics
import subprocess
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
        done = subprocess.run(words, cwd=self.folder, text=True, capture_output=True, check=False)
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(words)}: status {done.returncode}: {done.stderr[-600:]}")
        return done.stdout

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
        """Divides one time, in seconds, by the other. They take turns to go first, so that drift cancels."""
        overs, unders = [], []
        for pair in range(self.pairs):
            if pair % 2 == 0:
                overs.append(over())
                unders.append(under())
            else:
                unders.append(under())
                overs.append(over())
        ratios = [a / b for a, b in zip(overs, unders, strict=True)]
        detail = f"{statistics.median(overs) * 1e3:.4g} ms / {statistics.median(unders) * 1e3:.4g} ms"
        return Figure(name, ratios, at_most=at_most, at_least=at_least, detail=detail)


Benchmark = Callable[[Bench], Iterable[Figure]]

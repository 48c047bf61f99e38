"""How long the debugger and the reports take on large traces, which the mock driver records."""

import shutil
import sys
from collections.abc import Iterator

from measure import ROOT, Bench, Benchmark, Figure, Skipped, Word
from scaling import mock_driver


def record(bench: Bench, *scenario: Word) -> None:
    bench.run(
        *mock_driver(bench), bench.rewarp, "record", "-o", "t.rwt", "--", bench.require("tests/scenario"), *scenario
    )


def timed(bench: Bench, name: str, *words: Word) -> Figure:
    return Figure(name, bench.alternate(lambda: bench.seconds(bench.rewarp, *words))[0], "s")


def debugger(bench: Bench) -> Iterator[Figure]:
    record(bench, "modules", 100)
    debug = "debug", "t.rwt", "--engine=cpu", "--batch"
    yield timed(bench, "debugger on 100 MB of PTX: start", *debug)
    yield timed(bench, "  first stop in a kernel", *debug, "-ex", "break flip", "-ex", "run")


def reports(bench: Bench) -> Iterator[Figure]:
    if not shutil.which("chromium"):
        raise Skipped("needs chromium")
    record(bench, "markup", 1_000_000)
    bench.run(*mock_driver(bench), bench.rewarp, "fuzz", "t.rwt", "--runs=2", statuses=[1])
    for name, file, words in (
        ("HTML report", "page.html", ["report", "rewarp-out", "--format=html"]),
        ("Perfetto export", "timeline.json", ["export", "t.rwt"]),
    ):
        figure = timed(bench, f"{name} of a million launches", *words, "-o", file)
        figure.detail = f"{(bench.folder / file).stat().st_size / 2**20:.1f} MiB"
        yield figure
    for line in bench.run(sys.executable, "-B", ROOT / "tests/end_to_end/time_page.py", "page.html").splitlines():
        name, times = line.split(":")
        yield Figure(f"  {name}", [float(one) for one in times.split()], "ms")


BENCHMARKS: dict[str, Benchmark] = {"debugger": debugger, "reports": reports}

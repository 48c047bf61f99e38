#!/usr/bin/env python3
"""Measures the figures of docs/performance.md. What this machine cannot run is skipped."""

import argparse
import re
import tempfile
from pathlib import Path

import cpu_engine
import recording
import replaying
import scaling
import viewing
from measure import Bench, Benchmark, Skipped

BENCHMARKS: dict[str, Benchmark] = recording.BENCHMARKS | replaying.BENCHMARKS | cpu_engine.BENCHMARKS
BENCHMARKS |= scaling.BENCHMARKS | viewing.BENCHMARKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the build folder, or an installed tree")
    parser.add_argument("--only", default="", metavar="REGEX", help=f"some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--pairs", type=int, default=7, help="how many ratios make a figure")
    options = parser.parse_args()
    names = [name for name in BENCHMARKS if re.search(options.only, name)]
    if not names:
        parser.error(f"no benchmark matches {options.only}")
    if options.pairs < 1:
        parser.error("--pairs must be 1 or more")

    for name in names:
        with tempfile.TemporaryDirectory(prefix="rewarp-") as folder:
            try:
                for figure in BENCHMARKS[name](Bench(options.tree.resolve(), Path(folder), options.pairs)):
                    print(figure.row(), flush=True)
            except Skipped as reason:
                print(f"{name:52}SKIPPED: {reason}", flush=True)


if __name__ == "__main__":
    main()

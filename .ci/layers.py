#!/usr/bin/env python3
"""Refuses an include that points up the tree or in a circle, and a source file in a folder that has no rank.

usage: layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

# What each folder holds, from the highest to the lowest. A file may include what stands lower, or in its own folder.
# Those joined by "|" are of one rank, and never include each other. "." ranks the folder's own files; without it, the
# folder may have none.
ORDER = {
    "": "tests tools recorder|replayer kernels driver format",
    "tools": "cli reports emulator benchmarks",
    "tools/cli": ". verbs dap debugger jobs fuzzing common",
    "tools/emulator": "cudart12 cudart|nccl driver",
    "tools/emulator/cudart": "api .",
    "tools/emulator/driver": "api .",
    "tools/emulator/nccl": "library .",
    "tools/benchmarks": ". cpu_kernels",
    "recorder": "frontends capture supervisor transport",
    "recorder/frontends": "inject hooks cupti nvtx pytorch python threads signals",
    "recorder/frontends/hooks": "preload .",
    "recorder/frontends/pytorch": "preload .",
    "recorder/capture": ". calls graphs collectives work snapshots code memory core",
    "replayer": "debug job trim diff fuzz values run analysis engines collectives simulator schedule core",
    "replayer/debug": ". symbols",
    "replayer/job": "sharing .",
    "replayer/engines": "gpu|cpu common",
    "replayer/simulator": "values . instructions decode checks machine ptx",
    "kernels": "instrumentation|gallery .",
    "kernels/gallery": "hangs|hopper|ranks|undefined|values .",
    "format": "model code container base",
}
SUFFIXES = {".h", ".cc", ".cu", ".cuh"}
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def rank(folder: str, member: str) -> int | None:
    ranks = ORDER.get(folder, ".").split()
    return next((place for place, names in enumerate(ranks) if member in names.split("|")), None)


def steps(path: str) -> list[tuple[str, str]]:
    """The way down to a file, as each folder and its member."""
    members = [*PurePosixPath(path).parent.parts, "."]
    if members[0] == "tests":  # they mirror the tree, and share their helpers freely
        members = ["tests"]
    return [("/".join(members[:depth]), member) for depth, member in enumerate(members)]


def points_down(source: str, header: str) -> bool:
    for (folder, own), (_, other) in zip(steps(source), steps(header), strict=False):
        if own != other:
            return (rank(folder, own) or 0) < (rank(folder, other) or 0)
    return True


def complaints(root: Path) -> Iterator[str]:
    folders = ORDER[""].replace("|", " ").split()
    sources = sorted(path for folder in folders for path in (root / folder).rglob("*") if path.suffix in SUFFIXES)
    graph: dict[str, list[str]] = {}
    for path in sources:
        source = path.relative_to(root).as_posix()
        for folder, member in steps(source):
            if rank(folder, member) is None:
                yield f"{source}: {folder}/{member} has no rank in .ci/layers.py"
        graph[source] = INCLUDE.findall(path.read_text(encoding="utf-8"))
        for header in graph[source]:
            if "../" in header or not (root / header).exists() and (path.parent / header).exists():
                yield f"{source}: name {header} from the root of the tree"
            elif (root / header).exists() and not points_down(source, header):
                yield f"{source}: {header} is not below it"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        yield "these include each other in a circle: " + ", ".join(circle.args[1][1:])


def main() -> int:
    found = list(complaints(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent))
    for complaint in found:
        print(complaint, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())

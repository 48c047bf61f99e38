#!/usr/bin/env python3
"""Fails if an installed tree asks for more than a system with glibc 2.28 has, or could shadow a program's libraries."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from elf import Elf, elf_files, read_elf

# What Red Hat 8 and Debian 10 have, and so what manylinux_2_28 promises.
NEWEST_VERSIONS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
C_RUNTIME = re.compile(r"ld-linux-x86-64\.so|lib(c|m|dl|rt|util|pthread|gcc_s)\.so")
CXX_RUNTIME = "libstdc++.so.6"
# Both NVIDIA's libraries and our emulation of them.
CUDA = re.compile(r"lib(cuda|cudart|cupti|nccl)\.so")


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    if family not in NEWEST_VERSIONS:
        return False
    if not re.fullmatch(r"[\d.]+", number):
        return family == "GLIBC"  # such as GLIBC_ABI_DT_RELR
    return tuple(map(int, number.split("."))) > NEWEST_VERSIONS[family]


def runs_inside_programs(file: Path) -> bool:
    return file.name.startswith("librewarp-") or file.parent.name == "emulation"


def complaints_about(file: Path, elf: Elf) -> Iterator[str]:
    yield from (f"needs {version}" for version in elf.needed_versions if is_too_new(version))
    yield from (f"looks for libraries in {folder}" for folder in elf.search_path if not folder.startswith("$ORIGIN"))
    folders = [Path(folder.replace("$ORIGIN", str(file.parent))) for folder in elf.search_path if "$ORIGIN" in folder]
    for library in elf.needed:
        if C_RUNTIME.match(library) or CUDA.match(library):
            continue
        if runs_inside_programs(file):
            yield f"would bring {library} into the recorded program"
        elif library != CXX_RUNTIME and not any((folder / library).exists() for folder in folders):
            yield f"needs {library}, which the tree lacks"


def complaints(tree: Path) -> list[str]:
    return [
        f"{file.relative_to(tree)} {complaint}"
        for file in elf_files(tree)
        for complaint in complaints_about(file, read_elf(file))
    ]


def require_portable(tree: Path) -> None:
    found = complaints(tree)
    if found:
        sys.exit("\n  ".join(["The tree is not fit for every system with glibc 2.28:", *found]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    require_portable(parser.parse_args().tree)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Copies the licence of each Debian package that a file comes from, with the standard texts that it refers to."""

import argparse
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

COMMON_LICENSES = Path("/usr/share/common-licenses")


def query(*words: str) -> str:
    return subprocess.run(["dpkg-query", *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def package_of(file: Path) -> str:
    # A package may know a file of /usr/lib by its older name in /lib.
    owners = query("--search", "*" + str(file.resolve()).removeprefix("/usr"))
    if not owners:
        sys.exit(f"{file} is from no Debian package, so its licence is unknown")
    return owners.split(":")[0]


def write_notice(folder: Path, package: str, files: list[str]) -> None:
    origin = query("--show", "--showformat=${Version}, built from ${source:Package} ${source:Version}\n", package)
    terms = Path("/usr/share/doc", package, "copyright").read_bytes()
    head = f"{', '.join(sorted(files))}\nFrom the package {package} {origin.splitlines()[0]}.\n\n"
    (folder / f"{package}.txt").write_bytes(head.encode() + terms)
    for name in set(re.findall(rb"common-licenses/([\w.-]*\w)", terms)):
        shutil.copyfile(COMMON_LICENSES / name.decode(), folder / name.decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    packages = defaultdict(list)
    for file in options.files:
        packages[package_of(file)].append(file.resolve().name)
    options.folder.mkdir(parents=True, exist_ok=True)
    for package, files in packages.items():
        write_notice(options.folder, package, files)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Copies the licence of each package that a file comes from, with the standard texts that it refers to."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

UNKNOWN = "unknown"


class Debian:
    COMMON_LICENSES = Path("/usr/share/common-licenses")

    @staticmethod
    def query(*words: str) -> str:
        command = ["dpkg-query", *words]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout

    def package_of(self, file: Path) -> str:
        if not shutil.which("dpkg-query"):
            return UNKNOWN
        # A package may know a file of /usr/lib by its older name in /lib.
        return self.query("--search", "*" + str(file).removeprefix("/usr")).split(":")[0] or UNKNOWN

    def origin(self, package: str) -> str:
        form = "--showformat=${Version}, built from ${source:Package} ${source:Version}\n"
        return f"the package {package} {self.query('--show', form, package).splitlines()[0]}"

    def terms(self, package: str) -> bytes:
        return Path("/usr/share/doc", package, "copyright").read_bytes()

    def standard_texts(self, package: str) -> dict[str, Path]:
        names = set(re.findall(rb"common-licenses/([\w.-]*\w)", self.terms(package)))
        return {name.decode(): self.COMMON_LICENSES / name.decode() for name in names}


class Conda:
    """An environment lists its packages' files. Their licences stay in the cache where they were unpacked."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix.resolve()
        records = (json.loads(file.read_bytes()) for file in prefix.glob("conda-meta/*.json"))
        self.records: dict[str, Any] = {record["name"]: record for record in records}

    def package_of(self, file: Path) -> str:
        name = str(file).removeprefix(f"{self.prefix}/")
        return next((package for package, record in self.records.items() if name in record["files"]), UNKNOWN)

    def origin(self, package: str) -> str:
        record = self.records[package]
        return f"conda-forge's package {package} {record['version']} {record['build']}, under {record['license']}"

    def texts(self, package: str) -> list[Path]:
        if "GCC-exception" in self.records[package]["license"]:
            return [self.prefix / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"]
        folder = Path(self.records[package]["extracted_package_dir"], "info/licenses")
        texts = sorted(path for path in folder.rglob("*") if path.is_file())
        if not texts:
            sys.exit(f"The licence of {package} is gone from {folder}. Remove {self.prefix}, and build again.")
        return texts

    def terms(self, package: str) -> bytes:
        return b"\n".join(text.read_bytes() for text in self.texts(package))

    def standard_texts(self, package: str) -> dict[str, Path]:
        # The LGPL and GCC's exception only add to the GPL, whose text comes with binutils.
        if "GPL-3" not in self.records[package]["license"]:
            return {}
        return {"GPL-3": next(text for text in self.texts("binutils") if text.name == "COPYING3")}


def write_notice(folder: Path, source: Debian | Conda, package: str, files: list[str]) -> None:
    head = f"{', '.join(sorted(files))}\nFrom {source.origin(package)}.\n\n"
    (folder / f"{package}.txt").write_bytes(head.encode() + source.terms(package))
    for name, text in source.standard_texts(package).items():
        shutil.copyfile(text, folder / name)


def write_warning(folder: Path, files: list[str]) -> None:
    warning = "These are from no Debian or conda package, so their licences are missing. Add them before passing it on."
    print(f"{warning}\n  {' '.join(files)}", file=sys.stderr)
    for file in files:
        (folder / f"{file}.missing.txt").write_text(f"{file}\n{warning}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conda", type=Path, metavar="PREFIX", help="the environment that the files are from")
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    source: Debian | Conda = Conda(options.conda) if options.conda else Debian()
    packages = defaultdict(list)
    for file in options.files:
        packages[source.package_of(file.resolve())].append(file.name)
    options.folder.mkdir(parents=True, exist_ok=True)
    if UNKNOWN in packages:
        write_warning(options.folder, packages.pop(UNKNOWN))
    for package, files in packages.items():
        write_notice(options.folder, source, package, files)


if __name__ == "__main__":
    main()

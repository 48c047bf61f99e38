"""What a tree's programs and libraries ask of the loader, as readelf shows it."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Elf:
    needed: list[str]
    search_path: list[str]
    needed_versions: list[str]  # such as GLIBC_2.14
    defined_versions: list[str]


def read_elf(file: Path) -> Elf:
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(file)]
    text = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    search_paths = re.findall(r"\((?:RPATH|RUNPATH)\).*?\[(.*)\]", text)
    return Elf(
        needed=re.findall(r"\(NEEDED\).*?\[(.*)\]", text),
        search_path=[folder for folders in search_paths for folder in folders.split(":")],
        needed_versions=re.findall(r"Name: (\S+) +Flags:", text),
        defined_versions=re.findall(r"Flags: none +Index: .* Name: (\S+)", text),
    )


def is_elf(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def elf_files(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink() and is_elf(path))

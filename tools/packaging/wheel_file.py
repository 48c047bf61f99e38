#!/usr/bin/env python3
"""Makes a wheel from a finished build: the Python package, with the installed tree inside it as rewarp/tree."""

import argparse
import base64
import csv
import hashlib
import os
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from elf import read_elf
from portability import require_portable
from wheel_metadata import version, write_dist_info

NVIDIA_LIBRARIES = ["lib/rewarp/libcupti.so.13", "libexec/rewarp/gallery/libcudart.so.13"]


def setting(build: Path, name: str) -> str:
    return str(re.findall(rf"^{name}:\w+=(.*)", (build / "CMakeCache.txt").read_text(encoding="utf-8"), re.M)[0])


def install(build: Path, package: Path) -> None:
    tree = package.with_name("tree")
    command = [setting(build, "CMAKE_COMMAND"), "--install", str(build), "--prefix", str(tree), "--strip"]
    subprocess.run(command, stdout=subprocess.DEVNULL, env={**os.environ, "DESTDIR": ""}, check=True)
    for library in NVIDIA_LIBRARIES:
        (tree / library).unlink()
    (tree / "lib/rewarp/python/rewarp").rename(package)
    tree.rename(package / "tree")


def write_forwarder(build: Path, forwarder: Path, library: Path) -> None:
    """An empty library that needs the real one. The loader looks for symbols in what a library needs, too."""
    link = [setting(build, "CMAKE_CXX_COMPILER"), "-shared", "-nostdlib", "-s", "-xc++", os.devnull, "-xnone"]
    if setting(build, "REWARP_PORTABLE") == "ON":
        link.append(f"-specs={build}/specs")
    with tempfile.TemporaryDirectory() as scratch:
        # Linking the real one would name it by its soname, which may be the forwarder's own file.
        stand_in = Path(scratch, library.name)
        subprocess.run([*link, f"-Wl,-soname,{library.name}", "-o", str(stand_in)], check=True)
        versions = Path(scratch, "versions.map")
        versions.write_text("".join(f"{name} {{}};" for name in read_elf(library).defined_versions) or "{};")
        flags = ["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed", str(stand_in), f"-Wl,--version-script={versions}"]
        subprocess.run([*link, *flags, "-o", str(forwarder)], check=True)


def replace_links(build: Path, folder: Path) -> None:
    """A wheel holds no links, and a copy of an emulated library would be loaded as a second one.

    So the library moves to the name by which it is preloaded, and each other name forwards to that. It cannot be the
    other way round: what a preloaded library needs comes after the program's own libraries, such as NVIDIA's.
    """
    targets = {link: link.resolve() for link in folder.iterdir() if link.is_symlink()}
    for target in set(targets.values()):
        links = [link for link in targets if targets[link] == target]
        [preloaded] = [link for link in links if link.name.startswith("librewarp-")]
        for link in links:
            link.unlink()
        target.rename(preloaded)
        for name in {target, *links} - {preloaded}:
            write_forwarder(build, name, preloaded)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def write_record(stage: Path, dist_info: Path) -> None:
    rows = []
    for file in files_in(stage):
        content = file.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.append([str(file.relative_to(stage)), f"sha256={digest}", str(len(content))])
    with (dist_info / "RECORD").open("w", encoding="utf-8", newline="") as record:
        csv.writer(record).writerows([*rows, [f"{dist_info.name}/RECORD", "", ""]])


def write_zip(stage: Path, wheel: Path) -> None:
    with zipfile.ZipFile(wheel, "w") as archive:
        for file in files_in(stage):
            if file.is_symlink():
                raise SystemExit(f"{file.relative_to(stage)} is a link, which a wheel cannot hold")
            entry = zipfile.ZipInfo(str(file.relative_to(stage)))
            entry.external_attr = (0o100755 if file.stat().st_mode & 0o100 else 0o100644) << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)


def make_wheel(build: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".wheel-", dir=folder) as scratch:
        stage = Path(scratch, "stage").resolve()
        tree = stage / "rewarp/tree"
        install(build, stage / "rewarp")
        tag = "py3-none-linux_x86_64"
        if setting(build, "REWARP_PORTABLE") == "ON":
            require_portable(tree)
            tag = "py3-none-manylinux_2_28_x86_64"
        replace_links(build, tree / "lib/rewarp/emulation")
        dist_info = write_dist_info(stage)
        (dist_info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: rewarp\nRoot-Is-Purelib: false\nTag: {tag}\n")
        write_record(stage, dist_info)
        write_zip(stage, Path(scratch, "wheel"))
        return Path(scratch, "wheel").replace(folder / f"rewarp-{version()}-{tag}.whl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    print(f"Wrote {make_wheel(options.build.resolve(), options.folder)}")


if __name__ == "__main__":
    main()

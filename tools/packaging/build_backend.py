"""What pip calls to build rewarp from its source (PEP 517). It needs no package from an index."""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from wheel_metadata import ROOT, core_metadata, version, write_dist_info

Settings = dict[str, str] | None


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    return write_dist_info(Path(metadata_directory)).name


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    # By this pip hides the installed packages from Python, and conda is one of them.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory(dir=wheel_directory) as folder:
        done = subprocess.run([ROOT / "tools/package.sh", "-G", "WHEEL", "-B", folder], env=variables)
        if done.returncode != 0:
            raise SystemExit("rewarp was not built. The reason is above.")
        [wheel] = Path(folder).iterdir()
        return wheel.replace(Path(wheel_directory, wheel.name)).name


def source_files() -> list[str]:
    """An unpacked source archive is no clone, so it brings the list along."""
    if (ROOT / "PKG-INFO").exists():
        return (ROOT / "SOURCES.txt").read_text(encoding="utf-8").splitlines()
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    return [name for name in listed.split("\0") if (ROOT / name).is_file()]


def add_file(archive: tarfile.TarFile, name: str, content: bytes, is_program: bool = False) -> None:
    entry = tarfile.TarInfo(f"rewarp-{version()}/{name}")
    entry.size = len(content)
    entry.mode = 0o755 if is_program else 0o644
    entry.mtime = int((ROOT / "CMakeLists.txt").stat().st_mtime)
    archive.addfile(entry, io.BytesIO(content))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    sdist = Path(sdist_directory, f"rewarp-{version()}.tar.gz")
    names = source_files()
    with tarfile.open(sdist, "w:gz", format=tarfile.PAX_FORMAT) as archive:
        for name in names:
            add_file(archive, name, (ROOT / name).read_bytes(), is_program=bool((ROOT / name).stat().st_mode & 0o100))
        add_file(archive, "SOURCES.txt", "\n".join(names).encode())
        add_file(archive, "PKG-INFO", core_metadata().encode())
    return sdist.name

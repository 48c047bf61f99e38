"""What the wheel and the source archive say of themselves."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

EXTRAS = {
    "numpy": ["numpy"],
    # The releases that rewarp is tried with. PyTorch asks for one exact CUPTI, of 13.0.
    "nvidia": ["nvidia-cuda-cupti>=13.0,<13.2", "nvidia-cuda-sanitizer-api==13.1.*"],
}

ENTRY_POINTS = """\
[console_scripts]
rewarp = rewarp.__main__:main

[pytest11]
rewarp = rewarp.pytest_plugin
"""


def version() -> str:
    return str(re.findall(r"project\(rewarp VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(encoding="utf-8"))[0])


def core_metadata() -> str:
    fields = [
        "Metadata-Version: 2.1",
        "Name: rewarp",
        f"Version: {version()}",
        "Summary: Record and replay CUDA programs, and find their races and hangs",
        "License: Apache-2.0. NOTICE names the work of others that is compiled in",
        "Classifier: Environment :: GPU :: NVIDIA CUDA",
        "Classifier: Framework :: Pytest",
        "Classifier: Operating System :: POSIX :: Linux",
        "Classifier: Typing :: Typed",
        "Requires-Python: >=3.10",
        "Description-Content-Type: text/markdown",
    ]
    for extra, requirements in EXTRAS.items():
        fields.append(f"Provides-Extra: {extra}")
        fields += [f'Requires-Dist: {requirement}; extra == "{extra}"' for requirement in requirements]
    return "\n".join(fields) + "\n\n" + (ROOT / "README.md").read_text(encoding="utf-8")


def write_dist_info(folder: Path) -> Path:
    """The part of it that needs no build."""
    dist_info = folder / f"rewarp-{version()}.dist-info"
    (dist_info / "licenses").mkdir(parents=True, exist_ok=True)
    (dist_info / "METADATA").write_text(core_metadata(), encoding="utf-8")
    (dist_info / "entry_points.txt").write_text(ENTRY_POINTS)
    for name in ("LICENSE", "NOTICE"):
        (dist_info / "licenses" / name).write_bytes((ROOT / name).read_bytes())
    return dist_info

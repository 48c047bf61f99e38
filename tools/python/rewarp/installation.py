"""Where the command is, and what it must be told of this Python environment."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path


def tree() -> Path:
    """A wheel holds the installed tree inside this package. Any other tree holds this package in lib/rewarp/python."""
    package = Path(__file__).resolve().parent
    return package / "tree" if (package / "tree").is_dir() else package.parents[3]


def executable() -> Path:
    return tree() / "bin/rewarp"


def cmake_dir() -> Path:
    """The folder to give CMake as `rewarp_DIR`."""
    return tree() / "lib/cmake/rewarp"


def parse_environment(listed: bytes) -> dict[str, str]:
    """As `env -0` and /proc/self/environ give it."""
    entries = [entry.partition("=") for entry in os.fsdecode(listed).split("\0")]
    return {name: value for name, _, value in entries if name}


def with_nvidia_wheels(environment: Mapping[str, str]) -> dict[str, str]:
    """Only Python knows all the folders in which NVIDIA's wheels may lie."""
    folders = [os.path.join(entry, "nvidia") for entry in sys.path if os.path.isabs(entry)]
    found = os.pathsep.join(filter(os.path.isdir, folders))
    return {"REWARP_NVIDIA_PATH": found, **environment} if found else dict(environment)

"""Record a CUDA program, then replay, fuzz, check and compare its traces. docs/python.md is the manual."""

from rewarp.command import CannotRunError, RewarpError
from rewarp.installation import cmake_dir
from rewarp.recording import Recording, record
from rewarp.results import Edit, Finding, Outputs, Result, Site, SourceLine
from rewarp.runs import check, diff, fuzz, replay
from rewarp.trace import Operation, Trace

__all__ = [
    "CannotRunError",
    "Edit",
    "Finding",
    "Operation",
    "Outputs",
    "Recording",
    "Result",
    "RewarpError",
    "Site",
    "SourceLine",
    "Trace",
    "check",
    "cmake_dir",
    "diff",
    "fuzz",
    "record",
    "replay",
]

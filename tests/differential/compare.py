#!/usr/bin/env python3
"""Replays a trace of run_forms.py on the CPU engine, and names each form whose results are not the GPU's."""

import argparse
import math
import subprocess
import sys
from pathlib import Path

from form import bits_of
from forms import FORMS
from operands import FORMATS, column

BY_NAME = {form.name: form for form in FORMS}


def split(data, size):
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def is_within(bound, of, ours, theirs):
    """A NaN must be the GPU's own. An infinity counts as the number after the largest."""
    if any(math.isnan(of.value(bits)) for bits in (ours, theirs)):
        return ours == theirs
    same_sign = (ours ^ theirs) >> of.bits - 1 == 0
    return same_sign and abs(ours - theirs) <= bound.ulps or abs(of.value(ours) - of.value(theirs)) < bound.absolute


def wrong_results(form, replayed, recorded):
    """Each as its output, its row, and the bits that the engine and the GPU gave."""
    offsets = form.offsets()
    for output, kind in enumerate(form.outputs):
        of = FORMATS[kind.removesuffix("x2")] if form.bound else None
        size = (of.bits if of else bits_of(kind)) // 8
        values = (split(data[offsets[output] : offsets[output + 1]], size) for data in (replayed, recorded))
        for index, (ours, theirs) in enumerate(zip(*values, strict=True)):
            if ours != theirs and not (of and is_within(form.bound, of, ours, theirs)):
                yield output, index * size * 8 // bits_of(kind), ours, theirs


def explain(form, replayed, recorded):
    """What is wrong with results that differ, or None."""
    if len(recorded) < len(replayed):
        return "differs; to see where, record with the default --keep-bytes"
    wrong = list(wrong_results(form, replayed, recorded))
    if not wrong:
        return None
    output, row, ours, theirs = wrong[0]
    operands = ", ".join(hex(column(*place)[row]) for place in form.columns())
    return f"{len(wrong)} wrong results; in row {row}, of ({operands}), d{output} is {ours:#x} and not {theirs:#x}"


def compare(build, trace):
    """The names of the trace's forms, and a line for each that fails."""
    listing = subprocess.run([build / "tests/replay_forms", trace], stdout=subprocess.PIPE, text=True, check=True)
    names, failures = [], []
    for line in listing.stdout.splitlines():
        name, verdict, detail = f"{line} ".split(" ", 2)
        names.append(name)
        if verdict == "differs" and name in BY_NAME:
            replayed, _, recorded = detail.partition(" ")
            if problem := explain(BY_NAME[name], bytes.fromhex(replayed), bytes.fromhex(recorded)):
                failures.append(f"{BY_NAME[name].label}: {problem}")
        elif verdict != "equal":
            failures.append(f"{name}: {verdict} {detail[:300]}")
    return names, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("trace", type=Path)
    options = parser.parse_args()
    names, failures = compare(options.build, options.trace)
    print(*failures, f"{len(failures)} of {len(names)} forms fail", sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()

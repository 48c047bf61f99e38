"""Checks of the search for the first NaN."""

import json
import sys
import time
from functools import partial

from harness import HERE, ROOT

sys.path.append(str(ROOT / "tests/end_to_end"))

import nan_cases  # noqa: E402

SCRIPT = HERE / "workloads/nan_kinds.py"
# Kind: words of the finding, or for a clean job of its notes.
BLAMED = {
    "forward": ("makes a NaN", "element [3, 17] of the f32 tensor [4, 60]", "input: -1, at the same place"),
    "scaled_forward": ("makes a NaN", "element [3, 17] of the f32 tensor [4, 60]"),
    "backward": ("makes ", "the f32 tensor [4, 60, 1]"),
    "overflow": ("makes an infinity", "input: 140, at the same place", "becomes a NaN in"),
    "log_of_zero": ("makes minus infinity", "input: 0, at the same place"),
    "upload": ("comes in from the host", "element [3, 17]"),
    "masked_row": ("of an infinity that is there on purpose",),
    "unwritten": ("from memory that nothing wrote",),
    "triton": ("logarithm makes a NaN", "sqrt.approx", "from -1"),
    "graph": ("makes a NaN", "element [1, 9]"),
    "compiled": ("makes a NaN", "sqrt", "from -1"),
}
CLEAN = {
    "clean": (),
    "leftovers": (),
    "absorbed": ("absorbed: ", "1 infinity in the f32 tensor [4, 60]"),
    "scaled": ("a step that the loss scaler skips", "The loss scaler skips that step"),
    "generate": ("such as a mask",),
}


def check(bench, status):
    began = time.monotonic()
    done = bench.run(bench.rewarp, "check", "t.rwt", "--checks", "nan", "--json", status=status, timeout=400)
    return json.loads(done.stdout), time.monotonic() - began


def line_of(kind):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    return next((number for number, line in lines if kind in line.partition("  # ")[2].split(", ")), None)


def blamed(kind, bench):
    bench.record("t.rwt", "python3", SCRIPT, kind)
    report, seconds = check(bench, 1)
    [finding] = report["findings"]
    assert (finding["kind"], finding["certainty"]) == ("nan", "confirmed"), finding
    assert f"{SCRIPT.name}:{line_of(kind)}" in finding["summary"], finding
    assert all(phrase in nan_cases.text_of(finding) for phrase in BLAMED[kind]), finding
    return f"{seconds:.1f} s"


def clean(kind, bench):
    bench.record("t.rwt", "python3", SCRIPT, kind)
    report, seconds = check(bench, 0)
    notes = "\n".join(note for note in report["notes"] if note.startswith(("absorbed", "not blamed")))
    assert bool(notes) == bool(CLEAN[kind]) and all(phrase in notes for phrase in CLEAN[kind]), notes
    return f"{seconds:.1f} s"


def cuda_cases(bench):
    program = bench.build("self_checking_nans", "-lineinfo")
    failures = []
    for case, expected in nan_cases.CASES.items():
        try:
            bench.record("t.rwt", program, case)
            nan_cases.compare(check(bench, int(bool(expected.findings)))[0], expected)
        except AssertionError as failure:
            bench.log(f"{case}: {failure}")
            failures.append(case)
    assert not failures, failures
    return f"{len(nan_cases.CASES)} cases"


CHECKS = {
    "nan_cuda_cases": cuda_cases,
    **{f"nan_blames_{kind}": partial(blamed, kind) for kind in BLAMED},
    **{f"nan_spares_{kind}": partial(clean, kind) for kind in CLEAN},
}

"""What `check --checks nan` must say of each case of tests/emulated/nans.cu, on either engine."""

from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[1] / "emulated/nans.cu"


class Expected(NamedTuple):
    findings: tuple = ()  # for each, words of its summary and then of its facts
    notes: tuple = ()


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(comment))


def at(comment):
    return f"nans.cu:{line_of(comment)}"


ROOT_OF = ("root makes a NaN", at("the root"))
MASK = "not blamed, as a constant, such as a mask"
CASES = {
    "steps": Expected([(*ROOT_OF, "element 100 of", "input: -4, at the same place", "NaN from -4", "through 3 more")]),
    "overflow": Expected(
        [("scale makes an infinity", at("the product"), "input: 1e+30, at", "1e+20, as parameter 2", "softmax")]
    ),
    "mask": Expected(notes=[MASK]),
    "wholeRowMasked": Expected([("softmax makes a NaN of an infinity", "there: 32 NaNs", "mask)", "`sub.f32")], [MASK]),
    "maskFromHost": Expected(notes=[MASK]),
    "absorbed": Expected(notes=["makes 1 infinity in the f32 array"]),
    "firstIsDropped": Expected([("reciprocal makes an infinity", "element 1023 of")], ["absorbed: root makes a NaN"]),
    "twoCauses": Expected([(*ROOT_OF, "element 924 of"), ("reciprocal makes an infinity", "element 1023 of")]),
    "mathFunctions": Expected(
        [
            ("logarithm makes minus infinity", "input: 0, at"),
            ("entropy makes a NaN, at",),
            ("growth makes an infinity",),
        ]
    ),
    "gap": Expected([("logOfGap makes minus infinity", "element 100 of")]),
    "threshold": Expected(notes=[MASK]),
    "distances": Expected(notes=[MASK]),
    "missedRay": Expected(notes=[MASK]),
    "nanArgument": Expected([("scale makes a NaN of an argument", "nan, as parameter 2")]),
    "upload": Expected([("a NaN comes in from the host", "element 100 of")]),
    "pinned": Expected([("a NaN comes in from the host", at("the rows go up"), "element 99 of")]),
    "filled": Expected([("a memset writes bytes that are a NaN as f32", at("all bits are set"), "element 100 of")]),
    "graph": Expected([(*ROOT_OF, "element 100 of")], ["makes 1023 NaNs"]),
    "untyped": Expected(
        [("narrow makes an infinity", "100 of the f16 array"), ("widen makes a NaN", "7 of the f64 array", "bf16")]
    ),
    "untypedAndFinite": Expected(),
    "sharedLine": Expected(),
    "workspace": Expected([(*ROOT_OF, "element 100 of")]),
    "scaler": Expected(notes=["a step that the loss scaler skips", "The loss scaler skips that step"]),
    "scalerIgnored": Expected([("scale makes an infinity", at("the product"))]),
}


def text_of(finding):
    return "\n".join([finding["summary"], finding["bytes"]["allocation"], *finding["facts"]])


def compare(report, expected):
    findings = report["findings"]
    kinds = [(finding["kind"], finding["certainty"]) for finding in findings]
    assert kinds == [("nan", "confirmed")] * len(expected.findings), findings
    for finding, phrases in zip(findings, expected.findings, strict=True):
        for phrase in phrases:
            assert phrase in text_of(finding), f"no {phrase!r} in\n{text_of(finding)}"
    notes = [note for note in report["notes"] if note.startswith(("absorbed", "not blamed"))]
    assert len(notes) == len(expected.notes), notes
    for note, phrase in zip(notes, expected.notes, strict=True):
        assert phrase in note, f"no {phrase!r} in {note}"

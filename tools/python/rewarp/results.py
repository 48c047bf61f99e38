"""What `--json` prints, as objects. Each keeps its whole JSON object in `json`; docs/commands.md lists the fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Index = tuple[int, int, int]


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Site:
    """One side of a finding: some work and, where it is known, the GPU thread and its line."""

    operation: int
    description: str
    kernel: str | None
    stream: int
    rank: int | None
    access: str | None
    source: SourceLine | None
    call: SourceLine | None
    python: SourceLine | None
    gpu_block: Index | None
    gpu_thread: Index | None
    json: Json = field(repr=False)


@dataclass(frozen=True)
class Edit:
    """One change to the source that the fix needs."""

    source: SourceLine
    placement: str
    action: str
    text: str | None
    json: Json = field(repr=False)


@dataclass(frozen=True)
class Finding:
    """`str()` gives it as the command prints it."""

    kind: str
    certainty: str
    summary: str
    sites: tuple[Site, ...] = field(repr=False)
    fix: str | None = field(repr=False)
    edits: tuple[Edit, ...] = field(repr=False)
    schedule: Path | None = field(repr=False)
    command: str | None = field(repr=False)
    json: Json = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.json["text"])


@dataclass(frozen=True)
class Outputs:
    """The downloads that were compared with the recording's."""

    checked: int
    differing: int
    rounding: int


@dataclass(frozen=True)
class Result:
    findings: tuple[Finding, ...]
    known_findings: tuple[Finding, ...] = field(repr=False)
    suppressed_findings: tuple[Finding, ...] = field(repr=False)
    engine: str
    runs: int
    digest: str
    outputs: Outputs
    not_checked: tuple[str, ...]
    notes: tuple[str, ...] = field(repr=False)
    stopped: str | None
    json: Json = field(repr=False)


def _line_of(place: Json | None) -> SourceLine | None:
    return SourceLine(place["file"], place["line"]) if place and place["file"] else None


def _index_of(numbers: list[int] | None) -> Index | None:
    return (numbers[0], numbers[1], numbers[2]) if numbers else None


def _site_of(site: Json) -> Site:
    return Site(
        operation=site["operation"],
        description=site["description"],
        kernel=site["kernel"] or None,
        stream=site["stream"],
        rank=site["rank"],
        access=site["access"],
        source=_line_of(site),
        call=_line_of(site["call"]),
        python=_line_of(site["python"]),
        gpu_block=_index_of(site["gpu_block"]),
        gpu_thread=_index_of(site["gpu_thread"]),
        json=site,
    )


def _edit_of(edit: Json) -> Edit:
    return Edit(SourceLine(edit["file"], edit["line"]), edit["placement"], edit["action"], edit["text"], edit)


def _finding_of(finding: Json) -> Finding:
    return Finding(
        kind=finding["kind"],
        certainty=finding["certainty"],
        summary=finding["summary"],
        sites=tuple(map(_site_of, finding["sites"])),
        fix=finding["fix"] or None,
        edits=tuple(map(_edit_of, finding["edits"])),
        schedule=Path(finding["schedule"]) if finding["schedule"] else None,
        command=finding["command"],
        json=finding,
    )


def result_of(report: Json) -> Result:
    outputs = report["outputs"]
    return Result(
        findings=tuple(map(_finding_of, report["findings"])),
        known_findings=tuple(map(_finding_of, report.get("known_findings", []))),
        suppressed_findings=tuple(map(_finding_of, report["suppressed_findings"])),
        engine=report["engine"],
        runs=report["runs"],
        digest=report["digest"],
        outputs=Outputs(outputs["checked"], outputs["differing"], outputs["rounding"]),
        not_checked=tuple(report["not_checked"]),
        notes=tuple(report["notes"]),
        stopped=report["stopped"],
        json=report,
    )

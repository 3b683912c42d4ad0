"""What a repair and a comparison found. The fields are those of the command's JSON."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class TriedRepair:
    repair: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Literal["refused", "misread", "invalid", "warning"]
    rule: str
    title: str
    runtime_message: str
    op_type: str
    node: str
    module: str
    source: str
    detail: str
    reason: str
    repairable: bool | None
    tried: tuple[TriedRepair, ...] = ()
    next_step: str = ""

    @property
    def is_blocker(self) -> bool:
        return self.severity != "warning"


@dataclass(frozen=True, kw_only=True)
class Change:
    pass_name: str
    description: str
    count: int


@dataclass(frozen=True, kw_only=True)
class PaddedOutput:
    name: str
    shape_output: str
    bound: str


@dataclass(frozen=True, kw_only=True)
class Report:
    """`str(report)` is what the command prints, and `report.json` what it writes."""

    target: str
    nodes_before: int
    nodes_after: int
    changes: tuple[Change, ...]
    assumptions: tuple[str, ...]
    findings: tuple[Finding, ...]
    padded_outputs: tuple[PaddedOutput, ...] = ()
    json: str = field(repr=False)
    _text: str = field(repr=False)

    @property
    def blockers(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.is_blocker)

    def __str__(self) -> str:
        return self._text.rstrip("\n")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One output on one sample. An error that is not finite is None."""

    sample: str
    output: str
    type: str
    max_absolute_error: float | None
    max_relative_error: float | None
    difference: str
    norm_error: float | None = 0
    cosine: float = 1


@dataclass(frozen=True, kw_only=True)
class Verification:
    """It is true only if the verdict is "equal"."""

    verdict: Literal["equal", "different", "cannot-tell"]
    complete: bool
    """False if some of a repair's passes are unchecked; the notes say which."""
    summary: str
    atol: float
    rtol: float
    comparisons: tuple[Comparison, ...]
    first_divergence: str
    pass_name: str
    notes: tuple[str, ...]
    norm_tol: float = 0
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "equal"

    def __str__(self) -> str:
        return self._text.rstrip("\n")


def _read_finding(row: dict[str, Any]) -> Finding:
    tried = tuple(TriedRepair(**each) for each in row.pop("tried", ()))
    return Finding(tried=tried, **row)


def read_report(text: str, document: str) -> Report:
    data = json.loads(document)
    return Report(
        target=data["target"],
        nodes_before=data["nodes_before"],
        nodes_after=data["nodes_after"],
        changes=tuple(Change(pass_name=row.pop("pass"), **row) for row in data["changes"]),
        assumptions=tuple(data["assumptions"]),
        findings=tuple(_read_finding(row) for row in data["findings"]),
        padded_outputs=tuple(PaddedOutput(**row) for row in data.get("padded_outputs", ())),
        json=document,
        _text=text,
    )


def read_verification(text: str, document: str) -> Verification:
    data = json.loads(document)["verification"]
    return Verification(
        comparisons=tuple(Comparison(**row) for row in data.pop("comparisons")),
        pass_name=data.pop("pass"),
        notes=tuple(data.pop("notes")),
        _text=text,
        **data,
    )

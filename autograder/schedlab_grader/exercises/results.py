"""What a check found."""

from dataclasses import dataclass, field
from enum import StrEnum

from schedlab.explain.wording import counted
from schedlab.rules.snapshot import Snapshot


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNANSWERED = "unanswered"
    # The cluster or the check broke. This says nothing about the answer.
    UNJUDGED = "could not be judged"


@dataclass(frozen=True)
class Finding:
    """`expected` is a sentence with "should". `found` follows "but", and is empty if it held."""

    expected: str
    found: str = ""
    why: str = ""

    @property
    def holds(self) -> bool:
        return not self.found

    @property
    def sentence(self) -> str:
        return f"{self.expected}." if self.holds else f"{self.expected}, but {self.found}."


@dataclass(frozen=True)
class Result:
    id: str
    outcome: Outcome
    score: float
    max_score: float
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    snapshot: Snapshot | None = None

    @property
    def headline(self) -> str:
        if self.outcome is Outcome.UNJUDGED:
            return "Could not be judged"
        partly = self.outcome is Outcome.FAILED and self.score > 0
        words = {Outcome.PASSED: "Passed", Outcome.UNANSWERED: "Unanswered"}
        state = "Partly right" if partly else words.get(self.outcome, "Not right")
        return f"{state}: {self.score:g} of {counted(self.max_score, 'point')}"

    def text(self) -> str:
        lines = [self.headline]
        for finding in self.findings:
            lines.append(f"{'✓' if finding.holds else '✗'} {finding.sentence}")
            lines += [f"  {line}" for line in finding.why.splitlines()]
        return "\n".join([*lines, *self.notes])

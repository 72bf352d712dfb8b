"""What a check found."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum

from schedlab.rules.snapshot import Snapshot
from schedlab_grader.exercises.points import points_text, rounded, score_text


class Effort(IntEnum):
    """What a student's own cells have done since the set-up."""

    NONE = 0
    LOOKED = 1
    TRIED = 2


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNANSWERED = "unanswered"
    # The cluster or the check broke. This says nothing about the answer.
    UNJUDGED = "could not be judged"


class State(Enum):
    """How a score is shown. Unlike the stored outcome, it tells partly right from wrong."""

    PASSED = "Passed", "✓", "#2e9e5b"
    PARTLY = "Partly right", "◐", "#b87800"
    WRONG = "Not right", "✗", "#d9534f"
    UNANSWERED = "Unanswered", "○", "#8a8f98"
    UNJUDGED = "Could not be judged", "⚠", "#d08700"
    UNMARKED = "Not marked yet", "○", "#8a8f98"

    def __init__(self, words: str, sign: str, colour: str) -> None:
        self.words, self.sign, self.colour = words, sign, colour

    @classmethod
    def of_outcome(cls, outcome: str, score: float | None) -> "State":
        if outcome == Outcome.FAILED:
            return cls.PARTLY if score else cls.WRONG
        return cls[Outcome(outcome).name]

    @classmethod
    def of_score(cls, score: float, max_score: float) -> "State":
        if rounded(score) >= rounded(max_score):
            return cls.PASSED
        return cls.PARTLY if score > 0 else cls.WRONG

    @property
    def unmet_sign(self) -> str:
        """The sign for a failed expectation: in a partly right answer, a box left to tick."""
        return "☐" if self is State.PARTLY else "✗"

    def headline(self, score: float, max_score: float) -> str:
        if self is State.UNJUDGED:
            return self.words
        return f"{self.words}: {score_text(score)} of {points_text(max_score)}"


@dataclass(frozen=True)
class Finding:
    """One expectation. `expected` has "should"; `found` follows "but", or is empty if it held.

    `id` says which of the exercise's expectations this is, whatever values the sentences hold.
    """

    id: str
    expected: str
    found: str = ""
    why: str = ""
    # It failed, and nothing that is done from here can make it hold.
    is_final: bool = False
    # What the board marks, if not all that the sentences name.
    culprits: str | None = None

    @property
    def holds(self) -> bool:
        return not self.found

    @property
    def sentence(self) -> str:
        text = self.expected if self.holds else f"{self.expected}, but {self.found}"
        return f"{text.removesuffix('.')}."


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
    def state(self) -> State:
        return State.of_outcome(self.outcome, self.score)

    @property
    def headline(self) -> str:
        return self.state.headline(self.score, self.max_score)

    @property
    def mistakes(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.holds]

    @property
    def must_start_over(self) -> bool:
        """Whether this attempt can no longer reach full marks."""
        return any(finding.is_final for finding in self.findings)

    def text(self, *, only_mistakes: bool = False) -> str:
        lines = [self.headline]
        for finding in self.mistakes if only_mistakes else self.findings:
            lines.append(f"{'✓' if finding.holds else self.state.unmet_sign} {finding.sentence}")
            lines += [f"  {line}" for line in finding.why.splitlines()]
        return "\n".join([*lines, *self.notes])

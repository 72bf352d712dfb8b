"""Turns the facts about one student and one assignment into a score, or a reason for having none.

Status, reports, exports, feedback and the term read this and nothing else. It does no I/O.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto

from schedlab_grader.classroom.standing.gradebook import Key, Mark, Stored
from schedlab_grader.classroom.standing.records import ManualMark, Record
from schedlab_grader.classroom.times import duration_text, time_text
from schedlab_grader.exercises.points import score_text

# Where the time is not known, the penalty must be the same for work that is this many seconds late.
_DELAYS = (1, 3600, 86_401, 7 * 86_400, 30 * 86_400, 365 * 86_400)
_TO_MARK = "An answer waits for your marks, in the Formgrader."


class Reason(Enum):
    """Why there is no score."""

    UNCOLLECTED, UNOWNED, UNMARKED, FAILED, NO_TIME, UNREAD = (auto() for _ in range(6))
    NOT_DUE, EXTENDED, NOT_SAT, MISSING = (auto() for _ in range(4))


_WITHOUT_WORK = {
    Reason.NOT_DUE: "not due",
    Reason.EXTENDED: "not due",
    Reason.NOT_SAT: "not sat",
    Reason.MISSING: "missing",
}


@dataclass(frozen=True)
class Rules:
    """What holds for the whole class. The points are in each student's `Stored.marks`."""

    name: str
    now: datetime
    due: datetime | None
    # Of a student, a score and the seconds late.
    penalty: Callable[[str, float, float], float]
    is_sat: bool
    # The lab's notebook, if there is one, with its `given` and its `basis`.
    lab: str = ""
    given: Collection[str] = ()
    basis: str = ""
    # What is amiss with the assignment, and what to do.
    warning: str = ""


@dataclass(frozen=True)
class Facts:
    student: str
    # With their extension.
    due: datetime | None = None
    # The digest of their folder in submitted/, if they have one.
    work: str = ""
    handed_in_at: datetime | None = None
    # The platform says so, and gives no time. Or else why timestamp.txt cannot be read.
    is_flagged_late: bool = False
    time_problem: str = ""
    is_uncollected: bool = False
    # Work that could be theirs, and how to settle whose it is.
    unowned: str = ""
    record: Record | None = None
    stored: Stored | None = None
    # By test cell, the digest of its check today. None if the lab cannot be read.
    checks: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Standing:
    rules: Rules
    facts: Facts
    reason: Reason | None = None
    # Why there is no score, or what to know about it, with the next step.
    note: str = ""
    marks: dict[Key, Mark] = field(default_factory=dict)
    # By notebook, if they can be worked out.
    penalties: dict[str, float] | None = None
    # None if the time is not known.
    seconds_late: float | None = None
    # Whether the lab has to be run to give a score, and whether grading would bring it up to date.
    needs_marking: bool = False
    is_outdated: bool = False

    @property
    def is_old(self) -> bool:
        """Whether the score is from another version of schedlab, or under other limits."""
        return bool(self.rules.basis) and self.record.basis != self.rules.basis

    @property
    def has_stale_checks(self) -> bool:
        """Whether this very work was marked, but not by all of today's checks."""
        record, checks = self.record, self.facts.checks or {}
        is_marked = self.facts.work in ("", record.work) and bool(record.checks or record.exercises)
        return is_marked and not checks.items() <= record.checks.items()

    @property
    def status(self) -> str:
        return _WITHOUT_WORK.get(self.reason, "not graded") if self.reason else "graded"

    @property
    def has_work(self) -> bool:
        return self.reason not in _WITHOUT_WORK

    @property
    def running_extension(self) -> str:
        """A sentence about the student's extension, or "" once it is over."""
        due = self.facts.due
        is_running = due and due != self.rules.due and self.rules.now < due
        return f"An extension runs until {time_text(due)}." if due and is_running else ""

    @property
    def record(self) -> Record:
        return self.facts.record or Record("")

    @property
    def penalty(self) -> float | None:
        """The points that lateness took off, which are never more than were earned."""
        if self.reason or self.penalties is None:
            return None
        earned = sum(mark.score for mark in self.marks.values())
        return min(sum(self.penalties.values()), max(0, earned))

    @property
    def score(self) -> float | None:
        earned = sum(mark.score for mark in self.marks.values())
        return None if self.penalty is None else max(0, earned - self.penalty)

    @property
    def needs_manual_marks(self) -> bool:
        """Whether an answer that a person must mark has no mark yet. It counts as 0 in `score`."""
        return any(not (mark.is_test or mark.is_marked) for mark in self.marks.values())

    @property
    def earlier_marks(self) -> list[ManualMark]:
        """The manual marks and comments that were given for the student's other work."""
        return [one for one in self.record.set_aside if one.work != self.record.work]

    @property
    def lateness(self) -> str:
        """The delay in words, such as "2 d 3 h late", or "" if the work is not known to be late."""
        if self.seconds_late is None:
            return "late, time unknown" if self.facts.is_flagged_late else ""
        return f"{duration_text(self.seconds_late)} late" if self.seconds_late else ""


def standing_of(rules: Rules, facts: Facts) -> Standing:
    found = _of_work(rules, facts) if facts.work or facts.stored else _without_work(rules, facts)
    if facts.is_uncollected:
        note = f"Work waits in the exchange. Run `nbgrader collect {rules.name} --update`."
        return replace(found, reason=Reason.UNCOLLECTED, note=note)
    return replace(found, reason=Reason.UNOWNED, note=facts.unowned) if facts.unowned else found


def _without_work(rules: Rules, facts: Facts) -> Standing:
    if rules.due and facts.due and rules.now < facts.due:
        found = Standing(rules, facts, Reason.NOT_DUE if rules.now < rules.due else Reason.EXTENDED)
        why = found.running_extension or f"It is not due until {time_text(facts.due)}."
        return replace(found, note=f"{why} Bring the work in after that.")
    if rules.is_sat:
        return Standing(rules, facts, Reason.MISSING)
    steps = f"`nbgrader collect {rules.name}` or `schedlab teach import {rules.name} ZIP`"
    return Standing(
        rules, facts, Reason.NOT_SAT, f"Nobody has handed it in. When they have, run {steps}."
    )


def _of_work(rules: Rules, facts: Facts) -> Standing:
    marks, seconds = _marks(rules, facts), None
    if facts.due is None:
        seconds = 0.0
    elif facts.handed_in_at:
        seconds = max(0, (facts.handed_in_at - facts.due).total_seconds())
    known = Standing(
        rules, facts, None, "", marks, _penalties(rules, facts, marks, seconds), seconds
    )
    grade = f"`schedlab teach grade {rules.name}`"
    run = "Run {}." if facts.work else "Put the work back in submitted/, and run {}."
    if rules.lab and (found := _lab_problem(rules, known)):
        reason, note = found
        if reason is Reason.UNMARKED:
            note += f" {run.format(grade)}"
        return replace(known, reason=reason, note=note, needs_marking=True)
    if problem := _other_problem(rules, known):
        note = f"{problem} {run.format(f'`nbgrader autograde {rules.name}`')}"
        return replace(known, reason=Reason.UNMARKED, note=note)
    if known.penalties is None:
        note = facts.time_problem or (
            "It is late, and the penalty depends on by how much. Import it again with "
            f'`--handed-in "{facts.student}=TIME"`.'
        )
        return replace(known, reason=Reason.NO_TIME, note=note)
    had_marks = {(one.notebook, one.cell) for one in known.earlier_marks if one.score}
    if any(key in had_marks and not mark.is_marked for key, mark in marks.items()):
        note = f"Your marks were for earlier work. {_TO_MARK}"
        return replace(known, reason=Reason.UNREAD, note=note)
    return _with_remarks(known, rules, run.format(grade) if rules.lab else "")


def _with_remarks(known: Standing, rules: Rules, step: str) -> Standing:
    assert known.facts.stored and known.score is not None
    stored, remarks = known.facts.stored.score, []
    if known.is_old:
        remarks.append("The score is from before a change to schedlab, the limits or your code.")
    if stored is None or not math.isclose(stored, known.score, abs_tol=1e-6):
        remarks.append(f"nbgrader's own gradebook still has {score_text(stored or 0)}.")
    if is_outdated := bool(remarks):
        remarks.append(step or f"Run `nbgrader autograde {rules.name}`.")
    remarks += [rules.warning, known.facts.time_problem, known.running_extension]
    remarks += [_TO_MARK] if known.needs_manual_marks else []
    return replace(known, note=" ".join(filter(None, remarks)), is_outdated=is_outdated)


def _marks(rules: Rules, facts: Facts) -> dict[Key, Mark]:
    """Return the gradebook's marks, with each exercise's share scaled to today's points."""
    marks = dict(facts.stored.marks) if facts.stored else {}
    if facts.record and facts.checks is not None:
        shares = {
            one.id: None if one.score is None else one.score / (one.max_score or 1)
            for one in facts.record.exercises
        }
        for cell, share in (shares | dict.fromkeys(rules.given, 1)).items():
            if mark := marks.get((rules.lab, cell)):
                earned = None if share is None else round(share * mark.points, 6)
                marks[rules.lab, cell] = replace(mark, auto=earned)
    return marks


def _lab_problem(rules: Rules, known: Standing) -> tuple[Reason, str] | None:
    facts, record = known.facts, known.record
    if facts.record and facts.work and facts.work != record.work:
        return Reason.UNMARKED, "The submission has changed since it was graded."
    if record.problem and not record.checks:
        return Reason.FAILED, record.problem
    if not (facts.record and facts.stored):
        return Reason.UNMARKED, "It has not been graded yet."
    if not (facts.checks or {}).items() <= record.checks.items():
        return (
            Reason.UNMARKED,
            "The lab's checks, test cells or files have changed since it was graded.",
        )
    if any(key[0] == rules.lab and m.is_test and not m.is_marked for key, m in known.marks.items()):
        if record.problem:
            return Reason.FAILED, record.problem
        return Reason.UNMARKED, "It has no score."
    return None


def _other_problem(rules: Rules, known: Standing) -> str:
    """Return why a notebook that holds no lab has no score, or ""."""
    facts = known.facts
    if facts.stored and facts.stored.penalties.keys() == {rules.lab}:
        return ""
    if not facts.stored or (facts.work and facts.work != known.record.executed):
        return "It has a notebook that nbgrader has yet to grade."
    has_gaps = any(mark.is_test and not mark.is_marked for mark in known.marks.values())
    return "It has no score." if has_gaps else ""


def _penalties(
    rules: Rules, facts: Facts, marks: dict[Key, Mark], seconds_late: float | None
) -> dict[str, float] | None:
    """Return the penalty of each notebook, or None if one depends on an unknown time."""
    delays: tuple[float, ...] = (seconds_late or 0,)
    if seconds_late is None and (facts.is_flagged_late or facts.time_problem):
        could_be_on_time = facts.time_problem or facts.due != rules.due
        delays = (0, *_DELAYS) if could_be_on_time else _DELAYS
    penalties, ours = {}, facts.record.penalties if facts.record else {}
    for notebook, stored in facts.stored.penalties.items() if facts.stored else ():
        score = sum(mark.score for key, mark in marks.items() if key[0] == notebook)
        possible = {rules.penalty(facts.student, score, delay) for delay in delays}
        if not math.isclose(ours.get(notebook, stored), stored, abs_tol=1e-6):
            possible = {stored}
        if len(possible) > 1:
            return None
        penalties[notebook] = possible.pop()
    return penalties

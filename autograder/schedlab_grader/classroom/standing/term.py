"""Each student's total for the term, as a percentage, by the course's weights."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from traitlets import Dict, Float, Integer, List, Unicode
from traitlets.config import Configurable

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, listed, some
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.exams.definition import exam_names
from schedlab_grader.classroom.reports.notices import NAMES_SHOWN
from schedlab_grader.classroom.settings import section
from schedlab_grader.classroom.standing.facts import current_scores
from schedlab_grader.classroom.standing.standing import Reason

# An assignment with one of these is left out of a student's total, and holds nothing up.
_YET_TO_COME = (Reason.NOT_DUE, Reason.NOT_SAT)


class Term(Configurable):
    """The settings `c.Term.NAME`."""

    weights = Dict(Float(min=0), key_trait=Unicode()).tag(config=True)
    drop_lowest = Integer(0, min=0).tag(config=True)
    never_drop = List(Unicode(), None, allow_none=True).tag(config=True)


@dataclass(frozen=True)
class Total:
    # None where it would rest on ungraded work.
    percent: float | None
    dropped: list[str]
    # About each assignment that holds it up, is left out of it, or may yet change.
    notes: list[str]


class TermScores:
    """The term's totals. `so_far` lets settings name assignments that are not generated yet."""

    def __init__(self, course: Course, *, so_far: bool = False) -> None:
        settings = section(Term, course.config)
        self.scores = current_scores(course)
        # An assignment whose folders were deleted, and that nobody handed in, was thrown away.
        existing = set(course.assignments())
        for name, standings in self.scores.standings.items():
            existing |= {name for one in standings.values() if one.has_work}
        worth = {
            n: points for n, points in self.scores.max_scores.items() if points and n in existing
        }
        if not so_far:
            _require_known([*settings.weights, *(settings.never_drop or [])], list(worth))
        self._to_come = [name for name in settings.weights if name not in worth]
        chosen = {
            name: weight for name, weight in (settings.weights or worth).items() if name in worth
        }
        order = sorted(chosen, key=lambda name: (self.scores.due[name] or datetime.max, name))
        self.weights: dict[str, float] = {name: chosen[name] for name in order if chosen[name]}
        if not self.weights or not math.isfinite(sum(self.weights.values())):
            raise InputError(
                "No assignment counts for the term. Generate one, or fix c.Term.weights."
            )
        self.left_out = [name for name in worth if name not in chosen]
        kept = exam_names(course.root) if settings.never_drop is None else settings.never_drop
        self._droppable = [name for name in self.weights if name not in kept]
        self.drops = settings.drop_lowest
        self.totals = {student.id: self._total(student.id) for student in self.scores.students}

    def shares(self, student: str) -> dict[str, float]:
        """Return the student's share of each assignment that has one. Missing work has 0."""
        standings = {name: self.scores.standing(name, student) for name in self.weights}
        return {
            name: (one.score or 0) / self.scores.max_scores[name]
            for name, one in standings.items()
            if one.reason in (None, Reason.MISSING) and not one.needs_manual_marks
        }

    def notices(self) -> list[str]:
        lines = []
        if self._to_come:
            lines.append(f"In c.Term.weights, but not generated yet: {listed(self._to_come)}.")
        if self.left_out:
            lines.append(f"Not in c.Term.weights, so not counted: {listed(self.left_out)}.")
        by_note = defaultdict(list)
        for student, total in self.totals.items():
            for note in total.notes:
                by_note[note].append(student)
        return lines + [f"{some(ids, NAMES_SHOWN)}: {note}" for note, ids in by_note.items()]

    def _total(self, student: str) -> Total:
        shares, notes, is_held_up = self.shares(student), [], False
        for name in (name for name in self.weights if name not in shares):
            standing = self.scores.standing(name, student)
            is_held_up |= standing.reason not in _YET_TO_COME
            what = "is not counted" if standing.reason in _YET_TO_COME else "leaves no total"
            notes.append(f"{name} {what}. {standing.note}")
        for name in shares:
            if extension := self.scores.standing(name, student).running_extension:
                notes.append(f"{name} counts as it was handed in so far. {extension}")
        if is_held_up or not shares:
            return Total(None, [], notes)
        lowest = sorted(
            (name for name in self._droppable if name in shares),
            key=lambda name: (shares[name], -self.weights[name]),
        )
        # Early in the term there may be too few, and one must be left to count.
        dropped = lowest[: min(self.drops, len(shares) - 1)]
        counted = [name for name in shares if name not in dropped]
        earned = sum(shares[name] * self.weights[name] for name in counted)
        return Total(100 * earned / sum(self.weights[name] for name in counted), dropped, notes)


def _require_known(named: list[str], known: list[str]) -> None:
    for name in named:
        if name not in known:
            guess = did_you_mean(name, known)
            raise InputError(
                f'c.Term names "{name}", which is no assignment with points.{guess} Fix '
                f"nbgrader_config.py, or run `nbgrader generate_assignment {name}`."
            )

"""Each student's total for the term, as a percentage, by the course's weights."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from traitlets import Dict, Float, Integer, List, Unicode
from traitlets.config import Configurable

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, listed
from schedlab_grader.classroom.config import section
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.exams.exam import exam_names
from schedlab_grader.classroom.extensions import Extensions
from schedlab_grader.classroom.reviews import current_scores


class Term(Configurable):
    """`c.Term.NAME = VALUE`."""

    weights = Dict(Float(min=0), key_trait=Unicode()).tag(config=True)
    drop_lowest = Integer(0, min=0).tag(config=True)
    never_drop = List(Unicode(), None, allow_none=True).tag(config=True)


@dataclass(frozen=True)
class Total:
    # None where it would rest on ungraded work. `note` then says which.
    percent: float | None
    dropped: list[str]
    note: str = ""


class TermScores:
    """`so_far` allows settings that name assignments which are yet to be generated."""

    def __init__(self, course: Course, *, so_far: bool = False) -> None:
        settings = section(Term, course.config)
        self.scores, self._extensions = current_scores(course), Extensions(course.root)
        with course.gradebook() as gradebook:
            self.due = {one.name: one.duedate for one in gradebook.assignments}
        # An assignment whose folders were deleted, and that nobody handed in, was thrown away.
        existing = {*course.assignments(), *(name for name, _ in self.scores.handed_in)}
        worth = {
            n: points for n, points in self.scores.max_scores.items() if points and n in existing
        }
        if not so_far:
            _require_known([*settings.weights, *(settings.never_drop or [])], list(worth))
        self._to_come = [name for name in settings.weights if name not in worth]
        chosen = {
            name: weight for name, weight in (settings.weights or worth).items() if name in worth
        }
        order = sorted(chosen, key=lambda name: (self.due[name] or datetime.max, name))
        self.weights: dict[str, float] = {name: chosen[name] for name in order if chosen[name]}
        if not self.weights or not math.isfinite(sum(self.weights.values())):
            raise InputError(
                "No assignment counts for the term. Generate one, or fix c.Term.weights."
            )
        self.left_out = [name for name in worth if name not in chosen]
        kept = exam_names(course.root) if settings.never_drop is None else settings.never_drop
        self._droppable = [name for name in self.weights if name not in kept]
        # Early in the term there may be too few, and one must be left to count.
        self.drops = min(settings.drop_lowest, len(self._droppable), len(self.weights) - 1)
        self.totals = {student.id: self._total(student.id) for student in self.scores.students}

    def share(self, name: str, student: str) -> float | None:
        """Of the assignment's points. Missing work has 0, and ungraded work None."""
        standing = self.scores.standing(name, student)
        if standing.status == "not graded" or standing.needs_manual_marks:
            return None
        return (standing.score or 0) / self.scores.max_scores[name]

    def is_open(self, name: str, student: str) -> bool:
        """Whether they have not handed it in, and still have time."""
        due = self._extensions.due(name, student, self.due[name])
        has_time = due is not None and due > datetime.now(UTC).replace(tzinfo=None)
        return has_time and self.scores.standing(name, student).status == "missing"

    def notices(self) -> list[str]:
        lines = []
        if self._to_come:
            lines.append(f"In c.Term.weights, but not generated yet: {listed(self._to_come)}.")
        if self.left_out:
            lines.append(f"Not in c.Term.weights, so not counted: {listed(self.left_out)}.")
        if early := [n for n in self.weights if any(self.is_open(n, s) for s in self.totals)]:
            lines.append(f"Not due yet for everyone, but missing counts as 0: {listed(early)}.")
        return lines

    def _total(self, student: str) -> Total:
        found = {name: self.share(name, student) for name in self.weights}
        shares = {name: share for name, share in found.items() if share is not None}
        if ungraded := [name for name in found if name not in shares]:
            return Total(None, [], " ".join(self._why_ungraded(name, student) for name in ungraded))
        lowest = sorted(self._droppable, key=lambda name: (shares[name], -self.weights[name]))
        counted = [name for name in shares if name not in lowest[: self.drops]]
        earned = sum(shares[name] * self.weights[name] for name in counted)
        return Total(100 * earned / sum(self.weights[n] for n in counted), lowest[: self.drops])

    def _why_ungraded(self, name: str, student: str) -> str:
        standing = self.scores.standing(name, student)
        if standing.needs_manual_marks:
            return f"{name} has an answer that waits for your marks, in the Formgrader."
        return f"{name} is not graded. {standing.note}"


def _require_known(named: list[str], known: list[str]) -> None:
    for name in named:
        if name not in known:
            guess = did_you_mean(name, known)
            raise InputError(
                f'c.Term names "{name}", which is no assignment with points.{guess} Fix '
                f"nbgrader_config.py, or run `nbgrader generate_assignment {name}`."
            )

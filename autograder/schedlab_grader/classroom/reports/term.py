"""The term on one offline page: students by labs, who is falling behind, and what was hardest."""

from dataclasses import dataclass
from datetime import UTC, datetime

from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.reports.lab import (
    Mistake,
    common_mistakes,
    render_page,
    results_by_exercise,
)
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.exercises.results import Outcome

_RECENT, _HALF, _HARDEST_SHOWN = 3, 0.5, 10


@dataclass(frozen=True)
class HardExercise:
    lab: str
    title: str
    passed: int
    students: int
    mistakes: list[Mistake]


def falling_behind(term: TermScores) -> dict[str, list[str]]:
    """Return each student who has under half in most of the last three labs, with those labs."""
    behind = {}
    for student in term.totals:
        shares = term.shares(student)
        recent = list(shares)[-_RECENT:]
        weak = [name for name in recent if shares[name] < _HALF]
        if 2 * len(weak) > len(recent):
            behind[student] = weak
    return behind


def hardest_exercises(term: TermScores) -> list[HardExercise]:
    found = []
    for name, standings in term.scores.standings.items():
        for marks in results_by_exercise(standings.values()).values():
            passed = sum(mark.outcome == Outcome.PASSED for mark in marks)
            found.append(
                HardExercise(name, marks[0].title, passed, len(marks), common_mistakes(marks))
            )
    found.sort(key=lambda one: one.passed / one.students)
    return [one for one in found if one.passed < one.students][:_HARDEST_SHOWN]


def term_page(course: Course) -> str:
    term = TermScores(course, so_far=True)
    return render_page(
        "term.html",
        term=term,
        behind=falling_behind(term),
        hardest=hardest_exercises(term),
        made_at=datetime.now(UTC),
    )

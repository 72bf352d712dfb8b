"""The term on one offline page: students by labs, who is falling behind, and what was hardest."""

from datetime import UTC, datetime

from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.reports.lab import ExerciseRow, exercise_rows, render_page
from schedlab_grader.classroom.standing.term import TermScores

_RECENT, _HALF, _HARDEST_SHOWN = 3, 0.5, 10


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


def hardest_exercises(term: TermScores) -> list[tuple[str, ExerciseRow]]:
    """Return the exercises with the lowest pass rates, each with the name of its lab."""
    found = [
        (name, row)
        for name, standings in term.scores.standings.items()
        for row in exercise_rows(standings.values(), {})
        if row.outcomes["passed"] < row.outcomes.total()
    ]
    found.sort(key=lambda one: one[1].outcomes["passed"] / one[1].outcomes.total())
    return found[:_HARDEST_SHOWN]


def term_page(course: Course) -> str:
    term = TermScores(course, so_far=True)
    return render_page(
        "term.html",
        term=term,
        behind=falling_behind(term),
        hardest=hardest_exercises(term),
        made_at=datetime.now(UTC),
    )

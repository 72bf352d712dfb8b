"""The term on one offline page: students by labs, who is falling behind, and what was hardest."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.records import read_record
from schedlab_grader.classroom.report import Mistake, common_mistakes, render_page
from schedlab_grader.classroom.term import TermScores
from schedlab_grader.marking.marks import ExerciseMark

_RECENT, _HALF, _HARDEST_SHOWN = 3, 0.5, 10


@dataclass(frozen=True)
class HardExercise:
    lab: str
    title: str
    passed: int
    students: int
    mistakes: list[Mistake]


def falling_behind(term: TermScores) -> dict[str, list[str]]:
    """By student: their weak ones among the last three, where those are most of them."""
    begun = {name for name, _ in term.scores.handed_in}
    behind = {}
    for student in term.totals:
        shares = {
            name: share
            for name in term.weights
            if name in begun
            and not term.is_open(name, student)
            and (share := term.share(name, student)) is not None
        }
        recent = list(shares)[-_RECENT:]
        weak = [name for name in recent if shares[name] < _HALF]
        if 2 * len(weak) > len(recent):
            behind[student] = weak
    return behind


def hardest_exercises(course: Course, term: TermScores) -> list[HardExercise]:
    found = []
    for name in filter(lambda name: lab_notebook(course, name), term.scores.max_scores):
        lab = LabAssignment(course, name)
        by_id: dict[str, list[ExerciseMark]] = defaultdict(list)
        for student in term.totals:
            is_graded = term.scores.standing(name, student).status == "graded"
            record = read_record(lab, student) if is_graded else None
            for mark in record.exercises if record else []:
                by_id[mark.id] += [] if mark.score is None else [mark]
        for marks in filter(None, by_id.values()):
            passed = sum(mark.outcome == "passed" for mark in marks)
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
        hardest=hardest_exercises(course, term),
        made_at=datetime.now(UTC),
    )

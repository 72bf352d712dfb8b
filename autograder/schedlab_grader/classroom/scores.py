"""Each student's standing on each assignment, with "not graded" kept apart from 0."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from nbgrader.api import (
    Assignment,
    Grade,
    Gradebook,
    Student,
    SubmittedAssignment,
    SubmittedNotebook,
)

from schedlab.errors import InputError, did_you_mean

Status = Literal["graded", "missing", "not graded"]


@dataclass(frozen=True)
class Standing:
    status: Status
    score: float | None = None


@dataclass(frozen=True)
class Scores:
    students: list[Student]
    max_scores: dict[str, float]
    """By assignment, in the order of their names."""
    handed_in: dict[tuple[str, str], Standing]

    def standing(self, assignment: str, student_id: str) -> Standing:
        return self.handed_in.get((assignment, student_id), Standing("missing"))


def read_scores(
    gradebook: Gradebook, lab: str | None = None, not_graded: Collection[tuple[str, str]] = ()
) -> Scores:
    assignments = {assignment.name: assignment for assignment in gradebook.assignments}
    if lab is not None:
        if lab not in assignments:
            names = ", ".join(sorted(assignments)) or "none yet"
            fix = did_you_mean(lab, assignments) or f" It has: {names}."
            raise InputError(f'The gradebook has no assignment "{lab}".{fix}')
        assignments = {lab: assignments[lab]}
    handed_in = {
        (name, student_id): standing
        for name, assignment in assignments.items()
        for student_id, standing in _standings(gradebook, assignment).items()
    }
    students = {student.id: student for student in gradebook.students}
    for name, student_id in not_graded:
        if name in assignments:
            handed_in[name, student_id] = Standing("not graded")
            # Work from someone who is not on the roster must not vanish.
            students.setdefault(student_id, Student(id=student_id))
    return Scores(
        students=[students[student_id] for student_id in sorted(students)],
        max_scores={name: assignments[name].max_score for name in sorted(assignments)},
        handed_in=handed_in,
    )


def _standings(gradebook: Gradebook, assignment: Assignment) -> dict[str, Standing]:
    autograded = _autograded_cells(assignment)
    scored = (
        gradebook.db.query(SubmittedNotebook.assignment_id)
        .join(Grade, Grade.notebook_id == SubmittedNotebook.id)
        .filter(Grade.cell_id.in_(autograded))
        .filter(Grade.auto_score.is_not(None) | Grade.manual_score.is_not(None))
    )
    scored_cells = Counter(submission_id for (submission_id,) in scored)
    submissions = gradebook.db.query(
        SubmittedAssignment.id,
        SubmittedAssignment.student_id,
        SubmittedAssignment.score,
        SubmittedAssignment.late_submission_penalty,
    ).filter(SubmittedAssignment.assignment_id == assignment.id)
    return {
        student_id: Standing("graded", max(0.0, score - penalty))
        if scored_cells[submission_id] == len(autograded)
        else Standing("not graded")
        for submission_id, student_id, score, penalty in submissions
    }


def _autograded_cells(assignment: Assignment) -> list[str]:
    """The ids of test cells. A graded cell that is also an answer is marked by a person."""
    return [
        cell.id
        for notebook in assignment.notebooks
        for answers in [{answer.name for answer in notebook.solution_cells}]
        for cell in notebook.grade_cells
        if cell.cell_type == "code" and cell.name not in answers
    ]

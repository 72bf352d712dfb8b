"""Each student's standing on each assignment, with "not graded" kept apart from 0."""

from collections import Counter
from collections.abc import Mapping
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

from schedlab.errors import InputError
from schedlab.wording import did_you_mean

Status = Literal["graded", "missing", "not graded"]


@dataclass(frozen=True)
class Standing:
    status: Status
    # After the late penalty.
    score: float | None = None
    # What lateness took off. Never more than there was to take.
    penalty: float | None = None
    seconds_late: float | None = None
    # Why there is no score, or why it is out of date, and what to do.
    note: str = ""
    # Whether an answer that a person must mark has no mark yet. It counts as 0 in `score`.
    needs_manual_marks: bool = False


@dataclass(frozen=True)
class Scores:
    students: list[Student]
    max_scores: dict[str, float]
    """By assignment, in the order of their names."""
    handed_in: dict[tuple[str, str], Standing]

    def standing(self, assignment: str, student_id: str) -> Standing:
        return self.handed_in.get((assignment, student_id), Standing("missing"))

    def updated(self, standings: Mapping[tuple[str, str], Standing]) -> "Scores":
        students = {student.id: student for student in self.students}
        for _, student_id in standings:
            # Work from someone who is not on the roster must not vanish.
            students.setdefault(student_id, Student(id=student_id))
        in_order = [students[student_id] for student_id in sorted(students)]
        return Scores(in_order, self.max_scores, {**self.handed_in, **standings})


def read_scores(gradebook: Gradebook, lab: str | None = None) -> Scores:
    """As stored. `current_scores` leaves out those that no longer hold."""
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
    return Scores(
        students=sorted(gradebook.students, key=lambda student: student.id),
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
    unmarked = (
        gradebook.db.query(SubmittedNotebook.assignment_id)
        .join(Grade, Grade.notebook_id == SubmittedNotebook.id)
        .filter(SubmittedNotebook.notebook_id.in_([one.id for one in assignment.notebooks]))
        .filter(Grade.auto_score.is_(None), Grade.manual_score.is_(None))
    )
    waiting = {submission_id for (submission_id,) in unmarked}
    submissions = gradebook.db.query(
        SubmittedAssignment.id,
        SubmittedAssignment.student_id,
        SubmittedAssignment.score,
        SubmittedAssignment.late_submission_penalty,
    ).filter(SubmittedAssignment.assignment_id == assignment.id)
    return {
        student_id: Standing(
            "graded",
            max(0.0, score - penalty),
            min(penalty, max(0.0, score)),
            needs_manual_marks=submission_id in waiting,
        )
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

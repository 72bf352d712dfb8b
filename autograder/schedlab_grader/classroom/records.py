"""What the gradebook cannot hold about a submission: what was marked, and what was found.

A record is written as unfinished before the gradebook is touched, and again after. So however a
run ends, a score that is not to be trusted is known as such.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from schedlab.backends.home import read_json, write_private
from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.marking.marks import ExerciseMark

UNFINISHED = "Grading was interrupted."


@dataclass(frozen=True)
class Record:
    # Digests: of the submission, of the assignment, and of the autograded notebook if there is one.
    work: str
    basis: str = ""
    autograded: str = ""
    seconds_late: float = 0
    problem: str = ""
    sandbox_problem: str = ""
    notes: list[str] = field(default_factory=list)
    exercises: list[ExerciseMark] = field(default_factory=list)


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _path(assignment: LabAssignment, student: str) -> Path:
    return assignment.course.root / layout.RECORDS / assignment.name / f"{student}.json"


def write_record(assignment: LabAssignment, student: str, record: Record) -> None:
    path = _path(assignment, student)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, json.dumps({"format": layout.FORMAT} | asdict(record), indent=1), 0o660)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def read_record(assignment: LabAssignment, student: str) -> Record | None:
    stored = read_json(_path(assignment, student))
    if stored.pop("format", None) != layout.FORMAT:
        return None
    try:
        exercises = [ExerciseMark(**exercise) for exercise in stored.pop("exercises")]
        return Record(**stored, exercises=exercises)
    except (KeyError, TypeError):
        return None


def reason_to_withhold(assignment: LabAssignment, student: str) -> str:
    """Why whatever the gradebook holds is not this submission's score, or nothing."""
    record = read_record(assignment, student)
    if record is None:
        return ""
    if record.work != assignment.work(student):
        return "The submission has changed since it was graded."
    return "" if record.autograded else record.problem


def withheld(course: Course, only: str | None = None) -> dict[tuple[str, str], str]:
    """Why handed-in work has no valid score in the gradebook, by assignment and student."""
    with course.gradebook() as gradebook:
        known = {
            (assignment.name, submission.student_id)
            for assignment in gradebook.assignments
            for submission in assignment.submissions
        }
    reasons = {}
    for name in [only] if only else course.assignments():
        students = course.who_handed_in(name)
        lab = LabAssignment(course, name) if students and lab_notebook(course, name) else None
        for student in students:
            if reason := lab and reason_to_withhold(lab, student):
                reasons[name, student] = reason
            elif (name, student) not in known:
                reasons[name, student] = "It has not been graded yet."
    return reasons

"""What the gradebook cannot hold about a submission: what was marked, and what was found.

A record is written as unfinished before the gradebook is touched, and again after. So however a
run ends, a score that is not to be trusted is known as such.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from schedlab.backends.home import read_json, write_private
from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.assignment import LabAssignment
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
    # The rest is absent from the first release's records. Digests of the parts of `basis` that
    # are the instructor's own:
    tests: str = ""
    checks: str = ""
    # The score that the late penalty was worked out from, and what it came to.
    score: float | None = None
    penalty: float = 0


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

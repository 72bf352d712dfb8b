"""What the gradebook cannot hold about a submission: which work was marked, and what was found."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from schedlab.files import Damaged, Format, damaged_path
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.journal import copy_path
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.marking.marks import ExerciseMark

FORMAT = Format(2, "Grade this submission again.")


@dataclass(frozen=True)
class ManualMark:
    """What the instructor gave one cell of one piece of work, out of `points`."""

    work: str
    notebook: str
    cell: str
    points: float
    score: float | None
    extra: float | None
    comment: str | None


@dataclass(frozen=True)
class Record:
    # The digest of the work that was marked. The gradebook's manual marks are for that work.
    work: str
    # The results: each exercise's share of its `max_score`, and by test cell its check's digest.
    exercises: list[ExerciseMark] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    # The `LabAssignment.basis` at the time.
    basis: str = ""
    problem: str = ""
    sandbox_problem: str = ""
    notes: list[str] = field(default_factory=list)
    # The work whose other notebooks nbgrader's own executor last ran.
    executed: str = ""
    # By notebook, what was last put into the gradebook. Any other penalty there is a script's.
    penalties: dict[str, float] = field(default_factory=dict)
    # Those for other work, or for a cell that was dropped. They return if it does.
    set_aside: list[ManualMark] = field(default_factory=list)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Record":
        fields = {name: stored[name] for name in cls.__dataclass_fields__ if name in stored}
        fields["exercises"] = [ExerciseMark(**one) for one in stored["exercises"]]
        fields["set_aside"] = [ManualMark(**one) for one in stored.get("set_aside", [])]
        return cls(**fields)

    def save(self, writer: Writer, assignment: str, student: str) -> None:
        path, content = record_path(writer.course.root, assignment, student), asdict(self)
        try:
            stored = FORMAT.read(path, _checked)
        except Damaged:
            stored = None
            with writer.staging(damaged_path(path)) as kept:  # It may hold manual marks.
                copy_path(path, kept)
        if stored != {"format": FORMAT.version, **content}:
            writer.store(path, FORMAT, content)


def _checked(stored: dict[str, Any]) -> dict[str, Any]:
    Record.from_stored(stored)
    return stored


def record_path(root: Path, assignment: str, student: str) -> Path:
    return root / layout.RECORDS / assignment / f"{student}.json"

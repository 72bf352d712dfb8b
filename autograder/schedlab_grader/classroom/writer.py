"""Puts marks that a worker has computed into the course, through nbgrader's own Autograde."""

import glob
import warnings
from pathlib import Path
from typing import Any

from nbgrader.converters import Autograde, NbGraderException
from nbgrader.utils import temp_attrs
from sqlalchemy.exc import SAWarning

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.autograde import MarkingExporter, forget_scores
from schedlab_grader.classroom.converters import Errors
from schedlab_grader.classroom.records import UNFINISHED, Record, write_record
from schedlab_grader.marking.marks import Marks


class _MarkedAlready(MarkingExporter):
    def _prepare(self) -> None:
        self._assignments = {self._converter.lab.name: self._converter.lab}

    def _marks(self, assignment: LabAssignment, student: str) -> tuple[str, Marks]:
        return self._converter.work, self._converter.marks


class _OneSubmission(Autograde):  # type: ignore[misc]
    def __init__(
        self, lab: LabAssignment, student: str, work: str, marks: Marks, **options: Any
    ) -> None:
        super().__init__(lab.course.folders, config=lab.course.config, **options)
        self.lab, self.student, self.work, self.marks = lab, student, work, marks
        self.exporter_class, self.force = _MarkedAlready, True

    def init_notebooks(self) -> None:
        folder = self._format_source(self.lab.name, self.student)
        found = glob.glob(f"{glob.escape(folder)}/*.ipynb")  # noqa: PTH207
        self.assignments = {folder: {*found, str(Path(folder, f"{self.lab.notebook}.ipynb"))}}


def save(assignment: LabAssignment, student: str, work: str, marks: Marks) -> str:
    """Returns why the submission is not graded, or nothing."""
    write_record(assignment, student, Record(work, problem=UNFINISHED))
    errors, folders = Errors(), assignment.course.folders
    try:
        with (
            temp_attrs(folders, assignment_id=assignment.name, student_id=student),
            warnings.catch_warnings(action="ignore", category=SAWarning),  # nbgrader's own.
        ):
            _OneSubmission(assignment, student, work, marks, log=errors.log).start()
    except NbGraderException:
        problem = marks.problem or f"nbgrader could not store it: {errors.cause}"
        write_record(assignment, student, Record(work, problem=problem, notes=marks.notes))
        forget_scores(assignment, student)
        return problem
    return marks.problem

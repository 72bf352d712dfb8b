"""`nbgrader autograde` and the Formgrader's button. A lab is marked as `teach grade` marks it.

Any other notebook is nbgrader's to run, and it stores those scores by itself.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbconvert.exporters import NotebookExporter
from nbgrader.converters import NbGraderException

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.grading.run import grade, to_mark
from schedlab_grader.classroom.grading.workers import InThisProcess
from schedlab_grader.classroom.nbgrader.converters import take_over
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.standing.settling import begin_attempt, settle
from schedlab_grader.classroom.standing.standing import Reason, Standing
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.sandbox.choice import require_safety


class MarkingExporter(NotebookExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        take_over(self.parent, _autograde)


def _autograde(writer: Writer, converter: Any, convert: Callable[[], None]) -> None:
    course, asked, force, failures = writer.course, converter.coursedir, converter.force, []
    for name in course.assignments(asked.assignment_id):
        students = course.who_has("submitted", name, asked.student_id)
        lab = LabAssignment(course, name) if students and lab_notebook(course, name) else None
        for standing in standings_of(course, name, students).values():
            if force or standing.facts.work != standing.record.executed:
                _execute(writer, standing, converter, convert)
        if lab and Path(lab.notebook).match(asked.notebook_id):
            due = (
                students if force else to_mark(lab, standings_of(course, name, students), old=False)
            )
            if due:
                require_safety(lab.settings)
            for student, _ in grade(writer, lab, due, InThisProcess()):
                converter.log.info("Marked %s for %s.", name, student)
        settle(writer, name, students, lab=lab)
        writer.commit()
        for student, standing in standings_of(course, name, students).items():
            for note in standing.record.notes:
                converter.log.warning("%s: %r", student, note)
            if standing.record.sandbox_problem:
                converter.log.warning("NO SANDBOX, because %s.", standing.record.sandbox_problem)
            if standing.reason in (Reason.UNMARKED, Reason.FAILED, Reason.NO_TIME):
                failures.append(f"Not graded: {student}. {standing.note}")
            elif standing.reason:
                converter.log.warning("%s has no score yet. %s", student, standing.note)
    if failures:
        raise InputError("\n".join(failures))


def _execute(
    writer: Writer, standing: Standing, converter: Any, convert: Callable[[], None]
) -> None:
    name, student, stored = standing.rules.name, standing.facts.student, standing.facts.stored
    folder = converter.coursedir.format_path(converter.coursedir.submitted_directory, student, name)
    released = {one.stem for one in writer.course.folder("release", name).glob("*.ipynb")}
    paths = list(Path(folder).glob(f"{converter.coursedir.notebook_id}.ipynb"))
    if lab := standing.rules.lab:
        paths = [path for path in paths if path.stem in released - {lab}]
    if not paths:
        return
    if stored:
        writer.back_up()
    record = replace(begin_attempt(writer, name, standing, standing.facts.work), penalties={})
    replace(record, executed="").save(writer, name, student)
    writer.commit()
    converter.assignments, converter.force = {folder: list(map(str, paths))}, True
    with suppress(NbGraderException):  # It has logged the cause.
        convert()
        replace(record, executed=standing.facts.work).save(writer, name, student)
    settle(writer, name, [student], before={student: stored} if stored else {})
    writer.commit()

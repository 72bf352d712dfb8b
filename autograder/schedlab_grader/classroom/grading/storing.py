"""Stores one submission's marks: its record, its row in the gradebook, and its graded notebook."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import api, utils
from sqlalchemy.exc import SAWarning

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.feedback.pages import withdraw_pages
from schedlab_grader.classroom.standing.facts import Reader
from schedlab_grader.classroom.standing.gradebook import read_submissions, write_mark
from schedlab_grader.classroom.standing.settling import begin_attempt, settle
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.marking.marks import Marks
from schedlab_grader.marking.submission import read_side_files
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.sandbox.workspace import write_files


def save(writer: Writer, lab: LabAssignment, student: str, work: str, marks: Marks) -> None:
    """Store a student's marks. `work` is the digest of what was marked."""
    gradebook, name = writer.gradebook, lab.name
    standing = Reader(lab.course, name, [student], lab).standings([student])[student]
    record = begin_attempt(writer, name, standing, work)
    withdraw_pages(writer, name, student, even_released=False)
    if marks.notebook and not standing.facts.stored:
        if not gradebook.db.get(api.Student, student):
            gradebook.db.add(api.Student(id=student))
        with warnings.catch_warnings(action="ignore", category=SAWarning):  # nbgrader's own.
            gradebook.add_submission(name, student)
    released = lab.path("release").parent.glob("*.ipynb")
    others = [path.name for path in released if path.stem != lab.notebook]
    has_others = any(lab.path("submitted", student).with_name(one).exists() for one in others)
    _store_scores(writer, lab, student, marks.notebook, has_others=has_others)
    replace(
        record,
        exercises=marks.exercises,
        checks=lab.checks(student) if marks.notebook else {},
        basis=lab.basis,
        problem=marks.problem,
        sandbox_problem=marks.sandbox_problem,
        notes=marks.notes,
        executed=record.executed if has_others else work,
    ).save(writer, name, student)
    if marks.notebook:
        with writer.staging(lab.path("autograded", student).parent) as staged:
            _write_folder(staged, lab, student, marks.notebook, others)
    else:
        writer.remove(lab.path("autograded", student))
    settle(writer, name, [student], lab=lab)


def _store_scores(
    writer: Writer, lab: LabAssignment, student: str, marked: NotebookNode | None, has_others: bool
) -> None:
    """Store scores by nbgrader's rules, which give 0 for a notebook that was not handed in."""
    cells = {(lab.notebook, cell.grade_id): cell for cell in Notebook(marked or {}).cells}
    for stored in read_submissions(writer.gradebook, lab.name, [student]).values():
        for key, mark in stored.marks.items():
            if key[0] == lab.notebook:
                is_scored = key in cells and cells[key].is_graded
                score = utils.determine_grade(cells[key].node)[0] if is_scored else None
                write_mark(writer.gradebook, stored, key, replace(mark, auto=score))
            elif not has_others:
                write_mark(writer.gradebook, stored, key, replace(mark, auto=0))
        for key in stored.comments.keys() & cells.keys():
            is_blank = utils.compute_checksum(cells[key].node) == cells[key].checksum
            text = "No response." if is_blank and not cells[key].is_task else None
            stored.change(writer.gradebook, api.Comment, key, auto_comment=text)


def _write_folder(
    folder: Path, lab: LabAssignment, student: str, marked: NotebookNode, others: list[str]
) -> None:
    """Write autograded/ as nbgrader does: read-only, the instructor's files over the student's."""
    earlier, handed = (lab.path(step, student).parent for step in ("autograded", "submitted"))
    files = read_side_files(handed, lab.settings.submission_mib)[0] | lab.given_files
    files |= {name: (earlier / name).read_bytes() for name in others if (earlier / name).exists()}
    write_files(folder, files | {f"{lab.notebook}.ipynb": json.dumps(marked, indent=1).encode()})
    is_shared = lab.course.folders.groupshared
    for path in (folder, *folder.rglob("*")):
        if path.is_file():
            path.chmod(0o664 if is_shared else 0o444)
        elif is_shared:
            path.chmod(0o2770)

"""Adds and removes an assignment's cells in a gradebook that has marks, which nbgrader will not."""

from contextlib import suppress
from typing import Any

from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.api import (
    Comment,
    Grade,
    GradeCell,
    MissingEntry,
    Notebook,
    SolutionCell,
    SourceCell,
    TaskCell,
)

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import read_source
from schedlab_grader.classroom.course import Course


def _wanted(source: NotebookNode) -> dict[Any, dict[str, NotebookNode]]:
    """By the gradebook's class of cell, those that generating would record."""
    tests = {GradeCell: utils.is_grade, SolutionCell: utils.is_solution, TaskCell: utils.is_task}
    named = {
        key: cell
        for cell in source.cells
        if (key := cell.metadata.get("nbgrader", {}).get("grade_id"))
    }
    found = {kind: {k: c for k, c in named.items() if test(c)} for kind, test in tests.items()}
    kept = {key for cells in found.values() for key in cells}
    return found | {SourceCell: {k: c for k, c in named.items() if k in kept or utils.is_locked(c)}}


def _stored(notebook: Notebook) -> dict[Any, dict[str, Any]]:
    lists = {
        GradeCell: notebook.grade_cells,
        SolutionCell: notebook.solution_cells,
        TaskCell: notebook.task_cells,
        SourceCell: notebook.source_cells,
    }
    return {kind: {cell.name: cell for cell in cells} for kind, cells in lists.items()}


def would_be_refused(course: Course, assignment: str, name: str) -> bool:
    with course.gradebook() as gradebook, suppress(MissingEntry, InputError):
        notebook = gradebook.find_notebook(name, assignment)
        wanted = _wanted(read_source(course.folder("source", assignment) / f"{name}.ipynb"))
        stored = _stored(notebook)
        return bool(notebook.submissions) and any(set(stored[k]) != set(wanted[k]) for k in wanted)
    return False


def match_cells(course: Course, assignment: str, name: str) -> list[str]:
    """Make the gradebook's cells the source's. Returns each manual mark or comment that went."""
    wanted = _wanted(read_source(course.folder("source", assignment) / f"{name}.ipynb"))
    lost: list[str] = []
    with course.gradebook() as gradebook, suppress(MissingEntry):
        notebook = gradebook.find_notebook(name, assignment)
        for kind, stored in _stored(notebook).items():
            for key in stored.keys() - wanted[kind].keys():
                lost += _remove(gradebook.db, stored[key])
            for key in wanted[kind].keys() - stored.keys():
                _add(gradebook.db, notebook, kind, key, wanted[kind][key])
        gradebook.db.commit()
    return sorted(lost)


def _remove(session: Any, cell: Any) -> list[str]:
    grades, comments = ([], []) if isinstance(cell, SourceCell) else (cell.grades, cell.comments)
    by_hand = [one for one in grades if one.manual_score is not None or one.extra_credit]
    by_hand += [one for one in comments if one.manual_comment]
    lost = [f"{one.notebook.assignment.student_id} on {cell.name}" for one in by_hand]
    for row in (*grades, *comments, cell):
        session.delete(row)
    session.flush()
    return lost


def _add(session: Any, notebook: Notebook, kind: Any, key: str, cell: NotebookNode) -> None:
    """Generating then fills in the rest of it."""
    row = kind(name=key, notebook_id=notebook.id)
    if kind is not SolutionCell:
        row.cell_type = cell.cell_type
    if kind in (GradeCell, TaskCell):
        row.max_score = float(cell.metadata.nbgrader.get("points", 0))
    session.add(row)
    session.flush()
    for submission in notebook.submissions:
        if kind in (GradeCell, TaskCell):
            session.add(Grade(cell_id=row.id, notebook_id=submission.id))
        if kind in (SolutionCell, TaskCell):
            session.add(Comment(cell_id=row.id, notebook_id=submission.id))

"""An assignment's marks as nbgrader's gradebook has them, read and written as plain values."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from nbgrader import api
from nbgrader.api import Gradebook
from sqlalchemy import select, update

from schedlab.errors import InputError

# A notebook's name, and that of a cell in it.
Key = tuple[str, str]
_CELL_KINDS = {
    "grade_cells": (api.GradeCell, "max_score", "cell_type"),
    "task_cells": (api.TaskCell, "max_score", "cell_type"),
    "solution_cells": (api.SolutionCell,),
    "source_cells": (api.SourceCell, "cell_type", "locked", "source", "checksum"),
}


@dataclass(frozen=True)
class Mark:
    points: float
    # Whether a program marks the cell. A person marks the others.
    is_test: bool
    auto: float | None = None
    manual: float | None = None
    extra: float | None = None

    @property
    def is_marked(self) -> bool:
        return (self.auto, self.manual) != (None, None)

    @property
    def score(self) -> float:
        """The mark with its extra credit, which counts only on top of a mark, as in nbgrader."""
        given = self.auto if self.manual is None else self.manual
        return 0 if given is None else given + (self.extra or 0)


@dataclass(frozen=True)
class Stored:
    """One student's submission, as the gradebook has it."""

    timestamp: datetime | None
    extension: timedelta | None
    marks: dict[Key, Mark] = field(default_factory=dict)
    comments: dict[Key, str | None] = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)
    # The ids of its rows, by table and by the name or key of each.
    rows: dict[tuple[Any, object], str] = field(default_factory=dict, compare=False)

    @property
    def score(self) -> float | None:
        if any(mark.is_test and not mark.is_marked for mark in self.marks.values()):
            return None
        return max(0, sum(one.score for one in self.marks.values()) - sum(self.penalties.values()))

    def change(self, gradebook: Gradebook, table: Any, key: object, **values: object) -> None:
        row = update(table.__table__).where(table.__table__.c.id == self.rows[table, key])
        gradebook.db.execute(row.values(values))


def due_date(gradebook: Gradebook, assignment: str) -> datetime | None:
    query = select(api.Assignment.duedate).where(api.Assignment.name == assignment)
    due: datetime | None = gradebook.db.scalar(query)
    return due


def read_submissions(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None = None
) -> dict[str, Stored]:
    """Return the submissions by student, in three queries however large the class."""
    handed, notebook = api.SubmittedAssignment, api.SubmittedNotebook

    def rows(*columns: Any, of: Any = None) -> list[Any]:
        query = select(handed.student_id, api.Notebook.name, *columns).select_from(handed)
        query = query.join(api.Assignment).where(api.Assignment.name == assignment)
        query = query.join(notebook, notebook.assignment_id == handed.id).join(api.Notebook)
        if of:
            query = query.join(of, of.notebook_id == notebook.id)
            query = query.join(api.BaseCell, api.BaseCell.id == of.cell_id)
            query = query.add_columns(api.BaseCell.name, of.id).order_by(api.BaseCell.name)
        if students is not None:
            query = query.where(handed.student_id.in_(students))
        return list(gradebook.db.execute(query))

    found: dict[str, Stored] = {}
    for student, name, key, time, extension, row, penalty in rows(
        handed.id, handed.timestamp, handed.extension, notebook.id, notebook.late_submission_penalty
    ):
        one = found.setdefault(student, Stored(time, extension))
        one.penalties[name] = penalty or 0
        one.rows.update({(handed, None): key, (notebook, name): row})
    for student, name, text, cell, row in rows(api.Comment.manual_comment, of=api.Comment):
        found[student].comments[name, cell] = text
        found[student].rows[api.Comment, (name, cell)] = row
    grade = api.Grade
    columns = grade.max_score, grade.cell_type, grade.auto_score, grade.manual_score
    for student, name, points, kind, *scores, cell, row in rows(
        *columns, grade.extra_credit, of=grade
    ):
        one, key = found[student], (name, cell)
        # Only answers and tasks have comments.
        one.marks[key] = Mark(points, kind == "code" and key not in one.comments, *scores)
        one.rows[grade, key] = row
    return found


def write_mark(gradebook: Gradebook, stored: Stored, key: Key, mark: Mark) -> None:
    if mark != stored.marks[key]:
        values = {"auto_score": mark.auto, "manual_score": mark.manual, "extra_credit": mark.extra}
        stored.change(gradebook, api.Grade, key, needs_manual_grade=not mark.is_marked, **values)


def cell_names(notebook: api.Notebook) -> set[tuple[str, str]]:
    return {(kind, cell.name) for kind in _CELL_KINDS for cell in getattr(notebook, kind)}


def copy_cells(source: api.Notebook, gradebook: Gradebook, notebook: api.Notebook) -> None:
    """Give `notebook` the cells of `source`, also once it has marks, which nbgrader will not.

    A mark keeps its share when its cell's points change.
    """
    session, notebook.kernelspec = gradebook.db, source.kernelspec
    for kind, (table, *columns) in _CELL_KINDS.items():
        have = {cell.name: cell for cell in getattr(notebook, kind)}
        marked_in = [api.Grade] if "max_score" in columns else []
        marked_in += [api.Comment] if table in (api.SolutionCell, api.TaskCell) else []
        for wanted in getattr(source, kind):
            values = {column: getattr(wanted, column) for column in columns}
            if (cell := have.pop(wanted.name, None)) is None:
                session.add(cell := table(name=wanted.name, notebook_id=notebook.id, **values))
                session.flush()
                for handed in notebook.submissions:
                    session.add_all(t(cell_id=cell.id, notebook_id=handed.id) for t in marked_in)
            elif api.Grade in marked_in and cell.max_score not in (0, wanted.max_score):
                if not wanted.max_score and any(one.manual_score for one in cell.grades):
                    raise InputError(
                        f"Nothing was changed. {cell.name} has manual marks, which 0 points would "
                        "erase. Put its points back in source/, and use --drop, which keeps them."
                    )
                scores = api.Grade.auto_score, api.Grade.manual_score
                scaled = {one: one * wanted.max_score / cell.max_score for one in scores}
                session.query(api.Grade).filter_by(cell_id=cell.id).update(scaled, False)
            for column, value in values.items():
                setattr(cell, column, value)
        for cell in have.values():
            for one in marked_in:
                session.query(one).filter_by(cell_id=cell.id).delete(False)
            session.delete(cell)
    session.commit()

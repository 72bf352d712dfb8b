"""Our part in `nbgrader generate_assignment`: starters, and a release that is made whole.

nbgrader generates into a copy of the release and a gradebook in memory. Both are then carried over.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.api import Assignment, Gradebook
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.preprocessors import ClearSolutions
from nbgrader.utils import temp_attrs
from sqlalchemy import create_engine

from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.nbgrader.converters import Errors, convert_whole, take_over
from schedlab_grader.classroom.standing.gradebook import cell_names, copy_cells
from schedlab_grader.classroom.standing.settling import settle
from schedlab_grader.classroom.writing import Writer


class RestoreStarters(ClearSolutions):  # type: ignore[misc]
    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, cell_index: int
    ) -> tuple[NotebookNode, Any]:
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        cell.source = cell.metadata.get("schedlab", {}).pop("starter", cell.source)
        return cell, resources


class ReleaseExporter(NotebookExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        take_over(self.parent, partial(_generate, is_update=False))


def generate(writer: Writer, name: str) -> None:
    """Generate the release, even if it has marks and its cells differ. The caller then settles."""
    course, errors = writer.course, Errors()
    converter = GenerateAssignment(course.folders, config=course.config, log=errors.log)
    converter.force, converter.exporter_class = True, NotebookExporter
    convert = converter.convert_notebooks
    converter.convert_notebooks = partial(_generate, writer, converter, convert, is_update=True)
    try:
        with temp_attrs(course.folders, assignment_id=name):
            converter.start()
    except NbGraderException as error:
        release = course.folder("release", name)
        raise InputError(f"nbgrader could not generate {release}: {errors.cause}") from error


@contextmanager
def _gradebook_in_memory(course: Course) -> Iterator[tuple[Gradebook, str]]:
    url = f"sqlite:///file:{secrets.token_hex(8)}?cache=shared&vfs=memdb&uri=true"
    engine = create_engine(url)
    with engine.connect() as keeping_it_alive:
        # For a database with no table, nbgrader takes a second to run `alembic`.
        keeping_it_alive.exec_driver_sql("CREATE TABLE unused (id)")
        with Gradebook(url, course.folders.course_id) as gradebook:
            yield gradebook, url
    engine.dispose()


def _generate(
    writer: Writer, converter: Any, convert: Callable[[], None], *, is_update: bool
) -> None:
    course = writer.course
    names = course.assignments(course.folders.assignment_id)
    known = {one.name for one in writer.gradebook.assignments}
    with _gradebook_in_memory(course) as (trial, url):
        for name in known.intersection(names):
            trial.add_assignment(name)
        with temp_attrs(course.folders, db_url=url):
            convert_whole(writer, converter, convert, "release", [(name, ".") for name in names])
        for made in filter(lambda one: one.notebooks, trial.assignments):
            _carry_over(made, writer, is_update=is_update)
            if not is_update:
                settle(writer, made.name)


def _carry_over(made: Assignment, writer: Writer, *, is_update: bool) -> None:
    gradebook, name = writer.gradebook, made.name
    assignment, wanted = (
        gradebook.update_or_create_assignment(name),
        {n.name for n in made.notebooks},
    )
    had = {notebook.name for notebook in assignment.notebooks}
    gone = had - wanted if writer.course.folders.notebook_id == "*" else set()
    if assignment.submissions and (gone or wanted - had):
        raise InputError(f"{name} has marks, so it cannot gain or lose a notebook. Put that back.")
    for notebook in gone:
        gradebook.remove_notebook(notebook, name)
    for source in made.notebooks:
        notebook = gradebook.update_or_create_notebook(source.name, name)
        if notebook.submissions and not is_update and cell_names(notebook) != cell_names(source):
            raise InputError(
                f"{name} has marks, so nbgrader cannot add or remove its cells. Nothing was "
                f"changed. Run `schedlab teach update {name}`, which can."
            )
        copy_cells(source, gradebook, notebook)

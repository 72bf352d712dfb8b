"""Our part in `nbgrader generate_assignment`: starters, and a release that outlasts a failure."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, cast

from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.preprocessors import ClearSolutions
from nbgrader.utils import rmtree, temp_attrs

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import lab_notebook
from schedlab_grader.classroom.converters import Errors
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.gradebook_cells import would_be_refused


class RestoreStarters(ClearSolutions):  # type: ignore[misc]
    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, cell_index: int
    ) -> tuple[NotebookNode, Any]:
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        cell.source = cell.metadata.get("schedlab", {}).pop("starter", cell.source)
        return cell, resources


class GuardedExporter(NotebookExporter):
    """With `--force`, nbgrader deletes the release before it knows that it can make another."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._converter = converter = cast(Any, self.parent)
        self._course = Course(converter.coursedir, self.config)
        wanted = converter.coursedir.assignment_id
        self._names = [name for name in self._course.assignments() if Path(name).match(wanted)]
        if converter.force:
            self._convert = converter.convert_notebooks
            converter.convert_notebooks = self._convert_or_put_back

    def _convert_or_put_back(self) -> None:
        self._refuse_changed_cells()
        releases = [self._course.folder("release", name) for name in self._names]
        with tempfile.TemporaryDirectory() as folder:
            copies = {
                release: shutil.copytree(release, Path(folder, str(number)), symlinks=True)
                for number, release in enumerate(filter(Path.is_dir, releases))
            }
            try:
                self._convert()
            finally:
                for release, copy in copies.items():
                    if not any(release.glob("*.ipynb")):
                        if release.exists():
                            rmtree(release)
                        shutil.copytree(copy, release, symlinks=True)
                        self._converter.log.warning("The earlier %s was put back.", release)

    def _refuse_changed_cells(self) -> None:
        for name in [] if self._converter.no_database else self._names:
            notebook = lab_notebook(self._course, name)
            if notebook and would_be_refused(self._course, name, notebook):
                message = (
                    f"{name} has marks, so nbgrader cannot add or remove its cells. Nothing was "
                    f"changed. Run `schedlab teach update {name}`, which can."
                )
                self._converter.log.error("%s", message)
                raise NbGraderException(message)


def generate(course: Course, name: str, *, force: bool = False) -> None:
    errors = Errors()
    try:
        with course.gradebook(), temp_attrs(course.folders, assignment_id=name):
            converter = GenerateAssignment(course.folders, config=course.config, log=errors.log)
            converter.force = force
            converter.start()
    except NbGraderException as error:
        raise InputError(f"nbgrader could not generate {name}: {errors.cause}") from error

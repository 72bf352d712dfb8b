"""An assignment that holds a lab: its master notebook, and the job for each submission."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import MissingEntry

from schedlab.backends.choice import choose_backend
from schedlab.backends.home import read_json
from schedlab.errors import InputError, did_you_mean
from schedlab_grader.classroom.config import settings_in
from schedlab_grader.classroom.course import Course
from schedlab_grader.marking.mark import require_matching
from schedlab_grader.marking.marks import VERSION, Job, files_of_lab
from schedlab_grader.marking.repair import grade_id, is_answer
from schedlab_grader.marking.settings import MIB, Settings
from schedlab_grader.marking.submission import (
    Submission,
    Unreadable,
    files_in,
    read_side_files,
    read_submission,
    require_known_format,
)
from schedlab_grader.notebooks.source import LabSource, find_lab


def lab_notebook(course: Course, assignment: str) -> str:
    """The name, without its suffix, of the assignment's lab notebook. Nothing if it has none."""
    for step in ("release", "source"):
        paths = sorted(course.folder(step, assignment).glob("*.ipynb"))
        labs = [path.stem for path in paths if "schedlab" in read_json(path).get("metadata", {})]
        if len(labs) > 1:
            raise InputError(f"{step}/{assignment} holds {' and '.join(labs)}. Keep one lab in it.")
        if labs:
            return labs[0]
    return ""


class LabAssignment:
    def __init__(self, course: Course, name: str, backend: str | None = None) -> None:
        self.course, self.name = course, name
        self.notebook = lab_notebook(course, name)
        if not self.notebook:
            labs = [other for other in course.assignments() if lab_notebook(course, other)]
            guess = did_you_mean(next((n for n in labs if n.startswith(name)), name), labs)
            raise InputError(f'The course has no lab "{name}".{guess} It has: {", ".join(labs)}.')
        settings = settings_in(course.config)
        self.settings: Settings = replace(
            settings, backend=choose_backend(backend or settings.backend)
        )

    def path(self, step: str, student: str = ".") -> Path:
        return self.course.folder(step, self.name, student) / f"{self.notebook}.ipynb"

    @cached_property
    def master(self) -> NotebookNode:
        """The released notebook, with the hidden tests that the gradebook keeps."""
        again = f"Run `nbgrader generate_assignment {self.name} --force`."
        try:
            master: NotebookNode = nbformat.read(self.path("release"), 4)
            with self.course.gradebook() as gradebook:
                stored = gradebook.find_notebook(self.notebook, self.name).source_cells
                sources = {cell.name: cell.source for cell in stored}
        except (OSError, ValueError, MissingEntry) as error:
            raise InputError(f"{self.name} has not been generated. {again}") from error
        require_known_format(master.metadata)
        for cell in master.cells:
            if not is_answer(cell) and sources.get(grade_id(cell), cell.source) != cell.source:
                cell.metadata.setdefault("schedlab", NotebookNode())["released"] = cell.source
                cell.source = sources[grade_id(cell)]
        return master

    def require_sound(self) -> None:
        require_matching(self.master, self._lab)

    @cached_property
    def _lab(self) -> LabSource:
        return find_lab(self.master.metadata.schedlab.lab, near=self.course.root)

    @cached_property
    def _lab_files(self) -> dict[str, bytes]:
        return files_of_lab(self._lab)

    @cached_property
    def _given_files(self) -> dict[str, bytes]:
        """As in nbgrader, the instructor's copy of a file wins over the student's."""
        given = read_side_files(self.path("source").parent, self.settings.submission_mib)[0]
        theirs = self.course.config.Autograde.get("exclude_overwriting", {}).get(self.name, [])
        return {name: data for name, data in given.items() if name not in theirs}

    @cached_property
    def basis(self) -> str:
        """A digest of all that a mark depends on, apart from the submission."""
        config = self.course.config
        late = [config.get(name, {}) for name in ("AssignLatePenalties", "LateSubmissionPlugin")]
        limits = asdict(self.settings) | {"backend": None}
        rules = json.dumps([VERSION, self.master, limits, late], sort_keys=True, default=str)
        return _digest(rules.encode(), self._lab_files, self._given_files)

    def submission(self, student: str) -> Submission:
        expected = self.path("submitted", student)
        released = {path.name for path in self.path("release").parent.glob("*.ipynb")}
        found = [path for path in files_in(expected.parent) if path.suffix == ".ipynb"]
        strays = [p for p in found if p.name not in released or p.parent != expected.parent]
        if len(strays) > 1:
            strays = [path for path in strays if self._mentions_the_lab(path)]
        names = ", ".join(str(path.relative_to(expected.parent)) for path in strays[:5])
        if expected in found:
            chosen, notes = expected, [f"Also handed in, and not marked: {names}."] * bool(strays)
        elif len(strays) == 1:
            chosen, notes = strays[0], [f"The notebook had been renamed to {names}."]
        else:
            choice = f" Give that name to the right one of {names}." if strays else ""
            raise Unreadable(f"No {expected.name} was handed in, as a plain file.{choice}")
        read = read_submission(chosen, self.settings.submission_mib)
        return replace(read, notes=[*notes, *read.notes])

    def work(self, student: str) -> str:
        """A digest of what the student handed in, and of when."""
        try:
            handed = self.submission(student)
        except Unreadable as error:
            return _digest(str(error).encode(errors="replace"))
        stamp = self.path("submitted", student).with_name("timestamp.txt")
        when = {stamp.name: stamp.read_bytes()[:100]} if stamp.is_file() else {}
        return _digest(handed.notebook, handed.files, when)

    def job(self, student: str) -> Job:
        handed = self.submission(student)
        handed = replace(handed, files=handed.files | self._given_files)
        hidden = self.course.private_paths()
        return Job(handed, self.master, self._lab_files, self.settings, hidden)

    def _mentions_the_lab(self, path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return b"open_lab(" in file.read(self.settings.submission_mib * MIB)
        except OSError:
            return False


def _digest(data: bytes, *folders: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(f[name]).hexdigest()) for f in folders for name in sorted(f)]
    return hashlib.sha256(data + json.dumps(parts).encode()).hexdigest()

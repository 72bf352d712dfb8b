"""An assignment that holds a lab: its master notebook, and the job for each submission."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.api import MissingEntry

from schedlab.backends.choice import choose_backend
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import files_digest, text_digest
from schedlab_grader.classroom.exams.copied_answers import VariantMatcher
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.exams.ownership import paper_for
from schedlab_grader.classroom.settings import settings_in
from schedlab_grader.marking.marks import VERSION, Job, PaperJob, files_of_lab
from schedlab_grader.marking.repair import repair
from schedlab_grader.marking.submission import (
    Submission,
    find_submission,
    read_side_files,
)
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.handout import without_files
from schedlab_grader.notebooks.reading import Unreadable, parse_notebook, peek_at, read_source
from schedlab_grader.notebooks.scheme import require_matching
from schedlab_grader.notebooks.source import LabSource, find_lab, shipped_folder
from schedlab_grader.sandbox.settings import Settings


def lab_notebook(course: Course, assignment: str) -> str:
    """Return the stem of the assignment's lab notebook, or "" if it has none."""
    for step in ("release", "source"):
        paths = sorted(course.folder(step, assignment).glob("*.ipynb"))
        labs = [path.stem for path in paths if peek_at(path).lab]
        if len(labs) > 1:
            raise InputError(f"{step}/{assignment} holds {' and '.join(labs)}. Keep one lab in it.")
        if labs:
            return labs[0]
    return ""


class LabAssignment:
    """An assignment that holds a lab. `overrides` are settings from the command line."""

    def __init__(self, course: Course, name: str, **overrides: Any) -> None:
        course.require_assignment(name)
        self.course, self.name = course, name
        self.notebook = lab_notebook(course, name)
        if not self.notebook:
            raise InputError(f"{name} holds no lab. Grade it with `nbgrader autograde {name}`.")
        settings = replace(settings_in(course.config), **overrides)
        self.settings: Settings = replace(settings, backend=choose_backend(settings.backend))
        self._variant_matcher: VariantMatcher | None = None

    def path(self, step: str, student: str = ".") -> Path:
        return self.course.folder(step, self.name, student) / f"{self.notebook}.ipynb"

    @cached_property
    def master(self) -> Notebook:
        """The released notebook, with the hidden tests that the gradebook keeps."""
        again = f"Run `nbgrader generate_assignment {self.name} --force`."
        try:
            master = without_files(nbformat.read(self.path("release"), 4))
            with self.course.gradebook() as gradebook:
                stored = gradebook.find_notebook(self.notebook, self.name).source_cells
                sources = {cell.name: cell.source for cell in stored}
        except (OSError, ValueError, MissingEntry) as error:
            raise InputError(f"{self.name} has not been generated. {again}") from error
        for cell in Notebook(master).cells:
            if not cell.is_answer and sources.get(cell.grade_id, cell.source) != cell.source:
                cell.node.metadata.setdefault("schedlab", NotebookNode())["released"] = cell.source
                cell.node.source = sources[cell.grade_id]
        notebook = Notebook(master)
        notebook.require_known_format()
        return notebook

    def require_sound(self) -> None:
        exercises = self.exam.questions.exercises() if self.exam else self.lab.exercises
        require_matching(self.master, exercises)

    def warnings(self) -> list[str]:
        """Warn of code that the instructor has added where marking does not run it."""
        edited = [
            cell.grade_id
            for cell in self.master.cells
            if cell.is_setup_or_test and len(re.findall(r"(?m)^\s*[^#\s]", cell.text)) > 1
        ]
        return [
            f"Warning: marking ignores the code that was added to the cell {key}. Put it into a "
            "cell of its own, or into the lab's exercises.py."
            for key in edited
        ]

    @cached_property
    def exam(self) -> Exam | None:
        return Exam(self.course.root, self.master.lab) if self.master.is_exam else None

    @property
    def spec(self) -> ClusterSpec:
        return self.exam.questions.spec if self.exam else self.lab.spec

    @cached_property
    def lab(self) -> LabSource:
        return find_lab(self.master.lab, near=self.course.root)

    @cached_property
    def lab_files(self) -> dict[str, bytes]:
        return self.exam.files if self.exam else files_of_lab(self.lab)

    @cached_property
    def job_files(self) -> dict[str, bytes]:
        """A dump may be too large to send, and would be read again for each submission."""
        return self.lab_files if self.exam else self.lab.with_copy_for_dump(self.lab_files)

    @cached_property
    def given_files(self) -> dict[str, bytes]:
        """The instructor's side files, which replace the student's copies, as in nbgrader."""
        given = read_side_files(self.path("source").parent, self.settings.submission_mib)[0]
        theirs = self.course.config.Autograde.get("exclude_overwriting", {}).get(self.name, [])
        return {name: data for name, data in given.items() if name not in theirs}

    @cached_property
    def own_checks(self) -> dict[str, bytes]:
        """The files of the instructor's own lab that a mark depends on."""
        is_shipped = not self.exam and self.lab.folder.parent == shipped_folder()
        return {
            name: data
            for name, data in self.lab_files.items()
            if not is_shipped and name.rpartition("/")[2] not in ("lab.md", "experiment.py")
        }

    @cached_property
    def own_digest(self) -> str:
        return files_digest(b"", self.own_checks, self.given_files)

    def checks(self, student: str, notebook: Notebook | None = None) -> dict[str, str]:
        """Return, by test cell, a digest of what it checks. Points play no part."""
        paper = ""
        if self.exam and student in self.exam.marked_as:
            with suppress(Unreadable):
                paper = self.exam.chosen_paper(student, self.submission(student).notebook)
        return {
            cell.grade_id: text_digest(f"{self.own_digest} {paper} {code}")
            for cell in (notebook or self.master).cells
            if cell.is_graded and cell.is_code
            if not (cell.is_answer or cell.is_given_to_everyone)
            for code in ["" if cell.role else cell.source]
        }

    @cached_property
    def warning_about_points(self) -> str:
        """A warning if points were edited in `source/`, where the gradebook does not see them."""
        try:
            source, released = read_source(self.path("source")).points, self.master.points
        except InputError:
            return ""
        if all(released.get(key, points) == points for key, points in source.items()):
            return ""
        return (
            f"The points in source/{self.name} have been changed, but not generated. "
            f"Run `schedlab teach update {self.name}`."
        )

    @cached_property
    def basis(self) -> str:
        """A digest of what else could move a mark: schedlab, its labs, limits, and added code."""
        limits = asdict(self.settings) | {"backend": None, "require_sandbox": None}
        cells = (c for c in self.master.cells if c.is_code and c.grade_id)
        code = [cell.source for cell in cells if not (cell.role or cell.is_answer)]
        checks = {name: data for name, data in self.lab_files.items() if name != "lab.md"}
        return files_digest(json.dumps([VERSION, limits, code], sort_keys=True).encode(), checks)

    def read_ahead(self) -> None:
        """Read all that marking needs, so that the assignment's files may change meanwhile."""
        _ = self.basis, self.own_digest, self.job_files

    def submission(self, student: str) -> Submission:
        released = [path.name for path in self.path("release").parent.glob("*.ipynb")]
        expected = self.path("submitted", student)
        return find_submission(expected, released, self.settings.submission_mib)

    def job(self, student: str) -> Job:
        handed = self.submission(student)
        handed = replace(handed, files=handed.files | self.given_files)
        hidden = self.course.private_paths()
        job = Job(handed, self.master.node, self.job_files, self.settings, hidden)
        return self._with_paper(job, self.exam, student) if self.exam else job

    def _with_paper(self, job: Job, exam: Exam, student: str) -> Job:
        handed = parse_notebook(job.submission.notebook)
        owner, notes = paper_for(exam, student, job.submission.notebook)
        self._variant_matcher = self._variant_matcher or VariantMatcher(exam)
        classmates_seeds = {
            key: self._variant_matcher.closest(key, owner, "\n".join(code))
            for key, code in Notebook(repair(handed, self.master.node)[0]).exercise_code().items()
            if key in exam.questions.topics
        }
        paper = PaperJob(
            dict(exam.questions.topics), exam.seed(owner), exam.live_checks, classmates_seeds
        )
        submission = replace(job.submission, notes=[*job.submission.notes, *notes])
        return replace(job, submission=submission, paper=paper)

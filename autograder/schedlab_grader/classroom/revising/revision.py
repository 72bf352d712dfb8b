"""An update, in two steps. The long one generates and marks on a copy, and changes nothing.

So a check that turns out to be broken costs nothing, and marks that are given in the Formgrader
meanwhile are kept. The short step stores the results, and is undone if it fails.
"""

import pickle
import shutil
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import nbformat
from nbgrader.coursedir import CourseDirectory

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.classroom import grading
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.exams.making import write_papers
from schedlab_grader.classroom.generate import generate
from schedlab_grader.classroom.gradebook_cells import match_cells
from schedlab_grader.classroom.notices import NAMES_SHOWN
from schedlab_grader.classroom.penalties import update_penalty
from schedlab_grader.classroom.records import read_record
from schedlab_grader.classroom.revising.backup import Backup, copy_gradebook, gradebook_file
from schedlab_grader.classroom.revising.draft import Draft
from schedlab_grader.classroom.scores import read_scores
from schedlab_grader.classroom.workers import Workers
from schedlab_grader.classroom.writer import save
from schedlab_grader.notebooks.workbook import replace_file


class Revision:
    """`scratch` is an empty folder inside the course's."""

    def __init__(self, assignment: LabAssignment, draft: Draft, scratch: Path) -> None:
        self._assignment, self._draft, self._scratch = assignment, draft, scratch
        course, name = assignment.course, assignment.name
        with course.gradebook() as gradebook:
            is_known = any(one.name == name and one.notebooks for one in gradebook.assignments)
            self._scored = (
                {s for _, s in read_scores(gradebook, name).handed_in} if is_known else set()
            )
        self.is_generated = is_known or assignment.path("release").exists()
        self._results: list[Path] = []
        self.lost_by_hand: list[str] = []
        trial_course = self._copy_of(course)
        self._write_and_generate(trial_course, generates=True)
        self.trial = LabAssignment(trial_course, name, assignment.settings.backend)
        self.trial.require_sound()
        handed_in = course.who_handed_in(name) if self.is_generated else []
        plan = grading.plan(self.trial, handed_in, force=False)
        self.to_grade = plan.to_grade
        if plan.refused:
            raise InputError(
                f"Nothing was changed. First correct the timestamp.txt of "
                f"{some(plan.refused, NAMES_SHOWN)}: `schedlab teach export {name}` says why."
            )
        gone = self._scored - set(handed_in)
        if gone and (self.trial.tests, self.trial.checks) != self._present_marking():
            raise InputError(
                f"Nothing was changed. {some(sorted(gone), NAMES_SHOWN)} cannot be graded again "
                "until their work is back in submitted/."
            )

    def mark(self, workers: Workers) -> Iterator[tuple[str, str]]:
        """Yields each student. Raises if the change stops sound work from being graded."""
        for student, work, marks in grading.mark_all(self.trial, self.to_grade, workers):
            earlier = read_record(self._assignment, student)
            if marks.problem and earlier and earlier.work == work and not earlier.problem:
                raise InputError(
                    f"Nothing was changed: {student} could no longer be graded. {marks.problem}"
                )
            self._results.append(self._scratch / f"marks-{len(self._results)}")
            self._results[-1].write_bytes(pickle.dumps((student, work, marks)))
            yield student, marks.problem

    def store(self) -> Backup:
        course, name = self._assignment.course, self._assignment.name
        backup = Backup(course, name)
        try:
            self._write_and_generate(course, generates=self.is_generated)
            if self._draft.exam:
                write_papers(course, self._draft.exam, iter)
            if self.is_generated:
                self._store_marks(LabAssignment(course, name, self._assignment.settings.backend))
        except BaseException:
            backup.restore()
            raise
        backup.trim()
        return backup

    def _store_marks(self, updated: LabAssignment) -> None:
        for path in self._results:
            student, work, marks = pickle.loads(path.read_bytes())
            if (problem := save(updated, student, work, marks)) and not marks.problem:
                raise InputError(f"Nothing was changed. For {student}, {problem}")
        handed_in = updated.course.who_handed_in(updated.name)
        for student, review in grading.plan(updated, handed_in, force=False).to_update.items():
            update_penalty(updated, student, review)

    def _present_marking(self) -> tuple[str, str]:
        """Digests of the tests and checks that the stored scores came from."""
        records = (read_record(self._assignment, student) for student in sorted(self._scored))
        return next(((one.tests, one.checks) for one in records if one), ("", ""))

    def _copy_of(self, course: Course) -> Course:
        """The same course, but for its gradebook, source/ and release/."""
        config, inside = deepcopy(course.config), self._scratch.relative_to(course.root)
        config.CourseDirectory.source_directory = str(inside / "source")
        config.CourseDirectory.release_directory = str(inside / "release")
        config.CourseDirectory.db_url = f"sqlite:///{self._scratch / 'gradebook.db'}"
        copy_gradebook(gradebook_file(course), self._scratch / "gradebook.db")
        copy, name = Course(CourseDirectory(config=config), config), self._assignment.name
        copy.hidden_too = course.private_paths()
        shutil.copytree(course.folder("source", name), copy.folder("source", name))
        return copy

    def _write_and_generate(self, course: Course, *, generates: bool) -> None:
        name, notebook = self._assignment.name, self._assignment.notebook
        folder = course.folder("source", name)
        replace_file(folder / f"{notebook}.ipynb", nbformat.writes(self._draft.new) + "\n")
        # Earlier releases kept here what the notebook now carries.
        shutil.rmtree(folder / "labs" / self._draft.new.metadata.schedlab.lab, ignore_errors=True)
        if generates:
            self.lost_by_hand = match_cells(course, name, notebook)
            generate(course, name, force=True)

"""Marking inside nbgrader's own Autograde, which keeps its files, timestamps and penalties.

This is an exporter because a preprocessor comes too late: it never sees a notebook that is
renamed, unreadable or too large. Autograde exports each notebook twice, first to sanitize it and
then to run and score it. For a lab, the first pass marks it and the second only scores it.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from nbconvert.exporters import NotebookExporter
from nbgrader.api import MissingEntry
from nbgrader.converters import NbGraderException
from nbgrader.preprocessors import CheckCellMetadata, Execute

from schedlab.errors import SchedlabError
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.converters import choose, fail_at_the_end, submissions_of
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import text_digest
from schedlab_grader.classroom.extensions import Extensions
from schedlab_grader.classroom.penalties import update_penalty
from schedlab_grader.classroom.records import UNFINISHED, Record, write_record
from schedlab_grader.classroom.reviews import review_submissions
from schedlab_grader.marking.mark import mark
from schedlab_grader.marking.marks import Marks


def forget_scores(assignment: LabAssignment, student: str, only: list[str] | None = None) -> None:
    """Empty the automatic scores. Manual marks and comments stay."""
    with assignment.course.gradebook() as gradebook, suppress(MissingEntry):
        notebook = gradebook.find_submission_notebook(assignment.notebook, assignment.name, student)
        for grade in notebook.grades:
            if only is None or grade.name in only:
                grade.auto_score, grade.needs_manual_grade = None, grade.manual_score is None
        gradebook.db.commit()


class MarkingExporter(NotebookExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._converter = cast(Any, self.parent)
        self._course = Course(self._converter.coursedir, self.config)
        self._assignments: dict[str, LabAssignment] = {}
        self._record = Record("")
        self._prepare()

    def _prepare(self) -> None:
        """Autograde skips what it has graded before, even where that score no longer holds."""
        choices, refusals = {}, []
        for name, students in submissions_of(self._converter, self._course).items():
            notebook = lab_notebook(self._course, name)
            if notebook and Path(notebook).match(self._converter.coursedir.notebook_id):
                self._assignments[name] = LabAssignment(self._course, name)
                self._expect_notebooks(self._assignments[name], students)
            lab = self._assignments.get(name)
            for student, review in review_submissions(self._course, name, students).items():
                if review.bad_time:
                    choices[name, student] = False
                    refusals.append(f"Not graded: {student}. {review.bad_time.reason}")
                elif lab and review.needs_only_a_penalty and not self._converter.force:
                    update_penalty(lab, student, review)
                    self.log.info("Updated the lateness of %s for %s.", student, name)
                elif review.lateness or (review.marks and review.marks.voids_score):
                    choices[name, student] = True
                    self._course.remove_feedback(name, student)
                elif lab and review.record and lab.path("autograded", student).exists():
                    choices[name, student] = self._converter.force
        choose(self._converter, choices)
        fail_at_the_end(self._converter, refusals)

    def _expect_notebooks(self, lab: LabAssignment, students: list[str]) -> None:
        """Autograde has listed the files that exist. A lab's is wanted even if it does not."""
        for student in students:
            folder = self._folder(self._converter.coursedir.submitted_directory, lab.name, student)
            listed = self._converter.assignments.setdefault(folder, [])
            expected = str(Path(folder, f"{lab.notebook}.ipynb"))
            if expected not in listed:
                listed.append(expected)

    def _folder(self, step: str, name: str, student: str) -> str:
        """Spelt as nbgrader spells it, which uses it as a key."""
        return str(self._converter.coursedir.format_path(step, student, name))

    def _marks(self, assignment: LabAssignment, student: str) -> tuple[str, Marks]:
        """The digest of the work, and its marks."""
        work = assignment.work(student)
        write_record(assignment, student, Record(work, problem=UNFINISHED))
        forget_scores(assignment, student)
        try:
            return work, mark(assignment.job(student))
        except SchedlabError as error:
            return work, Marks(problem=str(error))

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        names = resources["nbgrader"]
        assignment, student = self._assignments.get(names["assignment"]), names["student"]
        self._apply_extension(names["assignment"], student)
        if assignment is None or names["notebook"] != assignment.notebook:
            return super().from_filename(filename, resources, **options)
        # nbgrader converts a notebook twice, and the second time reads its own output.
        output = self._folder(
            self._converter.coursedir.autograded_directory, assignment.name, student
        )
        if Path(filename).parent != Path(output):
            return self._mark(assignment, student), resources | {"output_extension": ".ipynb"}
        # The cells have run, and their metadata is the master's, which nbgrader has checked.
        done = (Execute, CheckCellMetadata)
        self._preprocessors: list[Any] = [
            step for step in self._preprocessors if not isinstance(step, done)
        ]
        self.optimistic_validation = True  # Once, and not after every step.
        text, resources = super().from_filename(filename, resources, **options)
        self._finish(assignment, student, str(text))
        return text, resources

    def _apply_extension(self, name: str, student: str) -> None:
        """Autograde has just made the submission, and has yet to work out its penalty."""
        if (extensions := Extensions(self._course.root)).of(name, student):
            with self._course.gradebook() as gradebook:
                extensions.copy_to(gradebook.find_submission(name, student))
                gradebook.db.commit()

    def _mark(self, assignment: LabAssignment, student: str) -> str:
        self._course.remove_feedback(assignment.name, student)
        work, marks = self._marks(assignment, student)
        self._record = Record(
            work,
            problem=marks.problem,
            sandbox_problem=marks.sandbox_problem,
            notes=marks.notes,
            exercises=marks.exercises,
        )
        for note in marks.notes:
            self.log.warning("%s: %r", student, note)
        if marks.sandbox_problem:
            self.log.warning("NO SANDBOX, because %s.", marks.sandbox_problem)
        if marks.notebook is None:
            write_record(assignment, student, self._record)
            raise NbGraderException(f"Not graded. {marks.problem}")
        return json.dumps(marks.notebook)  # The second pass validates it and lays it out.

    def _finish(self, assignment: LabAssignment, student: str, text: str) -> None:
        # The notebook is kept, so that an instructor can mark these few by hand.
        if unjudged := [mark.id for mark in self._record.exercises if mark.score is None]:
            forget_scores(assignment, student, unjudged)
            self.log.error("%s is not graded: %r", student, self._record.problem)
        with self._course.gradebook() as gradebook:
            stored = gradebook.find_submission_notebook(
                assignment.notebook, assignment.name, student
            )
            record = replace(
                self._record,
                basis=assignment.basis,
                tests=assignment.tests,
                checks=assignment.checks,
                autograded=text_digest(text),
                seconds_late=stored.assignment.total_seconds_late,
                score=stored.score,
                penalty=stored.late_submission_penalty or 0,
            )
        write_record(assignment, student, record)

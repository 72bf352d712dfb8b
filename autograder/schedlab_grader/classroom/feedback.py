"""nbgrader's feedback page, without hidden tests, and with the gradebook's current marks alone.

A student's own text and output were made inert when they were marked.
"""

import os
from copy import deepcopy
from html import escape
from pathlib import Path
from typing import Any, cast

from nbconvert.exporters import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_output

from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.converters import choose, submissions_of
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import text_digest
from schedlab_grader.classroom.feedback_marks import FeedbackMarks, read_feedback_marks, show_marks
from schedlab_grader.classroom.notices import warnings_about
from schedlab_grader.classroom.records import read_record
from schedlab_grader.classroom.reviews import current_scores
from schedlab_grader.classroom.times import TIMESTAMP_FILE, timestamp_text
from schedlab_grader.exercises.points import score_text
from schedlab_grader.marking.repair import is_graded
from schedlab_grader.notebooks.build import exercise_numbers

_STYLE = """<style>
.anchor-link, .output_prompt { display: none; }
.input_prompt { margin-top: 12px; color: #777; font-size: 12px; }
.output_area pre { padding: 2px 10px; border: 0; background: none; }
.output_error pre, .output_stderr pre { background: #fdecea; }
.text_cell { margin-top: 12px; }
.rendered_html :is(th, td) { padding: 3px 10px; border-bottom: 1px solid #ddd; }
.nbgrader_cell { margin-bottom: 6px; }
#toc li:not([value]) { list-style: disc; }
</style>"""


def _without_hidden_parts(cell: NotebookNode) -> None:
    if (released := cell.metadata.get("schedlab", {}).get("released")) is None:
        return
    cell.source = released
    if cell.cell_type == "code" and is_graded(cell):
        text = "This cell has hidden tests, so its output is not shown."
        cell.outputs = [new_output("stream", name="stdout", text=text)]


def _labelled(page: str, marks: FeedbackMarks, numbers: dict[str, int]) -> str:
    """nbgrader's contents list every exercise as "Test cell", and number comments among them."""
    for exercise in marks.record.exercises:
        link = f'<a href="#{exercise.id}">'
        labelled = f'<li value="{numbers[exercise.id]}">{link}{escape(exercise.title)}<'
        page = page.replace(f"<li>{link}Test cell<", labelled, 1)
        page = page.replace(f'<li><a href="#comment-{exercise.id}-answer">Comment</a></li>', "", 1)
    notes = "".join(f"<p>⚠ {escape(note)}</p>" for note in marks.record.notes)
    page = page.replace("</ol>", f"</ol>{notes}", 1)
    return page.replace("</head>", f"{_stamp(marks)}{_STYLE}</head>", 1)


def _stamp(marks: FeedbackMarks) -> str:
    """Tells a page that shows these marks from one that was made before they changed."""
    return f'<meta name="schedlab-marks" content="{text_digest(ascii(marks))}">'


class FeedbackExporter(HTMLExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        converter = cast(Any, self.parent)
        self._course = Course(converter.coursedir, self.config)
        # By notebook, assignment and student.
        self._marks: dict[tuple[str, str, str], FeedbackMarks] = {}
        self._choices: dict[tuple[str, str], bool] = {}
        found = {Path(os.path.normpath(folder)) for folder in converter.assignments}
        for name, students in submissions_of(converter, self._course).items():
            graded = [s for s in students if self._course.folder("autograded", name, s) in found]
            if graded:
                self._prepare(name, graded, force=converter.force)
        choose(converter, self._choices)
        # nbgrader's template passes every score, and nothing else, through `round`.
        self.filters = {**self.filters, "round": lambda score, places: score_text(score)}

    def _prepare(self, name: str, students: list[str], *, force: bool) -> None:
        scores = current_scores(self._course, name, students)
        lab = LabAssignment(self._course, name) if lab_notebook(self._course, name) else None
        for warning in warnings_about(scores, name):
            self.log.warning("%s", warning)
        with self._course.gradebook() as gradebook:
            for student in students:
                standing = scores.standing(name, student)
                if standing.status != "graded":
                    self._withdraw(name, student)
                elif lab and (record := read_record(lab, student)):
                    names, seconds = (lab.notebook, name, student), standing.seconds_late or 0
                    marks = read_feedback_marks(gradebook, names, record, seconds)
                    page = lab.path("feedback", student).with_suffix(".html")
                    is_current = page.is_file() and _stamp(marks).encode() in page.read_bytes()
                    self._marks[names] = marks
                    self._choices[name, student] = force or not is_current
                elif not any(self._course.folder("feedback", name, student).glob("*.html")):
                    self._choices[name, student] = True

    def _withdraw(self, name: str, student: str) -> None:
        self.log.warning("No feedback for %s: %s is not graded.", student, name)
        self._choices[name, student] = False
        self._course.remove_feedback(name, student)

    def _preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        """A mark that was lowered after its penalty would take nbgrader's total below 0."""
        nb, resources = super()._preprocess(nb, resources)  # type: ignore[no-untyped-call]
        shown = resources["nbgrader"]
        if shown.get("score", 0) < 0:
            shown["late_penalty"] = max(0, shown["late_penalty"] + shown["score"])
            shown["score"] = 0
        return nb, resources

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **options: Any
    ) -> tuple[str, dict[str, Any]]:
        nb, names = deepcopy(nb), resources["nbgrader"]
        _recode_timestamp(self._course.folder("feedback", names["assignment"], names["student"]))
        for cell in nb.cells:
            _without_hidden_parts(cell)
        marks = self._marks.get((names["notebook"], names["assignment"], names["student"]))
        if marks:
            show_marks(nb, marks)
        page, resources = super().from_notebook_node(nb, resources, **options)
        return _labelled(page, marks, exercise_numbers(nb)) if marks else page, resources


def _recode_timestamp(folder: Path) -> None:
    """`release_feedback` reads this copy as UTF-8, and would stop at one that is not."""
    if (text := timestamp_text(folder)) is not None:
        (folder / TIMESTAMP_FILE).unlink()
        (folder / TIMESTAMP_FILE).write_bytes(text.encode())

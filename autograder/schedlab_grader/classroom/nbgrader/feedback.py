"""nbgrader's feedback page, without hidden tests, and with the student's current marks alone.

A student's own text and output were made inert when they were marked.
"""

import os
from collections.abc import Callable, Collection
from copy import deepcopy
from html import escape
from pathlib import Path
from typing import Any

from nbconvert.exporters import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader.converters import GenerateFeedback, NbGraderException

from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.feedback.marks import show_marks
from schedlab_grader.classroom.feedback.pages import is_current, pages_of, stamp, withdraw_pages
from schedlab_grader.classroom.nbgrader.converters import Errors, convert_whole, take_over
from schedlab_grader.classroom.standing.settling import settle
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.exercises.points import score_text
from schedlab_grader.notebooks.cells import Cell, Notebook

# For WCAG's AA rules: nbgrader's colours are too pale, and a keyboard cannot scroll its long lines.
_HEAD = """<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
a[href] { color: #23609c; text-decoration: underline; }
div.nbgrader_cell .panel-heading { height: auto; overflow: auto; }
div.nbgrader_cell .panel-heading a { color: #fff; }
li.late-penalty { color: #b3261e; }
.highlight pre { background: #fff; }
.output_area pre span { color: inherit !important; background: none !important; }
body { overflow-wrap: anywhere; }
pre, pre code { white-space: pre-wrap !important; }
@media (max-width: 640px) { .container, .panel-body { padding-inline: 4px; } }
</style>"""
_STYLE = """<style>
.anchor-link, .output_prompt { display: none; }
.input_prompt { margin-top: 12px; color: #666; font-size: 12px; }
.output_area pre { padding: 2px 10px; border: 0; background: none; }
.output_error pre, .output_stderr pre { background: #fdecea; }
.text_cell { margin-top: 12px; }
.rendered_html :is(th, td) { padding: 3px 10px; border-bottom: 1px solid #ddd; }
.nbgrader_cell { margin-bottom: 6px; }
#toc li:not([value]) { list-style: disc; }
</style>"""


def _remove_hidden_parts(cell: Cell) -> None:
    if cell.released is None:
        return
    cell.node.source = cell.released
    if cell.is_code and cell.is_graded:
        text = "This cell has hidden tests, so its output is not shown."
        cell.node.outputs = [new_output("stream", name="stdout", text=text)]


def _labelled(page: str, standing: Standing, numbers: dict[str, int]) -> str:
    """Give the page's contents the exercises' titles and numbers, and add marking's notes."""
    for exercise in filter(lambda one: one.id in numbers, standing.record.exercises):
        link = f'<a href="#{exercise.id}">'
        labelled = f'<li value="{numbers[exercise.id]}">{link}{escape(exercise.title)}<'
        page = page.replace(f"<li>{link}Test cell<", labelled, 1)
        page = page.replace(f'<li><a href="#comment-{exercise.id}-answer">Comment</a></li>', "", 1)
    notes = "".join(f"<p>⚠ {escape(note)}</p>" for note in standing.record.notes)
    return page.replace("</ol>", f"</ol>{notes}", 1).replace("</head>", f"{_STYLE}</head>", 1)


class FeedbackExporter(HTMLExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        # By assignment and student.
        self._standings: dict[tuple[str, str], Standing] = {}
        take_over(self.parent, self._run)
        # nbgrader's template passes every score, and nothing else, through `round`.
        self.filters = {**self.filters, "round": lambda score, places: score_text(score)}

    def _run(self, writer: Writer, converter: Any, convert: Callable[[], None]) -> None:
        course, wanted = writer.course, {}
        listed = {Path(os.path.normpath(folder)): folder for folder in converter.assignments}
        for name in course.assignments(course.folders.assignment_id):
            students = course.who_has("autograded", name)
            students = [s for s in students if course.folder("autograded", name, s) in listed]
            for student, standing in settle(writer, name, students).items():
                pages = pages_of(course, name, student)
                if standing.reason:
                    self.log.warning("No feedback for %s: %s", student, standing.note)
                    withdraw_pages(writer, name, student, even_released=False)
                elif (
                    converter.force or not pages or not all(is_current(p, standing) for p in pages)
                ):
                    self._standings[name, student] = standing
                    folder = listed[course.folder("autograded", name, student)]
                    wanted[name, student] = {folder: converter.assignments[folder]}
        writer.commit()  # nbgrader reads the gradebook by itself.
        converter.force, failures = True, []
        for pair, converter.assignments in wanted.items():
            try:
                convert_whole(writer, converter, convert, "feedback", [pair])
                writer.commit()
            except NbGraderException as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **options: Any
    ) -> tuple[str, dict[str, Any]]:
        nb, names = deepcopy(nb), resources["nbgrader"]
        standing = self._standings[names["assignment"], names["student"]]
        for cell in Notebook(nb).cells:
            _remove_hidden_parts(cell)
        if is_lab := names["notebook"] == standing.rules.lab:
            show_marks(nb, standing)
        page, resources = super().from_notebook_node(nb, resources, **options)
        page = _labelled(page, standing, Notebook(nb).exercise_numbers()) if is_lab else page
        page = page.replace("<html>", '<html lang="en">', 1)
        return page.replace("</head>", f"{_HEAD}{stamp(standing)}</head>", 1), resources


def make_pages(course: Course, name: str, students: Collection[str], log: Any = None) -> None:
    """Make the pages of these students that are missing, or no longer show their marks."""
    errors, folders = Errors(), [course.folder("autograded", name, one) for one in students]
    config = deepcopy(course.config)
    if config.HTMLExporter.get("template_name") == "formgrade":  # The Formgrader's, for marking.
        config.HTMLExporter.template_name = "feedback"
    converter = GenerateFeedback(course.folders, config=config, log=log or errors.log)
    converter.assignments = {str(one): list(map(str, one.glob("*.ipynb"))) for one in folders}
    converter.init_notebooks = lambda: None
    converter.force, converter.exporter_class = False, FeedbackExporter
    try:
        converter.start()
    except NbGraderException as error:
        folder = course.folder("feedback", name, "ID")
        raise InputError(
            f"Not every page could be made in {folder}. {errors.cause or error}"
        ) from error

"""nbgrader's feedback page, without hidden tests, and never with a score that is not one.

A student's own text and output were made inert when they were marked.
"""

from copy import deepcopy
from html import escape
from typing import Any

from nbconvert.exporters import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_output

from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.records import Record, read_record, withheld
from schedlab_grader.classroom.scores import read_scores
from schedlab_grader.marking.repair import is_graded

_STYLE = """<style>
.anchor-link, .output_prompt { display: none; }
.input_prompt { margin-top: 12px; color: #777; font-size: 12px; }
.output_area pre { padding: 2px 10px; border: 0; background: none; }
.output_error pre, .output_stderr pre { background: #fdecea; }
.text_cell { margin-top: 12px; }
.rendered_html :is(th, td) { padding: 3px 10px; border-bottom: 1px solid #ddd; }
.nbgrader_cell { margin-bottom: 6px; }
</style></head>"""


def _without_hidden_parts(cell: NotebookNode) -> None:
    if (released := cell.metadata.get("schedlab", {}).get("released")) is None:
        return
    cell.source = released
    if cell.cell_type == "code" and is_graded(cell):
        text = "This cell has hidden tests, so its output is not shown."
        cell.outputs = [new_output("stream", name="stdout", text=text)]


def _labelled(page: str, record: Record) -> str:
    """nbgrader's contents list every exercise as "Test cell", and number comments among them."""
    for exercise in record.exercises:
        link = f'<a href="#{exercise.id}">'
        page = page.replace(f"{link}Test cell<", f"{link}{escape(exercise.title)}<", 1)
        page = page.replace(f'<li><a href="#comment-{exercise.id}-answer">Comment</a></li>', "", 1)
    notes = "".join(f"<p>⚠ {escape(note)}</p>" for note in record.notes)
    return page.replace("</ol>", f"</ol>{notes}", 1).replace("</head>", _STYLE, 1)


class FeedbackExporter(HTMLExporter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        converter: Any = self.parent
        self._course = course = Course(converter.coursedir, self.config)
        self._labs: dict[str, LabAssignment] = {}
        for name in course.assignments():
            folders = {converter._format_source(name, s): s for s in course.who_handed_in(name)}
            if folders.keys() & converter.assignments.keys() and lab_notebook(course, name):
                self._labs[name] = LabAssignment(course, name)
                with course.gradebook() as gradebook:
                    scores = read_scores(gradebook, name, withheld(course, name))
                for folder, student in folders.items():
                    has_score = scores.standing(name, student).status == "graded"
                    if not has_score and converter.assignments.pop(folder, None):
                        self.log.warning("No feedback for %s: %s is not graded.", student, name)

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **options: Any
    ) -> tuple[str, dict[str, Any]]:
        nb, names = deepcopy(nb), resources["nbgrader"]
        for cell in nb.cells:
            _without_hidden_parts(cell)
        page, resources = super().from_notebook_node(nb, resources, **options)
        lab = self._labs.get(names["assignment"])
        record = lab and lab.notebook == names["notebook"] and read_record(lab, names["student"])
        return _labelled(page, record) if record else page, resources

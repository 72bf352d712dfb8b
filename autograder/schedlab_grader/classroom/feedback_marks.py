"""Puts the gradebook's marks into a graded notebook, whose cells show only the automatic ones."""

import re
from dataclasses import dataclass

from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader.api import Gradebook

from schedlab_grader.classroom.digests import scored_cells
from schedlab_grader.classroom.lateness import duration_text
from schedlab_grader.classroom.records import Record
from schedlab_grader.exercises.points import points_text, score_text
from schedlab_grader.exercises.results import Outcome, State
from schedlab_grader.exercises.views import ProgressRow, table_bundle
from schedlab_grader.marking.repair import grade_id, is_answer
from schedlab_grader.notebooks.build import exercise_numbers, headings_of


@dataclass(frozen=True)
class CellMark:
    auto: float | None
    manual: float | None
    extra: float
    score: float
    points: float


@dataclass(frozen=True)
class FeedbackMarks:
    """All that a feedback page shows, apart from the notebook, of which `record` has a digest."""

    record: Record
    cells: dict[str, CellMark]
    comments: dict[str, str | None]
    penalty: float
    seconds_late: float


def read_feedback_marks(
    gradebook: Gradebook, names: tuple[str, str, str], record: Record, seconds_late: float
) -> FeedbackMarks:
    """`names` are the notebook's, the assignment's and the student's."""
    notebook = gradebook.find_submission_notebook(*names)
    cells = {
        one.name: CellMark(
            one.auto_score, one.manual_score, one.extra_credit or 0, one.score, one.max_score
        )
        for one in sorted(notebook.grades, key=lambda grade: grade.name)
    }
    comments = dict(sorted((one.name, one.comment) for one in notebook.comments))
    penalty = min(notebook.late_submission_penalty or 0, max(0, notebook.score))
    return FeedbackMarks(record, cells, comments, penalty, seconds_late)


def show_marks(notebook: NotebookNode, marks: FeedbackMarks) -> None:
    numbers, headings = exercise_numbers(notebook), headings_of(notebook)
    exercises = {exercise.id: exercise for exercise in marks.record.exercises}
    rows = []
    for cell in scored_cells(notebook):
        key = grade_id(cell)
        mark, exercise = marks.cells[key], exercises.get(key)
        title = exercise.title if exercise else f"{_kind(cell)} ({key})"
        state = _state(mark, exercise is not None and exercise.outcome == Outcome.UNANSWERED)
        remark = _remark(mark, is_automatic=cell.cell_type == "code" and not is_answer(cell))
        rows.append(ProgressRow(numbers.get(key), title, state, mark.score, mark.points, remark))
        if exercise:
            _redraw_result(cell, rows[-1])
        if heading := headings.get(key):
            worth = f"({points_text(mark.points)})"
            heading.source = re.sub(r"\([\d.]+ points?\)", worth, heading.source)
    lateness = f"{duration_text(marks.seconds_late)} late" if marks.seconds_late else ""
    for cell in notebook.cells:
        if grade_id(cell) == "progress":
            table = table_bundle(rows, marks.penalty, lateness)
            cell.outputs = [new_output("execute_result", table)]


def _kind(cell: NotebookNode) -> str:
    """nbgrader's own words, as in the contents at the top of the page."""
    if cell.metadata.nbgrader.get("task"):
        return "Task"
    if cell.cell_type != "code":
        return "Written response"
    return "Coding free-response" if is_answer(cell) else "Test cell"


def _state(mark: CellMark, is_unanswered: bool) -> State:
    if mark.auto is None and mark.manual is None:
        return State.UNMARKED
    if is_unanswered and not mark.score:
        return State.UNANSWERED
    return State.of_score(mark.score, mark.points)


def _remark(mark: CellMark, *, is_automatic: bool) -> str:
    sentences = []
    if mark.manual is not None and (mark.auto is None or not is_automatic):
        sentences.append("Marked by your instructor.")
    elif mark.manual is not None and mark.auto is not None and mark.manual != mark.auto:
        before, after = score_text(mark.auto), score_text(mark.manual)
        sentences.append(f"Your instructor changed this mark from {before} to {after}.")
    if mark.extra and (mark.auto, mark.manual) != (None, None):
        sentences.append(f"Your instructor gave extra credit: {points_text(mark.extra)}.")
    return " ".join(sentences)


def _redraw_result(cell: NotebookNode, row: ProgressRow) -> None:
    """The findings stay as they were stored. Only their frame and headline are the gradebook's."""
    for output in cell.outputs:
        page = BeautifulSoup(output.get("data", {}).get("text/html", ""), "html.parser")
        box, headline = page.select_one(".schedlab-result"), page.select_one(".schedlab-result>div")
        if box is None or headline is None:
            continue
        state = row.state
        box["style"] = re.sub("#[0-9a-f]{6}", state.colour, str(box["style"]), count=1)
        colour = f"color:{state.colour}"
        headline.clear()
        headline.append(page.new_tag("span", style=colour, string=state.sign))
        headline.append(f" {state.headline(row.score, row.points)}")
        if row.remark:
            headline.insert_after(page.new_tag("div", style="font-style:italic", string=row.remark))
        if row.score:
            for sign in box.select(":scope > div > span:has(+ b)"):
                sign["style"], sign.string = f"color:{State.PARTLY.colour}", State.PARTLY.unmet_sign
        output.data["text/html"] = str(page)

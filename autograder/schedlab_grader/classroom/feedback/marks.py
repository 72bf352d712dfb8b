"""Puts today's marks and points into a graded notebook, which shows them as they were found."""

import re

from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_output

from schedlab_grader.classroom.standing.gradebook import Mark
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.exercises.points import points_text, score_text
from schedlab_grader.exercises.results import Outcome, State
from schedlab_grader.exercises.views import ProgressRow, table_bundle
from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.scheme import GIVEN, cell_ids, heading_with_points


def show_marks(node: NotebookNode, standing: Standing) -> None:
    node.cells = _without_dropped(Notebook(node), standing)
    notebook = Notebook(node)
    numbers = notebook.exercise_numbers()
    exercises = {exercise.id: exercise for exercise in standing.record.exercises}
    rows = []
    for key in notebook.points:
        cell = notebook.by_grade_id[key]
        mark, exercise = standing.marks[standing.rules.lab, key], exercises.get(key)
        cell.node.metadata.nbgrader.points = mark.points
        title = exercise.title if exercise else f"{_kind(cell)} ({key})"
        state = _state(mark, exercise is not None and exercise.outcome == Outcome.UNANSWERED)
        is_given_since = key in standing.rules.given and key in standing.record.checks
        remark = _remark(mark) or (GIVEN if is_given_since else "")
        rows.append(ProgressRow(numbers.get(key), title, state, mark.score, mark.points, remark))
        if exercise:
            _redraw_result(cell, rows[-1])
        if key in numbers and (heading := notebook.heading(key)):
            heading.node.source = heading_with_points(heading.source, mark.points)
    if progress := notebook.by_grade_id.get("progress"):
        table = table_bundle(rows, standing.penalty or 0, standing.lateness)
        progress.node.outputs = [new_output("execute_result", table)]


def _without_dropped(notebook: Notebook, standing: Standing) -> list[NotebookNode]:
    stored = standing.facts.stored
    known = {cell for _, cell in (*standing.marks, *(stored.comments if stored else ()))}
    marked = {*notebook.points, *(cell.grade_id for cell in notebook.cells if cell.is_answer)}
    dropped = cell_ids(marked - known)
    return [cell.node for cell in notebook.cells if cell.grade_id not in dropped]


def _kind(cell: Cell) -> str:
    """Return nbgrader's name for the cell's kind, as in the contents at the top of the page."""
    if cell.is_task:
        return "Task"
    if not cell.is_code:
        return "Written response"
    return "Coding free-response" if cell.is_answer else "Test cell"


def _state(mark: Mark, is_unanswered: bool) -> State:
    if not mark.is_marked:
        return State.UNMARKED
    if is_unanswered and not mark.score:
        return State.UNANSWERED
    return State.of_score(mark.score, mark.points)


def _remark(mark: Mark) -> str:
    sentences = []
    if mark.manual is not None and (mark.auto is None or not mark.is_test):
        sentences.append("Marked by your instructor.")
    elif mark.manual is not None and mark.auto is not None and mark.manual != mark.auto:
        before, after = score_text(mark.auto), score_text(mark.manual)
        sentences.append(f"Your instructor changed this mark from {before} to {after}.")
    if mark.extra and mark.is_marked:
        sentences.append(f"Your instructor gave extra credit: {points_text(mark.extra)}.")
    return " ".join(sentences)


def _redraw_result(cell: Cell, row: ProgressRow) -> None:
    """Give a stored result today's frame and headline, and leave its findings alone."""
    for output in cell.node.outputs:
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

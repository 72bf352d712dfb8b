"""Finds the exercises whose scene no cell could have any use for."""

import re

from nbformat import NotebookNode

from schedlab_grader.exercises.results import Effort
from schedlab_grader.notebooks.cells import Cell
from schedlab_grader.notebooks.effort import code_lines, effort_of

_ONE_ANSWER = re.compile(r"lab\.answer\([^()]*\)")


def _is_idle(cell: Cell, released: NotebookNode) -> bool:
    """Say whether a cell leaves no name, file or object that a later answer could use."""
    if cell.is_setup_or_test or cell.grade_id == "progress":
        return True
    code = "\n".join(code_lines(cell.source))
    if not code:
        return True
    leaves_nothing = code.startswith("%%apply") or _ONE_ANSWER.fullmatch(code)
    is_starter = cell.is_answer and effort_of(cell.source, released) is Effort.NONE
    return is_starter and bool(leaves_nothing)


def untouched(cells: list[Cell], released: NotebookNode) -> set[str]:
    """Return the exercises with only idle cells from their set-up cell to the next set-up cell."""
    found, key = set(), ""
    for cell in cells:
        if cell.role == "setup":
            found.add(key := cell.exercise)
        elif not _is_idle(cell, released):
            found.discard(key)
    return found

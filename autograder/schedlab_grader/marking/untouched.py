"""Finds the exercises whose scene no cell could have any use for."""

import re

from nbformat import NotebookNode

from schedlab_grader.exercises.results import Effort
from schedlab_grader.marking.repair import grade_id, is_answer
from schedlab_grader.notebooks.build import step_of
from schedlab_grader.notebooks.effort import code_lines, effort_of

_ONE_ANSWER = re.compile(r"lab\.answer\([^()]*\)")


def _is_idle(cell: NotebookNode, released: NotebookNode) -> bool:
    """Other starters define names or write files, which a later answer may count on."""
    if step_of(cell)[0] in ("setup", "test") or grade_id(cell) == "progress":
        return True
    code = "\n".join(code_lines(cell.source))
    if not code:
        return True
    leaves_nothing = code.startswith("%%apply") or _ONE_ANSWER.fullmatch(code)
    is_starter = is_answer(cell) and effort_of(cell.source, released) is Effort.NONE
    return is_starter and bool(leaves_nothing)


def untouched(cells: list[NotebookNode], released: NotebookNode) -> set[str]:
    """Those with only idle cells from their set-up cell to the next one."""
    found, key = set(), ""
    for cell in cells:
        if step_of(cell)[0] == "setup":
            found.add(key := step_of(cell)[1])
        elif not _is_idle(cell, released):
            found.discard(key)
    return found

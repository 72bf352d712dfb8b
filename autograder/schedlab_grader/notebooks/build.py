"""The student's and the instructor's notebook for a lab.

An exercise becomes a heading, a locked set-up cell, the task, an answer cell and a locked test
cell, with the nbgrader ids `ID-heading`, `ID-setup`, `ID-task`, `ID-answer` and `ID`.
"""

import re
from copy import deepcopy
from typing import Any

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.rules.layout import WORKERS
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import points_text
from schedlab_grader.notebooks.cells import FORMAT, Cell
from schedlab_grader.notebooks.source import LabSource

OPENING_ID = "open-lab"
KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}

_OPENING = """\
# Run this cell first. It starts your practice cluster and draws it.
from kubernetes import client

import schedlab
{imported}\
from schedlab_grader import open_lab

lab = open_lab("{name}")
cluster = schedlab.connect()
{assigned}\
schedlab.board(cluster)"""
# These lines let a cell run in a kernel that has run nothing else.
_REOPENING = 'from schedlab_grader import open_lab\nlab = open_lab("{name}")\n'
_CLOSING = """\
## Your progress

Only what your cells do is marked. To see your marks as an instructor would, save this notebook.
Then run this in a terminal, in the notebook's folder:

```text
schedlab check {name}.ipynb
```"""


def opening_code(name: str, spec: ClusterSpec) -> str:
    if spec.worker_names == WORKERS:
        return _OPENING.format(name=name, imported="from schedlab import WORKERS\n", assigned="")
    return _OPENING.format(name=name, imported="", assigned="WORKERS = cluster.workers\n")


def require_plain_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise InputError(f'Rename "{name}": use only letters, digits, - and _.')


def graded(cell: NotebookNode, grade_id: str, **settings: Any) -> NotebookNode:
    locked = not settings.get("solution")
    nbgrader = {"grade": False, "solution": False, "task": False, "locked": locked} | settings
    cell.metadata.nbgrader = from_dict(nbgrader | {"grade_id": grade_id, "schema_version": 3})
    cell.metadata.deletable = False
    if locked:
        cell.metadata.editable = False
    cell.id = grade_id[-64:]
    return cell


def _step(cell: NotebookNode, exercise: Exercise, role: str, **more: object) -> NotebookNode:
    cell.metadata.schedlab = from_dict({"exercise": exercise.id, "role": role} | more)
    return cell


def exercise_start(
    lab: str, exercise: Exercise, number: int, task: str | None
) -> list[NotebookNode]:
    heading = f"### Exercise {number}: {exercise.title} ({points_text(exercise.points)})"
    setup = new_code_cell(f'{_REOPENING.format(name=lab)}lab.setup("{exercise.id}")')
    return [
        graded(new_markdown_cell(heading), f"{exercise.id}-heading"),
        _step(graded(setup, f"{exercise.id}-setup"), exercise, "setup"),
        *([] if task is None else [graded(new_markdown_cell(task), f"{exercise.id}-task")]),
    ]


def exercise_end(exercise: Exercise, starter: str, solution: str | None) -> list[NotebookNode]:
    answer = new_code_cell(starter if solution is None else solution)
    # The release step puts the starter back in place of the solution.
    kept = {} if solution is None else {"starter": starter}
    test = new_code_cell(f'lab.check("{exercise.id}")')
    graded(test, exercise.id, grade=True, points=exercise.points)
    return [
        _step(graded(answer, f"{exercise.id}-answer", solution=True), exercise, "answer", **kept),
        _step(test, exercise, "test", lab_points=exercise.points),
    ]


def build_notebook(lab: LabSource, *, solutions: bool = False) -> NotebookNode:
    require_plain_name(lab.name)
    numbers = {key: number for number, key in enumerate(lab.exercises, 1)}
    cells = []
    for position, cell in enumerate(deepcopy(lab.cells)):
        if key := cell.metadata.get("task"):
            task = lab.variant(key).task
            cells += exercise_start(lab.name, lab.exercises[key], numbers[key], task)
        elif key := cell.metadata.get("answer"):
            solution = lab.solution(key) if solutions else None
            cells += exercise_end(lab.exercises[key], lab.variant(key).starter, solution)
        else:
            # jupytext invents new ids at each read.
            cell.id = f"lesson-{position}"
            cell.metadata.pop("lines_to_next_cell", None)
            cells.append(cell)
    # jupytext keeps a first section in the title's cell, but the cluster should start before it.
    cells[0].source, heading, section = cells[0].source.partition("\n\n## ")
    if heading:
        cells.insert(1, new_markdown_cell(f"## {section}", id="lesson-first-section"))
    cells.append(graded(new_markdown_cell(_CLOSING.format(name=lab.name)), "progress-heading"))
    return assemble(lab.name, lab.spec, cells)


def assemble(
    name: str, spec: ClusterSpec, cells: list[NotebookNode], **more: object
) -> NotebookNode:
    """Return a notebook of these cells, with the opening and progress cells and the metadata."""
    opening = graded(new_code_cell(opening_code(name, spec)), OPENING_ID)
    progress = new_code_cell(f"{_REOPENING.format(name=name)}lab.progress()")
    cells = [cells[0], opening, *cells[1:], graded(progress, "progress")]
    given = {cell.id: Cell(cell).digest for cell in cells}
    metadata = {
        "kernelspec": KERNEL,
        "schedlab": {"format": FORMAT.version, "lab": name, "given": given, **more},
    }
    notebook: NotebookNode = new_notebook(cells=cells, metadata=from_dict(metadata))
    return notebook

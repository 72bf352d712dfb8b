"""The student's and the instructor's notebook for a lab.

An exercise becomes a heading, a locked set-up cell, the task, an answer cell and a locked test
cell, with the nbgrader ids `ID-heading`, `ID-setup`, `ID-task`, `ID-answer` and `ID`.
"""

import hashlib
import re
from copy import deepcopy
from typing import Any

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from schedlab.backends.spec import DEFAULT_WORKERS
from schedlab.errors import InputError
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import points_text
from schedlab_grader.notebooks.source import LabSource

# Stored in each notebook, as metadata.schedlab.format.
FORMAT = 1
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


def opening_code(lab: LabSource) -> str:
    if lab.workers == DEFAULT_WORKERS:
        return _OPENING.format(
            name=lab.name, imported="from schedlab import WORKERS\n", assigned=""
        )
    return _OPENING.format(name=lab.name, imported="", assigned="WORKERS = cluster.workers\n")


def _graded(cell: NotebookNode, grade_id: str, **settings: Any) -> NotebookNode:
    locked = not settings.get("solution")
    nbgrader = {"grade": False, "solution": False, "task": False, "locked": locked} | settings
    cell.metadata.nbgrader = from_dict(nbgrader | {"grade_id": grade_id, "schema_version": 3})
    cell.metadata.deletable = False
    if locked:
        cell.metadata.editable = False
    cell.id = grade_id[-64:]
    return cell


def _step(cell: NotebookNode, exercise: Exercise, role: str, **more: str) -> NotebookNode:
    cell.metadata.schedlab = from_dict({"exercise": exercise.id, "role": role} | more)
    return cell


def _exercise_start(lab: str, exercise: Exercise, number: int, task: str) -> list[NotebookNode]:
    heading = f"### Exercise {number}: {exercise.title} ({points_text(exercise.points)})"
    setup = new_code_cell(f'{_REOPENING.format(name=lab)}lab.setup("{exercise.id}")')
    return [
        _graded(new_markdown_cell(heading), f"{exercise.id}-heading"),
        _step(_graded(setup, f"{exercise.id}-setup"), exercise, "setup"),
        _graded(new_markdown_cell(task), f"{exercise.id}-task"),
    ]


def _exercise_end(exercise: Exercise, starter: str, solution: str | None) -> list[NotebookNode]:
    answer = new_code_cell(starter if solution is None else solution)
    # The release step puts the starter back in place of the solution.
    kept = {} if solution is None else {"starter": starter}
    test = new_code_cell(f'lab.check("{exercise.id}")')
    return [
        _step(_graded(answer, f"{exercise.id}-answer", solution=True), exercise, "answer", **kept),
        _step(_graded(test, exercise.id, grade=True, points=exercise.points), exercise, "test"),
    ]


def build_notebook(lab: LabSource, *, solutions: bool = False) -> NotebookNode:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", lab.name):
        raise InputError(f'Rename the lab "{lab.name}": use only letters, digits, - and _.')
    numbers = {key: number for number, key in enumerate(lab.exercises, 1)}
    cells = []
    for position, cell in enumerate(deepcopy(lab.cells)):
        if key := cell.metadata.get("task"):
            task = lab.variant(key).task
            cells += _exercise_start(lab.name, lab.exercises[key], numbers[key], task)
        elif key := cell.metadata.get("answer"):
            solution = lab.solution(key) if solutions else None
            cells += _exercise_end(lab.exercises[key], lab.variant(key).starter, solution)
        else:
            # jupytext invents new ids at each read.
            cell.id = f"lesson-{position}"
            cell.metadata.pop("lines_to_next_cell", None)
            cells.append(cell)
    # jupytext keeps a first section in the title's cell, but the cluster should start before it.
    cells[0].source, heading, section = cells[0].source.partition("\n\n## ")
    if heading:
        cells.insert(1, new_markdown_cell(f"## {section}", id="lesson-first-section"))
    cells.insert(1, _graded(new_code_cell(opening_code(lab)), OPENING_ID))
    cells.append(_graded(new_markdown_cell(_CLOSING.format(name=lab.name)), "progress-heading"))
    progress = new_code_cell(f"{_REOPENING.format(name=lab.name)}lab.progress()")
    cells.append(_graded(progress, "progress"))
    given = {
        cell.id: cell_digest(cell.metadata.get("schedlab", {}).get("starter", cell.source))
        for cell in cells
    }
    metadata = {
        "kernelspec": KERNEL,
        "schedlab": {"format": FORMAT, "lab": lab.name, "given": given},
    }
    notebook: NotebookNode = new_notebook(cells=cells, metadata=from_dict(metadata))
    return notebook


def step_of(cell: NotebookNode) -> tuple[str, str]:
    """The cell's role (`setup`, `answer` or `test`) and exercise, or two empty strings."""
    step = cell.metadata.get("schedlab", {})
    return step.get("role", ""), step.get("exercise", "")


def headings_of(notebook: NotebookNode) -> dict[str, NotebookNode | None]:
    """Each exercise's heading cell, in the notebook's order."""
    cells = {cell.metadata.get("nbgrader", {}).get("grade_id"): cell for cell in notebook.cells}
    steps = map(step_of, notebook.cells)
    return {key: cells.get(f"{key}-heading") for role, key in steps if role == "test"}


def exercise_numbers(notebook: NotebookNode) -> dict[str, int]:
    """As the headings have them, which is what students saw. A deleted exercise leaves a gap."""
    numbers: dict[str, int] = {}
    for key, heading in headings_of(notebook).items():
        written = re.match(r"[^\d(:]*(\d+)", heading.source) if heading else None
        numbers[key] = int(written[1]) if written else max(numbers.values(), default=0) + 1
    return numbers


def cell_digest(source: str) -> str:
    """By these, an update tells the cells that a student was given from those that they edited."""
    return hashlib.sha256("\n".join(source.strip().splitlines()).encode()).hexdigest()[:10]


def without_reopening(source: str) -> str:
    """A set-up or progress cell as release 1 wrote it."""
    return re.sub(
        r'\Afrom schedlab_grader import open_lab\s+lab = open_lab\("[\w-]+"\)\s+', "", source
    )

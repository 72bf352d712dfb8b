"""Notebooks as students might hand them in."""

import json
import os
from copy import deepcopy
from pathlib import Path

from nbformat.v4 import new_code_cell

from schedlab.backends.choice import PROGRAMS, choose_backend
from schedlab.backends.programs import tools
from schedlab_grader.marking.mark import mark
from schedlab_grader.marking.marks import Job, files_of_lab
from schedlab_grader.marking.submission import Submission
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Cell
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.sandbox.settings import Settings

TINY = LabSource(Path(__file__).parent / "tiny")
RIGHT = {
    "spray": 'cluster.taint("node01", "spray=mortein:NoSchedule")',
    "bee": 'cluster.run("bee", tolerations=["spray=mortein:NoSchedule"])',
    "count": "lab.answer(taints=1)",
}


def lab_with(folder, code, classes):
    """A lab with a 1-point exercise for each id in `classes`, which names its class in `code`."""
    folder.mkdir(parents=True)
    tasks = (
        f'<!-- #region task="{key}" -->\nDo it.\n<!-- #endregion -->\n\n'
        f'```python answer="{key}"\n# HERE\n```\n'
        for key in classes
    )
    (folder / "lab.md").write_text("\n".join(["# A lab\n", *tasks]))
    declared = (f"lab.exercise(points=1, id={key!r})({name})\n" for key, name in classes.items())
    (folder / "exercises.py").write_text(code + "".join(declared))
    return LabSource(folder)


def step_of(cell):
    return Cell(cell).role, Cell(cell).exercise


def place_of(notebook, grade_id):
    ids = [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in notebook.cells]
    return ids.index(grade_id)


def cell_of(notebook, grade_id):
    return notebook.cells[place_of(notebook, grade_id)]


def add_before(notebook, grade_id, *cells):
    place = place_of(notebook, grade_id)
    notebook.cells[place:place] = [new_code_cell(c) if isinstance(c, str) else c for c in cells]


def answered(answers, released=None):
    notebook = deepcopy(released or build_notebook(TINY))
    for key, code in answers.items():
        cell_of(notebook, f"{key}-answer").source = code
    return notebook


def half_right(lab, released=None):
    """Lab 1 with five exercises solved, one of three parts of a sixth, and two wrong: 8 of 17."""
    answers = {key: lab.solution(key) for key in list(lab.exercises)[:5]}
    answers["wash-with-care"] = 'cluster.untaint("node01", "spray-")'
    answers["one-dash"] = "lab.answer(taints_left=0)"
    answers["mend-the-wasp"] = 'cluster.run("hornet")'
    return answered(answers, released or build_notebook(lab))


def as_bytes(notebook):
    return json.dumps(notebook).encode()


def marked(notebook, lab=TINY, *, master=None, files=None, hidden=(), **settings):
    # These notebooks are the tests' own, so they may run on kind.
    settings.setdefault("require_sandbox", False)
    submission = Submission(as_bytes(notebook), files or {})
    master = master or build_notebook(lab)
    return mark(Job(submission, master, files_of_lab(lab), Settings(**settings), hidden))


def scores(marks):
    return {exercise.id: exercise.score for exercise in marks.exercises}


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def programs_without_bubblewrap(folder):
    """The variables of an offline classroom in which bubblewrap does not work."""
    names = PROGRAMS[choose_backend()]
    tools.install(names)
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(tools.program(name))
    # The machine may have one of its own, which would be preferred.
    (folder / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    (folder / "bwrap").chmod(0o755)
    return {"SCHEDLAB_BIN": str(folder), "SCHEDLAB_CACHE": str(folder / "cache")}


def programs_without_a_sandbox(folder):
    """The variables of a machine on which nono-py does not load either."""
    variables = programs_without_bubblewrap(folder)
    (packages := folder / "packages").mkdir()
    (packages / "nono_py.py").write_text("raise ImportError('not built for this machine')\n")
    search = filter(None, [str(packages), os.environ.get("PYTHONPATH")])
    return variables | {"PYTHONPATH": os.pathsep.join(search)}

"""The same cells, run live and then by `schedlab check`: they agree, or the live check says why."""

import json
import re

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbformat.v4 import new_code_cell

from schedlab.backends import lifecycle
from schedlab_grader.notebooks.build import build_notebook, opening_code
from tests.commands import schedlab
from tests.marking.notebooks import lab_with, place_of
from tests.practice.habits import EXERCISES, HABITS
from tests.practice.kernels import run_cell


class Student:
    def __init__(self, kernel, lab, path):
        self._kernel, self._path, self._notebook = kernel, path, build_notebook(lab)
        self._deleted = []
        self._run(
            opening_code(lab.name, lab.spec).removesuffix("schedlab.board(cluster)"), "open-lab"
        )

    def work_through(self, key, habit):
        """What the check shows at the end."""
        self._add_cells(key)
        self._run(f'lab.setup("{key}")', f"{key}-setup")
        for name, code in habit.runs:
            cell_id = f"{key}-answer" if name == "a" else f"{key}-{name}"
            (cell,) = (cell for cell in self._notebook.cells if cell.id == cell_id)
            if code is None:
                self._notebook.cells.remove(cell)
                self._deleted.append(cell_id)
            else:
                cell.source = code.replace("{id}", key)
                self._run(cell.source, cell_id)
        if habit.is_saved:
            self.save()
        return self._run(f'lab.check("{key}")', key)

    def save(self):
        nbformat.write(self._notebook, self._path)

    def _add_cells(self, key):
        for name, neighbour, offset in (
            ("above", f"{key}-heading", 0),
            ("b", key, 0),
            ("c", key, 0),
            ("below", key, 1),
        ):
            place = place_of(self._notebook, neighbour) + offset
            self._notebook.cells.insert(place, new_code_cell(id=f"{key}-{name}"))

    def _run(self, code, cell):
        deleted, self._deleted = self._deleted, []
        return run_cell(self._kernel, code, cell, deleted)


@pytest.fixture(scope="module")
def outcomes(shared_home, tmp_path_factory):
    """What the live check showed for each habit, and what `schedlab check` printed."""
    folder = tmp_path_factory.mktemp("parity")
    classes = {key: habit.exercise for key, habit in HABITS.items()}
    lab, path = lab_with(folder / "labs" / "habits", EXERCISES, classes), folder / "habits.ipynb"
    lifecycle.up(shared_home)
    with run_kernel(cwd=folder) as kernel:
        student = Student(kernel, lab, path)
        shown = {key: student.work_through(key, habit) for key, habit in HABITS.items()}
        student.save()
    return shown, json.loads(schedlab("check", path, "--json", check=False).stdout)


@pytest.mark.parametrize(("key", "habit"), HABITS.items(), ids=HABITS)
def test_they_agree_or_the_check_says_why(outcomes, key, habit):
    shown, marks = outcomes[0][key], outcomes[1]
    (marked,) = (exercise["score"] for exercise in marks["exercises"] if exercise["id"] == key)
    live = re.search(r"(\d) of 1 point", shown)
    assert (int(live[1]) if live else None, marked) == (habit.live, habit.marked), shown
    assert habit.says in shown
    if not habit.says and live:
        assert (habit.live, "⚠" in shown) == (marked, False), shown


def test_marking_tells_a_look_from_a_refused_answer_too(outcomes):
    found = {exercise["id"]: exercise["outcome"] for exercise in outcomes[1]["exercises"]}
    assert (found["only-looked"], found["refused"]) == ("unanswered", "failed")


def test_the_notebook_is_graded_and_the_limit_is_noted(outcomes):
    marks = outcomes[1]
    assert marks["score"] == sum(habit.marked for habit in HABITS.values())
    (note,) = marks["notes"]
    assert note.startswith("In set-up-too-often: Marking runs lab.setup at most 10 times")

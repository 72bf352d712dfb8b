import pytest

from schedlab_grader.marking.untouched import untouched
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Cell
from tests.marking.notebooks import (
    RIGHT,
    TINY,
    add_before,
    answered,
    cell_of,
    lab_with,
    marked,
    scores,
)


def found(notebook, released=None):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return untouched(list(map(Cell, cells)), released or build_notebook(TINY))


def test_a_scene_is_kept_for_an_answer_and_for_a_cell_of_the_lesson():
    assert found(answered({})) == {"bee", "count"}
    assert found(answered({"bee": "# later", "count": RIGHT["count"]})) == {"bee"}


@pytest.mark.parametrize("before", ["bee-answer", "bee", "count-setup"])
def test_a_scene_is_kept_for_any_cell_of_the_students(before):
    notebook = answered({})
    add_before(notebook, before, "nodes = cluster.nodes()")
    assert found(notebook) == {"count"}


@pytest.mark.parametrize(
    "starter",
    ["rule = None", "!kubectl get pods >pods.txt", "lab.answer(a=...)\nlimit = max(1, 2)"],
)
def test_a_starter_that_leaves_something_behind_still_runs(starter):
    notebook = answered({"bee": starter})
    assert found(notebook, notebook) == {"count"}


@pytest.mark.cluster
def test_an_untouched_exercise_is_unanswered_and_costs_no_other():
    marks = marked(answered({"spray": RIGHT["spray"], "count": RIGHT["count"]}))
    assert scores(marks) == {"spray": 1, "bee": 0, "count": 4}
    assert [exercise.outcome for exercise in marks.exercises] == ["passed", "unanswered", "passed"]
    assert "scene was not set" in cell_of(marks.notebook, "bee-setup").outputs[0].data["text/plain"]


GIVEN = """
from schedlab_grader import Lab

lab = Lab()


class Broken:
    "Broken"

    def scene(self, cluster):
        raise ZeroDivisionError

    def check(self, expect):
        raise ZeroDivisionError


class Wash(Broken):
    "Wash"

    def scene(self, cluster):
        cluster.taint("node01", "spray:NoSchedule")


class Name:
    "Name"

    def check(self, expect):
        expect.answer("node", "node01", "It was washed.")


"""


@pytest.mark.cluster
def test_an_exercise_that_is_given_to_everyone_costs_no_other(tmp_path):
    lab = lab_with(tmp_path / "gifts", GIVEN, {"broken": "Broken", "wash": "Wash", "name": "Name"})
    master = build_notebook(lab)
    for key in ("broken", "wash"):
        cell_of(master, key).metadata.schedlab.full_marks = True
    answers = {
        "broken": "cluster.nodes()",
        "wash": 'cluster.untaint("node01", "spray:NoSchedule-")\nwashed = "node01"',
        "name": "lab.answer(node=washed)",
    }
    marks = marked(answered(answers, master), lab, master=master)
    assert (scores(marks), marks.cell_errors) == (dict.fromkeys(answers, 1), [])

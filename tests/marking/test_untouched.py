import pytest

from schedlab_grader.marking.untouched import untouched
from schedlab_grader.notebooks.build import build_notebook
from tests.marking.notebooks import RIGHT, TINY, add_before, answered, cell_of, marked, scores


def found(notebook, released=None):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return untouched(cells, released or build_notebook(TINY))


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

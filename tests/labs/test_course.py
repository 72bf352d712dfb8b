"""Every shipped lab, held to what the course promises."""

import json
import re
import textwrap
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.effort import effort_of
from schedlab_grader.notebooks.source import all_labs
from tests.commands import schedlab
from tests.marking.notebooks import step_of

pytestmark = pytest.mark.any_worker
LABS = all_labs()
each_lab = pytest.mark.parametrize("lab", LABS.values(), ids=LABS)


def test_released_exercise_ids_and_points_stay():
    """Gradebooks and handed-in notebooks hold these. Add to the file; never change a line."""
    released = (Path(__file__).parent / "released-exercises.txt").read_text().splitlines()
    present = [
        f"{n} {e.id} {e.points:g}" for n, lab in LABS.items() for e in lab.exercises.values()
    ]
    assert sorted(present) == sorted(released)
    assert list(LABS) == sorted({line.split()[0] for line in released})


@each_lab
def test_a_lab_has_every_part(lab):
    lesson = "\n".join(cell.source for cell in lab.cells)
    solutions = "\n".join(map(lab.solution, lab.exercises))
    assert 30 <= int(lab.minutes) <= 45
    for part in ("## Recap", "lab.experiment()", "%%apply", "!kubectl"):
        assert part in lesson + solutions
    assert re.search(r"cluster\.(core|apps|policy|scheduling)\.|client\.V1", solutions)


def test_a_repair_of_indentation_alone_is_an_answer():
    lab = LABS["13-scoring-profiles"]
    notebook, starter = build_notebook(lab), lab.variant("it-will-not-start").starter
    assert not effort_of(textwrap.indent(f"{starter} \n\n# Later.", "  "), notebook)
    assert effort_of(starter.replace("  type:", "    type:"), notebook)


@each_lab
def test_a_lesson_suits_half_a_window(lab):
    lesson = "\n".join(cell.source for cell in lab.cells)
    diagrams = "".join(re.findall(r"(?s)```text\n(.*?)```", lesson))
    assert [line for line in diagrams.splitlines() if len(line) > 54] == []


@each_lab
def test_the_student_notebook_holds_no_solution(lab):
    notebook = build_notebook(lab)
    nbformat.validate(notebook)
    assert notebook == build_notebook(lab)
    assert not any("starter" in cell.metadata.get("schedlab", {}) for cell in notebook.cells)
    assert all(effort_of(lab.solution(key), notebook) for key in lab.exercises)


@pytest.mark.parametrize("name", ["01-taints", "03-effects"])
def test_the_blank_notebook_runs_to_its_end_unanswered(name, cluster, tmp_path):
    """In lab 3, pods move by themselves between cells. The proof runs every lab's starters."""
    lab, notebook = LABS[name], build_notebook(LABS[name])
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    tests = [cell for cell in notebook.cells if step_of(cell)[0] == "test"]
    assert len(tests) == len(lab.exercises)
    for cell in tests:
        assert cell.outputs[-1].data["text/plain"] == "0"
        said = cell.outputs[-1].data["text/html"].partition("<style")[0]
        assert "Unanswered" in said, f"{cell.source}: {re.sub('<.*?>', '', said)}"


@pytest.mark.kind
@pytest.mark.parametrize(
    "lab",
    [
        pytest.param(lab, id=name, marks=() if name == "01-taints" else pytest.mark.long)
        for name, lab in all_labs().items()
        if not lab.spec.blueprint  # kind has no simulated nodes.
    ],
)
def test_the_solution_notebook_passes_live_on_kind(lab, cluster, tmp_path):
    """On one cluster for all labs: a new one would take longer than the lab does."""
    assert cluster.backend == "kind"
    notebook = build_notebook(lab, solutions=True)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in notebook.cells:
        role, key = step_of(cell)
        if role == "test":
            shown = cell.outputs[-1].data
            said = re.sub("<.*?>", "", shown["text/html"].partition("<style")[0])
            assert float(shown["text/plain"]) == lab.exercises[key].points, f"{key}: {said}"
            assert "⚠" not in said


@each_lab
@pytest.mark.cluster
def test_the_solution_notebook_runs_whole_and_gets_full_marks(lab, tmp_path):
    nbformat.write(build_notebook(lab, solutions=True), tmp_path / "solved.ipynb")
    marks = json.loads(schedlab("check", tmp_path / "solved.ipynb", "--json").stdout)
    assert marks["errors"] == []
    assert {found["id"]: found["score"] for found in marks["exercises"]} == {
        key: exercise.points for key, exercise in lab.exercises.items()
    }

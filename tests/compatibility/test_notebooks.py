"""Notebooks as releases wrote them. Add to released/ for each new format, and never rewrite it.

solutions-N.tar.xz holds what release N's `schedlab labs --solutions` wrote, for the labs that no
earlier archive has.
"""

import json
import tarfile
from pathlib import Path

import nbformat
import pytest

from schedlab_grader.marking.repair import repair
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.reading import parse_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.commands import schedlab
from tests.compatibility.folders import release_1_folder
from tests.marking.notebooks import step_of

RELEASED = Path(__file__).parent / "released"
SOLUTIONS = {}
for packed in sorted(RELEASED.glob("solutions-*.tar.xz")):
    with tarfile.open(packed) as archive:
        SOLUTIONS |= {Path(file.name).stem: archive.extractfile(file).read() for file in archive}


def answers_in(notebook):
    steps = ((*step_of(cell), cell.source) for cell in notebook.cells)
    return {key: source for role, key, source in steps if role == "answer"}


@pytest.mark.cluster
@pytest.mark.parametrize("notebook", sorted(RELEASED.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_released_solution_still_gets_full_marks(notebook):
    assert '"score": 17' in schedlab("check", notebook, "--json").stdout


@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_answer_is_found_in_its_exercise(name):
    lab = find_lab(name)
    repaired, _ = repair(parse_notebook(SOLUTIONS[name]), build_notebook(lab))
    written = answers_in(nbformat.reads(SOLUTIONS[name].decode(), 4))
    assert answers_in(repaired) == written
    assert written.keys() == lab.exercises.keys()


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_newer_wording_is_not_taken_for_a_students_edit(tmp_path, has_metadata):
    for path in release_1_folder(tmp_path).glob("*/*.ipynb"):
        notebook, master = nbformat.read(path, 4), build_notebook(find_lab(path.stem))
        written = answers_in(notebook)
        for cell in [] if has_metadata else notebook.cells:
            cell.metadata.clear()
        repaired, notes = repair(parse_notebook(json.dumps(notebook).encode()), master)
        assert (answers_in(repaired), notes) == (written, [])


@pytest.mark.long
@pytest.mark.any_worker
@pytest.mark.parametrize("name", SOLUTIONS)
def test_each_labs_released_solutions_still_get_full_marks(name, tmp_path):
    (tmp_path / "old.ipynb").write_bytes(SOLUTIONS[name])
    marks = json.loads(schedlab("check", tmp_path / "old.ipynb", "--json", check=False).stdout)
    assert {found["id"]: found["score"] for found in marks["exercises"]} == {
        key: exercise.points for key, exercise in find_lab(name).exercises.items()
    }

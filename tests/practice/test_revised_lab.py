"""An instructor's own lab after `teach update`, downloaded beside its first release."""

import json
import os
import shutil

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbgrader.converters import GenerateAssignment

from schedlab.ui.banner import read_banner
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.practice.progress.overview import overview
from schedlab_grader.practice.progress.start_page import progress_markdown
from schedlab_grader.practice.progress.store import FILE, editing_progress
from tests.classroom.courses import Course
from tests.commands import run, schedlab
from tests.marking.notebooks import RIGHT, answered, cell_of
from tests.practice.kernels import run_cell

SPRAYED = {"spray": RIGHT["spray"]}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Points of 1, 2 and 4 have become 0.5, none and a gift of 4."""
    course = Course.new(tmp_path_factory.mktemp("revised") / "course")
    course.convert(GenerateAssignment)
    shutil.copy(course.path("release"), course.root / "first.json")
    course.call("update", "tiny", "--points", "spray=0.5", "--drop", "bee", "--give", "count")
    return course


@pytest.fixture
def path(course, tmp_path):
    first = shutil.copy(course.root / "first.json", tmp_path / "tiny.ipynb")
    os.utime(first, (0, 0))
    nbformat.write(course.answered(SPRAYED), tmp_path / "tiny (1).ipynb")
    return tmp_path / "tiny (1).ipynb"


def test_the_check_the_board_and_all_progress_go_by_the_notebook(path, cluster):
    notebook = nbformat.read(path, 4)
    with run_kernel(cwd=path.parent) as kernel:

        def run_cells(*ids):
            return [run_cell(kernel, cell_of(notebook, key).source) for key in ids][-1]

        assert "Passed: 0.5 of 0.5 points" in run_cells("spray-setup", "spray-answer", "spray")
        assert read_banner(cluster.connection.home).result == "Passed: 0.5 of 0.5 points"
        assert "given this exercise to everyone" in run_cells("count-setup")
        assert "Passed: 4 of 4 points" in run_cells("count")
        assert "does not ask this exercise" in run_cell(kernel, 'lab.check("bee")')
        table = run_cells("progress")
        assert "4.5 of 4.5 points" in table
        assert "A bee" not in table
    assert "| 2 of 2 | 4.5 of 4.5 | ✓ done |" in progress_markdown(path.parent)
    assert "4.5 of 4.5 points." in schedlab("progress", path.parent).stdout
    # As after --restore: the pass is worth its first points again, and the gift is gone.
    path.unlink()
    (first,) = overview(path.parent)
    assert (first.score, first.max_score, first.passed) == (1, 7, 1)


def test_a_score_in_format_1_keeps_its_share(path):
    (path.parent / FILE).write_text('{"format": 1, "labs": {"tiny": {"best": {"spray": 0.5}}}}')
    assert overview(path.parent)[0].score == 4.25
    # The lab's own points may change too.
    for score, out_of, total in ((0.5, 1, 4.25), (1, 4, 4.25), (3, 4, 4.375)):
        with editing_progress(path.parent, "tiny", Notebook({})) as progress:
            progress.earn("spray", score, out_of)
        assert overview(path.parent)[0].score == total


@pytest.mark.cluster
def test_validate_goes_by_the_file_that_it_is_given(path):
    os.utime(path.with_name("tiny.ipynb"), (2**32, 2**32))
    said = run("nbgrader", "validate", path.name, "--Execute.timeout=300", cwd=path.parent).stdout
    assert "Success! Your notebook passes all the tests." in said


@pytest.mark.cluster
def test_schedlab_check_goes_by_the_notebook_or_else_by_the_course(course, path):
    marks = json.loads(schedlab("check", path, "--json").stdout)
    assert (marks["score"], marks["max_score"], marks["notes"]) == (4.5, 4.5, [])
    first = path.with_name("tiny.ipynb")
    nbformat.write(answered(SPRAYED, nbformat.read(first, 4)), first)
    marks = json.loads(schedlab("check", first, "--json", cwd=course.root).stdout)
    assert (marks["score"], marks["max_score"]) == (4.5, 4.5)

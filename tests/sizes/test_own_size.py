"""The six-worker lab of docs/instructors/writing-labs.md, taken from that page."""

import html
import re
import shutil
from contextlib import closing

import nbformat
import pytest
from IPython.core.formatters import DisplayFormatter

from schedlab.backends import lifecycle
from schedlab.backends.spec import ClusterSpec
from schedlab_grader import open_lab
from schedlab_grader.notebooks.source import find_lab
from tests.commands import run, schedlab, write_guides_lab
from tests.marking.notebooks import step_of

NAME, EXERCISE = "three-zones", "one-in-each-zone"


@pytest.fixture
def course(tmp_path):
    return write_guides_lab(NAME, tmp_path / "course")


def shown(value):
    return html.unescape(DisplayFormatter().format(value)[0]["text/html"])


@pytest.mark.contract
@pytest.mark.cluster
def test_it_is_proven_and_graded(course):
    assert "1 of 1 exercises proven" in schedlab("teach", "verify", NAME, cwd=course).stdout
    schedlab("teach", "init", ".", cwd=course)
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("c.Marking.require_sandbox = False  # This also runs on kind.\n")
    run("nbgrader", "generate_assignment", NAME, cwd=course)
    handed_in = course / "submitted" / "ada" / NAME
    shutil.copytree(course / "release" / NAME, handed_in)
    notebook = nbformat.read(handed_in / f"{NAME}.ipynb", 4)
    (answer,) = (cell for cell in notebook.cells if step_of(cell)[0] == "answer")
    answer.source = f"assert len(WORKERS) == 6\n{find_lab(NAME, course).solution(EXERCISE)}"
    nbformat.write(notebook, handed_in / f"{NAME}.ipynb")
    schedlab("teach", "grade", NAME, cwd=course)
    assert re.search(rf"ada,.*{NAME},3,3,graded", schedlab("teach", "export", cwd=course).stdout)


def test_opening_it_and_setting_it_up_each_bring_the_cluster_to_its_size(
    course, cluster, monkeypatch
):
    monkeypatch.chdir(course)
    with closing(open_lab(NAME)) as lab:
        assert len(cluster.nodes()) == 7
        lab.setup(EXERCISE)
        lifecycle.up(cluster.connection.home, ClusterSpec())
        assert "does not hold this exercise's scene" in shown(lab.check(EXERCISE))
        lab.setup(EXERCISE)
        exec(find_lab(NAME, course).solution(EXERCISE), {"cluster": cluster})
        assert repr(lab.check(EXERCISE)) == "3"
    open_lab("01-taints")
    assert len(cluster.nodes()) == 4


@pytest.mark.cluster
def test_a_proof_whose_scene_fails_names_the_exercise(course):
    path = course / "labs" / NAME / "exercises.py"
    path.write_text(path.read_text().replace("workers=6", "workers=4"))
    done = schedlab("teach", "verify", NAME, cwd=course, check=False)
    assert done.returncode == 1
    assert f"Not proven: {NAME} {EXERCISE}." in done.stdout
    assert "There is no node" in done.stdout

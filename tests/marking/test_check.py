import json
import os
import shutil

import nbformat
import pytest

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.handout import student_files, with_files, write_lab
from schedlab_grader.notebooks.source import find_lab
from tests.commands import run, schedlab
from tests.marking.notebooks import RIGHT, TINY, answered, as_bytes, half_right

IN_TWO_PARTS = """
del lab.exercises["count"]

@lab.exercise(points=4)
class Count:
    def check(self, expect):
        for key in "ab":
            with expect.part(2):
                expect.answer(key, 1)
"""


@pytest.fixture
def path(tmp_path):
    """A student's copy of a lab that the package does not ship."""
    return write_lab(TINY, tmp_path / "my work")[0]


def test_full_marks_exit_with_0_even_renamed_and_without_metadata(path, own_home):
    # Release 2 put an instructor's own lab beside its notebook.
    shutil.copytree(TINY.folder, path.parent / "labs" / "tiny")
    notebook = answered(RIGHT)
    notebook.metadata = {}
    del notebook.cells[1]
    renamed = path.with_name("final (2).ipynb")
    renamed.write_bytes(as_bytes(notebook))
    marks = json.loads(schedlab("check", renamed, "--json").stdout)
    assert (marks["score"], marks["max_score"]) == (7, 7)
    listed = [(one["id"], one["score"], one["max_score"]) for one in marks["exercises"]]
    assert listed == [("spray", 1, 1), ("bee", 2, 2), ("count", 4, 4)]
    assert renamed.read_bytes() == as_bytes(notebook)
    assert not own_home.root.exists()


@pytest.mark.cluster
def test_the_text_says_what_failed_and_which_cells_raised(path):
    answers = {"spray": "clutser.taint()", "count": RIGHT["count"]}
    nbformat.write(answered(answers, nbformat.read(path, 4)), path)
    done = schedlab("check", path, check=False)
    assert done.returncode == 1
    assert "✗ node01 should have" in done.stdout
    assert "A bee (bee). Unanswered" in done.stdout
    assert "Code cell 4 (in spray): NameError: name 'clutser'" in done.stdout
    assert done.stdout.endswith("4 of 7 points.\n")


@pytest.mark.parametrize(
    ("text", "says"), [(None, "No such file"), ("{", "not JSON"), ('{"cells": []}', "The labs:")]
)
def test_bad_input_gets_a_sentence(tmp_path, text, says):
    if text:
        (tmp_path / "x.ipynb").write_text(text)
    done = schedlab("check", tmp_path / "x.ipynb", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr


def test_inside_a_course_the_checks_beside_a_submission_are_never_loaded(tmp_path):
    (tmp_path / "schedlab-course.json").write_text('{"format": 1}')
    path = write_lab(TINY, tmp_path / "submitted" / "eve")[0]
    shutil.copytree(TINY.folder, path.parent / "labs" / "tiny")
    (path.parent / "schedlab-course.json").write_text('{"format": 1}')
    assert 'There is no lab "tiny"' in schedlab("check", path, check=False).stderr


@pytest.mark.cluster
def test_a_cluster_that_cannot_start_gives_no_score(path, tmp_path):
    (tmp_path / "etcd").write_text("#!/bin/sh\necho disk on fire; exit 1")
    (tmp_path / "etcd").chmod(0o755)
    variables = os.environ | {"SCHEDLAB_BIN": str(tmp_path), "SCHEDLAB_BACKEND": "embedded"}
    done = schedlab("check", path, "--json", env=variables, check=False)
    assert (done.returncode, done.stdout) == (3, "")
    assert "disk on fire" in done.stderr


def test_validate_uses_a_private_cluster_and_says_what_is_missing(path, cluster):
    cluster.run("mine")
    answers = {"spray": RIGHT["spray"], "bee": "cluster.run('bee')", "count": "lab.answer(a=1)"}
    files = student_files(TINY)
    files["exercises.py"] += IN_TWO_PARTS.encode()
    nbformat.write(with_files(answered(answers), files), path)
    said = run("nbgrader", "validate", path.name, "--Execute.timeout=300", cwd=path.parent).stdout
    assert "VALIDATION FAILED ON 2 CELL" in said
    assert "bee should be Running" in said
    assert "Partly right: 2 of 4 points" in said
    assert "lab.answer should be given b" in said
    cluster.wait("mine")


@pytest.mark.kind
@pytest.mark.long
def test_both_backends_give_the_same_marks(tmp_path):
    lab, path = find_lab("01-taints"), tmp_path / "01-taints.ipynb"
    for notebook, score in ((build_notebook(lab, solutions=True), 17), (half_right(lab), 8)):
        nbformat.write(notebook, path)
        embedded, kind = (
            json.loads(schedlab("check", path, "--json", "--backend", name, check=False).stdout)
            for name in ("embedded", "kind")
        )
        assert kind["exercises"] == embedded["exercises"]
        assert kind["score"] == score

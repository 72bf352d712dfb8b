"""Where a submission could reach the machine, nothing runs unless that is asked for."""

import os
import shutil
import sys

import nbformat
import pytest

from schedlab_grader.sandbox.settings import Settings
from tests.commands import schedlab
from tests.marking.notebooks import (
    RIGHT,
    TINY,
    answered,
    marked,
    programs_without_a_sandbox,
    programs_without_bubblewrap,
)

WAYS_OUT = ("--no-sandbox", "c.Marking.require_sandbox = False")


@pytest.fixture
def unsafe(tmp_path):
    return os.environ | programs_without_a_sandbox(tmp_path / "bin")


def notebook_in(folder, course, trace):
    """Write a right notebook that leaves a trace outside any sandbox."""
    shutil.copytree(TINY.folder, course / "labs" / "tiny")
    (course / folder).mkdir(parents=True)
    path = course / folder / "tiny.ipynb"
    nbformat.write(answered(RIGHT | {"count": f"{RIGHT['count']}\n!touch {trace}"}), path)
    (course / "schedlab-course.json").write_text('{"format": 1}')
    (course / "nbgrader_config.py").touch()
    return path


def test_kind_is_refused_by_default():
    marks = marked(answered(RIGHT), backend="kind", require_sandbox=Settings().require_sandbox)
    assert marks.score is None
    assert all(words in marks.problem for words in ("a pod can take over", *WAYS_OUT))


@pytest.mark.parametrize("folder", ["submitted/eve/tiny", "autograded/eve/tiny"])
def test_check_refuses_a_submission_where_no_sandbox_holds(folder, unsafe, tmp_path):
    path = notebook_in(folder, tmp_path / "course", tmp_path / "trace")
    done = schedlab("check", path, "--backend", "embedded", env=unsafe, check=False)
    said = " ".join(done.stderr.split())
    assert (done.returncode, (tmp_path / "trace").exists()) == (2, False)
    assert all(words in said for words in ("not built for this machine", "doctor", *WAYS_OUT))


@pytest.mark.cluster
@pytest.mark.parametrize(("folder", "flags"), [("mine", []), ("submitted/eve", ["--no-sandbox"])])
def test_check_runs_ones_own_notebook_or_when_told_to(folder, flags, unsafe, tmp_path):
    path = notebook_in(folder, tmp_path / "course", tmp_path / "trace")
    done = schedlab("check", path, *flags, env=unsafe)
    assert "NO SANDBOX" in done.stderr
    assert done.stdout.endswith("7 of 7 points.\n")
    assert (tmp_path / "trace").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's sandboxes")
@pytest.mark.parametrize(
    ("machine", "says"),
    [
        (programs_without_bubblewrap, "Landlock works, and is used"),
        (programs_without_a_sandbox, "none holds: bubblewrap does not work here"),
    ],
)
def test_doctor_says_which_sandbox_is_used(machine, says, tmp_path):
    pytest.importorskip("nono_py")
    done = schedlab("doctor", env=os.environ | machine(tmp_path / "bin"), check=False)
    assert says in done.stdout

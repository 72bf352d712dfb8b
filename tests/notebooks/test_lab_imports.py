"""A lab's Python files may import one another."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from schedlab import InputError
from schedlab_grader import open_lab
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.course import open_course
from schedlab_grader.notebooks.handout import build_handout, carried_files, unpack
from schedlab_grader.notebooks.papers import exam_files
from schedlab_grader.notebooks.source import LabSource
from tests.classroom.courses import Course
from tests.marking.notebooks import TINY


def write(folder, **files):
    """Add the code to a copy of the tiny lab."""
    if not folder.exists():
        shutil.copytree(TINY.folder, folder)
    for stem, code in files.items():
        with (folder / f"{stem}.py").open("a") as file:
            file.write(f"\n{code}\n")
    return LabSource(folder)


@pytest.mark.parametrize(
    "code",
    [
        "from helpers import X",
        "import helpers; X = helpers.X",
        "from . import helpers; X = helpers.X",
        "from .helpers import X",
        "def later():\n    import helpers as h\n    return h.X\nX = later()",
    ],
)
def test_each_form_of_import_works_from_the_notebooks_files(tmp_path, code):
    lab = write(tmp_path / "tiny", exercises=code, helpers="from deeper import X", deeper="X = 7")
    unpacked = unpack("tiny", carried_files(build_handout(lab))) / "labs/tiny"
    assert LabSource(unpacked).module("exercises").X == 7
    assert not list(unpacked.rglob("__pycache__"))


def test_an_experiment_imports_the_exercises_and_each_file_runs_once(tmp_path):
    shared = "import helpers"
    lab = write(tmp_path / "tiny", exercises=shared, experiment=f"{shared}, exercises", helpers="")
    experiment = lab.module("experiment")
    assert experiment.exercises.helpers is experiment.helpers


def test_no_lab_sees_another_labs_file_or_the_students(tmp_path, monkeypatch):
    (tmp_path / "helpers.py").write_text("X = 'student'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    labs = [
        write(tmp_path / str(n) / "tiny", exercises="from helpers import X", helpers=f"X = {n}")
        for n in range(4)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda lab: lab.module("exercises").X, labs * 5)) == [0, 1, 2, 3] * 5
    assert "helpers" not in sys.modules


def test_an_edit_to_an_imported_file_is_read(tmp_path):
    lab = write(tmp_path / "tiny", exercises="from helpers import X", helpers="X = 1")
    assert lab.module("exercises").X == 1
    write(lab.folder, helpers="X = 2")
    assert lab.module("exercises").X == 2
    assert lab.folder / "helpers.py" in lab.student_paths


def test_an_open_lab_is_opened_anew_once_an_imported_file_is_edited(tmp_path, monkeypatch, cluster):
    source = write(tmp_path / "labs/tiny", exercises="import helpers", helpers="X = 1")
    monkeypatch.chdir(tmp_path)
    first = open_lab("tiny")
    assert open_lab("tiny") is first
    write(source.folder, helpers="X = 2")
    with closing(open_lab("tiny")) as second:
        assert second is not first


@pytest.mark.parametrize(
    ("stem", "code", "message"),
    [
        ("helpers", "1 / 0", r"helpers\.py does not load"),
        ("answers", "", "students never get it"),
        ("experiment", "", "regrades nobody"),
    ],
)
def test_a_bad_import_names_the_file(tmp_path, stem, code, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / "tiny", exercises=f"import {stem}", **{stem: code}).module("exercises")


def test_only_imported_code_goes_out_and_an_exam_has_it_only_with_live_checks(tmp_path):
    helpers = "import exercises\nDATA = 'pod.yaml', '*.py', 'solver.py'"
    lab = write(tmp_path / "tiny", exercises="import helpers", helpers=helpers, solver="")
    (lab.folder / "pod.yaml").touch()
    carried = {"exercises.py", "helpers.py", "pod.yaml"}
    assert set(carried_files(build_handout(lab))) == {*carried, "lab.md"}
    silent, live = (set(exam_files({"live_checks": on}, [lab])) for on in (False, True))
    assert silent == {"papers.json.xz"}
    assert live - silent == {f"tiny/{name}" for name in carried}


def test_an_edit_to_an_imported_file_changes_the_check(tmp_path):
    course = Course.new(tmp_path / "course", "tiny")
    course.nbgrader("generate_assignment")
    root = course.root
    lab = write(root / "labs/tiny", exercises="import helpers", helpers="X = 1")
    before = LabAssignment(open_course(root), "tiny").own_digest
    write(lab.folder, helpers="X = 2")
    assert LabAssignment(open_course(root), "tiny").own_digest != before

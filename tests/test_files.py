"""Every stored format follows the one rule for a newer or a damaged file."""

import json
import lzma
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from schedlab.backends.home import Home
from schedlab.files import Damaged, NewerFormat
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.creating import init_course
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.journal import Journal
from schedlab_grader.classroom.standing.attempts import read_arrivals
from schedlab_grader.classroom.standing.extensions import Extensions
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.classroom.writing import writing
from schedlab_grader.drills.record import editing_record
from schedlab_grader.lms.platforms.canvas import write_canvas_points
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.handout import carried_files
from schedlab_grader.notebooks.papers import paper_key, read_papers
from schedlab_grader.practice.identity import Identity
from schedlab_grader.practice.progress.store import editing_progress


def save_progress(root):
    with editing_progress(root, "lab", Notebook({})) as progress:
        progress.visit("bee")


def save_drills(root):
    with editing_record(Home(root)) as record:
        record.scene = "new"


def save_student(root):
    Identity("exam", {"papers": {paper_key("exam", "ann"): {}}}, root).name("ann")


def save_marks(root):
    (root / "nbgrader_config.py").touch()
    (root / "schedlab-course.json").write_text('{"format": 1}')
    with writing(open_course(root)) as writer:
        Record("work").save(writer, "lab", "ann")


def save_points(root):
    write_canvas_points(SimpleNamespace(course=SimpleNamespace(root=root)), {})


def read_handout(root):
    text = (root / "handout").read_text()
    with suppress(ValueError):
        text = json.loads(text)
    carried_files({"metadata": {"schedlab": {"handout": text}}})


# By file, what uses it. These keep a damaged file under another name, and begin anew.
RENEWED = {
    ".schedlab-progress.json": save_progress,
    "schedlab-drills.json": save_drills,
    ".schedlab-student.json": save_student,
    "schedlab-marks/lab/ann.json": save_marks,
}
REFUSED = {
    "schedlab-course.json": lambda root: list(init_course(root)),
    "schedlab-extensions.json": Extensions,
    "schedlab-imports/lab.json": lambda root: read_arrivals(root, "lab"),
    "schedlab-canvas.json": save_points,
    "exams/exam/exam.json": lambda root: Exam(root, "exam"),
    "papers.json.xz": lambda root: read_papers(root / "papers.json.xz"),
    "change/000001.armed": lambda root: Journal(root, root / "change").undo(),
    "handout": read_handout,
}
DAMAGE = [b"", b'{"format": 1, "cut', b"[]", b"{}", b'{"format": "one"}']


def store(path: Path, data: bytes) -> bytes:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.compress(data) if path.suffix == ".xz" else data)
    return path.read_bytes()


@pytest.mark.parametrize("name", RENEWED | REFUSED)
def test_a_newer_file_is_refused_and_left_alone(tmp_path, name):
    stored = store(tmp_path / name, b'{"format": 99}')
    with pytest.raises(NewerFormat, match=r"format 99, from a newer schedlab\. .* Upgrade"):
        (RENEWED | REFUSED)[name](tmp_path)
    assert (tmp_path / name).read_bytes() == stored


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", REFUSED)
def test_a_damaged_file_is_refused_and_left_alone(tmp_path, name, damage):
    stored = store(tmp_path / name, damage)
    with pytest.raises(Damaged):
        REFUSED[name](tmp_path)
    assert (tmp_path / name).read_bytes() == stored


@pytest.mark.parametrize("damage", [b'{"format": 1, "cut', b'{"format": 1}'])
@pytest.mark.parametrize("name", RENEWED)
def test_a_damaged_file_is_kept_beside_the_new_one(tmp_path, name, damage):
    store(path := tmp_path / name, damage)
    RENEWED[name](tmp_path)
    assert [kept.read_bytes() for kept in path.parent.glob("*.damaged-*")] == [damage]
    assert json.loads(path.read_bytes())["format"]


def test_a_note_that_was_cut_short_before_it_was_armed_is_passed_over(tmp_path):
    store(tmp_path / "change/000001.noted", b'{"tar')
    Journal(tmp_path, tmp_path / "change").undo()
    assert not (tmp_path / "change").exists()

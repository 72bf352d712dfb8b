"""Commands that are killed, interrupted or run out of room."""

import os
import shutil
import subprocess
import time
from itertools import count

import pytest

from schedlab import InputError
from schedlab_grader.classroom import journal
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.writing import reading, writing
from tests.classroom.cutting import WAYS, cut_short, use_known_marks, work_earning
from tests.classroom.test_update import everything


@pytest.fixture
def graded(course, monkeypatch):
    use_known_marks(monkeypatch)
    course.hand_in("ann", work_earning(course, (1, 1, 0)))
    course.call("grade", "tiny")
    return course


@pytest.mark.parametrize("way", WAYS)
def test_a_change_that_is_cut_short_at_any_step_is_whole_or_nothing(course, way):
    opened, note = open_course(course.root), course.root / "new/deep/note.txt"

    def change():
        with writing(opened) as writer:
            writer.write(note, b"first")
            writer.gradebook.add_student("ann")
            writer.write(note, b"second")
            writer.remove(course.path("release").parent)
            with writer.staging(course.path("source").parent) as staged:
                staged.mkdir()

    before = everything(course)
    for step in count(1):
        was_cut = cut_short(change, way, step)
        with reading(opened):
            assert not list(course.root.rglob(".change-*"))
        if note.exists() or not was_cut:
            break
        shutil.rmtree(course.root / ".schedlab/scratch", ignore_errors=True)
        assert everything(course) == before
        assert not (course.root / "new").exists()
    assert step > 5
    assert (note.read_text(), course.path("release").exists()) == ("second", False)
    assert not course.path("source").exists()
    with course.gradebook() as gradebook:
        assert gradebook.find_student("ann")


def test_a_late_interruption_says_that_the_update_was_applied(graded, monkeypatch):
    def interrupt_once(self):
        monkeypatch.setattr(journal.Journal, "finish", finish)
        raise KeyboardInterrupt

    finish = journal.Journal.finish
    monkeypatch.setattr(journal.Journal, "finish", interrupt_once)
    done = graded.call("update", "tiny", "--points", "bee=3")
    assert "Stopped. An update had been applied." in done.stderr
    assert "ann: 3 → 4" in done.stdout
    assert graded.marks() == {"ann": 4}


def test_an_early_one_says_that_nothing_was(graded):
    said = []
    command = "update", "tiny", "--points", "bee=3"
    assert cut_short(lambda: said.append(graded.call(*command).stderr), "interrupted", 9)
    assert (said, graded.marks()) == (["Stopped. Nothing was changed.\n"], {"ann": 3})


def kill_before_the_commit(course):
    def change():
        with writing(open_course(course.root)) as writer:
            writer.write(course.path("source"), b"half made")
            writer.write(course.path("release"), b"half made")
            writer.remove(course.root / "labs/tiny")
            os._exit(9)

    assert cut_short(change, "killed", 1000)


def test_an_edit_after_a_kill_is_kept_when_the_change_is_undone(course, caplog):
    before = course.path("source").read_bytes()
    kill_before_the_commit(course)
    (course.root / "labs/tiny").mkdir()
    for path in (course.path("source"), course.root / "labs/tiny/lab.md"):
        path.write_text("mine")
        os.utime(path, (time.time() + 60,) * 2)
    course.call("status")
    kept = [path for path in course.root.glob("backups/**/*") if path.is_file()]
    assert [path.read_text() for path in kept] == ["mine", "mine"]
    assert all(str(path.parent) in caplog.text for path in kept)
    assert course.path("source").read_bytes() == before


def test_a_half_made_assignment_is_not_released(course):
    before = course.path("release").read_bytes()
    kill_before_the_commit(course)
    course.nbgrader("release_assignment")
    assert (course.root / "exchange/schedlab/outbound/tiny/tiny.ipynb").read_bytes() == before


@pytest.mark.parametrize("step", [2, 6, 12])
def test_a_killed_exam_does_not_block_its_name(graded, step):
    command = "exam", "midterm", "--questions", "1"
    assert cut_short(lambda: graded.call(*command), "killed", step)
    assert "midterm: 1 paper" in graded.call(*command).stdout


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if os.geteuid() or subprocess.run(command).returncode:
        pytest.skip("needs root, to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_on_a_real_full_disk_an_update_names_a_file_and_changes_nothing(graded, small_disk):
    course = graded.copy(small_disk / "course")
    before, filler, refusals = everything(course), small_disk / "filler", set()
    for kib in range(0, 1000, 24):
        filler.write_bytes(b"")
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 1024 * kib))
        try:
            course.call("update", "tiny", "--points", "bee=3")
            break
        except InputError as error:
            assert str(course.root) in str(error)
            assert "None" not in str(error)
            assert everything(course) == before
            refusals.add(str(error))
    assert len(refusals) > 2
    assert course.marks() == {"ann": 4}

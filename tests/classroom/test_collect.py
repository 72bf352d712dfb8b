"""What `nbgrader collect` takes from the exchange, and what it leaves."""

import logging
import os
import pwd

import pytest
from nbformat.v4 import new_output
from nbgrader.apps.api import NbGraderAPI
from nbgrader.exchange import ExchangeFactory

from schedlab_grader.classroom.course import open_course
from tests.classroom.cutting import use_known_marks, work_earning
from tests.marking.notebooks import as_bytes, cell_of

as_root = pytest.mark.skipif(os.geteuid(), reason="only root can give a file to another user")


@pytest.fixture
def course(course, monkeypatch):
    use_known_marks(monkeypatch)
    course.set_due_date("2020-03-01 12:00:00 UTC")
    course.configure("c.LateSubmissionPlugin.percent_per_day = 10")
    return course


def submit(course, student, notebook, time="2020-03-01 11:00:00 UTC"):
    folder = course.root / "exchange/schedlab/inbound" / f"{student}+tiny+{time}+abc"
    folder.mkdir(parents=True)
    (folder / "tiny.ipynb").write_bytes(as_bytes(notebook))
    (folder / "submission_secret.txt").write_text(time)
    return folder


def press_collect(course):
    opened = open_course(course.root)
    options = {"config": opened.config, "log": logging.getLogger("collect")}
    done = NbGraderAPI(opened.folders, exchange=ExchangeFactory(**options), **options).collect(
        "tiny"
    )
    assert done["success"], done
    return done.get("log", "")


@pytest.mark.parametrize(
    "collect", [press_collect, lambda course: course.nbgrader("collect").stderr]
)
def test_only_regular_files_are_taken_and_the_rest_are_named(course, collect):
    private = course.root / "labs/tiny/answers.md"
    folder = submit(course, "eve", work_earning(course, (1, 1, 1)))
    (folder / "deep").mkdir()
    (folder / "deep/mine.txt").write_text("mine")
    (folder / "deep/soft.txt").symlink_to(private)
    (folder / "timestamp.txt").symlink_to(private)
    (folder / "hard.txt").hardlink_to(private)
    (folder / "tree").symlink_to(private.parent)
    os.mkfifo(folder / "pipe")
    folder.with_name(folder.name.replace("eve", "mal")).symlink_to(private.parent)
    submit(course, "..", work_earning(course, (1, 1, 1)))
    said = collect(course)
    for name in ("deep/soft.txt", "hard.txt", "tree", "pipe", "mal+tiny"):
        assert f"'{name}" in said
    top = course.root / "submitted"
    taken = {str(p.relative_to(top)): p.read_text() for p in top.rglob("*") if not p.is_dir()}
    names = "deep/mine.txt", "submission_secret.txt", "timestamp.txt", "tiny.ipynb"
    assert sorted(taken) == [f"eve/tiny/{name}" for name in names]
    assert not any("model answer" in text for text in taken.values())
    assert not (course.root / "tiny").exists()


@as_root
def test_what_another_user_put_there_is_left_out(course):
    nobody = pwd.getpwnam("nobody").pw_uid
    mixed, forged = (
        submit(course, one, work_earning(course, (1, 1, 1))) for one in ("ann", "daemon")
    )
    (mixed / "planted.py").write_text("1")
    for path in (mixed / "planted.py", forged):
        os.chown(path, nobody, -1)
    said = press_collect(course)
    assert "'planted.py' (a hard link, or another user's file)" in said
    assert "another user than daemon put it there" in said
    assert [path.name for path in course.root.glob("submitted/*")] == ["ann"]
    assert not list(course.root.rglob("submitted/**/planted.py"))


@pytest.mark.parametrize("collects_between", [True, False])
def test_the_same_work_again_keeps_its_first_time(course, collects_between):
    notebook = work_earning(course, (1, 1, 1))
    submit(course, "ann", notebook)
    if collects_between:
        press_collect(course)
        course.call("grade", "tiny")
    cell_of(notebook, "bee-answer").outputs = [new_output("stream", name="stdout", text="ran")]
    submit(course, "ann", notebook, "2020-03-01 12:00:44 UTC")
    assert course.marks() == {"ann": 7 if collects_between else "not graded"}
    press_collect(course)
    course.call("grade", "tiny")
    assert course.marks() == {"ann": 7}
    course.call("feedback", "tiny")
    assert len(list(course.root.glob("exchange/*/feedback/*.html"))) == 1 + collects_between


def test_work_in_the_exchange_has_no_score_anywhere_until_it_is_collected(course):
    submit(course, "ann", work_earning(course, (1, 0, 0)))
    press_collect(course)
    course.call("grade", "tiny")
    submit(course, "ann", work_earning(course, (1, 1, 1)), "2020-03-02 11:00:00 +03")
    submit(course, "bo", work_earning(course, (1, 1, 1)))
    step = "Work waits in the exchange. Run `nbgrader collect tiny --update`."
    assert course.marks() == {"ann": "not graded", "bo": "not graded"}
    assert f"bo,,,,,,tiny leaves no total. {step}" in course.call("export", "--term").stdout
    assert step in course.call("status").stdout
    assert "Run <code>nbgrader collect tiny --update</code>." in course.report()
    press_collect(course)
    course.call("grade", "tiny")
    assert course.marks() == {"ann": 6.3, "bo": 7}
    assert list(course.root.glob("schedlab-imports/replaced/tiny/ann/1/tiny.ipynb"))


def test_work_that_was_passed_over_for_being_late_holds_nothing_up(course):
    submit(course, "ann", work_earning(course, (1, 0, 0)))
    submit(course, "ann", work_earning(course, (1, 1, 1)), "2020-03-02 11:00:00 UTC")
    course.configure("c.ExchangeCollect.before_duedate = True")
    press_collect(course)
    course.call("grade", "tiny")
    assert course.marks() == {"ann": 1}

"""`teach update`."""

import hashlib
import json
import sqlite3
from contextlib import closing

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell
from nbgrader.converters import GenerateAssignment, NbGraderException

from schedlab import InputError
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.handout import carried_files
from schedlab_grader.notebooks.source import find_lab
from tests.classroom.courses import Course
from tests.classroom.test_old_course import spell_out_the_zone
from tests.marking.notebooks import RIGHT, add_before, cell_of, place_of, step_of


def edit_lab(course, name, old, new):
    path = course.root / "labs" / "tiny" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def exercises(course, step="release"):
    cells = nbformat.read(course.path(step), 4).cells
    return {step_of(c)[1]: c.metadata.nbgrader.points for c in cells if step_of(c)[0] == "test"}


def everything(course):
    files = (path for path in course.root.rglob("*") if path.is_file())
    kept = {
        p: hashlib.md5(p.read_bytes()).digest()
        for p in files
        if p.suffix not in (".db", ".db-journal", ".lock")
    }
    with closing(sqlite3.connect(course.root / "gradebook.db")) as database:
        return kept, list(database.iterdump())


def next_step(course):
    found = json.loads(course.call("status", "--json").stdout)
    return next(one["next"] for one in found if one["assignment"] == course.lab)


def test_the_labs_changes_come_in_and_the_instructors_edits_stay(course):
    assert "is up to date" in course.call("update", "tiny").stdout
    assert next_step(course).startswith("nbgrader release_assignment")
    source = nbformat.read(course.path("source"), 4)
    cell_of(source, "spray-task").source = "My own words."
    cell_of(source, "bee").metadata.nbgrader.points = 9
    source.cells[0].source += " Bring a pen."
    add_before(source, "bee-answer", new_markdown_cell("A tip of mine.", id="mine"))
    nbformat.write(source, course.path("source"))
    edit_lab(course, "lab.md", "Give `node01`", "Hand `node01`")
    edit_lab(course, "lab.md", "How many taints", "Just how many taints")
    edit_lab(course, "lab.md", "lesson=one", "lesson=two")
    edit_lab(course, "exercises.py", "points=4", "points=5")
    edit_lab(course, "exercises.py", "points=2", "points=3")
    assert next_step(course) == "schedlab teach update tiny"

    said = course.call("update", "tiny").stdout
    assert "Kept your text in spray-task, though the lab's has changed." in said
    assert exercises(course) == {"spray": 1, "bee": 9, "count": 5}
    release = nbformat.read(course.path("release"), 4)
    text = "\n".join(cell.source for cell in release.cells)
    for words in ("My own words", "Bring a pen", "Just how many", "lesson=two", "(9 points)"):
        assert text.count(words) == 1
    assert (text.count("A tiny lab"), "lesson=one" in text, "model answer" in text) == (
        1,
        False,
        False,
    )
    assert release.cells[place_of(release, "bee-answer") - 1].source == "A tip of mine."
    assert b"points=5" in carried_files(release)["exercises.py"]
    assert "is up to date" in course.call("update", "tiny").stdout

    course.call("update", "tiny", "--drop", "spray", "--points", "count=2.5")
    edit_lab(course, "lab.md", "Just how", "How")
    course.call("update", "tiny")
    assert exercises(course) == {"bee": 9, "count": 2.5}
    course.call("update", "tiny", "--restore", "spray", "--restore", "count")
    assert exercises(course) == {"spray": 1, "bee": 9, "count": 5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--drop", "be"], 'Did you mean "bee"'),
        (["--drop", "bee", "--give", "bee"], "bee is dropped"),
        (["--drop", "bee", "--drop", "spray", "--drop", "count"], "no exercise"),
        (["--points", "bee=nan"], "ID=N"),
    ],
)
def test_a_slip_changes_nothing(course, options, message):
    before = everything(course)
    with pytest.raises(InputError, match=message):
        course.call("update", "tiny", *options)
    assert everything(course) == before


def test_a_refused_generate_keeps_the_release(old_course):
    before = everything(old_course)[0][old_course.path("release")]
    with pytest.raises(NbGraderException, match="Run `schedlab teach update tiny`"):  # noqa: SIM117
        with old_course.editing_the_source() as source:
            del source.cells[place_of(source, "bee-heading") : place_of(source, "bee") + 1]
    old_course.path("source").write_text("{")
    with pytest.raises(NbGraderException):
        old_course.convert(GenerateAssignment, force=True)
    assert everything(old_course)[0][old_course.path("release")] == before


@pytest.mark.cluster
def test_it_regrades_keeps_manual_marks_and_undoes_a_failure(course, monkeypatch):
    course.hand_in("ann", course.answered(RIGHT | {"count": "lab.answer(taints=2)"}))
    course.grade()
    course.mark_by_hand("ann", "spray", manual_score=0.5)
    with course.gradebook() as gradebook:
        for cell in ("spray-answer", "bee-answer"):
            gradebook.find_comment(cell, "tiny", "tiny", "ann").manual_comment = "Neat."
        gradebook.db.commit()

    edit_lab(
        course, "exercises.py", 'cluster.taint("node03", SPRAY)', 'cluster.taint("node99", SPRAY)'
    )
    before = everything(course)
    with pytest.raises(InputError, match="Nothing was changed: ann could no longer be graded"):
        course.call("update", "tiny", "--drop", "bee")
    assert everything(course) == before

    options = "update", "tiny", "--drop", "bee", "--give", "count", "--points", "spray=3"
    with monkeypatch.context() as patch:
        patch.setattr("schedlab_grader.classroom.update.run.settle", fill_the_disk)
        with pytest.raises(InputError, match="No space left"):
            course.call(*options)
    assert everything(course) == before

    said = course.call(*options).stdout
    assert (
        "  tiny, ann: 2.5 → 5.5\n"
        "    bee: 2 → 0, dropped\n"
        "    count: 0 → 4, given to everyone\n"
        "    spray: 0.5 → 1.5, now worth 3 points\n"
    ) in said
    assert "bee-answer: your comment was for a dropped cell, and is kept on record" in said
    assert [course.rows()["ann"][key] for key in ("score", "max_score", "note")] == ["5.5", "7", ""]
    with course.gradebook() as gradebook:
        assert gradebook.find_comment("spray-answer", "tiny", "tiny", "ann").comment == "Neat."
    (backup,) = course.root.glob("backups/*/gradebook.db")
    with closing(sqlite3.connect(backup)) as database:
        assert list(database.iterdump()) == before[1]


def fill_the_disk(*arguments, **options):
    raise OSError(28, "No space left on device", "gradebook.db")


@pytest.mark.cluster
def test_a_release_1_course_moves_on_when_asked(old_course):
    course = Course(old_course.root, "01-taints")
    kept, before = exercises(course), course.path("source").read_bytes()
    course.call("status")
    course.call("init", str(course.root))
    assert course.path("source").read_bytes() == before

    spell_out_the_zone(course)
    assert "No mark changed." in course.call("update", "01-taints").stdout
    assert exercises(course) == kept
    assert (course.marks()["ann"], course.rows()["ann"]["note"]) == (1.6667, "")
    current = {cell.source for cell in build_notebook(find_lab("01-taints")).cells}
    assert [
        c.source for c in nbformat.read(course.path("release"), 4).cells if c.source not in current
    ] == ["### Exercise 8: Wash with care (2 points)"]  # The instructor's own points.
    assert kept["wash-with-care"] == 2
    assert next_step(course) == "schedlab teach feedback 01-taints"


def test_code_that_marking_would_not_run_gets_a_warning(course):
    source = nbformat.read(course.path("source"), 4)
    cell_of(source, "bee").source += "\n### BEGIN HIDDEN TESTS\nassert False\n### END HIDDEN TESTS"
    nbformat.write(source, course.path("source"))
    assert course.call("update", "tiny").stdout.count("ignores the code that was added") == 1

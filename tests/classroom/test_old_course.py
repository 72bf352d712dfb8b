"""A course that an earlier release graded keeps its marks, until its instructor changes them."""

import csv
import shutil

import nbformat
import pytest

from schedlab_grader.classroom import assignment
from tests.classroom.courses import RELEASED, Course, text_of
from tests.marking.notebooks import cell_of

# roster.csv, and what release 1 exported once it had imported that into the old course.
EXPORTS = RELEASED / "course-1-exports"


def spell_out_the_zone(course):
    """One timestamp says PST, which the first release took for UTC and this one asks about."""
    path = course.root / "submitted" / "ann" / "01-taints" / "timestamp.txt"
    path.write_text(path.read_text().replace("PST", "UTC"))


def test_it_exports_alike_apart_from_the_misread_times(old_course):
    before = (old_course.root / "marks.csv").read_text().splitlines()
    now = old_course.call("export").stdout.splitlines()
    differing = [old for old, new in zip(before, now, strict=True) if not new.startswith(f"{old},")]
    assert differing == ["east,,,tiny,0,10,graded", "west,,,tiny,7,10,graded"]


@pytest.mark.parametrize("layout", ["plain", "canvas", "moodle"])
def test_each_layout_is_what_the_first_release_wrote(old_course, layout):
    # Without their folders, the two misread times go unnoticed and every mark stands.
    for student in ("east", "west"):
        shutil.rmtree(old_course.root / "submitted" / student)
    spell_out_the_zone(old_course)
    old_course.call("roster", str(EXPORTS / "roster.csv"))
    before = (EXPORTS / f"{layout}.csv").read_text().splitlines()
    now = old_course.call("export", "--layout", layout).stdout.splitlines()
    if layout == "plain":
        # Later columns come after the first release's.
        now, before = ([row[:7] for row in csv.reader(lines)] for lines in (now, before))
        assert before[0][-1] == "status"
        before = [[*r[:6], "not due"] if r[3::3] == ["tiny", "missing"] else r for r in before]
    if layout == "moodle":
        # Moodle would have given the marks of a row with no address to the row above.
        before = [line for line in before if next(csv.reader([line]))[3]]
    assert now == before


@pytest.mark.cluster
@pytest.mark.parametrize("lab", ["tiny", "01-taints"])
def test_a_regrade_gives_the_same_marks_and_keeps_the_manual_ones(old_course, lab):
    course = Course(old_course.root, lab)
    spell_out_the_zone(course)

    def stored():
        with course.gradebook() as gradebook:
            notebook = gradebook.find_submission_notebook(lab, lab, "ann")
            grades = {g.name: (g.auto_score, g.manual_score) for g in notebook.grades}
            return grades, {comment.name: comment.comment for comment in notebook.comments}

    before, total = stored(), course.marks()["ann"]
    assert "1/1 ann" in course.grade("--student", "ann", "--force", check=False).stderr
    assert (stored(), course.marks()["ann"]) == (before, total)
    assert course.rows()["ann"]["note"] == ""


def test_corrected_checks_in_a_shipped_lab_leave_the_score_with_a_note(old_course, monkeypatch):
    monkeypatch.setattr(assignment, "files_of_lab", lambda lab: {"exercises.py": b"corrected"})
    course = Course(old_course.root, "01-taints")
    assert course.marks()["ann"] == 1.6667
    note = "The score is from before a change to schedlab"
    assert note in course.rows()["ann"]["note"]
    assert note in course.call("export", "--layout", "canvas").stderr
    assert note in text_of(course.report())


def test_a_changed_limit_or_a_lost_release_leaves_the_score_with_a_note(old_course):
    old_course.configure("c.Marking.cell_seconds = 80")
    assert old_course.marks()["ann"] == 9.5
    assert "the limits" in old_course.rows()["ann"]["note"]
    shutil.rmtree(old_course.root / "release")
    assert old_course.marks()["ann"] == 9.5
    assert "generate_assignment tiny --force" in text_of(old_course.report())


@pytest.mark.parametrize(("cell", "score"), [("bee", 16.5), ("essay", 14.5)])
def test_points_that_nbgrader_generates_scale_automatic_and_manual_marks(old_course, cell, score):
    with old_course.editing_the_source() as source:
        cell_of(source, cell).metadata.nbgrader.points = 9
    assert old_course.marks()["ann"] == score
    (listed,) = old_course.root.glob("backups/*/changes.txt")
    assert f"ann: 9.5 → {score}" in listed.read_text()


def test_points_that_were_edited_but_not_generated_get_a_note(old_course):
    source = nbformat.read(old_course.path("source"), 4)
    cell_of(source, "bee").metadata.nbgrader.points = 9
    nbformat.write(source, old_course.path("source"))
    row = old_course.rows()["ann"]
    assert (row["score"], row["max_score"]) == ("9.5", "10")
    assert "Run `schedlab teach update tiny`" in row["note"]


def test_work_whose_folder_was_archived_keeps_its_score(old_course):
    shutil.rmtree(old_course.root / "submitted")
    assert old_course.marks() == {"ann": 9.5, "east": 0, "late": 0, "west": 7}


@pytest.fixture
def course_2(tmp_path):
    """As release 2 left it, with its export in marks.csv. A day's lateness costs a tenth.

    spray is given to everyone. ann has manual marks, bo was LATE on Canvas, cy is two days late,
    dee has an extension, eve has a penalty from a script, and torn's notebook is unreadable.
    """
    return Course.released(2, tmp_path / "course")


def test_release_2s_marks_stand_apart_from_the_one_that_was_guessed(course_2):
    rows = csv.DictReader((course_2.root / "marks.csv").read_text().splitlines())
    then = {r["student_id"]: float(r["score"]) if r["score"] else r["status"] for r in rows}
    expected = then | {"bo": "not graded"}
    assert (then["bo"], course_2.marks()) == (7.2, expected)
    assert '--handed-in "bo=TIME"' in course_2.rows()["bo"]["note"]

    course_2.call("feedback", "tiny")  # Any change stores the records in today's format.
    assert course_2.marks() == expected
    assert '"format": 2' in (course_2.root / "schedlab-marks/tiny/eve.json").read_text()
    page = text_of(course_2.path("feedback", "ann", ".html").read_text())
    assert "(Score: 10 / 11)" in page
    assert "Well put." in page

    course_2.call("update", "tiny", "--points", "bee=4")
    assert course_2.marks() == expected | {"ann": 11.5, "cy": 8, "dee": 10}


@pytest.fixture
def course_3(tmp_path):
    """As release 3 left it, with its export in marks.csv.

    `tiny` came from Canvas: ann has a manual mark, bo is late, cy has an extension, and dee is late
    by an unknown time. The exam `final` needs simulated nodes, and `friday` starts from a dump.
    """
    return Course.released(3, tmp_path / "course")


def test_release_3s_marks_stand(course_3):
    def marks(text):
        return [row[:9] for row in csv.reader(text.splitlines())]

    then = marks((course_3.root / "marks.csv").read_text())
    assert marks(course_3.call("export").stdout) == then


@pytest.mark.cluster
@pytest.mark.parametrize(("lab", "score"), [("final", 3), ("friday", 2)])
def test_release_3s_own_nodes_are_graded_as_before(course_3, lab, score):
    course = Course(course_3.root, lab)
    assert "1/1 ann" in course.grade("--force").stderr
    assert course.marks()["ann"] == score


def test_a_reworded_task_leaves_the_score(old_course):
    with old_course.editing_the_source() as source:
        cell_of(source, "bee-task").source += " Take your time."
    assert old_course.marks()["ann"] == 9.5


def test_a_changed_check_voids_the_score_until_it_is_put_back(old_course):
    checks = old_course.root / "labs" / "tiny" / "exercises.py"
    original = checks.read_text()
    checks.write_text(original.replace('"taints", 1', '"taints", 2'))
    assert old_course.marks()["ann"] == "not graded"
    checks.write_text(original)
    assert old_course.marks()["ann"] == 9.5

"""Marks that once left the course wrong. Marking is replaced with known results."""

import csv
import io
import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.apps.api import NbGraderAPI
from nbgrader.converters import Autograde, GenerateAssignment

from schedlab import InputError
from schedlab_grader.classroom import assignment, writing
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.grading import workers
from schedlab_grader.classroom.nbgrader.formgrader import show_standings
from schedlab_grader.classroom.nbgrader.release import ReleaseFeedback
from schedlab_grader.notebooks.build import KERNEL
from tests.classroom.courses import text_of
from tests.classroom.cutting import known_marks, use_known_marks, work_earning
from tests.classroom.downloads import Handed, WorksheetRow, canvas_zip, moodle_worksheet, moodle_zip
from tests.classroom.test_grade import nbgrader_cell
from tests.marking.notebooks import as_bytes, cell_of

ON_TIME, TWO_DAYS_LATE = "2020-03-01 11:00 UTC", "2020-03-03 11:00 UTC"
ROSTER = "id,last,first,canvas_user_id\nann,Ng,Ann,7001\nbo,Ek,Bo,7002\nw1,Li,Wei,\nw2,Li,Wei,\n"


@pytest.fixture
def course(course, monkeypatch):
    use_known_marks(monkeypatch)
    (course.root / "class.csv").write_text(ROSTER)
    course.call("roster", "class.csv")
    course.set_due_date("2020-03-01 12:00:00 UTC")
    course.configure("c.LateSubmissionPlugin.percent_per_day = 10")
    return course


@pytest.fixture
def graded(course):
    """ann has 2 of 7, on time. bo has all 7, less 1.4 for being late."""
    course.hand_in("ann", work_earning(course, (1, 0.5, 0)), at=ON_TIME)
    course.hand_in("bo", work_earning(course, (1, 1, 1)), at=TWO_DAYS_LATE)
    course.call("grade", "tiny")
    return course


def from_canvas(course, name, number, *options, late=False, file_id=1):
    files = {"tiny.ipynb": as_bytes(work_earning(course, (1, 1, 1)))}
    path = canvas_zip(course.root / "a.zip", [Handed(name, number, files, late)], file_id)
    return course.call("import", "tiny", str(path), *options).stdout


def term(course):
    rows = csv.DictReader(io.StringIO(course.call("export", "--term").stdout))
    return {row["student_id"]: row for row in rows}


def status(course):
    return next(o for o in json.loads(course.call("status", "--json").stdout) if o["due"])


def test_work_with_no_owner_withholds_whoever_it_could_be_from(graded):
    from_canvas(graded, "Li, Wei", 7003)
    assert graded.marks() == {"ann": 2, "bo": 5.6, "w1": "not graded", "w2": "not graded"}
    assert (term(graded)["w1"]["total"], "--assign 7003=ID" in term(graded)["w1"]["note"]) == (
        "",
        True,
    )
    assert (status(graded)["unowned"], "--assign" in status(graded)["next"]) == (1, True)

    from_canvas(graded, "Li, Wei", 7003, "--assign=7003=w2")
    assert (graded.marks()["w1"], term(graded)["w1"]["total"]) == ("missing", "0")
    from_canvas(graded, "Stranger, A", 7999)
    assert (graded.marks()["w1"], graded.marks()["ann"]) == ("not graded", 2)


def test_late_on_canvas_waits_for_a_time_only_where_the_penalty_depends_on_it(course):
    from_canvas(course, "Ng, Ann", 7001, late=True)
    assert course.call("grade", "tiny").exit_code == 1
    assert (course.marks()["ann"], "--handed-in" in status(course)["next"]) == ("not graded", True)

    all_or_nothing = course.copy(course.root.with_name("other"))
    all_or_nothing.configure("c.LateSubmissionPlugin.percent_per_day = 100")
    assert all_or_nothing.marks()["ann"] == 0
    all_or_nothing.call("extend", "tiny", "ann", "--days", "1")
    assert all_or_nothing.marks()["ann"] == "not graded"

    (course.root / "times.csv").write_text("ann,2020-03-06 11:00\n")
    from_canvas(course, "Ng, Ann", 7001, "--handed-in", "times.csv", late=True)
    assert course.marks()["ann"] == 3.5
    from_canvas(course, "Ng, Ann", 7001, late=True)
    assert course.marks()["ann"] == 3.5


def test_the_same_work_imported_again_keeps_its_first_time(course, tmp_path):
    from_canvas(course, "Ng, Ann", 7001)
    for _ in range(2):
        assert "keeps its first time: ann" in from_canvas(
            course, "Ng, Ann", 7001, late=True, file_id=2
        )
    files = {"tiny.ipynb": as_bytes(work_earning(course, (1, 1, 1)))}
    download = moodle_zip(tmp_path / "m.zip", [Handed("Bo Ek", 5, files)])
    for hour in (11, 13):
        rows = [WorksheetRow("Bo Ek", 5, at=datetime(2020, 3, 1, hour))]
        sheet = moodle_worksheet(tmp_path / "w.csv", rows)
        course.call("import", "tiny", str(download), f"--worksheet={sheet}", "--timezone=UTC")
    course.call("grade", "tiny")
    assert (course.marks()["ann"], course.marks()["bo"]) == (7, 7)


def test_what_is_not_due_or_not_sat_is_not_missing(course):
    assert set(course.marks().values()) == {"not sat"}
    course.set_due_date(f"{datetime.now(UTC).year + 1}-12-01 12:00 UTC")
    assert set(course.marks().values()) == {"not due"}
    assert [term(course)["ann"][key] for key in ("tiny", "total")] == ["", ""]


@pytest.mark.parametrize(("student", "total"), [("w1", ""), ("bo", "100")])
def test_a_running_extension_shows_everywhere(graded, student, total):
    graded.call("extend", "tiny", student, "--until", "2200-01-01 12:00")
    graded.call("report")
    pages = graded.report(), (graded.root / "reports/term.html").read_text()
    canvas = graded.call("export", "--layout", "canvas").stderr
    notes = graded.rows()[student]["note"], term(graded)[student]["note"]
    for text in (*pages, *notes, canvas, graded.call("status").stdout):
        assert "An extension runs until 2200-01-01 12:00:00 UTC" in text
    assert (term(graded)[student]["total"], term(graded)["w2"]["total"]) == (total, "0")


def test_an_import_waits_its_turn(course, monkeypatch):
    monkeypatch.setattr(writing, "PATIENCE_SECONDS", 0)
    with (
        writing.writing(open_course(course.root)),
        pytest.raises(InputError, match="Wait for that"),
    ):
        from_canvas(course, "Ng, Ann", 7001)
    assert not (course.root / "submitted").exists()


def test_a_manual_mark_stays_with_the_work_that_it_was_given_for(graded):
    graded.mark_by_hand("ann", "bee", manual_score=1.5)
    first = graded.path("submitted", "ann").read_bytes()
    graded.hand_in("ann", work_earning(graded, (1, 1, 0)), at=ON_TIME)
    said = graded.call("grade", "tiny").stdout
    assert "bee: your manual mark of 1.5 was for the earlier work, and is kept on record" in said
    assert graded.marks()["ann"] == 3

    graded.call("update", "tiny", "--points", "bee=4")
    graded.hand_in("ann", first, at=ON_TIME)
    graded.call("grade", "tiny")
    assert graded.marks()["ann"] == 4


def test_points_drops_and_gifts_are_arithmetic_and_reach_the_feedback(graded, monkeypatch):
    monkeypatch.delattr(workers, "mark")
    graded.mark_by_hand("ann", "count", manual_score=3)
    said = graded.call("update", "tiny", "--points=count=1", "--drop=spray", "--give=bee").stdout
    assert "count: 3 → 0.75, now worth 1 point" in said
    assert (graded.marks()["ann"], graded.marks()["bo"]) == (2.75, 2.4)
    graded.call("feedback", "tiny")
    page = text_of(graded.path("feedback", "ann", ".html").read_text())
    assert "(Score: 2.75 / 3)" in page
    assert "Your progress: 2.75 of 3 points" in page
    assert "Spray a node" not in page

    graded.call("update", "tiny", "--restore=count", "--restore=spray", "--restore=bee")
    assert (graded.marks()["ann"], graded.marks()["bo"]) == (5, 5.6)


def test_no_points_in_the_source_cannot_erase_a_manual_mark(graded):
    graded.mark_by_hand("ann", "count", manual_score=3)
    source = nbformat.read(graded.path("source"), 4)
    cell_of(source, "count").metadata.nbgrader.points = 0
    nbformat.write(source, graded.path("source"))
    with pytest.raises(InputError, match="count has manual marks"):
        graded.call("update", "tiny")
    assert graded.marks()["ann"] == 5


def test_a_dropped_exercises_text_is_nobodys_own(graded):
    graded.call("update", "tiny", "--drop=bee")
    assert 'id="similar"' not in graded.report()


def test_a_regrade_after_an_upgrade_is_listed_and_can_be_taken_back(graded, monkeypatch):
    def stricter(job):
        edited = job.submission.notebook.replace(b'"source": "0.5"', b'"source": "0"')
        return known_marks(replace(job, submission=replace(job.submission, notebook=edited)))

    graded.path("submitted", "ann").with_name("submission_secret.txt").write_text("ann's")
    graded.call("feedback", "tiny")
    (released,) = graded.root.glob("exchange/*/feedback/*.html")
    with monkeypatch.context() as patch:
        patch.setattr(assignment, "VERSION", "99")
        patch.setattr(workers, "mark", stricter)
        assert graded.marks()["ann"] == 2
        said = graded.call("grade", "tiny").stdout
    assert "Marks changed for 1 student:\n  tiny, ann: 2 → 1\n    bee: 1 → 0" in said
    (backup,) = graded.root.glob("backups/*")
    assert str(backup) in said
    assert not released.exists()
    for folder in graded.root.glob("autograded/*/tiny"):
        shutil.rmtree(folder)
    shutil.copytree(backup, graded.root, dirs_exist_ok=True)
    assert (graded.marks()["ann"], graded.rows()["ann"]["note"]) == (2, "")


def test_no_stale_penalty_goes_out(graded):
    graded.path("submitted", "bo").with_name("submission_secret.txt").write_text("bo's")
    graded.call("feedback", "tiny")
    (released,) = graded.root.glob("exchange/*/feedback/*.html")
    assert "(Score: 5.6 / 7)" in released.read_text()

    graded.mark_by_hand("bo", "count", manual_score=2)
    opened = open_course(graded.root)
    opened.folders.assignment_id, opened.folders.student_id = "tiny", "bo"
    ReleaseFeedback(opened.folders, config=opened.config).start()
    assert "(Score: 4 / 7)" in released.read_text()
    assert "Late submission penalty (Score: -1)" in released.read_text()

    graded.call("extend", "tiny", "bo", "--days", "9")
    assert not released.exists()


def test_a_new_due_date_lists_its_changes_and_withdraws_their_pages(graded):
    graded.path("submitted", "bo").with_name("submission_secret.txt").write_text("bo's")
    graded.call("feedback", "tiny")
    (released,) = graded.root.glob("exchange/*/feedback/*.html")
    said = graded.add_assignment("--duedate=2020-03-02 12:00 UTC").stdout
    assert "Marks changed for 1 student:\n  tiny, bo: 5.6 → 6.3" in said
    assert (released.exists(), len(list(graded.root.glob("backups/*/gradebook.db")))) == (False, 1)


def test_the_formgraders_lists_have_the_standing(graded):
    show_standings()
    opened = open_course(graded.root)
    api = NbGraderAPI(opened.folders, config=opened.config)
    for rows in (
        api.get_submissions("tiny"),
        api.get_notebook_submissions("tiny", "tiny"),
        api.get_student_submissions("bo"),
        [api.get_submission("tiny", "bo")],
        api.get_student_notebook_submissions("bo", "tiny"),
    ):
        assert [row["score"] for row in rows if row["student"] == "bo" and row["id"]] == [5.6]
    graded.hand_in("bo", work_earning(graded, (0, 0, 0)), at=TWO_DAYS_LATE)
    assert [row["autograded"] for row in api.get_submissions("tiny")] == [True, False]


@pytest.mark.filterwarnings("ignore:Object of type <Submitted")
def test_a_second_notebook_is_run_only_by_nbgraders_own_command(course):
    cell = nbgrader_cell(new_code_cell("assert True"), "sum", 3, solution=False)
    second = new_notebook(cells=[cell], metadata={"kernelspec": KERNEL})
    nbformat.write(second, course.path("source").with_name("more.ipynb"))
    course.convert(GenerateAssignment, force=True)
    for student in ("ann", "bo"):
        course.hand_in(student, work_earning(course, (1, 1, 1)), at=ON_TIME)
    nbformat.write(second, course.path("submitted", "ann").with_name("more.ipynb"))
    assert "Run `nbgrader autograde tiny`" in course.call("grade", "tiny").stdout
    assert (course.marks()["ann"], course.marks()["bo"]) == ("not graded", 7)
    course.convert(Autograde)
    course.call("grade", "tiny", "--force")
    assert (course.marks()["ann"], course.marks()["bo"]) == (10, 7)
    course.call("feedback", "tiny")
    assert len(list(course.root.glob("feedback/ann/tiny/*.html"))) == 2


def test_a_damaged_record_costs_only_its_own_score_and_no_manual_mark(graded):
    graded.mark_by_hand("ann", "bee", manual_score=2)
    (graded.root / "schedlab-marks/tiny/ann.json").write_text("{")
    assert (graded.marks()["ann"], graded.marks()["bo"]) == ("not graded", 5.6)
    graded.call("grade", "tiny")
    assert graded.marks()["ann"] == 3
    (graded.root / "schedlab-marks/tiny/ann.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="newer schedlab"):
        graded.marks()

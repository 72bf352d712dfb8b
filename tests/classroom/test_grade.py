"""One small class, graded once. A test that changes it works on a copy."""

import re
from datetime import timedelta

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.converters import GenerateAssignment, GenerateFeedback

from tests.classroom.courses import text_of
from tests.marking.notebooks import RIGHT, add_before, cell_of

pytestmark = pytest.mark.cluster
HIDDEN_TEST = """\
assert "motto" in dir()
### BEGIN HIDDEN TESTS
assert motto == "open" + " sesame"
### END HIDDEN TESTS"""
SCRIPTS = """
from IPython.display import HTML, Javascript, Markdown, SVG
tag = "<" + "script>steal()</" + "script>"
display(HTML(tag), Markdown(tag), SVG(f"<svg>{tag}</svg>"), Javascript("steal" + "()"))
motto = "a guess"
"""
LATE = "2030-01-01 05:00:00 -0800"


def nbgrader_cell(cell, grade_id, points, *, solution):
    roles = {"grade": True, "solution": solution, "locked": not solution}
    cell.metadata.nbgrader = roles | {"grade_id": grade_id, "points": points, "schema_version": 3}
    return cell


@pytest.fixture(scope="module")
def first_run(new_course, tmp_path_factory):
    """The instructor has added a hidden test (8) and an essay (16), and made `bee` worth 32."""
    course = new_course.copy(tmp_path_factory.mktemp("class") / "course")
    source = nbformat.read(course.path("source"), 4)
    cell_of(source, "bee").metadata.nbgrader.points = 32
    source.cells += [
        nbgrader_cell(new_code_cell(HIDDEN_TEST), "motto", 8, solution=False),
        nbgrader_cell(new_markdown_cell("The model essay"), "essay", 16, solution=True),
    ]
    nbformat.write(source, course.path("source"))
    course.configure("c.Marking.submission_mib = 1")
    course.configure("c.LateSubmissionPlugin.penalty_method = 'zero'")
    course.convert(GenerateAssignment)
    (course.root / "class.csv").write_text("id,name\nada,Ada\neve,Eve\ngone,Gus\n")
    course.call("roster", "class.csv")
    course.set_due_date("2030-01-01 12:00:00 UTC")

    ada = course.answered(RIGHT)
    add_before(ada, "motto", "motto = 'open sesame'")
    cell_of(ada, "essay").source = "My essay"
    course.hand_in("ada", ada, name="tiny-Copy1.ipynb")
    eve = course.answered(RIGHT | {"bee": "cluster.run('bee')"})
    add_before(eve, "motto", SCRIPTS, new_markdown_cell("<script>steal()</script>"))
    course.hand_in("eve", eve, at="2030-01-01 17:00:00 +0530")
    course.hand_in("late", course.answered({"spray": RIGHT["spray"]}), at=LATE)
    course.hand_in(
        "odd", course.answered(RIGHT | {"count": "lab.answer(taints='break the check')"})
    )
    course.hand_in("torn", b'{"cells": [')
    course.hand_in("vast", course.answered({"spray": "#" * 2**20}))
    # A lab beside a submission is the student's, and must never be the one that marks it.
    forged = course.path("submitted", "eve").parent / "labs" / "tiny" / "exercises.py"
    forged.parent.mkdir(parents=True)
    forged.write_text("raise SystemExit")
    return course, course.grade("--jobs", "2", check=False)


@pytest.fixture
def graded(first_run, tmp_path):
    return first_run[0].copy(tmp_path / "course")


def test_everyone_has_a_score_or_a_status(graded):
    not_graded = dict.fromkeys(["odd", "torn", "vast"], "not graded")
    assert graded.marks() == {"ada": 45, "eve": 5, "late": 0, "gone": "not due"} | not_graded


def test_the_summary_gives_each_reason(first_run):
    done = first_run[1]
    assert done.returncode == 1
    assert "tiny: 3 graded, 3 not graded, 0 missing." in done.stdout
    assert "Not graded: odd. count could not be judged" in done.stdout
    assert "Not graded: torn. The notebook cannot be read" in done.stdout
    assert re.search("Not graded: vast. .* past the limit of 1 MiB", done.stdout)
    assert "Worth a look: ada." in done.stdout
    assert "Late: late (1 h late, cost 1 point)." in done.stdout
    assert "6/6" in done.stderr
    assert "SANDBOX" not in done.stdout + done.stderr


def test_feedback_holds_no_solution_hidden_test_or_script(graded):
    graded.convert(GenerateFeedback)
    page = graded.path("feedback", "eve", ".html").read_text()
    assert "This cell has hidden tests" in page
    assert "&lt;script&gt;steal()" in page
    for secret in ("sesame", "model answer", "model essay", "A hint that"):
        assert secret not in page
    assert not re.search(r"<script[^>]*>[^<]*steal", page)
    assert "renamed to tiny-Copy1.ipynb" in graded.path("feedback", "ada", ".html").read_text()
    assert not graded.path("feedback", "odd", ".html").exists()


def test_the_report_is_one_offline_page(graded):
    page = graded.report()
    text = text_of(page)
    assert "3 graded 3 not graded 0 missing 16.6667 mean, of 61" in text
    assert "2 0–9% 10–19%" in text
    assert "1 70–79%" in text
    assert "1. Spray a node 1 100% 3 2. A bee 32 33% 1 1 1" in text
    assert re.search("2. A bee 1 bee should be Running.*, but it is Pending", text)
    assert "waits for your marks" in text
    assert "torn not graded The notebook cannot be read" in text
    assert not re.search(r"<script|<link|src=|url\(", page)


def test_only_what_changed_is_regraded_and_manual_marks_stay_with_their_work(graded):
    with graded.gradebook() as gradebook:
        gradebook.find_grade("essay", "tiny", "tiny", "ada").manual_score = 10
        gradebook.find_grade("spray", "tiny", "tiny", "ada").manual_score = 0.5
        gradebook.find_comment("essay", "tiny", "tiny", "ada").manual_comment = "Well put."
        gradebook.find_grade("count", "tiny", "tiny", "odd").manual_score = 2
        gradebook.find_submission("tiny", "late").extension = timedelta(days=1)
        gradebook.db.commit()
    graded.hand_in("ada", graded.answered({"count": RIGHT["count"]}))
    assert graded.marks()["ada"] == "not graded"

    done = graded.grade(check=False)
    assert set(re.findall(r"\d/\d (\w+):", done.stderr)) == {"ada", "torn", "vast"}
    assert "essay: your manual mark of 10 was for the earlier work" in done.stdout
    marks = graded.marks()
    assert (marks["ada"], marks["late"], marks["odd"], marks["eve"]) == (4, 1, 35, 5)
    assert "on essay, you gave 10 of 16 “Well put.”" in text_of(graded.report())


def test_a_changed_check_regrades_and_a_failed_regrade_leaves_no_old_score(graded):
    checks = graded.root / "labs" / "tiny" / "exercises.py"
    checks.write_text(checks.read_text().replace("cluster.taint(WORKERS, SPRAY)", "1 / 0"))
    done = graded.grade("--student", "eve", check=False)
    assert "Not graded: eve. The scene of bee failed" in done.stdout
    assert "Not graded: ada, late, odd. The lab's checks, test cells or files have" in done.stdout
    assert (graded.marks()["eve"], graded.marks()["ada"]) == ("not graded", "not graded")
    with graded.gradebook() as gradebook:
        assert gradebook.find_grade("spray", "tiny", "tiny", "eve").auto_score is None
        assert gradebook.find_submission("tiny", "ada").score == 45


def test_changed_points_scale_the_scores_and_a_changed_limit_leaves_them(graded):
    graded.configure("c.Marking.cell_seconds = 80")
    assert graded.marks()["ada"] == 45
    assert "before a change to schedlab, the limits" in graded.rows()["ada"]["note"]

    with graded.editing_the_source() as source:
        cell_of(source, "bee").metadata.nbgrader.points = 2
    assert graded.marks()["ada"] == 15


def test_a_changed_rule_is_applied_without_marking_again(graded):
    graded.configure("c.LateSubmissionPlugin.penalty_method = 'none'")
    assert (graded.marks()["late"], graded.marks()["ada"]) == (1, 45)
    assert "0 to grade" in graded.call("grade", "tiny", "--student", "late").stderr
    assert (graded.marks()["late"], graded.rows()["late"]["note"]) == (1, "")


def test_work_that_would_be_passed_over_is_named(course):
    top = course.root / "submitted"
    for path in (".hid/tiny/x", "bob/tiny.ipynb", "cy/Tiny/x", "tiny/dee/x", "eve/01-taints/x"):
        (top / path).parent.mkdir(parents=True)
        (top / path).touch()
    course.hand_in("a[1]", b"")
    done = course.call("grade", "tiny")
    skipped = re.findall(r"Skipped: submitted/(\S+),", done.stdout)
    assert (skipped, done.exit_code) == ([".hid/tiny", "bob/tiny.ipynb", "cy/Tiny", "tiny"], 1)
    assert "nbgrader cannot handle the folder name a[1]" in done.stdout

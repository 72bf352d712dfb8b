import csv
import io
from datetime import datetime
from pathlib import Path

import pytest
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import LateSubmissionPlugin
from traitlets.config import Config

from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.standing.facts import current_scores
from schedlab_grader.lms.export import export_csv
from schedlab_grader.lms.platforms import PLATFORMS
from schedlab_grader.lms.platforms.canvas import POINTS_FILE
from schedlab_grader.lms.roster.importing import import_roster

# nbgrader's add_submission sets this off.
pytestmark = pytest.mark.filterwarnings("ignore:Object of type <Submitted")


@pytest.fixture
def gradebook(gradebook):
    """One lab: two test cells of 2 points, and an answer of 1 point that a person marks."""
    gradebook.add_assignment("lab")
    gradebook.add_notebook("nb", "lab")
    for name, points in [("one", 2), ("two", 2), ("essay", 1)]:
        gradebook.add_grade_cell(name, "nb", "lab", max_score=points, cell_type="code")
    gradebook.add_solution_cell("essay", "nb", "lab")
    gradebook.add_student("007", last_name="Doe, Jr.", first_name="민준", lms_user_id="4711")
    gradebook.add_student("bob", email="bob@example.edu", lms_user_id="3f2a")
    return gradebook


def submit(gradebook, penalty=None, **cells):
    """With a `penalty`, the work is a day late."""
    gradebook.add_submission("lab", "007", timestamp=datetime(2020, 1, 2) if penalty else None)
    gradebook.update_or_create_assignment("lab", duedate=datetime(2020, 1, 1))
    for cell, marks in cells.items():
        grade = gradebook.find_grade(cell, "nb", "lab", "007")
        for name, value in marks.items():
            setattr(grade, name, value)
    gradebook.db.commit()


def auto(score, **more):
    return {"auto_score": score, **more}


def read_scores(gradebook, lab=None, penalty=0):
    """Of a course that is nothing but this gradebook."""

    class Rule(LateSubmissionPlugin):
        def late_submission_penalty(self, *_):
            return penalty

    root = Path(gradebook.engine.url.database).parent
    folders = CourseDirectory(root=str(root), db_url=str(gradebook.engine.url))
    config = Config({"AssignLatePenalties": {"plugin_class": Rule}})
    return current_scores(Course(folders, config), lab)


def export(gradebook, layout="plain", **options):
    return export_csv(read_scores(gradebook, **options), Path(), layout)[0]


def records(gradebook, **options):
    return list(csv.DictReader(io.StringIO(export(gradebook, **options))))


def test_a_row_for_every_student(gradebook):
    submit(gradebook, one=auto(2), two=auto(0.5), essay=auto(0))
    assert export(gradebook) == (
        "student_id,last_name,first_name,assignment,score,max_score,status,seconds_late,late_penalty,note\n"
        '007,"Doe, Jr.",민준,lab,2.5,5,graded,,0,\n'
        "bob,,,lab,,5,missing,,,\n"
    )


SCORES = {
    "zero is a mark": ({"one": auto(0), "two": auto(0)}, "0", "graded"),
    "no float noise": ({"one": auto(0.1), "two": auto(0.2)}, "0.3", "graded"),
    "a manual mark wins": ({"one": auto(0, manual_score=2), "two": auto(1)}, "3", "graded"),
    "extra credit": ({"one": auto(2, extra_credit=6), "two": auto(2)}, "10", "graded"),
    "an essay": ({"one": auto(1), "two": auto(1), "essay": {"manual_score": 1}}, "3", "graded"),
    "late": ({"one": auto(2), "two": auto(2), "penalty": 1.5}, "2.5", "graded"),
    "never below zero": ({"one": auto(1), "two": auto(0), "penalty": 5}, "0", "graded"),
    "marked by hand after a failure": ({"one": auto(2), "two": {"manual_score": 0}}, "2", "graded"),
    "one test without a score": ({"one": auto(2), "essay": {"manual_score": 1}}, "", "not graded"),
    "no scores": ({}, "", "not graded"),
}


@pytest.mark.parametrize("case", SCORES)
def test_score_and_status(case, gradebook):
    marks, score, status = SCORES[case]
    submit(gradebook, **marks)
    row = records(gradebook, penalty=marks.get("penalty"))[0]
    assert (row["score"], row["status"]) == (score, status)


def test_work_that_waits_for_grading_never_shows_a_score(gradebook, tmp_path):
    for student in ("bob", "visitor"):
        (tmp_path / "submitted" / student / "lab").mkdir(parents=True)
    rows = records(gradebook)[1:]
    assert [(row["student_id"], row["score"], row["status"]) for row in rows] == [
        (student, "", "not graded") for student in ("bob", "visitor")
    ]
    assert len(gradebook.students) == 2


def test_one_lab_or_all(gradebook):
    gradebook.add_assignment("02-next")
    assert [row["assignment"] for row in records(gradebook)] == ["02-next"] * 2 + ["lab"] * 2
    assert [row["assignment"] for row in records(gradebook, lab="lab")] == ["lab"] * 2
    with pytest.raises(InputError, match='Did you mean "02-next"'):
        export(gradebook, lab="02-nxt")


def test_an_unknown_layout(gradebook):
    with pytest.raises(InputError, match="canvas, moodle, plain"):
        export(gradebook, "blackboard")


@pytest.mark.parametrize("layout", PLATFORMS)
@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", "＝1"])
def test_formulas_are_guarded(layout, formula, gradebook):
    gradebook.add_student("eve", last_name=formula, email="eve@example.edu")
    assert "'" + formula.strip() in records(gradebook, layout=layout)[-1].values()


def test_canvas(gradebook):
    submit(gradebook, one=auto(2), two=auto(0))
    assert export(gradebook, "canvas") == (
        "Student,ID,SIS User ID,SIS Login ID,Section,lab\n"
        "Points Possible,,,,,5\n"
        '"Doe, Jr., 민준",4711,,007,,2\n'
        "bob,,,bob,,\n"
    )


@pytest.mark.parametrize("options", [["tiny"], ["--term"]])
def test_canvas_gets_no_namesake_that_it_would_find_by_name(options, course):
    with course.gradebook() as gradebook:
        gradebook.add_student("wei1", first_name="Wei", last_name="Li")
        gradebook.add_student("wei2", last_name="wei li", lms_user_id="3f2a")
        gradebook.add_student("ann1", first_name="Ann", last_name="Ng", lms_user_id="7001")
        gradebook.add_student("ann2", first_name="Ann", last_name="Ng")
        gradebook.add_student("bo", first_name="Bo", last_name="Ng")
    done = course.call("export", *options, "--layout", "canvas")
    rows = csv.DictReader(io.StringIO(done.stdout))
    assert [row["SIS Login ID"] for row in rows] == ["", "ann1", "bo"]
    assert "no Canvas id: ann2 (Ann Ng), wei1 (Wei Li), wei2 (wei li)." in done.stderr


@pytest.mark.parametrize("penalty", [0, 1.5])
def test_a_second_late_penalty_is_announced(penalty, gradebook, tmp_path):
    submit(gradebook, penalty, one=auto(2), two=auto(2))
    said = " ".join(export_csv(read_scores(gradebook, penalty=penalty), tmp_path, "canvas")[1])
    assert ("lab: a late penalty is already taken off for 007." in said) == bool(penalty)


def test_canvas_points_are_compared_with_ours(course, tmp_path):
    def said_after(title, points):
        path = tmp_path / "canvas.csv"
        path.write_text(
            f"Student;ID;SIS Login ID;Section;{title} (11);Current Score\n"
            f"  Points\xa0Possible;;;;{points};(read only)\nNg, Ann;7001;ann;A;;\n"
        )
        course.call("roster", str(path))
        return course.call("export", "tiny", "--layout", "canvas").stderr

    with course.gradebook() as gradebook:
        ours = gradebook.find_assignment("tiny").max_score
    assert "points are not known" in course.call("export", "--layout", "canvas").stderr
    assert f"out of {ours:g} here, but out of 2.5 in Canvas" in said_after("tiny", "2,50")
    assert 'new assignment. Did you mean "Tiny"?' in said_after("Tiny", ours)
    assert "Canvas" not in said_after("tiny", f"{ours:.2f}")
    (course.root / POINTS_FILE).write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer schedlab"):
        said_after("tiny", ours)


def test_moodle(gradebook):
    submit(gradebook, one=auto(0), two=auto(0))
    assert export(gradebook, "moodle") == (
        "First name,Last name,ID number,Email address,lab\n,,bob,bob@example.edu,-\n"
    )
    assert export_csv(read_scores(gradebook), Path(), "moodle", "id")[0] == (
        'First name,Last name,ID number,lab\n민준,"Doe, Jr.",007,0\n,,bob,-\n'
    )


@pytest.mark.parametrize("layout", PLATFORMS)
def test_an_export_read_back_as_a_roster_changes_nothing(layout, gradebook, tmp_path):
    gradebook.add_student("eve", last_name="=1+1", first_name='E "V" E', email="e@example.edu")
    gradebook.update_or_create_student("007", email="d@example.edu")
    path = tmp_path / "marks.csv"
    path.write_text(export(gradebook, layout), encoding="utf-8")
    assert import_roster(gradebook, path).unchanged == ("007", "bob", "eve")

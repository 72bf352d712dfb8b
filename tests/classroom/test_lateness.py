"""Times, due dates and penalties in a course that is graded already. None needs a cluster."""

from datetime import datetime, timedelta

import pytest
from nbgrader.apps.api import NbGraderAPI
from nbgrader.converters import Autograde, GenerateFeedback, NbGraderException

from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.nbgrader.release import ReleaseFeedback
from tests.classroom.courses import text_of

RIGHT_MARKS = {"ann": 9.5, "east": 7, "late": 0, "west": 0}
PLUGIN = """\
from nbgrader.plugins import BasePlugin

class PerDay(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return {points} * (1 + total_seconds_late // 86400)

c.AssignLatePenalties.plugin_class = PerDay"""


@pytest.fixture
def course(old_course):
    """With the times that were misread put right."""
    old_course.convert(Autograde)
    return old_course


def timestamp(course, student):
    return course.path("submitted", student).with_name("timestamp.txt")


def test_a_misread_time_is_put_right_and_the_gradebook_follows(old_course):
    assert old_course.marks() == RIGHT_MARKS
    assert "own gradebook still has 7. Run" in old_course.rows()["west"]["note"]

    old_course.convert(Autograde)
    assert old_course.marks() == RIGHT_MARKS
    (listed,) = old_course.root.glob("backups/*/changes.txt")
    assert "west: 7 → 0\n    late penalty: 0 → 7" in listed.read_text()
    assert timestamp(old_course, "east").read_text() == "2030-01-01 17:00:00 +0530"
    folders = open_course(old_course.root).folders
    assert NbGraderAPI(folders).get_autograded_students("tiny") == set(RIGHT_MARKS)


def test_who_was_late_and_what_it_cost(course):
    late = {key: (row["seconds_late"], row["late_penalty"]) for key, row in course.rows().items()}
    on_time = dict.fromkeys(["ann", "east"], ("0", "0"))
    assert late == on_time | {"late": ("95400", "7"), "west": ("21600", "7")}
    assert "Penalty Score late 1 d 2 h late 7 0 west 6 h late 7 0" in text_of(course.report())


def test_a_moved_due_date_changes_scores_at_once(course):
    course.add_assignment("--duedate=2030-01-02 00:00:00 +0530")
    with course.gradebook() as gradebook:
        assert gradebook.find_assignment("tiny").duedate == datetime(2030, 1, 1, 18, 30)
    assert "west,,,west,,7\n" in course.call("export", "tiny", "--layout", "canvas").stdout
    assert ",,west,,7\n" in course.call("export", "tiny", "--layout", "moodle").stdout
    assert course.marks() == RIGHT_MARKS | {"west": 7}


def test_an_unclear_due_date_is_refused_and_the_old_one_kept(course):
    done = course.add_assignment("--duedate=2030-01-01 17:00:00 IST", check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(
        'Error: The time reads "2030-01-01 17:00:00 IST"'
    )
    assert course.marks() == RIGHT_MARKS


def test_an_extension(course):
    with course.gradebook() as gradebook:
        gradebook.find_submission("tiny", "late").extension = timedelta(days=2)
        gradebook.db.commit()
    assert course.marks()["late"] == 7
    course.convert(Autograde)
    assert course.marks() == RIGHT_MARKS | {"late": 7}


def test_a_plugin_whose_code_changes_under_one_name(course):
    for points, marks in [(1, {"late": 5, "west": 6}), (2, {"late": 3, "west": 5})]:
        course.configure(PLUGIN.format(points=points))
        assert course.marks() == RIGHT_MARKS | marks
        course.convert(Autograde)
        assert course.marks() == RIGHT_MARKS | marks


@pytest.mark.parametrize("student", ["late", "west"])
def test_a_manual_mark_counts_in_the_penalty(course, student):
    course.mark_by_hand(student, "essay", manual_score=3)
    assert (course.marks()[student], course.rows()[student]["late_penalty"]) == (0, "10")


def test_a_penalty_that_the_instructor_set_is_left_alone(course):
    with course.gradebook() as gradebook:
        gradebook.find_submission_notebook("tiny", "tiny", "west").late_submission_penalty = 1
        gradebook.db.commit()
    course.convert(Autograde)
    assert course.marks()["west"] == 6


def test_an_unclear_timestamp_is_named_and_its_correction_loses_nothing(course):
    timestamp(course, "ann").write_text("2030-01-01 17:00:00 IST")
    named = 'submitted/ann/tiny/timestamp.txt reads "2030-01-01 17:00:00 IST"'
    assert f"Not graded: ann. {named}" in course.call("export", "tiny").stderr
    with pytest.raises(NbGraderException, match=named):
        course.convert(Autograde)
    assert course.marks() == RIGHT_MARKS | {"ann": "not graded"}

    course.configure("c.Exchange.timezone = 'Asia/Kolkata'")
    course.convert(Autograde)
    assert course.marks() == RIGHT_MARKS


def test_feedback_is_released_for_a_timestamp_in_utf_16(course):
    written = "2030-01-01 17:00:00 +0530\r\n".encode("utf-16")
    timestamp(course, "east").write_bytes(written)
    course.convert(GenerateFeedback, student="east")
    course.path("feedback", "east").with_name("submission_secret.txt").write_text("secret")
    opened = open_course(course.root)
    opened.folders.assignment_id = "tiny"
    ReleaseFeedback(opened.folders, config=opened.config).start()
    assert len(list(course.root.glob("exchange/schedlab/feedback/*.html"))) == 1
    assert timestamp(course, "east").read_bytes() == written

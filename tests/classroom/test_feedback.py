"""Feedback shows the gradebook's marks, and only those."""

import pytest
from nbgrader.converters import GenerateFeedback

from schedlab_grader.cli.check import _text
from schedlab_grader.exercises.points import score_text
from schedlab_grader.exercises.results import Finding, Outcome, Result
from schedlab_grader.exercises.views import progress_bundle, result_bundle
from schedlab_grader.marking.marks import ExerciseMark, Marks
from tests.classroom.courses import Course, text_of
from tests.marking.notebooks import TINY


def feedback(course, student):
    course.convert(GenerateFeedback, student=student)
    return text_of(course.path("feedback", student, ".html").read_text())


def test_one_total_with_manual_marks_extra_credit_and_an_essay(old_course):
    old_course.mark_by_hand("ann", "bee", manual_score=0.5)
    old_course.mark_by_hand("ann", "count", extra_credit=1)
    page = feedback(old_course, "ann")
    assert old_course.marks()["ann"] == 9
    assert "tiny (Score: 9 / 10)" in page
    changed = "Your instructor changed this mark from 2 to 0.5."
    assert f"◐ Partly right: 0.5 of 2 points {changed}" in page
    assert "Passed: 5 of 4 points Your instructor gave extra credit: 1 point." in page
    assert "Well put." in page
    assert page.endswith(
        "Your progress: 9 of 10 points Exercise State Points 1. Spray a node ✓ passed 1 / 1 "
        "Written response (essay) ◐ partly right Marked by your instructor. 2.5 / 3 "
        f"2. A bee ◐ partly right {changed} 0.5 / 2 "
        "3. Count the taints ✓ passed Your instructor gave extra credit: 1 point. 5 / 4"
    )


def test_a_penalty_is_in_both_totals_which_stop_at_0(old_course):
    old_course.mark_by_hand("late", "bee", manual_score=0)
    page = feedback(old_course, "late")
    assert "tiny (Score: 0 / 10)" in page
    assert "Late submission penalty (Score: -5)" in page
    assert "Your progress: 0 of 10 points" in page
    assert "Written response (essay) ○ not marked yet 0 / 3" in page
    assert page.endswith("Late penalty 1 d 2 h late -5")


def test_a_page_lasts_only_as_long_as_its_marks(old_course):
    path = old_course.path("feedback", "ann", ".html")
    feedback(old_course, "ann")
    path.write_text(f"{path.read_text()} A word of my own.")
    assert feedback(old_course, "ann").endswith("A word of my own.")

    old_course.mark_by_hand("ann", "essay", manual_score=1)
    assert "tiny (Score: 8 / 10)" in feedback(old_course, "ann")

    old_course.set_due_date("2030-01-01 08:00:00 UTC")
    assert "tiny (Score: 0 / 10)" in feedback(old_course, "ann")

    old_course.hand_in("ann", b"{}")
    old_course.convert(GenerateFeedback, student="ann")
    assert not path.exists()


def test_numbers_and_rounding_are_alike_everywhere(old_course):
    course = Course(old_course.root, "01-taints")
    page, report = feedback(course, "ann"), text_of(course.report())
    # Its timestamp.txt says PST, at which nbgrader's own test for a newer submission would fail.
    assert feedback(course, "ann") == page
    title = "Wash with care"
    assert f"Exercise 8: {title} (2 points)" in page
    assert f"8. {title} ◐ partly right 0.6667 / 2" in page
    assert f"8. {title} 2 0%" in report
    assert '<li value="8">' in course.path("feedback", "ann", ".html").read_text()
    assert "✗" not in page.split("Partly right: 0.6667 of 2 points")[1].split("Exercise 10")[0]
    assert "(Score: 1.6667 / 5)" in page
    assert "Your progress: 1.6667 of 5 points" in page
    assert "1.6667 mean, of 5 1.6667 median" in report
    assert course.rows()["ann"]["score"] == "1.6667"


@pytest.mark.parametrize(("score", "has_a_cross"), [(2 / 3, False), (0, True)])
def test_only_a_wrong_answer_gets_a_cross(score, has_a_cross):
    bee = TINY.exercises["bee"]
    result = Result(
        "bee", Outcome.FAILED, score, 2, [Finding("flies", "bee should fly", "it walks")]
    )
    mark = ExerciseMark("bee", bee.title, "failed", score, 2, {}, result.text())
    table = progress_bundle([bee], {"bee": score})["text/html"]
    box, checked = result_bundle(bee, result), _text(Marks(exercises=[mark]))
    assert ["✗" in view for view in (table, box["text/html"], checked)] == [has_a_cross] * 3
    assert ("failed" in table) == has_a_cross
    assert "bee should fly, but it walks." in checked
    assert float(box["text/plain"]) == score


@pytest.mark.parametrize(
    ("score", "text"), [(10, "10"), (0.1 + 0.2, "0.3"), (32 / 3, "10.6667"), (-1e-9, "0")]
)
def test_rounding(score, text):
    assert score_text(score) == text

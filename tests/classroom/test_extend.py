"""`teach extend`, and the penalty per day, on work that is graded already."""

from datetime import timedelta

import pytest

from schedlab import InputError

PER_DAY = (
    'c.LateSubmissionPlugin.penalty_method = "none"',
    "c.LateSubmissionPlugin.percent_per_day = 10",
)


def due(course):
    with course.gradebook() as gradebook:
        return gradebook.find_assignment("tiny").duedate


def test_an_extension_restores_the_score_at_once_and_can_be_taken_back(old_course):
    until = f"{due(old_course) + timedelta(days=3, hours=5, minutes=30)} +0530"
    said = old_course.call("extend", "tiny", "late", "--until", until).stdout
    assert f"until {due(old_course) + timedelta(days=3)} UTC" in said
    assert "tiny: The score is now 7." in said
    assert (old_course.marks()["late"], old_course.rows()["late"]["seconds_late"]) == (7, "0")
    with old_course.gradebook() as gradebook:
        assert gradebook.find_submission("tiny", "late").total_seconds_late == 0
    assert old_course.call("extend").stdout.splitlines()[1].split()[:3] == ["tiny", "late", "until"]

    assert "The score is now 0." in old_course.call("extend", "tiny", "late", "--remove").stdout
    assert old_course.marks()["late"] == 0
    assert "no extensions" in old_course.call("extend", "--list").stdout


def test_one_for_a_lab_wins_over_one_for_all_and_each_day_begun_costs(old_course):
    old_course.configure(*PER_DAY)
    scores = []
    for lab, days in (("all", "0.001"), ("all", "1"), ("all", "5"), ("tiny", "1")):
        old_course.call("extend", lab, "late", "--days", days)
        scores.append(old_course.marks()["late"])
    assert scores == [5.6, 6.3, 7, 6.3]


def test_two_rules_at_once_are_refused(old_course):
    old_course.configure(PER_DAY[1])
    with pytest.raises(InputError, match="either percent_per_day or penalty_method"):
        old_course.marks()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tiny", "lat", "--days", "1"], 'Did you mean "late"'),
        (["tny", "late", "--days", "1"], 'Did you mean "tiny"'),
        (["tiny", "late", "--until", "2001-01-01 10:00"], "Give a later time"),
        (["tiny", "late", "--until", "tomorrow"], "not a date and time"),
        (["tiny", "late", "--days", "1", "--remove"], "one of --until, --days and --remove"),
        (["tiny", "late", "--remove"], "has no extension for tiny"),
    ],
)
def test_a_slip_grants_nothing(old_course, arguments, message):
    with pytest.raises(InputError, match=message):
        old_course.call("extend", *arguments)
    assert not (old_course.root / "schedlab-extensions.json").exists()


@pytest.mark.parametrize(("text", "message"), [("{", "cannot be read"), ('{"format": 2}', "newer")])
def test_a_file_that_cannot_be_read_is_not_taken_for_no_extensions(old_course, text, message):
    (old_course.root / "schedlab-extensions.json").write_text(text)
    with pytest.raises(InputError, match=message):
        old_course.marks()

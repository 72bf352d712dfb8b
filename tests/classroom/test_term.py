"""The term's total, its page and `teach status`, on a course that is graded already."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from nbgrader.converters import GenerateAssignment

from schedlab import InputError
from tests.classroom.courses import Course, text_of

POINTS = 5


def table(course, *options):
    done = course.call("export", "--term", *options)
    return list(csv.DictReader(io.StringIO(done.stdout))), done.stderr


def totals(course):
    return {row["student_id"]: row["total"] for row in table(course)[0]}


@pytest.fixture
def course(old_course):
    """ann has 9.5 of 10 in tiny, and 1.6667 of 5 in 01-taints. The others missed that lab."""
    old_course.mark_by_hand("late", "essay", manual_score=0)
    return old_course


@pytest.mark.parametrize(
    ("settings", "anns"),
    [
        ([], 100 * (9.5 + 5 / 3) / (10 + POINTS)),
        (['c.Term.weights = {"tiny": 3, "01-taints": 1}'], (3 * 95 + 100 * 5 / 3 / POINTS) / 4),
        (['c.Term.weights = {"tiny": 1}'], 95),
        (["c.Term.drop_lowest = 1"], 95),
        (["c.Term.drop_lowest = 5"], 95),
        (["c.Term.drop_lowest = 1", 'c.Term.never_drop = ["01-taints"]'], 100 * 5 / 3 / POINTS),
    ],
)
def test_weights_and_drops(course, settings, anns):
    course.configure(*settings)
    assert float(totals(course)["ann"]) == pytest.approx(anns, abs=1e-3)


def test_missing_is_0_and_ungraded_work_leaves_no_total_in_any_layout(course):
    course.configure("c.Term.drop_lowest = 1")
    course.call("extend", "tiny", "east", "--days", "1")
    course.mark_by_hand("east", "essay", auto_score=None)
    course.hand_in("zed", b"{}")
    rows, said = table(course)
    rows = {row["student_id"]: row for row in rows}
    assert [rows["late"][key] for key in ("01-taints", "tiny", "total")] == ["0", "0", "0"]
    assert (rows["ann"]["dropped"], rows["zed"]["tiny"], rows["zed"]["total"]) == (
        "01-taints",
        "",
        "",
    )
    assert "tiny leaves no total. It has not been graded yet. Run" in rows["zed"]["note"]
    assert (rows["east"]["total"], "waits for your marks" in rows["east"]["note"]) == ("", True)
    assert "zed: tiny leaves no total." in said
    canvas = {
        row["SIS Login ID"]: row["Term total"] for row in table(course, "--layout", "canvas")[0]
    }
    assert (canvas[""], canvas["ann"], canvas["late"], canvas["zed"]) == ("100", "95", "0", "")
    moodle = table(course, "--layout", "moodle", "--match", "id")[0]
    assert {row["ID number"]: row["Term total"] for row in moodle}["zed"] == "-"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('c.Term.weights = {"tny": 1}', 'Did you mean "tiny"'),
        ('c.Term.weights = {"tiny": -1}', "Fix nbgrader_config.py"),
        ('c.Term.weights = {"tiny": 0}', "No assignment counts"),
        ("c.Term.drop_lowst = 1", 'Did you mean "drop_lowest"'),
    ],
)
def test_a_slip_in_the_settings_is_named(course, setting, message):
    course.configure(setting)
    with pytest.raises(InputError, match=message):
        table(course)


def test_moodle_never_gets_a_row_that_it_would_give_to_the_student_above(course):
    with course.gradebook() as gradebook:
        for student in gradebook.students:
            student.email = {"ann": "a@example.edu", "east": " ", "west": "w@example.edu"}.get(
                student.id
            )
        gradebook.add_student("0", email="zero@example.edu")
        gradebook.db.commit()
    done = course.call("export", "--layout", "moodle")
    assert [row["ID number"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["ann", "west"]
    assert "Left out, with no email address: 0, east, late." in done.stderr
    rows, said = table(course, "--layout", "moodle", "--match", "id")
    assert [row["ID number"] for row in rows] == ["ann", "east", "late", "west"]
    assert "Email address" not in rows[0]
    assert "Left out, with no usable id: 0." in said


def test_the_terms_page(course):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_student("late", last_name="<b>Late</b>")
    course.call("report")
    page = (course.root / "reports" / "term.html").read_text()
    parts = {
        key: text_of(part) for key, part in re.findall(r'(?s)<table id="(\w+)">(.*?)</table>', page)
    }
    assert "<b>Late" not in page
    assert re.findall(r"\b(?:ann|east|late|west)\b", parts["behind"]) == ["late", "west"]
    assert parts["hardest"].count("01-taints 0 of 1") == 2
    assert re.search(r"ann .*?95% \d+% [\d.]+% east .*?70% missing", parts["students"])


def test_status_names_the_next_command(course):
    found = {one["assignment"]: one for one in json.loads(course.call("status", "--json").stdout)}
    keys = "state", "handed_in", "ungraded", "out_of_date", "next"
    assert [found["tiny"][key] for key in keys] == [
        "generated",
        4,
        0,
        4,
        "schedlab teach update tiny",
    ]
    assert found["01-taints"]["next"] == "schedlab teach update 01-taints"
    course.call("update", "tiny", "--give", "bee")
    inbound = course.root / "exchange" / "schedlab" / "inbound"
    for name in ("ann+tiny+2001-01-01 09:00:00.000000 UTC", "zed+tiny+2030-01-01 09:00:00 UTC+x"):
        (inbound / name).mkdir(parents=True)
    assert re.search(
        r"tiny .* 4 \(\+1\) .* nbgrader collect tiny --update", course.call("status").stdout
    )


def test_commands_that_only_read_load_nothing_that_talks_to_a_cluster(old_course):
    code = (
        "import sys; from schedlab_grader.cli.teach.app import app\n"
        "for words in ('export', 'export --term', 'report', 'report tiny', 'extend', 'status'):\n"
        "    app(words.split(), standalone_mode=False)\n"
        "print('LOADED', *sorted({'kubernetes'} & set(sys.modules)))"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=old_course.root, text=True)
    assert said.splitlines()[-1] == "LOADED"


def test_what_is_yet_to_come_or_was_thrown_away_does_not_count(course):
    before = totals(course)
    thrown_away = Course(course.root, "02-tolerations")
    course.call("init", ".")
    thrown_away.convert(GenerateAssignment)
    assert totals(course) == before
    assert "02-tolerations is not counted. Nobody has handed it in." in table(course)[1]
    for step in ("source", "release"):
        shutil.rmtree(thrown_away.path(step).parent)
    assert totals(course) == before
    course.configure('c.Term.weights = {"tiny": 1, "midterm": 3}')
    course.call("report")
    assert "not generated yet: midterm" in (course.root / "reports" / "term.html").read_text()

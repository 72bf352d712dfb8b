"""A term on each platform, with nothing but the product's commands.

Two students are called Ann Lee. Bo is late. Cy is later still, but has an extension. The first
lab's check asks for the wrong node until it is corrected. Only one student hands in the second.
"""

import csv
import io
import zipfile
from datetime import datetime

import pytest
from nbgrader.converters import GenerateAssignment

from tests.classroom.courses import Course, text_of
from tests.classroom.downloads import Handed, WorksheetRow, canvas_zip, moodle_worksheet, moodle_zip
from tests.commands import write_guides_lab
from tests.marking.notebooks import RIGHT, as_bytes

pytestmark = [pytest.mark.cluster, pytest.mark.any_worker]

LAB = "quiet-node"
SOUND, BROKEN = 'expect.nodes("node02").cordoned()', 'expect.nodes("node02").uncordoned()'
CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,quiet-node (11)
,,,,,Manual Posting (scores hidden from instructors)
    Points Possible,,,,,2.00
"Lee, Ann",7001,S1,alee,A,
"Lee, Ann",7002,S2,alee2,A,
"Núñez, Bo",7003,S3,bo,A,
"Wu, Cy",7004,S4,cy,A,
"""
MOODLE_ROSTER = """\
Prénom,Nom,Numéro d’identification,Adresse de courriel
Ann,Lee,alee,a1@example.edu
Ann,Lee,alee2,a2@example.edu
Bo,Núñez,bo,bo@example.edu
Cy,Wu,cy,cy@example.edu
"""


def edit_check(course, old, new):
    path = course.root / "labs" / LAB / "exercises.py"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def course(course):
    """With the tiny lab generated, and the guide's one due on 1 March at noon."""
    write_guides_lab(LAB, course.root)
    course = Course(course.root, LAB)
    edit_check(course, SOUND, BROKEN)
    course.call("init", ".")
    course.convert(GenerateAssignment)
    course.set_due_date("2020-03-01 12:00:00 UTC")
    course.configure(
        "c.LateSubmissionPlugin.percent_per_day = 25",
        'c.Term.weights = {"quiet-node": 3, "tiny": 1}',
    )
    return course


def enrol(course, roster):
    (course.root / "class.csv").write_text(roster)
    assert "4 added" in course.call("roster", "class.csv").stdout
    course.call("extend", LAB, "cy", "--until", "2020-03-05 12:00 UTC")


def work(course):
    """The files of the two Anns, Bo and Cy. The second Ann is wrong."""
    nodes = "node02", "node01", "node02", "node02"
    notebooks = (course.answered({"close-a-node": f"cluster.cordon({node!r})"}) for node in nodes)
    return [{"my work.ipynb": as_bytes(notebook)} for notebook in notebooks]


def tiny_work(course):
    return {"tiny.ipynb": as_bytes(Course(course.root).answered(RIGHT))}


def grade_and_correct(course, bos_score):
    course.call("grade", LAB)
    assert set(course.marks().values()) == {0}
    edit_check(course, BROKEN, SOUND)
    assert f"schedlab teach update {LAB}" in course.call("status").stdout
    said = course.call("update", LAB).stdout
    assert "Marks changed for 3 students:" in said
    assert "  quiet-node, alee: 0 → 2\n    close-a-node: 0 → 2, the check now passes\n" in said
    assert course.marks() == {"alee": 2, "alee2": 0, "bo": bos_score, "cy": 2}


def feedback(course, layout):
    done = course.call("feedback", LAB, "--layout", layout)
    assert done.exit_code == 0
    with zipfile.ZipFile(done.stdout.splitlines()[-1]) as archive:
        pages = {name: text_of(archive.read(name).decode()) for name in archive.namelist()}
    assert [name.rpartition(".")[2] for name in pages] == ["html"] * 4
    return pages


def page_of(pages, number):
    (page,) = (text for name, text in pages.items() if f"_{number}_" in name)
    return page


def totals(course, layout, column):
    assert "alee: tiny leaves no total." in course.call("export", "--term").stderr
    course.call("grade", "tiny")
    rows = csv.DictReader(io.StringIO(course.call("export", "--term", "--layout", layout).stdout))
    return {row[column]: float(row["Term total"]) for row in rows if row[column]}


def test_on_canvas(course, tmp_path):
    enrol(course, CANVAS_ROSTER)
    names = "Lee, Ann", "Lee, Ann", "Núñez, Bo", "Wu, Cy"
    entries = [
        Handed(name, 7001 + n, files, late=n > 1)
        for n, (name, files) in enumerate(zip(names, work(course), strict=True))
    ]
    times = "--handed-in=bo=2020-03-01 13:00", "--handed-in=cy=2020-03-05 11:00"
    download = str(canvas_zip(tmp_path / "a.zip", entries))
    assert course.call("import", LAB, download, *times).exit_code == 0
    grade_and_correct(course, bos_score=1.5)
    pages = feedback(course, "canvas")
    assert "Passed: 2 of 2" in page_of(pages, 7001)
    assert "Not right: 0 of 2" in page_of(pages, 7002)

    second = canvas_zip(tmp_path / "b.zip", [Handed("Lee, Ann", 7001, tiny_work(course))])
    course.call("import", "tiny", str(second))
    assert totals(course, "canvas", "ID") == {"7001": 100, "7002": 0, "7003": 56.25, "7004": 75}


def test_on_moodle(course, tmp_path):
    enrol(course, MOODLE_ROSTER)
    names = "Ann Lee", "Ann Lee", "Bo Nu\u0301n\u0303ez", "Cy Wu"
    emails = [f"{who}@example.edu" for who in ("a1", "a2", "bo", "cy")]
    times = [datetime(2020, 3, day, 11) for day in (1, 1, 3, 5)]
    entries = [Handed(names[n], 50 + n, files) for n, files in enumerate(work(course))]
    rows = [WorksheetRow(names[n], 50 + n, emails[n], times[n]) for n in range(4)]
    archive, sheet = (
        moodle_zip(tmp_path / "a.zip", entries),
        moodle_worksheet(tmp_path / "w.csv", rows),
    )
    options = "--worksheet", str(sheet), "--timezone", "UTC"
    assert course.call("import", LAB, str(archive), *options).exit_code == 0
    grade_and_correct(course, bos_score=1)
    pages = feedback(course, "moodle")
    assert "Not right: 0 of 2" in page_of(pages, 51)
    assert "1 d 23 h late" in page_of(pages, 52)

    second = str(moodle_zip(tmp_path / "b.zip", [Handed("Ann Lee", 90, tiny_work(course))]))
    unsure = course.call("import", "tiny", second)
    assert (unsure.exit_code, Course(course.root).marks()["alee"]) == (1, "not graded")
    assert course.call("import", "tiny", second, "--assign", "90=alee").exit_code == 0
    assert totals(course, "moodle", "ID number") == {"alee": 100, "alee2": 0, "bo": 37.5, "cy": 75}

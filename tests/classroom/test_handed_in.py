from datetime import datetime

import openpyxl
import pytest

from schedlab.errors import InputError
from schedlab_grader.lms.imports.handed_in import read_handed_in

IDS = {"ann", "007"}
TIMES = {"ann": datetime(2030, 2, 3, 9), "007": datetime(2030, 2, 4, 10, 30)}
ROWS = "ann,2030-02-03 09:00\n007,2030-02-04 11:30 +0100\n"


@pytest.fixture
def read(tmp_path):
    def run(text, *more):
        path = tmp_path / "late=yes.csv"
        path.write_text(text)
        return read_handed_in([str(path), *more], IDS, None)[0]

    return run


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS + ROWS,
        ROWS.replace(",", ";").replace("007", "'007"),
        "student_id,time\n" + ROWS,
        "Lab 1\n\nid,when\n" + ROWS,
        "Tunnus,Aika\n" + ROWS,
        "Submitted at\tName\tNote\tLogin\n3 Feb 2030 9am\tA\tx\tann\n2030-02-04 10:30\tB\t\t007",
    ],
)
def test_a_file_with_or_without_a_header(text, read):
    assert read(text) == TIMES


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in TIMES.items():
        book.active.append(row)
    book.save(tmp_path / "late.xlsx")
    assert read_handed_in([str(tmp_path / "late.xlsx")], IDS, None)[0] == TIMES


@pytest.mark.parametrize(
    "time", ["18:00", "09:00 UTC", "09:00Z", "10:00 +0100", "10:00 CET", "10:00 Europe/Paris"]
)
def test_the_zone_is_only_for_a_time_that_has_none(time):
    times, notes = read_handed_in([f"ann=2030-02-03 {time}"], IDS, "Asia/Seoul")
    assert (times, bool(notes)) == ({"ann": TIMES["ann"]}, time == "18:00")


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("anne,2030-02-03 09:00\n" + ROWS, [], 'Row 1: "anne" is not on the roster. Did you mean'),
        (ROWS + "ann,2030-02-03 09:01", [], "Row 3: ann's time is both"),
        (ROWS, ["ann=2030-02-03 09:01"], "ann's time is both"),
        (ROWS, ["times.csv"], "neither ID=TIME nor a file"),
        ("ann,yesterday", [], "Row 1: ann's time .* not a date"),
        ("ann,", [], "ann's time is empty"),
        ("ann,03/02/2030 09:00", [], "could be in March or in February"),
        ("ann,2030-02-03 9:00,PM", [], "Row 1 has too many cells"),
        ("id,due date,time\nann,a,b", [], "one column of ids and one of times"),
        ("", [], "one column of ids and one of times"),
    ],
)
def test_nothing_is_guessed(text, more, message, read):
    with pytest.raises(InputError, match=message):
        read(text, *more)

"""Marks as CSV: for a spreadsheet, or for upload to Canvas or Moodle."""

import csv
import io
import math
import unicodedata
from collections.abc import Callable, Iterator

from schedlab.errors import InputError
from schedlab_grader.classroom.scores import Scores
from schedlab_grader.exercises.points import score_text

_Rows = Iterator[list[str]]


def export_csv(scores: Scores, layout: str = "plain") -> str:
    if layout not in LAYOUTS:
        raise InputError(f'There is no layout "{layout}". Choose from: {", ".join(LAYOUTS)}.')
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(LAYOUTS[layout](scores))
    return text.getvalue()


def _plain(scores: Scores) -> _Rows:
    marks = ["score", "max_score", "status", "seconds_late", "late_penalty", "note"]
    yield ["student_id", "last_name", "first_name", "assignment", *marks]
    for assignment, max_score in scores.max_scores.items():
        for student in scores.students:
            standing = scores.standing(assignment, student.id)
            seconds = standing.seconds_late
            yield [
                *_guarded(student.id, student.last_name, student.first_name, assignment),
                _number(standing.score),
                _number(max_score),
                standing.status,
                "" if seconds is None else str(math.ceil(seconds)),
                _number(standing.penalty),
                *_guarded(standing.note),
            ]


def _canvas(scores: Scores) -> _Rows:
    yield ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *_guarded(*scores.max_scores)]
    yield ["Points Possible", "", "", "", "", *map(_number, scores.max_scores.values())]
    for student in scores.students:
        name = ", ".join(filter(None, (student.last_name, student.first_name))) or student.id
        # Canvas would read an id such as "3f2a" as user 3, who is someone else.
        canvas_id = student.lms_user_id if (student.lms_user_id or "").isdecimal() else ""
        yield [*_guarded(name, canvas_id, "", student.id, ""), *_marks(scores, student.id)]


def _moodle(scores: Scores) -> _Rows:
    yield ["First name", "Last name", "ID number", "Email address", *_guarded(*scores.max_scores)]
    for student in scores.students:
        who = _guarded(student.first_name, student.last_name, student.id, student.email)
        # Only "-" means "no grade" to Moodle in both new and existing grade items.
        yield [*who, *(mark or "-" for mark in _marks(scores, student.id))]


LAYOUTS: dict[str, Callable[[Scores], _Rows]] = {
    "plain": _plain,
    "canvas": _canvas,
    "moodle": _moodle,
}


def _marks(scores: Scores, student_id: str) -> list[str]:
    return [_number(scores.standing(name, student_id).score) for name in scores.max_scores]


def _number(value: float | None) -> str:
    return "" if value is None else score_text(value)


def _guarded(*texts: str | None) -> list[str]:
    """Each on one line, and with an apostrophe where a spreadsheet would run it as a formula."""
    lines = (" ".join((text or "").split()) for text in texts)
    return [
        f"'{line}" if unicodedata.normalize("NFKC", line).startswith(tuple("=+-@")) else line
        for line in lines
    ]

"""Marks as CSV: for a spreadsheet, or for upload to Canvas or Moodle."""

import csv
import io
import math
import unicodedata
from collections.abc import Callable, Iterator

from nbgrader.api import Student

from schedlab.errors import InputError
from schedlab_grader.classroom.scores import Scores, Standing
from schedlab_grader.classroom.term import TermScores
from schedlab_grader.exercises.points import score_text

_Rows = Iterator[list[str]]
TERM_COLUMN = "Term total"
MATCHES = ("email", "id")


def export_csv(scores: Scores, layout: str = "plain", match: str | None = None) -> str:
    """`match` is the field by which Moodle will be told to find students."""
    if layout not in LAYOUTS:
        raise InputError(f'There is no layout "{layout}". Choose from: {", ".join(LAYOUTS)}.')
    if match is not None and (match not in MATCHES or layout != "moodle"):
        raise InputError("--match is email or id, and is for the moodle layout.")
    return _text(_moodle(scores, match) if layout == "moodle" else LAYOUTS[layout](scores))


def export_term(term: TermScores, layout: str = "plain", match: str | None = None) -> str:
    """A platform gets the total alone, since it would add the assignments to it a second time."""
    if layout == "plain" and match is None:
        return _text(_plain_term(term))
    totals = {
        (TERM_COLUMN, student): Standing("graded", total.percent)
        for student, total in term.totals.items()
    }
    return export_csv(Scores(term.scores.students, {TERM_COLUMN: 100}, totals), layout, match)


def moodle_notices(scores: Scores, match: str | None) -> list[str]:
    by_email = _matches_by_email(scores, match)
    lines = [] if by_email else ['In Moodle, find students by "ID number".']
    if left_out := [one.id for one in scores.students if not _can_be_found(one, by_email)]:
        fix = " Add their addresses to the roster, or use --match id." if by_email else ""
        field = "email address" if by_email else "usable id"
        lines.append(
            f"Left out, with no {field}: {', '.join(left_out)}. Moodle would give their marks to "
            f"the student above.{fix}"
        )
    return lines


def _matches_by_email(scores: Scores, match: str | None) -> bool:
    return match == "email" or (match is None and any(one.email for one in scores.students))


def _can_be_found(student: Student, by_email: bool) -> bool:
    # To PHP, "0" is empty too.
    fields = (student.email, student.id) if by_email else (student.id,)
    return all((field or "").strip() not in ("", "0") for field in fields)


def _text(rows: _Rows) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _plain_term(term: TermScores) -> _Rows:
    yield [
        "student_id",
        "last_name",
        "first_name",
        *_guarded(*term.weights),
        "total",
        "dropped",
        "note",
    ]
    for student in term.scores.students:
        total = term.totals[student.id]
        marks = [
            None
            if term.share(name, student.id) is None
            else term.scores.standing(name, student.id).score or 0
            for name in term.weights
        ]
        yield [
            *_guarded(student.id, student.last_name, student.first_name),
            *map(_number, [*marks, total.percent]),
            *_guarded(" ".join(total.dropped), total.note),
        ]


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


def _moodle(scores: Scores, match: str | None = None) -> _Rows:
    by_email = _matches_by_email(scores, match)
    # With `--match id` some addresses may be empty, so nobody must be able to choose that column.
    columns = ["First name", "Last name", "ID number", "Email address"][: 3 if match == "id" else 4]
    yield [*columns, *_guarded(*scores.max_scores)]
    for student in scores.students:
        if _can_be_found(student, by_email):
            who = _guarded(student.first_name, student.last_name, student.id, student.email)
            # Only "-" means "no grade" to Moodle in both new and existing grade items.
            yield [*who[: len(columns)], *(mark or "-" for mark in _marks(scores, student.id))]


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

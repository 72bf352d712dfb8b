"""Turns one row of a roster into a student, or says why it cannot be trusted."""

import re
import unicodedata
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab_grader.lms.garbling import is_garbled
from schedlab_grader.lms.roster_columns import Columns, header_key
from schedlab_grader.lms.spreadsheets import Row

_MAX_LENGTH = 128  # The width of the gradebook's columns.
_NO_EMAIL = {"", "na", "none", "null", "nan"}
_TOTALS = {"total", "totals", "grandtotal", "count", "sum"}
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MANGLED_NUMBER = re.compile(r"\d+([.,]\d+)?E\+\d+|\d+[.,]0+|\d{1,3}([, ]\d{3})+", re.IGNORECASE)
_AS_TEXT = "Format the column as text, and enter the ids again."


@dataclass(frozen=True)
class Entry:
    row: int
    id: str
    details: dict[str, str]
    """The gradebook's columns for which the row has a value."""


def is_student(row: Row, columns: Columns) -> bool:
    """False for a repeated header, a total, and the rows that Canvas adds."""
    first = next(cell for cell in row.cells if cell)
    name = row.at(columns.full_name) or f"{row.at(columns.last_name)}, {row.at(columns.first_name)}"
    return not (
        row.cells == columns.header.cells
        or header_key(first) in ("pointspossible", "manualposting", "muted")
        or (name == "Student, Test" and columns.lms_user_id is not None)
        or (header_key(first) in _TOTALS and row.at(columns.id) in ("", first))
    )


def read_entry(row: Row, columns: Columns) -> Entry:
    headers = columns.header.cells
    if any(row.cells[len(headers) :]):
        raise InputError(
            "There are more cells than headers. Put quotes around a name that holds a comma."
        )
    student_id = _text(row.at(columns.id))
    _check_id(student_id, headers[columns.id])
    last_name, first_name = _text(row.at(columns.last_name)), _text(row.at(columns.first_name))
    whole = _text(row.at(columns.full_name))
    if whole and whole != student_id:
        # Without a comma, nothing tells which words are the family name.
        last_name, _, first_name = whole.rpartition(",") if "," in whole else (whole, "", "")
    details = {
        "last_name": last_name.strip(),
        "first_name": first_name.strip(),
        "email": _email(_text(row.at(columns.email))),
        "lms_user_id": _text(row.at(columns.lms_user_id)),
    }
    return Entry(row.number, student_id, {name: text for name, text in details.items() if text})


def _text(cell: str) -> str:
    if re.search(r"\n.*[,;\t]", cell):
        raise InputError('A cell runs over several rows. Look for a stray quote (").')
    # ="007" and '007 keep zeros in a spreadsheet; '=x is a guarded formula.
    cell = re.sub(r'^="(.*)"$', r"\1", cell)
    text = " ".join(re.sub(r"^'(?=[\d=+@-])", "", cell).split())
    if len(text) > _MAX_LENGTH:
        raise InputError(f'"{text[:30]}…" is over {_MAX_LENGTH} characters long. Shorten it.')
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError(f"{text!r} holds a control character. Retype it.")
    if is_garbled(text):
        raise InputError(
            f'"{text}" was garbled when the file was saved. Export it again, as xlsx or UTF-8.'
        )
    return text


def _check_id(student_id: str, header: str) -> None:
    if not student_id:
        raise InputError(f'"{header}" is empty. Fill it in, or delete the row.')
    if _MANGLED_NUMBER.fullmatch(student_id):
        raise InputError(
            f'A spreadsheet has rewritten the id "{student_id}" as a number. {_AS_TEXT}'
        )
    if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", student_id):
        raise InputError(f'A spreadsheet has rewritten the id "{student_id}" as a date. {_AS_TEXT}')
    # nbgrader makes a folder of an id, puts it in glob patterns, and splits file names at "+".
    if (
        not all(c in "._-@" or unicodedata.category(c)[0] in "LMN" for c in student_id)
        or student_id.startswith((".", "-", "@"))
        or student_id.endswith(".")
        or _WINDOWS_DEVICE.fullmatch(student_id)
        or len(student_id.encode()) > _MAX_LENGTH
    ):
        raise InputError(
            f'The id "{student_id}" cannot name a folder. '
            "Use letters and digits, with . _ - or @ between them."
        )


def _email(text: str) -> str:
    if "@" in text:
        return text
    if header_key(text) in _NO_EMAIL:
        return ""
    raise InputError(f'"{text}" is not an email address. Check that the cells have not shifted.')

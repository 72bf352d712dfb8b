"""Turns one row of a roster into a student, or says why it cannot be trusted."""

import re
import unicodedata
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab_grader.lms.encodings import is_garbled
from schedlab_grader.lms.roster.columns import FIELDS, Columns, header_key
from schedlab_grader.lms.spreadsheets import Row

_MAX_LENGTH = 128  # The width of the gradebook's columns.
_NO_EMAIL = {"", "na", "none", "null", "nan"}
_TOTALS = {"total", "totals", "grandtotal", "count", "sum"}
_CANVAS_NOTICE = re.compile("manualposting|^muted$|^pointspossible$")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MANGLED_NUMBER = re.compile(r"\d+([.,]\d+)?E\+\d+|\d+[.,]0+|\d{1,3}([, ]\d{3})+", re.IGNORECASE)
_AS_TEXT = "Format the column as text, and enter the ids again."


@dataclass(frozen=True)
class Entry:
    row: int
    id: str
    details: dict[str, str]
    """The gradebook's columns for which the row has a value."""


def other_rows(body: list[Row], columns: Columns) -> set[int]:
    """Return the row numbers of repeated headers, totals, and the rows that Canvas adds."""
    others = [row for row in body if not _is_student(row, columns)]
    # Canvas translates its test student's name. It comes last, and its login is a digest.
    digests = [row for row in body if re.fullmatch("[0-9a-f]{40}", columns.cell(row, "id"))]
    if columns.is_canvas and digests == body[-1:]:
        others += digests
    return {row.number for row in others}


def points_possible(body: list[Row], columns: Columns) -> dict[str, float]:
    """Return a Canvas gradebook's points by title. It heads an assignment "Title (ID)"."""
    points: dict[str, float] = {}
    for row in (row for row in body if "pointspossible" in map(header_key, row.cells)):
        for header, cell in zip(columns.header.cells, row.cells, strict=False):
            title = re.fullmatch(r"(.+)\s\([0-9]+\)", header)
            if title and re.fullmatch("[0-9]{1,9}([.,][0-9]{1,2})?", cell):
                points.setdefault(title[1], float(cell.replace(",", ".")))
    return points


def _is_student(row: Row, columns: Columns) -> bool:
    first = next(cell for cell in row.cells if cell)
    student_id, word = columns.cell(row, "id"), header_key(first)
    parts = (columns.cell(row, "last_name"), columns.cell(row, "first_name"))
    name = columns.cell(row, "full_name") or ", ".join(parts)
    if row.cells == columns.header.cells or word == "pointspossible":
        return False
    if name == "Student, Test" and "lms_user_id" in columns.used:
        return False
    if not student_id and any(_CANVAS_NOTICE.search(header_key(cell)) for cell in row.cells):
        return False
    if columns.is_canvas and not any(map(row.at, columns.used.values())):
        return False
    # A spreadsheet's total row also adds up ids that are numbers.
    has_no_id = student_id in ("", first) or ("total" in word and student_id.isdecimal())
    return not (word in _TOTALS and has_no_id and _is_total(row, columns))


def _is_total(row: Row, columns: Columns) -> bool:
    """Say whether a row that starts with a word such as "sum" is a total, and not a student."""
    start = next(at for at, cell in enumerate(row.cells) if cell)
    details = [row.at(at) for field, at in columns.used.items() if at != start and field != "id"]
    if any(text[:1].isalpha() or "@" in text for text in details):
        return False
    is_like_a_login = start == columns.used["id"] and row.cells[start].islower()
    return not is_like_a_login or bool(details and any(row.cells[start + 1 :]))


def read_entry(row: Row, columns: Columns) -> Entry:
    headers = columns.header.cells
    if any(row.cells[len(headers) :]):
        raise InputError(
            "There are more cells than headers. Put quotes around a name that holds a comma."
        )
    student_id, last_name, first_name, whole, email, lms_user_id = (
        cell_text(columns.cell(row, field)) for field in FIELDS
    )
    for number in filter(_MANGLED_NUMBER.fullmatch, (student_id, lms_user_id)):
        raise InputError(f'A spreadsheet has rewritten the id "{number}" as a number. {_AS_TEXT}')
    _check_id(student_id, columns.cell(columns.header, "id"))
    if last_name and "first_name" not in columns.used:
        first_name = _without(last_name, whole)
    elif first_name and "last_name" not in columns.used:
        last_name = _without(first_name, whole)
    elif whole and not (last_name or first_name) and whole != student_id:
        # Without a comma, nothing tells which words are the family name.
        last_name, _, first_name = whole.rpartition(",") if "," in whole else (whole, "", "")
    details = {
        "last_name": last_name.strip(),
        "first_name": first_name.strip(),
        "email": _email(email),
        "lms_user_id": lms_user_id,
    }
    return Entry(row.number, student_id, {name: text for name, text in details.items() if text})


def _without(part: str, name: str) -> str:
    """Remove one part from a name, which may be written "Ann", "Ann Ng" or "Ng, Ann"."""
    return re.sub(f"^{re.escape(part)},? |,? {re.escape(part)}$", "", name, count=1)


def cell_text(cell: str) -> str:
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

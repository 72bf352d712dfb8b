"""Finds a roster's header row, and which column holds what."""

import re
import unicodedata
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.lms.spreadsheets import HEADER_ROWS, Row

# Headers without case, spaces or punctuation.
_HEADERS = {
    "id": """studentid id idnumber studentnumber studentno userid username login loginid netid
        sisloginid sisuserid""",
    "last_name": "lastname last surname familyname",
    "first_name": "firstname first givenname forename",
    "full_name": "name fullname student studentname sortablename",
    "email": "email emailaddress mail studentemail",
    "lms_user_id": "lmsuserid",
}
_MEANINGS = {header: meaning for meaning, headers in _HEADERS.items() for header in headers.split()}


@dataclass(frozen=True)
class Columns:
    header: Row
    id: int
    last_name: int | None
    first_name: int | None
    full_name: int | None
    email: int | None
    lms_user_id: int | None


def header_key(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


def header_score(cells: list[str], id_column: str | None) -> int:
    """How many of the cells are known headers."""
    keys = {header_key(cell) for cell in cells}
    return len(keys & {*_MEANINGS, header_key(id_column or "id")})


def find_header(rows: list[Row], id_column: str | None) -> Row | None:
    best = max(rows[:HEADER_ROWS], key=lambda row: header_score(row.cells, id_column), default=None)
    return best if best and header_score(best.cells, id_column) else None


def find_columns(header: Row, body: list[Row], id_column: str | None) -> Columns:
    keys = [header_key(cell) for cell in header.cells]
    filled = [column for column in range(len(keys)) if any(row.at(column) for row in body)]

    def meaning(wanted: str) -> list[int]:
        return [column for column in filled if _MEANINGS.get(keys[column]) == wanted]

    def only(columns: list[int], fix: str = "Delete or rename all but one.") -> int | None:
        if len({tuple(row.at(column) for row in body) for column in columns}) > 1:
            names = " and ".join(f'"{header.cells[column]}"' for column in columns)
            raise InputError(f"Row {header.number} has {names}, which compete. {fix}")
        return columns[0] if columns else None

    def named(*choices: str) -> list[int]:
        found = ([column for column in filled if keys[column] == key] for key in choices)
        return next(filter(None, found), [])

    is_canvas = {"id", "section"} <= set(keys) and bool({"student", "sisloginid"} & set(keys))
    if id_column:
        candidates = named(header_key(id_column))
    elif is_canvas:
        candidates = named("sisloginid", "sisuserid", "id")
    else:
        candidates = named("studentid") or meaning("id") or meaning("email")
    choose = "Name the one that students log in with: --id-column NAME."
    identity = only(candidates, choose)
    if identity is None:
        wanted = f'"{id_column}"' if id_column else "student ids"
        listed = ", ".join(f'"{cell}"' for cell in header.cells[:12] if cell)
        raise InputError(
            f"Row {header.number} has no filled column of {wanted}. Its headers are {listed}."
            + (did_you_mean(id_column or "student_id", header.cells) if id_column else "")
            + ' Head the right one "student_id", or name it: --id-column NAME.'
        )
    last_name, first_name = only(meaning("last_name")), only(meaning("first_name"))
    full_names = [column for column in meaning("full_name") if column != identity]
    if first_name is not None and last_name is None:
        # Beside "First name", a plain "Name" is the family name.
        last_name = only(named("name"))
    has_parts = last_name is not None or first_name is not None
    return Columns(
        header=header,
        id=identity,
        last_name=last_name,
        first_name=first_name,
        full_name=None if has_parts else only(named("sortablename") or full_names),
        email=only(meaning("email")),
        lms_user_id=only(named("id") if is_canvas else meaning("lms_user_id")),
    )

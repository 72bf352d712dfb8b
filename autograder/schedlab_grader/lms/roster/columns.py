"""Finds which column of a roster holds what."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, listed
from schedlab_grader.lms.languages import MOODLE
from schedlab_grader.lms.spreadsheets import Row

FIELDS = ("id", "last_name", "first_name", "full_name", "email", "lms_user_id")
# What people and other systems write, beside Moodle's headers.
_HEADERS = {
    "id": """studentid id studentnumber studentno userid login loginid netid sisloginid sisuserid
        Matrikelnummer 학번 学籍番号 學號 รหัสนักศึกษา""",
    "last_name": "last familyname Familienname Apellido",
    "first_name": "first givenname forename Prénoms",
    "full_name": "student studentname sortablename 성명 氏名 姓名 ชื่อ-นามสกุล ชื่อ-สกุล",
    "email": "email mail studentemail Courriel Correo Correo-electrónico 이메일",
    "lms_user_id": "lmsuserid canvasuserid",
    # Alone it is the whole name. Beside one part of a name, it is the other part.
    "name": "name Nom Nombre Nome Naam Namn Nama Имя Adı 이름 ชื่อ",
}


def header_key(header: str) -> str:
    """Return the header without case, accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())


_MEANINGS = {
    header_key(header): field
    for headers in MOODLE.values()
    for field in FIELDS
    for header in getattr(headers, field, "").split("|")
    if header
} | {header_key(header): field for field, text in _HEADERS.items() for header in text.split()}


@dataclass(frozen=True)
class Columns:
    header: Row
    # By field, for those that a column holds.
    used: dict[str, int]
    is_canvas: bool

    def cell(self, row: Row, field: str) -> str:
        return row.at(self.used.get(field))


def meaning_of(header: str) -> str | None:
    return _MEANINGS.get(header_key(header))


def chosen_headers(columns: Mapping[str, str], id_column: str | None) -> dict[str, str]:
    """Return the header that the user named for each field. "" means that no column holds it."""
    chosen = {"id": id_column} if id_column else {}
    for name, header in columns.items():
        field = {"student_id": "id", "name": "full_name"}.get(name, name)
        if field not in FIELDS:
            raise InputError(f'There is no field "{name}". Choose from {listed(FIELDS, "or")}.')
        if chosen.setdefault(field, header) != header:
            raise InputError(f'{field} is given both "{chosen[field]}" and "{header}". Keep one.')
    return chosen


def _headed(cells: list[str], wanted: str) -> list[int]:
    exact = [at for at, cell in enumerate(cells) if wanted and cell == wanted]
    key = header_key(wanted)
    return exact or [at for at, cell in enumerate(cells) if key and header_key(cell) == key]


def header_score(cells: list[str], chosen: Mapping[str, str]) -> int:
    """Count the cells that are known headers."""
    known = {header_key(cell) for cell in cells} & _MEANINGS.keys()
    return len(known) + sum(bool(_headed(cells, header)) for header in chosen.values())


def find_columns(header: Row, body: list[Row], chosen: Mapping[str, str]) -> Columns:
    keys = [header_key(cell) for cell in header.cells]
    filled = [column for column in range(len(keys)) if any(row.at(column) for row in body)]
    all_headers = ", ".join(f'"{cell}"' for cell in header.cells[:12] if cell)

    def only(columns: list[int], field: str) -> int | None:
        if len({tuple(row.at(column) for row in body) for column in columns}) > 1:
            names = " and ".join(f'"{header.cells[column]}"' for column in columns)
            fix = f"Choose with --column {field}=HEADER."
            if len({header.cells[column] for column in columns}) == 1:
                fix = "Delete or rename all but one."
            elif field == "id":
                fix = "Name the one that students log in with: --id-column NAME."
            raise InputError(f"Row {header.number} has {names}, which compete. {fix}")
        return columns[0] if columns else None

    found: dict[str, int | None] = {}
    for field, wanted in chosen.items():
        if wanted and not _headed(header.cells, wanted):
            raise InputError(
                f'Row {header.number} has no column "{wanted}". Its headers are {all_headers}.'
                + did_you_mean(wanted, header.cells)
            )
        found[field] = only(_headed(header.cells, wanted), field)
    # The ids may also be the email addresses, or the platform's ids.
    taken = {column for field, column in found.items() if field != "id"}

    def meaning(wanted: str) -> list[int]:
        return [at for at in filled if _MEANINGS.get(keys[at]) == wanted and at not in taken]

    def named(*choices: str) -> list[int]:
        matches = ([at for at in filled if keys[at] == key and at not in taken] for key in choices)
        return next(filter(None, matches), [])

    def settle(field: str, candidates: list[int]) -> None:
        if field not in found:
            found[field] = only(candidates, field)

    is_canvas = {"id", "section"} <= set(keys) and bool({"student", "sisloginid"} & set(keys))
    settle("email", meaning("email"))
    settle("lms_user_id", named("id") if is_canvas else meaning("lms_user_id"))
    if is_canvas:
        settle("id", named("sisloginid", "sisuserid", "id"))
    else:
        emails = [] if found["email"] is None else [found["email"]]
        settle("id", named("studentid") or meaning("id") or emails)
    identity = found["id"]
    if identity is None or identity not in filled:
        wanted = f'"{chosen["id"]}"' if chosen.get("id") else "student ids"
        raise InputError(
            f"Row {header.number} has no filled column of {wanted}. Its headers are {all_headers}. "
            'Head the right one "student_id", or name it: --id-column NAME.'
        )
    taken.add(identity)
    for part in ("last_name", "first_name"):
        settle(part, [] if chosen.get("full_name") else meaning(part))
    whole = named("sortablename") or meaning("full_name") or meaning("name")
    if found["last_name"] is not None and found["first_name"] is not None:
        whole = []
    elif found["last_name"] is not None or found["first_name"] is not None:
        whole = meaning("name") or whole
    settle("full_name", whole)
    used = {field: at for field in FIELDS if (at := found[field]) is not None}
    return Columns(header, used, is_canvas)

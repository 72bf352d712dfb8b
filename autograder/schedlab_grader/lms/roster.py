"""Brings a class list into nbgrader's gradebook: all of it, or none."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.lms.roster_columns import (
    Columns,
    chosen_headers,
    find_columns,
    find_header,
    header_score,
)
from schedlab_grader.lms.roster_rows import Entry, other_rows, read_entry
from schedlab_grader.lms.spreadsheets import Row, read_sheets

if TYPE_CHECKING:
    from nbgrader.api import Gradebook, Student

_MOST_SHOWN = 10
# A gradebook has a column for each assignment and each total.
_MOST_COLUMNS_SHOWN = 30
_some = partial(some, most=_MOST_SHOWN)


@dataclass(frozen=True)
class RosterSummary:
    columns: Columns
    added: tuple[str, ...]
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]
    not_listed: tuple[str, ...]
    """In the gradebook but not in the file. They stay, with their marks."""
    skipped_rows: tuple[int, ...]

    @property
    def id_column(self) -> str:
        return self.columns.header.cells[self.columns.id]

    def __str__(self) -> str:
        headers, used = self.columns.header.cells, self.columns.used()
        sources = [
            f'{_field_name(self.columns, field)} from "{headers[at]}"' for field, at in used.items()
        ]
        ignored = [
            f'"{text}"' for at, text in enumerate(headers) if text and at not in used.values()
        ]
        lines = [
            f"{len(self.added)} added, {len(self.updated)} updated, "
            f"{len(self.unchanged)} unchanged.",
            f"Columns used: {', '.join(sources)}.",
            f"Columns ignored: {some(ignored, _MOST_COLUMNS_SHOWN) or 'none'}.",
        ]
        if ignored and not used.keys() & {"last_name", "first_name", "full_name"}:
            lines.append("No names were read. Say where they are, as in --column last_name=HEADER.")
        if self.skipped_rows:
            lines.append(f"Rows that are not students, skipped: {_some(self.skipped_rows)}.")
        if self.not_listed:
            lines.append(f"In the gradebook but not in this file, kept: {_some(self.not_listed)}.")
        return "\n".join(lines)


def _field_name(columns: Columns, field: str) -> str:
    """Beside one part of a name, a whole name gives the other part."""
    if field == "full_name" and columns.last_name is not None:
        return "first_name"
    if field == "full_name" and columns.first_name is not None:
        return "last_name"
    return field


def import_roster(
    gradebook: "Gradebook",
    path: Path,
    *,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RosterSummary:
    """Adds and updates students. It removes nobody, and an empty cell erases nothing."""
    known = {student.id: student for student in gradebook.students}
    try:
        chosen = chosen_headers(columns or {}, id_column)
        sheets = read_sheets(path, partial(header_score, chosen=chosen), encoding)
        header, body = _table(sheets, sheet, chosen)
        found = find_columns(header, body, chosen)
        entries: list[Entry] = []
        problems: dict[int, str] = {}
        skipped = set(other_rows(body, found))
        for row in (row for row in body if row.number not in skipped):
            try:
                entries.append(read_entry(row, found))
            except InputError as error:
                problems[row.number] = str(error)
        _refuse(problems | _clashes(entries, list(known)))
    except InputError as error:
        raise InputError(f"Nothing was imported from {path.name}. {error}") from None

    students: dict[str, dict[str, str]] = {}
    for entry in entries:
        details = students.setdefault(entry.id, {})
        details.update(entry.details)
        student = known.get(entry.id)
        if student and details.get("last_name") == f"{student.first_name} {student.last_name}":
            del details["last_name"]  # The same name in one cell must not undo its split.
    added = tuple(student_id for student_id in students if student_id not in known)
    unchanged = tuple(
        student_id
        for student_id, details in students.items()
        if student_id in known and details.items() <= known[student_id].to_dict().items()
    )
    _write(gradebook, students, known)
    return RosterSummary(
        columns=found,
        added=added,
        updated=tuple(sorted(students.keys() - {*added, *unchanged})),
        unchanged=unchanged,
        not_listed=tuple(sorted(known.keys() - students.keys())),
        skipped_rows=tuple(sorted(skipped)),
    )


def _table(
    sheets: dict[str, list[Row]], sheet: str | None, chosen: Mapping[str, str]
) -> tuple[Row, list[Row]]:
    """The header and the rows below it."""
    if sheet is not None and "" not in sheets:
        if sheet not in sheets:
            raise InputError(f'It has no sheet "{sheet}". Choose from: {_some(sheets)}.')
        sheets = {sheet: sheets[sheet]}
    if not any(sheets.values()):
        raise InputError("It is empty. A roster has a header row, then a row for each student.")
    headers = {name: row for name, rows in sheets.items() if (row := find_header(rows, chosen))}
    if not headers:
        first = next(rows[0] for rows in sheets.values() if rows)
        raise InputError(
            f'No header was found: row {first.number} starts with "{first.cells[0][:40]}". Add a '
            'row such as "student_id,last_name,first_name,email", or name its columns: '
            "--id-column HEADER --column last_name=HEADER."
        )
    if len(headers) > 1:
        names = _some(headers)
        raise InputError(f"Several sheets look like rosters: {names}. Choose with --sheet NAME.")
    [(name, header)] = headers.items()
    body = [row for row in sheets[name] if row.number > header.number]
    if not body:
        raise InputError(f"It has no students below the header in row {header.number}.")
    return header, body


def _clashes(entries: list[Entry], known_ids: list[str]) -> dict[int, str]:
    """Rows that may or may not be the same student as another row, or as one in the gradebook."""
    problems = {}
    listed = {entry.id for entry in entries}
    known = set(known_ids)
    unlisted = {_loosely(student_id): student_id for student_id in known - listed}
    rows_by_id: dict[str, Entry] = {}
    for entry in entries:
        # A file system may ignore case, and would then mix two students' work.
        first = rows_by_id.setdefault(entry.id.casefold(), entry)
        if first.id != entry.id:
            problems[entry.row] = (
                f'"{entry.id}" differs only in case from "{first.id}" in row {first.row}. Keep one.'
            )
        elif any(first.details.get(name, text) != text for name, text in entry.details.items()):
            problems[entry.row] = (
                f'The id "{entry.id}" is also in row {first.row}, with other details. Keep one.'
            )
        elif entry.id not in known and (twin := unlisted.get(_loosely(entry.id))):
            problems[entry.row] = (
                f'"{entry.id}" looks like "{twin}", who is in the gradebook. '
                "Write the id as it is there or, for two students, list both."
            )
    return problems


def _loosely(student_id: str) -> str:
    return student_id.casefold().lstrip("0")


def _refuse(problems: dict[int, str]) -> None:
    if not problems:
        return
    lines = [f"Row {row}: {problems[row]}" for row in sorted(problems)[:_MOST_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"{len(problems) - len(lines)} more rows have problems.")
    raise InputError("\n  ".join(["Fix these rows, then import it again.", *lines]))


def _write(
    gradebook: "Gradebook", students: dict[str, dict[str, str]], known: dict[str, "Student"]
) -> None:
    from nbgrader.api import Student

    # The gradebook's own methods commit after each student.
    try:
        for student_id, details in students.items():
            student = known.get(student_id) or Student(id=student_id)
            for name, text in details.items():
                setattr(student, name, text)
            gradebook.db.add(student)
        gradebook.db.commit()
    except BaseException:
        gradebook.db.rollback()
        raise
    if gradebook.authenticator:
        for student_id in students:
            gradebook.authenticator.add_student_to_course(student_id, gradebook.course_id)

"""Brings a class list into nbgrader's gradebook: all of it, or none."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nbgrader.api import Gradebook, Student

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.lms.roster.columns import Columns, chosen_headers, find_columns, header_score
from schedlab_grader.lms.roster.rows import Entry, other_rows, points_possible, read_entry
from schedlab_grader.lms.spreadsheets import Row, Table, read_table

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
    canvas_points: dict[str, float]
    """By assignment's title. Empty unless the file is a Canvas gradebook."""
    notes: list[str]

    def __str__(self) -> str:
        headers, used = self.columns.header.cells, self.columns.used
        # Beside one part of a name, a whole name gives the other part.
        lacking = {"last_name", "first_name"} - used.keys()
        renamed = {"full_name": lacking.pop()} if len(lacking) == 1 else {}
        sources = [f'{renamed.get(name, name)} from "{headers[at]}"' for name, at in used.items()]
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
        return "\n".join([*lines, *self.notes])


def import_roster(
    gradebook: Gradebook,
    path: Path,
    *,
    id_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RosterSummary:
    """Add and update students. Nobody is removed, and an empty cell erases nothing."""
    known = {student.id: student for student in gradebook.students}
    try:
        chosen = chosen_headers(columns or {}, id_column)
        table = read_table(path, partial(header_score, chosen=chosen), encoding, sheet)
        body = table.body
        found = find_columns(_header(table), body, chosen)
        entries: list[Entry] = []
        problems: dict[int, str] = {}
        skipped = other_rows(body, found)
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
        canvas_points=points_possible(body, found),
        notes=table.notes,
    )


def _header(table: Table) -> Row:
    if not table.rows:
        raise InputError("It is empty. A roster has a header row, then a row for each student.")
    if not table.header:
        first = table.rows[0]
        raise InputError(
            f'No header was found: row {first.number} starts with "{first.cells[0][:40]}". Add a '
            'row such as "student_id,last_name,first_name,email", or name its columns: '
            "--id-column HEADER --column last_name=HEADER."
        )
    if not table.body:
        raise InputError(f"It has no students below the header in row {table.header.number}.")
    return table.header


def _clashes(entries: list[Entry], known_ids: list[str]) -> dict[int, str]:
    """Describe each row that may be the same student as another row, or as a known one."""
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
    gradebook: Gradebook, students: dict[str, dict[str, str]], known: dict[str, Student]
) -> None:
    # The gradebook's own methods commit after each student.
    for student_id, details in students.items():
        student = known.get(student_id) or Student(id=student_id)
        for name, text in details.items():
            setattr(student, name, text)
        gradebook.db.add(student)
    try:
        gradebook.db.commit()
    except BaseException:
        gradebook.db.rollback()
        raise
    if gradebook.authenticator:
        for student_id in students:
            gradebook.authenticator.add_student_to_course(student_id, gradebook.course_id)

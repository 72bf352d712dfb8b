"""Reads `--handed-in`: the times that a download lacks, as ID=TIME or in a file."""

import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.classroom.times import UnreadableTime, parse_time
from schedlab_grader.lms.roster.columns import header_key, meaning_of
from schedlab_grader.lms.roster.rows import cell_text
from schedlab_grader.lms.spreadsheets import read_table


def read_handed_in(
    values: list[str], ids: Collection[str], zone: str | None, encoding: str | None = None
) -> tuple[dict[str, datetime], list[str]]:
    """Return the times in UTC by student, and notes on what had to be assumed."""
    times: dict[str, datetime] = {}
    notes, zone = [], zone or "UTC"
    for value in values:
        try:
            student, equals, text = (part.strip() for part in value.partition("="))
            entries = [("", student, text)]
            if not equals or Path(value).is_file():
                entries, assumed = _in_file(Path(value), ids, encoding)
                notes += assumed
            for row, student, text in entries:
                if student not in ids:
                    guess = did_you_mean(student, ids)
                    raise InputError(f'{row}"{student}" is not on the roster.{guess}')
                where = f"{row}{student}'s time"
                moment = parse_time(text, zone, where=where)
                if _lacks_a_zone(text, zone):
                    moment = parse_time(f"{text} {zone}", zone, where=where)
                    notes.append(f"Times with no zone were read in {zone}. --timezone changes it.")
                if (first := times.setdefault(student, moment)) != moment:
                    raise InputError(f"{where} is both {first} and {moment} UTC. Keep one.")
        except (InputError, OSError) as error:
            raise InputError(f'--handed-in "{value}" cannot be used. {error}') from None
    return times, list(dict.fromkeys(notes))


def _lacks_a_zone(text: str, zone: str) -> bool:
    """Say whether the time has no zone, by seeing if it changes when a place is put after it."""
    try:
        return parse_time(f"{text} Asia/Tokyo", zone) != parse_time(text, zone)
    except UnreadableTime:
        return False


def _in_file(
    path: Path, ids: Collection[str], encoding: str | None
) -> tuple[list[tuple[str, str, str]], list[str]]:
    def score(cells: list[str]) -> int:
        """Rate a row as a header. Ids count too, so a file with none still shows its delimiter."""
        return sum(2 * (meaning_of(cell) == "id") + (cell in ids) for cell in cells)

    if not path.exists():
        raise InputError("It is neither ID=TIME nor a file of ids and times.")
    table = read_table(path, score, encoding)
    headers = table.header.cells if table.header else []
    if who := [at for at, cell in enumerate(headers) if meaning_of(cell) == "id"]:
        rows = [row for row in table.body if row.cells != headers]
        when = [at for at, cell in enumerate(headers) if cell and not meaning_of(cell)]
        if len(when) > 1:
            when = [
                at for at in when if re.search("time|date|handed|subm", header_key(headers[at]))
            ]
    else:
        who, when, rows, headers = [0], [1], table.rows, ["id", "time"]
        if rows and rows[0].at(0) not in ids and not re.search(r"\d", rows[0].at(1)):
            rows = rows[1:]  # A header in other words.
    if len(who) != 1 or len(when) != 1 or not rows:
        raise InputError('It needs one column of ids and one of times, such as "student_id,time".')
    for row in rows:
        if any(row.cells[len(headers) :]):
            raise InputError(f"Row {row.number} has too many cells. Quote a time that has a comma.")
    entries = [(f"Row {r.number}: ", cell_text(r.at(who[0])), r.at(when[0])) for r in rows]
    return entries, table.notes

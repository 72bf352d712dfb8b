"""Moodle's grading worksheet: who each participant is, and when they handed in."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from schedlab.errors import InputError
from schedlab_grader.classroom.times import parse_time
from schedlab_grader.lms.languages import MOODLE
from schedlab_grader.lms.roster_columns import header_key, meaning_of
from schedlab_grader.lms.spreadsheets import HEADER_ROWS, Row, read_sheets
from schedlab_grader.lms.worksheet_times import in_english

_LANGUAGES = {header_key(words.handed_in): key for key, words in MOODLE.items() if words.handed_in}


@dataclass(frozen=True)
class Participant:
    # Their email address, ID number and username, as far as the site shows them.
    identities: list[str]
    handed_in_at: datetime | None


def read_worksheet(
    path: Path, zone: str | None, encoding: str | None = None
) -> dict[str, Participant]:
    """By participant id. `zone` is the one that Moodle shows its times in."""
    if not zone:
        raise InputError(
            "A worksheet's times have no zone. Give the one in your Moodle profile, as in "
            "--timezone Europe/Paris, or set c.Exchange.timezone in nbgrader_config.py."
        )
    parse_time(f"2030-01-15 12:00 {zone}", zone, where=f'With the zone "{zone}", a time')
    try:
        for rows in read_sheets(path, lambda cells: bool(_language(cells)), encoding).values():
            for at, row in enumerate(rows[:HEADER_ROWS]):
                if language := _language(row.cells):
                    return _participants(row, rows[at + 1 :], language, zone)
        raise InputError(
            'It has no column "Last modified (submission)", in a language that schedlab knows. '
            'Switch Moodle to English, and choose "Download grading worksheet" again.'
        )
    except InputError as error:
        raise InputError(f"The worksheet {path.name} cannot be used. {error}") from None


def _language(cells: list[str]) -> str | None:
    return next(filter(None, (_LANGUAGES.get(header_key(cell)) for cell in cells)), None)


def _participants(header: Row, body: list[Row], language: str, zone: str) -> dict[str, Participant]:
    keys, words = [header_key(cell) for cell in header.cells], MOODLE[language]
    if header_key(words.participant) not in keys:
        raise InputError(f'It has no column "{words.participant}". Download it again.')
    who, when = (keys.index(header_key(word)) for word in (words.participant, words.handed_in))
    identities = [
        column
        for column, cell in enumerate(header.cells)
        if column != who and meaning_of(cell) in ("id", "email")
    ]
    participants: dict[str, Participant] = {}
    for row in body:
        number = re.search("[0-9]+$", row.at(who))
        if not number:
            continue  # A note or a repeated header. The import names anyone who has no row.
        if len(row.cells) <= when or any(row.cells[len(keys) :]):
            raise InputError(
                f"Row {row.number} has other cells than the header. Download it again."
            )
        moment = None
        if row.at(when) not in ("", "-", "'-"):
            text = f"{in_english(row.at(when), language)} {zone}"
            moment = parse_time(text, zone, where=f"The time in row {row.number}")
        participant = Participant([row.at(column) for column in identities], moment)
        if participants.setdefault(number[0], participant) != participant:
            raise InputError(f'Row {row.number} has "{row.at(who)}" a second time. Keep one.')
    return participants

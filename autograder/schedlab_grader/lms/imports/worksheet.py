"""Moodle's grading worksheet: who each participant is, and when they handed in."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from schedlab.errors import InputError
from schedlab_grader.classroom.times import parse_time
from schedlab_grader.lms.imports.downloads import Download
from schedlab_grader.lms.languages import MOODLE
from schedlab_grader.lms.people import Participant
from schedlab_grader.lms.roster.columns import header_key, meaning_of
from schedlab_grader.lms.spreadsheets import Row, read_table

_NO_GROUPS = "Group work cannot be imported: put it in a folder for each member's id instead."
_LANGUAGES = {header_key(words.handed_in): key for key, words in MOODLE.items() if words.handed_in}
# Moodle's own words, beside the locale's, and those that only join a date's parts.
_OTHER_WORDS = {
    **{"öğleden önce": "AM", "öğleden sonra": "PM", "오전": "AM", "오후": "PM"},
    **dict.fromkeys(["de", "às"], ""),
}


def read_worksheet(
    path: Path, zone: str | None, encoding: str | None = None
) -> tuple[dict[str, Participant], list[str]]:
    """Return the participants by id, and notes. `zone` is the one that Moodle shows times in."""
    if not zone:
        raise InputError(
            "A worksheet's times have no zone. Give the one in your Moodle profile, as in "
            "--timezone Europe/Paris, or set c.Exchange.timezone in nbgrader_config.py."
        )
    parse_time(f"2030-01-15 12:00 {zone}", zone, where=f'With the zone "{zone}", a time')
    try:
        table = read_table(path, lambda cells: bool(_language(cells)), encoding)
        if table.header and (language := _language(table.header.cells)):
            return _participants(table.header, table.body, language, zone), table.notes
        raise InputError(
            'It has no column "Last modified (submission)", in a language that schedlab knows. '
            'Switch Moodle to English, and choose "Download grading worksheet" again.'
        )
    except InputError as error:
        raise InputError(f"The worksheet {path.name} cannot be used. {error}") from None


def check_worksheet(download: Download, participants: Mapping[str, Participant]) -> None:
    """Refuse a worksheet that does not fit the download, as when its numbers are groups' ids."""
    if not download.platform.has_worksheet:
        raise InputError("It is not Moodle's, so leave out --worksheet.")
    found = [one for one in download.senders if one.key in participants]
    if not found:
        raise InputError(
            f"None of it is in the worksheet. Give this assignment's own. {_NO_GROUPS}"
        )
    # A lone folder may be that of a student whose name has changed, and is only doubted.
    if download.senders[1:] and not any(participants[s.key].is_called(s.name) for s in found):
        raise InputError(
            "No folder has the name that the worksheet gives its number, so it is a download of "
            f"groups, or the worksheet is another assignment's. {_NO_GROUPS}"
        )


def _language(cells: list[str]) -> str | None:
    return next(filter(None, (_LANGUAGES.get(header_key(cell)) for cell in cells)), None)


def _participants(header: Row, body: list[Row], language: str, zone: str) -> dict[str, Participant]:
    keys, words = [header_key(cell) for cell in header.cells], MOODLE[language]
    if header_key(words.participant) not in keys:
        raise InputError(f'It has no column "{words.participant}". Download it again.')
    if "group" in keys:
        raise InputError(f'Its column "Group" shows that students hand in as groups. {_NO_GROUPS}')
    name = next(
        (at for at, cell in enumerate(header.cells) if meaning_of(cell) == "full_name"), None
    )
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
            text = f"{_in_english(row.at(when), language)} {zone}"
            moment = parse_time(text, zone, where=f"The time in row {row.number}")
        alias = row.at(who)[: number.start()].strip()
        participant = Participant(list(map(row.at, identities)), moment, row.at(name), alias)
        if participants.setdefault(number[0], participant) != participant:
            raise InputError(f'Row {row.number} has "{row.at(who)}" a second time. Keep one.')
    return participants


@cache
def _english_words(language: str) -> dict[str, str]:
    from babel import Locale

    locale, english = Locale.parse(language), Locale("en")
    words = {locale.day_periods["format"]["abbreviated"][key]: key.upper() for key in ("am", "pm")}
    for context in ("format", "stand-alone"):
        words |= dict.fromkeys(locale.days[context]["wide"].values(), "")
        for number, month in locale.months[context]["wide"].items():
            words[month] = english.months["format"]["wide"][number]
    return {word.lower(): meaning for word, meaning in words.items()} | _OTHER_WORDS


def _in_english(text: str, language: str) -> str:
    """Translate a time. An unknown word stays, so that the time is refused and not misread."""
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(r"(\d{4})年 ?(\d+)月 ?(\d+)日", r"\1-\2-\3 ", text)
    words = _english_words(language)
    known = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    text = re.sub(
        rf"(?<!\w)(?:{known})(?!\w)",
        lambda word: words.get(word[0].lower(), word[0]),
        text,
        flags=re.IGNORECASE,
    )
    # Ukrainian writes 17:05 PM.
    text = re.sub(r"\b((?:1[3-9]|2\d):\d\d) PM", r"\1", text)
    return re.sub(r"[,،]|\(\w*\)|(?<=\d)\.(?= )", " ", text)

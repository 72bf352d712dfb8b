"""Reads a time as people and programs write it, or refuses it. Nothing is guessed.

dateutil does the parsing. Left to itself it fills in missing parts from today's date, reads
01/02/2026 as January, reverses the sign of GMT+2, and ignores a zone that it does not know.
"""

import math
import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from dateutil import parser, tz

from schedlab.decoding import decode
from schedlab.errors import InputError

TIMESTAMP_FILE = "timestamp.txt"
_LONGEST = 200
_EXAMPLE = "2030-01-31 17:05:00 +0530"

# Hours east of UTC. Left out are those that several places use, such as IST, CST, PST and BST.
_ABBREVIATIONS = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3},
    **{"PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
}
_PLACE = re.compile(r"[\[(]?\b([A-Za-z]{2,}/[A-Za-z][\w+/-]*)[\])]?")
# Spellings that dateutil misreads or refuses, each with one that it reads rightly.
_RESPELLINGS = [
    ("−", "-"),
    (r"(?i)(?<![a-z])([ap])\. ?m\b\.?", r"\1m"),
    (r"(?i)(?<![\d.:])(\d\d?)\.(\d\d) ?([ap]m)", r"\1:\2 \3"),
    (r"\(((?:UTC|GMT)[+-][\d:]+)\)", r"\1"),
    (r"(?i)(?<![a-z])(?:UTC?|GMT) ?([+-]) ?(?=\d)", r" \1"),
    (r"\butc\b|\bgmt\b", "UTC"),
    # A zone's name after its offset, as JavaScript and Go print it.
    (r"(:\d.*[+-]\d\d:?\d\d) (?:\(.*\)|(?!UTC|GMT)[A-Z]{3,5})$", r"\1"),
    (r"(\+00:?00) (?:UTC|GMT)$", r"\1"),
    # From the name of a file, where colons are not allowed.
    (r"^(\d{4}-\d\d-\d\d)[-_ T](\d\d)[-.](\d\d)[-.](\d\d)\b", r"\1 \2:\3:\4"),
]
_TIME_OF_DAY = re.compile(r"(?i)(?<![\d+:])(?<! -)(\d\d?[:h]\d\d|\d\d? ?[ap]m)|\dT\d{4}|^\d{14}")
_YEAR_FIRST = re.compile(r"(?<![\d+-])\d{4}[-/. ]\d\d?[-/. ]\d|^\d{8}")


class UnreadableTime(InputError, ValueError):
    """A time that cannot be read. It is also a ValueError, which nbgrader expects."""


class _Unclear(Exception):
    """The end of a sentence that begins with the time as it was written."""


def parse_time(text: str, home_zone: str = "UTC", *, where: str = "The time") -> datetime:
    """Return the time in UTC and without a zone, as the gradebook holds times.

    A time with no zone is in UTC. `home_zone` says what an ambiguous abbreviation stands for.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split()).strip("\"'")
    if not text:
        raise UnreadableTime(f'{where} is empty. Write a time such as "{_EXAMPLE}".')
    try:
        return _parse(text, home_zone).astimezone(UTC).replace(tzinfo=None)
    except _Unclear as error:
        fault = str(error)
    except (ValueError, ArithmeticError):
        fault = "is not a date and time"
    shown = "".join(filter(str.isprintable, text[:80]))
    raise UnreadableTime(f'{where} reads "{shown}", which {fault}. Write it like "{_EXAMPLE}".')


def time_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def duration_text(seconds: float) -> str:
    """Word a duration in its two largest units, such as "2 d 3 h"."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    amounts = {"d": days, "h": hours, "min": minutes, "s": rest}
    return " ".join([f"{amount} {unit}" for unit, amount in amounts.items() if amount][:2])


def timestamp_text(folder: Path) -> str | None:
    path = folder / TIMESTAMP_FILE
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            data = file.read(4 * _LONGEST)
    except OSError as error:
        raise UnreadableTime(f"Cannot read {path}: {error.strerror}.") from error
    return decode(data).text


def read_timestamp(folder: Path, root: Path, home_zone: str) -> datetime | None:
    """Return when the submission in `folder` was handed in, or None if it does not say."""
    text, path = timestamp_text(folder), folder / TIMESTAMP_FILE
    shown = path.relative_to(root) if path.is_relative_to(root) else path
    return None if text is None else parse_time(text, home_zone, where=str(shown))


def _parse(text: str, home_zone: str) -> datetime:
    if len(text) > _LONGEST:
        raise _Unclear("is too long for a time")
    if re.fullmatch(r"@?1\d{9}(\.\d+)?", text):  # As `date +%s` prints it.
        return datetime.fromtimestamp(float(text.removeprefix("@")), UTC)
    place = _PLACE.search(text)
    text = _PLACE.sub("", text, 1).strip()
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    clock, abbreviation, offset = _parts(text)
    if offset is not None:
        return clock.replace(tzinfo=_fixed(offset))
    zone = _zone(place[1]) if place else None
    if abbreviation:
        return _abbreviated(clock, abbreviation, zone or tz.gettz(home_zone))
    moment = clock.replace(tzinfo=zone or UTC)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise _Unclear("falls in the hour when that zone's clocks change, so it needs an offset")
    return moment


def _parts(text: str) -> tuple[datetime, str | None, int | None]:
    """Return the clock time, and the zone's abbreviation and offset if the text has them."""
    zones: list[tuple[str | None, int | None]] = []
    # Whatever the text leaves out comes from the default, and so differs between the two.
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 20)
    clock, other = (
        parser.parse(text, default=default, tzinfos=lambda *zone: zones.append(zone))
        for default in defaults
    )
    if clock != other or f"{clock.year:04}" not in text:
        raise _Unclear("lacks a day, a month or a year of four digits")
    if not _TIME_OF_DAY.search(text):
        raise _Unclear("has no time of day")
    if not _YEAR_FIRST.search(text):
        swapped = parser.parse(text, dayfirst=True, ignoretz=True)
        if swapped != clock:
            raise _Unclear(f"could be in {clock:%B} or in {swapped:%B}")
    if re.search(r":\d.*[A-Z]{3}[+-]\d|:\d\d.* [+-]\d[\d:]* [+-]\d", text):
        raise _Unclear("gives its zone in two ways")
    return clock, *zones[0]


def _fixed(seconds: float) -> tzinfo:
    if seconds % 900 or not -12 <= seconds / 3600 <= 14:
        raise _Unclear("has an offset that no zone has")
    return timezone(timedelta(seconds=seconds))


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise _Unclear(f"has the unknown zone {name}") from None


def _abbreviated(clock: datetime, abbreviation: str, likely_zone: tzinfo | None) -> datetime:
    for fold in (0, 1):
        moment = clock.replace(tzinfo=likely_zone, fold=fold)
        if moment.tzname() == abbreviation:
            return moment
    if abbreviation not in _ABBREVIATIONS:
        raise _Unclear(
            f"needs an offset, because {abbreviation} does not name one zone (or set "
            'c.Exchange.timezone to the zone that it stands for, such as "Asia/Kolkata")'
        )
    return clock.replace(tzinfo=_fixed(_ABBREVIATIONS[abbreviation] * 3600))

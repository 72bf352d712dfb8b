from datetime import datetime

import pytest

from schedlab_grader.classroom.times import (
    UnreadableTime,
    duration_text,
    parse_time,
    read_timestamp,
)

MOMENT = datetime(2026, 12, 2, 16, 30)
SPELLINGS = """\
2026-12-02 16:30:00.000000 UTC
2026-12-02 16:30:00
2026-12-02 16:30 utc
2026-12-02T16:30:00Z
2026-12-02t16:30:00z
2026-12-02 22:00:00 +0530
2026-12-02 22:00:00 +05:30
2026-12-02T22:00:00.000+05:30
2026-12-02T22:00:00,000+0530
2026-12-02 08:30:00 -0800
2026-12-02 08:30:00 -08
2026-12-02 08:30:00 −08:00
2026-12-02T08:30-08:00
2026-12-02T22:00 +0530
2026-12-03 05:30:00 +1300
2026-12-02 18:30:00 GMT+2
2026-12-02 18:30:00 UTC +2
2026-12-02 18:30:00 (UTC+02:00)
2026-12-02 13:30:00 GMT-3
2026-12-02 22:00:00 UTC+5:30
2026-12-02 22:00:00 Asia/Kolkata
2026-12-02 11:30 AM America/New_York
2026-12-02 13:30 America/Argentina/Buenos_Aires
2026-12-02T17:30:00+01:00[Europe/Paris]
2026-12-02 11:30:00 EST
2026-12-02 17:30:00 CET
2026-12-02 22:00:00 +0530 IST
2026-12-02 16:30:00 +0000 UTC
2026-12-02 4:30 PM
2 Dec 2026 4.30pm
2026-12-02 4:30\u202fp.m. GMT
2026/12/02 16:30
2026-12-02-16-30-00
20261202T163000Z
20261202163000
Wed, 02 Dec 2026 22:00:00 +0530
Wed, 2 Dec 2026 08:30:00 -0800 (PST)
Wed, 02 Dec 2026 16:30:00 GMT
Wed Dec  2 16:30:00 UTC 2026
Wed Dec  2 04:30:00 PM UTC 2026
Wed Dec  2 13:30:00 -03 2026
Thu Dec  3 01:30:00 JST 2026
Wed Dec 2 22:00:00 2026 +0530
Wed Dec 02 2026 22:00:00 GMT+0530 (India Standard Time)
Wednesday, 2 December 2026, 4:30 PM
December 2nd, 2026 at 10pm +0530
2-Dec-2026 16:30
"2026-12-02 16:30:00"
1796229000""".splitlines()


@pytest.mark.parametrize("text", SPELLINGS)
def test_each_spelling_means_the_same_time(text):
    assert parse_time(text) == MOMENT


@pytest.mark.parametrize(
    ("text", "zone", "moment"),
    [
        ("2026-12-02 16:30:00.250000 UTC", "UTC", MOMENT.replace(microsecond=250000)),
        ("25/12/2026 16:30", "UTC", MOMENT.replace(day=25)),
        ("12/25/2026 4:30 PM", "UTC", MOMENT.replace(day=25)),
        ("2026-12-02 12:30 AM", "UTC", MOMENT.replace(hour=0)),
        ("2026-07-02 18:30 Europe/Paris", "UTC", MOMENT.replace(month=7)),
        ("2026-12-02 22:00:00.000000 IST", "Asia/Kolkata", MOMENT),
        ("2026-12-02 08:30:00 PST", "America/Los_Angeles", MOMENT),
        ("2026-11-01 01:30:00 CST", "America/Chicago", datetime(2026, 11, 1, 7, 30)),
        ("2026-12-02 16:30:00", "Asia/Kolkata", MOMENT),
    ],
)
def test_other_times(text, zone, moment):
    assert parse_time(text, zone) == moment


REFUSED = {
    "2026-12-02 10:00:00 IST": "IST does not name one zone",
    "2026-12-02 10:00:00 CST": "CST does not name one zone",
    "Wed Dec  2 10:00:00 PST 2026": "PST does not name one zone",
    "01/02/2026 10:00": "could be in January or in February",
    "10:00 1.2.2026 +0100": "could be in January or in February",
    "2026-12-02": "has no time of day",
    "2026-12-02 -0800": "has no time of day",
    "2026-12-02 -08:00": "has no time of day",
    "10:00": "lacks a day",
    "Dec 2 10:00": "lacks a day",
    "Friday December 2026 10:00": "lacks a day",
    "25/12/26 10:00": "a year of four digits",
    "2026-12-02 10:00 Mars/Olympus": "unknown zone Mars/Olympus",
    "2026-12-02 10:00 +2500": "an offset that no zone has",
    "2026-12-02 10:00 CET+1": "gives its zone in two ways",
    "2026-12-02 10:00 +0530 +0100": "gives its zone in two ways",
    "2026-10-25 02:30 Europe/Paris": "clocks change",
    "2026-03-29 02:30 Europe/Paris": "clocks change",
    "2026-02-30 10:00": "is not a date and time",
    "2026-12-02 10:00 2026-12-03 11:00": "is not a date and time",
    "yesterday": "is not a date and time",
}


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_unclear_is_refused_by_name(text):
    with pytest.raises(UnreadableTime) as refusal:
        parse_time(text)
    for part in (f'"{" ".join(text.split())}"', REFUSED[text], "Write it like"):
        assert part in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_a_file_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "timestamp.txt").write_bytes("2026-12-02\xa022:00:00 +0530\r\n".encode(encoding))
    assert read_timestamp(tmp_path, tmp_path, "UTC") == MOMENT


def test_no_file_is_no_time_and_an_empty_one_is_refused(tmp_path):
    assert read_timestamp(tmp_path, tmp_path, "UTC") is None
    (tmp_path / "timestamp.txt").write_text("")
    with pytest.raises(UnreadableTime, match=f"^{tmp_path.name}/timestamp.txt is empty"):
        read_timestamp(tmp_path, tmp_path.parent, "UTC")


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.2, "1 s"), (3600, "1 h"), (3725, "1 h 2 min"), (95400, "1 d 2 h")]
)
def test_durations(seconds, text):
    assert duration_text(seconds) == text

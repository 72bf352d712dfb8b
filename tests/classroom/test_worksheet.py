from datetime import datetime

import pytest

from schedlab.errors import InputError
from schedlab_grader.lms.imports.worksheet import read_worksheet
from schedlab_grader.lms.languages import MOODLE
from schedlab_grader.lms.people import Participant


@pytest.fixture
def read(tmp_path):
    def run(time, language="en", zone="Europe/Paris", more=""):
        words, path = MOODLE[language], tmp_path / "Grades.csv"
        header = ";".join([words.participant, words.email.split("|")[0], words.handed_in])
        path.write_text(f"{header}\nTeilnehmer/in12;a@example.edu;{time}\n{more}")
        return read_worksheet(path, zone)[0]

    return run


@pytest.mark.parametrize(
    ("language", "time"),
    [
        ("en", "Tuesday, 5 March 2030, 5:07 PM"),
        ("en", "2030-03-05 17:07:00"),
        ("ar", "الثلاثاء، ٥ مارس ٢٠٣٠، ٥:٠٧ م"),
        ("ca", "dimarts, 5 de març 2030, 17:07"),
        ("de", "Dienstag, 5. März 2030, 17:07"),
        ("de", "Tuesday, 5. March 2030, 17:07"),
        ("es", "martes, 5 de marzo de 2030, 17:07"),
        ("fr", "mardi 5 mars 2030, 17:07"),
        ("it", "martedì, 5 marzo 2030, 17:07"),
        ("ja", "2030年 03月 5日(火曜日) 17:07"),
        ("ko", "화요일, 5 3월 2030, 5:07 오후"),
        ("ko", "화요일, 5 3월 2030, 5:07 PM"),
        ("nl", "dinsdag, 5 maart 2030, 17:07"),
        ("pt", "terça-feira, 5 de março de 2030 às 17:07"),
        ("ru", "вторник, 5 марта 2030, 17:07"),
        ("sv", "tisdag, 5 mars 2030, 17:07"),
        ("tr", "Salı, 5 Mart 2030, 5:07 Öğleden Sonra"),
        ("uk", "вівторок 5 березня 2030 17:07 PM"),
        ("zh", "2030年03月5日 星期二 17:07"),
    ],
)
def test_times_as_each_language_writes_them(language, time, read):
    assert read(time, language) == {
        "12": Participant(["a@example.edu"], datetime(2030, 3, 5, 16, 7), alias="Teilnehmer/in")
    }


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ("05/03/2030 17:07", {}, "row 2 .* could be in May or in March"),
        ("Sunday, 27 October 2030, 2:30 AM", {}, "row 2 .* clocks change"),
        ("Dienstag, 5. Lenz 2030, 17:07", {"language": "de"}, "row 2 .* not a date"),
        ("-", {"zone": "Europe/Parris"}, "unknown zone"),
        ("-", {"more": "Participant 12;b@example.edu;-"}, "Row 3 .* a second time"),
        ("-", {"more": "Participant 13;b@example.edu"}, "Row 3 has other cells"),
        ("-", {"language": "th"}, "Switch Moodle to English"),
    ],
)
def test_nothing_is_guessed(time, options, message, read):
    with pytest.raises(InputError, match=message):
        read(time, **options)

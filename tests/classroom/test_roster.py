import zipfile
from datetime import date

import openpyxl
import pytest
from sqlalchemy import text
from sqlalchemy.exc import DatabaseError

from schedlab.errors import InputError
from schedlab_grader.lms.languages import MOODLE
from schedlab_grader.lms.roster.columns import meaning_of
from schedlab_grader.lms.roster.importing import import_roster

ROSTER = 'student_id,last_name,first_name\n007,"Doe, Jr.",José\nab12,Müller,Zoë\n'
STUDENTS = {"007": ("Doe, Jr.", "José"), "ab12": ("Müller", "Zoë")}
SEMICOLONS = "student_id;last_name;first_name\n007;Doe, Jr.;José\nab12;Müller;Zoë\n"
TABS = SEMICOLONS.replace(";", "\t")
ASIAN = "id,last_name,first_name\n1,김,민준\n2,ศรีสุข,สมชาย\n"


@pytest.fixture
def load(gradebook, tmp_path):
    def run(content, **options):
        path = tmp_path / "roster"
        if isinstance(content, openpyxl.Workbook):
            content.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_roster(gradebook, path, **options)

    return run


def names(gradebook):
    return {s.id: (s.last_name, s.first_name) for s in gradebook.students}


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


SAME_ROSTER = {
    "clean": ROSTER,
    "semicolons": SEMICOLONS,
    "tabs": TABS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "bom and crlf": ROSTER.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": ROSTER.replace("\n", "\r"),
    "utf-16": TABS.encode("utf-16"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "decomposed accents": ROSTER.replace("é", "e\u0301"),
    "header spelling": ROSTER.replace("student_id,last_name", " Student\xa0ID ,SURNAME"),
    "title and empty rows": "Class list, spring\n\n" + SEMICOLONS.replace("\n", "\n;;\n"),
    "zeros kept by a formula": SEMICOLONS.replace("007", '="007"'),
    "zeros kept by an apostrophe": ROSTER.replace("007", "'007"),
    "pasted twice": ROSTER + ROSTER,
    "a total": ROSTER + "Total,2\n",
    "one name column": 'ID,Name\n007,"Doe, Jr., José"\nab12,"Müller, Zoë"\n',
}


@pytest.mark.parametrize("case", SAME_ROSTER)
def test_reads_a_roster_however_it_was_saved(case, load, gradebook):
    load(SAME_ROSTER[case])
    assert names(gradebook) == STUDENTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_korean_and_thai_names(encoding, load, gradebook):
    load(ASIAN.encode(encoding))
    assert names(gradebook) == {"1": ("김", "민준"), "2": ("ศรีสุข", "สมชาย")}


LEGACY_NAMES = {
    "cp949": "민준 김",
    "cp874": "สมชาย",
    "mac-roman": "José",
    "cp1250": """Wałęsa Łukasz Dvořák Jiří Němec Černý Kamiński Wiśniewski Petrović Gergő Mureş
        Szőke Szűcs Lőrinc Kučera Vlček Kovač Kovář Přibyl Vaněk Růžička Dębski Toruń Đorđe Mihăilă
        Ioniţă Ďuriš Kaňka""",
    "cp1257": "Jānis Pēteris Līga Ozoliņš Miķelis Eglė Kęstutis Rūta Šarūnas Ģirts Kļava",
    "cp1251": "Иван Ян",
    "cp1253": "Νίκος",
    "cp1254": "Yılmaz Ayşe Şahin Erdoğan İbrahim Aydın Barış Yiğit Işık",
    "shift-jis": "田中 山田 鈴木 さくら",
    "gbk": "李 王伟",
}
WESTERN_NAMES = """José Müller Peña O'Brien O’Brien Núñez Ibáñez Conceição João Guimarães Simões Mª
    Gómez·Ruiz Niccolò Jääskeläinen Søren Bjørn Weiß Eugène Ève Lebœuf Noël Šimon Ó-Súilleabháin
    Geneviève Rivière Marcel·la Iñaki Zoë Åsa Özil García François Jérôme Hélène Adrià"""
# In Windows-1252 these have the bytes of likely Turkish, Hungarian, Czech or Baltic spellings.
AMBIGUOUS_NAMES = "Ærø Þórður Guðný Hafþór Tõnu Marquès Catrìona Tânia Benoît"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_real_names_are_not_taken_for_garbled_ones(encoding, load, gradebook):
    real = WESTERN_NAMES.split()
    if encoding == "utf-8":
        real += ["Nguyễn", *AMBIGUOUS_NAMES.split(), *" ".join(LEGACY_NAMES.values()).split()]
    load("".join(["id,name\n", *(f"{n},{name}\n" for n, name in enumerate(real))]).encode(encoding))
    assert names(gradebook) == {str(n): (name, None) for n, name in enumerate(real)}


def test_utf_16_without_a_byte_order_mark_must_be_named(load, gradebook):
    with pytest.raises(InputError, match="--encoding"):
        load(TABS.encode("utf-16-be"))
    load(TABS.encode("utf-16-be"), encoding="utf-16-be")
    assert names(gradebook) == STUDENTS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        (name, encoding)
        for encoding, some in [*LEGACY_NAMES.items(), ("cp1252", AMBIGUOUS_NAMES)]
        for name in some.split()
    ],
)
def test_another_legacy_encoding_must_be_named(name, encoding, load, gradebook):
    data = f"id,first_name\n1,{name}\n".encode(encoding)
    with pytest.raises(InputError, match=r"Row 2 .*--encoding"):
        load(data)
    load(data, encoding=encoding)
    assert names(gradebook) == {"1": (None, name)}


def test_an_ambiguous_name_is_shown_in_each_reading(load, gradebook):
    with pytest.raises(InputError, match=r"Row 3 .*'Szõke' in cp1252.*'Szőke' in cp1250"):
        load("id,last_name\na,Péter\nb,Szőke\n".encode("cp1250"))
    assert names(gradebook) == {}


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-8", "UTF-8")])
def test_an_assumed_encoding_is_named(encoding, name, load):
    assert f"was read as {name}." in str(load(ROSTER.encode(encoding)))
    assert "was read as" not in str(load(ROSTER.encode(encoding), encoding=encoding))


def test_xlsx_ids_read_as_they_are_shown(load, gradebook):
    book = workbook(["Spring"], [], ["ID", "Last name"], [42, "Ng"], [1234567.0, "김"], ["09", "O"])
    book.active["A4"].number_format = "00000"
    book.create_sheet("Notes").append(["Room 4"])
    load(book)
    assert names(gradebook) == {"00042": ("Ng", None), "1234567": ("김", None), "09": ("O", None)}


def test_two_roster_sheets_need_a_choice(load, gradebook):
    book = workbook(["id"], ["ann"])
    other = book.create_sheet("Group B")
    other.append(["id"])
    other.append(["bob"])
    with pytest.raises(InputError, match=r"Sheet, Group B.*--sheet"):
        load(book)
    load(book, sheet="Group B")
    assert set(names(gradebook)) == {"bob"}


def test_canvas_gradebook(load, gradebook):
    summary = load(
        "Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (77)\n"
        ",,,,,Manual Posting\n"
        "    Points Possible,,,,,10.00\n"
        '"Doe, Jane",4711,00123,jdoe,A,9\n'
        '"Student, Test",4712,,8f1c0e,A,\n'
    )
    assert names(gradebook) == {"jdoe": ("Doe", "Jane")}
    assert gradebook.find_student("jdoe").lms_user_id == "4711"
    assert 'id from "SIS Login ID"' in str(summary)
    assert (summary.canvas_points, summary.skipped_rows) == ({"Lab 1": 10}, (2, 3, 5))


@pytest.mark.parametrize(("id_number", "expected"), [("0042", "0042"), ("", "jd@example.edu")])
def test_moodle_gradebook(id_number, expected, load, gradebook):
    load(
        '"First name","Last name","ID number",Institution,"Email address","Course total (Real)"\n'
        f"Jane,Doe,{id_number},,jd@example.edu,-\n"
    )
    assert names(gradebook) == {expected: ("Doe", "Jane")}
    assert gradebook.find_student(expected).email == "jd@example.edu"


CANVAS = "LastName,FirstName,ID,SIS User ID,SIS Login ID,Section,Lab 1 (77)\n"


@pytest.mark.parametrize(
    "notice", ["Manual Posting (scores hidden from instructors)", "Muted", "En sourdine"]
)
def test_the_rows_that_canvas_adds_in_any_language(notice, load, gradebook):
    summary = load(
        f"{CANVAS},,,,,,{notice}\n    Points Possible,,,,,,10\n"
        f"Doe,Jane,4711,,jdoe,A,EX\ntest,Étudiant,4712,,{'0f' * 20},A,\n"
    )
    assert names(gradebook) == {"jdoe": ("Doe", "Jane")}
    assert summary.skipped_rows == (2, 3, 5)


def test_a_canvas_gradebook_that_went_through_a_spreadsheet(load, gradebook):
    roster = "Lab 1,Section,SIS Login ID,ID,Student\n10,,,,Points Possible\n9,A,jdoe,4711,Doe\n"
    with pytest.raises(InputError, match=r'Row 3: .*"4711.0" as a number'):
        load(roster.replace("4711", "4711.0"))
    load(roster)
    assert names(gradebook) == {"jdoe": ("Doe", None)}


def test_logins_that_are_all_digests_are_not_test_students(load, gradebook):
    load(f"{CANVAS}Doe,Jane,1,,{'0f' * 20},A,\nRoe,Jim,2,,{'1e' * 20},A,\n")
    assert len(gradebook.students) == 2


@pytest.mark.parametrize(
    "header",
    [
        "Vorname,Nachname,ID-Nummer,E-Mail-Adresse",
        "Prénom,Nom de famille,Numéro d’identification,Adresse de courriel",
        "PRENOM,Nom,Nom d'utilisateur,Courriel",
        "Nom,Cognoms,Número ID,Adreça electrònica",
        "Nombre,Apellido(s),Número de ID,Dirección de correo",
        "Nome,Cognome,Codice identificativo,Indirizzo email",
        "이름,성,id 번호,이메일 주소",
        "ชื่อ,นามสกุล,หมายเลข ID,อีเมล",
        "名,姓,IDナンバ,メールアドレス",
        "名,姓,学号,电子邮件地址",
        "Имя,Фамилия,Индивидуальный номер,Адрес электронной почты",
        "الاسم الأول,الاسم الأخير,رقم المُعرَّف,عنوان البريد الإلكتروني",
        "Name,Surname,Student ID,Email",
        "Student name,Family name,Student ID,Email",
        "First name,Name,Student ID,Email",
    ],
)
def test_headers_in_many_languages(header, load, gradebook):
    load(f"{header}\nAnn,Ng,601,ann@example.edu\n")
    assert names(gradebook) == {"601": ("Ng", "Ann")}
    assert gradebook.find_student("601").email == "ann@example.edu"


def test_no_header_has_two_meanings():
    for headers in MOODLE.values():
        for field in ("first_name", "last_name", "id", "email", "full_name"):
            for header in filter(None, getattr(headers, field).split("|")):
                assert meaning_of(header) == field or (
                    field.endswith("name") and meaning_of(header) == "name"
                ), header


def test_a_whole_name_beside_one_part_gives_the_other(load, gradebook):
    summary = load('id,Name,Surname\na,Ann May Ng,Ng\nb,"Li, Bob",Li\nc,Li,Li\nd,Cher,\n')
    assert names(gradebook) == {
        "a": ("Ng", "Ann May"),
        "b": ("Li", "Bob"),
        "c": ("Li", "Li"),
        "d": ("Cher", None),
    }
    assert 'first_name from "Name"' in str(summary)


@pytest.mark.parametrize(
    ("roster", "students"),
    [
        ("id,last,first\nsum,Su,Ming\ncount,Coun,Tom\nmuted,Ted,Mu\nTotal,3,\n", "sum count muted"),
        ("id,last,first\nSUM,Su,Ming\ncount,,\ntotal,2,\n", "SUM count"),
        ("id\nsum\nmuted\nann\nTotal\n", "sum muted ann"),
        ("last,first,id\nSum,Ann,a\nMuted,Bo,b\nTotal,2,\n", "a b"),
        ("first,last,id\nSum,,601\nAnn,Ng,602\nTotal,,1203\n", "601 602"),
    ],
)
def test_a_login_or_a_name_may_look_like_a_total(roster, students, load, gradebook):
    load(roster)
    assert set(names(gradebook)) == set(students.split())


def test_any_header_can_be_mapped_and_the_summary_says_what_was_read(course, tmp_path):
    path = tmp_path / "class.csv"
    path.write_text("Kurssi\n#;Sukunimi;Etunimi;Name;Mail;\x1b[2JRyhmä\n7;Ng;Ann;x;none yet;A\n")
    said = course.call("roster", str(path), "--id-column", "#", "--column=email=").stdout
    assert 'Columns used: id from "#", full_name from "Name".' in said
    assert 'Columns ignored: "Sukunimi", "Etunimi", "Mail", "[2JRyhmä".' in said

    columns = "id=#", "last_name=sukunimi", "first_name=Etunimi", "email="
    said = course.call("roster", str(path), *(f"--column={pair}" for pair in columns)).stdout
    assert 'last_name from "Sukunimi", first_name from "Etunimi".' in said
    with course.gradebook() as gradebook:
        assert names(gradebook) == {"7": ("Ng", "Ann")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"surname": "x"}}, 'no field "surname"'),
        ({"columns": {"last_name": "last_nme"}}, 'no column "last_nme".*mean "last_name"'),
        ({"columns": {"id": "last_name"}, "id_column": "first_name"}, "id is given both"),
    ],
)
def test_a_wrong_mapping_is_refused(options, message, load):
    with pytest.raises(InputError, match=message):
        load(ROSTER, **options)


def test_two_id_columns_need_a_choice(load, gradebook):
    roster = "Username,ID number\njdoe,0042\n"
    with pytest.raises(InputError, match=r'"Username" and "ID number".*--id-column'):
        load(roster)
    load(roster, id_column="username")
    assert set(names(gradebook)) == {"jdoe"}


def test_any_header_can_be_named_as_the_id(load, gradebook):
    load("학번;비고\n0042;x\n", id_column="학번")
    assert set(names(gradebook)) == {"0042"}


def test_a_whole_name_is_not_split_by_guesswork(load, gradebook):
    load(ROSTER)
    load("id,name\nab12,Zoë Müller\nnew,Kim Min Jun\n")
    assert names(gradebook) == STUDENTS | {"new": ("Kim Min Jun", None)}


def test_a_second_import_erases_nothing(load, gradebook):
    load(ROSTER + "gone,Left,Early\n")
    summary = load("id,last_name,first_name\n007,,\nab12,Meier,\nnew,N,N\n")
    assert names(gradebook) == {
        "007": ("Doe, Jr.", "José"),
        "ab12": ("Meier", "Zoë"),
        "gone": ("Left", "Early"),
        "new": ("N", "N"),
    }
    assert str(summary).startswith("1 added, 1 updated, 1 unchanged.")
    assert summary.not_listed == ("gone",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",Doe,Jane", '"student_id" is empty'),
        ("x,Doe, Jr.,Jane", "more cells than headers"),
        ("007,Other,Name", "also in row 2"),
        ("AB12,Müller,Zoë", "differs only in case"),
        ("1.23457E+11,Doe,Jane", "as a number"),
        ("123.0,Doe,Jane", "as a number"),
        ("x,??,???", "garbled"),
        ("x,Doe,JosÃ©", "garbled"),
        ("x,Wa³êsa,Lech", "garbled"),
        ('x,"Doe,Jane\ny,Roe,Jim', "not closed"),
        ('x,"Doe,Jane\ny,Roe",Jim', "stray quote"),
        (f"x,{'a' * 129},Jane", "over 128"),
        *(
            (f"{unsafe},Doe,Jane", "cannot name a folder")
            for unsafe in ["..", "../x", "a/b", "a\\b", "a+b", "a*", "a b", "-rf", "NUL", "=1"]
        ),
    ],
)
def test_one_bad_row_imports_nothing(row, message, load, gradebook):
    with pytest.raises(InputError, match=f"Row 4.*{message}"):
        load(f"{ROSTER}{row}\n")
    assert names(gradebook) == {}


def test_every_bad_row_is_named_as_a_spreadsheet_numbers_it(load):
    with pytest.raises(InputError, match=r"Row 4: .*empty.*\n  Row 6: .*not an email"):
        load("Title\n\nid,email\n,a@example.edu\n\nb,Jane\n")


def test_lost_leading_zeros_do_not_make_a_second_student(load, gradebook):
    load(ROSTER)
    with pytest.raises(InputError, match='Row 2: "7" looks like "007"'):
        load(ROSTER.replace("007", "7"))
    assert names(gradebook) == STUDENTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "It is empty"),
        (b"id,name\n", "no students"),
        (b"007,Doe,Jane\n", "No header"),
        (b"last_name,first_name\nDoe,Jane\n", "no filled column of student ids"),
        (b"\xd0\xcf\x11\xe0rest", "old Excel"),
        (b"PK\x03\x04cut short", "damaged"),
        (b"\x89PNG\0\0", "not a table"),
        (b"id\n" + b"x" * (10 << 20), "larger than 10 MiB"),
        (b"id\n" + b"x\n" * 20_000, "more than 20,000 rows"),
        (workbook(["id"], [date(2024, 3, 1)]), "Row 2: .* as a date"),
        (workbook(["id"], [12345678901234567]), "Row 2: .* as a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_not_rosters(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_workbook_that_unpacks_too_far(gradebook, tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as big:
        big.writestr("xl/sharedStrings.xml", bytes(51 << 20))
    with pytest.raises(InputError, match="unpacks to more than"):
        import_roster(gradebook, tmp_path / "big.xlsx")


def test_a_missing_file(gradebook, tmp_path):
    with pytest.raises(InputError, match=r"nope\.csv.*No such file"):
        import_roster(gradebook, tmp_path / "nope.csv")


def test_a_database_failure_leaves_nothing_behind(load, gradebook):
    gradebook.db.execute(
        text(
            "CREATE TRIGGER refuse BEFORE INSERT ON student WHEN NEW.id = 'ab12' "
            "BEGIN SELECT RAISE(ABORT, 'refused'); END"
        )
    )
    with pytest.raises(DatabaseError):
        load(ROSTER)
    assert names(gradebook) == {}

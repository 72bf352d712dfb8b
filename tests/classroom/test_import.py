import json
import shutil
import stat
import unicodedata
import zipfile
from datetime import datetime

import pytest

from schedlab.errors import InputError
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.writing import writing
from schedlab_grader.lms.feedback_zip import pack_feedback
from schedlab_grader.lms.imports import archives
from schedlab_grader.lms.imports.downloads import Download, Sender
from schedlab_grader.lms.imports.matching import match_senders
from schedlab_grader.lms.people import Roster
from schedlab_grader.lms.platforms import PLATFORMS, TAKING_FEEDBACK
from tests.classroom.downloads import (
    DOWNLOADS,
    Handed,
    WorksheetRow,
    canvas_zip,
    moodle_worksheet,
    moodle_zip,
    plain_zip,
)

# Id, first name, last name and Canvas's id.
CLASS = [
    ("ann", "Ann", "Ng", "7001"),
    ("zoe", "Zoë", "O'Brien-Müller", "7002"),
    ("kim", "민준", "김", None),
    ("wei1", "Wei", "Li", None),
    ("wei2", "Wei", "Li", None),
    # Only the marks tell these two apart.
    ("mali", "มะลิ", "ศรี", None),
    ("mala", "มะลี", "ศรี", None),
]
DUE = "2030-01-31 17:00:00 UTC"


@pytest.fixture
def course(course):
    with course.gradebook() as gradebook:
        for student, first, last, number in CLASS:
            details = {"email": f"{student}@example.edu", "lms_user_id": number}
            gradebook.add_student(student, first_name=first, last_name=last, **details)
    return course


@pytest.fixture
def path(tmp_path):
    return tmp_path / "download.zip"


def work(text):
    return {"tiny.ipynb": text}


def run(course, download, *options, exit_code=0):
    done = course.call("import", course.lab, str(download), *map(str, options))
    assert done.exit_code == exit_code, done.stdout
    return done.stdout


def submitted(course, step="submitted"):
    """Every file's text, by its path without the assignment."""
    root = course.root / step
    paths = (path for path in root.rglob("*") if path.is_file())
    return {str(p.relative_to(root)).replace(f"/{course.lab}/", "/"): p.read_text() for p in paths}


def replaced(course):
    return submitted(course, f"schedlab-imports/replaced/{course.lab}")


def pack(course, layout, pages):
    with writing(open_course(course.root)) as writer:
        return pack_feedback(writer, "tiny", layout, pages)[1]


def is_flagged_late(course, student):
    return standings_of(open_course(course.root), "tiny")[student].facts.is_flagged_late


def handed_in_at(course, student):
    return open_course(course.root).handed_in_at(course.lab, student)


def test_canvas_is_matched_by_id_and_nobody_is_invented(course, path):
    with course.gradebook() as gradebook:
        gradebook.add_student("7003")  # As `nbgrader zip_collect` leaves one.
    entries = [
        Handed("Married, Ann", 7001, work("a") | {"run_1_2.csv": "data"}),
        Handed("김, 민준", 7003, {"과제 (1).ipynb": "k"}),
        Handed("O'Brien-Müller, Zoë", 7999, work("not our Zoë")),
    ]
    said = run(course, canvas_zip(path, entries), exit_code=1)
    assert submitted(course) == {
        "ann/tiny.ipynb": "a",
        "ann/run_1_2.csv": "data",
        "kim/tiny.ipynb": "k",
    }
    assert '7999 "obrienmüllerzoë" is not on the roster.' in said
    assert set(course.marks()) == {"7003", *(student for student, *_ in CLASS)}


@pytest.mark.parametrize(
    ("name", "is_late"),
    [
        ("ngann_LATE_7001_5_tiny.ipynb", True),
        ("ng--ann-late_7001_5_tiny.ipynb", True),
        ("ng_ann_late_7001_5_tiny.ipynb", True),
        ("plate_7001_5_tiny_LATE_7002_6_.ipynb", False),
        ("_7001_5_tiny.ipynb", False),
        ("12345_7001_5_tiny.ipynb", False),
        ("submissions\\ngann_7001_5_tiny.ipynb", False),
        ("ngann_7001_5_Wei Li_3_assignsubmission_file_tiny.ipynb", False),
    ],
)
def test_canvas_names_old_and_new(name, is_late, course, path):
    course.set_due_date(DUE)
    run(course, plain_zip(path, {name: "a", f"__MACOSX/._{name}": "", ".DS_Store": ""}))
    assert submitted(course)["ann/tiny.ipynb"] == "a"
    assert (handed_in_at(course, "ann"), is_flagged_late(course, "ann")) == (None, is_late)


@pytest.mark.parametrize("after_prefix", ["/", "_/", "_"])
def test_moodle_is_matched_by_name_in_any_script_and_form(after_prefix, course, path):
    decomposed = unicodedata.normalize("NFD", "ZOË OBrien-Müller")
    entries = [
        Handed(decomposed, 7001, work("z") | {"ngann_7001_5_x.txt": "side"}),
        Handed(unicodedata.normalize("NFD", "김민준"), 12, work("k")),
        Handed("มะลี ศรี", 13, work("m")),
    ]
    said = run(course, moodle_zip(path, entries, after_prefix))
    assert submitted(course) == {
        "zoe/tiny.ipynb": "z",
        "zoe/ngann_7001_5_x.txt": "side",
        "kim/tiny.ipynb": "k",
        "mala/tiny.ipynb": "m",
    }
    assert "Nothing handed in: ann, mali, wei1, wei2." in said
    assert said.endswith("Next: schedlab teach grade tiny\n")


def test_an_unpacked_download_and_folders_by_id(course, path, tmp_path):
    moodle_zip(path, [Handed("Ann Ng", 11, work("a") | {"data/pods.yaml": "p"})])
    shutil.unpack_archive(path, tmp_path / "unpacked" / "Course-Lab 1-42")
    (tmp_path / "unpacked" / "zoe.txt").write_text("my notes")
    assert "not imported: zoe.txt" in run(course, tmp_path / "unpacked")
    files = {"all/zoe.ipynb": "z", "all/kim/tiny/tiny.ipynb": "k", "all/kim/tiny/r_7001_2_x": "x"}
    run(course, plain_zip(path, files))
    assert submitted(course) == {
        "ann/tiny.ipynb": "a",
        "ann/data/pods.yaml": "p",
        "zoe/tiny.ipynb": "z",
        "kim/tiny.ipynb": "k",
        "kim/r_7001_2_x": "x",
    }


def test_namesakes_and_strangers_are_assigned_once(course, path):
    entries = [Handed("Wei Li", 21, work("1")), Handed("Wei Li", 22, work("2"))]
    moodle_zip(path, [*entries, Handed("Anne Ng\x1b[2J", 23, work("?"))])
    said = run(course, path, exit_code=1)
    assert '21 "Wei Li" could be wei1 (Wei Li, wei1@example.edu) or wei2 (' in said
    assert "is not on the roster. Is it ann (" in said
    assert "\x1b" not in said
    assert submitted(course) == {}

    run(course, path, "--assign=21=wei2", "--assign=22=wei1", "--assign=23=-")
    assert "0 new, 0 replaced, 2 unchanged" in run(course, path)
    assert submitted(course) == {"wei2/tiny.ipynb": "1", "wei1/tiny.ipynb": "2"}

    with course.gradebook() as gradebook:
        gradebook.add_submission("tiny", "wei2").notebooks[0].grades[0].manual_score = 1.5
        gradebook.db.commit()
    run(course, path, "--assign=21=wei1", "--assign=22=-")
    assert course.marks()["wei2"] == "missing"
    assert submitted(course) == {"wei1/tiny.ipynb": "1"}
    kept = replaced(course)
    assert '"score": 1.5' in kept.pop("wei2/1/marks.json")
    assert kept == {"wei2/1/submitted/tiny.ipynb": "1", "wei1/1/submitted/tiny.ipynb": "2"}


def test_a_stranger_with_a_students_name_does_not_take_their_place(course, path):
    ours, stranger = Handed("Ann Ng", 11, work("ours")), Handed("Ann Ng", 12, work("stranger"))
    assert "but so does 12" in run(course, moodle_zip(path, [ours, stranger]), exit_code=1)
    run(course, moodle_zip(path, [ours]))
    assert "but so does 11" in run(course, moodle_zip(path, [stranger]), exit_code=1)
    assert submitted(course) == {"ann/tiny.ipynb": "ours"}


def test_a_canvas_id_is_remembered_for_every_assignment_lab_or_not(course, path):
    run(course, canvas_zip(path, [Handed("Li, Wei", 7005, work("1"))]), "--assign=7005=wei2")
    (course.root / "source" / "essay").mkdir()
    (course.root / "source" / "essay" / "questions.ipynb").write_text("{}")
    canvas_zip(path, [Handed("Li, Wei", 7005, {"mine.ipynb": "e"})])
    assert "nbgrader autograde essay" in course.call("import", "essay", str(path)).stdout
    assert submitted(course)["wei2/essay/questions.ipynb"] == "e"


def test_the_latest_attempt_wins_under_its_first_name(course, path):
    files = {"ngann_7001_9_tiny.ipynb": "1", "ngann_7001_10_helper.py": "h1"}
    run(course, plain_zip(path, files))
    files = {
        "ngann_7001_100_tiny (1)-2.ipynb": "3",
        "ngann_7001_99_tiny-1.ipynb": "2",
        "ngann_7001_101_helper-1.py": "h2",
        "ngann_7001_102_pod-1.yaml": "p",
    }
    assert "later copy: ann's tiny-1.ipynb" in run(course, plain_zip(path, files))
    assert submitted(course) == {
        "ann/tiny.ipynb": "3",
        "ann/helper.py": "h2",
        "ann/pod-1.yaml": "p",
    }


@pytest.mark.parametrize("platform", ["canvas", "moodle"])
def test_a_second_import_changes_only_what_is_new(platform, course, tmp_path):
    def download(text, first_file_id):
        path = tmp_path / f"{text}.zip"
        entries = [Handed("Ann Ng", 7001, work(text)), Handed("김 민준", 7003, work("k"))]
        if platform == "moodle":
            return moodle_zip(path, entries)
        return canvas_zip(path, entries, first_file_id)

    first, second = download("first", 100), download("second", 200)
    course.hand_in("ann", b"by hand")
    run(course, first)
    course.path("submitted", "kim").write_text("repaired")
    assert "0 new, 1 replaced, 1 unchanged" in run(course, second)
    assert "so not taken: ann" in run(course, first)
    assert submitted(course) == {"ann/tiny.ipynb": "second", "kim/tiny.ipynb": "repaired"}
    assert replaced(course)["ann/1/tiny.ipynb"] == "by hand"
    assert replaced(course)["ann/2/tiny.ipynb"] == "first"
    run(course, first, "--force")
    assert submitted(course)["ann/tiny.ipynb"] == "first"


def test_canvas_lateness_follows_the_due_date_and_yields_to_the_instructor(course, path):
    forged = work("a") | {"timestamp.txt": "2020-01-01 00:00", "Submission_Secret.txt": "s"}
    entries = [Handed("Ng, Ann", 7001, forged, True), Handed("Z", 7002, work("z"), True)]
    assert "--duedate" in run(course, canvas_zip(path, entries))
    assert submitted(course) == {"ann/tiny.ipynb": "a", "zoe/tiny.ipynb": "z"}

    course.set_due_date(DUE)
    assert "until you import again with --handed-in" in run(course, path)
    assert (handed_in_at(course, "ann"), is_flagged_late(course, "ann")) == (None, True)

    course.path("submitted", "zoe").with_name("timestamp.txt").write_text("2030-02-03 09:00")
    entries[0] = Handed("Ng, Ann", 7001, forged, late=False)
    run(course, canvas_zip(path, entries))
    assert (handed_in_at(course, "ann"), is_flagged_late(course, "ann")) == (None, False)
    assert handed_in_at(course, "zoe") == datetime(2030, 2, 3, 9)
    assert replaced(course) == {}


def test_a_worksheet_gives_times_and_tells_namesakes_apart(course, path, tmp_path):
    course.set_due_date(DUE)
    moodle_zip(path, [Handed("Wei Li", 21, work("2")), Handed("Ann Ng", 22, work("a"))])
    assert "lateness is not known: ann" in run(course, path, exit_code=1)
    rows = [
        WorksheetRow("Wei Li", 21, "WEI2@example.edu", datetime(2030, 2, 1, 12, 5)),
        WorksheetRow("Ann Ng", 22, "ann@example.edu", datetime(2030, 2, 1, 0, 30)),
        WorksheetRow("Wei Li", 23, "wei1@example.edu"),
    ]
    sheet = moodle_worksheet(tmp_path / "Grades.csv", rows)
    with pytest.raises(InputError, match="--timezone"):
        run(course, path, "--worksheet", sheet)
    said = run(course, path, "--worksheet", sheet, "--timezone", "Asia/Seoul")
    assert "Past the due date: wei2." in said
    run(course, path)
    assert handed_in_at(course, "wei2") == datetime(2030, 2, 1, 3, 5)
    assert handed_in_at(course, "ann") == datetime(2030, 1, 31, 15, 30)

    course.configure("c.Exchange.timezone = 'Asia/Seoul'")
    with pytest.raises(InputError, match="None of it is in the worksheet"):
        run(course, path, "--worksheet", moodle_worksheet(sheet, rows[2:]))


@pytest.mark.parametrize("layout", PLATFORMS)
def test_every_platform_through_every_reader(layout, course, path):
    said = run(course, DOWNLOADS[layout](path, [Handed("Ann Ng", 7001, work("a"), id="ann")]))
    assert said.startswith(f"{PLATFORMS[layout].download_title}: 1 new")
    assert submitted(course) == {"ann/tiny.ipynb": "a"}
    for options in ([], ["--term"]):
        path.write_text(course.call("export", *options, "--layout", layout).stdout)
        assert "ann" in path.read_text()
        assert course.call("roster", str(path)).stdout.startswith("0 added, 0 updated")

    if layout in TAKING_FEEDBACK:
        assert "the feedback of 1 student" in pack(course, layout, {"ann": [path]})[0]
    else:
        with pytest.raises(InputError, match="no layout"):
            course.call("feedback", "tiny", "--layout", layout)


def test_a_doubt_says_whose_work_it_could_be(course):
    names = {"1": "Wei Li", "2": "Ann Ng", "3": "Ann Ng", "4": "Zoe OBrien-Muller", "5": "X"}
    download = Download(PLATFORMS["moodle"], [Sender(*pair) for pair in names.items()], [])
    with course.gradebook() as gradebook:
        doubts = match_senders(download, Roster(gradebook.students), {}, {}, {}).doubts
    assert {key: (tuple(one.candidates), one.is_anybodys) for key, one in doubts.items()} == {
        "1": (("wei1", "wei2"), False),
        "2": (("ann",), False),
        "3": (("ann",), False),
        "4": (("zoe",), True),
        "5": ((), True),
    }


@pytest.fixture
def sheet(course, tmp_path):
    course.configure("c.Exchange.timezone = 'UTC'")
    rows = [
        WorksheetRow("Ann Ng", 1, "ann@example.edu"),
        WorksheetRow("Zoë O'Brien-Müller", 2, "zoe@example.edu"),
    ]
    return moodle_worksheet(tmp_path / "Grades.csv", rows)


def test_a_group_download_is_refused(course, path, sheet):
    groups = [Handed("Team A", 1, work("a")), Handed("Team B", 9, work("b"))]
    with pytest.raises(InputError, match="a download of groups"):
        run(course, moodle_zip(path, groups), "--worksheet", sheet)
    sheet.write_text(sheet.read_text().replace("Status", "Group"))
    with pytest.raises(InputError, match="hand in as groups"):
        run(course, moodle_zip(path, [Handed("Ann Ng", 1, work("a"))]), "--worksheet", sheet)
    assert submitted(course) == {}


def test_a_folder_with_another_name_than_the_worksheets_is_doubted(course, path, sheet):
    moodle_zip(path, [Handed("Wei Li", 1, work("w")), Handed("Zoë OBrien-Müller", 2, work("z"))])
    sheet.write_bytes(sheet.read_text("utf-8-sig").encode("cp1252"))
    said = run(course, path, "--worksheet", sheet, exit_code=1)
    assert '1 "Wei Li" is "Ann Ng" in the worksheet' in said
    assert "Grades.csv was read as Windows-1252." in said
    assert submitted(course) == {"zoe/tiny.ipynb": "z"}
    run(course, path, "--worksheet", sheet, "--assign=1=wei1")
    assert submitted(course)["wei1/tiny.ipynb"] == "w"


def test_anonymous_folders_are_not_taken_for_groups(course, path, sheet):
    moodle_zip(path, [Handed("Participant", 1, work("a")), Handed("Participant", 2, work("z"))])
    run(course, path, "--worksheet", sheet)
    assert submitted(course) == {"ann/tiny.ipynb": "a", "zoe/tiny.ipynb": "z"}


def test_the_command_checks_the_times_before_it_imports(course, path):
    canvas_zip(path, [Handed("Ng, Ann", 7001, work("a"), late=True)])
    with pytest.raises(InputError, match='"anne" is not on the roster'):
        run(course, path, "--handed-in", "anne=2030-02-03 09:00")
    assert submitted(course) == {}
    said = run(course, path, "--handed-in", "ann=2030-02-03 09:00", "--timezone", "Asia/Seoul")
    assert "were read in Asia/Seoul" in said


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("../z_7002_2_x", "leaves the folder"),
        ("/z_7002_2_x", "leaves the folder"),
        ("C:\\z_7002_2_x", "leaves the folder"),
        ("Wei Li_1_assignsubmission_file/..\\..\\x", "leaves the folder"),
        (link("z_7002_2_tiny.ipynb"), "is a link"),
        ("Wei Li_1_assignsubmission_file/x", "both Canvas's and Moodle's"),
    ],
)
def test_one_bad_entry_imports_nothing(entry, message, course, path):
    with pytest.raises(InputError, match=message):
        run(course, plain_zip(path, {"ngann_7001_1_tiny.ipynb": "a", entry: "x"}))
    assert submitted(course) == {}


def test_dots_after_a_prefix_stay_inside_and_one_failure_spares_the_rest(course, path):
    files = {
        "Ann Ng_1_assignsubmission_file_../x": "x",
        "Ann Ng_1_assignsubmission_file/tiny.ipynb": "a",
        f"김 민준_2_assignsubmission_file/{'x' * 300}": "k",
    }
    assert "is kim's, but cannot be unpacked" in run(course, plain_zip(path, files), exit_code=1)
    assert submitted(course) == {"ann/tiny.ipynb": "a"}


def test_what_is_not_a_download_of_this_assignment(course, path, tmp_path, monkeypatch):
    def refused(message, *options, download=path):
        with pytest.raises(InputError, match=message):
            run(course, download, *options)

    refused("No such file")
    path.write_text("<html>Log in</html>")
    refused("not a zip")
    refused("no files", download=plain_zip(path, {}))
    refused("not Canvas's or Moodle's", download=plain_zip(path, {"notes.txt": ""}))
    refused("as 01-taints", download=plain_zip(path, {"a_7001_1_01-taints.ipynb": ""}))
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a_7001_1_tiny.ipynb").symlink_to(path)
    refused("is a link", download=tmp_path / "folder")

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a_7001_1_tiny.ipynb", "sound")
        archive.writestr("z_7002_2_tiny.ipynb", "damaged")
    refused('no "7" to assign', "--assign=7=ann")
    refused('"anne" is not on the roster. Did you mean "ann"', "--assign=7001=anne")
    refused("not a pair", "--assign=7001")
    path.write_bytes(path.read_bytes().replace(b"damaged", b"changed"))
    refused("cannot be read")
    monkeypatch.setattr(archives, "MAX_FILES", 1)
    refused("more than 1 files")
    monkeypatch.setattr(archives, "MAX_BYTES", 4)
    refused("unpacks to more than")
    assert submitted(course) == {}


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ('{"format": 3}', "newer")])
def test_a_record_that_cannot_be_read_is_not_overwritten(text, message, course, path):
    run(course, canvas_zip(path, [Handed("Ng, Ann", 7001, work("a"))]))
    record = course.root / "schedlab-imports" / "tiny.json"
    assert json.loads(record.read_text())["format"] == 2
    record.write_text(text)
    with pytest.raises(InputError, match=message):
        run(course, path)


@pytest.mark.parametrize(
    ("layout", "name", "options", "packed"),
    [
        ("canvas", "ngann_LATE_7001_55_tiny.ipynb", [], "ngann_7001_55_feedback.html"),
        ("canvas", "123_7001_55_tiny.ipynb", [], "student_7001_55_feedback.html"),
        (
            "canvas",
            "LATE_anon_a1B2c_55_tiny.ipynb",
            ["--assign=anon_a1B2c=ann"],
            "anon_a1B2c_55_feedback.html",
        ),
        (
            "moodle",
            "Ann Ng_31_assignsubmission_file/tiny.ipynb",
            [],
            "Ann Ng_31_assignsubmission_file_tiny-feedback.html",
        ),
    ],
)
def test_feedback_is_named_as_the_upload_wants(layout, name, options, packed, course, path):
    pages = {student: [path.with_name(f"{student}.html")] for student in ("ann", "zoe")}
    for student, (page,) in pages.items():
        page.write_text(f"For {student}")
    with pytest.raises(InputError, match="teach import tiny"):
        pack(course, layout, pages)
    assert not (course.root / "reports").exists()

    run(course, plain_zip(path, {name: "a"}), *options)
    *said, target = pack(course, layout, pages)
    assert "Left out: zoe." in " ".join(said)
    with zipfile.ZipFile(target) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {packed: b"For ann"}

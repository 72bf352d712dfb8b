"""Canvas: its download of submissions, its re-upload of feedback, and its gradebook."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from schedlab.files import Format
from schedlab.wording import did_you_mean, some
from schedlab_grader.classroom.standing.facts import Scores
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.exercises.points import score_text
from schedlab_grader.lms.people import Participant, Person, Roster
from schedlab_grader.lms.platforms.base import Cells, Column, Platform, Sheet, columns_of

POINTS_FILE = "schedlab-canvas.json"
_GIVE_GRADEBOOK = "Export Canvas's gradebook, and give it to `schedlab teach roster`."
_FORMAT = Format(1, f"Move it away. {_GIVE_GRADEBOOK}")
_FILE = r"_(?:(?P<file_id>[0-9]{1,20})_(?=.)|(?=(?:text|link)\.html$))(?P<rest>.+)"
_ANONYMOUS = r"(?s)(?P<name>)(?P<late>LATE_)?(?P<key>anon_[A-Za-z0-9]{5})"
# Older versions wrote the mark in lower case, and "Doe, Jane" as doe--jane.
_NAMED = r"(?s)(?P<name>[^ .]*?)(?P<late>_LATE|_late|(?<!-)-late)?_(?P<key>[0-9]{1,20})"


class Canvas(Platform):
    name = "canvas"
    download_title = "Canvas's download"
    file_names = (re.compile(_ANONYMOUS + _FILE), re.compile(_NAMED + _FILE))
    has_lasting_keys = True
    marks_late_work = True
    upload_advice = (
        'On the assignment\'s page in Canvas, choose "Re-Upload Submissions". Each page becomes a '
        "comment. Canvas ignores that of a student who has handed in again since the download.",
        "Canvas gives each page the name of the student's own file. Tell students to save it with "
        "the ending .html, and to open it in a browser.",
    )

    def identify(self, key: str, roster: Roster, listed: Participant | None) -> list[Person]:
        return [person for person in roster.people.values() if person.lms_user_id == key]

    def by_name(
        self, key: str, name: str, roster: Roster, listed: Participant | None
    ) -> list[Person]:
        people = [person for person in roster.named(name) if not _canvas_id(person)]
        # A roster's own numbers may be Canvas's, or may only look like them.
        same_number = roster.people.get(key)
        if same_number and (same_number in people or not (people or same_number.name)):
            return [same_number]
        return people

    def feedback_name(self, key: str, name: str, file_id: int, assignment: str) -> str | None:
        if not file_id:
            return None  # A text entry or a link: Canvas wants the id of an uploaded file.
        if key.startswith("anon_"):
            return f"{key}_{file_id}_feedback.html"
        # Canvas would take a name of digits for the user's id, and "anon" for an anonymous one.
        return f"{re.sub('[^a-z]|^anon$', '', name) or 'student'}_{key}_{file_id}_feedback.html"

    def export(self, marks: Scores | TermScores, root: Path, match: str | None) -> Sheet:
        students, columns = columns_of(marks)
        points = {title: column.points for title, column in columns.items()}
        rows: list[Cells] = [
            ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *columns],
            ["Points Possible", "", "", "", "", *points.values()],
        ]
        roster, written, left_out = Roster(students), [], []
        for student in students:
            person = roster.people[student.id]
            if not _canvas_id(person) and len(roster.named(person.name)) > 1:
                left_out.append(str(person))
                continue
            name = ", ".join(filter(None, (student.last_name, student.first_name))) or student.id
            scores = (column.scores[person.id] for column in columns.values())
            rows.append([name, _canvas_id(person), "", person.id, "", *scores])
            written.append(person.id)
        notices = [*_about_points(points, root), *_about_penalties(columns, written)]
        if left_out:
            notices.append(
                f"Left out, with a namesake and no Canvas id: {', '.join(left_out)}. Canvas could "
                f"give one the other's marks. {_GIVE_GRADEBOOK} Or enter their marks by hand."
            )
        return Sheet(rows, notices)


def _canvas_id(person: Person) -> str:
    """Return the id only if it is all digits: Canvas would read "3f2a" as user 3."""
    return person.lms_user_id if re.fullmatch("[0-9]+", person.lms_user_id) else ""


def _about_penalties(columns: Mapping[str, Column], students: list[str]) -> Iterator[str]:
    for name, column in columns.items():
        if late := [student for student in column.penalised if student in students]:
            yield (
                f"{name}: a late penalty is already taken off for {some(late, 20)}. If the course "
                "has a late policy in Canvas, Canvas takes a second one. Turn that policy off, or "
                'set their status there to "None".'
            )


def _about_points(ours: Mapping[str, float], root: Path) -> Iterator[str]:
    """Warn where Canvas's points differ from ours, since an upload does not change them."""
    if (theirs := _read_points(root)) is None:
        yield (
            "Canvas's points are not known here, and an upload does not change them. Check that "
            f"they are those in the second row, or have them checked: {_GIVE_GRADEBOOK}"
        )
        return
    for name, points in ours.items():
        if not isinstance(there := theirs.get(name), int | float):
            yield (
                f"{name}: Canvas's gradebook had no points for that title, so the upload may make "
                f"a new assignment.{did_you_mean(name, theirs)} If it has one, check its points."
            )
        elif round(there, 2) != round(points, 2):  # Canvas's gradebook shows two places.
            yield (
                f"{name}: it is out of {score_text(points)} here, but out of {score_text(there)} "
                "in Canvas, which does not scale scores. Change its points there before you upload."
            )


def _read_points(root: Path) -> dict[str, object] | None:
    return _FORMAT.read(root / POINTS_FILE, lambda stored: dict(stored["points"]))


def write_canvas_points(writer: Writer, points: Mapping[str, float]) -> None:
    _read_points(writer.course.root)  # A newer or damaged file must not be overwritten.
    writer.store(writer.course.root / POINTS_FILE, _FORMAT, {"points": points})

"""What Canvas and Moodle give an instructor, as docs/instructors/platforms.md describes it."""

import csv
import re
import zipfile
from dataclasses import dataclass
from datetime import datetime
from itertools import count


@dataclass(frozen=True)
class Handed:
    """One student's work.

    `name` is "Last, First" on Canvas and "First Last" on Moodle. `number` is Canvas's user id, or
    Moodle's participant id, which is new in each assignment. `files` maps names to bytes or text.
    Only Canvas shows `late`, and only the instructor's own folders show `id`.
    """

    name: str
    number: int
    files: dict
    late: bool = False
    id: str = ""


@dataclass(frozen=True)
class WorksheetRow:
    """`at` is the clock in the instructor's zone, or None if nothing was handed in."""

    name: str
    number: int
    email: str = ""
    at: datetime | None = None


def plain_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def canvas_zip(path, entries, first_file_id=90001):
    """Download Submissions, of some `Handed`. A later upload has a higher file id."""
    files, file_ids = {}, count(first_file_id)
    for entry in entries:
        who = re.sub(r"\W", "", entry.name.lower()) + ("_LATE" if entry.late else "")
        for name, data in entry.files.items():
            files[f"{who}_{entry.number}_{next(file_ids)}_{name}"] = data
    return plain_zip(path, files)


def moodle_zip(path, entries, after_prefix="/"):
    """Download all submissions, of some `Handed`. Give "_/" for before 4.1, "_" for no folders."""
    files = {
        f"{entry.name}_{entry.number}_assignsubmission_file{after_prefix}{name}": data
        for entry in entries
        for name, data in entry.files.items()
    }
    return plain_zip(path, files)


def folders_zip(path, entries):
    """The instructor's own folders, of some `Handed`."""
    files = {f"{one.id}/{name}": data for one in entries for name, data in one.files.items()}
    return plain_zip(path, files)


DOWNLOADS = {"canvas": canvas_zip, "moodle": moodle_zip, "plain": folders_zip}


def moodle_worksheet(path, rows):
    """Download grading worksheet, of some `WorksheetRow`, in English."""
    header = ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade"]
    header += ["Grade can be changed", "Last modified (submission)", "Last modified (grade)"]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            status, when = "No submission", "-"
            if at := row.at:
                status = "Submitted for grading"
                when = f"{at:%A}, {at.day} {at:%B %Y}, {at.hour % 12 or 12}:{at:%M %p}"
            who = [f"Participant {row.number}", row.name, row.email]
            writer.writerow([*who, status, "", "100.00", "Yes", when, "-"])
    return path

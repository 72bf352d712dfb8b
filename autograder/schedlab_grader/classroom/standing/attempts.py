"""What is known of how work arrived, beside its folder in submitted/."""

import re
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from schedlab.files import Format
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.journal import copy_folder
from schedlab_grader.classroom.writing import Writer

FORMAT = Format(2)
NOBODY = "-"


@dataclass
class Imported:
    """One student's latest work from a learning platform."""

    layout: str
    key: str
    name: str
    digest: str
    # By its name in submitted/, each file's name in the download.
    files: dict[str, str]
    # Canvas's id of the newest file.
    file_id: int = 0
    # The platform's time, as written to timestamp.txt. Anything else there is the instructor's.
    timestamp: str = ""
    replaced_digests: list[str] = field(default_factory=list)
    # The platform says that it is late, but not by how much.
    is_late: bool = False
    # A timestamp.txt that an import in format 1 made up, and that counts as none.
    guessed_time: str = ""


@dataclass
class Unowned:
    """Work in a download that is nobody's yet."""

    reason: str
    candidates: list[str]
    # Whether it could also be that of anyone who has handed in nothing.
    is_anybodys: bool = False


@dataclass
class Arrivals:
    # By layout and key: a student's id, or NOBODY.
    assigned: dict[str, dict[str, str]] = field(default_factory=dict)
    students: dict[str, Imported] = field(default_factory=dict)
    # By key.
    unowned: dict[str, Unowned] = field(default_factory=dict)
    # The folders in the exchange that have been collected, or passed over for another.
    collected: list[str] = field(default_factory=list)

    def save(self, writer: Writer, assignment: str) -> None:
        writer.store(_path(writer.course.root, assignment), FORMAT, asdict(self))


def _path(root: Path, assignment: str) -> Path:
    return root / layout.IMPORTS / f"{assignment}.json"


def read_arrivals(root: Path, assignment: str) -> Arrivals:
    return FORMAT.read(_path(root, assignment), _arrivals) or Arrivals()


def _arrivals(stored: dict[str, Any]) -> Arrivals:
    read = _from_format_1 if stored["format"] == 1 else lambda one: Imported(**one)
    students = {student: read(one) for student, one in stored["students"].items()}
    unowned = {key: Unowned(**one) for key, one in stored.get("unowned", {}).items()}
    return Arrivals(dict(stored["assigned"]), students, unowned, stored.get("collected", []))


def _from_format_1(stored: dict[str, Any]) -> Imported:
    """Migrate an entry. Format 1 made up a time for Canvas's late work, which its name marks."""
    one = Imported(**stored)
    if one.layout == "canvas":
        mark = re.compile(rf"(?i)(?<![^_/-])late_{re.escape(one.key)}_(?:{one.file_id}_|\D)")
        one.is_late = any(map(mark.search, one.files.values()))
        one.guessed_time, one.timestamp = one.timestamp, ""
    return one


def assigned_in_any(root: Path, platform: str) -> dict[str, str]:
    """Return the `--assign` choices of every assignment, for a platform whose keys last."""
    assigned: dict[str, str] = {}
    for path in sorted((root / layout.IMPORTS).glob("*.json")):
        assigned |= read_arrivals(root, path.stem).assigned.get(platform, {})
    return assigned


def next_place(root: Path, assignment: str, student: str) -> Path:
    """Return a new folder in which to keep the student's replaced work."""
    kept_in = root / layout.IMPORTS / "replaced" / assignment / student
    return next(path for number in count(1) if not (path := kept_in / str(number)).exists())


def keep_work(writer: Writer, assignment: str, student: str) -> None:
    if (folder := writer.course.folder("submitted", assignment, student)).exists():
        with writer.staging(next_place(writer.course.root, assignment, student)) as kept:
            copy_folder(folder, kept)

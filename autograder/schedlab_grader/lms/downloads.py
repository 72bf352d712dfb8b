"""Tells from the names in a bulk download which platform made it, and whose each file is."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from schedlab.errors import InputError
from schedlab_grader.lms.archives import Member

# Moodle takes underscores out of a name, so a student's own file name cannot pose as this.
_MOODLE = re.compile(
    r"(?P<name>[^_]*)_(?P<key>[0-9]{1,20})_assignsubmission_[a-z0-9]+(?:_(?P<rest>.*))?", re.DOTALL
)
_CANVAS_FILE = r"_(?:(?P<file_id>[0-9]{1,20})_(?=.)|(?=(?:text|link)\.html$))(?P<rest>.+)"
_CANVAS_ANONYMOUS = re.compile(
    r"(?P<name>)(?P<late>LATE_)?(?P<key>anon_[A-Za-z0-9]{5})" + _CANVAS_FILE, re.DOTALL
)
# Older versions wrote the mark in lower case, and "Doe, Jane" as doe--jane.
_CANVAS = re.compile(
    r"(?P<name>[^ .]*?)(?P<late>_LATE|_late|(?<!-)-late)?_(?P<key>[0-9]{1,20})" + _CANVAS_FILE,
    re.DOTALL,
)
_PATTERNS = ("moodle", _MOODLE), ("canvas", _CANVAS_ANONYMOUS), ("canvas", _CANVAS)


@dataclass(frozen=True)
class Upload:
    member: Member
    # Within the student's own folder.
    path: PurePosixPath
    # Canvas's. A later upload has a higher one.
    file_id: int = 0
    is_late: bool = False


@dataclass(frozen=True)
class Sender:
    """Someone with work in the download."""

    # Canvas's user id, Moodle's participant id, or the name of a plain folder.
    key: str
    name: str
    uploads: list[Upload] = field(default_factory=list)

    @property
    def newest(self) -> Upload:
        return max(self.uploads, key=lambda upload: upload.file_id)


@dataclass(frozen=True)
class Download:
    # canvas, moodle or plain.
    layout: str
    senders: list[Sender]
    unrecognised: list[PurePosixPath]


def read_download(members: list[Member], assignment: str, student_ids: Collection[str]) -> Download:
    members = [member for member in members if not _is_clutter(member.path)]
    if not members:
        raise InputError("It holds no files. Download it again once someone has handed in.")
    found: dict[str, dict[str, Sender]] = {}
    unrecognised = []
    for member in members:
        if parsed := _parse(member):
            layout, key, name, upload = parsed
            found.setdefault(layout, {}).setdefault(key, Sender(key, name)).uploads.append(upload)
        elif not is_hidden(member.path):
            unrecognised.append(member.path)
    # Canvas's names are so loose that a side file such as run_1_2_log.txt is one of them.
    plain = _plain(members, assignment, student_ids)
    by_id = {one.member.path for s in plain if s.key in student_ids for one in s.uploads}
    by_platform = {member.path for member in members} - by_id - {*unrecognised}
    if unrecognised and len(by_id) > sum(not is_hidden(path) for path in by_platform):
        return Download("plain", plain, [])
    if len(found) > 1:
        raise InputError("It has both Canvas's and Moodle's files. Import one download at a time.")
    if not found:
        raise InputError(
            f"Names such as \"{members[0].path}\" are not Canvas's or Moodle's, nor ids on the "
            "roster. Give the platform's download of all submissions, or a folder with a folder "
            "for each id."
        )
    [(layout, senders)] = found.items()
    return Download(layout, list(senders.values()), unrecognised)


def is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_clutter(path: PurePosixPath) -> bool:
    """What a file manager adds to a folder."""
    names = ("Thumbs.db", "desktop.ini", ".DS_Store")
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name in names


def _parts(member: Member) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", part) for part in member.path.parts)


def _parse(member: Member) -> tuple[str, str, str, Upload] | None:
    """The outermost name that fits decides, since a student chooses those within it."""
    parts = _parts(member)
    for depth, part in enumerate(parts, 1):
        for layout, pattern in _PATTERNS:
            match = pattern.fullmatch(part)
            if match and (layout == "moodle" or depth == len(parts)):
                said = match.groupdict()
                path = PurePosixPath(said["rest"] or "", *parts[depth:])
                upload = Upload(member, path, int(said.get("file_id") or 0), bool(said.get("late")))
                return layout, said["key"], said["name"], upload
    return None


def _plain(members: list[Member], assignment: str, student_ids: Collection[str]) -> list[Sender]:
    """ID.ipynb, ID/… or ID/ASSIGNMENT/…, perhaps inside one more folder."""
    paths = [(member, _parts(member)) for member in members if not is_hidden(member.path)]
    outermost = {parts[0] for _, parts in paths}
    is_wrapped = len(outermost) == 1 and outermost.isdisjoint(student_ids)
    senders: dict[str, Sender] = {}
    for member, parts in paths:
        key, *rest = parts[1:] if is_wrapped and parts[1:] else parts
        if not rest:
            key, rest = PurePosixPath(key).stem, [key]
        elif rest[0] == assignment and rest[1:]:
            rest = rest[1:]
        upload = Upload(member, PurePosixPath(*rest))
        senders.setdefault(key, Sender(key, key)).uploads.append(upload)
    return list(senders.values())

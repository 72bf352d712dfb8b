"""Tells from the names in a bulk download which platform made it, and what each sender sent."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from schedlab.errors import InputError
from schedlab.wording import listed
from schedlab_grader.classroom.digests import RESERVED
from schedlab_grader.lms.imports.archives import Member
from schedlab_grader.lms.platforms import PLAIN, PLATFORMS
from schedlab_grader.lms.platforms.base import Platform

# Canvas adds -1 to a name that the student has used before, and a browser adds (1).
_COPY_NUMBER = re.compile(r"(?: ?\([0-9]+\))*(?:-[0-9]+)?(?=\.[^./]+$)")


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
    platform: Platform
    senders: list[Sender]
    unrecognised: list[PurePosixPath]


def read_download(members: list[Member], assignment: str, student_ids: Collection[str]) -> Download:
    members = [member for member in members if not _is_clutter(member.path)]
    if not members:
        raise InputError("It holds no files. Download it again once someone has handed in.")
    found: dict[Platform, dict[str, Sender]] = {}
    unrecognised = []
    for member in members:
        if parsed := _parse(member):
            platform, key, name, upload = parsed
            found.setdefault(platform, {}).setdefault(key, Sender(key, name)).uploads.append(upload)
        elif not is_hidden(member.path):
            unrecognised.append(member.path)
    # Canvas's names are so loose that a side file such as run_1_2_log.txt is one of them.
    plain: dict[str, Sender] = {}
    shown = [member for member in members if not is_hidden(member.path)]
    owners = PLAIN.split(list(map(_parts, shown)), assignment, student_ids)
    for member, (key, path) in zip(shown, owners, strict=True):
        plain.setdefault(key, Sender(key, key)).uploads.append(Upload(member, path))
    by_id = {one.member.path for key in plain if key in student_ids for one in plain[key].uploads}
    by_platform = {member.path for member in shown} - by_id - {*unrecognised}
    if unrecognised and len(by_id) > len(by_platform):
        return Download(PLAIN, list(plain.values()), [])
    if len(found) > 1:
        both = listed(sorted(f"{one.name.title()}'s" for one in found))
        raise InputError(f"It has both {both} files. Import one download at a time.")
    if not found:
        known = sorted(f"{name.title()}'s" for name, one in PLATFORMS.items() if one.file_names)
        raise InputError(
            f'Names such as "{members[0].path}" are not {listed(known, "or")}, nor ids on the '
            "roster. Give the platform's download of all submissions, or a folder with a folder "
            "for each id."
        )
    [(platform, senders)] = found.items()
    return Download(platform, list(senders.values()), unrecognised)


def is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_clutter(path: PurePosixPath) -> bool:
    """Say whether a file manager added this file."""
    names = ("Thumbs.db", "desktop.ini", ".DS_Store")
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name in names


def _parts(member: Member) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", part) for part in member.path.parts)


def _parse(member: Member) -> tuple[Platform, str, str, Upload] | None:
    """Find the file's sender by the outermost name that fits, since students choose the rest."""
    parts = _parts(member)
    for depth, part in enumerate(parts, 1):
        for platform in PLATFORMS.values():
            patterns = platform.file_names if depth == len(parts) else platform.folder_names
            for match in filter(None, (pattern.fullmatch(part) for pattern in patterns)):
                said = match.groupdict()
                path = PurePosixPath(said["rest"] or "", *parts[depth:])
                upload = Upload(member, path, int(said.get("file_id") or 0), bool(said.get("late")))
                return platform, said["key"], said["name"], upload
    return None


@dataclass(frozen=True)
class Attempt:
    files: dict[str, Upload]
    superseded: list[Upload]
    untrusted: list[Upload]

    @property
    def notebooks(self) -> list[str]:
        return [name for name in self.files if name.endswith(".ipynb")]


def latest_attempt(sender: Sender, given: Collection[str], earlier: Collection[str]) -> Attempt:
    """Pick the latest files. `given` names the assignment's own, `earlier` the last import's."""
    attempt = Attempt({}, [], [])
    handed = {str(upload.path) for upload in sender.uploads}
    for upload in sorted(sender.uploads, key=lambda upload: upload.file_id):
        if is_hidden(upload.path) or not upload.path.parts:
            continue
        if upload.path.parts[0].casefold() in RESERVED:
            attempt.untrusted.append(upload)
            continue
        name = str(upload.path)
        # Only Canvas's ids say which of two copies is the later.
        if upload.file_id and name not in given:
            original = _COPY_NUMBER.sub("", name, 1)
            if original in given or (original in earlier and original not in handed):
                name = original
        if name in attempt.files:
            attempt.superseded.append(attempt.files[name])
        attempt.files[name] = upload
    _name_the_notebook(attempt, given)
    return attempt


def _name_the_notebook(attempt: Attempt, given: Collection[str]) -> None:
    """Give a lone notebook the assignment's name, by which nbgrader looks for it."""
    wanted = [name for name in given if name.endswith(".ipynb") and "/" not in name]
    if len(wanted) == len(attempt.notebooks) == 1:
        [name] = attempt.notebooks
        # In a folder it stays beside its side files.
        if len(PurePosixPath(name).parts) == 1:
            attempt.files[wanted[0]] = attempt.files.pop(name)

"""Reads what students have left in nbgrader's exchange. Any of them can write there."""

import os
import pwd
import re
import stat
from collections import defaultdict
from contextlib import ExitStack, suppress
from datetime import datetime
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import NamedTuple

from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.nbgrader.times import home_zone
from schedlab_grader.classroom.times import UnreadableTime, parse_time, timestamp_text

_MOST_FILES = 10_000
_NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Entry(NamedTuple):
    """One `nbgrader submit`. A time that cannot be read counts as the latest."""

    time: datetime
    timestamp: str
    student: str
    path: Path

    def is_later_than_collected(self, course: Course, assignment: str) -> bool:
        try:
            collected = course.handed_in_at(assignment, self.student)
        except UnreadableTime:
            folder = course.folder("submitted", assignment, self.student)
            return timestamp_text(folder) != self.timestamp
        return collected is None or collected < self.time


@cache
def _time_of(timestamp: str, zone: str) -> datetime:
    """Parse a time once, since the exchange is listed again for each marked submission."""
    try:
        return parse_time(timestamp, zone)
    except UnreadableTime:
        return datetime.max


def entries_of(course: Course, assignment: str) -> dict[str, list[Entry]]:
    """Return each student's submissions in the exchange, the earliest first."""
    found = defaultdict(list)
    # A zone may be written +03. An id that starts with a dot could leave submitted/.
    pattern = rf"([^.].*?)\+{re.escape(assignment)}\+([^+]+(?:(?<= )\+\d+)?)(\+.*)?"
    for path in course.in_the_exchange("inbound").glob("*"):
        if (parts := re.fullmatch(pattern, path.name)) and course.includes(parts[1]):
            time = _time_of(parts[2], home_zone(course.config))
            found[parts[1]].append(Entry(time, parts[2], parts[1], path))
    return {student: sorted(entries) for student, entries in found.items()}


def read_entry(course: Course, entry: Entry) -> tuple[dict[str, bytes], list[str]]:
    """Return the entry's regular files that the student owns, and why any other was left out."""
    with ExitStack() as stack:
        try:
            top = os.open(entry.path, _NO_LINK | os.O_DIRECTORY)
        except OSError as error:
            raise InputError("it is a link, or not a folder that can be read") from error
        stack.callback(os.close, top)
        owner = os.fstat(top).st_uid
        with suppress(KeyError):  # Where students have no accounts here, nothing can be compared.
            is_checked = course.config.ExchangeCollect.get("check_owner", True)
            if is_checked and owner not in (pwd.getpwnam(entry.student).pw_uid, os.getuid()):
                raise InputError(f"another user than {entry.student} put it there")
        return _read_files(course, top, owner)


def _read_files(course: Course, top: int, owner: int) -> tuple[dict[str, bytes], list[str]]:
    """Read the files by descriptor, so that none can be swapped for a link after its check."""
    rules, files, left_out = course.folders, dict[str, bytes](), list[str]()
    room = 1000 * rules.max_dir_size

    def is_ignored(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in rules.ignore)

    for seen, (parent, folders, names, folder) in enumerate(os.fwalk(dir_fd=top)):
        folders[:] = [name for name in folders if not is_ignored(name)]
        wanted = [n for n in names if any(fnmatch(n, p) for p in rules.include or ["*"])]
        for name in sorted(name for name in (*folders, *wanted) if not is_ignored(name)):
            shown = str(Path(parent, name))
            if seen + len(files) + len(left_out) > _MOST_FILES:
                raise InputError(f"it has more than {_MOST_FILES:,} files")
            try:
                if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                    continue
                files[shown] = _read_file(
                    name, folder, owner, min(room, 1000 * rules.max_file_size)
                )
                room -= len(files[shown])
            except (OSError, InputError) as error:
                left_out.append(f"{shown!r} ({getattr(error, 'strerror', error)})")
    return files, left_out


def _read_file(name: str, folder: int, owner: int, room: int) -> bytes:
    if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
        raise InputError("a link, or not a regular file")
    with os.fdopen(os.open(name, _NO_LINK, dir_fd=folder), "rb") as file:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1 or found.st_uid != owner:
            raise InputError("a hard link, or another user's file")
        if found.st_size > room:
            raise InputError("too large")
        return file.read(found.st_size)

"""The files in a zip or a folder. Nothing in it is trusted."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import file_digest
from pathlib import Path, PurePosixPath
from typing import Any

from schedlab.errors import InputError

MAX_BYTES = 2 << 30
MAX_FILES = 20_000
_AGAIN = "Download it again, or remove that entry."
_IN_PARTS = "Download fewer students at a time, and import each part."


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    size: int
    open: Callable[[], Any]

    def digest(self) -> str:
        try:
            with self.open() as file:
                return file_digest(file, "sha256").hexdigest()
        # RuntimeError is for a password, or an unknown kind of compression.
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f'"{self.path}" cannot be read: {error}. {_AGAIN}') from None


@contextmanager
def open_members(source: Path) -> Iterator[list[Member]]:
    if source.is_dir():
        yield _within_limits(_in_folder(source))
        return
    try:
        # Some programs write UTF-8 names and do not say so.
        archive = zipfile.ZipFile(source, metadata_encoding="utf-8")
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError("Its names are not in UTF-8. Unpack it, and import the folder.") from None
    except (zipfile.BadZipFile, NotImplementedError):
        raise InputError("It is not a zip file, or is cut short. Download it again.") from None
    with archive:
        yield _within_limits(_in_zip(archive))


def _in_zip(archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # As PowerShell writes them.
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", name):
            raise InputError(f'The path "{name}" leaves the folder. {_AGAIN}')
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InputError(f'"{name}" is a link. {_AGAIN}')
        if path.parts and not name.endswith("/"):
            # zipfile reads no further than the size that an entry declares.
            yield Member(path, entry.file_size, partial(archive.open, entry))


def _in_folder(folder: Path) -> Iterator[Member]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Fix that first.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        for path in (Path(parent, name) for name in sorted([*folders, *names])):
            inner = PurePosixPath(path.relative_to(folder))
            if path.is_symlink() or not (path.is_dir() or path.is_file()):
                raise InputError(f'"{inner}" is a link, or not a plain file. {_AGAIN}')
            if path.is_file():
                yield Member(inner, path.stat().st_size, partial(io.FileIO, path))


def _within_limits(members: Iterator[Member]) -> list[Member]:
    taken, size = [], 0
    for member in members:
        taken.append(member)
        size += member.size
        if size > MAX_BYTES:
            raise InputError(f"It unpacks to more than {MAX_BYTES >> 30} GiB. {_IN_PARTS}")
        if len(taken) > MAX_FILES:
            raise InputError(f"It has more than {MAX_FILES:,} files. {_IN_PARTS}")
    return taken

"""Puts work into submitted/, and keeps whatever it replaces."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab_grader.classroom.times import TIMESTAMP_FILE
from schedlab_grader.lms.imports.archives import Member, open_members
from schedlab_grader.lms.imports.downloads import RESERVED, is_hidden


def work_digest(files: Mapping[str, Member]) -> str:
    digests = {name: member.digest() for name, member in files.items()}
    return sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()


def folder_digest(folder: Path) -> str:
    """As `work_digest`, or nothing for a folder that no import could have made."""
    try:
        with open_members(folder) as members:
            files = {str(one.path): one for one in members if not is_hidden(one.path)}
            return work_digest({name: files[name] for name in files if name not in RESERVED})
    except InputError:
        return ""


def write_timestamp(folder: Path, text: str) -> None:
    write_private(folder / TIMESTAMP_FILE, text, 0o666)


def next_place(kept_in: Path) -> Path:
    kept_in.mkdir(parents=True, exist_ok=True)
    return next(path for number in count(1) if not (path := kept_in / str(number)).exists())


def put_work(folder: Path, files: Mapping[str, Member], timestamp: str, kept_in: Path) -> None:
    """The old work stays in place until all of the new has been unpacked."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import-", dir=folder.parent) as scratch:
        staged = Path(scratch, "work")
        staged.mkdir()
        for name, member in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            with member.open() as source, (staged / name).open("xb") as copy:
                shutil.copyfileobj(source, copy)
        if timestamp:
            write_timestamp(staged, timestamp)
        if folder.exists():
            shutil.move(folder, next_place(kept_in))
        staged.rename(folder)

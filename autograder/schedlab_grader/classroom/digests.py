"""Digests of what a score rests on, by which a later change is noticed."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from schedlab.errors import InputError
from schedlab_grader.classroom.times import TIMESTAMP_FILE
from schedlab_grader.marking.submission import files_in, is_work
from schedlab_grader.notebooks.reading import parse_notebook

SECRET_FILE = "submission_secret.txt"
# nbgrader believes these: one sets the lateness, and the other says who may fetch the feedback.
RESERVED = (TIMESTAMP_FILE, SECRET_FILE)
_MOST_BYTES = 2**28


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def files_digest(data: bytes, *folders: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(f[name]).hexdigest()) for f in folders for name in sorted(f)]
    return hashlib.sha256(data + json.dumps(parts).encode()).hexdigest()


def work_digest(files: Mapping[str, bytes]) -> str:
    """Return a digest of the work that saving, renaming or running a notebook does not change."""
    work = {name: data for name, data in files.items() if is_work(name) and name not in RESERVED}
    notebooks = [name for name in work if name.endswith(".ipynb")]
    for name in notebooks:
        with suppress(InputError):
            handed = parse_notebook(work[name])
            cells = [(c.kind, c.source, c.grade_id, c.attachments) for c in handed.cells]
            work[name] = json.dumps([cells, handed.papers], sort_keys=True).encode()
    if len(notebooks) == 1:
        work[""] = work.pop(notebooks[0])
    return files_digest(b"", work)


def folder_digest(folder: Path) -> str:
    """Return the folder's `work_digest`. Past the limit, a file's size stands for its bytes."""
    files, room = {}, _MOST_BYTES
    for path in files_in(folder):
        size = path.stat().st_size
        is_read = size <= room and os.access(path, os.R_OK)
        files[str(path.relative_to(folder))] = path.read_bytes() if is_read else b"%d" % size
        room -= size * is_read
    return work_digest(files)

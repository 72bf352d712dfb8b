"""Reading what a student handed in. None of it is trusted, not even to be a notebook."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.build import FORMAT
from schedlab_grader.notebooks.text import as_text
from schedlab_grader.sandbox.settings import MIB

_MAX_FILES = 1000
_MAX_CELLS = 1000
_MAX_SOURCE_CHARACTERS = 1_000_000
# `labs` holds a copy of the checks, for practice. The others are nbgrader's and Python's.
_SKIPPED_FOLDERS = ("labs", "feedback", "__pycache__")


class Unreadable(InputError):
    """There is nothing here that can be marked."""


@dataclass(frozen=True)
class Submission:
    notebook: bytes
    # What lay beside the notebook, by relative path.
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HandedCell:
    kind: str
    source: str
    id: str
    grade_id: str
    attachments: dict[str, Any]


@dataclass(frozen=True)
class HandedNotebook:
    cells: list[HandedCell]
    kernel: str
    lab: str
    # By cell id, a digest of the text that the student was given. Release 1 stored none.
    given: dict[str, str] = field(default_factory=dict)
    # In an exam: whose tasks the saved set-up cells show.
    papers: list[str] = field(default_factory=list)


def is_work(name: str) -> bool:
    """Whether `files_in` would yield the file of this relative name."""
    parts = name.split("/")
    return all(part[0] != "." for part in parts) and set(parts[:-1]).isdisjoint(_SKIPPED_FOLDERS)


def files_in(folder: Path) -> Iterator[Path]:
    """Plain files only: a link could point at the solutions, and a pipe would never end."""
    for parent, folders, names in islice(os.walk(folder), _MAX_FILES):
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in _SKIPPED_FOLDERS)
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (path for path in paths if os.path.isfile(path) and not path.is_symlink())  # noqa: PTH113


def read_side_files(folder: Path, limit_mib: int) -> tuple[dict[str, bytes], list[str]]:
    """The files that are not notebooks, as far as the limit goes, and the names of the rest."""
    files, left_out, room = {}, [], limit_mib * MIB
    for path in islice((p for p in files_in(folder) if p.suffix != ".ipynb"), _MAX_FILES):
        name = str(path.relative_to(folder))
        if path.stat().st_size > room or not os.access(path, os.R_OK):
            left_out.append(name)
            continue
        files[name] = path.read_bytes()
        room -= len(files[name])
    return files, left_out


def read_submission(notebook: Path, limit_mib: int) -> Submission:
    try:
        if (size := notebook.stat().st_size) > limit_mib * MIB:
            raise Unreadable(
                f"{notebook.name} has {size:,} bytes, past the limit of {limit_mib} MiB. "
                "Clear its outputs and save it again."
            )
        if not notebook.is_file():
            raise Unreadable(f"{notebook} is not a file. Name the notebook itself.")
        files, left_out = read_side_files(notebook.parent, limit_mib)
        note = f"Too large or unreadable, so left out: {', '.join(left_out[:5])}."
        return Submission(notebook.read_bytes(), files, [note] if left_out else [])
    except OSError as error:
        raise Unreadable(f"Cannot read {error.filename}: {error.strerror}.") from error


def require_known_format(metadata: object) -> None:
    stored = dig(metadata, "schedlab", "format")
    if isinstance(stored, int | float) and stored > FORMAT.version:
        raise Unreadable(str(FORMAT.newer("The notebook", stored)))


def parse_notebook(data: bytes) -> HandedNotebook:
    """Takes only what marking needs, so a notebook that breaks Jupyter's schema still counts."""
    try:
        notebook = json.loads(decode(data).text)
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({error})" if data.strip() else "it is empty"
        raise Unreadable(f"The notebook cannot be read: {cause}.") from None
    listed = dig(notebook, "cells")
    if not isinstance(listed, list):
        raise Unreadable("The notebook cannot be read: it has no list of cells.")
    if len(listed) > _MAX_CELLS:
        raise Unreadable(f"The notebook has {len(listed)} cells, past the limit of {_MAX_CELLS}.")
    require_known_format(notebook.get("metadata"))
    cells = [_cell(cell) for cell in listed if isinstance(cell, dict)]
    if sum(len(cell.source) for cell in cells) > _MAX_SOURCE_CHARACTERS:
        raise Unreadable(f"The cells hold over {_MAX_SOURCE_CHARACTERS:,} characters, the limit.")
    opened = re.search(r"""open_lab\(["']([\w-]+)""", "\n".join(cell.source for cell in cells))
    lab = as_text(dig(notebook, "metadata", "schedlab", "lab")) or (opened[1] if opened else "")
    kernel = as_text(dig(notebook, "metadata", "kernelspec", "name"))
    given = dig(notebook, "metadata", "schedlab", "given")
    given = given if isinstance(given, dict) else {}
    return HandedNotebook(cells, kernel, lab, given, _papers(listed))


def _papers(cells: list[Any]) -> list[str]:
    lists = (outputs for cell in cells if isinstance(outputs := dig(cell, "outputs"), list))
    stamps = (dig(output, "metadata", "schedlab", "paper") for some in lists for output in some)
    return list(dict.fromkeys(filter(None, map(as_text, stamps))))


def _cell(cell: dict[str, Any]) -> HandedCell:
    attachments = cell.get("attachments")
    return HandedCell(
        kind=as_text(cell.get("cell_type")),
        source=as_text(cell.get("source")),
        id=as_text(cell.get("id")),
        grade_id=as_text(dig(cell, "metadata", "nbgrader", "grade_id")),
        attachments=attachments if isinstance(attachments, dict) else {},
    )

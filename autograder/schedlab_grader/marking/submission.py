"""Reading what a student handed in. None of it is trusted, not even to be a notebook."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from schedlab_grader.notebooks.reading import Unreadable
from schedlab_grader.sandbox.settings import MIB

_MAX_FILES = 1000
# `labs` holds a copy of the checks, for practice. The others are nbgrader's and Python's.
_SKIPPED_FOLDERS = ("labs", "feedback", "__pycache__")


@dataclass(frozen=True)
class Submission:
    notebook: bytes
    # What lay beside the notebook, by relative path.
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def is_work(name: str) -> bool:
    """Whether `files_in` would yield the file of this relative name."""
    parts = name.split("/")
    return all(part[0] != "." for part in parts) and set(parts[:-1]).isdisjoint(_SKIPPED_FOLDERS)


def files_in(folder: Path) -> Iterator[Path]:
    """Yield only plain files: a link could point at the solutions, and a pipe would never end."""
    for parent, folders, names in islice(os.walk(folder), _MAX_FILES):
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in _SKIPPED_FOLDERS)
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (path for path in paths if os.path.isfile(path) and not path.is_symlink())  # noqa: PTH113


def read_side_files(folder: Path, limit_mib: int) -> tuple[dict[str, bytes], list[str]]:
    """Return the files that are not notebooks, up to the limit, and the names of the rest."""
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


def find_submission(expected: Path, released: list[str], limit_mib: int) -> Submission:
    """Read the notebook, even if it was renamed or moved. `released` names its companions."""
    found = [path for path in files_in(expected.parent) if path.suffix == ".ipynb"]
    others = [p for p in found if p.name not in released or p.parent != expected.parent]
    if len(others) > 1:
        others = [path for path in others if _mentions_a_lab(path, limit_mib)]
    names = ", ".join(str(path.relative_to(expected.parent)) for path in others[:5])
    if expected in found:
        chosen, notes = expected, [f"Also handed in, and not marked: {names}."] if others else []
    elif len(others) == 1:
        chosen, notes = others[0], [f"The notebook had been renamed to {names}."]
    else:
        choice = f" Give that name to the right one of {names}." if others else ""
        raise Unreadable(f"No {expected.name} was handed in, as a plain file.{choice}")
    read = read_submission(chosen, limit_mib)
    return replace(read, notes=[*notes, *read.notes])


def _mentions_a_lab(path: Path, limit_mib: int) -> bool:
    try:
        with path.open("rb") as file:
            return b"open_lab(" in file.read(limit_mib * MIB)
    except OSError:
        return False

"""Which notebooks are behind their labs, and rebuilding one. The old file stays beside it."""

import json
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import nbformat

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.files import read_json, replace_file
from schedlab.rules.objects import dig
from schedlab.wording import counted
from schedlab_grader.marking.repair import repair
from schedlab_grader.marking.submission import parse_notebook, read_submission
from schedlab_grader.notebooks.handout import build_handout
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.notebooks.text import cells_of
from schedlab_grader.practice.progress.store import editing_progress
from schedlab_grader.sandbox.settings import Settings
from schedlab_grader.updating.merge import Merge


def is_handed_out(path: Path) -> bool:
    """Whether nbgrader released it. An update would undo what the instructor has changed."""
    return _any_cell_has(read_json(path), "nbgrader", "checksum")


def is_outdated(lab: LabSource, path: Path) -> bool:
    stored, current = read_json(path), build_handout(lab).metadata.schedlab
    parts = ("given", "handout")
    is_current = all(dig(stored, "metadata", "schedlab", key) == current.get(key) for key in parts)
    return not (is_current or is_handed_out(path))


def update(lab: LabSource, path: Path) -> str:
    """Returns what was carried over, and where the old file is. A refusal changes nothing."""
    data = read_submission(path, Settings().submission_mib).notebook
    handed, stored = parse_notebook(data), json.loads(decode(data).text)
    new = build_handout(lab, solutions=_any_cell_has(stored, "schedlab", "starter"))
    repair(handed, new)  # Refuses a notebook that is not this lab's.
    merge = Merge(handed, cells_of(stored), new)
    new.cells = merge.cells()
    if isinstance(theirs := stored.get("metadata"), dict):
        # A widget's saved state would belong to outputs that have gone.
        new.metadata.update({k: v for k, v in theirs.items() if k not in ("schedlab", "widgets")})
    text = nbformat.writes(new) + "\n"
    with editing_progress(path.parent, lab.name, stored):
        pass  # The checks' outputs are about to go, and may hold the only copy of a score.
    backup = _back_up(path)
    replace_file(path, text)
    kept = f"{counted(merge.answers, 'answer')} and {counted(merge.own_cells, 'cell')} of your own"
    return f"with {kept}. The old one is {backup.name}"


def _any_cell_has(notebook: dict[str, Any], *path: str) -> bool:
    return any(dig(cell, "metadata", *path) is not None for cell in cells_of(notebook))


def _back_up(path: Path) -> Path:
    names = (f"{path.stem}.before-update-{number}{path.suffix}" for number in count(1))
    backup = next(other for other in map(path.with_name, names) if not other.exists())
    try:
        shutil.copy2(path, backup)
    except OSError as error:
        with suppress(OSError):
            backup.unlink()
        raise InputError(f"Cannot write {backup}: {error.strerror}.") from error
    return backup

"""A student's points, kept in a file beside their notebook. It is theirs, and is never marked."""

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab.rules.objects import dig

FORMAT = 1
# With a dot, so that it is no part of the work that is marked.
FILE = ".schedlab-progress.json"
_LOCK_SECONDS = 10


@dataclass
class Progress:
    """In one lab. Scores are by exercise, and `place` is the one last set up or checked."""

    best: dict[str, float] = field(default_factory=dict)
    latest: dict[str, float] = field(default_factory=dict)
    place: str = ""
    # When that was, in Unix time.
    seen: float = 0

    def visit(self, exercise: str) -> None:
        self.place, self.seen = exercise, time.time()

    def earn(self, exercise: str, score: float) -> None:
        self.best[exercise] = max(score, self.best.get(exercise, 0))
        self.latest[exercise] = score
        self.visit(exercise)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and value >= 0


def cells_of(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    cells = notebook.get("cells")
    return [cell for cell in cells if isinstance(cell, dict)] if isinstance(cells, list) else []


def read_progress(folder: Path, lab: str, notebook: dict[str, Any]) -> Progress:
    """With the scores in the notebook's outputs, which is where release 1 kept them."""
    return _progress(_read(folder / FILE) or {}, lab, notebook)


@contextmanager
def editing_progress(folder: Path, lab: str, notebook: dict[str, Any]) -> Iterator[Progress]:
    """Other kernels wait their turn. Raises InputError if the file cannot be written."""
    from filelock import FileLock

    path = folder / FILE
    try:
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            if (labs := _read(path)) is None:
                path.rename(path.with_suffix(f".damaged-{time.time_ns()}"))
                labs = {}
            progress = _progress(labs, lab, notebook)
            yield progress
            stored = {"format": FORMAT, "labs": labs | {lab: asdict(progress)}}
            write_private(path, json.dumps(stored, indent=1) + "\n", 0o644)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno else "another program holds it"
        raise InputError(f"Your progress cannot be saved in {folder}: {why}.") from error


def _read(path: Path) -> dict[str, Any] | None:
    """The labs in the file, or None if it is damaged."""
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        return None
    if is_number(version := dig(stored, "format")) and version > FORMAT:
        raise InputError(
            f"{path} is in format {version}, from a newer schedlab. This one reads format "
            f"{FORMAT}. Upgrade schedlab."
        )
    labs = dig(stored, "labs")
    return labs if isinstance(labs, dict) else None


def _progress(labs: dict[str, Any], lab: str, notebook: dict[str, Any]) -> Progress:
    seen = dig(labs, lab, "seen")
    progress = Progress(
        _scores(dig(labs, lab, "best")),
        _scores(dig(labs, lab, "latest")),
        str(dig(labs, lab, "place", default="")),
        seen if is_number(seen) else 0,
    )
    saved = _scores_in_outputs(notebook)
    for exercise, score in saved.items():
        progress.best[exercise] = max(score, progress.best.get(exercise, 0))
        progress.latest.setdefault(exercise, score)
    progress.place = progress.place or next(reversed(saved), "")
    return progress


def _scores(stored: object) -> dict[str, float]:
    items = stored.items() if isinstance(stored, dict) else ()
    return {exercise: score for exercise, score in items if is_number(score)}


def _scores_in_outputs(notebook: dict[str, Any]) -> dict[str, float]:
    return {
        exercise: score
        for cell in cells_of(notebook)
        if isinstance(exercise := dig(cell, "metadata", "schedlab", "exercise"), str)
        and isinstance(cell.get("outputs"), list)
        for output in cell["outputs"]
        if is_number(score := dig(output, "metadata", "schedlab", "score"))
    }

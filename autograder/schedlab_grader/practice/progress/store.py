"""A student's points, kept in a file beside their notebook. It is theirs, and is never marked."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from schedlab.errors import InputError
from schedlab.files import Damaged, Format, damaged_path, write_atomic
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.cells import Notebook, is_number
from schedlab_grader.notebooks.scheme import Worth

FORMAT = Format(1)
# With a dot, so that it is no part of the work that is marked.
FILE = ".schedlab-progress.json"
_LOCK_SECONDS = 10


@dataclass
class Progress:
    """One lab's scores, by exercise. `place` is the exercise last answered or scored.

    A score is kept in the lab's own points, so it outlasts a change to the notebook's.
    """

    best: dict[str, float] = field(default_factory=dict)
    latest: dict[str, float] = field(default_factory=dict)
    # The lab's points when the score was earned. Releases 1 and 2 did not store them.
    out_of: dict[str, float] = field(default_factory=dict)
    place: str = ""
    # When that was, in Unix time.
    seen: float = 0

    def visit(self, exercise: str) -> None:
        self.place, self.seen = exercise, time.time()

    def earn(self, exercise: str, score: float, out_of: float) -> None:
        best = self.best.get(exercise, 0) / self.out_of.get(exercise, out_of) * out_of
        self.best[exercise], self.latest[exercise] = max(score, round(best, 6)), score
        self.out_of[exercise] = out_of
        self.visit(exercise)

    def scores(self, scheme: Mapping[str, Worth], *, latest: bool = False) -> dict[str, float]:
        """Return the best or latest score of each tried or given exercise, in these points."""
        kept = self.latest if latest else self.best
        return {
            key: worth.points
            if worth.is_given
            else worth.scale(kept[key], self.out_of.get(key, worth.lab_points))
            for key, worth in scheme.items()
            if worth.is_given or key in kept
        }


def read_progress(folder: Path, lab: str, notebook: Notebook) -> Progress:
    """Read the progress file, and add the scores saved in the notebook's outputs."""
    return _progress(_read(folder / FILE) or {}, lab, notebook)


@contextmanager
def editing_progress(folder: Path, lab: str, notebook: Notebook) -> Iterator[Progress]:
    """Lock the progress, yield it and save it. Raise InputError if it cannot be written."""
    from filelock import FileLock

    path = folder / FILE
    try:
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            if (labs := _read(path)) is None:
                path.rename(damaged_path(path))
                labs = {}
            progress = _progress(labs, lab, notebook)
            yield progress
            stored = {"labs": labs | {lab: asdict(progress)}}
            write_atomic(path, FORMAT.dumps(stored, indent=1) + "\n", 0o644)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno else "another program holds it"
        raise InputError(f"Your progress cannot be saved in {folder}: {why}.") from error


def _read(path: Path) -> dict[str, Any] | None:
    """Return the labs in the file, or None if it is damaged."""
    try:
        return FORMAT.read(path, lambda stored: {**stored["labs"]}) or {}
    except Damaged:
        return None


def _progress(labs: dict[str, Any], lab: str, notebook: Notebook) -> Progress:
    seen = dig(labs, lab, "seen")
    progress = Progress(
        _scores(dig(labs, lab, "best")),
        _scores(dig(labs, lab, "latest")),
        {key: points for key, points in _scores(dig(labs, lab, "out_of")).items() if points},
        str(dig(labs, lab, "place", default="")),
        seen if is_number(seen) else 0,
    )
    stamps = ((cell.exercise, stamp) for cell in notebook.cells for stamp in cell.stamps)
    saved = {key: stamp for key, stamp in stamps if key and is_number(stamp.get("score"))}
    for exercise, stamp in saved.items():
        score, out_of = stamp["score"], stamp.get("out_of")
        if out_of and is_number(out_of):
            score = round(score / out_of * progress.out_of.setdefault(exercise, out_of), 6)
        progress.best[exercise] = max(score, progress.best.get(exercise, 0))
        progress.latest.setdefault(exercise, score)
    progress.place = progress.place or next(reversed(saved), "")
    return progress


def _scores(stored: object) -> dict[str, float]:
    items = stored.items() if isinstance(stored, dict) else ()
    return {exercise: score for exercise, score in items if is_number(score)}

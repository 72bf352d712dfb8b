"""Replaces files and folders in a way that can be undone, whenever the process is cut short.

Each replacement is noted first. The new version is brought beside its target, the note is armed,
and two renames swap them. Undoing only renames and deletes, so it needs no free space.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from schedlab.files import Damaged, Format
from schedlab_grader.classroom import layout

# What lies beside a target while it is being swapped.
LEFTOVERS = ".change-*"
_NOTE = Format(1, "Restore the course from a backup.", is_number_optional=True)


class _Swap(NamedTuple):
    note: Path
    target: Path
    # Where the version that is replaced waits, and where the new one does.
    old: Path
    new: Path
    is_removal: bool
    made_folders: int
    # When the new version was last written. Anything later in the target is someone's edit.
    written_at: int


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def copy_folder(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(LEFTOVERS))


def copy_path(source: Path, target: Path) -> None:
    (copy_folder if source.is_dir() else shutil.copy)(source, target)


def _files(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, (path, *path.rglob("*")))


def _written_at(path: Path) -> int:
    return max((one.lstat().st_mtime_ns for one in _files(path)), default=0)


def _flush(path: Path) -> None:
    for one in _files(path):
        with one.open("rb") as file:
            os.fsync(file.fileno())


class Journal:
    """The notes of one change, in a folder that is named after it. The folder is made on use."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self.folder, self._count = root, folder, 0

    def replace(self, target: Path, staged: Path | None) -> None:
        """Move `staged` to `target`. With none, remove the target."""
        self._count += 1
        note, missing = self.folder / f"{self._count:06}.noted", 0
        while not target.parents[missing].exists():
            missing += 1
        self.folder.mkdir(exist_ok=True)
        facts = {"target": os.path.relpath(target, self._root), "is_removal": not staged}
        facts |= {"made_folders": missing, "written_at": _written_at(staged) if staged else 0}
        note.write_text(json.dumps(facts))
        swap = self._swap(note, facts)
        if staged:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, swap.new)  # The target may be on another disk.
            _flush(swap.new)
        _flush(note)
        note.rename(note.with_suffix(".armed"))
        if os.path.lexists(target):
            target.rename(swap.old)
        if staged:
            swap.new.rename(target)

    def replaced(self) -> Iterator[tuple[Path, Path]]:
        """Yields each target that existed, and where its earlier version is."""
        return ((swap.target, swap.old) for swap in self._swaps() if swap.old.exists())

    def undo(self) -> None:
        for swap in reversed(self._swaps()):
            if swap.note.suffix == ".armed":
                is_swapped = swap.old.exists() or not swap.is_removal
                if is_swapped and os.path.lexists(swap.target) and not os.path.lexists(swap.new):
                    self._take_back(swap)
                if os.path.lexists(swap.old):
                    swap.old.rename(swap.target)
                swap.note.rename(swap.note.with_suffix(".noted"))
            _remove(swap.new)
            for folder in swap.target.parents[: swap.made_folders]:
                with suppress(OSError):
                    folder.rmdir()
        _remove(self.folder)

    def finish(self) -> None:
        for swap in self._swaps():
            _remove(swap.old)
        _remove(self.folder)

    def _take_back(self, swap: _Swap) -> None:
        """Take the new version away, and back it up if someone has edited it since a kill."""
        if _written_at(swap.target) > swap.written_at:
            backup = self._root / layout.BACKUPS / f"undone-{self.folder.name}"
            kept = backup / swap.note.stem / swap.target.name
            kept.parent.mkdir(parents=True, exist_ok=True)
            _remove(kept)  # An earlier undo may have been cut short here.
            copy_path(swap.target, kept)
            logging.getLogger(__name__).warning(
                "A command was cut short, and is now undone. %s had been edited since, and that "
                "version is kept as %s.",
                swap.target,
                kept,
            )
        swap.target.rename(swap.new)

    def _swaps(self) -> list[_Swap]:
        swaps = []
        for note in sorted(self.folder.glob("*")):
            try:
                swaps.append(_NOTE.read(note, partial(self._swap, note)))
            except Damaged:
                # A note may have been cut short before it was armed, and then nothing followed it.
                if note.suffix == ".armed":
                    raise
        return list(filter(None, swaps))

    def _swap(self, note: Path, facts: dict[str, Any]) -> _Swap:
        target = Path(os.path.normpath(self._root / facts["target"]))
        old, new = (
            target.with_name(f".{self.folder.name}-{note.stem}.{x}") for x in ("old", "new")
        )
        rest = facts["is_removal"], facts["made_folders"], facts["written_at"]
        return _Swap(note, target, old, new, *rest)

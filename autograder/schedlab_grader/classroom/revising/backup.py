"""A copy of the gradebook and of one assignment's folders, and the way back to it."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from nbgrader.utils import rmtree

from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.course import Course


def gradebook_file(course: Course) -> Path:
    address = str(course.folders.db_url)
    if not address.startswith("sqlite:///"):
        raise InputError("An update backs up the gradebook, and can do that only for SQLite.")
    return course.root / address.removeprefix("sqlite:///")


def copy_gradebook(source: Path, target: Path) -> None:
    """Through SQLite, so that the copy is whole even while the Formgrader has either open."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


class Backup:
    """The gradebook and the old source are kept. The rest can be made again from them."""

    def __init__(self, course: Course, name: str) -> None:
        self._gradebook = gradebook_file(course)
        self.folder = course.root / layout.BACKUPS / f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        students = {
            s
            for step in ("submitted", "autograded", "feedback")
            for s in course.who_has(step, name)
        }
        rest = [course.folder("release", name), course.root / layout.RECORDS / name]
        rest += [
            course.folder(step, name, s) for step in ("autograded", "feedback") for s in students
        ]
        self._copies = {path: self.folder / "rest" / str(n) for n, path in enumerate(rest)}
        self._copies[course.folder("source", name)] = self.folder / "source"
        try:
            self.folder.mkdir(parents=True, mode=0o770)
            copy_gradebook(self._gradebook, self.folder / "gradebook.db")
            for path, copy in self._copies.items():
                if path.exists():
                    shutil.copytree(path, copy, symlinks=True)
        except (OSError, sqlite3.Error) as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise InputError(
                f"Nothing was changed, since no backup could be made: {error}"
            ) from error

    def restore(self) -> None:
        copy_gradebook(self.folder / "gradebook.db", self._gradebook)
        for path, copy in self._copies.items():
            if path.exists():
                rmtree(path)
            if copy.exists():
                shutil.move(copy, path)
        rmtree(self.folder)

    def trim(self) -> None:
        if (self.folder / "rest").exists():
            rmtree(self.folder / "rest")

"""The one way to write a course: under its lock, and whole or not at all.

Files are swapped through a journal, inside one transaction of the gradebook. That transaction also
stores the journal's name, so its commit decides for both. Whoever finds a journal that was left
behind finishes it if the gradebook has its name, and else undoes it.
"""

import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from nbgrader.api import Gradebook
from sqlalchemy import Column, MetaData, String, Table, inspect
from sqlalchemy.orm import scoped_session, sessionmaker

from schedlab.errors import InputError
from schedlab.files import Format
from schedlab.wording import counted
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.journal import Journal, copy_path

PATIENCE_SECONDS = 5
_LAST_CHANGE = Table("schedlab_change", MetaData(), Column("name", String(32)))


class Writer:
    """Writes to a course. Each is readable at once, and final at `commit` or the block's end."""

    def __init__(self, course: Course, scratch: Path) -> None:
        self.course, self._scratch = course, scratch
        self._open, self._journal = ExitStack(), _new_journal(course)
        # What has become final: the folder of the backup, and a paragraph for each changed mark.
        self.backup: Path | None = None
        self.changes: list[str] = []
        self.has_committed = self._wants_backup = False
        self._pending: dict[object, str] = {}

    @property
    def gradebook(self) -> Gradebook:
        """The gradebook in this change's transaction, which locks out other writers."""
        if self.course.transaction is None:
            self._open.enter_context(_swapping(self.course))
            gradebook = self._open.enter_context(self.course.gradebook())
            self._connection = self._open.enter_context(gradebook.engine.connect())
            self._connection.begin()
            if self.course.gradebook_file:
                # Spilling its cache would lock out the reads of what was there before.
                self._connection.exec_driver_sql("PRAGMA cache_spill = OFF")
                self._connection.exec_driver_sql("BEGIN IMMEDIATE")
            # nbgrader's methods commit as they go. On this connection that only flushes.
            gradebook.db = scoped_session(sessionmaker(self._connection))
            self.course.transaction = gradebook
        return self.course.transaction

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @contextmanager
    def staging(self, target: Path) -> Iterator[Path]:
        """Yields a path at which to make the file or folder that will replace `target`."""
        try:
            yield (staged := self.scratch() / "staged")
            self._replace(target, staged)
        except OSError as error:
            raise cannot_write(target, error) from error

    def write(self, target: Path, data: bytes) -> None:
        with self.staging(target) as staged:
            staged.write_bytes(data)

    def store(self, target: Path, form: Format, content: Mapping[str, Any]) -> None:
        """Write one of the course's JSON files, which others on the machine must not read."""
        with self.staging(target) as staged:
            staged.touch(0o660)
            staged.write_text(form.dumps(content, indent=1) + "\n")

    def remove(self, target: Path) -> None:
        if target.exists():
            self._replace(target, None)

    def back_up(self) -> None:
        """Keep the gradebook as it is, and whatever is replaced from this commit on."""
        self._wants_backup = True

    def list_change(self, whose: object, paragraph: str) -> None:
        """Note how a student's marks changed, in place of any uncommitted note about them."""
        self._pending[whose] = paragraph
        if not paragraph:
            del self._pending[whose]

    def commit(self) -> None:
        backup = self._write_backup() if self._wants_backup or self._pending else self.backup
        if self.course.transaction is None:
            return
        self.gradebook.db.commit()
        _LAST_CHANGE.create(self._connection, checkfirst=True)
        self._connection.execute(_LAST_CHANGE.delete())
        self._connection.execute(_LAST_CHANGE.insert().values(name=self._journal.folder.name))
        try:
            self._connection.commit()
        finally:
            self._close(backup)

    def roll_back(self) -> None:
        if self.course.transaction is not None:
            self._close(self.backup)
        self._open.close()

    def report(self) -> str:
        """Describe the marks that have changed, and where the backup is."""
        heading = f"Marks changed for {counted(len(self.changes), 'student')}:"
        lines = (
            [heading, *(f"  {one}" for one in self.changes)]
            if self.changes
            else ["No mark changed."]
        )
        return "\n".join([*lines, f"The course's marks as they were: {self.backup}"])

    def _close(self, backup: Path | None) -> None:
        """End the change. Only the gradebook knows whether an interrupted commit went through."""
        journal, self._journal = self._journal, _new_journal(self.course)
        pending, self._pending, self.course.transaction = self._pending, {}, None
        with _swapping(self.course):
            self._open.close()
            if _last_change(self.course) == journal.folder.name:
                self.has_committed, self.backup = True, backup
                self.changes += pending.values()
            self._wants_backup = self.backup is not None
            _recover(self.course)

    def _replace(self, target: Path, staged: Path | None) -> None:
        assert self.gradebook
        self._journal.replace(target, staged)

    def _write_backup(self) -> Path:
        """Write the backup, whose contents can be copied over the course to restore it."""
        root, database = self.course.root, self.course.gradebook_file
        folder = self.backup or root / layout.BACKUPS / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        for target, old in list(self._journal.replaced()):
            # Feedback pages are large, and can be made again.
            is_wanted = target.is_relative_to(root) and target.suffix != ".html"
            if is_wanted and not (copy := folder / target.relative_to(root)).exists():
                with self.staging(copy) as staged:
                    copy_path(old, staged)
        if database and not self.backup:
            with self.staging(folder / database.name) as staged:
                staged.touch(0o660)
                _copy_database(database, staged)
        if self._pending:
            listed = "\n".join([*self.changes, *self._pending.values(), ""])
            self.write(folder / "changes.txt", listed.encode(errors="replace"))
        return folder


def _copy_database(source: Path, target: Path) -> None:
    """Copy through SQLite, so that the copy is whole even while the Formgrader has it open."""
    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        raise OSError(None, str(error)) from error


def cannot_write(path: Path | str, error: OSError) -> InputError:
    # shutil.copytree reports a list of sources, targets and causes.
    is_list = isinstance(error, shutil.Error) and isinstance(error.args[0], list)
    cause = error.args[0][0][2].split(": ")[0] if is_list else error.strerror or error
    return InputError(f"Cannot write {path}: {cause}. Fix that, and run the same command again.")


def _new_journal(course: Course) -> Journal:
    return Journal(course.root, course.root / layout.WORKING / f"change-{secrets.token_hex(6)}")


def _swapping(course: Course) -> FileLock:
    """Return the lock that readers hold, and a writer from its first write until it commits."""
    return FileLock(course.root / layout.WORKING / "swapping.lock", is_singleton=True)


def _last_change(course: Course) -> str | None:
    with course.gradebook() as gradebook:
        has_one = inspect(gradebook.engine).has_table(_LAST_CHANGE.name)
        return gradebook.db.scalar(_LAST_CHANGE.select()) if has_one else None


def _recover(course: Course) -> None:
    for folder in (course.root / layout.WORKING).glob("change-*"):
        journal = Journal(course.root, folder)
        (journal.finish if folder.name == _last_change(course) else journal.undo)()


@contextmanager
def reading(course: Course) -> Iterator[None]:
    """Wait until no change is half made, and keep it so."""
    with ExitStack() as stack:
        if course.transaction is None and (course.root / layout.WORKING).is_dir():
            with suppress(OSError):  # Someone who may only read the course.
                stack.enter_context(_swapping(course))
            _recover(course)
        yield


@contextmanager
def writing(course: Course) -> Iterator[Writer]:
    """Lock the course and yield its writer. An exception undoes all since the last commit."""
    scratch = course.root / layout.WORKING / "scratch"
    try:
        scratch.parent.mkdir(exist_ok=True)
        with FileLock(scratch.with_name("writing.lock"), timeout=PATIENCE_SECONDS):
            with reading(course):
                shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(0o700)
            writer = Writer(course, scratch)
            try:
                with course.gradebook():  # This words any error from the database.
                    yield writer
                    writer.commit()
            finally:
                writer.roll_back()
                shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise InputError(
            "This course is being graded already, or changed by another command. Wait for that "
            "to end."
        ) from None
    except OSError as error:
        raise cannot_write(error.filename or course.root, error) from error

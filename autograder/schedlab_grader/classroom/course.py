"""A course folder: its nbgrader configuration, its folders and its gradebook."""

import glob
import logging
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from datetime import datetime
from functools import cached_property
from pathlib import Path

from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import scoped_session, sessionmaker
from traitlets import TraitError
from traitlets.config.loader import Config, PyFileConfigLoader

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.nbgrader.times import home_zone, replace_time_readers
from schedlab_grader.classroom.times import read_timestamp


class Course:
    def __init__(self, folders: CourseDirectory, config: Config) -> None:
        self.folders, self.config, self.root = folders, config, Path(folders.root)
        # While a change is under way, its own reads go through its transaction.
        self.transaction: Gradebook | None = None
        layout.require_known_course(self.root)
        replace_time_readers(config)

    def folder(self, step: str, assignment: str, student: str = ".") -> Path:
        """Return the folder of a step: source, release, submitted, autograded or feedback."""
        name = getattr(self.folders, f"{step}_directory")
        return Path(os.path.normpath(self.folders.format_path(name, student, assignment)))

    def _matches(self, step: str, assignment: str, student: str) -> list[str]:
        """Return what the one `*` among the arguments stands for, in the folders that exist."""
        before, after = str(self.folder(step, assignment, student)).rsplit("*", 1)
        pattern = re.compile(f"{re.escape(before)}(.*){re.escape(after)}", re.DOTALL)
        paths = glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")  # noqa: PTH207
        return sorted(m[1] for path in paths if Path(path).is_dir() and (m := pattern.match(path)))

    def assignments(self, pattern: str = "*") -> list[str]:
        names = {*self._matches("source", "*", "."), *self._matches("release", "*", ".")}
        return sorted(name for name in names if Path(name).match(pattern))

    def require_assignment(self, name: str) -> None:
        if name not in (names := self.assignments()):
            fix = did_you_mean(next((n for n in names if n.startswith(name)), name), names)
            raise InputError(f'The course has no "{name}".{fix} It has: {", ".join(names)}.')

    def includes(self, student: str, pattern: str = "*") -> bool:
        excluded = self.folders.student_id_exclude.split(",")
        return student not in excluded and (pattern in ("", "*") or Path(student).match(pattern))

    def who_has(self, step: str, assignment: str, pattern: str = "*") -> list[str]:
        return [one for one in self._matches(step, assignment, "*") if self.includes(one, pattern)]

    def who_handed_in(self, assignment: str) -> list[str]:
        return self.who_has("submitted", assignment)

    def in_the_exchange(self, part: str) -> Path:
        """Return the `outbound`, `inbound` or `feedback` folder of nbgrader's default exchange."""
        root = self.config.Exchange.get("root", "/usr/local/share/nbgrader/exchange")
        return self.root / str(root) / str(self.folders.course_id) / part

    def handed_in_at(
        self, assignment: str, student: str, step: str = "submitted"
    ) -> datetime | None:
        folder = self.folder(step, assignment, student)
        return read_timestamp(folder, self.root, home_zone(self.config))

    @property
    def gradebook_file(self) -> Path | None:
        """The gradebook's file, or None if its database is not SQLite."""
        _, is_sqlite, path = str(self.folders.db_url).partition("sqlite:///")
        return self.root / path if is_sqlite else None

    def private_paths(self) -> tuple[Path, ...]:
        """Return the paths that no kernel may see, wherever the instructor has put them."""
        steps = ("source", "solution", "submitted", "autograded", "feedback")
        paths = [getattr(self.folders, f"{step}_directory") for step in steps]
        paths += [self.config.Exchange.get("root", "."), ".", "labs", layout.EXAMS, layout.BACKUPS]
        return tuple(self.root / path for path in [*paths, self.gradebook_file or "."])

    @cached_property
    def _opened(self) -> Gradebook:
        """The gradebook, opened once because its engine caches compiled queries."""
        # For a new database nbgrader runs `alembic`, even where no environment is activated.
        scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)
        if scripts not in path.split(os.pathsep):
            os.environ["PATH"] = os.pathsep.join([scripts, path])
        authenticator = Authenticator(config=self.config)
        with Gradebook(self.folders.db_url, self.folders.course_id, authenticator) as opened:
            return opened

    @contextmanager
    def gradebook(self, *, as_committed: bool = False) -> Iterator[Gradebook]:
        """Open a session. With `as_committed`, it does not see the change under way."""
        try:
            if self.transaction and not as_committed:
                yield self.transaction
                return
            with copy(self._opened) as gradebook:
                gradebook.db = scoped_session(sessionmaker(gradebook.engine))
                yield gradebook
        except SQLAlchemyError as error:
            raise InputError(
                f"The gradebook cannot be used: {self.gradebook_file or 'its database'}: "
                f"{getattr(error, 'orig', error)}. If the disk is full, make room. If it is "
                "locked, wait for the program that writes to it. If it is from an older nbgrader, "
                "back it up and run `nbgrader db upgrade`. If it is damaged, restore a backup."
            ) from error


def open_course(folder: Path) -> Course:
    """Open the course that holds this folder, configured as nbgrader would find it."""
    root, name = layout.course_around(folder), layout.CONFIG_FILE
    if root is None or not (root / name).is_file():
        raise InputError(
            f"{folder} is not a course folder, with {layout.COURSE_FILE} and {name}. "
            "Go to one, or make one with `schedlab teach init DIR`."
        )
    layout.require_known_course(root)
    if str(root) not in sys.path:
        sys.path.append(str(root))  # nbgrader looks here too, for a late-penalty plugin.
    config = Config({"CourseDirectory": {"root": str(root)}})
    for path in (Path(place, name) for place in [*jupyter_config_path()[::-1], str(root)]):
        try:
            if path.is_file():
                config.merge(PyFileConfigLoader(path.name, str(path.parent)).load_config())
        except Exception as error:
            raise InputError(f"{path} does not load: {error!r}. Fix it and try again.") from error
    try:
        return Course(CourseDirectory(config=config, log=logging.getLogger(__name__)), config)
    except TraitError as error:
        raise InputError(f"Fix {name}: {error}") from error


def course_of(folders: CourseDirectory) -> Course | None:
    """Open the course, or return None for a plain nbgrader course on the same server."""
    is_ours = (Path(folders.root) / layout.COURSE_FILE).is_file()
    return open_course(Path(folders.root)) if is_ours else None

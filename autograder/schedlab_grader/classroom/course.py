"""A course folder: its nbgrader configuration, its gradebook, and making a new one."""

import glob
import json
import logging
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.resources import files
from pathlib import Path

from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import SQLAlchemyError
from traitlets import TraitError
from traitlets.config.loader import Config, PyFileConfigLoader

from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.nbgrader_times import home_zone, replace_time_readers
from schedlab_grader.classroom.times import read_timestamp
from schedlab_grader.notebooks.source import all_labs
from schedlab_grader.notebooks.workbook import write_lab, write_new

CONFIG_FILE = "nbgrader_config.py"


class Course:
    def __init__(self, folders: CourseDirectory, config: Config) -> None:
        self.folders, self.config, self.root = folders, config, Path(folders.root)
        # For a trial copy of a course: the original's private paths.
        self.hidden_too: tuple[Path, ...] = ()
        layout.require_known_format(self.root)
        replace_time_readers(config)

    def folder(self, step: str, assignment: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        name = getattr(self.folders, f"{step}_directory")
        return Path(os.path.normpath(self.folders.format_path(name, student, assignment)))

    def _matches(self, step: str, assignment: str, student: str) -> list[str]:
        """What the one `*` among the arguments stands for, in the folders that exist."""
        before, after = str(self.folder(step, assignment, student)).rsplit("*", 1)
        pattern = re.compile(f"{re.escape(before)}(.*){re.escape(after)}", re.DOTALL)
        paths = glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")  # noqa: PTH207
        return sorted(m[1] for path in paths if Path(path).is_dir() and (m := pattern.match(path)))

    def assignments(self) -> list[str]:
        return sorted({*self._matches("source", "*", "."), *self._matches("release", "*", ".")})

    def who_has(self, step: str, assignment: str) -> list[str]:
        excluded = self.folders.student_id_exclude.split(",")
        return [s for s in self._matches(step, assignment, "*") if s not in excluded]

    def who_handed_in(self, assignment: str) -> list[str]:
        return self.who_has("submitted", assignment)

    def in_the_exchange(self, part: str) -> Path:
        """`outbound` or `inbound`, where nbgrader's default exchange keeps them."""
        root = self.config.Exchange.get("root", "/usr/local/share/nbgrader/exchange")
        return self.root / str(root) / str(self.folders.course_id) / part

    def handed_in_at(self, assignment: str, student: str) -> datetime | None:
        folder = self.folder("submitted", assignment, student)
        return read_timestamp(folder, self.root, home_zone(self.config))

    def remove_feedback(self, assignment: str, student: str) -> None:
        """For pages whose score no longer holds, which `release_feedback` would still send."""
        folder = self.folder("feedback", assignment, student)
        for notebook in self.folder("release", assignment).glob("*.ipynb"):
            (folder / f"{notebook.stem}.html").unlink(missing_ok=True)

    def private_paths(self) -> tuple[Path, ...]:
        """What no kernel may see, wherever the instructor has put it."""
        steps = ("source", "solution", "submitted", "autograded", "feedback")
        paths = [getattr(self.folders, f"{step}_directory") for step in steps]
        paths += [self.config.Exchange.get("root", "."), ".", "labs", layout.EXAMS, layout.BACKUPS]
        if self.folders.db_url.startswith("sqlite:///"):
            paths.append(self.folders.db_url.removeprefix("sqlite:///"))
        return (*(self.root / path for path in paths), *self.hidden_too)

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        # For a new database nbgrader runs `alembic`, even where no environment is activated.
        scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)
        if scripts not in path.split(os.pathsep):
            os.environ["PATH"] = os.pathsep.join([scripts, path])
        authenticator = Authenticator(config=self.config)
        try:
            with Gradebook(self.folders.db_url, self.folders.course_id, authenticator) as opened:
                yield opened
        except SQLAlchemyError as error:
            raise InputError(
                f"The gradebook cannot be used: {getattr(error, 'orig', error)}. If it is locked, "
                "wait for the program that writes to it. If it is from an older nbgrader, back it "
                "up and run `nbgrader db upgrade`. If it is damaged, restore a backup."
            ) from error


def open_course(folder: Path) -> Course:
    """The course that this folder is, or is in, configured as nbgrader would find it."""
    root = layout.course_around(folder)
    if root is None or not (root / CONFIG_FILE).is_file():
        raise InputError(
            f"{folder} is not a course folder, with {layout.COURSE_FILE} and {CONFIG_FILE}. "
            "Go to one, or make one with `schedlab teach init DIR`."
        )
    layout.require_known_format(root)
    if str(root) not in sys.path:
        sys.path.append(str(root))  # nbgrader looks here too, for a late-penalty plugin.
    config = Config({"CourseDirectory": {"root": str(root)}})
    for path in (Path(place, CONFIG_FILE) for place in [*jupyter_config_path()[::-1], str(root)]):
        try:
            if path.is_file():
                config.merge(PyFileConfigLoader(path.name, str(path.parent)).load_config())
        except Exception as error:
            raise InputError(f"{path} does not load: {error!r}. Fix it and try again.") from error
    try:
        return Course(CourseDirectory(config=config, log=logging.getLogger(__name__)), config)
    except TraitError as error:
        raise InputError(f"Fix {CONFIG_FILE}: {error}") from error


def init_course(root: Path) -> Iterator[tuple[str, str]]:
    """Add whatever the course lacks, and overwrite nothing. Yields each line to say, with the
    name of the lab if that is new."""
    root = root.absolute()
    layout.require_known_format(root)
    template = files("schedlab_grader.classroom") / "templates" / "nbgrader_config.txt"
    write_new(root / CONFIG_FILE, template.read_text("utf-8"))
    write_new(root / layout.COURSE_FILE, json.dumps({"format": layout.FORMAT}) + "\n")
    course = open_course(root)
    if "exporter_class" not in course.config.Autograde:
        yield (
            f"Your {CONFIG_FILE} was kept. Labs are not marked safely until you add these lines:\n"
            "    from schedlab_grader.classroom.config import configure\n    configure(c)",
            "",
        )
    if course.config.Exchange.get("root") == str(root / "exchange"):
        (root / "exchange").mkdir(exist_ok=True)
    with course.gradebook():
        pass
    for lab in all_labs(course.root).values():
        path, is_new = write_lab(lab, course.folder("source", lab.name).parent, solutions=True)
        yield (
            f"{'Wrote' if is_new else 'Kept '} {os.path.relpath(path, root)}",
            lab.name if is_new else "",
        )

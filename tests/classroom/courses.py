"""Course folders for tests, made and driven by the product's own commands."""

import csv
import io
import logging
import os
import re
import shutil
import subprocess
import tarfile
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook
from nbgrader.converters import GenerateAssignment
from typer.testing import CliRunner

from schedlab.polling import poll
from schedlab_grader.classroom.course import open_course
from schedlab_grader.cli.teach.app import app
from tests.commands import BIN, run
from tests.marking.notebooks import RIGHT, TINY, answered, as_bytes

# Only a failing test waits this long.
PATIENCE_SECONDS = 600
ON_TIME = "2030-01-01 09:00:00.000000 UTC"
RELEASED = Path(__file__).parent / "released"


@dataclass(frozen=True)
class Course:
    root: Path
    lab: str = "tiny"

    @classmethod
    def new(cls, root, lab="tiny"):
        shutil.copytree(TINY.folder, root / "labs" / "tiny")
        run("schedlab", "teach", "init", root)
        return cls(root, lab)

    @classmethod
    def released(cls, release, root):
        with tarfile.open(RELEASED / f"course-{release}.tar.xz") as archive:
            archive.extractall(root, filter="data")
        return cls(root)

    def copy(self, root):
        return Course(shutil.copytree(self.root, root), self.lab)

    def environment(self, **more):
        return os.environ | {"JUPYTER_DATA_DIR": str(self.root.parent / "jupyter")} | more

    def teach(self, *arguments, check=True, **variables):
        env = self.environment(**variables)
        return run("schedlab", "teach", *arguments, cwd=self.root, env=env, check=check)

    def call(self, *arguments):
        """As `teach`, but in this process, which saves the seconds that nbgrader takes to load."""
        with chdir(self.root):
            return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def convert(self, converter, student="*", **options):
        """One of nbgrader's steps, in this process."""
        course = open_course(self.root)
        course.folders.assignment_id, course.folders.student_id = self.lab, student
        log = logging.getLogger("nbgrader under test")
        converter(course.folders, config=course.config, log=log, **options).start()

    def grade(self, *arguments, **options):
        return self.teach("grade", self.lab, *arguments, **options)

    def nbgrader(self, command, *arguments, check=True, cwd=None):
        place = {"cwd": cwd or self.root, "env": self.environment()}
        return run("nbgrader", command, self.lab, *arguments, check=check, **place)

    def add_assignment(self, *arguments, check=True):
        command = "db", "assignment", "add", self.lab, *arguments
        return run("nbgrader", *command, cwd=self.root, env=self.environment(), check=check)

    @contextmanager
    def grading(self, *arguments):
        """`teach grade`, left running."""
        with subprocess.Popen(
            [BIN / "schedlab", "teach", "grade", self.lab, *arguments],
            cwd=self.root,
            env=self.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def configure(self, *lines):
        with (self.root / "nbgrader_config.py").open("a") as file:
            print(*lines, sep="\n", file=file)

    def path(self, step, student=".", suffix=".ipynb"):
        return self.root / step / student / self.lab / f"{self.lab}{suffix}"

    def answered(self, answers):
        return answered(answers, nbformat.read(self.path("release"), 4))

    def held_at(self, gate):
        """Full marks, but the first check of it writes to `gate` and then hangs."""
        return self.answered(RIGHT | {"count": f"lab.answer(taints=1, gate={str(gate)!r})"})

    def hand_in(self, student, notebook, *, name=None, at=ON_TIME):
        folder = self.path("submitted", student).parent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        data = notebook if isinstance(notebook, bytes) else as_bytes(notebook)
        (folder / (name or f"{self.lab}.ipynb")).write_bytes(data)
        (folder / "timestamp.txt").write_text(at)

    def gradebook(self):
        return Gradebook(f"sqlite:///{self.root}/gradebook.db", "schedlab")

    def set_due_date(self, text):
        with open_course(self.root).gradebook() as gradebook:
            gradebook.update_or_create_assignment(self.lab, duedate=text)

    def mark_by_hand(self, student, cell, **marks):
        with self.gradebook() as gradebook:
            grade = gradebook.find_grade(cell, self.lab, self.lab, student)
            for name, value in marks.items():
                setattr(grade, name, value)
            gradebook.db.commit()

    @contextmanager
    def editing_the_source(self):
        source = nbformat.read(self.path("source"), 4)
        yield source
        nbformat.write(source, self.path("source"))
        self.convert(GenerateAssignment, force=True)

    def report(self):
        self.call("report", self.lab)
        return (self.root / "reports" / f"{self.lab}.html").read_text()

    def rows(self):
        rows = csv.DictReader(io.StringIO(self.call("export", self.lab).stdout))
        return {row["student_id"]: row for row in rows}

    def marks(self):
        """By student: the score, or the status where the score is empty."""
        rows = self.rows().items()
        return {key: float(row["score"]) if row["score"] else row["status"] for key, row in rows}


def text_of(page):
    return " ".join(re.sub("(?s)<style.*?</style>|<[^>]+>", " ", page).split())


def held_worker(gate, process):
    """The id and the private folder of the worker that has reached the gate."""
    poll(lambda: (gate.exists() and gate.read_text()) or process.poll(), PATIENCE_SECONDS)
    assert process.poll() is None, process.stdout.read()
    pid, folder = gate.read_text().split(" ", 1)
    return int(pid), Path(folder)

"""Course folders for tests, made and driven by the product's own commands."""

import csv
import io
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook

from schedlab.polling import poll
from tests.commands import BIN, run
from tests.marking.notebooks import RIGHT, TINY, answered, as_bytes

# Only a failing test waits this long.
PATIENCE_SECONDS = 600
ON_TIME = "2030-01-01 09:00:00.000000 UTC"


@dataclass(frozen=True)
class Course:
    root: Path
    lab: str = "tiny"

    @classmethod
    def new(cls, root, lab="tiny"):
        shutil.copytree(TINY.folder, root / "labs" / "tiny")
        run("schedlab", "teach", "init", root)
        return cls(root, lab)

    def copy(self, root):
        return Course(shutil.copytree(self.root, root), self.lab)

    def environment(self, **more):
        return os.environ | {"JUPYTER_DATA_DIR": str(self.root.parent / "jupyter")} | more

    def teach(self, *arguments, check=True, **variables):
        env = self.environment(**variables)
        return run("schedlab", "teach", *arguments, cwd=self.root, env=env, check=check)

    def grade(self, *arguments, **options):
        return self.teach("grade", self.lab, *arguments, **options)

    def nbgrader(self, command, *arguments, check=True, cwd=None):
        place = {"cwd": cwd or self.root, "env": self.environment()}
        return run("nbgrader", command, self.lab, *arguments, check=check, **place)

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

    def marks(self):
        """By student: the score, or the status where the score is empty."""
        rows = csv.DictReader(io.StringIO(self.teach("export", self.lab).stdout))
        return {r["student_id"]: float(r["score"]) if r["score"] else r["status"] for r in rows}


def held_worker(gate, process):
    """The id and the private folder of the worker that has reached the gate."""
    poll(lambda: (gate.exists() and gate.read_text()) or process.poll(), PATIENCE_SECONDS)
    assert process.poll() is None, process.stdout.read()
    pid, folder = gate.read_text().split(" ", 1)
    return int(pid), Path(folder)

"""An exam as its course keeps it, in exams/NAME. None of this is released.

`labs/` there is the course's own copy of the exercises, so that an upgrade changes no paper.
"""

import hmac
from functools import cached_property
from pathlib import Path
from typing import Any

from schedlab.errors import InputError
from schedlab.files import Format
from schedlab.wording import did_you_mean
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.digests import files_digest
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.marking.marks import files_of_lab
from schedlab_grader.notebooks.exam_notebook import Questions
from schedlab_grader.notebooks.papers import plain_id

FORMAT = Format(1, "Restore it from a backup: no paper can be marked without it.")
_FILE = "exam.json"


def exam_names(root: Path) -> list[str]:
    return sorted(path.parent.name for path in (root / layout.EXAMS).glob(f"*/{_FILE}"))


def save_exam(writer: Writer, name: str, stored: dict[str, object]) -> None:
    writer.store(writer.course.root / layout.EXAMS / name / _FILE, FORMAT, stored)


class Exam:
    def __init__(self, root: Path, name: str) -> None:
        self.name, self.folder = name, root / layout.EXAMS / name
        if FORMAT.read(self.folder / _FILE, self._load) is None:
            raise InputError(f"{self.folder / _FILE} is missing. {FORMAT.advice}")

    def _load(self, stored: dict[str, Any]) -> "Exam":
        self._stored, self._secret = stored, bytes.fromhex(stored["secret"])
        self.questions = Questions(self.folder / "labs", dict(stored["questions"]))
        self.live_checks = bool(stored["live_checks"])
        self.students: list[str] = list(stored["students"])
        # By student: the `paper` that the instructor chose, and the `notebook` that it was for.
        self.marked_as: dict[str, dict[str, str]] = dict(stored["marked_as"])
        return self

    def save(self, writer: Writer) -> None:
        changed = {"students": self.students, "marked_as": self.marked_as}
        save_exam(writer, self.name, self._stored | changed)

    def seed(self, student: str) -> int:
        digest = hmac.digest(self._secret, plain_id(student).encode(errors="replace"), "sha256")
        return int.from_bytes(digest[:6])

    def choose_paper(self, student: str, notebook: bytes, paper: str) -> None:
        self.marked_as[student] = {"paper": self.require(paper), "notebook": files_digest(notebook)}

    def chosen_paper(self, student: str, notebook: bytes) -> str:
        """Return the paper that the instructor chose for this very notebook, or ""."""
        choice = self.marked_as.get(student)
        return choice["paper"] if choice and choice["notebook"] == files_digest(notebook) else ""

    @property
    def edition(self) -> str:
        """A digest of the exercises, by which papers that were made from older ones are noticed."""
        return files_digest(b"", self.files)

    def find(self, written: str) -> str | None:
        """Return the student with a paper whom this id means, or None."""
        return next((one for one in self.students if plain_id(one) == plain_id(written)), None)

    def require(self, written: str) -> str:
        if (student := self.find(written)) is None:
            raise InputError(
                f'"{written}" has no paper in {self.name}.{did_you_mean(written, self.students)} '
                f"If they belong on the roster, add them and run `schedlab teach exam {self.name}`."
            )
        return student

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The exercises' files, without their answers."""
        return {
            f"{topic}/{name}": data
            for topic, lab in self.questions.labs.items()
            for name, data in files_of_lab(lab).items()
        }

"""Whose paper a notebook shows. Marking does not go by this, but by who handed it in."""

import os
from contextlib import suppress
from pathlib import Path

from schedlab.errors import InputError
from schedlab.files import Damaged, Format, damaged_path, write_atomic
from schedlab.ui.notebook import is_run_by_nbgrader
from schedlab_grader.notebooks.papers import Paper, Papers, paper_key, plain_id

FORMAT = Format(1)
# Beside the notebook, so that a new kernel need not ask again.
FILE = ".schedlab-student.json"


class Identity:
    def __init__(self, exam: str, papers: Papers, folder: Path) -> None:
        self._exam, self._papers, self._file = exam, papers["papers"], folder / FILE
        self._given, self._is_damaged = "", False
        try:
            self._given = FORMAT.read(self._file, lambda stored: str(stored["student"])) or ""
        except Damaged:
            self._is_damaged = True

    @property
    def _from_the_hub(self) -> str:
        """JupyterHub's user if they have a paper. An instructor has none, and may see any."""
        user = os.environ.get("JUPYTERHUB_USER", "")
        return user if self._has_paper(user) else ""

    @property
    def student(self) -> str:
        student = self._from_the_hub or self._given
        if not self._has_paper(student):
            raise InputError(
                "Say who you are first. At the top of the notebook, put your id into "
                'lab.identify(""), and run that cell.'
            )
        return student

    @property
    def paper(self) -> Paper:
        return self._papers[paper_key(self._exam, self.student)]

    def name(self, student: str) -> None:
        if not student:
            return
        if (user := self._from_the_hub) and plain_id(user) != plain_id(student):
            raise InputError(f'JupyterHub knows you as "{user}". Leave the quotes empty.')
        if not self._has_paper(student):
            raise InputError(
                f'"{student[:60]}" is not on the roster of {self._exam}. Check your id. If it is '
                "right, ask your instructor to add you."
            )
        self._given = student
        if is_run_by_nbgrader():
            return
        with suppress(OSError):  # The next kernel asks again.
            if self._is_damaged:
                self._file.rename(damaged_path(self._file))
                self._is_damaged = False
            write_atomic(self._file, FORMAT.dumps({"student": student}), 0o644)

    def _has_paper(self, student: str) -> bool:
        return paper_key(self._exam, student) in self._papers

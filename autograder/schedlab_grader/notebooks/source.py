"""A lab's folder: lab.md (the lesson), exercises.py, answers.md and perhaps experiment.py."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.exercises.dumps import COPY_FILE, packed_copy
from schedlab_grader.exercises.lab import Exercise, Lab
from schedlab_grader.notebooks.changes import changed, is_a_change
from schedlab_grader.notebooks.lab_imports import LabImporter, code_files

if TYPE_CHECKING:
    from nbformat import NotebookNode

Role = Literal["solution", "also", "wrong"]
ROLES: tuple[Role, ...] = ("solution", "also", "wrong")
# The folder, among the labs, that has a folder for each topic of drills.
BANK = "drills"


@dataclass(frozen=True)
class Answer:
    """A cell from answers.md. A wrong one must score `score`, with feedback that has `says`."""

    exercise: str
    role: Role
    code: str
    says: str = ""
    score: float = 0


def _read_markdown(path: Path) -> NotebookNode:
    import jupytext

    try:
        notebook: NotebookNode = jupytext.reads(path.read_text(encoding="utf-8-sig"), fmt="md")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as UTF-8 text.") from error
    return notebook


@dataclass(frozen=True)
class LabSource:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def cells(self) -> list[NotebookNode]:
        """The lesson's cells. Where an exercise has `draw`, its task and starter are templates."""
        return list(_read_markdown(self.folder / "lab.md").cells)

    @cached_property
    def title(self) -> str:
        heading = re.match(r"# (.+)", self.cells[0].source if self.cells else "")
        if heading is None:
            raise InputError(f'{self.folder / "lab.md"} must begin with a heading: "# Title".')
        return heading[1]

    @property
    def minutes(self) -> str:
        """The length that the lab's opening states, or nothing."""
        stated = re.search(r"(\d+) minutes", self.cells[0].source)
        return stated[1] if stated else ""

    @property
    def spec(self) -> ClusterSpec:
        return self.declared.spec

    @cached_property
    def declared(self) -> Lab:
        lab = getattr(self.module("exercises"), "lab", None)
        if not isinstance(lab, Lab):
            raise InputError(f"{self.folder / 'exercises.py'} must define `lab = Lab()`.")
        return lab

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        """The exercises by id, in the lesson's order."""
        lab = self.declared
        tasks, starters = (
            [cell.metadata[key] for cell in self.cells if key in cell.metadata]
            for key in ("task", "answer")
        )
        if tasks != starters or sorted(tasks) != sorted(lab.exercises):
            raise InputError(
                f"In {self.folder}, each exercise needs one task and then one answer cell in "
                f"lab.md.\n  exercises.py: {list(lab.exercises)}\n  tasks: {tasks}\n"
                f"  answer cells: {starters}"
            )
        return {key: lab.exercises[key] for key in tasks}

    @cached_property
    def _answer_cells(self) -> list[NotebookNode]:
        return list(_read_markdown(self.folder / "answers.md").cells)

    @cached_property
    def answers(self) -> list[Answer]:
        """The cells of answers.md, before `variant` fills in the drawn values."""
        path, answers = self.folder / "answers.md", []
        for cell in self._answer_cells:
            if cell.cell_type != "code":
                continue
            role = next((role for role in ROLES if role in cell.metadata), None)
            if role is None or cell.metadata[role] not in self.exercises:
                raise InputError(
                    f'Each cell of {path} needs solution="ID", also="ID" or wrong="ID", with one '
                    f"of {list(self.exercises)}. This one has {dict(cell.metadata)}."
                )
            says, score = cell.metadata.get("says", ""), cell.metadata.get("score", 0)
            answers.append(Answer(cell.metadata[role], role, cell.source, says, score))
        solutions = {one.exercise: one.code for one in answers if one.role == "solution"}
        for place, one in enumerate(answers):
            if is_a_change(one.code):
                where = f"In {path}, an answer to {one.exercise}"
                code = changed(solutions.get(one.exercise, ""), one.code, where)
                answers[place] = replace(one, code=code)
        return answers

    @cached_property
    def right_mutants(self) -> dict[str, list[str]]:
        """By exercise, the names of the mutants that answers.md lists as right answers."""
        path = self.folder / "answers.md"
        listed: dict[str, list[str]] = {}
        for cell in self._answer_cells:
            if (key := cell.metadata.get("mutants")) is None:
                continue
            if key not in self.exercises:
                guess = did_you_mean(str(key), self.exercises)
                raise InputError(f'{path} lists mutants of "{key}", which is no exercise.{guess}')
            names = []
            for item in re.split(r"\n(?=[-*] )", cell.source.strip()):
                if (match := re.fullmatch(r"(?s)[-*] `([^`]+)`:\s+\S.*", item)) is None:
                    raise InputError(f'In {path}, write "{item}" as "- `NAME`: why it is right".')
                names.append(match[1])
            listed[key] = [*listed.get(key, []), *names]
        return listed

    def variant(self, exercise: str, seed: int = 0, *, names_of: int | None = None) -> Variant:
        return Variant(self, self.exercises[exercise].with_seed(seed, names_of=names_of), seed)

    def solution(self, exercise: str) -> str:
        return self.variant(exercise).solution

    def module(self, stem: str) -> ModuleType:
        """Run one of the lab's Python files afresh, and the files that it imports."""
        return LabImporter(self.folder).load(stem)

    @property
    def student_paths(self) -> list[Path]:
        """The lesson, and the code that a student needs to work the lab."""
        return [self.folder / "lab.md", *code_files(self.folder)]

    def is_dump(self, name: str | Path) -> bool:
        """Whether this file, named from the lab's folder, is its dump or a part of that."""
        if not self.declared.dump:
            return False
        # By what the path leads to, since a link or another letter case is the dump too.
        dump, path = self.folder / self.declared.dump, (self.folder / name).resolve()
        return dump.exists() and any(map(dump.samefile, filter(Path.exists, (path, *path.parents))))

    def with_copy_for_dump(self, files: dict[str, bytes]) -> dict[str, bytes]:
        """Return these files of the lab, with the copy that has no secrets in its dump's place."""
        if not (self.declared.dump and self.spec.blueprint):
            return files
        kept = {name: data for name, data in files.items() if not self.is_dump(name)}
        return kept | {COPY_FILE: packed_copy(self.spec.blueprint)}


@dataclass(frozen=True)
class Variant:
    """An exercise with its texts, as one seed has them. A fixed exercise has only one."""

    lab: LabSource
    exercise: Exercise
    seed: int

    @property
    def task(self) -> str:
        task, namespace = self._cell("task"), self.exercise.namespace
        return task if namespace == "default" else f"Work in the namespace `{namespace}`.\n\n{task}"

    @property
    def starter(self) -> str:
        return self._cell("answer")

    @property
    def task_and_starter(self) -> str:
        """The task followed by its starter, unless the starter has only comments."""
        has_code = re.search(r"(?m)^\s*[^#\s]", starter := self.starter)
        return (
            f"{self.task}\n\nYou may start from this:\n\n```\n{starter}\n```"
            if has_code
            else self.task
        )

    @cached_property
    def answers(self) -> list[Answer]:
        fill = self.exercise.fill
        return [
            replace(answer, code=fill(answer.code), says=fill(answer.says))
            for answer in self.lab.answers
            if answer.exercise == self.exercise.id
        ]

    @property
    def solution(self) -> str:
        key = self.exercise.id
        found = [a.code for a in self.lab.answers if (a.exercise, a.role) == (key, "solution")]
        if len(found) != 1:
            raise InputError(f'{self.lab.folder / "answers.md"} needs one cell solution="{key}".')
        return self.exercise.fill(found[0])

    @property
    def right_mutants(self) -> list[str]:
        return list(map(self.exercise.fill, self.lab.right_mutants.get(self.exercise.id, [])))

    def _cell(self, role: str) -> str:
        cells = (cell for cell in self.lab.cells if cell.metadata.get(role) == self.exercise.id)
        return self.exercise.fill(next(cells).source)


def shipped_folder() -> Path:
    packages = Path(__file__).parents[2]
    installed = packages / "schedlab_labs"
    return installed if installed.is_dir() else packages.parent / "labs"


def all_labs(near: Path | None = None) -> dict[str, LabSource]:
    """Return the shipped labs and those in `near`/labs, which win where a name is shared."""
    return _find_all("*/lab.md", near)


def all_topics(near: Path | None = None) -> dict[str, LabSource]:
    """Return the bank's topics and those in `near`/labs/drills, which win a shared name."""
    return _find_all(f"{BANK}/*/lab.md", near)


def _find_all(pattern: str, near: Path | None) -> dict[str, LabSource]:
    folders = [shipped_folder(), *([near.absolute() / "labs"] if near else [])]
    found = {path.parent.name: path.parent for root in folders for path in root.glob(pattern)}
    return {name: LabSource(found[name]) for name in sorted(found)}


def find_lab(name: str, near: Path | None = None) -> LabSource:
    labs = all_labs(near)
    if name not in labs:
        starting = [other for other in labs if other.startswith(name)]
        guess = did_you_mean(starting[0] if starting else name, labs)
        raise InputError(f'There is no lab "{name}".{guess} The labs: {", ".join(labs)}.')
    return labs[name]

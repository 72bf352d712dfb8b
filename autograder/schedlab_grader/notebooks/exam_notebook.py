"""An exam's questions, and its notebook. That is the same for everyone, so it holds no task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.views import markdown_bundle
from schedlab_grader.notebooks.build import assemble, exercise_end, exercise_start, graded
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.source import LabSource, Variant

IDENTITY_ID = "your-id"

_TITLE = """\
# {name}

You have your own version of each task. Run the first cell, and give your id in the second.
Then, for each exercise:

1. Run the **set-up** cell. It shows your task. Run it again whenever you want to start over.
2. Write your answer in the empty cell, and run it. Use `!kubectl`, `%%sh`, `%%apply` or `cluster`.
3. Run the **check** cell. {checks}

**Only what your cells do is marked.** Look around on the board or in a terminal, but put every
step of your answer into the cell."""
_SILENT_CHECKS = "It says that your answer ran, and not whether it is right."
_LIVE_CHECKS = "It says whether your answer is right."
_IDENTITY = """\
# Put your student id between the quotes. On JupyterHub, leave them empty.
lab.identify({id})"""
_CLOSING = """\
## Before you hand in

Save the notebook, and run this cell."""


@dataclass(frozen=True)
class Questions:
    """An exam's exercises. `topics` maps each, in order, to its lab's name in `folder`."""

    folder: Path
    topics: Mapping[str, str]

    @cached_property
    def labs(self) -> dict[str, LabSource]:
        return {name: LabSource(self.folder / name) for name in self.topics.values()}

    @property
    def spec(self) -> ClusterSpec:
        """The exam's one cluster. If a question needs simulated nodes, all get them."""
        return max((lab.spec for lab in self.labs.values()), key=lambda spec: bool(spec.blueprint))

    def exercises(self, seed: int = 0) -> dict[str, Exercise]:
        """Return the exercises for this seed. Only each lab's exercises.py is read."""
        declared = {key: self._lab(key).declared.exercises[key] for key in self.topics}
        return {key: replace(one, spec=self.spec).with_seed(seed) for key, one in declared.items()}

    def variant(self, key: str, seed: int) -> Variant:
        return self._lab(key).variant(key, seed)

    def _lab(self, key: str) -> LabSource:
        lab = self.labs[self.topics[key]]
        if key not in lab.declared.exercises:
            raise InputError(f"The exam asks {key}, which {lab.folder} lacks. Put it back.")
        return lab


def build_exam(name: str, exercises: Sequence[Exercise], *, live_checks: bool) -> NotebookNode:
    title = _TITLE.format(name=name, checks=_LIVE_CHECKS if live_checks else _SILENT_CHECKS)
    identity = graded(new_code_cell(_IDENTITY.format(id='""')), IDENTITY_ID, solution=True)
    identity.metadata.schedlab = NotebookNode(starter=identity.source)
    cells = [graded(new_markdown_cell(title), "title"), identity]
    for number, exercise in enumerate(exercises, 1):
        cells += [*exercise_start(name, exercise, number, None), *exercise_end(exercise, "", "")]
    cells.append(graded(new_markdown_cell(_CLOSING), "progress-heading"))
    return assemble(name, exercises[0].spec, cells, exam=True)


def solve(notebook: Notebook, student: str, questions: Questions, seed: int) -> None:
    """Fill in the student's id, their tasks and their solutions."""
    for cell in notebook.cells:
        if cell.grade_id == IDENTITY_ID:
            cell.node.source = _IDENTITY.format(id=repr(student))
        elif cell.role == "setup":
            task = markdown_bundle(questions.variant(cell.exercise, seed).task_and_starter)
            cell.node.outputs = [new_output("display_data", task)]
        elif cell.role == "answer":
            cell.node.source = questions.variant(cell.exercise, seed).solution

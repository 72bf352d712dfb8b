"""A marking job and its outcome. Both are plain data, so that they can cross to another machine."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from nbformat import NotebookNode

from schedlab_grader.marking.submission import Submission, read_side_files
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.sandbox.access import Sandbox
from schedlab_grader.sandbox.settings import Settings

VERSION = version("schedlab")


@dataclass(frozen=True)
class PaperJob:
    """Which variants an exam's submission is marked against."""

    # By exercise, its lab's folder among the job's `lab_files`.
    topics: dict[str, str]
    seed: int
    live_checks: bool
    # By exercise: the students, with their seeds, whose variant the answer reads as if written for.
    classmates_seeds: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    submission: Submission
    # The notebook as released, with hidden tests but without solutions.
    master: NotebookNode
    lab_files: dict[str, bytes]
    settings: Settings
    # Kept from the kernel even where they lie inside a folder that it needs.
    hidden: tuple[Path, ...] = ()
    version: str = VERSION
    paper: PaperJob | None = None
    # In place of the one that this machine would choose.
    sandbox: Sandbox | None = None


@dataclass(frozen=True)
class ExerciseMark:
    id: str
    title: str
    outcome: str
    # None where it could not be judged.
    score: float | None
    max_score: float
    # The wording of each mistake: what was expected, and what was found.
    mistakes: dict[str, str]
    feedback: str
    # What was expected, by the finding's id. The first release's records have no ids. Feedback
    # pages are stamped with a digest of the repr, which must stay the same for those records.
    mistake_ids: dict[str, str] = field(default_factory=dict, repr=False)
    # In an exam: the students on whose variant this failed answer scored full.
    fits: list[str] = field(default_factory=list, repr=False)


@dataclass
class Marks:
    notebook: NotebookNode | None = None
    exercises: list[ExerciseMark] = field(default_factory=list)
    # Repairs, and cells that hit a limit: what an instructor may want to look at.
    notes: list[str] = field(default_factory=list)
    cell_errors: list[str] = field(default_factory=list)
    # Why the submission is not graded, if it is not.
    problem: str = ""
    sandbox_problem: str = ""

    @property
    def score(self) -> float | None:
        return None if self.problem else round(sum(e.score or 0 for e in self.exercises), 6)

    @property
    def max_score(self) -> float:
        return sum(exercise.max_score for exercise in self.exercises)


def files_of_lab(lab: LabSource) -> dict[str, bytes]:
    """Return the lab's files that its checks may need, without its answers."""
    files = read_side_files(lab.folder, Settings.submission_mib)[0]
    return {name: data for name, data in files.items() if name != "answers.md"}

"""Runs a failed exam answer on the classmates' variants that it reads as if written for.

This comes after every mark has been given, so it can change none.
"""

from contextlib import suppress

from nbformat import NotebookNode

from schedlab.errors import SchedlabError
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Effort, Outcome
from schedlab_grader.marking.marks import ExerciseMark, PaperJob
from schedlab_grader.marking.runtime import Runtime
from schedlab_grader.marking.scenes import Scenes
from schedlab_grader.notebooks.cells import Notebook


def try_on_classmates_variants(
    runtime: Runtime,
    exercises: dict[str, Exercise],
    notebook: NotebookNode,
    paper: PaperJob,
    marks: list[ExerciseMark],
) -> None:
    """Add to each mark's `fits`. `exercises` must be the dict that the runtime's session uses."""
    cells = Notebook(notebook).exercise_code()
    for mark in (mark for mark in marks if mark.outcome == Outcome.FAILED):
        for student, seed in paper.classmates_seeds.get(mark.id, {}).items():
            exercises[mark.id] = exercises[mark.id].with_seed(seed)
            with suppress(SchedlabError):
                if _passes(runtime, exercises[mark.id], cells[mark.id]):
                    mark.fits.append(student)


def _passes(runtime: Runtime, exercise: Exercise, cells: list[str]) -> bool:
    scenes = Scenes(runtime, [], "")
    scenes.begin(exercise)
    for source in cells:
        runtime.run(source, scenes.serve, is_secret=True)
    scenes.effort = Effort.TRIED
    return scenes.end().outcome is Outcome.PASSED

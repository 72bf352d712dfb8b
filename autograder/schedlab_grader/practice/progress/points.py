"""One lab's points in a live notebook: kept on disk, and shown by `lab.progress()`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from IPython.display import display

from schedlab.errors import InputError
from schedlab.kube.connection import tell
from schedlab.ui.notebook import is_run_by_nbgrader
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Result
from schedlab_grader.exercises.views import Shown, progress_bundle
from schedlab_grader.notebooks.reading import peek_at
from schedlab_grader.notebooks.scheme import scheme_for
from schedlab_grader.practice.own_notebook import OwnNotebook
from schedlab_grader.practice.progress.store import Progress, editing_progress, read_progress


class Points:
    def __init__(self, own: OwnNotebook) -> None:
        self._own, self._lab, self._folder = own, own.lab, own.path.parent
        # Read before any check of this kernel can replace an output that holds a score.
        self._opened_as = peek_at(own.path)
        # Takes the file's place once that cannot be written.
        self._unsaved = Progress() if is_run_by_nbgrader() else None
        self._view: Any = None
        self._exercises: Mapping[str, Exercise] = {}
        if self._opened_as.node:
            self._change(lambda progress: None)

    def visit(self, exercise: str) -> None:
        self._change(lambda progress: progress.visit(exercise))

    def earn(self, result: Result) -> None:
        self._change(lambda progress: progress.earn(result.id, result.score, result.max_score))
        if self._view:
            self._view.update(self._table())

    def show(self, exercises: Mapping[str, Exercise]) -> None:
        self._exercises = exercises
        self._view = display(self._table(), display_id=True)

    def _change(self, change: Callable[[Progress], None]) -> None:
        if self._unsaved is None:
            try:
                with editing_progress(self._folder, self._lab, self._opened_as) as kept:
                    change(kept)
                return
            except InputError as error:
                tell(f"{error} Checks still work, but new points last only as long as this kernel.")
                self._unsaved = self._read()
        change(self._unsaved)

    def _read(self) -> Progress:
        try:
            return read_progress(self._folder, self._lab, self._opened_as)
        except InputError:
            return Progress()

    def _table(self) -> Shown:
        """Draw the progress table. Exercises keep their numbers when another is dropped."""
        exercises, progress = self._exercises, self._unsaved or self._read()
        scheme = scheme_for(exercises, self._own.read())
        shown = [replace(exercises[key], points=worth.points) for key, worth in scheme.items()]
        numbers = {key: number for number, key in enumerate(exercises, 1)}
        best, latest = progress.scores(scheme), progress.scores(scheme, latest=True)
        return Shown(progress_bundle(shown, best, numbers, latest))

"""`lab` in a student's own kernel, where scenes and checks run at once, for practice."""

import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from IPython.display import display

from schedlab.backends import lifecycle
from schedlab.backends.home import Home, read_json
from schedlab.errors import SchedlabError
from schedlab.kube.tables import Done
from schedlab.rules.objects import dig
from schedlab.ui.notebook import (
    Context,
    bring_up,
    context,
    current_shell,
    is_run_by_nbgrader,
    is_validating,
    on_event,
    session_notebook,
    use_context,
)
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.session import Session
from schedlab_grader.exercises.views import Bundle, progress_bundle, result_bundle, scene_bundle
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.graded import GradedLab
from schedlab_grader.practice.runs import Runs
from schedlab_grader.practice.watcher import Watcher

_WAS_RESET = "Your cell reset the cluster, which also removed the scene. Start over with lab.setup."
_PRIVATE = "schedlab-private-"


class Shown:
    """A cell's value, in text and in HTML."""

    def __init__(self, bundle: Bundle, metadata: dict[str, object] | None = None) -> None:
        self._bundle, self._metadata = bundle, metadata or {}

    def __repr__(self) -> str:
        return self._bundle["text/plain"]

    def _repr_mimebundle_(self, **options: object) -> tuple[Bundle, dict[str, object]]:
        return self._bundle, self._metadata


class NoMarks(SchedlabError):
    """nbgrader's Validate shows a test cell's error, but not its value."""


def _move_to_a_private_cluster(workers: int) -> None:
    """Validate runs beside the live notebook, whose cluster it must not reset."""
    live = context().home
    if not live.root.name.startswith(_PRIVATE):
        private = Home(Path(tempfile.mkdtemp(prefix=_PRIVATE)))
        lifecycle.up(private, live.state().get("backend"), workers, temporary=True)
        use_context(Context(private, is_graded=False))


class PracticeLab(GradedLab):
    # The kernel's variables outlast a rerun of the first cell, so what is known of them does.
    _runs = Runs()
    _open: "PracticeLab | None" = None

    def __init__(self, name: str) -> None:
        self._source = find_lab(name, near=Path.cwd())
        self._released = build_notebook(self._source)
        self._held_the_scene = self._was_reset = False
        notebook = session_notebook() or Path(f"{name}.ipynb")
        self._watcher = Watcher(notebook, self._released, PracticeLab._runs)
        self._scores = _saved_scores(Path(f"{name}.ipynb"))
        self._progress_view: Any = None
        if is_run_by_nbgrader():
            _move_to_a_private_cluster(self._source.workers)
        self._home = context().home
        if self._home.spec().workers != self._source.workers:
            bring_up(self._home, workers=self._source.workers)
        if PracticeLab._open:
            PracticeLab._open.close()
        PracticeLab._open = self
        if shell := current_shell():
            on_event(shell, "pre_run_cell", self._cell_starts)
            on_event(shell, "post_run_cell", self._cell_ends)

    @cached_property
    def _session(self) -> Session:
        """Made on first use, since a script may yet choose a backend with `connect`."""
        return Session(self._source.exercises, self._source.workers, self._cluster)

    def close(self) -> None:
        """Stop following the current exercise."""
        if self._watcher.is_watching:
            self._session.close()
        self._watcher.stop()
        self._held_the_scene = False

    def setup(self, exercise: str) -> Shown:
        chosen = self._session.exercise(exercise)
        self.close()
        attempt = self._session.start(exercise)
        self._watcher.watch(attempt, self._home)
        self._held_the_scene, self._was_reset = True, False
        return Shown(scene_bundle(chosen, attempt.before))

    def check(self, exercise: str) -> Shown:
        chosen = self._session.exercise(exercise)
        result = self._judge(chosen)
        is_tried = result.outcome in (Outcome.PASSED, Outcome.FAILED)
        if is_tried:
            self._scores[chosen.id] = result.score
            if self._progress_view:
                self._progress_view.update(self._progress())
        # Outside Validate, nbgrader would take an error for 0, and lose the partial credit.
        is_short = result.score < result.max_score if is_validating() else not result.score
        if is_run_by_nbgrader() and is_short:
            raise NoMarks(result.text())
        # Saved with the notebook, so that progress outlasts the kernel.
        saved: dict[str, object] = {"schedlab": {"score": result.score}} if is_tried else {}
        return Shown(result_bundle(chosen, result), saved)

    def experiment(self) -> object:
        if not (self._source.folder / "experiment.py").exists():
            return Done("This lab has no experiment.")
        if is_run_by_nbgrader():
            return super().experiment()
        return self._source.module("experiment").build(self._cluster)

    def progress(self) -> None:
        self._progress_view = display(self._progress(), display_id=True)

    def _progress(self) -> Shown:
        """An instructor may have deleted exercises. The rest keep their numbers."""
        exercises = self._source.exercises
        cells = read_json(Path(f"{self._source.name}.ipynb")).get("cells", [])
        kept = {dig(cell, "metadata", "schedlab", "exercise") for cell in cells}
        shown = [one for one in exercises.values() if one.id in kept] or list(exercises.values())
        numbers = {key: number for number, key in enumerate(exercises, 1)}
        return Shown(progress_bundle(shown, self._scores, numbers))

    def _catch_up(self) -> None:
        self._watcher.catch_up()
        has_reset = self._held_the_scene and self._session.was_reset()
        # To marking, a reset in an answer is one more thing that the answer does.
        if has_reset and self._watcher.cell_is_part_of_the_answer():
            self._was_reset = True
            self._session.claim_scene()

    def _judge(self, exercise: Exercise) -> Result:
        self._catch_up()
        result = self._session.judge(exercise.id, untouched=self._watcher.is_untouched)
        notes = [*result.notes, *self._watcher.warnings(result)]
        if self._was_reset and result.outcome is Outcome.FAILED and not exercise.trial:
            notes.append(_WAS_RESET)
        return replace(result, notes=notes)

    def _cell_starts(self, info: Any) -> None:
        self._held_the_scene = self._watcher.is_watching and self._session.holds_scene()
        self._watcher.cell_starts(info)

    def _cell_ends(self, result: Any) -> None:
        self._catch_up()
        self._watcher.runs.finish()


def _saved_scores(notebook: Path) -> dict[str, float]:
    return {
        dig(cell, "metadata", "schedlab", "exercise"): score
        for cell in read_json(notebook).get("cells", [])
        for output in cell.get("outputs", [])
        if (score := dig(output, "metadata", "schedlab", "score")) is not None
    }

"""`lab` in a student's own kernel, where scenes and checks run at once, for practice."""

import os
import secrets
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.display import display

from schedlab.backends import lifecycle
from schedlab.backends.home import Home, read_json, write_private
from schedlab.errors import InputError, SchedlabError
from schedlab.kube.tables import Done
from schedlab.rules.objects import dig
from schedlab.ui.notebook import (
    current_shell,
    is_run_by_nbgrader,
    is_validating,
    on_event,
    session_notebook,
)
from schedlab.wording import did_you_mean
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.views import Bundle, progress_bundle, result_bundle, scene_bundle
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.graded import GradedLab
from schedlab_grader.practice.runs import Runs
from schedlab_grader.practice.watcher import Watcher

_NOT_SET = (
    "The cluster does not hold this exercise's scene: the kernel or cluster has restarted, or "
    "another set-up cell or a reset has run since. Run this exercise's set-up cell, then your "
    "answer, then this check."
)
_WAS_RESET = "Your cell reset the cluster, which also removed the scene. Start over with lab.setup."
_TRY_AGAIN = "Run the set-up cell again. If that fails too, run `schedlab down` first."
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


def _move_to_a_private_cluster() -> None:
    """Validate runs beside the live notebook, whose cluster it must not reset."""
    home = Home.default()
    if not home.root.name.startswith(_PRIVATE):
        backend = home.state().get("backend")
        os.environ["SCHEDLAB_HOME"] = tempfile.mkdtemp(prefix=_PRIVATE)
        lifecycle.up(Home.default(), backend, temporary=True)


class PracticeLab(GradedLab):
    _open: "PracticeLab | None" = None

    def __init__(self, name: str) -> None:
        self._source = find_lab(name, near=Path.cwd())
        self._released = build_notebook(self._source)
        self._attempt: Attempt | None = None
        self._scene_token, self._cluster_id, self._was_reset = "", "", False
        self._held_the_scene = False
        notebook = session_notebook() or Path(f"{name}.ipynb")
        # The kernel's variables outlast a rerun of the first cell, so what is known of them does.
        runs = PracticeLab._open._watcher.runs if PracticeLab._open else Runs()
        self._watcher: Watcher = Watcher(notebook, self._released, runs)
        self._scores = _saved_scores(Path(f"{name}.ipynb"))
        self._progress_view: Any = None
        if is_run_by_nbgrader():
            _move_to_a_private_cluster()
        self._home = Home.default()
        if PracticeLab._open:
            PracticeLab._open._end_attempt()
        PracticeLab._open = self
        if shell := current_shell():
            on_event(shell, "pre_run_cell", self._cell_starts)
            on_event(shell, "post_run_cell", self._cell_ends)

    def setup(self, exercise: str) -> Shown:
        chosen = self._exercise(exercise)
        self._end_attempt()
        self._attempt = Attempt(chosen, self._cluster)
        self._watcher.watch(self._attempt, self._home)
        self._scene_token, self._cluster_id = secrets.token_hex(8), self._running_cluster()
        self._held_the_scene, self._was_reset = True, False
        self._claim_the_cluster()
        return Shown(scene_bundle(chosen, self._attempt.before))

    def check(self, exercise: str) -> Shown:
        chosen = self._exercise(exercise)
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

    def _exercise(self, key: str) -> Exercise:
        exercises = self._source.exercises
        if key not in exercises:
            raise InputError(f'This lab has no exercise "{key}".{did_you_mean(key, exercises)}')
        return exercises[key]

    def _running_cluster(self) -> str:
        return str(self._home.state().get("id"))

    def _claim_the_cluster(self) -> None:
        write_private(self._home.scene_file, self._scene_token)

    def _holds_the_scene(self) -> bool:
        marker = self._home.scene_file
        return marker.exists() and marker.read_text() == self._scene_token

    def _catch_up(self) -> None:
        self._watcher.catch_up()
        is_same_cluster = self._running_cluster() == self._cluster_id
        has_reset = self._held_the_scene and is_same_cluster and not self._home.scene_file.exists()
        # To marking, a reset in an answer is one more thing that the answer does.
        if has_reset and self._watcher.cell_is_part_of_the_answer():
            self._was_reset = True
            self._claim_the_cluster()

    def _judge(self, exercise: Exercise) -> Result:
        not_set = Result(exercise.id, Outcome.UNJUDGED, 0, exercise.points, notes=[_NOT_SET])
        self._catch_up()
        attempt = self._attempt
        if not (attempt and attempt.exercise is exercise and self._holds_the_scene()):
            return not_set
        result = attempt.judge(untouched=self._watcher.is_untouched, advice=_TRY_AGAIN)
        if self._running_cluster() != self._cluster_id:
            return not_set
        self._claim_the_cluster()  # A trial has set the scene again.
        notes = [*result.notes, *self._watcher.warnings(result)]
        if self._was_reset and result.outcome is Outcome.FAILED and not exercise.trial:
            notes.append(_WAS_RESET)
        return replace(result, notes=notes)

    def _end_attempt(self) -> None:
        if self._attempt:
            self._attempt.close()
        self._attempt, self._held_the_scene = None, False
        self._watcher.stop()

    def _cell_starts(self, info: Any) -> None:
        self._held_the_scene = bool(self._attempt) and self._holds_the_scene()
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

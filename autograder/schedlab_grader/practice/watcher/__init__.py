"""Follows a live kernel's cells, to tell a student when marking will see something else."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nbformat import NotebookNode

from schedlab.backends.home import Home
from schedlab.errors import SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.notebook import current_shell, deleted_cells
from schedlab.wording import listed
from schedlab_grader.exercises.answers import read_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.results import Effort, Outcome, Result
from schedlab_grader.notebooks.effort import effort_of
from schedlab_grader.practice.watcher.between_cells import OutsideSteps
from schedlab_grader.practice.watcher.differences import Differences
from schedlab_grader.practice.watcher.facts import State, state_of
from schedlab_grader.practice.watcher.layout import Layout, read_layout
from schedlab_grader.practice.watcher.runs import Runs

_MAY_NOT_PASS = "⚠ This may not pass when it is marked."
_NOT_REPEATED = "⚠ Marking will not repeat all that you did."
_OUTSIDE = "The board or a terminal did this: {steps}."
_ONLY_CELLS = "Marking runs only your cells, so put each step that you need into the answer cell."
_FROM_THE_TOP = "Marking runs each cell once, from the top, as it now reads."
_AGAIN = "Run the set-up cell again, then your answer, then this check."


class _Watched(NamedTuple):
    attempt: Attempt
    cluster: Cluster
    outside: OutsideSteps


def _variables() -> dict[str, object]:
    shell = current_shell()
    return dict(shell.user_ns) if shell else {}


class Watcher:
    def __init__(self, notebook: Path, released: NotebookNode, runs: Runs) -> None:
        self._notebook, self._released, self.runs = notebook, released, runs
        self._watched: _Watched | None = None
        self._state = State()
        self._effort = Effort.NONE
        # Until a cell is seen to start, this may be a plain script.
        self._cell_effort = Effort.TRIED

    @property
    def is_watching(self) -> bool:
        return self._watched is not None

    @property
    def effort(self) -> Effort:
        is_quiet = not self._watched or self._watched.outside.is_quiet
        return self._effort if is_quiet else Effort.TRIED

    @property
    def cell_has_code_of_its_own(self) -> bool:
        return self._cell_effort is not Effort.NONE

    def watch(self, attempt: Attempt, home: Home) -> None:
        # A connection of its own: to look must never be what starts a new cluster.
        cluster = Cluster(home)
        self._watched = _Watched(
            attempt, cluster, OutsideSteps(cluster.connection.api, attempt.before)
        )
        # One cell may hold the set-up and the answer together.
        self._effort = self._cell_effort
        self._read_state()
        self.runs.set_up(self._state)

    def stop(self) -> None:
        self._watched = None

    def cell_starts(self, info: Any) -> None:
        self._cell_effort = effort_of(info.raw_cell, self._released)
        self._effort = max(self._effort, self._cell_effort)
        if self._watched:
            self._watched.outside.cell_starts()
            self._read_state()
        self.runs.start(info.cell_id, info.raw_cell, self._state, deleted_cells())

    def catch_up(self) -> None:
        """Take in what the running cell has done."""
        if self._watched and self.runs.current:
            self._watched.outside.cell_ends()
            self._read_state()
        self.runs.update(self._state, _variables())

    def cell_is_part_of_the_answer(self) -> bool:
        if not (self._watched and self.runs.current):
            return False
        layout, cell = self._layout(self._watched.attempt), self.runs.current.cell
        return layout.is_inside(cell) if cell in layout.places else bool(self._cell_effort)

    def warnings(self, result: Result) -> list[str]:
        """Why a pass may not hold, or a failure may not be the present code's fault."""
        if not self._watched or result.outcome not in (Outcome.PASSED, Outcome.FAILED):
            return []
        attempt, _, outside = self._watched
        differences = Differences(self.runs, self._layout(attempt), _variables())
        left = differences.in_the_cluster(has_failed=result.outcome is Outcome.FAILED)
        steps = [] if attempt.exercise.trial else outside.still_in_effect()
        outside_steps = _OUTSIDE.format(steps=listed(steps[:6]) if steps else "all of it")
        if not result.score:
            left += [outside_steps] if steps else []
            return [" ".join(["⚠", *left, "That may be why this fails.", _AGAIN])] if left else []
        reasons = [*left, *differences.in_the_cells()]
        reasons += [_FROM_THE_TOP] if reasons else []
        if steps or not (self._effort or attempt.exercise.trial):
            reasons += [outside_steps, _ONLY_CELLS]
        is_partial = result.outcome is Outcome.FAILED
        opening = "⚠ Marking may give another score." if is_partial else _MAY_NOT_PASS
        return [" ".join([opening, *reasons, _AGAIN])] if reasons else []

    def unrepeatable(self) -> list[str]:
        """As the warnings about a pass, for an exam, where nobody may learn that it is one."""
        passed = Result("", Outcome.PASSED, 1, 1)
        return [text.replace(_MAY_NOT_PASS, _NOT_REPEATED) for text in self.warnings(passed)]

    def _layout(self, attempt: Attempt) -> Layout:
        return read_layout(self._notebook, self._released.cells, attempt.exercise.id, self.runs)

    def _read_state(self) -> None:
        assert self._watched
        attempt, cluster, outside = self._watched
        with suppress(SchedlabError):
            # A trial starts from a new scene, so only the prediction carries over.
            now = Snapshot() if attempt.exercise.trial else outside.snapshot
            self._state = state_of(now, attempt.before, read_answers(cluster))

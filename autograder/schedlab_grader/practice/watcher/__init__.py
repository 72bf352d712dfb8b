"""Follows a live kernel's cells, to tell a student when marking will see something else."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from schedlab.backends.home import Home
from schedlab.errors import SchedlabError
from schedlab.kube.connection import Connection
from schedlab.kube.snapshots import take_snapshot, with_others
from schedlab.rules.objects import node_of, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.notebook import deleted_cells
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.intent import Answer, Change, Key, differences, intent_of
from schedlab_grader.exercises.results import Effort, Outcome, Result
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.effort import effort_of, removes_things
from schedlab_grader.practice.watcher.departures import deliberate, removed_pods
from schedlab_grader.practice.watcher.layout import Layout, read_layout
from schedlab_grader.practice.watcher.reasons import Differences
from schedlab_grader.practice.watcher.repeats import repeated_step
from schedlab_grader.practice.watcher.runs import OUTSIDE, Run, Runs

_OPENINGS = {
    Outcome.PASSED: "⚠ This may not pass when it is marked.",
    Outcome.FAILED: "⚠ Marking may give another score.",
}
_NOT_REPEATED = "⚠ Marking will not repeat all that you did."
_NO_CODE = "The board or a terminal did all of it."
_ONLY_CELLS = "Marking runs only your cells, so put each step that you need into the answer cell."
_FROM_THE_TOP = "Marking runs each cell once, from the top, as it now reads."
_AGAIN = "Run the set-up cell again, then your answer, then this check."
# The runs, the last reading of the cluster, the effort in all, and that of the cells alone.
Memory = tuple[Runs, Snapshot, Effort, Effort]


class Watcher:
    def __init__(self, notebook: Path, released: NotebookNode, runs: Runs, home: Home) -> None:
        self._notebook, self._released, self.runs = notebook, released, runs
        # A connection of its own, since to look must never be what starts a new cluster.
        self._connection = Connection(home)
        self._attempt: Attempt | None = None
        self._now = self._at_cells_start = Snapshot()
        self.effort = Effort.NONE
        self._cells_effort = Effort.NONE
        # Until a cell is seen to start, this may be a plain script.
        self._cell_effort = Effort.TRIED

    @property
    def is_watching(self) -> bool:
        return self._attempt is not None

    @property
    def cell_has_code_of_its_own(self) -> bool:
        return self._cell_effort is not Effort.NONE

    def watch(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._now = self._at_cells_start = attempt.before
        # One cell may hold the set-up and the answer together.
        self.effort = self._cells_effort = self._cell_effort
        self.runs.set_up()

    def memory(self) -> Memory:
        return self.runs, replace(self._now), self.effort, self._cells_effort

    def resume(self, attempt: Attempt, memory: Memory) -> None:
        """Go on from what another kernel has seen, so that each step keeps its author."""
        earlier, self._now, *efforts = memory
        self.effort, self._cells_effort = (max(one, self._cell_effort) for one in efforts)
        self._attempt = attempt
        self.runs.follow(earlier)
        if earlier.current:  # The kernel ended in the middle of this cell.
            self._look(earlier.current)
        self._note_outside_steps(attempt)
        self._at_cells_start = self._now
        self.runs.since_set_up += filter(None, [self.runs.current])

    def stop(self) -> None:
        self._attempt = None

    def cell_starts(self, info: Any) -> None:
        if self._attempt:
            self._note_outside_steps(self._attempt)
        self._at_cells_start = self._now
        self._cell_effort = effort_of(info.raw_cell, self._released)
        self._cells_effort = max(self._cells_effort, self._cell_effort)
        self.effort = max(self.effort, self._cell_effort)
        self.runs.start(info.cell_id, info.raw_cell, deleted_cells())

    def catch_up(self) -> None:
        """Note what the running cell has done so far."""
        if self._attempt and (run := self.runs.current):
            scene, before = self._attempt.before, self._look(run)
            # To delete a workload's pod changes no spec, but its successor may land elsewhere.
            run.changes = run.changes or removed_pods(scene, before, self._now)
            if not removes_things(run.source):
                run.changes = deliberate(run.changes, scene, self._at_cells_start)

    def answered(self, names: Iterable[str]) -> None:
        """Credit these answers to the running cell, even where their values are not new."""
        if run := self.runs.current:
            run.changes |= dict.fromkeys(map(Answer, names), Change.ADDED)

    def cell_is_part_of_the_answer(self) -> bool:
        if not (self._attempt and self.runs.current):
            return False
        layout, cell = self._layout(self._attempt), self.runs.current.cell
        return layout.is_inside(cell) if cell in layout.places else bool(self._cell_effort)

    def warnings(self, result: Result, *, is_exam: bool = False) -> list[str]:
        """Say why a pass may not hold, or why a failure may not be the present code's fault."""
        if not self._attempt or result.outcome not in _OPENINGS:
            return []
        scene, has_trial = self._attempt.before, bool(self._attempt.exercise.trial)
        pods = [Key.of(pod) for pod in scene.pods]
        changed = list(differences(intent_of(scene, also=pods), intent_of(self._now, also=pods)))
        if has_trial:  # It starts from a new scene, so only the prediction carries over.
            changed = [item for item in changed if isinstance(item, Answer)]
        if result.findings:  # An answer under a name that no task has is never read.
            words = {word for finding in result.findings for word in finding.expected.split()}
            words.update(re.findall(r"(\w+)=", str(self._released.cells)))
            changed = [one for one in changed if not isinstance(one, Answer) or one.name in words]
        found = Differences(self.runs, self._layout(self._attempt))
        left = found.in_the_cluster(changed)
        if not result.score:
            return [" ".join(["⚠", *left, "That may be why this fails.", _AGAIN])] if left else []
        reasons = [*left, *found.in_the_cells()]
        authors = self.runs.authors()
        if any(run.cell == OUTSIDE for item in changed for run in authors.get(item, [])):
            reasons.append(_ONLY_CELLS)
        elif not (self._cells_effort or has_trial):
            reasons += [_NO_CODE, _ONLY_CELLS]
        elif reasons:
            reasons.append(_FROM_THE_TOP)
        opening = _NOT_REPEATED if is_exam else _OPENINGS[result.outcome]
        return [" ".join([opening, *reasons, _AGAIN])] if reasons else []

    def repeated_step(self, said: str) -> str:
        """Name the earlier change, if any, that made the running cell fail with these words."""
        if not self._attempt or self._cell_effort is not Effort.TRIED:
            return ""
        return repeated_step(said, self._attempt.before, self._at_cells_start)

    def unrepeatable(self) -> list[str]:
        """Give an exam's warnings, which must not show whether the answer passes."""
        return self.warnings(Result("", Outcome.PASSED, 1, 1), is_exam=True)

    def _layout(self, attempt: Attempt) -> Layout:
        return read_layout(self._notebook, Notebook(self._released), attempt.exercise.id, self.runs)

    def _look(self, run: Run) -> Snapshot:
        """Read the cluster, credit what is new to `run`, and return the reading before this one."""
        before = self._now
        with suppress(SchedlabError):
            self._now = with_others(self._connection, take_snapshot(self._connection))
        run.note(intent_of(before), intent_of(self._now))
        return before

    def _note_outside_steps(self, attempt: Attempt) -> None:
        run = Run(OUTSIDE)
        before = self._look(run)
        run.changes = deliberate(run.changes, attempt.before, before)
        if run.changes:
            self.runs.since_set_up.append(run)
        # To delete or bind a workload's pod changes no intent, but is a step all the same. Once a
        # cell has changed something, though, pods may be moving because of that.
        has_moved = _placements(before) != _placements(self._now)
        if run.changes or (has_moved and attempt.is_as_set(before)):
            self.effort = Effort.TRIED


def _placements(snapshot: Snapshot) -> set[tuple[str, str]]:
    return {(uid_of(pod), node_of(pod)) for pod in snapshot.pods}

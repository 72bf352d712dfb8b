"""Each run of a cell in this kernel, and what it changed in the cluster."""

import time
from dataclasses import dataclass, field

from schedlab_grader.exercises.intent import Change, Intent, Item, Key, differences
from schedlab_grader.practice.watcher.cell_code import names_in

# Stands in for a cell's id, for what the board or a terminal did between two cells.
OUTSIDE = ""


@dataclass(eq=False)
class Run:
    # The cell's id. A front end that sends none makes every run a cell of its own.
    cell: str
    source: str = ""
    started: float = field(default_factory=time.time)
    changes: dict[Item, Change] = field(default_factory=dict)
    # The objects that it changed by applying a manifest.
    applied: set[Key] = field(default_factory=set)
    set_ups: int = 0
    # In an exam, a headline and a next step if it went wrong.
    failure: tuple[str, str] | None = None

    @property
    def has_effect(self) -> bool:
        return bool(self.set_ups or self.changes)

    def note(self, before: Intent, after: Intent) -> None:
        self.changes |= differences(before, after)
        for key, stamp in after.stamps.items():
            earlier = before.stamps.get(key)
            if stamp.last_applied != (earlier.last_applied if earlier else ""):
                self.applied.add(key)


class Runs:
    def __init__(self) -> None:
        self.since_set_up: list[Run] = []
        # By cell: its last run, the last that had an effect, and when it was deleted.
        self.latest: dict[str, Run] = {}
        self.last_effect: dict[str, Run] = {}
        self.deleted: dict[str, float] = {}
        self.defined_names: set[str] = set()
        self.current: Run | None = None

    def start(self, cell: str | None, source: str, deleted: list[str]) -> None:
        self.deleted |= dict.fromkeys(deleted, time.time())
        run = self.current = Run(cell or f"unnamed-{time.time_ns()}", source)
        self.deleted.pop(run.cell, None)
        self.latest[run.cell] = run
        self.since_set_up.append(run)
        self.defined_names |= names_in(source).defined

    def finish(self) -> None:
        if self.current and self.current.has_effect:
            self.last_effect[self.current.cell] = self.current
        self.current = None

    def set_up(self) -> None:
        self.since_set_up = []
        if run := self.current:
            run.changes, run.applied, run.failure = {}, set(), None
            run.set_ups += 1
            self.since_set_up.append(run)

    def follow(self, earlier: "Runs") -> None:
        """Go on from the runs of the kernel that set the scene."""
        self.since_set_up = earlier.since_set_up
        self.latest = earlier.latest | self.latest
        self.last_effect = earlier.last_effect | self.last_effect
        self.deleted = earlier.deleted | self.deleted

    def authors(self) -> dict[Item, list[Run]]:
        """Return, for each thing that has changed, the runs whose change to it may still show.

        A later change replaces an earlier one, except that an edit to an object adds to it. Of
        edits, only a manifest that is applied replaces another.
        """
        found: dict[Item, list[Run]] = {}
        for run in self.since_set_up:
            for item, change in run.changes.items():
                earlier = found.get(item, []) if change is Change.EDITED else []
                kept = [one for one in earlier if item not in one.applied & run.applied]
                found[item] = [*kept, run]
        return found

"""Each run of a cell in this kernel, and what it changed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedlab_grader.practice.watcher.cell_code import full_text, names_in
from schedlab_grader.practice.watcher.facts import Fact, State


@dataclass(eq=False)
class Run:
    # The cell's id. A front end that sends none makes every run a cell of its own.
    cell: str
    source: str
    started: float = field(default_factory=time.time)
    text: str = ""
    before: State = field(default_factory=State)
    after: State = field(default_factory=State)
    set_ups: int = 0

    @property
    def changes(self) -> frozenset[Fact]:
        return self.before.facts ^ self.after.facts

    @property
    def has_effect(self) -> bool:
        return bool(self.set_ups or self.changes)


class Runs:
    def __init__(self) -> None:
        self.scene = State()
        self.since_set_up: list[Run] = []
        # By cell: its last run, the last that had an effect, and when it was deleted.
        self.latest: dict[str, Run] = {}
        self.last_effect: dict[str, Run] = {}
        self.deleted: dict[str, float] = {}
        self.defined_names: set[str] = set()
        self.current: Run | None = None

    def start(self, cell: str | None, source: str, state: State, deleted: list[str]) -> None:
        self.deleted |= dict.fromkeys(deleted, time.time())
        run = self.current = Run(cell or f"unnamed-{len(self.latest)}", source)
        run.before = run.after = state
        self.deleted.pop(run.cell, None)
        self.latest[run.cell] = run
        self.since_set_up.append(run)

    def update(self, state: State, variables: Mapping[str, object]) -> None:
        """Note what the running cell has done so far."""
        if run := self.current:
            run.after, run.text = state, full_text(run.source, variables)
            self.defined_names |= names_in(run.source).defined
            if run.has_effect:
                self.last_effect[run.cell] = run

    def finish(self) -> None:
        self.current = None

    def set_up(self, scene: State) -> None:
        self.scene, self.since_set_up = scene, []
        if run := self.current:
            run.before = run.after = scene
            run.set_ups += 1
            self.since_set_up.append(run)

"""How the cells that have run differ from those that marking will run, in sentences."""

import re
from collections import defaultdict
from collections.abc import Collection

from schedlab.wording import listed, some
from schedlab_grader.exercises.intent import Change, Item
from schedlab_grader.notebooks.effort import code_lines
from schedlab_grader.practice.grader_requests import MAX_REQUESTS
from schedlab_grader.practice.watcher.cell_code import names_in
from schedlab_grader.practice.watcher.layout import Layout
from schedlab_grader.practice.watcher.runs import OUTSIDE, Run, Runs

_SHOWN = 4
_FINDINGS = re.compile(r"\.(blockers|down|room)\b")
_VERBS = {Change.ADDED: "left", Change.DELETED: "removed"}


class Differences:
    def __init__(self, runs: Runs, layout: Layout) -> None:
        self._runs, self._layout = runs, layout
        self._ran = {run.cell: run for run in runs.since_set_up if run.cell != OUTSIDE}
        known = [*layout.places, *self._ran]
        self._inside = [cell for cell in dict.fromkeys(known) if layout.is_inside(cell)]

    def in_the_cluster(self, changed: Collection[Item]) -> list[str]:
        """Name each of the changes since the set-up that a run which marking won't repeat made."""
        things: dict[tuple[str, str], list[str]] = defaultdict(list)
        for item, authors in self._runs.authors().items():
            for run in authors if item in changed else []:
                if who := self._unrepeated(run):
                    things[who, _VERBS.get(run.changes[item], "changed")].append(str(item))
                    break
        return [f"{who} {verb} {some(found, _SHOWN)}." for (who, verb), found in things.items()]

    def in_the_cells(self) -> list[str]:
        """Give any other reason why running the cells from the top could end differently."""
        sentences = []
        if lost := self._lost_names():
            sentences.append(f"Your answer uses {listed(lost)}, which no cell above it defines.")
        if self._is_out_of_order():
            sentences.append("You ran the cells in another order than they have in the notebook.")
        if self._skips_a_cell():
            sentences.append("A cell of this exercise has not run since the set-up.")
        if self._acts_on_a_rehearsal():
            sentences.append("Marking skips rehearsals, so write out what you took from one.")
        latest = self._runs.latest
        if sum(latest[cell].set_ups for cell in self._inside if cell in latest) > MAX_REQUESTS:
            sentences.append(f"Marking runs lab.setup at most {MAX_REQUESTS} times in an exercise.")
        return sentences

    def _unrepeated(self, run: Run) -> str:
        """Return the subject of a sentence about the run, or nothing if marking will repeat it."""
        if run.cell == OUTSIDE:
            return "The board or a terminal"
        if run.cell not in self._layout.sources:
            return "A cell that you have deleted"
        if not self._layout.is_inside(run.cell):
            return "A cell that is not between this exercise's set-up and check"
        then, now = code_lines(run.source), code_lines(self._layout.sources[run.cell])
        # Comments, and code added at the end, leave what ran as it was.
        if now[: len(then)] != then:
            return "Before you edited it, a cell"
        # The same code did something else the last time, as it does when a variable has changed.
        last = self._ran[run.cell]
        differs = code_lines(last.source) == then and last.changes.keys() - run.changes.keys()
        return "An earlier run of a cell" if differs else ""

    def _is_out_of_order(self) -> bool:
        acted = [run.cell for run in self._runs.since_set_up if run.has_effect]
        last_runs = reversed(dict.fromkeys(reversed(acted)))
        known = self._layout.places
        places = [known[cell] for cell in last_runs if cell in known and cell in self._inside]
        return places != sorted(places)

    def _acts_on_a_rehearsal(self) -> bool:
        """Whether a rehearsal's findings reach a cell that changed something."""
        sources = {cell: "\n".join(code_lines(run.source)) for cell, run in self._ran.items()}
        if not any("rehears" in source for source in sources.values()):
            return False
        derived: set[str] = set()
        for cell in (cell for cell in self._inside if cell in sources):
            names = names_in(self._ran[cell].source)
            if _FINDINGS.search(sources[cell]) or derived & names.used:
                if self._ran[cell].changes:
                    return True
                derived |= names.defined
        return False

    def _skips_a_cell(self) -> bool:
        """Whether a cell below the last set-up, which had an effect before, has not run since."""
        layout, runs = self._layout, self._runs
        start = layout.places.get(runs.since_set_up[0].cell) if runs.since_set_up else None
        return (
            layout.is_saved
            and start is not None
            and any(
                layout.places[cell] > start and run.source == layout.sources[cell]
                for cell, run in runs.last_effect.items()
                if cell in self._inside and cell not in self._ran
            )
        )

    def _lost_names(self) -> list[str]:
        """Return the names that the answer needs, and that no cell defines any longer."""
        lost, seen = set(), set()
        waiting = [cell for cell in self._inside if cell in self._ran]
        while waiting:
            if (cell := waiting.pop()) in seen:
                continue
            seen.add(cell)
            names = names_in(self._layout.sources[cell])
            for name in (names.used | names.used_later) & self._runs.defined_names:
                definers = self._definers(name, cell if name in names.used else None)
                waiting += definers[-1:]
                if not definers:
                    lost.add(name)
        return sorted(lost)

    def _definers(self, name: str, above: str | None) -> list[str]:
        layout = self._layout
        limit = layout.places.get(above or "", layout.test_place)
        return [
            cell
            for cell, source in layout.sources.items()
            if name in names_in(source).defined and layout.places.get(cell, -1) <= limit
        ]

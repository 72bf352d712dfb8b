"""How the cells that have run differ from those that marking will run, in sentences."""

from collections import defaultdict
from collections.abc import Mapping

from schedlab.wording import listed, some
from schedlab_grader.practice.grader_requests import MAX_REQUESTS
from schedlab_grader.practice.watcher.cell_code import full_text, names_in
from schedlab_grader.practice.watcher.layout import Layout
from schedlab_grader.practice.watcher.leftovers import leftovers, possible_leftovers
from schedlab_grader.practice.watcher.runs import Runs

_SHOWN = 4


class Differences:
    def __init__(self, runs: Runs, layout: Layout, variables: Mapping[str, object]) -> None:
        self._runs, self._layout, self._variables = runs, layout, variables
        self._ran = {run.cell: run for run in runs.since_set_up}
        known = [*layout.places, *self._ran]
        self._inside = [cell for cell in dict.fromkeys(known) if layout.is_inside(cell)]

    def in_the_cluster(self, *, has_failed: bool) -> list[str]:
        """What the cluster has that a run of the exercise's cells would not give it.

        After a failure a guess is worth telling too, since to start over costs little.
        """
        runs, scene = self._runs.since_set_up, self._runs.scene
        marked_text = "\n".join(map(self._text, self._inside))
        found = leftovers(runs, scene, marked_text)
        if has_failed and not found:
            found = possible_leftovers(runs, scene, marked_text)
        phrases = defaultdict(list)
        for fact, is_present, run in found:
            phrases[self._origin(run.cell), "left" if is_present else "removed"].append(fact.phrase)
        return [f"{who} {verb} {some(things, _SHOWN)}." for (who, verb), things in phrases.items()]

    def in_the_cells(self) -> list[str]:
        """Other reasons why running the exercise's cells from the top could end otherwise."""
        sentences = []
        if lost := self._lost_names():
            sentences.append(f"Your answer uses {listed(lost)}, which no cell above it defines.")
        if self._is_out_of_order():
            sentences.append("You ran the cells in another order than they have in the notebook.")
        if self._skips_a_cell():
            sentences.append("A cell of this exercise has not run since the set-up.")
        latest = self._runs.latest
        if sum(latest[cell].set_ups for cell in self._inside if cell in latest) > MAX_REQUESTS:
            sentences.append(f"Marking runs lab.setup at most {MAX_REQUESTS} times in an exercise.")
        return sentences

    def _text(self, cell: str) -> str:
        run, source = self._ran.get(cell), self._layout.sources[cell]
        if run and run.source == source:
            return run.text
        # A cell that has not run may have been edited since the notebook was saved.
        return full_text(source, self._variables) if self._layout.is_saved else ""

    def _origin(self, cell: str) -> str:
        if cell not in self._layout.sources:
            return "A cell that you have deleted"
        if not self._layout.is_inside(cell):
            return "A cell that is not between this exercise's set-up and check"
        return "Before you edited it, a cell"

    def _is_out_of_order(self) -> bool:
        acted = [run.cell for run in self._runs.since_set_up if run.has_effect]
        last_runs = reversed(dict.fromkeys(reversed(acted)))
        known = self._layout.places
        places = [known[cell] for cell in last_runs if cell in known and cell in self._inside]
        return places != sorted(places)

    def _skips_a_cell(self) -> bool:
        """Cells that only look do not count, nor do those before a set-up of the student's own."""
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
        """Names that only this kernel has, used by the answer or by what the answer calls."""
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

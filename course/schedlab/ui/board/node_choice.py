"""The nodes that a step is for: a tick for each of a few, or a field of names for many."""

import re
from collections.abc import Collection
from typing import Any

import ipywidgets as widgets

from schedlab.errors import InputError
from schedlab.rules.layout import CONTROL_PLANE
from schedlab.ui.picture import ROOMY_NODES
from schedlab.wording import did_you_mean, listed_nodes, natural, node_ranges


def parse_nodes(text: str, known: list[str]) -> list[str]:
    """Expand names, ranges such as `node04-node09`, and `workers`, in the order of `known`."""
    chosen: set[str] = set()
    for word in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").split():
        # A name may have a dash of its own, as in small-01-small-04.
        halves = ((word[:at], word[at + 1 :]) for at, sign in enumerate(word) if sign == "-")
        if word in known:
            chosen.add(word)
        elif word == "workers":
            chosen |= set(known) - {CONTROL_PLANE}
        elif ends := next((pair for pair in halves if set(pair) <= set(known)), None):
            start, end = sorted(map(known.index, ends))
            chosen.update(known[start : end + 1])
        else:
            raise InputError(
                f'There is no node or range "{word}".{did_you_mean(word, ["workers"])} '
                f'Write "workers", or choose from {listed_nodes(known)}.'
            )
    return [name for name in known if name in chosen]


class NodeChoice:
    """Checkboxes and a text field, of which only one kind shows: the cluster may be resized."""

    def __init__(self) -> None:
        self._known: list[str] = []
        self._ticks = [widgets.Checkbox(indent=False) for _ in range(ROOMY_NODES)]
        self._names = widgets.Text(
            description="Nodes",
            placeholder="node01, node04-node09, or workers",
            tooltip="Names, ranges, or workers. A click on a node's name adds or removes it.",
            continuous_update=False,
        )
        self.fields: list[Any] = [*self._ticks, self._names]

    @property
    def _is_typed(self) -> bool:
        return len(self._known) > ROOMY_NODES

    @property
    def nodes(self) -> list[str]:
        if self._is_typed:
            return parse_nodes(self._names.value, self._known)
        return [name for name, tick in zip(self._known, self._ticks, strict=False) if tick.value]

    @property
    def marked(self) -> list[str]:
        """The chosen nodes, or none while the text field has a mistake in it."""
        try:
            return self.nodes
        except InputError:
            return []

    def toggle(self, name: str) -> None:
        self._choose(set(self.marked) ^ {name})

    def offer(self, names: Collection[str]) -> bool:
        """Offer these nodes, keeping the choice if possible. Return whether the nodes changed."""
        known = sorted(names, key=natural)
        if known == self._known:
            return False
        kept = [name for name in self.marked if name in known]
        self._known = known
        for position, tick in enumerate(self._ticks):
            is_shown = position < len(known) and not self._is_typed
            tick.description = known[position] if is_shown else ""
            tick.layout.display = None if is_shown else "none"
        self._names.layout.display = None if self._is_typed else "none"
        self._choose(kept or [name for name in known if name != CONTROL_PLANE][:1])
        return True

    def _choose(self, names: Collection[str]) -> None:
        if self._is_typed:
            self._names.value = ", ".join(node_ranges(set(names) & set(self._known)))
            return
        for name, tick in zip(self._known, self._ticks, strict=False):
            tick.value = name in names

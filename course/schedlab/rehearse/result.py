"""What a rehearsal found, as data, as plain text and as HTML."""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

from schedlab.rules.kinds import with_namespace

_WIDTH = 100


class App(NamedTuple):
    """A workload, or a pod that has none."""

    target: str
    namespace: str

    def __str__(self) -> str:
        return with_namespace(self.target, self.namespace)


class Blocker(NamedTuple):
    target: str
    namespace: str
    cause: str
    detail: str
    fix: str

    @property
    def app(self) -> App:
        return App(self.target, self.namespace)


@dataclass(frozen=True, repr=False, kw_only=True)
class Rehearsal:
    """What `rehearse.drain` and the others return.

    Attributes:
        ok: Whether all went through, and every pod that ran has a running successor.
        headline: The result, in a sentence.
        blockers: Each with its `target`, `namespace`, `cause`, `detail` and `fix`.
        down: The `target` and `namespace` of each app that would have no Ready pod for a moment.
        room: For `scale`, how many replicas would run in all. Otherwise None.
        notes: Further facts, and what the rehearsal cannot know.
    """

    ok: bool
    headline: str
    blockers: list[Blocker]
    down: list[App]
    room: int | None
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return plain data, as `schedlab rehearse --json` prints it."""
        lists: Any = {"blockers": self.blockers, "down": self.down}
        return vars(self) | {key: [one._asdict() for one in found] for key, found in lists.items()}

    def __repr__(self) -> str:
        blocks = [self.headline]
        for one in self.blockers:
            lines = _wrapped(one.detail, "  "), _wrapped(f"Fix: {one.fix}", "  ")
            blocks.append("\n".join([f"{one.app}: {one.cause}", *lines]))
        blocks.append("\n".join(["Notes:", *(_wrapped(note, "- ") for note in self.notes)]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        from schedlab.ui.assets import asset, template

        return template("rehearsal.html", css=asset("explanation.css")).render(result=self)


def _wrapped(text: str, lead: str) -> str:
    """Wrap the first line. The others are commands, which must stay whole."""
    words, *commands = text.splitlines()
    indents: Any = {"initial_indent": lead, "subsequent_indent": "  ", "break_on_hyphens": False}
    return "\n    ".join([textwrap.fill(words, _WIDTH, **indents), *map(str.strip, commands)])

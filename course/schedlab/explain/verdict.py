"""What a node has against a pod, and how that reads for several nodes at once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

FITS = "can take the pod."

_PLURAL_VERBS = {"has": "have", "is": "are", "does": "do", "holds": "hold"}
_WIDEST_NAMES = 36


@dataclass(frozen=True)
class Reason:
    """One thing that keeps a pod off a node.

    `message` starts with a verb whose subject is the node, and is the same for nodes that fail
    alike. `scheduler_says` is the phrase that the scheduler counts in its own message.
    """

    plugin: str
    message: str
    scheduler_says: str = ""

    def sentences(self, node_count: int = 1) -> list[str]:
        """The message, worded to follow the names of this many nodes."""
        verb, _, rest = self.message.partition(" ")
        verb = verb.lower()
        if node_count > 1:
            verb = _PLURAL_VERBS.get(verb, verb)
        return re.split(r"(?<=[.?]) (?=[A-Z])", f"{verb} {rest}")


@dataclass(frozen=True)
class Verdict:
    """Every reason against one node, in the scheduler's order."""

    reasons: list[Reason]

    @property
    def fits(self) -> bool:
        return not self.reasons


def grouped(verdicts: Mapping[str, Verdict]) -> list[tuple[list[str], list[Reason]]]:
    """Nodes with identical reasons: those that fit first, then the larger groups."""
    groups: dict[tuple[Reason, ...], list[str]] = {}
    for node, verdict in verdicts.items():
        groups.setdefault(tuple(verdict.reasons), []).append(node)
    ordered = sorted(groups.items(), key=lambda group: (bool(group[0]), -len(group[1])))
    return [(nodes, list(reasons)) for reasons, nodes in ordered]


def reason_lines(verdicts: Mapping[str, Verdict], *, fits: str = FITS) -> list[str]:
    """Two aligned columns: nodes, and what they have against the pod. It gives no fix away."""
    groups = [(", ".join(nodes), len(nodes), reasons) for nodes, reasons in grouped(verdicts)]
    width = max((len(names) for names, _, _ in groups if len(names) <= _WIDEST_NAMES), default=0)
    lines = []
    for names, count, reasons in groups:
        sentences = [sentence for reason in reasons for sentence in reason.sentences(count)]
        first, *others = sentences or [fits]
        if len(names) > width:
            lines.append(names)
            names = ""
        lines.append(f"{names:{width}}  {first}")
        lines += [f"{'':{width}}  {sentence}" for sentence in others]
    return lines

"""What a node has against a pod, and how that reads for several nodes at once."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedlab.rules.layout import CONTROL_PLANE
from schedlab.wording import FEW_NODES, listed, listed_nodes, natural

FITS = "can take the pod."

_PLURAL_VERBS = {"has": "have", "is": "are", "does": "do", "holds": "hold"}
_WIDEST_NAMES = 36
_MOST_GROUPS = 5


@dataclass(frozen=True)
class Reason:
    """One thing that keeps a pod off a node.

    `message` starts with a verb whose subject is the node, and is the same for nodes that fail
    alike. `scheduler_says` is the phrase that the scheduler counts in its own message.
    `shortfall` says by how much the node misses, where one can miss by more or less.
    """

    plugin: str
    message: str
    scheduler_says: str = ""
    shortfall: float = field(default=0, compare=False)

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


Group = tuple[list[str], list[Reason]]


def grouped(verdicts: Mapping[str, Verdict], own_node: str = "") -> list[Group]:
    """Nodes with identical reasons: those that fit first, then the larger groups.

    In a large cluster the closest come first, and a last group sums up any that are too many to
    read. The reasons of `own_node` are always given.
    """
    alike: dict[tuple[Reason, ...], list[str]] = {}
    for node in sorted(verdicts, key=natural):
        alike.setdefault(tuple(verdicts[node].reasons), []).append(node)
    groups = [(nodes, list(reasons)) for reasons, nodes in alike.items()]
    groups.sort(key=lambda group: (bool(group[1]), -len(group[0])))
    if len(verdicts) <= FEW_NODES:
        return groups
    groups.sort(key=_distance)
    if len(groups) <= _MOST_GROUPS + 1:
        return groups
    shown = _most_telling(groups, own_node)
    rest = [group for group in groups if group not in shown]
    plugins = dict.fromkeys(reason.plugin for _, reasons in rest for reason in reasons)
    summary = Reason("", f"Is ruled out too, by {listed(plugins, 'or')}.")
    others = sorted((node for nodes, _ in rest for node in nodes), key=natural)
    return [*(group for group in groups if group in shown), (others, [summary])]


def _distance(group: Group) -> tuple[bool, int, float]:
    nodes, reasons = group
    is_last_resort = nodes == [CONTROL_PLANE] and bool(reasons)
    return is_last_resort, len(reasons), sum(reason.shortfall for reason in reasons)


def _most_telling(groups: list[Group], own_node: str) -> list[Group]:
    """The closest group for each way to fail, before a second one for any."""
    seen: Counter[tuple[str, ...]] = Counter()

    def turn(group: Group) -> int:
        way = tuple(reason.scheduler_says for reason in group[1])
        seen[way] += 1
        return 0 if own_node in group[0] else seen[way]

    return sorted(groups, key=turn)[:_MOST_GROUPS]


def reason_lines(
    verdicts: Mapping[str, Verdict], *, fits: str = FITS, own_node: str = ""
) -> list[str]:
    """Two aligned columns: nodes, and what they have against the pod. It gives no fix away."""
    groups = [
        (listed_nodes(nodes, ""), len(nodes), reasons)
        for nodes, reasons in grouped(verdicts, own_node)
    ]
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

"""What a node has against a pod, and how that reads for several nodes at once."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from schedlab.rules.census import indexed
from schedlab.rules.layout import CONTROL_PLANE, CONTROL_PLANE_KEY
from schedlab.wording import FEW_NODES, listed, listed_nodes, natural

FITS = "can take the pod."

_PLURAL_VERBS = {"has": "have", "is": "are", "does": "do", "holds": "hold"}
_WIDEST_NAMES = 36
_MOST_GROUPS = 5


class Hint(NamedTuple):
    """Sentences to append to a message, with a leading space, and any correction they suggest."""

    text: str = ""
    suggestion: str = ""


def typo_hint(text: str, meant: str | None) -> Hint:
    return Hint(f'{text} Did you mean "{meant}"?', meant) if meant else Hint(text)


@dataclass(frozen=True)
class Reason:
    """One thing that keeps a pod off a node."""

    plugin: str
    # Starts with a verb whose subject is the node, and is the same for nodes that fail alike.
    message: str
    # The phrase that the scheduler counts in its own message.
    scheduler_says: str = ""
    # By how much the node misses, where it can miss by more or less.
    shortfall: float = field(default=0, compare=False)
    # True if a volume rules the node out, whatever is done to the pod.
    is_final: bool = field(default=False, compare=False)
    # The taint key, label key or resource that the reason is about.
    key: str = field(default="", compare=False)
    # What the author probably meant, if the cause looks like a typo.
    suggestion: str = field(default="", compare=False)

    def with_hint(self, hint: Hint) -> "Reason":
        suggestion = hint.suggestion or self.suggestion
        return replace(self, message=self.message + hint.text, suggestion=suggestion)

    def sentences(self, node_count: int = 1) -> list[str]:
        """Split the message into sentences, worded to follow the names of this many nodes."""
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

    @property
    def plugins(self) -> set[str]:
        return {reason.plugin for reason in self.reasons}


Group = tuple[list[str], list[Reason]]


def nodes_that_fit(verdicts: Mapping[str, Verdict]) -> list[str]:
    return [node for node, verdict in verdicts.items() if verdict.fits]


def _alike(verdicts: Mapping[str, Verdict]) -> list[Group]:
    alike = indexed((tuple(verdicts[node].reasons), node) for node in sorted(verdicts, key=natural))
    groups = [(nodes, list(reasons)) for reasons, nodes in alike.items()]
    return sorted(groups, key=lambda group: (bool(group[1]), -len(group[0])))


def grouped(verdicts: Mapping[str, Verdict], own_node: str = "") -> list[Group]:
    """Group the nodes with identical reasons: those that fit first, then the larger groups.

    In a large cluster the closest come first, and a last group sums up any that are too many to
    read. The reasons of `own_node` are always given.
    """
    groups = _alike(verdicts)
    if len(verdicts) <= FEW_NODES:
        return groups
    groups.sort(key=_distance)
    if len(groups) <= _MOST_GROUPS + 1:
        return groups
    shown = _most_telling(groups, own_node)
    leaders = {nodes[0] for nodes, _ in shown}
    rest = [group for group in groups if group[0][0] not in leaders]
    counts: Counter[str] = Counter()
    for nodes, reasons in rest:
        counts.update(dict.fromkeys((reason.plugin for reason in reasons), len(nodes)))
    plugins = (f"{plugin} ({count})" for plugin, count in counts.most_common())
    summary = Reason("", f"Is ruled out too, by {listed(plugins, 'or')}.")
    others = sorted((node for nodes, _ in rest for node in nodes), key=natural)
    return [*(group for group in groups if group[0][0] in leaders), (others, [summary])]


def closest_nodes(verdicts: Mapping[str, Verdict], most: int) -> list[str]:
    """Return the nodes to try a fix on: all of a few, or the closest that fail differently."""
    if len(verdicts) <= most:
        return list(verdicts)
    groups = [([node], verdict.reasons) for node, verdict in verdicts.items()]
    return [nodes[0] for nodes, _ in _most_telling(sorted(groups, key=_distance), "", most)]


def closest_group(verdicts: Mapping[str, Verdict]) -> Group:
    return min(_alike(verdicts), key=_distance, default=([], []))


def closest_sentences(verdicts: Mapping[str, Verdict]) -> str:
    """Give the closest nodes' first reason, and any volume that ties the pod to them."""
    nodes, reasons = closest_group(verdicts)
    if not reasons:
        return ""
    sentences = [listed_nodes(nodes), *reasons[0].sentences(len(nodes))[:3]]
    ties = (r for verdict in verdicts.values() for r in verdict.reasons if r.is_final)
    if (tie := next(ties, None)) and not reasons[0].is_final:
        sentences += tie.sentences()[1:]
    return " ".join(sentences)


def _distance(group: Group) -> tuple[bool, bool, int, bool, float]:
    """Rank a group by how far it is from fitting. Nodes that the pod selects rank closest."""
    nodes, reasons = group
    is_reserved = any(CONTROL_PLANE_KEY in (reason.key, reason.suggestion) for reason in reasons)
    is_last_resort = is_reserved or (nodes == [CONTROL_PLANE] and bool(reasons))
    is_unwanted = any(reason.plugin == "NodeAffinity" or reason.is_final for reason in reasons)
    is_typo = any(reason.suggestion for reason in reasons)
    shortfall = sum(reason.shortfall for reason in reasons)
    return is_last_resort, is_unwanted, len(reasons), not is_typo, shortfall


def _most_telling(groups: list[Group], own_node: str, most: int = _MOST_GROUPS) -> list[Group]:
    """Pick the closest group for each way to fail, before a second group for any."""
    seen: Counter[tuple[str, ...]] = Counter()

    def turn(group: Group) -> int:
        way = tuple(reason.scheduler_says for reason in group[1])
        seen[way] += 1
        return 0 if own_node in group[0] else seen[way]

    return sorted(groups, key=turn)[:most]


def reason_lines(
    verdicts: Mapping[str, Verdict], *, fits: str = FITS, own_node: str = ""
) -> list[str]:
    """Return two aligned columns: nodes, and their reasons. The lines give no fix away."""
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

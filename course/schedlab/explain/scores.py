"""The real scheduler's scores, read from its log (`--vmodule=schedule_one=10`)."""

import re
from collections.abc import Collection
from typing import NamedTuple

from schedlab.rules.objects import Obj, is_pinned, name_of, namespace_of, node_of
from schedlab.wording import FEW_NODES, counted, listed, listed_nodes, natural

Scores = dict[str, dict[str, int]]

# What earns points with each plugin, in the order in which charts show them.
MEANINGS = {
    "TaintToleration": "fewer PreferNoSchedule taints",
    "NodeAffinity": "preferred node affinity",
    "PodTopologySpread": "an even spread",
    "InterPodAffinity": "pod affinity and anti-affinity",
    "NodeResourcesFit": "more CPU and memory left",
    "NodeResourcesBalancedAllocation": "CPU and memory in balance",
    "ImageLocality": "having the image already",
}
_MOST_COLUMNS = 5
_SCORE = re.compile(r'"Plugin scored node for pod".* plugin="(\w+)" node="([^"]+)" score=(-?\d+)')
_TOTAL = re.compile(r'final score for pod".* node="([^"]+)"')
_FAILED = ('"Unable to schedule pod', '"Error scheduling pod')


class Column(NamedTuple):
    """Nodes that got the same score from every plugin."""

    nodes: list[str]
    scores: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.scores.values())

    @property
    def heading(self) -> str:
        first, *others = self.nodes
        return f"{first} +{len(others)}" if others else first


def meanings_for(profile: Obj) -> dict[str, str]:
    """A profile may reward a full node, and may have been edited since it gave its scores."""
    return MEANINGS | (
        {"NodeResourcesFit": "free room, as this profile values it"} if profile else {}
    )


def _last_attempt(pod: Obj, log: str) -> list[str]:
    # The log has names but no uids. Only a name's last attempt can be the present pod's.
    subject = f'pod="{namespace_of(pod)}/{name_of(pod)}"'
    start = log.rfind(f'"Attempting to schedule pod" {subject}')
    return [line for line in log[start:].splitlines() if subject in line] if start >= 0 else []


def was_last_refused(pod: Obj, log: str) -> bool:
    return any(failure in line for line in _last_attempt(pod, log) for failure in _FAILED)


def read_scores(pod: Obj, log: str) -> Scores | None:
    """Return weighted scores by node and plugin, from the attempt that placed the pod.

    They are empty if one node was left and scoring was skipped, and None if the log cannot say.
    """
    if not node_of(pod) or is_pinned(pod):
        return None
    lines = _last_attempt(pod, log)
    if not lines:
        return None
    scores: Scores = {}
    for line in lines:
        if any(failure in line for failure in _FAILED):
            return None
        if found := _TOTAL.search(line):  # A node has a total even if no plugin had an opinion.
            scores.setdefault(found[1], {})
        if found := _SCORE.search(line):
            plugin, node, score = found.groups()
            scores.setdefault(node, {})[plugin] = int(score)
    if scores and node_of(pod) not in winners(scores):
        return None
    return {node: scores[node] for node in sorted(scores, key=natural)}


def totals(scores: Scores, apart_from: Collection[str] = ()) -> dict[str, int]:
    """Return each node's total score, highest first, with some plugins left out."""
    summed = {
        node: sum(points for plugin, points in by_plugin.items() if plugin not in apart_from)
        for node, by_plugin in scores.items()
    }
    return dict(sorted(summed.items(), key=lambda entry: -entry[1]))


def winners(scores: Scores) -> list[str]:
    summed = totals(scores)
    best = max(summed.values(), default=0)
    return [node for node, total in summed.items() if total == best]


def score_columns(scores: Scores, chosen: str) -> tuple[list[Column], str]:
    """Return a chart's columns, best first, and a sentence about any nodes left out.

    Of many nodes, the chart shows the chosen one, the next best, and the worst.
    """
    if len(scores) <= FEW_NODES:
        return [Column([node], scores[node]) for node in totals(scores)], ""
    alike: dict[object, Column] = {}
    for node in sorted(totals(scores), key=lambda node: node != chosen):
        key = node == chosen, frozenset(scores[node].items())
        alike.setdefault(key, Column([], scores[node])).nodes.append(node)
    columns = list(alike.values())
    between = columns[_MOST_COLUMNS - 1 : -1]
    if not between:
        return columns, ""
    count = sum(len(column.nodes) for column in between)
    span = listed(map(str, sorted({between[-1].total, between[0].total})), "to")
    shown = [*columns[: _MOST_COLUMNS - 1], columns[-1]]
    return shown, f"Not shown: {counted(count, 'node')} that scored {span}."


def scoring_plugins(scores: Scores) -> list[str]:
    """Return the plugins that gave any points."""
    used = {plugin for by_plugin in scores.values() for plugin, score in by_plugin.items() if score}
    return [plugin for plugin in MEANINGS if plugin in used] + sorted(used - MEANINGS.keys())


def why_chosen(node: str, scores: Scores, meanings: dict[str, str] = MEANINGS) -> str:
    if not scores:
        return "That was the only choice, so the scheduler gave no scores."
    summed = totals(scores)
    if len(tied := winners(scores)) > 1:
        names = listed_nodes(tied)
        return f"It was a tie: {names} scored {summed[node]}, and one was picked at random."
    second = list(summed)[1]
    leads = {
        plugin: score - scores[second].get(plugin, 0) for plugin, score in scores[node].items()
    }
    plugin = max(leads, key=leads.__getitem__)
    meaning = f" ({meanings[plugin]})" if plugin in meanings else ""
    lead = counted(summed[node] - summed[second], "point")
    return f"{node} beat {second} by {lead}. Its biggest lead was in {plugin}{meaning}."

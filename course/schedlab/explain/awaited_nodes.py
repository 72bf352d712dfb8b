"""Pods that ask for the right nodes, which are unwell, leaving, or not there at present."""

from functools import partial

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.filtering import node_filter
from schedlab.explain.plugins.node_affinity import meant_value, nearest_key
from schedlab.explain.verdict import Reason
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, dig, name_of
from schedlab.rules.selectors import node_is_selected, required_terms
from schedlab.rules.taints import CORDON_TAINT, untolerated
from schedlab.rules.well_known import Sort, is_passing, owned_label


def selected_nodes(attempt: SchedulingAttempt) -> list[Obj]:
    is_selected = partial(node_is_selected, attempt.pod)
    return attempt.once("selected", lambda: list(filter(is_selected, attempt.nodes)))


def closed_nodes(attempt: SchedulingAttempt) -> list[str]:
    """Return the nodes that the pod selects, and that a passing taint closes to it."""

    def is_closed(node: Obj) -> bool:
        taints = filter(is_passing, untolerated(attempt.pod, node))
        return any(taint["key"] != CORDON_TAINT["key"] for taint in taints)

    return [name_of(node) for node in selected_nodes(attempt) if is_closed(node)]


def hopeful_nodes(attempt: SchedulingAttempt) -> list[str]:
    """Return the nodes that would take the pod once their passing taints had gone."""

    def find() -> list[str]:
        closed = closed_nodes(attempt)
        if not closed:
            return []
        judge, nodes = node_filter(attempt), attempt.snapshot.nodes_by_name
        return [name for name in closed if all(map(_is_passing, judge(nodes[name])))]

    return attempt.once("hopeful", find)


def _is_passing(reason: Reason) -> bool:
    return reason.plugin == "TaintToleration" and is_passing({"key": reason.key})


def wanted_labels(pod: Obj) -> list[tuple[str, list[str]]]:
    """Return each label that the pod's selector or first required term needs, with its values."""
    selector = dig(pod, "spec", "nodeSelector", default={})
    return [(key, [value]) for key, value in selector.items()] + [
        (expression["key"], expression.get("values") or [])
        for term in (required_terms(pod) or [])[:1]
        for expression in term.get("matchExpressions") or []
        if expression["operator"] in ("In", "Exists")
    ]


def empty_pool(attempt: SchedulingAttempt) -> str:
    """Return a label that the pod needs, if no node has it and it cannot be set by hand."""
    if selected_nodes(attempt):
        return ""
    for key, values in wanted_labels(attempt.pod):
        in_use, owned = attempt.label_values.get(key), owned_label(key)
        if key == HOSTNAME or not (attempt.has_pools or (owned and owned.sort is not Sort.PLACE)):
            continue
        if in_use is None:
            is_absent = not nearest_key(key, sorted(attempt.label_values))
        else:
            is_near = (v in in_use or meant_value(key, v, attempt) for v in values)
            is_absent = bool(values) and not any(is_near)
        if is_absent:
            return f"{key}={values[0]}" if values else key
    return ""

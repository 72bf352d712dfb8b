"""Steps that change a node and leave the pod alone: a cordon, a taint or a label."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.fixes.edit import Cost, Edit, node_edit
from schedlab.explain.plugins.taint_toleration import blocking_taints
from schedlab.rules.objects import Obj, labels_of, name_of, namespace_of, without, workload_name
from schedlab.rules.requests import is_extended, requests_of
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.taints import CORDON_TAINT, format_taint, taints_of, tolerations_of
from schedlab.rules.well_known import Sort, owned_label, owned_taint
from schedlab.wording import is_slip

CONTROL_PLANE_KEYS = {
    f"node-role.kubernetes.io/{role}"
    for role in ("control-plane", "controlplane", "master", "etcd")
}
# By custom these taint keys mark a node pool, as does a key with a domain in it.
_POOL_KEYS = {"CriticalAddonsOnly", "dedicated", "sku"}


def uncordon(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    taints = [taint for taint in taints_of(node) if taint["key"] != CORDON_TAINT["key"]]
    opened = node | {"spec": without(node["spec"], "unschedulable") | {"taints": taints}}
    yield node_edit(Cost.ADDITION, opened, "uncordon", name_of(node))


def untaint(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    for taint in blocking_taints(attempt.pod, node):
        if not owned_taint(taint) and not is_control_plane(node):
            is_accidental = attempt.once(
                ("accidental", format_taint(taint)), partial(_is_accidental, taint, attempt)
            )
            yield untainting(
                taint, node, Cost.ADDITION - 0.5 if is_accidental else Cost.SURRENDER - 1
            )


def untainting(taint: Obj, node: Obj, cost: float) -> Edit:
    taints = [other for other in taints_of(node) if other is not taint]
    opened, text = node | {"spec": node["spec"] | {"taints": taints}}, format_taint(taint)
    gives_up = f"{text} keeps no pod away any more. Check that nobody needs it."
    return node_edit(cost, opened, "taint", "node", name_of(node), f"{text}-", gives_up=gives_up)


def _is_accidental(taint: Obj, attempt: SchedulingAttempt) -> bool:
    """Whether the taint looks accidental: no pod there tolerates it, and it marks no pool."""
    pod, text = attempt.pod, format_taint(taint)
    hosts = [node for node in attempt.nodes if text in map(format_taint, taints_of(node))]
    guests = [guest for node in hosts for guest in attempt.pods_on(node)]
    if any(t.get("key") == taint["key"] for guest in guests for t in tolerations_of(guest)):
        return False
    family = namespace_of(pod), workload_name(pod)
    if any((namespace_of(guest), workload_name(guest)) == family for guest in guests):
        return True
    key = taint["key"]
    wants_device = any(map(is_extended, requests_of(pod)))
    if "/" in key or key in _POOL_KEYS or key in attempt.label_values or wants_device:
        return False
    usable = [
        node for node in attempt.nodes if node_is_selected(pod, node) and not is_control_plane(node)
    ]
    return len(hosts) == 1 and len(usable) > 1


def is_control_plane(node: Obj) -> bool:
    keys = {*labels_of(node), *(taint["key"] for taint in taints_of(node))}
    return not keys.isdisjoint(CONTROL_PLANE_KEYS)


def corrected_label(
    key: str, values: list[str], node: Obj, attempt: SchedulingAttempt
) -> Iterator[Edit]:
    """Yield an edit that corrects a label that this node misspells and other nodes have."""
    if (owned := owned_label(key)) and owned.sort is not Sort.PLACE:
        return
    labels, in_use = labels_of(node), attempt.label_values.get(key, set())
    if key in labels:
        meant = [value for value in values if value in in_use and is_slip(labels[key], value)]
        for value in meant[:1]:
            yield _labelled(Cost.SLIP, node, key, value, "--overwrite")
    elif in_use:
        for wrong in [other for other in labels if is_slip(other, key)][:1]:
            value = labels[wrong]
            unlabelled = node | {"metadata": node["metadata"] | {"labels": without(labels, wrong)}}
            yield _labelled(Cost.SLIP, unlabelled, key, value, f"{wrong}-")


def added_label(expression: Obj, node: Obj, attempt: SchedulingAttempt) -> Iterator[Edit]:
    key = expression["key"]
    # A node of a provider's pool is replaced now and then, and such a label would be lost.
    if owned_label(key) or attempt.has_pools:
        return
    if key not in labels_of(node) and expression["operator"] in ("In", "Exists"):
        value = (expression.get("values") or [""])[0]
        edit = _labelled(Cost.COMPROMISE, node, key, value)
        yield replace(edit, gives_up=f"The label {key} may be untrue of the node. Check it first.")


def _labelled(cost: float, node: Obj, key: str, value: str, *arguments: str) -> Edit:
    metadata = node["metadata"] | {"labels": labels_of(node) | {key: value}}
    labelled = node | {"metadata": metadata}
    return node_edit(cost, labelled, "label", "node", name_of(node), f"{key}={value}", *arguments)

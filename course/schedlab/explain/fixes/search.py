"""Fixes a pod for each node in turn, one objection at a time, and keeps the cheapest result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from schedlab.explain.admission import refusal
from schedlab.explain.admission.refusals import unknown_classes
from schedlab.explain.attempt import SchedulingAttempt, absent_scheduler
from schedlab.explain.awaited_nodes import hopeful_nodes
from schedlab.explain.caveats import is_checkable
from schedlab.explain.filtering import attempt_for, fitting_nodes, reasons_against, verdicts
from schedlab.explain.fixes import neighbours, nodes, repairs, room
from schedlab.explain.fixes.edit import Cost, Edit
from schedlab.explain.verdict import Reason, closest_nodes
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj, dig, full_name, name_of
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of, untolerated
from schedlab.wording import closest

_MOST_EDITS = 8
_MOST_NODES = 8
_EDITS_BY_PLUGIN: dict[str, Callable[[SchedulingAttempt, Obj], Iterator[Edit]]] = {
    "NodeUnschedulable": repairs.uncordon,
    "NodeName": nodes.node_name,
    "TaintToleration": nodes.tolerations,
    "NodeAffinity": nodes.node_labels,
    "NodePorts": room.host_ports,
    "NodeResourcesFit": room.requests,
    "VolumeBinding": room.claim_names,
    "PodTopologySpread": neighbours.spread,
    "InterPodAffinity": neighbours.pod_affinity,
}


@dataclass(frozen=True)
class Fix:
    """Some edits, and the pod and cluster as they would be afterwards."""

    pod: Obj
    snapshot: Snapshot
    edits: tuple[Edit, ...] = ()

    @property
    def cost(self) -> float:
        return sum(edit.cost for edit in self.edits)

    def reasons_on(self, node: str) -> list[Reason]:
        return reasons_against(self.pod, self.snapshot, node)

    def then(self, edit: Edit) -> "Fix":
        spec = {k: v for k, v in (self.pod["spec"] | edit.spec).items() if v is not None}
        return Fix(self.pod | {"spec": spec}, repaired(self.snapshot, edit), (*self.edits, edit))


def repaired(snapshot: Snapshot, edit: Edit) -> Snapshot:
    if edit.node is None:
        return snapshot
    nodes = snapshot.nodes_by_name | {name_of(edit.node): edit.node}
    return snapshot.changed(nodes=list(nodes.values()))


def smallest_fix(pod: Obj, snapshot: Snapshot) -> Fix | None:
    """Return the cheapest edits after which some node takes the pod.

    Return None where nothing is wrong, nothing helps, or the result could not be verified.
    """
    if not is_checkable(attempt_for(pod, snapshot)):
        return None
    start, closed = unblocked(pod, snapshot), closed_control_plane(pod, snapshot)
    if not start.edits and fitting_nodes(start.pod, snapshot):
        return None
    reserved = reserved_nodes(pod, snapshot)
    usable = {
        name: verdict
        for name, verdict in verdicts(start.pod, snapshot).items()
        if name not in closed and name not in reserved
        # No edit to where a pod goes lets it run on another operating system.
        if not os_mismatches(pod, snapshot.nodes_by_name[name])
    }
    fixes = [fix for name in closest_nodes(usable, _MOST_NODES) if (fix := fixed_for(name, start))]
    allowed = (fix for fix in sorted(fixes, key=lambda fix: fix.cost) if is_allowed(fix, closed))
    best = next(allowed, None)
    return best if best and best.edits else None


def unblocked(pod: Obj, snapshot: Snapshot) -> Fix:
    fix = Fix(pod, snapshot)
    for edit in unblocking_edits(pod, snapshot):
        fix = fix.then(edit)
    return fix


def is_allowed(fix: Fix, closed: set[str]) -> bool:
    """Whether the fixed pod keeps off the `closed` nodes, and the API server would take it."""
    name = full_name(fix.pod)
    others = (pod for pod in fix.snapshot.pods if full_name(pod) != name)
    return not (opens_any(closed, fix.pod, fix.snapshot) or refusal(fix.pod, fix.snapshot, others))


def fixed_for(node: str, fix: Fix) -> Fix | None:
    most = len(fix.edits) + _MOST_EDITS
    while reasons := fix.reasons_on(node):
        better = _one_step(node, fix, reasons) if len(fix.edits) < most else None
        if better is None:
            return None
        fix = better
    return fix


def objections(plugin: str, reasons: list[Reason]) -> int:
    return sum(reason.plugin == plugin for reason in reasons)


def _one_step(name: str, fix: Fix, reasons: list[Reason]) -> Fix | None:
    """Apply the cheapest edit that leaves the first objecting plugin with fewer objections."""
    plugin = reasons[0].plugin
    attempt = attempt_for(fix.pod, fix.snapshot)
    edits = edits_for(plugin, attempt, fix.snapshot.nodes_by_name[name])
    edits = without_detours(edits, plugin, attempt)
    tried = map(fix.then, sorted(edits, key=lambda edit: edit.cost))
    before = objections(plugin, reasons)
    return next((t for t in tried if objections(plugin, t.reasons_on(name)) < before), None)


def edits_for(plugin: str, attempt: SchedulingAttempt, node: Obj) -> list[Edit]:
    return list(_EDITS_BY_PLUGIN[plugin](attempt, node)) if plugin in _EDITS_BY_PLUGIN else []


def without_detours(edits: list[Edit], plugin: str, attempt: SchedulingAttempt) -> list[Edit]:
    """A pod that waits for an unwell node is not to be squeezed into another's, or starved."""
    if plugin in ("TaintToleration", "NodeResourcesFit") and hopeful_nodes(attempt):
        return [edit for edit in edits if edit.cost <= Cost.SLIP]
    return edits


def unblocking_edits(pod: Obj, snapshot: Snapshot) -> Iterator[Edit]:
    """Yield edits for what keeps a pod from the scheduler: gates, a wrong scheduler or class."""
    if dig(pod, "spec", "schedulingGates"):
        gives_up = "The pod no longer waits for whoever set the gate."
        spec: Obj = {"schedulingGates": None}
        yield Edit(Cost.SLIP, "Remove the scheduling gates.", spec, gives_up=gives_up)
    if scheduler := absent_scheduler(pod, snapshot):
        meant = closest(scheduler, snapshot.profiles)
        gives_up = "" if meant else f"The rules of the scheduler {scheduler} no longer apply."
        spec = {"schedulerName": meant or DEFAULT_SCHEDULER}
        which = "default scheduler" if meant in (None, DEFAULT_SCHEDULER) else f"scheduler {meant}"
        yield Edit(Cost.SLIP, f"Use the {which}.", spec, gives_up=gives_up)
    for _, field, names in unknown_classes(pod, snapshot):
        if meant := closest(pod["spec"][field], names):
            yield Edit(Cost.SLIP, f"Use the class {meant}.", {field: meant})


def closed_control_plane(pod: Obj, snapshot: Snapshot) -> set[str]:
    """Return the control plane's nodes that the pod keeps off, unless it asks for those alone."""
    if _asks_for_control_plane(pod, snapshot):
        return set()
    return {
        name_of(node)
        for node in filter(repairs.is_control_plane, snapshot.nodes)
        if not is_welcome(pod, node)
    }


def reserved_nodes(pod: Obj, snapshot: Snapshot) -> frozenset[str]:
    """Return the control plane's tainted nodes. No fix counts on them, even if tolerated."""
    if _asks_for_control_plane(pod, snapshot):
        return frozenset()
    return frozenset(
        name_of(node)
        for node in snapshot.nodes
        if any(taint["key"] in repairs.CONTROL_PLANE_KEYS for taint in taints_of(node))
    )


def _asks_for_control_plane(pod: Obj, snapshot: Snapshot) -> bool:
    selected = [node for node in snapshot.nodes if node_is_selected(pod, node)]
    return bool(selected) and all(map(repairs.is_control_plane, selected))


def is_welcome(pod: Obj, node: Obj) -> bool:
    """Whether the pod selects this node of the control plane, and tolerates its role."""
    blocking = {taint["key"] for taint in untolerated(pod, node)}
    return node_is_selected(pod, node) and blocking.isdisjoint(repairs.CONTROL_PLANE_KEYS)


def opens_any(closed: set[str], pod: Obj, snapshot: Snapshot) -> bool:
    return any(is_welcome(pod, snapshot.nodes_by_name[name]) for name in closed)

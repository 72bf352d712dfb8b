"""Fixes the pod for each node in turn, one objection at a time, and keeps the cheapest result."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.filtering import fitting_nodes, reasons_against, unmodelled
from schedlab.explain.fixes import neighbours, nodes, room
from schedlab.explain.fixes.edit import Cost, Edit, replaced
from schedlab.explain.verdict import Reason
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.layout import CONTROL_PLANE_KEY
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    dig,
    is_pinned,
    labels_of,
    name_of,
    scheduler_of,
)
from schedlab.rules.snapshot import Snapshot

_EDITS_BY_PLUGIN: dict[str, Callable[[SchedulingAttempt, Obj], Iterator[Edit]]] = {
    "NodeUnschedulable": nodes.uncordon,
    "NodeName": nodes.node_name,
    "TaintToleration": nodes.tolerations,
    "NodeAffinity": nodes.node_labels,
    "NodePorts": room.host_ports,
    "NodeResourcesFit": room.requests,
    "PodTopologySpread": neighbours.spread,
    "InterPodAffinity": neighbours.pod_affinity,
}
_MOST_EDITS = 8


@dataclass(frozen=True)
class Fix:
    """Some edits, and the pod and cluster as they would be afterwards."""

    pod: Obj
    snapshot: Snapshot
    edits: tuple[Edit, ...] = ()

    @property
    def cost(self) -> float:
        return sum(edit.cost for edit in self.edits)

    @property
    def nodes(self) -> list[str]:
        return fitting_nodes(self.pod, self.snapshot)

    def reasons_on(self, node: str) -> list[Reason]:
        return reasons_against(self.pod, self.snapshot, node)

    def then(self, edit: Edit) -> "Fix":
        spec = {k: v for k, v in (self.pod["spec"] | edit.spec).items() if v is not None}
        snapshot = self.snapshot
        if edit.node and (old := snapshot.node(name_of(edit.node))):
            snapshot = replace(snapshot, nodes=replaced(snapshot.nodes, old, edit.node))
        return Fix(self.pod | {"spec": spec}, snapshot, (*self.edits, edit))


def smallest_fix(pod: Obj, snapshot: Snapshot, among: Collection[str] | None = None) -> Fix | None:
    """The cheapest edits after which some node, or one of `among`, takes the pod.

    None where nothing is wrong, nothing helps, or the result could not be verified.
    """
    if unmodelled(pod):
        return None
    start = _released(Fix(pod, snapshot))
    # Between equal fixes, the one for a worker comes first.
    workers_first = sorted(snapshot.nodes, key=lambda node: CONTROL_PLANE_KEY in labels_of(node))
    # No edit to where a pod goes lets it run on another operating system.
    usable = [name_of(node) for node in workers_first if not os_mismatches(pod, node)]
    names = [name for name in usable if among is None or name in among]
    fixes = [fix for name in names if (fix := _fixed_for(name, start))]
    best = min(fixes, key=lambda fix: fix.cost, default=None)
    return best if best and best.edits else None


def _released(fix: Fix) -> Fix:
    """Undoes what keeps the scheduler from looking at the pod at all."""
    if dig(fix.pod, "spec", "schedulingGates"):
        fix = fix.then(Edit(Cost.SLIP, "Remove the scheduling gates.", {"schedulingGates": None}))
    if scheduler_of(fix.pod) != DEFAULT_SCHEDULER and not is_pinned(fix.pod):
        spec = {"schedulerName": DEFAULT_SCHEDULER}
        fix = fix.then(Edit(Cost.SLIP, "Use the default scheduler.", spec))
    return fix


def _fixed_for(node: str, fix: Fix) -> Fix | None:
    while reasons := fix.reasons_on(node):
        better = _one_step(node, fix, reasons) if len(fix.edits) < _MOST_EDITS else None
        if better is None:
            return None
        fix = better
    return fix


def _one_step(name: str, fix: Fix, reasons: list[Reason]) -> Fix | None:
    """The cheapest edit that leaves the first objecting plugin with fewer objections."""
    plugin = reasons[0].plugin

    def objections(found: list[Reason]) -> int:
        return sum(reason.plugin == plugin for reason in found)

    if plugin not in _EDITS_BY_PLUGIN:
        return None
    node = next(node for node in fix.snapshot.nodes if name_of(node) == name)
    edits = _EDITS_BY_PLUGIN[plugin](SchedulingAttempt.of(fix.pod, fix.snapshot), node)
    tried = map(fix.then, sorted(edits, key=lambda edit: edit.cost))
    return next((t for t in tried if objections(t.reasons_on(name)) < objections(reasons)), None)

"""Fixes a pod for each node in turn, one objection at a time, and keeps the cheapest result."""

from collections.abc import Collection
from dataclasses import dataclass

from schedlab.explain.admission import refusal
from schedlab.explain.caveats import is_checkable
from schedlab.explain.filtering import attempt_for, fitting_nodes, reasons_against, verdicts
from schedlab.explain.fixes.edit import Edit
from schedlab.explain.fixes.steps import (
    closed_control_plane,
    edits_for,
    opens_any,
    reserved_nodes,
    unblocking_edits,
)
from schedlab.explain.verdict import Reason, closest_nodes
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.objects import Obj, name_of, namespace_of
from schedlab.rules.snapshot import Snapshot

_MOST_EDITS = 8
_MOST_NODES = 8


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
        return Fix(self.pod | {"spec": spec}, repaired(self.snapshot, edit), (*self.edits, edit))


def repaired(snapshot: Snapshot, edit: Edit) -> Snapshot:
    if edit.node is None:
        return snapshot
    nodes = snapshot.nodes_by_name | {name_of(edit.node): edit.node}
    return snapshot.changed(nodes=list(nodes.values()))


def smallest_fix(pod: Obj, snapshot: Snapshot, among: Collection[str] | None = None) -> Fix | None:
    """Return the cheapest edits after which some node, or one of `among`, takes the pod.

    Return None where nothing is wrong, nothing helps, or the result could not be verified.
    """
    if not is_checkable(attempt_for(pod, snapshot)):
        return None
    start, closed = unblocked(pod, snapshot), closed_control_plane(pod, snapshot)
    if not start.edits and start.nodes and among is None:
        return None
    reserved = reserved_nodes(pod, snapshot)
    usable = {
        name: verdict
        for name, verdict in verdicts(start.pod, snapshot).items()
        if name not in closed and name not in reserved and (among is None or name in among)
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
    key = name_of(fix.pod), namespace_of(fix.pod)
    others = (pod for pod in fix.snapshot.pods if (name_of(pod), namespace_of(pod)) != key)
    return not opens_any(closed, fix.pod, fix.snapshot) and not refusal(
        fix.pod, fix.snapshot, others
    )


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
    tried = map(fix.then, sorted(edits, key=lambda edit: edit.cost))
    before = objections(plugin, reasons)
    return next((t for t in tried if objections(plugin, t.reasons_on(name)) < before), None)

"""The steps that answer each objection, and the places that no step may open."""

from collections.abc import Callable, Iterator

from schedlab.explain.attempt import SchedulingAttempt, absent_scheduler
from schedlab.explain.fixes import neighbours, nodes, repairs, room
from schedlab.explain.fixes.edit import Cost, Edit
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj, dig, name_of
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of, untolerated
from schedlab.wording import closest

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


def edits_for(plugin: str, attempt: SchedulingAttempt, node: Obj) -> list[Edit]:
    return list(_EDITS_BY_PLUGIN[plugin](attempt, node)) if plugin in _EDITS_BY_PLUGIN else []


def unblocking_edits(pod: Obj, snapshot: Snapshot) -> Iterator[Edit]:
    """Yield edits for what keeps a pod from the scheduler: gates, a wrong scheduler or class."""
    if dig(pod, "spec", "schedulingGates"):
        gives_up = "The pod no longer waits for whoever set the gate."
        spec: Obj = {"schedulingGates": None}
        yield Edit(Cost.SLIP, "Remove the scheduling gates.", spec, gives_up=gives_up)
    if scheduler := absent_scheduler(pod, snapshot):
        is_slip = closest(scheduler, snapshot.schedulers)
        gives_up = "" if is_slip else f"The rules of the scheduler {scheduler} no longer apply."
        spec = {"schedulerName": DEFAULT_SCHEDULER}
        yield Edit(Cost.SLIP, "Use the default scheduler.", spec, gives_up=gives_up)
    for field, classes in (
        ("priorityClassName", snapshot.priorityclasses),
        ("runtimeClassName", snapshot.runtimeclasses),
    ):
        wanted, names = dig(pod, "spec", field), list(map(name_of, classes))
        if wanted and wanted not in names and (meant := closest(wanted, names)):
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

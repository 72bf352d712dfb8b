"""Runs the filter plugins over the nodes, in the scheduler's order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from schedlab.explain.admission import with_default_tolerations
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt, may_preempt, priority_of
from schedlab.explain.plugins import (
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    pod_os,
    pod_topology_spread,
    taint_toleration,
)
from schedlab.explain.verdict import Reason, Verdict
from schedlab.rules.objects import Obj, dig, is_pinned, name_of, node_of
from schedlab.rules.snapshot import Snapshot

Plugin = Callable[[SchedulingAttempt], NodeFilter]

_SCHEDULER: tuple[Plugin, ...] = (
    node_affinity.prefilter,
    node_unschedulable.prepare,
    node_name.prepare,
    taint_toleration.prepare,
    node_affinity.prepare,
    node_ports.prepare,
    node_resources_fit.prepare,
    pod_topology_spread.prepare,
    inter_pod_affinity.prepare,
)
# A pod that names its node never meets the scheduler. That node's kubelet checks only these.
_KUBELET: tuple[Plugin, ...] = (
    pod_os.prepare_for_kubelet,
    taint_toleration.prepare_for_kubelet,
    node_affinity.prepare_for_kubelet,
    node_ports.prepare,
    node_resources_fit.prepare_for_kubelet,
)
_LOCAL_VOLUMES = {"name", "configMap", "downwardAPI", "emptyDir", "hostPath", "projected", "secret"}


def verdicts(pod: Obj, snapshot: Snapshot) -> dict[str, Verdict]:
    """Every reason against every node. The pod may be live, or a manifest not yet applied."""
    return {name: Verdict(list(reasons)) for name, reasons in _objections(pod, snapshot)}


def fitting_nodes(pod: Obj, snapshot: Snapshot) -> list[str]:
    """The nodes that could take the pod. It stops at each node's first objection."""
    return [name for name, reasons in _objections(pod, snapshot) if next(reasons, None) is None]


def reasons_against(pod: Obj, snapshot: Snapshot, node: str) -> list[Reason]:
    return [reason for _, reasons in _objections(pod, snapshot, node) for reason in reasons]


def could_preempt(pod: Obj, snapshot: Snapshot) -> bool:
    """Whether evicting all pods of lower priority from some node would let the pod fit there."""
    return may_preempt(pod, snapshot) and bool(nodes_freed_by_eviction(pod, snapshot))


def nodes_freed_by_eviction(pod: Obj, snapshot: Snapshot) -> list[str]:
    """The nodes that hold pods of lower priority, and would fit the pod without them."""
    if is_pinned(pod):
        return []
    attempt = SchedulingAttempt.of(with_default_tolerations(pod), snapshot)
    priority = priority_of(pod, snapshot)
    freed = []
    for node in snapshot.nodes:
        residents = attempt.pods_on(node)
        staying = [other for other in residents if priority_of(other, snapshot) >= priority]
        if len(staying) < len(residents):
            emptied = attempt.with_pods_on(node, staying)
            if next(_scheduler_filter(emptied)(node), None) is None:
                freed.append(name_of(node))
    return freed


def unmodelled(pod: Obj) -> list[str]:
    """What the pod uses that can rule out a node, and that `verdicts` does not look at."""
    volumes = dig(pod, "spec", "volumes", default=[])
    kinds = {kind for volume in volumes for kind in volume} - _LOCAL_VOLUMES - {"image"}
    claims = {"persistentVolumeClaim", "ephemeral"}
    in_use = {
        "volume claims": kinds & claims,
        "attached volumes": kinds - claims,
        "resource claims": dig(pod, "spec", "resourceClaims"),
        "unreadable Gt or Lt preferences": node_affinity.has_unreadable_preference(pod),
    }
    return [feature for feature, used in in_use.items() if used]


def _objections(
    pod: Obj, snapshot: Snapshot, only: str | None = None
) -> Iterator[tuple[str, Iterator[Reason]]]:
    attempt = SchedulingAttempt.of(with_default_tolerations(pod), snapshot)
    scheduler = _scheduler_filter(attempt)
    pinned_to = node_of(pod) if is_pinned(pod) else None
    for node in snapshot.nodes:
        if only not in (None, name_of(node)):
            continue
        judge = _combined(_KUBELET, attempt) if name_of(node) == pinned_to else scheduler
        yield name_of(node), judge(node)


def _combined(plugins: Iterable[Plugin], attempt: SchedulingAttempt) -> NodeFilter:
    filters = [plugin(attempt) for plugin in plugins]
    return lambda node: chain.from_iterable(node_filter(node) for node_filter in filters)


def _scheduler_filter(attempt: SchedulingAttempt) -> NodeFilter:
    as_it_is = _combined(_SCHEDULER, attempt)

    def judge(node: Obj) -> Iterator[Reason]:
        nominees = attempt.nominees.get(name_of(node))
        if not nominees:
            return as_it_is(node)
        # A nominated pod may or may not arrive, so the node has to fit either way.
        crowded = attempt.with_pods_on(node, attempt.pods_on(node) + nominees)
        reasons = list(_combined(_SCHEDULER, crowded)(node))
        return iter(reasons) if reasons else as_it_is(node)

    return judge

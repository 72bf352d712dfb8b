"""Runs the filter plugins over the nodes, in the scheduler's order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from schedlab.explain.admission import admitted
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt, may_preempt, priority_of
from schedlab.explain.plugins import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_os,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from schedlab.explain.profiles import is_heeded
from schedlab.explain.unknown_fields import unknown_values
from schedlab.explain.verdict import Reason, Verdict
from schedlab.rules.objects import Obj, dig, is_pinned, name_of, node_of
from schedlab.rules.snapshot import Snapshot

Plugin = Callable[[SchedulingAttempt], NodeFilter]

_SCHEDULER: tuple[Plugin, ...] = (
    volume_binding.prefilter,
    dynamic_resources.prefilter,
    node_affinity.prefilter,
    node_unschedulable.prepare,
    node_name.prepare,
    taint_toleration.prepare,
    node_affinity.prepare_added,
    node_affinity.prepare,
    node_ports.prepare,
    node_resources_fit.prepare,
    volume_restrictions.prepare,
    node_volume_limits.prepare,
    volume_binding.prepare,
    volume_zone.prepare,
    pod_topology_spread.prepare,
    inter_pod_affinity.prepare,
    dynamic_resources.prepare,
)
# The plugins whose objections may go with a node's pods.
POD_PLUGINS = {
    node_ports.PLUGIN,
    node_resources_fit.PLUGIN,
    volume_restrictions.PLUGIN,
    pod_topology_spread.PLUGIN,
    inter_pod_affinity.PLUGIN,
}
# Each node that is tried without its weaker pods costs a pass over the cluster.
_MOST_EMPTIED = 30
# A pod that names its node never meets the scheduler. That node's kubelet checks only these.
_KUBELET: tuple[Plugin, ...] = (
    pod_os.prepare_for_kubelet,
    taint_toleration.prepare_for_kubelet,
    node_affinity.prepare_for_kubelet,
    node_ports.prepare,
    node_resources_fit.prepare_for_kubelet,
)
_MODELLED_VOLUMES = {
    "name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "hostPath", "image", "nfs",
    "persistentVolumeClaim", "projected", "secret",
}  # fmt: skip


def attempt_for(pod: Obj, snapshot: Snapshot) -> SchedulingAttempt:
    """Return an attempt to place a live pod, or a manifest as the API server would store it."""
    return SchedulingAttempt.of(admitted(pod, snapshot), snapshot)


def verdicts(pod: Obj, snapshot: Snapshot) -> dict[str, Verdict]:
    """Return every reason that each node has against the pod."""
    return verdicts_in(attempt_for(pod, snapshot))


def verdicts_in(attempt: SchedulingAttempt) -> dict[str, Verdict]:
    judge = node_filter(attempt)
    return {name_of(node): Verdict(list(judge(node))) for node in attempt.nodes}


def fitting_nodes(pod: Obj, snapshot: Snapshot) -> list[str]:
    """Return the nodes that could take the pod. Faster than `verdicts`: it stops at one reason."""
    return list(map(name_of, fitting_among(snapshot.nodes, attempt_for(pod, snapshot))))


def fitting_among(nodes: list[Obj], attempt: SchedulingAttempt) -> Iterator[Obj]:
    judge = node_filter(attempt)
    return (node for node in nodes if next(judge(node), None) is None)


def reasons_against(pod: Obj, snapshot: Snapshot, name: str) -> list[Reason]:
    node = snapshot.node(name)
    return list(node_filter(attempt_for(pod, snapshot))(node)) if node else []


def could_preempt(pod: Obj, snapshot: Snapshot) -> bool:
    """Whether evicting all pods of lower priority from some node would let the pod fit there."""
    return may_preempt(pod, snapshot) and any(nodes_freed_by_eviction(pod, snapshot))


def nodes_freed_by_eviction(
    pod: Obj, snapshot: Snapshot, among: list[Obj] | None = None
) -> Iterator[str]:
    """Yield the nodes that would fit the pod once their pods of lower priority were evicted."""
    if is_pinned(pod):
        return
    attempt, priority = attempt_for(pod, snapshot), priority_of(pod, snapshot)
    judge = _scheduler_filter(attempt)

    def victims(node: Obj) -> list[Obj]:
        weaker = [one for one in attempt.pods_on(node) if priority_of(one, snapshot) < priority]
        return weaker if weaker and {r.plugin for r in judge(node)} <= POD_PLUGINS else []

    hopeful = ((node, weaker) for node in among or snapshot.nodes if (weaker := victims(node)))
    for node, weaker in islice(hopeful, _MOST_EMPTIED if snapshot.is_partial else None):
        if next(_scheduler_filter(attempt.supposing(gone=weaker))(node), None) is None:
            yield name_of(node)


def unmodelled(pod: Obj) -> list[str]:
    """List what the pod uses that can rule out a node, and that `verdicts` does not look at."""
    volumes = dig(pod, "spec", "volumes", default=[])
    in_use = {
        "attached volumes": {kind for volume in volumes for kind in volume} - _MODELLED_VOLUMES,
        "unreadable Gt or Lt preferences": node_affinity.has_unreadable_preference(pod),
    }
    return [feature for feature, used in in_use.items() if used] + unknown_values(pod)


def node_filter(attempt: SchedulingAttempt) -> NodeFilter:
    """Combine the scheduler's filters, or the kubelet's for the node that the pod names."""
    scheduler = _scheduler_filter(attempt)
    if not is_pinned(attempt.pod):
        return scheduler
    kubelet = combined(_KUBELET, attempt)
    return lambda node: (kubelet if name_of(node) == node_of(attempt.pod) else scheduler)(node)


def combined(plugins: Iterable[Plugin], attempt: SchedulingAttempt) -> NodeFilter:
    filters = [plugin(attempt) for plugin in plugins]
    return lambda node: chain.from_iterable(each(node) for each in filters)


def _scheduler_filter(attempt: SchedulingAttempt) -> NodeFilter:
    as_it_is = combined(_SCHEDULER, attempt)

    def judge(node: Obj) -> Iterator[Reason]:
        nominees = attempt.nominees.get(name_of(node))
        if not nominees:
            return as_it_is(node)
        # A nominated pod may or may not arrive, so the node has to fit either way.
        crowded = attempt.supposing(arrived=[(pod, name_of(node)) for pod in nominees])
        reasons = list(combined(_SCHEDULER, crowded)(node))
        return iter(reasons) if reasons else as_it_is(node)

    if profile := attempt.profile:
        return lambda node: (reason for reason in judge(node) if is_heeded(reason, profile))
    return judge

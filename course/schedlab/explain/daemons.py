"""Which nodes the DaemonSet controller gives a pod. It asks less than the scheduler does."""

from schedlab.explain.admission import with_spec
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.filtering import combined, fitting_nodes
from schedlab.explain.plugins import node_affinity, node_name, taint_toleration
from schedlab.explain.verdict import Verdict, nodes_that_fit
from schedlab.rules.objects import Obj, dig, name_of, node_of, template_pod, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import AUTOMATIC_PREFIX, tolerations_of

_ON_HOST_NETWORK = {
    "key": f"{AUTOMATIC_PREFIX}network-unavailable",
    "operator": "Exists",
    "effect": "NoSchedule",
}
_ALWAYS = [
    {"key": f"{AUTOMATIC_PREFIX}{trouble}", "operator": "Exists", "effect": effect}
    for effect, troubles in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for trouble in troubles
]
DAEMON_TOLERATIONS = [*_ALWAYS, _ON_HOST_NETWORK]


def daemon_pod(daemonset: Obj) -> Obj:
    """Return the DaemonSet's template pod, with the tolerations that the controller adds."""
    pod = template_pod(daemonset)
    added = DAEMON_TOLERATIONS if dig(pod, "spec", "hostNetwork") else _ALWAYS
    return with_spec(pod, tolerations=tolerations_of(pod) + added)


def daemon_verdicts(daemonset: Obj, snapshot: Snapshot) -> dict[str, Verdict]:
    """Return, for each node, why the DaemonSet controller would make no new pod for it."""
    plugins = node_name.prepare, taint_toleration.prepare, node_affinity.prepare_for_kubelet
    judge = combined(plugins, SchedulingAttempt.of(daemon_pod(daemonset), snapshot))
    return {name_of(node): Verdict(list(judge(node))) for node in snapshot.nodes}


def daemon_nodes(daemonset: Obj, snapshot: Snapshot) -> list[str]:
    """Return the nodes on which the controller wants a pod, whether or not they have room.

    A pod that was there before a NoSchedule taint stays, but its node is not among these.
    """
    return nodes_that_fit(daemon_verdicts(daemonset, snapshot))


def is_rolling_out(daemonset: Obj, snapshot: Snapshot) -> bool:
    """Whether the DaemonSet's template differs from the live one, or a pod of it has no node."""
    live = next((one for one in snapshot.daemonsets if uid_of(one) == uid_of(daemonset)), None)
    if live is None:
        return False
    is_edited = template_pod(live) != template_pod(daemonset)
    return is_edited or not all(map(node_of, snapshot.pods_of(live)))


def blocked_surges(daemonset: Obj, pod: Obj, nodes: list[str], snapshot: Snapshot) -> list[str]:
    """Return the `nodes` that have no room for a maxSurge pod beside the old pod."""
    if dig(daemonset, "spec", "updateStrategy", "rollingUpdate", "maxSurge") in (None, 0, "0%"):
        return []
    fitting = set(fitting_nodes(pod, snapshot))
    return [node for node in nodes if node not in fitting]

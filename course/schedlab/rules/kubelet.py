"""What only a kubelet decides: a pod's operating system, its readiness gates, critical pods."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from schedlab.rules.layout import WAS_UNREADY
from schedlab.rules.objects import Obj, condition, dig, is_mirror, labels_of
from schedlab.rules.requests import as_counted, kubelet_shortages, requests_of, total_requests

OS_LABEL = "kubernetes.io/os"
OS_FIELD = "os.name"
# For a pod that was stopped for a critical one: the reasons of its event and of its condition.
PREEMPTING = "Preempting"
STOPPED_BY_KUBELET = "TerminationByKubelet"
# How the message of a pod that a kubelet rejected begins.
REJECTED = "Pod was rejected: "
# No class that a user makes can reach these.
SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
# A kubelet works these out after the gates, so a gate that names one never finds it.
_AFTER_GATES = ("Ready", "ContainersReady", "PodScheduled")


class Preemption(NamedTuple):
    victims: list[Obj]
    # What the pod would still be short of. If there is any, the kubelet stops nobody.
    lacking: Counter[str]


def os_mismatches(pod: Obj, node: Obj) -> dict[str, str]:
    """The pod's label and field that name another system than the node's, with their values."""
    actual = dig(node, "status", "nodeInfo", "operatingSystem") or "linux"
    named = {OS_LABEL: labels_of(pod).get(OS_LABEL), OS_FIELD: dig(pod, "spec", "os", "name")}
    return {where: name for where, name in named.items() if name not in (None, actual)}


def unmet_gates(pod: Obj) -> list[tuple[str, str | None]]:
    """Each readiness gate that is not True, with its condition's status if it has one."""
    gates = [gate["conditionType"] for gate in dig(pod, "spec", "readinessGates", default=[])]
    states = [(g, None if g in _AFTER_GATES else condition(pod, g).get("status")) for g in gates]
    return [(gate, status) for gate, status in states if status != "True"]


def stays_as_dumped(pod: Obj) -> bool:
    """Whether a copy's pod has come as far as it will, since it was not Ready in the dump."""
    return bool(dig(pod, "status", "startTime")) and WAS_UNREADY in dict(unmet_gates(pod))


def stored_priority(pod: Obj) -> int:
    return int(dig(pod, "spec", "priority", default=0))


def is_critical(pod: Obj) -> bool:
    return is_mirror(pod) or stored_priority(pod) >= min(SYSTEM_PRIORITIES.values())


def preemption(pod: Obj, node: Obj, neighbours: Sequence[Obj]) -> Preemption:
    """The pods that a kubelet stops to make room for a critical pod.

    It spares Guaranteed pods if it can, then Burstable ones. It ignores budgets, and priority
    among ordinary pods.
    """
    shortages = kubelet_shortages(pod, node, neighbours)
    needed = Counter({s.resource: s.requested + s.used - s.capacity for s in shortages})
    if not needed or not is_critical(pod):
        return Preemption([], needed)
    granted = [as_counted(neighbour, by_kubelet=True) for neighbour in neighbours]
    weaker = [p for p in granted if not is_critical(p) or stored_priority(p) < stored_priority(pod)]
    if lacking := needed - total_requests(weaker):
        return Preemption([], lacking)
    victims: list[Obj] = []
    for quality in ("Guaranteed", "Burstable", "BestEffort"):
        these = [p for p in weaker if dig(p, "status", "qosClass") == quality]
        weaker = [p for p in weaker if dig(p, "status", "qosClass") != quality]
        victims = _fewest(these, needed - total_requests(weaker + victims)) + victims
    return Preemption(victims, Counter())


def _fewest(pods: list[Obj], needed: Counter[str]) -> list[Obj]:
    """Choose victims one by one: the pod that frees most of what is needed, or the smaller."""
    if not needed:
        return []

    def rank(pod: Obj) -> tuple[float, int, int]:
        asks = requests_of(pod)
        uncovered = sum((left / needed[name]) ** 2 for name, left in (needed - asks).items())
        return uncovered, asks["memory"], asks["cpu"]

    best = min(pods, key=rank)
    return [best, *_fewest([pod for pod in pods if pod is not best], needed - requests_of(best))]

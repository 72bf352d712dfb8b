"""The kubelet's last look at a pod that is bound to its node.

It ignores NoSchedule, cordons, pod affinity and spread: those are the scheduler's alone.
"""

from typing import NamedTuple

from schedlab.rules.kubelet import OS_FIELD, OS_LABEL, is_critical, os_mismatches, preemption
from schedlab.rules.objects import Obj
from schedlab.rules.ports import port_clashes
from schedlab.rules.requests import kubelet_shortages
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.taints import untolerated


class Rejection(NamedTuple):
    reason: str
    message: str


_WRONG_OS = {
    OS_LABEL: Rejection(
        "PodOSSelectorNodeLabelDoesNotMatch",
        f"Failed to admit pod as the `{OS_LABEL}` label doesn't match node label",
    ),
    OS_FIELD: Rejection(
        "PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS"
    ),
}


def _predicate(name: str, text: str) -> Rejection:
    return Rejection(name, f"Predicate {name} failed: {text}")


def rejection(pod: Obj, node: Obj, neighbours: list[Obj]) -> Rejection | None:
    """Return the first reason to refuse the pod, in the kubelet's order and words."""
    for where in os_mismatches(pod, node):
        return _WRONG_OS[where]
    # Room is made for a critical pod, but only if nothing else is against it.
    for short in [] if is_critical(pod) else kubelet_shortages(pod, node, neighbours):
        return Rejection(
            f"OutOf{short.resource}",
            f"Node didn't have enough resource: {short.resource}, "
            f"requested: {short.requested}, used: {short.used}, capacity: {short.capacity}",
        )
    if not node_is_selected(pod, node):
        return _predicate("NodeAffinity", "node(s) didn't match Pod's node affinity/selector")
    if port_clashes(pod, neighbours):
        return _predicate("NodePorts", "node(s) didn't have free ports for the requested pod ports")
    if untolerated(pod, node, ["NoExecute"]):
        return _predicate("TaintToleration", "node(s) had taints that the pod didn't tolerate")
    if lacking := preemption(pod, node, neighbours).lacking:
        amounts = "".join(f"(res: {name}, q: {amount}), " for name, amount in lacking.items())
        return Rejection(
            "UnexpectedAdmissionError",
            "Unexpected error while attempting to recover from admission failure: preemption: "
            "error finding a set of pods to preempt: "
            f"no set of running pods found to reclaim resources: [{amounts}]",
        )
    return None

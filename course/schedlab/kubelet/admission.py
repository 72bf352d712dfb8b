"""The kubelet's last look at a pod that is bound to its node.

It ignores NoSchedule, cordons, pod affinity and spread: those are the scheduler's alone.
"""

from typing import NamedTuple

from schedlab.rules.objects import Obj
from schedlab.rules.ports import port_clashes
from schedlab.rules.requests import kubelet_shortages
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.taints import untolerated


class Rejection(NamedTuple):
    reason: str
    message: str


def _predicate(name: str, text: str) -> Rejection:
    return Rejection(name, f"Predicate {name} failed: {text}")


def rejection(pod: Obj, node: Obj, neighbours: list[Obj]) -> Rejection | None:
    """The first reason to refuse the pod, in the kubelet's order and words."""
    for short in kubelet_shortages(pod, node, neighbours):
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
    return None

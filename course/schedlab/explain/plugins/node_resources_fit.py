"""A node must have room for the pod's requests, beside those of the pods already there."""

from collections.abc import Iterator

from schedlab.explain.admission import with_spec
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt, priority_of
from schedlab.explain.phrases import quantity, who
from schedlab.explain.verdict import Reason
from schedlab.rules.kubelet import preemption
from schedlab.rules.objects import Obj, dig, is_terminating, node_of
from schedlab.rules.requests import (
    Shortage,
    allocatable,
    kubelet_shortages,
    requests_of,
    shortages,
)
from schedlab.wording import counted, did_you_mean, listed

PLUGIN = "NodeResourcesFit"


def prepare(attempt: SchedulingAttempt, *, by_kubelet: bool = False) -> NodeFilter:
    find = kubelet_shortages if by_kubelet else shortages

    def judge(node: Obj) -> Iterator[Reason]:
        for shortage in find(attempt.pod, node, attempt.pods_on(node)):
            yield _reason(shortage, node, attempt)

    return judge


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    judge = prepare(attempt, by_kubelet=True)
    return lambda node: iter([]) if kubelet_victims(attempt, node) else judge(node)


def kubelet_victims(attempt: SchedulingAttempt, node: Obj) -> list[Obj]:
    """The pods that the node's kubelet would stop to admit the pod, if that is critical."""
    pod = with_spec(attempt.pod, priority=priority_of(attempt.pod, attempt.snapshot))
    return preemption(pod, node, attempt.pods_on(node)).victims


def _reason(shortage: Shortage, node: Obj, attempt: SchedulingAttempt) -> Reason:
    resource = shortage.resource
    says = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
    message = _describe(shortage, attempt)
    if shortage.requested <= shortage.capacity:
        message += _room_in_transit(resource, attempt.pods_on(node))
    free = max(0, shortage.capacity - shortage.used)
    return Reason(PLUGIN, message, says, shortfall=1 - free / shortage.requested)


def _describe(shortage: Shortage, attempt: SchedulingAttempt) -> str:
    resource = shortage.resource
    if resource == "pods":
        return f"Is full, at the limit of {counted(shortage.capacity, 'pod')}."
    asked, total = quantity(resource, shortage.requested), quantity(resource, shortage.capacity)
    if not shortage.capacity:
        message = f"Has no {resource}, and your pod asks for {asked}."
        offered = sorted({name for node in attempt.nodes for name in +allocatable(node)})
        if resource not in offered:
            message += f" No node has any.{did_you_mean(resource, offered)}"
    elif shortage.requested > shortage.capacity:
        message = f"Has {total} {resource} in all, and your pod asks for {asked}."
        if resource == "cpu" and shortage.requested >= 50_000 and asked.isdigit():
            message += f" That is {asked} whole cores. Did you mean {asked}m?"
    else:
        free = quantity(resource, max(0, shortage.capacity - shortage.used))
        message = (
            f"Has {free} of {total} {resource} left, and your pod asks for {asked}. "
            "Other pods have requested the rest."
        )
    return message + _source_of_request(resource, attempt.pod)


def _source_of_request(resource: str, pod: Obj) -> str:
    running_only = pod | {"spec": pod["spec"] | {"initContainers": []}}
    if requests_of(running_only)[resource] < requests_of(pod)[resource]:
        return " Init containers count too."
    containers = dig(pod, "spec", "containers", default=[])
    asking = [c for c in containers if requests_of({"spec": {"containers": [c]}})[resource]]
    return " The requests of all its containers add up." if len(asking) > 1 else ""


def _room_in_transit(resource: str, neighbours: list[Obj]) -> str:
    in_transit = [pod for pod in neighbours if is_terminating(pod) or not node_of(pod)]
    holders = [pod for pod in in_transit if requests_of(pod)[resource]]
    nominees = dict.fromkeys(who(pod) for pod in holders if not node_of(pod))
    hint = f" Room is kept for {listed(nominees)}, after a preemption." if nominees else ""
    if any(map(is_terminating, holders)):
        hint += " A Terminating pod keeps its share until it is gone."
    return hint

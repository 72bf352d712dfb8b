"""A node must have room for the pod's requests, beside those of the pods already there."""

from collections import Counter
from collections.abc import Iterator

from schedlab.explain.admission import with_spec
from schedlab.explain.admission.origins import request_origin
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt, priority_of
from schedlab.explain.phrases import quantity, who
from schedlab.explain.verdict import Hint, Reason, typo_hint
from schedlab.rules.kubelet import preemption
from schedlab.rules.objects import Obj, is_terminating, name_of, node_of
from schedlab.rules.requests import (
    Shortage,
    allocatable,
    is_extended,
    kubelet_shortages,
    lacking,
    requests_of,
)
from schedlab.wording import closest, counted, is_slip, listed, listed_nodes, some

PLUGIN = "NodeResourcesFit"


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    wanted = requests_of(attempt.pod)

    def judge(node: Obj) -> Iterator[Reason]:
        # Most pods ask only for a place, and adding up a full node's requests is slow.
        used = (
            attempt.used_on(node) if len(wanted) > 1 else Counter(pods=len(attempt.pods_on(node)))
        )
        for shortage in lacking(wanted, used, allocatable(node)):
            yield _reason(shortage, node, attempt)

    return judge


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    def judge(node: Obj) -> Iterator[Reason]:
        if not kubelet_victims(attempt, node):
            for shortage in kubelet_shortages(attempt.pod, node, attempt.pods_on(node)):
                yield _reason(shortage, node, attempt)

    return judge


def kubelet_victims(attempt: SchedulingAttempt, node: Obj) -> list[Obj]:
    """Return the pods that the node's kubelet would stop to admit a critical pod."""
    pod = with_spec(attempt.pod, priority=priority_of(attempt.pod, attempt.snapshot))
    return preemption(pod, node, attempt.pods_on(node)).victims


def _reason(shortage: Shortage, node: Obj, attempt: SchedulingAttempt) -> Reason:
    resource, free = shortage.resource, max(0, shortage.capacity - shortage.used)
    says = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
    message, suggestion = _describe(shortage, free, attempt)
    if shortage.requested <= shortage.capacity:
        message += _room_in_transit(resource, attempt.in_transit_on(node))
    shortfall = 1 - free / shortage.requested
    return Reason(PLUGIN, message, says, shortfall, key=resource, suggestion=suggestion)


def _describe(shortage: Shortage, free: int, attempt: SchedulingAttempt) -> tuple[str, str]:
    """Return the message for a shortage, and the correction that it suggests, if any."""
    resource, hint = shortage.resource, Hint()
    if resource == "pods":
        return f"Is full, at the limit of {counted(shortage.capacity, 'pod')}.", ""
    asked, total = quantity(resource, shortage.requested), quantity(resource, shortage.capacity)
    origin = attempt.once(
        (PLUGIN, resource), lambda: request_origin(resource, attempt.pod, attempt.snapshot)
    )
    wants = f"your pod asks for {asked}" if origin.is_own else f"the pod needs {asked}"
    if not shortage.capacity:
        message = f"Has no {resource}, and {wants}."
        if resource not in attempt.resources:
            hint = attempt.once(("absent", resource), lambda: _absence_hint(resource, attempt))
    elif shortage.requested > shortage.capacity:
        message = f"Has {total} {resource} in all, and {wants}."
        if resource == "cpu" and shortage.requested >= 50_000 and asked.isdigit():
            hint = Hint(f" That is {asked} whole cores. Did you mean {asked}m?", f"{asked}m")
    else:
        message = f"Has {quantity(resource, free)} of {total} {resource} left, and {wants}."
        hint = Hint(" Other pods have requested the rest.")
    return " ".join([message + hint.text, *origin.sentences]), hint.suggestion


def meant_resource(resource: str, attempt: SchedulingAttempt) -> str | None:
    """Return the resource that this one is a typo of. mig-1g.5gb is no typo of mig-1g.10gb."""
    if any(resource in allocatable(node) for node in attempt.nodes):
        return None
    return closest(resource, [other for other in attempt.resources if is_slip(resource, other)])


def _absence_hint(resource: str, attempt: SchedulingAttempt) -> Hint:
    meant = meant_resource(resource, attempt)
    if meant or not is_extended(resource):
        return typo_hint(" No node has any.", meant)
    others = list(filter(is_extended, attempt.resources))
    # Those of the same maker say most. A cloud's nodes also count network interfaces this way.
    alike = [other for other in others if maker_of(other) == maker_of(resource)] or others
    hosts = [name_of(n) for n in attempt.nodes if any(allocatable(n)[other] for other in alike)]
    offer = f" What is on offer, on {listed_nodes(hosts)}, is {some(alike, 4)}." if alike else ""
    return Hint(f" No node has any.{offer}")


def maker_of(resource: str) -> str:
    return resource.partition("/")[0]


def _room_in_transit(resource: str, in_transit: list[Obj]) -> str:
    holders = [pod for pod in in_transit if requests_of(pod)[resource]]
    nominees = dict.fromkeys(who(pod) for pod in holders if not node_of(pod))
    hint = f" Room is kept for {listed(nominees)}, nominated to this node." if nominees else ""
    if any(map(is_terminating, holders)):
        hint += " A Terminating pod keeps its share until it is gone."
    return hint

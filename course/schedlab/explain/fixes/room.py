"""Steps that make a pod ask less of a node: host ports and resources."""

from collections.abc import Callable, Iterator

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.fixes.edit import Cost, Edit, without
from schedlab.explain.phrases import quantity
from schedlab.rules.objects import Obj, dig
from schedlab.rules.ports import port_clashes
from schedlab.rules.requests import allocatable, amount, is_extended, requests_of, shortages
from schedlab.wording import closest

CONTAINER_FIELDS = ("initContainers", "containers")
_MEBIBYTE = 1024**2


def host_ports(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    taken = {port.number for port, _ in port_clashes(attempt.pod, attempt.pods_on(node))}

    def release(container: Obj) -> Obj:
        ports = [
            without(port, "hostPort", "hostIP") if port.get("hostPort") in taken else port
            for port in container.get("ports") or []
        ]
        return container | {"ports": ports} if ports else container

    yield Edit(Cost.SURRENDER, "Do without the hostPort.", _each_container(attempt.pod, release))


def requests(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    pod = attempt.pod
    offered = sorted({name for other in attempt.nodes for name in +allocatable(other)})
    for resource, requested, used, capacity in shortages(pod, node, attempt.pods_on(node)):
        if resource not in offered and (meant := closest(resource, offered)):
            yield Edit(Cost.SLIP, f"Ask for {meant}.", _renamed(pod, resource, meant))
        if resource == "cpu" and requested >= 50_000 and requested > capacity:
            summary = 'Count cpu in thousandths of a core, with "m".'
            yield Edit(Cost.SLIP, summary, _rewritten(pod, resource, lambda cpu: cpu // 1000))
        if resource != "pods" and capacity > used:
            # The less that is given up, the better, so the emptiest node wins.
            cost = Cost.COMPROMISE + 1 - (capacity - used) / requested
            yield Edit(cost, f"Ask for less {resource}.", _capped(pod, resource, capacity - used))


def _capped(pod: Obj, resource: str, free: int) -> Obj:
    containers = [c for field in CONTAINER_FIELDS for c in dig(pod, "spec", field, default=[])]
    asking = sum(bool(requests_of({"spec": {"containers": [c]}})[resource]) for c in containers)
    share = free // max(asking, 1)
    if resource != "cpu" and not is_extended(resource) and share > _MEBIBYTE:
        share -= share % _MEBIBYTE
    return _rewritten(pod, resource, lambda asked: min(asked, share))


def _rewritten(pod: Obj, resource: str, change: Callable[[int], int]) -> Obj:
    def rewrite(amounts: Obj) -> Obj:
        if resource not in amounts:
            return amounts
        return amounts | {resource: quantity(resource, change(amount(resource, amounts[resource])))}

    return _each_amounts(pod, rewrite)


def _renamed(pod: Obj, old: str, new: str) -> Obj:
    return _each_amounts(
        pod, lambda amounts: {new if k == old else k: v for k, v in amounts.items()}
    )


def _each_amounts(pod: Obj, change: Callable[[Obj], Obj]) -> Obj:
    """Limits change with requests: an extended resource needs the two to be equal."""

    def rewrite(container: Obj) -> Obj:
        resources = container.get("resources") or {}
        changed = {
            kind: change(resources[kind]) for kind in ("requests", "limits") if resources.get(kind)
        }
        return container | {"resources": resources | changed} if changed else container

    return _each_container(pod, rewrite)


def _each_container(pod: Obj, change: Callable[[Obj], Obj]) -> Obj:
    return {
        field: [change(container) for container in containers]
        for field in CONTAINER_FIELDS
        if (containers := dig(pod, "spec", field))
    }

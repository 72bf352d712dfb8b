"""Steps that change what a pod needs of a node: host ports, resources and claims."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from schedlab.explain.admission import with_spec
from schedlab.explain.admission.defaults import CONTAINER_FIELDS
from schedlab.explain.admission.origins import defaulted_containers
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.claims import claims_of
from schedlab.explain.fixes.edit import Cost, Edit, replaced
from schedlab.explain.phrases import quantity
from schedlab.explain.plugins.node_resources_fit import maker_of, meant_resource
from schedlab.rules.objects import Obj, dig, name_of, namespace_of, without
from schedlab.rules.ports import port_clashes
from schedlab.rules.requests import (
    allocatable,
    amount,
    container_requests,
    containers_of,
    is_extended,
    lacking,
    overhead_of,
    pod_level_requests,
    requests_of,
)
from schedlab.wording import closest

_MEBIBYTE = 1024**2
# A whole GPU, a share of one, or a slice.
_GPU = re.compile("/(gpu|mig-)")


def host_ports(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    taken = {port.number for port, _ in port_clashes(attempt.pod, attempt.pods_on(node))}

    def release(container: Obj) -> Obj:
        ports = [
            without(port, "hostPort", "hostIP") if port.get("hostPort") in taken else port
            for port in container.get("ports") or []
        ]
        return container | {"ports": ports} if ports else container

    # With hostNetwork, the API server would put the port back.
    if not dig(attempt.pod, "spec", "hostNetwork"):
        spec, gives_up = _each_container(attempt.pod, release), "Clients need a Service instead."
        yield Edit(Cost.SURRENDER, "Do without the hostPort.", spec, gives_up=gives_up)


def claim_names(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    pod, claims = attempt.pod, attempt.snapshot.persistentvolumeclaims
    near = [name_of(claim) for claim in claims if namespace_of(claim) == namespace_of(pod)]
    missing = {claim.name for claim in claims_of(attempt) if not claim.object}
    volumes = dig(pod, "spec", "volumes", default=[])
    for volume in volumes:
        source = volume.get("persistentVolumeClaim") or {}
        name = source.get("claimName")
        if name in missing and (meant := closest(name, near)):
            fixed = volume | {"persistentVolumeClaim": source | {"claimName": meant}}
            spec = {"volumes": replaced(volumes, volume, fixed)}
            gives_up = f"The pod will write to {meant}. Check that it is the claim that you meant."
            yield Edit(Cost.SLIP, f"Use the claim {meant}.", spec, gives_up=gives_up)


def requests(attempt: SchedulingAttempt, node: Obj, *, sharing: int = 1) -> Iterator[Edit]:
    """Yield edits to the pod's requests, so that the node has room for `sharing` replicas."""
    pod = attempt.pod
    wanted = Counter({name: size * sharing for name, size in requests_of(pod).items()})
    for resource, _, used, capacity in lacking(wanted, attempt.used_on(node), allocatable(node)):
        requested = requests_of(pod)[resource]
        if resource not in attempt.resources:
            yield from _other_resources(resource, attempt, node)
        if resource == "cpu" and requested >= 50_000 and requested > capacity:
            summary = 'Count cpu in thousandths of a core, with "m".'
            yield Edit(Cost.SLIP, summary, _rewritten(pod, resource, lambda cpu: cpu // 1000))
        share = (capacity - used) // sharing
        # A sliver of a node that is merely full would place the pod, and starve it.
        is_sliver = requested <= capacity and share < requested / 10
        if resource != "pods" and not is_sliver and (spec := _capped(pod, resource, share)):
            # The less that is given up, the better, so the emptiest node wins.
            cost = Cost.COMPROMISE + 1 - share / requested
            left = requests_of(with_spec(pod, **spec))[resource]
            gives_up = (
                f"Each pod is sure of only {quantity(resource, left)} {resource}, in place of "
                f"{quantity(resource, requested)}. It may need more."
            )
            other_way = ", or correct the LimitRange" if defaulted_containers(resource, pod) else ""
            summary = f"Ask for less {resource}{other_way}."
            yield Edit(cost, summary, spec, gives_up=gives_up, lowers=resource)


def _other_resources(resource: str, attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    if meant := meant_resource(resource, attempt):
        yield Edit(Cost.SLIP, f"Ask for {meant}.", _renamed(attempt.pod, resource, meant))
    for other in filter(is_extended, +allocatable(node)):
        is_alike = _GPU.search(resource) and _GPU.search(other)
        if is_alike and other != meant and maker_of(other) == maker_of(resource):
            gives_up = f"{other} is not {resource}. Check that it is enough for the pod."
            spec = _renamed(attempt.pod, resource, other)
            yield Edit(Cost.SURRENDER, f"Ask for {other}.", spec, gives_up=gives_up)


def _capped(pod: Obj, resource: str, free: int) -> Obj:
    """Return spec fields that lower the request to fit in `free`, or {} if nothing is free."""
    asking = sum(bool(container_requests(c)[resource]) for c in containers_of(pod))
    is_pod_level = resource in pod_level_requests(pod)
    share = (free - overhead_of(pod)[resource]) // max(1, asking)
    if resource != "cpu" and not is_extended(resource) and share > _MEBIBYTE:
        share -= share % _MEBIBYTE
    if share <= 0:
        return {}
    if is_extended(resource) or resource.startswith("hugepages-"):
        return _rewritten(pod, resource, lambda asked: min(asked, share))

    def lowered(part: Obj, most: int) -> Obj:
        """Lower only the request, so that the container may still use its limit."""
        if container_requests(part)[resource] <= most:
            return part
        requests = dig(part, "resources", "requests", default={}) | {
            resource: quantity(resource, most)
        }
        return part | {"resources": part["resources"] | {"requests": requests}}

    spec = _each_container(pod, lambda container: lowered(container, share))
    if is_pod_level:
        spec["resources"] = lowered(pod["spec"], share * max(1, asking))["resources"]
    return spec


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
    """Apply `change` to requests and limits alike, which an extended resource needs equal."""

    def rewrite(container: Obj) -> Obj:
        resources = container.get("resources") or {}
        changed = {
            kind: change(resources[kind]) for kind in ("requests", "limits") if resources.get(kind)
        }
        return container | {"resources": resources | changed} if changed else container

    whole_pod = rewrite({"resources": own}) if (own := dig(pod, "spec", "resources")) else {}
    return _each_container(pod, rewrite) | whole_pod


def _each_container(pod: Obj, change: Callable[[Obj], Obj]) -> Obj:
    return {
        field: [change(container) for container in containers]
        for field in CONTAINER_FIELDS
        if (containers := dig(pod, "spec", field))
    }

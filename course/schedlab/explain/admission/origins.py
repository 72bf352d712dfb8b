"""Where a pod's request came from. Often its author never wrote it."""

import re
from typing import NamedTuple

from schedlab.explain.admission.defaults import (
    LIMIT_RANGER,
    WRITTEN,
    default_resources,
    limits_for,
    with_spec,
)
from schedlab.explain.phrases import quantity
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    last_applied,
    name_of,
    template_pod,
    uid_of,
)
from schedlab.rules.requests import (
    container_limits,
    container_requests,
    containers_of,
    is_extended,
    is_sidecar,
    overhead_of,
    pod_level_requests,
    requests_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import listed

_DEFAULTED = re.compile(r"(?:set:|;) ([^;:]+) request for (?:init )?container ([^;]+)")


class Origin(NamedTuple):
    # Whether the author wrote all of the amount.
    is_own: bool
    sentences: list[str]


def request_origin(resource: str, pod: Obj, snapshot: Snapshot) -> Origin:
    written = written_for(pod, snapshot)
    if resource in pod_level_requests(pod) and not _is_the_containers_sum(resource, pod, written):
        added = _copied(resource, {"The pod's own resources field": pod["spec"]}, written)
        sums = [
            "That is set for the whole pod, in spec.resources, and replaces the containers' sum."
        ]
    else:
        counted = _counted(resource, pod)
        defaulted = [one for one in counted if one["name"] in defaulted_containers(resource, pod)]
        others = {_title(one, pod): one for one in counted if one not in defaulted}
        added = _from_limit_range(resource, defaulted, pod, snapshot)
        added += _copied(resource, others, written)
        sums = _sums(counted, pod)
    if overhead := overhead_of(pod)[resource]:
        runtime = dig(pod, "spec", "runtimeClassName")
        added.append(
            f"The RuntimeClass {runtime} adds an overhead of {quantity(resource, overhead)}."
        )
    return Origin(not added, added + sums)


def written_for(pod: Obj, snapshot: Snapshot) -> Obj | None:
    """Return the manifest or template that the pod was made from, if that is known."""
    if not uid_of(pod):
        return pod.get(WRITTEN) or pod
    uid = controller_of(pod).get("uid")
    owner = next((found for found in snapshot.workloads if uid_of(found) == uid), None)
    return template_pod(owner) if owner else last_applied(pod) or None


def _is_the_containers_sum(resource: str, pod: Obj, written: Obj | None) -> bool:
    """Whether the API server filled in the pod-level request, from the containers' sum."""
    return written is not None and resource not in pod_level_requests(written)


def _counted(resource: str, pod: Obj) -> list[Obj]:
    """Return the containers whose requests make up the pod's request for this resource."""
    bare = with_spec(pod, resources=None)
    starting = dig(pod, "spec", "initContainers", default=[])
    sidecars = list(filter(is_sidecar, starting))
    counted = [*dig(pod, "spec", "containers", default=[]), *sidecars]
    peak = requests_of(bare)[resource]
    if requests_of(with_spec(bare, initContainers=sidecars))[resource] < peak:
        for index, container in enumerate(starting):
            counted = [container, *filter(is_sidecar, starting[:index])]
            alone = with_spec(bare, initContainers=[], containers=counted)
            if requests_of(alone)[resource] == peak:
                break
    return [container for container in counted if container_requests(container)[resource]]


def _title(container: Obj, pod: Obj) -> str:
    if container in dig(pod, "spec", "containers", default=[]):
        return f"The container {container['name']}"
    return f"The {'sidecar' if is_sidecar(container) else 'init container'} {container['name']}"


def _sums(counted: list[Obj], pod: Obj) -> list[str]:
    starting = [one for one in counted if one in dig(pod, "spec", "initContainers", default=[])]
    sentences = [
        f"{_title(one, pod)} counts too: it runs beside the others."
        if is_sidecar(one)
        else f"{_title(one, pod)} needs the most, and a pod reserves its peak."
        for one in starting
    ]
    if len(counted) - len(starting) > 1:
        sentences.insert(0, "The requests of all its containers add up.")
    return sentences


def defaulted_containers(resource: str, pod: Obj) -> set[str]:
    records = _DEFAULTED.findall(annotations_of(pod).get(LIMIT_RANGER, ""))
    return {container for resources, container in records if resource in resources.split(", ")}


def _from_limit_range(
    resource: str, containers: list[Obj], pod: Obj, snapshot: Snapshot
) -> list[str]:
    if not containers:
        return []
    size = container_requests(containers[0])[resource]
    names = (
        f"The LimitRange {name_of(limit_range)}"
        for limit_range, limits in limits_for(pod, snapshot)
        if container_requests({"resources": default_resources(limits)})[resource] == size
    )
    who = listed(container["name"] for container in containers)
    who = f"the container {who}" if len(containers) == 1 else f"each of the containers {who}"
    request = f"a default request of {quantity(resource, size)}"
    if name := next(names, ""):
        return [f"{name} gives {who} {request}."]
    return [f"When the pod was made, a LimitRange gave {who} {request}."]


def _copied(resource: str, holders: dict[str, Obj], written: Obj | None) -> list[str]:
    """Return a sentence for each container, or pod spec, whose request is a copy of its limit."""
    if is_extended(resource):
        return []  # A limit is the usual way to ask for an extended resource.
    originals = {one["name"]: one for one in containers_of(written or {})}
    sentences = []
    for title, holder in holders.items():
        limit = container_limits(holder)[resource]
        original = originals.get(holder["name"]) if "name" in holder else dig(written, "spec")
        if not limit or limit != container_requests(holder)[resource]:
            continue
        size = quantity(resource, limit)
        if original is None:
            sentences.append(
                f"{title} has a limit of {size}, and the same request: "
                "Kubernetes copies a limit into a missing request."
            )
        elif dig(original, "resources", "requests", resource) is None:
            sentences.append(
                f"{title} sets only a limit of {size}, and Kubernetes copies that into its request."
            )
    return sentences

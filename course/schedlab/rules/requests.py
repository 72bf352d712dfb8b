"""What a pod asks of a node. CPU counts in thousandths of a core, all else in whole units."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from schedlab.rules.objects import Obj, condition, dig

_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
_BINARY = {f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3}$)?)([KMGTPE]i|[numkMGTPE])?")
# The order in which Kubernetes tests them; other resources follow.
_BUILT_IN = ("pods", "cpu", "memory", "ephemeral-storage")
# A pod's condition while its kubelet refuses a resize: for good, or until there is room.
RESIZE_PENDING, INFEASIBLE, DEFERRED = "PodResizePending", "Infeasible", "Deferred"
# Each list of containers in a pod's spec, with its list in the status.
STATUS_LISTS = {"containers": "containerStatuses", "initContainers": "initContainerStatuses"}


class Shortage(NamedTuple):
    resource: str
    requested: int
    used: int
    capacity: int


@lru_cache(maxsize=1024)
def amount(resource: str, quantity: str | int | float) -> int:
    """Parse a quantity such as `250m` or `1Gi`, rounded up as Kubernetes rounds it."""
    return math.ceil(exact_amount(quantity) * (1000 if resource == "cpu" else 1))


def exact_amount(quantity: str | int | float) -> Fraction:
    # The official client has a parser, but the node agent cannot afford to import it.
    if not (match := QUANTITY.fullmatch(str(quantity))):
        raise ValueError(f"{quantity!r} is not a Kubernetes quantity")
    return Fraction(match[1]) * (_DECIMAL | _BINARY)[match[2] or " "]


def _amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({resource: amount(resource, value) for resource, value in quantities.items()})


def container_requests(container: Obj) -> Counter[str]:
    # The API server copies a limit into a missing request, but not inside a template.
    limits = dig(container, "resources", "limits", default={})
    return _amounts(limits | dig(container, "resources", "requests", default={}))


def container_limits(container: Obj) -> Counter[str]:
    return _amounts(dig(container, "resources", "limits", default={}))


def containers_of(pod: Obj) -> list[Obj]:
    spec = pod.get("spec") or {}
    return [*(spec.get("initContainers") or []), *(spec.get("containers") or [])]


def is_sidecar(init_container: Obj) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _peak(pod: Obj, amounts: Callable[[Obj], Counter[str]]) -> Counter[str]:
    """The most that the containers have at one time, whether starting or running."""
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in dig(pod, "spec", "initContainers", default=[]):
        starting |= sidecars + amounts(container)
        if is_sidecar(container):
            sidecars += amounts(container)
    return sum(map(amounts, dig(pod, "spec", "containers", default=[])), sidecars) | starting


def pod_level_requests(pod: Obj) -> Counter[str]:
    """Return the requests in `spec.resources`. A limit stands in where nothing is requested."""
    limits = container_limits(pod.get("spec") or {})
    asked = {name for one in containers_of(pod) for name in container_requests(one)}
    copied = {name: limit for name, limit in limits.items() if name not in asked}
    return Counter(copied | _amounts(dig(pod, "spec", "resources", "requests", default={})))


def overhead_of(pod: Obj) -> Counter[str]:
    return _amounts(dig(pod, "spec", "overhead", default={}))


def resized_containers(pod: Obj) -> dict[str, Obj]:
    """Return, by name, the status of each container that holds other resources than its spec."""
    found, status = {}, pod.get("status") or {}
    for field, reports in STATUS_LISTS.items():
        for report in status.get(reports) or ():
            if (held := report.get("resources")) is None:
                continue
            for container in pod["spec"].get(field) or ():
                if container["name"] == report["name"] and (
                    held != (container.get("resources") or {})
                    or report.get("allocatedResources") not in (None, held.get("requests"))
                ):
                    found[report["name"]] = report
    return found


def as_counted(pod: Obj, *, by_kubelet: bool = False) -> Obj:
    """Return the pod with a spec of what it counts for during a resize in place.

    The scheduler and quotas take the larger of spec and status, or the status alone if the resize
    is Infeasible. A kubelet counts only what it has granted.
    """
    if not (resized := resized_containers(pod)):
        return pod
    ignores_spec = by_kubelet or condition(pod, RESIZE_PENDING).get("reason") == INFEASIBLE

    def counted(container: Obj) -> Obj:
        if not (report := resized.get(container["name"])):
            return container
        sizes = [report["resources"], {"requests": report.get("allocatedResources")}]
        if not ignores_spec:
            sizes.append(container.get("resources") or {})
        largest = {part: _largest(sizes, part) for part in ("requests", "limits")}
        return container | {"resources": largest}

    lists = {field: list(map(counted, pod["spec"].get(field) or [])) for field in STATUS_LISTS}
    return as_written(pod) | {"spec": pod["spec"] | lists}


def as_written(pod: Obj) -> Obj:
    """Return the pod without its containers' statuses, so that only its spec counts."""
    return pod | {"status": pod["status"] | dict.fromkeys(STATUS_LISTS.values())}


def _largest(sizes: list[Obj], part: str) -> dict[str, str]:
    quantities = [pair for size in sizes for pair in (size.get(part) or {}).items()]
    return dict(sorted(quantities, key=lambda pair: amount(*pair)))


def requests_of(pod: Obj) -> Counter[str]:
    """The most that the pod needs at one time, whether starting or running."""
    return Counter(_requests(pod))


# By what they depend on. A large cluster's pods are of few sizes, and the sums are slow.
_KNOWN_REQUESTS: dict[str, Counter[str]] = {}
_MOST_KNOWN = 4096


def _requests(pod: Obj) -> Counter[str]:
    pod = as_counted(pod)
    spec = pod.get("spec") or {}
    starting = [(c.get("resources"), is_sidecar(c)) for c in spec.get("initContainers") or []]
    running = [container.get("resources") for container in spec.get("containers") or []]
    key = repr((starting, running, spec.get("resources"), spec.get("overhead")))
    if (known := _KNOWN_REQUESTS.get(key)) is None:
        if len(_KNOWN_REQUESTS) >= _MOST_KNOWN:
            _KNOWN_REQUESTS.clear()
        total = Counter({**_peak(pod, container_requests), **pod_level_requests(pod)})
        known = _KNOWN_REQUESTS[key] = total + overhead_of(pod) + Counter(pods=1)
    return known


def total_requests(pods: Iterable[Obj]) -> Counter[str]:
    total: dict[str, int] = {}
    for pod in pods:
        for resource, asked in _requests(pod).items():
            total[resource] = total.get(resource, 0) + asked
    return Counter(total)


def limits_of(pod: Obj) -> Counter[str]:
    """The pod's limits, as a quota counts them."""
    limits = Counter({**_peak(as_counted(pod), container_limits), **container_limits(pod["spec"])})
    return limits + Counter({k: v for k, v in overhead_of(pod).items() if limits[k]})


def allocatable(node: Obj) -> Counter[str]:
    return _amounts(dig(node, "status", "allocatable", default={}))


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def shortages(pod: Obj, node: Obj, neighbours: Sequence[Obj]) -> list[Shortage]:
    """Each resource of which the node, holding `neighbours`, has too little for the pod."""
    return lacking(requests_of(pod), total_requests(neighbours), allocatable(node))


def lacking(wanted: Counter[str], used: Counter[str], capacity: Counter[str]) -> list[Shortage]:
    return [
        Shortage(resource, wanted[resource], used[resource], capacity[resource])
        for resource in (*_BUILT_IN, *sorted(wanted.keys() - set(_BUILT_IN)))
        if wanted[resource] and wanted[resource] > capacity[resource] - used[resource]
    ]


def kubelet_shortages(pod: Obj, node: Obj, neighbours: Sequence[Obj]) -> list[Shortage]:
    """Return `shortages` without the extended resources that the node does not list."""
    granted = [as_counted(neighbour, by_kubelet=True) for neighbour in neighbours]
    return [
        shortage
        for shortage in shortages(pod, node, granted)
        if shortage.resource in allocatable(node) or not is_extended(shortage.resource)
    ]

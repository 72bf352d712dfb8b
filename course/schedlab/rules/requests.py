"""What a pod asks of a node. CPU counts in thousandths of a core, all else in whole units."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from schedlab.rules.objects import Obj, dig

_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
_BINARY = {f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3}$)?)([KMGTPE]i|[numkMGTPE])?")
# The order in which Kubernetes tests them; other resources follow.
_BUILT_IN = ("pods", "cpu", "memory", "ephemeral-storage")


class Shortage(NamedTuple):
    resource: str
    requested: int
    used: int
    capacity: int


@lru_cache(maxsize=1024)
def amount(resource: str, quantity: str | int | float) -> int:
    """A quantity such as `250m` or `1Gi`, rounded up as Kubernetes rounds it."""
    # The official client has a parser, but the node agent cannot afford to import it.
    if not (match := QUANTITY.fullmatch(str(quantity))):
        raise ValueError(f"{quantity!r} is not a Kubernetes quantity")
    scale = (_DECIMAL | _BINARY)[match[2] or " "]
    return math.ceil(Fraction(match[1]) * scale * (1000 if resource == "cpu" else 1))


def _amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({resource: amount(resource, value) for resource, value in quantities.items()})


def _asked_by(container: Obj) -> Counter[str]:
    # The API server copies a limit into a missing request, but not inside a template.
    limits = dig(container, "resources", "limits", default={})
    return _amounts(limits | dig(container, "resources", "requests", default={}))


def is_sidecar(init_container: Obj) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _asks_for_nothing(spec: Obj) -> bool:
    parts = [spec, *(spec.get("initContainers") or []), *(spec.get("containers") or [])]
    return not spec.get("overhead") and not any(part.get("resources") for part in parts)


def requests_of(pod: Obj) -> Counter[str]:
    """The most that the pod needs at one time, whether starting or running."""
    if _asks_for_nothing(pod.get("spec") or {}):
        return Counter(pods=1)
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in dig(pod, "spec", "initContainers", default=[]):
        starting |= sidecars + _asked_by(container)
        if is_sidecar(container):
            sidecars += _asked_by(container)
    running = sum(map(_asked_by, dig(pod, "spec", "containers", default=[])), sidecars)
    whole_pod = _amounts(dig(pod, "spec", "resources", "requests", default={}))
    total = Counter({**(running | starting), **whole_pod})
    return total + _amounts(dig(pod, "spec", "overhead", default={})) + Counter(pods=1)


def allocatable(node: Obj) -> Counter[str]:
    return _amounts(dig(node, "status", "allocatable", default={}))


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def shortages(pod: Obj, node: Obj, neighbours: Sequence[Obj]) -> list[Shortage]:
    """Each resource of which the node, holding `neighbours`, has too little for the pod."""
    wanted, capacity = requests_of(pod), allocatable(node)
    used = Counter(pods=len(neighbours))
    # Most pods ask only for a place, and adding up a full node's requests is slow.
    if len(wanted) > 1:
        used = Counter()
        for neighbour in neighbours:
            used.update(requests_of(neighbour))
    return [
        Shortage(resource, wanted[resource], used[resource], capacity[resource])
        for resource in (*_BUILT_IN, *sorted(wanted.keys() - set(_BUILT_IN)))
        if wanted[resource] and wanted[resource] > capacity[resource] - used[resource]
    ]


def kubelet_shortages(pod: Obj, node: Obj, neighbours: Sequence[Obj]) -> list[Shortage]:
    """A kubelet overlooks an extended resource that its node does not list."""
    return [
        shortage
        for shortage in shortages(pod, node, neighbours)
        if shortage.resource in allocatable(node) or not is_extended(shortage.resource)
    ]

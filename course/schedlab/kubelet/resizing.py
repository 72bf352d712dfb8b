"""When a kubelet resizes a running pod in place, and why it may refuse."""

from schedlab.kubelet.admission import Rejection, rejection
from schedlab.rules.objects import Obj, condition, dig, is_finished, is_mirror, name_of, node_of
from schedlab.rules.requests import (
    DEFERRED,
    INFEASIBLE,
    RESIZE_PENDING,
    allocatable,
    as_written,
    requests_of,
    resized_containers,
)
from schedlab.rules.snapshot import Snapshot


def is_unobserved(pod: Obj) -> bool:
    """Whether the pod's spec has changed since its kubelet last reported on it."""
    if is_mirror(pod):  # Its kubelet reports on the file, which has no generation.
        return False
    return bool(dig(pod, "metadata", "generation") != dig(pod, "status", "observedGeneration"))


def is_deferred(pod: Obj) -> bool:
    return condition(pod, RESIZE_PENDING).get("reason") == DEFERRED


def resize_refusal(pod: Obj, node: Obj, neighbours: list[Obj]) -> Rejection | None:
    """Return why the pod cannot have the resources in its spec: never, or not now."""
    if not resized_containers(pod):
        return None
    wanted = as_written(pod)
    for resource in ("memory", "cpu"):
        asked, capacity = requests_of(wanted)[resource], allocatable(node)[resource]
        if asked > capacity:
            sizes = f"{resource}, requested: {asked}, capacity: {capacity}"
            return Rejection(INFEASIBLE, f"Node didn't have enough capacity: {sizes}")
    refusal = rejection(wanted, node, neighbours)
    return Rejection(DEFERRED, refusal.message) if refusal else None


def is_being_resized(pod: Obj, node: Obj, snapshot: Snapshot) -> bool:
    """Whether the kubelet has yet to answer a change of this running pod, or to carry it out."""
    if is_unobserved(pod):
        return True
    if is_deferred(pod):
        here = [other for other in snapshot.pods if node_of(other) == name_of(node)]
        neighbours = [other for other in here if other is not pod and not is_finished(other)]
        return resize_refusal(pod, node, neighbours) is None
    # One that has failed has a reason, and one from a dump has no generation.
    progress = condition(pod, "PodResizeInProgress")
    return "observedGeneration" in progress and "reason" not in progress

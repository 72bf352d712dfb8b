"""The kubelet's checks before it starts a pod: admission, and then its volume mounts.

It ignores NoSchedule, cordons, pod affinity and spread: those are the scheduler's alone.
"""

from typing import NamedTuple

from schedlab.rules.kubelet import OS_FIELD, OS_LABEL, is_critical, os_mismatches, preemption
from schedlab.rules.objects import Obj, name_of, namespace_of
from schedlab.rules.ports import port_clashes
from schedlab.rules.requests import kubelet_shortages
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.snapshot import find
from schedlab.rules.taints import untolerated
from schedlab.rules.volumes import claim_names, is_bound, reaches, volume_name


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


def mounted_claims(pod: Obj) -> list[str]:
    """Return the claims that the pod's containers use. A kubelet ignores other volumes."""
    spec = pod["spec"]
    if not claim_names(pod):
        return []
    used = {
        use["name"]
        for container in (*spec["containers"], *spec.get("initContainers", []))
        for use in (*container.get("volumeMounts", []), *container.get("volumeDevices", []))
    }
    volumes = [volume for volume in spec["volumes"] if volume["name"] in used]
    return claim_names(pod | {"spec": {"volumes": volumes}})


def mount_failure(pod: Obj, node: Obj, claims: list[Obj], volumes: list[Obj]) -> str:
    """Say, much as a kubelet does, why a claim cannot be mounted on the node, or return ""."""
    for name in mounted_claims(pod):
        claim = find(claims, name, namespace_of(pod))
        volume = find(volumes, volume_name(claim)) if claim and is_bound(claim) else None
        if volume is None:
            cause = "PVC is not bound" if claim else f'persistentvolumeclaims "{name}" not found'
            start = "Unable to attach or mount volumes: error processing PVC"
            return f"{start} {namespace_of(pod)}/{name}: {cause}"
        if not reaches(node, volume):
            return (
                f'MountVolume.NodeAffinity check failed for volume "{name_of(volume)}" : '
                "no matching NodeSelectorTerms"
            )
    return ""

"""The steps that the controllers of claims and volumes have left."""

from collections.abc import Iterator

from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.rules import volumes
from schedlab.rules.objects import (
    Obj,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find

# The one provisioner that a practice cluster can have is kind's.
_LOCAL_PATH = "rancher.io/local-path"


def steps_of_volumes(snapshot: Snapshot, dry_runs: DryRuns) -> Iterator[str]:
    for volume in snapshot.persistentvolumes:
        if _volume_is_changing(volume, snapshot):
            yield f"Kubernetes has not caught up with the volume {name_of(volume)}"
    for claim in snapshot.persistentvolumeclaims:
        if _claim_is_going(claim, snapshot):
            yield f"the claim {name_of(claim)} is being deleted"
        elif _claim_is_changing(claim, snapshot):
            yield f"Kubernetes has not caught up with the claim {name_of(claim)}"
    for pod in snapshot.pods:
        for volume in pod["spec"].get("volumes", []):
            template = dig(volume, "ephemeral", "volumeClaimTemplate")
            if not template or is_terminating(pod):
                continue
            name = f"{name_of(pod)}-{volume['name']}"
            exists = find(snapshot.persistentvolumeclaims, name, namespace_of(pod))
            if not exists and not dry_runs.refuses_claim(pod, template):
                yield f"the claim {name} has not been made"


def held_for(pod: Obj, snapshot: Snapshot) -> str:
    """The node that the scheduler keeps for the pod while it waits for a provisioner, if any."""
    for name in volumes.claim_names(pod):
        claim = find(snapshot.persistentvolumeclaims, name, namespace_of(pod))
        if claim and not volumes.volume_name(claim) and volumes.selected_node(claim):
            return volumes.selected_node(claim)
    return ""


def _has_finalizer(obj: Obj, name: str) -> bool:
    return name in dig(obj, "metadata", "finalizers", default=[])


def _volume_is_changing(volume: Obj, snapshot: Snapshot) -> bool:
    phase = phase_of(volume)
    if is_terminating(volume) and phase != "Bound":
        return _has_finalizer(volume, "kubernetes.io/pv-protection")
    holder = dig(volume, "spec", "claimRef", "uid")
    if not holder:
        return phase != "Available"
    claim = next((c for c in snapshot.persistentvolumeclaims if uid_of(c) == holder), None)
    if claim is None:
        return phase not in ("Released", "Failed")
    return volumes.volume_name(claim) == name_of(volume) and phase != "Bound"


def _claim_is_going(claim: Obj, snapshot: Snapshot) -> bool:
    if is_terminating(claim):
        # Only a pod that has a node protects its claim.
        in_use = any(
            node_of(pod) and name_of(claim) in volumes.claim_names(pod)
            for pod in snapshot.pods
            if namespace_of(pod) == namespace_of(claim)
        )
        return not in_use and _has_finalizer(claim, "kubernetes.io/pvc-protection")
    owners = dig(claim, "metadata", "ownerReferences", default=[])
    living = set(map(uid_of, (*snapshot.pods, *snapshot.statefulsets))) if owners else set()
    return bool(owners) and all(
        owner["kind"] in ("Pod", "StatefulSet") and owner["uid"] not in living for owner in owners
    )


def _claim_is_changing(claim: Obj, snapshot: Snapshot) -> bool:
    if not volumes.volume_name(claim):
        return _will_get_a_class(claim, snapshot) or _will_get_a_volume(claim, snapshot)
    volume = find(snapshot.persistentvolumes, volumes.volume_name(claim))
    if volumes.is_bound(claim):
        is_its_own = volume and dig(volume, "spec", "claimRef", "uid") in (None, uid_of(claim))
        return phase_of(claim) != ("Bound" if is_its_own else "Lost")
    # A claim that names its volume is bound whatever its selector says.
    unselective = claim | {"spec": claim["spec"] | {"selector": None}}
    return volume is not None and not volumes.mismatch(volume, unselective)


def _will_get_a_class(claim: Obj, snapshot: Snapshot) -> bool:
    if "storageClassName" in claim["spec"] or volumes.class_name(claim):
        return False
    return any(map(volumes.is_default, snapshot.storageclasses))


def _will_get_a_volume(claim: Obj, snapshot: Snapshot) -> bool:
    storage_class = find(snapshot.storageclasses, volumes.class_name(claim))
    if volumes.selected_node(claim) and dig(storage_class, "provisioner") == _LOCAL_PATH:
        provisioner = find(snapshot.deployments, "local-path-provisioner", "local-path-storage")
        # In a copy of a kind cluster it has no command, and nothing runs.
        containers = dig(provisioner, "spec", "template", "spec", "containers", default=[{}])
        if dig(provisioner, "status", "readyReplicas") and containers[0].get("command"):
            return True
    modes = set(volumes.access_modes(claim))
    usable = [v for v in snapshot.persistentvolumes if modes <= set(volumes.access_modes(v))]
    matching = volumes.matching_volumes(claim, usable)
    if volumes.waits_for_consumer(storage_class):
        # The scheduler chooses, and writes its choice into the volume.
        return any(volumes.is_reserved_for(volume, claim) for volume in matching)
    return bool(matching)

"""How an object differs from the one that the cluster began with, and the write that undoes it."""

from schedlab.rules.kinds import kind_of
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_cordoned,
    is_ready,
    labels_of,
    managers_of,
    name_of,
)
from schedlab.rules.taints import taints_of
from schedlab.rules.workloads import GENERATION, REVISION

# The field managers of Kubernetes' programs, and of ours.
_OWN_MANAGERS = {
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "schedlab",
}
_IN_EVERY_NAMESPACE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
# Kubernetes sets these by itself, sometimes after the baseline was recorded.
_OWN_ANNOTATIONS = {
    "alpha.kubernetes.io/provided-node-ip",
    "csi.volume.kubernetes.io/nodeid",
    REVISION,
    GENERATION,
    "kubeadm.alpha.kubernetes.io/cri-socket",
    "node.alpha.kubernetes.io/ttl",
    "volumes.kubernetes.io/controller-managed-attach-detach",
}


def has_users_writes(obj: Obj) -> bool:
    return bool(managers_of(obj) - _OWN_MANAGERS)


def is_automatic(obj: Obj) -> bool:
    """Whether Kubernetes makes and removes this object as it runs, and no user has edited it."""
    if has_users_writes(obj):
        return False
    is_self_kept = kind_of(obj).self_kept and bool(managers_of(obj))
    return is_self_kept or (obj["kind"], name_of(obj)) in _IN_EVERY_NAMESPACE


def _undo(now: Obj, original: Obj) -> Obj:
    """The merge patch that turns one flat map back into another."""
    return {key: original.get(key) for key in now | original if now.get(key) != original.get(key)}


def metadata_patch(live: Obj, original: Obj) -> Obj:
    annotations = _undo(annotations_of(live), annotations_of(original))
    maps = {
        "labels": _undo(labels_of(live), labels_of(original)),
        "annotations": {k: v for k, v in annotations.items() if k not in _OWN_ANNOTATIONS},
    }
    patch: Obj = {key: value for key, value in maps.items() if value}
    for key in ("finalizers", "ownerReferences"):
        if live["metadata"].get(key) != original["metadata"].get(key):
            patch[key] = original["metadata"].get(key)
    return {"metadata": patch} if patch else {}


def node_patch(live: Obj, original: Obj) -> Obj:
    spec: Obj = {"unschedulable": None} if is_cordoned(live) else {}
    # Until a silenced node is heard from again, Kubernetes would only put its taints back.
    if is_ready(live) and taints_of(live) != taints_of(original):
        spec["taints"] = taints_of(original)
    return metadata_patch(live, original) | ({"spec": spec} if spec else {})


def node_status_patch(live: Obj, original: Obj) -> Obj:
    status: Obj = {
        part: undo
        for part in ("capacity", "allocatable")
        if (undo := _undo(dig(live, "status", part, default={}), original["status"][part]))
    }
    if is_ready(live) and _alarms(live) != _alarms(original):
        ready = [found for found in live["status"]["conditions"] if found["type"] == "Ready"]
        others = [found for found in original["status"]["conditions"] if found["type"] != "Ready"]
        status["conditions"] = [*others, *ready]
    return {"status": status} if status else {}


def _alarms(node: Obj) -> set[str]:
    conditions = dig(node, "status", "conditions", default=[])
    return {found["type"] for found in conditions if found.get("status") == "True"}

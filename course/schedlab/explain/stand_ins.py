"""Works out, from a dump's pods, the workloads and the facts that the dump leaves out."""

from schedlab.explain.stories.evidence import STAND_IN
from schedlab.rules.objects import (
    Obj,
    controller_of,
    created,
    dig,
    full_name,
    is_active,
    labels_of,
    namespace_of,
    node_of,
    reference_to,
    template_pod,
    uid_of,
    without,
    workload_name,
)
from schedlab.rules.requests import as_counted
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.rules.workloads import HASH_LABEL

_POD_OWNERS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job")


def is_pod_owner(reference: Obj) -> bool:
    """Whether the reference is to a kind of Kubernetes' own that makes pods."""
    is_built_in = reference.get("apiVersion", "apps/").startswith(("apps/", "batch/"))
    return is_built_in and reference["kind"] in _POD_OWNERS


def with_stand_ins(snapshot: Snapshot) -> Snapshot:
    snapshot = _with_pins(snapshot)
    known = set(map(uid_of, snapshot.workloads))
    added: dict[str, list[Obj]] = {kind: [] for kind in (*_POD_OWNERS, "Deployment")}
    # Each Deployment's missing ReplicaSets, as (newest pod, ReplicaSet).
    families: dict[tuple[str, str], list[tuple[Obj, Obj]]] = {}
    for uid, pods in snapshot.census.by_controller.items():
        owner = controller_of(pods[0])
        if uid in known or not is_pod_owner(owner):
            continue
        newest = max(pods, key=created)
        workload = _stand_in(owner["kind"], owner["name"], uid, newest, sum(map(is_active, pods)))
        added[owner["kind"]].append(workload)
        if owner["kind"] == "ReplicaSet" and workload_name(newest) != owner["name"]:
            key = namespace_of(newest), workload_name(newest)
            families.setdefault(key, []).append((newest, workload))
    deployments = {full_name(one): one for one in snapshot.deployments}
    for key, family in families.items():
        newest, current = max(family, key=lambda member: created(member[0]))
        if key not in deployments:
            count = sum(replica_set["spec"]["replicas"] for _, replica_set in family)
            uid = f"{uid_of(current)}-owner"
            deployments[key] = _stand_in("Deployment", key[1], uid, newest, count)
            added["Deployment"].append(deployments[key])
        _adopt(deployments[key], [replica_set for _, replica_set in family], current)
    return snapshot.changed(
        **{FIELDS[kind]: getattr(snapshot, FIELDS[kind]) + more for kind, more in added.items()}
    )


def _stand_in(kind: str, name: str, uid: str, pod: Obj, count: int) -> Obj:
    metadata = {"name": name, "namespace": namespace_of(pod), "uid": uid}
    granted = as_counted(pod, by_kubelet=True)["spec"]
    spec = without(granted, "nodeName")
    template = {"metadata": {"labels": labels_of(pod)}, "spec": spec}
    return {
        "kind": kind,
        "metadata": metadata | {"annotations": {STAND_IN: ""}},
        "spec": {"replicas": count, "parallelism": count, "template": template},
    }


def _adopt(deployment: Obj, replica_sets: list[Obj], current: Obj) -> None:
    """Make the Deployment own the ReplicaSets, and give `current` the Deployment's template."""
    owner = reference_to({"apiVersion": "apps/v1"} | deployment)
    for replica_set in replica_sets:
        replica_set["metadata"]["ownerReferences"] = [owner]
    template = deployment["spec"]["template"]
    labels = {HASH_LABEL: labels_of(current["spec"]["template"])[HASH_LABEL]}
    metadata = dig(template, "metadata", default={}) | {"labels": labels_of(template) | labels}
    current["metadata"]["labels"] = labels
    current["spec"]["template"] = template | {"metadata": metadata}


def _with_pins(snapshot: Snapshot) -> Snapshot:
    """Mark pods as pinned if their template has a nodeName. kubectl omits managedFields."""
    pinning = {uid_of(one) for one in snapshot.workloads if node_of(template_pod(one))}
    if not pinning:
        return snapshot
    written: Obj = {"managedFields": [{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}]}
    pods = [
        pod | {"metadata": written | pod["metadata"]}
        if controller_of(pod).get("uid") in pinning
        else pod
        for pod in snapshot.pods
    ]
    return snapshot.changed(pods=pods)

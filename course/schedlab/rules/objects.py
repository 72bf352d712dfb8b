"""Readers for Kubernetes objects as the API server sends them."""

import json
from collections.abc import Mapping
from typing import Any

from schedlab.rules.layout import CONTROL_PLANE_KEY

Obj = dict[str, Any]

DEFAULT_SCHEDULER = "default-scheduler"
# Shared with kubectl, so that either can update what the other applied.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MIRROR = "kubernetes.io/config.mirror"


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where any step is missing or null."""
    for key in path:
        # Naming dict first skips the slow test for an abstract class.
        if not isinstance(obj, (dict, Mapping)) or (obj := obj.get(key)) is None:
            return default
    return obj


def without(obj: Obj, *keys: str) -> Obj:
    return {key: value for key, value in obj.items() if key not in keys}


def name_of(obj: Obj) -> str:
    return str(dig(obj, "metadata", "name", default=""))


def namespace_of(obj: Obj) -> str:
    return str(dig(obj, "metadata", "namespace", default="default"))


def full_name(obj: Obj) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)


def created(obj: Obj) -> str:
    """When the object was made, as text that sorts by time."""
    return str(dig(obj, "metadata", "creationTimestamp", default=""))


def uid_of(obj: Obj) -> str:
    return str(dig(obj, "metadata", "uid", default=""))


def version_of(obj: Obj) -> int:
    """The etcd revision of the object's last change. One etcd orders all kinds."""
    return int(obj["metadata"]["resourceVersion"])


def labels_of(obj: Obj) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Obj) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def content(obj: Obj) -> Obj:
    """The spec, or what a kind has in its place, such as a Role's rules."""
    # A controller gathers the rules of an aggregated ClusterRole.
    derived = ["rules"] if "aggregationRule" in obj else []
    return without(obj, "metadata", "status", *derived)


def last_applied(obj: Obj) -> Obj:
    """The manifest that `apply` last sent for the object, or an empty one."""
    try:
        manifest = json.loads(annotations_of(obj).get(LAST_APPLIED, "{}"))
    except ValueError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def condition(obj: Obj, kind: str) -> Obj:
    """The status condition of this type, or an empty one."""
    conditions = dig(obj, "status", "conditions", default=[])
    return next((found for found in conditions if found["type"] == kind), {})


def is_ready(obj: Obj) -> bool:
    return condition(obj, "Ready").get("status") == "True"


def is_terminating(obj: Obj) -> bool:
    return dig(obj, "metadata", "deletionTimestamp") is not None


def controller_of(obj: Obj) -> Obj:
    """The owner reference of the object's controller, or an empty one."""
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return next((owner for owner in owners if owner.get("controller")), {})


def reference_to(owner: Obj) -> Obj:
    """Return the owner reference that makes this object another's controller."""
    named = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
    return named | {"uid": uid_of(owner), "controller": True, "blockOwnerDeletion": True}


def managers_of(obj: Obj) -> set[str]:
    entries = dig(obj, "metadata", "managedFields", default=[])
    return {entry.get("manager", "") for entry in entries}


def managed_by(manager: str, obj: Obj, *spec_fields: str) -> list[Obj]:
    """Return managedFields for an object put in etcd. With none, later writers go unrecorded."""
    fields: Obj = {"f:metadata": {"f:generateName": {}}}
    if spec_fields:
        fields["f:spec"] = {f"f:{field}": {} for field in spec_fields}
    entry = {"manager": manager, "operation": "Update", "apiVersion": obj["apiVersion"]}
    return [entry | {"fieldsType": "FieldsV1", "fieldsV1": fields}]


def is_worker(node: Obj) -> bool:
    # Before 1.20, the second key alone marked a control plane.
    return labels_of(node).keys().isdisjoint((CONTROL_PLANE_KEY, "node-role.kubernetes.io/master"))


def is_cordoned(node: Obj) -> bool:
    return bool(dig(node, "spec", "unschedulable"))


def node_of(pod: Obj) -> str:
    """The node that the pod is bound to, or the empty string."""
    return str(dig(pod, "spec", "nodeName", default=""))


def phase_of(pod: Obj) -> str:
    return str(dig(pod, "status", "phase", default="Pending"))


def is_finished(pod: Obj) -> bool:
    """Whether the pod has ended. It then holds nothing on its node."""
    return phase_of(pod) in ("Succeeded", "Failed")


def is_active(pod: Obj) -> bool:
    return not is_finished(pod) and not is_terminating(pod)


def gates_of(pod: Obj) -> list[str]:
    return [gate["name"] for gate in dig(pod, "spec", "schedulingGates", default=[])]


def scheduler_of(pod: Obj) -> str:
    return str(dig(pod, "spec", "schedulerName", default=DEFAULT_SCHEDULER))


def workload_name(pod: Obj) -> str:
    """The name of the pod's controller, a Deployment's and not its ReplicaSet's, or nothing."""
    owner = str(controller_of(pod).get("name", ""))
    return owner.removesuffix(f"-{labels_of(pod).get('pod-template-hash')}")


def is_mirror(pod: Obj) -> bool:
    return MIRROR in annotations_of(pod)


def is_pinned(pod: Obj) -> bool:
    """Whether the pod's author wrote `nodeName`. A binding sets it too, but owns no field."""
    if not node_of(pod):
        return False
    managers = dig(pod, "metadata", "managedFields")
    if not managers:
        return not uid_of(pod) or _seems_pinned(pod)
    return any(dig(entry, "fieldsV1", "f:spec", "f:nodeName") is not None for entry in managers)


def _seems_pinned(pod: Obj) -> bool:
    """Guess `is_pinned` without managedFields, which kubectl omits. A binding sets PodScheduled."""
    if written := last_applied(pod):
        return bool(node_of(written))
    return is_mirror(pod) or not condition(pod, "PodScheduled")


def status_of(pod: Obj) -> str:
    """The word in kubectl's STATUS column."""
    if is_terminating(pod) and not is_finished(pod):
        return "Terminating"
    if reason := dig(pod, "status", "reason"):
        return str(reason)
    if condition(pod, "PodScheduled").get("reason") == "SchedulingGated":
        return "SchedulingGated"
    for container in dig(pod, "status", "containerStatuses", default=[]):
        if reason := dig(container, "state", "waiting", "reason"):
            return str(reason)
    return phase_of(pod)


def template_pod(workload: Obj) -> Obj:
    """The pod that a Deployment, DaemonSet or the like would make. A pod is returned as it is."""
    template = dig(dig(workload, "spec", "jobTemplate", default=workload), "spec", "template")
    if template is None:
        return workload
    metadata = {
        "name": name_of(workload),
        "namespace": namespace_of(workload),
        "labels": labels_of(template),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}

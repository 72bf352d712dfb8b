"""Objects as their authors wrote them, without what admission or a controller has filled in."""

from collections.abc import Collection, Sequence

from schedlab.explain.admission.defaults import DEFAULT_TOLERATIONS, LIMIT_RANGER
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    content,
    controller_of,
    dig,
    is_pinned,
    labels_of,
    name_of,
    template_pod,
    uid_of,
    without,
)
from schedlab.rules.ports import host_ports
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import DEFAULT_CLASS

_CONTROLLERS = "kube-controller-manager"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_TOKEN_VOLUME = "kube-api-access-"
_JOB_LABELS = ("controller-uid", "job-name")
_WORKLOAD_FIELDS = (
    *("replicas", "strategy", "podManagementPolicy", "volumeClaimTemplates"),
    *("parallelism", "completions", "suspend", "schedule"),
)


def manifest_of(obj: Obj, runtime_classes: Sequence[Obj] = (), stale: Collection[str] = ()) -> Obj:
    """Return a manifest that makes the object again. A node's is bare: it has settings instead."""
    if obj["kind"] == "Node":
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name_of(obj)}}
    is_volume = obj["kind"] == "PersistentVolume"
    written = _volume(obj, stale) if is_volume else as_written(obj, runtime_classes)
    metadata = {
        k: v for k, v in written["metadata"].items() if k in ("name", "namespace", "labels")
    }
    if is_default := annotations_of(obj).get(DEFAULT_CLASS):
        metadata["annotations"] = {DEFAULT_CLASS: is_default}
    head = {key: value for key, value in written.items() if key in ("apiVersion", "kind")}
    return head | {"metadata": metadata} | content(written)


def as_written(obj: Obj, runtime_classes: Sequence[Obj] = ()) -> Obj:
    """Return a copy without what Kubernetes filled in. It shares the rest with `obj`."""
    match obj["kind"]:
        case "Pod":
            return _pod(obj, runtime_classes)
        case "Job":
            return _job(obj)
        case "PersistentVolumeClaim":
            return _claim(obj)
    return obj


def scheduling_fields(subject: Obj) -> Obj:
    """Return what an author wrote about a pod or workload, without names, images and volumes."""
    pod = template_pod(as_written(subject))
    fields = without(pod["spec"], "priority", "preemptionPolicy", "volumes", "containers")
    fields["resources"] = [container.get("resources") for container in pod["spec"]["containers"]]
    outer = {key: subject["spec"].get(key) for key in _WORKLOAD_FIELDS}
    return fields | {"ports": host_ports(pod)} | outer | {"labels": labels_of(pod)}


def is_from_a_template(claim: Obj) -> bool:
    """A StatefulSet does not own the claims that it makes, but its controller wrote them."""
    return _writers(claim, "f:spec", "f:accessModes") == {_CONTROLLERS}


def is_generated(obj: Obj) -> bool:
    """Whether a controller or a provisioner made the object."""
    if obj["kind"] == "PersistentVolumeClaim" and is_from_a_template(obj):
        return True
    # A provisioner names a volume after its claim.
    if obj["kind"] == "PersistentVolume":
        return name_of(obj) == f"pvc-{dig(obj, 'spec', 'claimRef', 'uid')}"
    return bool(controller_of(obj))


def _writers(obj: Obj, *path: str) -> set[str]:
    """Return the programs that sent this field. What admission adds has no writer."""
    entries = dig(obj, "metadata", "managedFields") or [{"manager": "unknown", "fieldsV1": None}]
    return {
        entry.get("manager", "")
        for entry in entries
        if entry.get("fieldsV1") is None or dig(entry, "fieldsV1", *path) is not None
    }


def _pod(pod: Obj, runtime_classes: Sequence[Obj]) -> Obj:
    bound = () if is_pinned(pod) else ("nodeName",)
    spec = without(pod["spec"], "priority", "preemptionPolicy", *bound)
    spec["tolerations"] = [t for t in spec.get("tolerations") or [] if t not in DEFAULT_TOLERATIONS]
    spec["volumes"] = _without_token(spec.get("volumes"))
    for field in ("containers", "initContainers"):
        spec[field] = [_container(pod, field, one) for one in spec.get(field) or []]
    if name := spec.get("runtimeClassName"):
        spec = _without_runtime(pod, spec, find(list(runtime_classes), name))
    return pod | {"spec": {key: value for key, value in spec.items() if value not in ([], {})}}


def _without_token(entries: list[Obj] | None) -> list[Obj]:
    return [entry for entry in entries or [] if not entry["name"].startswith(_TOKEN_VOLUME)]


def _container(pod: Obj, field: str, container: Obj) -> Obj:
    written = without(container, "volumeMounts")
    if mounts := _without_token(container.get("volumeMounts")):
        written["volumeMounts"] = mounts
    if LIMIT_RANGER in annotations_of(pod):
        path = ("f:spec", f"f:{field}", f'k:{{"name":"{container["name"]}"}}', "f:resources")
        resources = dig(container, "resources", default={})
        written["resources"] = without(resources, "requests", "limits")
        for part in ("requests", "limits"):
            amounts = resources.get(part, {}).items()
            if own := {k: v for k, v in amounts if _writers(pod, *path, f"f:{part}", f"f:{k}")}:
                written["resources"][part] = own
    return written


def _without_runtime(pod: Obj, spec: Obj, runtime_class: Obj | None) -> Obj:
    """Undo the RuntimeClass. It may have changed, so a field that nobody sent is dropped whole."""
    unsent = [key for key in ("nodeSelector", "tolerations") if not _sent(pod, key)]
    spec = without(spec, "overhead", *unsent)
    pairs = dig(runtime_class, "scheduling", "nodeSelector", default={}).items()
    tolerations = dig(runtime_class, "scheduling", "tolerations", default=[])
    return spec | {
        "nodeSelector": {
            k: v for k, v in spec.get("nodeSelector", {}).items() if (k, v) not in pairs
        },
        "tolerations": [one for one in spec.get("tolerations", []) if one not in tolerations],
    }


def _sent(obj: Obj, key: str) -> bool:
    return bool(_writers(obj, "f:spec", f"f:{key}") - {_CONTROLLERS}) or bool(controller_of(obj))


def _job(job: Obj) -> Obj:
    """Drop the selector and the labels in which the API server has put the Job's uid."""
    if job["spec"].get("manualSelector"):
        return job

    def unlabelled(obj: Obj) -> Obj:
        labels = dig(obj, "metadata", "labels", default={}).items()
        own = {
            key: value
            for key, value in labels
            if key.removeprefix("batch.kubernetes.io/") not in _JOB_LABELS
        }
        return obj | {"metadata": dig(obj, "metadata", default={}) | {"labels": own}}

    spec = without(job["spec"], "selector") | {"template": unlabelled(job["spec"]["template"])}
    return unlabelled(job) | {"spec": spec}


def _claim(claim: Obj) -> Obj:
    unsent = [key for key in ("volumeName", "storageClassName") if not _sent(claim, key)]
    return claim | {"spec": without(claim["spec"], *unsent)}


def stale_claim_uids(snapshot: Snapshot) -> set[str]:
    """Return the uids of the deleted claims to which volumes are still bound."""
    held = {dig(volume, "spec", "claimRef", "uid") for volume in snapshot.persistentvolumes}
    return held - {None, *map(uid_of, snapshot.persistentvolumeclaims)}


def _volume(volume: Obj, stale: Collection[str]) -> Obj:
    """Drop Kubernetes' binding, unless its claim is in `stale`: a task may be to remove that."""
    holder = dig(volume, "spec", "claimRef")
    if holder is None or holder.get("uid") in stale:
        return volume
    spec = without(volume["spec"], "claimRef")
    if _BOUND_BY_CONTROLLER not in annotations_of(volume):
        spec["claimRef"] = {key: holder.get(key) for key in ("namespace", "name")}
    return volume | {"spec": spec}

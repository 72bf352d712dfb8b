"""Objects as their authors wrote them, without what admission or a controller has filled in."""

from collections.abc import Iterator, Sequence

from schedlab.explain.admission import DEFAULT_TOLERATIONS
from schedlab.rules.objects import Obj, annotations_of, controller_of, dig, name_of, uid_of
from schedlab.rules.snapshot import FIELDS, Snapshot, find
from schedlab.rules.volumes import DEFAULT_CLASS

# These have no generation, so only their content tells of an edit.
STORAGE_AND_ADMISSION = (
    "RuntimeClass",
    "LimitRange",
    "ResourceQuota",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
)

_CONTROLLERS = "kube-controller-manager"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_LIMIT_RANGER = "kubernetes.io/limit-ranger"
_TOKEN_VOLUME = "kube-api-access-"
_JOB_LABELS = ("controller-uid", "job-name")


def written_objects(snapshot: Snapshot, scene: Snapshot | None = None) -> Iterator[Obj]:
    """All but nodes, and what a controller made. `scene` is the cluster before an answer."""
    stale = _stale_claim_uids(scene or snapshot)
    for kind, field in FIELDS.items():
        for obj in getattr(snapshot, field):
            if kind == "Node" or _is_generated(obj):
                continue
            if kind == "PersistentVolume":
                yield _volume(obj, stale)
            else:
                yield as_written(obj, snapshot.runtimeclasses)


def as_written(obj: Obj, runtime_classes: Sequence[Obj] = ()) -> Obj:
    """A copy that shares its unchanged parts with `obj`."""
    match obj["kind"]:
        case "Pod":
            return _pod(obj, runtime_classes)
        case "Job":
            return _job(obj)
        case "PersistentVolumeClaim":
            return _claim(obj)
    return obj


def body_of(obj: Obj) -> Obj:
    """The spec, or for a class, which has none, the fields that stand in its place."""
    if "spec" in obj:
        return dict(obj["spec"])
    body = _without(obj, "apiVersion", "kind", "metadata", "status")
    is_default = annotations_of(obj).get(DEFAULT_CLASS) == "true"
    return body | {"is-default-class": True} if is_default else body


def is_from_a_template(claim: Obj) -> bool:
    """A StatefulSet does not own the claims that it makes, but its controller wrote them."""
    return _writers(claim, "f:spec", "f:accessModes") == {_CONTROLLERS}


def _is_generated(obj: Obj) -> bool:
    if obj["kind"] == "PersistentVolumeClaim" and is_from_a_template(obj):
        return True
    # A provisioner names a volume after its claim.
    if obj["kind"] == "PersistentVolume":
        return name_of(obj) == f"pvc-{dig(obj, 'spec', 'claimRef', 'uid')}"
    return bool(controller_of(obj))


def _without(obj: Obj, *keys: str) -> Obj:
    return {key: value for key, value in obj.items() if key not in keys}


def _writers(obj: Obj, *path: str) -> set[str]:
    """Who sent this field. What admission adds has no writer."""
    entries = dig(obj, "metadata", "managedFields") or [{"manager": "unknown", "fieldsV1": None}]
    return {
        entry.get("manager", "")
        for entry in entries
        if entry.get("fieldsV1") is None or dig(entry, "fieldsV1", *path) is not None
    }


def _pod(pod: Obj, runtime_classes: Sequence[Obj]) -> Obj:
    spec = _without(pod["spec"], "priority", "preemptionPolicy")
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
    written = _without(container, "volumeMounts")
    if mounts := _without_token(container.get("volumeMounts")):
        written["volumeMounts"] = mounts
    if _LIMIT_RANGER in annotations_of(pod):
        path = ("f:spec", f"f:{field}", f'k:{{"name":"{container["name"]}"}}', "f:resources")
        resources = dig(container, "resources", default={})
        written["resources"] = _without(resources, "requests", "limits")
        for part in ("requests", "limits"):
            amounts = resources.get(part, {}).items()
            if own := {k: v for k, v in amounts if _writers(pod, *path, f"f:{part}", f"f:{k}")}:
                written["resources"][part] = own
    return written


def _without_runtime(pod: Obj, spec: Obj, runtime_class: Obj | None) -> Obj:
    """The class may have changed since, so a field that nobody sent goes as a whole."""
    unsent = [key for key in ("nodeSelector", "tolerations") if not _sent(pod, key)]
    spec = _without(spec, "overhead", *unsent)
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
    """The server gives a Job a selector and labels that hold its uid."""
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

    spec = _without(job["spec"], "selector") | {"template": unlabelled(job["spec"]["template"])}
    return unlabelled(job) | {"spec": spec}


def _claim(claim: Obj) -> Obj:
    unsent = [key for key in ("volumeName", "storageClassName") if not _sent(claim, key)]
    return claim | {"spec": _without(claim["spec"], *unsent)}


def _stale_claim_uids(snapshot: Snapshot) -> set[str]:
    held = {dig(volume, "spec", "claimRef", "uid") for volume in snapshot.persistentvolumes}
    return held - {None, *map(uid_of, snapshot.persistentvolumeclaims)}


def _volume(volume: Obj, stale: set[str]) -> Obj:
    """A binding to a deleted claim is kept: it is there for somebody to remove."""
    holder = dig(volume, "spec", "claimRef")
    if holder is None or holder.get("uid") in stale:
        return volume
    spec = _without(volume["spec"], "claimRef")
    if _BOUND_BY_CONTROLLER not in annotations_of(volume):
        spec["claimRef"] = {key: holder.get(key) for key in ("namespace", "name")}
    return volume | {"spec": spec}

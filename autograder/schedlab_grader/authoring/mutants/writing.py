"""Takes the cluster from one intent to another, by the steps that a student would take."""

from contextlib import suppress
from itertools import groupby

from schedlab.api import Refused, paths
from schedlab.explain.as_written import is_from_a_template, manifest_of
from schedlab.kube.cluster import Cluster
from schedlab.rules.kinds import creation_order
from schedlab.rules.objects import Obj, dig, name_of, namespace_of, node_of
from schedlab.rules.taints import tolerations_of
from schedlab.rules.volumes import claim_names, is_bound
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.intent import Intent, Setting

# An edit to these is refused only if it is invalid. The others have fields that cannot change.
_EDITABLE = ("Deployment", "DaemonSet", "PodDisruptionBudget")
_PROTECTED = ("PersistentVolume", "PersistentVolumeClaim", "ResourceClaim")


def carry_out(cluster: Cluster, old: Intent, new: Intent) -> None:
    for setting in sorted(old.settings - new.settings):
        _set(cluster, setting, is_on=False)
    for setting in sorted(new.settings - old.settings):
        _set(cluster, setting, is_on=True)
    removed = [obj for key, obj in old.objects.items() if key not in new.objects]
    for obj in sorted(removed, key=creation_order, reverse=True):
        _delete(cluster, obj)
    changed = [obj for key, obj in new.objects.items() if obj != old.objects.get(key)]
    for (has_pod, _), objects in groupby(sorted(changed, key=creation_order), key=creation_order):
        for obj in objects:
            _write(cluster, obj)
        if not has_pod:
            cluster.wait()  # Admission and the volume binder learn of these a moment later.
    if new.answers != old.answers:
        record_answers(cluster, new.answers)


def _set(cluster: Cluster, setting: Setting, is_on: bool) -> None:
    node, text = setting.node, setting.text
    match setting.kind:
        case "taint":
            cluster.taint(node, text if is_on else f"{text}-", overwrite=is_on)
        case "label":
            cluster.label(node, text if is_on else f"{text.partition('=')[0]}-", overwrite=True)
        case "cordon":
            (cluster.cordon if is_on else cluster.uncordon)(node)
        case "gpus":
            cluster.set_gpus(node, int(text) if is_on else 0)
        case "resource":
            count, resource = text.split()
            amounts = {resource: count if is_on else None}
            status = {"status": {"capacity": amounts, "allocatable": amounts}}
            cluster.connection.api.patch(f"{paths.node(node)}/status", status)
        case "silence":
            (cluster.silence if is_on else cluster.unsilence)(node)


def _write(cluster: Cluster, obj: Obj) -> None:
    """Create or update the object. Unlike `apply`, this leaves no old field behind."""
    live = cluster.connection.api.find(_path(cluster, obj))
    if live is None or obj["kind"] == "Namespace":
        cluster.apply(obj)
    elif not _edit(cluster, live, obj):
        _clear_away(cluster, live)
        cluster.apply(obj)


def _delete(cluster: Cluster, obj: Obj) -> None:
    api = cluster.connection.api
    if obj["kind"] not in _PROTECTED:
        cluster.delete(f"{obj['kind']}/{name_of(obj)}", namespace=namespace_of(obj), force=True)
        return
    # A finalizer would hold it for as long as it is in use.
    api.delete(_path(cluster, obj))
    try:
        api.patch(_path(cluster, obj), {"metadata": {"finalizers": None}})
    except Refused as error:
        if error.code != 404:
            raise


def _path(cluster: Cluster, obj: Obj) -> str:
    return cluster.connection.kinds.for_manifest(obj, "default").path


def _edit(cluster: Cluster, live: Obj, obj: Obj) -> bool:
    """Edit the object in place, or return False if it has to be made anew."""
    kind = obj["kind"]
    if kind == "Pod" and not dig(live, "spec", "schedulingGates"):
        return bool(node_of(live)) and _resize(cluster, live, obj)
    if kind == "PriorityClass":
        return False
    written = manifest_of(live, stale=[dig(live, "spec", "claimRef", "uid")])
    patch = _merge_patch(written, obj)
    if kind == "Pod" and "tolerations" in patch.get("spec", {}):
        added = [one for one in tolerations_of(live) if one not in tolerations_of(written)]
        patch["spec"]["tolerations"] = tolerations_of(obj) + added
    try:
        cluster.connection.api.patch(_path(cluster, obj), patch)
    except Refused as error:
        if kind in _EDITABLE or error.reason not in ("Invalid", "Forbidden"):
            raise
        return False
    return True


def _resize(cluster: Cluster, live: Obj, obj: Obj) -> bool:
    """Resize a pod in place, or return False if more than its containers' resources differ."""
    sizes = {one["name"]: one.get("resources", {}) for one in obj["spec"]["containers"]}

    def resized(pod: Obj) -> Obj:
        containers = [c | {"resources": sizes.get(c["name"])} for c in pod["spec"]["containers"]]
        return {**pod["spec"], "containers": containers}

    written = manifest_of(live)
    if written != obj and written | {"spec": resized(written)} == obj:
        with suppress(Refused):
            cluster.connection.api.patch(f"{_path(cluster, obj)}/resize", {"spec": resized(live)})
            return True
    return False


def _merge_patch(old: Obj, new: Obj) -> Obj:
    patch: Obj = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != old.get(key):
            both_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if both_maps else value
    return patch


def _clear_away(cluster: Cluster, live: Obj) -> None:
    """Delete the object. For a StatefulSet, also delete what a successor would take over."""
    if live["kind"] != "StatefulSet":
        _delete(cluster, live)
        return
    now = cluster.snapshot()
    _delete(cluster, live)
    cluster.wait()
    used = {(namespace_of(pod), name) for pod in now.pods_of(live) for name in claim_names(pod)}
    for claim in now.persistentvolumeclaims:
        is_its_own = (namespace_of(claim), name_of(claim)) in used and is_from_a_template(claim)
        if is_its_own and not is_bound(claim):
            _delete(cluster, claim)

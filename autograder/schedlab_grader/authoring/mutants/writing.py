"""Makes one object in the cluster match a manifest, by the steps that a student would take."""

from schedlab.api import Refused, paths
from schedlab.kube.cluster import Cluster
from schedlab.rules.objects import Obj, dig, name_of, namespace_of
from schedlab.rules.snapshot import FIELDS
from schedlab.rules.taints import tolerations_of
from schedlab.rules.volumes import claim_names, is_bound
from schedlab_grader.authoring.mutants.manifests import manifest_of
from schedlab_grader.exercises.intent.as_written import as_written, is_from_a_template

# An edit to these is refused only if it is invalid. The others have fields that cannot change.
_EDITABLE = ("Deployment", "DaemonSet", "PodDisruptionBudget")
_PROTECTED = ("PersistentVolume", "PersistentVolumeClaim")


def write(cluster: Cluster, obj: Obj) -> None:
    """Unlike `apply`, this leaves no field of the old object behind."""
    live = cluster.connection.api.find(_path(obj))
    if live is None or obj["kind"] == "Namespace":
        cluster.apply(obj)
    elif not _edit(cluster, live, obj):
        _clear_away(cluster, live)
        cluster.apply(obj)


def delete(cluster: Cluster, obj: Obj) -> None:
    api = cluster.connection.api
    if obj["kind"] not in _PROTECTED:
        cluster.delete(f"{obj['kind']}/{name_of(obj)}", namespace=namespace_of(obj), force=True)
        return
    # A finalizer would hold it for as long as it is in use.
    api.delete(_path(obj))
    try:
        api.patch(_path(obj), {"metadata": {"finalizers": None}})
    except Refused as error:
        if error.code != 404:
            raise


def _path(obj: Obj) -> str:
    return paths.of(obj, paths.SNAPSHOT[FIELDS[obj["kind"]]])


def _edit(cluster: Cluster, live: Obj, obj: Obj) -> bool:
    """False if the object has to be made anew."""
    kind = obj["kind"]
    if kind == "PriorityClass" or (kind == "Pod" and not dig(live, "spec", "schedulingGates")):
        return False
    written = as_written(live)
    patch = _merge_patch(manifest_of(written), obj)
    if kind == "Pod" and "tolerations" in patch.get("spec", {}):
        added = [one for one in tolerations_of(live) if one not in tolerations_of(written)]
        patch["spec"]["tolerations"] = tolerations_of(obj) + added
    try:
        cluster.connection.api.patch(_path(obj), patch)
    except Refused as error:
        if kind in _EDITABLE or error.reason not in ("Invalid", "Forbidden"):
            raise
        return False
    return True


def _merge_patch(old: Obj, new: Obj) -> Obj:
    patch: Obj = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != old.get(key):
            both_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if both_maps else value
    return patch


def _clear_away(cluster: Cluster, live: Obj) -> None:
    """A StatefulSet's successor would take over its pods, and the claims that never bound."""
    if live["kind"] != "StatefulSet":
        delete(cluster, live)
        return
    now = cluster.snapshot()
    delete(cluster, live)
    cluster.wait()
    used = {(namespace_of(pod), name) for pod in now.pods_of(live) for name in claim_names(pod)}
    for claim in now.persistentvolumeclaims:
        is_its_own = (namespace_of(claim), name_of(claim)) in used and is_from_a_template(claim)
        if is_its_own and not is_bound(claim):
            delete(cluster, claim)

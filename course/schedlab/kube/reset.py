"""Returning a cluster to its baseline, whatever has been done to it."""

from contextlib import suppress

from schedlab.api import Api, Refused, Unreachable, paths
from schedlab.backends.access import restore_kubeconfig
from schedlab.backends.baseline import unready
from schedlab.backends.home import Home, read_json
from schedlab.errors import ClusterError
from schedlab.polling import poll
from schedlab.rules.layout import NODES, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_cordoned,
    is_mirror,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.taints import taints_of

_TIMEOUT_SECONDS = 180
_REPLICA_SETS = paths.SNAPSHOT["replicasets"]
# Admission rules could block the other deletions, and owners would replace what they own.
_FIRST = ("/admissionregistration", "/deployments", "/cronjobs")
# Over a third of all kinds, none of which can sway an exercise. A scene's reset skips them.
_IDLE_GROUPS = tuple(f"/apis/{group}." for group in ("networking", "rbac", "resource", "storage"))
# A controller must run these before the object can go; any other finalizer is dropped.
_NEEDED_FINALIZERS = {"customresourcecleanup.apiextensions.k8s.io"}
# Kubernetes makes these in every namespace, at once.
_AUTOMATIC = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


def _key(obj: Obj) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)


def reset(api: Api, home: Home, *, for_a_scene: bool = False) -> None:
    # First, so that a cluster which has gone is noticed before its files are read.
    api.get("/version")
    with suppress(OSError):  # A sandbox sees these files read-only.
        home.scene_file.unlink(missing_ok=True)
        restore_kubeconfig(home)
    baseline = {
        path: objects
        for path, objects in read_json(home.baseline_file).items()
        if not (for_a_scene and path.startswith(_IDLE_GROUPS))
    }
    work = _Reset(api, baseline, home.state().get("backend") == "kind")
    if not poll(work.is_done, _TIMEOUT_SECONDS):
        raise ClusterError(
            f"The reset did not finish: {work.obstacle}. Run `schedlab down`, then `schedlab up`."
        )
    api.delete(paths.within(paths.EVENTS, "default"))


class _Reset:
    """Makes passes over the cluster until one finds nothing to undo."""

    def __init__(self, api: Api, baseline: dict[str, list[Obj]], real_kubelets: bool) -> None:
        if not baseline:
            raise ClusterError("The cluster's files are damaged. Run `schedlab down`, then `up`.")
        self._api, self._baseline = api, baseline
        # A real kubelet counts a pod's ports and GPUs until it has really stopped the pod.
        self._grace = 1 if real_kubelets else 0
        self._dirty = sorted(baseline, key=lambda path: not any(part in path for part in _FIRST))
        self._system_owners = {
            _key(obj) for path in paths.SNAPSHOT.values() for obj in baseline.get(path, [])
        }
        self.obstacle = ""

    def is_done(self) -> bool:
        dirty = [path for path in self._dirty if self._attempt(path)]
        pods_remain = self._attempt(paths.PODS)
        if dirty or pods_remain:
            # These can change behind us, while controllers finish what they had begun.
            self._dirty = list(dict.fromkeys([*dirty, _REPLICA_SETS, paths.NODES]))
            return False
        self.obstacle = unready(self._api)
        return not self.obstacle

    def _attempt(self, path: str) -> bool:
        """Undo the changes in one collection. True if there were any."""
        try:
            changed = self._clear_pods() if path == paths.PODS else self._restore(path)
        except Unreachable:
            raise
        except (Refused, ClusterError) as error:
            # A deleted policy or webhook goes on refusing for a moment.
            self.obstacle = str(error)
            return True
        if changed:
            self.obstacle = f"{path.rsplit('/', 1)[-1]} keep changing"
        return changed

    def _restore(self, path: str) -> bool:
        original = {_key(obj): obj for obj in self._baseline[path]}
        changed = False
        for live in self._api.items(path):
            if _key(live) in original:
                changed |= self._mend(path, live, original.pop(_key(live)))
            elif (live["kind"], name_of(live)) not in _AUTOMATIC and not self._is_system(live):
                self._remove(path, live)
                changed = True
        for lost in original.values():
            # A join token is meant to expire, and an owner remakes what it owns.
            if lost["kind"] != "Secret" and not controller_of(lost):
                self._recreate(path, lost)
                changed = True
        return changed

    def _is_system(self, obj: Obj) -> bool:
        owner = (namespace_of(obj), controller_of(obj).get("name"))
        return namespace_of(obj) in SYSTEM_NAMESPACES and (
            is_mirror(obj) or owner in self._system_owners
        )

    def _remove(self, path: str, obj: Obj, grace: int = 0) -> None:
        where = paths.of(obj, path)
        finalizers = dig(obj, "metadata", "finalizers", default=[])
        if set(finalizers) - _NEEDED_FINALIZERS:
            self._api.patch(where, {"metadata": {"finalizers": None}})
        self._api.delete(where, {"gracePeriodSeconds": grace, "propagationPolicy": "Background"})
        if obj["kind"] == "Namespace":
            self._finish_namespace(name_of(obj))

    def _finish_namespace(self, name: str) -> None:
        """Kubernetes would wait 5 s. We empty the namespace ourselves, so it can go now."""
        for path in (paths.EVENTS, "/api/v1/serviceaccounts", "/api/v1/configmaps"):
            self._api.delete(paths.within(path, name))
        if not self._api.items(paths.within(paths.PODS, name)):
            namespace = self._api.get(f"{paths.NAMESPACES}/{name}")
            self._api.put(f"{paths.NAMESPACES}/{name}/finalize", namespace | {"spec": {}})

    def _recreate(self, path: str, obj: Obj) -> None:
        kept = ("name", "namespace", "labels", "annotations")
        metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
        collection = paths.within(path, namespace_of(obj)) if "namespace" in metadata else path
        self._api.post(collection, obj | {"metadata": metadata})

    def _mend(self, path: str, live: Obj, original: Obj) -> bool:
        where = paths.of(live, path)
        if is_terminating(live):  # A deletion cannot be called off: finish it, then make it anew.
            self._remove(path, live)
            return True
        if live["kind"] == "Node":
            return self._mend_node(where, live, original)
        if live["kind"] in ("DaemonSet", "Deployment") and live["spec"] != original["spec"]:
            self._api.put(where, live | {"spec": original["spec"]})
            return True
        if live["kind"] == "Namespace" and labels_of(live) != labels_of(original):
            labels = _undo(labels_of(live), labels_of(original))
            self._api.patch(where, {"metadata": {"labels": labels}})
            return True
        return False

    def _mend_node(self, where: str, live: Obj, original: Obj) -> bool:
        added = annotations_of(live).keys() - annotations_of(original).keys()
        annotations = {key: None for key in added if "kubernetes.io/" not in key}
        labels = _undo(labels_of(live), labels_of(original))
        # Until a silenced node is heard from again, Kubernetes would only put its taints back.
        retaint = is_ready(live) and taints_of(live) != taints_of(original)
        changed = bool(annotations or labels or retaint or is_cordoned(live))
        if changed:
            spec: Obj = {"unschedulable": None}
            spec |= {"taints": taints_of(original)} if retaint else {}
            metadata = {"labels": labels, "annotations": annotations}
            self._api.patch(where, {"metadata": metadata, "spec": spec})
        resources = {
            part: undo
            for part in ("capacity", "allocatable")
            if (undo := _undo(dig(live, "status", part, default={}), original["status"][part]))
        }
        if resources:
            self._api.patch(f"{where}/status", {"status": resources})
        return changed or bool(resources) or not is_ready(live)

    def _clear_pods(self) -> bool:
        pods = [pod for pod in self._api.items(paths.PODS) if not self._is_system(pod)]
        ordinary = False
        for pod in pods:
            grace = self._grace if node_of(pod) in NODES else 0
            plain = namespace_of(pod) == "default" and not dig(pod, "metadata", "finalizers")
            if plain and grace == self._grace:
                ordinary |= dig(pod, "metadata", "deletionGracePeriodSeconds") != 1 or not grace
            else:
                self._remove(paths.PODS, pod, grace)
        if ordinary:
            options = {"gracePeriodSeconds": self._grace}
            self._api.delete(paths.within(paths.PODS, "default"), options)
        return bool(pods)


def _undo(now: Obj, original: Obj) -> Obj:
    """The merge patch that turns one flat map back into another."""
    return {key: original.get(key) for key in now | original if now.get(key) != original.get(key)}

"""Returning a cluster to its baseline, whatever has been done to it."""

from contextlib import suppress

from schedlab.api import Refused, Unreachable, paths
from schedlab.backends import baseline
from schedlab.backends.access import restore_kubeconfig
from schedlab.backends.audit import AuditLog
from schedlab.errors import ClusterError, SchedlabError
from schedlab.kube.connection import Connection
from schedlab.kube.reset import admission, drift
from schedlab.kube.settle.wakeups import Wakeups
from schedlab.kube.snapshots import SNAPSHOT_PATHS, custom_paths
from schedlab.polling import poll
from schedlab.rules import profiles
from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.layout import COPY_STATE, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    content,
    controller_of,
    dig,
    full_name,
    is_mirror,
    is_ready,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import daemon_target

_TIMEOUT_SECONDS = 180
_START_ANEW = "Run `schedlab down`, then `schedlab up`."
# Controllers make these, and may still do so just after their owners have gone.
_MADE_LATE = [
    KINDS[kind].path for kind in ("ReplicaSet", "Job", "PersistentVolumeClaim", "ResourceClaim")
]
# These could block the other deletions, and owners would replace what they own.
_FIRST = (
    "/admissionregistration",
    "/apiregistration",
    "/deployments",
    "/statefulsets",
    "/cronjobs",
)
# A controller must run these before the object can go; any other finalizer is dropped.
_NEEDED_FINALIZERS = {"customresourcecleanup.apiextensions.k8s.io", profiles.FINALIZER}


def _turn(path: str) -> tuple[bool, bool]:
    return path == paths.NAMESPACES, not any(part in path for part in _FIRST)


def reset(connection: Connection) -> None:
    api, home = connection.api, connection.home
    # First, so that a cluster which has gone is noticed before its files are read.
    api.get("/version")
    with suppress(OSError):  # A sandbox sees this folder read-only.
        home.forget_scene()
    with suppress(OSError):
        restore_kubeconfig(home)
    if connection.spec.is_copy:
        _start_copy_over(connection)
        return
    log = AuditLog(home)
    work = _Reset(connection, baseline.read(home), log)
    # The first pass nearly always has work, and the second need not wait to see it done.
    if not (work.is_done() or poll(work.is_done, _TIMEOUT_SECONDS)):
        raise ClusterError(f"The reset did not finish: {work.obstacle}.", _START_ANEW)
    if work.taken_over:
        cause = f"The APIService {work.taken_over} was edited, which a reset cannot undo."
        raise ClusterError(cause, _START_ANEW)
    log.save_position()
    elsewhere = api.items(paths.EVENTS, fieldSelector="metadata.namespace!=default")
    for namespace in {"default", *map(namespace_of, elsewhere)}:
        api.delete(paths.within(paths.EVENTS, namespace))


def _start_copy_over(connection: Connection) -> None:
    """Ask the supervisor to write the copy's objects again. Through the API, a sandbox can too."""
    path, api = f"{paths.NAMESPACES}/kube-system", connection.passive_api

    def state() -> str | None:
        with suppress(SchedlabError):
            return annotations_of(api.get(path)).get(COPY_STATE)
        return None

    try:
        api.patch(path, {"metadata": {"annotations": {COPY_STATE: "reset"}}})
    except Refused as error:
        raise ClusterError(f"The reset was refused: {error}", _START_ANEW) from error
    poll(lambda: state() == "ready" or not connection.home.is_running(), _TIMEOUT_SECONDS)
    if state() != "ready":
        raise ClusterError("The copy did not come back.", _START_ANEW)


class _Reset:
    """Makes passes over the cluster until one finds nothing to undo."""

    def __init__(self, connection: Connection, began: dict[str, list[Obj]], log: AuditLog) -> None:
        if not began:
            raise ClusterError("The cluster's files are damaged.", _START_ANEW)
        self._api, self._baseline, self._log = connection.api, began, log
        self._unused, spec = connection.unused, connection.spec
        self._listings: dict[str, list[Obj]] = {}
        # A real kubelet counts a pod's ports and GPUs until it has really stopped the pod.
        self._grace = 1 if spec.runs_containers else 0
        self._nodes = spec.node_names
        self._wakeups = Wakeups(self._api)
        self._dirty: list[str] = []
        self._system_owners = {
            full_name(obj) for path in SNAPSHOT_PATHS for obj in began.get(path, [])
        }
        # Once each: Kubernetes may rightly rewrite one, as it does kind's cluster-info.
        self._put_back: set[str] = set()
        self._occupied_namespaces: set[str] = set()
        self._had_policies = False
        self.obstacle = self.taken_over = ""

    def is_done(self) -> bool:
        self._occupied_namespaces.clear()
        self._listings = {path: [] for path in self._unused(SNAPSHOT_PATHS)}
        due = dict.fromkeys([*self._dirty, *self._log.written(list(self._baseline))])
        dirty = [path for path in sorted(due, key=_turn) if self._attempt(path)]
        if self.taken_over:
            return True
        pods_remain = self._attempt(paths.PODS)
        if dirty or pods_remain:
            # These can change behind us, while controllers finish what they had begun.
            self._dirty = [*dirty, *_MADE_LATE, paths.NODES]
            return False
        if self._had_policies:
            admission.await_policies(self._api)
            self._had_policies = False
        self.obstacle = baseline.unready(self._api, self._nodes, self._items)
        if self.obstacle:
            nodes, daemon_sets = self._items(paths.NODES), self._items(KINDS["DaemonSet"].path)
            self._wakeups.wake_daemon_sets(Snapshot(nodes=nodes, daemonsets=daemon_sets))
        self.obstacle = self.obstacle or admission.pod_obstacle(self._api)
        return not self.obstacle

    def _items(self, path: str) -> list[Obj]:
        """List a collection, at most once in a pass."""
        if path not in self._listings:
            self._listings[path] = self._api.items(path)
        return self._listings[path]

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
        original = {
            full_name(obj): obj for obj in self._baseline[path] if not kind_of(obj).self_kept
        }
        changed = False
        for live in self._items(path):
            if full_name(live) in original:
                changed |= self._restore_object(path, live, original.pop(full_name(live)))
            elif not self._may_stay(path, live):
                self._remove(path, live)
                changed = True
        for lost in original.values():
            # A join token is meant to expire, and an owner remakes what it owns.
            if lost["kind"] != "Secret" and not controller_of(lost):
                self._recreate(path, lost)
                changed = True
        return changed

    def _may_stay(self, path: str, obj: Obj) -> bool:
        """Whether Kubernetes would have made this object in a cluster that nobody had touched."""
        if drift.has_users_writes(obj):
            return False
        if drift.is_automatic(obj):
            return True
        # The history of an edit to a system workload.
        if obj["kind"] == "ControllerRevision":
            template = dig(obj, "data", "spec", "template")
            originals = (one["spec"]["template"] for one in self._baseline[KINDS["DaemonSet"].path])
            return any(template == one | {"$patch": "replace"} for one in originals)
        if obj["kind"] == "ReplicaSet" and not obj["spec"].get("replicas"):
            return False
        if obj["kind"] == "Pod" and daemon_target(obj) not in ("", *self._nodes):
            # Its node has gone. Kubernetes would wait a minute, or if it is Pending, for ever.
            return False
        owner = (namespace_of(obj), controller_of(obj).get("name"))
        return namespace_of(obj) in SYSTEM_NAMESPACES and (
            is_mirror(obj) or owner in self._system_owners
        )

    def _remove(self, path: str, obj: Obj, grace: int = 0) -> None:
        where = paths.of(obj, path)
        self._occupied_namespaces.add(namespace_of(obj))
        self._had_policies |= path in (admission.POLICIES, admission.BINDINGS)
        finalizers = dig(obj, "metadata", "finalizers", default=[])
        if set(finalizers) - _NEEDED_FINALIZERS:
            needed = sorted(_NEEDED_FINALIZERS.intersection(finalizers))
            self._api.patch(where, {"metadata": {"finalizers": needed or None}})
        if obj["kind"] == "Namespace":
            self._remove_namespace(where, name_of(obj))
            return
        self._api.delete(where, {"gracePeriodSeconds": grace, "propagationPolicy": "Background"})
        if obj["kind"] == "CustomResourceDefinition":
            self._remove_custom_objects(obj)

    def _remove_custom_objects(self, definition: Obj) -> None:
        """Delete a definition's objects. Kubernetes would wait for ever on their finalizers."""
        for path in custom_paths(definition):
            for obj in dig(self._api.find(path), "items", default=[]):
                self._remove(path, obj)

    def _remove_namespace(self, where: str, name: str) -> None:
        """Delete a namespace once it is empty, without Kubernetes' controller, which takes 5 s."""
        # An object that outlived its namespace could no longer be rid of a finalizer.
        if name in self._occupied_namespaces or self._api.items(paths.within(paths.PODS, name)):
            return
        # First, or that controller could go on to empty the next scene's namespace of this name.
        self._api.put(f"{where}/finalize", self._api.get(where) | {"spec": {}})
        self._api.delete(where)
        for path in (paths.EVENTS, KINDS["ServiceAccount"].path, KINDS["ConfigMap"].path):
            self._api.delete(paths.within(path, name))
        self._api.delete(where)  # The first request only made it Terminating.

    def _recreate(self, path: str, obj: Obj) -> None:
        kept = ("name", "namespace", "labels", "annotations")
        metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
        collection = paths.within(path, namespace_of(obj)) if "namespace" in metadata else path
        self._api.post(collection, obj | {"metadata": metadata})

    def _restore_object(self, path: str, live: Obj, original: Obj) -> bool:
        where = paths.of(live, path)
        if is_terminating(live):  # A deletion cannot be called off: finish it, then make it anew.
            self._remove(path, live)
            return True
        if live["kind"] == "Node":
            return self._restore_node(where, live, original)
        if controller_of(original) or where in self._put_back:
            return False
        patch = drift.metadata_patch(live, original)
        is_edited = content(live) != content(original)
        if is_edited and live["kind"] == "APIService":
            # Even once it is put back, the API server's discovery lacks that group for good.
            self.taken_over = name_of(live)
            return False
        if is_edited:
            self._replace(path, live, original)
        if patch:
            self._api.patch(where, patch)
        if patch or is_edited:
            self._put_back.add(where)
        return bool(patch) or is_edited

    def _replace(self, path: str, live: Obj, original: Obj) -> None:
        body = content(original) | {"metadata": live["metadata"]}
        try:
            self._api.put(paths.of(live, path), body)
        except Refused as error:
            if error.reason != "Invalid":
                raise
            self._remove(path, live)  # The field cannot be changed, so the object is made anew.

    def _restore_node(self, where: str, live: Obj, original: Obj) -> bool:
        if patch := drift.node_patch(live, original):
            self._api.edit(where, lambda node: drift.node_patch(node, original), live)
        if status := drift.node_status_patch(live, original):
            self._api.patch(f"{where}/status", status)
        return bool(patch or status) or not is_ready(live)

    def _clear_pods(self) -> bool:
        pods = [pod for pod in self._items(paths.PODS) if not self._may_stay(paths.PODS, pod)]
        ordinary = False
        for pod in pods:
            grace = self._grace if node_of(pod) in self._nodes else 0
            plain = namespace_of(pod) == "default" and not dig(pod, "metadata", "finalizers")
            if plain and grace == self._grace:
                ordinary |= dig(pod, "metadata", "deletionGracePeriodSeconds") != 1 or not grace
            else:
                self._remove(paths.PODS, pod, grace)
        if ordinary:
            options = {"gracePeriodSeconds": self._grace}
            self._api.delete(paths.within(paths.PODS, "default"), options)
        return bool(pods)

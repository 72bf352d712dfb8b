"""What a scene or an answer has asked of a cluster, as data that can be altered and carried out."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from schedlab.api import paths
from schedlab.api.client import JSON_PATCH
from schedlab.explain.admission import DEFAULT_TOLERATIONS
from schedlab.kube.cluster import Cluster
from schedlab.rules.layout import GPU, SILENT, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_cordoned,
    is_pinned,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import tolerations_of
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.intent import own_taints

# Snapshot's field for each kind, in an order in which they can be made.
_FIELDS = {
    "Namespace": "namespaces",
    "PriorityClass": "priorityclasses",
    "PodDisruptionBudget": "poddisruptionbudgets",
    "DaemonSet": "daemonsets",
    "StatefulSet": "statefulsets",
    "Deployment": "deployments",
    "Pod": "pods",
}
_TOKEN_VOLUME = "kube-api-access-"


class Setting(NamedTuple):
    """`kind` is taint, label, cordon, gpus or silence. `text` is as kubectl writes it."""

    node: str
    kind: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.text}".strip()


@dataclass(frozen=True)
class State:
    settings: frozenset[Setting]
    # Manifests, by `reference`.
    objects: Mapping[str, Obj]
    answers: Mapping[str, Any] = field(default_factory=dict)


def reference(obj: Obj) -> str:
    where = "" if namespace_of(obj) == "default" else f" in {namespace_of(obj)}"
    return f"{obj['kind'].lower()}/{name_of(obj)}{where}"


def state_of(snapshot: Snapshot) -> State:
    settings = frozenset(setting for node in snapshot.nodes for setting in _settings(node))
    objects = (obj for field in _FIELDS.values() for obj in getattr(snapshot, field))
    return State(settings, _manifests(obj for obj in objects if not is_terminating(obj)))


def state_after(expect: Expect) -> State:
    """A pod that Kubernetes removed is still part of what was asked for."""
    state = state_of(expect.now)
    removed = [pod for pod, cause in expect.departures() if cause in ("taint", "preemption")]
    return replace(state, objects={**_manifests(removed), **state.objects}, answers=expect.answers)


def carry_out(cluster: Cluster, old: State, new: State) -> None:
    """Make the requests that lead from one state to the other."""
    for setting in sorted(old.settings - new.settings):
        _set(cluster, setting, is_on=False)
    for setting in sorted(new.settings - old.settings):
        _set(cluster, setting, is_on=True)
    for key in sorted(old.objects.keys() - new.objects.keys()):
        _delete(cluster, old.objects[key])
    changed = [obj for key, obj in new.objects.items() if obj != old.objects.get(key)]
    for obj in sorted(changed, key=lambda obj: list(_FIELDS).index(obj["kind"])):
        _write(cluster, obj)
    if new.answers != old.answers:
        record_answers(cluster, new.answers)


def _settings(node: Obj) -> Iterable[Setting]:
    name = name_of(node)
    yield from (Setting(name, "taint", taint) for taint in own_taints(node))
    yield from (Setting(name, "label", f"{k}={v}") for k, v in labels_of(node).items())
    if is_cordoned(node):
        yield Setting(name, "cordon")
    if gpus := dig(node, "status", "capacity", GPU):
        yield Setting(name, "gpus", gpus)
    if SILENT in annotations_of(node):
        yield Setting(name, "silence")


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
        case "silence":
            (cluster.silence if is_on else cluster.unsilence)(node)


def _is_kubernetes_own(obj: Obj) -> bool:
    if obj["kind"] == "Namespace":
        return name_of(obj) in ("default", *SYSTEM_NAMESPACES)
    if obj["kind"] == "PriorityClass":
        return name_of(obj).startswith("system-")
    return bool(controller_of(obj)) or namespace_of(obj) in SYSTEM_NAMESPACES


def _manifests(objects: Iterable[Obj]) -> dict[str, Obj]:
    return {reference(obj): _manifest(obj) for obj in objects if not _is_kubernetes_own(obj)}


def _manifest(live: Obj) -> Obj:
    """Without what the server filled in and would refuse, or would fill in differently."""
    obj = deepcopy({key: value for key, value in live.items() if key != "status"})
    kept = ("name", "namespace", "labels")
    obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key in kept}
    if obj["kind"] == "Pod":
        spec = obj["spec"]
        for key in ("priority", "preemptionPolicy", *(() if is_pinned(live) else ["nodeName"])):
            spec.pop(key, None)
        spec["tolerations"] = [t for t in tolerations_of(obj) if t not in DEFAULT_TOLERATIONS]
        for part, key in ((spec, "volumes"), *((c, "volumeMounts") for c in spec["containers"])):
            part[key] = [v for v in part.get(key, []) if not v["name"].startswith(_TOKEN_VOLUME)]
    return obj


def _delete(cluster: Cluster, obj: Obj) -> None:
    cluster.delete(f"{obj['kind']}/{name_of(obj)}", namespace=namespace_of(obj), force=True)


def _write(cluster: Cluster, obj: Obj) -> None:
    """Unlike `apply`, this leaves no field of the old object behind."""
    api, path = cluster.connection.api, paths.of(obj, paths.SNAPSHOT[_FIELDS[obj["kind"]]])
    if obj["kind"] in ("Pod", "PriorityClass") and api.find(path):
        _delete(cluster, obj)  # Most of their fields cannot change.
    if obj["kind"] == "Namespace" or not api.find(path):
        cluster.apply(obj)
    else:
        api.patch(path, [{"op": "replace", "path": "/spec", "value": obj["spec"]}], JSON_PATCH)

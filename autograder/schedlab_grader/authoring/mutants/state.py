"""What a scene or an answer has asked of a cluster, as data that can be altered and carried out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from schedlab.kube.cluster import Cluster
from schedlab.rules.layout import GPU, SILENT, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_cordoned,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.authoring.mutants.manifests import manifest_of
from schedlab_grader.authoring.mutants.writing import delete, write
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.intent import own_taints
from schedlab_grader.exercises.intent.as_written import (
    STORAGE_AND_ADMISSION,
    as_written,
    written_objects,
)

# In an order in which they can be made.
_KINDS = (
    "Namespace",
    "PriorityClass",
    *STORAGE_AND_ADMISSION,
    "PodDisruptionBudget",
    "DaemonSet",
    "StatefulSet",
    "Deployment",
    "CronJob",
    "Job",
    "Pod",
)
# kind comes with a StorageClass of this provisioner.
_KINDS_PROVISIONER = "rancher.io/local-path"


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


def state_of(snapshot: Snapshot, scene: Snapshot | None = None) -> State:
    settings = frozenset(setting for node in snapshot.nodes for setting in _settings(node))
    objects = (obj for obj in written_objects(snapshot, scene) if obj["kind"] in _KINDS)
    return State(settings, _manifests(obj for obj in objects if not is_terminating(obj)))


def state_after(expect: Expect) -> State:
    """A pod that Kubernetes removed is still part of what was asked for."""
    state = state_of(expect.now, expect.before)
    removed = [
        as_written(pod, expect.now.runtimeclasses)
        for pod, cause in expect.departures()
        if cause in ("taint", "preemption")
    ]
    return replace(state, objects={**_manifests(removed), **state.objects}, answers=expect.answers)


def carry_out(cluster: Cluster, old: State, new: State) -> None:
    """Make the requests that lead from one state to the other."""
    for setting in sorted(old.settings - new.settings):
        _set(cluster, setting, is_on=False)
    for setting in sorted(new.settings - old.settings):
        _set(cluster, setting, is_on=True)
    removed = [obj for key, obj in old.objects.items() if key not in new.objects]
    for obj in sorted(removed, key=_turn, reverse=True):
        delete(cluster, obj)
    changed = [obj for key, obj in new.objects.items() if obj != old.objects.get(key)]
    for kind, objects in groupby(sorted(changed, key=_turn), key=lambda obj: obj["kind"]):
        for obj in objects:
            write(cluster, obj)
        if kind in STORAGE_AND_ADMISSION:
            cluster.wait()  # Admission and the volume binder learn of these a moment later.
    if new.answers != old.answers:
        record_answers(cluster, new.answers)


def _turn(obj: Obj) -> int:
    return _KINDS.index(obj["kind"])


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
    if obj["kind"] == "StorageClass":
        return bool(obj["provisioner"] == _KINDS_PROVISIONER)
    return bool(controller_of(obj)) or namespace_of(obj) in SYSTEM_NAMESPACES


def _manifests(objects: Iterable[Obj]) -> dict[str, Obj]:
    return {reference(obj): manifest_of(obj) for obj in objects if not _is_kubernetes_own(obj)}

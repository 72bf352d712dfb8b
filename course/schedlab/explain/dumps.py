"""Explains any cluster from a dump of it. Nothing here starts a cluster or opens a connection."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from schedlab.errors import InputError
from schedlab.explain.explanation import Explanation
from schedlab.explain.stories import Evidence, explain_all, explain_file, explain_named
from schedlab.explain.stories.evidence import STAND_IN, is_stand_in
from schedlab.manifests import Document
from schedlab.manifests.dumps import read_dump
from schedlab.rules.kinds import BY_WORD, is_built_in
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_active,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    template_pod,
    uid_of,
    workload_name,
)
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.rules.workloads import HASH_LABEL
from schedlab.wording import did_you_mean, natural, some

_KINDS = {word: kind.name for word, kind in BY_WORD.items() if kind.name in FIELDS}
# Budgets bear on drains, and not on where a pod fits.
_UNUSED = {"poddisruptionbudgets"}
_ONE_NAMESPACE = (
    "The dump has the pods of only one namespace. Others take room too, so there may be less "
    "than this shows, also for a fix."
)
_EVENTS = "events"
_KEPT = FIELDS | {"Event": _EVENTS}
_POD_OWNERS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job")


def explain_dump(dump: object, target: str | None, namespace: str | None) -> Explanation:
    with _reading():
        evidence = _evidence_in(read_dump(dump))
        if not evidence.snapshot.pods and not evidence.snapshot.workloads:
            raise InputError(
                f"The dump has no pods. Add them: {_fetch_command(_lacking(evidence))}"
            )
        if target is None:
            return _with_advice(explain_all(evidence, namespace), evidence)
        kind, name = _parsed(target)
        namespace = namespace or _namespace_of(name, kind, evidence)
        return _with_advice(explain_named(name, kind, namespace, evidence), evidence)


def explain_file_on_dump(dump: object, documents: list[Document], namespace: str) -> Explanation:
    with _reading():
        evidence = _evidence_in(read_dump(dump))
        objects, is_certain = [one.body for one in documents], not _has_one_namespace(evidence)
        story = explain_file(objects, evidence.snapshot, namespace, is_certain=is_certain)
    note = "No API server has validated the file, and that cluster's webhooks are not known."
    return _with_advice(replace(story, notes=[*story.notes, note]), evidence)


@contextmanager
def _reading() -> Iterator[None]:
    """Turn errors from a dump's malformed objects into an InputError, and pause the GC."""
    # Python would search millions of new dicts for cycles, over and over, and find none.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        field = f" The field {error} is missing." if isinstance(error, KeyError) else ""
        raise InputError(
            f"An object is not as Kubernetes writes it.{field} The dump may have been edited or "
            "cut short. Make it again with kubectl get and -o json or -o yaml."
        ) from error
    finally:
        if was_enabled:
            gc.enable()


def _parsed(target: str) -> tuple[str | None, str]:
    word, _, name = str(target).strip().rpartition("/")
    word = word.lower().partition(".")[0]
    if word and word not in _KINDS:
        raise InputError(f'Cannot explain a "{word}".{did_you_mean(word, _KINDS)}')
    if not name:
        raise InputError('Give a name, such as "bee" or "deployment/web".')
    return _KINDS.get(word), name


def _namespace_of(name: str, kind: str | None, evidence: Evidence) -> str:
    """Return the namespace that holds this name, since a dump has no current namespace."""
    everything = evidence.snapshot.pods + evidence.snapshot.workloads
    found = {
        namespace_of(o) for o in everything if name_of(o) == name and kind in (None, o["kind"])
    }
    if len(found) > 1 and "default" not in found:
        raise InputError(f'There is a "{name}" in {some(sorted(found), 5)}. Give the namespace.')
    return found.pop() if len(found) == 1 else "default"


def _lacking(evidence: Evidence) -> list[str]:
    snapshot = evidence.snapshot
    fields = [field for field in FIELDS.values() if field not in _UNUSED]
    lacking = [field for field in fields if all(map(is_stand_in, getattr(snapshot, field)))]
    return lacking if evidence.events() else [*lacking, _EVENTS]


def _has_one_namespace(evidence: Evidence) -> bool:
    namespaces = set(map(namespace_of, evidence.snapshot.pods))
    return len(namespaces) == 1 and namespaces != {"kube-system"}


def _with_advice(story: Explanation, evidence: Evidence) -> Explanation:
    """Add a note with the command that fetches what the dump lacks, if that could help."""
    lacking = _lacking(evidence)
    if _has_one_namespace(evidence):
        story = replace(story, notes=[*story.notes, _ONE_NAMESPACE], has_dump_gap=True)
        lacking.insert(0, "pods")
    # Any cluster has Namespaces, so a dump without them is not the whole of one.
    if not lacking or not (story.has_dump_gap or "namespaces" in lacking):
        return story
    note = "The dump lacks some kinds that may say more. Fetch them, and pass both files:"
    note += f"\n  {_fetch_command(lacking)}"
    return replace(story, notes=[*story.notes, note])


def _evidence_in(objects: Iterable[Obj]) -> Evidence:
    """Build evidence from a dump. Kinds that scheduling ignores, such as Secrets, go unread."""
    by_field: dict[str, dict[tuple[Any, Any], Obj]] = {field: {} for field in _KEPT.values()}
    for obj in objects:
        if obj["kind"] in _KEPT and is_built_in(obj):
            metadata = obj["metadata"]
            key = metadata.get("namespace"), metadata["name"]
            if "uid" not in metadata:  # Some tools strip it.
                obj = obj | {"metadata": metadata | {"uid": f"{obj['kind']}/{key}"}}
            by_field[_KEPT[obj["kind"]]][key] = obj
    lists: dict[str, Any] = {field: list(found.values()) for field, found in by_field.items()}
    if not lists["nodes"]:
        raise InputError(f"The dump has no Nodes. Add them: {_fetch_command(['nodes'])}")
    lists["nodes"].sort(key=lambda node: natural(name_of(node)))
    events = list(map(_core_event, lists.pop(_EVENTS)))
    snapshot = _with_stand_ins(_with_pins(Snapshot(**lists, is_partial=True)))
    return Evidence(snapshot, events=lambda: events, now=_time_of(snapshot, events))


def _fetch_command(fields: Iterable[str]) -> str:
    return f"kubectl get {','.join(fields)} -A -o json > more.json"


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


def _core_event(event: Obj) -> Obj:
    if "regarding" not in event:
        return event
    return event | {"involvedObject": event["regarding"], "message": event.get("note", "")}


def _time_of(snapshot: Snapshot, events: list[Obj]) -> datetime:
    """Return the latest time in the dump, which is about when the dump was made."""
    times = [event.get("lastTimestamp") or event.get("eventTime") for event in events]
    for node in snapshot.nodes:
        times += [c.get("lastHeartbeatTime") for c in dig(node, "status", "conditions", default=[])]
    latest = max(filter(None, times), default=None)
    return datetime.fromisoformat(latest) if latest else datetime.now(UTC)


def _with_stand_ins(snapshot: Snapshot) -> Snapshot:
    known = set(map(uid_of, snapshot.workloads))
    added: dict[str, list[Obj]] = {kind: [] for kind in (*_POD_OWNERS, "Deployment")}
    # Each Deployment's missing ReplicaSets, as (newest pod, ReplicaSet).
    families: dict[tuple[str, str], list[tuple[Obj, Obj]]] = {}
    for uid, pods in snapshot.census.by_controller.items():
        owner = controller_of(pods[0])
        is_ours = owner.get("apiVersion", "apps/").startswith(("apps/", "batch/"))
        if uid in known or owner["kind"] not in _POD_OWNERS or not is_ours:
            continue
        newest = max(pods, key=_created)
        workload = _stand_in(owner["kind"], owner["name"], uid, newest, sum(map(is_active, pods)))
        added[owner["kind"]].append(workload)
        if owner["kind"] == "ReplicaSet" and workload_name(newest) != owner["name"]:
            key = namespace_of(newest), workload_name(newest)
            families.setdefault(key, []).append((newest, workload))
    deployments = {(namespace_of(one), name_of(one)): one for one in snapshot.deployments}
    for key, family in families.items():
        newest, current = max(family, key=lambda member: _created(member[0]))
        if key not in deployments:
            count = sum(replica_set["spec"]["replicas"] for _, replica_set in family)
            deployments[key] = _stand_in("Deployment", key[1], f"Deployment/{key}", newest, count)
            added["Deployment"].append(deployments[key])
        _adopt(deployments[key], [replica_set for _, replica_set in family], current)
    return snapshot.changed(
        **{FIELDS[kind]: getattr(snapshot, FIELDS[kind]) + more for kind, more in added.items()}
    )


def _created(pod: Obj) -> str:
    return str(dig(pod, "metadata", "creationTimestamp", default=""))


def _stand_in(kind: str, name: str, uid: str, pod: Obj, count: int) -> Obj:
    metadata = {"name": name, "namespace": namespace_of(pod), "uid": uid}
    spec = {field: value for field, value in pod["spec"].items() if field != "nodeName"}
    template = {"metadata": {"labels": labels_of(pod)}, "spec": spec}
    return {
        "kind": kind,
        "metadata": metadata | {"annotations": {STAND_IN: ""}},
        "spec": {"replicas": count, "parallelism": count, "template": template},
    }


def _adopt(deployment: Obj, replica_sets: list[Obj], current: Obj) -> None:
    """Make the Deployment own the ReplicaSets, and give `current` the Deployment's template."""
    owner = {"kind": "Deployment", "name": name_of(deployment), "uid": uid_of(deployment)}
    for replica_set in replica_sets:
        replica_set["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    template = deployment["spec"]["template"]
    labels = {HASH_LABEL: labels_of(current["spec"]["template"])[HASH_LABEL]}
    metadata = dig(template, "metadata", default={}) | {"labels": labels_of(template) | labels}
    current["metadata"]["labels"] = labels
    current["spec"]["template"] = template | {"metadata": metadata}

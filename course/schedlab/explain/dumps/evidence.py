"""From a dump's objects to the evidence that a live cluster would have given."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from schedlab.errors import InputError
from schedlab.explain.dumps.stand_ins import with_stand_ins
from schedlab.explain.stories import Evidence
from schedlab.rules.kinds import is_built_in
from schedlab.rules.objects import Obj, controller_of, dig, name_of, node_of, template_pod, uid_of
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.wording import natural

EVENTS = "events"
_KEPT = FIELDS | {"Event": EVENTS}


def evidence_in(objects: Iterable[Obj]) -> Evidence:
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
        raise InputError(f"The dump has no Nodes. Add them: {fetch_command(['nodes'])}")
    lists["nodes"].sort(key=lambda node: natural(name_of(node)))
    events = list(map(_core_event, lists.pop(EVENTS)))
    snapshot = with_stand_ins(_with_pins(Snapshot(**lists, is_partial=True)))
    return Evidence(snapshot, events=lambda: events, now=_time_of(snapshot, events))


def fetch_command(fields: Iterable[str]) -> str:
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

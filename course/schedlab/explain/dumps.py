"""Explains any cluster from a dump of it. Nothing here starts a cluster or opens a connection."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from schedlab.errors import InputError
from schedlab.explain.caveats import FIELDS_FOR
from schedlab.explain.explanation import Explanation
from schedlab.explain.stand_ins import with_stand_ins
from schedlab.explain.stories import Evidence, explain_all, explain_file, explain_named
from schedlab.explain.stories.evidence import is_stand_in
from schedlab.explain.stories.targets import explainable
from schedlab.manifests import Document
from schedlab.manifests.dumps import Dump
from schedlab.rules.kinds import BY_WORD, is_built_in, split_namespace, split_reference
from schedlab.rules.objects import Obj, dig, name_of, namespace_of
from schedlab.rules.snapshot import FIELDS, USUAL_FIELDS, Snapshot
from schedlab.wording import did_you_mean, natural, some, with_article

_KINDS = {word: kind.name for word, kind in BY_WORD.items() if kind.name in FIELDS}
_ONE_NAMESPACE = (
    "The dump has the pods of only one namespace. Others take room too, so there may be less "
    "than this shows, also for a fix."
)
_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)
_EVENTS = "events"
_KEPT = FIELDS | {"Event": _EVENTS}


def explain_dump(dump: object, target: str | None, namespace: str | None) -> Explanation:
    with reading():
        evidence = _evidence_in(source := Dump(dump))
        if not evidence.snapshot.pods and not evidence.snapshot.workloads:
            raise InputError(f"The dump has no pods. Add them: {fetch_command(_lacking(evidence))}")
        if target is None:
            return _with_advice(explain_all(evidence, namespace), evidence, source)
        target, named = split_namespace(target)  # As the list of what is stuck has it.
        kind, name = _parsed(target)
        namespace = named or namespace or namespace_with(name, kind, evidence.snapshot)
        return _with_advice(explain_named(name, kind, namespace, evidence), evidence, source)


def explain_file_on_dump(dump: object, documents: list[Document], namespace: str) -> Explanation:
    with reading():
        evidence = _evidence_in(source := Dump(dump))
        objects = [one.body for one in documents]
        is_certain = not has_one_namespace(evidence.snapshot)
        story = explain_file(objects, evidence.snapshot, namespace, is_certain=is_certain)
    note = "No API server has validated the file, and that cluster's webhooks are not known."
    return _with_advice(replace(story, notes=[*story.notes, note]), evidence, source)


@contextmanager
def reading() -> Iterator[None]:
    """Turn errors from a dump's malformed objects into an InputError, and pause the GC."""
    # Python would search millions of new dicts for cycles, over and over, and find none.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except _MALFORMED as error:
        field = f" The field {error} is missing." if isinstance(error, KeyError) else ""
        raise InputError(
            f"An object is not as Kubernetes writes it.{field} The dump may have been edited or "
            "cut short. Make it again with kubectl get and -o json or -o yaml."
        ) from error
    finally:
        if was_enabled:
            gc.enable()


def _parsed(target: str) -> tuple[str | None, str]:
    """Return the kind, if the target has one, and the name."""
    word, name = split_reference(target)
    if word and word not in _KINDS:
        what = with_article(f'"{word}"')
        raise InputError(f"Cannot explain {what}.{did_you_mean(word, _KINDS)}")
    if not name:
        raise InputError('Give a name, such as "bee" or "deployment/web".')
    return _KINDS.get(word), name


def namespace_with(name: str, kind: str | None, snapshot: Snapshot) -> str:
    """Return the namespace that holds this name, since a dump has no current namespace."""
    everything = explainable(snapshot)
    found = {
        namespace_of(o) for o in everything if name_of(o) == name and kind in (None, o["kind"])
    }
    if len(found) > 1 and "default" not in found:
        what = with_article(f'"{name}"')
        raise InputError(f"There is {what} in {some(sorted(found), 5)}. Give the namespace.")
    return found.pop() if len(found) == 1 else "default"


def lacking_fields(snapshot: Snapshot) -> list[str]:
    return [field for field in USUAL_FIELDS if all(map(is_stand_in, getattr(snapshot, field)))]


def _lacking(evidence: Evidence) -> list[str]:
    lacking = lacking_fields(evidence.snapshot)
    return lacking if evidence.events() else [*lacking, _EVENTS]


def has_one_namespace(snapshot: Snapshot) -> bool:
    namespaces = set(map(namespace_of, snapshot.pods))
    return len(namespaces) == 1 and namespaces != {"kube-system"}


def _with_advice(story: Explanation, evidence: Evidence, source: Dump) -> Explanation:
    """Say what was skipped, and how to fetch what the dump lacks, if that could help."""
    story = replace(story, notes=story.notes + source.notes)
    lacking = _lacking(evidence)
    if has_one_namespace(evidence.snapshot):
        story = replace(story, notes=[*story.notes, _ONE_NAMESPACE], has_dump_gap=True)
        lacking.insert(0, "pods")
    # Any cluster has Namespaces, so a dump without them is not the whole of one.
    if not (story.has_dump_gap or "namespaces" in lacking):
        lacking = []
    asked = (field for caveat in story.unmodelled for field in FIELDS_FOR.get(caveat, ()))
    lacking += [field for field in asked if not getattr(evidence.snapshot, field)]
    if not lacking:
        return story
    note = "The dump lacks some kinds that may say more. Fetch them, and pass both files:"
    note += f"\n  {fetch_command(lacking)}"
    return replace(story, notes=[*story.notes, note])


def _evidence_in(objects: Iterable[Obj]) -> Evidence:
    snapshot, events = contents(objects)
    snapshot = with_stand_ins(snapshot)
    return Evidence(snapshot, events=lambda: events, now=_time_of(snapshot, events))


def contents(objects: Iterable[Obj]) -> tuple[Snapshot, list[Obj]]:
    """Return a dump's cluster and events. Other kinds, such as Secrets, go unread."""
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
    events = list(map(_core_event, lists.pop(_EVENTS)))
    return Snapshot(**lists, is_partial=True), events


def fetch_command(fields: Iterable[str], file: str = "more.json") -> str:
    return f"kubectl get {','.join(fields)} -A -o json > {file}"


def _core_event(event: Obj) -> Obj:
    if "regarding" not in event:
        return event
    return event | {"involvedObject": event["regarding"], "message": event.get("note", "")}


def _time_of(snapshot: Snapshot, events: list[Obj]) -> datetime:
    """Return the latest time in the dump, which is about when the dump was made."""
    times = [event.get("lastTimestamp") or event.get("eventTime") for event in events]
    for node in snapshot.nodes:
        times += [c.get("lastHeartbeatTime") for c in dig(node, "status", "conditions", default=[])]
    # Rancher's bundles have the word null in place of a missing time.
    latest = max((time for time in times if time and time != "null"), default=None)
    return datetime.fromisoformat(latest) if latest else datetime.now(UTC)

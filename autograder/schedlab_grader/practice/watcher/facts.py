"""The cluster as small facts, each with the words that a cell needs in order to bring it about."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from schedlab.rules.objects import (
    LAST_APPLIED,
    Obj,
    annotations_of,
    controller_of,
    is_active,
    labels_of,
    name_of,
    template_pod,
    uid_of,
    workload_name,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, taints_of
from schedlab.rules.volumes import claim_names
from schedlab_grader.exercises.intent import node_facts, own_taints, written_fields
from schedlab_grader.exercises.intent.as_written import (
    STORAGE_AND_ADMISSION,
    body_of,
    written_objects,
)

# Words of which any one will do. They match in any case, and inside longer words.
Synonyms = tuple[str, ...]

_MAKING = ("run", "apply", "create", "post", "replace")
_REMOVING = ("delete", "drain", "evict", "restart", "replace", "reset", "noexecute")
_NODE_VERBS = {
    "cordon": ("cordon", "drain", "unschedulable"),
    "gpus": ("gpu",),
    "silence": ("silen",),
}
_PHRASE_CHARACTERS = 220


@dataclass(frozen=True)
class Fact:
    """`subject` is the kind and name of an object. With no `part`, the fact is that it exists."""

    subject: tuple[str, str]
    part: str
    value: str
    phrase: str = field(compare=False)
    # Exactly as spelt: what picks the fact out, and what only a cell that adds it must say.
    names: tuple[str, ...] = field(default=(), compare=False)
    values: tuple[str, ...] = field(default=(), compare=False)
    to_add: tuple[Synonyms, ...] = field(default=(), compare=False)
    to_remove: tuple[Synonyms, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class State:
    facts: frozenset[Fact] = frozenset()
    # By subject. The first changes when an object is made anew, the second when it is applied.
    uids: dict[tuple[str, str], str] = field(default_factory=dict)
    manifests: dict[tuple[str, str], str] = field(default_factory=dict)


def state_of(now: Snapshot, scene: Snapshot, answers: Mapping[str, Any]) -> State:
    made = {_subject(obj): obj for obj in written_objects(now, scene)}
    facts = [
        *(fact for node in now.nodes for fact in _of_node(node)),
        *(fact for obj in made.values() for fact in _of_object(obj)),
        *_of_first_pods(now, scene),
        *(_of_answer(key, value) for key, value in answers.items()),
    ]
    return State(
        frozenset(facts),
        {subject: uid_of(obj) for subject, obj in made.items()},
        {subject: annotations_of(obj).get(LAST_APPLIED, "") for subject, obj in made.items()},
    )


def _subject(obj: Obj) -> tuple[str, str]:
    return obj["kind"], name_of(obj)


def _of_node(node: Obj) -> Iterator[Fact]:
    name = name_of(node)

    def fact(part: str, text: str, verbs: Synonyms, key: str = "", *values: str) -> Fact:
        names = (name, key) if key else (name,)
        return Fact(
            _subject(node), part, text, f"{text} on {name}", names, values, (verbs,), (verbs,)
        )

    for taint in taints_of(node):
        if (text := format_taint(taint)) in own_taints(node):
            values = (taint.get("value", ""), taint["effect"])
            yield fact("taints", f"the taint {text}", ("taint",), taint["key"], *values)
    for key, value in labels_of(node).items():
        yield fact("labels", f"the label {key}={value}", ("label",), key, value)
    for aspect, verbs in _NODE_VERBS.items():
        yield from (fact(aspect, text, verbs) for text in node_facts(node, [aspect]))


def _of_object(obj: Obj) -> Iterator[Fact]:
    kind, name = subject = _subject(obj)
    whole = f"the {kind} {name}"
    yield Fact(subject, "", "", whole, (name,), to_add=(_MAKING,), to_remove=(_REMOVING,))
    for part, content in _fields(obj).items():
        for item in _items(content):
            text = json.dumps(item, sort_keys=True, ensure_ascii=False)
            shown = text if len(text) < _PHRASE_CHARACTERS else f"{text[:_PHRASE_CHARACTERS]}..."
            words = (part.lower().removesuffix("s"), *(("scale",) if part == "replicas" else ()))
            phrase = f"{part} {shown} in {whole}"
            yield Fact(
                subject, part, text, phrase, (name,), tuple(_leaves(item)), (words,), (words,)
            )


def _fields(obj: Obj) -> Obj:
    if obj["kind"] == "Namespace":
        return {"labels": labels_of(obj)}
    if obj["kind"] == "PriorityClass":
        return {key: obj.get(key) for key in ("value", "globalDefault", "preemptionPolicy")}
    if obj["kind"] == "PodDisruptionBudget":
        return dict(obj["spec"])
    if obj["kind"] in STORAGE_AND_ADMISSION:
        return body_of(obj) | {"labels": labels_of(obj)}
    return written_fields(obj) | {"volumes": claim_names(template_pod(obj))}


def _items(content: object) -> list[object]:
    """A patch can add one entry to a list or a map, and leave the others."""
    if isinstance(content, dict):
        return [{key: value} for key, value in content.items()]
    if isinstance(content, list):
        return [item for item in content if item]
    return [] if content is None else [content]


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        # A field's name has another spelling in Python, but a label's key does not.
        yield from (key for key in value if key.islower() and isinstance(value[key], str))
        yield from _leaves(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _of_first_pods(now: Snapshot, scene: Snapshot) -> Iterator[Fact]:
    """To delete a workload's pod changes no spec, but its replacement may land elsewhere."""
    first = set(map(uid_of, scene.pods))
    for pod in filter(is_active, now.pods):
        if uid_of(pod) in first and (owner := controller_of(pod)):
            kind = "Deployment" if workload_name(pod) != owner["name"] else owner["kind"]
            subject, phrase = (kind, workload_name(pod)), f"the Pod {name_of(pod)}"
            yield Fact(subject, "pods", uid_of(pod), phrase, to_remove=(_REMOVING,))


def _of_answer(key: str, value: object) -> Fact:
    text, values = json.dumps(value, ensure_ascii=False), tuple(_leaves(value))
    phrase = f"the answer {key}={text[:_PHRASE_CHARACTERS]}"
    return Fact(("answer", key), "value", text, phrase, (key,), values, (("answer",),))

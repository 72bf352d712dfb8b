"""What people have asked of a cluster, apart from what Kubernetes did about it.

Checks, the mutants and the warnings in a student's notebook all compare clusters through this.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from schedlab.explain.as_written import is_generated, manifest_of, stale_claim_uids
from schedlab.kube.reset.drift import has_users_writes, is_automatic
from schedlab.rules.layout import GPU, SILENT
from schedlab.rules.objects import (
    LAST_APPLIED,
    Obj,
    annotations_of,
    dig,
    is_cordoned,
    is_terminating,
    labels_of,
    managers_of,
    name_of,
    namespace_of,
    uid_of,
)
from schedlab.rules.requests import is_extended
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, taints_of, without_automatic
from schedlab_grader.exercises.answers import answers_in, holds_answers


class Key(NamedTuple):
    """One object. An object that has no namespace counts as being in `default`."""

    kind: str
    name: str
    namespace: str = "default"

    @classmethod
    def of(cls, obj: Obj) -> "Key":
        return cls(obj["kind"], name_of(obj), namespace_of(obj))

    @property
    def reference(self) -> str:
        elsewhere = "" if self.namespace == "default" else f" in {self.namespace}"
        return f"{self.kind.lower()}/{self.name}{elsewhere}"

    def __str__(self) -> str:
        elsewhere = "" if self.namespace == "default" else f" in the namespace {self.namespace}"
        return f"the {self.kind} {self.name}{elsewhere}"


class Setting(NamedTuple):
    """One thing that a node was given. `kind` is a key of `_PHRASES`, `text` as kubectl has it."""

    node: str
    kind: str
    text: str = ""

    @property
    def phrase(self) -> str:
        return _PHRASES[self.kind].format(self.text)

    def __str__(self) -> str:
        return f"{self.phrase} on {self.node}"


class Answer(NamedTuple):
    """One of the names that were given to `lab.answer`."""

    name: str

    def __str__(self) -> str:
        return f"the answer for {self.name}"


Item = Key | Setting | Answer
_PHRASES = {
    "taint": "the taint {}",
    "label": "the label {}",
    "cordon": "a cordon",
    "gpus": f"{{}} {GPU}",
    "resource": "{}",
    "silence": "a silenced kubelet",
}


class Change(StrEnum):
    ADDED = "added"
    EDITED = "changed"
    REPLACED = "deleted and made again"
    DELETED = "deleted"


class Stamp(NamedTuple):
    """What a stored object shows of its past, and its manifest does not."""

    uid: str
    # This rises even when an edit is taken back.
    generation: int | None
    is_terminating: bool
    # For a volume, the uid of its claim.
    holder: str | None
    last_applied: str
    is_kubernetes_own: bool


@dataclass(frozen=True)
class Intent:
    """Two intents are equal if they ask for the same, on one cluster or on two."""

    settings: frozenset[Setting] = frozenset()
    objects: Mapping[Key, Obj] = field(default_factory=dict)
    answers: Mapping[str, Any] = field(default_factory=dict)
    stamps: Mapping[Key, Stamp] = field(default_factory=dict, compare=False)


def intent_of(now: Snapshot, scene: Snapshot | None = None, also: Collection[Key] = ()) -> Intent:
    """Read the cluster. What a controller made is left out, unless `also` names it.

    With `scene`, a volume has not changed merely because its claim was deleted since then.
    """
    stale = stale_claim_uids(scene or now)
    stored = {
        Key.of(obj): obj
        for obj in now.objects
        if Key.of(obj) in also or not (is_generated(obj) or is_automatic(obj) or holds_answers(obj))
    }
    return Intent(
        frozenset(setting for node in now.nodes for setting in settings_of(node)),
        {key: manifest_of(obj, now.runtimeclasses, stale) for key, obj in stored.items()},
        answers_in(next(filter(holds_answers, now.others), None)),
        {key: _stamp(obj) for key, obj in stored.items()},
    )


def differences(before: Intent, after: Intent) -> dict[Item, Change]:
    """Compare two readings of one cluster."""
    found: dict[Item, Change] = {
        setting: Change.ADDED if setting in after.settings else Change.DELETED
        for setting in sorted(before.settings ^ after.settings)
    }
    for key in {**before.objects, **after.objects}:
        if change := _change(key, before, after):
            found[key] = change
    for name in {**before.answers, **after.answers}:
        if name not in after.answers:
            found[Answer(name)] = Change.DELETED
        elif name not in before.answers or before.answers[name] != after.answers[name]:
            found[Answer(name)] = Change.ADDED
    return found


def is_for_good(key: Key, before: Intent, after: Intent) -> bool:
    """Whether an object will count as changed, whatever is done to it from now on."""
    had, has = before.stamps.get(key), after.stamps.get(key)
    if had is None:
        return False
    if has is None or has.is_terminating or had.uid != has.uid:
        return True
    return had.generation != has.generation


def _change(key: Key, before: Intent, after: Intent) -> Change | None:
    had, has = before.stamps.get(key), after.stamps.get(key)
    if has is None or (had and has.is_terminating and not had.is_terminating):
        return Change.DELETED
    if had and had.uid != has.uid:
        return Change.REPLACED
    if has.is_kubernetes_own:
        return None
    if had is None:
        return Change.ADDED
    is_same = before.objects[key] == after.objects[key] and had.generation == has.generation
    return None if is_same and had.holder in (None, has.holder) else Change.EDITED


def _stamp(obj: Obj) -> Stamp:
    return Stamp(
        uid_of(obj),
        # A pod's rises when it is bound, too.
        None if obj["kind"] == "Pod" else dig(obj, "metadata", "generation"),
        is_terminating(obj),
        dig(obj, "spec", "claimRef", "uid"),
        annotations_of(obj).get(LAST_APPLIED, ""),
        bool(managers_of(obj)) and not has_users_writes(obj),
    )


def settings_of(node: Obj) -> Iterator[Setting]:
    """Yield all that the node was given, without the taints that Kubernetes sets by itself."""
    name = name_of(node)
    for taint in without_automatic(taints_of(node)):
        yield Setting(name, "taint", format_taint(taint))
    yield from (Setting(name, "label", f"{k}={v}") for k, v in labels_of(node).items())
    if is_cordoned(node):
        yield Setting(name, "cordon")
    if gpus := dig(node, "status", "capacity", GPU):
        yield Setting(name, "gpus", gpus)
    for resource, count in dig(node, "status", "capacity", default={}).items():
        if is_extended(resource) and resource != GPU:
            yield Setting(name, "resource", f"{count} {resource}")
    if SILENT in annotations_of(node):
        yield Setting(name, "silence")

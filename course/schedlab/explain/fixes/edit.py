"""Edits to a pod's spec or to a node, and the changes between two specs.

In a dict of changes, each field replaces the old one, containers and volumes go by name, and None
removes a field. What Kubernetes filled in is left out.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from schedlab.explain.admission import DEFAULT_TOLERATIONS
from schedlab.explain.admission.defaults import CONTAINER_FIELDS
from schedlab.explain.daemons import DAEMON_TOLERATIONS
from schedlab.explain.phrases import kubectl
from schedlab.rules.objects import Obj, dig

_BY_NAME = (*CONTAINER_FIELDS, "volumes")


class Cost(IntEnum):
    """How much of the author's intent a step gives up."""

    SLIP = 1
    ADDITION = 2
    COMPROMISE = 4
    SURRENDER = 6


@dataclass(frozen=True)
class Edit:
    cost: float
    summary: str
    # New values for fields of the pod's spec. None removes a field.
    spec: Obj = field(default_factory=dict)
    # The node as it would be, where the step is a command and not a change to the pod.
    node: Obj | None = None
    # New values for fields of a Deployment's own spec.
    workload: Obj = field(default_factory=dict)
    # What the edit gives up, as a sentence.
    gives_up: str = ""
    # kubectl's arguments, where the edit changes a node.
    command: tuple[str, ...] = ()
    # The resource whose request the edit lowers.
    lowers: str = ""


def node_edit(cost: float, node: Obj, *command: str, gives_up: str = "") -> Edit:
    """Return the edit that runs kubectl with these arguments, and leaves the node as `node`."""
    return Edit(cost, f"Run: {kubectl(*command)}", node=node, gives_up=gives_up, command=command)


def replaced(items: list[Obj], old: Obj, *new: Obj) -> list[Obj]:
    """Return a copy of the list with `new` in the place of `old`."""
    index = items.index(old)
    return [*items[:index], *new, *items[index + 1 :]]


def with_changes(spec: Obj, changes: Obj) -> Obj:
    merged = spec | changes
    for part in changes.keys() & _BY_NAME:
        by_name = {change["name"]: change for change in changes[part]}
        merged[part] = [
            item | by_name.get(item["name"], {}) for item in spec.get(part) or []
        ] or None
    if "affinity" in changes:
        merged["affinity"] = present((spec.get("affinity") or {}) | changes["affinity"]) or None
    if merged.get("tolerations") == []:
        merged["tolerations"] = None
    return present(merged)


def present(obj: Obj) -> Obj:
    return {part: value for part, value in obj.items() if value is not None}


def changes_between(old: Obj, new: Obj) -> Obj:
    changes = _changed_fields(old, new)
    for part in changes.keys() & _BY_NAME:
        changes[part] = [
            {"name": after["name"], **_changed_fields(before, after)}
            for before, after in zip(old[part], new[part], strict=True)
            if before != after
        ]
    if "affinity" in changes:
        changes["affinity"] = _changed_fields(old.get("affinity") or {}, new.get("affinity") or {})
    if "tolerations" in changes:
        added = DEFAULT_TOLERATIONS + DAEMON_TOLERATIONS
        changes["tolerations"] = [t for t in changes["tolerations"] or [] if t not in added]
    return {part: without_key_expressions(value) for part, value in changes.items()}


def _changed_fields(old: Obj, new: Obj) -> Obj:
    return {part: new.get(part) for part in old | new if old.get(part) != new.get(part)}


def without_key_expressions(value: Any) -> Any:
    """Copy the value without the expressions that the API server made from label keys.

    The API server refuses a manifest that has both the keys and those expressions.
    """
    if isinstance(value, list):
        return [without_key_expressions(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {part: without_key_expressions(child) for part, child in value.items()}
    keys = [*(copy.get("matchLabelKeys") or []), *(copy.get("mismatchLabelKeys") or [])]
    if keys and (selector := copy.get("labelSelector")):
        expressions = selector.pop("matchExpressions", None) or []
        if own := [expression for expression in expressions if expression["key"] not in keys]:
            selector["matchExpressions"] = own
    return copy


def as_patch(old: Obj, changes: Obj) -> tuple[Obj, list[str]]:
    """Return the changes as a patch, with a null for each inner field that goes.

    Also return the fields that must be replaced whole, since a null would not do there.
    """
    patch, whole = dict(changes), []
    if changes.get("affinity"):
        rules = changes["affinity"].items()
        patch["affinity"] = {k: new and _nulls(old["affinity"][k], new) for k, new in rules}
    for part, key in (("topologySpreadConstraints", "topologyKey"), ("ports", "containerPort")):
        if changes.get(part):
            pairs = list(zip(old[part], changes[part], strict=True))
            patch[part] = [_nulls(before, after) for before, after in pairs]
            whole += [part] if any(a.get(key) != b.get(key) for a, b in pairs) else []
    for part in changes.keys() & CONTAINER_FIELDS:
        before = {container["name"]: container for container in old[part]}
        inner = [as_patch(before[change["name"]], change) for change in changes[part]]
        patch[part] = [change for change, _ in inner]
        whole += [name for _, names in inner for name in names]
    selector = changes.get("nodeSelector")
    if selector and (old.get("nodeSelector") or {}).keys() - selector.keys():
        whole.append("nodeSelector")
    for kind, amounts in (changes.get("resources") or {}).items():
        old_amounts = dig(old, "resources", kind, default={})
        if isinstance(amounts, dict) and old_amounts.keys() - amounts.keys():
            whole.append("resources")
    return patch, list(dict.fromkeys(whole))


def _nulls(old: Obj, new: Obj) -> Obj:
    return new | {part: None for part in old if part not in new}

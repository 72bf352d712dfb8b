"""The difference between two pod specs: only what changes, and none of what Kubernetes filled in.

Each field replaces the old one, containers and volumes go by name, and None removes a field.
"""

from typing import Any

from schedlab.explain.admission import DEFAULT_TOLERATIONS
from schedlab.explain.admission.defaults import CONTAINER_FIELDS
from schedlab.explain.daemons import DAEMON_TOLERATIONS
from schedlab.rules.objects import Obj, dig

_BY_NAME = (*CONTAINER_FIELDS, "volumes")


def with_changes(spec: Obj, changes: Obj) -> Obj:
    merged = spec | changes
    for field in changes.keys() & _BY_NAME:
        by_name = {change["name"]: change for change in changes[field]}
        merged[field] = [
            item | by_name.get(item["name"], {}) for item in spec.get(field) or []
        ] or None
    if "affinity" in changes:
        merged["affinity"] = _present((spec.get("affinity") or {}) | changes["affinity"]) or None
    if merged.get("tolerations") == []:
        merged["tolerations"] = None
    return _present(merged)


def _present(obj: Obj) -> Obj:
    return {field: value for field, value in obj.items() if value is not None}


def changes_between(old: Obj, new: Obj) -> Obj:
    changes = _changed_fields(old, new)
    for field in changes.keys() & _BY_NAME:
        changes[field] = [
            {"name": after["name"], **_changed_fields(before, after)}
            for before, after in zip(old[field], new[field], strict=True)
            if before != after
        ]
    if "affinity" in changes:
        changes["affinity"] = _changed_fields(old["affinity"], new.get("affinity") or {})
    if "tolerations" in changes:
        added = DEFAULT_TOLERATIONS + DAEMON_TOLERATIONS
        changes["tolerations"] = [t for t in changes["tolerations"] or [] if t not in added]
    return {field: _as_written(value) for field, value in changes.items()}


def _changed_fields(old: Obj, new: Obj) -> Obj:
    return {field: new.get(field) for field in old | new if old.get(field) != new.get(field)}


def _as_written(value: Any) -> Any:
    """Copy the value without the expressions that the API server made from label keys.

    The API server refuses a manifest that has both the keys and those expressions.
    """
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {field: _as_written(child) for field, child in value.items()}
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
    for field, key in (("topologySpreadConstraints", "topologyKey"), ("ports", "containerPort")):
        if changes.get(field):
            pairs = list(zip(old[field], changes[field], strict=True))
            patch[field] = [_nulls(before, after) for before, after in pairs]
            whole += [field] if any(a.get(key) != b.get(key) for a, b in pairs) else []
    for field in changes.keys() & CONTAINER_FIELDS:
        before = {container["name"]: container for container in old[field]}
        inner = [as_patch(before[change["name"]], change) for change in changes[field]]
        patch[field] = [change for change, _ in inner]
        whole += [name for _, names in inner for name in names]
    if (
        changes.get("nodeSelector")
        and (old.get("nodeSelector") or {}).keys() - changes["nodeSelector"].keys()
    ):
        whole.append("nodeSelector")
    for kind, amounts in (changes.get("resources") or {}).items():
        if (
            isinstance(amounts, dict)
            and dig(old, "resources", kind, default={}).keys() - amounts.keys()
        ):
            whole.append("resources")
    return patch, list(dict.fromkeys(whole))


def _nulls(old: Obj, new: Obj) -> Obj:
    return new | {field: None for field in old if field not in new}

"""A fix as YAML: only the fields that change, and none of what Kubernetes filled in."""

from typing import Any

from schedlab.explain.admission import DEFAULT_TOLERATIONS
from schedlab.explain.daemons import DAEMON_TOLERATIONS
from schedlab.explain.fixes.room import CONTAINER_FIELDS
from schedlab.explain.fixes.search import Fix
from schedlab.rules.objects import Obj, is_finished
from schedlab.wording import listed_nodes


def fix_yaml(pod: Obj, fix: Fix, *, workload: str = "", is_live: bool = False) -> str:
    """The steps as comments, then the new values. `workload` names the template's owner."""
    # Only here, so that checks which need just verdicts start without PyYAML.
    from schedlab.manifests.scalars import to_yaml

    comments = [edit.summary for edit in fix.edits]
    comments.append(f"Then the pod fits {listed_nodes(fix.nodes)}.")
    changes = _changes(pod["spec"], fix.pod["spec"])
    body: Obj = {"spec": changes}
    if changes and workload:
        comments.append(f"Make the change in {workload}.")
        body = {"spec": {"template": body}}
    elif is_live and not workload and (is_finished(pod) or changes.keys() - {"schedulingGates"}):
        comments.append("Delete the pod and create it again.")
    # A comment ends at a line break, and a summary may quote what a student wrote.
    text = "".join(f"# {' '.join(comment.split())}\n" for comment in comments)
    return text + to_yaml(body) if changes else text


def _changes(old: Obj, new: Obj) -> Obj:
    changes = _changed_fields(old, new)
    for field in changes.keys() & CONTAINER_FIELDS:
        changes[field] = [
            {"name": after["name"], **_changed_fields(before, after)}
            for before, after in zip(old[field], new[field], strict=True)
            if before != after
        ]
    if "affinity" in changes:
        changes["affinity"] = _changed_fields(old["affinity"], new["affinity"])
    if "tolerations" in changes:
        added = DEFAULT_TOLERATIONS + DAEMON_TOLERATIONS
        changes["tolerations"] = [t for t in changes["tolerations"] if t not in added]
    return {field: _as_written(value) for field, value in changes.items()}


def _changed_fields(old: Obj, new: Obj) -> Obj:
    return {field: new.get(field) for field in old | new if old.get(field) != new.get(field)}


def _as_written(value: Any) -> Any:
    """A copy without the expressions that the API server made from label keys.

    It refuses a manifest that has both.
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

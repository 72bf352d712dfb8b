"""What the API server adds to a pod, for manifests and templates that it has not seen."""

from schedlab.rules.objects import Obj, dig, labels_of, uid_of
from schedlab.rules.taints import AUTOMATIC_PREFIX, tolerations_of

DEFAULT_TOLERATIONS = [
    {
        "key": f"{AUTOMATIC_PREFIX}{trouble}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for trouble in ("not-ready", "unreachable")
]


def with_spec(pod: Obj, **fields: object) -> Obj:
    """A shallow copy of the pod with these fields of its spec replaced."""
    return pod | {"spec": dig(pod, "spec", default={}) | fields}


def with_default_tolerations(pod: Obj) -> Obj:
    if uid_of(pod):
        return pod
    own = tolerations_of(pod)
    covered = {t.get("key") or "" for t in own if (t.get("effect") or "NoExecute") == "NoExecute"}
    added = [default for default in DEFAULT_TOLERATIONS if not covered & {default["key"], ""}]
    return with_spec(pod, tolerations=own + added)


def selector_of(rule: Obj, pod: Obj) -> Obj | None:
    """The selector of an affinity term or spread constraint, with its label keys merged in."""
    selector: Obj | None = rule.get("labelSelector")
    if selector is None or not (rule.get("matchLabelKeys") or rule.get("mismatchLabelKeys")):
        return selector
    labels, expressions = labels_of(pod), selector.get("matchExpressions") or []
    # A live pod has them already, with the values that its labels had when it was made.
    merged = {expression["key"] for expression in expressions} if uid_of(pod) else set()
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in rule.get(field) or []
        if key in labels and key not in merged
    ]
    return selector | {"matchExpressions": expressions + added}

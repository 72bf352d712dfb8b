"""Label selectors, node selectors and required node affinity."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, product

from schedlab.rules.objects import Obj, dig, labels_of, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def as_integer(text: str) -> int | None:
    """The number that Go reads from `text`: 64 bits, ASCII digits and an optional sign."""
    if not re.fullmatch(r"[+-]?[0-9]{1,63}", text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None


def expression_holds(expression: Obj, labels: Mapping[str, str]) -> bool:
    value = labels.get(expression["key"])
    values = expression.get("values") or []
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator if value is not None and len(values) == 1:
            found, bound = as_integer(value), as_integer(values[0])
            if found is None or bound is None:
                return False
            return found > bound if operator == "Gt" else found < bound
    return False


def selects(selector: Obj | None, labels: Mapping[str, str]) -> bool:
    """Whether a label selector picks the labels. An empty one picks all, a missing one none."""
    if selector is None:
        return False
    return has_labels(labels, selector.get("matchLabels") or {}) and all(
        expression_holds(expression, labels)
        for expression in selector.get("matchExpressions") or []
    )


def selector_cases(*selectors: Obj) -> Iterator[dict[str, str]]:
    """Each set of labels that these label selectors could tell apart. There can be very many."""
    values: dict[str, list[str]] = {}
    for selector in selectors:
        for key, value in selector.get("matchLabels", {}).items():
            values.setdefault(key, []).append(value)
        for one in selector.get("matchExpressions", []):
            values.setdefault(one["key"], []).extend(one.get("values", []))
    choices = [
        [None, *dict.fromkeys(known), "not-" + max(known, key=len) if known else "any"]
        for known in values.values()
    ]
    for case in product(*choices):
        yield {key: value for key, value in zip(values, case, strict=True) if value is not None}


def label_choices(selector: Obj) -> list[list[tuple[str, str]]]:
    """Return lists of labels. Whatever the selector picks has one label from each list."""
    return [[label] for label in (selector.get("matchLabels") or {}).items()] + [
        [(expression["key"], value) for value in dict.fromkeys(expression["values"])]
        for expression in selector.get("matchExpressions") or []
        if expression["operator"] == "In"
    ]


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in wanted.items())


def selector_fault(given: Obj | None, wanted: Obj, verb: str) -> str:
    """Describe a pod on which two label selectors disagree, such as "it would also `verb` ..."."""
    if given is None:
        return "it has no selector"
    cases = list(islice(selector_cases(wanted, given), 1000))
    for labels in cases:
        if selects(given, labels) != selects(wanted, labels):
            fault = f"also {verb}" if selects(given, labels) else "miss"
            text = ",".join(f"{key}={value}" for key, value in labels.items())
            return f"it would {fault} a pod with " + (f"only {text}" if labels else "no labels")
    return "" if len(cases) < 1000 else "its selector is too long to check"


def term_holds(term: Obj, node: Obj) -> bool:
    """Whether the node passes every part of a node selector term. An empty term passes none."""
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    return (
        bool(expressions or fields)
        and all(expression_holds(expression, labels_of(node)) for expression in expressions)
        and all(expression_holds(field, {"metadata.name": name_of(node)}) for field in fields)
    )


def required_terms(pod: Obj) -> list[Obj] | None:
    """The terms of the pod's required node affinity, or None where it has none."""
    required = dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED)
    return None if required is None else list(required.get("nodeSelectorTerms") or [])


def node_is_selected(pod: Obj, node: Obj) -> bool:
    """Whether the node passes both the pod's `nodeSelector` and its required node affinity."""
    if not has_labels(labels_of(node), dig(pod, "spec", "nodeSelector", default={})):
        return False
    return node_passes(dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED), node)


def node_passes(selector: Obj | None, node: Obj) -> bool:
    """Whether the node passes some term of a node selector. Every node passes a missing one."""
    terms = dig(selector, "nodeSelectorTerms", default=[])
    return selector is None or any(term_holds(term, node) for term in terms)

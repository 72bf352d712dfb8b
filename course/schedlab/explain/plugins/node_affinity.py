"""`nodeSelector`, and the required terms of node affinity."""

from collections.abc import Iterator
from dataclasses import replace

from schedlab.explain.admission.defaults import runtime_class_of
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Reason
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, controller_of, dig, is_pinned, labels_of, name_of
from schedlab.rules.selectors import (
    PREFERRED,
    as_integer,
    expression_holds,
    required_terms,
    term_holds,
)
from schedlab.wording import closest, did_you_mean, is_slip, listed, quoted

PLUGIN = "NodeAffinity"
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"


def prefilter(attempt: SchedulingAttempt) -> NodeFilter:
    """Where every term names nodes, the scheduler drops the others before any filter runs."""
    names = _named_nodes(attempt.pod)
    if names is None:
        return lambda node: iter([])
    if not names:
        message = "Is ruled out: your node affinity asks one node to have two names."
        reason = Reason(PLUGIN, message, "pod affinity terms conflict")
    else:
        message = f"Is not {quoted(sorted(names))}, which your node affinity asks for by name."
        if controller_of(attempt.pod).get("kind") == "DaemonSet":
            message = f"Is not {listed(names)}, the node that the DaemonSet made this pod for."
        if not names & (known := attempt.snapshot.nodes_by_name).keys():
            message += f" No node has that name.{did_you_mean(min(names), known)}"
        reason = Reason(PLUGIN, message, f"node(s) didn't satisfy plugin(s) [{PLUGIN}]")
    return lambda node: iter([] if name_of(node) in names else [reason])


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    names = _named_nodes(attempt.pod)

    def judge(node: Obj) -> Iterator[Reason]:
        yield from _selector_reasons(node, attempt)
        if names is None or name_of(node) in names:
            yield from _affinity_reasons(node, attempt)

    return judge


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    """The same rules with no prefilter, as a kubelet and the DaemonSet controller apply them."""

    def judge(node: Obj) -> Iterator[Reason]:
        yield from _selector_reasons(node, attempt)
        yield from _affinity_reasons(node, attempt)

    return judge


def has_unreadable_preference(pod: Obj) -> bool:
    """The API server accepts a preferred `Gt "7.5"`. The scheduler then fails when it scores."""
    return any(
        as_integer(value) is None
        for term in dig(pod, "spec", "affinity", "nodeAffinity", PREFERRED, default=[])
        for expression in dig(term, "preference", "matchExpressions", default=[])
        if expression["operator"] in ("Gt", "Lt")
        for value in expression.get("values") or []
    )


def _named_nodes(pod: Obj) -> set[str] | None:
    terms = required_terms(pod)
    if not terms or is_pinned(pod):
        return None
    names: set[str] = set()
    for term in terms:
        named = [set(f["values"]) for f in term.get("matchFields") or [] if f["operator"] == "In"]
        if not named:
            return None
        names |= set.intersection(*named)
    return names


def _selector_reasons(node: Obj, attempt: SchedulingAttempt) -> Iterator[Reason]:
    labels = labels_of(node)
    for key, value in dig(attempt.pod, "spec", "nodeSelector", default={}).items():
        if labels.get(key) != value:
            expression = {"key": key, "operator": "In", "values": [value]}
            rule = "your nodeSelector"
            runtime = attempt.once(
                "runtime", lambda: runtime_class_of(attempt.pod, attempt.snapshot)
            )
            if dig(runtime, "scheduling", "nodeSelector", key) == value:
                rule = f"the RuntimeClass {name_of(runtime)}"
            elif attempt.snapshot.is_partial and not runtime and (name := _runtime_name(attempt)):
                rule = f"your nodeSelector or the RuntimeClass {name}"
            yield Reason(PLUGIN, _mismatch(expression, node, attempt, rule), _MISMATCH)


def _runtime_name(attempt: SchedulingAttempt) -> str:
    return str(dig(attempt.pod, "spec", "runtimeClassName", default=""))


def _affinity_reasons(node: Obj, attempt: SchedulingAttempt) -> Iterator[Reason]:
    terms = required_terms(attempt.pod)
    if terms is None or any(term_holds(term, node) for term in terms):
        return
    if not terms:
        yield Reason(PLUGIN, "Is ruled out: your node affinity has no terms.", _MISMATCH)
    for number, term in enumerate(terms, 1):
        rule = "your node affinity" if len(terms) == 1 else f"your node affinity's term {number}"
        reasons = [Reason(PLUGIN, text, _MISMATCH) for text in _faults(term, node, attempt, rule)]
        if key := _contradicted_key(term):
            hint = f"One term asks for two values of {key}, and all parts of a term must hold."
            reasons[-1] = replace(reasons[-1], message=f"{reasons[-1].message} {hint}")
        yield from reasons


def _faults(term: Obj, node: Obj, attempt: SchedulingAttempt, rule: str) -> Iterator[str]:
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    if not expressions and not fields:
        yield f"Is ruled out: {rule} is empty, and an empty term matches no node."
    for expression in expressions:
        if not expression_holds(expression, labels_of(node)):
            yield _mismatch(expression, node, attempt, rule)
    for field in fields:
        if not expression_holds(field, {"metadata.name": name_of(node)}):
            names = quoted(field["values"])
            if field["operator"] == "In":
                yield f"Is not {names}, which {rule} asks for by name."
            else:
                yield f"Is {names}, which {rule} rules out by name."


def _contradicted_key(term: Obj) -> str | None:
    allowed: dict[str, set[str]] = {}
    for expression in term.get("matchExpressions") or []:
        if expression["operator"] == "In":
            key, values = expression["key"], set(expression.get("values") or [])
            allowed[key] = allowed.get(key, values) & values
    return next((key for key, values in allowed.items() if not values), None)


def _mismatch(expression: Obj, node: Obj, attempt: SchedulingAttempt, rule: str) -> str:
    key, operator = expression["key"], expression["operator"]
    values = [str(value) for value in expression.get("values") or []]
    value = labels_of(node).get(key)
    has = f"Has the label {key}={value}" if value else f"Has the label {key} with an empty value"
    if operator in ("NotIn", "DoesNotExist"):
        return f"{has}, which {rule} rules out with {operator}."
    if operator in ("Gt", "Lt") and not (len(values) == 1 and as_integer(values[0]) is not None):
        return (
            f"Is ruled out: {rule} says {key} {operator} {quoted(values)}. "
            f"{operator} compares whole numbers only, so this matches no node."
        )
    wanted = {
        "In": quoted(values),
        "Gt": f"more than {listed(values)}",
        "Lt": f"less than {listed(values)}",
    }.get(operator, "it")
    if value is None:
        if operator == "In":
            wanted = listed((f"{key}={value}" for value in values), "or")
        return f"Has no label {key}, but {rule} asks for {wanted}.{_key_hint(key, attempt)}"
    hint = ""
    if operator == "In":
        hint = _value_hint(key, value, values, attempt)
    elif as_integer(value) is None:
        hint = f' {operator} compares whole numbers only, and "{value}" is not one.'
    elif as_integer(value) == as_integer(values[0]):
        hint = f" An equal number does not pass {operator}."
    return f"{has}, but {rule} asks for {wanted}.{hint}"


def _key_hint(key: str, attempt: SchedulingAttempt) -> str:
    if key in attempt.label_values:
        return ""
    if any(taint["key"] == key for taint in attempt.taints):
        return f" No node has that label. There is a taint {key}, but a taint is not a label."
    return missing_key_hint(key, attempt)


def missing_key_hint(key: str, attempt: SchedulingAttempt) -> str:
    """Sentences, with a leading space, for a label key that no node has. Otherwise nothing."""
    if key in attempt.label_values:
        return ""
    match = attempt.once(("key", key), lambda: nearest_key(key, sorted(attempt.label_values)))
    return " No node has that label." + (f' Did you mean "{match}"?' if match else "")


def nearest_key(key: str, keys: list[str]) -> str | None:
    """Compares the part after the slash, or any two `kubernetes.io/` keys would look alike."""
    short = closest(key.rpartition("/")[2], [other.rpartition("/")[2] for other in keys])
    alike = [other for other in keys if other.rpartition("/")[2] == short]
    return closest(key, alike) or next(iter(alike), None)


def likely_values(key: str, wanted: str, in_use: set[str]) -> list[str]:
    """Those that `wanted` could be a misspelling of. arm64 is none of amd64, nor 1b of 1a."""
    is_standard = "kubernetes.io/" in key and key != HOSTNAME
    return sorted(value for value in in_use if not is_standard or is_slip(wanted, value))


def _value_hint(key: str, value: str, wanted: list[str], attempt: SchedulingAttempt) -> str:
    if not value:
        return f" An empty value is not {quoted(wanted)}."
    in_use = attempt.label_values[key]
    if not in_use.isdisjoint(wanted):
        return ""
    if any(value.lower() == other.lower() for other in wanted):
        return " Capitals count."
    suggestions = (did_you_mean(other, likely_values(key, other, in_use)) for other in wanted)
    guess = attempt.once(("value", key, *wanted), lambda: next(filter(None, suggestions), ""))
    return f" No node has that value.{guess}"

"""`nodeSelector`, and the required terms of node affinity."""

from collections.abc import Iterator
from dataclasses import replace

from schedlab.explain.admission.defaults import runtime_class_of
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Hint, Reason, typo_hint
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_pinned,
    labels_of,
    name_of,
    scheduler_of,
)
from schedlab.rules.profiles import added_terms
from schedlab.rules.selectors import (
    PREFERRED,
    as_integer,
    expression_holds,
    required_terms,
    term_holds,
)
from schedlab.rules.well_known import Sort, owned_label
from schedlab.wording import closest, is_slip, listed, quoted

PLUGIN = "NodeAffinity"
_EMPTY = '""'
_MISMATCH = "node(s) didn't match Pod's node affinity/selector"
_ENFORCED = "node(s) didn't match scheduler-enforced node affinity"


def prefilter(attempt: SchedulingAttempt) -> NodeFilter:
    """Rule out unnamed nodes if every term names nodes, as the scheduler does before filtering."""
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
        reason = Reason(PLUGIN, message, f"node(s) didn't satisfy plugin(s) [{PLUGIN}]")
        if not names & (known := attempt.snapshot.nodes_by_name).keys():
            meant = closest(min(names), known)
            reason = reason.with_hint(typo_hint(" No node has that name.", meant))
    return lambda node: iter([] if name_of(node) in names else [reason])


def prepare(attempt: SchedulingAttempt, *, is_prefiltered: bool = True) -> NodeFilter:
    names = _named_nodes(attempt.pod) if is_prefiltered else None

    def judge(node: Obj) -> Iterator[Reason]:
        yield from _selector_reasons(node, attempt)
        if names is None or name_of(node) in names:
            yield from _affinity_reasons(node, attempt)

    return judge


def prepare_added(attempt: SchedulingAttempt) -> NodeFilter:
    """Apply the affinity that the pod's profile adds."""
    added = added_terms(attempt.profile)
    rule = f"the addedAffinity of the profile {scheduler_of(attempt.pod)}"

    def judge(node: Obj) -> Iterator[Reason]:
        if added and not any(term_holds(term, node) for term in added):
            for term in added:
                for reason in _term_reasons(term, node, attempt, rule):
                    yield replace(reason, scheduler_says=_ENFORCED)

    return judge


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    """Apply the selector and affinity with no prefilter, as a kubelet or a DaemonSet does."""
    return prepare(attempt, is_prefiltered=False)


def has_unreadable_preference(pod: Obj) -> bool:
    """Whether a preferred Gt or Lt has a value such as "7.5", which makes scoring fail."""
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


def _reason(message: str, key: str = "") -> Reason:
    return Reason(PLUGIN, message, _MISMATCH, key=key)


def _selector_reasons(node: Obj, attempt: SchedulingAttempt) -> Iterator[Reason]:
    pod, snapshot, labels = attempt.pod, attempt.snapshot, labels_of(node)
    for key, value in dig(pod, "spec", "nodeSelector", default={}).items():
        if labels.get(key) != value:
            rule, name = "your nodeSelector", dig(pod, "spec", "runtimeClassName")
            runtime = attempt.once("runtime", lambda: runtime_class_of(pod, snapshot))
            if dig(runtime, "scheduling", "nodeSelector", key) == value:
                rule = f"the RuntimeClass {name}"
            elif snapshot.is_partial and name and not runtime:
                rule = f"your nodeSelector or the RuntimeClass {name}"
            yield _mismatch({"key": key, "operator": "In", "values": [value]}, node, attempt, rule)


def _affinity_reasons(node: Obj, attempt: SchedulingAttempt) -> Iterator[Reason]:
    terms = required_terms(attempt.pod)
    if terms is None or any(term_holds(term, node) for term in terms):
        return
    if not terms:
        yield _reason("Is ruled out: your node affinity has no terms.")
    for number, term in enumerate(terms, 1):
        rule = "your node affinity" if len(terms) == 1 else f"your node affinity's term {number}"
        reasons = list(_term_reasons(term, node, attempt, rule))
        if key := _contradicted_key(term):
            hint = f" One term asks for two values of {key}, and all parts of a term must hold."
            reasons[-1] = reasons[-1].with_hint(Hint(hint))
        yield from reasons


def _term_reasons(term: Obj, node: Obj, attempt: SchedulingAttempt, rule: str) -> Iterator[Reason]:
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    if not expressions and not fields:
        yield _reason(f"Is ruled out: {rule} is empty, and an empty term matches no node.")
    for expression in expressions:
        if not expression_holds(expression, labels_of(node)):
            yield _mismatch(expression, node, attempt, rule)
    for field in fields:
        if not expression_holds(field, {"metadata.name": name_of(node)}):
            names = quoted(field["values"])
            if field["operator"] == "In":
                yield _reason(f"Is not {names}, which {rule} asks for by name.")
            else:
                yield _reason(f"Is {names}, which {rule} rules out by name.")


def _contradicted_key(term: Obj) -> str | None:
    allowed: dict[str, set[str]] = {}
    for expression in term.get("matchExpressions") or []:
        if expression["operator"] == "In":
            key, values = expression["key"], set(expression.get("values") or [])
            allowed[key] = allowed.get(key, values) & values
    return next((key for key, values in allowed.items() if not values), None)


def _mismatch(expression: Obj, node: Obj, attempt: SchedulingAttempt, rule: str) -> Reason:
    key, operator = expression["key"], expression["operator"]
    values = [str(value) for value in expression.get("values") or []]
    value = labels_of(node).get(key)
    has = f"Has the label {key}={value}" if value else f"Has the label {key} with an empty value"
    if operator in ("NotIn", "DoesNotExist"):
        return _reason(f"{has}, which {rule} rules out with {operator}.", key)
    if operator in ("Gt", "Lt") and not (len(values) == 1 and as_integer(values[0]) is not None):
        return _reason(
            f"Is ruled out: {rule} says {key} {operator} {quoted(values)}. "
            f"{operator} compares whole numbers only, so this matches no node.",
            key,
        )
    wanted = {
        "In": quoted(values),
        "Gt": f"more than {listed(values)}",
        "Lt": f"less than {listed(values)}",
    }.get(operator, "it")
    if value is None:
        if operator == "In":
            wanted = listed((f"{key}={value or _EMPTY}" for value in values), "or")
        message = f"Has no label {key}, but {rule} asks for {wanted}."
        return _reason(message, key).with_hint(_key_hint(key, attempt))
    hint = Hint()
    if operator == "In":
        hint = _value_hint(key, value, values, attempt)
    elif as_integer(value) is None:
        hint = Hint(f' {operator} compares whole numbers only, and "{value}" is not one.')
    elif as_integer(value) == as_integer(values[0]):
        hint = Hint(f" An equal number does not pass {operator}.")
    return _reason(f"{has}, but {rule} asks for {wanted}.", key).with_hint(hint)


def _key_hint(key: str, attempt: SchedulingAttempt) -> Hint:
    if key not in attempt.label_values and any(taint["key"] == key for taint in attempt.taints):
        return Hint(f" No node has that label. There is a taint {key}, but a taint is not a label.")
    return missing_key_hint(key, attempt)


def missing_key_hint(key: str, attempt: SchedulingAttempt) -> Hint:
    """Return a hint if no node has this label key, and otherwise an empty one."""
    if key in attempt.label_values:
        return Hint()
    meant = attempt.once(("key", key), lambda: nearest_key(key, sorted(attempt.label_values)))
    return _absence_hint(" No node has that label.", key, meant)


def _absence_hint(text: str, key: str, meant: str | None) -> Hint:
    owned = None if meant else owned_label(key)
    return Hint(f"{text} {owned.story}") if owned else typo_hint(text, meant)


def nearest_key(key: str, keys: list[str]) -> str | None:
    """Return the key most like `key`, judged after the slash, since prefixes look alike."""
    if (owned := owned_label(key)) and owned.sort is not Sort.PLACE:
        # A real key is absent because its nodes or its probe are, however like another it is.
        return closest(key, [other for other in keys if is_slip(key, other)])
    short = closest(key.rpartition("/")[2], [other.rpartition("/")[2] for other in keys])
    alike = [other for other in keys if other.rpartition("/")[2] == short]
    return closest(key, alike) or next(iter(alike), None)


def meant_value(key: str, wanted: str, attempt: SchedulingAttempt) -> str | None:
    """Return the value in use that `wanted` is likely a typo of.

    arm64 is no typo of amd64, nor batch-b of batch-a: its nodes may be yet to come.
    """
    is_a_name = key != HOSTNAME and (owned_label(key) or not wanted.isalpha())
    in_use = sorted(attempt.label_values[key])
    if is_a_name or attempt.has_pools:
        in_use = [value for value in in_use if is_slip(wanted, value)]
    return closest(wanted, in_use)


def _value_hint(key: str, value: str, wanted: list[str], attempt: SchedulingAttempt) -> Hint:
    if not value:
        return Hint(f" An empty value is not {quoted(wanted)}.")
    in_use = attempt.label_values[key]
    if not in_use.isdisjoint(wanted):
        return Hint()
    if any(value.lower() == other.lower() for other in wanted):
        return Hint(" Capitals count.")
    guesses = (meant_value(key, other, attempt) for other in wanted)
    meant = attempt.once(("value", key, *wanted), lambda: next(filter(None, guesses), ""))
    return _absence_hint(" No node has that value.", key, meant)

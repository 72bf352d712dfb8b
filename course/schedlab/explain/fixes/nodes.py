"""Steps that fix a pod's choice of node: nodeName, tolerations and node labels."""

from collections.abc import Iterator

from schedlab.explain.admission.defaults import runtime_class_of
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.awaited_nodes import closed_nodes, empty_pool, wanted_labels
from schedlab.explain.fixes.edit import Cost, Edit, replaced
from schedlab.explain.fixes.repairs import added_label, corrected_label
from schedlab.explain.phrases import expression_text
from schedlab.explain.plugins.node_affinity import meant_value, nearest_key
from schedlab.explain.plugins.taint_toleration import blocking_taints, nearest_toleration
from schedlab.rules.objects import Obj, dig, labels_of, name_of, node_of, without
from schedlab.rules.selectors import REQUIRED, as_integer, expression_holds, required_terms
from schedlab.rules.taints import format_taint, tolerates, tolerations_of
from schedlab.rules.well_known import owned_taint
from schedlab.wording import closest, is_slip


def node_name(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    wanted, known = node_of(attempt.pod), attempt.snapshot.nodes_by_name
    if wanted not in known and closest(wanted, known) == name_of(node):
        yield Edit(Cost.SLIP, "Correct nodeName.", {"nodeName": name_of(node)})
    yield Edit(
        Cost.COMPROMISE,
        "Remove nodeName, and let the scheduler choose.",
        {"nodeName": None},
        gives_up=f"Nothing ties the pod to {wanted} any more.",
    )


def tolerations(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    own = tolerations_of(attempt.pod)
    for taint in blocking_taints(attempt.pod, node):
        # Tolerating a broken node would place the pod, and not run it.
        if owned_taint(taint):
            continue
        match = {"operator": "Equal", "value": taint["value"]} if taint.get("value") else {}
        right = {"key": taint["key"], "operator": "Exists", **match, "effect": taint["effect"]}
        near = nearest_toleration(taint, attempt)
        if near and not any(tolerates(near, other) for other in attempt.taints):
            if "tolerationSeconds" in near and taint["effect"] == "NoExecute":
                right["tolerationSeconds"] = near["tolerationSeconds"]
            summary = f"Make the toleration match {format_taint(taint)}."
            # Of two taints with this key, the one whose value it nearly has.
            is_closer = closest(near.get("value") or "", [taint.get("value") or ""])
            cost = Cost.SLIP - (0.1 if is_closer else 0)
            yield Edit(cost, summary, {"tolerations": replaced(own, near, right)})
        else:
            text = format_taint(taint)
            gives_up = f"{text} no longer keeps these pods away. Check that it is not meant to."
            yield Edit(
                Cost.ADDITION,
                f"Tolerate {text}.",
                {"tolerations": [*own, right]},
                gives_up=gives_up,
            )


def node_labels(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    # If the nodes that it asks for are unwell or yet to come, its choice of them is not the fault.
    if _is_another_platform(attempt.pod, node) or closed_nodes(attempt) or empty_pool(attempt):
        return
    yield from _node_selector(attempt, node)
    yield from _node_affinity(attempt, node)


def _is_another_platform(pod: Obj, node: Obj) -> bool:
    """Whether the pod asks for another OS or architecture, so its image would not run here."""
    labels = labels_of(node)
    return any(
        not any(value == labels[key] or is_slip(value, labels[key]) for value in values)
        for key, values in wanted_labels(pod)
        if values and key in ("kubernetes.io/os", "kubernetes.io/arch") and key in labels
    )


def _node_selector(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    selector = dig(attempt.pod, "spec", "nodeSelector", default={})
    runtime = runtime_class_of(attempt.pod, attempt.snapshot)
    for key, value in selector.items():
        if labels_of(node).get(key) == value:
            continue
        expression = {"key": key, "operator": "In", "values": [value]}
        yield from _labelling(expression, node, attempt)
        # The API server would put a RuntimeClass's selector back.
        if key in dig(runtime, "scheduling", "nodeSelector", default={}):
            continue
        rest = without(selector, key)
        if meant := _corrected(expression, node, attempt):
            corrected = rest | {meant["key"]: meant["values"][0]}
            yield _correcting(expression, meant, {"nodeSelector": corrected})
        yield _dropping(f"Stop asking for {key}={value}.", {"nodeSelector": rest or None})


def _node_affinity(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    terms = required_terms(attempt.pod)
    if terms is None:
        return
    affinity = attempt.pod["spec"]["affinity"]

    def with_terms(new: list[Obj]) -> Obj:
        required = {REQUIRED: {"nodeSelectorTerms": new}} if new else {}
        rules = without(affinity["nodeAffinity"], REQUIRED) | required
        return {"affinity": affinity | {"nodeAffinity": rules or None}}

    for term in terms:
        expressions = term.get("matchExpressions") or []
        for expression in expressions:
            if expression_holds(expression, labels_of(node)):
                continue
            if meant := _corrected(expression, node, attempt):
                fixed = term | {"matchExpressions": replaced(expressions, expression, meant)}
                yield _correcting(expression, meant, with_terms(replaced(terms, term, fixed)))
            yield from _labelling(expression, node, attempt)
            if rest := replaced(expressions, expression):
                shorter = replaced(terms, term, term | {"matchExpressions": rest})
                summary = f"Stop asking for {expression_text(expression)}."
                yield _dropping(summary, with_terms(shorter))
    yield _dropping("Remove the required node affinity.", with_terms([]), extra_cost=1)


def _labelling(expression: Obj, node: Obj, attempt: SchedulingAttempt) -> Iterator[Edit]:
    if expression["operator"] not in ("NotIn", "DoesNotExist"):
        values = expression["values"] if expression["operator"] == "In" else []
        yield from corrected_label(expression["key"], values, node, attempt)
    yield from added_label(expression, node, attempt)


def _correcting(old: Obj, new: Obj, spec: Obj) -> Edit:
    pairs = zip(old.get("values") or [], new.get("values") or [], strict=True)
    is_certain = old["operator"] != "In" or all(a == b or is_slip(a, b) for a, b in pairs)
    doubt = f"If {expression_text(old)} was meant, its nodes are missing: add one instead."
    return Edit(
        Cost.SLIP, f"Ask for {expression_text(new)}.", spec, gives_up="" if is_certain else doubt
    )


def _dropping(summary: str, spec: Obj, extra_cost: int = 0) -> Edit:
    gives_up = "Pods may run on nodes that the rule kept them off."
    return Edit(Cost.SURRENDER + extra_cost, summary, spec, gives_up=gives_up)


def _corrected(expression: Obj, node: Obj, attempt: SchedulingAttempt) -> Obj | None:
    """Return the expression with its likely typo fixed, if only that keeps it from matching."""
    if any(expression_holds(expression, labels_of(other)) for other in attempt.nodes):
        return None
    keys, labels = sorted(attempt.label_values), labels_of(node)
    key = expression["key"] if expression["key"] in keys else nearest_key(expression["key"], keys)
    if key not in labels:
        return None
    meant, values = expression | {"key": key}, expression.get("values") or []
    if expression["operator"] == "In" and labels[key] not in values:
        slips = [
            v for v in values if not labels[key] or meant_value(key, v, attempt) == labels[key]
        ]
        meant["values"] = [labels[key] if value in slips[:1] else value for value in values]
    elif expression["operator"] in ("Gt", "Lt") and values and as_integer(values[0]) is None:
        whole = as_integer(values[0].partition(".")[0])
        if whole is not None:
            meant["values"] = [str(whole + (expression["operator"] == "Lt"))]
    return meant if expression_holds(meant, labels) else None

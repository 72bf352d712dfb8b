"""Steps that fix a pod's choice of node: cordons, nodeName, taints and node labels."""

from collections.abc import Iterator

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.fixes.edit import Cost, Edit, replaced, without
from schedlab.explain.phrases import expression_text
from schedlab.explain.plugins.node_affinity import nearest_key
from schedlab.explain.plugins.taint_toleration import blocking_taints, nearest_toleration
from schedlab.rules.layout import CONTROL_PLANE_KEY
from schedlab.rules.objects import Obj, dig, labels_of, name_of, node_of
from schedlab.rules.selectors import REQUIRED, as_integer, expression_holds, required_terms
from schedlab.rules.taints import (
    AUTOMATIC_PREFIX,
    CORDON_TAINT,
    format_taint,
    taints_of,
    tolerates,
    tolerations_of,
)
from schedlab.wording import closest


def uncordon(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    taints = [taint for taint in taints_of(node) if taint["key"] != CORDON_TAINT["key"]]
    opened = node | {"spec": without(node["spec"], "unschedulable") | {"taints": taints}}
    yield Edit(Cost.ADDITION, f"Run: kubectl uncordon {name_of(node)}", node=opened)


def node_name(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    wanted = node_of(attempt.pod)
    if wanted not in attempt.snapshot.nodes_by_name and closest(
        wanted, attempt.snapshot.nodes_by_name
    ) == name_of(node):
        yield Edit(Cost.SLIP, "Correct nodeName.", {"nodeName": name_of(node)})
    yield Edit(
        Cost.COMPROMISE, "Remove nodeName, and let the scheduler choose.", {"nodeName": None}
    )


def tolerations(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    own = tolerations_of(attempt.pod)
    all_taints = [taint for other in attempt.nodes for taint in taints_of(other)]
    for taint in blocking_taints(attempt.pod, node):
        # Tolerating a broken node would place the pod, and not run it.
        if taint["key"].startswith(AUTOMATIC_PREFIX):
            continue
        match = {"operator": "Equal", "value": taint["value"]} if taint.get("value") else {}
        right = {"key": taint["key"], "operator": "Exists", **match, "effect": taint["effect"]}
        near = nearest_toleration(taint, attempt)
        if near and not any(tolerates(near, other) for other in all_taints):
            if "tolerationSeconds" in near and taint["effect"] == "NoExecute":
                right["tolerationSeconds"] = near["tolerationSeconds"]
            summary = f"Make the toleration match {format_taint(taint)}."
            yield Edit(Cost.SLIP, summary, {"tolerations": replaced(own, near, right)})
        else:
            cost = Cost.LAST_RESORT if taint["key"] == CONTROL_PLANE_KEY else Cost.ADDITION
            yield Edit(cost, f"Tolerate {format_taint(taint)}.", {"tolerations": [*own, right]})


def node_labels(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    yield from _node_selector(attempt, node)
    yield from _node_affinity(attempt, node)


def _node_selector(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    selector = dig(attempt.pod, "spec", "nodeSelector", default={})
    for key, value in selector.items():
        if labels_of(node).get(key) == value:
            continue
        expression = {"key": key, "operator": "In", "values": [value]}
        rest = without(selector, key)
        if meant := _corrected(expression, node, attempt):
            corrected = rest | {meant["key"]: meant["values"][0]}
            summary = f"Ask for {expression_text(meant)}."
            yield Edit(Cost.SLIP, summary, {"nodeSelector": corrected})
        yield from _labelling(expression, node)
        yield Edit(
            Cost.SURRENDER, f"Stop asking for {key}={value}.", {"nodeSelector": rest or None}
        )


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
                summary = f"Ask for {expression_text(meant)}."
                yield Edit(Cost.SLIP, summary, with_terms(replaced(terms, term, fixed)))
            yield from _labelling(expression, node)
            if rest := replaced(expressions, expression):
                shorter = replaced(terms, term, term | {"matchExpressions": rest})
                summary = f"Stop asking for {expression_text(expression)}."
                yield Edit(Cost.SURRENDER, summary, with_terms(shorter))
    yield Edit(Cost.SURRENDER + 1, "Remove the required node affinity.", with_terms([]))


def _labelling(expression: Obj, node: Obj) -> Iterator[Edit]:
    key, labels = expression["key"], labels_of(node)
    if key not in labels and expression["operator"] in ("In", "Exists"):
        value = (expression.get("values") or [""])[0]
        labelled = node | {"metadata": node["metadata"] | {"labels": labels | {key: value}}}
        command = f"Run: kubectl label node {name_of(node)} {key}={value}"
        yield Edit(Cost.COMPROMISE, command, node=labelled)


def _corrected(expression: Obj, node: Obj, attempt: SchedulingAttempt) -> Obj | None:
    """What the author probably meant, if the expression matches no node and nearly this one."""
    if any(expression_holds(expression, labels_of(other)) for other in attempt.nodes):
        return None
    keys, labels = sorted(attempt.label_values), labels_of(node)
    key = expression["key"] if expression["key"] in keys else nearest_key(expression["key"], keys)
    if key not in labels:
        return None
    meant, values = expression | {"key": key}, expression.get("values") or []
    if expression["operator"] == "In" and labels[key] not in values:
        in_use = sorted({labels_of(other).get(key, "") for other in attempt.nodes})
        slips = [v for v in values if not labels[key] or closest(v, in_use) == labels[key]]
        meant["values"] = [labels[key] if value in slips[:1] else value for value in values]
    elif expression["operator"] in ("Gt", "Lt") and values and as_integer(values[0]) is None:
        whole = as_integer(values[0].partition(".")[0])
        if whole is not None:
            meant["values"] = [str(whole + (expression["operator"] == "Lt"))]
    return meant if expression_holds(meant, labels) else None

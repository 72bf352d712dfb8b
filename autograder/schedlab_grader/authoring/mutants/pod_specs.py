"""Small, plausible mistakes in a pod's spec. Each is a name, and an altered copy."""

from collections.abc import Sequence
from functools import partial

from schedlab.explain.plugins.inter_pod_affinity import KINDS
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME, ZONE
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj, dig
from schedlab.rules.selectors import PREFERRED, REQUIRED, as_integer
from schedlab_grader.authoring.mutants.alterations import (
    OTHER,
    Alterations,
    dropping,
    each,
    in_list,
    inside,
    numbered,
    one_more_or_less,
    short,
    with_value,
)
from schedlab_grader.authoring.mutants.containers import altered_containers
from schedlab_grader.exercises.counterexamples.labels import equalities, expression, expressions_of


def altered_pod_spec(spec: Obj, workers: Sequence[str]) -> Alterations:
    yield from inside(spec, ["tolerations"], altered_tolerations(spec.get("tolerations") or []))
    yield from _node_selection(spec, workers)
    yield from _node_preferences(spec, workers)
    for kind in KINDS:
        yield from _pod_rules(spec, kind)
    rules = ["topologySpreadConstraints"]
    yield from each(spec, rules, _spread, lambda rule: f"spread by {short(rule['topologyKey'])}")
    yield from dropping(spec, "nodeName", "priorityClassName", "runtimeClassName")
    if spec.get("runtimeClassName"):
        yield "another runtimeClassName", spec | {"runtimeClassName": OTHER}
    if spec.get("schedulerName", DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER:
        yield "schedulerName dropped", with_value(spec, ["schedulerName"], None)
    yield from each(spec, ["schedulingGates"], _gate, lambda gate: f"gate {short(gate['name'])}")
    yield from altered_containers(spec)


def _gate(gate: Obj) -> Alterations:
    yield "another name", {"name": OTHER}


def altered_tolerations(tolerations: list[Obj]) -> Alterations:
    if {"operator": "Exists"} not in tolerations:
        yield "also tolerates everything", [*tolerations, {"operator": "Exists"}]
    if tolerations and all(one.get("key") for one in tolerations):
        yield "also tolerates another key", [*tolerations, {"key": OTHER, "operator": "Exists"}]
    for index, one in enumerate(tolerations):
        prefix = f"toleration {short(one.get('key', 'of everything'))}, "
        yield from in_list(tolerations, index, _toleration(one), prefix)
        if one.get("value"):
            yield f"{prefix}another value too", [*tolerations, one | {"value": OTHER}]


def _toleration(one: Obj) -> Alterations:
    timeless = with_value(one, ["tolerationSeconds"], None)
    if one.get("operator") != "Exists":
        yield "any value", with_value(one, ["value"], None) | {"operator": "Exists"}
    if one.get("key"):
        keyless = with_value(with_value(one, ["key"], None), ["value"], None)
        yield "any key", keyless | {"operator": "Exists"}
    if not one.get("effect"):
        yield "NoSchedule only", one | {"effect": "NoSchedule"}
    elif one == timeless:
        yield "any effect", with_value(one, ["effect"], None)
    if one != timeless:
        yield "no timer", timeless
        yield "timer one second longer", one | {"tolerationSeconds": one["tolerationSeconds"] + 1}
    elif one.get("effect") == "NoExecute":
        yield "with a timer", one | {"tolerationSeconds": 3600}


def _expression(one: Obj) -> Alterations:
    key, operator, values = one["key"], one["operator"], one.get("values") or []
    if operator in ("In", "Gt", "Lt") and key != CONTROL_PLANE_KEY:
        yield "any value", expression(key, "Exists")
    if operator in ("In", "NotIn"):
        yield "another value too", expression(key, operator, *values, OTHER)
        yield "another value instead", expression(key, operator, OTHER)
    if len(values) > 1:
        yield "last value dropped", expression(key, operator, *values[:-1])
    if operator == "NotIn":
        yield "no such label at all", expression(key, "DoesNotExist")
    if operator == "Exists":
        yield "not one value", expression(key, "NotIn", OTHER)
    if operator == "DoesNotExist":
        yield "only one value ruled out", expression(key, "NotIn", OTHER)
    if operator in ("Gt", "Lt") and (bound := as_integer(values[0])) is not None:
        yield "bound one higher", expression(key, operator, str(bound + 1))
        yield "bound one lower", expression(key, operator, str(bound - 1))


def altered_term(term: Obj, workers: Sequence[str]) -> Alterations:
    expressions = term.get("matchExpressions") or []
    for index, one in enumerate(expressions):
        prefix = f"{short(one['key'])} {one['operator']}, "
        for name, altered in in_list(expressions, index, _expression(one), prefix):
            if altered:
                yield name, term | {"matchExpressions": altered}
    for name, added in (
        ("also needs a label to be absent", expression(OTHER, "DoesNotExist")),
        ("also names today's workers", expression(HOSTNAME, "In", *workers)),
    ):
        yield name, term | {"matchExpressions": [*expressions, added]}


def _node_selection(spec: Obj, workers: Sequence[str]) -> Alterations:
    """Alter the pod's choice of nodes, treating a nodeSelector as the node affinity it equals."""
    path = ["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"]
    selector, written = equalities(spec.get("nodeSelector") or {}), dig(spec, *path)
    if not selector and not written:
        return
    bare = with_value(with_value(spec, ["nodeSelector"], None), path, None)
    terms = [
        term | {"matchExpressions": selector + (term.get("matchExpressions") or [])}
        for term in written or [{}]
    ]
    as_affinity = with_value(bare, path, terms)
    yield from each(as_affinity, path, partial(altered_term, workers=workers), "node rule")
    extra = {"matchExpressions": [expression(OTHER, "Exists")]}
    yield "node rule, another term too", with_value(bare, path, [*terms, extra])
    split = [{"matchExpressions": [one]} for term in terms for one in term["matchExpressions"]]
    if len(split) > len(terms):
        yield "node rule, OR for AND", with_value(bare, path, split)
    soft = ["affinity", "nodeAffinity", PREFERRED]
    wishes = [{"weight": 100, "preference": term} for term in terms]
    yield "node rule, soft", with_value(bare, soft, dig(spec, *soft, default=[]) + wishes)


def _node_preferences(spec: Obj, workers: Sequence[str]) -> Alterations:
    path = ["affinity", "nodeAffinity", PREFERRED]
    wishes = dig(spec, *path, default=[])
    for index, wish in enumerate(wishes):
        prefix = numbered("preference", index, wishes)
        variants = inside(wish, ["preference"], altered_term(wish["preference"], workers))
        yield from inside(spec, path, in_list(wishes, index, variants, prefix))
    if wishes:
        rival = {"weight": 100, "preference": {"matchExpressions": [expression(OTHER, "Exists")]}}
        yield "a stronger preference too", with_value(spec, path, [*wishes, rival])
    if len({wish["weight"] for wish in wishes}) > 1:
        yield "equal weights", with_value(spec, path, [wish | {"weight": 50} for wish in wishes])


def altered_label_selector(selector: Obj | None) -> Alterations:
    expressions = expressions_of(selector)
    for index, one in enumerate(expressions):
        variants = in_list(expressions, index, _expression(one), f"selector {short(one['key'])}, ")
        for name, altered in variants:
            yield name, {"matchExpressions": altered}


def _pod_term(term: Obj) -> Alterations:
    other_key = ZONE if term["topologyKey"] == HOSTNAME else HOSTNAME
    yield f"by {short(other_key)}", term | {"topologyKey": other_key}
    yield "by a label that all nodes share", term | {"topologyKey": "kubernetes.io/os"}
    yield from inside(term, ["labelSelector"], altered_label_selector(term.get("labelSelector")))


def _affinity_term(term: Obj) -> Alterations:
    yield from _pod_term(term)
    yield "in another namespace", term | {"namespaces": [OTHER]}


def _pod_rules(spec: Obj, kind: str) -> Alterations:
    hard_path, soft_path = (["affinity", kind, field] for field in (REQUIRED, PREFERRED))
    hard, soft = (dig(spec, *path, default=[]) for path in (hard_path, soft_path))
    for index, term in enumerate(hard):
        prefix = numbered(kind, index, hard)
        yield from inside(spec, hard_path, in_list(hard, index, _affinity_term(term), prefix))
        wish = {"weight": 100, "podAffinityTerm": term}
        without = with_value(spec, hard_path, hard[:index] + hard[index + 1 :])
        yield f"{prefix}soft", with_value(without, soft_path, [*soft, wish])
    for index, wish in enumerate(soft):
        prefix, term = numbered(f"preferred {kind}", index, soft), wish["podAffinityTerm"]
        variants = inside(wish, ["podAffinityTerm"], _affinity_term(term))
        yield from inside(spec, soft_path, in_list(soft, index, variants, prefix))
        without = with_value(spec, soft_path, soft[:index] + soft[index + 1 :])
        yield f"{prefix}hard", with_value(without, hard_path, [*hard, term])
        opposite = ["affinity", KINDS[1 - KINDS.index(kind)], PREFERRED]
        yield f"{prefix}and its opposite", with_value(spec, opposite, [wish | {"weight": 100}])


def _spread(rule: Obj) -> Alterations:
    yield from _pod_term(rule)
    yield from one_more_or_less(rule, "maxSkew", "minDomains")
    if rule["whenUnsatisfiable"] == "DoNotSchedule":
        without_minimum = with_value(rule, ["minDomains"], None)
        yield "soft", without_minimum | {"whenUnsatisfiable": "ScheduleAnyway"}
    else:
        yield "hard", rule | {"whenUnsatisfiable": "DoNotSchedule"}
    yield from dropping(rule, "nodeAffinityPolicy", "nodeTaintsPolicy", "matchLabelKeys")

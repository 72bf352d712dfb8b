"""Small, plausible mistakes in one manifest. Each is a name, and an edit to make in a copy."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from schedlab.explain.plugins.inter_pod_affinity import KINDS
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME, ZONE
from schedlab.rules.objects import Obj, dig
from schedlab.rules.requests import amount
from schedlab.rules.selectors import PREFERRED, REQUIRED, as_integer
from schedlab_grader.exercises.counterexamples.labels import equalities, expression, expressions_of

# A name, and the altered copy.
Variants = Iterator[tuple[str, Any]]
OTHER = "other"


def altered_manifests(obj: Obj, workers: Sequence[str]) -> Variants:
    if obj["kind"] == "PriorityClass":
        yield from _priority_class(obj)
    elif obj["kind"] == "PodDisruptionBudget":
        yield from _inside(obj, ["spec"], _budget(obj["spec"]))
    elif obj["kind"] == "Pod":
        yield from _inside(obj, ["spec"], _pod_spec(obj["spec"], workers))
    elif template := dig(obj, "spec", "template", "spec"):
        yield from _inside(obj, ["spec"], _workload(obj["spec"]))
        yield from _inside(obj, ["spec", "template", "spec"], _pod_spec(template, workers))


def _with(obj: Obj, path: list[str], value: Any) -> Obj:
    """A copy with this value at the path. An empty value goes, and so do parents left empty."""
    key, *rest = path
    value = _with(obj.get(key) or {}, rest, value) if rest else value
    copy = {name: kept for name, kept in obj.items() if name != key}
    return copy if value in (None, [], {}) else copy | {key: value}


def _inside(obj: Obj, path: list[str], variants: Variants) -> Variants:
    return ((name, _with(obj, path, value)) for name, value in variants)


def _in_list(items: list[Any], index: int, variants: Variants, prefix: str) -> Variants:
    """The item is dropped, and then each variant takes its place."""
    yield f"{prefix}dropped", items[:index] + items[index + 1 :]
    for name, item in variants:
        yield f"{prefix}{name}", [*items[:index], item, *items[index + 1 :]]


def _priority_class(obj: Obj) -> Variants:
    yield "value ten times as high", obj | {"value": obj["value"] * 10}
    yield "value a tenth as high", obj | {"value": obj["value"] // 10}
    yield "the default class", obj | {"globalDefault": True}
    is_polite = obj.get("preemptionPolicy") == "Never"
    policy = "PreemptLowerPriority" if is_polite else "Never"
    yield f"policy {policy}", obj | {"preemptionPolicy": policy}


def _one_more_or_less(obj: Obj, *keys: str) -> Variants:
    for key in keys:
        if isinstance(obj.get(key), int):
            yield f"{key} one higher", obj | {key: obj[key] + 1}
            yield f"{key} one lower", obj | {key: obj[key] - 1}


def _budget(spec: Obj) -> Variants:
    yield from _one_more_or_less(spec, "minAvailable", "maxUnavailable")
    yield from _inside(spec, ["selector"], _label_selector(spec.get("selector")))


def _workload(spec: Obj) -> Variants:
    yield from _one_more_or_less(spec, "replicas")
    limits = dig(spec, "strategy", "rollingUpdate", default={})
    yield from _inside(spec, ["strategy", "rollingUpdate"], _one_more_or_less(limits, *limits))


def _pod_spec(spec: Obj, workers: Sequence[str]) -> Variants:
    yield from _inside(spec, ["tolerations"], _tolerations(spec.get("tolerations") or []))
    yield from _node_selection(spec, workers)
    yield from _node_preferences(spec, workers)
    for kind in KINDS:
        yield from _pod_rules(spec, kind)
    rules = spec.get("topologySpreadConstraints") or []
    for index, rule in enumerate(rules):
        variants = _in_list(
            rules, index, _spread(rule), f"spread by {_short(rule['topologyKey'])}, "
        )
        yield from _inside(spec, ["topologySpreadConstraints"], variants)
    for key in ("nodeName", "priorityClassName"):
        if spec.get(key):
            yield f"{key} dropped", _with(spec, [key], None)
    first, *others = spec["containers"]
    for name, container in _inside(first, ["resources"], _resources(first.get("resources") or {})):
        yield name, spec | {"containers": [container, *others]}


def _short(key: str) -> str:
    return key.rpartition("/")[2]


def _resources(resources: Obj) -> Variants:
    for name in sorted({name for part in resources.values() for name in part}):
        doubled, dropped = deepcopy(resources), deepcopy(resources)
        for part in (part for part in ("requests", "limits") if name in resources.get(part, {})):
            twice = 2 * amount(name, resources[part][name])
            doubled[part][name] = f"{twice}m" if name == "cpu" else str(twice)
            del dropped[part][name]
        yield f"{_short(name)} doubled", doubled
        yield f"{_short(name)} dropped", dropped


def _tolerations(tolerations: list[Obj]) -> Variants:
    if {"operator": "Exists"} not in tolerations:
        yield "also tolerates everything", [*tolerations, {"operator": "Exists"}]
    if tolerations and all(one.get("key") for one in tolerations):
        yield "also tolerates another key", [*tolerations, {"key": OTHER, "operator": "Exists"}]
    for index, one in enumerate(tolerations):
        prefix = f"toleration {_short(one.get('key', 'of everything'))}, "
        yield from _in_list(tolerations, index, _toleration(one), prefix)
        if one.get("value"):
            yield f"{prefix}another value too", [*tolerations, one | {"value": OTHER}]


def _toleration(one: Obj) -> Variants:
    timeless = _with(one, ["tolerationSeconds"], None)
    if one.get("operator") != "Exists":
        yield "any value", _with(one, ["value"], None) | {"operator": "Exists"}
    if one.get("key"):
        yield "any key", _with(_with(one, ["key"], None), ["value"], None) | {"operator": "Exists"}
    if not one.get("effect"):
        yield "NoSchedule only", one | {"effect": "NoSchedule"}
    elif one == timeless:
        yield "any effect", _with(one, ["effect"], None)
    if one != timeless:
        yield "no timer", timeless
        yield "timer one second longer", one | {"tolerationSeconds": one["tolerationSeconds"] + 1}
    elif one.get("effect") == "NoExecute":
        yield "with a timer", one | {"tolerationSeconds": 3600}


def _expression(one: Obj) -> Variants:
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


def _term(term: Obj, workers: Sequence[str]) -> Variants:
    expressions = term.get("matchExpressions") or []
    for index, one in enumerate(expressions):
        prefix = f"{_short(one['key'])} {one['operator']}, "
        for name, altered in _in_list(expressions, index, _expression(one), prefix):
            if altered:
                yield name, term | {"matchExpressions": altered}
    for name, added in (
        ("also needs a label to be absent", expression(OTHER, "DoesNotExist")),
        ("also names today's workers", expression(HOSTNAME, "In", *workers)),
    ):
        yield name, term | {"matchExpressions": [*expressions, added]}


def _numbered(noun: str, index: int, items: list[Any]) -> str:
    return f"{noun} {index + 1}, " if len(items) > 1 else f"{noun}, "


def _node_selection(spec: Obj, workers: Sequence[str]) -> Variants:
    """A node selector is altered as the node affinity that it equals."""
    path = ["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"]
    selector, written = equalities(spec.get("nodeSelector") or {}), dig(spec, *path)
    if not selector and not written:
        return
    bare = _with(_with(spec, ["nodeSelector"], None), path, None)
    terms = [
        term | {"matchExpressions": selector + (term.get("matchExpressions") or [])}
        for term in written or [{}]
    ]
    for index, term in enumerate(terms):
        prefix = _numbered("node rule", index, terms)
        yield from _inside(bare, path, _in_list(terms, index, _term(term, workers), prefix))
    extra = {"matchExpressions": [expression(OTHER, "Exists")]}
    yield "node rule, another term too", _with(bare, path, [*terms, extra])
    split = [{"matchExpressions": [one]} for term in terms for one in term["matchExpressions"]]
    if len(split) > len(terms):
        yield "node rule, OR for AND", _with(bare, path, split)
    soft = ["affinity", "nodeAffinity", PREFERRED]
    wishes = [{"weight": 100, "preference": term} for term in terms]
    yield "node rule, soft", _with(bare, soft, dig(spec, *soft, default=[]) + wishes)


def _node_preferences(spec: Obj, workers: Sequence[str]) -> Variants:
    path = ["affinity", "nodeAffinity", PREFERRED]
    wishes = dig(spec, *path, default=[])
    for index, wish in enumerate(wishes):
        prefix = _numbered("preference", index, wishes)
        variants = _inside(wish, ["preference"], _term(wish["preference"], workers))
        yield from _inside(spec, path, _in_list(wishes, index, variants, prefix))
    if wishes:
        rival = {"weight": 100, "preference": {"matchExpressions": [expression(OTHER, "Exists")]}}
        yield "a stronger preference too", _with(spec, path, [*wishes, rival])
    if len({wish["weight"] for wish in wishes}) > 1:
        yield "equal weights", _with(spec, path, [wish | {"weight": 50} for wish in wishes])


def _label_selector(selector: Obj | None) -> Variants:
    expressions = expressions_of(selector)
    for index, one in enumerate(expressions):
        variants = _in_list(
            expressions, index, _expression(one), f"selector {_short(one['key'])}, "
        )
        for name, altered in variants:
            yield name, {"matchExpressions": altered}


def _pod_term(term: Obj) -> Variants:
    other_key = ZONE if term["topologyKey"] == HOSTNAME else HOSTNAME
    yield f"by {_short(other_key)}", term | {"topologyKey": other_key}
    yield "by a label that all nodes share", term | {"topologyKey": "kubernetes.io/os"}
    yield from _inside(term, ["labelSelector"], _label_selector(term.get("labelSelector")))


def _affinity_term(term: Obj) -> Variants:
    yield from _pod_term(term)
    yield "in another namespace", term | {"namespaces": [OTHER]}


def _pod_rules(spec: Obj, kind: str) -> Variants:
    hard_path, soft_path = (["affinity", kind, field] for field in (REQUIRED, PREFERRED))
    hard, soft = (dig(spec, *path, default=[]) for path in (hard_path, soft_path))
    for index, term in enumerate(hard):
        prefix = _numbered(kind, index, hard)
        yield from _inside(spec, hard_path, _in_list(hard, index, _affinity_term(term), prefix))
        wish = {"weight": 100, "podAffinityTerm": term}
        without = _with(spec, hard_path, hard[:index] + hard[index + 1 :])
        yield f"{prefix}soft", _with(without, soft_path, [*soft, wish])
    for index, wish in enumerate(soft):
        prefix, term = _numbered(f"preferred {kind}", index, soft), wish["podAffinityTerm"]
        variants = _inside(wish, ["podAffinityTerm"], _affinity_term(term))
        yield from _inside(spec, soft_path, _in_list(soft, index, variants, prefix))
        without = _with(spec, soft_path, soft[:index] + soft[index + 1 :])
        yield f"{prefix}hard", _with(without, hard_path, [*hard, term])
        opposite = ["affinity", KINDS[1 - KINDS.index(kind)], PREFERRED]
        yield f"{prefix}and its opposite", _with(spec, opposite, [wish | {"weight": 100}])


def _spread(rule: Obj) -> Variants:
    yield from _pod_term(rule)
    yield from _one_more_or_less(rule, "maxSkew", "minDomains")
    if rule["whenUnsatisfiable"] == "DoNotSchedule":
        yield "soft", _with(rule, ["minDomains"], None) | {"whenUnsatisfiable": "ScheduleAnyway"}
    else:
        yield "hard", rule | {"whenUnsatisfiable": "DoNotSchedule"}
    for key in ("nodeAffinityPolicy", "nodeTaintsPolicy", "matchLabelKeys"):
        if key in rule:
            yield f"{key} dropped", _with(rule, [key], None)

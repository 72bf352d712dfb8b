"""Steps that fix a pod's rules about other pods: spread, affinity and anti-affinity."""

from collections.abc import Iterator

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.fixes.edit import Cost, Edit, replaced, without
from schedlab.explain.plugins.inter_pod_affinity import KINDS, misspelt_label
from schedlab.explain.plugins.node_affinity import nearest_key
from schedlab.rules.objects import Obj, dig, labels_of, namespace_of
from schedlab.rules.selectors import PREFERRED, REQUIRED, selects


def spread(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    constraints = dig(attempt.pod, "spec", "topologySpreadConstraints", default=[])
    for constraint in constraints:
        for cost, summary, new in _other_constraints(constraint, attempt):
            changed = replaced(constraints, constraint, new)
            yield Edit(cost, summary, {"topologySpreadConstraints": changed})


def _other_constraints(
    constraint: Obj, attempt: SchedulingAttempt
) -> Iterator[tuple[Cost, str, Obj]]:
    yield from _corrected_key(constraint, attempt)
    honouring = constraint | {"nodeTaintsPolicy": "Honor"}
    yield Cost.SLIP, "Leave tainted nodes out of the spread.", honouring
    unbounded = without(constraint, "minDomains")
    yield Cost.COMPROMISE, "Remove minDomains.", unbounded
    wider = constraint | {"maxSkew": constraint["maxSkew"] + 1}
    yield Cost.COMPROMISE, "Allow a larger skew.", wider
    soft = unbounded | {"whenUnsatisfiable": "ScheduleAnyway"}
    yield Cost.SURRENDER, "Make the spread a preference.", soft


def pod_affinity(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    affinity = dig(attempt.pod, "spec", "affinity", default={})
    for kind in KINDS:
        rules = affinity.get(kind) or {}
        terms = rules.get(REQUIRED) or []
        for term in terms:
            for cost, summary, new in _other_terms(term, attempt) if kind == "podAffinity" else ():
                fixed = rules | {REQUIRED: replaced(terms, term, new)}
                yield Edit(cost, summary, {"affinity": affinity | {kind: fixed}})
            preferred = [*(rules.get(PREFERRED) or []), {"weight": 100, "podAffinityTerm": term}]
            soft = {REQUIRED: replaced(terms, term), PREFERRED: preferred}
            soft = {field: value for field, value in soft.items() if value}
            summary = f"Make the {kind} term a preference."
            yield Edit(Cost.SURRENDER, summary, {"affinity": affinity | {kind: soft}})


def _other_terms(term: Obj, attempt: SchedulingAttempt) -> Iterator[tuple[Cost, str, Obj]]:
    yield from _corrected_key(term, attempt)
    selector = term.get("labelSelector")
    placed = [pod for pod, _ in attempt.placed()]
    for namespace in sorted({namespace_of(p) for p in placed if selects(selector, labels_of(p))}):
        yield Cost.SLIP, f"Look in the namespace {namespace}.", term | {"namespaces": [namespace]}
    wanted = dig(selector, "matchLabels", default={})
    for key, value in wanted.items():
        if meant := misspelt_label(key, value, placed):
            labels = without(wanted, key) | dict([meant])
            fixed = term | {"labelSelector": term["labelSelector"] | {"matchLabels": labels}}
            yield Cost.SLIP, f"Look for pods with {'='.join(meant)}.", fixed


def _corrected_key(rule: Obj, attempt: SchedulingAttempt) -> Iterator[tuple[Cost, str, Obj]]:
    keys = sorted(attempt.label_values)
    if rule["topologyKey"] not in keys and (key := nearest_key(rule["topologyKey"], keys)):
        yield Cost.SLIP, f"Use the topologyKey {key}.", rule | {"topologyKey": key}

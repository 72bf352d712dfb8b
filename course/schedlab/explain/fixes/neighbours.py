"""Steps that fix a pod's rules about other pods: spread, affinity and anti-affinity."""

from collections.abc import Iterator

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.fixes.edit import Cost, Edit, replaced
from schedlab.explain.fixes.repairs import corrected_label, is_control_plane
from schedlab.explain.plugins.inter_pod_affinity import KINDS, misspelt_label
from schedlab.explain.plugins.node_affinity import nearest_key
from schedlab.rules.objects import Obj, dig, labels_of, namespace_of, without
from schedlab.rules.selectors import PREFERRED, REQUIRED, selects
from schedlab.rules.taints import untolerated

_AS_A_PREFERENCE = {
    "podAffinity": "Pods may run far from those that they should be near.",
    "podAntiAffinity": "Pods that were kept apart may share a place, and fail together.",
}


def spread(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    constraints = dig(attempt.pod, "spec", "topologySpreadConstraints", default=[])
    for constraint in constraints:
        yield from corrected_label(constraint["topologyKey"], [], node, attempt)
        for cost, summary, new, gives_up in _other_constraints(constraint, attempt):
            changed = {"topologySpreadConstraints": replaced(constraints, constraint, new)}
            yield Edit(cost, summary, changed, gives_up=gives_up)


def _other_constraints(
    constraint: Obj, attempt: SchedulingAttempt
) -> Iterator[tuple[float, str, Obj, str]]:
    key, skew = constraint["topologyKey"], constraint["maxSkew"] + 1
    for cost, summary, new in _corrected_key(constraint, attempt):
        yield cost, summary, new, ""
    honouring = constraint | {"nodeTaintsPolicy": "Honor"}
    summary = "Leave tainted nodes out of the spread."
    # Nobody means the control plane to count. A tainted worker may be there to be repaired.
    workers = (node for node in attempt.nodes if not is_control_plane(node))
    if any(untolerated(attempt.pod, node) for node in workers):
        yield Cost.COMPROMISE - 0.5, summary, honouring, "The pods spread over fewer places."
    else:
        yield Cost.SLIP, summary, honouring, ""
    unbounded = without(constraint, "minDomains")
    yield Cost.COMPROMISE, "Remove minDomains.", unbounded, "The pods may share fewer places."
    uneven = f"One value of {key} may hold {skew} pods more than another."
    yield Cost.COMPROMISE, f"Allow a skew of {skew}.", constraint | {"maxSkew": skew}, uneven
    soft = unbounded | {"whenUnsatisfiable": "ScheduleAnyway"}
    yield Cost.SURRENDER, "Make the spread a preference.", soft, "All pods may end up in one place."


def pod_affinity(attempt: SchedulingAttempt, node: Obj) -> Iterator[Edit]:
    affinity = dig(attempt.pod, "spec", "affinity", default={})
    for kind in KINDS:
        rules = affinity.get(kind) or {}
        terms = rules.get(REQUIRED) or []
        for term in terms:
            yield from corrected_label(term["topologyKey"], [], node, attempt)
            for cost, summary, new in _other_terms(term, attempt) if kind == "podAffinity" else ():
                fixed = rules | {REQUIRED: replaced(terms, term, new)}
                yield Edit(cost, summary, {"affinity": affinity | {kind: fixed}})
            preferred = [*(rules.get(PREFERRED) or []), {"weight": 100, "podAffinityTerm": term}]
            soft = {REQUIRED: replaced(terms, term), PREFERRED: preferred}
            soft = {field: value for field, value in soft.items() if value}
            summary = f"Make the {kind} term a preference."
            changed = {"affinity": affinity | {kind: soft}}
            yield Edit(Cost.SURRENDER, summary, changed, gives_up=_AS_A_PREFERENCE[kind])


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

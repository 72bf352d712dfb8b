"""Node selectors and node affinity, compared with a rule over every kind of node."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from schedlab.explain import fitting_nodes
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME
from schedlab.rules.objects import Obj, dig, is_worker, labels_of, name_of, scheduler_of
from schedlab.rules.profiles import added_terms, uses
from schedlab.rules.requests import shortages
from schedlab.rules.selectors import PREFERRED, node_is_selected, required_terms, term_holds
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import untolerated
from schedlab_grader.exercises.counterexamples.counterexample import (
    Counterexample,
    refusal,
    relabelled,
    with_nodes,
    with_room,
    workers_of,
)
from schedlab_grader.exercises.counterexamples.labels import (
    Labels,
    all_hold,
    equalities,
    label_cases,
    labels_text,
    one_of_each,
)

# A worker stays a Linux machine that is not a control plane, unless the rule is about that.
_GIVEN_KEYS = {CONTROL_PLANE_KEY, "kubernetes.io/os", "beta.kubernetes.io/os"}
# A kubelet always sets both of these labels, and to the same value.
_ARCH, _BETA_ARCH = "kubernetes.io/arch", "beta.kubernetes.io/arch"
# Not read from the cluster, so that a mark is the same on every machine.
_ARCHITECTURES = ("amd64", "arm64", "ppc64le", "s390x")
_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")


@dataclass(frozen=True)
class _Case:
    node: Obj
    # The labels that make it this case, and how to speak of it.
    labels: Labels
    noun: str

    def __str__(self) -> str:
        return f"{self.noun} with {labels_text(self.labels)}" if self.labels else self.noun


def wrong_fit(pod: Obj, cluster: Snapshot, rules: list[list[Obj]]) -> Counterexample | None:
    """Against "fits each open worker that passes one of `rules`, and no other node"."""

    def is_wanted(node: Obj) -> bool:
        return any(all_hold(rule, labels_of(node)) for rule in rules)

    stated = [one for rule in rules for one in rule]
    wanted: Labels = {}
    profile = cluster.profiles.get(scheduler_of(pod), {})
    added = added_terms(profile) if uses(profile, "filter", "NodeAffinity") else []
    for case in _worker_cases(pod, cluster, stated, _required(pod) + _expressions(added)):
        name = name_of(case.node)
        if is_wanted(case.node) and not wanted:
            wanted = case.labels
        is_allowed = not added or any(term_holds(term, case.node) for term in added)
        if (is_allowed and node_is_selected(pod, case.node)) == is_wanted(case.node):
            continue
        # A request is no rule: any pool may get such nodes later.
        imagined = with_nodes(cluster, [with_room(case.node, pod, cluster)])
        if is_wanted(case.node):
            return refusal(f"it would not fit {case}", pod, imagined, name)
        if name in fitting_nodes(pod, imagined):
            return Counterexample(f"it would also fit {case}", pod, imagined, name, fits=True)
    # Something other than labels may keep it off, such as a request or a neighbour.
    workers = workers_of(cluster)
    # Only the workers that the rule picks must have room. If it picks none yet, the large ones.
    large = [worker for worker in workers if not shortages(pod, worker, [])]
    must_have_room = set(map(name_of, list(filter(is_wanted, workers)) or large or workers))
    for worker in workers:
        node = worker if name_of(worker) in must_have_room else with_room(worker, pod, cluster)
        case = _Case(_opened(relabelled(node, wanted)), wanted, name_of(worker))
        imagined = with_nodes(cluster, [case.node])
        if is_wanted(case.node) and name_of(worker) not in fitting_nodes(pod, imagined):
            return refusal(f"it would not fit {case}", pod, imagined, name_of(worker))
    return _on_the_control_plane(pod, cluster)


def wrong_rank(
    pod: Obj, cluster: Snapshot, better: list[Obj], worse: list[Obj], all_else_equal: bool = False
) -> Counterexample | None:
    """Against "each worker that passes `better` outweighs each that passes `worse`"."""
    for ahead, behind in _contests(pod, cluster, better, worse, all_else_equal):
        lowest = min(ahead, key=lambda case: weight(pod, case.node))
        highest = max(behind, key=lambda case: weight(pod, case.node))
        low, high = weight(pod, lowest.node), weight(pod, highest.node)
        if low > high:
            continue
        first, second = lowest.node, highest.node
        if name_of(first) == name_of(second):
            others = (_renamed(second, n) for n in _names(cluster, []) if n != name_of(first))
            alike = (n for n in others if weight(pod, n) == high and node_is_selected(pod, n))
            second = next(alike, second)
        found = f"{lowest} earns a weight of {low}, and {highest} earns {high}"
        imagined = with_nodes(cluster, [first, second])
        why = "" if high else _no_weight(pod, cluster)
        return Counterexample(found, pod, imagined, name_of(second), True, name_of(first), why)
    return None


def _no_weight(pod: Obj, cluster: Snapshot) -> str:
    terms = [wish["preference"] for wish in _wishes(pod)]
    if all(any(term_holds(term, node) for node in cluster.nodes) for term in terms):
        return "" if terms else "It has no preferred node affinity."
    return "One of its preferences matches no node. That gives no error: is it spelt right?"


def gains(pod: Obj, cluster: Snapshot, better: list[Obj], worse: list[Obj]) -> list[int]:
    """Each weight by which one such worker can lead the other, all else equal, from low to high."""
    leads = set()
    for contest in _contests(pod, cluster, better, worse, all_else_equal=True):
        ahead, behind = ({weight(pod, case.node) for case in cases} for cases in contest)
        leads |= {one - other for one in ahead for other in behind}
    return sorted(leads)


def weight(pod: Obj, node: Obj) -> int:
    return sum(wish["weight"] for wish in _wishes(pod) if term_holds(wish["preference"], node))


def _wishes(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "affinity", "nodeAffinity", PREFERRED, default=[]))


def _expressions(terms: list[Obj]) -> list[Obj]:
    """A node's name and its hostname label are taken to be the same."""
    by_name = [
        field | {"key": HOSTNAME} for term in terms for field in term.get("matchFields") or []
    ]
    return [one for term in terms for one in term.get("matchExpressions") or []] + by_name


def _required(pod: Obj) -> list[Obj]:
    selector = equalities(dig(pod, "spec", "nodeSelector", default={}))
    return selector + _expressions(required_terms(pod) or [])


def _contests(
    pod: Obj, cluster: Snapshot, better: list[Obj], worse: list[Obj], all_else_equal: bool
) -> list[tuple[list[_Case], list[_Case]]]:
    """Groups of workers that pass `better`, each with those that pass `worse` and rival them."""
    stated, wished = [*better, *worse], _expressions([w["preference"] for w in _wishes(pod)])
    stated_keys = {one["key"] for one in stated}
    if stated_keys & {_ARCH, _BETA_ARCH}:
        stated_keys |= {_ARCH, _BETA_ARCH}
    telling = stated_keys | {one["key"] for one in wished}
    contests: dict[object, tuple[list[_Case], list[_Case]]] = {}
    for case in _worker_cases(pod, cluster, stated, _required(pod) + wished):
        if not node_is_selected(pod, case.node):
            continue  # Only a node that passes the filter gets a score.
        labels = labels_of(case.node)
        rest = frozenset(item for item in labels.items() if item[0] not in stated_keys)
        sides = contests.setdefault(rest if all_else_equal else None, ([], []))
        shown = {k: value for k, value in case.labels.items() if value is not None or k in telling}
        for side, rule in zip(sides, (better, worse), strict=True):
            if all_hold(rule, labels):
                side.append(replace(case, labels=shown))
    return [sides for sides in contests.values() if all(sides)]


def _names(cluster: Snapshot, expressions: list[Obj]) -> list[str]:
    """The workers' names, those that the expressions mention, and a new one."""
    taken = [name_of(node) for node in cluster.nodes]
    mentioned = [
        v for one in expressions if one["key"] == HOSTNAME for v in one.get("values") or []
    ]
    new = next(name for n in count(1) if (name := f"node{n:02}") not in taken + mentioned)
    possible = [name for name in mentioned if name not in taken and _NODE_NAME.fullmatch(name)]
    return [*map(name_of, workers_of(cluster)), *possible, new]


def _worker_cases(
    pod: Obj, cluster: Snapshot, stated: list[Obj], written: list[Obj]
) -> Iterator[_Case]:
    expressions = [*stated, *written]
    given = _GIVEN_KEYS - {one["key"] for one in stated} | {HOSTNAME}
    names = [str(name) for name in one_of_each(HOSTNAME, _names(cluster, expressions), expressions)]
    varied = [one for one in expressions if one["key"] not in given]
    for labels in _node_labels(varied, cluster, len(names)):
        for name in names:
            known = cluster.node(name)
            node = _renamed(_opened(relabelled(known or workers_of(cluster)[0], labels)), name)
            noun = name if known else f"a new worker called {name}"
            yield _Case(node, labels, noun if len(names) > 1 else "a worker")


def _node_labels(expressions: list[Obj], cluster: Snapshot, weight: int = 1) -> Iterator[Labels]:
    """Yield the `label_cases` of a node, which always has exactly one architecture."""
    keys = [one["key"] for one in expressions if one["key"] in (_ARCH, _BETA_ARCH)]
    on_arch = [one | {"key": _ARCH} for one in expressions if one["key"] in keys]
    named = [value for one in on_arch for value in one.get("values") or []]
    unnamed = next(value for n in count() if (value := f"other{n or ''}") not in named)
    architectures = one_of_each(_ARCH, [*_ARCHITECTURES, *named, unnamed], on_arch)
    others = [one for one in expressions if one["key"] not in keys]
    for labels in label_cases(others, cluster.nodes, weight * len(architectures)):
        for architecture in architectures:
            yield labels | dict.fromkeys(keys, architecture)


def _on_the_control_plane(pod: Obj, cluster: Snapshot) -> Counterexample | None:
    for node in cluster.nodes:
        is_fenced = not is_worker(node) and untolerated({}, node)
        if not is_fenced or untolerated(pod, node):
            continue
        varied = [one for one in _required(pod) if one["key"] not in {*_GIVEN_KEYS, HOSTNAME}]
        for labels in _node_labels(varied, cluster):
            case = _Case(relabelled(node, labels), labels, name_of(node))
            imagined = with_nodes(cluster, [case.node])
            if node_is_selected(pod, case.node) and name_of(node) in fitting_nodes(pod, imagined):
                why = "It tolerates the taint of that node."
                found = f"it would also fit {case}"
                return Counterexample(found, pod, imagined, name_of(node), fits=True, why=why)
    return None


def _opened(node: Obj) -> Obj:
    """With no taint and no cordon."""
    return node | {"spec": {}}


def _renamed(node: Obj, name: str) -> Obj:
    node = relabelled(node, {HOSTNAME: name})
    return node | {"metadata": node["metadata"] | {"name": name}}

"""Pod affinity and anti-affinity: the pod's own, and that of the pods already placed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from schedlab.explain.admission import selector_of
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.phrases import holds, selector_text, who
from schedlab.explain.plugins.node_affinity import missing_key_hint
from schedlab.explain.verdict import Hint, Reason
from schedlab.rules.census import nominated_node
from schedlab.rules.objects import Obj, dig, labels_of, name_of, namespace_of, node_of
from schedlab.rules.selectors import PREFERRED, REQUIRED, label_choices, selects
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import closest, listed

PLUGIN = "InterPodAffinity"
KINDS = ("podAffinity", "podAntiAffinity")
_AFFINITY_UNMET = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY_UNMET = "node(s) didn't match pod anti-affinity rules"
_UNWELCOME = "node(s) didn't satisfy existing pods anti-affinity rules"
# A zone may hold hundreds of pods that object.
_MOST_OBJECTORS = 3

# A topology key and one of its values.
Domain = tuple[str, str]


@dataclass(frozen=True)
class _Term:
    key: str
    selector: Obj | None
    namespaces: frozenset[str]

    def matches(self, pod: Obj) -> bool:
        return namespace_of(pod) in self.namespaces and selects(self.selector, labels_of(pod))

    def domain_of(self, node: Obj) -> Domain | None:
        value = dig(node, "metadata", "labels", self.key)
        return None if value is None else (self.key, value)


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    filters = [_affinity(attempt), _anti_affinity(attempt), _others_anti_affinity(attempt)]
    return lambda node: (reason for node_filter in filters for reason in node_filter(node))


def preference_sums(pod: Obj, snapshot: Snapshot) -> dict[str, int]:
    """Return each node's score from this plugin, before the scheduler scales it."""
    attempt = SchedulingAttempt.of(pod, snapshot)
    own = _weighted_terms(pod, attempt)
    sums: Counter[Domain | None] = Counter()
    for other, node in attempt.placed():
        # A placed pod's required affinity attracts too, with a weight of 1.
        theirs = [(term, 1) for term in _terms(other, "podAffinity", attempt)]
        for terms, target in ((own, other), (theirs + _weighted_terms(other, attempt), pod)):
            for term, weight in terms:
                if term.matches(target):
                    sums[term.domain_of(node)] += weight
    return {name_of(n): sum(sums[label] for label in labels_of(n).items()) for n in attempt.nodes}


def _term(term: Obj, pod: Obj, attempt: SchedulingAttempt) -> _Term:
    return _Term(term["topologyKey"], selector_of(term, pod), _namespaces(term, pod, attempt))


def _terms(pod: Obj, kind: str, attempt: SchedulingAttempt) -> list[_Term]:
    terms = dig(pod, "spec", "affinity", kind, REQUIRED, default=[])
    return [_term(term, pod, attempt) for term in terms]


def _weighted_terms(pod: Obj, attempt: SchedulingAttempt) -> list[tuple[_Term, int]]:
    return [
        (_term(wish["podAffinityTerm"], pod, attempt), sign * wish["weight"])
        for kind, sign in zip(KINDS, (1, -1), strict=True)
        for wish in dig(pod, "spec", "affinity", kind, PREFERRED, default=[])
    ]


def _namespaces(term: Obj, owner: Obj, attempt: SchedulingAttempt) -> frozenset[str]:
    named, selector = term.get("namespaces") or [], term.get("namespaceSelector")
    if selector is None:
        return frozenset(named or [namespace_of(owner)])
    # A dump may lack the Namespaces. Each has at least its name as a label.
    names = ("default", namespace_of(attempt.pod), *attempt.snapshot.census.namespaces)
    labels = {name: {"kubernetes.io/metadata.name": name} for name in names}
    labels |= {name_of(found): labels_of(found) for found in attempt.snapshot.namespaces}
    return frozenset([*named, *(name for name in labels if selects(selector, labels[name]))])


def _matching(term: _Term, attempt: SchedulingAttempt) -> Iterator[tuple[Obj, Obj]]:
    return ((pod, node) for pod, node in attempt.candidates(term.selector) if term.matches(pod))


def _affinity(attempt: SchedulingAttempt) -> NodeFilter:
    terms = _terms(attempt.pod, "podAffinity", attempt)
    # One and the same pod must match all the terms.
    matched_domains = {
        domain
        for other, node in (_matching(terms[0], attempt) if terms else ())
        if all(term.matches(other) for term in terms)
        for term in terms
        if (domain := term.domain_of(node))
    }
    # The first of a group of pods that want each other is exempt, or none could start.
    is_first = not matched_domains and all(term.matches(attempt.pod) for term in terms)

    def judge(node: Obj) -> Iterator[Reason]:
        for index, term in enumerate(terms):
            domain = term.domain_of(node)
            if domain is None:
                message = f"Has no label {term.key}, the topologyKey of your pod affinity."
                hint = missing_key_hint(term.key, attempt)
                yield Reason(PLUGIN, message, _AFFINITY_UNMET).with_hint(hint)
            elif domain not in matched_domains and not is_first:
                wanted = dict.fromkeys(selector_text(each.selector) for each in terms)
                message = (
                    f"{holds(*domain)} no pod with {listed(wanted)}. Your pod affinity needs one."
                )
                hint = attempt.once((PLUGIN, index), partial(_absence_hint, term, terms, attempt))
                yield Reason(PLUGIN, message, _AFFINITY_UNMET).with_hint(hint)

    return judge


def _anti_affinity(attempt: SchedulingAttempt) -> NodeFilter:
    avoided = [
        (term, {term.domain_of(node) for _, node in _matching(term, attempt)})
        for term in _terms(attempt.pod, "podAntiAffinity", attempt)
    ]

    def judge(node: Obj) -> Iterator[Reason]:
        for term, domains in avoided:
            if (domain := term.domain_of(node)) and domain in domains:
                message = f"{holds(*domain)} a pod with {selector_text(term.selector)}."
                yield Reason(
                    PLUGIN, f"{message} Your anti-affinity forbids that.", _ANTI_AFFINITY_UNMET
                )

    return judge


def _others_anti_affinity(attempt: SchedulingAttempt) -> NodeFilter:
    objectors: dict[Domain, list[tuple[Obj, _Term]]] = {}
    for example, group in attempt.repelling():
        terms = [t for t in _terms(example, "podAntiAffinity", attempt) if t.matches(attempt.pod)]
        for other, node in group if terms else ():
            for term in terms:
                if domain := term.domain_of(node):
                    objectors.setdefault(domain, []).append((other, term))
    # The scheduler skips the whole plugin, nominees and all, if nothing else gives it work.
    has_terms = any(_terms(attempt.pod, kind, attempt) for kind in KINDS)
    others = (other for found in objectors.values() for other, _ in found)
    if not has_terms and all(nominated_node(other) and not node_of(other) for other in others):
        objectors = {}
    keys = list(dict.fromkeys(key for key, _ in objectors))

    @cache
    def objections(domain: Domain) -> list[str]:
        messages = dict.fromkeys(
            f"{holds(*domain)} {who(other)}. That pod's own anti-affinity keeps out pods with "
            f"{selector_text(term.selector)}, such as yours."
            for other, term in objectors.get(domain, [])
        )
        return list(messages)[:_MOST_OBJECTORS]

    def judge(node: Obj) -> Iterator[Reason]:
        labels = dig(node, "metadata", "labels", default={})
        for domain in ((key, labels[key]) for key in keys if key in labels):
            for message in objections(domain):
                yield Reason(PLUGIN, message, _UNWELCOME)

    return judge


def _absence_hint(term: _Term, terms: list[_Term], attempt: SchedulingAttempt) -> Hint:
    """Say why no node at all holds a pod that matches the term, if that is so."""
    if term.selector is None:
        return Hint(" The term has no labelSelector, so it matches no pod.")
    matching = [other for other, _ in _matching(term, attempt)]
    if any(all(each.matches(other) for each in terms) for other in matching):
        return Hint("")
    if matching:
        return Hint(" One and the same pod must match all of your terms.")
    candidates = [other for other, _ in attempt.candidates(term.selector)]
    if elsewhere := [other for other in candidates if selects(term.selector, labels_of(other))]:
        searched = listed(sorted(term.namespaces)) or "no namespace"
        return Hint(
            f" There is one in the namespace {namespace_of(elsewhere[0])}, "
            f"but the term looks in {searched}."
        )
    unplaced = attempt.snapshot.census.unplaced
    if any(term.matches(other) and name_of(other) != name_of(attempt.pod) for other in unplaced):
        return Hint(" Such a pod exists, but it is Pending too.")
    if meant := _meant_label(term, [other for other, _ in attempt.placed()]):
        return Hint(f" No node holds such a pod. Did you mean {meant}?", meant)
    return Hint(" No node holds such a pod.")


def _meant_label(term: _Term, pods: list[Obj]) -> str:
    wanted = [label for labels in label_choices(term.selector or {}) for label in labels]
    searched = [pod for pod in pods if namespace_of(pod) in term.namespaces]
    meant = next(filter(None, (misspelt_label(k, v, searched) for k, v in wanted)), None)
    return "=".join(meant or ())


def misspelt_label(key: str, value: str, pods: list[Obj]) -> tuple[str, str] | None:
    """Return the label of these pods that `key=value` nearly is, if none has it exactly."""
    in_use = sorted({label for pod in pods for label in labels_of(pod).items()})
    if (key, value) in in_use:
        return None
    if meant := closest(value, [v for k, v in in_use if k == key]):
        return key, meant
    meant = closest(key, [k for k, v in in_use if v == value])
    return (meant, value) if meant else None

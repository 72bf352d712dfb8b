"""Spread constraints with `DoNotSchedule`: no domain may get more than `maxSkew` ahead."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from schedlab.explain.admission import selector_of
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.phrases import holds, selector_text
from schedlab.explain.plugins.node_affinity import missing_key_hint
from schedlab.explain.profiles import spread_constraints
from schedlab.explain.verdict import Reason
from schedlab.rules.census import nominated_node
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, is_terminating, labels_of, name_of, namespace_of, node_of
from schedlab.rules.selectors import node_is_selected, selects
from schedlab.rules.taints import untolerated
from schedlab.wording import counted, listed_nodes

PLUGIN = "PodTopologySpread"
_SKEWED = "node(s) didn't match pod topology spread constraints"


@dataclass(frozen=True)
class _Spread:
    """One constraint, with the matching pods counted in each domain that it includes."""

    constraint: Obj
    selector: Obj | None
    counts: dict[str, int]
    # Domains that count although the pod tolerates none of their nodes.
    closed: set[str]
    counts_itself: bool

    @property
    def key(self) -> str:
        return str(self.constraint["topologyKey"])

    @property
    def lacks_domains(self) -> bool:
        return len(self.counts) < int(self.constraint.get("minDomains") or 1)

    @cached_property
    def lowest(self) -> int:
        return 0 if self.lacks_domains else min(self.counts.values())

    @cached_property
    def emptiest(self) -> tuple[str, str, bool]:
        """The emptiest domains' names, "has" or "have", and whether taints close them all."""
        names = sorted(name for name, count in self.counts.items() if count == self.lowest)
        text = listed_nodes(name if self.key == HOSTNAME else f'"{name}"' for name in names)
        return text, "has" if len(names) == 1 else "have", self.closed.issuperset(names)

    def skew_in(self, domain: str) -> int:
        return self.counts.get(domain, 0) + self.counts_itself - self.lowest


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    constraints = spread_constraints(attempt)
    if not constraints:
        return lambda node: iter([])
    keys = {constraint["topologyKey"] for constraint in constraints}
    # A node that lacks the key of one constraint counts for none of them.
    labelled = [node for node in attempt.nodes if keys <= labels_of(node).keys()]
    spreads = [_count(constraint, labelled, attempt) for constraint in constraints]

    def judge(node: Obj) -> Iterator[Reason]:
        for spread in spreads:
            domain = labels_of(node).get(spread.key)
            if domain is None:
                message = f"Has no label {spread.key}, the topologyKey of your spread constraint."
                says = f"{_SKEWED} (missing required label)"
                yield Reason(PLUGIN, message, says).with_hint(missing_key_hint(spread.key, attempt))
            elif spread.skew_in(domain) > spread.constraint["maxSkew"]:
                excess = spread.skew_in(domain) - spread.constraint["maxSkew"]
                yield Reason(PLUGIN, _describe(spread, domain), _SKEWED, shortfall=excess)

    return judge


def _count(constraint: Obj, nodes: list[Obj], attempt: SchedulingAttempt) -> _Spread:
    pod, namespace = attempt.pod, namespace_of(attempt.pod)
    selector = selector_of(constraint, pod)
    # In a spread constraint, an empty selector counts no placed pods. It does count nominated ones.
    is_empty = not any((selector or {}).values())
    by_node = Counter(
        name_of(node)
        for other, node in attempt.candidates(selector)
        if namespace_of(other) == namespace and not is_terminating(other)
        if selects(selector, labels_of(other)) and (not is_empty or _is_nominee(other))
    )
    counts: dict[str, int] = {}
    open_domains = set()
    for node in nodes:
        if constraint.get("nodeAffinityPolicy") != "Ignore" and not node_is_selected(pod, node):
            continue
        domain = labels_of(node)[constraint["topologyKey"]]
        if not untolerated(pod, node):
            open_domains.add(domain)
        elif constraint.get("nodeTaintsPolicy") == "Honor":
            continue
        counts[domain] = counts.get(domain, 0) + by_node[name_of(node)]
    closed = counts.keys() - open_domains
    return _Spread(constraint, selector, counts, closed, selects(selector, labels_of(pod)))


def open_counts(constraint: Obj, attempt: SchedulingAttempt) -> dict[str, int]:
    """Return how many pods the constraint counts in each domain that the pod may enter."""
    labelled = [node for node in attempt.nodes if constraint["topologyKey"] in labels_of(node)]
    spread = _count(constraint, labelled, attempt)
    return {name: count for name, count in spread.counts.items() if name not in spread.closed}


def _is_nominee(pod: Obj) -> bool:
    return not node_of(pod) and bool(nominated_node(pod))


def _describe(spread: _Spread, domain: str) -> str:
    pods = f"{counted(spread.counts[domain], 'pod')} with {selector_text(spread.selector)}"
    where = holds(spread.key, domain)
    skew = (
        f"With your pod the skew would be {spread.skew_in(domain)}, "
        f"and maxSkew is {spread.constraint['maxSkew']}."
    )
    if spread.lacks_domains:
        return (
            f"{where} {pods}. {skew} Your minDomains is {spread.constraint['minDomains']}, "
            f"but it finds {counted(len(spread.counts), 'domain')}, so the emptiest counts as 0."
        )
    names, has, are_closed = spread.emptiest
    message = f"{where} {pods}, while {names} {has} {spread.lowest}. {skew}"
    if are_closed:
        message += f" Taints keep your pod out of {names}, but tainted nodes count."
    return message

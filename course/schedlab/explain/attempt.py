"""One attempt to place one pod: what every plugin reads."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from schedlab.explain.verdict import Reason
from schedlab.rules.census import Placed, indexed, nominated_node, repelling_terms
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    condition,
    dig,
    gates_of,
    is_finished,
    is_pinned,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    scheduler_of,
    uid_of,
)
from schedlab.rules.profiles import answer_to, is_served, uses
from schedlab.rules.requests import allocatable, total_requests
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, taints_of
from schedlab.rules.volumes import claim_names
from schedlab.rules.well_known import is_pool_label
from schedlab.wording import did_you_mean, quoted

T = TypeVar("T")
# A plugin looks at the whole attempt once, and returns one of these to be asked about each node.
NodeFilter = Callable[[Obj], Iterator[Reason]]


@dataclass(frozen=True)
class SchedulingAttempt:
    """A pod and a snapshot. Supposed arrivals and departures are listed, to avoid copying pods."""

    pod: Obj
    snapshot: Snapshot
    arrived: tuple[Placed, ...] = ()
    # Always includes `pod` itself, if the snapshot has it.
    gone: tuple[Obj, ...] = ()
    _answers: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, pod: Obj, snapshot: Snapshot) -> "SchedulingAttempt":
        uid, census = uid_of(pod), snapshot.census
        beside = census.by_node.get(node_of(pod), []) if node_of(pod) else census.unplaced
        itself = [other for other in beside if other is pod or (uid and uid_of(other) == uid)]
        if uid and not itself:  # A fix may have changed its nodeName.
            itself = [other for other in snapshot.pods if uid_of(other) == uid]
        return cls(pod, snapshot, gone=tuple(itself))

    def supposing(
        self, *, arrived: Iterable[Placed] = (), gone: Iterable[Obj] = ()
    ) -> "SchedulingAttempt":
        return replace(self, arrived=(*self.arrived, *arrived), gone=(*self.gone, *gone))

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Return `answer()`, cached under `question`, so that it is not computed for every node."""
        if question not in self._answers:
            self._answers[question] = answer()
        found: T = self._answers[question]
        return found

    @property
    def nodes(self) -> list[Obj]:
        return self.snapshot.nodes

    @property
    def profile(self) -> Obj:
        """That of the pod's scheduler. It is empty for the default one, or an unknown one."""
        return self.snapshot.profiles.get(scheduler_of(self.pod), {})

    @cached_property
    def label_values(self) -> dict[str, set[str]]:
        """The nodes' label keys, each with the values in use."""
        values: dict[str, set[str]] = {}
        for node in self.nodes:
            for key, value in labels_of(node).items():
                values.setdefault(key, set()).add(value)
        return values

    @cached_property
    def has_pools(self) -> bool:
        """Whether the nodes come from a provider's or an autoscaler's pools."""
        return any(map(is_pool_label, self.label_values))

    @cached_property
    def resources(self) -> list[str]:
        """The names of the resources that some node has."""
        return sorted({name for node in self.nodes for name in +allocatable(node)})

    @cached_property
    def taints(self) -> list[Obj]:
        """The distinct taints of all the nodes."""
        return list({format_taint(t): t for node in self.nodes for t in taints_of(node)}.values())

    @cached_property
    def nominees(self) -> dict[str, list[Obj]]:
        """By node, the nominated pods whose priority is at least that of our pod."""
        by_node: dict[str, list[Obj]] = {}
        for other in self.snapshot.census.nominated:
            is_equal = priority_of(other, self.snapshot) >= priority_of(self.pod, self.snapshot)
            if is_equal and id(other) not in self._gone_ids:
                by_node.setdefault(nominated_node(other), []).append(other)
        return by_node

    def pods_on(self, node: Obj) -> list[Obj]:
        name = name_of(node)
        residents = self.snapshot.census.by_node.get(name, [])
        if name in self._gone_from:
            residents = [pod for pod in residents if id(pod) not in self._gone_ids]
        return residents + self._arrived_on.get(name, [])

    def in_transit_on(self, node: Obj) -> list[Obj]:
        """Return the node's Terminating pods, and the nominated pods supposed to have arrived."""
        name = name_of(node)
        leaving = self.snapshot.census.terminating.get(name, [])
        coming = filter(nominated_node, self._arrived_on.get(name, []))
        return [*(pod for pod in leaving if id(pod) not in self._gone_ids), *coming]

    def used_on(self, node: Obj) -> Counter[str]:
        name = name_of(node)
        used = self.snapshot.census.used(name)
        if name in self._gone_from:
            used = used - total_requests(self._gone_from[name])
        if name in self._arrived_on:
            used = used + total_requests(self._arrived_on[name])
        return used

    def placed(self) -> Iterator[tuple[Obj, Obj]]:
        """Yield (pod, node) for each pod that holds a place on a node."""
        return self._present(self.snapshot.census.placed, self.arrived)

    def candidates(self, selector: Obj | None) -> Iterator[tuple[Obj, Obj]]:
        """Yield (pod, node) for the placed pods that the selector picks, and perhaps for others."""
        return self._present(self.snapshot.census.candidates(selector), self.arrived)

    def repelling(self) -> Iterator[tuple[Obj, Iterator[tuple[Obj, Obj]]]]:
        """Yield (example pod, group) for placed pods with the same required anti-affinity."""
        for group in self.snapshot.census.repelling:
            yield group[0][0], self._present(group, [])
        for group in indexed((id(placed[0]), placed) for placed in self.arrived).values():
            if repelling_terms(group[0][0]):
                yield group[0][0], self._present([], group)

    def users_of(self, claim: str) -> Iterator[tuple[Obj, Obj]]:
        namespace = namespace_of(self.pod)
        arrived = [
            (pod, node)
            for pod, node in self.arrived
            if namespace_of(pod) == namespace and claim in claim_names(pod)
        ]
        return self._present(self.snapshot.census.by_claim.get((namespace, claim), []), arrived)

    def _present(
        self, residents: Iterable[Placed], arrived: Iterable[Placed]
    ) -> Iterator[tuple[Obj, Obj]]:
        nodes, gone = self.snapshot.nodes_by_name, self._gone_ids
        staying = (placed for placed in residents if id(placed[0]) not in gone)
        return ((pod, nodes[name]) for pod, name in chain(staying, arrived) if name in nodes)

    @cached_property
    def _gone_ids(self) -> set[int]:
        return set(map(id, self.gone))

    @cached_property
    def _gone_from(self) -> dict[str, list[Obj]]:
        return indexed((node_of(pod), pod) for pod in self.gone if not is_finished(pod))

    @cached_property
    def _arrived_on(self) -> dict[str, list[Obj]]:
        return indexed((node, pod) for pod, node in self.arrived)


def without_pods_of(workload: Obj, snapshot: Snapshot) -> Snapshot:
    return snapshot.without(snapshot.pods_of(workload))


def priority_class_of(pod: Obj, snapshot: Snapshot) -> Obj:
    """Return the PriorityClass that the API server would give the pod, or {}."""
    name = dig(pod, "spec", "priorityClassName")
    for found in snapshot.priorityclasses:
        if name_of(found) == name if name else found.get("globalDefault"):
            return found
    return {}


def priority_of(pod: Obj, snapshot: Snapshot) -> int:
    priority = dig(pod, "spec", "priority")
    return int(priority_class_of(pod, snapshot).get("value", 0) if priority is None else priority)


def may_preempt(pod: Obj, snapshot: Snapshot) -> bool:
    if not uses(SchedulingAttempt(pod, snapshot).profile, "postFilter", "DefaultPreemption"):
        return False
    inherited = priority_class_of(pod, snapshot).get("preemptionPolicy")
    return bool(dig(pod, "spec", "preemptionPolicy", default=inherited) != "Never")


def absent_scheduler(pod: Obj, snapshot: Snapshot) -> str:
    """Return the pod's schedulerName if no such scheduler seems to run, and otherwise ""."""
    name = scheduler_of(pod)
    if snapshot.runs_scheduler_of(pod) or is_pinned(pod):
        return ""
    # In a practice cluster, a placed pod of that name was bound by hand.
    has_placed = snapshot.is_partial and name in snapshot.census.placing_schedulers
    return "" if has_placed or name in snapshot.census.refusing_schedulers else name


def held_back(pod: Obj, snapshot: Snapshot) -> str:
    """Say why the scheduler does not look at the pod at all, or return ""."""
    if gates := gates_of(pod):
        gate = f"{'gate' if len(gates) == 1 else 'gates'} {quoted(gates, 'and')}"
        return f"the scheduler ignores it until someone removes the scheduling {gate}."
    if scheduler := absent_scheduler(pod, snapshot):
        refused = [
            f" The ConfigMap {name_of(one)} in {namespace_of(one)} runs none. {answer_to(one)}"
            for one in snapshot.configurations
            if answer_to(one) and not is_served(one)
        ]
        usual = "".join(refused[:2]) or f' Did you mean that one, "{DEFAULT_SCHEDULER}"?'
        return (
            f'its schedulerName is "{scheduler}", so the default scheduler ignores it.'
            f"{did_you_mean(scheduler, snapshot.profiles) or usual}"
        )
    return ""


def is_preempting(pod: Obj, snapshot: Snapshot) -> bool:
    """Whether weaker pods are leaving the pod's nominated node. A nomination has other uses."""
    leaving = snapshot.census.terminating.get(nominated_node(pod), [])
    return any(priority_of(other, snapshot) < priority_of(pod, snapshot) for other in leaving)


def scheduler_message(pod: Obj) -> str:
    return str(condition(pod, "PodScheduled").get("message", ""))

"""One attempt to place one pod: what every plugin reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from schedlab.explain.verdict import Reason
from schedlab.rules.objects import (
    Obj,
    dig,
    is_finished,
    is_terminating,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot

# A plugin looks at the whole attempt once, and returns one of these to be asked about each node.
NodeFilter = Callable[[Obj], Iterator[Reason]]


@dataclass(frozen=True)
class SchedulingAttempt:
    pod: Obj
    snapshot: Snapshot
    # By node name, and never including `pod` itself.
    residents: dict[str, list[Obj]]
    # Pods that preempted others and wait for the room. Those of lower priority do not count.
    nominees: dict[str, list[Obj]]

    @classmethod
    def of(cls, pod: Obj, snapshot: Snapshot) -> "SchedulingAttempt":
        residents: dict[str, list[Obj]] = {name_of(node): [] for node in snapshot.nodes}
        nominees: dict[str, list[Obj]] = {}
        uid, priority = uid_of(pod), priority_of(pod, snapshot)
        for other in snapshot.pods:
            if other is pod or is_finished(other) or (uid and uid_of(other) == uid):
                continue
            if node := node_of(other):
                residents.get(node, []).append(other)
            elif (node := nominated_node(other)) and priority_of(other, snapshot) >= priority:
                nominees.setdefault(node, []).append(other)
        return cls(pod, snapshot, residents, nominees)

    @property
    def nodes(self) -> list[Obj]:
        return self.snapshot.nodes

    def pods_on(self, node: Obj) -> list[Obj]:
        return self.residents[name_of(node)]

    def with_pods_on(self, node: Obj, pods: list[Obj]) -> "SchedulingAttempt":
        return replace(self, residents=self.residents | {name_of(node): pods})

    def node_label_keys(self) -> list[str]:
        return sorted({key for node in self.nodes for key in labels_of(node)})


def nominated_node(pod: Obj) -> str:
    return "" if is_terminating(pod) else str(dig(pod, "status", "nominatedNodeName", default=""))


def priority_class_of(pod: Obj, snapshot: Snapshot) -> Obj:
    """The class that the API server would give the pod, or an empty one."""
    name = dig(pod, "spec", "priorityClassName")
    for found in snapshot.priorityclasses:
        if name_of(found) == name if name else found.get("globalDefault"):
            return found
    return {}


def priority_of(pod: Obj, snapshot: Snapshot) -> int:
    priority = dig(pod, "spec", "priority")
    return int(priority_class_of(pod, snapshot).get("value", 0) if priority is None else priority)


def may_preempt(pod: Obj, snapshot: Snapshot) -> bool:
    inherited = priority_class_of(pod, snapshot).get("preemptionPolicy")
    return bool(dig(pod, "spec", "preemptionPolicy", default=inherited) != "Never")

"""What people have asked of a cluster, apart from what Kubernetes did about it."""

from collections.abc import Collection
from typing import NamedTuple

from schedlab.rules.layout import GPU, SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_cordoned,
    is_pinned,
    labels_of,
    name_of,
    template_pod,
    uid_of,
)
from schedlab.rules.ports import host_ports
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import AUTOMATIC_PREFIX, format_taint, taints_of

ASPECTS = ("taints", "labels", "cordon", "gpus", "silence")
# The server fills these in from other fields, or at random.
_DERIVED = ("priority", "preemptionPolicy", "volumes")


class Item(NamedTuple):
    """An object, or one of the facts about a node."""

    kind: str
    name: str
    fact: str = ""

    def __str__(self) -> str:
        return f"{self.fact} on {self.name}" if self.fact else f"the {self.kind} {self.name}"


def own_taints(node: Obj) -> set[str]:
    """The node's taints, without those that Kubernetes sets by itself."""
    return {format_taint(t) for t in taints_of(node) if not t["key"].startswith(AUTOMATIC_PREFIX)}


def node_facts(node: Obj, aspects: Collection[str] = ASPECTS) -> set[str]:
    """Noun phrases, such as "the taint a=b:NoSchedule", for all that the node has been given."""
    gpus = dig(node, "status", "capacity", GPU)
    facts = {
        "taints": {f"the taint {taint}" for taint in own_taints(node)},
        "labels": {f"the label {key}={value}" for key, value in labels_of(node).items()},
        "cordon": {"a cordon"} if is_cordoned(node) else set(),
        "gpus": {f"{gpus} {GPU}"} if gpus else set(),
        "silence": {"a silenced kubelet"} if SILENT in annotations_of(node) else set(),
    }
    return set().union(*(facts[aspect] for aspect in aspects))


def written_fields(subject: Obj) -> Obj:
    """What a person writes about a pod or workload. Names and images play no part in scheduling."""
    pod = template_pod(subject)
    fields = {key: value for key, value in pod["spec"].items() if key not in _DERIVED}
    containers = fields.pop("containers")
    fields["resources"] = [container.get("resources") for container in containers]
    fields["ports"] = host_ports(pod)
    if subject["kind"] == "Pod" and not is_pinned(subject):
        fields.pop("nodeName", None)
    outer = {key: subject["spec"].get(key) for key in ("replicas", "strategy")}
    return fields | outer | {"labels": labels_of(pod)}


def intent(snapshot: Snapshot) -> dict[Item, object]:
    """Each thing that somebody set up, with its present form."""
    wishes: dict[Item, object] = {
        Item("Node", name_of(node), fact): True
        for node in snapshot.nodes
        for fact in node_facts(node)
    }
    made = (*snapshot.workloads, *snapshot.poddisruptionbudgets, *snapshot.priorityclasses)
    for obj in (*snapshot.pods, *made):
        if not controller_of(obj):
            # Binding a pod raises its generation, so a pod goes by what can be edited in it.
            is_pod = obj["kind"] == "Pod"
            form = obj["spec"].get("tolerations") if is_pod else dig(obj, "metadata", "generation")
            wishes[Item(obj["kind"], name_of(obj))] = (uid_of(obj), form, labels_of(obj))
    return wishes


def differences(before: dict[Item, object], after: dict[Item, object]) -> list[Item]:
    return [item for item in before | after if before.get(item) != after.get(item)]

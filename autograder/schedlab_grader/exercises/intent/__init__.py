"""What people have asked of a cluster, apart from what Kubernetes did about it."""

from collections.abc import Collection
from typing import NamedTuple

from schedlab.rules.layout import GPU, SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_cordoned,
    is_pinned,
    is_terminating,
    labels_of,
    name_of,
    template_pod,
    uid_of,
)
from schedlab.rules.ports import host_ports
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import AUTOMATIC_PREFIX, format_taint, taints_of
from schedlab_grader.exercises.intent.as_written import (
    STORAGE_AND_ADMISSION,
    as_written,
    body_of,
    written_objects,
)

ASPECTS = ("taints", "labels", "cordon", "gpus", "silence")
# The server fills these in from other fields, or at random.
_DERIVED = ("priority", "preemptionPolicy", "volumes")
_WORKLOAD_FIELDS = (
    "replicas",
    "strategy",
    "podManagementPolicy",
    "volumeClaimTemplates",
    "parallelism",
    "completions",
    "suspend",
    "schedule",
)
# What can be edited in a pod, the last three only while it has a gate.
_EDITABLE = ("tolerations", "schedulingGates", "nodeSelector", "affinity")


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
    pod = template_pod(as_written(subject))
    fields = {key: value for key, value in pod["spec"].items() if key not in _DERIVED}
    containers = fields.pop("containers")
    fields["resources"] = [container.get("resources") for container in containers]
    fields["ports"] = host_ports(pod)
    if subject["kind"] == "Pod" and not is_pinned(subject):
        fields.pop("nodeName", None)
    outer = {key: subject["spec"].get(key) for key in _WORKLOAD_FIELDS}
    return fields | outer | {"labels": labels_of(pod)}


def intent(snapshot: Snapshot) -> dict[Item, object]:
    """Each thing that somebody set up, with its present form."""
    wishes: dict[Item, object] = {
        Item("Node", name_of(node), fact): True
        for node in snapshot.nodes
        for fact in node_facts(node)
    }
    for obj in written_objects(snapshot):
        if obj["kind"] != "Namespace":
            wishes[Item(obj["kind"], name_of(obj))] = (uid_of(obj), _form(obj), labels_of(obj))
    return wishes


def _form(obj: Obj) -> object:
    if obj["kind"] in STORAGE_AND_ADMISSION:
        return body_of(obj), is_terminating(obj)
    # Binding a pod raises its generation, so a pod goes by what can be edited in it.
    if obj["kind"] == "Pod":
        return [obj["spec"].get(key) for key in _EDITABLE]
    return dig(obj, "metadata", "generation")


def differences(before: dict[Item, object], after: dict[Item, object]) -> list[Item]:
    return [item for item in before | after if before.get(item) != after.get(item)]

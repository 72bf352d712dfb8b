"""What a search reports, and the imagined nodes and pods that it is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from schedlab.explain import reason_lines, verdicts
from schedlab.rules.objects import Obj, is_worker, labels_of, name_of
from schedlab.rules.requests import shortages
from schedlab.rules.snapshot import Snapshot


class PastTheBound(Exception):
    """The search gave up. The message follows "but"."""


@dataclass(frozen=True)
class Counterexample:
    """`found` follows "but". The other fields are its claim, which a real scheduler can test."""

    found: str
    pod: Obj
    cluster: Snapshot
    node: str
    # Whether the pod fits the node.
    fits: bool
    # A node that the pod's preferences score no higher than `node`, although they should.
    rival: str = ""
    why: str = ""


def refusal(found: str, pod: Obj, cluster: Snapshot, node: str) -> Counterexample:
    """The pod does not fit a node that it should, with the explainer's reasons."""
    reasons = reason_lines({node: verdicts(pod, cluster)[node]})
    why = "\n".join(["In that imagined cluster:", *reasons])
    return Counterexample(found, pod, cluster, node, fits=False, why=why)


def workers_of(cluster: Snapshot) -> list[Obj]:
    return sorted(filter(is_worker, cluster.nodes), key=name_of)


def relabelled(node: Obj, labels: Mapping[str, str | None]) -> Obj:
    """None removes a label."""
    merged = {
        key: value for key, value in {**labels_of(node), **labels}.items() if value is not None
    }
    return node | {"metadata": node["metadata"] | {"labels": merged}}


def with_room(node: Obj, pod: Obj, cluster: Snapshot) -> Obj:
    """The node with enough of each resource for the pod, beside the pods that it has."""
    lacking = {
        one.resource: f"{one.used + one.requested}{'m' if one.resource == 'cpu' else ''}"
        for one in shortages(pod, node, cluster.pods_on(name_of(node)))
    }
    status = node.get("status", {})
    return node | {"status": status | {"allocatable": status.get("allocatable", {}) | lacking}}


def with_nodes(cluster: Snapshot, nodes: Iterable[Obj]) -> Snapshot:
    """These nodes are added, or take the place of their namesakes."""
    by_name = {name_of(node): node for node in (*cluster.nodes, *nodes)}
    return replace(cluster, nodes=list(by_name.values()))


def with_pods(cluster: Snapshot, pods: Iterable[Obj]) -> Snapshot:
    return replace(cluster, pods=[*cluster.pods, *pods])


def placed(pod: Obj, name: str, node: str) -> Obj:
    """A copy of the pod that already runs on this node."""
    metadata = pod["metadata"] | {"name": name, "uid": f"imagined-{name}"}
    return pod | {"metadata": metadata, "spec": pod["spec"] | {"nodeName": node}}

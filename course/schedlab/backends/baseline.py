"""What a new cluster holds, recorded so that a reset can return to it."""

from collections.abc import Callable, Sequence

from schedlab.api import Api, paths
from schedlab.api.discovery import discover
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, dig, is_ready, is_terminating, name_of, node_of
from schedlab.rules.taints import AUTOMATIC_PREFIX, taints_of

Items = Callable[[str], list[Obj]]

_PROXY = paths.within(KINDS["DaemonSet"].path, "kube-system") + "/kube-proxy"
# A reset clears these without looking at how they began.
_SHORT_LIVED = ("Pod", "Event")


def capture(api: Api) -> Obj:
    """Each collection that a student can add to, with the objects that it starts with."""
    return {
        resource.collection: api.items(resource.collection)
        for resource in discover(api)
        if resource.kind not in _SHORT_LIVED and {"list", "create", "delete"} <= set(resource.verbs)
    }


def unready_node(present: list[Obj], names: Sequence[str]) -> str:
    """Why one of these nodes cannot take a pod yet, or nothing."""
    nodes = {name_of(node): node for node in present}
    for name in names:
        if name not in nodes or not is_ready(nodes[name]):
            return f"{name} is not Ready"
        if any(taint["key"].startswith(AUTOMATIC_PREFIX) for taint in taints_of(nodes[name])):
            return f"Kubernetes has not lifted its taints from {name}"
    return ""


def unready(api: Api, nodes: Sequence[str], items: Items | None = None) -> str:
    """What still stands between a cluster of these nodes and a clean start, or nothing.

    `items` lists a collection, for a caller who has some at hand.
    """
    items = items or api.items
    if obstacle := unready_node(items(paths.NODES), nodes):
        return obstacle
    if not _proxies_are_in_place(api, nodes, items):
        return "the kube-proxy DaemonSet does not run on every node"
    for deployment in items(KINDS["Deployment"].path):
        counts = {dig(deployment, "status", key) for key in ("replicas", "updatedReplicas")}
        if counts != {deployment["spec"]["replicas"]}:
            return f"the Deployment {name_of(deployment)} is still rolling out"
    if not api.find("/api/v1/namespaces/default/serviceaccounts/default"):
        return "the default ServiceAccount does not exist"
    return ""


def _proxies_are_in_place(api: Api, nodes: Sequence[str], items: Items) -> bool:
    """Whether each node has one ready kube-proxy pod, and none is about to be replaced."""
    daemon_set = api.find(_PROXY) or {}
    status, generation = daemon_set.get("status", {}), dig(daemon_set, "metadata", "generation")
    is_current = status.get("observedGeneration") == generation
    if not is_current or status.get("updatedNumberScheduled") != len(nodes):
        return False
    pods = [pod for pod in items(paths.PODS) if name_of(pod).startswith("kube-proxy-")]
    serving = all(is_ready(pod) and not is_terminating(pod) for pod in pods)
    return serving and sorted(map(node_of, pods)) == sorted(nodes)

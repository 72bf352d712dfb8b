"""What a new cluster holds, by collection, so that a reset can return to it.

On the embedded backend that is its starting list, and what the API server makes for itself.
"""

import json
from collections.abc import Callable, Sequence

from schedlab.api import Api, paths
from schedlab.backends.home import Home
from schedlab.files import read_json, write_atomic
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.objects import Obj, dig, is_ready, is_terminating, managers_of, name_of, node_of
from schedlab.rules.taints import AUTOMATIC_PREFIX, taints_of

Items = Callable[[str], list[Obj]]

_PROXY = paths.within(KINDS["DaemonSet"].path, "kube-system") + "/kube-proxy"
# A reset clears pods without looking at how they began.
_COLLECTIONS = [kind.path for kind in KINDS.values() if kind.lasting and kind.name != "Pod"]
_SERVERS_KINDS = (
    *("APIService", "ConfigMap", "FlowSchema", "PriorityLevelConfiguration"),
    *("Service", "ServiceCIDR"),
)
_SERVERS_MANAGERS = ("kube-apiserver", "api-priority-and-fairness-", "kubernetes-service-cidr-")
LAST_OF_THE_SERVERS = paths.within(KINDS["Service"].path, "default") + "/kubernetes"
_WRITE_SECONDS = 30


def capture(api: Api) -> Obj:
    """Return the baseline of a cluster that did not start from a list, as kind's does not."""
    return {path: api.items(path) for path in _COLLECTIONS}


def of_list(api: Api, objects: list[Obj]) -> Obj:
    found: Obj = {path: [] for path in _COLLECTIONS}
    for obj in objects:
        found.get(kind_of(obj).path, []).append(obj)
    for path in (KINDS[kind].path for kind in _SERVERS_KINDS):
        # A user may be at work already.
        found[path] += [
            obj
            for obj in api.items(path)
            if all(manager.startswith(_SERVERS_MANAGERS) for manager in managers_of(obj))
        ]
    return found


def write(home: Home, baseline: Obj) -> None:
    write_atomic(home.baseline_file, json.dumps(baseline))


def read(home: Home) -> dict[str, list[Obj]]:
    """Return the baseline, which may come a second after `up` has returned. {} if it is lost."""
    poll(lambda: home.baseline_file.exists() or not home.is_running(), _WRITE_SECONDS, 0.02)
    return read_json(home.baseline_file)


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

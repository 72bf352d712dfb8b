"""Adds or removes the workers of a running cluster. The node agent follows the state file."""

import json

from schedlab.api import Api, paths
from schedlab.backends.baseline import unready_node
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError
from schedlab.files import read_json, write_atomic
from schedlab.kubelet.reports import new_node
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import name_of, node_of

_READY_SECONDS = 60


def resize(home: Home, spec: ClusterSpec) -> None:
    """Add or remove workers, and return when a pod can run on each. Other nodes keep their pods."""
    api, had = home.api(), home.spec().node_names
    baseline = read_json(home.baseline_file)
    port = baseline[paths.NODES][0]["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    nodes = [new_node(name, port) for name in spec.node_names]
    added = [node for node in nodes if name_of(node) not in had]

    home.forget_scene()
    # A Node made by hand may hold the name of a new worker.
    taken = set(map(name_of, api.items(paths.NODES))) & set(map(name_of, added))
    _remove(api, taken | set(had) - set(spec.node_names))
    write_atomic(home.baseline_file, json.dumps(baseline | {paths.NODES: nodes}))
    write_atomic(home.state_file, json.dumps(home.state() | {"workers": spec.workers}))
    for node in added:
        api.post(paths.NODES, node, fieldManager="kubelet")
    names = list(map(name_of, added))

    def obstacle() -> str:
        return unready_node(api.items(paths.NODES), names)

    if not poll(lambda: not obstacle(), _READY_SECONDS):
        raise ClusterError(f"After {_READY_SECONDS} s, {obstacle()}.")


def _remove(api: Api, names: set[str]) -> None:
    for name in names:
        api.delete(paths.node(name))
        api.delete(f"{paths.within(KINDS['Lease'].path, 'kube-node-lease')}/{name}")
    # Kubernetes would keep their pods for a minute, in case the nodes came back.
    for pod in api.items(paths.PODS):
        if node_of(pod) in names:
            api.delete(paths.of(pod), {"gracePeriodSeconds": 0})

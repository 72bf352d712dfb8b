"""Adds or removes the workers of a running cluster. The node agent follows the state file."""

import json

from schedlab.api import Api, paths
from schedlab.backends import baseline
from schedlab.backends.embedded.objects import default_nodes
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError
from schedlab.files import write_atomic
from schedlab.kubelet.reports import with_kubelet
from schedlab.polling import poll
from schedlab.rules.objects import name_of, node_of

_READY_SECONDS = 60


def resize(home: Home, spec: ClusterSpec) -> None:
    """Add or remove workers, and return when a pod can run on each. Other nodes keep their pods."""
    api, had = home.api(), home.spec().node_names
    began = baseline.read(home)
    port = began[paths.NODES][0]["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    nodes = [with_kubelet(node, port) for node in default_nodes(spec)]
    added = [node for node in nodes if name_of(node) not in had]

    home.forget_scene()
    # A Node made by hand may hold the name of a new worker.
    taken = set(map(name_of, api.items(paths.NODES))) & set(map(name_of, added))
    _remove(api, taken | set(had) - set(spec.node_names))
    baseline.write(home, began | {paths.NODES: nodes})
    write_atomic(home.state_file, json.dumps(home.state() | {"workers": spec.workers}))
    for node in added:
        api.post(paths.NODES, node, fieldManager="kubelet")
    names = list(map(name_of, added))

    def obstacle() -> str:
        return baseline.unready_node(api.items(paths.NODES), names)

    if not poll(lambda: not obstacle(), _READY_SECONDS):
        raise ClusterError(f"After {_READY_SECONDS} s, {obstacle()}.")


def _remove(api: Api, names: set[str]) -> None:
    for name in names:
        api.delete(paths.node(name))
    # Kubernetes would keep their pods for a minute, in case the nodes came back.
    for pod in api.items(paths.PODS):
        if node_of(pod) in names:
            api.delete(paths.of(pod), {"gracePeriodSeconds": 0})

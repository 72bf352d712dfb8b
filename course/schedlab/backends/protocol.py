"""What the supervisor asks of a backend."""

import json
from collections.abc import Callable
from typing import Protocol

from schedlab.backends.home import Home
from schedlab.backends.ledger import Ledger
from schedlab.rules.layout import SILENCE_SECONDS
from schedlab.rules.objects import Obj
from schedlab.rules.profiles import API_VERSION, KIND

# Both backends tune the control plane alike.
SCHEDULER_FLAGS = {
    # Scores for the explainer, and a line for each node update that has reached the scheduler.
    "vmodule": "schedule_one=10,eventhandlers=4",
    "leader-elect": "false",
}
SCHEDULER_CLIENT = {"qps": 500, "burst": 1000}
CONTROLLER_FLAGS = {
    "leader-elect": "false",
    "kube-api-qps": "300",
    "kube-api-burst": "600",
    # A silent node is noticed in about 10 s, not 50, and tainted without a queue.
    "node-monitor-period": "1s",
    "node-monitor-grace-period": f"{SILENCE_SECONDS}s",
    "node-eviction-rate": "10",
    "secondary-node-eviction-rate": "10",
    "large-cluster-size-threshold": "0",
    # A waiting claim is matched with a new volume only this often. The default is 15 s.
    "pvclaimbinder-sync-period": "1s",
}


def scheduler_file(given: Obj, kubeconfig: str) -> str:
    """Return the text that a scheduler starts from. How it reaches the cluster is always ours."""
    # Past 100 nodes it would score only some, and the best node could go unseen.
    usual = {"apiVersion": API_VERSION, "kind": KIND, "percentageOfNodesToScore": 100}
    client = {"clientConnection": {"kubeconfig": kubeconfig} | SCHEDULER_CLIENT}
    return json.dumps(usual | given | client)


class Backend(Protocol):
    server: str
    token: str

    def __init__(self, home: Home, ledger: Ledger) -> None: ...

    def start(self, step: Callable[[str], None]) -> None:
        """Return when a pod can run, naming each step. Note in the ledger what must be cleared."""

    def finish(self) -> None:
        """Do the rest of the start, which a first pod need not wait for. Write the baseline."""

    def check(self) -> None:
        """Raise ClusterError if a part of the cluster has stopped."""

"""One agent stands in for the kubelets of all the nodes."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from schedlab.api import Api, Mirror, Refused, paths
from schedlab.api.client import STRATEGIC
from schedlab.errors import ClusterError
from schedlab.kubelet import reports
from schedlab.kubelet.pods import PodKeeper
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import Obj, annotations_of, dig, is_ready, name_of, node_of, uid_of
from schedlab.rules.requests import is_extended

HEARTBEAT_SECONDS = 2
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_RETRY_SECONDS = 0.5

Task = Callable[[], None]
log = logging.getLogger(__name__)


class Agent:
    """Acts as the kubelet of each node in `names()`, which changes when the cluster is resized."""

    def __init__(self, api: Api, port: int, names: Callable[[], Collection[str]]) -> None:
        self._api, self._port, self._names = api, port, names
        self._work: queue.SimpleQueue[Task] = queue.SimpleQueue()
        # Events have their own thread, so that they never hold a pod back.
        self._events: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._pods = Mirror(api, paths.PODS, self._pod_changed)
        self._nodes = Mirror(api, paths.NODES, self._node_changed)
        self._keeper = PodKeeper(api, self._pods, self._record)
        self._silent: set[str] = set()

    def start(self) -> None:
        """Register the nodes, and look after them until the process ends."""
        for name in self._names():
            self._api.post(paths.NODES, reports.new_node(name, self._port), fieldManager="kubelet")
        self._nodes.start()
        self._pods.start()
        for loop in (partial(_drain, self._work), partial(_drain, self._events), self._beat):
            threading.Thread(target=loop, daemon=True).start()

    def _pod_changed(self, change: str, pod: Obj) -> None:
        if change == "DELETED" or node_of(pod) in self._names():
            self._work.put(partial(self._keeper.sync, uid_of(pod)))

    def _node_changed(self, change: str, node: Obj) -> None:
        if name_of(node) in self._names() and change != "DELETED":
            self._work.put(partial(self._sync_node, uid_of(node), is_new=change == "ADDED"))

    def _sync_node(self, uid: str, *, is_new: bool) -> None:
        self._keeper.forget_nodes()
        node = self._nodes.get(uid)
        if node is None:
            return
        name = name_of(node)
        if SILENT in annotations_of(node):
            self._silent.add(name)
            return
        capacity = dig(node, "status", "capacity", default={})
        allocatable = dig(node, "status", "allocatable", default={})
        status: Obj = {} if is_ready(node) else reports.node_status(name, self._port)
        if changed := {
            resource: capacity.get(resource)
            for resource in filter(is_extended, capacity | allocatable)
            if capacity.get(resource) != allocatable.get(resource)
        }:
            status["allocatable"] = status.get("allocatable", {}) | changed
        if status:
            patch = {"status": status}
            self._api.patch(f"{paths.node(name)}/status", patch, STRATEGIC, fieldManager="kubelet")
        if is_new or name in self._silent:
            self._silent.discard(name)
            self._renew_lease(name)
            for pod in self._pods.objects():
                if node_of(pod) == name:
                    self._pod_changed("MODIFIED", pod)

    def _beat(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            self._work.put(self._keeper.retry_mounts)
            names = self._names()
            for node in self._nodes.objects():
                if name_of(node) in names and SILENT not in annotations_of(node):
                    with suppress(ClusterError, Refused):
                        self._renew_lease(name_of(node))
                    if not is_ready(node):  # A policy may have refused the last report.
                        self._node_changed("MODIFIED", node)

    def _renew_lease(self, name: str) -> None:
        try:
            self._api.patch(f"{_LEASES}/{name}", reports.lease(name))
        except Refused:
            with suppress(Refused):
                self._api.post(_LEASES, reports.lease(name))

    def _record(self, events: list[Obj]) -> None:
        for event in events:
            self._events.put(partial(self._post_event, event))

    def _post_event(self, event: Obj) -> None:
        pod = event["involvedObject"]
        # After a reset, a backlog about starting pods would only litter the next scene.
        if event["type"] == "Warning" or event["reason"] == "Killing" or self._pods.get(pod["uid"]):
            self._api.post(paths.within(paths.EVENTS, pod["namespace"]), event)


def _drain(tasks: "queue.SimpleQueue[Task]") -> None:
    while True:
        task = tasks.get()
        try:
            task()
        except Refused as error:
            # The object went or changed under us. The watch brings whatever is still to do.
            log.debug("%s", error)
        except ClusterError:
            time.sleep(_RETRY_SECONDS)
            tasks.put(task)
        except Exception:
            log.exception("The node agent could not handle an object")

"""One agent stands in for the kubelets of all the nodes.

It sends no heartbeats, since a late one on a busy machine would take a node down. The node
controller is told to wait for ever, and the agent says for it when a silenced node is lost.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from schedlab.api import Api, Mirror, Refused, paths
from schedlab.api.client import STRATEGIC
from schedlab.errors import ClusterError
from schedlab.kubelet import reports
from schedlab.kubelet.pods import PodKeeper
from schedlab.rules.layout import SILENCE_SECONDS, SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_ready,
    is_terminating,
    name_of,
    node_of,
    uid_of,
)
from schedlab.rules.requests import is_extended

_TICK_SECONDS = 1
_RETRY_SECONDS = 0.5

Task = Callable[[], None]
log = logging.getLogger(__name__)


class Agent:
    """Acts for each node that `has_kubelet`. It passes every change of a pod to `on_pod` too."""

    def __init__(
        self,
        api: Api,
        has_kubelet: Callable[[str], bool],
        on_pod: Callable[[str, Obj], None],
        *,
        has_events: bool = True,
    ) -> None:
        self._api, self._has_kubelet, self._on_pod = api, has_kubelet, on_pod
        self._work: queue.SimpleQueue[Task] = queue.SimpleQueue()
        # Events have their own thread, so that they never hold a pod back.
        self._events: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._pods = Mirror(api, paths.PODS, self._pod_changed, self._linked)
        self._nodes = Mirror(api, paths.NODES, self._node_changed)
        self._keeper = PodKeeper(
            api, self._pods, self._record if has_events else lambda events: None
        )
        self._silent_since: dict[str, float] = {}
        self._stopped = threading.Event()
        # Until then nobody else can reach the cluster, so a pod's status cannot be forged.
        self.is_following = False

    def start(self) -> None:
        self._nodes.start()
        self._pods.start()
        for loop in (
            partial(self._drain, self._work),
            partial(self._drain, self._events),
            self._tick,
        ):
            threading.Thread(target=loop, daemon=True).start()

    def _linked(self, is_connected: bool) -> None:
        self.is_following |= is_connected

    def stop(self) -> None:
        self._stopped.set()
        self._nodes.stop()
        self._pods.stop()
        for tasks in (self._work, self._events):
            tasks.put(lambda: None)

    def _pod_changed(self, change: str, pod: Obj) -> None:
        self._on_pod(change, pod)
        if not self.is_following:
            self._work.put(partial(self._keeper.adopt, pod))
            if is_ready(pod) and not is_terminating(pod):
                return
        if change == "DELETED" or (node_of(pod) and self._has_kubelet(node_of(pod))):
            self._work.put(partial(self._keeper.sync, uid_of(pod)))

    def _node_changed(self, change: str, node: Obj) -> None:
        if change != "DELETED" and self._has_kubelet(name_of(node)):
            # Pods may have been waiting for a node that comes late.
            is_new = change == "ADDED" and self._nodes.connected
            self._work.put(partial(self._sync_node, uid_of(node), is_new=is_new))

    def _sync_node(self, uid: str, *, is_new: bool = False) -> None:
        node = self._nodes.get(uid)
        if node is None:
            return
        if SILENT in annotations_of(node):
            since = self._silent_since.setdefault(uid, time.monotonic())
            if is_ready(node) and time.monotonic() - since >= SILENCE_SECONDS:
                report_lost(self._api, node, self._pods_on(node))
            return
        capacity = dig(node, "status", "capacity", default={})
        allocatable = dig(node, "status", "allocatable", default={})
        status: Obj = {} if is_ready(node) else {"conditions": reports.healthy_conditions()}
        if changed := {
            resource: capacity.get(resource)
            for resource in filter(is_extended, capacity | allocatable)
            if capacity.get(resource) != allocatable.get(resource)
        }:
            status["allocatable"] = changed
        if status:
            path = f"{paths.of(node)}/status"
            self._api.patch(path, {"status": status}, STRATEGIC, fieldManager="kubelet")
        if self._silent_since.pop(uid, None) or is_new:
            for pod in self._pods_on(node):
                self._work.put(partial(self._keeper.sync, uid_of(pod)))

    def _pods_on(self, node: Obj) -> list[Obj]:
        return [pod for pod in self._pods.objects() if node_of(pod) == name_of(node)]

    def _tick(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            self._work.put(self._keeper.retry)
            for node in self._nodes.objects():
                # It is due to be lost, or a policy has refused the report that it is back.
                if is_ready(node) == (SILENT in annotations_of(node)):
                    self._node_changed("MODIFIED", node)

    def _record(self, events: list[Obj]) -> None:
        for event in events:
            self._events.put(partial(self._post_event, event))

    def _post_event(self, event: Obj) -> None:
        pod = event["involvedObject"]
        # After a reset, a backlog about starting pods would only litter the next scene.
        if event["type"] == "Warning" or event["reason"] == "Killing" or self._pods.get(pod["uid"]):
            self._api.post(paths.within(paths.EVENTS, pod["namespace"]), event)

    def _drain(self, tasks: "queue.SimpleQueue[Task]") -> None:
        while not self._stopped.is_set():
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


def report_lost(api: Api, node: Obj, pods: list[Obj]) -> None:
    """Write what the node controller does when heartbeats stop. It then taints the node itself."""
    write = partial(api.patch, style=STRATEGIC, fieldManager="kube-controller-manager")
    for pod in filter(is_ready, pods):
        with suppress(Refused):
            write(f"{paths.of(pod)}/status", {"status": {"conditions": [reports.unreadiness()]}})
            event = reports.pod_event(pod, "NodeNotReady", "Node is not ready", "Warning")
            api.post(paths.within(paths.EVENTS, event["involvedObject"]["namespace"]), event)
    write(f"{paths.of(node)}/status", {"status": {"conditions": reports.unknown_conditions()}})

"""Admitting, starting, resizing and ending the pods of every node."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from schedlab.api import Api, Mirror, Refused, paths
from schedlab.api.client import STRATEGIC
from schedlab.kubelet import reports
from schedlab.kubelet.admission import mount_failure, mounted_claims, rejection
from schedlab.kubelet.finishing import asks_to_finish, is_of_a_hook
from schedlab.kubelet.resizing import is_deferred, is_unobserved, resize_refusal
from schedlab.rules.kinds import KINDS
from schedlab.rules.kubelet import REJECTED, preemption, stays_as_dumped, stored_priority
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_finished,
    is_mirror,
    is_terminating,
    namespace_of,
    node_of,
    phase_of,
    uid_of,
)
from schedlab.rules.requests import (
    DEFERRED,
    STATUS_LISTS,
    as_written,
    resized_containers,
)


@dataclass
class _Admitted:
    node: str
    status: Obj
    is_started: bool = False
    mount_failure: str = ""
    is_deferred: bool = False


def _is_misreported(pod: Obj) -> bool:
    return not stays_as_dumped(pod) and not reports.is_up_to_date(pod)


class PodKeeper:
    """Brings one pod at a time to the state that a kubelet would. Used from one thread."""

    def __init__(self, api: Api, pods: Mirror, record: Callable[[list[Obj]], None]) -> None:
        self._api, self._pods, self._record = api, pods, record
        self._admitted: dict[str, _Admitted] = {}
        # Reported as ended, though the watch may still show them as they were before.
        self._ended: set[str] = set()

    def adopt(self, pod: Obj) -> None:
        """Take on a pod of the cluster's starting list. No kubelet would judge it a second time."""
        if phase_of(pod) == "Running" or stays_as_dumped(pod):
            status = {"podIP": dig(pod, "status", "podIP"), "conditions": []}
            self._admitted[uid_of(pod)] = _Admitted(
                node_of(pod), status, is_started=True, is_deferred=is_deferred(pod)
            )

    def sync(self, uid: str) -> None:
        pod = self._pods.get(uid)
        if pod is None or is_finished(pod):
            self._admitted.pop(uid, None)
            self._ended.discard(uid)
        if pod is None or not self._needs_work(pod):
            return
        # Read now, since a watch on the nodes could be behind the one on the pods.
        node = self._api.find(paths.node(node_of(pod)))
        if node is None or SILENT in annotations_of(node):
            return
        if is_terminating(pod):
            self._end(pod)
        elif uid not in self._admitted:
            self._admit(pod, node)
        elif not self._admitted[uid].is_started:
            self._start(pod, node)
        elif asks_to_finish(pod):
            self._finish(pod, reports.succeeded_status(pod))
        elif _is_misreported(pod):
            self._report_running(pod)
        else:
            self._resize(pod, node)

    def retry(self) -> None:
        """Look again at the pods that wait for a volume or for room, the most important first."""
        waiting = [
            pod
            for uid, known in self._admitted.items()
            if (known.is_deferred or not known.is_started) and (pod := self._pods.get(uid))
        ]
        for pod in sorted(waiting, key=stored_priority, reverse=True):
            self.sync(uid_of(pod))

    def _needs_work(self, pod: Obj) -> bool:
        if is_terminating(pod):
            return not is_finished(pod) or bool(pod["metadata"].get("deletionGracePeriodSeconds"))
        if is_finished(pod) or uid_of(pod) in self._ended:
            return False
        known = self._admitted.get(uid_of(pod))
        if not known or known.is_deferred or is_unobserved(pod) or asks_to_finish(pod):
            return True
        return not known.is_started or _is_misreported(pod)

    def _neighbours(self, pod: Obj) -> list[Obj]:
        name = node_of(pod)
        here = [uid for uid, known in self._admitted.items() if known.node == name]
        others = [self._pods.get(uid) for uid in here if uid != uid_of(pod)]
        return [self._as_reported(other) for other in others if other and not is_finished(other)]

    def _as_reported(self, pod: Obj) -> Obj:
        """Return the pod with what it was last granted, which the watch may not show yet."""
        status = self._admitted[uid_of(pod)].status
        granted = {field: status[field] for field in STATUS_LISTS.values() if field in status}
        return pod | {"status": pod["status"] | granted}

    def _admit(self, pod: Obj, node: Obj) -> None:
        neighbours = self._neighbours(pod)
        if refusal := rejection(pod, node, neighbours):
            message = f"{REJECTED}{refusal.message}"
            status = {"phase": "Failed", "reason": refusal.reason, "message": message}
            self._record([reports.pod_event(pod, refusal.reason, refusal.message, "Warning")])
            self._report(pod, status | {"startTime": reports.now()})
            self._ended.add(uid_of(pod))
            return
        for victim in preemption(pod, node, neighbours).victims:
            self._preempt(victim)
        known = filter(None, map(self._admitted.get, map(uid_of, neighbours)))
        free = reports.free_address(node, {one.status["podIP"] for one in known})
        address = reports.ADDRESS if dig(pod, "spec", "hostNetwork") else free
        self._admitted[uid_of(pod)] = _Admitted(node_of(pod), reports.running_status(pod, address))
        self._start(pod, node)

    def _start(self, pod: Obj, node: Obj) -> None:
        known, failure = self._admitted[uid_of(pod)], self._mount_failure(pod, node)
        if not failure:
            if asks_to_finish(pod) or is_of_a_hook(self._api, pod):
                self._finish(pod, known.status | reports.succeeded_status(pod))
            else:
                known.is_started = True
                self._report_running(pod)
            self._record(reports.start_events(pod))
        elif failure != known.mount_failure:
            self._report(pod, reports.creating_status(pod))
            self._record([reports.pod_event(pod, "FailedMount", failure, "Warning")])
            known.mount_failure = failure

    def _resize(self, pod: Obj, node: Obj) -> None:
        """Answer a change of the spec. Only one of resources can be refused."""
        known, neighbours = self._admitted[uid_of(pod)], self._neighbours(pod)
        pod = self._as_reported(pod)
        refusal = resize_refusal(pod, node, neighbours)
        known.is_deferred = refusal is not None and refusal.reason == DEFERRED
        if known.is_deferred and is_deferred(pod) and not is_unobserved(pod):
            return  # It has been told already.
        if refusal:
            self._record(
                [reports.pod_event(pod, f"Resize{refusal.reason}", refusal.message, "Warning")]
            )
        elif resized_containers(pod):
            for victim in preemption(as_written(pod), node, neighbours).victims:
                self._preempt(victim)
            known.status |= reports.resized_status(pod)
            self._record([reports.pod_event(pod, "ResizeCompleted", "Pod resize completed")])
        known.status["observedGeneration"] = dig(pod, "metadata", "generation")
        self._report_running(pod, reports.resize_pending(pod, refusal))

    def _finish(self, pod: Obj, status: Obj) -> None:
        self._report(pod, status)
        del self._admitted[uid_of(pod)]
        self._ended.add(uid_of(pod))

    def _mount_failure(self, pod: Obj, node: Obj) -> str:
        if not mounted_claims(pod):
            return ""
        claims = self._api.items(KINDS["PersistentVolumeClaim"].path)
        volumes = self._api.items(KINDS["PersistentVolume"].path)
        return mount_failure(pod, node, claims, volumes)

    def _preempt(self, pod: Obj) -> None:
        with suppress(Refused):  # It has gone already, which makes room just as well.
            self._report(pod, reports.preempted_status(pod))
        del self._admitted[uid_of(pod)]
        self._ended.add(uid_of(pod))
        self._record(reports.preemption_events(pod))

    def _end(self, pod: Obj) -> None:
        if self._admitted.pop(uid_of(pod), None):
            self._record(reports.stop_events(pod))
        if dig(pod, "metadata", "finalizers"):
            not_ready = {"type": "Ready", "status": "False", "reason": "PodCompleted"}
            with suppress(Refused):  # It must go all the same.
                self._report(pod, {"phase": "Succeeded", "conditions": [not_ready]})
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid_of(pod)}}
        self._api.delete(paths.of(pod), options)
        # A static pod outlives its mirror. A forced deletion, as in a reset, removes its file too.
        if is_mirror(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
            kept = ("name", "labels", "annotations", "ownerReferences")
            mirror = {"metadata": {k: pod["metadata"].get(k) for k in kept}, "spec": pod["spec"]}
            self._api.post(paths.within(paths.PODS, namespace_of(pod)), mirror)

    def _report_running(self, pod: Obj, *more_conditions: Obj) -> None:
        status = self._admitted[uid_of(pod)].status
        if not status["conditions"] and phase_of(pod) != "Running" and not stays_as_dumped(pod):
            status = reports.running_status(pod, reports.ADDRESS)
        conditions = [*status["conditions"], reports.readiness(pod), *more_conditions]
        self._report(pod, status | {"conditions": conditions})

    def _report(self, pod: Obj, status: Obj) -> None:
        # With the uid, a newer pod of the same name refuses the patch.
        patch = {"metadata": {"uid": uid_of(pod)}, "status": status}
        self._api.patch(f"{paths.of(pod)}/status", patch, STRATEGIC, fieldManager="kubelet")

"""Admitting, starting and ending the pods of every node."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from schedlab.api import Api, Mirror, Refused, paths
from schedlab.api.client import STRATEGIC
from schedlab.kubelet import reports
from schedlab.kubelet.admission import mount_failure, mounted_claims, rejection
from schedlab.rules.kinds import KINDS
from schedlab.rules.kubelet import REJECTED, preemption, stays_as_dumped
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_finished,
    is_terminating,
    name_of,
    node_of,
    phase_of,
    uid_of,
)


@dataclass
class _Admitted:
    node: str
    status: Obj
    is_started: bool = False
    mount_failure: str = ""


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
            self._admitted[uid_of(pod)] = _Admitted(node_of(pod), status, is_started=True)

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
        elif self._admitted[uid].is_started:
            self._report_running(pod)
        else:
            self._start(pod, node)

    def retry_mounts(self) -> None:
        for uid in [uid for uid, known in self._admitted.items() if not known.is_started]:
            self.sync(uid)

    def _needs_work(self, pod: Obj) -> bool:
        if is_terminating(pod):
            return not is_finished(pod) or bool(pod["metadata"].get("deletionGracePeriodSeconds"))
        if is_finished(pod) or uid_of(pod) in self._ended:
            return False
        known = self._admitted.get(uid_of(pod))
        if known and known.is_started and stays_as_dumped(pod):
            return False
        return not known or not reports.is_up_to_date(pod)

    def _admit(self, pod: Obj, node: Obj) -> None:
        name = name_of(node)
        here = {uid: known for uid, known in self._admitted.items() if known.node == name}
        neighbours = [p for uid in here if (p := self._pods.get(uid)) and not is_finished(p)]
        if refusal := rejection(pod, node, neighbours):
            message = f"{REJECTED}{refusal.message}"
            status = {"phase": "Failed", "reason": refusal.reason, "message": message}
            self._record([reports.pod_event(pod, refusal.reason, refusal.message, "Warning")])
            self._report(pod, status | {"startTime": reports.now()})
            self._ended.add(uid_of(pod))
            return
        for victim in preemption(pod, node, neighbours).victims:
            self._preempt(victim)
        free = reports.free_address(node, {known.status["podIP"] for known in here.values()})
        address = reports.ADDRESS if dig(pod, "spec", "hostNetwork") else free
        self._admitted[uid_of(pod)] = _Admitted(node_of(pod), reports.running_status(pod, address))
        self._start(pod, node)

    def _start(self, pod: Obj, node: Obj) -> None:
        known, failure = self._admitted[uid_of(pod)], self._mount_failure(pod, node)
        if not failure:
            known.is_started = True
            self._report_running(pod)
            self._record(reports.start_events(pod))
        elif failure != known.mount_failure:
            self._report(pod, reports.creating_status(pod))
            self._record([reports.pod_event(pod, "FailedMount", failure, "Warning")])
            known.mount_failure = failure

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

    def _report_running(self, pod: Obj) -> None:
        status = self._admitted[uid_of(pod)].status
        if not status["conditions"] and phase_of(pod) != "Running":
            status = reports.running_status(pod, reports.ADDRESS)
        self._report(pod, status | {"conditions": [*status["conditions"], reports.readiness(pod)]})

    def _report(self, pod: Obj, status: Obj) -> None:
        # With the uid, a newer pod of the same name refuses the patch.
        patch = {"metadata": {"uid": uid_of(pod)}, "status": status}
        self._api.patch(f"{paths.of(pod)}/status", patch, STRATEGIC, fieldManager="kubelet")

"""Wakes the scheduler and the controllers when they rest although they could go on.

News of a volume or claim reaches the scheduler's queue and its cache separately. If the queue is
first, the pod is tried against the old cache, and then rests for five minutes. Any later change to
the volume or claim wakes it.

A controller whose pod was refused waits twice as long after each refusal, up to 16 minutes. It
does not notice a raised quota, but it does notice a change to its workload.

The DaemonSet controller does not count its nodes again when one returns that still has its pod.
"""

import time
from contextlib import suppress

from schedlab.api import Api, Refused, paths
from schedlab.explain import daemon_nodes
from schedlab.rules.devices import claim_entries
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, condition, dig, namespace_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import claim_names

_KEY = "schedlab/look-again"
_CLAIMS = KINDS["PersistentVolumeClaim"].path
# A write while Kubernetes is at work on the object could cost it a conflict, so they are rare.
_FIRST_SECONDS, _LATER_SECONDS = 0.25, 1.5


def touch(api: Api, path: str) -> None:
    """Annotate the object and take that back, so that those who watch it look again."""
    with suppress(Refused):  # It has gone, or a policy forbids this.
        for value in ("now", None):
            api.patch(path, {"metadata": {"annotations": {_KEY: value}}}, fieldManager="schedlab")


class Wakeups:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._due = time.monotonic() + _FIRST_SECONDS

    def wake_scheduler(self, pod: Obj) -> None:
        """Wake the scheduler for a pod that fits a node now, and has not been placed."""
        names = claim_names(pod)
        if names and condition(pod, "PodScheduled"):
            claims = paths.within(_CLAIMS, namespace_of(pod))
            self._touch_if_due(f"{claims}/{paths.segment(names[0])}")
        elif claim_entries(pod):  # News of devices can be late in the same way.
            self._touch_if_due(paths.of(pod))

    def wake_controller(self, workload: Obj) -> None:
        """Wake the controller of a workload that lacks a pod which would now be admitted."""
        self._touch_if_due(paths.of(workload))

    def wake_daemon_sets(self, snapshot: Snapshot) -> None:
        """Wake the controller of each DaemonSet whose count of nodes is out of date."""
        for daemon_set in snapshot.daemonsets:
            counted = dig(daemon_set, "status", "desiredNumberScheduled")
            if counted != len(daemon_nodes(daemon_set, snapshot)):
                self._touch_if_due(paths.of(daemon_set))

    def _touch_if_due(self, path: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LATER_SECONDS
            touch(self._api, path)

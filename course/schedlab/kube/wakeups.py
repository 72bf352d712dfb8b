"""Makes the scheduler look again at a pod whose volume has arrived.

News of a volume or claim reaches the scheduler's queue and its cache separately. If the queue is
first, the pod is tried against the old cache, and then rests for five minutes. Any later change to
the volume or claim wakes it.
"""

import time
from contextlib import suppress

from schedlab.api import Api, Refused, paths
from schedlab.rules.objects import Obj, condition, namespace_of
from schedlab.rules.volumes import claim_names

_KEY = "schedlab/look-again"
_CLAIMS = paths.SNAPSHOT["persistentvolumeclaims"]
# A write while the scheduler is binding the claim could cost it a conflict, so they are rare.
_FIRST_SECONDS, _LATER_SECONDS = 0.25, 1.5


def touch(api: Api, path: str) -> None:
    """Change the object, and leave it as it was."""
    with suppress(Refused):  # It has gone, or a policy forbids this.
        for value in ("now", None):
            api.patch(path, {"metadata": {"annotations": {_KEY: value}}}, fieldManager="schedlab")


class Wakeups:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._due = time.monotonic() + _FIRST_SECONDS

    def wake(self, pod: Obj) -> None:
        """The pod fits a node now, and has not been placed."""
        names = claim_names(pod)
        if names and condition(pod, "PodScheduled") and time.monotonic() >= self._due:
            self._due = time.monotonic() + _LATER_SECONDS
            claims = paths.within(_CLAIMS, namespace_of(pod))
            touch(self._api, f"{claims}/{paths.segment(names[0])}")

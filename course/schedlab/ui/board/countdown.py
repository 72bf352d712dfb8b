"""When NoExecute taints will evict pods. Kubernetes does not publish its timers."""

import time

from schedlab.rules.objects import Obj, condition, dig, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of
from schedlab.ui.board.feed import seconds_of
from schedlab.ui.picture import Cards


class Countdowns:
    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}

    def update(self, cards: Cards, snapshot: Snapshot) -> dict[str, float]:
        """Return each pod's time of eviction, by uid. As in Kubernetes, a running timer is kept."""
        pods = {uid_of(pod): pod for pod in snapshot.pods}
        self._deadlines = {
            chip.uid: self._deadlines.get(chip.uid)
            or _start(pods[chip.uid], snapshot.nodes_by_name[card.name]) + chip.grace
            for card in cards.nodes
            for chip in card.pods + card.system_pods
            if chip.grace
        }
        return self._deadlines


def _start(pod: Obj, node: Obj) -> float:
    """Return when the eviction timer started: when the pod and the taint first met."""
    arrived = condition(pod, "PodScheduled").get("lastTransitionTime")
    # Only the node controller dates its taints. For others there is the time of the last write.
    added = [taint.get("timeAdded") for taint in taints_of(node) if taint["effect"] == "NoExecute"]
    written = [
        entry.get("time")
        for entry in dig(node, "metadata", "managedFields", default=[])
        if dig(entry, "fieldsV1", "f:spec", "f:taints") is not None
    ]
    stamps = [arrived or pod["metadata"]["creationTimestamp"], *(added if all(added) else written)]
    # Timestamps are rounded down to a whole second.
    return min(time.time(), max(seconds_of(stamp) for stamp in stamps if stamp) + 1)

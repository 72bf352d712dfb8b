"""Notices steps taken between cells, on the board or in a terminal. Grading replays only cells."""

from contextlib import suppress

from schedlab.api import Api
from schedlab.errors import SchedlabError
from schedlab.kube.snapshots import take_snapshot
from schedlab.rules.objects import is_terminating, name_of, node_of, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import seconds_until_eviction
from schedlab_grader.exercises.intent import Item, differences, intent


class OutsideSteps:
    def __init__(self, api: Api, scene: Snapshot) -> None:
        self._api, self.snapshot = api, scene
        self._scene, self._scene_pods = intent(scene), _placements(scene)
        # Each thing last changed outside a cell, with the form it was left in.
        self._steps: dict[Item, object] = {}
        self.is_quiet = True

    def cell_starts(self) -> None:
        before = self.snapshot
        self.cell_ends()
        now, expected = intent(self.snapshot), _on_their_way_out(before)
        for item in differences(intent(before), now):
            if item in now or item not in expected:
                self._steps[item] = now.get(item)
        # To delete or bind a workload's pod changes no wish, but is a step all the same. Once a
        # cell has changed something, though, pods may be moving because of that.
        was_as_set = intent(before) == self._scene and _placements(before) == self._scene_pods
        if self._steps or (was_as_set and _placements(self.snapshot) != self._scene_pods):
            self.is_quiet = False

    def cell_ends(self) -> None:
        with suppress(SchedlabError):
            self.snapshot = take_snapshot(self._api)

    def still_in_effect(self) -> list[str]:
        now = intent(self.snapshot)
        return [
            str(item) if form else f"removing {item}"
            for item, form in self._steps.items()
            if now.get(item) == form != self._scene.get(item)
        ]


def _placements(snapshot: Snapshot) -> set[tuple[str, str]]:
    return {(uid_of(pod), node_of(pod)) for pod in snapshot.pods}


def _on_their_way_out(snapshot: Snapshot) -> set[Item]:
    """Pods that Kubernetes may remove by itself after a cell has ended."""
    waiting = [pod["spec"].get("priority", 0) for pod in snapshot.pods if not node_of(pod)]
    # A workload made a moment ago may have no pods yet.
    waiting += [
        found["value"]
        for found in snapshot.priorityclasses
        if not name_of(found).startswith("system-")
    ]
    return {
        Item("Pod", name_of(pod))
        for pod in snapshot.pods
        if is_terminating(pod)
        or pod["spec"].get("priority", 0) < max(waiting, default=0)
        or seconds_until_eviction(pod, snapshot.node(node_of(pod)) or {}) is not None
    }

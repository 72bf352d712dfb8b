"""Tells the pods that a step removed from those that Kubernetes removed in its own time."""

from schedlab.rules.objects import is_active, is_terminating, name_of, node_of, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import seconds_until_eviction
from schedlab_grader.exercises.intent import Change, Item, Key, differences, intent_of


def removed_pods(scene: Snapshot, before: Snapshot, now: Snapshot) -> dict[Item, Change]:
    """Return the scene's pods that went between two readings."""
    gone = _living(before) & _living(scene) - _living(now)
    return {Key.of(pod): Change.DELETED for pod in before.pods if uid_of(pod) in gone}


def deliberate(
    changes: dict[Item, Change], scene: Snapshot, before: Snapshot
) -> dict[Item, Change]:
    """Leave out the loss of each pod that was already on its way out."""
    if Change.DELETED not in changes.values():
        return changes
    leaving = _threatened(before) | _outdated(scene, before)
    return {
        item: change
        for item, change in changes.items()
        if change is not Change.DELETED or item not in leaving
    }


def _living(snapshot: Snapshot) -> set[str]:
    return set(map(uid_of, filter(is_active, snapshot.pods)))


def _threatened(snapshot: Snapshot) -> set[Key]:
    """Return the pods that are ending, or that a taint or preemption may remove."""
    waiting = [pod["spec"].get("priority", 0) for pod in snapshot.pods if not node_of(pod)]
    # A workload made a moment ago may have no pods yet.
    classes = [one for one in snapshot.priorityclasses if not name_of(one).startswith("system-")]
    highest = max([*waiting, *(one["value"] for one in classes)], default=0)
    return {
        Key.of(pod)
        for pod in snapshot.pods
        if is_terminating(pod)
        or pod["spec"].get("priority", 0) < highest
        or seconds_until_eviction(pod, snapshot.node(node_of(pod)) or {}) is not None
    }


def _outdated(scene: Snapshot, snapshot: Snapshot) -> set[Key]:
    """Return the scene's pods that their controller may remove. A DaemonSet follows the nodes."""
    changed = differences(intent_of(scene), intent_of(snapshot))
    owners = [one for one in scene.workloads if Key.of(one) in changed] + scene.daemonsets
    return {Key.of(pod) for owner in owners for pod in scene.pods_of(owner)}

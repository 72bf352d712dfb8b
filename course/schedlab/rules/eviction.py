"""What a drain asks about a pod: is it a DaemonSet's, has it local data, which budgets cover it."""

from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    is_finished,
    is_mirror,
    is_ready,
    is_terminating,
    labels_of,
    namespace_of,
    phase_of,
)
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot


def is_daemon(pod: Obj) -> bool:
    owner = controller_of(pod)
    is_daemon_set = (owner.get("apiVersion"), owner.get("kind")) == ("apps/v1", "DaemonSet")
    return is_daemon_set and not is_finished(pod)


def must_leave(pod: Obj) -> bool:
    """Whether a drain of the pod's node has to see it gone."""
    is_there = not is_finished(pod) or is_terminating(pod)
    return is_there and not is_mirror(pod) and not is_daemon(pod)


def empty_dirs(pod: Obj) -> list[str]:
    return [one["name"] for one in dig(pod, "spec", "volumes", default=[]) if "emptyDir" in one]


def covers(budget: Obj, pod: Obj) -> bool:
    is_near = namespace_of(pod) == namespace_of(budget)
    return is_near and selects(dig(budget, "spec", "selector"), labels_of(pod))


def budgets_of(pod: Obj, snapshot: Snapshot) -> list[Obj]:
    return [budget for budget in snapshot.poddisruptionbudgets if covers(budget, pod)]


def covered_pods(budget: Obj, snapshot: Snapshot) -> list[Obj]:
    """Return the budget's pods, apart from those that have finished."""
    census = snapshot.census
    placed = (pod for pod, _ in census.candidates(dig(budget, "spec", "selector")))
    return [pod for pod in (*placed, *census.unplaced) if covers(budget, pod)]


def is_held(pod: Obj, budgets: list[Obj]) -> bool:
    """Whether the eviction API would refuse the pod now, given the budgets that cover it."""
    if not budgets or phase_of(pod) != "Running" or is_terminating(pod):
        return False
    if budgets[1:]:
        return True
    status = budgets[0].get("status") or {}
    if not is_ready(pod):
        is_healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
        if is_healthy or dig(budgets[0], "spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow":
            return False
    return status.get("disruptionsAllowed") == 0


def cannot_count(budget: Obj) -> bool:
    """Whether the controller has given up, as it does when a pod's owner has no replica count."""
    return condition(budget, "DisruptionAllowed").get("reason") == "SyncFailed"

"""What a drain asks about a pod: is it a DaemonSet's, has it local data, which budgets cover it."""

from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    is_finished,
    labels_of,
    namespace_of,
)
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot


def is_daemon(pod: Obj) -> bool:
    owner = controller_of(pod)
    is_daemon_set = (owner.get("apiVersion"), owner.get("kind")) == ("apps/v1", "DaemonSet")
    return is_daemon_set and not is_finished(pod)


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


def cannot_count(budget: Obj) -> bool:
    """Whether the controller has given up, as it does when a pod's owner has no replica count."""
    return condition(budget, "DisruptionAllowed").get("reason") == "SyncFailed"

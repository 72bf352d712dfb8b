"""Whether a workload's controller has anything left that it can do."""

import math

from schedlab.explain import daemon_nodes
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_active,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.selectors import node_is_selected, selects
from schedlab.rules.snapshot import Snapshot


def _count(obj: Obj, field: str) -> int:
    return int(dig(obj, "status", field, default=0))


def _replicas(obj: Obj) -> int:
    return int(dig(obj, "spec", "replicas", default=1))


def is_at_work(workload: Obj, snapshot: Snapshot) -> bool:
    if workload["kind"] in ("Job", "CronJob"):
        return False
    if _count(workload, "observedGeneration") < workload["metadata"]["generation"]:
        return workload["kind"] != "DaemonSet" or not _lacks_priority_class(workload, snapshot)
    if workload["kind"] == "Deployment":
        return _deployment_is_at_work(workload, snapshot.replicasets_of(workload))
    if workload["kind"] == "PodDisruptionBudget":
        return _budget_is_stale(workload, snapshot)
    pods = [pod for pod in snapshot.pods_of(workload) if is_active(pod)]
    if workload["kind"] == "DaemonSet":
        return _daemon_set_is_at_work(workload, pods, snapshot)
    if workload["kind"] == "StatefulSet":
        return len(pods) != _replicas(workload) and all(map(is_ready, pods))
    return _replica_set_is_at_work(workload, pods, snapshot)


def _lacks_priority_class(workload: Obj, snapshot: Snapshot) -> bool:
    wanted = dig(workload, "spec", "template", "spec", "priorityClassName")
    return bool(wanted) and wanted not in map(name_of, snapshot.priorityclasses)


def _replica_set_is_at_work(replica_set: Obj, pods: list[Obj], snapshot: Snapshot) -> bool:
    ready = sum(map(is_ready, pods))
    counts = [
        _count(replica_set, key) for key in ("replicas", "readyReplicas", "availableReplicas")
    ]
    if counts != [len(pods), ready, ready]:
        return True
    failure = condition(replica_set, "ReplicaFailure").get("message", "")
    if "no PriorityClass" in failure and not _lacks_priority_class(replica_set, snapshot):
        failure = ""  # The class has been made since, so the next try will succeed.
    return len(pods) != _replicas(replica_set) and not failure


def _daemon_set_is_at_work(daemon_set: Obj, pods: list[Obj], snapshot: Snapshot) -> bool:
    if _lacks_priority_class(daemon_set, snapshot):
        return False
    wanted = [name for name in daemon_nodes(daemon_set, snapshot) if _is_up(name, snapshot)]
    # A Pending pod has no node yet, but already stands for one.
    unbound = sum(not node_of(pod) for pod in pods)
    if len(set(wanted) - set(map(node_of, pods))) > unbound:
        return True
    template = daemon_set["spec"]["template"]
    hosts = filter(None, (snapshot.node(node_of(pod)) for pod in pods))
    if not all(node_is_selected(template, node) for node in hosts):
        return True
    outdated = _count(daemon_set, "updatedNumberScheduled") < len(wanted)
    rolls = dig(daemon_set, "spec", "updateStrategy", "type") == "RollingUpdate"
    return outdated and rolls and all(map(is_ready, pods))


def _is_up(name: str, snapshot: Snapshot) -> bool:
    return is_ready(snapshot.node(name) or {})


def _budget_is_stale(budget: Obj, snapshot: Snapshot) -> bool:
    if condition(budget, "DisruptionAllowed").get("reason") == "SyncFailed":
        return False
    covered = [pod for pod in snapshot.pods if _covers(budget, pod)]
    others = [other for other in snapshot.poddisruptionbudgets if other is not budget]
    if any(_covers(other, pod) for other in others for pod in covered):
        return False  # When a pod with two budgets changes, the controller updates only one.
    healthy = sum(is_ready(pod) and not is_terminating(pod) for pod in covered)
    return _count(budget, "currentHealthy") != healthy


def _covers(budget: Obj, pod: Obj) -> bool:
    is_near = namespace_of(pod) == namespace_of(budget)
    return is_near and selects(budget["spec"].get("selector"), labels_of(pod))


def current_replica_set(deployment: Obj, replica_sets: list[Obj]) -> Obj | None:
    """The one that is made from the Deployment's present template."""

    def template(obj: Obj) -> object:
        found = obj["spec"]["template"]
        labels = {k: v for k, v in labels_of(found).items() if k != "pod-template-hash"}
        return labels, dig(found, "metadata", "annotations"), found["spec"]

    return next((owned for owned in replica_sets if template(owned) == template(deployment)), None)


def _deployment_is_at_work(deployment: Obj, replica_sets: list[Obj]) -> bool:
    if dig(deployment, "spec", "paused"):
        return False
    new = current_replica_set(deployment, replica_sets)
    if new is None:
        return True
    for field in ("replicas", "availableReplicas"):
        if _count(deployment, field) != sum(_count(owned, field) for owned in replica_sets):
            return True
    old = [owned for owned in replica_sets if owned is not new and _replicas(owned)]
    if not old:
        return _replicas(new) != _replicas(deployment)
    return _rollout_can_advance(deployment, new, old)


def _rollout_can_advance(deployment: Obj, new: Obj, old: list[Obj]) -> bool:
    """The arithmetic of a rolling update. When neither step is allowed, it is stuck."""
    limits = dig(deployment, "spec", "strategy", "rollingUpdate")
    if limits is None:
        return True
    desired = _replicas(deployment)

    def share(limit: int | str) -> float:
        return limit if isinstance(limit, int) else int(limit.rstrip("%")) * desired / 100

    surge = math.ceil(share(limits["maxSurge"]))
    must_stay = desired - (math.floor(share(limits["maxUnavailable"])) or int(surge == 0))
    total = sum(map(_replicas, [new, *old]))
    if _replicas(new) > desired or (_replicas(new) < desired and total < desired + surge):
        return True
    if total - must_stay - (_replicas(new) - _count(new, "availableReplicas")) <= 0:
        return False
    has_unhealthy = any(_replicas(owned) > _count(owned, "availableReplicas") for owned in old)
    return has_unhealthy or _count(deployment, "availableReplicas") > must_stay

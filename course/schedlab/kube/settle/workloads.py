"""Whether a workload's controller has anything left that it can do."""

from schedlab.backends.pod_limit import PAUSED
from schedlab.explain import daemon_nodes
from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.kube.settle.jobs import job_is_at_work
from schedlab.kube.settle.stateful_sets import stateful_set_is_at_work
from schedlab.rules.eviction import budgets_of, cannot_count, covered_pods
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    condition,
    dig,
    is_active,
    is_ready,
    is_terminating,
    labels_of,
    node_of,
)
from schedlab.rules.selectors import node_is_selected
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import (
    GENERATION,
    GENERATION_LABEL,
    current_replica_set,
    daemon_target,
    rolling_limits,
)

_COLLECTOR_FINALIZERS = {"orphan", "foregroundDeletion"}


def _count(obj: Obj, field: str) -> int:
    return int(dig(obj, "status", field, default=0))


def _replicas(obj: Obj) -> int:
    return int(dig(obj, "spec", "replicas", default=1))


def is_at_work(workload: Obj, snapshot: Snapshot, dry_runs: DryRuns) -> bool:
    kind = workload["kind"]
    if is_terminating(workload):
        finalizers = dig(workload, "metadata", "finalizers", default=[])
        return not finalizers or not _COLLECTOR_FINALIZERS.isdisjoint(finalizers)
    if kind == "CronJob":
        return False  # It acts only by the clock. Its Jobs speak for themselves.
    if kind == "Job":
        return job_is_at_work(workload, snapshot, dry_runs)
    if cannot_count(workload):
        return False
    if _count(workload, "observedGeneration") < workload["metadata"]["generation"]:
        return True
    if kind == "Deployment":
        return _deployment_is_at_work(workload, snapshot.replicasets_of(workload))
    if kind == "PodDisruptionBudget":
        return _budget_is_stale(workload, snapshot)
    if kind == "StatefulSet":
        return stateful_set_is_at_work(workload, snapshot, dry_runs)
    pods = [pod for pod in snapshot.pods_of(workload) if is_active(pod)]
    if kind == "DaemonSet":
        return _daemon_set_is_at_work(workload, pods, snapshot, dry_runs)
    return _replica_set_is_at_work(workload, pods, dry_runs)


def _replica_set_is_at_work(replica_set: Obj, pods: list[Obj], dry_runs: DryRuns) -> bool:
    ready = sum(map(is_ready, pods))
    counts = [
        _count(replica_set, key) for key in ("replicas", "readyReplicas", "availableReplicas")
    ]
    if counts != [len(pods), ready, ready]:
        return True
    if len(pods) == _replicas(replica_set):
        return False
    failure = condition(replica_set, "ReplicaFailure")
    if failure.get("reason") != "FailedCreate":
        return not failure
    # A runaway is let go now and then, only to be paused again.
    return PAUSED not in failure["message"] and not dry_runs.refuses_pod(replica_set)


def _daemon_set_is_at_work(
    daemon_set: Obj, pods: list[Obj], snapshot: Snapshot, dry_runs: DryRuns
) -> bool:
    template = daemon_set["spec"]["template"]
    # A Pending pod is not looked at again when only its node changes.
    hosts = filter(None, (snapshot.node(node_of(pod)) for pod in pods))
    if not all(node_is_selected(template, node) for node in hosts):
        return True
    wanted = [name for name in daemon_nodes(daemon_set, snapshot) if _is_up(name, snapshot)]
    if set(wanted) - set(map(daemon_target, pods)):
        return not dry_runs.refuses_pod(daemon_set)
    rolling = dig(daemon_set, "spec", "updateStrategy", "rollingUpdate")
    rolls = dig(daemon_set, "spec", "updateStrategy", "type") == "RollingUpdate"
    if not rolls or _count(daemon_set, "updatedNumberScheduled") >= len(wanted):
        return False
    unready = [pod for pod in pods if not is_ready(pod)]
    if dig(rolling, "maxSurge") not in (None, 0, "0%"):
        return not unready and not dry_runs.refuses_pod(daemon_set)
    # An old pod that is not Ready is replaced at once. A new one holds the update up.
    generation = annotations_of(daemon_set).get(GENERATION)
    made_from = {labels_of(pod).get(GENERATION_LABEL) for pod in unready}
    return made_from != {generation}


def _is_up(name: str, snapshot: Snapshot) -> bool:
    return is_ready(snapshot.node(name) or {})


def _budget_is_stale(budget: Obj, snapshot: Snapshot) -> bool:
    covered = covered_pods(budget, snapshot)
    if _count(budget, "currentHealthy") == sum(is_ready(p) and is_active(p) for p in covered):
        return False
    # When a pod with two budgets changes, the controller updates only one.
    return all(len(budgets_of(pod, snapshot)) == 1 for pod in covered)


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
    """Whether a rolling update may add a new pod or remove an old one. If not, it is stuck."""
    limits = rolling_limits(deployment)
    if limits is None:
        return True
    desired = _replicas(deployment)
    surge, must_stay = limits.surge, desired - limits.unavailable
    total = sum(map(_replicas, [new, *old]))
    if _replicas(new) > desired or (_replicas(new) < desired and total < desired + surge):
        return True
    if total - must_stay - (_replicas(new) - _count(new, "availableReplicas")) <= 0:
        return False
    has_unhealthy = any(_replicas(owned) > _count(owned, "availableReplicas") for owned in old)
    return has_unhealthy or _count(deployment, "availableReplicas") > must_stay

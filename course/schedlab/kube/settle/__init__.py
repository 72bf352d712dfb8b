"""Knowing when Kubernetes has finished reacting, so that nobody waits for a fixed time.

The cluster has settled when no controller, scheduler or kubelet has a step left to take. A pod
is taken to stay Pending only when the real scheduler has said so and no node fits it now: the
scheduler's own verdict may be from before the latest change.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from schedlab.explain import could_preempt, fitting_nodes, unmodelled
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.filtering import attempt_for
from schedlab.explain.plugins.dynamic_resources import doubts
from schedlab.explain.profiles import profile_doubts
from schedlab.kube.connection import Connection
from schedlab.kube.settle.devices import lacks_a_claim, steps_of_devices
from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.kube.settle.jobs import waits_to_be_counted
from schedlab.kube.settle.quotas import Recounts, quota_is_stale
from schedlab.kube.settle.volumes import held_for, steps_of_volumes
from schedlab.kube.settle.wakeups import Wakeups
from schedlab.kube.settle.workloads import is_at_work
from schedlab.kube.snapshots import completed, nodes_and_pods, take_snapshot
from schedlab.kubelet.admission import mount_failure, mounted_claims
from schedlab.kubelet.finishing import asks_to_finish
from schedlab.kubelet.reports import is_simulated
from schedlab.kubelet.resizing import is_being_resized
from schedlab.polling import poll
from schedlab.rules.devices import claim_entries
from schedlab.rules.kubelet import stays_as_dumped, unmet_gates
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    condition,
    controller_of,
    dig,
    is_active,
    is_cordoned,
    is_finished,
    is_ready,
    is_terminating,
    name_of,
    node_of,
    phase_of,
    status_of,
    uid_of,
)
from schedlab.rules.profiles import is_unanswered
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import CORDON_TAINT, seconds_until_eviction, taints_of
from schedlab.rules.volumes import claim_names

_DOWN_KEYS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
_WORKLOAD_APIS = ("apps/v1", "batch/v1")
_CREATING = ("ContainerCreating", "PodInitializing")

Look = Callable[[], Snapshot]


class Settled(NamedTuple):
    snapshot: Snapshot
    # What was still under way when time ran out, or nothing.
    unfinished: str


def settle(connection: Connection, timeout: float, timers: float = 0) -> Settled:
    """Wait for the cluster, and for the eviction timers of up to `timers` seconds now running."""
    outcome = _wait(connection, timeout, set())
    timed = {
        uid_of(pod)
        for pod in outcome.snapshot.pods
        if (seconds := _timer(pod, outcome.snapshot)) and seconds <= timers
    }
    # Their replacements may start timers of their own, without end. Those are not waited for.
    return (
        _wait(connection, timeout + timers, timed) if timed and not outcome.unfinished else outcome
    )


def settle_as_watched(connection: Connection, timeout: float, look: Look) -> Settled:
    """Settle by what `look` shows. That spares the listings, but its kinds may be out of step."""
    return _wait(connection, timeout, set(), look)


def _wait(
    connection: Connection, timeout: float, timed: set[str], look: Look | None = None
) -> Settled:
    api, has_kubelet = connection.api, cache(connection.spec.has_kubelet)
    wakeups, recounts = Wakeups(api), Recounts(api)

    def settled() -> Snapshot | None:
        # Most looks end here, after two requests in place of one for each kind.
        partial = look() if look else nodes_and_pods(connection)
        if any(_steps_of_nodes_and_pods(partial, has_kubelet, timed)):
            return None
        snapshot = partial if look else completed(connection, partial)
        if recounts.are_due(snapshot):
            return None
        dry_runs = DryRuns(api, snapshot)
        if any(_steps_of_controllers(snapshot, dry_runs)):
            for workload in dry_runs.admitted:
                wakeups.wake_controller(workload)
            wakeups.wake_daemon_sets(snapshot)
            return None
        if pod := _unplaced(snapshot):
            wakeups.wake_scheduler(pod)
            return None
        return snapshot

    if snapshot := poll(settled, timeout, slowest=0.25):
        return Settled(snapshot, "")
    last = take_snapshot(connection)
    steps = chain(
        _steps_of_nodes_and_pods(last, has_kubelet, timed),
        _steps_of_controllers(last, DryRuns(api, last)),
    )
    if step := next(steps, ""):
        return Settled(last, step)
    pod = _unplaced(last)
    return Settled(last, f"the scheduler has not placed the pod {name_of(pod)}" if pod else "")


def _steps_of_nodes_and_pods(
    snapshot: Snapshot, has_kubelet: Callable[[str], bool], timed: set[str]
) -> Iterator[str]:
    # With every node down, the node controller takes the fault to be its own, and evicts nothing.
    down_taints = 2 if any(map(is_ready, snapshot.nodes)) else 1
    for node in snapshot.nodes:
        if has_kubelet(name_of(node)) and _node_is_changing(node, down_taints):
            yield f"Kubernetes has not caught up with the state of {name_of(node)}"
    for pod in snapshot.pods:
        if _is_half_deleted(pod) or waits_to_be_counted(pod):
            yield f"the pod {name_of(pod)} is being deleted"
        elif node_of(pod):
            if step := _next_step_on_node(pod, snapshot, has_kubelet, uid_of(pod) in timed):
                yield f"the pod {name_of(pod)} {step}"
        elif _awaits_a_scheduler(pod, snapshot) and _is_unseen(pod) and not _has_claims(pod):
            yield f"the scheduler has not looked at the pod {name_of(pod)}"


def _steps_of_controllers(snapshot: Snapshot, dry_runs: DryRuns) -> Iterator[str]:
    for quota in snapshot.resourcequotas:
        if quota_is_stale(quota, snapshot):
            yield f"the ResourceQuota {name_of(quota)} has not been counted again"
    for holder in snapshot.configurations:
        if is_unanswered(holder):
            yield f"the scheduler of the ConfigMap {name_of(holder)} is starting or stopping"
    yield from steps_of_volumes(snapshot, dry_runs)
    yield from steps_of_devices(snapshot, dry_runs)
    for workload in (*snapshot.workloads, *snapshot.poddisruptionbudgets):
        if is_at_work(workload, snapshot, dry_runs):
            yield f"the {workload['kind']} {name_of(workload)} is still at work"
    yield from _steps_of_garbage_collector(snapshot)
    yield from _steps_of_mounts(snapshot)


def _steps_of_garbage_collector(snapshot: Snapshot) -> Iterator[str]:
    owners = set(map(uid_of, snapshot.workloads))
    for owned in (*snapshot.replicasets, *snapshot.jobs, *filter(is_active, snapshot.pods)):
        owner = controller_of(owned)
        is_orphan = owner.get("apiVersion") in _WORKLOAD_APIS and owner["uid"] not in owners
        # Another owner may keep it from the garbage collector.
        if is_orphan and len(owned["metadata"]["ownerReferences"]) == 1:
            yield f"{name_of(owned)} has outlived its owner"


def _steps_of_mounts(snapshot: Snapshot) -> Iterator[str]:
    storage = snapshot.persistentvolumeclaims, snapshot.persistentvolumes
    for pod in snapshot.pods:
        if phase_of(pod) == "Pending" and status_of(pod) in _CREATING and not stays_as_dumped(pod):
            node = snapshot.node(node_of(pod))
            if (
                node
                and SILENT not in annotations_of(node)
                and not mount_failure(pod, node, *storage)
            ):
                yield f"the pod {name_of(pod)} is starting"


def _with_held_pods_placed(snapshot: Snapshot) -> Snapshot:
    """Put each pod that waits for a provisioner on the node that the scheduler holds for it."""

    def placed(pod: Obj) -> Obj:
        node = "" if node_of(pod) else held_for(pod, snapshot)
        return pod | {"spec": pod["spec"] | {"nodeName": node}} if node else pod

    return replace(snapshot, pods=list(map(placed, snapshot.pods)))


def _unplaced(snapshot: Snapshot) -> Obj | None:
    """A pod that the scheduler has yet to look at, or could place now."""
    snapshot = _with_held_pods_placed(snapshot)
    waiting = [pod for pod in snapshot.pods if _awaits_a_scheduler(pod, snapshot)]
    for pod in filter(_is_unseen, waiting):
        if not lacks_a_claim(pod, snapshot):
            return pod
    for pod in {_likeness(pod): pod for pod in waiting}.values():
        if _is_modelled(pod, snapshot) and (
            fitting_nodes(pod, snapshot) or could_preempt(pod, snapshot)
        ):
            return pod
    return None


def _is_modelled(pod: Obj, snapshot: Snapshot) -> bool:
    if claim_entries(pod) and (_is_unseen(pod) or doubts(attempt_for(pod, snapshot))):
        return False
    return not unmodelled(pod) and not profile_doubts(SchedulingAttempt(pod, snapshot))


def _has_claims(pod: Obj) -> bool:
    return bool(claim_names(pod) or claim_entries(pod))


def _likeness(pod: Obj) -> tuple[str, ...]:
    """Return a key that is equal for pods which fit the same nodes, as plain replicas do."""
    owner = controller_of(pod)
    return (owner["uid"] if owner.get("kind") == "ReplicaSet" else uid_of(pod), *claim_names(pod))


def _is_unseen(pod: Obj) -> bool:
    return not condition(pod, "PodScheduled")


def _is_half_deleted(pod: Obj) -> bool:
    """Whether the pod is between the two writes with which the API server deletes it."""
    waits_for = ("deletionGracePeriodSeconds", "finalizers")
    return is_terminating(pod) and not any(dig(pod, "metadata", key) for key in waits_for)


def _awaits_a_scheduler(pod: Obj, snapshot: Snapshot) -> bool:
    is_open = not node_of(pod) and not pod["spec"].get("schedulingGates")
    return is_open and is_active(pod) and snapshot.runs_scheduler_of(pod)


def _node_is_changing(node: Obj, down_taints: int) -> bool:
    taints = {(taint["key"], taint["effect"]) for taint in taints_of(node)}
    if is_cordoned(node) != ((CORDON_TAINT["key"], "NoSchedule") in taints):
        return True
    down = {taint for taint in taints if taint[0] in _DOWN_KEYS}
    if SILENT in annotations_of(node):
        return len(down) < down_taints
    return bool(down) or not is_ready(node)


def _timer(pod: Obj, snapshot: Snapshot) -> int | None:
    node = snapshot.node(node_of(pod))
    return None if node is None or is_terminating(pod) else seconds_until_eviction(pod, node)


def _next_step_on_node(
    pod: Obj, snapshot: Snapshot, has_kubelet: Callable[[str], bool], is_timed: bool
) -> str:
    node = snapshot.node(node_of(pod))
    seconds = _timer(pod, snapshot)
    if seconds == 0 or (is_timed and seconds):
        return "is about to be evicted"
    if node is None or not has_kubelet(node_of(pod)) or SILENT in annotations_of(node):
        return ""  # No kubelet is listening.
    if is_terminating(pod):
        # With no grace left, only a finalizer can be holding it.
        return "is Terminating" if dig(pod, "metadata", "deletionGracePeriodSeconds") else ""
    if phase_of(pod) == "Running" and is_being_resized(pod, node, snapshot):
        return "is being resized"
    if phase_of(pod) == "Running" and asks_to_finish(pod) and is_simulated(node):
        return "is about to finish"
    if is_finished(pod) or stays_as_dumped(pod):
        return ""
    if is_ready(pod):
        return "is about to lose its readiness" if unmet_gates(pod) else ""
    if phase_of(pod) == "Pending":
        # Whether a pod with claims can be created is left to `_steps_of_mounts`.
        is_creating = status_of(pod) in _CREATING and not mounted_claims(pod)
        return "is starting" if is_creating or status_of(pod) == "Pending" else ""
    if condition(pod, "ContainersReady").get("status") == "True":
        may_stay = bool(unmet_gates(pod))
    else:
        may_stay = any("readinessProbe" in container for container in pod["spec"]["containers"])
    return "is not Ready yet" if status_of(pod) == "Running" and not may_stay else ""

"""Knowing when Kubernetes has finished reacting, so that nobody waits for a fixed time.

The cluster has settled when no controller, scheduler or kubelet has a step left to take. A pod
is taken to stay Pending only when the real scheduler has said so and no node fits it now: the
scheduler's own verdict may be from before the latest change.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from schedlab.explain import could_preempt, fitting_nodes, unmodelled
from schedlab.kube.connection import Connection
from schedlab.kube.rollouts import is_at_work
from schedlab.kube.snapshots import completed, nodes_and_pods, take_snapshot
from schedlab.polling import poll
from schedlab.rules.kubelet import unmet_gates
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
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
    scheduler_of,
    status_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import CORDON_TAINT, seconds_until_eviction, taints_of

_DOWN_KEYS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
_STARTING = ("Pending", "ContainerCreating", "PodInitializing")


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


def _wait(connection: Connection, timeout: float, timed: set[str]) -> Settled:
    api, kubelets = connection.api, set(connection.spec.node_names)

    def settled() -> Snapshot | None:
        # Most looks end here, after two requests in place of nine.
        partial = nodes_and_pods(api)
        if any(_steps_of_nodes_and_pods(partial, kubelets, timed)):
            return None
        snapshot = completed(api, partial)
        return None if any(_steps_of_controllers(snapshot)) else snapshot

    if snapshot := poll(settled, timeout, slowest=0.25):
        return Settled(snapshot, "")
    last = take_snapshot(api)
    steps = chain(_steps_of_nodes_and_pods(last, kubelets, timed), _steps_of_controllers(last))
    return Settled(last, next(steps, ""))


def _steps_of_nodes_and_pods(
    snapshot: Snapshot, kubelets: set[str], timed: set[str]
) -> Iterator[str]:
    for node in snapshot.nodes:
        if name_of(node) in kubelets and _node_is_changing(node):
            yield f"Kubernetes has not caught up with the state of {name_of(node)}"
    for pod in snapshot.pods:
        if _is_half_deleted(pod):
            yield f"the pod {name_of(pod)} is being deleted"
        elif node_of(pod):
            if step := _next_step_on_node(pod, snapshot, kubelets, uid_of(pod) in timed):
                yield f"the pod {name_of(pod)} {step}"
        elif _is_the_schedulers(pod) and not condition(pod, "PodScheduled"):
            yield f"the scheduler has not looked at the pod {name_of(pod)}"


def _steps_of_controllers(snapshot: Snapshot) -> Iterator[str]:
    for workload in (*snapshot.workloads, *snapshot.poddisruptionbudgets):
        if is_at_work(workload, snapshot):
            yield f"the {workload['kind']} {name_of(workload)} is still at work"
    owners = set(map(uid_of, snapshot.workloads))
    for owned in (*snapshot.replicasets, *filter(is_active, snapshot.pods)):
        owner = controller_of(owned)
        is_orphan = owner.get("apiVersion") == "apps/v1" and owner["uid"] not in owners
        # Another owner may keep it from the garbage collector.
        if is_orphan and len(owned["metadata"]["ownerReferences"]) == 1:
            yield f"{name_of(owned)} has outlived its owner"
    # Replicas are alike, so one answers for all.
    unbound = {
        owner["uid"] if owner.get("kind") == "ReplicaSet" else uid_of(pod): pod
        for pod in snapshot.pods
        if not node_of(pod) and _is_the_schedulers(pod)
        for owner in [controller_of(pod)]
    }
    for pod in unbound.values():
        if not unmodelled(pod) and (fitting_nodes(pod, snapshot) or could_preempt(pod, snapshot)):
            yield f"the scheduler has not placed the pod {name_of(pod)}"


def _is_half_deleted(pod: Obj) -> bool:
    """The API server's last deletion is two writes, and a busy machine shows the gap."""
    waits_for = ("deletionGracePeriodSeconds", "finalizers")
    return is_terminating(pod) and not any(dig(pod, "metadata", key) for key in waits_for)


def _is_the_schedulers(pod: Obj) -> bool:
    ours = scheduler_of(pod) == DEFAULT_SCHEDULER and not pod["spec"].get("schedulingGates")
    return ours and is_active(pod)


def _node_is_changing(node: Obj) -> bool:
    taints = {(taint["key"], taint["effect"]) for taint in taints_of(node)}
    if is_cordoned(node) != ((CORDON_TAINT["key"], "NoSchedule") in taints):
        return True
    down = {taint for taint in taints if taint[0] in _DOWN_KEYS}
    if SILENT in annotations_of(node):
        return len(down) < 2
    return bool(down) or not is_ready(node)


def _timer(pod: Obj, snapshot: Snapshot) -> int | None:
    node = snapshot.node(node_of(pod))
    return None if node is None or is_terminating(pod) else seconds_until_eviction(pod, node)


def _next_step_on_node(pod: Obj, snapshot: Snapshot, kubelets: set[str], is_timed: bool) -> str:
    node = snapshot.node(node_of(pod))
    seconds = _timer(pod, snapshot)
    if seconds == 0 or (is_timed and seconds):
        return "is about to be evicted"
    if node is None or node_of(pod) not in kubelets or SILENT in annotations_of(node):
        return ""  # No kubelet is listening.
    if is_terminating(pod):
        # With no grace left, only a finalizer can be holding it.
        return "is Terminating" if dig(pod, "metadata", "deletionGracePeriodSeconds") else ""
    if is_finished(pod):
        return ""
    if is_ready(pod):
        return "is about to lose its readiness" if unmet_gates(pod) else ""
    if phase_of(pod) == "Pending":
        return "is starting" if status_of(pod) in _STARTING else ""
    if condition(pod, "ContainersReady").get("status") == "True":
        may_stay = bool(unmet_gates(pod))
    else:
        may_stay = any("readinessProbe" in container for container in pod["spec"]["containers"])
    return "is not Ready yet" if status_of(pod) == "Running" and not may_stay else ""

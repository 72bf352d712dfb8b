"""Why a workload lacks pods: the API server refuses them, or they are evicted again and again."""

import re
from typing import NamedTuple

from schedlab.explain.admission import admitted, refusal
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.daemons import daemon_nodes
from schedlab.explain.filtering import node_filter
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.manifests.document import shorten
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_active,
    name_of,
    namespace_of,
    node_of,
    template_pod,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import eviction_taint, format_taint, seconds_until_eviction, untolerated
from schedlab.rules.workloads import wanted_pods
from schedlab.wording import counted, listed_nodes

# A refusal may go on to quote the pod, environment and all.
_LONGEST_QUOTE = 400
_CAUSES = {
    "Preempted": "pods of higher priority preempt them",
    "Evicted": "a kubelet that is short of memory or disk stops them",
}
# Fewer evictions than this may be one bad moment.
_OFTEN = 3


def refusal_notes(workload: Obj, evidence: Evidence) -> list[str]:
    """Return what the API server said when the controller tried to create a pod, and why."""
    if is_stand_in(workload):
        return []
    snapshot = evidence.snapshot
    if workload["kind"] in ("Deployment", "ReplicaSet"):
        makers = [workload, *snapshot.replicasets_of(workload)]
        messages = [condition(maker, "ReplicaFailure").get("message") for maker in makers]
        if not any(messages) and not _lacks_pods(workload, evidence):
            return []
    elif _lacks_pods(workload, evidence):
        # The other kinds keep no such condition.
        makers = [workload, *snapshot.jobs_of(workload)]
        events = [event for maker in makers for event in evidence.events_of(maker, "FailedCreate")]
        messages = [event.get("message") for event in events]
    else:
        return []
    said = [f"The API server says: {quote(message)}" for message in messages if message][-1:]
    why = refusal(template_pod(workload), snapshot)
    return [*said, why] if why else said


def quote(message: str) -> str:
    first_line = message.partition("\n")[0]
    if ".env[" in first_line:
        first_line = first_line.partition(".env[")[0] + ".env is not valid."
    return shorten(first_line, _LONGEST_QUOTE)


def _lacks_pods(workload: Obj, evidence: Evidence) -> bool:
    snapshot = evidence.snapshot
    active = sum(map(is_active, snapshot.pods_of(workload)))
    if workload["kind"] == "DaemonSet":
        wanted = dig(workload, "status", "desiredNumberScheduled")
        return active < (wanted or len(daemon_nodes(workload, snapshot)))
    return active < wanted_pods(workload)


class EvictionLoop(NamedTuple):
    is_certain: bool
    detail: str

    @property
    def text(self) -> str:
        verb = "are" if self.is_certain else "may be"
        return f"Its pods {verb} evicted again and again. {self.detail}"


def eviction_loop(workload: Obj, snapshot: Snapshot) -> EvictionLoop | None:
    """Describe the loop if a NoExecute taint evicts pods from a node that takes the next ones."""
    if not snapshot.evicting_nodes:
        return None
    pod, own = admitted(template_pod(workload), snapshot), snapshot.pods_of(workload)
    timed = [
        node
        for node in snapshot.evicting_nodes
        if seconds_until_eviction(pod, node) is not None
        and node_of(pod) in ("", name_of(node))
        and (node_of(pod) or not untolerated(pod, node))
    ]
    # While its pods run elsewhere, there is no loop to speak of.
    if not timed or (own and {"", *map(name_of, timed)}.isdisjoint(map(node_of, own))):
        return None
    judge = node_filter(SchedulingAttempt(pod, snapshot, gone=tuple(own)))
    traps = [name_of(node) for node in timed if node_of(pod) or not any(judge(node))]
    if not traps:
        return None
    node = snapshot.nodes_by_name[traps[0]]
    seconds = seconds_until_eviction(pod, node)
    taint = format_taint(eviction_taint(pod, node))
    stay = (
        f"tolerates {taint} for only {counted(seconds, 'second')}"
        if seconds
        else f"is evicted by {taint} at once"
    )
    where = listed_nodes(traps, "or")
    if all(name_of(other) in traps or any(judge(other)) for other in snapshot.nodes):
        return EvictionLoop(True, f"Each one {stay}, and its replacement goes to {where} too.")
    detail = f"On {where} a pod {stay}, and its replacement may be placed there too."
    return EvictionLoop(False, detail)


def repeated_evictions(workload: Obj, evidence: Evidence) -> list[str]:
    """Return a note for each way in which the workload's pods have often been evicted."""
    middle = "-[a-z0-9]+" if workload["kind"] in ("Deployment", "CronJob") else ""
    own = re.compile(f"{re.escape(name_of(workload))}{middle}-[a-z0-9]+")
    victims: dict[str, set[str]] = {reason: set() for reason in _CAUSES}
    for event in evidence.events():
        subject = event.get("involvedObject") or {}
        is_own = subject.get("namespace") == namespace_of(workload) and own.fullmatch(
            subject.get("name", "")
        )
        if event.get("reason") in victims and is_own:
            victims[event["reason"]].add(subject.get("uid", ""))
    for pod in evidence.snapshot.pods_of(workload):
        if dig(pod, "status", "reason") == "Evicted":
            victims["Evicted"].add(uid_of(pod))
    return [
        f"Its pods have been evicted again and again: {_CAUSES[reason]}."
        for reason, uids in victims.items()
        if len(uids) >= _OFTEN
    ]

"""A workload whose pods are evicted again and again."""

import re

from schedlab.explain.admission import admitted
from schedlab.explain.filtering import fitting_nodes
from schedlab.explain.stories.evidence import Evidence
from schedlab.rules.objects import Obj, dig, name_of, namespace_of, node_of, template_pod, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import eviction_taint, format_taint, seconds_until_eviction, untolerated
from schedlab.wording import counted, listed_nodes

_CAUSES = {
    "Preempted": "pods of higher priority preempt them",
    "Evicted": "a kubelet that is short of memory or disk stops them",
}
# Fewer may be one bad moment.
_OFTEN = 3


def eviction_loop(workload: Obj, snapshot: Snapshot) -> str:
    """Sentences, if a NoExecute taint evicts its pods from a node that takes their successors."""
    if not snapshot.evicting_nodes:
        return ""
    pod = admitted(template_pod(workload), snapshot)
    timed = {
        name_of(node): (node, seconds)
        for node in snapshot.evicting_nodes
        if (seconds := seconds_until_eviction(pod, node)) is not None
    }
    if node_of(pod):
        usable = [node_of(pod)]
    elif any(not untolerated(pod, node) for node, _ in timed.values()):
        own = set(map(id, snapshot.pods_of(workload)))
        usable = fitting_nodes(
            pod, snapshot.changed(pods=[p for p in snapshot.pods if id(p) not in own])
        )
    else:
        return ""
    traps = [name for name in usable if name in timed]
    if not traps:
        return ""
    node, seconds = timed[traps[0]]
    taint = format_taint(eviction_taint(pod, node))
    stay = (
        f"tolerates {taint} for only {counted(seconds, 'second')}"
        if seconds
        else f"is evicted by {taint} at once"
    )
    if traps == usable:
        return (
            f"Its pods are evicted again and again. Each one {stay}, "
            f"and its replacement goes to {listed_nodes(traps, 'or')} too."
        )
    return (
        f"Its pods may be evicted again and again. On {listed_nodes(traps, 'or')} a pod {stay}, "
        "and its replacement may be placed there too."
    )


def repeated_evictions(workload: Obj, evidence: Evidence) -> list[str]:
    """From the events of pods that are named as the workload's are, and from those that failed."""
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

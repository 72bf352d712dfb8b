"""What stops a pod from leaving its node or finding another, and what to do about it.

Rehearsals, `Cluster.drain` and the stories of nodes and budgets all use these words.
"""

import json
import shlex
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from schedlab.explain.attempt import SchedulingAttempt, held_back, scheduler_message
from schedlab.explain.filtering import verdicts_in
from schedlab.explain.verdict import Reason, closest_group, closest_sentences
from schedlab.rules.eviction import cannot_count, covered_pods, empty_dirs, is_daemon
from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    is_cordoned,
    is_ready,
    is_terminating,
    is_worker,
    name_of,
    namespace_of,
    node_of,
    status_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import daemon_target
from schedlab.wording import counted, listed, listed_nodes, some


class Cause(StrEnum):
    """Each value is the `cause` in a rehearsal's JSON."""

    BUDGET = "budget-allows-nothing"
    TWO_BUDGETS = "two-budgets"
    UNREADY = "unready-under-budget"
    NO_CONTROLLER = "no-controller"
    LOCAL_DATA = "local-data"
    VOLUME = "pinned-by-volume"
    NO_ROOM = "no-room"
    RULE = "unmet-rule"
    REFUSED = "refused"
    NEVER_EVICTED = "never-evicted"
    DOES_NOT_GO = "does-not-go"
    JOB_FAILS = "job-fails"
    NOT_REPLACED = "not-replaced"


class Finding(NamedTuple):
    cause: Cause
    detail: str
    # A command, if there is one, is on a line of its own.
    fix: str


NO_CONTROLLER = Finding(
    Cause.NO_CONTROLLER,
    "It has no controller, so nothing would make it again. A drain refuses it without --force.",
    "Have a Deployment or a StatefulSet run it, or delete it beforehand.",
)
_MORE_ROOM = "Add a node that it can use first, or lower the requests of its pods or of others."
_VOLUME = (
    "Add a node that can reach the volume. If the volume is one node's disk, move the data, or "
    "delete the claim and let the app fill a new one."
)
_RULES = {
    "InterPodAffinity": "Add a node where the rule holds, or make the rule a preferred one.",
    "PodTopologySpread": "Add a node in the domain that is short, or set whenUnsatisfiable: "
    "ScheduleAnyway. With nodeTaintsPolicy: Honor, cordoned and lost nodes do not count.",
    "NodeAffinity": "Add another node with the labels that it asks for, or ask for less.",
    "NodePorts": "Add a node, since each has the host port only once, or do without the port.",
}
_ANY_RULE = "Add a node that it may use."


def refusals(pod: Obj) -> Iterator[Finding]:
    """Yield what kubectl drain refuses the pod for, unless it is given a flag."""
    if not controller_of(pod):
        yield NO_CONTROLLER
    if names := empty_dirs(pod):
        detail = f"It keeps local data in emptyDir ({', '.join(names)}), so a drain refuses it."
        fix = "If the data can be lost, pass --delete-emptydir-data. If not, give it a claim."
        yield Finding(Cause.LOCAL_DATA, detail, fix)


def lingering(pod: Obj) -> Finding:
    verb = "stays" if is_terminating(pod) else "would stay"
    stays = f"{name_of(pod)} {verb} Terminating, and a drain waits for it"
    if is_terminating(pod) and (finalizers := pod["metadata"].get("finalizers")):
        fix = "Find out why the finalizer's controller does not lift it."
        return Finding(Cause.DOES_NOT_GO, f"{stays}: {listed(finalizers)} holds it.", fix)
    fix = "Bring the node back or, if it is off for good, delete the Node."
    return Finding(Cause.DOES_NOT_GO, f"{stays}: {node_of(pod)} is not Ready.", fix)


def behind(budget: Obj, finding: Finding) -> Finding:
    """Return the finding about a successor with no node, for which this budget waits."""
    hold = f"Meanwhile the budget {name_of(budget)} holds up the drain."
    return finding._replace(detail=f"{finding.detail} {hold}")


def unplaced(attempt: SchedulingAttempt) -> Finding:
    """Say why the pod has no node among those that stay."""
    pod, snapshot = attempt.pod, attempt.snapshot
    if node := node_of(pod):
        detail = f"Its template names the node {node}, so no other can take it."
        return Finding(Cause.RULE, detail, "Take nodeName out, and use a nodeSelector if need be.")
    if why := held_back(pod, snapshot):
        return Finding(Cause.RULE, f"{name_of(pod)} waits: {why}", "Clear that first.")
    staying = [node for node in snapshot.nodes if is_ready(node) and not is_cordoned(node)]
    names = {daemon_target(pod)} if is_daemon(pod) else set(map(name_of, staying))
    by_node = {name: found for name, found in verdicts_in(attempt).items() if name in names}
    nodes, reasons = closest_group(by_node)
    # A node that is merely full says more than one that could never do.
    full = {n: found for n, found in by_node.items() if found.plugins == {"NodeResourcesFit"}}
    if full:
        return Finding(Cause.NO_ROOM, f"No node has room. {closest_sentences(full)}", _MORE_ROOM)
    if not any(map(is_worker, staying)) and not any(map(_is_about_volumes, reasons)):
        return Finding(Cause.NO_ROOM, "No worker is left to take its pods.", _MORE_ROOM)
    if not reasons:
        return Finding(Cause.RULE, f"The scheduler says: {scheduler_message(pod)}", _ANY_RULE)
    reason = min(reasons, key=lambda r: (not _is_about_volumes(r), r.plugin == "NodeResourcesFit"))
    detail = " ".join(["It fits on no node.", listed_nodes(nodes), *reason.sentences(len(nodes))])
    if _is_about_volumes(reason):
        return Finding(Cause.VOLUME, detail, _VOLUME)
    return Finding(Cause.RULE, detail, _RULES.get(reason.plugin, _ANY_RULE))


def _is_about_volumes(reason: Reason) -> bool:
    return reason.plugin in ("VolumeBinding", "VolumeZone")


def held(pod: Obj, budgets: list[Obj], snapshot: Snapshot) -> Finding:
    """Say why these budgets, which cover the pod, do not let it go."""
    if budgets[1:]:
        detail = (
            f"The budgets {listed(map(name_of, budgets))} cover the same pod, {name_of(pod)}. "
            "Kubernetes evicts no pod that has more than one, whatever they allow."
        )
        extra = " ".join(map(name_of, budgets[1:]))
        command = f"kubectl delete pdb {extra} -n {namespace_of(pod)}"
        return Finding(
            Cause.TWO_BUDGETS, detail, f"Narrow a selector, or keep only one:\n{command}"
        )
    budget = budgets[0]
    name, status = name_of(budget), budget["status"]
    covered = covered_pods(budget, snapshot)
    if cannot_count(budget) or not status["expectedPods"]:
        why = condition(budget, "DisruptionAllowed").get("message") or "no pod has a controller"
        detail = f"The budget {name} allows nothing, since it cannot count its pods: {why}."
        number = _patch(budget, minAvailable=len(covered) - 1, maxUnavailable=None)
        return Finding(Cause.BUDGET, detail, f"Give minAvailable as a whole number:\n{number}")
    needs = f"The budget {name} needs {counted(status['desiredHealthy'], 'Ready pod')}"
    has = f"{needs}, and has {status['currentHealthy']}."
    if not is_ready(pod):
        policy = _patch(budget, unhealthyPodEvictionPolicy="AlwaysAllow")
        detail = f"{has} So it keeps even {name_of(pod)}, which is not Ready."
        advice = "Mend the pods, or let unready ones go with unhealthyPodEvictionPolicy"
        return Finding(Cause.UNREADY, detail, f"{advice}:\n{policy}")
    unready = sorted(f"{name_of(one)} ({status_of(one)})" for one in covered if not is_ready(one))
    if is_too_strict(budget):
        detail = f"{needs} out of {status['expectedPods']}, so it never allows an eviction."
        is_number = isinstance(dig(budget, "spec", "minAvailable"), int)
        advice = "Add replicas, or let" if is_number else "Let"
        if unready:  # More replicas would be no readier than these.
            detail += f" Not Ready: {some(unready, 3)}."
            advice = "Get all of its pods Ready, and let"
        one = _patch(budget, minAvailable=None, maxUnavailable=1)
        return Finding(Cause.BUDGET, detail, f"{advice} one pod go at a time:\n{one}")
    which = f"Not Ready: {some(unready, 3)}." if unready else "Some of its pods are missing."
    fix = "Get all of its pods Ready first, or have the budget ask for fewer."
    return Finding(Cause.UNREADY, f"{has} {which}", fix)


def is_too_strict(budget: Obj) -> bool:
    """Whether the budget would allow nothing even with every pod Ready."""
    status = budget["status"]
    return cannot_count(budget) or status["desiredHealthy"] >= status["expectedPods"]


def _patch(budget: Obj, **spec: object) -> str:
    patch = shlex.quote(json.dumps({"spec": spec}, separators=(",", ":")))
    return f"kubectl patch pdb {name_of(budget)} -n {namespace_of(budget)} --type=merge -p {patch}"

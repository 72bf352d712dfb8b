"""Why the eviction API holds a pod, or why a pod has no node, and what to do about it."""

import json
import shlex

from schedlab.explain import Reason, verdicts
from schedlab.explain.attempt import scheduler_message
from schedlab.explain.stories.unplaced import held_back
from schedlab.explain.verdict import closest_group, closest_sentences
from schedlab.rehearse.result import Cause, Finding
from schedlab.rules.eviction import cannot_count, covered_pods, is_daemon
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_cordoned,
    is_ready,
    is_worker,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import daemon_target
from schedlab.wording import counted, listed, listed_nodes, some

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


def unplaced(pod: Obj, snapshot: Snapshot) -> Finding:
    """Say why the pod has no node among those that stay."""
    if node := node_of(pod):
        detail = f"Its template names the node {node}, so no other can take it."
        return Finding(Cause.RULE, detail, "Take nodeName out, and use a nodeSelector if need be.")
    if why := held_back(pod, snapshot):
        return Finding(Cause.RULE, f"{name_of(pod)} waits: {why}", "Clear that first.")
    staying = [node for node in snapshot.nodes if is_ready(node) and not is_cordoned(node)]
    names = {daemon_target(pod)} if is_daemon(pod) else set(map(name_of, staying))
    by_node = {name: found for name, found in verdicts(pod, snapshot).items() if name in names}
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
    detail = " ".join(["No node can take it.", listed_nodes(nodes), *reason.sentences(len(nodes))])
    if _is_about_volumes(reason):
        return Finding(Cause.VOLUME, detail, _VOLUME)
    return Finding(Cause.RULE, detail, _RULES.get(reason.plugin, _ANY_RULE))


def _is_about_volumes(reason: Reason) -> bool:
    return reason.is_final or reason.plugin in ("VolumeBinding", "VolumeZone")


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
        detail = f"{has} So even {name_of(pod)}, which is not Ready, may not be evicted."
        return Finding(Cause.UNREADY, detail, f"Mend the pods, or let unready ones go:\n{policy}")
    if is_too_strict(budget):
        detail = f"{needs} out of {status['expectedPods']}, so it never allows an eviction."
        is_number = isinstance(dig(budget, "spec", "minAvailable"), int)
        advice = "Add replicas, or let" if is_number else "Let"
        one = _patch(budget, minAvailable=None, maxUnavailable=1)
        return Finding(Cause.BUDGET, detail, f"{advice} one pod go at a time:\n{one}")
    unready = sorted(name_of(one) for one in covered if not is_ready(one))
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

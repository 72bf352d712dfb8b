"""What to do about a stuck pod or workload: a fix that was tried, or what is short."""

from typing import NamedTuple

from schedlab.explain.claims import claims_of
from schedlab.explain.filtering import POD_PLUGINS, verdicts_in
from schedlab.explain.fixes import (
    daemon_fix,
    pod_recipe,
    smallest_fix,
    workload_fix,
    workload_recipe,
)
from schedlab.explain.fixes.search import is_welcome, reserved_nodes
from schedlab.explain.plugins.dynamic_resources import too_few_devices
from schedlab.explain.recipe import Recipe
from schedlab.explain.rollout import Budget, Moment, plan_for, try_plan
from schedlab.explain.stories.admitted import faulty_class, readmission
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.explain.verdict import Reason, closest_sentences
from schedlab.rules.census import repelling_terms
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import Obj, controller_of, labels_of, name_of
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import can_provision, claim_names, matching_volumes
from schedlab.wording import counted, listed

# The plugins that can accept some replicas on a node, and then refuse more.
_FILLING = POD_PLUGINS | {"VolumeBinding", "NodeVolumeLimits", "DynamicResources"}
_CLOSING = {"NodeUnschedulable", "TaintToleration"}
_PLACES = {HOSTNAME: "host", ZONE: "zone"}


class Remedy(NamedTuple):
    recipe: Recipe | None
    notes: list[str]
    has_dump_gap: bool = False


def pod_remedy(pod: Obj, evidence: Evidence) -> Remedy:
    """Return the remedy for a bare pod, or for the workload that owns the pod."""
    if workload := evidence.workload_of(pod):
        return workload_remedy(workload, evidence.snapshot)
    maker = controller_of(pod)
    owner = f"{maker['kind'].lower()}/{maker['name']}" if maker else ""
    fix = smallest_fix(pod, evidence.snapshot)
    return Remedy(pod_recipe(pod, pod, fix, owner=owner) if fix else None, [])


def workload_remedy(workload: Obj, snapshot: Snapshot) -> Remedy:
    if is_stand_in(workload):
        note = f"No fix was tried: the dump lacks the {workload['kind']} itself."
        return Remedy(None, [note], has_dump_gap=True)
    if recipe := readmission(workload, snapshot):
        return Remedy(recipe, [])
    if note := faulty_class(workload, snapshot):
        return Remedy(None, [note])
    if workload["kind"] == "DaemonSet":
        return Remedy(daemon_fix(workload, snapshot), [])
    budget, plan = Budget(), plan_for(workload, snapshot)
    notes = _stale_notes(workload, plan.to_delete)
    fix = workload_fix(workload, snapshot, budget)
    if fix is None or not fix.is_small:
        stuck = try_plan(plan.without_old_pods(), Budget()).stuck
        if stuck and (note := shortage_note(stuck)):
            notes.append(note)
    if fix and plan.new:
        pod = plan.new[0]
        if any(is_welcome(pod, snapshot.nodes_by_name[n]) for n in reserved_nodes(pod, snapshot)):
            notes.append("Its pods tolerate the control plane, so one may be placed there.")
    if fix is None and budget.was_short:
        notes.append("No fix is offered: there are too many pods and nodes to try each rollout.")
    return Remedy(workload_recipe(workload, fix) if fix else None, notes)


def _stale_notes(workload: Obj, stale: list[Obj]) -> list[str]:
    if not stale or workload["kind"] not in ("StatefulSet", "CronJob"):
        return []
    names = listed(map(name_of, stale[:3]))
    if workload["kind"] == "CronJob":
        return [f"The Job {names} has an older template, which cannot change. You must delete it."]
    return [
        f"{names} came from an older template. A StatefulSet waits for a Pending pod, and does "
        "not replace it. You must delete it. The list of nodes is for the old template."
    ]


def shortage_note(stuck: Moment) -> str:
    """Return a note such as "4 replicas, 3 hosts: ...", or "" if not even one pod has a place."""
    if not stuck.running:
        return ""
    wanted = counted(stuck.plan.wanted, "replica")
    if stuck.refusal:
        return f"{wanted}, quota for {stuck.running}."
    if note := _too_few_volumes(stuck) or too_few_devices(stuck.attempt, stuck.plan.wanted):
        return f"{wanted}, {note}"
    by_node = {name: found for name, found in verdicts_in(stuck.attempt).items() if found.reasons}
    reserved = reserved_nodes(stuck.attempt.pod, stuck.snapshot)
    closed = {n: v for n, v in by_node.items() if v.plugins <= _CLOSING and n not in reserved}
    if closed:
        room = f"room for {stuck.running} on the nodes that are open to them"
        return f"{wanted}, {room}. There is more elsewhere, but {closest_sentences(closed)}"
    full = {name: found.reasons for name, found in by_node.items() if found.plugins <= _FILLING}
    reasons = [reason for found in full.values() for reason in found]
    return f"{wanted}, {_what_is_short(stuck, list(full), reasons)}" if full else ""


def _too_few_volumes(stuck: Moment) -> str:
    """Count the volumes in a note, if each replica needs its own and there are too few."""
    is_last = len(stuck.placed) + 1 >= len(stuck.plan.new)
    shared = [] if is_last else claim_names(stuck.plan.new[-1])
    for claim in claims_of(stuck.attempt):
        is_open = claim.object and not claim.volume and claim.name not in shared
        if is_open and claim.is_known and not can_provision(claim.storage_class):
            volumes = matching_volumes(claim.object, stuck.snapshot.persistentvolumes)
            count = stuck.running + len(volumes)
            if count < stuck.plan.wanted:
                return f"{counted(count, 'volume')}: each replica needs one of its own."
    return ""


def _what_is_short(stuck: Moment, nodes: list[str], reasons: list[Reason]) -> str:
    pod, plugins = stuck.attempt.pod, {reason.plugin for reason in reasons}
    room = f"room for {stuck.running}"
    for term in repelling_terms(pod) if "InterPodAffinity" in plugins else ():
        key = term["topologyKey"]
        places = {labels_of(stuck.snapshot.nodes_by_name[name]).get(key) for name in nodes}
        if selects(term.get("labelSelector"), labels_of(pod)) and len(places) < stuck.plan.wanted:
            noun = _PLACES.get(key, f"{key} value")
            count = counted(max(len(places), stuck.running), noun)
            return f"{count}: the anti-affinity allows one replica in each."
    if plugins == {"NodePorts"}:
        return f"{counted(stuck.running, 'host')}: each replica needs the host port to itself."
    if "VolumeRestrictions" in plugins:
        return "1 claim: ReadWriteOncePod lets one pod use it."
    causes = dict.fromkeys(filter(None, map(_cause, reasons)))
    return f"{room}: the rest are held back by {listed(causes)}." if causes else f"{room}."


def _cause(reason: Reason) -> str:
    if reason.plugin == "NodeResourcesFit":
        return "the limit on pods" if reason.key == "pods" else f"a lack of {reason.key}"
    return {
        "PodTopologySpread": "the spread constraint",
        "InterPodAffinity": "rules between pods",
        "NodePorts": "host ports",
        "VolumeBinding": "their volumes",
        "NodeVolumeLimits": "the limit on attached volumes",
        "DynamicResources": "a lack of free devices",
    }.get(reason.plugin, "")

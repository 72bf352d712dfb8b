"""What to do about a stuck pod or workload: a fix that was tried, or what is short."""

from typing import NamedTuple

from schedlab.explain.fixes import (
    daemon_fix,
    fix_yaml,
    smallest_fix,
    workload_fix,
    workload_fix_yaml,
)
from schedlab.explain.fixes.steps import is_welcome, reserved_nodes
from schedlab.explain.rollout import Budget, plan_for, shortage_note, try_plan
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.rules.objects import Obj, controller_of, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import listed


class Remedy(NamedTuple):
    fix: str
    notes: list[str]
    has_dump_gap: bool = False


def pod_remedy(pod: Obj, evidence: Evidence) -> Remedy:
    """Return the remedy for a bare pod, or for the workload that owns the pod."""
    if workload := evidence.workload_of(pod):
        return workload_remedy(workload, evidence.snapshot)
    maker = controller_of(pod)
    owner = f"{maker['kind'].lower()}/{maker['name']}" if maker else ""
    fix = smallest_fix(pod, evidence.snapshot)
    return Remedy(fix_yaml(pod, fix, owner=owner, is_live=True) if fix else "", [])


def workload_remedy(workload: Obj, snapshot: Snapshot) -> Remedy:
    if is_stand_in(workload):
        note = f"No fix was tried: the dump lacks the {workload['kind']} itself."
        return Remedy("", [note], has_dump_gap=True)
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
    return Remedy(workload_fix_yaml(workload, fix) if fix else "", notes)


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

"""A fix as a recipe: its steps and their price, the change, and the commands around it."""

import re
from collections.abc import Iterable

from schedlab.explain.filtering import fitting_nodes
from schedlab.explain.fixes.changes import change_to
from schedlab.explain.fixes.edit import Edit
from schedlab.explain.fixes.search import Fix
from schedlab.explain.fixes.workloads import WorkloadFix
from schedlab.explain.phrases import kubectl, title_of
from schedlab.explain.recipe import Recipe
from schedlab.explain.unknown_fields import unknown_fields
from schedlab.rules.objects import (
    Obj,
    dig,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    template_pod,
    uid_of,
)
from schedlab.rules.workloads import REVISION_LABEL
from schedlab.wording import listed_nodes


def pod_recipe(pod: Obj, admitted: Obj, fix: Fix, *, owner: str = "") -> Recipe:
    """Return the recipe for one pod. `owner` names a controller whose template we cannot read."""
    fields = {name for edit in fix.edits for name in edit.spec}
    is_remade = is_finished(pod) or not uid_of(pod) or bool(fields - {"schedulingGates"})
    change = change_to(pod, admitted, fix.pod, is_remade=is_remade)
    steps = [edit.summary for edit in fix.edits]
    fits = "may fit" if unknown_fields(pod) else "fits"
    steps.append(f"Then the pod {fits} {listed_nodes(fitting_nodes(fix.pod, fix.snapshot))}.")
    if fields and owner:
        steps.append(f"Make the change in {owner}, which made the pod.")
    elif uid_of(pod) and is_remade and not owner:
        steps.append("Delete the pod and create it again.")
    return Recipe(
        steps + _prices(fix.edits),
        change,
        first=_repairs(fix.edits),
        is_complete=not (owner and change),
        is_from_dump=fix.snapshot.is_partial,
    )


def daemon_recipe(
    daemonset: Obj, pod: Obj, fix: Fix, nodes: list[str], *, stops_surge: bool
) -> Recipe:
    steps, own = [edit.summary for edit in fix.edits], {}
    if stops_surge:
        steps.append("Stop each old pod before its successor starts: a node has no room for both.")
        own["updateStrategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    if change := change_to(daemonset, pod, fix.pod, own):
        steps.append(f"Make the change in {title_of(daemonset)}.")
    is_manual = fix.pod != pod and dig(daemonset, "spec", "updateStrategy", "type") == "OnDelete"
    last = [pending_deletion(daemonset)] if is_manual else []
    steps += [f"Its strategy is OnDelete, so then run: {command}" for command in last]
    has = "may have" if unknown_fields(pod) else "has"
    steps.append(f"Then it {has} a pod on {listed_nodes(nodes)}.")
    steps += _prices(fix.edits)
    return Recipe(steps, change, _repairs(fix.edits), last, is_from_dump=fix.snapshot.is_partial)


def workload_recipe(workload: Obj, fix: WorkloadFix) -> Recipe:
    plan, kind = fix.plan, workload["kind"]
    own = {"strategy": _strategy(fix.workload)} if any(one.workload for one in fix.edits) else {}
    is_remade = kind == "Job" and bool(plan.to_delete)
    old, new = template_pod(workload), template_pod(fix.workload)
    change = change_to(workload, old, new, own, is_remade=is_remade)
    steps, last = [edit.summary for edit in fix.edits if not edit.node], []
    if is_remade:
        steps.append("A Job's template cannot change, so delete the Job and create it again.")
    elif change:
        steps.append(f"Make the change in {title_of(workload)}.")
    if plan.to_delete and not is_remade:
        noun = "Job" if kind == "CronJob" else "pod"
        steps.append(f"A stuck {noun} keeps its old template: delete it.")
        last.append(_deletion(workload, plan.to_delete))
    where = title_of(workload), "-n", namespace_of(workload)
    if change and dig(workload, "spec", "paused"):
        last.append(kubectl("rollout", "resume", *where))
    if old == new and dig(own, "strategy", "type") == "Recreate":
        last.append(kubectl("rollout", "restart", *where))
    # Nodes come last, or pods of the old template would take the room that opens there.
    last += _repairs(fix.edits)
    steps += [f"{'Then run' if change else 'Run'}: {command}" for command in last]
    few = {1: "its pod runs", 2: "both pods run"}
    outcome = few.get(plan.wanted, f"all {plan.wanted} pods run")
    if unknown_fields(old):
        outcome = re.sub("runs?$", "may run", outcome)
    steps += [f"Then {outcome}.", *_prices(fix.edits)]
    return Recipe(steps, change, last=last, is_from_dump=fix.snapshot.is_partial)


def _strategy(deployment: Obj) -> Obj:
    if rolling := dig(deployment, "spec", "strategy", "rollingUpdate"):
        return {"rollingUpdate": {"maxUnavailable": rolling["maxUnavailable"]}}
    return {"type": "Recreate", "rollingUpdate": None}


def _deletion(workload: Obj, stale: list[Obj]) -> str:
    if dig(workload, "spec", "podManagementPolicy") != "Parallel":
        kind = stale[0]["kind"].lower()
        return kubectl("delete", kind, *map(name_of, stale), "-n", namespace_of(workload))
    # The controller may be replacing a pod already, and the successor has the same name.
    revisions = ",".join(sorted({labels_of(pod).get(REVISION_LABEL, "") for pod in stale}))
    return pending_deletion(workload, f"{REVISION_LABEL} in ({revisions})")


def pending_deletion(workload: Obj, selector: str = "") -> str:
    """Return a command that names no pod, and so also works on a scene that was set again."""
    selector = selector or ",".join(map("=".join, labels_of(template_pod(workload)).items()))
    which = "-l", selector, "--field-selector=status.phase=Pending", "--ignore-not-found"
    # kubectl may wait for ever, if a pod of the same name is back before it looks.
    return kubectl("delete", "pod", *which, "--wait=false", "-n", namespace_of(workload))


def _repairs(edits: Iterable[Edit]) -> list[str]:
    return [kubectl(*edit.command) for edit in edits if edit.node]


def _prices(edits: Iterable[Edit]) -> list[str]:
    prices = dict.fromkeys(edit.gives_up for edit in edits if edit.gives_up)
    return [f"What this gives up: {price}" for price in prices]

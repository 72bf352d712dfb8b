"""A fix as YAML: its steps and their price as comments, then the new values."""

import re
from collections.abc import Iterable

from schedlab.explain.filtering import fitting_nodes
from schedlab.explain.fixes.edit import Edit, as_patch, changes_between
from schedlab.explain.fixes.search import Fix
from schedlab.explain.fixes.workloads import WorkloadFix
from schedlab.explain.phrases import kubectl, title_of
from schedlab.explain.unknown_fields import unknown_fields
from schedlab.rules.objects import (
    Obj,
    dig,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    template_pod,
)
from schedlab.rules.workloads import REVISION_LABEL
from schedlab.wording import listed_nodes


def fix_yaml(pod: Obj, fix: Fix, *, owner: str = "", is_live: bool = False) -> str:
    """Return one pod's fix as YAML. `owner` names a controller whose template we cannot read."""
    changes, hints = _patch(pod, fix.pod)
    comments = [edit.summary for edit in fix.edits] + hints
    fits = "may fit" if unknown_fields(pod) else "fits"
    comments.append(f"Then the pod {fits} {listed_nodes(fitting_nodes(fix.pod, fix.snapshot))}.")
    if changes and owner:
        comments.append(f"Make the change in {owner}, which made the pod.")
    elif is_live and not owner and (is_finished(pod) or changes.keys() - {"schedulingGates"}):
        comments.append("Delete the pod and create it again.")
    return _snippet(comments, fix.edits, changes)


def daemon_fix_yaml(
    daemonset: Obj, pod: Obj, fix: Fix, nodes: list[str], *, stops_surge: bool
) -> str:
    changes, hints = _patch(pod, fix.pod)
    comments = [edit.summary for edit in fix.edits] + hints
    spec: Obj = {"template": {"spec": changes}} if changes else {}
    if stops_surge:
        comments.append(
            "Stop each old pod before its successor starts: a node has no room for both."
        )
        spec["updateStrategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    if spec:
        comments.append(f"Make the change in {title_of(daemonset)}.")
    if changes and dig(daemonset, "spec", "updateStrategy", "type") == "OnDelete":
        comments.append("Its strategy is OnDelete, so then delete its Pending pods.")
    has = "may have" if unknown_fields(pod) else "has"
    comments.append(f"Then it {has} a pod on {listed_nodes(nodes)}.")
    return _snippet(comments, fix.edits, spec)


def workload_fix_yaml(workload: Obj, fix: WorkloadFix) -> str:
    changes, hints = _patch(template_pod(workload), template_pod(fix.workload))
    spec: Obj = {"template": {"spec": changes}} if changes else {}
    if changes and workload["kind"] == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    if any(edit.workload for edit in fix.edits):
        spec = {"strategy": _strategy(fix.workload)} | spec
    plan = fix.plan
    # Nodes come last, or pods of the old template would take the room that opens there.
    repairs = [kubectl(*edit.command) for edit in fix.edits if edit.node]
    comments = [edit.summary for edit in fix.edits if not edit.node] + hints
    comments += _how_to_apply(workload, plan.to_delete, spec, repairs)
    few = {1: "its pod runs", 2: "both pods run"}
    outcome = few.get(plan.wanted, f"all {plan.wanted} pods run")
    if unknown_fields(template_pod(workload)):
        outcome = re.sub("runs?$", "may run", outcome)
    comments.append(f"Then {outcome}.")
    return _snippet(comments, fix.edits, spec)


def _patch(old: Obj, new: Obj) -> tuple[Obj, list[str]]:
    patch, whole = as_patch(old["spec"], changes_between(old["spec"], new["spec"]))
    return patch, [
        f"Replace all of {field}: a patch would keep the old entry too." for field in whole
    ]


def _strategy(deployment: Obj) -> Obj:
    if rolling := dig(deployment, "spec", "strategy", "rollingUpdate"):
        return {"rollingUpdate": {"maxUnavailable": rolling["maxUnavailable"]}}
    return {"type": "Recreate", "rollingUpdate": None}


def _how_to_apply(workload: Obj, stale: list[Obj], spec: Obj, repairs: list[str]) -> list[str]:
    where = [] if namespace_of(workload) == "default" else ["-n", namespace_of(workload)]
    commands = [kubectl("delete", *_deletion(workload, stale), *where)] if stale else []
    if workload["kind"] == "Job" and stale:
        return [
            "A Job's template cannot change, so the Job has to go.",
            *(f"Run: {command}" for command in commands + repairs),
            "Create it again, with this change.",
        ]
    comments = [f"Make the change in {title_of(workload)}."] if spec else []
    if stale:
        noun = "Job" if workload["kind"] == "CronJob" else "pod"
        comments.append(f"A stuck {noun} keeps its old template: delete it.")
    if spec and dig(workload, "spec", "paused"):
        commands.append(kubectl("rollout", "resume", title_of(workload), *where))
    if "template" not in spec and dig(spec, "strategy", "type") == "Recreate":
        commands.append(kubectl("rollout", "restart", title_of(workload), *where))
    return comments + [f"{'Then run' if spec else 'Run'}: {one}" for one in commands + repairs]


def _deletion(workload: Obj, stale: list[Obj]) -> list[str]:
    if dig(workload, "spec", "podManagementPolicy") != "Parallel":
        return [stale[0]["kind"].lower(), *map(name_of, stale)]
    # The controller may be replacing a pod already, and the successor has the same name.
    revisions = ",".join(sorted({labels_of(pod).get(REVISION_LABEL, "") for pod in stale}))
    selector = f"{REVISION_LABEL} in ({revisions})"
    return ["pod", "-l", selector, "--field-selector=status.phase=Pending", "--ignore-not-found"]


def _snippet(comments: list[str], edits: Iterable[Edit], spec: Obj) -> str:
    # Imported here, so that checks which need just verdicts start without PyYAML.
    from schedlab.manifests.scalars import to_yaml

    prices = dict.fromkeys(
        f"What this gives up: {edit.gives_up}" for edit in edits if edit.gives_up
    )
    lines = [*comments, *prices]
    # A comment ends at a line break, and a summary may quote what a student wrote.
    text = "".join(f"# {' '.join(line.split())}\n" for line in lines)
    return text + to_yaml({"spec": spec}) if spec else text

"""A workload that is stuck on what a RuntimeClass or a LimitRange adds to its pods."""

from schedlab.explain.admission import admitted
from schedlab.explain.admission.defaults import LIMIT_RANGER, runtime_class_of
from schedlab.explain.admission.origins import written_for
from schedlab.explain.filtering import fitting_nodes, verdicts
from schedlab.explain.fixes.recipes import pending_deletion
from schedlab.explain.recipe import Recipe
from schedlab.explain.verdict import nodes_that_fit
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    is_active,
    name_of,
    node_of,
    template_pod,
)
from schedlab.rules.requests import containers_of, requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of, tolerates
from schedlab.wording import listed_nodes


def readmission(workload: Obj, snapshot: Snapshot) -> Recipe | None:
    """Return the fix for pods that still have the values of a rule which has been corrected."""
    template = template_pod(workload)
    waiting = [pod for pod in snapshot.pods_of(workload) if is_active(pod) and not node_of(pod)]
    if not waiting:
        return None
    pod, fresh = waiting[0], admitted(template, snapshot)
    kinds = ["RuntimeClass"] if runtime_class_of(pod, snapshot) else []
    if LIMIT_RANGER in annotations_of(pod) and (snapshot.limitranges or not snapshot.is_partial):
        kinds.append("LimitRange")
    is_current = dig(written_for(pod, snapshot), "spec") == template["spec"]
    has_sidecar = len(containers_of(pod)) != len(containers_of(template))
    if not kinds or not is_current or has_sidecar or _rules(pod) == _rules(fresh):
        return None
    if fitting_nodes(pod, snapshot) or not (nodes := fitting_nodes(fresh, snapshot)):
        return None
    command = pending_deletion(workload)
    steps = [
        f"The {' or '.join(kinds)} has changed, but a pod keeps what it was given at first.",
        f"Run: {command}",
        f"Then a new pod fits {listed_nodes(nodes)}.",
    ]
    return Recipe(steps, first=[command], is_from_dump=snapshot.is_partial)


def _rules(pod: Obj) -> object:
    tolerations = sorted(str(sorted(one.items())) for one in pod["spec"].get("tolerations") or [])
    return pod["spec"].get("nodeSelector") or {}, tolerations, requests_of(pod)


def faulty_class(workload: Obj, snapshot: Snapshot) -> str:
    """Return a note if the slip is in the RuntimeClass, which no change to the workload mends."""
    template = template_pod(workload)
    runtime = runtime_class_of(template, snapshot)
    if not runtime.get("scheduling") or fitting_nodes(admitted(template, snapshot), snapshot):
        return ""
    bare = template | {"spec": {"containers": [], "runtimeClassName": name_of(runtime)}}
    by_node = verdicts(admitted(bare, snapshot), snapshot)
    taints = [taint for node in snapshot.nodes for taint in taints_of(node)]
    has_slip = any(reason.suggestion for one in by_node.values() for reason in one.reasons) or any(
        not any(tolerates(toleration, taint) for taint in taints)
        for toleration in runtime["scheduling"].get("tolerations") or []
    )
    if nodes_that_fit(by_node) or not has_slip:
        return ""
    return (
        f"The rules of the RuntimeClass {name_of(runtime)} allow no node. Compare its `scheduling` "
        "with the nodes, and correct it there. Then delete the Pending pods, to get new ones."
    )

"""Steps for a workload whose pods could be placed, but not beside the old ones, or not for long."""

from collections.abc import Iterator

from schedlab.explain.fixes import repairs
from schedlab.explain.fixes.edit import Cost, Edit, replaced, without
from schedlab.rules.objects import Obj, annotations_of, dig
from schedlab.rules.taints import format_taint, taints_of, tolerates, tolerations_of
from schedlab.rules.workloads import rolling_limits, wanted_pods
from schedlab.wording import counted


def recreation(deployment: Obj) -> Edit:
    """Switch to Recreate and restart, since the scheduler overlooks the pods that already wait."""
    template = deployment["spec"]["template"]
    annotations = annotations_of(template) | {"kubectl.kubernetes.io/restartedAt": "now"}
    restarted = template | {"metadata": template["metadata"] | {"annotations": annotations}}
    return Edit(
        Cost.ADDITION + 1,
        "Stop the old pods first, since their anti-affinity keeps the new ones out.",
        workload={"strategy": {"type": "Recreate"}, "template": restarted},
        gives_up="All replicas are down during a rollout, until you set RollingUpdate again.",
    )


def more_unavailable(deployment: Obj) -> Iterator[Edit]:
    limits = rolling_limits(deployment)
    if limits is None:
        return
    down, wanted = limits.unavailable + 1, wanted_pods(deployment)
    old_pods = "one old pod" if down == 1 else f"{down} old pods"
    rolling = dig(deployment, "spec", "strategy", "rollingUpdate", default={})
    yield Edit(
        Cost.ADDITION + 1,
        f"Let {old_pods} go before {'its replacement runs' if down == 1 else 'the new ones run'}.",
        workload={"strategy": {"rollingUpdate": rolling | {"maxUnavailable": down}}},
        gives_up=f"During a rollout, {down} of {counted(wanted, 'replica')} may be down.",
    )


def out_of_trap(pod: Obj, node: Obj) -> Iterator[Edit]:
    """Yield edits for a node that takes the pod, and evicts it after its tolerationSeconds."""
    own = tolerations_of(pod)
    for taint in (taint for taint in taints_of(node) if taint["effect"] == "NoExecute"):
        timed = next(toleration for toleration in own if tolerates(toleration, taint))
        if timed.get("tolerationSeconds") is None or repairs.is_transient(taint):
            continue
        text = format_taint(taint)
        yield Edit(
            Cost.ADDITION,
            f"Remove the toleration of {text}, so that pods keep off such nodes.",
            {"tolerations": replaced(own, timed)},
            gives_up="When a node gets that taint, its pods leave at once.",
        )
        yield Edit(
            Cost.ADDITION + 1,
            f"Tolerate {text} with no time limit.",
            {"tolerations": replaced(own, timed, without(timed, "tolerationSeconds"))},
            gives_up="That taint no longer moves the pods.",
        )
        yield repairs.untainting(taint, node, Cost.ADDITION + 0.9)

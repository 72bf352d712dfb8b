"""A pod that has no node yet, whether it is Pending or only a manifest."""

from schedlab.explain.attempt import may_preempt, priority_of
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import nodes_freed_by_eviction, unmodelled, verdicts
from schedlab.explain.fixes import fix_yaml, smallest_fix
from schedlab.explain.stories.evidence import Evidence, title_of
from schedlab.rules.census import nominated_node
from schedlab.rules.kubelet import OS_LABEL, os_mismatches
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    condition,
    dig,
    is_pinned,
    name_of,
    node_of,
    scheduler_of,
)
from schedlab.rules.selectors import required_terms
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import did_you_mean, listed, listed_nodes, quoted


def explain_pending(pod: Obj, evidence: Evidence) -> Explanation:
    snapshot = evidence.snapshot
    by_node = verdicts(pod, snapshot)
    fitting = [node for node, verdict in by_node.items() if verdict.fits]
    return Explanation(
        headline=f"{name_of(pod)} is Pending: {_why_pending(pod, fitting)}",
        verdicts=by_node,
        scheduler_message=condition(pod, "PodScheduled").get("message", ""),
        fix="" if nominated_node(pod) else live_fix(pod, evidence),
        notes=unmodelled_notes(pod) + ([] if fitting else preemption_notes(pod, snapshot)),
        unmodelled=unmodelled(pod),
    )


def live_fix(pod: Obj, evidence: Evidence) -> str:
    workload = evidence.workload_of(pod)
    # The controller ties each of its pods to one node, and no template can change that.
    is_daemon = workload is not None and workload["kind"] == "DaemonSet"
    fix = smallest_fix(pod, evidence.snapshot, [daemon_target(pod)] if is_daemon else None)
    return fix_yaml(pod, fix, workload=title_of(workload), is_live=True) if fix else ""


def daemon_target(pod: Obj) -> str:
    """The node that a DaemonSet made this pod for."""
    terms = required_terms(pod) or [{}]
    fields = terms[0].get("matchFields") or [{"values": [node_of(pod)]}]
    return str(fields[0]["values"][0])


def held_back(pod: Obj) -> str:
    """Why the scheduler does not look at the pod at all, if that is so."""
    if gates := [gate["name"] for gate in dig(pod, "spec", "schedulingGates", default=[])]:
        gate = f"{'gate' if len(gates) == 1 else 'gates'} {quoted(gates, 'and')}"
        return f"the scheduler ignores it until someone removes the scheduling {gate}."
    if (scheduler := scheduler_of(pod)) != DEFAULT_SCHEDULER and not is_pinned(pod):
        return (
            f'its schedulerName is "{scheduler}", so the default scheduler ignores it.'
            f"{did_you_mean(scheduler, [DEFAULT_SCHEDULER])}"
        )
    return ""


def unmodelled_notes(pod: Obj) -> list[str]:
    if features := unmodelled(pod):
        return [
            f"The pod uses {listed(features)}, which may rule out any node and are not checked."
        ]
    return []


def os_notes(pod: Obj, snapshot: Snapshot) -> list[str]:
    """For a pod that the scheduler may send to a node with another operating system."""
    wrong = [node for node in snapshot.nodes if os_mismatches(pod, node)]
    if not wrong or is_pinned(pod):
        return []
    where, system = next(iter(os_mismatches(pod, wrong[0]).items()))
    what = f"label {where}" if where == OS_LABEL else where
    nodes = "every node" if len(wrong) == len(snapshot.nodes) else listed(map(name_of, wrong))
    return [
        f'The pod\'s {what} is "{system}". The scheduler ignores that, but the kubelet on {nodes} '
        f"rejects such a pod. Remove it, or choose nodes with a nodeSelector on {OS_LABEL}."
    ]


def preemption_notes(pod: Obj, snapshot: Snapshot) -> list[str]:
    freed = list(nodes_freed_by_eviction(pod, snapshot))
    if not freed or nominated_node(pod) or held_back(pod):
        return []
    room = f"Evicting pods of lower priority would make room on {listed_nodes(freed, 'or')}"
    if may_preempt(pod, snapshot):
        return [f"{room}. With priority {priority_of(pod, snapshot)}, the pod may preempt them."]
    return [f"{room}, but the pod's preemptionPolicy is Never."]


def _why_pending(pod: Obj, fitting: list[str]) -> str:
    if reason := held_back(pod):
        return reason
    if node := nominated_node(pod):
        return f"it has preempted pods on {node}, and waits for them to go."
    if not fitting:
        return "no node can take it."
    scheduled = condition(pod, "PodScheduled")
    if not scheduled:
        return "the scheduler has not looked at it yet."
    if scheduled.get("reason") == "SchedulerError":
        return "the scheduler met an error. Read its message below."
    if unmodelled(pod):
        return "the rules checked here do not say why. Read the scheduler's message below."
    return (
        f"it did not fit at the scheduler's last try, but {listed_nodes(fitting)} can take it "
        "now. The scheduler will try again."
    )

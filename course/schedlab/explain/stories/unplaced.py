"""A pod that has no node yet, whether it is Pending or only a manifest."""

from dataclasses import replace

from schedlab.explain.attempt import (
    SchedulingAttempt,
    absent_scheduler,
    may_preempt,
    priority_of,
    scheduler_message,
)
from schedlab.explain.caveats import caveats, missing_from_dump
from schedlab.explain.claims import claims_of
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import attempt_for, nodes_freed_by_eviction, verdicts_in
from schedlab.explain.plugins.volume_binding import stuck_claims
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.remedies import Remedy, pod_remedy
from schedlab.explain.verdict import nodes_that_fit
from schedlab.rules.census import nominated_node
from schedlab.rules.kubelet import OS_LABEL, os_mismatches
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    condition,
    gates_of,
    is_pinned,
    name_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import selected_node
from schedlab.wording import did_you_mean, listed_nodes, quoted


def explain_pending(pod: Obj, evidence: Evidence) -> Explanation:
    snapshot = evidence.snapshot
    attempt = attempt_for(pod, snapshot)
    by_node = verdicts_in(attempt)
    fitting = nodes_that_fit(by_node)
    remedy = Remedy("", []) if nominated_node(pod) else pod_remedy(pod, evidence)
    story = Explanation(
        headline=f"{name_of(pod)} is Pending: {_why_pending(attempt, fitting)}",
        verdicts=by_node,
        scheduler_message=scheduler_message(pod),
        fix=remedy.fix,
        notes=remedy.notes
        + caveat_notes(attempt)
        + ([] if fitting else preemption_notes(pod, snapshot)),
        has_dump_gap=remedy.has_dump_gap,
    )
    return with_caveats(story, attempt)


def held_back(pod: Obj, snapshot: Snapshot) -> str:
    """Say why the scheduler does not look at the pod at all, or return ""."""
    if gates := gates_of(pod):
        gate = f"{'gate' if len(gates) == 1 else 'gates'} {quoted(gates, 'and')}"
        return f"the scheduler ignores it until someone removes the scheduling {gate}."
    if scheduler := absent_scheduler(pod, snapshot):
        usual = f' That one is called "{DEFAULT_SCHEDULER}".'
        return (
            f'its schedulerName is "{scheduler}", so the default scheduler ignores it.'
            f"{did_you_mean(scheduler, snapshot.schedulers) or usual}"
        )
    return ""


def claim_fault(attempt: SchedulingAttempt) -> str:
    """Say why a claim of the pod rules out every node, or return ""."""
    return next((claim.fault for claim in stuck_claims(attempt)), "")


def provisioning(attempt: SchedulingAttempt) -> str:
    """Say which volume the pod waits for after the scheduler has chosen a node, or return ""."""
    for claim in claims_of(attempt):
        node = selected_node(claim.object)
        if node and claim.waits and claim.storage_class:
            return (
                f"the scheduler chose {node}, and waits for {claim.storage_class['provisioner']} "
                f"to make a volume for the claim {claim.name}. Is that provisioner running?"
            )
    return ""


def with_caveats(story: Explanation, attempt: SchedulingAttempt) -> Explanation:
    """Return the explanation, marked with what its verdicts do not cover."""
    has_gap = story.has_dump_gap or bool(missing_from_dump(attempt))
    return replace(story, unmodelled=caveats(attempt), has_dump_gap=has_gap)


def caveat_notes(attempt: SchedulingAttempt) -> list[str]:
    if features := caveats(attempt):
        uses = "; and ".join(features)
        return [f"The pod uses {uses}. That is not checked, and may rule out any node."]
    return []


def os_notes(pod: Obj, snapshot: Snapshot) -> list[str]:
    """Return a warning if the scheduler may send the pod to a node with another OS."""
    wrong = [node for node in snapshot.nodes if os_mismatches(pod, node)]
    if not wrong or is_pinned(pod):
        return []
    where, system = next(iter(os_mismatches(pod, wrong[0]).items()))
    what = f"label {where}" if where == OS_LABEL else where
    nodes = "every node" if len(wrong) == len(snapshot.nodes) else listed_nodes(map(name_of, wrong))
    return [
        f'The pod\'s {what} is "{system}". The scheduler ignores that, but the kubelet on {nodes} '
        f"rejects such a pod. Remove it, or choose nodes with a nodeSelector on {OS_LABEL}."
    ]


def preemption_notes(pod: Obj, snapshot: Snapshot) -> list[str]:
    freed = list(nodes_freed_by_eviction(pod, snapshot))
    if not freed or nominated_node(pod) or held_back(pod, snapshot):
        return []
    room = f"Evicting pods of lower priority would make room on {listed_nodes(freed, 'or')}"
    if may_preempt(pod, snapshot):
        return [f"{room}. With priority {priority_of(pod, snapshot)}, the pod may preempt them."]
    return [f"{room}, but the pod's preemptionPolicy is Never."]


def _why_pending(attempt: SchedulingAttempt, fitting: list[str]) -> str:
    pod = attempt.pod
    if reason := held_back(pod, attempt.snapshot) or claim_fault(attempt):
        return reason
    if fitting and (reason := provisioning(attempt)):
        return reason
    if node := nominated_node(pod):
        return f"it has preempted pods on {node}, and waits for them to go."
    if not fitting:
        return "no node can take it."
    scheduled = condition(pod, "PodScheduled")
    if not scheduled and not all(claim.is_known for claim in claims_of(attempt)):
        return "the scheduler has given no verdict. It may be waiting for a volume to be made."
    if not scheduled:
        return "the scheduler has not looked at it yet."
    if scheduled.get("reason") == "SchedulerError":
        return "the scheduler met an error. Read its message below."
    if caveats(attempt):
        return "the rules checked here do not say why. Read the scheduler's message below."
    if attempt.snapshot.is_partial:
        return (
            f"by this dump {listed_nodes(fitting)} can take it. Either the scheduler has yet to "
            "try again, or the dump lacks the pods of other namespaces."
        )
    return (
        f"it did not fit at the scheduler's last try, but {listed_nodes(fitting)} can take it "
        "now. The scheduler will try again, within five minutes."
    )

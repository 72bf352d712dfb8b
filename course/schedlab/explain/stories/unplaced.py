"""A pod that has no node yet, whether it is Pending or only a manifest."""

from dataclasses import replace

from schedlab.explain.admission import with_spec
from schedlab.explain.attempt import (
    SchedulingAttempt,
    held_back,
    is_preempting,
    may_preempt,
    priority_of,
    scheduler_message,
)
from schedlab.explain.awaited_nodes import selected_nodes
from schedlab.explain.caveats import caveats, missing_from_dump, unknowns
from schedlab.explain.claims import claims_of
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import attempt_for, nodes_freed_by_eviction, verdicts_in
from schedlab.explain.plugins.volume_binding import stuck_claims
from schedlab.explain.profiles import profile_notes
from schedlab.explain.resource_claims import needs_of
from schedlab.explain.scheduler_word import Category, category_of, phrases_about, unexplained
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.outside import (
    autoscaler_event,
    autoscaler_notes,
    is_promise,
    node_notes,
)
from schedlab.explain.stories.remedies import Remedy, pod_remedy
from schedlab.explain.verdict import Verdict, nodes_that_fit
from schedlab.rules.census import nominated_node
from schedlab.rules.devices import unmade_templates
from schedlab.rules.eviction import is_daemon
from schedlab.rules.kubelet import OS_LABEL, SYSTEM_PRIORITIES, os_mismatches
from schedlab.rules.objects import Obj, condition, dig, is_pinned, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import selected_node
from schedlab.rules.workloads import daemon_target
from schedlab.wording import listed_nodes, quoted


def explain_pending(pod: Obj, evidence: Evidence) -> Explanation:
    snapshot = evidence.snapshot
    attempt = attempt_for(pod, snapshot)
    by_node = verdicts_in(attempt)
    fitting = nodes_that_fit(by_node)
    unseen = _unseen_causes(attempt, by_node)
    is_waiting = is_preempting(pod, snapshot) or _awaits_a_node(attempt, by_node, evidence)
    remedy = Remedy(None, []) if is_waiting or unseen else pod_remedy(pod, evidence)
    notes = profile_notes(attempt) + autoscaler_notes(pod, evidence)
    notes += remedy.notes + caveat_notes(attempt)
    if not fitting:
        notes += node_notes(attempt) + preemption_notes(pod, snapshot)
    story = Explanation(
        headline=f"{name_of(pod)} is Pending: {_why_pending(attempt, fitting, unseen)}",
        verdicts=by_node,
        scheduler_message=scheduler_message(pod),
        recipe=remedy.recipe,
        notes=notes,
        has_dump_gap=remedy.has_dump_gap or bool(unseen and snapshot.is_partial),
    )
    story = with_caveats(story, attempt)
    if unseen or (fitting and snapshot.is_partial and phrases_about(pod)):
        return replace(story, unmodelled=[*story.unmodelled, "what the scheduler objects to"])
    return story


def _unseen_causes(attempt: SchedulingAttempt, by_node: dict[str, Verdict]) -> list[str]:
    """Return what the scheduler has against the pod, and we do not. No fix can be tried on it."""
    phrases = unexplained(attempt.pod, by_node)
    if attempt.snapshot.is_partial:
        return phrases
    # We see all of the practice cluster, so there a cause that we know is merely out of date.
    return [phrase for phrase in phrases if category_of(phrase) is Category.OTHER]


def _awaits_a_node(
    attempt: SchedulingAttempt, by_node: dict[str, Verdict], evidence: Evidence
) -> bool:
    """Whether an autoscaler is adding a node, or has been asked for a kind of which none exists."""
    event = autoscaler_event(attempt.pod, evidence)
    has_typo = any(reason.suggestion for verdict in by_node.values() for reason in verdict.reasons)
    return is_promise(event) or bool(event and not has_typo and not selected_nodes(attempt))


def claim_fault(attempt: SchedulingAttempt) -> str:
    """Say why a claim of the pod rules out every node, or return ""."""
    faults = [claim.fault for claim in stuck_claims(attempt)]
    return next(iter(faults + [fault.text for fault in needs_of(attempt).faults]), "")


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
        effect = "open or close" if unknowns(attempt) else "rule out"
        return [f"The pod uses {uses}. That is not checked, and may {effect} any node."]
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
    if is_preempting(pod, snapshot) or held_back(pod, snapshot):
        return []
    freed = list(nodes_freed_by_eviction(pod, snapshot))
    if not freed:
        return priority_notes(pod, [daemon_target(pod)], snapshot) if is_daemon(pod) else []
    room = f"Evicting pods of lower priority would make room on {listed_nodes(freed, 'or')}"
    if may_preempt(pod, snapshot):
        return [f"{room}. With priority {priority_of(pod, snapshot)}, the pod may preempt them."]
    if dig(pod, "spec", "preemptionPolicy") == "PreemptLowerPriority":
        return [f"{room}, but its profile has turned DefaultPreemption off."]
    return [f"{room}, but the pod's preemptionPolicy is Never."]


def priority_notes(pod: Obj, full: list[str], snapshot: Snapshot) -> list[str]:
    """Tell a DaemonSet's pod, which can go nowhere else, if a higher priority would get it in."""
    nodes = [node for name in full if (node := snapshot.node(name))]
    name, highest = max(SYSTEM_PRIORITIES.items(), key=lambda entry: entry[1])
    stronger = with_spec(pod, priority=highest)
    freed = set(nodes_freed_by_eviction(stronger, snapshot, nodes)) if nodes else set()
    if not (freed := freed - set(nodes_freed_by_eviction(pod, snapshot, nodes))):
        return []
    return [
        f"A DaemonSet gets no room of its own. Its priority is {priority_of(pod, snapshot)}, and "
        f"the pods that fill {listed_nodes(sorted(freed))} have no lower one, so none is "
        f"preempted. Give it a higher PriorityClass, such as {name}, or move one of those pods."
    ]


def _why_pending(attempt: SchedulingAttempt, fitting: list[str], unseen: list[str]) -> str:
    pod = attempt.pod
    if reason := held_back(pod, attempt.snapshot) or claim_fault(attempt):
        return reason
    if fitting and (reason := provisioning(attempt)):
        return reason
    if is_preempting(pod, attempt.snapshot):
        return f"it has preempted pods on {nominated_node(pod)}, and waits for them to go."
    if nominated_node(pod) in fitting:
        return f"it is nominated to {nominated_node(pod)}, and the scheduler has yet to bind it."
    if unseen:
        return f"the scheduler says {quoted(unseen[:3], 'and')}. {_why_unseen(unseen)}"
    if not fitting:
        return "it fits on no node."
    scheduled = condition(pod, "PodScheduled")
    if not scheduled and not all(claim.is_known for claim in claims_of(attempt)):
        return "the scheduler has given no verdict. It may be waiting for a volume to be made."
    if not scheduled and (template := next(unmade_templates(pod), "")):
        return f"its ResourceClaim has not been made from the template {template}. Is a quota full?"
    if not scheduled and unknowns(attempt):
        return "the scheduler has given no verdict, and the rules checked here do not say why."
    if not scheduled:
        return "the scheduler has not looked at it yet."
    if scheduled.get("reason") == "SchedulerError":
        return "the scheduler met an error. Read its message below."
    if caveats(attempt):
        return "the rules checked here do not say why. Read the scheduler's message below."
    if attempt.snapshot.is_partial:
        return (
            f"the scheduler has refused it, though by this dump it may fit {listed_nodes(fitting)}."
        )
    return (
        f"it did not fit at the scheduler's last try, but {listed_nodes(fitting)} can take it "
        "now. The scheduler will try again, within five minutes."
    )


def _why_unseen(phrases: list[str]) -> str:
    if Category.OTHER in map(category_of, phrases):
        return "The rules checked here do not cover that."
    return "The dump does not show that. Either it lacks something, or things have since changed."

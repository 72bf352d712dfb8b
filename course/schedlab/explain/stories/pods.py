"""A pod that exists: Pending, placed, rejected or on its way out."""

from dataclasses import replace
from datetime import datetime

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.claims import claims_of, lacks_volume, where_is
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import attempt_for, verdicts_in
from schedlab.explain.profiles import profile_notes
from schedlab.explain.scores import (
    MEANINGS,
    meanings_for,
    read_scores,
    was_last_refused,
    why_chosen,
)
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.gone import victims_of
from schedlab.explain.stories.remedies import pod_remedy
from schedlab.explain.stories.unplaced import caveat_notes, explain_pending, os_notes, with_caveats
from schedlab.rules.kubelet import REJECTED, STOPPED_BY_KUBELET, unmet_gates
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_finished,
    is_mirror,
    is_pinned,
    is_ready,
    is_terminating,
    name_of,
    node_of,
    phase_of,
    scheduler_of,
    status_of,
)
from schedlab.rules.profiles import uses
from schedlab.rules.taints import eviction_taint, format_taint, seconds_until_eviction, untolerated
from schedlab.rules.volumes import reaches
from schedlab.wording import counted, did_you_mean, listed

_DISRUPTIONS = {
    "DeletionByTaintManager": "a NoExecute taint evicted it",
    "EvictionByEvictionAPI": "it was evicted, as a drain does",
    "PreemptionByScheduler": "a pod of higher priority preempted it",
    "DeletionByPodGC": "its node is gone",
}


def explain_pod(pod: Obj, evidence: Evidence) -> Explanation:
    if not node_of(pod):
        return explain_pending(pod, evidence)
    attempt = attempt_for(pod, evidence.snapshot)
    headline = f"{name_of(pod)} is {status_of(pod)} on {node_of(pod)}."
    story = Explanation(headline=headline, node=node_of(pod), verdicts=verdicts_in(attempt))
    story = with_caveats(story, attempt)
    node = evidence.snapshot.node(node_of(pod))
    if node is None:
        return _on_missing_node(story, pod, evidence)
    if dig(pod, "status", "message", default="").startswith(REJECTED):
        return _rejected(story, pod, evidence)
    if is_terminating(pod):
        return _leaving(story, pod, node)
    if condition(pod, "DisruptionTarget").get("reason") == STOPPED_BY_KUBELET:
        return _stopped(story, pod)
    if status_of(pod) == "Running" and unmet_gates(pod):
        story = _gated(story, pod)
    is_bound = _was_bound_by_hand(pod, evidence)
    story = _with_choice(story, attempt, evidence, is_bound)
    if is_finished(pod):
        message = dig(pod, "status", "message")
        return replace(story, notes=[f"The kubelet says: {message}"] if message else [])
    notes = [*_countdown(pod, node, evidence.now), *_staying_notes(story, attempt, node, is_bound)]
    if phase_of(pod) == "Pending":
        notes += _unmountable(attempt)
        if any(lacks_volume(claim, evidence.snapshot) for claim in claims_of(attempt)):
            story = replace(story, has_dump_gap=evidence.snapshot.is_partial)
    return replace(story, notes=story.notes + notes + caveat_notes(attempt))


def _unmountable(attempt: SchedulingAttempt) -> list[str]:
    """Return notes on the claims that keep a pod from starting, if it skipped the scheduler."""
    notes = [f"It cannot start: {one.fault_and_hint}" for one in claims_of(attempt) if one.fault]
    node = attempt.snapshot.nodes_by_name[node_of(attempt.pod)]
    notes += [
        f"It cannot start: its node does not reach the volume of the claim {claim.name}. "
        + where_is([claim.volume], attempt.snapshot)
        for claim in claims_of(attempt)
        if claim.volume and not reaches(node, claim.volume)
    ]
    return notes + [
        f"The claim {claim.name} never binds: under WaitForFirstConsumer the scheduler does that. "
        "Use a nodeSelector in place of nodeName."
        for claim in claims_of(attempt)
        if claim.waits and is_pinned(attempt.pod)
    ]


def _was_bound_by_hand(pod: Obj, evidence: Evidence) -> bool:
    """Whether the pod got its node from a Binding that the default scheduler did not send."""
    if is_pinned(pod) or is_mirror(pod):
        return False
    if not evidence.snapshot.runs_scheduler_of(pod):
        return True
    if log := evidence.scheduler_log():
        return was_last_refused(pod, log)
    was_refused = evidence.events_of(pod, "FailedScheduling")
    return bool(was_refused) and not evidence.events_of(pod, "Scheduled")


def _with_choice(
    story: Explanation, attempt: SchedulingAttempt, evidence: Evidence, is_bound: bool
) -> Explanation:
    pod, profile, meanings = attempt.pod, attempt.profile, meanings_for(attempt.profile)
    scores = None if is_bound else read_scores(pod, evidence.scheduler_log())
    if is_mirror(pod):
        why = "It is a static pod: the kubelet runs it from a file, without the scheduler."
    elif is_pinned(pod):
        why = "Its nodeName put it there, so the scheduler never saw it."
    elif is_bound and not evidence.snapshot.runs_scheduler_of(pod):
        why = f'A Binding put it there, by hand or from the scheduler "{scheduler_of(pod)}".'
    elif is_bound:
        why = "The scheduler had refused it. A Binding put it there."
    elif scores is None and evidence.snapshot.is_partial:
        why = "A dump does not say why this node was chosen."
    elif scores is None:
        why = "The scheduler's log has no record of this choice."
    elif not scores and (victims := victims_of(pod, evidence.events())):
        why = f"It made room there by preempting {listed(victims)}."
    elif not scores and not any(uses(profile, "score", plugin) for plugin in MEANINGS):
        why = "With no plugin to score them, the scheduler takes the first node that fits."
    else:
        why = why_chosen(story.node, scores, meanings)
    story = replace(story, scores=scores or {}, meanings=meanings)
    notes = story.notes + ([] if is_pinned(pod) else profile_notes(attempt))
    return replace(story, headline=f"{story.headline} {why}", notes=notes)


def _on_missing_node(story: Explanation, pod: Obj, evidence: Evidence) -> Explanation:
    suggestion = did_you_mean(story.node, story.verdicts)
    headline = f'{name_of(pod)} is {status_of(pod)}: there is no node "{story.node}".{suggestion}'
    if evidence.snapshot.is_partial and condition(pod, "Initialized"):
        return replace(story, headline=f"{story.headline} The dump lacks that node.")
    notes = [
        "No kubelet will start the pod, or confirm that it has stopped. To delete it, use --force."
    ]
    if is_pinned(pod):
        notes.insert(0, "A pod with a nodeName skips the scheduler, and nothing checks the name.")
    return replace(
        story, headline=headline, node="", notes=notes, recipe=pod_remedy(pod, evidence).recipe
    )


def _rejected(story: Explanation, pod: Obj, evidence: Evidence) -> Explanation:
    headline = f"{name_of(pod)} failed: the kubelet on {story.node} rejected it ({status_of(pod)})."
    notes = [f"The kubelet says: {pod['status']['message'].removeprefix(REJECTED)}"]
    if is_pinned(pod):
        notes.append("A pod with a nodeName skips the scheduler, but the kubelet still checks it.")
    notes += os_notes(pod, evidence.snapshot)
    notes.append("A failed pod is never tried again.")
    return replace(story, headline=headline, notes=notes, recipe=pod_remedy(pod, evidence).recipe)


def _stopped(story: Explanation, pod: Obj) -> Explanation:
    headline = f"{name_of(pod)} has ended: the kubelet on {story.node} stopped it."
    notes = [
        f"The kubelet says: {condition(pod, 'DisruptionTarget').get('message')}",
        "A kubelet ignores disruption budgets, and never starts the pod again.",
    ]
    return replace(story, headline=headline, notes=notes)


def _gated(story: Explanation, pod: Obj) -> Explanation:
    notes = [
        f'Its readiness gate waits for the condition "{gate}" to be True, and that is '
        f"{status or 'not set'}."
        for gate, status in unmet_gates(pod)
    ]
    headline = f"{name_of(pod)} is Running on {story.node}, but it is not Ready."
    return replace(story, headline=headline, notes=notes)


def _leaving(story: Explanation, pod: Obj, node: Obj) -> Explanation:
    disruption = condition(pod, "DisruptionTarget")
    reason = disruption.get("reason", "") if disruption.get("status") == "True" else ""
    cause = _DISRUPTIONS.get(reason, "it was deleted")
    notes = []
    if not is_ready(node):
        notes.append(f"{story.node} is not ready, so nothing can confirm that the pod has stopped.")
    if finalizers := dig(pod, "metadata", "finalizers"):
        notes.append(f"It stays until someone removes the finalizer {listed(finalizers)}.")
    headline = f"{name_of(pod)} is Terminating on {story.node}: {cause}."
    return replace(story, headline=headline, notes=notes)


def _countdown(pod: Obj, node: Obj, now: datetime) -> list[str]:
    seconds = seconds_until_eviction(pod, node)
    if seconds is None:
        return []
    taint = eviction_taint(pod, node)
    if seconds == 0:
        return [f"It is about to be evicted, by the taint {format_taint(taint)}."]
    note = (
        f"It will be evicted: it tolerates {format_taint(taint)} "
        f"for only {counted(seconds, 'second')}."
    )
    # Only some taints carry the time at which they were set.
    if taint.get("timeAdded"):
        placed = condition(pod, "PodScheduled").get("lastTransitionTime")
        start = max(datetime.fromisoformat(time) for time in (taint["timeAdded"], placed) if time)
        left = max(0, seconds - int((now - start).total_seconds()))
        note += f" That leaves about {counted(left, 'second')}."
    return [f"{note} If the taint goes before then, the pod stays."]


def _staying_notes(
    story: Explanation, attempt: SchedulingAttempt, node: Obj, is_bound: bool
) -> list[str]:
    pod, notes = attempt.pod, []
    if is_bound:
        note = "Kubernetes never checks a Binding against the scheduler's rules."
        if not story.verdicts[story.node].fits:
            note += f" They would keep the pod off {story.node}."
        return [note]
    if not story.verdicts[story.node].fits and not untolerated(pod, node, ["NoExecute"]):
        notes.append(
            f"{story.node} would not take this pod now. The pod stays, because those rules "
            "are checked only when a pod is placed."
        )
    if is_pinned(pod):
        skipped = [format_taint(taint) for taint in untolerated(pod, node, ["NoSchedule"])]
        if skipped:
            notes.append(f"It does not tolerate {listed(skipped)}. Only the scheduler minds that.")
    elif soft := [format_taint(taint) for taint in untolerated(pod, node, ["PreferNoSchedule"])]:
        is_scored = uses(attempt.profile, "score", "TaintToleration")
        effect = "That only lowers a node's score" if is_scored else "Its profile ignores that"
        notes.append(f"It does not tolerate {listed(soft)}. {effect}.")
    return notes

"""Explains a workload that exists."""

from dataclasses import replace

from schedlab.explain.admission import refusal
from schedlab.explain.attempt import scheduler_message
from schedlab.explain.daemons import daemon_pod, daemon_verdicts
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import attempt_for, reasons_against, verdicts_in
from schedlab.explain.fixes import daemon_fix
from schedlab.explain.phrases import title_of
from schedlab.explain.rollout import Budget, plan_for, try_plan
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.explain.stories.missing_pods import eviction_loop, refusal_notes, repeated_evictions
from schedlab.explain.stories.pods import explain_pod
from schedlab.explain.stories.remedies import Remedy, workload_remedy
from schedlab.explain.stories.unplaced import caveat_notes, priority_notes, with_caveats
from schedlab.explain.verdict import Verdict
from schedlab.rules.kubelet import unmet_gates
from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    created,
    dig,
    is_active,
    is_finished,
    is_terminating,
    name_of,
    node_of,
    phase_of,
    template_pod,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import current_replica_set, daemon_target, has_ended, wanted_pods
from schedlab.wording import counted, listed_nodes, natural

_LATER_RUNS = {
    "Allow": "Each later run adds another such Job.",
    "Forbid": "Its concurrencyPolicy is Forbid, so no later run starts until this one ends.",
    "Replace": "Its concurrencyPolicy is Replace, so the next run will take this one's place.",
}


def explain_workload(workload: Obj, evidence: Evidence) -> Explanation:
    pods = [pod for pod in evidence.snapshot.pods_of(workload) if not is_terminating(pod)]
    if workload["kind"] == "DaemonSet" and not is_stand_in(workload):
        return explain_daemonset(workload, pods, evidence)
    running = [pod for pod in pods if phase_of(pod) == "Running"]
    refusals, loop = refusal_notes(workload, evidence), eviction_loop(workload, evidence.snapshot)
    stuck = stuck_pod(workload, pods) or lingering_pod(workload, evidence.snapshot)
    if stuck and not (loop and node_of(stuck)):
        story = explain_pod(stuck, evidence)
        notes = _meaning(stuck, story, running, workload, evidence.snapshot) + story.notes
        story = replace(
            story, headline=f"{_summary(workload, running)}. {story.headline}", notes=notes
        )
    else:
        story = _none_stuck(workload, running, bool(refusals), bool(loop), evidence)
    is_refused = refusals and (not stuck or workload["kind"] == "Deployment")
    if is_refused and not refusal(template_pod(workload), evidence.snapshot):
        story = replace(story, recipe=None)  # The fix was not tried against the server's objection.
    headline = f"{story.headline} {loop.text}" if loop else story.headline
    notes = refusals + story.notes + repeated_evictions(workload, evidence)
    return replace(story, headline=headline, notes=notes)


def stuck_pod(workload: Obj, pods: list[Obj]) -> Obj | None:
    """Return the most telling stuck pod: one of the newest template, and unplaced if possible."""
    running = [pod for pod in pods if phase_of(pod) == "Running"]
    stuck = [pod for pod in pods if phase_of(pod) == "Pending"]
    stuck = stuck or [pod for pod in running if unmet_gates(pod)]
    if len(running) < wanted_pods(workload) and workload["kind"] != "CronJob":
        stuck += [pod for pod in pods if phase_of(pod) == "Failed"]
    if not stuck:
        return None
    newest = max(stuck, key=lambda pod: (not node_of(pod), created(pod)))
    siblings = (pod for pod in stuck if controller_of(pod) == controller_of(newest))
    return min(siblings, key=lambda pod: (bool(node_of(pod)), natural(name_of(pod))))


def lingering_pod(workload: Obj, snapshot: Snapshot) -> Obj | None:
    """Return a Terminating pod that the controller will not replace until it has gone."""
    waits = dig(workload, "spec", "strategy", "type") == "Recreate"
    if workload["kind"] != "StatefulSet" and not waits:
        return None
    pods = snapshot.pods_of(workload)
    if sum(map(is_active, pods)) >= wanted_pods(workload):
        return None
    return next((pod for pod in pods if is_terminating(pod) and node_of(pod)), None)


def _summary(workload: Obj, running: list[Obj]) -> str:
    if workload["kind"] == "CronJob":
        return f"{title_of(workload)} has {counted(len(running), 'pod')} Running"
    wanted = counted(wanted_pods(workload), "pod")
    return f"{title_of(workload)} has {len(running)} of {wanted} Running"


def _none_stuck(
    workload: Obj, running: list[Obj], is_refused: bool, is_looping: bool, evidence: Evidence
) -> Explanation:
    snapshot, notes = evidence.snapshot, []
    if running:
        nodes = listed_nodes(sorted({node_of(pod) for pod in running}, key=natural))
        headline = f"{_summary(workload, running)}, on {nodes}."
        headline += " The API server refuses any more." if is_refused else ""
        notes.append("The list of nodes is for one more pod.")
    elif is_looping:
        headline = f"{_summary(workload, running)}."
    else:
        headline = f"{title_of(workload)} has no pods: {_why_no_pods(workload, is_refused)}"
    is_waiting = workload["kind"] == "CronJob" and not running
    remedy = Remedy(None, [])
    if is_refused or is_looping or is_waiting:
        remedy = workload_remedy(workload, snapshot)
    if is_waiting:
        notes.append("The list of nodes is for its next pod.")
    # A Deployment's pods also get the hash label of its ReplicaSet.
    owned = snapshot.replicasets_of(workload)
    maker = current_replica_set(workload, owned) if owned else None
    attempt = attempt_for(template_pod(maker or workload), snapshot)
    story = Explanation(
        headline=headline,
        verdicts=verdicts_in(attempt),
        recipe=remedy.recipe,
        notes=remedy.notes + notes + caveat_notes(attempt),
        has_dump_gap=remedy.has_dump_gap,
    )
    return with_caveats(story, attempt)


def _why_no_pods(workload: Obj, is_refused: bool) -> str:
    if dig(workload, "spec", "replicas") == 0:
        return "it is scaled to 0 replicas."
    if has_ended(workload):
        failure = condition(workload, "Failed")
        return f"it has failed ({failure.get('reason')})." if failure else "it is complete."
    if dig(workload, "spec", "suspend"):
        return "it is suspended."
    if is_refused:
        return "the API server refuses them, so the scheduler never sees one."
    if workload["kind"] == "CronJob":
        return f'it waits for its schedule, "{workload["spec"]["schedule"]}".'
    if dig(workload, "spec", "paused"):
        return "it is paused."
    return "its controller has not made any yet."


def _meaning(
    stuck: Obj, story: Explanation, running: list[Obj], workload: Obj, snapshot: Snapshot
) -> list[str]:
    """Say what the stuck pod means for its workload, such as a stalled rollout."""
    if is_terminating(stuck):
        return [f"The {workload['kind']} makes no successor until this pod has gone."]
    if phase_of(stuck) == "Failed":
        return ["Each failed pod is replaced, and the new one may fail in the same way."]
    if workload["kind"] == "CronJob":
        policy = dig(workload, "spec", "concurrencyPolicy", default="Allow")
        return [f"The pod belongs to job/{controller_of(stuck)['name']}. {_LATER_RUNS[policy]}"]
    if workload["kind"] == "StatefulSet":
        is_ordered = dig(workload, "spec", "podManagementPolicy") != "Parallel"
        is_last = name_of(stuck).endswith(f"-{wanted_pods(workload) - 1}")
        if is_ordered and not is_last and len(snapshot.pods_of(workload)) < wanted_pods(workload):
            return ["A StatefulSet starts its pods in order, so the later ones wait for this one."]
    if all(controller_of(pod) == controller_of(stuck) for pod in running):
        return []
    if phase_of(stuck) == "Running":
        return ["A rollout is under way, and it counts only pods that are Ready."]
    note = "A rollout is waiting for this pod. The old pods stay until it runs."
    is_blocked = not any(verdict.fits for verdict in story.verdicts.values())
    if is_blocked and not is_stand_in(workload):
        unhindered = plan_for(workload, snapshot).without_old_pods()
        if try_plan(unhindered, Budget()).always_ends:
            note += " But they are what is in its way."
    return [note]


def explain_daemonset(daemonset: Obj, pods: list[Obj], evidence: Evidence) -> Explanation:
    snapshot = evidence.snapshot
    by_node = daemon_verdicts(daemonset, snapshot)
    served = {node_of(pod) for pod in pods if node_of(pod) and not is_finished(pod)}
    unwanted = [node for node, verdict in by_node.items() if not verdict.fits]
    headline = (
        f"{title_of(daemonset)} has a pod on {len(served)} of {counted(len(by_node), 'node')}."
    )
    if skipped := [node for node in unwanted if node not in served]:
        headline += f" It skips {listed_nodes(skipped)}."
    notes = refusal_notes(daemonset, evidence)
    if kept := [node for node in unwanted if node in served]:
        names = listed_nodes(kept)
        notes.append(f"It would make no new pod for {names}. NoSchedule spares an old one.")
    waiting = {daemon_target(pod): pod for pod in pods if not node_of(pod)}
    waiting = {node: waiting[node] for node in by_node if node in waiting}
    for node, pod in waiting.items():
        by_node[node] = Verdict(reasons_against(pod, snapshot, node))
    if waiting:
        headline += f" A pod is Pending for {listed_nodes(waiting)}."
        notes += priority_notes(daemon_pod(daemonset), list(waiting), snapshot)
    attempt = attempt_for(daemon_pod(daemonset), snapshot)
    story = Explanation(
        headline=headline,
        verdicts=by_node,
        scheduler_message=scheduler_message(next(iter(waiting.values()), {})),
        recipe=daemon_fix(daemonset, snapshot),
        notes=notes + caveat_notes(attempt),
    )
    return with_caveats(story, attempt)

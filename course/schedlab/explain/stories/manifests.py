"""A pod or workload that has not been applied: what would happen?"""

from dataclasses import replace
from typing import NamedTuple

from schedlab.explain.admission import admitted, refusal, with_spec
from schedlab.explain.attempt import SchedulingAttempt, held_back, may_preempt, without_pods_of
from schedlab.explain.caveats import caveats, unknowns
from schedlab.explain.daemons import blocked_surges, daemon_pod, daemon_verdicts, is_rolling_out
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import (
    attempt_for,
    could_preempt,
    nodes_freed_by_eviction,
    verdicts,
    verdicts_in,
)
from schedlab.explain.fixes import daemon_fix, pod_recipe, smallest_fix
from schedlab.explain.phrases import title_of
from schedlab.explain.plugins.node_resources_fit import kubelet_victims
from schedlab.explain.rollout import Budget, Moment, Outcome, Plan, plan_for, try_plan
from schedlab.explain.stories.missing_pods import eviction_loop
from schedlab.explain.stories.outside import node_notes
from schedlab.explain.stories.remedies import Remedy, workload_remedy
from schedlab.explain.stories.unplaced import (
    caveat_notes,
    claim_fault,
    os_notes,
    preemption_notes,
    priority_notes,
    with_caveats,
)
from schedlab.explain.verdict import closest_sentences, nodes_that_fit
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.objects import Obj, name_of, namespace_of, node_of, template_pod
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import counted, listed, listed_nodes, natural


class Forecast(NamedTuple):
    story: Explanation
    # Whether all of the manifest's pods would run.
    is_good: bool
    # The cluster with the pods that would run, on nodes that they might get.
    after: Snapshot


def forecast(manifest: Obj, snapshot: Snapshot, *, refused: str, is_certain: bool) -> Forecast:
    """Predict the fate of a manifest's pods. `refused` is a real API server's objection."""
    pod, notes = template_pod(manifest), []
    if pod is manifest and (namesake := snapshot.pod(name_of(pod), namespace_of(pod))):
        snapshot = snapshot.without([namesake])
        notes.append(f"A pod named {name_of(pod)} exists. This is about a new one in its place.")
    verb = "would" if is_certain and not unknowns(attempt_for(pod, snapshot)) else "may"
    kinds = {"Pod": _pod, "DaemonSet": _daemonset}
    story, is_good, after = kinds.get(manifest["kind"], _workload)(manifest, snapshot, verb)
    if manifest["kind"] not in kinds and not plan_for(manifest, snapshot).new:
        return Forecast(story, is_good, after)
    # A quota may have room once the workload's own pods have gone.
    why = refusal(pod, snapshot, without_pods_of(manifest, snapshot).pods)
    if refused and not why:
        story = replace(story, recipe=None)  # The fix was not tried against the server's objection.
    if refused := why or refused:
        fate = "be refused by the API server" if pod is manifest else "get no new pods"
        story = replace(story, headline=f"{_subject(manifest)} would {fate}.")
        notes, is_good, after = [refused, *notes], False, snapshot
    notes = list(dict.fromkeys(notes + story.notes + os_notes(pod, snapshot)))
    return Forecast(replace(story, notes=notes), is_good, after)


def _subject(manifest: Obj) -> str:
    return name_of(manifest) if manifest["kind"] == "Pod" else title_of(manifest)


def _first_pod(attempt: SchedulingAttempt, headline: str) -> Explanation:
    by_node = verdicts_in(attempt)
    notes = caveat_notes(attempt)
    if not any(verdict.fits for verdict in by_node.values()):
        notes += node_notes(attempt) + preemption_notes(attempt.pod, attempt.snapshot)
    return with_caveats(Explanation(headline=headline, verdicts=by_node, notes=notes), attempt)


def _pod(pod: Obj, snapshot: Snapshot, verb: str) -> Forecast:
    attempt = attempt_for(pod, snapshot)
    story, fix = _first_pod(attempt, ""), smallest_fix(attempt.pod, snapshot)
    headline = f"{name_of(pod)} {_outcome(attempt, nodes_that_fit(story.verdicts), verb)}"
    recipe = pod_recipe(pod, attempt.pod, fix) if fix else None
    story = replace(story, headline=headline, recipe=recipe)
    if held_back(pod, snapshot):
        return Forecast(story, False, snapshot)
    ended = try_plan(Plan(snapshot, [attempt.pod]), Budget()).ended
    return Forecast(story, ended is not None, ended.result() if ended else snapshot)


def _daemonset(daemonset: Obj, snapshot: Snapshot, verb: str) -> Forecast:
    without_own = without_pods_of(daemonset, snapshot)
    pod = admitted(daemon_pod(daemonset), snapshot)
    by_node, room = daemon_verdicts(daemonset, snapshot), verdicts(pod, without_own)
    wanted = nodes_that_fit(by_node)
    if is_rolling_out(daemonset, snapshot) and blocked_surges(daemonset, pod, wanted, snapshot):
        room = verdicts(pod, snapshot)
    full = [node for node in wanted if not room[node].fits]
    nodes = [snapshot.nodes_by_name[node] for node in full]
    can_preempt = full and may_preempt(pod, snapshot)
    freed = list(nodes_freed_by_eviction(pod, without_own, nodes)) if can_preempt else []
    made = f"{verb} make a pod for {listed_nodes(wanted)}" if wanted else "would make no pods"
    headline = f"{title_of(daemonset)} {made}."
    if freed:
        headline += f" It would preempt other pods on {listed_nodes(freed)}."
    if pending := [node for node in full if node not in freed]:
        headline += f" A pod would stay Pending for {listed_nodes(pending)}."
    attempt = attempt_for(pod, snapshot)
    story = Explanation(
        headline=headline,
        verdicts=by_node | {node: room[node] for node in full},
        recipe=daemon_fix(daemonset, snapshot),
        notes=priority_notes(pod, pending, without_own) + caveat_notes(attempt),
    )
    story = with_caveats(story, attempt)
    placed = [with_spec(pod, nodeName=node) for node in wanted if node not in full]
    return Forecast(
        story, bool(wanted) and not full, replace(snapshot, pods=without_own.pods + placed)
    )


def _workload(workload: Obj, snapshot: Snapshot, verb: str) -> Forecast:
    plan, title = plan_for(workload, snapshot), title_of(workload)
    if not plan.new:
        headline = f"{title} would need no new pods. The list of nodes is for one more."
        attempt = attempt_for(template_pod(workload), snapshot)
        return Forecast(_first_pod(attempt, headline), True, Moment.start_of(plan).result())
    first = Moment.start_of(plan).attempt
    story = _first_pod(first, "")
    fitting = nodes_that_fit(story.verdicts)
    outcome = try_plan(plan, Budget(), find_both=True)
    loop, notes = eviction_loop(workload, snapshot), []
    stuck, is_held_back = outcome.stuck, bool(held_back(first.pod, snapshot))
    would_preempt = (
        stuck is not None and not stuck.refusal and could_preempt(stuck.attempt.pod, stuck.result())
    )
    if is_held_back or (stuck and stuck.traps) or (plan.wanted == 1 and not plan.old):
        headline = f"A pod of {title} {_outcome(first, fitting, verb)}"
    else:
        headline = f"{title} {_replicas_outcome(outcome, first, fitting, would_preempt, verb)}"
        notes = _next_pod_notes(stuck) if stuck else []
    is_good = outcome.always_ends and not is_held_back
    remedy = Remedy(None, []) if is_good or would_preempt else workload_remedy(workload, snapshot)
    story = replace(
        story,
        headline=f"{headline} {loop.text}" if loop else headline,
        notes=remedy.notes + notes + story.notes,
        recipe=remedy.recipe,
    )
    last = None if is_held_back else outcome.ended or stuck
    return Forecast(story, is_good, last.result() if last else snapshot)


def _replicas_outcome(
    outcome: Outcome, first: SchedulingAttempt, fitting: list[str], would_preempt: bool, verb: str
) -> str:
    stuck = outcome.stuck
    if outcome.ended and not stuck:
        pods = counted(outcome.ended.plan.wanted, "pod")
        where = f" The first fits {listed_nodes(fitting, 'or')}." if fitting else ""
        return f"{'may' if caveats(first) else verb} run all of its {pods}.{where}"
    if stuck is None:
        return "has too many pods to place them all here. The list of nodes is for the first."
    count = f"{stuck.running} of {counted(stuck.plan.wanted, 'pod')}"
    if outcome.ended:
        return f"may get stuck with {count} placed. That depends on the scheduler's choices."
    if would_preempt:
        return f"has room for {count}. The next would have to preempt."
    if stuck.old:
        return f"would get stuck in its rollout, with {count} updated."
    if not stuck.running:
        will = "may" if unknowns(first) else "would"
        return f"{will} run no pods. Each {_outcome(first, fitting, verb)}"
    nodes = sorted({node for _, node in stuck.placed}, key=natural)
    on = "on" if set(nodes) == set(fitting) else "for example on"
    where = f", {on} {listed_nodes(nodes)}" if nodes else ""
    if stuck.refusal:
        rest = "The API server would refuse the rest."
    else:
        rest = "The next would stay Pending."
    return f"{'may' if caveats(first) else 'would'} run {count}{where}. {rest}"


def _next_pod_notes(stuck: Moment) -> list[str]:
    if stuck.refusal:
        return [stuck.refusal]
    if not stuck.placed:
        return []
    closest = closest_sentences(verdicts_in(stuck.attempt))
    return [f"For the next one, {closest}", "The list of nodes below is for the first pod."]


def _outcome(attempt: SchedulingAttempt, fitting: list[str], verb: str) -> str:
    pod, snapshot = attempt.pod, attempt.snapshot
    if reason := held_back(pod, snapshot):
        return f"would stay Pending: {reason}"
    if node := node_of(pod):
        return _pinned_outcome(attempt, node, bool(fitting), verb)
    if fitting and all(os_mismatches(pod, snapshot.node(name) or {}) for name in fitting):
        return f"would be sent to {listed_nodes(fitting, 'or')}, and rejected by the kubelet there."
    if fitting:
        return f"{'may' if caveats(attempt) else verb} fit {listed_nodes(fitting, 'or')}."
    if unknowns(attempt) and not claim_fault(attempt):
        return "may stay Pending: by the rules checked here, it fits on no node."
    if could_preempt(pod, snapshot):
        return "would have to preempt: it fits on no node as things are."
    return f"would stay Pending: {claim_fault(attempt) or 'it fits on no node.'}"


def _pinned_outcome(attempt: SchedulingAttempt, name: str, fits: bool, verb: str) -> str:
    node = attempt.snapshot.node(name)
    if node is None:
        return f'would stay Pending: there is no node "{name}".'
    if not fits:
        return f"would be rejected by the kubelet on {name}. Its nodeName skips the scheduler."
    outcome = f"{verb} go straight to {name}. Its nodeName skips the scheduler."
    if victims := sorted(map(name_of, kubelet_victims(attempt, node))):
        outcome += f" It is critical, so the kubelet would stop {listed(victims)} to make room."
    return outcome

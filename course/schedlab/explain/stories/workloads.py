"""A Deployment, DaemonSet, StatefulSet or ReplicaSet that exists."""

from dataclasses import replace

from schedlab.explain.daemons import daemon_pod, daemon_verdicts
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import fitting_nodes, reasons_against, unmodelled, verdicts
from schedlab.explain.fixes import fix_yaml, smallest_fix
from schedlab.explain.stories.evidence import Evidence, title_of
from schedlab.explain.stories.pods import explain_pod
from schedlab.explain.stories.unplaced import daemon_target, live_fix, unmodelled_notes
from schedlab.explain.verdict import Verdict
from schedlab.rules.kubelet import unmet_gates
from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    is_finished,
    is_terminating,
    name_of,
    node_of,
    phase_of,
    template_pod,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import counted, did_you_mean, listed_nodes, natural

_REVISION = "deployment.kubernetes.io/revision"
_OLD_POD_FIRST = """\
# Let one old pod go before its replacement runs.
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 1
"""


def explain_workload(workload: Obj, evidence: Evidence) -> Explanation:
    pods = [pod for pod in evidence.snapshot.pods_of(workload) if not is_terminating(pod)]
    if workload["kind"] == "DaemonSet":
        return _daemonset(workload, pods, evidence)
    snapshot, title = evidence.snapshot, title_of(workload)
    wanted = dig(workload, "spec", "replicas", default=1)
    running = [pod for pod in pods if phase_of(pod) == "Running"]
    summary = f"{title} has {len(running)} of {counted(wanted, 'pod')} Running"
    refusals = _refusals(workload, evidence)
    stuck = [pod for pod in pods if phase_of(pod) == "Pending"]
    stuck = stuck or [pod for pod in running if unmet_gates(pod)]
    if len(running) < wanted:
        stuck += [pod for pod in pods if phase_of(pod) == "Failed"]
    if stuck:
        pod = min(stuck, key=lambda pod: (bool(node_of(pod)), name_of(pod)))
        story = _seen_by_controller(explain_pod(pod, evidence), pod, running, workload, snapshot)
        notes = story.notes + refusals
        return replace(story, headline=f"{summary}. {story.headline}", notes=notes)
    template = _next_pod(workload, snapshot)
    if pods:
        nodes = listed_nodes(sorted({node_of(pod) for pod in running}, key=natural))
        headline = f"{summary}{f', on {nodes}' if nodes else ''}."
        notes = [*refusals, "The list of nodes is for one more pod."]
    else:
        headline, notes = f"{title} has no pods: {_why_no_pods(workload, refusals)}", refusals
    return Explanation(
        headline=headline,
        verdicts=verdicts(template, snapshot),
        notes=notes + missing_class_notes(template, snapshot) + unmodelled_notes(template),
        unmodelled=unmodelled(template),
    )


def missing_class_notes(pod: Obj, snapshot: Snapshot) -> list[str]:
    wanted = dig(pod, "spec", "priorityClassName")
    names = [name_of(found) for found in snapshot.priorityclasses]
    if not wanted or wanted in names:
        return []
    advice = did_you_mean(wanted, names) or " Create it, or remove priorityClassName."
    return [f'There is no PriorityClass "{wanted}", so the API server refuses each pod.{advice}']


def daemon_fix(daemonset: Obj, by_node: dict[str, Verdict], snapshot: Snapshot) -> str:
    """A fix for a skipped node. A selector that leaves out only some nodes is taken as meant."""
    runs_nowhere = not any(verdict.fits for verdict in by_node.values())
    skipped = [
        node
        for node, verdict in by_node.items()
        if runs_nowhere or {reason.plugin for reason in verdict.reasons} == {"TaintToleration"}
    ]
    pod = daemon_pod(daemonset)
    # Its pods on other nodes are no obstacle to one more.
    own = set(map(uid_of, snapshot.pods_of(daemonset))) if uid_of(daemonset) else set()
    snapshot = replace(snapshot, pods=[p for p in snapshot.pods if uid_of(p) not in own])
    fix = smallest_fix(pod, snapshot, skipped)
    return fix_yaml(pod, fix, workload=title_of(daemonset)) if fix else ""


def _daemonset(daemonset: Obj, pods: list[Obj], evidence: Evidence) -> Explanation:
    snapshot = evidence.snapshot
    by_node = daemon_verdicts(daemonset, snapshot)
    served = {node_of(pod) for pod in pods if node_of(pod) and not is_finished(pod)}
    unwanted = [node for node, verdict in by_node.items() if not verdict.fits]
    headline = (
        f"{title_of(daemonset)} has a pod on {len(served)} of {counted(len(by_node), 'node')}."
    )
    if skipped := [node for node in unwanted if node not in served]:
        headline += f" It skips {listed_nodes(skipped)}."
    notes = _refusals(daemonset, evidence) + missing_class_notes(template_pod(daemonset), snapshot)
    if kept := [node for node in unwanted if node in served]:
        names = listed_nodes(kept)
        notes.append(f"It would make no new pod for {names}. NoSchedule spares an old one.")
    fix, message = daemon_fix(daemonset, by_node, snapshot), ""
    waiting = {daemon_target(pod): pod for pod in pods if not node_of(pod)}
    waiting = {node: waiting[node] for node in by_node if node in waiting}
    for node, pod in waiting.items():
        by_node[node] = Verdict(reasons_against(pod, snapshot, node))
    if waiting:
        first = next(iter(waiting.values()))
        headline += f" A pod is Pending for {listed_nodes(waiting)}."
        fix, message = (
            live_fix(first, evidence),
            condition(first, "PodScheduled").get("message", ""),
        )
    return Explanation(
        headline=headline,
        verdicts=by_node,
        scheduler_message=message,
        fix=fix,
        notes=notes + unmodelled_notes(template_pod(daemonset)),
        unmodelled=unmodelled(template_pod(daemonset)),
    )


def _next_pod(workload: Obj, snapshot: Snapshot) -> Obj:
    """A Deployment's pods also get the hash label of its newest ReplicaSet."""

    def revision(replicaset: Obj) -> int:
        return int(dig(replicaset, "metadata", "annotations", _REVISION, default=0))

    return template_pod(max(snapshot.replicasets_of(workload), key=revision, default=workload))


def _refusals(workload: Obj, evidence: Evidence) -> list[str]:
    """What the API server said when the controller tried to create a pod."""
    makers = [workload, *evidence.snapshot.replicasets_of(workload)]
    messages = [condition(maker, "ReplicaFailure").get("message") for maker in makers]
    # These two kinds keep no such condition.
    if workload["kind"] in ("DaemonSet", "StatefulSet") and not evidence.snapshot.pods_of(workload):
        messages = [
            event.get("message")
            for event in evidence.events()
            if event.get("reason") == "FailedCreate"
            and dig(event, "involvedObject", "uid") == uid_of(workload)
        ]
    return [f"The API server says: {message}" for message in messages if message][-1:]


def _why_no_pods(workload: Obj, refusals: list[str]) -> str:
    if dig(workload, "spec", "replicas") == 0:
        return "it is scaled to 0 replicas."
    if refusals:
        return "the API server refuses them, so the scheduler never sees one."
    if dig(workload, "spec", "paused"):
        return "it is paused."
    return "its controller has not made any yet."


def _seen_by_controller(
    story: Explanation, stuck: Obj, running: list[Obj], workload: Obj, snapshot: Snapshot
) -> Explanation:
    """Adds what the stuck pod means for its workload: endless failures, or a stalled rollout."""
    if phase_of(stuck) == "Failed":
        note = "Each failed pod is replaced, and the new one may fail in the same way."
        return replace(story, notes=[*story.notes, note])
    old = [pod for pod in running if controller_of(pod) != controller_of(stuck)]
    if not old:
        return story
    if phase_of(stuck) == "Running":
        note = "A rollout is under way, and it counts only pods that are Ready."
        return replace(story, notes=[*story.notes, note])
    note, fix = "A rollout is waiting for this pod. The old pods stay until it runs.", story.fix

    def fits_without(leaving: Obj) -> bool:
        others = [pod for pod in snapshot.pods if pod is not leaving]
        return bool(fitting_nodes(stuck, replace(snapshot, pods=others)))

    none_has_left = len(running) >= workload["spec"]["replicas"]
    is_blocked = not any(verdict.fits for verdict in story.verdicts.values())
    one_a_node = {node_of(pod): pod for pod in old}.values()
    if none_has_left and is_blocked and not story.unmodelled and all(map(fits_without, one_a_node)):
        note, fix = f"{note} But they are what is in its way.", _OLD_POD_FIRST
    return replace(story, notes=[*story.notes, note], fix=fix)

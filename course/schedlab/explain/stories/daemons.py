"""A DaemonSet that exists: the nodes that it skips, and those where its pod has no room."""

from schedlab.explain.daemons import daemon_pod, daemon_verdicts
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import attempt_for, reasons_against
from schedlab.explain.fixes import daemon_fix
from schedlab.explain.phrases import title_of
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.refused import refusal_notes
from schedlab.explain.stories.unplaced import caveat_notes, with_caveats
from schedlab.explain.verdict import Verdict
from schedlab.rules.objects import Obj, condition, is_finished, node_of
from schedlab.rules.workloads import daemon_target
from schedlab.wording import counted, listed_nodes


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
    attempt = attempt_for(daemon_pod(daemonset), snapshot)
    story = Explanation(
        headline=headline,
        verdicts=by_node,
        scheduler_message=condition(next(iter(waiting.values()), {}), "PodScheduled").get(
            "message", ""
        ),
        fix=daemon_fix(daemonset, snapshot),
        notes=notes + caveat_notes(attempt),
    )
    return with_caveats(story, attempt)

"""A pod or workload that has not been applied: what would happen?"""

from dataclasses import replace

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.daemons import daemon_verdicts
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import could_preempt, unmodelled, verdicts
from schedlab.explain.fixes import fix_yaml, smallest_fix
from schedlab.explain.plugins.node_resources_fit import kubelet_victims
from schedlab.explain.stories.evidence import title_of
from schedlab.explain.stories.unplaced import (
    held_back,
    os_notes,
    preemption_notes,
    unmodelled_notes,
)
from schedlab.explain.stories.workloads import daemon_fix, missing_class_notes
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.objects import Obj, dig, name_of, namespace_of, node_of, template_pod
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import listed, listed_nodes


def explain_manifest(manifest: Obj, snapshot: Snapshot) -> Explanation:
    pod, notes = template_pod(manifest), []
    workload = "" if pod is manifest else title_of(manifest)
    if not workload and (namesake := snapshot.pod(name_of(pod), namespace_of(pod))):
        snapshot = replace(snapshot, pods=[p for p in snapshot.pods if p is not namesake])
        notes.append(f"A pod named {name_of(pod)} exists. This is about a new one in its place.")
    if manifest["kind"] == "DaemonSet":
        by_node = daemon_verdicts(manifest, snapshot)
        nodes = listed_nodes(node for node, verdict in by_node.items() if verdict.fits)
        headline = f"{workload} would make {f'a pod for {nodes}' if nodes else 'no pods'}."
        fix = daemon_fix(manifest, by_node, snapshot)
    else:
        by_node = verdicts(pod, snapshot)
        fitting = [node for node, verdict in by_node.items() if verdict.fits]
        subject = f"A pod of {workload}" if workload else name_of(pod)
        headline = f"{subject} {_outcome(pod, fitting, snapshot)}"
        found = smallest_fix(pod, snapshot)
        fix = fix_yaml(pod, found, workload=workload) if found else ""
        if not fitting:
            notes += preemption_notes(pod, snapshot)
        elif dig(manifest, "spec", "replicas", default=1) > 1:
            notes.append("This is for the first pod. Each one placed changes where the next fits.")
    if missing_class := missing_class_notes(pod, snapshot):
        headline = f"{workload or name_of(pod)} would get no pods."
    return Explanation(
        headline=headline,
        verdicts=by_node,
        fix=fix,
        notes=missing_class + notes + os_notes(pod, snapshot) + unmodelled_notes(pod),
        unmodelled=unmodelled(pod),
    )


def _outcome(pod: Obj, fitting: list[str], snapshot: Snapshot) -> str:
    if reason := held_back(pod):
        return f"would stay Pending: {reason}"
    if node := node_of(pod):
        return _pinned_outcome(pod, node, bool(fitting), snapshot)
    if fitting and all(os_mismatches(pod, snapshot.node(name) or {}) for name in fitting):
        return f"would be sent to {listed(fitting, 'or')}, and rejected by the kubelet there."
    if fitting:
        return f"{'may' if unmodelled(pod) else 'would'} fit {listed_nodes(fitting, 'or')}."
    if could_preempt(pod, snapshot):
        return "would have to preempt: no node can take it as things are."
    return "would stay Pending: no node can take it."


def _pinned_outcome(pod: Obj, name: str, fits: bool, snapshot: Snapshot) -> str:
    node = snapshot.node(name)
    if node is None:
        return f'would stay Pending: there is no node "{name}".'
    if not fits:
        return f"would be rejected by the kubelet on {name}. Its nodeName skips the scheduler."
    outcome = f"would go straight to {name}. Its nodeName skips the scheduler."
    if victims := sorted(map(name_of, kubelet_victims(SchedulingAttempt.of(pod, snapshot), node))):
        outcome += f" It is critical, so the kubelet would stop {listed(victims)} to make room."
    return outcome

"""Everything that is stuck in a cluster, grouped by cause."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from schedlab.explain.attempt import SchedulingAttempt, scheduler_message
from schedlab.explain.explanation import Cause, Explanation, Stuck
from schedlab.explain.filtering import attempt_for, reasons_against, verdicts_in
from schedlab.explain.phrases import title_of
from schedlab.explain.plugins.volume_binding import stuck_claims
from schedlab.explain.rollout import plan_for
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.missing_pods import eviction_loop, refusal_notes
from schedlab.explain.stories.unplaced import held_back, provisioning
from schedlab.explain.stories.workloads import lingering_pod, stuck_pod
from schedlab.explain.verdict import Verdict, closest_group, closest_sentences
from schedlab.rules.census import nominated_node
from schedlab.rules.kubelet import REJECTED
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
    phase_of,
)
from schedlab.rules.workloads import daemon_target
from schedlab.wording import counted


class _Category(Enum):
    ANTI_AFFINITY = "Anti-affinity"
    POD_AFFINITY = "Pod affinity"
    SPREAD = "Spread constraints"
    VOLUMES = "Volumes"
    NO_ROOM = "No room"
    HOST_PORTS = "Host ports"
    NODE_LABELS = "Node labels"
    TAINTS = "Taints"
    CORDONS = "Cordoned nodes"
    REFUSED = "Refused by the API server"
    TERMINATING = "Pods that do not go"
    EVICTED = "Evicted again and again"
    REJECTED = "Rejected by a kubelet"
    NO_NODE = "No such node"
    IGNORED = "Not seen by the scheduler"
    NOMINATED = "Waiting after a preemption"
    OLD_TEMPLATE = "An older template"
    OTHER = "Other causes"


# By words in the scheduler's phrase, latest filter first: the nodes that got furthest say most.
_CAUSES = {
    "anti-affinity": _Category.ANTI_AFFINITY,
    "pod affinity rules": _Category.POD_AFFINITY,
    "topology spread": _Category.SPREAD,
    "volume": _Category.VOLUMES,
    "insufficient": _Category.NO_ROOM,
    "too many pods": _Category.NO_ROOM,
    "free ports": _Category.HOST_PORTS,
    "node affinity/selector": _Category.NODE_LABELS,
    "affinity": _Category.NODE_LABELS,
    "taint": _Category.TAINTS,
    "unschedulable": _Category.CORDONS,
}
# Each closer look is a pass over the nodes. The rest go by the scheduler's own message.
_NODES_LOOKED_AT = 6000
_FEWEST_LOOKS = 6


class _Finding(NamedTuple):
    cause: _Category
    detail: str


def explain_all(evidence: Evidence, namespace: str | None = None) -> Explanation:
    snapshot = evidence.snapshot
    looks = max(_FEWEST_LOOKS, _NODES_LOOKED_AT // max(1, len(snapshot.nodes)))
    by_cause: dict[_Category, list[Stuck]] = {}
    subjects = [s for s in _subjects(evidence) if namespace in (None, namespace_of(s[0]))]
    for subject, pods in sorted(
        subjects, key=lambda s: (-len(s[1]), namespace_of(s[0]), name_of(s[0]))
    ):
        found: _Finding | None
        if pods:
            found, looks = _about_pods(subject, pods, evidence, is_close=looks > 0), looks - 1
        else:
            found = _about_workload(subject, evidence)
        if found:
            stuck = Stuck(title_of(subject), namespace_of(subject), len(pods), found.detail)
            by_cause.setdefault(found.cause, []).append(stuck)
    causes = [Cause(cause.value, stuck) for cause, stuck in by_cause.items()]
    among = f"{counted(len(snapshot.pods), 'pod')} on {counted(len(snapshot.nodes), 'node')}"
    where = f" in {namespace}" if namespace else ""
    if not causes:
        return Explanation(headline=f"Nothing{where} is waiting for a node. The dump has {among}.")
    count = sum(len(cause.stuck) for cause in causes)
    things = "1 pod or workload is" if count == 1 else f"{count} pods and workloads are"
    first = causes[0].stuck[0]
    return Explanation(
        headline=f"{things} stuck{where}. The dump has {among}.",
        causes=causes,
        notes=[f"For every reason and a fix, name one of them, such as {first.target}."],
    )


def _subjects(evidence: Evidence) -> Iterator[tuple[Obj, list[Obj]]]:
    """Yield each outermost workload, and each stuck bare pod, with its stuck pods."""
    snapshot = evidence.snapshot
    stuck: dict[int, list[Obj]] = {}
    for pod in snapshot.pods:
        if phase_of(pod) in ("Pending", "Failed") and _is_stuck(pod, evidence):
            if workload := evidence.workload_of(pod):
                stuck.setdefault(id(workload), []).append(pod)
            else:
                yield pod, [pod]
    for workload in snapshot.workloads:
        if evidence.workload_of(workload) is None:
            pods = stuck.get(id(workload), [])
            # A failed pod stays listed long after its successor runs.
            is_history = pods and not stuck_pod(workload, snapshot.pods_of(workload))
            yield workload, [] if is_history else pods


def _is_stuck(pod: Obj, evidence: Evidence) -> bool:
    if is_terminating(pod):
        return False
    if phase_of(pod) == "Failed":
        return bool(dig(pod, "status", "message", default="").startswith(REJECTED))
    return not node_of(pod) or evidence.snapshot.node(node_of(pod)) is None


def _about_workload(workload: Obj, evidence: Evidence) -> _Finding | None:
    if notes := refusal_notes(workload, evidence):
        return _Finding(_Category.REFUSED, notes[-1])
    if pod := lingering_pod(workload, evidence.snapshot):
        detail = f"{name_of(pod)} is Terminating on {node_of(pod)}, and holds up its successor."
        return _Finding(_Category.TERMINATING, detail)
    if loop := eviction_loop(workload, evidence.snapshot):
        return _Finding(_Category.EVICTED, loop.detail)
    return None


def _about_pods(subject: Obj, pods: list[Obj], evidence: Evidence, *, is_close: bool) -> _Finding:
    pod = pods[0] if subject is pods[0] else stuck_pod(subject, pods) or pods[0]
    if phase_of(pod) == "Failed":
        return _Finding(_Category.REJECTED, pod["status"]["message"].removeprefix(REJECTED))
    if node_of(pod):
        return _Finding(_Category.NO_NODE, f'There is no node "{node_of(pod)}".')
    if reason := held_back(pod, evidence.snapshot):
        return _Finding(_Category.IGNORED, _capitalised(reason))
    if node := nominated_node(pod):
        return _Finding(_Category.NOMINATED, f"Pods are leaving {node} for it.")
    is_stateful = subject["kind"] == "StatefulSet"
    if is_close and is_stateful and plan_for(subject, evidence.snapshot).to_delete:
        return _Finding(_Category.OLD_TEMPLATE, f"Delete {name_of(pod)}, or it is never replaced.")
    found = _closer_look(attempt_for(pod, evidence.snapshot)) if is_close else None
    message = scheduler_message(pod).partition(". ")[0]
    said = (
        f"The scheduler says: {message}" if message else "The scheduler has given no verdict on it."
    )
    return found or _Finding(_cause(message), said)


def _closer_look(attempt: SchedulingAttempt) -> _Finding | None:
    pod = attempt.pod
    if claims := stuck_claims(attempt):
        return _Finding(_Category.VOLUMES, _capitalised(claims[0].fault_and_hint))
    if reason := provisioning(attempt):
        return _Finding(_Category.VOLUMES, _capitalised(reason))
    if controller_of(pod).get("kind") == "DaemonSet":
        node = daemon_target(pod)
        by_node = {node: Verdict(reasons_against(pod, attempt.snapshot, node))}
    else:
        by_node = verdicts_in(attempt)
    _, reasons = closest_group(by_node)
    return (
        _Finding(_cause(reasons[0].scheduler_says), closest_sentences(by_node)) if reasons else None
    )


def _cause(said: str) -> _Category:
    return next(
        (cause for words, cause in _CAUSES.items() if words in said.lower()), _Category.OTHER
    )


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

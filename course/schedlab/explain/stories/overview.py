"""Everything that is stuck in a cluster, grouped by cause."""

from collections.abc import Iterator
from typing import NamedTuple

from schedlab.explain.attempt import SchedulingAttempt, held_back, is_preempting, scheduler_message
from schedlab.explain.explanation import Explanation, Stuck, StuckGroup
from schedlab.explain.filtering import attempt_for, verdicts_in
from schedlab.explain.phrases import title_of
from schedlab.explain.plugins.volume_binding import stuck_claims
from schedlab.explain.resource_claims import needs_of
from schedlab.explain.rollout import plan_for
from schedlab.explain.scheduler_word import (
    Category,
    category_of,
    leading_category,
    phrases_about,
    unexplained,
)
from schedlab.explain.stories.drains import holds_on
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.missing_pods import eviction_loop, refusal_notes
from schedlab.explain.stories.outside import autoscaler_notes
from schedlab.explain.stories.unplaced import provisioning
from schedlab.explain.stories.workloads import lingering_pod, stuck_pod
from schedlab.explain.verdict import closest_group, closest_sentences
from schedlab.rules.census import nominated_node
from schedlab.rules.kubelet import REJECTED
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_cordoned,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
    phase_of,
)
from schedlab.rules.workloads import daemon_target
from schedlab.wording import counted

# Each closer look is a pass over the nodes. The rest go by the scheduler's own message.
_NODES_LOOKED_AT = 6000
_FEWEST_LOOKS = 6


class _Finding(NamedTuple):
    cause: Category
    detail: str


def explain_all(evidence: Evidence, namespace: str | None = None) -> Explanation:
    snapshot = evidence.snapshot
    looks = max(_FEWEST_LOOKS, _NODES_LOOKED_AT // max(1, len(snapshot.nodes)))
    by_cause: dict[Category, list[Stuck]] = {}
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
    causes = [StuckGroup(cause.value, stuck) for cause, stuck in by_cause.items()]
    among = f"{counted(len(snapshot.pods), 'pod')} on {counted(len(snapshot.nodes), 'node')}"
    among = f"The {'dump' if snapshot.is_partial else 'cluster'} has {among}."
    where = f" in {namespace}" if namespace else ""
    if not causes:
        return Explanation(headline=f"Nothing{where} is waiting for a node. {among}")
    count = sum(len(cause.stuck) for cause in causes)
    things = "1 pod or workload is" if count == 1 else f"{count} pods and workloads are"
    first = causes[0].stuck[0]
    return Explanation(
        headline=f"{things} stuck{where}. {among}",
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
        return _Finding(Category.REFUSED, notes[-1])
    if pod := lingering_pod(workload, evidence.snapshot):
        detail = f"{name_of(pod)} is Terminating on {node_of(pod)}, and holds up its successor."
        return _Finding(Category.TERMINATING, detail)
    if loop := eviction_loop(workload, evidence.snapshot):
        return _Finding(Category.EVICTED, loop.detail)
    snapshot = evidence.snapshot
    leaving = (
        p for p in snapshot.pods_of(workload) if is_cordoned(snapshot.node(node_of(p)) or {})
    )
    for _, found in holds_on(leaving, snapshot):
        return _Finding(Category.BUDGETS, found.detail)
    return None


def _about_pods(subject: Obj, pods: list[Obj], evidence: Evidence, *, is_close: bool) -> _Finding:
    pod = pods[0] if subject is pods[0] else stuck_pod(subject, pods) or pods[0]
    if phase_of(pod) == "Failed":
        return _Finding(Category.REJECTED, pod["status"]["message"].removeprefix(REJECTED))
    if node_of(pod):
        where = " in the dump" if evidence.snapshot.is_partial else ""
        return _Finding(Category.NO_NODE, f'There is no node "{node_of(pod)}"{where}.')
    if reason := held_back(pod, evidence.snapshot):
        return _Finding(Category.IGNORED, _capitalised(reason))
    if is_preempting(pod, evidence.snapshot):
        return _Finding(Category.NOMINATED, f"Pods are leaving {nominated_node(pod)} for it.")
    is_stateful = subject["kind"] == "StatefulSet"
    if is_close and is_stateful and plan_for(subject, evidence.snapshot).to_delete:
        return _Finding(Category.OLD_TEMPLATE, f"Delete {name_of(pod)}, or it is never replaced.")
    found = _closer_look(attempt_for(pod, evidence.snapshot)) if is_close else None
    cause, detail = found or _schedulers_word(pod, phrases_about(pod))
    return _Finding(cause, " ".join([detail, *autoscaler_notes(pod, evidence)]))


def _schedulers_word(pod: Obj, phrases: list[str]) -> _Finding:
    if said := ", ".join(phrases) or scheduler_message(pod).partition(". ")[0].rstrip("."):
        return _Finding(leading_category(phrases), f"The scheduler says: {said}.")
    return _Finding(Category.OTHER, "The scheduler has given no verdict on it.")


def _closer_look(attempt: SchedulingAttempt) -> _Finding | None:
    pod = attempt.pod
    if claims := stuck_claims(attempt):
        return _Finding(Category.VOLUMES, _capitalised(claims[0].fault_and_hint))
    if faults := needs_of(attempt).faults:
        return _Finding(Category.DEVICES, _capitalised(faults[0].text + faults[0].hint.text))
    if reason := provisioning(attempt):
        return _Finding(Category.VOLUMES, _capitalised(reason))
    by_node = verdicts_in(attempt)
    if unseen := unexplained(pod, by_node):
        return _schedulers_word(pod, unseen)
    if controller_of(pod).get("kind") == "DaemonSet":
        by_node = {node: found for node, found in by_node.items() if node == daemon_target(pod)}
    _, reasons = closest_group(by_node)
    if reasons:
        return _Finding(category_of(reasons[0].scheduler_says), closest_sentences(by_node))
    if said := ", ".join(phrases_about(pod)):
        # Those reasons hold for other nodes, so none of them is the cause.
        return _Finding(Category.OTHER, f"It seems to fit now. The scheduler last said: {said}.")
    return None


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

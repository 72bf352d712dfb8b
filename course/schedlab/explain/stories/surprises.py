"""For pods that run: rules that are not doing what their author meant."""

from collections.abc import Iterator
from dataclasses import replace

from schedlab.explain.admission import selector_of
from schedlab.explain.admission.defaults import pod_affinity_terms
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.awaited_nodes import selected_nodes
from schedlab.explain.caveats import is_checkable
from schedlab.explain.explanation import Explanation
from schedlab.explain.fixes import workload_recipe
from schedlab.explain.fixes.edit import Cost, Edit
from schedlab.explain.fixes.workloads import WorkloadFix
from schedlab.explain.phrases import selector_text
from schedlab.explain.plugins.node_affinity import missing_key_hint
from schedlab.explain.plugins.pod_topology_spread import open_counts
from schedlab.explain.recipe import Recipe
from schedlab.explain.rollout import Budget, try_plan
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_active,
    labels_of,
    namespace_of,
    node_of,
    template_pod,
)
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import untolerated
from schedlab.rules.workloads import HASH_LABEL
from schedlab.wording import counted


def with_surprises(
    story: Explanation, subject: Obj, pods: list[Obj], evidence: Evidence
) -> Explanation:
    """Add notes on the idle rules of the subject's pods, unless some have yet to be placed."""
    pods, snapshot = list(filter(is_active, pods)), evidence.snapshot
    owners = {controller_of(pod).get("uid") for pod in pods}
    if len(owners) != 1 or not all(map(node_of, pods)):
        return story
    fix = story.recipe
    if subject["kind"] == "Deployment" and not is_stand_in(subject):
        fix = fix or _skew_fix(subject, pods[0], snapshot)
    return replace(story, notes=_surprises(pods[0], snapshot) + story.notes, recipe=fix)


def _skew_fix(deployment: Obj, live: Obj, snapshot: Snapshot) -> Recipe | None:
    """Return the change that makes each rollout spread its own pods, if that rollout would end."""
    attempt, pod = SchedulingAttempt(live, snapshot), template_pod(deployment)
    written = _constraints_of(pod)
    keyed = [
        one | {"matchLabelKeys": [*one.get("matchLabelKeys", []), HASH_LABEL]}
        if _is_skewed(one, attempt) and _counts_old_pods(one, live) and not _is_soft(one)
        else one
        for one in written
    ]
    if keyed == written or not is_checkable(attempt):
        return None
    summary = "Count only the new pods. This starts a rollout, which evens them out."
    edit = Edit(Cost.ADDITION, summary, {"topologySpreadConstraints": keyed})
    fix = WorkloadFix(deployment, snapshot).then(edit, pod)
    return workload_recipe(deployment, fix) if try_plan(fix.plan, Budget()).always_ends else None


def _is_soft(constraint: Obj) -> bool:
    return constraint.get("whenUnsatisfiable") == "ScheduleAnyway"


def _surprises(pod: Obj, snapshot: Snapshot) -> list[str]:
    # Unlike an attempt to place the pod, this one counts the pod itself.
    attempt = SchedulingAttempt(pod, snapshot)
    notes = [
        note
        for term in pod_affinity_terms(pod)
        for note in _idle_key(term, "rule about other pods", attempt)
    ]
    for constraint in _constraints_of(pod):
        notes += _idle_key(constraint, "spread constraint", attempt)
        notes += _idle_selector(constraint, attempt)
        notes += _skew(constraint, attempt)
    return list(dict.fromkeys(notes))


def _constraints_of(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "topologySpreadConstraints", default=[]))


def _idle_key(rule: Obj, what: str, attempt: SchedulingAttempt) -> Iterator[str]:
    key = rule["topologyKey"]
    usable = [node for node in selected_nodes(attempt) if not untolerated(attempt.pod, node)]
    values = {labels_of(node).get(key) for node in usable}
    if values == {None}:
        hint = missing_key_hint(key, attempt).text or " No node that it may use has that label."
        yield f"Its {what} has the topologyKey {key}, and so does nothing.{hint}"
    elif len(values) == 1 and len(usable) > 1:
        yield (
            f"Every node that it may use has {key}={values.pop()}. To its {what} they are all "
            "one place, so it does not choose between them."
        )


def _idle_selector(constraint: Obj, attempt: SchedulingAttempt) -> Iterator[str]:
    selector = selector_of(constraint, attempt.pod)
    if not any((selector or {}).values()):
        yield "Its spread constraint selects no labels, so it counts no pods and spreads nothing."
    elif not any(
        namespace_of(other) == namespace_of(attempt.pod) and selects(selector, labels_of(other))
        for other, _ in attempt.candidates(selector)
    ):
        yield (
            f"Its spread constraint counts pods with {selector_text(selector)}. There are none, "
            "not even its own, so it spreads nothing."
        )


def _is_skewed(constraint: Obj, attempt: SchedulingAttempt) -> bool:
    counts = open_counts(constraint, attempt).values()
    return bool(counts) and max(counts) - min(counts) > int(constraint["maxSkew"])


def _counts_old_pods(constraint: Obj, pod: Obj) -> bool:
    """Whether the constraint counts a Deployment's old pods while its new ones are placed."""
    return HASH_LABEL in labels_of(pod) and HASH_LABEL not in constraint.get("matchLabelKeys", [])


def _skew(constraint: Obj, attempt: SchedulingAttempt) -> Iterator[str]:
    if not _is_skewed(constraint, attempt):
        return
    counts = open_counts(constraint, attempt)
    high, low = (pick(sorted(counts), key=counts.__getitem__) for pick in (max, min))
    note = (
        f"Its skew over {constraint['topologyKey']} is {counts[high] - counts[low]}, past its "
        f"maxSkew of {constraint['maxSkew']}: {high} has {counted(counts[high], 'pod')}, and {low} "
        f"has {counts[low]}. The rule counts only when a pod is placed, and nothing moves it later."
    )
    if _is_soft(constraint):
        note += " With ScheduleAnyway it is only a preference, too."
    if _counts_old_pods(constraint, attempt.pod):
        note += f" In a rollout the old pods count too, unless matchLabelKeys has {HASH_LABEL}."
    yield note

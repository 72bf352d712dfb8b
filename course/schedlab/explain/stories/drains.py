"""What would stop a node's drain, and what a budget allows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from schedlab.explain import blockers
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.blockers import Cause, Finding
from schedlab.explain.explanation import Explanation, Stuck, StuckGroup
from schedlab.explain.filtering import could_preempt, fitting_among
from schedlab.explain.phrases import selector_text, title_of
from schedlab.explain.plugins.inter_pod_affinity import misspelt_label
from schedlab.explain.recipe import Recipe
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.outside import autoscaler_notes
from schedlab.rules.eviction import budgets_of, covered_pods, covers, is_daemon, is_held, must_leave
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_active,
    is_cordoned,
    is_pinned,
    is_ready,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.requests import requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import CORDON_TAINT, taints_of
from schedlab.rules.well_known import owned_taint
from schedlab.wording import counted, some

_BY_BUDGET = "Held by a budget"
_NOWHERE = "Nowhere else to run"
_HEADINGS = {
    Cause.BUDGET: _BY_BUDGET,
    Cause.TWO_BUDGETS: _BY_BUDGET,
    Cause.UNREADY: _BY_BUDGET,
    Cause.NO_CONTROLLER: "Refused by kubectl drain",
    Cause.LOCAL_DATA: "Refused by kubectl drain",
    Cause.DOES_NOT_GO: "Pods that do not go",
}


def holds_on(pods: Iterable[Obj], snapshot: Snapshot) -> Iterator[tuple[Obj, Finding]]:
    """Yield the pods that budgets would not let go now, one for each budget and readiness."""
    seen = set()
    for pod in sorted(pods, key=name_of):
        if not is_daemon(pod) and is_held(pod, budgets := budgets_of(pod, snapshot)):
            key = controller_of(pod).get("uid"), is_ready(pod), *map(name_of, budgets)
            if key not in seen:
                seen.add(key)
                yield pod, blockers.held(pod, budgets, snapshot)


def with_budgets(story: Explanation, pods: list[Obj], snapshot: Snapshot) -> Explanation:
    """Add what holds these pods. It gets the fix only while a drain seems to be waiting."""
    notes = [f"A drain would wait. {found.detail}" for _, found in holds_on(pods, snapshot)]
    leaving = [pod for pod in pods if is_cordoned(snapshot.node(node_of(pod)) or {})]
    advice = [found.fix for _, found in holds_on(leaving, snapshot)]
    recipe = story.recipe or _recipe(advice, snapshot)
    return replace(story, notes=[*story.notes, *dict.fromkeys(notes)], recipe=recipe)


def _recipe(advice: list[str], snapshot: Snapshot) -> Recipe | None:
    steps, commands = [], []
    for text in dict.fromkeys(advice):
        step, _, command = text.partition("\n")
        steps += [step, f"Run: {command}"] if command else [step]
        commands.append(command)
    if not steps:
        return None
    return Recipe(
        steps, first=commands, is_complete=all(commands), is_from_dump=snapshot.is_partial
    )


def explain_node(node: Obj, evidence: Evidence) -> Explanation:
    name, snapshot = name_of(node), evidence.snapshot
    residents = snapshot.census.by_node.get(name, [])
    pods = list(filter(must_leave, residents))
    found = [(pod, one) for pod in pods for one in blockers.refusals(pod)]
    found += holds_on(pods, snapshot)
    found += [(pod, blockers.lingering(pod)) for pod in pods if _lingers(pod, node)]
    is_stopped = bool(found)
    for pod, finding in _stranded(pods, node, snapshot):
        budget = _waiting_budget(pod, pods, snapshot)
        found.append((pod, blockers.behind(budget, finding) if budget else finding))
        is_stopped |= bool(budget)
    stuck: dict[str, dict[tuple[str, str, Cause], Stuck]] = {}
    apps_by_fix: dict[str, dict[str, None]] = {}
    for pod, (cause, detail, fix) in found:
        title, namespace = title_of(evidence.workload_of(pod) or pod), namespace_of(pod)
        heading = stuck.setdefault(_HEADINGS.get(cause, _NOWHERE), {})
        heading.setdefault((title, namespace, cause), Stuck(title, namespace, 1, detail))
        apps_by_fix.setdefault(fix, {})[title] = None
    if is_stopped:
        outcome = "A drain would not get through."
    elif stuck:
        outcome = "A drain would end, but would leave pods Pending."
    else:
        outcome = f"Nothing {'in the dump ' if snapshot.is_partial else ''}would stop a drain."
    state = ("" if is_ready(node) else "is not Ready, and ") + (
        "is cordoned, and " if is_cordoned(node) else ""
    )
    advice = [f"For {some(apps, 3)}: {fix}" for fix, apps in apps_by_fix.items()]
    return Explanation(
        headline=f"{name} {state}has {counted(len(pods), 'pod')} to move. {outcome}",
        node=name,
        notes=_node_notes(node, residents, evidence),
        causes=[StuckGroup(heading, list(apps.values())) for heading, apps in stuck.items()],
        recipe=_recipe(advice, snapshot),
    )


def _lingers(pod: Obj, node: Obj) -> bool:
    is_kept = is_terminating(pod) and dig(pod, "metadata", "finalizers")
    return bool(is_kept) or not is_ready(node)


def _stranded(pods: list[Obj], node: Obj, snapshot: Snapshot) -> Iterator[tuple[Obj, Finding]]:
    """Place each pod's successor in turn, the largest first, and yield those that find no node."""
    taints = [*taints_of(node), CORDON_TAINT]
    closed = node | {"spec": node.get("spec", {}) | {"unschedulable": True, "taints": taints}}
    after = snapshot.changed(nodes=[closed if other is node else other for other in snapshot.nodes])
    others = [other for other in after.nodes if other is not closed]
    moving = [pod for pod in pods if is_active(pod) and controller_of(pod)]
    moving.sort(key=lambda pod: (-requests_of(pod)["cpu"], -requests_of(pod)["memory"]))
    arrived: list[tuple[Obj, str]] = []
    for pod in moving:
        spec = {k: v for k, v in pod["spec"].items() if k != "nodeName" or is_pinned(pod)}
        attempt = SchedulingAttempt(pod | {"spec": spec}, after, tuple(arrived), tuple(pods))
        place = None if is_pinned(pod) else next(fitting_among(others, attempt), None)
        if place:
            arrived.append((attempt.pod, name_of(place)))
        elif not could_preempt(attempt.pod, after):
            yield pod, blockers.unplaced(attempt)


def _waiting_budget(pod: Obj, leaving: list[Obj], snapshot: Snapshot) -> Obj | None:
    """Return the pod's budget if the drain needs more evictions than that allows at once."""
    for budget in budgets_of(pod, snapshot):
        needed = sum(is_ready(one) and covers(budget, one) for one in leaving)
        if needed > dig(budget, "status", "disruptionsAllowed", default=0):
            return budget
    return None


def _node_notes(node: Obj, residents: list[Obj], evidence: Evidence) -> list[str]:
    rows = {taint["key"]: owned_taint(taint) for taint in taints_of(node)}
    rows.pop(CORDON_TAINT["key"], None)
    notes = [f"It has the taint {key}. {row.story}" for key, row in rows.items() if row]
    notes += autoscaler_notes(node, evidence)
    if daemons := sum(map(is_daemon, residents)):
        notes.append(f"A drain needs --ignore-daemonsets, for {counted(daemons, 'DaemonSet pod')}.")
    if evidence.snapshot.is_partial and not evidence.snapshot.poddisruptionbudgets:
        notes.append("The dump has no budgets. If the cluster has some, they may stop the drain.")
    same = ", with the same --from" if evidence.snapshot.is_partial else ""
    return [*notes, f"To play it out on a copy, use schedlab rehearse drain {name_of(node)}{same}."]


def explain_budget(budget: Obj, evidence: Evidence) -> Explanation:
    snapshot, title = evidence.snapshot, f"pdb/{name_of(budget)}"
    pods, status = covered_pods(budget, snapshot), budget.get("status") or {}
    if not pods and not (snapshot.is_partial and status.get("expectedPods")):
        return Explanation(headline=f"{title} protects nothing. {_why_empty(budget, snapshot)}")
    if "disruptionsAllowed" not in status:
        return Explanation(headline=f"{title} has no status, so what it allows is not known.")
    held = [found for _, found in holds_on(pods, snapshot)]
    allowed = status["disruptionsAllowed"]
    headline = f"{title} allows {counted(allowed, 'eviction') if allowed else 'no eviction'} now."
    if not held:
        needs = counted(status["desiredHealthy"], "Ready pod")
        headline += f" It needs {needs}, and has {status['currentHealthy']}."
    apps = sorted({title_of(evidence.workload_of(pod) or pod) for pod in pods})
    notes = [*dict.fromkeys(found.detail for found in held)]
    covering = f"It covers {counted(len(pods), 'pod')}, of {some(apps, 5)}."
    notes.append(covering if pods else "The dump lacks the pods that it covers.")
    notes.append("A budget holds back only evictions: no deletion, rollout or NoExecute taint.")
    recipe = _recipe([found.fix for found in held], snapshot)
    return Explanation(headline=headline, notes=notes, recipe=recipe)


def _why_empty(budget: Obj, snapshot: Snapshot) -> str:
    selector, namespace = dig(budget, "spec", "selector"), namespace_of(budget)
    if selector is None:
        return "It has no selector."
    near = [pod for pod in snapshot.pods if namespace_of(pod) == namespace]
    labels = (selector.get("matchLabels") or {}).items()
    meant = next(filter(None, (misspelt_label(key, value, near) for key, value in labels)), None)
    guess = f" Did you mean {'='.join(meant)}?" if meant else ""
    return f"No pod in {namespace} has {selector_text(selector)}.{guess}"

"""The cheapest edits after which every replica runs and the rollout ends."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from schedlab.explain.admission import admitted, with_spec
from schedlab.explain.caveats import is_checkable
from schedlab.explain.filtering import node_filter, verdicts_in
from schedlab.explain.fixes import repairs, room
from schedlab.explain.fixes.edit import Cost, Edit, changes_between, replaced, with_changes
from schedlab.explain.fixes.search import (
    closed_control_plane,
    edits_for,
    objections,
    opens_any,
    repaired,
    reserved_nodes,
    unblocking_edits,
    without_detours,
)
from schedlab.explain.rollout import Budget, Moment, Plan, cost_of, plan_for, try_plan
from schedlab.explain.verdict import Reason, Verdict, closest_nodes
from schedlab.rules.objects import Obj, annotations_of, dig, name_of, template_pod, without
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, taints_of, tolerates, tolerations_of
from schedlab.rules.well_known import owned_taint
from schedlab.rules.workloads import rolling_limits, wanted_pods, with_template_spec
from schedlab.wording import counted

_MOST_TRIALS = 80
_MOST_NODES = 4
# Giving every reason costs about this many times as much as stopping at the first.
_ALL_REASONS = 4
# The same repair on one more node is no further sacrifice.
_REPEAT_COST = 0.1
# From this cost on, an edit weakens a rule.
_LARGE = Cost.COMPROMISE - 0.5


@dataclass(frozen=True)
class WorkloadFix:
    """Some edits, and the workload and cluster as they would be afterwards."""

    workload: Obj
    snapshot: Snapshot
    edits: tuple[Edit, ...] = ()

    @property
    def cost(self) -> float:
        return sum(edit.cost for edit in self.edits)

    @property
    def is_small(self) -> bool:
        """Whether the fix only undoes faults and typos, and weakens no rule."""
        return all(edit.cost < _LARGE for edit in self.edits)

    @property
    def plan(self) -> Plan:
        return plan_for(self.workload, self.snapshot)

    def then(self, edit: Edit, pod: Obj) -> "WorkloadFix":
        """Return this fix plus `edit`, which was made for `pod`, the template after admission."""
        changes = changes_between(pod["spec"], with_spec(pod, **edit.spec)["spec"])
        spec = with_changes(template_pod(self.workload)["spec"], changes)
        workload = with_template_spec(self.workload, spec)
        workload["spec"] |= edit.workload
        # A new strategy replaces any earlier edit to the strategy.
        earlier = [old for old in self.edits if not (old.workload and edit.workload)]
        if edit.node and any(_command(old) == _command(edit) for old in earlier if old.node):
            edit = replace(edit, cost=_REPEAT_COST)
        return WorkloadFix(workload, repaired(self.snapshot, edit), (*earlier, edit))


def workload_fix(workload: Obj, snapshot: Snapshot, budget: Budget) -> WorkloadFix | None:
    """Return the cheapest verified fix, or None if nothing is wrong or none is found."""
    start, pod = WorkloadFix(workload, snapshot), template_pod(workload)
    for edit in unblocking_edits(pod, snapshot):
        start = start.then(edit, pod)
    closed = closed_control_plane(admitted(pod, snapshot), snapshot)
    reserved = reserved_nodes(admitted(pod, snapshot), snapshot)
    # Any number of faults is undone before one rule is weakened.
    reserve = budget.left // 2
    budget.left -= reserve
    found = _Search(closed, reserved, budget, _LARGE).run(start)
    budget.left = max(0, budget.left) + reserve
    found = found or _Search(closed, reserved, budget, math.inf).run(start)
    return found if found and (found.edits or found.plan.to_delete) else None


@dataclass
class _Search:
    """A cheapest-first search. Each edit answers the moment at which the last trial got stuck."""

    # The control plane's nodes that the pods keep off, and all that are not meant for pods.
    closed: set[str]
    reserved: frozenset[str]
    budget: Budget
    # No edit may cost this much.
    limit: float

    def run(self, start: WorkloadFix) -> WorkloadFix | None:
        serial, seen = count(), set()
        queue = [(start.cost, next(serial), start)]
        for _ in range(_MOST_TRIALS):
            if not queue or self.budget.left < 0:
                self.budget.was_short |= bool(queue)
                break
            fix = heapq.heappop(queue)[2]
            plan = replace(fix.plan, avoided=self.reserved) if fix.edits else fix.plan
            if plan.new and not is_checkable(Moment.start_of(plan).attempt):
                return None
            outcome = try_plan(plan, self.budget)
            if outcome.always_ends:
                return fix
            for better in self._further(fix, outcome.stuck) if outcome.stuck else ():
                if (key := frozenset(map(_name, better.edits))) not in seen:
                    seen.add(key)
                    heapq.heappush(queue, (better.cost, next(serial), better))
        return None

    def _further(self, fix: WorkloadFix, stuck: Moment) -> Iterator[WorkloadFix]:
        for edit in self._edits(fix, stuck):
            better = fix.then(edit, stuck.attempt.pod)
            pod = admitted(template_pod(better.workload), better.snapshot)
            if edit.cost < self.limit and not opens_any(self.closed, pod, better.snapshot):
                yield better

    def _edits(self, fix: WorkloadFix, stuck: Moment) -> Iterator[Edit]:
        if stuck.is_overlooked:
            yield recreation(fix.workload)
        elif stuck.old and fix.workload["kind"] == "Deployment":
            yield from more_unavailable(fix.workload)
        if stuck.traps:
            yield from out_of_trap(stuck.attempt.pod, stuck.traps[0])
        elif not stuck.refusal:
            yield from self._against_objections(fix, stuck)

    def _against_objections(self, fix: WorkloadFix, stuck: Moment) -> Iterator[Edit]:
        attempt, cost = stuck.attempt, cost_of(stuck.plan)
        self.budget.left -= _ALL_REASONS * cost
        by_node = {
            name: verdict
            for name, verdict in verdicts_in(attempt).items()
            if verdict.reasons and name not in self.closed and name not in self.reserved
        }
        # A request is lowered once, and not step by step.
        lowered = {edit.lowers for edit in fix.edits if edit.lowers}
        tried = set(map(_name, fix.edits))
        for name in closest_nodes(by_node, _MOST_NODES):
            node, reasons = attempt.snapshot.nodes_by_name[name], by_node[name].reasons
            edits = edits_for(reasons[0].plugin, attempt, node)
            if reasons[0].plugin == "TaintToleration":
                edits += repairs.untaint(attempt, node)
            if reasons[0].plugin == "NodeResourcesFit":
                edits += _shared_room(stuck, fix.workload, by_node)
            for edit in without_detours(edits, reasons[0].plugin, attempt):
                is_new = edit.lowers not in lowered and _name(edit) not in tried
                if is_new and edit.cost < self.limit:
                    self.budget.left -= cost
                    if _helps(edit, stuck, name, reasons):
                        tried.add(_name(edit))
                        yield edit


def _name(edit: Edit) -> tuple[str, str]:
    """Two edits that a reader could not tell apart count as one."""
    return edit.summary, edit.gives_up


def _command(edit: Edit) -> list[str]:
    return [word for word in edit.command if word != name_of(edit.node or {})]


def _helps(edit: Edit, stuck: Moment, name: str, reasons: list[Reason]) -> bool:
    """Whether the edit removes an objection. A smaller request is left to the trial to judge."""
    plugin = reasons[0].plugin
    if plugin == "NodeResourcesFit":
        return True
    snapshot = repaired(stuck.snapshot, edit)
    attempt = replace(
        stuck.attempt, pod=with_spec(stuck.attempt.pod, **edit.spec), snapshot=snapshot
    )
    after = list(node_filter(attempt)(snapshot.nodes_by_name[name]))
    return objections(plugin, after) < objections(plugin, reasons)


def _shared_room(stuck: Moment, workload: Obj, by_node: dict[str, Verdict]) -> Iterator[Edit]:
    """Yield smaller requests, so that the nodes that only lack room can hold all the replicas."""
    hosts = [name for name, verdict in by_node.items() if verdict.plugins == {"NodeResourcesFit"}]
    if not hosts:
        return
    hosts.sort(key=lambda name: sum(reason.shortfall for reason in by_node[name].reasons))
    empty = replace(stuck.attempt, arrived=(), gone=tuple(stuck.snapshot.pods_of(workload)))
    each = math.ceil(stuck.plan.wanted / len(hosts))
    for sharing in (each, each + 1):
        fullest = hosts[math.ceil(stuck.plan.wanted / sharing) - 1]
        yield from room.requests(empty, stuck.snapshot.nodes_by_name[fullest], sharing=sharing)


def recreation(deployment: Obj) -> Edit:
    """Switch to Recreate and restart, since the scheduler overlooks the pods that already wait."""
    template = deployment["spec"]["template"]
    annotations = annotations_of(template) | {"kubectl.kubernetes.io/restartedAt": "now"}
    restarted = template | {"metadata": template["metadata"] | {"annotations": annotations}}
    return Edit(
        Cost.ADDITION + 1,
        "Stop the old pods first, since their anti-affinity keeps the new ones out.",
        workload={"strategy": {"type": "Recreate"}, "template": restarted},
        gives_up="All replicas are down during a rollout, until you set RollingUpdate again.",
    )


def more_unavailable(deployment: Obj) -> Iterator[Edit]:
    limits = rolling_limits(deployment)
    if limits is None:
        return
    down, wanted = limits.unavailable + 1, wanted_pods(deployment)
    old_pods = "one old pod" if down == 1 else f"{down} old pods"
    rolling = dig(deployment, "spec", "strategy", "rollingUpdate", default={})
    yield Edit(
        Cost.ADDITION + 1,
        f"Let {old_pods} go before {'its replacement runs' if down == 1 else 'the new ones run'}.",
        workload={"strategy": {"rollingUpdate": rolling | {"maxUnavailable": down}}},
        gives_up=f"During a rollout, {down} of {counted(wanted, 'replica')} may be down.",
    )


def out_of_trap(pod: Obj, node: Obj) -> Iterator[Edit]:
    """Yield edits for a node that takes the pod, and evicts it after its tolerationSeconds."""
    own = tolerations_of(pod)
    for taint in (taint for taint in taints_of(node) if taint["effect"] == "NoExecute"):
        timed = next(toleration for toleration in own if tolerates(toleration, taint))
        if timed.get("tolerationSeconds") is None or owned_taint(taint):
            continue
        text = format_taint(taint)
        yield Edit(
            Cost.ADDITION,
            f"Remove the toleration of {text}, so that pods keep off such nodes.",
            {"tolerations": replaced(own, timed)},
            gives_up="When a node gets that taint, its pods leave at once.",
        )
        yield Edit(
            Cost.ADDITION + 1,
            f"Tolerate {text} with no time limit.",
            {"tolerations": replaced(own, timed, without(timed, "tolerationSeconds"))},
            gives_up="That taint no longer moves the pods.",
        )
        yield repairs.untainting(taint, node, Cost.ADDITION + 0.9)

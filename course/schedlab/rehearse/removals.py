"""Takes nodes out of a copy: by a drain, by replacing each in turn, or all at once."""

from collections import Counter

from schedlab.api import paths
from schedlab.explain import blockers
from schedlab.explain.blockers import Cause, Finding
from schedlab.explain.filtering import attempt_for
from schedlab.kube.verbs.drain import remove
from schedlab.kubelet import reports
from schedlab.kubelet.agent import report_lost
from schedlab.rehearse.record import Record
from schedlab.rehearse.stage import Stage
from schedlab.rules.eviction import budgets_of, covered_pods, is_daemon, must_leave
from schedlab.rules.layout import HOSTNAME, SILENT
from schedlab.rules.objects import (
    Obj,
    controller_of,
    is_active,
    is_ready,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from schedlab.rules.taints import seconds_until_eviction, taints_of
from schedlab.rules.well_known import is_passing
from schedlab.wording import counted, some

_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
_LONGEST_LABEL = 63


def drain(record: Record, nodes: list[Obj]) -> None:
    _empty(record, nodes)
    if back := record.apps(_residents(record.stage, nodes)):
        record.notes.append(
            f"New pods of {some(back, 5)} land on a drained node again, since they name it or "
            "tolerate its cordon."
        )


def upgrade(record: Record, nodes: list[Obj], surge: int) -> None:
    stage, added = record.stage, 0
    for done, node in enumerate(nodes):
        stage.progress(f"Replacing {name_of(node)} ({done + 1} of {len(nodes)})")
        _add_replacements(stage, nodes[added : done + surge])
        added = max(added, done + surge)
        _empty(record, [node], is_quiet=True)
        stage.api.delete(paths.of(node))
        stage.destroy([pod for pod in stage.now.pods if node_of(pod) == name_of(node)])
    _add_replacements(stage, nodes[added:])
    record.notes.append(
        "Each node is replaced by one with a new name and an empty disk. For an upgrade in "
        "place, rehearse a drain."
    )


def outage(record: Record, nodes: list[Obj]) -> None:
    stage = record.stage
    stage.progress(f"Losing {counted(len(nodes), 'node')}")
    lost = _residents(stage, nodes)
    record.lose(lost)
    for app, pods in record.apps(lost).items():
        if app.target.startswith("statefulset/") and not record.notes:
            record.notes.append(
                "A StatefulSet replaces a lost pod only once its Node is deleted, or is tainted "
                "node.kubernetes.io/out-of-service. That is taken to be done."
            )
        if controller_of(pods[0]) and any(map(_stays_for_ever, pods)):
            detail = "It tolerates an unreachable node for ever, so its lost pods are not replaced."
            fix = f"Add a toleration of {_UNREACHABLE['key']} with tolerationSeconds, as the first."
            record.block(app, Finding(Cause.NEVER_EVICTED, detail, fix))
    for app, pods in record.apps().items():
        if is_daemon(pods[0]):
            record.ran.pop(app)
    for node in nodes:
        stage.api.patch(paths.of(node), {"metadata": {"annotations": {SILENT: "true"}}})
        report_lost(stage.api, node, stage.now.census.by_node.get(name_of(node), []))
    stage.settle()
    stage.destroy([pod for pod in _residents(stage, nodes) if not _stays_for_ever(pod)])
    record.notes.append(
        "The wait is skipped here. A cluster gives up on a node's pods after about six minutes, "
        "and holds back if most of a zone's nodes, but not all, are lost."
    )


def _stays_for_ever(pod: Obj) -> bool:
    return seconds_until_eviction(pod, {"spec": {"taints": [_UNREACHABLE]}}) is None


def _residents(stage: Stage, nodes: list[Obj]) -> list[Obj]:
    """Return the pods that a drain of the nodes must move."""
    names = set(map(name_of, nodes))
    return [pod for pod in stage.now.pods if node_of(pod) in names and must_leave(pod)]


def _empty(record: Record, nodes: list[Obj], *, is_quiet: bool = False) -> None:
    """Drain the nodes. Whatever holds a pod is noted, and then forced, to find what lies beyond."""
    stage = record.stage
    for node in nodes:
        stage.api.patch(paths.of(node), {"spec": {"unschedulable": True}})
    leaving, is_recounted = _residents(stage, nodes), False
    for pod in filter(is_active, leaving):
        for finding in blockers.refusals(pod):
            record.block(record.app_of(pod), finding)
    while waiting := list(filter(is_active, leaving)):
        if not is_quiet:
            stage.progress(f"Evicting {counted(len(waiting), 'pod')}")
        if evicted := _evict(stage, waiting):
            record.lose(evicted)
        elif not is_recounted:
            _recount(stage, waiting)
        else:
            for pod in waiting:
                _note_hold(record, pod)
            record.lose(waiting, is_at_once=False)
            stage.destroy(waiting)
        is_recounted = not evicted and not is_recounted
        stage.settle(is_final=is_recounted)
        uids = set(map(uid_of, leaving))
        leaving = [pod for pod in _residents(stage, nodes) if uid_of(pod) in uids]
    for pod in leaving:
        record.block(record.app_of(pod), blockers.lingering(pod))
    if leaving:
        stage.destroy(leaving)
        stage.settle()


def _evict(stage: Stage, pods: list[Obj]) -> list[Obj]:
    """Evict what the budgets allow at present. A real successor would not be Ready so soon."""
    evicted, asked = [], Counter[str]()
    for pod in pods:
        budgets = budgets_of(pod, stage.now)
        if len(budgets) == 1 and is_ready(pod):
            asked[uid_of(budgets[0])] += 1
            if asked[uid_of(budgets[0])] > max(1, budgets[0]["status"]["disruptionsAllowed"]):
                continue
        if not remove(stage.api, pod):
            evicted.append(pod)
    return evicted


def _recount(stage: Stage, pods: list[Obj]) -> None:
    """Have the pods' budgets counted afresh, so that no verdict rests on a stale count."""
    budgets = {paths.of(budget) for pod in pods for budget in budgets_of(pod, stage.now)}
    for path in budgets:
        stage.api.patch(
            f"{path}/status", {"status": {"observedGeneration": 0, "disruptedPods": None}}
        )


def _note_hold(record: Record, pod: Obj) -> None:
    now, app = record.stage.now, record.app_of(pod)
    budgets = budgets_of(pod, now)
    if len(budgets) == 1 and not blockers.is_too_strict(budgets[0]):
        covered = covered_pods(budgets[0], now)
        # Their lack of a node is the cause, and the budget only passes it on.
        homeless = record.apps(one for one in covered if not now.node(node_of(one)))
        for other, (first, *_) in homeless.items():
            finding = blockers.unplaced(attempt_for(first, now))
            record.block(other, blockers.behind(budgets[0], finding))
        if app in homeless and all(is_ready(one) for one in covered if node_of(one)):
            return
    record.block(app, blockers.held(pod, budgets, now))


def _add_replacements(stage: Stage, nodes: list[Obj]) -> None:
    """Add a node like each of these, and settle. DaemonSets get there first, as they really do."""
    is_contested = any(not is_daemon(pod) for pod in stage.now.census.unplaced)
    new = [stage.api.post(paths.NODES, _replacement(one, stage, is_contested)) for one in nodes]
    stage.settle(is_final=False)
    if is_contested and new:
        for node in new:
            stage.api.patch(paths.of(node), {"spec": {"unschedulable": None}})
        stage.settle(is_final=False)


def _replacement(node: Obj, stage: Stage, is_cordoned: bool) -> Obj:
    name = f"{name_of(node)}-new"
    if len(name) > _LONGEST_LABEL or stage.now.node(name):
        name = f"new-{uid_of(node)}".lower()
    # Storage drivers, too, label a node with its name.
    old = {name_of(node), labels_of(node).get(HOSTNAME)}
    labels = {key: name if value in old else value for key, value in labels_of(node).items()}
    taints = [taint for taint in taints_of(node) if not is_passing(taint)]
    status = {key: node["status"].get(key) for key in ("capacity", "allocatable", "nodeInfo")}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints, "unschedulable": is_cordoned},
        "status": status | {"conditions": reports.healthy_conditions()},
    }

"""Try a change on a temporary copy of a cluster, and learn all that would block it.

Each function takes a `dump`, as `schedlab.explain_dump` does. With none, it copies the practice
cluster. `scheduler_config` is a KubeSchedulerConfiguration, in any form that `apply` takes.
`namespace` limits which blockers are listed, and `progress` is called with each step.
"""

import sys
from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

from schedlab.api import paths
from schedlab.backends.pod_limit import MAX_PODS_IN_A_COPY
from schedlab.backends.recovery import require_running
from schedlab.copies import copy_of, read_cluster
from schedlab.errors import InputError
from schedlab.kube.connection import Connection, tell
from schedlab.kube.snapshots import take_snapshot
from schedlab.kube.verbs.node_changes import Nodes, resolve
from schedlab.rehearse import removals, scaling
from schedlab.rehearse.record import Record
from schedlab.rehearse.result import Blocker, Rehearsal
from schedlab.rehearse.schedulers import read_profiles
from schedlab.rehearse.stage import Progress, Stage, staged
from schedlab.rules.eviction import budgets_of
from schedlab.rules.objects import Obj, is_worker, labels_of, name_of, namespace_of
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.notebook import context
from schedlab.wording import counted, did_you_mean, listed_nodes, natural, some

__all__ = ["Blocker", "Rehearsal", "drain", "outage", "scale", "upgrade"]

_UNKNOWN = (
    "A copy cannot know what an autoscaler, an operator or a webhook would do. New pods start "
    "at once here, and the scheduler breaks ties at random, so a close fit may end another way."
)
_USUAL_SCHEDULER = (
    "The scheduler had its default settings. If yours has others, give --scheduler-config FILE."
)
_MOST_DOWN_NAMED = 20


class Options(TypedDict, total=False):
    dump: object
    scheduler_config: object
    namespace: str | None
    progress: Progress


def _show(step: str) -> None:
    """Keep one line of progress in a notebook or a terminal."""
    if "ipykernel" in sys.modules or sys.stdout.isatty():
        print(f"\r{step:<78}\r", end="", flush=True)


def drain(*nodes: Nodes, selector: str = "", **options: Unpack[Options]) -> Rehearsal:
    """Drain these nodes together, and any that `selector` picks."""
    _require_some(nodes, selector, "drain")

    def play(record: Record) -> str:
        chosen = _chosen(record.stage, nodes, selector)
        removals.drain(record, chosen)
        return f"Draining {listed_nodes(map(name_of, chosen))}"

    return _rehearse(play, **options)


def upgrade(*, selector: str = "", surge: int = 0, **options: Unpack[Options]) -> Rehearsal:
    """Replace in turn each worker, or each node that `selector` picks, with `surge` extra nodes."""
    _require_count(surge, "surge")

    def play(record: Record) -> str:
        everything = record.stage.now.nodes
        workers = list(filter(is_worker, everything)) or everything
        chosen = _chosen(record.stage, [], selector) if selector else workers
        removals.upgrade(record, chosen, surge)
        return f"Replacing {counted(len(chosen), 'node')} in turn, with a surge of {surge},"

    return _rehearse(play, **options)


def outage(*nodes: Nodes, selector: str = "", **options: Unpack[Options]) -> Rehearsal:
    """Lose these nodes at once, and any that `selector` picks. No budget is asked."""
    _require_some(nodes, selector, "outage")

    def play(record: Record) -> str:
        chosen = _chosen(record.stage, nodes, selector)
        removals.outage(record, chosen)
        return f"Losing {listed_nodes(map(name_of, chosen))}"

    return _rehearse(play, **options)


def scale(workload: str, replicas: int | None = None, **options: Unpack[Options]) -> Rehearsal:
    """Find how many replicas would run in all, or whether `replicas` would.

    `namespace` is the workload's.
    """
    _require_count(replicas or 0, "replica count")
    namespace = options.pop("namespace", None)

    def play(record: Record) -> str:
        found = scaling.scalable(workload, namespace, record.stage.now)
        return scaling.scale(record, found, replicas)

    return _rehearse(play, **options)


def _require_some(nodes: Sequence[Nodes], selector: str, verb: str) -> None:
    if not nodes and not selector:
        raise InputError(f"Name nodes, or give a selector, as in: schedlab rehearse {verb} node01")


def _require_count(count: int, what: str) -> None:
    if type(count) is not int or not 0 <= count <= MAX_PODS_IN_A_COPY:
        raise InputError(f"The {what} must be a whole number from 0 to {MAX_PODS_IN_A_COPY}.")


def _chosen(stage: Stage, names: Sequence[Nodes], selector: str) -> list[Obj]:
    nodes = [node for given in names for node in resolve(stage.api, given)]
    picked = stage.api.items(paths.NODES, labelSelector=selector) if selector else []
    if selector and not picked:
        labels = {f"{k}={v}" for n in stage.now.nodes for k, v in labels_of(n).items()}
        raise InputError(f'No node matches "{selector}".{did_you_mean(selector, sorted(labels))}')
    by_name = {name_of(node): node for node in nodes + picked}
    return [by_name[name] for name in sorted(by_name, key=natural)]


def _original(dump: object) -> tuple[Snapshot, list[str]]:
    if dump is not None:
        return read_cluster(dump)
    require_running(home := context().home, tell)
    return take_snapshot(Connection(home)), []


def _rehearse(
    play: Callable[[Record], str],
    dump: object = None,
    scheduler_config: object = None,
    namespace: str | None = None,
    progress: Progress = _show,
) -> Rehearsal:
    if context().is_graded:
        # A sandbox cannot start a cluster. `ok` lets an answer that asks first go on to its work.
        headline = "Rehearsals are skipped while a notebook is marked."
        notes = ["Nothing was tried, so this says nothing about blockers."]
        return Rehearsal(ok=True, headline=headline, blockers=[], down=[], room=None, notes=notes)
    progress("Reading the cluster")
    profiles, notes = ({}, []) if scheduler_config is None else read_profiles(scheduler_config)
    original, skipped = _original(dump)
    original = original.changed(profiles=original.profiles | profiles)
    if dump is not None and not profiles:
        notes.append(_USUAL_SCHEDULER)
    spaces = sorted(
        {"default", *map(namespace_of, original.pods), *map(name_of, original.namespaces)}
    )
    if namespace and namespace not in spaces:
        raise InputError(f'There is no namespace "{namespace}".{did_you_mean(namespace, spaces)}')
    # A Job waits minutes before it replaces a pod. Only a budget can tell it from a ReplicaSet.
    copy = copy_of(original, stays_a_job=lambda pod: bool(budgets_of(pod, original)))
    with staged(copy.blueprint, progress) as stage:
        record = Record(stage, original)
        headline = play(record)
        record.compare()
    if progress is _show:
        _show("")
    return _result(record, headline, namespace, copy.notes + skipped + notes)


def _result(record: Record, headline: str, namespace: str | None, gaps: list[str]) -> Rehearsal:
    found = sorted(record.blockers.values(), key=lambda one: (one.namespace, one.target))
    blockers = [one for one in found if namespace in (None, one.namespace)]
    down = sorted(app for app in record.down if namespace in (None, app.namespace))
    notes = [*record.notes, *gaps, _UNKNOWN]
    if down:
        notes.insert(
            0, f"With no Ready pod, at least for a moment: {some(down, _MOST_DOWN_NAMED)}."
        )
    if others := len(found) - len(blockers):
        notes.insert(0, f"Not listed: {counted(others, 'blocker')} in other namespaces.")
    if record.room is None:
        headline += f" meets {counted(len(found), 'blocker')}." if found else " goes through."
    return Rehearsal(
        ok=not found, headline=headline, blockers=blockers, down=down, room=record.room, notes=notes
    )

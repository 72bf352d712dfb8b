"""The watches that keep the board's copy of the cluster current, and its timeline.

The timeline has events, and the changes to nodes that Kubernetes does not record.
"""

import heapq
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from schedlab.api import Api, paths
from schedlab.api.mirror import Mirror
from schedlab.kube.tables import notable_labels
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import SYSTEM_NAMESPACES
from schedlab.rules.objects import Obj, dig, is_cordoned, name_of, namespace_of, uid_of, version_of
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.rules.taints import CORDON_TAINT, format_taint, taints_of
from schedlab.wording import FEW_NODES, listed_nodes

_WATCHED = ["Node", "Pod", "Deployment", "StatefulSet", "PersistentVolume"]
_WATCHED += ["ResourceSlice", "ResourceClaim", "PodDisruptionBudget"]
_LENGTH = 40
# More notes are kept than shown, since one change to many nodes takes one line.
_NOTES = 1000
# These say nothing about scheduling, or repeat a change that is noted here anyway.
_ROUTINE = {
    "Created",
    "NodeAllocatableEnforced",
    "NodeHasNoDiskPressure",
    "NodeHasSufficientMemory",
    "NodeHasSufficientPID",
    "NodeNotSchedulable",
    "NodeSchedulable",
    "Pulled",
    "Pulling",
    "RegisteredNode",
    "Started",
    "Starting",
}


class Entry(NamedTuple):
    # A resource version. Many events share a second, so their times cannot order them.
    version: int
    key: str
    time: float
    kind: str
    subject: str
    reason: str
    message: str


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


class Timeline:
    def __init__(self, nodes: list[Obj]) -> None:
        self._nodes = {uid_of(node): node for node in nodes}
        self._notes: deque[Entry] = deque(maxlen=_NOTES)

    def note(self, change: str, node: Obj) -> None:
        before = self._nodes.pop(uid_of(node), None)
        if change == "DELETED":
            # Its history goes with it, as all history does when a cluster is replaced.
            kept = [entry for entry in self._notes if entry.subject != name_of(node)]
            self._notes = deque(kept, maxlen=_NOTES)
            return
        self._nodes[uid_of(node)] = node
        for order, (reason, message) in enumerate(_differences(before, node) if before else []):
            key = f"{version_of(node)}/{order:03}"
            entry = Entry(
                version_of(node), key, time.time(), "change", name_of(node), reason, message
            )
            self._notes.append(entry)

    def entries(self, events: list[Obj]) -> list[Entry]:
        """Return the latest events and node changes, newest first."""
        notable = [
            event
            for event in events
            if event.get("reason") not in _ROUTINE and namespace_of(event) not in SYSTEM_NAMESPACES
        ]
        recorded = map(_entry, heapq.nlargest(_LENGTH, notable, key=version_of))
        return heapq.nlargest(_LENGTH, [*_merged(list(self._notes.copy())), *recorded])


def _merged(notes: list[Entry]) -> list[Entry]:
    """Merge each run of the same change to many nodes into one entry."""
    entries = []
    for _, alike in groupby(notes, lambda note: (note.reason, note.message)):
        run = list(alike)
        if len(run) > FEW_NODES:
            run = [run[-1]._replace(subject=listed_nodes((note.subject for note in run), ""))]
        entries += run
    return entries


def _entry(event: Obj) -> Entry:
    when = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp")
    kind = "placed" if event.get("reason") == "Scheduled" else "normal"
    return Entry(
        version=version_of(event),
        key=uid_of(event),
        time=seconds_of(when or event["metadata"]["creationTimestamp"]),
        kind="warning" if event.get("type") == "Warning" else kind,
        subject=dig(event, "involvedObject", "name", default=""),
        reason=event.get("reason", ""),
        message=event.get("message", ""),
    )


def _differences(before: Obj, after: Obj) -> list[tuple[str, str]]:
    def taints(node: Obj) -> set[str]:
        return set(map(format_taint, taints_of(node))) - {format_taint(CORDON_TAINT)}

    def labels(node: Obj) -> set[str]:
        return {f"{key}={value}" for key, value in notable_labels(node).items()}

    found = [
        (reason, text)
        for reason, texts in {
            "Untainted": taints(before) - taints(after),
            "Tainted": taints(after) - taints(before),
            "Unlabeled": labels(before) - labels(after),
            "Labeled": labels(after) - labels(before),
        }.items()
        for text in sorted(texts)
    ]
    if is_cordoned(before) != is_cordoned(after):
        found.append(("Cordoned" if is_cordoned(after) else "Uncordoned", ""))
    return found


class Feed:
    """Mirrors the cluster. `on_change` runs on the watches' threads, so it must not block."""

    def __init__(self, api: Api, first: Snapshot, on_change: Callable[[], None]) -> None:
        self._first, self._timeline = first, Timeline(first.nodes)

        def mirror(kind: str) -> Mirror:
            def changed(change: str, obj: Obj) -> None:
                if kind == "Node":
                    self._timeline.note(change, obj)
                on_change()

            return Mirror(api, KINDS[kind].path, changed, lambda connected: on_change())

        self._mirrors = {FIELDS[kind]: mirror(kind) for kind in _WATCHED}
        self._events = Mirror(api, paths.EVENTS, lambda change, event: on_change())

    def start(self) -> None:
        for field, mirror in self._mirrors.items():
            mirror.start(getattr(self._first, field), self._first.version)
        self._events.start()

    def stop(self) -> None:
        for mirror in (*self._mirrors.values(), self._events):
            mirror.stop()

    @property
    def is_live(self) -> bool:
        return self._mirrors["nodes"].connected and self._mirrors["pods"].connected

    def snapshot(self) -> Snapshot:
        lists: dict[str, Any] = {field: one.objects() for field, one in self._mirrors.items()}
        return Snapshot(**lists)

    def timeline(self) -> list[Entry]:
        return self._timeline.entries(self._events.objects())

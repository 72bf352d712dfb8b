"""The watches that keep the board's copy of the cluster current."""

from collections.abc import Callable

from schedlab.api import Api, paths
from schedlab.api.mirror import Mirror
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.board.timeline import Entry, Timeline


class Feed:
    """Mirrors the cluster. `on_change` runs on the watches' threads, so it must not block."""

    def __init__(self, api: Api, first: Snapshot, on_change: Callable[[], None]) -> None:
        self._first, self._timeline = first, Timeline(first.nodes)

        def changed(change: str, obj: Obj) -> None:
            on_change()

        def node_changed(change: str, node: Obj) -> None:
            self._timeline.note(change, node)
            on_change()

        def linked(connected: bool) -> None:
            on_change()

        self._nodes = Mirror(api, paths.NODES, node_changed, linked)
        self._pods = Mirror(api, paths.PODS, changed, linked)
        self._deployments = Mirror(api, KINDS["Deployment"].path, changed)
        self._stateful_sets = Mirror(api, KINDS["StatefulSet"].path, changed)
        self._volumes = Mirror(api, KINDS["PersistentVolume"].path, changed)
        self._events = Mirror(api, paths.EVENTS, changed)

    def start(self) -> None:
        self._nodes.start(self._first.nodes, self._first.version)
        self._pods.start(self._first.pods, self._first.version)
        self._deployments.start(self._first.deployments, self._first.version)
        self._stateful_sets.start(self._first.statefulsets, self._first.version)
        self._volumes.start(self._first.persistentvolumes, self._first.version)
        self._events.start()

    def stop(self) -> None:
        workloads = (self._pods, self._deployments, self._stateful_sets)
        for mirror in (self._nodes, *workloads, self._volumes, self._events):
            mirror.stop()

    @property
    def is_live(self) -> bool:
        return self._nodes.connected and self._pods.connected

    def snapshot(self) -> Snapshot:
        return Snapshot(
            nodes=self._nodes.objects(),
            pods=self._pods.objects(),
            deployments=self._deployments.objects(),
            statefulsets=self._stateful_sets.objects(),
            persistentvolumes=self._volumes.objects(),
        )

    def timeline(self) -> list[Entry]:
        return self._timeline.entries(self._events.objects())

"""The temporary copy on which a rehearsal runs."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from schedlab.api import Mirror, Refused, paths
from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import Blueprint, ClusterSpec
from schedlab.copies import COPIED_FIELDS
from schedlab.copies.referents import bound_volume
from schedlab.copies.states import copied
from schedlab.errors import ClusterError
from schedlab.kube.connection import Connection
from schedlab.kube.settle import Settled, settle, settle_as_watched
from schedlab.polling import poll
from schedlab.rules import volumes
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import ZONE
from schedlab.rules.objects import (
    Obj,
    is_pinned,
    labels_of,
    name_of,
    node_of,
    phase_of,
    uid_of,
    version_of,
)
from schedlab.rules.snapshot import FIELDS, Snapshot, find

Progress = Callable[[str], None]
# No verdict rests on this. A copy that is twice found at the same step is given up.
_PATIENCE_SECONDS = 120


@contextmanager
def staged(blueprint: Blueprint, progress: Progress) -> Iterator["Stage"]:
    with lifecycle.private_folder() as folder:
        home = Home(folder)
        try:
            progress("Starting a temporary copy")
            spec = ClusterSpec("embedded", blueprint=blueprint)
            lifecycle.up(home, spec, temporary=True, unwatched=True)
            with closing(Stage(Connection(home), progress)) as stage:
                yield stage
        finally:
            lifecycle.down(home)


class Stage:
    """`now` is the copy as it was when it last came to rest."""

    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection, self.api, self.progress = connection, connection.api, progress
        self.now = self._at_rest(self._list)
        self._mirrors = {
            field: Mirror(connection.passive_api, KINDS[kind].path)
            for kind, field in FIELDS.items()
            if field in COPIED_FIELDS
        }
        for field, mirror in self._mirrors.items():
            mirror.start(getattr(self.now, field), self.now.version)
        # A claim that was waiting in the cluster has a reason of its own.
        self._seen = set(
            map(uid_of, filter(self._awaits_a_volume, self.now.persistentvolumeclaims))
        )

    def close(self) -> None:
        for mirror in self._mirrors.values():
            mirror.stop()

    def settle(self, *, is_final: bool = True) -> None:
        """Wait for rest, and do meanwhile what a provisioner and the collector of pods would.

        A verdict needs a `final` look, at one instant. Between two steps the watches will do.
        """
        while True:
            self.now = self._at_rest(self._list if is_final else self._watch)
            is_final = True
            strays = [pod for pod in self.now.pods if self._has_lost_its_node(pod)]
            claims = filter(self._awaits_a_volume, self.now.persistentvolumeclaims)
            new = [claim for claim in claims if uid_of(claim) not in self._seen]
            if not strays and not new:
                return
            self.destroy(strays)
            for claim in new:
                self._provision(claim)

    def destroy(self, pods: list[Obj]) -> None:
        """Delete the pods at once, whatever holds them."""
        for pod in pods:
            uid = {"uid": uid_of(pod)}
            if "deletionTimestamp" in pod["metadata"]:
                with suppress(Refused):
                    self.api.patch(paths.of(pod), {"metadata": uid | {"finalizers": None}})
            self.api.delete(paths.of(pod), {"gracePeriodSeconds": 0, "preconditions": uid})

    def _watch(self) -> Settled:
        # Once a watch has brought this write, it has brought the earlier ones of its kind.
        for mirror in (self._mirrors["pods"], self._mirrors["nodes"]):
            mark = {"metadata": {"annotations": {"schedlab/mark": str(mirror.version)}}}
            for obj in mirror.objects():
                with suppress(Refused):
                    version = version_of(self._connection.passive_api.patch(paths.of(obj), mark))
                    poll(lambda: mirror.version >= version, _PATIENCE_SECONDS)  # noqa: B023
                    break
            else:
                return self._list()
        return settle_as_watched(self._connection, _PATIENCE_SECONDS, self._look)

    def _look(self) -> Snapshot:
        return self.now.changed(**{field: one.objects() for field, one in self._mirrors.items()})

    def _at_rest(self, wait: Callable[[], Settled]) -> Snapshot:
        earlier = ""
        while (outcome := wait()).unfinished:
            if outcome.unfinished == earlier:
                raise ClusterError(
                    f"There is no result. The copy does not come to rest: {earlier}."
                )
            earlier = outcome.unfinished
            self.progress(f"Waiting, as {earlier}")
        return outcome.snapshot

    def _list(self) -> Settled:
        return settle(self._connection, _PATIENCE_SECONDS)

    def _has_lost_its_node(self, pod: Obj) -> bool:
        is_waiting_there = is_pinned(pod) and phase_of(pod) == "Pending"
        return bool(node_of(pod)) and not self.now.node(node_of(pod)) and not is_waiting_there

    def _awaits_a_volume(self, claim: Obj) -> bool:
        if volumes.volume_name(claim):
            return False
        storage_class = find(self.now.storageclasses, volumes.class_name(claim))
        is_due = volumes.selected_node(claim) or not volumes.waits_for_consumer(storage_class)
        return bool(is_due) and volumes.can_provision(storage_class)

    def _provision(self, claim: Obj) -> None:
        """Make a volume that is tied to its node as others of its class are, or else to a zone."""
        self._seen.add(uid_of(claim))
        volume, class_name = copied(bound_volume(claim), self.now), volumes.class_name(claim)
        alike = [one for one in self.now.persistentvolumes if volumes.class_name(one) == class_name]
        terms = (volumes.node_terms(alike[0]) or [{}]) if alike else None
        keys = [one["key"] for one in terms[0].get("matchExpressions", [])] if terms else [ZONE]
        labels = labels_of(self.now.node(volumes.selected_node(claim)) or {})
        if ties := [
            {"key": k, "operator": "In", "values": [labels[k]]} for k in keys if k in labels
        ]:
            required = {"nodeSelectorTerms": [{"matchExpressions": ties}]}
            volume["spec"]["nodeAffinity"] = {"required": required}
        self.api.post(
            KINDS["PersistentVolume"].path, volume | {"metadata": {"name": name_of(volume)}}
        )

"""The temporary copy on which a rehearsal runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from schedlab.api import Refused, paths
from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import Blueprint, ClusterSpec
from schedlab.copies.referents import bound_volume
from schedlab.copies.states import copied
from schedlab.errors import ClusterError
from schedlab.kube.connection import Connection
from schedlab.kube.settle import settle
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
)
from schedlab.rules.snapshot import Snapshot, find

Progress = Callable[[str], None]
# No verdict rests on this. It only ends a rehearsal whose cluster never comes to rest.
_SETTLE_SECONDS = 900


@contextmanager
def staged(blueprint: Blueprint, progress: Progress) -> Iterator["Stage"]:
    with lifecycle.private_folder() as folder:
        home = Home(folder / "home")
        try:
            progress("Starting a temporary copy")
            lifecycle.up(home, ClusterSpec("embedded", blueprint=blueprint), temporary=True)
            yield Stage(Connection(home), progress)
        finally:
            lifecycle.down(home)


class Stage:
    """`now` is the copy as it was when it last came to rest."""

    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection, self.api, self.progress = connection, connection.api, progress
        self.now = self._settled()
        # A claim that was waiting in the cluster has a reason of its own.
        self._seen = set(
            map(uid_of, filter(self._awaits_a_volume, self.now.persistentvolumeclaims))
        )

    def settle(self) -> None:
        """Wait for rest, and do meanwhile what a provisioner and the collector of pods would."""
        while True:
            self.now = self._settled()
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

    def _settled(self) -> Snapshot:
        snapshot, unfinished = settle(self._connection, _SETTLE_SECONDS)
        if unfinished:
            raise ClusterError(f"There is no result, as the copy never came to rest: {unfinished}.")
        return snapshot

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

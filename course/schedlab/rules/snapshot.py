"""The cluster at one instant, as plain data."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from schedlab.rules.census import Census
from schedlab.rules.devices import Inventory, released
from schedlab.rules.kinds import BY_WORD, KINDS
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    controller_of,
    full_name,
    is_finished,
    name_of,
    node_of,
    scheduler_of,
    uid_of,
)
from schedlab.rules.taints import taints_of


@dataclass(frozen=True)
class Snapshot:
    """Objects of every namespace. Each carries its `kind`. Treat them as read-only."""

    nodes: list[Obj] = field(default_factory=list)
    pods: list[Obj] = field(default_factory=list)
    namespaces: list[Obj] = field(default_factory=list)
    deployments: list[Obj] = field(default_factory=list)
    replicasets: list[Obj] = field(default_factory=list)
    daemonsets: list[Obj] = field(default_factory=list)
    statefulsets: list[Obj] = field(default_factory=list)
    jobs: list[Obj] = field(default_factory=list)
    cronjobs: list[Obj] = field(default_factory=list)
    poddisruptionbudgets: list[Obj] = field(default_factory=list)
    priorityclasses: list[Obj] = field(default_factory=list)
    persistentvolumeclaims: list[Obj] = field(default_factory=list)
    persistentvolumes: list[Obj] = field(default_factory=list)
    storageclasses: list[Obj] = field(default_factory=list)
    limitranges: list[Obj] = field(default_factory=list)
    resourcequotas: list[Obj] = field(default_factory=list)
    runtimeclasses: list[Obj] = field(default_factory=list)
    csinodes: list[Obj] = field(default_factory=list)
    volumeattachments: list[Obj] = field(default_factory=list)
    csidrivers: list[Obj] = field(default_factory=list)
    csistoragecapacities: list[Obj] = field(default_factory=list)
    deviceclasses: list[Obj] = field(default_factory=list)
    resourceslices: list[Obj] = field(default_factory=list)
    resourceclaimtemplates: list[Obj] = field(default_factory=list)
    resourceclaims: list[Obj] = field(default_factory=list)
    # Objects of the kinds that have no field here. Only a check's snapshots hold them.
    others: list[Obj] = field(default_factory=list)
    version: int = 0
    # By name, the profiles of the real schedulers that are known to run. The default one is {}.
    profiles: dict[str, Obj] = field(default_factory=lambda: {DEFAULT_SCHEDULER: {}})
    # The ConfigMaps that hold a scheduler's configuration, whether or not it runs.
    configurations: list[Obj] = field(default_factory=list)
    # True of a dump: what it lacks may exist all the same.
    is_partial: bool = False

    @property
    def objects(self) -> list[Obj]:
        return [obj for name in (*FIELDS.values(), "others") for obj in getattr(self, name)]

    @property
    def workloads(self) -> list[Obj]:
        apps = [*self.deployments, *self.daemonsets, *self.statefulsets, *self.replicasets]
        return [*apps, *self.cronjobs, *self.jobs]

    @cached_property
    def census(self) -> Census:
        return Census(self.pods)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.resourceslices)

    @cached_property
    def nodes_by_name(self) -> dict[str, Obj]:
        return {name_of(node): node for node in self.nodes}

    @cached_property
    def evicting_nodes(self) -> list[Obj]:
        return [n for n in self.nodes if any(t["effect"] == "NoExecute" for t in taints_of(n))]

    def changed(self, **values: Any) -> "Snapshot":
        """A copy with other values for these fields. What is the same is not indexed again."""
        copy = replace(self, **values)
        if "pods" not in values:
            vars(copy)["census"] = self.census
        if "resourceslices" not in values:
            vars(copy)["inventory"] = self.inventory
        return copy

    def without(self, pods: list[Obj]) -> "Snapshot":
        """The cluster once these pods have gone, and have freed their devices."""
        gone = set(map(id, pods))
        left = [pod for pod in self.pods if id(pod) not in gone]
        return self.changed(pods=left, resourceclaims=released(self.resourceclaims, pods))

    def runs_scheduler_of(self, pod: Obj) -> bool:
        return scheduler_of(pod) in self.profiles

    def node(self, name: str) -> Obj | None:
        return self.nodes_by_name.get(name)

    def pod(self, name: str, namespace: str = "default") -> Obj | None:
        return find(self.pods, name, namespace)

    def pods_on(self, node: str) -> list[Obj]:
        """The pods that hold a place on the node."""
        return [pod for pod in self.pods if node_of(pod) == node and not is_finished(pod)]

    def pods_of(self, workload: Obj) -> list[Obj]:
        """The workload's pods, through its ReplicaSets or Jobs if it has any."""
        between = self.replicasets_of(workload) + self.jobs_of(workload)
        owned = self.census.by_controller
        return [pod for owner in (workload, *between) for pod in owned.get(uid_of(owner), [])]

    def replicasets_of(self, deployment: Obj) -> list[Obj]:
        return list(self._owned.get(("ReplicaSet", uid_of(deployment)), []))

    def jobs_of(self, cronjob: Obj) -> list[Obj]:
        return list(self._owned.get(("Job", uid_of(cronjob)), []))

    @cached_property
    def _owned(self) -> dict[tuple[str, str | None], list[Obj]]:
        owned: dict[tuple[str, str | None], list[Obj]] = {}
        for kind, objects in (("ReplicaSet", self.replicasets), ("Job", self.jobs)):
            for obj in objects:
                owned.setdefault((kind, controller_of(obj).get("uid")), []).append(obj)
        return owned


# Each kind that scheduling reads, with its field, which is named as kubectl's plural.
FIELDS = {BY_WORD[one.name].name: one.name for one in fields(Snapshot) if one.name in BY_WORD}
# Few pods need these kinds, so a dump is asked for them only when one does. A cluster before 1.34
# may not serve the devices, and kubectl fetches nothing if it does not know one of the kinds.
ATTACH_FIELDS = ("csinodes", "volumeattachments")
CAPACITY_FIELDS = ("csidrivers", "csistoragecapacities")
DEVICE_FIELDS = ("deviceclasses", "resourceslices", "resourceclaimtemplates", "resourceclaims")
USUAL_FIELDS = [
    name for name in FIELDS.values() if name not in ATTACH_FIELDS + CAPACITY_FIELDS + DEVICE_FIELDS
]
PODS_AND_WORKLOADS = tuple(kind for kind in FIELDS if KINDS[kind].pod_spec)


def find(objects: list[Obj], name: str, namespace: str = "default") -> Obj | None:
    return next((obj for obj in objects if full_name(obj) == (namespace, name)), None)

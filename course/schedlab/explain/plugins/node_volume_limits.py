"""A node can attach only so many volumes of each CSI driver. Its CSINode gives the number."""

from collections import Counter
from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.claims import Claim, claims_of
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, dig, full_name, name_of, namespace_of, node_of, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import claim_names, class_name, named_claims, volume_name
from schedlab.wording import counted

PLUGIN = "NodeVolumeLimits"
TOO_MANY = "node(s) exceed max volume count"

# A volume's driver, and what tells it from that driver's other volumes.
_Volume = tuple[str, object]


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    snapshot = attempt.snapshot
    if not snapshot.csinodes or not claims_of(attempt):
        return lambda node: iter([])
    volumes = attempt.once("attachable", lambda: _Volumes(snapshot))
    wanted = volumes.of(attempt.pod, -1, claims_of(attempt))
    # A pod that leaves takes its VolumeAttachments along. A preemption does not count on that.
    leaving = {(node_of(pod), volume) for pod in attempt.gone for volume in volumes.of(pod, -1, [])}

    def judge(node: Obj) -> Iterator[Reason]:
        limits = volumes.limits.get(name_of(node), {})
        if not any(driver in limits for driver, _ in wanted):
            return
        in_use: set[_Volume] = set()
        for place, pod in enumerate(attempt.pods_on(node)):
            # A replica that is only supposed has no ephemeral claims yet, but is like our pod.
            is_twin = not uid_of(pod) and pod["spec"] == attempt.pod["spec"]
            in_use |= volumes.of(pod, place, claims_of(attempt) if is_twin else [])
        attached = volumes.attached.get(name_of(node), set())
        left_over = {one for one in attached - in_use if (name_of(node), one) not in leaving}
        for driver, count in Counter(driver for driver, _ in wanted - in_use).items():
            used, stale = (sum(d == driver for d, _ in group) for group in (in_use, left_over))
            if driver in limits and used + stale + count > limits[driver]:
                message = (
                    f"Has {counted(used + stale, 'volume')} of {driver} attached, and the limit "
                    f"is {limits[driver]}. The pod needs {count} more."
                )
                if stale:
                    message += f" That counts {counted(stale, 'VolumeAttachment')} with no pod."
                yield Reason(PLUGIN, message, TOO_MANY, key=driver)

    return judge


class _Volumes:
    """A snapshot's CSI volumes, indexed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._claims = {full_name(c): c for c in snapshot.persistentvolumeclaims}
        self._sources = {name_of(v): dig(v, "spec", "csi") for v in snapshot.persistentvolumes}
        self._provisioners = {name_of(c): c.get("provisioner") for c in snapshot.storageclasses}
        self.limits: dict[str, dict[str, int]] = {}
        for node in snapshot.csinodes:
            for driver in dig(node, "spec", "drivers", default=[]):
                if (count := dig(driver, "allocatable", "count")) is not None:
                    self.limits.setdefault(name_of(node), {})[driver["name"]] = count
        self.attached: dict[str, set[_Volume]] = {}
        for spec in (attachment["spec"] for attachment in snapshot.volumeattachments):
            if source := self._sources.get(dig(spec, "source", "persistentVolumeName")):
                volume = spec["attacher"], source["volumeHandle"]
                self.attached.setdefault(spec["nodeName"], set()).add(volume)

    def of(self, pod: Obj, place: int, known: list[Claim]) -> set[_Volume]:
        """`place` tells supposed replicas apart, and `known` has claims that are yet to be made."""
        found, given = set[_Volume](), {claim.name: claim for claim in known}
        for name in claim_names(pod):
            key = namespace_of(pod), name
            claim = given[name].object if name in given else self._claims.get(key, {})
            # The volume controller binds a new claim before the scheduler gets to its pod.
            bound = volume_name(claim) or name_of((name in given and given[name].volume) or {})
            own = None if uid_of(pod) or name in named_claims(pod) else place
            if source := self._sources.get(bound):
                found.add((source["driver"], source["volumeHandle"] if own is None else (key, own)))
            elif bound not in self._sources and (by := self._provisioners.get(class_name(claim))):
                found.add((by, (key, own)))
        return found

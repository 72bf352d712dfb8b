"""A node must reach each bound volume, and have a volume for each claim that waits for it."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt, scheduler_message
from schedlab.explain.claims import NO_VOLUMES, UNBOUND, Claim, claims_of, no_match, where_is
from schedlab.explain.phrases import quantity
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, dig, full_name, labels_of, name_of, namespace_of
from schedlab.rules.requests import amount
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import (
    BIND_COMPLETED,
    can_provision,
    class_name,
    is_bound,
    matching_volumes,
    named_claims,
    reaches,
    selected_node,
    size_of,
)
from schedlab.wording import listed

PLUGIN = "VolumeBinding"
_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
NO_STORAGE = "node(s) did not have enough free storage"


def stuck_claims(attempt: SchedulingAttempt) -> list[Claim]:
    """Return the claims that rule out every node, with the one the scheduler reports first."""
    stuck = [claim for claim in claims_of(attempt) if claim.fault]
    return sorted(stuck, key=lambda claim: (bool(claim.object), claim.scheduler_says == UNBOUND))


def prefilter(attempt: SchedulingAttempt) -> NodeFilter:
    reasons = [
        Reason(PLUGIN, f"Is ruled out: {claim.fault}", claim.scheduler_says).with_hint(claim.hint)
        for claim in stuck_claims(attempt)
    ]
    return lambda node: iter(reasons)


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    claims = claims_of(attempt)
    if not claims:
        return lambda node: iter([])

    def judge(node: Obj) -> Iterator[Reason]:
        for claim in claims:
            if claim.volume and not reaches(node, claim.volume):
                message = (
                    f"Does not reach the volume {name_of(claim.volume)}, to which the claim "
                    f"{claim.name} is bound. {_where(claim, [claim.volume], attempt)}"
                )
                yield Reason(PLUGIN, message, _OUT_OF_REACH, is_final=True)
        for claim, volume in choose_volumes(attempt, node):
            if volume is None and (obstacle := _cannot_provision(claim, node, attempt)):
                message = f"Has no volume for the claim {claim.name}. {obstacle}"
                yield Reason(PLUGIN, message, NO_VOLUMES)
            elif volume is None and (lack := _lack_of_storage(claim, node, attempt)):
                message = f"Has too little free storage for the claim {claim.name}. {lack}"
                yield Reason(PLUGIN, message, NO_STORAGE)

    return judge


def choose_volumes(attempt: SchedulingAttempt, node: Obj) -> list[tuple[Claim, Obj | None]]:
    """Pair each waiting claim with the volume that it would get on the node, or with None."""
    waiting = [claim for claim in claims_of(attempt) if claim.waits and claim.is_known]
    chosen: list[tuple[Claim, Obj | None]] = []
    for claim in sorted(waiting, key=lambda claim: size_of(claim.object)):
        taken = [volume for _, volume in chosen]
        free = (v for v in _matching(claim, attempt) if reaches(node, v) and v not in taken)
        chosen.append((claim, None if selected_node(claim.object) else next(free, None)))
    return chosen


def with_volumes_bound(attempt: SchedulingAttempt, node: Obj) -> Snapshot:
    """Return the cluster once the pod's claims have the volumes that they would get on the node."""
    snapshot = attempt.snapshot
    at_once = [(claim, claim.volume) for claim in claims_of(attempt) if not is_bound(claim.object)]
    for claim, volume in at_once + choose_volumes(attempt, node):
        if volume is None:
            continue
        holder = {"namespace": namespace_of(claim.object), "name": claim.name}
        metadata = claim.object["metadata"] | {"annotations": {BIND_COMPLETED: "yes"}}
        spec = claim.object["spec"] | {"volumeName": name_of(volume)}
        bound = claim.object | {"metadata": metadata, "spec": spec}
        # Replicas share a name here, but each has an ephemeral claim of its own.
        if claim.name not in named_claims(attempt.pod):
            holder["name"] += "-taken"
        claims = [c for c in snapshot.persistentvolumeclaims if full_name(c) != full_name(bound)]
        taken = volume | {"spec": volume["spec"] | {"claimRef": holder}}
        snapshot = snapshot.changed(
            persistentvolumeclaims=[*claims, bound],
            persistentvolumes=[taken if v is volume else v for v in snapshot.persistentvolumes],
        )
    return snapshot


def _matching(claim: Claim, attempt: SchedulingAttempt) -> list[Obj]:
    volumes = attempt.snapshot.persistentvolumes
    return attempt.once(("volumes", claim.name), lambda: matching_volumes(claim.object, volumes))


def _where(claim: Claim, volumes: list[Obj], attempt: SchedulingAttempt) -> str:
    return attempt.once(("where", claim.name), lambda: where_is(volumes, attempt.snapshot))


def _cannot_provision(claim: Claim, node: Obj, attempt: SchedulingAttempt) -> str:
    """Say why no volume can be made on the node for an unmatched claim, or return ""."""
    if selected_node(claim.object) not in ("", name_of(node)):
        return f"A volume has been ordered for it on {selected_node(claim.object)}."
    if claim.storage_class and can_provision(claim.storage_class):
        return _outside_topology(claim.storage_class, node)
    matching = _matching(claim, attempt)
    if not matching:
        return attempt.once(("unfit", claim.name), lambda: no_match(claim.object, attempt.snapshot))
    if any(reaches(node, volume) for volume in matching):
        return "The pod's other claims take those that match."
    return _where(claim, matching, attempt)


def reports_capacity(claim: Claim, snapshot: Snapshot) -> bool:
    """Whether the claim's CSI driver has the scheduler check for free storage."""
    driver = find(snapshot.csidrivers, dig(claim.storage_class, "provisioner", default=""))
    return claim.waits and bool(dig(driver, "spec", "storageCapacity"))


def lacks_capacities(attempt: SchedulingAttempt) -> bool:
    """Whether a dump may have left out the CSIStorageCapacities."""
    snapshot, is_refused = attempt.snapshot, NO_STORAGE in scheduler_message(attempt.pod)
    return snapshot.is_partial and not snapshot.csistoragecapacities and not is_refused


def _lack_of_storage(claim: Claim, node: Obj, attempt: SchedulingAttempt) -> str:
    """Say why the driver could not make the claim's volume on the node, or return ""."""
    if not reports_capacity(claim, attempt.snapshot) or lacks_capacities(attempt):
        return ""
    name, size = class_name(claim.object), size_of(claim.object)
    offers = [
        # Each claim is held to the figure alone. The scheduler does not add them up.
        amount("storage", one.get("maximumVolumeSize") or one.get("capacity") or 0)
        for one in attempt.snapshot.csistoragecapacities
        if one["storageClassName"] == name and selects(one.get("nodeTopology"), labels_of(node))
    ]
    if max(offers, default=0) >= size:
        return ""
    asks = f"It asks for {quantity('storage', size)} of the class {name}"
    driver = dig(claim.storage_class, "provisioner")
    if offers:
        return f"{asks}, and {driver} can make at most {quantity('storage', max(offers))} there."
    return (
        f"{asks}. The CSIDriver {driver} has storageCapacity: true, but has published no "
        "CSIStorageCapacity for that class there."
    )


def _outside_topology(storage_class: Obj, node: Obj) -> str:
    terms = [
        t.get("matchLabelExpressions") or [] for t in storage_class.get("allowedTopologies") or []
    ]
    labels = labels_of(node)
    if not terms or any(
        term and all(labels.get(e["key"]) in e["values"] for e in term) for term in terms
    ):
        return ""
    places = (listed(f"{e['key']}={'|'.join(e['values'])}" for e in term) for term in terms)
    return (
        f"The StorageClass {name_of(storage_class)} makes volumes only in {listed(places, 'or')}."
    )

"""Stand-ins for what a dump's pods refer to, and the dump lacks: classes, claims and volumes."""

from collections.abc import Iterator

from schedlab.copies.owners import key_of, new_uid
from schedlab.explain.stories.evidence import STAND_IN
from schedlab.rules import volumes
from schedlab.rules.kinds import KINDS
from schedlab.rules.kubelet import SYSTEM_PRIORITIES
from schedlab.rules.objects import (
    Obj,
    dig,
    full_name,
    is_active,
    name_of,
    namespace_of,
    node_of,
    reference_to,
    uid_of,
)
from schedlab.rules.snapshot import FIELDS, Snapshot


def with_referents(dump: Snapshot) -> Snapshot:
    known = {key_of(obj): obj for obj in dump.objects}
    added: dict[str, list[Obj]] = {field: [] for field in FIELDS.values()}

    def add(objects: Iterator[Obj]) -> None:
        for obj in objects:
            if known.setdefault(key_of(obj), obj) is obj:
                added[FIELDS[obj["kind"]]].append(obj)

    spaces = {namespace_of(obj) for obj in known.values() if KINDS[obj["kind"]].namespaced}
    add(_stand_in("Namespace", name) for name in sorted(spaces))
    holders = {_holder(volume): name_of(volume) for volume in dump.persistentvolumes}
    for pod in filter(is_active, dump.pods):
        add(_classes(pod))
        # A Pending pod's claim may really be missing.
        add(_claims(pod, holders) if node_of(pod) else iter([]))
    claims = dump.persistentvolumeclaims + added["persistentvolumeclaims"]
    add(map(bound_volume, filter(volumes.is_bound, claims)))
    return dump.changed(**{field: getattr(dump, field) + more for field, more in added.items()})


def bind_by_name(copy: Snapshot) -> None:
    """Make each bound volume name its claim's id, which is new if the dump had none."""
    claims = {full_name(one): one for one in copy.persistentvolumeclaims}
    for volume in copy.persistentvolumes:
        claim = claims.get(_holder(volume))
        if claim and volumes.volume_name(claim) == name_of(volume):
            volume["spec"]["claimRef"]["uid"] = uid_of(claim)


def bound_volume(claim: Obj) -> Obj:
    """Return a volume that serves the claim, and that every node can reach."""
    asked = claim["spec"]
    holder = {"namespace": namespace_of(claim), "name": name_of(claim), "uid": uid_of(claim)}
    spec = {field: asked[field] for field in ("accessModes", "volumeMode") if field in asked} | {
        "storageClassName": volumes.class_name(claim),
        "capacity": asked["resources"]["requests"],
        "claimRef": holder,
    }
    name = volumes.volume_name(claim) or f"pvc-{uid_of(claim)}"
    return _stand_in("PersistentVolume", name, spec=spec, status={"phase": "Bound"})


def _holder(volume: Obj) -> tuple[str, str]:
    return dig(volume, "spec", "claimRef", "namespace"), dig(volume, "spec", "claimRef", "name")


def _stand_in(kind: str, name: str, namespace: str = "", **fields: object) -> Obj:
    uid = new_uid((kind, namespace, name))
    metadata = {"name": name, "uid": uid, "annotations": {STAND_IN: ""}}
    if namespace:
        metadata["namespace"] = namespace
    return {"kind": kind, "metadata": metadata, **fields}


def _classes(pod: Obj) -> Iterator[Obj]:
    spec = pod["spec"]
    if (name := spec.get("priorityClassName")) and name not in SYSTEM_PRIORITIES:
        policy = spec.get("preemptionPolicy")
        yield _stand_in(
            "PriorityClass", name, value=spec.get("priority", 0), preemptionPolicy=policy
        )
    if name := spec.get("runtimeClassName"):
        overhead = {"podFixed": spec["overhead"]} if spec.get("overhead") else None
        yield _stand_in("RuntimeClass", name, handler="copied", overhead=overhead)


def _claims(pod: Obj, holders: dict[tuple[str, str], str]) -> Iterator[Obj]:
    for name in volumes.claim_names(pod):
        claim = _stand_in("PersistentVolumeClaim", name, namespace_of(pod))
        claim["metadata"]["annotations"][volumes.BIND_COMPLETED] = "yes"
        if name not in volumes.named_claims(pod):
            claim["metadata"]["ownerReferences"] = [reference_to({"apiVersion": "v1"} | pod)]
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "volumeName": holders.get((namespace_of(pod), name), f"pvc-{uid_of(claim)}"),
        }
        yield claim | {"spec": spec, "status": {"phase": "Bound"}}

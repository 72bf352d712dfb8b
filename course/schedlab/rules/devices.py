"""The devices that drivers publish in ResourceSlices, and the claims that hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from schedlab.rules.cel import Unreadable, selects_device
from schedlab.rules.objects import Obj, dig, full_name, name_of, namespace_of
from schedlab.rules.selectors import node_passes

# A device's driver, pool and name.
DeviceId = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Device:
    # The spec of its ResourceSlice, and its own entry there.
    slice: Obj
    entry: Obj

    @cached_property
    def id(self) -> DeviceId:
        return self.slice["driver"], self.slice["pool"]["name"], self.name

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @cached_property
    def attributes(self) -> Obj:
        return self._with_domains("attributes")

    @cached_property
    def capacity(self) -> Obj:
        return self._with_domains("capacity")

    def _with_domains(self, field: str) -> Obj:
        entries, driver = self.entry.get(field) or {}, self.slice["driver"]
        return {name if "/" in name else f"{driver}/{name}": v for name, v in entries.items()}


class Inventory:
    """A snapshot's devices, indexed once."""

    def __init__(self, slices: list[Obj]) -> None:
        self.devices: list[Device] = []
        # Slices that name no node are under "".
        self._by_node: dict[str, list[tuple[Obj, list[Device]]]] = {}
        self._selected: dict[tuple[str, ...], set[Device] | Unreadable] = {}
        for spec in (one["spec"] for one in slices):
            devices = [Device(spec, entry) for entry in spec.get("devices") or []]
            self._by_node.setdefault(spec.get("nodeName") or "", []).append((spec, devices))
            self.devices += devices

    def on(self, node: Obj) -> list[Device]:
        """The devices that the node can use, held or not."""
        return [device for pool in self._pools(node) for _, devices in pool for device in devices]

    def is_complete(self, node: Obj) -> bool:
        """Whether each of the node's pools has as many slices as it says."""
        pools = self._pools(node)
        return all(len(pool) == pool[0][0]["pool"].get("resourceSliceCount") for pool in pools)

    def _pools(self, node: Obj) -> list[list[tuple[Obj, list[Device]]]]:
        """The slices that the node can use, by pool. Only a pool's newest generation counts."""
        pools: dict[tuple[str, str], list[tuple[Obj, list[Device]]]] = {}
        for spec, devices in self._by_node.get(name_of(node), []) + self._by_node.get("", []):
            if node_passes(spec.get("nodeSelector"), node):
                pools.setdefault((spec["driver"], spec["pool"]["name"]), []).append((spec, devices))
        for pool in pools.values():
            newest = max(_generation(spec) for spec, _ in pool)
            pool[:] = [entry for entry in pool if _generation(entry[0]) == newest]
        return list(pools.values())

    def selected(self, selectors: list[Obj]) -> set[Device]:
        """The devices that pass all of these selectors. Raises Unreadable if that is not known."""
        expressions = tuple(dig(one, "cel", "expression", default="") for one in selectors)
        if expressions not in self._selected:
            try:
                self._selected[expressions] = {d for d in self.devices if passes(d, expressions)}
            except Unreadable as error:
                self._selected[expressions] = error
        if isinstance(found := self._selected[expressions], Unreadable):
            raise found
        return found


def _generation(spec: Obj) -> int:
    return int(spec["pool"].get("generation", 0))


def passes(device: Device, expressions: Iterable[str]) -> bool:
    facts = device.slice["driver"], device.attributes, device.capacity
    return all(selects_device(expression, *facts) for expression in expressions)


def claim_entries(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "resourceClaims", default=[]))


def claim_name(entry: Obj, pod: Obj) -> str | None:
    """The ResourceClaim of this entry: None if it is yet to be made, or "" if it needs none."""
    for source in (entry, *dig(pod, "status", "resourceClaimStatuses", default=[])):
        if source["name"] == entry["name"] and not source.get("resourceClaimTemplateName"):
            return str(source.get("resourceClaimName") or "")
    return None


def device_claim_names(pod: Obj) -> list[str]:
    return [name for entry in claim_entries(pod) if (name := claim_name(entry, pod))]


def unmade_templates(pod: Obj) -> Iterator[str]:
    """Yield the name of each template from which the pod has yet to get its claim."""
    unmade = (entry for entry in claim_entries(pod) if claim_name(entry, pod) is None)
    return (entry["resourceClaimTemplateName"] for entry in unmade)


def allocation_of(claim: Obj) -> Obj | None:
    found: Obj | None = dig(claim, "status", "allocation")
    return found


def users_of(claim: Obj) -> list[Obj]:
    """References to the pods for which the claim is reserved."""
    return list(dig(claim, "status", "reservedFor", default=[]))


def holders(claims: Iterable[Obj]) -> dict[DeviceId, Obj]:
    """The claim that holds each allocated device. One with admin access only looks on."""
    return {
        (result["driver"], result["pool"], result["device"]): claim
        for claim in claims
        for result in dig(claim, "status", "allocation", "devices", "results", default=[])
        if not result.get("adminAccess")
    }


def released(claims: list[Obj], pods: Iterable[Obj]) -> list[Obj]:
    """The claims once these pods have left their nodes. A claim is freed with its last user."""
    gone = {full_name(pod) for pod in pods if dig(pod, "spec", "nodeName")}

    def after(claim: Obj) -> Obj:
        left = [user for user in users_of(claim) if (namespace_of(claim), user["name"]) not in gone]
        if left == users_of(claim):
            return claim
        return claim | {"status": claim["status"] | {"reservedFor": left} if left else {}}

    return list(map(after, claims)) if gone else claims

"""How much of a node is taken: its CPU, memory, counted resources and devices, all in one form."""

from collections import Counter, defaultdict
from typing import NamedTuple

from schedlab.rules.devices import Device, holders, users_of
from schedlab.rules.layout import SYSTEM_NAMESPACES
from schedlab.rules.objects import Obj, is_finished, name_of, namespace_of
from schedlab.rules.requests import allocatable, is_extended, total_requests
from schedlab.rules.snapshot import Snapshot


class DeviceRow(NamedTuple):
    name: str
    claim: str
    pods: tuple[str, ...]
    # Its attributes and capacity.
    facts: tuple[tuple[str, object], ...]


class Gauge(NamedTuple):
    # A resource, or a driver.
    name: str
    used: int
    total: int
    devices: tuple[DeviceRow, ...] = ()


def gauges_of(snapshot: Snapshot, placed: dict[str, list[Obj]]) -> dict[str, list[Gauge]]:
    """Return each node's gauges. `placed` has each node's pods."""
    rooms = {name_of(node): allocatable(node) for node in snapshot.nodes}
    own = (pod for pod in snapshot.pods if namespace_of(pod) not in SYSTEM_NAMESPACES)
    asked = total_requests(pod for pod in own if not is_finished(pod))
    # These are noise until a student's pod requests them, or the nodes differ in size.
    sized = [r for r in ("cpu", "memory") if asked[r] or len({x[r] for x in rooms.values()}) > 1]
    usable = {name_of(node): snapshot.inventory.on(node) for node in snapshot.nodes}
    reach = Counter(device for devices in usable.values() for device in devices)
    held = holders(snapshot.resourceclaims)
    rows = {device: _row(device, held.get(device.id)) for device in reach}

    def gauges(node: str, room: Counter[str]) -> list[Gauge]:
        used = total_requests(pod for pod in placed[node] if not is_finished(pod))
        shown = [r for r in (*sized, *sorted(filter(is_extended, room))) if room[r]]
        drivers: dict[str, tuple[DeviceRow, ...]] = defaultdict(tuple)
        for device in usable[node]:
            note = f", for {reach[device]} nodes" if reach[device] > 1 else ""
            drivers[device.slice["driver"] + note] += (rows[device],)
        return [Gauge(resource, used[resource], room[resource]) for resource in shown] + [
            Gauge(driver, sum(bool(row.claim) for row in group), len(group), group)
            for driver, group in sorted(drivers.items())
        ]

    return {name: gauges(name, room) for name, room in rooms.items()}


def _row(device: Device, claim: Obj | None) -> DeviceRow:
    # An attribute is {"string": "A100"} or the like. A capacity is {"value": "80Gi"}.
    facts = [(key, *typed.values()) for key, typed in device.entry.get("attributes", {}).items()]
    facts += [(key, size["value"]) for key, size in device.entry.get("capacity", {}).items()]
    where = f"{namespace_of(claim)}/" if claim and namespace_of(claim) != "default" else ""
    pods = tuple(where + user["name"] for user in users_of(claim or {}))
    return DeviceRow(device.name, where + name_of(claim) if claim else "", pods, tuple(facts))

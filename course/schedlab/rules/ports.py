"""Host ports, of which a node has one each."""

from collections.abc import Iterable
from typing import NamedTuple

from schedlab.rules.objects import Obj, dig
from schedlab.rules.requests import is_sidecar

ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    address: str
    protocol: str
    number: int

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return same_address and (self.protocol, self.number) == (other.protocol, other.number)


def host_ports(pod: Obj) -> list[HostPort]:
    sidecars = filter(is_sidecar, dig(pod, "spec", "initContainers", default=[]))
    # With hostNetwork the API server fills in hostPort, but not inside a template.
    field = "containerPort" if dig(pod, "spec", "hostNetwork") else "hostPort"
    return [
        HostPort(port.get("hostIP") or ANY_ADDRESS, port.get("protocol") or "TCP", port[field])
        for container in [*sidecars, *dig(pod, "spec", "containers", default=[])]
        for port in container.get("ports") or []
        if port.get(field)
    ]


def port_clashes(pod: Obj, neighbours: Iterable[Obj]) -> list[tuple[HostPort, Obj]]:
    """Each port that the pod wants and a neighbour holds, with that neighbour."""
    wanted = host_ports(pod)
    return [
        (port, neighbour)
        for neighbour in neighbours
        for port in wanted
        if any(port.clashes_with(held) for held in host_ports(neighbour))
    ]

"""Chooses devices on one node for a pod's requests, trying every way until one serves them all."""

from collections.abc import Iterator
from typing import NamedTuple

from schedlab.rules.devices import Device

# Look-alike devices are tried only once, so only a contrived claim gets near this.
_MOST_STEPS = 2000


class TooManyWays(Exception):
    pass


class Request(NamedTuple):
    """A claim's request, or one of the alternatives under its `firstAvailable`."""

    claim: str
    name: str
    device_class: str
    # None stands for all that match on the node.
    wanted: int | None
    matching: set[Device]
    # Each matchAttribute constraint that covers it: its place in the claim, and the attribute.
    constraints: tuple[tuple[int, str], ...]


Choice = tuple[tuple[Request, Device], ...]


class _State(NamedTuple):
    chosen: Choice = ()
    # How many requests have been started, and what the latest still needs and can choose from.
    started: int = 0
    request: Request | None = None
    missing: int = 0
    options: tuple[Device, ...] = ()


def allocate(
    requests: list[list[Request]], here: list[Device], free: list[Device]
) -> Choice | None:
    """Return a device for each need, or None. `requests` has each request's alternatives."""
    every = [request for alternatives in requests for request in alternatives]
    attributes = [attribute for request in every for _, attribute in request.constraints]
    likeness = {
        device: repr(
            [[device in r.matching for r in every], *map(device.attributes.get, attributes)]
        )
        for device in free
    }

    def successors(state: _State) -> Iterator[_State]:
        if state.request and state.missing:
            options = [d for d in state.options if _agrees(state.request, d, state.chosen)]
            tried = set()
            for index, device in enumerate(options[: max(0, len(options) - state.missing + 1)]):
                if likeness[device] not in tried:
                    tried.add(likeness[device])
                    chosen, rest = (*state.chosen, (state.request, device)), options[index + 1 :]
                    yield _State(chosen, state.started, state.request, state.missing - 1, (*rest,))
            return
        taken = {device for _, device in state.chosen}
        for request in requests[state.started]:
            if count := request.wanted or len(request.matching.intersection(here)):
                options = [d for d in free if d in request.matching and d not in taken]
                yield _State(state.chosen, state.started + 1, request, count, tuple(options))

    stack = [_State()]
    for _ in range(_MOST_STEPS):
        if not stack:
            return None
        state = stack.pop()
        if state.started == len(requests) and not state.missing:
            return state.chosen
        stack += reversed(list(successors(state)))
    raise TooManyWays


def _agrees(request: Request, device: Device, chosen: Choice) -> bool:
    """Whether the device has each constrained attribute, with the value of those chosen so far."""
    for constraint in request.constraints:
        value = device.attributes.get(constraint[1])
        peers = (d for r, d in chosen if r.claim == request.claim and constraint in r.constraints)
        if value is None or value != next(peers, device).attributes[constraint[1]]:
            return False
    return True

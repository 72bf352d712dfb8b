"""A node must reach the devices that the pod's claims hold, and have free ones for the rest."""

from collections import Counter
from collections.abc import Iterator

from schedlab.explain.allocation import Choice, Request, TooManyWays, allocate
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.phrases import who
from schedlab.explain.resource_claims import CANNOT_ALLOCATE, needs_of
from schedlab.explain.verdict import Reason
from schedlab.rules.devices import Device, DeviceId, allocation_of, holders, users_of
from schedlab.rules.objects import Obj, dig, is_pinned, name_of, namespace_of
from schedlab.rules.selectors import node_passes
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import counted, listed, listed_nodes, some

PLUGIN = "DynamicResources"
_ELSEWHERE = "resourceclaim not available on the node"
_MOST_DEVICES, _MOST_NAMED = 32, 3


def prefilter(attempt: SchedulingAttempt) -> NodeFilter:
    reasons = [
        Reason(PLUGIN, f"Is ruled out: {fault}", says).with_hint(hint)
        for fault, says, hint in needs_of(attempt).faults
    ]
    return lambda node: iter(reasons)


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    needs = needs_of(attempt)
    if not needs.claims:
        return lambda node: iter([])

    def judge(node: Obj) -> Iterator[Reason]:
        if _outcome(attempt, node) is None:
            yield _shortage(attempt, node)
        for title, claim in needs.claims.items():
            if not _reaches(node, claim):
                message = (
                    f"Does not reach the devices that the claim {title} already holds. "
                    f"{_tie(claim, title, attempt)}"
                )
                yield Reason(PLUGIN, message, _ELSEWHERE, is_final=True)

    return judge


def doubts(attempt: SchedulingAttempt) -> list[str]:
    """List what is not checked of the pod's claims, as noun phrases to follow "the pod uses"."""
    needs = needs_of(attempt)
    if needs.claims and is_pinned(attempt.pod):
        return ["resource claims without the scheduler"]
    outcomes = [_outcome(attempt, node) for node in attempt.nodes if needs.requests]
    return list(dict.fromkeys(needs.doubts + [one for one in outcomes if isinstance(one, str)]))


def with_devices_held(attempt: SchedulingAttempt, node: Obj, snapshot: Snapshot) -> Snapshot:
    """Return the snapshot once the pod's claims hold what they would get on the node."""
    needs = needs_of(attempt)
    if not needs.claims or not isinstance(choice := _outcome(attempt, node), tuple):
        return snapshot
    own = set(map(id, needs.claims.values()))
    claims = [claim for claim in needs.all_claims if id(claim) not in own]
    for title, claim in needs.claims.items():
        devices = [device for request, device in choice if request.claim == title]
        # It has no name, since the pod that it replaces may be its namesake.
        user = {"name": "", "supposed": who(attempt.pod)}
        status = {"allocation": allocation_of(claim) or _allocation(devices, node)}
        claims.append(claim | {"status": status | {"reservedFor": [*users_of(claim), user]}})
    return snapshot.changed(resourceclaims=claims)


def too_few_devices(attempt: SchedulingAttempt, replicas: int) -> str:
    """Count the devices in a note, if each replica needs its own and the cluster has too few."""
    needs, inventory = needs_of(attempt), attempt.snapshot.inventory
    usable = {device for node in attempt.nodes if needs.requests for device in inventory.on(node)}
    for request in (one[0] for one in needs.requests if len(one) == 1 and not needs.doubts):
        count = len(request.matching & usable)
        if request.wanted and count < request.wanted * replicas:
            devices = f"{counted(count, 'device')} of the class {request.device_class}"
            return f"{devices} to choose from: each replica needs {request.wanted} of its own."
    return ""


def _allocation(devices: list[Device], node: Obj) -> Obj:
    results = [dict(zip(("driver", "pool", "device"), d.id, strict=True)) for d in devices]
    term: Obj = {}
    for device in devices:
        if device.slice.get("nodeName"):
            here = {"key": "metadata.name", "operator": "In", "values": [name_of(node)]}
            term = {"matchFields": [here]}
            break
        # A slice's selector has only one term.
        own = dig(device.slice, "nodeSelector", "nodeSelectorTerms", default=[{}])[0]
        term = {part: term.get(part, []) + own.get(part, []) for part in term | own}
    selector = {"nodeSelectorTerms": [term]} if term else None
    return {"devices": {"results": results}, "nodeSelector": selector}


def _reaches(node: Obj, claim: Obj) -> bool:
    return node_passes(dig(allocation_of(claim), "nodeSelector"), node)


def _held(attempt: SchedulingAttempt) -> dict[DeviceId, Obj]:
    return attempt.once("holders", lambda: holders(needs_of(attempt).all_claims))


def _outcome(attempt: SchedulingAttempt, node: Obj) -> Choice | str | None:
    """Return the devices that the pod would get, None if it would not, or else a doubt."""
    needs, inventory = needs_of(attempt), attempt.snapshot.inventory
    if needs.doubts or needs.faults or not needs.requests:
        return next(iter(needs.doubts), ())
    here = inventory.on(node)
    if failure := _failure(needs.requests, here, inventory.is_complete(node)):
        return f"{failure}, on which the scheduler can fail"
    try:
        return allocate(needs.requests, here, [d for d in here if d.id not in _held(attempt)])
    except TooManyWays:
        return "devices that can be chosen in too many ways to try"


def _failure(requests: list[list[Request]], here: list[Device], is_complete: bool) -> str:
    """Name what trips the scheduler up, if its search happens to get that far."""
    every = [request for ways in requests for request in ways]
    if len({device.id for device in here}) < len(here):
        return "a pool in which two devices have one name"
    for greedy in (request for request in every if request.wanted is None):
        if "/" in greedy.name:  # 1.34 then takes all but one device as for the first alternative.
            return "allocationMode All under firstAvailable"
        if not is_complete:
            return "allocationMode All with a pool that lacks some of its ResourceSlices"
        for rule in greedy.constraints:
            peers = [r for r in every if r.claim == greedy.claim and rule in r.constraints]
            values = [d.attributes.get(rule[1]) for r in peers for d in here if d in r.matching]
            if any(value is None or value != values[0] for value in values):
                return f"allocationMode All with devices that differ in {rule[1]}"
    most: Counter[str] = Counter()
    for ways in requests:
        most[ways[0].claim] += max(r.wanted or len(r.matching.intersection(here)) for r in ways)
    is_too_many = max(most.values()) > _MOST_DEVICES
    return f"a claim for over {_MOST_DEVICES} devices" if is_too_many else ""


def _shortage(attempt: SchedulingAttempt, node: Obj) -> Reason:
    """Name the first request that fails even alone, or else say that they fail together."""
    requests, here = needs_of(attempt).requests, attempt.snapshot.inventory.on(node)
    for ways in requests:
        lacks = [_lack(request, here, attempt) for request in ways]
        if all(lacks):
            # The alternative for which the node has most devices says most.
            counts = [len(request.matching.intersection(here)) for request in ways]
            message = lacks[counts.index(max(counts))]
            message += " No other choice under firstAvailable can be met either." * (len(ways) > 1)
            return Reason(PLUGIN, message, CANNOT_ALLOCATE, is_final=not any(counts))
    same = dict.fromkeys(name for ways in requests for r in ways for _, name in r.constraints)
    rule = f", with the same {listed(same)} where matchAttribute asks for that" if same else ""
    message = f"Has too few free devices for all of the pod's requests together{rule}."
    return Reason(PLUGIN, message, CANNOT_ALLOCATE)


def _lack(request: Request, here: list[Device], attempt: SchedulingAttempt) -> str:
    held, snapshot = _held(attempt), attempt.snapshot
    kind, claim = f"of the class {request.device_class}", f"the claim {request.claim}"
    matching = [device for device in here if device in request.matching]
    taken = [device for device in matching if device.id in held]
    free, wanted = len(matching) - len(taken), request.wanted or len(matching)
    if not matching:
        why = "" if snapshot.resourceslices else " No driver has published any in a ResourceSlice."
        device_class = next(c for c in snapshot.deviceclasses if name_of(c) == request.device_class)
        selectors = dig(device_class, "spec", "selectors", default=[])
        if snapshot.inventory.selected(selectors).intersection(here):
            return f"Has devices {kind}, but none passes the selectors of {claim}."
        return f"Has no device {kind} for {claim}.{why}"
    if free >= wanted:
        return ""
    count = counted(free, "free device") if free else "no free device"
    message = f"Has {count} {kind}, and {claim} needs {request.wanted or 'all that match'}."
    if taken:
        names = some((device.name for device in taken), _MOST_NAMED)
        subject = f"The devices {names} are" if taken[1:] else f"The device {names} is"
        message += f" {subject} held by {_users([held[d.id] for d in taken], snapshot)}."
    return message


def _users(claims: list[Obj], snapshot: Snapshot) -> str:
    names = []
    for claim in claims:
        for user in users_of(claim):
            pod = snapshot.census.by_name.get((namespace_of(claim), user["name"]))
            names.append(who(pod) if pod else user.get("supposed", f"the pod {user['name']}"))
        if not users_of(claim):
            names.append(f"the claim {name_of(claim)}")
    return some(dict.fromkeys(names), _MOST_NAMED)


def _tie(claim: Obj, title: str, attempt: SchedulingAttempt) -> str:
    def sentence() -> str:
        nodes = [name_of(node) for node in attempt.nodes if _reaches(node, claim)]
        where = f"Only {listed_nodes(nodes)}" if nodes else "No node"
        users = f", in use by {_users([claim], attempt.snapshot)}" if users_of(claim) else ""
        return f"{where} can reach the devices of {title}{users}."

    return attempt.once(("tie", title), sentence)

"""A pod's resource claims: what each asks for, why one is stuck, and what is not known of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from schedlab.explain.allocation import Request
from schedlab.explain.attempt import SchedulingAttempt, scheduler_message
from schedlab.explain.verdict import Hint, typo_hint
from schedlab.rules.cel import Unreadable
from schedlab.rules.devices import allocation_of, claim_entries, claim_name, released, users_of
from schedlab.rules.objects import Obj, dig, is_terminating, name_of, namespace_of, uid_of
from schedlab.rules.snapshot import FIELDS, Snapshot, find
from schedlab.wording import closest, listed

CANNOT_ALLOCATE = "cannot allocate all claims"
NOT_IN_DUMP = "devices that the dump does not describe"
_MOST_USERS = 256
# Any other field is an alpha feature, admin access, or of another version of the API.
_MODELLED = {
    *("name", "exactly", "firstAvailable", "deviceClassName", "selectors", "allocationMode"),
    *("count", "requests", "matchAttribute", "attributes"),
}


class Fault(NamedTuple):
    """Why no node will do."""

    # One sentence, which starts in lower case.
    text: str
    scheduler_says: str = ""
    hint: Hint = Hint()


@dataclass
class Needs:
    """All that a pod's resource claims need."""

    # Every claim of the cluster, once the attempt's departures have freed theirs.
    all_claims: list[Obj]
    # The pod's own, by the name that it knows each by. One that is yet to be made has no name.
    claims: dict[str, Obj] = field(default_factory=dict)
    # The alternatives of each request that has no devices yet.
    requests: list[list[Request]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # What keeps the requests from being checked, as noun phrases to follow "the pod uses".
    doubts: list[str] = field(default_factory=list)


def needs_of(attempt: SchedulingAttempt) -> Needs:
    return attempt.once("devices", lambda: _needs(attempt))


def _needs(attempt: SchedulingAttempt) -> Needs:
    pod, snapshot = attempt.pod, attempt.snapshot
    if not claim_entries(pod):
        return Needs([])
    needs = Needs(released(snapshot.resourceclaims, attempt.gone))
    for entry in claim_entries(pod):
        claim = _claim(entry, pod, snapshot, needs)
        if claim and not any(claim is other for other in needs.claims.values()):
            needs.claims[entry.get("resourceClaimName") or entry["name"]] = claim
    for title, claim in needs.claims.items():
        users = [user.get("uid") for user in users_of(claim)]
        if len(users) >= _MOST_USERS and uid_of(pod) not in users:
            fault = f"the claim {title} is shared by {_MOST_USERS} pods, which is the limit."
            needs.faults.append(Fault(fault, "resourceclaim in use"))
        if allocation_of(claim) is None:
            _add_requests(title, dig(claim, "spec", "devices", default={}), attempt, needs)
    if snapshot.is_partial and needs.requests:
        has_slices = snapshot.resourceslices or CANNOT_ALLOCATE in scheduler_message(pod)
        is_in_use = (claim_entries(other) for other, _ in snapshot.census.placed)
        if not has_slices or (not snapshot.resourceclaims and any(is_in_use)):
            needs.doubts.append(NOT_IN_DUMP)
    return needs


def _claim(entry: Obj, pod: Obj, snapshot: Snapshot, needs: Needs) -> Obj | None:
    name, namespace = claim_name(entry, pod), namespace_of(pod)
    if name == "":
        return None
    if name and (claim := find(needs.all_claims, name, namespace)):
        if not is_terminating(claim):
            return claim
        needs.faults.append(Fault(f"the ResourceClaim {name} is being deleted."))
    elif source := entry.get("resourceClaimTemplateName"):  # A claim that has gone is made again.
        if template := find(snapshot.resourceclaimtemplates, source, namespace):
            spec = dig(template, "spec", "spec")
            return {"kind": "ResourceClaim", "metadata": {"namespace": namespace}, "spec": spec}
        _note_missing("ResourceClaimTemplate", source, "", pod, snapshot, needs)
    else:
        _note_missing("ResourceClaim", str(name), "", pod, snapshot, needs)
    return None


def _note_missing(
    kind: str, name: str, says: str, pod: Obj, snapshot: Snapshot, needs: Needs
) -> None:
    others = getattr(snapshot, FIELDS[kind])
    if snapshot.is_partial and not others and not (says and says in scheduler_message(pod)):
        needs.doubts.append(NOT_IN_DUMP)
        return
    if kind == "DeviceClass":
        advice = " A device's driver brings its class when it is installed."
    else:
        others = [other for other in others if namespace_of(other) == namespace_of(pod)]
        advice = " The scheduler ignores the pod until you create it in the pod's namespace."
    meant = closest(name, map(name_of, others))
    hint = typo_hint("", meant) if meant else Hint(advice)
    needs.faults.append(Fault(f'the {kind} "{name}" does not exist.', says, hint))


def _add_requests(title: str, asked: Obj, attempt: SchedulingAttempt, needs: Needs) -> None:
    snapshot, constraints = attempt.snapshot, asked.get("constraints") or []
    unknown = {key for constraint in constraints for key in constraint}
    for request in asked.get("requests") or []:
        ways = {f"{request['name']}/{w['name']}": w for w in request.get("firstAvailable") or []}
        alternatives = []
        # Version v1beta1 has no `exactly`, and puts the same fields in the request itself.
        for name, way in (ways or {request["name"]: request.get("exactly") or request}).items():
            unknown |= {key for key, value in way.items() if value}
            class_name = way["deviceClassName"]
            if not (device_class := find(snapshot.deviceclasses, class_name)):
                says = f"request {name}: device class {class_name} does not exist"
                _note_missing("DeviceClass", class_name, says, attempt.pod, snapshot, needs)
                continue
            selectors = dig(device_class, "spec", "selectors", default=[])
            try:
                matching = snapshot.inventory.selected(selectors + (way.get("selectors") or []))
            except Unreadable as error:
                needs.doubts.append(f"a device selector that cannot be worked out here ({error})")
                continue
            unknown |= {key for device in matching for key in device.entry} - {"capacity"}
            covering = tuple(
                (index, one.get("matchAttribute", ""))
                for index, one in enumerate(constraints)
                if not one.get("requests") or {name, request["name"]} & set(one["requests"])
            )
            wanted = None if way.get("allocationMode") == "All" else way.get("count") or 1
            alternatives.append(Request(title, name, class_name, wanted, matching, covering))
        needs.requests.append(alternatives)
    if unknown - _MODELLED:
        needs.doubts.append(f"devices or claims with {listed(sorted(unknown - _MODELLED))}")

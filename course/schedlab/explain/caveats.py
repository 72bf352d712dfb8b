"""What may keep a pod off a node that the verdicts call fit."""

from collections.abc import Iterator

from schedlab.explain.admission.defaults import pod_affinity_terms, runtime_class_of
from schedlab.explain.attempt import SchedulingAttempt, absent_scheduler, scheduler_message
from schedlab.explain.claims import claims_of
from schedlab.explain.filtering import unmodelled
from schedlab.explain.plugins.dynamic_resources import doubts
from schedlab.explain.plugins.node_volume_limits import TOO_MANY
from schedlab.explain.plugins.volume_binding import NO_STORAGE, lacks_capacities, reports_capacity
from schedlab.explain.profiles import profile_doubts
from schedlab.explain.resource_claims import NOT_IN_DUMP
from schedlab.explain.unknown_fields import unknown_fields, unknown_values
from schedlab.rules.objects import (
    annotations_of,
    dig,
    is_pinned,
    namespace_of,
    node_of,
    scheduler_of,
    uid_of,
)
from schedlab.rules.requests import is_extended, requests_of
from schedlab.rules.snapshot import ATTACH_FIELDS, CAPACITY_FIELDS, DEVICE_FIELDS, find
from schedlab.rules.taints import untolerated
from schedlab.rules.volumes import MIGRATED, can_provision

_NO_LIMITS = "CSI volumes, of which a node can attach only so many"
_NO_CAPACITIES = "free storage that the dump does not describe"
# The kinds that a dump is asked for only because of a caveat.
FIELDS_FOR = {
    NOT_IN_DUMP: DEVICE_FIELDS,
    _NO_LIMITS: ATTACH_FIELDS,
    _NO_CAPACITIES: CAPACITY_FIELDS,
}


def is_checkable(attempt: SchedulingAttempt) -> bool:
    """Whether enough is known to try a fix."""
    return not unmodelled(attempt.pod) and not missing_from_dump(attempt) and not doubts(attempt)


def caveats(attempt: SchedulingAttempt) -> list[str]:
    """Return what the verdicts do not cover, as noun phrases to follow "the pod uses"."""
    claims = claims_of(attempt)
    scheduler = scheduler_of(attempt.pod)
    is_served = not node_of(attempt.pod) and not absent_scheduler(attempt.pod, attempt.snapshot)
    in_use = {
        f"the scheduler {scheduler}, whose rules may differ": is_served
        and not attempt.snapshot.runs_scheduler_of(attempt.pod),
        "volume claims without the scheduler": claims and is_pinned(attempt.pod),
        "volumes that a provisioner has yet to make": any(
            not claim.volume and not claim.fault and can_provision(claim.storage_class)
            for claim in claims
        ),
    } | _storage_caveats(attempt)
    found = [feature for feature, used in in_use.items() if used]
    known = unmodelled(attempt.pod) + missing_from_dump(attempt) + doubts(attempt) + found
    known += profile_doubts(attempt)
    return list(dict.fromkeys(known + unknowns(attempt)))


def _storage_caveats(attempt: SchedulingAttempt) -> dict[str, object]:
    pod, snapshot, claims = attempt.pod, attempt.snapshot, claims_of(attempt)
    ordered = [claim for claim in claims if claim.waits and can_provision(claim.storage_class)]
    is_csi = any(dig(claim.volume, "spec", "csi") for claim in claims)

    def may_be(phrase: str) -> bool:
        return phrase in scheduler_message(pod) or (bool(ordered) and not uid_of(pod))

    may_lack = may_be(NO_STORAGE) and not snapshot.csidrivers
    if any(reports_capacity(claim, snapshot) for claim in ordered):
        may_lack = lacks_capacities(attempt)
    return {
        _NO_LIMITS: snapshot.is_partial and not snapshot.csinodes and (is_csi or may_be(TOO_MANY)),
        _NO_CAPACITIES: snapshot.is_partial and may_lack,
        "volumes beside in-tree ones, which count towards a CSI driver's limit too": claims
        and any(MIGRATED in annotations_of(volume) for volume in snapshot.persistentvolumes),
    }


def unknowns(attempt: SchedulingAttempt) -> list[str]:
    """Return the caveats that may open a node as well as close one."""
    pod = attempt.pod
    served = {dig(one, "spec", "extendedResourceName") for one in attempt.snapshot.deviceclasses}
    by_class = [
        f"{name}, which a DeviceClass serves" for name in requests_of(pod) if name in served
    ]
    return [*unknown_fields(pod), *unknown_values(pod), *by_class, *_other_admission(attempt)]


def _other_admission(attempt: SchedulingAttempt) -> Iterator[str]:
    """Yield what another cluster's API server may do to a new pod, and ours does not."""
    pod, snapshot = attempt.pod, attempt.snapshot
    if uid_of(pod) or not snapshot.is_partial:
        return
    for resource in filter(is_extended, requests_of(pod)):
        taints = [t for t in attempt.taints if (t["key"], t["effect"]) == (resource, "NoSchedule")]
        if untolerated(pod, {"spec": {"taints": taints}}):
            yield (
                f"{resource}, for which most clouds add a toleration by the admission plugin "
                "ExtendedResourceToleration"
            )
    namespace = find(snapshot.namespaces, namespace_of(pod)) or {}
    for key, value in annotations_of(namespace).items():
        if value and key.endswith(("/node-selector", "/defaultTolerations")):
            yield f"a namespace with the annotation {key}, from which admission may add to the pod"


def missing_from_dump(attempt: SchedulingAttempt) -> list[str]:
    pod, snapshot = attempt.pod, attempt.snapshot
    if not snapshot.is_partial:
        return []
    runtime = dig(pod, "spec", "runtimeClassName") and not uid_of(pod)
    lacking = {
        "volumes that the dump does not describe": not all(c.is_known for c in claims_of(attempt)),
        "a RuntimeClass that the dump lacks": runtime and not runtime_class_of(pod, snapshot),
        "a namespaceSelector, with no Namespaces in the dump": not snapshot.namespaces
        and any(term.get("namespaceSelector") for term in pod_affinity_terms(pod)),
    }
    return [feature for feature, is_lacking in lacking.items() if is_lacking]

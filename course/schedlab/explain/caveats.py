"""What may keep a pod off a node that the verdicts call fit."""

from schedlab.explain.admission.defaults import pod_affinity_terms, runtime_class_of
from schedlab.explain.attempt import SchedulingAttempt, absent_scheduler
from schedlab.explain.claims import claims_of
from schedlab.explain.filtering import unmodelled
from schedlab.rules.objects import dig, is_pinned, node_of, scheduler_of, uid_of
from schedlab.rules.volumes import can_provision


def is_checkable(attempt: SchedulingAttempt) -> bool:
    """Whether enough is known to try a fix."""
    return not unmodelled(attempt.pod) and not missing_from_dump(attempt)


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
        "CSI volumes, of which a node can attach only so many": any(
            dig(claim.volume, "spec", "csi") for claim in claims
        ),
    }
    found = [feature for feature, used in in_use.items() if used]
    return unmodelled(attempt.pod) + missing_from_dump(attempt) + found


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

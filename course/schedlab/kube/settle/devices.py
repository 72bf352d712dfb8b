"""The steps that the resource claim controller has left."""

from collections.abc import Iterator

from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.rules.devices import claim_entries, claim_name, users_of
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_active,
    is_finished,
    is_terminating,
    name_of,
    namespace_of,
    node_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find

_PROTECTION = "resource.kubernetes.io/delete-protection"


def steps_of_devices(snapshot: Snapshot, dry_runs: DryRuns) -> Iterator[str]:
    living = {uid_of(pod) for pod in snapshot.pods if snapshot.resourceclaims and _may_run(pod)}
    for claim in snapshot.resourceclaims:
        users, owner = users_of(claim), controller_of(claim)
        pods = [user["uid"] for user in users if user["resource"] == "pods"]
        if is_terminating(claim):
            is_going = not users and _PROTECTION in dig(claim, "metadata", "finalizers", default=[])
        else:
            is_going = owner.get("kind") == "Pod" and owner["uid"] not in living
        if is_going or not living.issuperset(pods):
            yield f"the ResourceClaim {name_of(claim)} has not been freed"
    for pod in filter(is_active, snapshot.pods if snapshot.resourceclaimtemplates else []):
        for template in _unmade(pod, snapshot):
            # The controller goes through the entries in order, and stops at one that fails.
            if not template or dry_runs.refuses_resource_claim(pod, template["spec"]):
                break
            yield f"the pod {name_of(pod)} has no claim from the template {name_of(template)} yet"


def lacks_a_claim(pod: Obj, snapshot: Snapshot) -> bool:
    """Whether one of the pod's claims is missing or going. The scheduler then gives no verdict."""
    for name in (claim_name(entry, pod) for entry in claim_entries(pod)):
        claim = find(snapshot.resourceclaims, name or "", namespace_of(pod))
        if name != "" and (claim is None or is_terminating(claim)):
            return True
    return False


def _may_run(pod: Obj) -> bool:
    return not is_finished(pod) and (bool(node_of(pod)) or not is_terminating(pod))


def _unmade(pod: Obj, snapshot: Snapshot) -> Iterator[Obj | None]:
    """Yield the template of each claim that the pod lacks, or None if that is missing too."""
    namespace = namespace_of(pod)
    for entry in claim_entries(pod):
        name, template = claim_name(entry, pod), entry.get("resourceClaimTemplateName")
        if (
            template
            and name != ""
            and not (name and find(snapshot.resourceclaims, name, namespace))
        ):
            yield find(snapshot.resourceclaimtemplates, template, namespace)

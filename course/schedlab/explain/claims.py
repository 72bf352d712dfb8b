"""A pod's volume claims: which are bound, which wait for a node, and which are stuck."""

from dataclasses import dataclass, replace

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.volume_hints import why_unbound
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import (
    can_provision,
    claim_names,
    class_name,
    is_bound,
    is_default,
    matching_volumes,
    volume_name,
    waits_for_consumer,
)
from schedlab.wording import did_you_mean

UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
NO_VOLUMES = "node(s) didn't find available persistent volumes to bind"


@dataclass(frozen=True)
class Claim:
    name: str
    object: Obj
    storage_class: Obj | None = None
    # The one that it is bound to, or will be at once.
    volume: Obj | None = None
    # Whether the scheduler chooses its volume, along with the node.
    waits: bool = False
    # Why no node will do, starting in lower case, and the scheduler's words for that.
    fault: str = ""
    scheduler_says: str = ""
    # False where a dump lacks the claim, its class or its volume.
    is_known: bool = True


def claims_of(attempt: SchedulingAttempt) -> list[Claim]:
    return attempt.once("claims", lambda: _claims(attempt.pod, attempt.snapshot))


def new_claim(template: Obj, name: str, namespace: str) -> Obj:
    """The claim that a controller would make from a template."""
    metadata = dig(template, "metadata", default={}) | {"name": name, "namespace": namespace}
    return {"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"]}


def _claims(pod: Obj, snapshot: Snapshot) -> list[Claim]:
    templates = {
        f"{name_of(pod)}-{volume['name']}": template
        for volume in dig(pod, "spec", "volumes", default=[])
        if (template := dig(volume, "ephemeral", "volumeClaimTemplate"))
    }
    claims: list[Claim] = []
    for name in claim_names(pod):
        found = find(snapshot.persistentvolumeclaims, name, namespace_of(pod))
        if name in templates and not uid_of(pod):
            found = new_claim(templates[name], name, namespace_of(pod))
        if found is None:
            claims.append(_missing(name, pod, snapshot))
        else:
            taken = [claim.volume for claim in claims]
            claims.append(_claim(_with_default_class(found, snapshot), pod, snapshot, taken))
    return claims


def _with_default_class(claim: Obj, snapshot: Snapshot) -> Obj:
    if uid_of(claim) or class_name(claim) or claim["spec"].get("storageClassName") is not None:
        return claim
    defaults = filter(is_default, snapshot.storageclasses)
    # Of several, the newest counts. One that has no time yet is newer than all.
    newest = max(
        defaults, key=lambda c: dig(c, "metadata", "creationTimestamp", default="~"), default={}
    )
    return claim | {"spec": claim["spec"] | {"storageClassName": name_of(newest)}}


def _scheduler_said(words: str, pod: Obj) -> bool:
    return words in condition(pod, "PodScheduled").get("message", "")


def _missing(name: str, pod: Obj, snapshot: Snapshot) -> Claim:
    says = f'persistentvolumeclaim "{name}" not found'
    if snapshot.is_partial and not _scheduler_said(says, pod):
        return Claim(name, {}, is_known=False)
    claims = snapshot.persistentvolumeclaims
    hint = did_you_mean(name, (name_of(c) for c in claims if namespace_of(c) == namespace_of(pod)))
    if namesake := next((claim for claim in claims if name_of(claim) == name), None):
        hint = f" There is one in the namespace {namespace_of(namesake)}, out of the pod's reach."
    hint = hint or " Create it in the pod's namespace."
    fault = f'the claim "{name}" does not exist.{hint}'
    return Claim(name, {}, fault=fault, scheduler_says=says)


def _claim(found: Obj, pod: Obj, snapshot: Snapshot, taken: list[Obj | None]) -> Claim:
    name, wanted = name_of(found), volume_name(found)
    claim = Claim(name, found, find(snapshot.storageclasses, class_name(found)))
    says = f'persistentvolumeclaim "{name}"'
    gone = f"the claim {name} is bound to the volume {wanted}, which no longer exists."
    if dig(found, "status", "phase") == "Lost":
        says += f' bound to non-existent persistentvolume "{wanted}"'
        return replace(claim, fault=gone, scheduler_says=says)
    if is_terminating(found):
        fault = f"the claim {name} is being deleted. It goes once no placed pod uses it."
        return replace(claim, fault=fault, scheduler_says=f"{says} is being deleted")
    if is_bound(found):
        volume = find(snapshot.persistentvolumes, wanted)
        if volume or snapshot.is_partial:
            return replace(claim, volume=volume, is_known=volume is not None)
        return replace(claim, fault=gone, scheduler_says=f'persistentvolume "{wanted}" not found')
    if waits_for_consumer(claim.storage_class) and not wanted:
        has_volumes = snapshot.persistentvolumes or _scheduler_said(NO_VOLUMES, pod)
        is_known = has_volumes or not snapshot.is_partial or can_provision(claim.storage_class)
        return replace(claim, waits=True, is_known=bool(is_known))
    lacks_classes = snapshot.is_partial and class_name(found) and not snapshot.storageclasses
    if lacks_classes and not _scheduler_said(UNBOUND, pod):
        return replace(claim, is_known=False)
    if not uid_of(found):  # It is new, so the volume controller has yet to bind it.
        free = [
            v for v in snapshot.persistentvolumes if v not in taken and wanted in ("", name_of(v))
        ]
        if matching := matching_volumes(found, free):
            return replace(claim, volume=matching[0])
        if can_provision(claim.storage_class) and not wanted:
            return claim
    fault = f"the claim {name} is not bound to a volume. {why_unbound(found, snapshot)}"
    return replace(claim, fault=fault, scheduler_says=UNBOUND)

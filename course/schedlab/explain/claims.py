"""A pod's volume claims: which are bound, which wait for a node, and why the rest are stuck."""

from typing import NamedTuple

from schedlab.explain.attempt import SchedulingAttempt, scheduler_message
from schedlab.explain.phrases import expression_text, quantity
from schedlab.explain.verdict import Hint, typo_hint
from schedlab.rules.objects import Obj, created, dig, is_terminating, name_of, namespace_of, uid_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import (
    access_modes,
    can_provision,
    claim_names,
    class_name,
    is_bound,
    is_default,
    matching_volumes,
    mismatch,
    node_terms,
    reaches,
    size_of,
    volume_name,
    waits_for_consumer,
)
from schedlab.wording import closest, did_you_mean, listed, listed_nodes, some

UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
NO_VOLUMES = "node(s) didn't find available persistent volumes to bind"


class Claim(NamedTuple):
    name: str
    object: Obj
    storage_class: Obj | None = None
    # The volume that the claim is bound to, or will be at once.
    volume: Obj | None = None
    # Whether the scheduler chooses its volume, along with the node.
    waits: bool = False
    # Why no node will do, in one sentence that starts in lower case.
    fault: str = ""
    hint: Hint = Hint()
    scheduler_says: str = ""
    # False where a dump lacks the claim, its class or its volume.
    is_known: bool = True

    @property
    def fault_and_hint(self) -> str:
        return self.fault + self.hint.text


def claims_of(attempt: SchedulingAttempt) -> list[Claim]:
    return attempt.once("claims", lambda: _claims(attempt.pod, attempt.snapshot))


def new_claim(template: Obj, name: str, namespace: str) -> Obj:
    """Return the claim that a controller would make from a template."""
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
    newest = max(defaults, key=lambda one: created(one) or "~", default={})
    return claim | {"spec": claim["spec"] | {"storageClassName": name_of(newest)}}


def _missing(name: str, pod: Obj, snapshot: Snapshot) -> Claim:
    says = f'persistentvolumeclaim "{name}" not found'
    if snapshot.is_partial and says not in scheduler_message(pod):
        return Claim(name, {}, is_known=False)
    claims = snapshot.persistentvolumeclaims
    meant = closest(name, (name_of(c) for c in claims if namespace_of(c) == namespace_of(pod)))
    hint = typo_hint("", meant) if meant else Hint(" Create it in the pod's namespace.")
    if namesake := next((claim for claim in claims if name_of(claim) == name), None):
        where = namespace_of(namesake)
        hint = Hint(f" There is one in the namespace {where}, out of the pod's reach.")
    fault = f'the claim "{name}" does not exist.'
    return Claim(name, {}, fault=fault, hint=hint, scheduler_says=says)


def _claim(found: Obj, pod: Obj, snapshot: Snapshot, taken: list[Obj | None]) -> Claim:
    name, wanted = name_of(found), volume_name(found)
    claim = Claim(name, found, find(snapshot.storageclasses, class_name(found)))
    says = f'persistentvolumeclaim "{name}"'
    gone = f"the claim {name} is bound to the volume {wanted}, which no longer exists."
    if dig(found, "status", "phase") == "Lost":
        says += f' bound to non-existent persistentvolume "{wanted}"'
        return claim._replace(fault=gone, scheduler_says=says)
    if is_terminating(found):
        fault = f"the claim {name} is being deleted."
        hint = Hint(" It goes once no placed pod uses it.")
        return claim._replace(fault=fault, hint=hint, scheduler_says=f"{says} is being deleted")
    if is_bound(found):
        volume = find(snapshot.persistentvolumes, wanted)
        if volume or snapshot.is_partial:
            return claim._replace(volume=volume, is_known=volume is not None)
        return claim._replace(fault=gone, scheduler_says=f'persistentvolume "{wanted}" not found')
    if waits_for_consumer(claim.storage_class) and not wanted:
        has_volumes = snapshot.persistentvolumes or NO_VOLUMES in scheduler_message(pod)
        is_known = has_volumes or not snapshot.is_partial or can_provision(claim.storage_class)
        return claim._replace(waits=True, is_known=bool(is_known))
    lacks_classes = snapshot.is_partial and class_name(found) and not snapshot.storageclasses
    if lacks_classes and UNBOUND not in scheduler_message(pod):
        return claim._replace(is_known=False)
    if not uid_of(found):  # It is new, so the volume controller has yet to bind it.
        free = [
            v for v in snapshot.persistentvolumes if v not in taken and wanted in ("", name_of(v))
        ]
        if matching := matching_volumes(found, free):
            return claim._replace(volume=matching[0])
        if can_provision(claim.storage_class) and not wanted:
            return claim
    fault = f"the claim {name} is not bound to a volume."
    return claim._replace(fault=fault, hint=_why_unbound(found, snapshot), scheduler_says=UNBOUND)


def lacks_volume(claim: Claim, snapshot: Snapshot) -> bool:
    """Whether the claim is unbound, and the snapshot has no volume of its name or its class."""
    if claim.scheduler_says != UNBOUND:
        return False
    if wanted := volume_name(claim.object):
        return not find(snapshot.persistentvolumes, wanted)
    classes = map(class_name, snapshot.persistentvolumes)
    return not can_provision(claim.storage_class) and class_name(claim.object) not in classes


def _why_unbound(claim: Obj, snapshot: Snapshot) -> Hint:
    """Say why a claim that should have been bound at once has no volume."""
    volumes, wanted, name = snapshot.persistentvolumes, volume_name(claim), class_name(claim)
    storage_class = find(snapshot.storageclasses, name)
    if wanted:
        if volume := find(volumes, wanted):
            return Hint(f" {_unfit(volume, claim) or f'It is about to get the volume {wanted}.'}")
        text = f' It names the volume "{wanted}", and {_none(snapshot)} of that name.'
        return typo_hint(text, closest(wanted, map(name_of, volumes)))
    if matching := matching_volumes(claim, volumes):
        return Hint(f" It is about to get the volume {name_of(matching[0])}.")
    if storage_class and can_provision(storage_class):
        provisioner = storage_class["provisioner"]
        return Hint(f" It waits for {provisioner}, the provisioner of the StorageClass {name}.")
    if name and not storage_class and not any(class_name(volume) == name for volume in volumes):
        classes = {*map(name_of, snapshot.storageclasses), *map(class_name, volumes)}
        known = sorted(classes - {""})
        guess = did_you_mean(name, known) or (f" There are: {some(known, 5)}." if known else "")
        return Hint(
            f' It names the StorageClass "{name}", and {_none(snapshot)} of that name.{guess} '
            "A claim's class cannot change. If the name is wrong, make the claim anew.",
            closest(name, known) or "",
        )
    return Hint(f" {no_match(claim, snapshot)}")


def no_match(claim: Obj, snapshot: Snapshot) -> str:
    """Say what is wrong with the volume that comes closest to matching the claim."""
    name = class_name(claim)
    alike = [volume for volume in snapshot.persistentvolumes if class_name(volume) == name]
    if alike:
        nearest = min(alike, key=lambda v: (mismatch(v, claim) == "claimRef", -size_of(v)))
        return _unfit(nearest, claim)
    if name:
        return f"No provisioner makes volumes of the class {name}, and {_none(snapshot)} ready."
    return f"It names no StorageClass, so it needs a volume with no class, and {_none(snapshot)}."


def where_is(volumes: list[Obj], snapshot: Snapshot) -> str:
    """Return a sentence about the nodes that reach any of these volumes."""
    nodes = [name_of(node) for node in snapshot.nodes if any(reaches(node, v) for v in volumes)]
    terms = (node_terms(volumes[0]) or [{}])[0].get("matchExpressions") or []
    rule = listed(map(expression_text, terms))
    if not nodes:
        return f"The volume {name_of(volumes[0])} needs a node with {rule}, and there is none."
    if volumes[1:]:
        return f"Volumes that match can be reached only from {listed_nodes(nodes)}."
    return f"Only {listed_nodes(nodes)} can reach {name_of(volumes[0])}: it needs {rule}."


def _none(snapshot: Snapshot) -> str:
    return "the dump has none" if snapshot.is_partial else "there is none"


def _unfit(volume: Obj, claim: Obj) -> str:
    subject = f"The volume {name_of(volume)}"
    match field := mismatch(volume, claim):
        case "":
            return ""
        case "claimRef" if dig(volume, "status", "phase") == "Released":
            return f"{subject} is Released: it still belongs to a claim that was deleted."
        case "claimRef":
            return f"{subject} is taken by the claim {dig(volume, 'spec', 'claimRef', 'name')}."
        case "capacity":
            has, needs = (quantity("storage", size_of(obj)) for obj in (volume, claim))
            return f"{subject} holds {has}, and the claim asks for {needs}."
        case "accessModes":
            has, needs = (listed(access_modes(obj)) for obj in (volume, claim))
            return f"{subject} offers {has}, and the claim asks for {needs}."
        case "selector":
            return f"{subject} lacks the labels that the claim's selector asks for."
        case "deletionTimestamp":
            return f"{subject} is being deleted."
        case "phase":
            return f"{subject} is {volume['status']['phase']}, not Available."
    return f"{subject} has another {field} than the claim."

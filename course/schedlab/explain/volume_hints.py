"""Why a claim finds no volume, and where a volume can be reached."""

from schedlab.explain.phrases import expression_text, quantity
from schedlab.explain.verdict import Hint, typo_hint
from schedlab.rules.objects import Obj, dig, name_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import (
    access_modes,
    can_provision,
    class_name,
    matching_volumes,
    mismatch,
    node_terms,
    reaches,
    size_of,
    volume_name,
)
from schedlab.wording import closest, did_you_mean, listed, listed_nodes, some


def why_unbound(claim: Obj, snapshot: Snapshot) -> Hint:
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

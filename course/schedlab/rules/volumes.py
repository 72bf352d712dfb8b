"""Claims, and the volumes that can be bound to them."""

from collections.abc import Iterable

from schedlab.rules.objects import (
    Obj,
    annotations_of,
    dig,
    full_name,
    is_terminating,
    labels_of,
    name_of,
    uid_of,
)
from schedlab.rules.requests import amount
from schedlab.rules.selectors import selects, term_holds

NO_PROVISIONER = "kubernetes.io/no-provisioner"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
# The scheduler puts this on a claim to ask the provisioner for a volume on that node.
SELECTED_NODE = "volume.kubernetes.io/selected-node"
MIGRATED = "pv.kubernetes.io/migrated-to"
OLD_CLASS_KEY = "volume.beta.kubernetes.io/storage-class"


def named_claims(pod: Obj) -> list[str]:
    volumes = dig(pod, "spec", "volumes", default=[])
    return [name for one in volumes if (name := dig(one, "persistentVolumeClaim", "claimName"))]


def claim_names(pod: Obj) -> list[str]:
    """The claims that the pod names, and those made for its ephemeral volumes."""
    volumes = dig(pod, "spec", "volumes", default=[])
    made = [f"{name_of(pod)}-{volume['name']}" for volume in volumes if volume.get("ephemeral")]
    return list(dict.fromkeys(named_claims(pod) + made))


def class_name(claim_or_volume: Obj) -> str:
    named = dig(claim_or_volume, "spec", "storageClassName", default="")
    return str(annotations_of(claim_or_volume).get(OLD_CLASS_KEY, named))


def volume_name(claim: Obj) -> str:
    return str(dig(claim, "spec", "volumeName", default=""))


def is_bound(claim: Obj) -> bool:
    return bool(volume_name(claim)) and BIND_COMPLETED in annotations_of(claim)


def is_default(storage_class: Obj) -> bool:
    return annotations_of(storage_class).get(DEFAULT_CLASS) == "true"


def selected_node(claim: Obj) -> str:
    return annotations_of(claim).get(SELECTED_NODE, "")


def waits_for_consumer(storage_class: Obj | None) -> bool:
    return bool(dig(storage_class, "volumeBindingMode") == "WaitForFirstConsumer")


def can_provision(storage_class: Obj | None) -> bool:
    return dig(storage_class, "provisioner") not in (None, NO_PROVISIONER)


def access_modes(claim_or_volume: Obj) -> list[str]:
    return list(dig(claim_or_volume, "spec", "accessModes", default=[]))


def size_of(claim_or_volume: Obj) -> int:
    spec = claim_or_volume["spec"]
    sizes = spec.get("capacity") or dig(spec, "resources", "requests", default={})
    return amount("storage", sizes.get("storage", 0))


def node_terms(volume: Obj) -> list[Obj] | None:
    """The terms of the volume's node affinity, or None where every node can reach it."""
    required = dig(volume, "spec", "nodeAffinity", "required")
    return None if required is None else list(required.get("nodeSelectorTerms") or [])


def reaches(node: Obj, volume: Obj) -> bool:
    """Whether the node can reach the volume. Only labels count, so matchFields always holds."""
    terms = node_terms(volume)
    return terms is None or any(
        term_holds({"matchExpressions": term["matchExpressions"]}, node)
        if term.get("matchExpressions")
        else bool(term.get("matchFields"))
        for term in terms
    )


def is_reserved_for(volume: Obj, claim: Obj) -> bool:
    holder = dig(volume, "spec", "claimRef", default={})
    is_named = (holder.get("namespace"), holder.get("name")) == full_name(claim)
    return is_named and holder.get("uid", "") in ("", uid_of(claim))


def mismatch(volume: Obj, claim: Obj) -> str:
    """The first field by which the volume cannot serve the claim, or nothing."""
    is_reserved = is_reserved_for(volume, claim)

    def differs(field: str, default: str = "") -> bool:
        return bool((volume["spec"].get(field) or default) != (claim["spec"].get(field) or default))

    if dig(volume, "spec", "claimRef") and not is_reserved:
        return "claimRef"
    if size_of(volume) < size_of(claim):
        return "capacity"
    if differs("volumeMode", "Filesystem"):
        return "volumeMode"
    if differs("volumeAttributesClassName"):
        return "volumeAttributesClassName"
    if is_terminating(volume):
        return "deletionTimestamp"
    if is_reserved:
        return ""
    if class_name(volume) != class_name(claim):
        return "storageClassName"
    selector = dig(claim, "spec", "selector")
    if selector is not None and not selects(selector, labels_of(volume)):
        return "selector"
    if not set(access_modes(claim)) <= set(access_modes(volume)):
        return "accessModes"
    # A new volume is Pending for a moment.
    return "phase" if dig(volume, "status", "phase") in ("Released", "Failed") else ""


def matching_volumes(claim: Obj, volumes: Iterable[Obj]) -> list[Obj]:
    """Return the volumes that could serve the claim, smallest first, or the one kept for it."""
    matching = [volume for volume in volumes if not mismatch(volume, claim)]
    reserved = [volume for volume in matching if is_reserved_for(volume, claim)]
    return reserved[:1] or sorted(matching, key=size_of)

"""A kubelet starts no container until it can mount the pod's claims.

The scheduler sees to that, so this holds up only a pod that was placed without it.
"""

from schedlab.rules.objects import Obj, name_of, namespace_of
from schedlab.rules.snapshot import find
from schedlab.rules.volumes import claim_names, is_bound, reaches, volume_name


def mounted_claims(pod: Obj) -> list[str]:
    """Return the claims that the pod's containers use. A kubelet ignores other volumes."""
    spec = pod["spec"]
    if not claim_names(pod):
        return []
    used = {
        use["name"]
        for container in (*spec["containers"], *spec.get("initContainers", []))
        for use in (*container.get("volumeMounts", []), *container.get("volumeDevices", []))
    }
    volumes = [volume for volume in spec["volumes"] if volume["name"] in used]
    return claim_names(pod | {"spec": {"volumes": volumes}})


def mount_failure(pod: Obj, node: Obj, claims: list[Obj], volumes: list[Obj]) -> str:
    """Say, much as a kubelet does, why a claim cannot be mounted on the node, or return ""."""
    for name in mounted_claims(pod):
        claim = find(claims, name, namespace_of(pod))
        volume = find(volumes, volume_name(claim)) if claim and is_bound(claim) else None
        if volume is None:
            cause = "PVC is not bound" if claim else f'persistentvolumeclaims "{name}" not found'
            start = "Unable to attach or mount volumes: error processing PVC"
            return f"{start} {namespace_of(pod)}/{name}: {cause}"
        if not reaches(node, volume):
            return (
                f'MountVolume.NodeAffinity check failed for volume "{name_of(volume)}" : '
                "no matching NodeSelectorTerms"
            )
    return ""

"""Taints, and the tolerations that match them."""

from collections.abc import Iterable

from schedlab.rules.objects import Obj, dig

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
BLOCKING_EFFECTS = ("NoSchedule", "NoExecute")
# Kubernetes' own controllers set and lift the taints under this prefix.
AUTOMATIC_PREFIX = "node.kubernetes.io/"
CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def taints_of(node: Obj) -> list[Obj]:
    return list(dig(node, "spec", "taints", default=[]))


def tolerations_of(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "tolerations", default=[]))


def without_automatic(entries: list[Obj]) -> list[Obj]:
    """Leave out the taints, or the tolerations, that Kubernetes adds by itself."""
    return [entry for entry in entries if not entry.get("key", "").startswith(AUTOMATIC_PREFIX)]


def format_taint(taint: Obj) -> str:
    """The taint as kubectl writes it: `key=value:Effect`, or `key:Effect`."""
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


def tolerates(toleration: Obj, taint: Obj) -> bool:
    if toleration.get("effect") and toleration["effect"] != taint["effect"]:
        return False
    if toleration.get("key") and toleration["key"] != taint["key"]:
        return False
    if toleration.get("operator") == "Exists":
        return True
    return (toleration.get("value") or "") == (taint.get("value") or "")


def untolerated(pod: Obj, node: Obj, effects: Iterable[str] = BLOCKING_EFFECTS) -> list[Obj]:
    """The node's taints, among these effects, that no toleration of the pod matches."""
    tolerations = tolerations_of(pod)
    return [
        taint
        for taint in taints_of(node)
        if taint["effect"] in effects and not any(tolerates(t, taint) for t in tolerations)
    ]


def seconds_until_eviction(pod: Obj, node: Obj) -> int | None:
    """How long the node's NoExecute taints let the pod stay, in all. None means for ever."""
    limits = []
    for taint in taints_of(node):
        if taint["effect"] != "NoExecute":
            continue
        # Kubernetes uses the first toleration that matches, not the most generous.
        match = next((t for t in tolerations_of(pod) if tolerates(t, taint)), None)
        if match is None:
            return 0
        if match.get("tolerationSeconds") is not None:
            limits.append(max(0, int(match["tolerationSeconds"])))
    return min(limits, default=None)


def eviction_taint(pod: Obj, node: Obj) -> Obj:
    """The taint that sets `seconds_until_eviction`, which must not be None."""
    seconds = seconds_until_eviction(pod, node)
    return next(
        taint
        for taint in taints_of(node)
        if seconds_until_eviction(pod, {"spec": {"taints": [taint]}}) == seconds
    )

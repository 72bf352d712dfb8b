"""Whether an object of the scene has been left alone. What Kubernetes does to it does not count."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from schedlab.kube.reset.drift import content
from schedlab.rules.objects import Obj, annotations_of, dig, is_terminating, labels_of, uid_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.volumes import DEFAULT_CLASS
from schedlab.wording import listed
from schedlab_grader.exercises.intent import Item, differences, intent
from schedlab_grader.exercises.scoring import Scorecard


class _Kind(NamedTuple):
    noun: str
    field: str
    is_namespaced: bool = False


_KINDS = {
    "priorityclass": _Kind("PriorityClass", "priorityclasses"),
    "pdb": _Kind("budget", "poddisruptionbudgets", is_namespaced=True),
    "pv": _Kind("volume", "persistentvolumes"),
    "pvc": _Kind("claim", "persistentvolumeclaims", is_namespaced=True),
    "storageclass": _Kind("StorageClass", "storageclasses"),
    "limitrange": _Kind("LimitRange", "limitranges", is_namespaced=True),
    "resourcequota": _Kind("ResourceQuota", "resourcequotas", is_namespaced=True),
    "runtimeclass": _Kind("RuntimeClass", "runtimeclasses"),
}
_SHORT = {"PodDisruptionBudget": "pdb", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc"}
# The field by which each side of a binding names the other.
_BINDING = {"PersistentVolume": "claimRef", "PersistentVolumeClaim": "volumeName"}
_BOUND_BY_KUBERNETES = "pv.kubernetes.io/bound-by-controller"


def require_kept(
    card: Scorecard, reference: str, namespace: str, before: Snapshot, now: Snapshot
) -> None:
    word, _, name = reference.partition("/")
    if word not in _KINDS:
        raise ValueError(f"kept takes {listed(_KINDS, 'or')} with /NAME, not {reference}")
    kind = _KINDS[word]
    where = namespace if kind.is_namespaced else "default"
    had, has = (find(getattr(one, kind.field), name, where) for one in (before, now))
    if had is None:
        raise ValueError(f"the scene did not make {reference}")
    fate = _fate(had, has)
    card.require("kept", not fate, f"The {kind.noun} {name} should be left alone", fate)


def require_others_unchanged(
    card: Scorecard, free: Sequence[str], before: Snapshot, now: Snapshot
) -> None:
    had, has = intent(before), intent(now)
    faults = [
        f"{item} was {'changed' if item in had else 'added'}" if item in has else f"{item} is gone"
        for item in differences(had, has)
        if item.kind != "Node" and not _is_among(item, free)
    ]
    added = "Delete whatever you made only to try things out." if has.keys() - had.keys() else ""
    why = added if any(fault.endswith(" added") for fault in faults) else ""
    expected = "Nothing else should be added, changed or deleted"
    card.require("others-unchanged", not faults, expected, listed(faults[:4]), why)


def _is_among(item: Item, patterns: Sequence[str]) -> bool:
    word = _SHORT.get(item.kind, item.kind.lower())
    return any(fnmatchcase(f"{word}/{item.name}", pattern) for pattern in patterns)


def _fate(had: Obj, has: Obj | None) -> str:
    # A claim or volume that is in use outlasts its deletion.
    if has is None or (is_terminating(has) and not is_terminating(had)):
        return "it was deleted"
    if uid_of(has) != uid_of(had):
        return "it was deleted and made again"
    return "" if _form(had) == _form(_without_new_binding(has, had)) else "it was changed"


def _form(obj: Obj) -> object:
    if obj["kind"] in ("PriorityClass", "PodDisruptionBudget"):
        # The generation tells of a spec that was edited and then put back.
        return dig(obj, "metadata", "generation"), obj.get("globalDefault")
    # Claims select volumes by label, and the scheduler reads a volume's zone from one.
    labels = labels_of(obj) if obj["kind"] == "PersistentVolume" else {}
    return content(obj), labels, annotations_of(obj).get(DEFAULT_CLASS)


def _without_new_binding(has: Obj, had: Obj) -> Obj:
    field = _BINDING.get(has["kind"])
    if field is None or field not in has["spec"]:
        return has
    spec = dict(has["spec"])
    if field not in had["spec"] and _BOUND_BY_KUBERNETES in annotations_of(has):
        del spec[field]
    elif field == "claimRef" and _completes(spec[field], had["spec"].get(field)):
        spec[field] = had["spec"][field]
    return has | {"spec": spec}


def _completes(reference: Obj, reserved: Obj | None) -> bool:
    """Kubernetes adds the claim's uid to a volume that was reserved for it by name."""
    if not reserved or "uid" in reserved:
        return False
    return all(reference.get(key) == reserved.get(key) for key in ("namespace", "name"))

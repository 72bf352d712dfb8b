"""Expectations about a PersistentVolumeClaim."""

from typing import Self

from schedlab.rules import volumes
from schedlab.rules.objects import Obj, dig, is_terminating, name_of, phase_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.wording import listed
from schedlab_grader.exercises.expect.what_if import Texts
from schedlab_grader.exercises.scoring import Scorecard, as_list

_FEW_VOLUMES = 8


class ClaimExpectation:
    """Expectations about one claim, which is in `object`."""

    def __init__(self, card: Scorecard, claim: Obj, now: Snapshot) -> None:
        self._card, self._now = card, now
        self.object = claim

    def bound(self, *, to: Texts = ()) -> Self:
        """Expect the claim to be Bound; with `to`, to one of those volumes."""
        claim, wanted = self.object, as_list(to)
        expected = f"The claim {name_of(claim)} should be Bound"
        expected += f" to {listed(wanted, 'or')}" if wanted else ""
        state = "Terminating" if is_terminating(claim) else phase_of(claim)
        why = self._why_pending() if state == "Pending" else ""
        self._card.require("bound", state == "Bound", expected, f"it is {state}", why)
        volume = volumes.volume_name(claim)
        is_right = not wanted or volume in wanted
        self._card.require("bound", is_right, expected, f"it is Bound to {volume}")
        return self

    def _why_pending(self) -> str:
        claim, named = self.object, volumes.volume_name(self.object)
        candidates = [v for v in self._now.persistentvolumes if named in ("", name_of(v))]
        if not candidates:
            return f"There is no volume called {named}." if named else "There is no volume."
        storage_class = find(self._now.storageclasses, volumes.class_name(claim))
        lines = [
            f"{name_of(volume)} {_objection(volume, claim)}."
            for volume in candidates
            if volumes.mismatch(volume, claim)
        ][:_FEW_VOLUMES]
        matching = list(map(name_of, volumes.matching_volumes(claim, candidates)))
        if matching and volumes.waits_for_consumer(storage_class):
            lines.append(
                f"It could take {listed(matching[:_FEW_VOLUMES], 'or')}, but only together with "
                "a pod that fits a node there."
            )
        return "\n".join(lines)


def _class_text(claim_or_volume: Obj) -> str:
    name = volumes.class_name(claim_or_volume)
    return f"the class {name}" if name else "no class"


def _objection(volume: Obj, claim: Obj) -> str:
    field = volumes.mismatch(volume, claim)
    if field == "claimRef":
        holder = dig(volume, "spec", "claimRef", "name")
        if phase_of(volume) == "Released":
            return f"is Released: it is still kept for a deleted claim called {holder}"
        return f"is kept for the claim {holder}"
    if field == "capacity":
        asked = dig(claim, "spec", "resources", "requests", "storage")
        return f"holds {volume['spec']['capacity']['storage']}, and the claim asks for {asked}"
    if field == "storageClassName":
        return f"has {_class_text(volume)}, and the claim asks for {_class_text(claim)}"
    if field == "accessModes":
        has, asked = (listed(volumes.access_modes(one)) for one in (volume, claim))
        return f"offers {has}, and the claim asks for {asked}"
    if field == "selector":
        return "lacks the labels that the claim selects"
    if field in ("deletionTimestamp", "phase"):
        return "is not Available"
    return f"has another {field} than the claim"

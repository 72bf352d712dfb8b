"""Older volumes give their zone in a label, in place of node affinity."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.claims import claims_of
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, labels_of, name_of
from schedlab.rules.volumes import named_claims
from schedlab.wording import listed

PLUGIN = "VolumeZone"
# Each label, with the one that a node may have in its place.
_KEYS = {
    f"{prefix}.kubernetes.io/{place}": f"topology.kubernetes.io/{place}"
    for prefix in ("failure-domain.beta", "topology")
    for place in ("zone", "region")
}


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    rules = [
        (claim.name, name_of(claim.volume), key, value.split("__"))
        for claim in claims_of(attempt)
        if claim.volume and claim.name in named_claims(attempt.pod)
        for key, value in labels_of(claim.volume).items()
        if key in _KEYS and all(value.split("__"))
    ]
    if not rules:
        return lambda node: iter([])

    def judge(node: Obj) -> Iterator[Reason]:
        labels = labels_of(node)
        # A node that names no place at all is taken to be everywhere.
        for claim, volume, key, places in rules if labels.keys() & _KEYS.keys() else ():
            place = labels.get(key, labels.get(_KEYS[key]))
            if place not in places:
                has = f"Has no label {key}" if place is None else f"Is in {key}={place}"
                message = (
                    f"{has}, but the volume {volume} of the claim {claim} is in {listed(places)}."
                )
                yield Reason(PLUGIN, message, "node(s) had no available volume zone", is_final=True)

    return judge

"""A ReadWriteOncePod claim serves one pod at a time, in the whole cluster."""

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.claims import claims_of
from schedlab.explain.phrases import who
from schedlab.explain.verdict import Reason
from schedlab.rules.volumes import access_modes, named_claims

PLUGIN = "VolumeRestrictions"
_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    messages = dict.fromkeys(
        f"Is ruled out: the claim {claim.name} is ReadWriteOncePod, and {who(user)} uses it."
        for claim in claims_of(attempt)
        if "ReadWriteOncePod" in access_modes(claim.object)
        and claim.name in named_claims(attempt.pod)
        for user, _ in attempt.users_of(claim.name)
    )
    reasons = [Reason(PLUGIN, message, _IN_USE) for message in messages]
    return lambda node: iter(reasons)

"""Whether a ResourceQuota's status is behind. The API server admits by the status alone."""

import time
from collections import Counter
from contextlib import suppress

from schedlab.api import Api, Refused, paths
from schedlab.explain.admission.refusals import covers
from schedlab.rules.objects import Obj, dig, is_finished, namespace_of, version_of
from schedlab.rules.requests import amount, limits_of, requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import size_of

_PATIENCE_SECONDS = 1
_NO_SUCH_RESOURCE = "count/recounts.schedlab"


class Recounts:
    """Has the controller count a quota again, once it has stayed stale for a while.

    A creation that fails is charged all the same, until the next count, up to five minutes later.
    Counting more often is no cure: a count between a pod's charge and its arrival forgets the
    charge, and the quota lets one pod too many in.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._stale_since: dict[object, float] = {}

    def are_due(self, snapshot: Snapshot) -> bool:
        stale = [quota for quota in snapshot.resourcequotas if quota_is_stale(quota, snapshot)]
        for quota in stale:
            since = self._stale_since.setdefault(version_of(quota), time.monotonic())
            if time.monotonic() - since > _PATIENCE_SECONDS:
                self._ask(quota)
        return bool(stale)

    def _ask(self, quota: Obj) -> None:
        """Force a recount by adding and removing a limit. The controller heeds nothing else."""
        with suppress(Refused):  # It has gone, or a policy forbids this.
            for limit in ("1", None):
                patch = {"spec": {"hard": {_NO_SUCH_RESOURCE: limit}}}
                self._api.patch(paths.of(quota), patch, fieldManager="schedlab")


def quota_is_stale(quota: Obj, snapshot: Snapshot) -> bool:
    """Whether the quota's status has old limits, or still charges for an object that has gone."""
    if dig(quota, "status", "hard", default={}) != dig(quota, "spec", "hard", default={}):
        return True
    usage = _usage(quota, snapshot)
    return any(
        amount(name.rpartition(".")[2], charged) > usage[name]
        for name, charged in dig(quota, "status", "used", default={}).items()
        if name in usage or name in ("cpu", "memory") or name.startswith(("requests.", "limits."))
    )


def _usage(quota: Obj, snapshot: Snapshot) -> Counter[str]:
    def near(objects: list[Obj]) -> list[Obj]:
        return [obj for obj in objects if namespace_of(obj) == namespace_of(quota)]

    pods = [pod for pod in near(snapshot.pods) if covers(quota, pod, snapshot)]
    claims = near(snapshot.persistentvolumeclaims)
    usage = Counter(pods=0, persistentvolumeclaims=len(claims))
    usage.update({"count/pods": len(pods), "requests.storage": sum(map(size_of, claims))})
    for pod in pods:
        if not is_finished(pod):
            requests, limits = requests_of(pod), limits_of(pod)
            usage.update(requests)
            usage.update({f"requests.{name}": value for name, value in requests.items()})
            usage.update({f"limits.{name}": value for name, value in limits.items()})
    return usage

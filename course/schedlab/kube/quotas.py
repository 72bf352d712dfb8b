"""Whether a ResourceQuota's status is behind. The API server admits by the status alone."""

from collections import Counter

from schedlab.explain.admission.quotas import covers
from schedlab.rules.objects import Obj, dig, is_finished, namespace_of
from schedlab.rules.requests import amount, limits_of, requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import size_of


def quota_is_stale(quota: Obj, snapshot: Snapshot) -> bool:
    """It has old limits, or still charges for what has gone. A new object is charged at once."""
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

"""Whether a ResourceQuota's status is behind. The API server admits by the status alone."""

from collections import Counter

from schedlab.rules.objects import Obj, dig, is_finished, namespace_of
from schedlab.rules.requests import amount, requests_of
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

    pods = [pod for pod in near(snapshot.pods) if _is_in_scope(pod, quota)]
    claims = near(snapshot.persistentvolumeclaims)
    usage = Counter(pods=0, persistentvolumeclaims=len(claims))
    usage.update({"count/pods": len(pods), "requests.storage": sum(map(size_of, claims))})
    for pod in pods:
        if not is_finished(pod):
            requests, limits = requests_of(pod), requests_of(_at_its_limits(pod))
            usage.update(requests)
            usage.update({f"requests.{name}": value for name, value in requests.items()})
            usage.update({f"limits.{name}": value for name, value in limits.items()})
    return usage


def _at_its_limits(pod: Obj) -> Obj:
    def raised(part: Obj) -> Obj:
        return part | {"resources": {"requests": dig(part, "resources", "limits", default={})}}

    spec = raised(pod["spec"])
    for field in ("containers", "initContainers"):
        spec[field] = list(map(raised, spec.get(field, [])))
    return {"spec": spec}


def _is_in_scope(pod: Obj, quota: Obj) -> bool:
    """A scope that is not known here takes in every pod, so that nobody waits in vain."""
    is_best_effort = dig(pod, "status", "qosClass") == "BestEffort"
    has_deadline = "activeDeadlineSeconds" in pod["spec"]
    priority_class = pod["spec"].get("priorityClassName")
    holds = {
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "Terminating": has_deadline,
        "NotTerminating": not has_deadline,
        "PriorityClass": bool(priority_class),
    }

    def matches(rule: Obj) -> bool:
        if rule["scopeName"] != "PriorityClass" or rule["operator"] == "Exists":
            return bool(holds.get(rule["scopeName"], True))
        if rule["operator"] == "DoesNotExist":
            return not priority_class
        return bool((priority_class in rule["values"]) == (rule["operator"] == "In"))

    rules = dig(quota, "spec", "scopeSelector", "matchExpressions", default=[])
    scopes = dig(quota, "spec", "scopes", default=[])
    return all(map(matches, rules)) and all(holds.get(scope, True) for scope in scopes)

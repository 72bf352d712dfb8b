"""What a ResourceQuota counts of a pod."""

from collections.abc import Iterable, Iterator

from schedlab.explain.admission.defaults import pod_affinity_terms
from schedlab.explain.attempt import priority_class_of
from schedlab.explain.phrases import quantity
from schedlab.rules.objects import Obj, dig, is_finished, name_of, namespace_of
from schedlab.rules.requests import (
    amount,
    container_limits,
    container_requests,
    containers_of,
    limits_of,
    requests_of,
)
from schedlab.rules.selectors import expression_holds
from schedlab.rules.snapshot import Snapshot

_COMPUTE = ("cpu", "memory")
_SHORT_KEYS = (*_COMPUTE, "ephemeral-storage", "pods", "count/pods")


def counts_pods(key: str) -> bool:
    """Whether this key of a quota is about pods, and not about claims or other objects."""
    prefixes = ("requests.", "limits.", "hugepages-")
    return key in _SHORT_KEYS or (key.startswith(prefixes) and key != "requests.storage")


def quotas_for(pod: Obj, snapshot: Snapshot) -> list[Obj]:
    near = (quota for quota in snapshot.resourcequotas if namespace_of(quota) == namespace_of(pod))
    return [quota for quota in near if covers(quota, pod, snapshot)]


def quota_refusals(pod: Obj, snapshot: Snapshot, others: Iterable[Obj]) -> Iterator[str]:
    quotas = quotas_for(pod, snapshot)
    near = [
        other for other in (others if quotas else ()) if namespace_of(other) == namespace_of(pod)
    ]
    for quota in quotas:
        source = f"The ResourceQuota {name_of(quota)}"
        covered = [other for other in near if covers(quota, other, snapshot)]
        hard = {k: v for k, v in dig(quota, "spec", "hard", default={}).items() if counts_pods(k)}
        for key in hard:
            if container := _container_without(pod, key):
                yield f"{source} counts {key}, and the container {container} does not set it."
        for key, most in hard.items():
            resource, needed = _resource(key), _share(pod, key)
            used = sum(_share(other, key) for other in covered)
            if needed and used + needed > amount(resource, most):
                yield (
                    f"{source} allows {most} {key}. With {quantity(resource, used)} in use, "
                    f"there is no room for {quantity(resource, needed)} more."
                )


def _resource(key: str) -> str:
    return key.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")


def _share(pod: Obj, key: str) -> int:
    if is_finished(pod) and key != "count/pods":
        return 0
    return (limits_of if key.startswith("limits.") else requests_of)(pod)[_resource(key)]


def _container_without(pod: Obj, key: str) -> str:
    """Name the first container that omits the cpu or memory value that the quota counts."""
    if _resource(key) not in _COMPUTE or container_requests(pod["spec"]):
        return ""
    stated = container_limits if key.startswith("limits.") else container_requests
    return next((c["name"] for c in containers_of(pod) if _resource(key) not in stated(c)), "")


def covers(quota: Obj, pod: Obj, snapshot: Snapshot) -> bool:
    scopes = [{"scopeName": name} for name in dig(quota, "spec", "scopes", default=[])]
    scopes += dig(quota, "spec", "scopeSelector", "matchExpressions", default=[])
    return all(_is_in_scope(scope, pod, snapshot) for scope in scopes)


def _is_in_scope(scope: Obj, pod: Obj, snapshot: Snapshot) -> bool:
    name = str(scope["scopeName"])
    if name == "PriorityClass":
        value = dig(pod, "spec", "priorityClassName") or name_of(priority_class_of(pod, snapshot))
        expression = {"operator": "Exists"} | scope | {"key": name}
        return expression_holds(expression, {name: value} if value else {})
    if name in ("Terminating", "NotTerminating"):
        return (dig(pod, "spec", "activeDeadlineSeconds") is None) == (name == "NotTerminating")
    if name in ("BestEffort", "NotBestEffort"):
        parts = [
            container_requests(p) + container_limits(p) for p in (pod["spec"], *containers_of(pod))
        ]
        return any(part[each] for part in parts for each in _COMPUTE) == (name == "NotBestEffort")
    return name == "CrossNamespacePodAffinity" and any(
        term.get("namespaces") or term.get("namespaceSelector") is not None
        for term in pod_affinity_terms(pod)
    )

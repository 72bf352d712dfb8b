"""Why the API server would refuse a pod: a missing class, a LimitRange or a quota."""

from collections import Counter
from collections.abc import Iterable, Iterator

from schedlab.explain.admission.defaults import (
    admitted,
    limits_for,
    pod_affinity_terms,
    runtime_class_of,
)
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
from schedlab.wording import did_you_mean, with_article

_COMPUTE = ("cpu", "memory")
_SHORT_KEYS = (*_COMPUTE, "ephemeral-storage", "pods", "count/pods")


def refusal(pod: Obj, snapshot: Snapshot, others: Iterable[Obj] | None = None) -> str:
    """Say why the API server would refuse the pod, or return "".

    Quotas count `others`, which are by default the snapshot's pods.
    """
    stored = admitted(pod, snapshot)
    found = (
        *_class_refusals(pod, snapshot),
        *_runtime_conflicts(pod, snapshot),
        *_limit_refusals(stored, snapshot),
        *quota_refusals(stored, snapshot, snapshot.pods if others is None else others),
    )
    return next(iter(found), "")


def unknown_classes(pod: Obj, snapshot: Snapshot) -> Iterator[tuple[str, str, list[str]]]:
    """Yield (kind, the pod's field, the names that exist) for each class that does not exist."""
    for kind, field, classes in (
        ("PriorityClass", "priorityClassName", snapshot.priorityclasses),
        ("RuntimeClass", "runtimeClassName", snapshot.runtimeclasses),
    ):
        wanted, names = dig(pod, "spec", field), list(map(name_of, classes))
        if wanted and wanted not in names and (names or not snapshot.is_partial):
            yield kind, field, names


def _class_refusals(pod: Obj, snapshot: Snapshot) -> Iterator[str]:
    for kind, field, names in unknown_classes(pod, snapshot):
        wanted = pod["spec"][field]
        advice = did_you_mean(wanted, names) or f" Create it, or remove {field}."
        yield f'There is no {kind} "{wanted}", so the API server refuses each pod.{advice}'


def _runtime_conflicts(pod: Obj, snapshot: Snapshot) -> Iterator[str]:
    runtime_class = runtime_class_of(pod, snapshot)
    own = dig(pod, "spec", "nodeSelector", default={})
    for key, value in dig(runtime_class, "scheduling", "nodeSelector", default={}).items():
        if own.get(key, value) != value:
            yield (
                f"The RuntimeClass {name_of(runtime_class)} selects {key}={value}, "
                f"and the pod's nodeSelector says {key}={own[key]}."
            )


def _limit_refusals(pod: Obj, snapshot: Snapshot) -> Iterator[str]:
    for limit_range, bounds in limits_for(pod, snapshot):
        source = f"The LimitRange {name_of(limit_range)}"
        if bounds.get("type") == "Pod":
            bare = pod | {"spec": pod["spec"] | {"overhead": None}}
            faults = _out_of_bounds(bounds, requests_of(bare), limits_of(bare))
            yield from (f"{source} {rule}, and the pod has {has}." for rule, has in faults)
        for container in containers_of(pod) if bounds.get("type") == "Container" else ():
            requests, limits = container_requests(container), container_limits(container)
            subject = f"the container {container['name']}"
            for name in (name for name in limits if requests[name] > limits[name]):
                yield (
                    f"{source} gives {subject} {with_article(name)} limit of "
                    f"{quantity(name, limits[name])}, "
                    f"below its request of {quantity(name, requests[name])}. Set a limit too."
                )
            faults = _out_of_bounds(bounds, requests, limits)
            yield from (f"{source} {rule}, and {subject} has {has}." for rule, has in faults)


def _out_of_bounds(
    bounds: Obj, requests: Counter[str], limits: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Yield each broken rule of a LimitRange entry, with the value that breaks it."""

    def has(kind: str, amounts: Counter[str], name: str) -> str:
        return f"a {kind} of {quantity(name, amounts[name])}" if name in amounts else f"no {kind}"

    for name, least in (bounds.get("min") or {}).items():
        if name not in requests or requests[name] < amount(name, least):
            yield f"wants at least {least} {name}", has("request", requests, name)
    for name, most in (bounds.get("max") or {}).items():
        if name not in limits or limits[name] > amount(name, most):
            yield f"allows at most {most} {name}", has("limit", limits, name)
        elif requests[name] > amount(name, most):
            yield f"allows at most {most} {name}", has("request", requests, name)
    for name, ratio in (bounds.get("maxLimitRequestRatio") or {}).items():
        # Counted as cpu, a ratio comes in thousandths.
        if not 0 < 1000 * limits[name] <= amount("cpu", ratio) * requests[name]:
            both = f"{has('request', requests, name)} and {has('limit', limits, name)}"
            yield f"allows {with_article(name)} limit of at most {ratio} times the request", both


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

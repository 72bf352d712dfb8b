"""Why the API server would refuse a pod: a missing class, a LimitRange or a quota."""

from collections import Counter
from collections.abc import Iterable, Iterator

from schedlab.explain.admission.defaults import admitted, limits_for, runtime_class_of
from schedlab.explain.admission.quotas import quota_refusals
from schedlab.explain.phrases import quantity
from schedlab.rules.objects import Obj, dig, name_of
from schedlab.rules.requests import (
    amount,
    container_limits,
    container_requests,
    containers_of,
    limits_of,
    requests_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import did_you_mean


def refusal(pod: Obj, snapshot: Snapshot, others: Iterable[Obj] | None = None) -> str:
    """Say why the API server would refuse the pod, or return "".

    Quotas count `others`, which are by default the snapshot's pods.
    """
    stored = admitted(pod, snapshot)
    found = (
        *missing_classes(pod, snapshot),
        *_runtime_conflicts(pod, snapshot),
        *_limit_refusals(stored, snapshot),
        *quota_refusals(stored, snapshot, snapshot.pods if others is None else others),
    )
    return next(iter(found), "")


def missing_classes(pod: Obj, snapshot: Snapshot) -> Iterator[str]:
    for kind, field, classes in (
        ("PriorityClass", "priorityClassName", snapshot.priorityclasses),
        ("RuntimeClass", "runtimeClassName", snapshot.runtimeclasses),
    ):
        wanted, names = dig(pod, "spec", field), list(map(name_of, classes))
        if wanted and wanted not in names and (names or not snapshot.is_partial):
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
                    f"{source} gives {subject} a {name} limit of {quantity(name, limits[name])}, "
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
            yield f"allows a {name} limit of at most {ratio} times the request", both

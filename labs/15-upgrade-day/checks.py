"""What the checks of this lab ask about drains and budgets."""

from schedlab.rules.objects import Obj, dig, labels_of, name_of, namespace_of, node_of
from schedlab.rules.selectors import selector_fault, selects
from schedlab.rules.snapshot import Snapshot, find
from schedlab_grader import Expect

FATES = {
    "eviction": "evicted",
    "taint": "removed by a taint",
    "preemption": "preempted",
    "deletion": "deleted",
}
LIMITS = ("minAvailable", "maxUnavailable")


def tenants(moment: Snapshot, node: str) -> list[str]:
    """Return the pods on a node that a drain would not skip."""
    return sorted(
        name_of(pod)
        for pod in moment.pods_on(node)
        if not any(
            owner["kind"] in ("DaemonSet", "Node")
            for owner in dig(pod, "metadata", "ownerReferences", default=[])
        )
    )


def expect_drained(expect: Expect, node: str) -> None:
    left = tenants(expect.now, node)
    expect.that(not left, f"{node} should be drained", f"it still has {', '.join(left)}")


def expect_left_only_by(expect: Expect, way: str, *apps: str) -> None:
    # A pod that never had a node was serving nobody.
    others = [
        f"{name_of(pod)} was {FATES[cause]}"
        for pod, cause in expect.departures()
        if cause != way and labels_of(pod).get("app") in apps and node_of(pod)
    ]
    why = "A drain evicts. A delete, a rollout, a scale-down or a taint does not."
    expect.that(
        not others,
        f"The apps' pods should leave only by {way}",
        others[0] if others else "",
        why if way == "eviction" else "",
        final=True,
    )


def budget_named(expect: Expect, moment: Snapshot, name: str) -> Obj:
    """Return the budget's spec."""
    found = find(moment.poddisruptionbudgets, name) or {}
    expect.that(found, f"There should be a budget called {name}", "it has been deleted")
    return dict(found["spec"])


def limit_text(spec: Obj) -> str:
    return next((f"{key}: {spec[key]}" for key in LIMITS if key in spec), "no limit")


def expect_same_rule(expect: Expect, name: str, spec: Obj, selector: Obj) -> None:
    """Expect the budget to have the scene's limit, and to cover what `selector` picks."""
    had, has = limit_text(budget_named(expect, expect.before, name)), limit_text(spec)
    expect.that(has == had, f"The budget {name} should keep {had}", f"it has {has}")
    fault = selector_fault(spec.get("selector"), selector, "cover")
    expect.that(not fault, f"The budget {name} should cover the pods that the task says", fault)


def budget_fault(now: Snapshot, app: str, floor: int) -> str:
    """Say why the app does not have one budget that keeps `floor` pods and lets a drain through."""
    pods = now.pods_of(find(now.deployments, app) or {})
    covering = [
        one
        for one in now.poddisruptionbudgets
        if namespace_of(one) == "default"
        and any(selects(one["spec"].get("selector"), labels_of(pod)) for pod in pods)
    ]
    if len(covering) != 1:
        return f"it has {' and '.join(map(name_of, covering)) or 'none'}"
    spec, status = covering[0]["spec"], covering[0]["status"]
    needs, total = status["desiredHealthy"], status["expectedPods"]
    if fault := selector_fault(spec["selector"], {"matchLabels": {"app": app}}, "cover"):
        return f"the selector is wrong: {fault}"
    if needs < floor:
        return f"the budget asks for {needs}"
    if needs >= total:
        return f"the budget needs {needs} out of {total}"
    is_broken = "readinessGates" in pods[0]["spec"]
    if is_broken and spec.get("unhealthyPodEvictionPolicy") != "AlwaysAllow":
        return "the budget holds the pods that are not Ready"
    return ""

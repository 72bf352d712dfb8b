"""What a pod's scheduler profile does otherwise than the default one."""

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.scores import MEANINGS
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, condition, controller_of, dig, scheduler_of, uid_of
from schedlab.rules.profiles import arguments, uses
from schedlab.wording import listed


def is_heeded(reason: Reason, profile: Obj) -> bool:
    fit = arguments(profile, "NodeResourcesFit") if reason.plugin == "NodeResourcesFit" else {}
    group, slash, _ = reason.key.partition("/")
    is_ignored = reason.key in dig(fit, "ignoredResources", default=[])
    is_ignored |= group in dig(fit, "ignoredResourceGroups", default=[])
    return uses(profile, "filter", reason.plugin) and not (slash and is_ignored)


def spread_constraints(attempt: SchedulingAttempt) -> list[Obj]:
    """Return the pod's hard constraints, or else those that its profile gives to replicas."""
    constraints = dig(attempt.pod, "spec", "topologySpreadConstraints")
    if not constraints and _default_spread(attempt) and (selector := _owners_selector(attempt)):
        constraints = [one | {"labelSelector": selector} for one in _default_spread(attempt)]
    return [one for one in constraints or [] if one.get("whenUnsatisfiable") != "ScheduleAnyway"]


def _default_spread(attempt: SchedulingAttempt) -> list[Obj]:
    given = arguments(attempt.profile, "PodTopologySpread").get("defaultConstraints") or []
    return [one for one in given if one.get("whenUnsatisfiable") == "DoNotSchedule"]


def _owners_selector(attempt: SchedulingAttempt) -> Obj | None:
    owner, snapshot = controller_of(attempt.pod).get("uid"), attempt.snapshot
    owners = (*snapshot.replicasets, *snapshot.statefulsets)
    return next((one["spec"]["selector"] for one in owners if uid_of(one) == owner), None)


def profile_doubts(attempt: SchedulingAttempt) -> list[str]:
    """Return what the profile may have against every node, in words to follow "the pod uses"."""
    pod, verdict = attempt.pod, condition(attempt.pod, "PodScheduled")
    name = f"the profile {scheduler_of(pod)}"
    # A plugin fails on each pod if an earlier step of its own is off. A binding is tried again.
    is_failing = verdict.get("reason") == "SchedulerError" and "Bind" not in verdict["message"]
    if attempt.profile and is_failing:
        return [f"{name}, in which a plugin fails. Its preFilter or preScore may be disabled"]
    has_own = dig(pod, "spec", "topologySpreadConstraints")
    if _default_spread(attempt) and not has_own and not _owners_selector(attempt):
        return [f"{name}, whose default spread holds for replicas and for the pods of a Service"]
    return []


def profile_notes(attempt: SchedulingAttempt) -> list[str]:
    """Say how the profile is set up now. The pod may have been placed before an edit."""
    if not (profile := attempt.profile):
        return []
    strategy = dig(arguments(profile, "NodeResourcesFit"), "scoringStrategy", default={})
    counts = (
        listed(one.get("name", "") for one in strategy.get("resources", [])) or "cpu and memory"
    )
    weights = {
        one["name"]: one.get("weight") or 1
        for point in ("multiPoint", "score")
        for one in dig(profile, "plugins", point, "enabled", default=[])
        if one.get("name") in MEANINGS
    }
    off = [plugin for plugin in MEANINGS if not uses(profile, "score", plugin)]
    changes = {
        f"scores {counts} by {strategy.get('type')}": strategy and "NodeResourcesFit" not in off,
        f"gives the weight {listed(f'{n} to {plugin}' for plugin, n in weights.items())}": weights,
        f"takes no score from {listed(off, 'or') if off != [*MEANINGS] else 'any plugin'}": off,
        "adds a node affinity to every pod": arguments(profile, "NodeAffinity"),
        "has its own default spread": arguments(profile, "PodTopologySpread"),
    }
    said = "; it ".join(change for change, is_made in changes.items() if is_made)
    name = scheduler_of(attempt.pod)
    return [f"Its scheduler is {name}." + (f" As that profile is now, it {said}." if said else "")]

"""Each NoSchedule and NoExecute taint needs a toleration."""

from collections.abc import Iterable, Iterator
from functools import partial

from schedlab.explain.admission.defaults import runtime_class_of
from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, dig, is_cordoned, name_of
from schedlab.rules.taints import (
    AUTOMATIC_PREFIX,
    BLOCKING_EFFECTS,
    CORDON_TAINT,
    format_taint,
    tolerates,
    tolerations_of,
    untolerated,
)
from schedlab.rules.well_known import owned_taint
from schedlab.wording import closest

PLUGIN = "TaintToleration"


def prepare(attempt: SchedulingAttempt, effects: Iterable[str] = BLOCKING_EFFECTS) -> NodeFilter:
    def judge(node: Obj) -> Iterator[Reason]:
        for taint in blocking_taints(attempt.pod, node, effects):
            text = format_taint(taint)
            hint = attempt.once(("taint", text), partial(_hint, taint, attempt))
            message = f"Has the taint {text}. {hint}".rstrip()
            yield Reason(PLUGIN, message, "node(s) had untolerated taint(s)", key=taint["key"])

    return judge


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    return prepare(attempt, ["NoExecute"])


def blocking_taints(pod: Obj, node: Obj, effects: Iterable[str] = BLOCKING_EFFECTS) -> list[Obj]:
    """Return the node's untolerated taints, except the one that only repeats a cordon."""
    repeated = format_taint(CORDON_TAINT) if is_cordoned(node) else None
    return [taint for taint in untolerated(pod, node, effects) if format_taint(taint) != repeated]


def nearest_toleration(taint: Obj, attempt: SchedulingAttempt) -> Obj | None:
    """Return the pod's toleration that was most likely meant for this taint."""
    taints = attempt.taints

    def is_near(toleration: Obj) -> bool:
        key = toleration.get("key") or taint["key"]
        if key == taint["key"]:
            return True
        # A key that Kubernetes adds, or that some other taint has, is no misspelling.
        if key.startswith(AUTOMATIC_PREFIX) or any(key == other["key"] for other in taints):
            return False
        has_its_value = taint.get("value", "") in {key, toleration.get("value")} - {""}
        return has_its_value or bool(closest(key, [taint["key"], taint["key"].rpartition("/")[2]]))

    def distance(toleration: Obj) -> tuple[bool, int]:
        is_useful = any(tolerates(toleration, other) for other in taints)
        return is_useful, len(_differences(toleration, taint))

    return min(filter(is_near, tolerations_of(attempt.pod)), key=distance, default=None)


def _hint(taint: Obj, attempt: SchedulingAttempt) -> str:
    if owned := owned_taint(taint):
        return owned.story
    toleration = nearest_toleration(taint, attempt)
    if not toleration:
        return ""
    subject, runtime = "Your toleration", runtime_class_of(attempt.pod, attempt.snapshot)
    if toleration in dig(runtime, "scheduling", "tolerations", default=[]):
        subject = f"The toleration from the RuntimeClass {name_of(runtime)}"
    return " ".join(f"{subject} {difference}" for difference in _differences(toleration, taint))


def _differences(toleration: Obj, taint: Obj) -> list[str]:
    key, value, effect = (toleration.get(field) or "" for field in ("key", "value", "effect"))
    wanted_value = taint.get("value") or ""
    found = []
    if key != value and (key, value) == (wanted_value, taint["key"]):
        found.append("has the key and the value the wrong way round.")
    else:
        if key and key != taint["key"]:
            found.append(f'says "{key}": the key differs.')
        if toleration.get("operator") != "Exists" and value != wanted_value:
            found.append(_value_difference(value, wanted_value))
    if effect and effect != taint["effect"]:
        found.append(f"is for {effect}: the effect differs.")
    return found


def _value_difference(value: str, wanted: str) -> str:
    if not value:
        return "gives no value, and its operator is Equal: the value differs."
    if not wanted:
        return f'says "{value}", but the taint has no value.'
    if value.lower() == wanted.lower():
        return f'says "{value}": the value differs, since capitals count.'
    return f'says "{value}": the value differs.'

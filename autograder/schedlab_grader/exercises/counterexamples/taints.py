"""Tolerations, compared with a rule over every kind of taint."""

from collections.abc import Iterator
from itertools import count

from schedlab.explain.admission import DEFAULT_TOLERATIONS, with_default_tolerations
from schedlab.rules.objects import Obj
from schedlab.rules.taints import EFFECTS, tolerates, tolerations_of

# Those that keep a pod off come first: they make the plainer counterexample.
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")


def parse_pattern(text: str) -> Obj:
    """`key[=value][:Effect]` as a toleration. What is left out is open, and so is the key `*`."""
    head, colon, effect = text.partition(":")
    key, equals, value = head.partition("=")
    if not key or (colon and effect not in EFFECTS) or (key == "*" and equals):
        raise ValueError(f'"{text}" names no taints. Write key, key=value or *, and maybe :Effect')
    operator = "Equal" if equals else "Exists"
    return {
        "key": "" if key == "*" else key,
        "operator": operator,
        "value": value,
        "effect": effect,
    }


def missing_taint(pod: Obj, patterns: list[Obj]) -> Obj | None:
    """A taint that one of the patterns covers, and that the pod does not tolerate."""
    own = tolerations_of(with_default_tolerations(pod))
    cases = _taint_cases([*patterns, *own])
    return next((t for t in cases if _covers(patterns, t) and not _covers(own, t)), None)


def extra_taint(pod: Obj, patterns: list[Obj], key: str = "") -> Obj | None:
    """A taint, with this key if one is given, that the pod tolerates and no pattern covers."""
    # Kubernetes gives these to every pod.
    own = [one for one in tolerations_of(pod) if one not in DEFAULT_TOLERATIONS]
    cases = _taint_cases([*patterns, *own], key)
    return next((t for t in cases if _covers(own, t) and not _covers(patterns, t)), None)


def _covers(tolerations: list[Obj], taint: Obj) -> bool:
    return any(tolerates(toleration, taint) for toleration in tolerations)


def _unmentioned(word: str, mentioned: list[str]) -> str:
    return next(text for n in count() if (text := f"{word}{n or ''}") not in mentioned)


def _taint_cases(tolerations: list[Obj], only_key: str = "") -> Iterator[Obj]:
    keys = list(dict.fromkeys(one["key"] for one in tolerations if one.get("key")))
    # A key that nobody mentions shows a wildcard best.
    for key in [only_key] if only_key else [_unmentioned("stranger", keys), *keys]:
        exact = [one for one in tolerations if one.get("operator") != "Exists"]
        values = [one.get("value") or "" for one in exact if one.get("key") == key]
        other = _unmentioned("other" if values else "yes", values)
        for effect in _EFFECTS:
            for value in dict.fromkeys([other, *values]):
                yield {"key": key, "value": value, "effect": effect}

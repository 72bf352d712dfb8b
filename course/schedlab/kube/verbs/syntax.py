"""kubectl's short forms for taints and labels, read with errors that name the fix."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from schedlab.errors import InputError
from schedlab.rules.objects import Obj
from schedlab.rules.taints import EFFECTS
from schedlab.wording import did_you_mean

_EFFECTS_TEXT = "The effects are NoSchedule, PreferNoSchedule and NoExecute."


class TaintPattern(NamedTuple):
    """A taint, of which the value and the effect may be left open."""

    key: str
    value: str | None
    effect: str | None

    def as_taint(self) -> Obj:
        return {"key": self.key, "effect": self.effect} | (
            {"value": self.value} if self.value else {}
        )

    def covers(self, taint: Obj) -> bool:
        """Whether the pattern picks the taint. As in kubectl, the value plays no part."""
        return taint["key"] == self.key and self.effect in (None, taint["effect"])


def words(texts: Iterable[object], example: str) -> list[str]:
    """Arguments split at spaces, as a shell would have passed them."""
    found = []
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f'Expected text such as "{example}", but got {text!r}.')
        found += text.split()
    if not found:
        raise InputError(f'Say what to change, for example "{example}".')
    return found


def parse_taint(text: str, *, removing: bool = False) -> TaintPattern:
    head, colon, effect = text.removesuffix("-").partition(":")
    key, equals, value = head.partition("=")
    if not key or "=" in value or ":" in effect:
        raise InputError(f'"{text}" is not a taint. Write key=value:Effect, or key:Effect.')
    if colon and effect not in EFFECTS:
        guess = did_you_mean(effect, EFFECTS)
        raise InputError(f'"{effect}" is not a taint effect.{guess} {_EFFECTS_TEXT}')
    if not colon and not removing:
        raise InputError(
            f'The taint "{text}" has no effect, and there is no default. '
            f'Write, for example, "{head}:NoSchedule". {_EFFECTS_TEXT}'
        )
    if not colon and equals:
        raise InputError(
            f'To remove a taint, write "{key}-", "{key}:Effect-" or "{head}:Effect-". '
            "A value with no effect is not one of the forms."
        )
    return TaintPattern(key, value if equals else None, effect or None)


def parse_labels(changes: Iterable[str | Mapping[str, str | None]]) -> dict[str, str | None]:
    """Read `key=value`, which sets a label, and `key-` (None in a dict), which removes it."""
    labels: dict[str, str | None] = {}
    for change in list(changes) or [""]:
        if isinstance(change, Mapping):
            for key, value in change.items():
                if not isinstance(value, str | None):
                    raise InputError(f'A label\'s value is text. Write "{key}": "{value}".')
            labels |= change
            continue
        for word in words([change], "disk=ssd"):
            key, equals, value = word.partition("=")
            if not equals and not word.endswith("-"):
                raise InputError(f'Write "{word}=VALUE" to set a label, or "{word}-" to remove it.')
            labels[key if equals else key[:-1]] = value if equals else None
    return labels


def parse_toleration(toleration: object) -> object:
    """A toleration, from the text of the taint that it tolerates. Other values pass through."""
    if not isinstance(toleration, str):
        return toleration
    key, equals, value = toleration.partition("=")
    if equals and ":" not in value:
        return {"key": key, "operator": "Equal", "value": value}
    pattern = parse_taint(toleration, removing=True)
    operator = {"operator": "Equal", "value": pattern.value} if equals else {"operator": "Exists"}
    return {"key": pattern.key} | operator | ({"effect": pattern.effect} if pattern.effect else {})

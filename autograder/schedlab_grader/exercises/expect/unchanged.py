"""Expectations that objects were left alone. What Kubernetes does to them does not count."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from schedlab.rules.kinds import BY_WORD, kind_of, with_namespace
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import did_you_mean, listed
from schedlab_grader.exercises.intent import Change, Key, differences, intent_of, is_for_good
from schedlab_grader.exercises.scoring import Scorecard

_FEW = 4


def require_kept(
    card: Scorecard, reference: str, namespace: str, before: Snapshot, now: Snapshot
) -> None:
    word, _, name = reference.partition("/")
    if word not in BY_WORD:
        raise ValueError(f"kept takes KIND/NAME, not {reference}.{did_you_mean(word, BY_WORD)}")
    kind = BY_WORD[word]
    key = Key(kind.name, name, namespace if kind.namespaced else "default")
    had, has = (intent_of(snapshot, before, also=[key]) for snapshot in (before, now))
    if key not in had.objects:
        raise ValueError(f"the scene did not make {reference}")
    change = differences(had, has).get(key)
    expected = f"The {kind.noun or kind.name} {name} should be left alone"
    card.require("kept", not change, expected, f"it was {change}", final=is_for_good(key, had, has))


def require_others_unchanged(
    card: Scorecard, patterns: Sequence[str], namespace: str, before: Snapshot, now: Snapshot
) -> None:
    had, has = intent_of(before), intent_of(now)
    objects = {**had.objects, **has.objects}

    def is_free(key: Key) -> bool:
        """A pattern frees the scene's object of that name, or else one new one."""
        references = [f"{word}/{key.name}" for word in kind_of(objects[key]).words]
        if not any(fnmatchcase(one, pattern) for one in references for pattern in patterns):
            return False
        namesakes = [other for other in objects if (other.kind, other.name) == (key.kind, key.name)]
        meant = min(namesakes, key=lambda k: (k not in had.objects, k.namespace != namespace))
        return key in had.objects or key == meant

    changes = {
        item: change
        for item, change in differences(had, has).items()
        if isinstance(item, Key) and not is_free(item)
    }
    lasting = [key for key in changes if is_for_good(key, had, has)]
    found = listed(
        [f"{key} was {changes[key]}" for key in dict.fromkeys([*lasting, *changes])][:_FEW]
    )
    expected = "Nothing else should be added, changed or deleted"
    if set(changes.values()) == {Change.ADDED}:
        why = "\n".join(["Delete what you added:", *map(_deletion, list(changes)[:_FEW])])
        card.deduct("others-unchanged", expected, found, why)
    else:
        card.require("others-unchanged", not changes, expected, found, final=bool(lasting))


def _deletion(key: Key) -> str:
    command = shlex.join(["kubectl", "delete", key.kind.lower(), key.name])
    return with_namespace(command, key.namespace)

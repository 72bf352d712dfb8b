"""Recognises the error of a step that is refused because it has been taken already."""

import re

from schedlab.rules.objects import name_of, node_of, uid_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import some
from schedlab_grader.exercises.intent import Change, Item, Key, Setting, differences, intent_of

_NAME = r"(?P<name>[\w./-]+)"
_MADE = (Change.ADDED,)
# What schedlab, kubectl and the API server say, and the changes that a new set-up would cure.
_COMPLAINTS = {
    rf'(has no taint|There is no \w+) "{_NAME}': (Change.DELETED,),
    rf'"{_NAME}[^"\s]*" not found': (Change.DELETED,),
    rf'"{_NAME}" already exists': _MADE,
    rf"already has (?!a value)(the label )?{_NAME}": _MADE,
    rf"'{_NAME}' already has a value": _MADE,
    rf'"{_NAME}" is invalid:(?s:.*)(immutable|Forbidden)': (*_MADE, Change.EDITED),
    rf'refused \w+ "{_NAME}"(?s:.*)(It already exists|Forbidden)': (*_MADE, Change.EDITED),
    rf"pod {_NAME} is already assigned": (Change.EDITED,),
}
_VERBS = {Change.ADDED: "added", Change.DELETED: "removed", Change.EDITED: "changed"}


def repeated_step(said: str, scene: Snapshot, start: Snapshot) -> str:
    """Name the change between `scene` and a cell's `start` that the cell's errors are about."""
    said = said.replace('\\"', '"')  # The official client quotes the server's JSON.
    nodes = set(map(name_of, scene.nodes))
    for pattern, kinds in _COMPLAINTS.items():
        for complaint in re.finditer(rf"(?m)^.*?{pattern}", said):
            named_nodes = nodes & set(complaint[0].split())
            changes = _changes(scene, start)
            meant = [item for item in changes if _is_called(item, complaint["name"], named_nodes)]
            if done := [item for item in meant if changes[item] in kinds]:
                return f"{_VERBS[changes[done[0]]]} {some(done, 3)}"
    return ""


def _changes(scene: Snapshot, now: Snapshot) -> dict[Item, Change]:
    pods = [Key.of(pod) for pod in scene.pods]
    waiting = {uid_of(pod) for pod in scene.pods if not node_of(pod)}
    bound = [Key.of(pod) for pod in now.pods if node_of(pod) and uid_of(pod) in waiting]
    changes = differences(intent_of(scene, also=pods), intent_of(now, also=pods))
    return changes | dict.fromkeys(bound, Change.EDITED)


def _is_called(item: Item, name: str, nodes: set[str]) -> bool:
    if isinstance(item, Setting):
        # kubectl does not always say which node it means.
        return re.split("[=:]", item.text)[0] == name and item.node in (nodes or {item.node})
    return isinstance(item, Key) and item.name == name

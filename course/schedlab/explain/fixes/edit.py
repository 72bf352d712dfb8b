"""One step towards fitting a node."""

import shlex
from dataclasses import dataclass, field
from enum import IntEnum

from schedlab.rules.objects import Obj


class Cost(IntEnum):
    """How much of the author's intent a step gives up."""

    SLIP = 1
    ADDITION = 2
    COMPROMISE = 4
    SURRENDER = 6


@dataclass(frozen=True)
class Edit:
    cost: float
    summary: str
    # New values for fields of the pod's spec. None removes a field.
    spec: Obj = field(default_factory=dict)
    # The node as it would be, where the step is a command and not a change to the pod.
    node: Obj | None = None
    # New values for fields of a Deployment's own spec.
    workload: Obj = field(default_factory=dict)
    # What the edit gives up, as a sentence.
    gives_up: str = ""
    # kubectl's arguments, where the edit changes a node.
    command: tuple[str, ...] = ()


def kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])


def node_edit(cost: float, node: Obj, *command: str, gives_up: str = "") -> Edit:
    """Return the edit that runs kubectl with these arguments, and leaves the node as `node`."""
    return Edit(cost, f"Run: {kubectl(*command)}", node=node, gives_up=gives_up, command=command)


def replaced(items: list[Obj], old: Obj, *new: Obj) -> list[Obj]:
    """Return a copy of the list with `new` in the place of `old`."""
    index = items.index(old)
    return [*items[:index], *new, *items[index + 1 :]]


def without(obj: Obj, *keys: str) -> Obj:
    return {key: value for key, value in obj.items() if key not in keys}

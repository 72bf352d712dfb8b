"""A fix as people get it: its steps, the change to the object, and code that carries it out."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from typing import Any, NamedTuple

from schedlab.explain.phrases import kubectl, shell_cell, title_of
from schedlab.rules.kinds import with_namespace
from schedlab.rules.objects import Obj, namespace_of

_WHOLE = 10_000


class Change(NamedTuple):
    """A change to one pod or workload."""

    old: Obj
    new: Obj
    # The fields that differ, under `spec`, as they are and as they should be.
    before: Obj
    after: Obj
    # The same as a strategic merge patch, and the fields for which that would not do.
    patch: Obj
    whole: list[str]
    # The new manifest as its author would write it, if the old one is known.
    written: Obj
    # Whether the object has to be made again, as a pod or a Job has for most changes.
    is_remade: bool


@dataclass(frozen=True)
class Recipe:
    steps: list[str]
    change: Change | None = None
    # The commands that come before the change, and after it.
    first: Sequence[str] = field(default_factory=list)
    last: Sequence[str] = field(default_factory=list)
    # False if some step is left to the reader.
    is_complete: bool = True
    is_from_dump: bool = False
    is_unapplied: bool = False

    @property
    def yaml(self) -> str:
        """The steps as comments, and then the new values."""
        change = self.change
        whole = change.whole if change else []
        hints = [f"Replace all of {name}: a patch would keep the old entry too." for name in whole]
        # A comment ends at a line break, and a step may quote what a student wrote.
        text = "".join(f"# {' '.join(line.split())}\n" for line in self.steps + hints)
        return text + _to_yaml({"spec": change.patch}) if change and change.patch else text

    @property
    def target(self) -> str:
        return title_of(self.change.old) if self.change else ""

    @property
    def diff(self) -> list[str]:
        """The lines of the change. Each starts with "-", "+" or a space."""
        if not self.change:
            return []
        sides = [_to_yaml({"spec": side}) for side in (self.change.before, self.change.after)]
        old, new = (text.replace(" {}\n", "\n").splitlines() for text in sides)
        return [f"{line[0]} {line[1:]}" for line in list(unified_diff(old, new, n=_WHOLE))[3:]]

    @property
    def command(self) -> str:
        """A shell script that does every step, or ""."""
        if not self.is_complete:
            return ""
        change = [self._changing(self.change)] if self.change else []
        return "\n".join([*self.first, *change, *self.last])

    @property
    def cell(self) -> str:
        """A notebook cell that does every step, or "". A dump's cluster is not the notebook's."""
        if self.is_from_dump or not self.command:
            return ""
        change = self.change
        is_pod = change and change.old["kind"] == "Pod"
        # `%%apply` would replace a pod that only has to lose its gates.
        if not change or not change.written or (is_pod and not change.is_remade):
            return shell_cell(self.command)
        if self.first or self.last or (change.is_remade and not is_pod):
            return shell_cell(replace(self, is_unapplied=True).command)
        magic = with_namespace("%%apply", namespace_of(change.old))
        return f"{magic}\n{_to_yaml(change.written)}".rstrip()

    def _changing(self, change: Change) -> str:
        where = ["-n", namespace_of(change.old)]
        remake = kubectl("replace", "--force", "--grace-period=0", *where, "-f", "-")
        if self.is_unapplied:
            verb = remake if change.is_remade else kubectl("apply", *where, "-f", "-")
            return f"{verb} <<'EOF'\n{_to_yaml(change.written)}EOF"
        # A patch names only what changes, so it prints no environment value from a dump.
        operations = json.dumps(list(_operations(change.old, change.new)), separators=(",", ":"))
        patch = f"--type=json -p {shlex.quote(operations)}"
        if not change.is_remade:
            return f"{kubectl('patch', self.target, *where)} {patch}"
        fetch = kubectl("get", self.target, *where, "-o", "json")
        return f"{fetch} |\n  kubectl patch --local -f - -o json {patch} |\n  {remake}"


def _operations(old: Any, new: Any, path: str = "") -> Iterator[Obj]:
    """Yield a JSON patch. Unlike a merge, it does the same to every kind of field."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield {"op": "replace", "path": path, "value": new}
        return
    for key in old | new:
        inner = f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"
        if key not in new:
            yield {"op": "remove", "path": inner}
        elif key not in old:
            yield {"op": "add", "path": inner, "value": new[key]}
        elif old[key] != new[key]:
            yield from _operations(old[key], new[key], inner)


def _to_yaml(value: Obj) -> str:
    # Imported here, so that checks which need just verdicts start without PyYAML.
    from schedlab.manifests.scalars import to_yaml

    return to_yaml(value)

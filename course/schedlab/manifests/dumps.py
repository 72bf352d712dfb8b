"""Picks the Kubernetes objects out of a dump, and says what else it held. It quotes nothing."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from schedlab.errors import InputError
from schedlab.manifests.document import skipped_note
from schedlab.manifests.dump_files import DumpFile, files_of
from schedlab.manifests.dump_text import Unreadable, values_in, without_logs, without_remarks
from schedlab.rules.kinds import BY_WORD
from schedlab.rules.objects import Obj, dig
from schedlab.rules.snapshot import FIELDS
from schedlab.wording import counted, some

_AGAIN = "Make it again with kubectl get and -o json or -o yaml."
_NOT_OBJECTS = "It holds something that is not a Kubernetes object, such as a table or an error."
# In YAML, a kind that is further in belongs to a reference.
_NEEDED = re.compile(rf'(?m)(^[ -]{{0,4}}kind|"kind"): *"?({"|".join(FIELDS)})(List)?\b')
_FAILURE = re.compile(r"error|Error|E\d{4} |Unable to ")


class Dump:
    """A file, a folder, an archive, YAML or JSON text, a dict, or a list of those.

    Iterate over it for the objects. After that, `notes` says what was skipped.
    """

    def __init__(self, source: object) -> None:
        self._source = source
        self._skipped: list[str] = []
        self._unread: list[str] = []
        self._cut: list[str] = []
        self._with_remarks: dict[str, list[str]] = {}
        self._logs = self._cluster_info_namespaces = 0

    def __iter__(self) -> Iterator[Obj]:
        is_empty = True
        for file in files_of(self._source):
            if file.content is None:
                self._unread.append(file.name)
                continue
            try:
                objects = self._objects_in(file)
            except Unreadable as error:
                if _is_needed(file):
                    advice = (
                        f"{_AGAIN} Or remove it, to go on without it." if file.inner else _AGAIN
                    )
                    raise InputError(f"Cannot read {file.name}. {error} {advice}") from None
                objects = None
            if objects is None:
                self._skipped.append(file.name)
            else:
                is_empty = False
                yield from objects
        if is_empty:
            raise InputError(" ".join(["The dump has no Kubernetes objects.", *self.notes, _AGAIN]))

    @property
    def notes(self) -> list[str]:
        notes = skipped_note(self._skipped + self._unread)
        if remarks := [line for lines in self._with_remarks.values() for line in lines]:
            notes.append(
                f"Skipped {counted(len(remarks), 'line')} of other text, such as kubectl's "
                f"warnings, in {some(self._with_remarks, 3)}."
            )
            if any(map(_FAILURE.match, remarks)):
                notes[-1] += " There is an error among them, so the dump may lack some objects."
        if self._logs:
            notes.append(f"Skipped the logs of {counted(self._logs, 'container')}.")
        notes += [f"The text of {name} is cut short inside a log." for name in self._cut]
        if self._cut or self._cluster_info_namespaces in (1, 2):
            notes.append(
                "Pods of other namespaces may be missing, and they take room too. This fetches "
                "them all:\n  kubectl cluster-info dump -A > cluster-info.txt"
            )
        return notes

    def _objects_in(self, file: DumpFile) -> list[Obj] | None:
        """Return the file's objects, or None if it holds other data and no list of them."""
        values: list[Any] = [file.content]
        remarks: list[str] = []
        if isinstance(file.content, str):
            text, logs, is_cut = without_logs(file.content)
            text, remarks = without_remarks(text)
            self._logs += logs
            if is_cut:  # People do stop that command, since its logs take minutes.
                self._cut.append(file.name)
            if not text or text.isspace():
                raise Unreadable(_NOT_OBJECTS if remarks else "It is empty.")
            values = list(values_in(text))
        # Only `kubectl cluster-info dump` writes these, one for each namespace that it covers.
        kinds = [dig(value, "kind") for value in values]
        self._cluster_info_namespaces += kinds.count("ReplicationControllerList")
        found = list(_flattened(values, _kind_by_path(file.inner)))
        objects = [one for one in found if one is not None]
        if found and not objects:
            return None
        if len(objects) < len(found):
            raise Unreadable(_NOT_OBJECTS)
        if remarks:
            self._with_remarks[file.name] = remarks
        return objects


def _is_needed(file: DumpFile) -> bool:
    """Whether to go on without the file could give a wrong answer."""
    return not file.inner or bool(_kind_by_path(file.inner) or _NEEDED.search(str(file.content)))


def _kind_by_path(path: PurePath | None) -> str:
    """Return the kind that a path such as pods/default.json or pvs.json names, if it is needed."""
    for part in path.with_name(path.name.partition(".")[0] or "-").parts if path else ():
        word = part.replace("-", "")
        if (
            kind := BY_WORD.get(word) or BY_WORD.get(word.removesuffix("s"))
        ) and kind.name in FIELDS:
            return kind.name
    return ""


def _flattened(value: Any, kind: str, *, is_item: bool = False) -> Iterator[Obj | None]:
    """Yield each object, and None for anything else. `kind` is for objects that lack theirs."""
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item, kind, is_item=is_item)
    elif not isinstance(value, dict):
        if value is not None:
            yield None
    elif "items" in value and "spec" not in value:
        # In YAML, kubectl writes a list's kind after its items.
        if "apiVersion" in value and "kind" not in value:
            raise Unreadable("It is cut short: its list of items has no end.")
        # The API server leaves the kind out of the items of a PodList.
        kind = str(value.get("kind", "")).removesuffix("List") or kind
        yield from _flattened(value["items"], kind, is_item="kind" in value)
    elif isinstance(value.get("kind", kind or None), str) and (is_item or "metadata" in value):
        yield value if "kind" in value else value | {"kind": kind}
    else:
        yield None

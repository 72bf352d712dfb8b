"""Holds a document against the API server's own OpenAPI schema, to explain a refusal."""

import re
from collections.abc import Iterator
from typing import Any

from schedlab.manifests.document import Document, FieldPath, Problem, dotted, shorten
from schedlab.rules.objects import Obj
from schedlab.rules.requests import QUANTITY
from schedlab.wording import closest, did_you_mean, with_article

_KINDS = "x-kubernetes-group-version-kind"
_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    "array": (list, "a list"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "number": ((int, float), "a number"),
    "object": (dict, "a set of fields"),
    "string": (str, "text"),
}


class Schema:
    def __init__(self, openapi: Obj, document: Document) -> None:
        self._definitions: dict[str, Obj] = openapi.get("components", {}).get("schemas", {})
        self._document = document
        group, _, version = document.body["apiVersion"].rpartition("/")
        wanted = {"group": group, "version": version, "kind": document.body["kind"]}
        roots = (one for one in self._definitions.values() if wanted in one.get(_KINDS, []))
        self._root: Obj = next(roots, {})

    def problems(self) -> list[Problem]:
        """Return every unknown field and wrong type. The server stops at the first wrong type."""
        return list(self._compare(self._document.body, self._root, ()))

    def choices(self, path: FieldPath) -> list[str]:
        """Return the values that a field allows, if it has a fixed set."""
        return list(self._at(path).get("enum", []))

    def _resolve(self, node: Obj) -> Obj:
        if reference := node.get("allOf", [node])[0].get("$ref"):
            name = reference.rpartition("/")[2]
            return self._definitions.get(name, {}) | {"name": name}
        return node

    def _child(self, node: Obj, step: str | int) -> Obj:
        if isinstance(step, int):
            return self._resolve(node.get("items", {}))
        child = node.get("properties", {}).get(step, node.get("additionalProperties"))
        return self._resolve(child) if isinstance(child, dict) else {}

    def _at(self, path: FieldPath) -> Obj:
        node = self._root
        for step in path:
            node = self._child(node, step)
        return node

    def _compare(self, value: Any, node: Obj, path: FieldPath) -> Iterator[Problem]:
        if value is None or not node:
            return
        if fault := self._wrong_type(value, node, path):
            yield self._document.problem(path, fault)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._compare(item, self._child(node, index), (*path, index))
        elif isinstance(value, dict):
            is_closed = "properties" in node and "x-kubernetes-preserve-unknown-fields" not in node
            for name, item in value.items():
                if is_closed and name not in node["properties"]:
                    yield self._document.problem((*path, name), self._unknown(name, path))
                else:
                    yield from self._compare(item, self._child(node, name), (*path, name))

    def _wrong_type(self, value: Any, node: Obj, path: FieldPath) -> str | None:
        name = (
            f"Each item of {path[-2]}" if path and isinstance(path[-1], int) else dotted(path[-1:])
        )
        spelling = shorten(self._document.place_of(path).spelling or str(value))
        if node.get("name", "").endswith(".Quantity") and not QUANTITY.fullmatch(str(value)):
            return f'"{spelling}" is not a quantity. Write one such as 2, 500m, 128Mi or 1Gi.'
        if node.get("type") not in _TYPES:
            return None
        kind, wanted = _TYPES[node["type"]]
        if isinstance(value, kind) and isinstance(value, bool) == (kind is bool):
            return None
        if kind is list:
            return f'{name} must be a list. Put each item on a line below it, starting with "- ".'
        if isinstance(value, list):
            return f'{name} must be {wanted}, not a list. Remove the "- " or the brackets.'
        if kind is dict:
            example = next(iter(node.get("required", [])), "key")
            return f'{name} must be {wanted}, such as "{example}: value", not "{spelling}".'
        if isinstance(value, dict):
            return f"{name} must be {wanted}, with no fields under it. Check the indentation."
        if kind is str:
            return f'{name} must be text. Put it in quotes: "{spelling}"'
        if isinstance(value, str) and re.fullmatch(r"-?\d+|true|false", value):
            return f"{name} must be {wanted}, not text. Write it without quotes: {spelling}"
        return f'{name} must be {wanted}, not "{spelling}".'

    def _unknown(self, name: str, parent: FieldPath) -> str:
        owner = dotted(parent) or with_article(self._document.body["kind"], capital=True)
        text = f'{owner} has no field "{shorten(name)}".'
        fields = list(self._at(parent)["properties"])
        if (home := self._nearest_home(name, parent)) is not None:
            place = f"under {dotted(home)}" if home else "at the top level"
            return f"{text} It belongs {place}: check the indentation."
        if ":" in name or "=" in name:
            return f'{text} Write a field as "name: value", with a space after the colon.'
        # The long names of affinity's fields are often cut short.
        starts = [field for field in fields if len(name) > 3 and field.startswith(name)]
        if len(starts) == 1 and not closest(name, fields):
            return f'{text} Did you mean "{starts[0]}"?'
        if suggestion := did_you_mean(name[:100], fields):
            return text + suggestion
        if len(fields) < 9:
            return f"{text} Its fields are {', '.join(fields)}."
        return f"{text} Remove it."

    def _nearest_home(self, name: str, start: FieldPath) -> FieldPath | None:
        """Return the parent that has this field, the fewest steps up and down from `start`."""
        level, seen = [start], {start}
        for _ in range(3):
            level = [
                path
                for path in dict.fromkeys(near for at in level for near in self._neighbours(at))
                if path not in seen
            ]
            seen.update(level)
            for path in level:
                if name in self._at(path).get("properties", {}):
                    return path
        return None

    def _neighbours(self, path: FieldPath) -> Iterator[FieldPath]:
        if path:
            yield path[:-2] if isinstance(path[-1], int) else path[:-1]
        node = self._at(path)
        written = self._document.value_at(path)
        # The fields that the student wrote are the likelier parents.
        present = written if isinstance(written, dict) else {}
        for name in sorted(node.get("properties", {}), key=lambda name: name not in present):
            if name not in ("status", "managedFields", "ownerReferences", "ephemeralContainers"):
                is_list = self._child(node, name).get("type") == "array"
                yield (*path, name, 0) if is_list else (*path, name)

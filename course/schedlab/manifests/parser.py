"""YAML or JSON text to values and their lines.

Values are built from the parser's events, not by `yaml.load`, which forgets lines, keeps the last
of two equal keys in silence, and puts no limit on aliases or nesting.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from schedlab.manifests import syntax
from schedlab.manifests.document import MAX_DEPTH, Place, Problem, shorten, too_large
from schedlab.manifests.scalars import read_unquoted

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_TAG + name for name in ("str", "map", "seq", "timestamp"))}
_TYPED_TAGS = {_TAG + name for name in ("null", "bool", "int", "float")}
# An escaped backslash is matched too, so that its second half is never read as an escape's start.
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


class Parsed(NamedTuple):
    value: Any
    place: Place
    size: int
    depth: int


class _Unreadable(Exception):
    """Reading cannot go on. The reason is among the problems."""


def parse(lines: list[str], first_line: int, limit: int) -> tuple[list[Parsed], list[Problem]]:
    """Return the documents that are not empty, and the problems in how they are written."""
    text = "\n".join(lines)
    if text.lstrip().startswith(("{", "[")):
        # JSON escapes an emoji as two halves, which YAML does not allow.
        text = _SURROGATE_PAIR.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
    if unprintable := syntax.unprintable(lines, first_line):
        return [], unprintable
    builder = _Builder(yaml.parse(text, _LOADER), first_line, limit)
    try:
        return list(builder.documents()), builder.problems
    except yaml.MarkedYAMLError as error:
        return [], syntax.explain(error, lines, first_line)
    except _Unreadable:
        return [], builder.problems


class _Builder:
    def __init__(self, events: Iterator[Any], first_line: int, limit: int) -> None:
        self.problems: list[Problem] = []
        self._events = events
        self._first_line = first_line
        self._anchors: dict[str, Parsed] = {}
        self._size, self._limit = 0, limit

    def documents(self) -> Iterator[Parsed]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                document = self._node(next(self._events), level=0)
                if document.value is not None:
                    yield document

    def _node(self, event: Any, level: int) -> Parsed:
        line = event.start_mark.line + self._first_line
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, level)
        self._limit_depth(level, line)
        if event.tag not in _PLAIN_TAGS | _TYPED_TAGS:
            tag = shorten(event.tag.replace(_TAG, "!!"))
            fix = "Remove it, or put the whole value in quotes."
            self.problems.append(Problem(line, f'YAML reads "{tag}" as a tag. {fix}'))
        size_before = self._size
        self._grow(1)
        place = Place(line)
        if isinstance(event, yaml.ScalarEvent):
            value, depth = self._scalar(event, place), 0
        elif isinstance(event, yaml.SequenceStartEvent):
            value, depth = self._sequence(place, level)
        else:
            value, depth = self._mapping(place, level)
        parsed = Parsed(value, place, self._size - size_before, depth)
        if event.anchor:
            self._anchors[event.anchor] = parsed
        return parsed

    def _alias(self, name: str, line: int, level: int) -> Parsed:
        if name not in self._anchors:
            text = f"*{shorten(name)} is an alias, but no &{shorten(name)} ends before it."
            self.problems.append(Problem(line, f"{text} If you meant text, put it in quotes."))
            raise _Unreadable
        target = self._anchors[name]
        self._grow(target.size)
        self._limit_depth(level + target.depth, line)
        # A copy, so that a later change to one use does not show in the others.
        return target._replace(value=json.loads(json.dumps(target.value)))

    def _scalar(self, event: Any, place: Place) -> Any:
        text = place.spelling = event.value
        self._grow(len(text))
        if not event.style and (fault := syntax.typographic(text)):
            self.problems.append(Problem(place.line, fault))
        is_unquoted = not event.style and event.tag is None
        return read_unquoted(text) if is_unquoted or event.tag in _TYPED_TAGS else text

    def _sequence(self, place: Place, level: int) -> tuple[list[Any], int]:
        items = list(self._children(level))
        place.children = {index: item.place for index, item in enumerate(items)}
        return [item.value for item in items], 1 + max((item.depth for item in items), default=0)

    def _mapping(self, place: Place, level: int) -> tuple[dict[str, Any], int]:
        mapping: dict[str, Any] = {}
        merged: list[Parsed] = []
        depth = 0
        children = self._children(level)
        for key in children:
            item = next(children)
            # kubectl reads a key as it does a value, so the label "y: a" becomes "true: a".
            name = json.dumps(key.value) if isinstance(key.value, int) else key.place.spelling
            line = key.place.line
            depth = max(depth, item.depth)
            if isinstance(key.value, dict | list):
                self.problems.append(Problem(line, syntax.TEMPLATE))
            elif name == "<<":
                merged.append(item)
            elif name in mapping:
                self.problems.append(Problem(line, syntax.duplicate(name, place.children[name])))
            else:
                mapping[name] = item.value
                place.children[name] = Place(line, item.place.spelling, item.place.children)
        for item in merged:
            self._merge(item.value, item.place, mapping, place)
        return mapping, depth + 1

    def _merge(self, value: Any, source: Place, mapping: dict[str, Any], place: Place) -> None:
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._merge(item, source.children[index], mapping, place)
        elif isinstance(value, dict):
            for name, item in value.items():
                mapping.setdefault(name, item)
                place.children.setdefault(name, source.children[name])
        else:
            fix = '"<<" merges fields in. Give it an alias of some fields, as in "<<: *common".'
            self.problems.append(Problem(source.line, fix))

    def _children(self, level: int) -> Iterator[Parsed]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, level + 1)

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > self._limit:
            raise too_large("With its aliases written out, the manifest is", self._limit)

    def _limit_depth(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            self.problems.append(Problem(line, syntax.TOO_DEEP))
            raise _Unreadable

"""Reads YAML that a program wrote, at a size where PyYAML's own loader would run out of memory.

That loader first builds a node, with two marks, for every value. This goes from events to values.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from schedlab.errors import InputError
from schedlab.manifests.document import MAX_DEPTH
from schedlab.manifests.scalars import read_unquoted

# How many values aliases may repeat in all. kubectl writes none.
_MOST_REPEATED = 1_000_000


def documents_in(text: str) -> Iterator[Any]:
    """Yield each YAML document. Output joined with `>>` has no `---`, so a repeated key splits."""
    parser: Any = yaml.CSafeLoader(text)
    # Each open collection, with the values read so far. A mapping's keys and values alternate.
    stack: list[tuple[Any, list[Any], int]] = []
    values: list[Any] = []
    anchors: dict[str, tuple[Any, int]] = {}
    known: dict[str, Any] = {}
    count = repeated = 0
    while event := parser.get_event():
        kind = type(event)
        count += 1
        if kind is yaml.ScalarEvent:
            value = event.value
            if not event.style:
                value = (
                    known[value]
                    if value in known
                    else known.setdefault(value, read_unquoted(value))
                )
            values.append(value)
            if event.anchor:
                anchors[event.anchor] = value, 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) > MAX_DEPTH:
                raise InputError(f"It is nested more than {MAX_DEPTH} deep.")
            stack.append((event, values, count))
            values = []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            start, outer, count_before = stack.pop()
            if kind is yaml.SequenceEndEvent:
                outer.append(values)
            elif stack:
                outer.append(dict(zip(map(str, values[::2]), values[1::2], strict=True)))
            else:
                outer += _parted(values)
            values = outer
            if start.anchor:
                anchors[start.anchor] = values[-1], count - count_before
        elif kind is yaml.AliasEvent:
            value, size = anchors.get(event.anchor, (None, 0))
            count, repeated = count + size, repeated + size
            if not size or repeated > _MOST_REPEATED:
                raise InputError("Its YAML aliases repeat too much, or refer to nothing.")
            values.append(value)
        elif kind is yaml.DocumentEndEvent:
            yield from values
            values = []


def _parted(values: list[Any]) -> list[dict[str, Any]]:
    documents: list[dict[str, Any]] = [{}]
    for key, value in zip(map(str, values[::2]), values[1::2], strict=True):
        if key in documents[-1]:
            documents.append({})
        documents[-1][key] = value
    return documents

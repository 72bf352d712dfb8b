"""Parses the JSON or YAML in what kubectl printed. No message here quotes the text."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from schedlab.manifests import pasted
from schedlab.manifests.document import MAX_BYTES, MAX_DEPTH
from schedlab.manifests.scalars import read_unquoted

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{\s*")')
_SPACE = re.compile(r"\s*")
# At the start of a line only. The look back comes last, where it costs nothing.
_LOG_START = re.compile(r"==== START (?<![^\n]==== START )(logs for [^\n]{1,700} ====)")
# A line that starts with a word, unless that is a key such as `items:`. Kubernetes' own
# top-level keys are in lower case, and kubectl indents everything else.
_REMARK = r"(?!null\s|null$)(?:(?:error|warning):|[A-Z$\x1b]|[a-z](?!\S*:(?:\s|$)))[^\r\n]*"
# Two patterns, because Python finds a line break much faster than it tests for ^.
_FIRST_REMARK, _LATER_REMARK = re.compile(_REMARK), re.compile(rf"\n({_REMARK})")
# How many values aliases may repeat in all. kubectl writes none.
_MOST_REPEATED = 1_000_000


class Unreadable(Exception):
    pass


def without_logs(text: str) -> tuple[str, int, bool]:
    """Blank the logs of `kubectl cluster-info dump`, so that other lines keep their numbers.

    Also return how many there were, and whether the text is cut short inside the last.
    """
    kept, position = list[str](), 0
    while start := _LOG_START.search(text, position):
        # A log may hold anything, and need not end its last line.
        marker = f"==== END {start[1]}"
        if (end := text.find(marker, start.end())) < 0:
            return "".join([*kept, text[position : start.start()]]), len(kept) + 1, True
        kept.append(text[position : start.start()] + "\n" * text.count("\n", start.start(), end))
        position = end + len(marker)
    return "".join([*kept, text[position:]]), len(kept), False


def without_remarks(text: str) -> tuple[str, list[str]]:
    """Blank lines such as kubectl's warnings and errors, and return them too."""
    if remarks := _LATER_REMARK.findall(text):
        text = _LATER_REMARK.sub("\n", text)
    if first := _FIRST_REMARK.match(text):
        return text[first.end() :], [first[0], *remarks]
    return text, remarks


def values_in(text: str) -> Iterator[Any]:
    if _JSON_START.match(text):
        return _json_values(text)
    # A small dump may have been pasted, from a chat or a ticket.
    return _yaml_values("\n".join(pasted.tidy(text)) if len(text) <= MAX_BYTES else text)


def _json_values(text: str) -> Iterator[Any]:
    """Yield each of the JSON values that follow one another in the text."""
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = json.JSONDecoder().raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise Unreadable(f"Its JSON is broken or cut short at line {error.lineno}.") from None
        except (RecursionError, ValueError):
            raise Unreadable("Its JSON is nested too deep, or has too long a number.") from None
        yield value


def _yaml_values(text: str) -> Iterator[Any]:
    try:
        yield from _yaml_documents(text)
    except yaml.YAMLError as error:
        # libyaml's own words are fixed, and hold nothing from the file.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "")
        where = f" at line {mark.line + 1}: {problem}" if mark else ""
        raise Unreadable(f"Its YAML is broken{where}.") from None


def _yaml_documents(text: str) -> Iterator[Any]:
    """Yield each YAML document. Output joined with `>>` has no `---`, so a repeated key splits.

    PyYAML's loader builds a node for every value, and would run out of memory on a large dump.
    """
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
                if value not in known:
                    known[value] = read_unquoted(value)
                value = known[value]
            values.append(value)
            if event.anchor:
                anchors[event.anchor] = value, 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) > MAX_DEPTH:
                raise Unreadable(f"It is nested more than {MAX_DEPTH} deep.")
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
                raise Unreadable("Its YAML aliases repeat too much, or refer to nothing.")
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

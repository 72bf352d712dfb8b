"""Reads what `kubectl get -o yaml` or `-o json` printed. No message here quotes the file."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.manifests import pasted
from schedlab.manifests.document import MAX_BYTES, MAX_DEPTH, Document, shorten
from schedlab.manifests.reader import SUFFIXES, read_manifest
from schedlab.manifests.scalars import read_unquoted
from schedlab.rules.objects import Obj
from schedlab.wording import did_you_mean

MAX_DUMP_MIB = 512
STANDARD_INPUT = Path("-")
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{\s*")')
_SPACE = re.compile(r"\s*")
_NODE = re.compile(rb'kind"?: *"?Node(List)?\b')
_AGAIN = "Make it again with kubectl get and -o json or -o yaml."
# How many values aliases may repeat in all. kubectl writes none.
_MOST_REPEATED = 1_000_000


def read_dump(dump: object) -> Iterator[Obj]:
    """Yield the objects in a file, a folder, YAML or JSON text, a dict, or a list of those."""
    given = dump if isinstance(dump, list | tuple) else [dump]
    sources = [found for one in given for found in _expanded(one)]
    room = MAX_DUMP_MIB * 2**20 - sum(map(_size, sources))
    if room < 0:
        raise _too_large()
    for source in sources:
        name = "The dump"
        if isinstance(source, Path) and source != STANDARD_INPUT:
            name = f'"{source.name}"'
        try:
            for value in [source] if isinstance(source, dict) else _values(_text(source, room)):
                yield from _objects(value)
        except _Unreadable as error:
            raise InputError(f"{name} cannot be read as a dump. {error} {_AGAIN}") from None


def read_unapplied(source: object) -> list[Document]:
    """Read a manifest to explain. Refuse one that holds Nodes, since that is a dump."""
    try:
        documents = read_manifest(source)
    except InputError:
        if not _NODE.search(_beginning(source)):
            raise
    else:
        if all(document.body["kind"] != "Node" for document in documents):
            return documents
    raise InputError(
        "This file holds Nodes, so it is a dump of a cluster and not a manifest. "
        "Use: schedlab explain --from FILE, or in Python schedlab.explain_dump(FILE)."
    )


def _beginning(source: object) -> bytes:
    if isinstance(source, str | Path) and os.path.isfile(source):  # noqa: PTH113  Any text is safe.
        with Path(source).open("rb") as file:
            return file.read(8 * MAX_BYTES)
    return source if isinstance(source, bytes) else b""


def _expanded(source: object) -> list[Path | str | bytes | Obj]:
    if isinstance(source, str) and not re.search(r"[\n{]", source):
        source = Path(source)
    if isinstance(source, os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            files = filter(Path.is_file, sorted(path.rglob("*")))
            return [one for one in files if one.suffix.lower() in SUFFIXES]
        return [path]
    if isinstance(source, str | bytes | dict):
        return [source]
    raise InputError(
        f"A dump cannot be a {type(source).__name__}. Give a file's path, or its text."
    )


def _size(source: Path | str | bytes | Obj) -> int:
    if not isinstance(source, Path):
        return len(source)
    if source == STANDARD_INPUT:
        return 0
    try:
        return source.stat().st_size
    except (OSError, ValueError):
        guess = did_you_mean(source.name, (found.name for found in source.parent.glob("*")))
        advice = guess or f" The working folder is {Path.cwd()}."
        raise InputError(f'There is no file "{shorten(str(source))}".{advice}') from None


def _too_large() -> InputError:
    return InputError(
        f"The dump is larger than {MAX_DUMP_MIB} MiB. Fetch less: leave out events, or "
        "finished pods, with --field-selector=status.phase!=Succeeded."
    )


def _text(source: Path | str | bytes, room: int) -> str:
    if isinstance(source, str):
        return source
    if isinstance(source, bytes):
        return decode(source).text
    if source == STANDARD_INPUT:
        return _read(sys.stdin.buffer, room)
    try:
        with source.open("rb") as file:
            return _read(file, room + source.stat().st_size)
    except OSError as error:
        raise InputError(f'Cannot read "{source}": {error.strerror}.') from None


def _read(file: BinaryIO, most: int) -> str:
    """Read text of at most `most` bytes. A pipe's size cannot be checked beforehand."""
    data = file.read(most + 1)
    if len(data) > most:
        raise _too_large()
    return decode(data).text


def _values(text: str) -> Iterator[Any]:
    if not text.strip():
        raise _Unreadable("It is empty.")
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
            raise _Unreadable(f"Its JSON is broken or cut short at line {error.lineno}.") from None
        except (RecursionError, ValueError):
            raise _Unreadable("Its JSON is nested too deep, or has too long a number.") from None
        yield value


def _yaml_values(text: str) -> Iterator[Any]:
    try:
        yield from _yaml_documents(text)
    except yaml.YAMLError as error:
        # libyaml's own words are fixed, and hold nothing from the file.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "")
        where = f" at line {mark.line + 1}: {problem}" if mark else ""
        raise _Unreadable(f"Its YAML is broken{where}.") from None


def _objects(value: Any, kind: str = "") -> Iterator[Obj]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, kind)
    elif isinstance(value, dict) and "items" in value and "spec" not in value:
        # The API server leaves the kind out of the items of a PodList.
        yield from _objects(value["items"] or [], str(value.get("kind", "")).removesuffix("List"))
    elif isinstance(value, dict) and isinstance(value.get("kind", kind or None), str):
        yield value if "kind" in value else value | {"kind": kind}
    elif value is not None:
        raise _Unreadable("It holds something that is not a Kubernetes object, such as a table.")


class _Unreadable(Exception):
    pass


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
                raise _Unreadable(f"It is nested more than {MAX_DEPTH} deep.")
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
                raise _Unreadable("Its YAML aliases repeat too much, or refer to nothing.")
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

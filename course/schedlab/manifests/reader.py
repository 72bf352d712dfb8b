"""From whatever a student hands to `apply`, to checked documents."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.manifests import pasted, syntax
from schedlab.manifests.checks import check
from schedlab.manifests.document import (
    MAX_BYTES,
    Document,
    Place,
    Problem,
    report,
    shorten,
    too_large,
)
from schedlab.manifests.parser import parse
from schedlab.manifests.python_objects import is_model, to_body
from schedlab.rules.kinds import KINDS
from schedlab.wording import did_you_mean

SUFFIXES = (".yaml", ".yml", ".json")


def read_manifest(source: object, *, first_line: int = 1, limit: int = MAX_BYTES) -> list[Document]:
    """Return the objects in YAML or JSON text, a file, a dict, a client model, or a list.

    `first_line` is the number that the student sees beside the first line of text.
    """
    sources = source if isinstance(source, list | tuple) else [source]
    return [document for one in sources for document in _read(one, first_line, limit)]


def _read(source: object, first_line: int, limit: int) -> list[Document]:
    if isinstance(source, str) and _names_a_file(source):
        source = Path(source.strip())
    if isinstance(source, Path):
        return _read_text(decode(read_file(source, limit)).text, 1, limit, str(source))
    if isinstance(source, str | bytes):
        if len(source if isinstance(source, bytes) else source.encode(errors="replace")) > limit:
            raise too_large("The manifest is", limit)
        text = decode(source).text if isinstance(source, bytes) else source
        return _read_text(text, first_line, limit)
    if isinstance(source, Mapping) or is_model(source):
        return _checked([(to_body(source), Place())], [])
    raise InputError(
        f"A manifest cannot be {shorten(repr(source))}. "
        "Give YAML text, a file's path, a dict, or a client model such as V1Pod."
    )


def _names_a_file(text: str) -> bool:
    name = text.strip()
    return name.lower().endswith(SUFFIXES) and not any(s in name for s in ("\n", ": ", "# "))


def read_file(path: Path, limit: int) -> bytes:
    if path.parts[:1] in (("http:",), ("https:",)):
        raise InputError("A manifest cannot be a web address. Paste its text, or save it first.")
    try:
        path = path.expanduser()
        if not path.exists():
            beside = (found.name for found in path.parent.glob("*"))
            fix = did_you_mean(path.name, beside) or f" The working folder is {Path.cwd()}."
            raise InputError(f'There is no file "{path}".{fix}')
        if not path.is_file():
            raise InputError(f'"{path}" is not a file. Name a .yaml or .json file.')
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f'Cannot read "{shorten(str(path))}": {reason}.') from None
    if len(data) > limit:
        raise too_large(f'"{path}" is', limit)
    return data


def _read_text(text: str, first_line: int, limit: int, file: str = "") -> list[Document]:
    lines = pasted.tidy(text)
    # Lost indentation causes a dozen other faults, none of them worth reading.
    if lost := syntax.lost_indentation(lines, first_line):
        raise report(lost, file)
    parsed, problems = parse(lines, first_line, limit)
    return _checked([(found.value, found.place) for found in parsed], problems, file)


def _checked(
    values: list[tuple[Any, Place]], problems: list[Problem], file: str = ""
) -> list[Document]:
    documents = []
    # What is badly written is also misread, so one line gets one message.
    faulty_lines = {problem.line for problem in problems}
    for outer, outer_place in values:
        for value, place in _flatten(outer, outer_place):
            if isinstance(value, dict):
                documents.append(Document(value, place, file))
                found = check(documents[-1])
            else:
                text = f'"{shorten(str(value))}" is not a Kubernetes object.'
                found = [Problem(place.line, f'{text} One starts like "apiVersion: v1".')]
            problems += [problem for problem in found if problem.line not in faulty_lines]
            if len(problems) > 100:
                raise report(problems, file)
    if problems:
        raise report(problems, file)
    return documents


def _flatten(value: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    """Yield the objects in a `kind: List`, a `PodList` and the like, or a bare list."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten(item, place.children.get(index, Place()))
    elif isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        items = value["items"] or []
        kind = value["kind"].removesuffix("List")
        if kind in KINDS and isinstance(items, list):
            # The API server leaves these out of the items of a typed list.
            inherited = {"apiVersion": value.get("apiVersion"), "kind": kind}
            items = [inherited | item if isinstance(item, dict) else item for item in items]
        yield from _flatten(items, place.children.get("items", Place()))
    else:
        yield value, place

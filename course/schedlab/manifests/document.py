"""One object from a manifest, and where each of its fields was written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from schedlab.errors import InputError
from schedlab.rules.objects import Obj, dig
from schedlab.wording import counted, some

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
_MAX_PROBLEMS_SHOWN = 8

FieldPath = tuple[str | int, ...]


@dataclass(slots=True)
class Place:
    """The line of a value, how it was spelt, and the places of the values in it."""

    line: int | None = None
    spelling: str = ""
    children: dict[str | int, "Place"] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem:
    line: int | None
    text: str


@dataclass(frozen=True)
class Document:
    body: Obj
    place: Place = field(default_factory=Place)
    file: str = ""

    @property
    def title(self) -> str:
        """The object's kind and name, such as `Pod "bee"`."""
        name = dig(self.body, "metadata", "name")
        kind = self.body.get("kind", "The object")
        return f'{kind} "{name}"' if name else str(kind)

    def value_at(self, path: FieldPath) -> Any:
        """Return the value of a field, or None if it was left out."""
        value: Any = self.body
        try:
            for step in path:
                value = value[step]
        except (LookupError, TypeError):
            return None
        return value

    def place_of(self, path: FieldPath) -> Place:
        """Return the place of a field or, if it was left out, of its nearest parent."""
        place = self.place
        for step in path:
            if step not in place.children:
                break
            place = place.children[step]
        return place

    def problem(self, path: FieldPath, text: str) -> Problem:
        """Return a problem at the field's line or, for a Python object, at the field's path."""
        line = self.place_of(path).line
        if line is None and len(path) > 1:
            text = f"At {dotted(path)}: {text}"
        return Problem(line, text)


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yield every value inside `value`, with its path, parents first."""
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step), child
            yield from walk(child, (*path, step))


def dotted(path: FieldPath) -> str:
    """Format a path as Kubernetes does: `spec.tolerations[0].effect`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def report(problems: Iterable[Problem], file: str = "", heading: str = "") -> InputError:
    """Return one error that lists the problems in the order of their lines."""
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)
    lines = [_located(problem, file) for problem in ordered[:_MAX_PROBLEMS_SHOWN]]
    if len(ordered) > len(lines):
        lines.append(f"There are {len(ordered) - len(lines)} more.")
    if len(lines) > 1 and not heading:
        heading = f"The manifest has {len(ordered)} problems."
    return InputError("\n  ".join([heading, *lines] if heading else lines))


def too_large(what: str, limit: int) -> InputError:
    return InputError(f"{what} larger than {limit >> 20} MiB. Give only the objects that you need.")


def skipped_note(names: list[str]) -> list[str]:
    """Return the note about these skipped files, if there are any."""
    files = f"{counted(len(names), 'file')} that cannot be read as Kubernetes objects"
    return [f"Skipped {files}: {some(names, 3)}."] if names else []


def _located(problem: Problem, file: str) -> str:
    text = shorten(problem.text, 600)
    if problem.line is None:
        return text
    return f"{file}, line {problem.line}: {text}" if file else f"Line {problem.line}: {text}"

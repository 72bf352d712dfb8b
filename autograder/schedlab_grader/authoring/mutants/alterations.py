"""Named, altered copies of nested data. The original is never edited."""

from collections.abc import Callable, Iterator
from typing import Any

from schedlab.rules.objects import Obj, dig

# A name, and the altered copy.
Alterations = Iterator[tuple[str, Any]]
OTHER = "other"


def with_value(obj: Obj, path: list[str], value: Any) -> Obj:
    """A copy with this value at the path. An empty value goes, and so do parents left empty."""
    key, *rest = path
    value = with_value(obj.get(key) or {}, rest, value) if rest else value
    copy = {name: kept for name, kept in obj.items() if name != key}
    return copy if value in (None, [], {}) else copy | {key: value}


def inside(obj: Obj, path: list[str], alterations: Alterations) -> Alterations:
    return ((name, with_value(obj, path, value)) for name, value in alterations)


def in_place(items: list[Any], index: int, alterations: Alterations, prefix: str) -> Alterations:
    for name, item in alterations:
        yield f"{prefix}{name}", [*items[:index], item, *items[index + 1 :]]


def in_list(items: list[Any], index: int, alterations: Alterations, prefix: str) -> Alterations:
    """Yield the list without the item, and then with each alteration in the item's place."""
    yield f"{prefix}dropped", items[:index] + items[index + 1 :]
    yield from in_place(items, index, alterations, prefix)


def each(
    obj: Obj,
    path: list[str],
    alter: Callable[[Obj], Alterations],
    noun: str | Callable[[Obj], str],
    *,
    may_drop: bool = True,
) -> Alterations:
    """Drop and then alter each item of the list at the path. A fixed `noun` is numbered."""
    items, place = dig(obj, *path) or [], in_list if may_drop else in_place
    for index, item in enumerate(items):
        prefix = numbered(noun, index, items) if isinstance(noun, str) else f"{noun(item)}, "
        yield from inside(obj, path, place(items, index, alter(item), prefix))


def dropping(obj: Obj, *keys: str) -> Alterations:
    return ((f"{key} dropped", with_value(obj, [key], None)) for key in keys if key in obj)


def one_more_or_less(obj: Obj, *keys: str) -> Alterations:
    for key in keys:
        if isinstance(obj.get(key), int):
            yield f"{key} one higher", obj | {key: obj[key] + 1}
            yield f"{key} one lower", obj | {key: obj[key] - 1}


def numbered(noun: str, index: int, items: list[Any]) -> str:
    return f"{noun} {index + 1}, " if len(items) > 1 else f"{noun}, "


def short(key: str) -> str:
    return key.rpartition("/")[2]

"""Tests a device against a CEL selector, with the CEL project's own library.

The library's functions read no files and make no calls. Kubernetes adds some of its own, of which
only the usual ones for quantities and versions are here. Any other makes a selector unreadable.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from schedlab.rules.objects import Obj
from schedlab.rules.requests import exact_amount
from schedlab.wording import with_article

if TYPE_CHECKING:
    from cel_expr_python import cel

# The library limits loops, but not how large a value grows, and no API server has checked a file.
# Each macro can multiply a value by the selector's length, so this is the longest for each count.
_LONGEST = (10240, 2000, 600, 250)
_MACROS = re.compile(r"\b(?:all|bind|exists|exists_one|filter|map|optFlatMap|optMap)\b")
_GROWING = re.compile(r"\b(?:format|join|replace)\b")
_MAPS = re.compile(r"""\b(?:attributes|capacity)\b(?:\s*\[\??\s*["']([\w.-]+)["']\s*\])?""")
_READS_VERSIONS = re.compile(r"\b(?:semver|major|minor|patch)\(")


class Unreadable(Exception):
    """The selector's answer is not known. The message says why."""


def selects_device(expression: str, driver: str, attributes: Obj, capacity: Obj) -> bool:
    """`attributes` and `capacity` are as in a ResourceSlice, with the domain in every name."""
    program, domains = _compiled(expression)
    device: Obj = {"driver": driver}
    try:
        for field, entries in (("attributes", attributes), ("capacity", capacity)):
            device[field] = {domain: {} for domain in domains}
            for full_name, entry in entries.items():
                domain, _, name = full_name.partition("/")
                if "version" in entry and name in expression:
                    _check_reads_versions(expression, name)
                device[field].setdefault(domain, {})[name] = _value(entry)
        answer = program.eval(data={"device": device}).value()
    except (RuntimeError, TypeError, ValueError) as error:
        raise Unreadable(_gist(error)) from error
    if not isinstance(answer, bool):  # An error is a value too.
        raise Unreadable(_gist(answer))
    return answer


def _check_reads_versions(expression: str, name: str) -> None:
    # To compare a version with a string is an error in Kubernetes, and would be false here.
    if not _READS_VERSIONS.search(expression):
        raise Unreadable(f"{name} is a version, which needs semver()")


def _gist(error: object) -> str:
    first_line = str(error).partition("\n")[0]
    return re.sub(r"^([A-Z_]+: )*(<input>\S* )?| \(in container.*", "", first_line)[:80]


@lru_cache(maxsize=256)
def _compiled(expression: str) -> tuple["cel.Expression", list[str]]:
    """Return the program, and the domains that it must find even if a device has none of them."""
    macros = len(_MACROS.findall(expression))
    if macros >= len(_LONGEST) or len(expression) > _LONGEST[macros] or _GROWING.search(expression):
        raise Unreadable("it could take too long")
    try:
        program = _environment().compile(expression)
    except (ImportError, RuntimeError, TypeError) as error:
        raise Unreadable(_gist(error)) from error
    # Kubernetes gives an empty map for an unknown domain, but does not list it among the keys.
    domains = _MAPS.findall(expression)
    if not all(domains) and re.search(r"\?|has\(", expression):
        raise Unreadable("it tests for a domain that it does not name in brackets")
    return program, domains if all(domains) else []


# The library takes no new types, so a quantity or a version is a list that starts with a tag.
def _quantity(text: str) -> list[Any]:
    return ["quantity", str(exact_amount(text))]


def _semver(text: str) -> list[Any]:
    return ["semver", text.partition("+")[0]]


def _value(entry: Obj) -> Any:
    ((kind, value),) = entry.items()
    return _quantity(value) if kind == "value" else _semver(value) if kind == "version" else value


def _numbers(tagged: list[Any]) -> list[Any]:
    if tagged[0] == "quantity":
        return [Fraction(tagged[1])]
    return [int(part) for part in tagged[1].split(".")]  # A pre-release is left unreadable.


def _compare(one: list[Any], other: list[Any]) -> int:
    if one[0] != other[0]:
        raise ValueError(f"it compares {with_article(one[0])} with {with_article(other[0])}")
    a, b = _numbers(one), _numbers(other)
    return (a > b) - (a < b)


@cache
def _environment() -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    types = cel.Type
    tagged = types.List(types.DYN)
    functions: dict[str, tuple[list[cel.Type], cel.Type, Callable[..., Any]]] = {
        "quantity": ([types.STRING], tagged, _quantity),
        "semver": ([types.STRING], tagged, _semver),
        "compareTo": ([tagged, tagged], types.INT, _compare),
        "isGreaterThan": ([tagged, tagged], types.BOOL, lambda a, b: _compare(a, b) > 0),
        "isLessThan": ([tagged, tagged], types.BOOL, lambda a, b: _compare(a, b) < 0),
        "asInteger": ([tagged], types.INT, lambda quantity: int(quantity[1])),
        "asApproximateFloat": ([tagged], types.DOUBLE, lambda one: float(Fraction(one[1]))),
        "major": ([tagged], types.INT, lambda version: _numbers(version)[0]),
        "minor": ([tagged], types.INT, lambda version: _numbers(version)[1]),
        "patch": ([tagged], types.INT, lambda version: _numbers(version)[2]),
    }
    return cel.NewEnv(
        variables={"device": types.Map(types.STRING, types.DYN)},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[
            cel.FunctionDecl(name, [cel.Overload(name, gives, takes, takes[0] is tagged, run)])
            for name, (takes, gives, run) in functions.items()
        ],
    )

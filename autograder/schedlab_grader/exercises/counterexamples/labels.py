"""The few sets of labels that some selector expressions can tell apart.

For each key that they mention, a thing lacks it, has a value that they mention, has a value that
nobody mentions, or has a whole number next to one that they mention.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, count, product

from schedlab.rules.objects import Obj, labels_of
from schedlab.rules.selectors import as_integer, expression_holds
from schedlab.wording import listed
from schedlab_grader.exercises.counterexamples.counterexample import PastTheBound

MAX_CASES = 4096
# Every mentioned key, with None where it is absent.
Labels = dict[str, str | None]

_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_WORD = r"[\w./-]+"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD})|(?P<key>{_WORD})"
    rf"(?:\s*(?P<sign>==?|!=|<|>)\s*(?P<value>[\w.-]*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]+)\))?)\s*"
)
_OPERATORS = {
    "=": "In",
    "==": "In",
    "!=": "NotIn",
    ">": "Gt",
    "<": "Lt",
    "in": "In",
    "notin": "NotIn",
}


def expression(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator, "values": list(values)}


def parse_selector(text: str) -> list[Obj]:
    """The expressions of a selector as `kubectl get -l` takes it. Empty text selects everything."""
    expressions = []
    for part in re.split(r",(?![^()]*\))", text) if text.strip() else []:
        match = _REQUIREMENT.fullmatch(part)
        if match is None or (match["sign"] in ("<", ">") and as_integer(match["value"]) is None):
            raise ValueError(
                f'"{part}" is not a label selector. Write it like disk=ssd, disk!=ssd, disk, '
                "!disk, disk in (ssd,nvme) or generation>7"
            )
        if match["absent"]:
            expressions.append(expression(match["absent"], "DoesNotExist"))
        elif match["sign"]:
            expressions.append(expression(match["key"], _OPERATORS[match["sign"]], match["value"]))
        elif match["set"]:
            values = (value.strip() for value in match["values"].split(","))
            expressions.append(expression(match["key"], _OPERATORS[match["set"]], *values))
        else:
            expressions.append(expression(match["key"], "Exists"))
    return expressions


def equalities(labels: Mapping[str, str]) -> list[Obj]:
    return [expression(key, "In", value) for key, value in labels.items()]


def expressions_of(selector: Obj | None) -> list[Obj]:
    """Those of a label selector."""
    selector = selector or {}
    return equalities(selector.get("matchLabels") or {}) + (selector.get("matchExpressions") or [])


def all_hold(expressions: Iterable[Obj], labels: Mapping[str, str]) -> bool:
    return all(expression_holds(one, labels) for one in expressions)


def present(labels: Labels) -> dict[str, str]:
    return {key: value for key, value in labels.items() if value is not None}


def labels_text(labels: Labels) -> str:
    """To follow "with"."""
    absent = [key for key, value in labels.items() if value is None]
    parts = [f"{key}={value}" for key, value in present(labels).items()]
    if absent:
        parts.append(f"no label {listed(absent, 'or')}")
    return listed(parts)


def rule_text(expressions: list[Obj]) -> str:
    """To follow "with"."""

    def text(one: Obj) -> str:
        key, values = one["key"], one["values"]
        pairs = listed((f"{key}={value}" for value in values), "or")
        return {
            "In": f"({pairs})" if len(values) > 1 and len(expressions) > 1 else pairs,
            "NotIn": listed(f"{key}!={value}" for value in values),
            "Exists": f"a label {key}",
            "DoesNotExist": f"no label {key}",
            "Gt": f"{key} above {listed(values)}",
            "Lt": f"{key} below {listed(values)}",
        }[one["operator"]]

    return listed(map(text, expressions))


def one_of_each(key: str, values: Iterable[str | None], expressions: list[Obj]) -> list[str | None]:
    """The first of each group of values that the expressions treat alike."""
    about_key = [one for one in expressions if one["key"] == key]
    groups: dict[tuple[bool, ...], str | None] = {}
    for value in values:
        labels = present({key: value})
        groups.setdefault(tuple(expression_holds(one, labels) for one in about_key), value)
    return list(groups.values())


def _values_to_try(key: str, expressions: list[Obj], examples: list[Obj]) -> list[str]:
    """Familiar values come first, so that they stand for their group in a message."""
    about_key = [one for one in expressions if one["key"] == key]
    bounds = [v for one in about_key if one["operator"] in ("Gt", "Lt") for v in one["values"]]
    named = [v for one in about_key if one["operator"] in ("In", "NotIn") for v in one["values"]]
    numbers = {n for value in (*bounds, *named) if (n := as_integer(value)) is not None}
    # A label's value cannot start with a minus sign.
    nearby = sorted({max(0, number + step) for number in numbers for step in (-1, 0, 1)})
    in_use = sorted({labels_of(obj)[key] for obj in examples if key in labels_of(obj)})
    opposites = [_OPPOSITES[value] for value in named if value in _OPPOSITES]
    unmentioned = next(v for n in count() if (v := f"other{n or ''}") not in named)
    return [*map(str, nearby), *in_use, *opposites, *named, unmentioned]


def label_cases(expressions: list[Obj], examples: list[Obj], weight: int = 1) -> Iterator[Labels]:
    """One set of labels for each case, those with the fewest labels first.

    `examples` are objects whose values people will know. Each case counts `weight` times toward
    the bound, for a caller that tries it in several ways.
    """
    expressions = [one | {"values": one.get("values") or []} for one in expressions]
    keys = list(dict.fromkeys(one["key"] for one in expressions))
    values = {
        key: one_of_each(key, [None, *_values_to_try(key, expressions, examples)], expressions)[1:]
        for key in keys
    }
    varying = [key for key in keys if values[key]]
    tried = count(weight, weight)
    for size in range(len(varying) + 1):
        for chosen in combinations(varying, size):
            for combination in product(*(values[key] for key in chosen)):
                if next(tried) > MAX_CASES:
                    raise PastTheBound(f"its rules tell over {MAX_CASES} cases apart")
                yield dict.fromkeys(keys) | dict(zip(chosen, combination, strict=True))

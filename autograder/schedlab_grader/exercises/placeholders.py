"""Puts a variant's drawn values into its task, hints and answers, which are Jinja templates."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, StrictUndefined

from schedlab.wording import listed


def _code(names: str | Iterable[object], word: str = "and") -> str:
    return listed([f"`{name}`" for name in ([names] if isinstance(names, str) else names)], word)


def _yaml(value: Any) -> str:
    import yaml

    # Through JSON, so that a list which is used twice does not become an alias.
    return yaml.safe_dump(json.loads(json.dumps(value)), sort_keys=False).rstrip("\n")


_ENVIRONMENT = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters |= {"code": _code, "listed": listed, "json": json.dumps, "yaml": _yaml}
_template = cache(_ENVIRONMENT.from_string)


def fill(text: str, values: Mapping[str, Any]) -> str:
    return _template(text).render(values).strip() if "{" in text else text

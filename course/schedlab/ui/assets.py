"""The templates, style sheets and scripts that lie beside the code."""

import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup, escape


def asset(name: str) -> str:
    return (files("schedlab.ui") / name).read_text("utf-8")


def with_code(text: object) -> Markup:
    """Escape a message, and show what it has between backticks as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def template(name: str, **helpers: object) -> Template:
    """Load a template that escapes all the text that it is given."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["with_code"] = with_code
    return environment.from_string(asset(name), globals=helpers)

"""The templates, style sheets and scripts that lie beside the code."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template


def asset(name: str) -> str:
    return (files("schedlab.ui") / name).read_text("utf-8")


def template(name: str, **helpers: object) -> Template:
    """Load a template that escapes all the text that it is given."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(asset(name), globals=helpers)

"""The official client's objects in a notebook: one line that unfolds, in place of a hundred."""

from html import escape
from typing import Any

from schedlab.manifests.python_objects import is_model

_MOST_LINES = 20


def fold_client_models(shell: Any) -> None:
    # By name, since to import pydantic is slow.
    formatter = shell.display_formatter.formatters["text/html"]
    formatter.for_type_by_name("pydantic.main", "BaseModel", _folded)


def _folded(model: Any) -> str | None:
    if not is_model(model) or (text := repr(model)).count("\n") < _MOST_LINES:
        return None
    name = getattr(getattr(model, "metadata", None), "name", "")
    title = f"{type(model).__name__} {name}".strip()
    summary = f"<summary>{escape(title)}: click to see its fields</summary>"
    return f"<details>{summary}<pre>{escape(text)}</pre></details>"

"""Values as a notebook file or a kernel's message holds them, which may be of any shape."""

import math
from collections.abc import Mapping
from typing import Any


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and value >= 0


def cells_of(notebook: Mapping[str, Any]) -> list[dict[str, Any]]:
    cells = notebook.get("cells")
    return [cell for cell in cells if isinstance(cell, dict)] if isinstance(cells, list) else []


def as_text(value: object) -> str:
    """A notebook's text, which may be a list of lines, without what UTF-8 cannot hold."""
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode(errors="replace").decode()

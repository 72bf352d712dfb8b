"""Makes a student's text and output small and inert.

The Formgrader shows both inside the instructor's own Jupyter session, where a script could do
anything that the instructor can.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import nh3
from markdown_it import MarkdownIt
from nbformat import NotebookNode, from_dict

from schedlab_grader.notebooks.cells import as_text

_TEXT_CHARACTERS = 20_000
_CELL_CHARACTERS = 300_000
_NOTEBOOK_CHARACTERS = 3_000_000
_OUTPUTS_A_CELL = 50
_IMAGES = ("image/png", "image/jpeg")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\n]+")
_CUT = "\n[The rest of this output was cut.]\n"
_STYLES = {"color", "font-family", "font-size", "font-weight", "text-align", "white-space", "width"}


def _image(data: object) -> str:
    text = as_text(data)
    return text.replace("\n", "") if _BASE64.fullmatch(text) else ""


def inert_markdown(source: str, attachments: Mapping[str, Any]) -> str:
    """Return the text with its HTML shown as typed, and no link that runs or loads."""
    if not re.search(r"<|\]\s*[(:]", source):
        return source
    for name, bundle in attachments.items():
        for kind in _IMAGES:
            if isinstance(bundle, dict) and (image := _image(bundle.get(kind))):
                source = source.replace(f"(attachment:{name})", f"(data:{kind};base64,{image})", 1)
    html = _clean(MarkdownIt("commonmark", {"html": False}).enable("table").render(source))
    # On one line, so that nbconvert takes all of it as HTML and none as Markdown.
    return "<div>" + re.sub(r"\r\n?|\n", "&#10;", html.strip()) + "</div>"


def _address(tag: str, attribute: str, value: str) -> str | None:
    if attribute == "src":
        return value if value.startswith(tuple(f"data:{kind};" for kind in _IMAGES)) else None
    if attribute == "href":
        return value if value.startswith(("https://", "http://")) else None
    return value


def _clean(html: str) -> str:
    attributes = nh3.ALLOWED_ATTRIBUTES | {"*": {"class", "style", "title"}, "details": {"open"}}
    return nh3.clean(
        html,
        attributes=attributes,
        attribute_filter=_address,
        url_schemes={"http", "https", "data"},
        filter_style_properties=_STYLES,
    )


@cache
def _own_style_sheets() -> set[str]:
    sheets = (path for path in files("schedlab.ui").iterdir() if path.name.endswith(".css"))
    return {" ".join(sheet.read_text("utf-8").split()) for sheet in sheets}


def inert_html(html: str) -> str:
    """Remove scripts and all that loads. Only the course's own style sheets stay."""
    squeezed = " ".join(html.split())
    kept = sorted(sheet for sheet in _own_style_sheets() if sheet in squeezed)
    return "".join(f"<style>{sheet}</style>" for sheet in kept) + _clean(html)


def _shortened(text: str, room: int = _TEXT_CHARACTERS) -> str:
    return text if len(text) <= room else text[:room] + _CUT


def error_output(name: str, message: str) -> NotebookNode:
    fields = {"ename": name, "evalue": message, "traceback": [f"{name}: {message}"]}
    output: NotebookNode = from_dict({"output_type": "error"} | fields)
    return output


class Outputs:
    """Collects a kernel's messages, cell by cell, within a budget for the cell and the notebook."""

    def __init__(self) -> None:
        self._notebook_room = _NOTEBOOK_CHARACTERS
        self.start_cell()

    def start_cell(self) -> None:
        self.of_cell: list[NotebookNode] = []
        self._room = min(_CELL_CHARACTERS, self._notebook_room)
        self._stream_room, self._is_cut = _TEXT_CHARACTERS, False

    def add(self, kind: str, content: Mapping[str, Any]) -> None:
        if kind == "clear_output":
            self.start_cell()
        elif kind == "stream":
            self._add_stream(content.get("name") == "stderr", as_text(content.get("text")))
        elif kind == "error":
            self._add_error(content)
        elif kind in ("display_data", "execute_result") and isinstance(content.get("data"), dict):
            self._add_display(kind, content["data"])

    def cut(self) -> None:
        if not self._is_cut:
            self._is_cut = True
            self._append(output_type="stream", name="stdout", text=_CUT)

    def _append(self, **fields: object) -> None:
        self.of_cell.append(from_dict(fields))

    def _has(self, kind: str) -> bool:
        return any(output.output_type == kind for output in self.of_cell)

    def _spend(self, size: int) -> bool:
        if size > self._room or len(self.of_cell) >= _OUTPUTS_A_CELL:
            self.cut()
            return False
        self._room -= size
        self._notebook_room -= size
        return True

    def _add_stream(self, is_stderr: bool, text: str) -> None:
        name, kept = "stderr" if is_stderr else "stdout", text[: self._stream_room]
        if kept and self._spend(len(kept)):
            self._stream_room -= len(kept)
            if self.of_cell and self.of_cell[-1].get("name") == name and not self._is_cut:
                self.of_cell[-1].text += kept
            else:
                self._append(output_type="stream", name=name, text=kept)
        if kept != text:
            self.cut()

    # nbgrader scores an ordinary test cell by its error or its value, so neither is ever dropped.
    def _add_error(self, content: Mapping[str, Any]) -> None:
        if not self._has("error"):
            name, message = as_text(content.get("ename")), as_text(content.get("evalue"))
            output = error_output(name[:100], _shortened(message, 2000))
            lines = content.get("traceback")
            trace = _shortened("\n".join(map(as_text, lines if isinstance(lines, list) else [])))
            if trace and self._spend(len(trace)):
                output.traceback = [trace]
            self.of_cell.append(output)

    def _add_display(self, kind: str, offered: dict[str, Any]) -> None:
        data = {"text/plain": _shortened(as_text(offered.get("text/plain"))) or "(not shown)"}
        data |= {name: image for name in _IMAGES if (image := _image(offered.get(name)))}
        if 0 < len(html := as_text(offered.get("text/html"))) <= self._room:
            data["text/html"] = inert_html(html)
        is_value = kind == "execute_result" and not self._has(kind)
        if not self._spend(sum(map(len, data.values()))):
            if not is_value:
                return
            data = {"text/plain": _shortened(data["text/plain"], 200)}
        if is_value:
            self._append(output_type=kind, data=data, metadata={}, execution_count=None)
        else:
            self._append(output_type="display_data", data=data, metadata={})

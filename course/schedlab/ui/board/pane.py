"""The board's own widgets: its panes, and the dock that moves it beside the notebook."""

import re
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from schedlab.ui.assets import asset, template
from schedlab.ui.fallback import LIVE
from schedlab.ui.picture import picture_css
from schedlab.ui.text_feed import TextFeed

Click = dict[str, str]

_TOKEN = re.compile(
    r"""(?P<string>f?"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?P<comment>\#.*)|(?P<flag>(?<=\s)--[\w-]+)"""
    r"|(?P<keyword>(?<![\w=/.-])(?:from|import|for|in|if|not|and|or|raise|continue|while|try|except|"
    r"as|def|return)(?![\w=/.:-]))"
    r"|(?P<plain>\w+|[\s\S])"
)


def _tokens(code: str) -> Iterator[tuple[str | None, str]]:
    return ((token.lastgroup, token[0]) for token in _TOKEN.finditer(code))


@cache
def panels() -> Any:
    """Return the macros of panels.html. Each escapes the text that it is given."""
    return template("board/panels.html", tokens=_tokens).module


class Pane(anywidget.AnyWidget):
    """A region of the board: HTML from the kernel, patched into the page, and clicks sent back."""

    _esm = asset("board/pane.js")
    _css = "\n".join([picture_css(), asset("board/board.css"), asset("board/controls.css")])

    feed_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, name: str, on_click: Callable[[Click], None]) -> None:
        self.feed = TextFeed()
        # Not `add_class`, which is an update: see text_feed.py.
        super().__init__(feed_id=self.feed.model_id, _dom_classes=[f"slb-{name}-pane"])
        self._on_click = on_click
        self.on_msg(self._receive)

    @property
    def html(self) -> str:
        return str(self.feed.value)

    @html.setter
    def html(self, html: str) -> None:
        self.feed.value = html

    def _receive(self, pane: object, message: Click, buffers: object) -> None:
        if message.get("do") != "hello":
            self._on_click(message)
            return
        # A page that has just loaded may have missed an update, and its clock may differ from ours.
        self.feed.send({"now": time.time()})
        self.feed.send_state("value")


class Dock(anywidget.AnyWidget):
    """Docks a board. A cell shows `holder`, which holds the board until a page has docked it."""

    _esm = asset("board/announce.js") + asset("board/dock.js")
    _css = asset("board/dock.css")

    board_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, board: Any) -> None:
        super().__init__(board_id=board.model_id)
        self._board = board
        self.holder = widgets.VBox([self, board], _dom_classes=["slb-holder", LIVE])
        self.on_msg(self._receive)

    def _receive(self, dock: object, message: dict[str, bool], buffers: object) -> None:
        self.holder.children = [self] if message.get("isDocked") else [self, self._board]

"""Moves the board to a panel beside the notebook. Only the page knows if it has room for one."""

from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from schedlab.ui.assets import asset


class Dock(anywidget.AnyWidget):
    """Docks a board. A cell shows `holder`, which holds the board until a page has docked it."""

    _esm = asset("board/dock.js")
    _css = asset("board/dock.css")

    board_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, board: Any) -> None:
        super().__init__(board_id=board.model_id)
        self._board = board
        self.holder = widgets.VBox([self, board]).add_class("slb-holder")
        self.on_msg(self._receive)

    def _receive(self, dock: object, message: dict[str, bool], buffers: object) -> None:
        self.holder.children = [self] if message.get("isDocked") else [self, self._board]

"""Text for an anywidget's script, sent through a plain widget that is never shown.

anywidget gives a script two seconds to load. On a busy machine that is too few, and it then drops
every message from the kernel, for good and in silence. A plain widget has no such limit.
So an anywidget gets all of its own state, even its classes, in its constructor.
"""

import threading
from typing import Any

import ipywidgets as widgets


class TextFeed(widgets.Label):  # type: ignore[misc]
    def __init__(self, value: str = "") -> None:
        self._sending = threading.RLock()
        super().__init__(value)

    def send_state(self, key: Any = None) -> None:
        # Several threads write. Unlocked, an older state could be the last to be sent.
        with self._sending:
            super().send_state(key)

"""Keeps the open start page's table current, from the page's own kernel. No cell has to run."""

import threading
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import anywidget
import traitlets

from schedlab.ui.text_feed import TextFeed
from schedlab_grader.practice.progress.overview import candidates
from schedlab_grader.practice.progress.start_page import progress_markdown
from schedlab_grader.practice.progress.store import FILE

_POLL_SECONDS = 1


class LiveTable(anywidget.AnyWidget):
    """A hidden widget that updates the table: JupyterLab runs every widget's script."""

    _esm = (files("schedlab_grader.practice.progress") / "live_start_page.js").read_text("utf-8")

    feed_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, folder: Path) -> None:
        self._folder, self._feed = folder, TextFeed(progress_markdown(folder))
        super().__init__(feed_id=self._feed.model_id)
        self.on_msg(lambda *_: self._feed.send_state("value"))
        threading.Thread(target=self._follow, name="schedlab-start-page", daemon=True).start()

    def _follow(self) -> None:
        seen = None
        while True:
            time.sleep(_POLL_SECONDS)
            with suppress(OSError):  # A file went while it was being looked at.
                paths = [*candidates(self._folder), *self._folder.glob(f"*/{FILE}")]
                if (stamps := {path: path.stat().st_mtime_ns for path in paths}) != seen:
                    seen, self._feed.value = stamps, progress_markdown(self._folder)

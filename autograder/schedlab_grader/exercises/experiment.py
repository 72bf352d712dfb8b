"""The frame of a lab's widget experiment: a Start button, its controls, and what happened."""

import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import escape
from typing import TypeVar

import ipywidgets as widgets

from schedlab.errors import SchedlabError
from schedlab.explain import Explanation
from schedlab.files import write_atomic
from schedlab.kube.cluster import Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import Banner, show_banner
from schedlab.ui.board.feed import Feed
from schedlab.ui.board.threads import Repeater
from schedlab.ui.explanation import explanation_html
from schedlab.ui.fallback import LIVE, display_with_fallback
from schedlab.ui.picture import ROOMY_NODES, picture_html

# What an action returns is shown: text as text, a table or an explanation as itself.
Action = Callable[[], object]
W = TypeVar("W")
_CLEARED = "The cluster has been cleared for something else. To go on, press Start."
_STOPPED = "This experiment has stopped. Run this cell again to use it."
# The pause between looks at a cluster that keeps changing.
_REST_SECONDS = 0.3
_BANNER = Banner(title="Experiment", detail="Nothing here is marked.")


def _html(value: object) -> str:
    if isinstance(value, Explanation):
        return explanation_html(value)
    if hasattr(value, "_repr_html_"):
        return f'<div class="jp-RenderedHTMLCommon">{value._repr_html_()}</div>'
    style = "white-space:pre-wrap;line-height:1.5;font-family:var(--jp-code-font-family,monospace)"
    return f'<div role="status" style="{style}">{escape(str(value or ""))}</div>'


class _Frame(widgets.VBox):  # type: ignore[misc]
    def _ipython_display_(self) -> None:
        display_with_fallback(self, f"<p><em>{_STOPPED}</em></p>", _STOPPED)


class Experiment:
    """A frame for widgets. Its Start button resets the cluster and calls `scene`.

    It does so again once a set-up cell, a reset or another experiment has taken the cluster.
    """

    def __init__(self, cluster: Cluster, scene: Action) -> None:
        self._cluster, self._scene = cluster, scene
        self._home, self._token = cluster.connection.home, secrets.token_hex(8)
        # The lock keeps actions and the following thread apart.
        self._lock, self._is_busy = threading.RLock(), False
        self._followed: list[tuple[widgets.ValueWidget, Callable[[Snapshot], object]]] = []
        self._watchers: list[Feed | Repeater] = []
        self._controls = widgets.VBox(layout={"display": "none"})
        self._message = widgets.HTML(_html("Start clears the cluster for this experiment."))
        self._picture = widgets.HTML()
        self._start = self.button("Start", self._begin)
        self._start.button_style, self._start.layout.width = "primary", "9em"

    def button(self, text: str, action: Action) -> widgets.Button:
        button = widgets.Button(description=text, layout={"width": "auto"})
        button.on_click(lambda _: self._run(action))
        return button

    def on_change(self, control: W, action: Action) -> W:
        """Run `action` whenever the control's value changes. Returns the control."""
        widget: widgets.ValueWidget = control
        if widget.has_trait("continuous_update"):
            widget.continuous_update = False

        def changed(change: dict[str, object]) -> None:
            with self._lock:
                if not self._is_busy:  # Otherwise we have set the value ourselves.
                    # While this waited for the lock, following may have put the old value back.
                    self._set(widget, change["new"])
                    self._run(action)

        widget.observe(changed, "value")
        return control

    def follow(self, control: W, read: Callable[[Snapshot], object]) -> W:
        """Keep the control's value at what `read` finds in the cluster. Returns the control."""
        self._followed.append((control, read))
        return control

    def show(self, *rows: Sequence[widgets.Widget]) -> widgets.Widget:
        """The whole experiment, with these rows of controls."""
        self._controls.children = [widgets.HBox(row, layout={"flex_flow": "wrap"}) for row in rows]
        frame = {"border": "1px solid var(--jp-border-color2)", "padding": "8px"}
        parts = [self._start, self._controls, self._picture, self._message]
        return _Frame(parts, layout=frame, _dom_classes=[LIVE])

    def _begin(self) -> object:
        self._cluster.reset()
        self._controls.layout.display, self._start.description = "flex", "Start again"
        return self._scene()

    def _claim_scene(self) -> None:
        with suppress(OSError):  # The cluster has gone, which the next request will say.
            write_atomic(self._home.scene_file, self._token)
        show_banner(self._home, _BANNER)

    def _run(self, action: Action) -> None:
        with self._lock:
            if action == self._begin or self._keeps_scene():
                self._act(action)

    def _keeps_scene(self) -> bool:
        """Return whether the cluster is still ours. If it is not, offer only Start."""
        if self._home.holds_scene(self._token):
            return True
        while self._watchers:
            self._watchers.pop().stop()
        self._controls.layout.display, self._start.description = "none", "Start"
        self._picture.value, self._message.value = "", _html(_CLEARED)
        return False

    def _watch(self, first: Snapshot) -> None:
        # This runs unprompted, so it must never start a cluster.
        cluster = Cluster(self._home, revives=False)

        def catch_up() -> None:
            with self._lock, suppress(SchedlabError):
                if self._keeps_scene():
                    self._draw(cluster.snapshot())

        repeater = Repeater("experiment", catch_up, _REST_SECONDS)
        feed = Feed(cluster.connection.passive_api, first, repeater.wake)
        feed.start()
        self._watchers = [feed, repeater]

    def _draw(self, now: Snapshot) -> None:
        self._picture.value = picture_html(now)
        # A tall picture would push the outcome out of sight of the controls.
        self._picture.layout.order = "1" if len(now.nodes) > ROOMY_NODES else "0"
        for control, read in self._followed:
            if (value := read(now)) is not None:
                self._set(control, value)

    def _set(self, control: widgets.ValueWidget, value: object) -> None:
        """Set a control without running its action."""
        self._is_busy = True
        try:
            control.value = value
        finally:
            self._is_busy = False

    def _act(self, action: Action) -> None:
        self._is_busy, self._message.value = True, _html("Working ...")
        try:
            try:
                outcome = action()
            except SchedlabError as error:
                outcome = str(error)
            if not self._home.scene_file.exists():  # The action has reset the cluster.
                self._claim_scene()
            self._cluster.wait()
            self._draw(now := self._cluster.snapshot())
            if not self._watchers:
                self._watch(now)
            self._message.value = _html(outcome)
        except SchedlabError as error:
            self._message.value = _html(error)
        finally:
            self._is_busy = False

"""The live board. It joins the watches, the controls and the panes, and owns their threads."""

import threading
from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

import ipywidgets as widgets

from schedlab.errors import SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import read_banner
from schedlab.ui.board import node_steps, pod_steps
from schedlab.ui.board.controls import Controls, styled
from schedlab.ui.board.countdown import Countdowns
from schedlab.ui.board.feed import Feed
from schedlab.ui.board.pane import Click, Dock, Pane, panels
from schedlab.ui.board.step import Step, in_board_words
from schedlab.ui.board.threads import Repeater, Worker
from schedlab.ui.explanation import explanation_html
from schedlab.ui.fallback import LIVE, display_with_fallback
from schedlab.ui.picture import cards_of, live_cards_html, picture_html

# The pause between paints. A burst of changes costs the browser at most 20 updates a second.
_REST_SECONDS = 0.05
# The banner is a file that any kernel may write, so it is polled.
_BANNER_SECONDS = 0.2
# The pause between explanations of the open pod.
_EXPLAIN_SECONDS = 0.3
_STILL = "This is a picture of the cluster as it was. Run this cell for the live board."


class LiveBoard:
    def __init__(self, cluster: Cluster, *, docks: bool = False) -> None:
        first = cluster.snapshot()
        self._cluster, self._is_closed = cluster, False
        self._countdowns, self._turns = Countdowns(), count()
        self._banner = read_banner(cluster.connection.home)
        self._top, self._map, self._outcome, self._code, self._story, self._events, folds = (
            Pane(name, self._clicked)
            for name in ("banner", "map", "outcome", "code", "story", "events", "folds")
        )
        folds.html = panels().folds()
        self._controls = Controls(on_edit=self._preview, on_submit=self._submit)
        side = styled(widgets.VBox([self._story, self._events]), "slb-side")
        lower = styled(widgets.HBox([self._code, side]), "slb-lower")
        rows = [self._top, self._map, folds, self._controls.widget, self._outcome, lower]
        classes = ("slb-board", "slb-theme", LIVE, "tex2jax_ignore", "mathjax_ignore")
        self._root = styled(widgets.VBox(rows), *classes)

        self._painter = Repeater("paint", self._paint, _REST_SECONDS)
        self._quick_steps, self._slow_steps = Worker("steps"), Worker("slow-steps")
        self._inspector = Inspector(cluster, self._story, self._painter.wake)
        self._feed = Feed(cluster.connection.passive_api, first, self._painter.wake)
        self._controls.follow(first)
        self._feed.start()
        self._banner_reader = Repeater("banner", self._follow_banner, _BANNER_SECONDS)
        self._banner_reader.wake()
        self._shown = Dock(self._root).holder if docks else self._root

    def __repr__(self) -> str:
        return "<schedlab board>"

    def _ipython_display_(self) -> None:
        still = f"{picture_html(self._feed.snapshot())}<p><em>{_STILL}</em></p>"
        display_with_fallback(self._shown, still, repr(self))

    def close(self) -> None:
        """Stop following the cluster. A step that is under way is left to finish."""
        if self._is_closed:
            return
        self._is_closed = True
        for repeater in (self._painter, self._banner_reader, self._inspector, self._feed):
            repeater.stop()
        for worker in (self._quick_steps, self._slow_steps):
            worker.stop()
        _close_tree(self._shown)
        _close_tree(self._root)

    def _follow_banner(self) -> None:
        self._banner_reader.wake()
        if (banner := read_banner(self._cluster.connection.home)) != self._banner:
            if banner.title and not banner.result:
                self._inspector.dismiss()  # Its pod belonged to the last scene.
                self._say("about", self._controls.form.about)
            self._banner = banner
            self._painter.wake()

    def _paint(self) -> None:
        snapshot = self._feed.snapshot()
        self._controls.follow(snapshot)
        cards = cards_of(snapshot)
        drawn = live_cards_html(
            cards,
            deadlines=self._countdowns.update(cards, snapshot),
            chosen_nodes=self._controls.choice.marked if self._controls.form.has_nodes else [],
            open_pod=self._inspector.pod,
            banner=self._banner,
        )
        chips = [*cards.pending, *(chip for card in cards.nodes for chip in card.pods)]
        counts = Counter((chip.state, chip.status) for chip in chips)
        self._top.html = panels().banner(self._banner)
        self._map.html = panels().map(drawn, self._feed.is_live, sorted(counts.items()))
        self._events.html = panels().events(self._feed.timeline())
        self._inspector.follow(snapshot)

    def _say(self, state: str, text: str) -> None:
        self._outcome.html = panels().outcome(state, text, next(self._turns))

    def _preview(self) -> None:
        form = self._controls.form
        self._say("about", form.about)
        try:
            self._code.html = panels().code(form.step())
        except SchedlabError as error:
            self._code.html = panels().no_code(str(error))
        self._painter.wake()

    def _submit(self) -> None:
        try:
            self._start(self._controls.form.step())
        except SchedlabError as error:
            self._say("failed", in_board_words(str(error)))

    def _clicked(self, click: Click) -> None:
        match click:
            case {"do": "explain", "namespace": namespace, "name": name}:
                self._inspector.open(namespace, name)
            case {"do": "dismiss"}:
                self._inspector.dismiss()
            case {"do": "pick", "node": node}:
                self._controls.choice.toggle(node)
            case {"do": "untaint", "node": node, "text": taint}:
                self._start(node_steps.untaint([node], taint))
            case {"do": "unlabel", "node": node, "text": label}:
                self._start(node_steps.label([node], f"{label.partition('=')[0]}-"))
            case {"do": "delete", "namespace": namespace, "name": name}:
                pod = pod_steps.reference("pod", name, namespace)
                self._start(pod_steps.delete(pod, stranded=self._controls.stranded))

    def _start(self, step: Step) -> None:
        self._code.html = panels().code(step)
        self._say("busy", step.shell.partition(" <<")[0].splitlines()[-1])
        (self._slow_steps if step.is_slow else self._quick_steps).submit(lambda: self._run(step))

    def _run(self, step: Step) -> None:
        try:
            self._say("done", step.run(self._cluster))
        except SchedlabError as error:
            self._say("failed", in_board_words(str(error)))
        except Exception as error:
            self._say("failed", f"{type(error).__name__}: {error}")
            raise


def _close_tree(widget: Any) -> None:
    """Close a widget and its parts. ipywidgets keeps each widget, layout and style until then."""
    widget.close()
    parts = [getattr(widget, name, None) for name in ("layout", "style", "feed")]
    for part in filter(None, [*getattr(widget, "children", ()), *parts]):
        _close_tree(part)


class Inspector:
    """Explains the pod that was clicked, and keeps that current while it is open."""

    def __init__(self, cluster: Cluster, pane: Pane, on_change: Callable[[], None]) -> None:
        # The inspector runs unprompted, so it must never start a cluster.
        self._cluster = Cluster(cluster.connection.home, revives=False)
        self._pane, self._on_change = pane, on_change
        self._lock = threading.Lock()
        self._seen: Snapshot | None = None
        self._explainer = Repeater("explain", self._explain, _EXPLAIN_SECONDS)
        self.pod: tuple[str, str] | None = None
        pane.html = panels().unasked()

    def open(self, namespace: str, name: str) -> None:
        with self._lock:
            if self.pod != (namespace, name):
                self.pod = (namespace, name)
                self._pane.html = panels().why(name, namespace, text="Asking the cluster …")
        self._explainer.wake()
        self._on_change()

    def dismiss(self) -> None:
        with self._lock:
            self.pod, self._pane.html = None, panels().unasked()
        self._on_change()

    def follow(self, snapshot: Snapshot) -> None:
        if snapshot != self._seen:
            self._seen = snapshot
            self._explainer.wake()

    def stop(self) -> None:
        self._explainer.stop()

    def _explain(self) -> None:
        if not (pod := self.pod):
            return
        namespace, name = pod
        try:
            explanation = self._cluster.explain(f"pod/{name}", namespace=namespace)
            html = panels().why(name, namespace, html=explanation_html(explanation))
        except SchedlabError as error:
            html = panels().why(name, namespace, text=str(error))
        with self._lock:
            if self.pod == pod:
                self._pane.html = html

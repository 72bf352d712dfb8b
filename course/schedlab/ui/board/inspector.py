"""The explanation of the pod that was clicked, kept current while it is open."""

import threading
from collections.abc import Callable

from schedlab.errors import SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.board.pane import Pane, panels
from schedlab.ui.board.threads import Repeater
from schedlab.ui.explanation import explanation_html

_REST_SECONDS = 0.3


class Inspector:
    def __init__(self, cluster: Cluster, pane: Pane, on_change: Callable[[], None]) -> None:
        # The inspector runs unprompted, so it must never start a cluster.
        self._cluster = Cluster(cluster.connection.home, revives=False)
        self._pane, self._on_change = pane, on_change
        self._lock = threading.Lock()
        self._seen: Snapshot | None = None
        self._explainer = Repeater("explain", self._explain, _REST_SECONDS)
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

"""The board: a live view of the cluster, with controls."""

from pathlib import Path
from typing import Protocol

from schedlab.kube.cluster import Cluster
from schedlab.ui.notebook import context, is_run_by_nbgrader
from schedlab.ui.picture import picture_html

__all__ = ["board"]


class _Board(Protocol):
    def close(self) -> None:
        """Stop following the cluster."""


class _Picture:
    """The board where nobody is there to click."""

    def __init__(self, cluster: Cluster) -> None:
        self._html = picture_html(cluster.snapshot())

    def __repr__(self) -> str:
        return "<schedlab board>"

    def _repr_html_(self) -> str:
        return self._html

    def close(self) -> None:
        """There is nothing to stop."""


_latest: dict[Path, _Board] = {}


def board(cluster: Cluster) -> _Board:
    """A live view of the cluster, with controls. Put it on the last line of a cell.

    It follows the cluster until you `close()` it or draw another. In grading it is a picture.
    """
    if context().is_graded or is_run_by_nbgrader():
        return _Picture(cluster)
    from schedlab.ui.board.live import LiveBoard

    root = cluster.connection.home.root
    if earlier := _latest.pop(root, None):
        earlier.close()
    _latest[root] = LiveBoard(cluster)
    return _latest[root]

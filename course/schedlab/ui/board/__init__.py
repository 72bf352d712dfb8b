"""The board: a live view of the cluster, with controls."""

from pathlib import Path
from typing import TYPE_CHECKING

from schedlab.kube.cluster import Cluster
from schedlab.ui.notebook import context, is_run_by_nbgrader
from schedlab.ui.picture import picture_html

if TYPE_CHECKING:
    from schedlab.ui.board.live import LiveBoard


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


_latest: dict[Path, "LiveBoard"] = {}
_docks = False


def dock_boards() -> None:
    """Make later boards dock beside the notebook where they can. Opening a lab calls this."""
    global _docks
    _docks = True


def ensure_board(cluster: Cluster) -> None:
    """Open a board if this kernel has none. A docked board needs no cell to show it."""
    if cluster.connection.home.root not in _latest:
        board(cluster)


def board(cluster: Cluster) -> "LiveBoard | _Picture":
    """A live view of the cluster, with controls. Put it on the last line of a cell.

    It follows the cluster until you `close()` it or draw another. In a lab it docks beside
    the notebook, and in grading it is a picture.
    """
    if context().is_graded or is_run_by_nbgrader():
        return _Picture(cluster)
    from schedlab.ui.board.live import LiveBoard

    root = cluster.connection.home.root
    # In this order, so that the panel is never empty.
    earlier, _latest[root] = _latest.get(root), LiveBoard(cluster, docks=_docks)
    if earlier:
        earlier.close()
    return _latest[root]

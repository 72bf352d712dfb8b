"""The board: a live view of the cluster, with controls."""

from schedlab.kube.cluster import Cluster
from schedlab.ui.picture import picture_html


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


def board(cluster: Cluster) -> _Picture:
    """Draw the cluster."""
    return _Picture(cluster)

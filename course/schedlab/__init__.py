"""Learn Kubernetes scheduling on a throwaway cluster with a real scheduler.

Names load on first use, so that commands such as `schedlab status` import nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab.rules.layout import CONTROL_PLANE, NODES, WORKERS

if TYPE_CHECKING:
    from schedlab import rehearse
    from schedlab.kube.cluster import Cluster
    from schedlab.ui.board import board
    from schedlab.ui.dumps import explain_dump
    from schedlab.ui.notebook import connect

__all__ = [
    "CONTROL_PLANE",
    "NODES",
    "WORKERS",
    "Cluster",
    "ClusterError",
    "InputError",
    "SchedlabError",
    "board",
    "connect",
    "explain_dump",
    "rehearse",
]

_LAZY = {
    "Cluster": "kube.cluster",
    "board": "ui.board",
    "connect": "ui.notebook",
    "explain_dump": "ui.dumps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "rehearse":
            return import_module("schedlab.rehearse")
        if name not in _LAZY:
            raise AttributeError(f"module 'schedlab' has no attribute {name!r}")
        return getattr(import_module(f"schedlab.{_LAZY[name]}"), name)

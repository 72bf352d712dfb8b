"""Puts all that a cluster holds into a file, and back again, with every id as it was.

Only the supervisor can reach etcd, so a request is a file that it removes when it is done.
"""

from pathlib import Path

from schedlab.backends.home import Home
from schedlab.errors import ClusterError
from schedlab.files import write_atomic
from schedlab.polling import poll

SAVE, LOAD = "save-to", "load-from"
_TIMEOUT_SECONDS = 300


def ask(home: Home, request: str, shelf: Path) -> None:
    """Have the supervisor SAVE or LOAD. For a load, the cluster must have the same nodes."""
    path = home.run / request
    write_atomic(path, str(shelf))
    poll(lambda: not path.exists() or not home.is_running(), _TIMEOUT_SECONDS)
    if path.exists() or not home.is_running():
        raise ClusterError(home.crash_report() or "The cluster stopped answering.")

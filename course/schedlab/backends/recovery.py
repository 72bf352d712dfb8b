"""What a command does about a cluster that has stopped. Light, for `status` and `kubectl`."""

from collections.abc import Callable

from schedlab.backends.home import NOT_RUNNING, Home
from schedlab.errors import ClusterError


def require_running(home: Home, say: Callable[[str], None]) -> None:
    """Replace a cluster that crashed, but do not start one that nobody asked for."""
    if home.is_running():
        return
    if not home.has_crashed() and not home.is_supervised():
        raise ClusterError(NOT_RUNNING)
    from schedlab.backends.lifecycle import up

    up(home, say=say)

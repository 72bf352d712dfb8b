"""What a command does about a cluster that has stopped. Light, for `status` and `kubectl`."""

from collections.abc import Callable

from schedlab.backends.home import NOT_RUNNING, Home, read_json
from schedlab.errors import ClusterError


def crash_report(home: Home) -> str:
    """What became of a cluster that stopped without being asked to, or nothing."""
    if not home.has_crashed():
        return ""
    lost = "Its supervisor was killed, or the machine restarted."
    return f"The cluster stopped. {read_json(home.incident_file).get('message', lost)}"


def require_running(home: Home, say: Callable[[str], None]) -> None:
    """Replace a cluster that crashed, but do not start one that nobody asked for."""
    if home.is_running():
        return
    if not home.has_crashed() and not home.is_supervised():
        raise ClusterError(NOT_RUNNING)
    from schedlab.backends.lifecycle import up

    up(home, say=say)

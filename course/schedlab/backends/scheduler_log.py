"""The real scheduler's log: a file on the embedded backend, a pod's log on kind."""

from contextlib import suppress

from schedlab.api import Api
from schedlab.backends.home import Home
from schedlab.errors import SchedlabError
from schedlab.rules.layout import CONTROL_PLANE

_POD_LOG = f"/api/v1/namespaces/kube-system/pods/kube-scheduler-{CONTROL_PLANE}/log"
_BYTES_A_LINE = 250


def read_log(home: Home, api: Api, lines: int = 40_000) -> str:
    """About this many of the newest lines, or nothing where the log cannot be read."""
    with suppress(OSError, SchedlabError):
        if home.state().get("backend") == "kind":
            return api.text(_POD_LOG, tailLines=lines)
        with home.log("kube-scheduler").open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - lines * _BYTES_A_LINE))
            return log.read().decode(errors="replace")
    return ""

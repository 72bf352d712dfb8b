"""The log of all the real schedulers. On kind, the default one's is a pod's log."""

from contextlib import suppress

from schedlab.api import Api
from schedlab.backends.home import Home
from schedlab.errors import SchedlabError
from schedlab.rules.layout import CONTROL_PLANE

_POD_LOG = f"/api/v1/namespaces/kube-system/pods/kube-scheduler-{CONTROL_PLANE}/log"
_BYTES_A_LINE = 250
_TIME = slice(1, 21)


def read_log(home: Home, api: Api, lines: int = 40_000) -> str:
    """About this many of the newest lines, or nothing where the log cannot be read."""
    with suppress(OSError, SchedlabError):
        with home.log("kube-scheduler").open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - lines * _BYTES_A_LINE))
            text = log.read().decode(errors="replace")
        if home.state().get("backend") != "kind":
            return text
        both = [*text.splitlines(True), *api.text(_POD_LOG, tailLines=lines).splitlines(True)]
        return "".join(sorted(both, key=lambda line: line[_TIME]))
    return ""

"""Makes "first taint, then run" mean what it says.

The scheduler learns of nodes and of pods through separate watches. On a busy machine a new pod
can overtake the taint set just before it, and land where it should not. Likewise the API server
admits pods against a cached list of PriorityClasses. So a write to either returns only when its
reader has caught up.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from schedlab.api import Api, Refused, paths
from schedlab.api.transport import Request
from schedlab.backends.home import Home
from schedlab.backends.scheduler_log import read_log
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj, dig, name_of, version_of
from schedlab.rules.profiles import CONFIG_MAPS, is_served

_NODE_PATH = re.compile(rf"{paths.NODES}/([^/?]+)")
# After this the write returns anyway, since the scheduler's log may be out of reach.
_TIMEOUT_SECONDS = 3
_USUAL_SECONDS = 0.01
_RECENT_LINES = 400


def _stated_version(request: Request) -> object:
    """Return the resourceVersion that the write demands, if it names one."""
    with suppress(TypeError, ValueError, LookupError):
        return json.loads(request.body or "")["metadata"]["resourceVersion"]
    return None


class Ordering:
    def __init__(self, home: Home, api: Api) -> None:
        self._home, self._api = home, api

    @contextmanager
    def around(self, request: Request) -> Iterator[None]:
        method, path = request.method, request.path
        node = _NODE_PATH.match(path)
        if node and method in ("PATCH", "PUT"):
            before = _stated_version(request) or self._version(node[0])
            updates = self._updates(node[1])
            readers = 1 + sum(map(is_served, self._api.items(CONFIG_MAPS)))
            yield

            def has_arrived() -> bool:
                return len(self._updates(node[1]) - updates) >= readers

            # A write that changed nothing never arrives, but that is rare and costs a request.
            is_late = not poll(has_arrived, _USUAL_SECONDS, slowest=0.001)
            if is_late and self._version(node[0]) != before:
                poll(has_arrived, _TIMEOUT_SECONDS, slowest=0.02)
            return
        yield
        if path.startswith(KINDS["PriorityClass"].path) and method == "POST":
            classes = self._api.items(KINDS["PriorityClass"].path)
            newest = max(classes, key=version_of)
            poll(lambda: self._is_admitted_with(newest), _TIMEOUT_SECONDS)

    def _version(self, path: str) -> object:
        return dig(self._api.find(path), "metadata", "resourceVersion")

    def _updates(self, node: str) -> set[str]:
        """The scheduler's recent log lines about this node. Each begins with its own time."""
        ending = f'"Update event for node" node="{node}"'
        text, found = read_log(self._home, self._api, _RECENT_LINES), set()
        # The first line may be a part of one.
        for match in re.finditer(re.escape(f"{ending}\n"), text):
            if (start := text.rfind("\n", 0, match.start())) >= 0:
                found.add(text[start : match.end()])
        return found

    def _is_admitted_with(self, priority_class: Obj) -> bool:
        spec = {
            "priorityClassName": name_of(priority_class),
            "containers": [{"name": "probe", "image": PAUSE_IMAGE}],
        }
        pod = {"metadata": {"generateName": "probe-"}, "spec": spec}
        try:
            admitted = self._api.post(paths.within(paths.PODS, "kube-system"), pod, dryRun="All")
        except Refused:
            return False
        return bool(admitted["spec"].get("priority") == priority_class["value"])

"""A local copy of one collection, kept current by a watch."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress

from schedlab.api.client import WATCH_SECONDS, Api
from schedlab.api.transport import NETWORK_ERRORS, Response
from schedlab.errors import SchedlabError
from schedlab.rules.objects import Obj, uid_of, version_of

_RECONNECT_SECONDS = 0.3


class Mirror:
    """A watched collection. Its thread calls `on_change(ADDED | MODIFIED | DELETED, obj)`.

    It reconnects for ever, and calls `on_link(connected)` when that state changes.
    """

    def __init__(
        self,
        api: Api,
        path: str,
        on_change: Callable[[str, Obj], None] = lambda change, obj: None,
        on_link: Callable[[bool], None] = lambda connected: None,
    ) -> None:
        self._api, self._path = api, path
        self._on_change, self._on_link = on_change, on_link
        self._objects: dict[str, Obj] = {}
        self._response: Response | None = None
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self.connected = False
        # Of the latest change that has arrived.
        self.version = 0

    def start(self, objects: list[Obj] | None = None, version: int | None = None) -> "Mirror":
        """Follow the collection, from a listing at `version` if the caller has one."""
        self._objects = {uid_of(obj): obj for obj in objects or []}
        name = f"schedlab-watch-{self._path.rsplit('/', 1)[-1]}"
        self._thread = threading.Thread(target=self._run, args=[version], name=name, daemon=True)
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopped.set()
        if response := self._response:
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout=5)

    def objects(self) -> list[Obj]:
        return list(self._objects.values())

    def get(self, uid: str) -> Obj | None:
        return self._objects.get(uid)

    def _run(self, version: int | None) -> None:
        while not self._stopped.is_set():
            try:
                version = self._watch(self._relist() if version is None else version)
            except (SchedlabError, ValueError, *NETWORK_ERRORS):
                version = None
                if not self._stopped.is_set():
                    self._set_connected(False)
                self._stopped.wait(_RECONNECT_SECONDS)

    def _set_connected(self, connected: bool) -> None:
        if connected != self.connected:
            self.connected = connected
            self._on_link(connected)

    def _relist(self) -> int:
        objects, version = self._api.listing(self._path)
        known, self._objects = self._objects, {uid_of(obj): obj for obj in objects}
        self.version = version
        for uid in known.keys() - self._objects.keys():
            self._on_change("DELETED", known[uid])
        for obj in objects:
            if known.get(uid_of(obj)) != obj:
                self._on_change("MODIFIED" if uid_of(obj) in known else "ADDED", obj)
        return version

    def _watch(self, version: int) -> int | None:
        """Follow changes until the server hangs up. None means that `version` is too old."""
        query = {"watch": 1, "resourceVersion": version, "timeoutSeconds": WATCH_SECONDS}
        response = self._api.open("GET", self._path, query=query, timeout=WATCH_SECONDS + 10)
        self._response = response
        try:
            if self._stopped.is_set():
                return None
            self._set_connected(True)
            pending = b""
            for chunk in response.stream(None):
                *lines, pending = (pending + chunk).split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":
                        return None
                    version = self._record(event["type"], event["object"])
            return version
        finally:
            self._response = None
            response.close()

    def _record(self, change: str, obj: Obj) -> int:
        if change == "DELETED":
            self._objects.pop(uid_of(obj), None)
        else:
            self._objects[uid_of(obj)] = obj
        self.version = version_of(obj)
        self._on_change(change, obj)
        return self.version

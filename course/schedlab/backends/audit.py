"""Which kinds of object have been written, from the API server's audit log.

There are some sixty kinds, and an exercise touches two or three. Listing the rest at each reset
or snapshot would take most of its time. Only the embedded backend keeps this log. A write is
logged before it is carried out, and is refused if it cannot be logged.
"""

import json
import re
import threading
from collections.abc import Iterable
from contextlib import suppress

from schedlab.api import paths
from schedlab.backends.home import Home
from schedlab.files import read_json, write_atomic
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, dig

# Written all the time, so a reset looks at these in any case and the log leaves them out.
UNLOGGED = (paths.PODS, paths.NODES, paths.NAMESPACES, KINDS["Lease"].path, KINDS["DaemonSet"].path)
# The API server starts a new file at twice this size. From here on the log is not relied upon.
MAX_MIB = 16
_RESOURCE = re.compile(rb'"objectRef":\{"resource":"([a-z]+)"')
_EDITED_API = re.compile(rb'"user":\{"username":"(?!system:apiserver").*"resource":"apiservices"')


def _group_and_resource(collection: str) -> tuple[str, str]:
    _, root, group, *_, resource = collection.split("/")
    return group if root == "apis" else "", resource


def policy() -> Obj:
    events = (paths.EVENTS, "/apis/events.k8s.io/v1/events")
    unlogged = [
        {"group": group, "resources": [resource, f"{resource}/*"]}
        for group, resource in map(_group_and_resource, (*UNLOGGED, *events))
    ]
    unlogged.append({"group": "apps", "resources": ["deployments/status", "replicasets/status"]})
    writes = ["create", "update", "patch", "delete", "deletecollection"]
    return {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [{"level": "None", "resources": unlogged}, {"level": "Metadata", "verbs": writes}],
    }


def start_here(home: Home, unlogged: Iterable[str]) -> None:
    """Mark the log's present end, and note the resources that were put straight into etcd."""
    _save(home, read_to=home.log("audit").stat().st_size, unlogged=sorted(unlogged))


def _save(home: Home, **entries: object) -> None:
    path = home.audit_position_file
    write_atomic(path, json.dumps(read_json(path) | entries))


def _lines_from(home: Home, position: int) -> bytes | None:
    """Return the log's whole lines from `position`, or None if it is missing or incomplete."""
    log = home.log("audit")
    try:
        with log.open("rb") as file:
            if not position <= file.seek(0, 2) <= MAX_MIB * 2**20:
                return None
            file.seek(position)
            text = file.read()
    except OSError:
        return None
    has_rotated = any(log.parent.glob(f"{log.stem}-*{log.suffix}"))
    return None if has_rotated else text[: text.rfind(b"\n") + 1]


class UnusedKinds:
    """The collections of one cluster that have never been written to, and so are empty."""

    def __init__(self, home: Home) -> None:
        self._home = home
        start = read_json(home.audit_position_file)
        self._is_reliable = "unlogged" in start
        self._position = 0
        self._written = {resource.encode() for resource in start.get("unlogged", [])}
        self._reading = threading.Lock()

    def among(self, collections: Iterable[str]) -> set[str]:
        with self._reading:
            lines = _lines_from(self._home, self._position) if self._is_reliable else None
            # A check has to list an API that an answer has taken over, to find that it is broken.
            if lines is None or _EDITED_API.search(lines):
                self._is_reliable = False
                return set()
            self._written.update(_RESOURCE.findall(lines))
            self._position += len(lines)
        # Every cluster makes these as it starts, so without them we have misread the log.
        if b"apiservices" not in self._written:
            return set()
        logged = (path for path in collections if path not in UNLOGGED)
        return {path for path in logged if path.rpartition("/")[2].encode() not in self._written}


class AuditLog:
    """What has been written since the last reset."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._saved: int | None = read_json(home.audit_position_file).get("read_to")
        self._position = self._saved or 0
        self._has_answered = False

    def written(self, collections: list[str]) -> list[str]:
        """Return the collections written to since the last call, or at first the last reset."""
        is_first, self._has_answered = not self._has_answered, True
        entries = self._new_entries()
        if entries is None:
            return collections if is_first else []
        seen = {
            (dig(entry, "objectRef", "apiGroup", default=""), dig(entry, "objectRef", "resource"))
            for entry in entries
        }
        return [
            path
            for path in collections
            if _group_and_resource(path) in seen or (is_first and path in UNLOGGED)
        ]

    def save_position(self) -> None:
        """Remember how far the log has been read, so that the next reset starts there."""
        if self._saved is not None and self._position != self._saved:
            with suppress(OSError):  # A sandbox sees this folder read-only.
                _save(self._home, read_to=self._position)

    def _new_entries(self) -> list[Obj] | None:
        lines = None if self._saved is None else _lines_from(self._home, self._position)
        if lines is None:
            return None
        try:
            entries = list(map(json.loads, lines.splitlines()))
        except ValueError:
            return None
        self._position += len(lines)
        return entries

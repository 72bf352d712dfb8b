"""Which kinds of object have been written since the last reset, from the API server's audit log.

There are some sixty kinds, and an exercise touches two or three. Listing the rest at each reset
would take most of its time. Only the embedded backend keeps this log.
"""

import json
from contextlib import suppress

from schedlab.api import paths
from schedlab.backends.home import Home, read_json, write_private
from schedlab.rules.objects import Obj, dig

# Written all the time, so a reset looks at these in any case and the log leaves them out.
UNLOGGED = (
    paths.PODS,
    paths.NODES,
    paths.NAMESPACES,
    paths.LEASES,
    *(paths.SNAPSHOT[field] for field in ("deployments", "replicasets", "daemonsets")),
)
# The API server starts a new file at twice this size. From here on the log is not relied upon.
MAX_MIB = 16


def _group_and_resource(collection: str) -> tuple[str, str]:
    _, root, group, *_, resource = collection.split("/")
    return group if root == "apis" else "", resource


def policy() -> Obj:
    events = (paths.EVENTS, "/apis/events.k8s.io/v1/events")
    unlogged = [
        {"group": group, "resources": [resource, f"{resource}/*"]}
        for group, resource in map(_group_and_resource, (*UNLOGGED, *events))
    ]
    writes = ["create", "update", "patch", "delete", "deletecollection"]
    return {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [{"level": "None", "resources": unlogged}, {"level": "Metadata", "verbs": writes}],
    }


def start_here(home: Home) -> None:
    """What the log holds so far is part of the baseline."""
    with suppress(FileNotFoundError):
        _save_position(home, home.log("audit").stat().st_size)


def _save_position(home: Home, position: int) -> None:
    write_private(home.audit_position_file, json.dumps({"position": position}))


class AuditLog:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._saved: int | None = read_json(home.audit_position_file).get("position")
        self._position = self._saved or 0
        self._has_answered = False

    def written(self, collections: list[str]) -> list[str]:
        """Those that may have changed since the last call, or at first since the last reset."""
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
        """All that has been read is undone, so the next reset need not read it."""
        if self._saved is not None and self._position != self._saved:
            with suppress(OSError):  # A sandbox sees this folder read-only.
                _save_position(self._home, self._position)

    def _new_entries(self) -> list[Obj] | None:
        """None where there is no log, or it may lack something."""
        log = self._home.log("audit")
        if self._saved is None or any(log.parent.glob(f"{log.stem}-*{log.suffix}")):
            return None
        try:
            if not self._position <= log.stat().st_size <= MAX_MIB * 2**20:
                return None
            with log.open("rb") as file:
                file.seek(self._position)
                lines = [line for line in file if line.endswith(b"\n")]
            entries = list(map(json.loads, lines))
        except (OSError, ValueError):
            return None
        self._position += sum(map(len, lines))
        return entries

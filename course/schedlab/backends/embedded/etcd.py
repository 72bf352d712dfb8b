"""Writes objects straight into etcd, where the API server finds them. Nothing validates them."""

import http.client
import json
import socket
from base64 import b64encode
from collections.abc import Iterable
from contextlib import closing

from schedlab.backends.embedded.flags import ETCD_BATCH, ETCD_SOCKET
from schedlab.errors import ClusterError
from schedlab.rules.kinds import kind_of
from schedlab.rules.objects import Obj, dig, name_of

_TIMEOUT_SECONDS = 120
# In base64. It is half of what etcd takes in one request.
_BATCH_BYTES = 1_000_000


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


def _key(obj: Obj) -> str:
    folder = "minions" if obj["kind"] == "Node" else kind_of(obj).plural
    return "/".join(
        filter(None, ["/registry", folder, dig(obj, "metadata", "namespace"), name_of(obj)])
    )


def _post(path: str, body: Obj) -> str:
    with closing(http.client.HTTPConnection("etcd")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(_TIMEOUT_SECONDS)
        connection.sock.connect(ETCD_SOCKET)
        connection.request("POST", f"/v3/kv/{path}", json.dumps(body))
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    if response.status != 200:
        raise ClusterError(f"etcd refused the starting objects: {text[:300]}")
    return text


def write(objects: Iterable[Obj]) -> None:
    """Write the objects. Of two with one name the later stays."""
    _put((_encoded(_key(obj)), _encoded(json.dumps(obj))) for obj in objects)


def _put(entries: Iterable[tuple[str, str]]) -> None:
    batch: dict[str, Obj] = {}
    size = 0
    for key, value in entries:
        if batch and (len(batch) == ETCD_BATCH or size + len(value) > _BATCH_BYTES):
            _post("txn", {"success": list(batch.values())})
            batch, size = {}, 0
        batch[key] = {"request_put": {"key": key, "value": value}}
        size += len(value)
    _post("txn", {"success": list(batch.values())})


def erase() -> None:
    """Delete every object. Revisions go on rising, so a client that was watching lists again."""
    _post("deleterange", _everything())


def dump() -> str:
    return _post("range", _everything())


def restore(dumped: str) -> None:
    _put((entry["key"], entry["value"]) for entry in json.loads(dumped)["kvs"])


def _everything() -> Obj:
    return {"key": _encoded("/registry/"), "range_end": _encoded("/registry0")}

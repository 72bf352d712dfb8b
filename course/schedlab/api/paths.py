"""Paths on the API server."""

from urllib.parse import quote

from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.objects import Obj, name_of, namespace_of

NODES = KINDS["Node"].path
PODS = KINDS["Pod"].path
EVENTS = KINDS["Event"].path
NAMESPACES = KINDS["Namespace"].path


def segment(name: str) -> str:
    """A name made safe for one step of a path."""
    return quote(name, safe="").replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def within(collection: str, namespace: str) -> str:
    group, plural = collection.rsplit("/", 1)
    return f"{group}/namespaces/{segment(namespace)}/{plural}"


def node(name: str) -> str:
    return f"{NODES}/{segment(name)}"


def of(obj: Obj, collection: str = "") -> str:
    """Return the path of a stored object. A custom resource needs its `collection`."""
    collection = collection or kind_of(obj).path
    if "namespace" in obj["metadata"]:
        collection = within(collection, namespace_of(obj))
    return f"{collection}/{segment(name_of(obj))}"

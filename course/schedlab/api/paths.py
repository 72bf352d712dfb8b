"""Where the API server keeps the kinds that the course is about."""

from urllib.parse import quote

from schedlab.rules.objects import Obj, name_of, namespace_of

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"
EVENTS = "/api/v1/events"
NAMESPACES = "/api/v1/namespaces"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
LEASES = "/apis/coordination.k8s.io/v1/leases"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"

# Snapshot's fields, each with its collection.
SNAPSHOT = {
    "pods": PODS,
    "nodes": NODES,
    "namespaces": NAMESPACES,
    "deployments": "/apis/apps/v1/deployments",
    "replicasets": "/apis/apps/v1/replicasets",
    "daemonsets": "/apis/apps/v1/daemonsets",
    "statefulsets": "/apis/apps/v1/statefulsets",
    "poddisruptionbudgets": "/apis/policy/v1/poddisruptionbudgets",
    "priorityclasses": PRIORITY_CLASSES,
    "jobs": "/apis/batch/v1/jobs",
    "cronjobs": "/apis/batch/v1/cronjobs",
    "persistentvolumeclaims": "/api/v1/persistentvolumeclaims",
    "persistentvolumes": "/api/v1/persistentvolumes",
    "storageclasses": "/apis/storage.k8s.io/v1/storageclasses",
    "limitranges": "/api/v1/limitranges",
    "resourcequotas": "/api/v1/resourcequotas",
    "runtimeclasses": "/apis/node.k8s.io/v1/runtimeclasses",
}


def segment(name: str) -> str:
    """A name made safe for one step of a path."""
    return quote(name, safe="").replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def within(collection: str, namespace: str) -> str:
    group, plural = collection.rsplit("/", 1)
    return f"{group}/namespaces/{segment(namespace)}/{plural}"


def node(name: str) -> str:
    return f"{NODES}/{segment(name)}"


def of(obj: Obj, collection: str = PODS) -> str:
    """The path of an object that was read from `collection`."""
    if "namespace" in obj["metadata"]:
        collection = within(collection, namespace_of(obj))
    return f"{collection}/{segment(name_of(obj))}"

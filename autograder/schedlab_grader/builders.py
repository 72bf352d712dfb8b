"""The objects that the scenes of several labs make, as plain dicts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, PAUSE_IMAGE
from schedlab.rules.objects import Obj
from schedlab.rules.volumes import NO_PROVISIONER

if TYPE_CHECKING:
    from schedlab import Cluster


def manifest(kind: str, name: str, **fields: Any) -> Obj:
    """Return an object. Give `apiVersion` only for a kind that is not Kubernetes' own."""
    version = KINDS[kind].api_version if kind in KINDS else "v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def container(name: str = "main", **fields: Any) -> Obj:
    return {"name": name, "image": PAUSE_IMAGE} | fields


def workload(kind: str, name: str, pod: Obj, *, labels: Obj | None = None, **fields: Any) -> Obj:
    """Return a workload whose pods have the spec `pod`, the label app=`name`, and `labels`."""
    own, spec = {"app": name}, {"containers": [container()]} | pod
    template = {"metadata": {"labels": own | (labels or {})}, "spec": spec}
    selector = {"matchLabels": own}
    return manifest(kind, name, spec=fields | {"selector": selector, "template": template})


def in_template(fields: Obj) -> Obj:
    """Return a patch that sets these fields in a workload's pod spec."""
    return {"spec": {"template": {"spec": fields}}}


def budget(app: str, **limit: Any) -> Obj:
    selector = {"matchLabels": {"app": app}}
    return manifest("PodDisruptionBudget", app, spec={"selector": selector} | limit)


def expression(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def node_term(key: str, operator: str, *values: str) -> Obj:
    return {"matchExpressions": [expression(key, operator, *values)]}


def spread(key: str, labels: dict[str, str], **fields: Any) -> Obj:
    """Return a spread constraint on pods with these labels. By default it is the strictest."""
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return rule | {"labelSelector": {"matchLabels": labels}} | fields


def storage_class(name: str, mode: str = "WaitForFirstConsumer") -> Obj:
    return manifest("StorageClass", name, provisioner=NO_PROVISIONER, volumeBindingMode=mode)


def volume(
    name: str, place: str, size: str = "10Gi", of: str = "local", by: str = HOSTNAME, **fields: Any
) -> Obj:
    """Return a local volume of the class `of`, for the nodes whose label `by` is `place`."""
    spec = {
        "storageClassName": of,
        "capacity": {"storage": size},
        "accessModes": ["ReadWriteOnce"],
        # Every kind node has this folder, so a real kubelet can mount it.
        "local": {"path": "/mnt"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [node_term(by, "In", place)]}},
    }
    return manifest("PersistentVolume", name, spec=spec | fields)


def claim(name: str, size: str = "10Gi", of: str = "local", **fields: Any) -> Obj:
    resources = {"requests": {"storage": size}}
    spec = {"storageClassName": of, "accessModes": ["ReadWriteOnce"], "resources": resources}
    return manifest("PersistentVolumeClaim", name, spec=spec | fields)


def mounting(claim_name: str, **fields: Any) -> Obj:
    """Return a pod spec that mounts the claim at /data, in a container with these fields."""
    main = container(volumeMounts=[{"name": "data", "mountPath": "/data"}], **fields)
    source = {"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}
    return {"containers": [main], "volumes": [source]}


def device_class(name: str, driver: str) -> Obj:
    selector = {"cel": {"expression": f'device.driver == "{driver}"'}}
    return manifest("DeviceClass", name, spec={"selectors": [selector]})


def device_slice(node: str, driver: str, *devices: Obj) -> Obj:
    """Return a node's ResourceSlice. A device is its attributes, and `memory` is a capacity."""
    kinds, word = {str: "string", int: "int", bool: "bool"}, driver.partition(".")[0]
    entries = [
        {
            "name": f"{word}-{number}",
            "attributes": {k: {kinds[type(v)]: v} for k, v in device.items() if k != "memory"},
            "capacity": {k: {"value": v} for k, v in device.items() if k == "memory"},
        }
        for number, device in enumerate(devices)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": entries}
    return manifest("ResourceSlice", f"{node}-{word}", spec=spec)


def device_claim(name: str, of: str, *cel: str, count: int = 1, template: bool = False) -> Obj:
    """Return a ResourceClaim, or a template for one, for devices that pass these expressions."""
    selectors = {"selectors": [{"cel": {"expression": one}} for one in cel]} if cel else {}
    request = {"name": of, "exactly": {"deviceClassName": of, "count": count} | selectors}
    spec = {"devices": {"requests": [request]}}
    if template:
        return manifest("ResourceClaimTemplate", name, spec={"spec": spec})
    return manifest("ResourceClaim", name, spec=spec)


def claiming(name: str, *, template: bool = False) -> Obj:
    """Return a pod spec whose container uses this ResourceClaim, or one from this template."""
    entry = {"name": "device", f"resourceClaim{'Template' if template else ''}Name": name}
    main = container(resources={"claims": [{"name": "device"}]})
    return {"containers": [main], "resourceClaims": [entry]}


def add_storage(cluster: Cluster, *objects: Obj) -> None:
    """Apply the objects and wait, so that the next claim is not bound before all are known."""
    cluster.apply(list(objects))
    cluster.wait()


@contextmanager
def landing_on(cluster: Cluster, node: str) -> Iterator[None]:
    """Make the block's pods land on this worker, with nothing in their spec to hold them there."""
    others = [worker for worker in cluster.workers if worker != node]
    cluster.cordon(others)
    yield
    cluster.wait()
    cluster.uncordon(others)

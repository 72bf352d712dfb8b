"""Small Kubernetes objects for tables of cases."""

import yaml

from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, PAUSE_IMAGE
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.rules.volumes import NO_PROVISIONER

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WEB = {"app": "web"}


def taint(text):
    pair, effect = text.split(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def node(name="a", *, labels=None, taints=(), cordoned=False, room=None):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name} | (labels or {})},
        "spec": {"taints": [taint(text) for text in taints], "unschedulable": cordoned},
        "status": {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "110"} | (room or {})},
    }


def container(name="main", *, requests=None, **fields):
    resources = {"resources": {"requests": requests}} if requests else {}
    return {"name": name, "image": PAUSE_IMAGE} | resources | fields


def pod(name="p", *, labels=None, namespace="default", requests=None, ports=(), **spec):
    ports = [{"containerPort": 80} | port for port in ports]
    main = container(requests=requests, **({"ports": ports} if ports else {}))
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"containers": [main]} | spec,
    }


def placed(on, name="other", *, phase="Running", terminating=False, **fields):
    """A live pod that the scheduler put on a node."""
    found = pod(name, nodeName=on, **fields) | {"status": {"phase": phase}}
    found["metadata"] |= {"uid": f"uid-{name}", "managedFields": [{"fieldsV1": {}}]}
    if terminating:
        found["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return found


def nominated(to, name="nominee", **fields):
    return pod(name, **fields) | {"status": {"nominatedNodeName": to}}


def workload(kind, name, *, replicas=1, **fields):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(**fields)["spec"]}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec if kind == "DaemonSet" else spec | {"replicas": replicas},
    }


def thing(kind, name, **fields):
    return {
        "apiVersion": KINDS[kind].api_version,
        "kind": kind,
        "metadata": {"name": name},
    } | fields


def storage_class(name, *, waits=True, provisioner=NO_PROVISIONER, **fields):
    mode = "WaitForFirstConsumer" if waits else "Immediate"
    return thing("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def volume(name, of_class="", *, size="1Gi", modes=("ReadWriteOnce",), where=(), **spec):
    """`where` is a list of expressions."""
    if where:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": where}]}}
    spec |= {
        "capacity": {"storage": size},
        "accessModes": list(modes),
        "hostPath": {"path": "/mnt"},
    }
    return thing("PersistentVolume", name, spec=spec | {"storageClassName": of_class})


def claim(name, of_class="", *, size="1Gi", modes=("ReadWriteOnce",), **spec):
    spec |= {"resources": {"requests": {"storage": size}}, "accessModes": list(modes)}
    return thing("PersistentVolumeClaim", name, spec=spec | {"storageClassName": of_class})


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def limit_range(name="house", **limits):
    return thing("LimitRange", name, spec={"limits": [{"type": "Container"} | limits]})


def world(*objects):
    lists = {field: [o for o in objects if o["kind"] == kind] for kind, field in FIELDS.items()}
    return Snapshot(**lists)


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def node_affinity(*terms):
    """Each term is a list of expressions, or a whole term."""
    terms = [{"matchExpressions": term} if isinstance(term, list) else term for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def named(*names, operator="In"):
    return {"matchFields": [expression("metadata.name", operator, name) for name in names]}


def term(labels=WEB, key=HOSTNAME, **fields):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key} | fields


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def spread(labels=WEB, key=HOSTNAME, **fields):
    return [term(labels, key, maxSkew=1, whenUnsatisfiable="DoNotSchedule") | fields]


def with_fix(manifest, fix):
    """The pod as a student would edit it after reading the fix's YAML."""
    spec = dict(manifest["spec"])
    for field, value in yaml.safe_load(fix)["spec"].items():
        if field in ("containers", "initContainers", "volumes"):
            changes = {change["name"]: change for change in value}
            value = [old | changes.get(old["name"], {}) for old in spec[field]]
        elif field == "affinity":
            value = {kind: rule for kind, rule in (spec[field] | value).items() if rule}
        spec[field] = value
    return manifest | {"spec": {field: value for field, value in spec.items() if value is not None}}

"""The list of objects that an embedded cluster starts from, and that a reset goes back to."""

import uuid
from collections.abc import Iterator
from itertools import chain

from schedlab.backends.spec import ClusterSpec
from schedlab.kubelet import reports
from schedlab.rules.kinds import KINDS
from schedlab.rules.kubelet import SYSTEM_PRIORITIES
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj, managed_by, name_of, reference_to
from schedlab.rules.selectors import REQUIRED
from schedlab.rules.workloads import GENERATION, GENERATION_LABEL

_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")
_PROXY_LABELS = {"k8s-app": "kube-proxy"}
_PROXY_PRIORITY = "system-node-critical"
# With every default, so that a reset finds the DaemonSet as it was written.
_PROXY_POD: Obj = {
    "hostNetwork": True,
    "priorityClassName": _PROXY_PRIORITY,
    "tolerations": [{"operator": "Exists"}],
    "containers": [
        {
            "name": "kube-proxy",
            "image": PAUSE_IMAGE,
            "resources": {"requests": {"cpu": "100m", "memory": "50Mi"}},
            "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }
    ],
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": DEFAULT_SCHEDULER,
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}


def starting_objects(spec: ClusterSpec, kubelet_port: int) -> Iterator[Obj]:
    """Yield the objects as the API server would store them. A copy's may replace earlier ones."""
    given = spec.blueprint.objects() if spec.blueprint else default_nodes(spec)
    namespaces = (_new("Namespace", name) for name in _NAMESPACES)
    classes = (
        _new("PriorityClass", name, value=value, preemptionPolicy="PreemptLowerPriority")
        for name, value in SYSTEM_PRIORITIES.items()
    )
    for obj in chain(namespaces, classes, given, [] if spec.is_copy else _proxies(spec)):
        if obj["kind"] == "Namespace":
            yield _stored(_new("ServiceAccount", "default", name_of(obj)))
            obj["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name_of(obj)
            obj |= {"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}}
        yield _stored(reports.with_kubelet(obj, kubelet_port) if obj["kind"] == "Node" else obj)


def default_nodes(spec: ClusterSpec) -> Iterator[Obj]:
    return (reports.new_node(name, number) for number, name in enumerate(spec.node_names))


def _new(kind: str, name: str, namespace: str = "", **fields: object) -> Obj:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, **fields}


def _stored(obj: Obj) -> Obj:
    stamp = {"uid": str(uuid.uuid4()), "creationTimestamp": reports.now()}
    obj["metadata"] = stamp | {"managedFields": managed_by("schedlab", obj)} | obj["metadata"]
    return obj


def _proxies(spec: ClusterSpec) -> Iterator[Obj]:
    """Stand in for the DaemonSets of a real cluster, so that a drain meets one on every node."""
    owner = _stored(_new("DaemonSet", "kube-proxy", "kube-system"))
    owner["metadata"] |= {
        "labels": _PROXY_LABELS,
        "annotations": {GENERATION: "1"},
        "generation": 1,
    }
    rolling = {"maxUnavailable": 1, "maxSurge": 0}
    owner["spec"] = {
        "selector": {"matchLabels": _PROXY_LABELS},
        "template": {"metadata": {"labels": _PROXY_LABELS}, "spec": _PROXY_POD},
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
        "revisionHistoryLimit": 10,
    }
    counts = ("currentNumberScheduled", "desiredNumberScheduled", "updatedNumberScheduled")
    owner["status"] = dict.fromkeys(
        (*counts, "numberReady", "numberAvailable"), len(spec.node_names)
    )
    owner["status"]["observedGeneration"] = 1
    yield owner
    for node in spec.node_names:
        here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        placed = {
            "nodeName": node,
            "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [here]}}},
            "priority": SYSTEM_PRIORITIES[_PROXY_PRIORITY],
            "preemptionPolicy": "PreemptLowerPriority",
        }
        name = f"kube-proxy-{uuid.uuid4().hex[:5]}"
        pod = _new("Pod", name, "kube-system", spec=_PROXY_POD | placed)
        pod["metadata"]["labels"] = _PROXY_LABELS | {GENERATION_LABEL: "1"}
        pod["metadata"]["ownerReferences"] = [reference_to(owner)]
        status = reports.running_status(pod, reports.ADDRESS)
        status["conditions"].append(reports.readiness(pod))
        yield pod | {"status": status | {"qosClass": "Burstable"}}

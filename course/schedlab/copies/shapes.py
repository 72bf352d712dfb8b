"""The fields that enter a copy: those that scheduling and eviction read, and no others.

Objects go straight into etcd, where nothing validates them, so each value's type is checked here.
A shape is a dict of fields, a list of one shape, or a function that checks and returns a value.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from schedlab.copies.owners import OWNER
from schedlab.errors import InputError
from schedlab.explain.stories.evidence import STAND_IN
from schedlab.manifests.document import shorten
from schedlab.rules import volumes
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import MIRROR, Obj, name_of
from schedlab.rules.requests import amount
from schedlab.rules.selectors import PREFERRED, REQUIRED
from schedlab.rules.workloads import GENERATION, REVISION

_NAME = re.compile(r"[a-zA-Z0-9][-\w.:]{0,252}", re.ASCII)


def kept(obj: Obj) -> Obj:
    """Return a new object with only the fields that a copy holds."""
    kind = KINDS[obj["kind"]]
    try:
        found: Obj = _shaped(obj, _SHAPES[kind.name] | {"metadata": _METADATA})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {kind.name} {shorten(name_of(obj))!r} is not as Kubernetes writes it: its name, "
            "or the type of a value, is wrong. Make the dump again with kubectl get."
        ) from error
    if kind.namespaced:
        found["metadata"].setdefault("namespace", "default")
    else:
        found["metadata"].pop("namespace", None)
    return {"apiVersion": kind.api_version, "kind": kind.name} | found


def _shaped(value: Any, shape: Any) -> Any:
    if type(shape) is dict:
        return {k: _shaped(v, shape[k]) for k, v in value.items() if k in shape and v is not None}
    if type(shape) is list:
        return [_shaped(item, shape[0]) for item in _of_type(value, list)]
    return shape(value)


def _of_type(value: Any, wanted: type) -> Any:
    if type(value) is not wanted:
        raise TypeError
    return value


def _text(value: Any) -> str:
    # YAML from other tools may leave a label's 1 or true unquoted.
    return str(value).lower() if isinstance(value, int | float) else str(_of_type(value, str))


def _name(value: Any) -> str:
    if not _NAME.fullmatch(name := _text(value)):
        raise ValueError
    return name


def _whole(value: Any) -> int:
    if abs(_of_type(value, int)) >= 2**31:
        raise ValueError
    return int(value)


def _seconds(value: Any) -> int:
    return min(int(_of_type(value, int)), 2**31)


def _flag(value: Any) -> bool:
    return bool(_of_type(value, bool))


def _share(value: Any) -> int | str:
    return f"{int(value.removesuffix('%'))}%" if str(value).endswith("%") else _whole(int(value))


@lru_cache(maxsize=4096)
def _time(value: Any) -> str:
    return datetime.fromisoformat(value).astimezone(UTC).isoformat(timespec="seconds")


def _quantity(value: Any) -> str:
    amount("", value)
    return str(value)


def _map(check: Callable[[Any], Any]) -> Callable[[Obj], Obj]:
    return lambda given: {key: check("" if v is None else v) for key, v in given.items()}


def _texts(*fields: str) -> Obj:
    return dict.fromkeys(fields, _text)


def _counts(*fields: str) -> Obj:
    return dict.fromkeys(fields, _whole)


_LABELS, _QUANTITIES = _map(_text), _map(_quantity)
_ANNOTATIONS = _texts(
    *(MIRROR, SILENT, GENERATION, REVISION, "controller.kubernetes.io/pod-deletion-cost"),
    *("deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas"),
    *(volumes.DEFAULT_CLASS, volumes.BIND_COMPLETED, volumes.SELECTED_NODE, volumes.OLD_CLASS_KEY),
    *("batch.kubernetes.io/job-completion-index", STAND_IN, OWNER),
)
_METADATA = {
    **dict.fromkeys(("name", "namespace"), _name),
    **_texts("uid", "generateName"),
    "creationTimestamp": _time,
    "labels": _LABELS,
    "annotations": _ANNOTATIONS,
    "ownerReferences": [_texts("apiVersion", "kind", "name", "uid") | {"controller": _flag}],
}
_CONDITIONS = [_texts("type", "status", "reason") | {"lastTransitionTime": _time}]
_EXPRESSIONS = [_texts("key", "operator") | {"values": [_text]}]
_SELECTOR = {"matchLabels": _LABELS, "matchExpressions": _EXPRESSIONS}
_NODE_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_NODE_TERMS = {"nodeSelectorTerms": [_NODE_TERM]}
_PEERS = {"labelSelector": _SELECTOR, "topologyKey": _text, "matchLabelKeys": [_text]}
_POD_TERM = _PEERS | {
    "namespaces": [_text],
    "mismatchLabelKeys": [_text],
    "namespaceSelector": _SELECTOR,
}
_POD_RULES = {REQUIRED: [_POD_TERM], PREFERRED: [{"weight": _whole, "podAffinityTerm": _POD_TERM}]}
_NODE_RULES = {REQUIRED: _NODE_TERMS, PREFERRED: [{"weight": _whole, "preference": _NODE_TERM}]}
_SPREAD = _PEERS | _counts("maxSkew", "minDomains")
_SPREAD |= _texts("whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy")
_TOLERATIONS = [_texts("key", "operator", "value", "effect") | {"tolerationSeconds": _seconds}]
_RESOURCES = {"requests": _QUANTITIES, "limits": _QUANTITIES}
_CONTAINER = _texts("name", "image", "restartPolicy") | {
    "resources": _RESOURCES,
    "ports": [_counts("containerPort", "hostPort") | _texts("protocol", "hostIP")],
    "volumeMounts": [_texts("name", "mountPath")],
}
_STORAGE = _texts("storageClassName", "volumeMode") | {"accessModes": [_text]}
_CLAIM = _STORAGE | {"volumeName": _text, "resources": _RESOURCES, "selector": _SELECTOR}
_CLAIM_TEMPLATE = {"metadata": {"name": _name, "labels": _LABELS}, "spec": _CLAIM}
_VOLUME = {
    "name": _text,
    "emptyDir": {"medium": _text, "sizeLimit": _quantity},
    "persistentVolumeClaim": {"claimName": _name},
    "ephemeral": {"volumeClaimTemplate": _CLAIM_TEMPLATE},
}
_POD_SPEC = {
    **_texts("nodeName", "schedulerName", "priorityClassName", "runtimeClassName"),
    **_texts("preemptionPolicy", "restartPolicy"),
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "volumes": [_VOLUME],
    "resources": _RESOURCES,
    "overhead": _QUANTITIES,
    "priority": _whole,
    "hostNetwork": _flag,
    "os": {"name": _text},
    "nodeSelector": _LABELS,
    "tolerations": _TOLERATIONS,
    "topologySpreadConstraints": [_SPREAD],
    "schedulingGates": [{"name": _text}],
    "affinity": {
        "nodeAffinity": _NODE_RULES,
        "podAffinity": _POD_RULES,
        "podAntiAffinity": _POD_RULES,
    },
}


def _pod_spec(given: Obj) -> Obj:
    spec: Obj = _shaped(given, _POD_SPEC)
    # Left with only its name, a Secret's volume would be taken for an emptyDir.
    spec["volumes"] = [volume for volume in spec.get("volumes", []) if len(volume) > 1]
    names = {volume["name"] for volume in spec["volumes"]}
    dropped = {volume["name"] for volume in given.get("volumes") or []} - names
    for container in (*spec["containers"], *spec.get("initContainers", [])):
        container.setdefault("image", "unknown")
        if mounts := container.get("volumeMounts"):
            container["volumeMounts"] = [one for one in mounts if one["name"] not in dropped]
    return spec


_WHY = {"reason": _text}
_CONTAINER_STATUS = _texts("name", "image") | {
    "ready": _flag,
    "restartCount": _whole,
    "resources": _RESOURCES,
    "allocatedResources": _QUANTITIES,
    "state": {"running": {}, "waiting": _WHY, "terminated": _WHY | {"exitCode": _whole}},
}
_POD_STATUS = _texts("phase", "reason", "qosClass", "nominatedNodeName") | {
    "startTime": _time,
    "conditions": _CONDITIONS,
    "containerStatuses": [_CONTAINER_STATUS],
    "initContainerStatuses": [_CONTAINER_STATUS],
}
_TEMPLATE = {"metadata": {"labels": _LABELS}, "spec": _pod_spec}
_PODS = {"selector": _SELECTOR, "template": _TEMPLATE}
_REPLICAS = _PODS | {"replicas": _whole}
_REPLICA_COUNTS = _counts("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
_ROLLING = {"maxSurge": _share, "maxUnavailable": _share, "partition": _whole}
_STRATEGY = {"type": _text, "rollingUpdate": _ROLLING}
_JOB = _PODS | _counts("parallelism", "completions", "backoffLimit")
_JOB |= _texts("completionMode", "managedBy") | {"suspend": _flag, "manualSelector": _flag}
_JOB_STATUS = _counts("active", "succeeded", "failed") | {"completedIndexes": _text}
_JOB_STATUS |= {"conditions": _CONDITIONS, "startTime": _time, "completionTime": _time}
_LIMIT: Obj = dict.fromkeys(("min", "max", "default", "defaultRequest"), _QUANTITIES)
_LIMIT |= {"type": _text, "maxLimitRequestRatio": _QUANTITIES}
_SCOPE = _texts("scopeName", "operator") | {"values": [_text]}

_SHAPES: dict[str, Obj] = {
    "Namespace": {},
    "Node": {
        "spec": {"unschedulable": _flag, "taints": [_texts("key", "value", "effect")]},
        "status": {
            "capacity": _QUANTITIES,
            "allocatable": _QUANTITIES,
            "conditions": _CONDITIONS,
            "nodeInfo": _texts("kubeletVersion", "operatingSystem", "architecture"),
        },
    },
    "Pod": {"spec": _pod_spec, "status": _POD_STATUS},
    "Deployment": {
        "spec": _REPLICAS | {"strategy": _STRATEGY, "paused": _flag},
        "status": _REPLICA_COUNTS,
    },
    "ReplicaSet": {"spec": _REPLICAS, "status": _REPLICA_COUNTS | _counts("fullyLabeledReplicas")},
    "DaemonSet": {"spec": _PODS | {"updateStrategy": _STRATEGY}},
    "StatefulSet": {
        "spec": _REPLICAS
        | _texts("serviceName", "podManagementPolicy")
        | {"updateStrategy": _STRATEGY, "ordinals": {"start": _whole}}
        | {"volumeClaimTemplates": [_CLAIM_TEMPLATE]}
    },
    "Job": {"spec": _JOB, "status": _JOB_STATUS},
    "CronJob": {
        "spec": {"schedule": _text, "jobTemplate": {"spec": _JOB}}
        | _counts("successfulJobsHistoryLimit", "failedJobsHistoryLimit")
    },
    "PodDisruptionBudget": {
        "spec": {"selector": _SELECTOR, "minAvailable": _share, "maxUnavailable": _share}
        | _texts("unhealthyPodEvictionPolicy")
    },
    "PriorityClass": {"value": _whole, "globalDefault": _flag, "preemptionPolicy": _text},
    "PersistentVolumeClaim": {
        "spec": _CLAIM,
        "status": {"phase": _text, "capacity": _QUANTITIES, "accessModes": [_text]},
    },
    "PersistentVolume": {
        "spec": _STORAGE
        | {"capacity": _QUANTITIES, "nodeAffinity": {"required": _NODE_TERMS}}
        | {"claimRef": _texts("namespace", "name", "uid"), "csi": {"driver": _text}},
        "status": {"phase": _text},
    },
    "StorageClass": _texts("provisioner", "volumeBindingMode")
    | {"allowedTopologies": [{"matchLabelExpressions": [{"key": _text, "values": [_text]}]}]},
    "CSINode": {
        "spec": {"drivers": [_texts("name", "nodeID") | {"allocatable": _counts("count")}]}
    },
    "LimitRange": {"spec": {"limits": [_LIMIT]}},
    "ResourceQuota": {
        "spec": {"hard": _QUANTITIES, "scopes": [_text]}
        | {"scopeSelector": {"matchExpressions": [_SCOPE]}},
        "status": {"hard": _QUANTITIES, "used": _QUANTITIES},
    },
    "RuntimeClass": {
        "handler": _text,
        "overhead": {"podFixed": _QUANTITIES},
        "scheduling": {"nodeSelector": _LABELS, "tolerations": _TOLERATIONS},
    },
}

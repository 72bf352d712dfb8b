"""Each node, pod and volume of a copy, in a state that the simulated kubelets leave as it is."""

from schedlab.copies.shapes import kept
from schedlab.explain.attempt import scheduler_message
from schedlab.explain.stories.missing_pods import quote
from schedlab.kubelet import reports
from schedlab.rules.kubelet import OS_LABEL, REJECTED
from schedlab.rules.layout import SILENT, WAS_UNREADY
from schedlab.rules.objects import (
    MIRROR,
    Obj,
    condition,
    controller_of,
    dig,
    is_finished,
    is_mirror,
    is_pinned,
    is_ready,
    is_terminating,
    labels_of,
    managed_by,
    name_of,
    node_of,
    phase_of,
)
from schedlab.rules.requests import is_extended
from schedlab.rules.snapshot import Snapshot

UNREADY_GATES = [{"conditionType": WAS_UNREADY}]
_NO_DEVICES = {"name": "schedlab/resource-claims-are-not-copied"}
_PROTECTION = {"PersistentVolumeClaim": "pvc-protection", "PersistentVolume": "pv-protection"}


def copied(dumped: Obj, dump: Snapshot) -> Obj:
    obj = kept(dumped)
    metadata, kind = obj["metadata"], obj["kind"]
    if kind == "Node":
        _hold_node(obj)
    elif kind == "Pod":
        _hold_pod(obj, dumped, dump)
    elif kind == "Namespace":
        # Pods have lost their security settings, which these labels would ask for.
        labels = labels_of(obj)
        metadata["labels"] = {k: v for k, v in labels.items() if not k.startswith("pod-security.")}
    elif kind == "PersistentVolume":
        # Never the dump's own source: the controller would delete a hostPath from this machine.
        driver = dig(obj, "spec", "csi", "driver", default="copied.schedlab")
        obj["spec"]["csi"] = {"driver": driver, "volumeHandle": name_of(obj)}
        obj["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    elif kind == "CronJob":
        obj["spec"]["suspend"] = True
    if kind in _PROTECTION:
        metadata["finalizers"] = [f"kubernetes.io/{_PROTECTION[kind]}"]
    manager = "kube-controller-manager" if controller_of(obj) else "schedlab-copy"
    pins = ["nodeName"] if kind == "Pod" and is_pinned(dumped) else []
    metadata["managedFields"] = managed_by(manager, obj, *pins)
    return obj


def is_down(node: Obj) -> bool:
    return bool(condition(node, "Ready")) and not is_ready(node)


def _hold_node(node: Obj) -> None:
    status = node.setdefault("status", {})
    allocatable = status.setdefault("allocatable", status.get("capacity", {}))
    # The agent makes the two agree, and a real node's differ when a device is unhealthy.
    capacity = {k: v for k, v in status.get("capacity", {}).items() if not is_extended(k)}
    status["capacity"] = allocatable | capacity
    system = labels_of(node).get(OS_LABEL, "linux")
    status.setdefault("nodeInfo", {}).setdefault("operatingSystem", system)
    if is_down(node):
        node["metadata"].setdefault("annotations", {})[SILENT] = "true"
    elif not is_ready(node):
        status.pop("conditions", None)


def _hold_pod(pod: Obj, dumped: Obj, dump: Snapshot) -> None:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.setdefault("status", {})
    status["phase"] = phase_of(pod)
    # Not the present, so that one dump always gives the same copy.
    long_ago = metadata.get("creationTimestamp", "2000-01-01T00:00:00Z")
    if phase_of(pod) != "Pending":  # Without one, a failed pod counts as a runaway's.
        status["podIP"] = reports.ADDRESS
    if is_mirror(pod):
        metadata["annotations"][MIRROR] = "copied"
    if is_terminating(dumped):
        metadata |= {"deletionTimestamp": long_ago, "deletionGracePeriodSeconds": 30}
        # The Job controller no longer knows of it, and any other finalizer stays for good.
        finalizers = dig(dumped, "metadata", "finalizers", default=[])
        metadata["finalizers"] = [str(one) for one in finalizers if not one.startswith("batch.")]
    if is_finished(pod):
        if (message := dig(dumped, "status", "message", default="")).startswith(REJECTED):
            status["message"] = quote(message)
    elif not node_of(pod):
        if verdict := condition(pod, "PodScheduled"):
            verdict["message"] = scheduler_message(dumped)
        if dig(dumped, "spec", "resourceClaims"):
            spec["schedulingGates"] = [*spec.get("schedulingGates", []), _NO_DEVICES]
    elif not condition(pod, "Ready"):
        if phase_of(pod) == "Running":  # A dump that was trimmed by hand.
            status["conditions"] = [{"type": "Ready", "status": "True"}]
    elif not is_ready(pod) and (node := dump.node(node_of(pod))) and not is_down(node):
        spec["readinessGates"] = UNREADY_GATES
        status.setdefault("startTime", long_ago)

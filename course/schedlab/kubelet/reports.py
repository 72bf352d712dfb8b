"""The objects that a kubelet writes: its node, pod statuses and events."""

import platform
import secrets
from collections.abc import Collection
from datetime import UTC, datetime

from schedlab.rules import layout
from schedlab.rules.kubelet import PREEMPTING, STOPPED_BY_KUBELET, unmet_gates
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    uid_of,
)
from schedlab.rules.requests import RESIZE_PENDING, STATUS_LISTS, is_sidecar

# Loopback, so that the API server's calls to a kubelet never leave this machine.
ADDRESS = "127.0.0.1"
RUNTIME = "schedlab"
_ARCHITECTURE = "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"
_CAPACITY = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110"}
_HEALTHY = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "is posting ready status"),
]


def now(precision: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def new_node(name: str, number: int) -> Obj:
    """Return a node of the default kind. `number` gives it a range of pod addresses."""
    labels = {layout.HOSTNAME: name}
    for prefix in ("kubernetes.io", "beta.kubernetes.io"):
        labels |= {f"{prefix}/os": "linux", f"{prefix}/arch": _ARCHITECTURE}
    spec: Obj = {"podCIDR": f"10.244.{number}.0/24"}
    if name == layout.CONTROL_PLANE:
        labels[layout.CONTROL_PLANE_KEY] = ""
        labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
        spec["taints"] = [{"key": layout.CONTROL_PLANE_KEY, "effect": "NoSchedule"}]
    metadata = {"name": name, "labels": labels}
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def with_kubelet(node: Obj, port: int) -> Obj:
    """Return the node with the agent's address, and whatever else its status lacks."""
    described = {
        "kubeletVersion": f"v{layout.KUBERNETES_VERSION}",
        "containerRuntimeVersion": f"{RUNTIME}://no-containers",
        "osImage": "schedlab node agent",
        "kernelVersion": platform.release(),
        "operatingSystem": "linux",
        "architecture": _ARCHITECTURE,
    }
    reached = {
        "addresses": [
            {"type": "InternalIP", "address": ADDRESS},
            {"type": "Hostname", "address": name_of(node)},
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "nodeInfo": described | dig(node, "status", "nodeInfo", default={}),
    }
    return node | {"status": {"conditions": healthy_conditions()} | node["status"] | reached}


def is_simulated(node: Obj) -> bool:
    runtime: str = dig(node, "status", "nodeInfo", "containerRuntimeVersion", default="")
    return runtime.startswith(RUNTIME)


def healthy_conditions() -> list[Obj]:
    return [
        _condition(kind, status, reason, f"kubelet {text}") | {"lastHeartbeatTime": now()}
        for kind, status, reason, text in _HEALTHY
    ]


def unknown_conditions() -> list[Obj]:
    text = "Kubelet stopped posting node status."
    return [_condition(kind, "Unknown", "NodeStatusUnknown", text) for kind, *_ in _HEALTHY]


def free_address(node: Obj, taken: Collection[str]) -> str:
    """Return an address for a pod. A copy's nodes have no range, so their pods share loopback."""
    subnet = dig(node, "spec", "podCIDR", default="").rpartition(".")[0]
    addresses = (f"{subnet}.{host}" for host in range(2, 255) if subnet)
    return next((address for address in addresses if address not in taken), ADDRESS)


def _container_status(container: Obj, *, finished: bool) -> Obj:
    identity = {"containerID": f"{RUNTIME}://{secrets.token_hex(32)}"}
    ended = {"exitCode": 0, "reason": "Completed", "startedAt": now(), "finishedAt": now()}
    state = {"terminated": ended | identity} if finished else {"running": {"startedAt": now()}}
    return identity | {
        "name": container["name"],
        "image": container["image"],
        "imageID": container["image"],
        "ready": True,
        "started": not finished,
        "restartCount": 0,
        "state": state,
        **_granted(container),
    }


def _granted(container: Obj) -> Obj:
    resources = container.get("resources", {})
    return {"resources": resources, "allocatedResources": resources.get("requests")}


def resized_status(pod: Obj) -> Obj:
    """Return the containers' statuses, with the resources that the spec now asks for."""
    status = {}
    for field, reports in STATUS_LISTS.items():
        granted = {one["name"]: _granted(one) for one in pod["spec"].get(field, [])}
        status[reports] = [one | granted[one["name"]] for one in pod["status"].get(reports) or []]
    return status


def resize_pending(pod: Obj, refusal: tuple[str, str] | None) -> Obj:
    """Return the condition for a refused resize, or the patch that removes it."""
    if refusal is None:
        return {"type": RESIZE_PENDING, "$patch": "delete"}
    generation = dig(pod, "metadata", "generation")
    return _condition(RESIZE_PENDING, "True", *refusal) | {"observedGeneration": generation}


def _condition(kind: str, status: str, reason: str | None = None, text: str | None = None) -> Obj:
    # In a patch, None removes what an earlier report said.
    found = {"type": kind, "status": status, "reason": reason, "message": text}
    return found | {"lastTransitionTime": now()}


def readiness(pod: Obj) -> Obj:
    """Return the Ready condition of a pod whose containers all run."""
    unmet = ", ".join(
        f'corresponding condition of pod readiness gate "{gate}" does not exist.'
        if status is None
        else f'the status of pod readiness gate "{gate}" is not "True", but {status}'
        for gate, status in unmet_gates(pod)
    )
    if unmet:
        return _condition("Ready", "False", "ReadinessGatesNotReady", unmet)
    return _condition("Ready", "True")


def unreadiness() -> Obj:
    return _condition("Ready", "False")


def is_up_to_date(pod: Obj) -> bool:
    reported, due = condition(pod, "Ready"), readiness(pod)
    same = all(reported.get(key) == due[key] for key in ("status", "message"))
    return same and phase_of(pod) == "Running"


def running_status(pod: Obj, address: str) -> Obj:
    """Return a running pod's status, without the Ready condition, which can change later."""
    kinds = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "observedGeneration": dig(pod, "metadata", "generation"),
        "startTime": now(),
        "hostIP": ADDRESS,
        "hostIPs": [{"ip": ADDRESS}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [_condition(kind, "True") for kind in kinds],
        "initContainerStatuses": [
            _container_status(container, finished=not is_sidecar(container))
            for container in dig(pod, "spec", "initContainers", default=[])
        ],
        "containerStatuses": [
            _container_status(container, finished=False) for container in pod["spec"]["containers"]
        ],
    }


def creating_status(pod: Obj) -> Obj:
    """Return the status of a pod that is admitted, with no container started."""
    waiting = {"imageID": "", "ready": False, "started": False, "restartCount": 0}
    state = {"state": {"waiting": {"reason": "ContainerCreating"}}}
    unready = [_condition(k, "False", "ContainersNotReady") for k in ("Ready", "ContainersReady")]
    return {
        "startTime": now(),
        "hostIP": ADDRESS,
        "hostIPs": [{"ip": ADDRESS}],
        "conditions": [*unready, _condition("PodScheduled", "True")],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"]} | waiting | state
            for container in pod["spec"]["containers"]
        ],
    }


def succeeded_status(pod: Obj, *more_conditions: Obj) -> Obj:
    conditions = [
        _condition(kind, "False", "PodCompleted") for kind in ("Ready", "ContainersReady")
    ]
    return {
        "phase": "Succeeded",
        "conditions": [*conditions, *more_conditions],
        **{
            reports: [
                _container_status(container, finished=True) | {"ready": False}
                for container in pod["spec"].get(field, [])
            ]
            for field, reports in STATUS_LISTS.items()
        },
    }


def preempted_status(pod: Obj) -> Obj:
    """Return a preempted pod's status, as if its containers exit with 0, like nginx and pause."""
    why = "Pod was preempted by Kubelet to accommodate a critical pod."
    return succeeded_status(pod, _condition("DisruptionTarget", "True", STOPPED_BY_KUBELET, why))


def pod_event(pod: Obj, reason: str, message: str, kind: str = "Normal") -> Obj:
    about = {"name": name_of(pod), "namespace": namespace_of(pod), "uid": uid_of(pod)}
    return {
        "metadata": {"generateName": f"{name_of(pod)[:200]}."},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod"} | about,
        "reason": reason,
        "message": message,
        "type": kind,
        "source": {"component": "kubelet", "host": node_of(pod)},
        "reportingComponent": "kubelet",
        "reportingInstance": node_of(pod),
        "firstTimestamp": now(),
        "lastTimestamp": now(),
        "count": 1,
    }


def start_events(pod: Obj) -> list[Obj]:
    return [
        pod_event(pod, reason, message)
        for container in pod["spec"]["containers"]
        for reason, message in (
            ("Pulled", f'Container image "{container["image"]}" already present on machine'),
            ("Created", f"Created container: {container['name']}"),
            ("Started", f"Started container {container['name']}"),
        )
    ]


def stop_events(pod: Obj) -> list[Obj]:
    names = [container["name"] for container in pod["spec"]["containers"]]
    return [pod_event(pod, "Killing", f"Stopping container {name}") for name in names]


def preemption_events(pod: Obj) -> list[Obj]:
    why = "Preempted in order to admit critical pod"
    return [pod_event(pod, PREEMPTING, why, "Warning"), *stop_events(pod)]

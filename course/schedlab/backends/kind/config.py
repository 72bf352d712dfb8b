"""The kind configuration that gives the course's nodes."""

import json

from schedlab.backends.protocol import CONTROLLER_FLAGS, SCHEDULER_CLIENT, SCHEDULER_FLAGS
from schedlab.backends.spec import ClusterSpec
from schedlab.rules.layout import CONTROL_PLANE, KUBERNETES_VERSION
from schedlab.rules.objects import Obj

IMAGE = (
    f"kindest/node:v{KUBERNETES_VERSION}"
    "@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
)


def _node(role: str, kubeadm_kind: str, name: str) -> Obj:
    patch = {"kind": kubeadm_kind, "nodeRegistration": {"name": name}}
    return {"role": role, "kubeadmConfigPatches": [json.dumps(patch)]}


def cluster_config(spec: ClusterSpec) -> Obj:
    client = {f"kube-api-{key}": str(value) for key, value in SCHEDULER_CLIENT.items()}
    control_plane = {
        "kind": "ClusterConfiguration",
        "scheduler": {"extraArgs": SCHEDULER_FLAGS | client},
        "controllerManager": {"extraArgs": CONTROLLER_FLAGS},
    }
    # A kubelet renews its lease four times in each duration.
    kubelet = {
        "kind": "KubeletConfiguration",
        "nodeLeaseDurationSeconds": 8,
        "nodeStatusUpdateFrequency": "2s",
    }
    return {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {"apiServerAddress": "127.0.0.1"},
        "kubeadmConfigPatches": [json.dumps(control_plane), json.dumps(kubelet)],
        "nodes": [
            _node("control-plane", "InitConfiguration", CONTROL_PLANE),
            *(_node("worker", "JoinConfiguration", name) for name in spec.worker_names),
        ],
    }

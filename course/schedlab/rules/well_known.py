"""The one table of taints and labels that a program looks after: who sets each, and what ends it.

Removing or tolerating such a taint, or setting such a label by hand, hides a fact about the node
and does not change it. So no fix does.
"""

from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from schedlab.rules.objects import Obj


class Sort(Enum):
    # A taint of a node that is new, unwell or leaving.
    PASSING_TAINT = auto()
    LASTING_TAINT = auto()
    # A label that says what the machine is.
    FACT = auto()
    # A label that says where it is. Outside a cloud, people write these.
    PLACE = auto()
    # A label of a group of nodes, which may have none at present.
    POOL = auto()


class Owned(NamedTuple):
    sort: Sort
    # Patterns as in a shell, parted by spaces.
    keys: str
    story: str


# The first row that matches counts.
TABLE = (
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/not-ready",
        "Kubernetes sets it on a node that is not ready. It goes when the kubelet reports Ready.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/unreachable",
        "Kubernetes sets it on a node that has gone silent. It goes when the kubelet is back.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/disk-pressure",
        "Kubernetes sets it while the kubelet is short of disk. It goes once space is freed there.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/memory-pressure",
        "Kubernetes sets it while the kubelet is short of memory. It goes once less is in use.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/pid-pressure",
        "Kubernetes sets it while the kubelet is short of process ids. It goes once fewer run.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/network-unavailable",
        "Kubernetes sets it until the network plugin or the cloud has set up the node's routes.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/unschedulable",
        "Kubernetes sets it on a cordoned node. It goes when the node is uncordoned.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.kubernetes.io/out-of-service",
        "An administrator sets it on a node that is shut down, and lifts it after the repair.",
    ),
    Owned(Sort.PASSING_TAINT, "node.kubernetes.io/*", "Kubernetes sets and lifts it."),
    Owned(
        Sort.PASSING_TAINT,
        "node.cloudprovider.kubernetes.io/uninitialized",
        "The kubelet sets it on a new node, and the cloud controller manager lifts it once it has "
        "set the node up. If it stays, check that the cloud controller manager runs.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.cloudprovider.kubernetes.io/*",
        "The cloud controller manager sets it on a machine that is off, until it starts again.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.cluster.x-k8s.io/uninitialized",
        "Cluster API sets it on a new node, and lifts it once it has labelled the node.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "ToBeDeletedByClusterAutoscaler DeletionCandidateOfClusterAutoscaler",
        "The cluster autoscaler sets it on a node that it is removing. The node goes with it, so "
        "the pod needs a new one.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "karpenter.sh/disrupted karpenter.sh/disruption",
        "Karpenter sets it on a node that it is removing. The node goes with it, so the pod needs "
        "a new one.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "karpenter.sh/unregistered",
        "A new node of Karpenter's has it until Karpenter has registered the node.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "aws-node-termination-handler/* cloud.google.com/impending-node-termination",
        "It marks a machine that the cloud is about to stop, so the pod needs another node.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "node.cilium.io/*",
        "A node has it until Cilium's agent runs there. If it stays, look at that agent's pod.",
    ),
    Owned(
        Sort.PASSING_TAINT,
        "*not-ready *notready *-taint.cluster-autoscaler.kubernetes.io/* readiness.k8s.io/*",
        "A node has it until an agent that it needs, such as a storage or network driver, runs "
        "there. If it stays, look at that agent's pod.",
    ),
    Owned(
        Sort.LASTING_TAINT,
        "eks.amazonaws.com/compute-type",
        "EKS sets it on a Fargate node, which is made for one pod and goes with that pod.",
    ),
    Owned(
        Sort.POOL,
        "eks.amazonaws.com/* alpha.eksctl.io/* k8s.amazonaws.com/* cloud.google.com/* "
        "kubernetes.azure.com/* agentpool doks.digitalocean.com/* lke.linode.com/* "
        "oci.oraclecloud.com/* kops.k8s.io/*",
        "The provider sets it on each node of a pool, and a pool may be at zero nodes.",
    ),
    Owned(
        Sort.POOL,
        "karpenter.sh/* karpenter.k8s.*/* karpenter.azure.com/*",
        "Karpenter sets it on the nodes that it makes, and there may be none at present.",
    ),
    Owned(
        Sort.FACT,
        "*.kubernetes.io/instance-type",
        "The cloud sets it from the machine, so only another machine can have another value.",
    ),
    Owned(
        Sort.PLACE,
        "topology.*/* failure-domain.beta.kubernetes.io/*",
        "The cloud, a storage driver or the installer sets it from where the machine stands.",
    ),
    Owned(
        Sort.FACT,
        "kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch beta.kubernetes.io/* "
        "node.kubernetes.io/windows-build",
        "The kubelet sets it from the machine.",
    ),
    Owned(
        Sort.FACT,
        "node-role.kubernetes.io/control* node-role.kubernetes.io/master",
        "The installer sets it on the nodes that run the control plane.",
    ),
    Owned(
        Sort.FACT,
        "*feature.node.kubernetes.io/* nvidia.com/* *amd.com/* gpu.intel.com/* aws.amazon.com/*",
        "A hardware probe, such as Node Feature Discovery, sets it where it runs and finds that "
        "hardware.",
    ),
)
_TAINTS = (Sort.PASSING_TAINT, Sort.LASTING_TAINT)


@lru_cache(maxsize=4096)
def _row(key: str, is_taint: bool) -> Owned | None:
    rows = (row for row in TABLE if (row.sort in _TAINTS) == is_taint)
    return next((r for r in rows if any(fnmatchcase(key, one) for one in r.keys.split())), None)


def owned_taint(taint: Obj) -> Owned | None:
    return _row(taint["key"], True)


def owned_label(key: str) -> Owned | None:
    return _row(key, False)


def is_passing(taint: Obj) -> bool:
    return (row := owned_taint(taint)) is not None and row.sort is Sort.PASSING_TAINT


def is_pool_label(key: str) -> bool:
    return (row := owned_label(key)) is not None and row.sort is Sort.POOL

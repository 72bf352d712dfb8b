"""A made-up dump of a cloud cluster, with the secrets and the bulk that real ones have."""

import json
import uuid
from itertools import cycle

from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, ZONE
from tests.explain.builders import expression, node

SECRET = "hunter2"
PODS_A_NODE = 30
_BORN = "2026-05-01T10:00:00Z"
_WAITS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
    | {"tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]


def pod_spec(cpu="100m", volumes=(), **fields):
    token = {"name": "token", "projected": {"sources": [{"secret": {"name": SECRET}}]}}
    volumes = [*volumes, token]
    main = {
        "name": "main",
        "image": "registry.example.com/shop/app:1.2.3",
        "command": ["run", f"--password={SECRET}"],
        "env": [{"name": f"SETTING_{number}", "value": SECRET} for number in range(8)],
        "readinessProbe": {"exec": {"command": [SECRET]}},
        "resources": {"requests": {"cpu": cpu, "memory": "128Mi"}},
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "volumeMounts": [{"name": v["name"], "mountPath": f"/{v['name']}"} for v in volumes],
    }
    return {"containers": [main], "volumes": volumes, "serviceAccountName": "app"} | fields


class Fleet:
    def __init__(self, nodes, cpu="8"):
        self.items, self.namespace = [], "shop"
        self.nodes = [f"ip-10-0-{number}" for number in range(1, nodes + 1)]
        for name in ("default", "kube-system", "shop"):
            self.add("Namespace", name)
        for number, name in enumerate(self.nodes):
            labels = {ZONE: f"eu-west-1{'abc'[number % 3]}", "pool": "general"}
            found = node(name, labels=labels, room={"cpu": cpu, "memory": "32Gi"})
            found["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
            labels = found["metadata"]["labels"]
            self.add("Node", name, labels, spec=found["spec"], status=found["status"])

    def add(self, kind, name, labels=None, owner=None, **fields):
        metadata = {
            "name": name,
            "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{kind}/{name}")),
            "creationTimestamp": _BORN,
            "labels": labels or {},
            "annotations": {"example.com/password": SECRET},
        }
        if KINDS[kind].namespaced:
            metadata["namespace"] = self.namespace
        if owner:
            named = {key: owner["metadata"][key] for key in ("name", "uid")}
            kinds = {key: owner[key] for key in ("apiVersion", "kind")}
            metadata["ownerReferences"] = [named | kinds | {"controller": True}]
        obj = {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata} | fields
        self.items.append(obj)
        return obj

    def pod(self, name, on, spec, labels=None, owner=None, ready=True):
        state = {"running": {}} if ready else {"waiting": {"reason": "CrashLoopBackOff"}}
        if not ready:
            state["waiting"]["message"] = SECRET
        kinds = {
            "PodScheduled": True,
            "Initialized": True,
            "ContainersReady": ready,
            "Ready": ready,
        }
        status = {
            "phase": "Running",
            "startTime": _BORN,
            "qosClass": "Burstable",
            "conditions": [
                {"type": kind, "status": str(is_so), "lastTransitionTime": _BORN}
                for kind, is_so in kinds.items()
            ],
            "containerStatuses": [
                {"name": one["name"], "image": one["image"], "ready": ready, "state": state}
                for one in spec["containers"]
            ],
        }
        spec = spec | {"nodeName": on, "tolerations": [*spec.get("tolerations", []), *_WAITS]}
        return self.add("Pod", name, labels, owner, spec=spec, status=status)

    def workload(self, kind, name, labels, spec, owner=None, **fields):
        template = {"metadata": {"labels": labels}, "spec": spec}
        fields |= {"selector": {"matchLabels": labels}, "template": template}
        return self.add(kind, name, labels, owner, spec=fields)

    def deployment(self, name, hosts, *, unready=0, injected=(), **spec):
        """Its pods, but not its template, have the `injected` containers."""
        spec, labels, count = pod_spec(**spec), {"app": name}, len(hosts)
        top = self.workload("Deployment", name, labels, spec, replicas=count)
        # An older one, which differs only in what a copy leaves out.
        older = json.loads(json.dumps(spec).replace(SECRET, f"{SECRET}-old"))
        self.workload(
            "ReplicaSet",
            f"{name}-old",
            labels | {"pod-template-hash": "old"},
            older,
            top,
            replicas=0,
        )
        labels = labels | {"pod-template-hash": "5d9c"}
        owner = self.workload("ReplicaSet", f"{name}-5d9c", labels, spec, top, replicas=count)
        for one in (top, owner):
            counts = ("replicas", "fullyLabeledReplicas", "updatedReplicas")
            one["status"] = dict.fromkeys(counts, count)
            one["status"] |= dict.fromkeys(("readyReplicas", "availableReplicas"), count - unready)
        spec = spec | {"containers": [*spec["containers"], *injected]}
        for number, host in enumerate(hosts):
            self.pod(f"{name}-5d9c-{number}", host, spec, labels, owner, ready=number >= unready)

    def daemon_set(self, name, hosts=None, **spec):
        spec, labels = pod_spec(**spec), {"app": name}
        owner = self.workload("DaemonSet", name, labels, spec)
        for host in hosts or self.nodes:
            self.pod(
                f"{name}-{host}", host, spec, labels | {"controller-revision-hash": "a"}, owner
            )

    def stateful_set(self, name, hosts, tie=HOSTNAME):
        """Each pod has a volume that only nodes with its node's value of `tie` can reach."""
        asked = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "storageClassName": name,
        }
        mode = "WaitForFirstConsumer"
        self.add("StorageClass", name, provisioner="disk.example.com", volumeBindingMode=mode)
        claims = [{"metadata": {"name": "data"}, "spec": asked}]
        labels = {"app": name}
        owner = self.workload(
            "StatefulSet",
            name,
            labels,
            pod_spec(),
            replicas=len(hosts),
            volumeClaimTemplates=claims,
        )
        for number, host in enumerate(hosts):
            pod, bound = f"{name}-{number}", {"phase": "Bound"}
            spec = asked | {"volumeName": f"pv-{pod}"}
            claim = self.add("PersistentVolumeClaim", f"data-{pod}", spec=spec, status=bound)
            claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
            here = expression(tie, "In", self.find("Node", host)["metadata"]["labels"][tie])
            spec = {key: asked[key] for key in ("accessModes", "storageClassName")} | {
                "capacity": {"storage": "1Gi"},
                "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
                "hostPath": {"path": f"/tmp/{SECRET}"},
                "persistentVolumeReclaimPolicy": "Delete",
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            }
            self.add("PersistentVolume", f"pv-{pod}", spec=spec, status=bound)
            data = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{pod}"}}
            own = {"statefulset.kubernetes.io/pod-name": pod, "controller-revision-hash": "b"}
            self.pod(pod, host, pod_spec(volumes=[data]), labels | own, owner)

    def budget(self, app, name=None, **spec):
        spec["selector"] = {"matchLabels": {"app": app}}
        self.add("PodDisruptionBudget", name or app, spec=spec)

    def find(self, kind, name):
        return next(o for o in self.items if (o["kind"], o["metadata"]["name"]) == (kind, name))

    def dump(self, *kinds):
        return {"kind": "List", "items": [o for o in self.items if not kinds or o["kind"] in kinds]}

    def saved(self, path, *kinds):
        path.write_text(json.dumps(self.dump(*kinds)))
        return path


def healthy(nodes, pods_a_node=PODS_A_NODE):
    """Two DaemonSets, a zonal database, and Deployments of ten, a third of them with budgets."""
    fleet = Fleet(nodes)
    fleet.namespace = "kube-system"
    fleet.daemon_set("proxy", tolerations=[{"operator": "Exists"}])
    fleet.daemon_set("logs")
    fleet.namespace = "shop"
    fleet.stateful_set("db", fleet.nodes[:3], tie=ZONE)
    fleet.budget("db", maxUnavailable=1)
    hosts = cycle(fleet.nodes)
    for number in range(nodes * (pods_a_node - 2) // 10):
        if number % 30 == 29:
            fleet.namespace = f"team{number // 30}"
            fleet.add("Namespace", fleet.namespace)
        fleet.deployment(f"app{number}", [next(hosts) for _ in range(10)])
        if number % 3 == 0:
            fleet.budget(f"app{number}", maxUnavailable=1)
    fleet.namespace = "shop"
    return fleet


def plant(fleet):
    """Put one blocker of each kind on the first node. Return each target with its cause."""
    first, second = fleet.nodes[:2]
    fleet.deployment("strict", [first, second])
    fleet.budget("strict", minAvailable=2)
    fleet.deployment("twice", [first, second])
    fleet.budget("twice", maxUnavailable=1)
    fleet.budget("twice", "twice-again", minAvailable=1)
    fleet.deployment("crashing", [first, second], unready=2)
    fleet.budget("crashing", maxUnavailable=1)
    fleet.pod("debug", first, pod_spec())
    fleet.deployment("cache", [first], volumes=[{"name": "scratch", "emptyDir": {}}])
    fleet.stateful_set("local", [first])
    fleet.deployment("homebody", [first], nodeSelector={HOSTNAME: first})
    for name in (first, second):
        fleet.find("Node", name)["status"]["allocatable"]["nvidia.com/gpu"] = "1"
    gpu = {"name": "cuda", "image": "cuda", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    gpu["resources"]["requests"] = gpu["resources"]["limits"]
    fleet.deployment("trainer", [first, second], injected=[gpu])
    fleet.budget("trainer", minAvailable=1)
    return {
        "deployment/strict": "budget-allows-nothing",
        "deployment/twice": "two-budgets",
        "deployment/crashing": "unready-under-budget",
        "pod/debug": "no-controller",
        "deployment/cache": "local-data",
        "statefulset/local": "pinned-by-volume",
        "deployment/homebody": "unmet-rule",
        "deployment/trainer": "no-room",
    }

"""An invented cluster with five stuck Deployments, for the exercise that reads a dump."""

import json
from copy import deepcopy
from uuid import NAMESPACE_DNS, uuid5

from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import (
    Obj,
    name_of,
    uid_of,
)
from schedlab_grader.builders import container, manifest


class Dump:
    """The objects of an invented cluster, as `kubectl get -A` would list them."""

    def __init__(self) -> None:
        self.objects: list[Obj] = []

    def text(self) -> str:
        # JSON is YAML too, and much quicker to write and to read.
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}, indent=1)

    def all(self, kind: str) -> list[Obj]:
        return [obj for obj in self.objects if obj["kind"] == kind]

    def add(self, kind: str, where: str, owner: Obj | None = None, **fields: object) -> Obj:
        namespace, _, name = where.rpartition("/")
        obj = deepcopy(manifest(kind, name, **fields))
        obj["metadata"]["uid"] = str(uuid5(NAMESPACE_DNS, f"{kind}/{where}"))
        if namespace:
            obj["metadata"]["namespace"] = namespace
        if owner:
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
            reference |= {"name": name_of(owner), "uid": uid_of(owner), "controller": True}
            obj["metadata"]["ownerReferences"] = [reference]
        self.objects.append(obj)
        return obj

    def pool(self, pool: str, machine: str, count: int, room: Obj, cordoned: int) -> list[str]:
        names = []
        for number in range(count):
            name = f"ip-10-0-{number % 3 + 1}-{(len(self.objects) * 67 + 23) % 250}.ec2.internal"
            taints = [] if pool == "general" else [{"key": "pool", "value": pool}]
            spec: Obj = {}
            if number == cordoned:
                taints.append({"key": "node.kubernetes.io/unschedulable"})
                spec["unschedulable"] = True
            spec["taints"] = [taint | {"effect": "NoSchedule"} for taint in taints]
            ready = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
            status = {"allocatable": room | {"pods": "58"}, "conditions": ready}
            self.add("Node", name, spec=spec, status=status)["metadata"]["labels"] = {
                HOSTNAME: name,
                ZONE: f"us-east-1{'abc'[number % 3]}",
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": machine,
                "pool": pool,
            }
            names.append(name)
        return names

    def deployment(
        self, where: str, replicas: int, spec: Obj, nodes: list[str], refusal: str = ""
    ) -> list[Obj]:
        """Add a Deployment with its ReplicaSet and pods, and return the pods that have no node.

        With a `refusal`, admission has refused those pods, so they do not exist.
        """
        name, suffix = where.partition("/")[2], uuid5(NAMESPACE_DNS, where).hex[:9]
        count = len(nodes) if refusal else replicas
        status: Obj = {"replicas": count, "readyReplicas": len(nodes)}
        if refusal:
            message = f'pods "{name}-{suffix}-x7k2p" is forbidden: {refusal}'
            failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
            status["conditions"] = [failure | {"message": message}]
        owner, labels = None, {"app": name}
        for kind, place in (("Deployment", where), ("ReplicaSet", f"{where}-{suffix}")):
            template = {"metadata": {"labels": labels}, "spec": spec}
            outer = {"replicas": replicas, "selector": {"matchLabels": labels}}
            owner = self.add(kind, place, owner, spec=outer | {"template": template}, status=status)
            owner["metadata"]["labels"] = labels
            labels = labels | {"pod-template-hash": suffix}
        pods = []
        for number in range(count):
            place = f"{where}-{suffix}-{uuid5(NAMESPACE_DNS, f'{name}{number}').hex[:5]}"
            pods.append(self.add("Pod", place, owner, spec=spec, status={"phase": "Pending"}))
            pods[-1]["metadata"]["labels"] = labels
        for pod, node in zip(pods, nodes, strict=False):
            passed = [{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")]
            pod["spec"]["nodeName"] = node
            pod["status"] = {"phase": "Running", "conditions": passed}
        return pods[len(nodes) :]


def app(name: str, **requests: str) -> Obj:
    return container(
        name, image=f"registry.example.com/{name}:2.4", resources={"requests": requests}
    )


def hold(pod: Obj, reason: str, message: str) -> None:
    waiting = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    pod["status"]["conditions"] = [waiting]


def add_shop(dump: Dump, nodes: list[str]) -> None:
    for name, memory, places in (("storefront", "2Gi", nodes[:6]), ("search", "4Gi", nodes[3:6])):
        spec = {"containers": [app(name, cpu="1", memory=memory)]}
        dump.deployment(f"shop/{name}", len(places), spec, places)
    refusal = (
        "exceeded quota: team-budget, requested: requests.cpu=1500m, used: requests.cpu=12, "
        "limited: requests.cpu=12"
    )
    spec = {"containers": [app("checkout", cpu="1500m", memory="2Gi")]}
    dump.deployment("shop/checkout", 4, spec, nodes[:2], refusal)
    for name, hard, used in (
        ("object-counts", {"pods": "40"}, {"pods": "11"}),
        ("team-budget", {"requests.cpu": "12"}, {"requests.cpu": "12"}),
    ):
        status = {"hard": hard, "used": used}
        dump.add("ResourceQuota", f"shop/{name}", spec={"hard": hard}, status=status)
    rule = {"type": "Container", "defaultRequest": {"cpu": "250m", "memory": "512Mi"}}
    dump.add("LimitRange", "shop/small-defaults", spec={"limits": [rule]})


def pool_rules(pool: str) -> Obj:
    toleration = {"key": "pool", "operator": "Equal", "value": pool, "effect": "NoSchedule"}
    return {"nodeSelector": {"pool": pool}, "tolerations": [toleration]}


def add_ci(dump: Dump, nodes: list[str]) -> None:
    rules, overhead = pool_rules("sandbox"), {"cpu": "500m"}
    kata = dump.add("RuntimeClass", "kata", handler="kata", scheduling=rules)
    kata["overhead"] = {"podFixed": overhead}
    cache = app("cache", cpu="500m") | {"restartPolicy": "Always"}
    spec = {"initContainers": [cache], "containers": [app("runner", cpu="3")]}
    (waiting,) = dump.deployment("ci/runner", 3, spec | {"runtimeClassName": "kata"}, nodes[:2])
    for pod in dump.all("Pod")[-3:]:
        pod["spec"] |= rules | {"overhead": overhead}
    message = (
        "0/14 nodes are available: 2 Insufficient cpu, 3 node(s) had untolerated taint(s), "
        "3 node(s) were unschedulable, 6 node(s) didn't match Pod's node affinity/selector."
    )
    hold(waiting, "Unschedulable", message)
    hard = {"requests.cpu": "16"}
    status = {"hard": hard, "used": {"requests.cpu": "12"}}
    dump.add("ResourceQuota", "ci/build-budget", spec={"hard": hard}, status=status)


def add_ml(dump: Dump, nodes: list[str]) -> None:
    def on_a_gpu(name: str, **requests: str) -> Obj:
        amounts = requests | {"nvidia.com/gpu": "1"}
        main = app(name) | {"resources": {"requests": amounts, "limits": dict(amounts)}}
        return pool_rules("gpu") | {"containers": [main]}

    memory = {"memory": "32Gi"}
    rule = {"type": "Container", "default": memory, "defaultRequest": memory}
    dump.add("LimitRange", "ml/large-defaults", spec={"limits": [rule]})
    dump.deployment("ml/inference", 1, on_a_gpu("inference", memory="20Gi"), nodes[:1])
    spec = on_a_gpu("sweep", memory="8Gi") | {"schedulerName": "volcano"}
    dump.deployment("ml/sweep", 1, spec, [])
    spec = on_a_gpu("finetune", memory="24Gi") | {
        "schedulingGates": [{"name": "example.com/cost-approval"}]
    }
    (gated,) = dump.deployment("ml/finetune", 1, spec, [])
    hold(gated, "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates")
    (embedder,) = dump.deployment("ml/embedder", 1, on_a_gpu("embedder"), [])
    for amounts in embedder["spec"]["containers"][0]["resources"].values():
        amounts.update(memory)
    added = "; ".join(f"memory {part} for container embedder" for part in ("request", "limit"))
    note = f"LimitRanger plugin set: {added}"
    embedder["metadata"]["annotations"] = {"kubernetes.io/limit-ranger": note}
    message = (
        "0/14 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated "
        "taint(s), 3 Insufficient memory, 3 node(s) were unschedulable, "
        "6 node(s) didn't match Pod's node affinity/selector."
    )
    hold(embedder, "Unschedulable", message)


def other_cluster() -> Dump:
    dump = Dump()
    general = dump.pool("general", "m6i.xlarge", 7, {"cpu": "3920m", "memory": "14Gi"}, cordoned=6)
    room = {"cpu": "7910m", "memory": "14Gi"}
    sandbox = dump.pool("sandbox", "c6i.2xlarge", 3, room, cordoned=2)
    room = {"cpu": "7910m", "memory": "30Gi", "nvidia.com/gpu": "1"}
    gpu = dump.pool("gpu", "g5.2xlarge", 4, room, cordoned=2)
    for name in ("ci", "default", "ml", "shop"):
        dump.add("Namespace", name, status={"phase": "Active"})
    add_shop(dump, general)
    add_ci(dump, sandbox)
    add_ml(dump, gpu)
    return dump

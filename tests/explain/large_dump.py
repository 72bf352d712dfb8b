"""A made-up dump of a busy cloud cluster, in which every pod has required anti-affinity."""

from schedlab.rules.layout import HOSTNAME, ZONE
from tests.explain.builders import apart, container, node, term, thing

PODS_A_NODE = 30
REPLICAS = 100


def _node(number):
    name = f"ip-10-{number // 250}-{number % 250}-17.eu-west-1.compute.internal"
    taints = ["dedicated=gpu:NoSchedule"] if number % 10 == 0 else []
    room = {"cpu": f"{8000 + number}m", "memory": "32Gi"}
    found = node(name, labels={ZONE: f"eu-west-1{'abc'[number % 3]}"}, taints=taints, room=room)
    found["metadata"]["uid"] = name
    return found | {"apiVersion": "v1"}


def _owned_by(owner):
    keys = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [keys | {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}]


def _deployment(name, hosts, cpu, pending=0):
    """With its ReplicaSet, a pod on each of `hosts`, and some that are Pending."""
    labels, replicas = {"app": name}, len(hosts) + pending
    main = container(
        requests={"cpu": cpu, "memory": "256Mi"}, env=[{"name": "KEY", "value": "s3cret"}]
    )
    spec = {"containers": [main], "affinity": apart(term(labels, HOSTNAME))}

    def workload(kind, name, labels):
        template = {"metadata": {"labels": labels}, "spec": spec}
        found = thing(kind, name, spec={"replicas": replicas, "template": template})
        found["metadata"] |= {"namespace": "shop", "uid": f"{kind}-{name}", "labels": labels}
        return found

    deployment, hashed = (
        workload("Deployment", name, labels),
        labels | {"pod-template-hash": "5d9c"},
    )
    replica_set = workload("ReplicaSet", f"{name}-5d9c", hashed)
    replica_set["metadata"]["ownerReferences"] = _owned_by(deployment)
    yield from (deployment, replica_set)
    for number, host in enumerate([*hosts, *[None] * pending]):
        scheduled = {"type": "PodScheduled", "status": "True" if host else "False"}
        if not host:
            scheduled["message"] = "0/1000 nodes are available: 900 Insufficient cpu."
        status = {"phase": "Running" if host else "Pending", "conditions": [scheduled]}
        placed = spec | ({"nodeName": host} if host else {})
        pod = thing("Pod", f"{name}-5d9c-{number}", spec=placed, status=status)
        pod["metadata"] |= {"namespace": "shop", "uid": f"{name}-{number}", "labels": hashed}
        pod["metadata"]["ownerReferences"] = _owned_by(replica_set)
        yield pod


def large_dump(node_count):
    """`everywhere` has more replicas than hosts. One in ten other Deployments lacks room."""
    nodes = [_node(number) for number in range(node_count)]
    names = [found["metadata"]["name"] for found in nodes]
    items = [*nodes, *_deployment("everywhere", names, "100m", pending=3)]
    places = names * (PODS_A_NODE - 1)
    size = min(REPLICAS, node_count)
    for number, first in enumerate(range(0, len(places), size)):
        items += _deployment(f"app{number}", places[first : first + size], "250m")
        if number % 10 == 0:
            items += _deployment(f"big{number}", [], "4", pending=5)
    return {"apiVersion": "v1", "kind": "List", "items": items}

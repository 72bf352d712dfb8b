"""`reset` brings the course back, whatever a student has done."""

import pytest

from schedlab import NODES, WORKERS
from schedlab.api import Mirror, paths
from schedlab.api.discovery import discover
from schedlab.backends import baseline, pod_limit
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import (
    annotations_of,
    condition,
    content,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
)
from tests.commands import kubectl

pytestmark = pytest.mark.contract

HELD_POD = """
apiVersion: v1
kind: Pod
metadata: {name: held, finalizers: [example.com/hold]}
spec: {containers: [{name: c, image: "registry.k8s.io/pause:3.10.1"}]}
"""
NO_PODS = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: deny}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: deny}
spec: {policyName: deny, validationActions: [Deny]}
"""


def await_its_own_objects(cluster):
    """A new cluster takes pods a moment before it has made all of these."""
    assert baseline.read(cluster.connection.home)
    assert poll(lambda: cluster.connection.api.items(KINDS["ControllerRevision"].path), 30)


def everything(cluster):
    kinds = "nodes,ns,priorityclasses,deploy,ds,pdb,svc,cm,quota,validatingadmissionpolicies"
    snapshot = cluster.snapshot()
    lasting = (*snapshot.nodes, *snapshot.namespaces, *snapshot.daemonsets, *snapshot.pods)
    return (
        kubectl(cluster, "get", kinds, "-A", "-o", "name").stdout,
        list(cluster.nodes()),
        [labels_of(obj) for obj in (*snapshot.nodes, *snapshot.namespaces)],
        [name_of(obj) for obj in lasting if is_terminating(obj)],
        [daemon_set["spec"] for daemon_set in snapshot.daemonsets],
        sorted(node_of(pod) for pod in snapshot.pods if name_of(pod).startswith("kube-proxy")),
        [name_of(pod) for pod in snapshot.pods if namespace_of(pod) not in ("kube-system",)],
    )


def ordinary_work(cluster):
    cluster.taint(WORKERS, "a=b:NoSchedule")
    cluster.untaint("controlplane", "node-role.kubernetes.io/control-plane")
    cluster.label("node01", "disk=ssd", "kubernetes.io/os-")
    cluster.cordon("node02")
    cluster.run("web", replicas=3)
    cluster.run("lost", spec={"nodeName": "nowhere"})
    cluster.apply(HELD_POD)
    for command in (
        "create priorityclass urgent --value=10 --global-default",
        "create pdb web --selector=app=web --min-available=3",
        "create configmap notes",
        "create quota tight --hard=pods=0",
        "label namespace default team=red",
        "create namespace side",
        "config set-context --current --namespace=side",
    ):
        kubectl(cluster, *command.split())
    poll(lambda: cluster.connection.api.find("/api/v1/namespaces/side/serviceaccounts/default"), 30)
    cluster.run("aside", replicas=2, namespace="side")
    cluster.run("intruder", namespace="kube-system")


def command(text):
    return lambda cluster: kubectl(cluster, *text.split())


def half_deleted(*what):
    def damage(cluster):
        held = '{"metadata": {"finalizers": ["example.com/hold"]}}'
        kubectl(cluster, "patch", *what, "--type=merge", "--patch", held)
        kubectl(cluster, "delete", *what, "--wait=false")

    return damage


def forbid_pods(cluster):
    cluster.run("early")
    cluster.apply(NO_PODS)
    probe = ["run", "probe", "--image=nginx", "--dry-run=server"]
    assert poll(lambda: kubectl(cluster, *probe, check=False).returncode, 30)


def scale_to_100_000(cluster):
    cluster.run("swarm", replicas=1, node_selector={"disk": "none"})
    cluster.scale("swarm", 100_000)

    def failure():
        return str([condition(owner, "ReplicaFailure") for owner in cluster.snapshot().replicasets])

    assert poll(lambda: f"reached {pod_limit.MAX_PODS} pods" in failure(), 120, slowest=1)
    assert len(cluster.snapshot().pods) < 5 * pod_limit.MAX_PODS


# One of each sort of kind. The pods and policies of this file cover the rest.
LITTER = """
{apiVersion: v1, kind: Namespace, metadata: {name: side}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow}, provisioner: a.b/c}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: held, namespace: side, finalizers: [example.com/hold]}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: shut}, spec: {}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: mine, namespace: kube-system}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: mine}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node04}}
---
apiVersion: v1
kind: Event
metadata: {name: mine, namespace: kube-public}
involvedObject: {namespace: kube-public}
---
apiVersion: v1
kind: LimitRange
metadata: {name: big}
spec: {limits: [{type: Container, default: {cpu: "999"}}]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: mine}
spec: {priorityLevelConfiguration: {name: catch-all}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.mine.example.com}
spec: {group: mine.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: jars.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Jar, plural: jars}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
EDITS = {
    "/api/v1/namespaces/default/serviceaccounts/default": {"imagePullSecrets": [{"name": "a"}]},
    "/api/v1/namespaces/default": {"metadata": {"annotations": {"a.kubernetes.io/b": "c"}}},
    "/api/v1/nodes/node01": {"metadata": {"annotations": {"a.kubernetes.io/b": "c"}}},
    "/api/v1/nodes/node02/status": {"status": {"conditions": [{"type": "Odd", "status": "True"}]}},
    f"{KINDS['PriorityClass'].path}/system-node-critical": {"description": "mine"},
}


def every_object(cluster):
    """By kind and name. Of what Kubernetes keeps rewriting, only the labels."""
    found = {}
    for resource in discover(cluster.connection.api):
        if {"list", "delete"} <= set(resource.verbs):
            for obj in cluster.connection.api.items(resource.collection):
                key = (obj["kind"], namespace_of(obj), name_of(obj))
                is_steady = obj["kind"] not in ("Lease", "Endpoints", "EndpointSlice")
                details = (content(obj), annotations_of(obj)) if is_steady else ()
                found[key] = (labels_of(obj), *details)
    return found


def test_no_object_and_no_edit_of_any_kind_survives(cluster):
    await_its_own_objects(cluster)
    before, api = every_object(cluster), cluster.connection.api
    cluster.apply(LITTER)
    assert poll(lambda: api.find("/apis/example.com/v1/jars"), 30)
    jar = {"name": "honey", "finalizers": ["example.com/hold"]}
    api.post(
        "/apis/example.com/v1/jars",
        {"apiVersion": "example.com/v1", "kind": "Jar", "metadata": jar},
    )
    for path, patch in EDITS.items():
        api.patch(path, patch, "application/strategic-merge-patch+json")
    proxy = next(pod for pod in cluster.snapshot().pods if name_of(pod).startswith("kube-proxy"))
    api.patch(paths.of(proxy), {"metadata": {"labels": {"app": "mine"}}})

    cluster.reset()

    after = every_object(cluster)
    new = [key for key in after if after[key] != before.get(key)]
    # The pod that was edited has been replaced, and Kubernetes reports on that.
    assert [key for key in new if key[0] not in ("Pod", "Event")] == []
    assert ("Event", "kube-public", "mine") not in after
    assert ("Pod", "kube-system", name_of(proxy)) not in after
    assert {key[0] for key in before.keys() - after.keys()} <= {
        "Pod",
        "Event",
        "Lease",
        "CertificateSigningRequest",
    }
    assert not condition(cluster.snapshot().node("node02"), "Odd")


def node_by_hand(cluster):
    """It has no room, so its system pod stays Pending."""
    cluster.apply("{apiVersion: v1, kind: Node, metadata: {name: node04}}")
    assert poll(lambda: any(not node_of(pod) for pod in cluster.snapshot().pods), 30)
    cluster.wait()


DAMAGE = {
    "a node made by hand": node_by_hand,
    "ordinary work": ordinary_work,
    "a deleted node": command("delete node node02"),
    "a deleted DaemonSet": command("delete daemonset kube-proxy -n kube-system"),
    "an edited DaemonSet": command("set env daemonset/kube-proxy -n kube-system A=b"),
    "a deleted namespace": command("delete namespace kube-node-lease --wait=false"),
    "a half-deleted node": half_deleted("node", "node03"),
    "a half-deleted DaemonSet": half_deleted("daemonset", "kube-proxy", "-n", "kube-system"),
    "a policy that forbids pods": forbid_pods,
    "100,000 replicas": scale_to_100_000,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_reset_undoes(cluster, damage):
    await_its_own_objects(cluster)
    before = everything(cluster)
    damage(cluster)
    cluster.reset()
    cluster.run("at-once")  # No deleted rule may still be in force.
    cluster.delete("at-once", force=True)
    assert everything(cluster) == before
    assert "default" in kubectl(cluster, "get", "serviceaccounts").stdout
    cluster.untaint("controlplane", "node-role.kubernetes.io/control-plane")
    for node in NODES:
        cluster.run(f"on-{node}", node_selector={"kubernetes.io/hostname": node})
    for node in NODES:
        cluster.wait(f"on-{node}")


def test_a_namespace_is_never_left_to_its_controller(cluster):
    """The controller would go on to empty a new namespace of the same name."""
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "side"}})
    cluster.run("aside", replicas=2, namespace="side")
    api, seen = cluster.connection.api, []
    mirror = Mirror(api, paths.NAMESPACES, lambda *change: seen.append(change))
    mirror.start(*api.listing(paths.NAMESPACES))
    cluster.reset()
    assert poll(lambda: any(change == "DELETED" for change, _ in seen), 30)
    mirror.stop()
    assert [one for _, one in seen if is_terminating(one) and one["spec"].get("finalizers")] == []

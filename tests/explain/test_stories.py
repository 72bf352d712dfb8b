"""`cluster.explain` on the real control plane, for each thing that can happen to a pod."""

from datetime import UTC, datetime

import pytest
import yaml
from kubernetes import client

from schedlab import WORKERS, InputError
from schedlab.api import paths
from schedlab.explain.stories import Evidence, explain_pod
from schedlab.polling import poll
from schedlab.rules.layout import GPU, HOSTNAME, PAUSE_IMAGE
from tests.explain.builders import (
    PREFERRED,
    apart,
    container,
    expression,
    node,
    placed,
    pod,
    term,
    with_fix,
    workload,
    world,
)

SPRAY = "spray=mortein:NoSchedule"
ON_NODE01 = {HOSTNAME: "node01"}
MISSPELT = [{"key": "spray", "value": "mortien", "effect": "NoSchedule"}]


def plugins(story, name):
    return [reason.plugin for reason in story.verdicts[name].reasons]


def told(cluster, target, words):
    """The story once it has these words. Events reach the API server after what they report."""

    def current():
        try:
            return str(cluster.explain(target))
        except InputError as error:
            return str(error)

    assert poll(lambda: words in current(), timeout=30), current()
    return cluster.explain(target)


def gpu_pod(name, **fields):
    return pod(name, containers=[container(resources={"limits": {GPU: 1}})], **fields)


@pytest.mark.contract
def test_a_pending_pod_and_its_fix(cluster):
    cluster.taint(WORKERS, SPRAY)
    bee = pod("bee", tolerations=MISSPELT)
    cluster.apply(bee)
    cluster.wait("bee", "Pending")
    story = cluster.explain("bee")
    assert story.headline == "bee is Pending: it fits on no node."
    assert story.scheduler_message.startswith("0/4 nodes are available: 4 node(s) had untolerated")
    assert f"node01, node02, node03  have the taint {SPRAY}." in str(story)
    assert "not-ready" not in story.fix
    cluster.apply(with_fix(bee, story.fix))
    cluster.wait("bee")


@pytest.mark.parametrize("form", ["dict", "text", "model"])
def test_a_manifest_is_explained_and_not_applied(cluster, form):
    cluster.taint(WORKERS, SPRAY)
    spec = client.V1PodSpec(containers=[client.V1Container(name="c", image=PAUSE_IMAGE)])
    model = client.V1Pod(metadata=client.V1ObjectMeta(name="bee"), spec=spec)
    source = {"dict": pod("bee"), "text": yaml.safe_dump(pod("bee")), "model": model}[form]
    story = cluster.explain(source)
    assert story.headline == "bee would stay Pending: it fits on no node."
    assert plugins(story, "node01") == ["TaintToleration"]
    assert cluster.snapshot().pod("bee") is None


def test_a_manifest_does_not_compete_with_the_pod_that_it_replaces(cluster):
    bee = pod("bee", nodeSelector=ON_NODE01, ports=[{"hostPort": 80}])
    cluster.apply(bee)
    cluster.wait("bee")
    assert cluster.explain(bee).headline == "bee would fit node01."
    assert (
        "is Running" in cluster.explain(cluster.core.read_namespaced_pod("bee", "default")).headline
    )


def test_an_invalid_manifest_is_refused(cluster):
    with pytest.raises(InputError, match=r"(?i)operator"):
        cluster.explain(pod(tolerations=[{"key": "spray", "operator": "Equals"}]))


@pytest.mark.parametrize(
    ("target", "namespace", "words"),
    [
        ("mosqito", "default", 'Did you mean "mosquito"?'),
        ("deployment/mosquito", "default", 'Did you mean "pod/mosquito"?'),
        ("kube-proxy", "default", 'daemonset/kube-proxy in the namespace "kube-system"'),
        ("mosquito", "defualt", 'Did you mean "default"?'),
        ("service/kubernetes", "default", "Cannot explain a Service"),
        ("", "default", "Give a name"),
        ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}, "default", "no pod"),
    ],
)
def test_what_cannot_be_explained(cluster, target, namespace, words):
    cluster.run("mosquito")
    with pytest.raises(InputError) as caught:
        cluster.explain(target, namespace=namespace)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedulingGates": [{"name": "quota"}]}, 'the scheduling gate "quota"'),
        ({"schedulerName": "default-schedular"}, 'Did you mean "default-scheduler"?'),
        ({"nodeName": "node1"}, 'there is no node "node1". Did you mean "node01"?'),
    ],
)
def test_a_pod_that_the_scheduler_never_sees(cluster, spec, words):
    cluster.apply(pod(**spec))
    story = cluster.explain("p")
    assert words in story.headline
    cluster.apply(with_fix(pod(**spec), story.fix))
    cluster.wait("p")


def test_a_missing_claim_is_named(cluster):
    cluster.apply(pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "lost"}}]))
    story = told(cluster, "p", 'persistentvolumeclaim "lost" not found')
    assert (story.unmodelled, story.fix) == ([], "")
    assert 'the claim "lost" does not exist' in str(story)
    assert "can take the pod" not in str(story)


def test_a_preference_that_the_scheduler_cannot_read(cluster):
    preference = {"matchExpressions": [expression("ram", "Gt", "7.5")]}
    affinity = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": preference}]}}
    cluster.apply(pod(affinity=affinity))
    cluster.wait("p", "Pending")
    story = cluster.explain("p")
    assert "the scheduler met an error" in story.headline
    assert "7.5" in story.scheduler_message


@pytest.mark.contract
def test_the_kubelet_has_the_last_word_on_a_pinned_pod(cluster):
    cluster.taint("node01", SPRAY)
    cluster.apply(
        [pod("let-in", nodeName="node01"), pod("big", nodeName="node01", requests={"cpu": 900})]
    )
    cluster.wait("let-in")
    cluster.wait("big", "Failed")
    let_in, big = cluster.explain("let-in"), cluster.explain("big")
    assert "the scheduler never saw it" in let_in.headline
    assert (plugins(let_in, "node01"), plugins(let_in, "node02")) == ([], ["NodeName"])
    assert big.headline == "big failed: the kubelet on node01 rejected it (OutOfcpu)."
    assert plugins(big, "node01") == ["NodeResourcesFit"]
    assert "cpu: 900m" in big.fix


def test_a_pod_stays_where_it_would_no_longer_fit(cluster):
    cluster.run("old", node_selector=ON_NODE01)
    cluster.wait("old")
    cluster.taint("node01", SPRAY)
    story = cluster.explain("old")
    assert "node01 would not take this pod now" in story.notes[0]
    assert story.fix == ""


@pytest.mark.contract
def test_eviction_by_a_taint(cluster):
    brief = {"key": "power", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600}
    cluster.run("plain", node_selector=ON_NODE01)
    cluster.run("brief", node_selector=ON_NODE01, tolerations=[brief])
    cluster.wait()
    cluster.taint("node01", "power=off:NoExecute")
    story = told(cluster, "plain", "plain is gone: a NoExecute taint evicted it from node01.")
    assert "node01 now has power=off:NoExecute." in story.notes
    assert "power=off:NoExecute for only 600 seconds" in cluster.explain("brief").notes[0]

    cluster.run("plain", node_selector={HOSTNAME: "node02"})
    cluster.wait("plain")
    cluster.delete("plain")
    told(cluster, "plain", "plain is gone: it was deleted from node02")


def test_the_countdown_runs_from_the_taints_time():
    timed = node(taints=["node.kubernetes.io/unreachable:NoExecute"])
    timed["spec"]["taints"][0]["timeAdded"] = "2026-01-01T00:00:00Z"
    subject = placed("a", tolerations=[{"operator": "Exists", "tolerationSeconds": 300}])
    evidence = Evidence(world(timed, subject), now=datetime(2026, 1, 1, 0, 1, tzinfo=UTC))
    assert "That leaves about 240 seconds." in explain_pod(subject, evidence).notes[0]


def test_a_pinned_pod_that_no_execute_removed(cluster):
    cluster.taint("node01", "power=off:NoExecute")
    cluster.apply(pod(nodeName="node01"))
    told(cluster, "p", "NoExecute deletes each pod that does not tolerate it")


def test_a_drained_pod_that_cannot_finish(cluster):
    held = pod(nodeSelector=ON_NODE01)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    cluster.apply(held)
    cluster.wait("p")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "p"}}
    cluster.connection.api.post(f"{paths.of(held)}/eviction", eviction)
    story = told(cluster, "p", "p is Terminating on node01: it was evicted, as a drain does.")
    assert "example.com/hold" in story.notes[0]


@pytest.mark.contract
def test_preemption_from_both_sides(cluster):
    cluster.set_gpus("node01", 1)
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 100}
    cluster.apply([high | {"metadata": {"name": "high"}}, gpu_pod("batch")])
    cluster.wait("batch")
    urgent = gpu_pod("urgent", priorityClassName="high")
    assert "would have to preempt" in cluster.explain(urgent).headline
    cluster.apply(urgent)
    told(cluster, "batch", "batch is gone: urgent preempted it on node01.")
    told(cluster, "urgent", "It made room there by preempting batch.")


def test_a_deployment_with_no_pods(cluster):
    cluster.apply(workload("Deployment", "pager", priorityClassName="top-shelf"))
    cluster.apply(workload("Deployment", "idle", replicas=0))
    story = told(cluster, "pager", "deployment/pager has no pods: the API server refuses them")
    assert 'There is no PriorityClass "top-shelf"' in story.notes[-1]
    assert cluster.explain("deploy/idle").headline.endswith("it is scaled to 0 replicas.")


def test_a_rollout_that_its_own_old_pods_block(cluster):
    gateway = workload("Deployment", "gw", replicas=3, affinity=apart(term({"app": "gw"})))
    cluster.apply(gateway)
    cluster.wait("deployment/gw")
    assert cluster.explain("gw").headline.endswith(
        "3 of 3 pods Running, on node01, node02 and node03."
    )
    gateway["spec"]["template"]["metadata"]["annotations"] = {"release": "two"}
    cluster.apply(gateway)
    story = told(cluster, "deployment/gw", "is Pending: it fits on no node.")
    assert "A rollout is waiting for this pod" in story.notes[0]
    gateway["spec"] |= yaml.safe_load(story.fix)["spec"]
    cluster.apply(gateway)
    cluster.wait("deployment/gw")


@pytest.mark.contract
def test_a_daemonset_that_skips_nodes(cluster):
    cluster.taint("node01", SPRAY)
    cluster.cordon("node02")
    logs = workload("DaemonSet", "logs")
    assert (
        cluster.explain(logs).headline == "daemonset/logs would make a pod for node02 and node03."
    )
    cluster.apply(logs)
    cluster.wait("daemonset/logs")
    story = cluster.explain("daemonset/logs")
    assert story.headline.endswith("on 2 of 4 nodes. It skips controlplane and node01.")
    [toleration] = yaml.safe_load(story.fix)["spec"]["template"]["spec"]["tolerations"]
    assert toleration["key"] == "spray"


def test_a_daemonset_pod_with_no_room(cluster):
    cluster.apply(pod("squatter", nodeSelector=ON_NODE01, ports=[{"hostPort": 80}]))
    cluster.wait("squatter")
    cluster.apply(workload("DaemonSet", "logs", ports=[{"hostPort": 80}]))
    cluster.wait()
    story = cluster.explain("ds/logs")
    assert story.headline.endswith("A pod is Pending for node01.")
    assert plugins(story, "node01") == ["NodePorts"]

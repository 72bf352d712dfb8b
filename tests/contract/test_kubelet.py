"""What a kubelet does and reports. On kind these tests hold the expectations to real kubelets."""

import re

import pytest

from schedlab import NODES, WORKERS, InputError
from schedlab.backends import pod_limit
from schedlab.polling import poll
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import condition, dig, is_ready, namespace_of, node_of
from tests.commands import kubectl

pytestmark = [pytest.mark.contract, pytest.mark.core]


def pinned(**container):
    return {"nodeName": "node01", "containers": [{"name": "c", "image": PAUSE_IMAGE} | container]}


def reasons(cluster, name):
    return {event["reason"] for event in cluster.events(name)}


def taints(cluster, node):
    return cluster.nodes(f"kubernetes.io/hostname={node}")[0]["taints"]


def test_the_tutorial_typed_at_kubectl(cluster):
    kubectl(cluster, "taint", "nodes", *WORKERS, "spray=mortein:NoSchedule")
    kubectl(cluster, "run", "mosquito", "--image=nginx")
    toleration = '{"key": "spray", "value": "mortein", "effect": "NoSchedule"}'
    overrides = f'--overrides={{"spec": {{"tolerations": [{toleration}]}}}}'
    kubectl(cluster, "run", "bee", "--image=nginx", overrides)
    cluster.wait()
    assert re.search(
        r"bee +1/1 +Running.*\nmosquito +0/1 +Pending", kubectl(cluster, "get", "po").stdout
    )

    kubectl(cluster, "taint", "node", "controlplane", "node-role.kubernetes.io/control-plane-")
    kubectl(cluster, "wait", "--for=condition=Ready", "pod/mosquito", "--timeout=60s")
    assert node_of(cluster.snapshot().pod("mosquito")) == "controlplane"


def test_nodes_report_as_kubectl_expects(cluster):
    lines = kubectl(cluster, "get", "nodes", "-o", "wide", "--no-headers").stdout.splitlines()
    assert [line.split()[0] for line in lines] == list(NODES)
    for line in lines:
        assert re.search(r" Ready .* v1\.34\.3 +\d+\.\d+\.\d+\.\d+ ", line)
    for node in cluster.snapshot().nodes:
        conditions = {found["type"]: found["reason"] for found in node["status"]["conditions"]}
        assert conditions == {
            "MemoryPressure": "KubeletHasSufficientMemory",
            "DiskPressure": "KubeletHasNoDiskPressure",
            "PIDPressure": "KubeletHasSufficientPID",
            "Ready": "KubeletReady",
        }


def test_a_pod_has_an_address_statuses_and_events(cluster):
    for name in ("one", "two"):
        cluster.run(name, node_selector={"kubernetes.io/hostname": "node02"})
    cluster.wait()
    one, two = (cluster.snapshot().pod(name)["status"] for name in ("one", "two"))
    assert one["podIP"] != two["podIP"]
    assert one["podIP"].startswith("10.244.")
    assert [(c["ready"], list(c["state"])) for c in one["containerStatuses"]] == [
        (True, ["running"])
    ]
    assert {c["type"] for c in one["conditions"] if c["status"] == "True"} == {
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    }
    assert poll(
        lambda: reasons(cluster, "one") >= {"Scheduled", "Pulled", "Created", "Started"}, 30
    )
    cluster.delete("one")
    assert poll(lambda: "Killing" in reasons(cluster, "one"), 30)


GPU = {"resources": {"limits": {"example.com/gpu": "1"}}}
PORT = {"ports": [{"containerPort": 80, "hostPort": 8080}]}
REJECTIONS = {
    "OutOfcpu": (
        pinned(resources={"requests": {"cpu": "600"}}) | {"nodeSelector": {"a": "b"}},
        r"Node didn't have enough resource: cpu, requested: 600000, used: 100, capacity: \d+",
    ),
    "OutOfexample.com/gpu": (
        pinned(**GPU),
        r"Node didn't have enough resource: example.com/gpu, requested: 1, used: 1, capacity: 1",
    ),
    "NodeAffinity": (
        pinned(**PORT) | {"nodeSelector": {"a": "b"}},
        r"Predicate NodeAffinity failed: node\(s\) didn't match Pod's node affinity/selector",
    ),
    "NodePorts": (
        pinned(**PORT),
        r"Predicate NodePorts failed: node\(s\) didn't have free ports for the requested pod ports",
    ),
}


@pytest.mark.parametrize("reason", REJECTIONS)
def test_the_kubelet_rejects_in_its_own_order_and_words(cluster, reason):
    spec, message = REJECTIONS[reason]
    cluster.set_gpus("node01", 1)
    cluster.run("holder", spec={"containers": pinned(**GPU, **PORT)["containers"]})
    cluster.wait("holder")
    cluster.run("late", spec=spec)
    cluster.wait("late", "Failed")
    status = cluster.snapshot().pod("late")["status"]
    assert status["reason"] == reason
    assert re.fullmatch(f"Pod was rejected: {message}", status["message"])
    assert poll(lambda: reason in reasons(cluster, "late"), 30)


def test_gpus_are_counted_and_reset_takes_them_away(cluster):
    cluster.set_gpus("node03", 2)
    cluster.run("train", replicas=3, gpus=1)
    placed = sorted((pod["status"], pod["node"]) for pod in cluster.pods())
    assert placed == [("Pending", ""), ("Running", "node03"), ("Running", "node03")]
    cluster.reset()
    assert {node["gpus"] for node in cluster.nodes()} == {"0"}


@pytest.mark.parametrize("undo", [lambda c: c.unsilence("node02"), lambda c: c.reset()])
def test_kubernetes_itself_taints_a_silent_node_and_lifts_the_taint(cluster, undo):
    cluster.run("stayer", node_selector={"kubernetes.io/hostname": "node02"})
    cluster.wait()
    cluster.silence("node02")
    cluster.wait()
    assert condition(cluster.snapshot().node("node02"), "Ready")["status"] == "Unknown"
    assert "node.kubernetes.io/unreachable:NoExecute" in taints(cluster, "node02")

    undo(cluster)
    cluster.wait()
    assert taints(cluster, "node02") == ""
    assert all(map(is_ready, cluster.snapshot().pods))


def test_the_control_plane_cannot_be_silenced(cluster):
    with pytest.raises(InputError, match="Silence a worker"):
        cluster.silence("controlplane")


def test_a_deployment_of_rejected_pods_is_stopped_until_it_is_mended(cluster):
    cluster.run("moth", replicas=2, node_selector={"disk": "ssd"}, spec={"nodeName": "node01"})

    def failure():
        return [condition(owner, "ReplicaFailure") for owner in cluster.snapshot().replicasets]

    assert poll(lambda: "the kubelet has rejected" in str(failure()), 120)
    assert (
        sum(namespace_of(pod) == "default" for pod in cluster.snapshot().pods) < pod_limit.MAX_PODS
    )
    cluster.run("moth", replicas=2)
    cluster.wait("deployment/moth")


def test_logs_and_exec_work_only_where_containers_run(cluster):
    cluster.run("web", "nginx")
    cluster.wait("web")
    for command in (["logs", "web"], ["exec", "web", "--", "true"]):
        done = kubectl(cluster, *command, check=False)
        if cluster.backend == "kind":
            assert done.returncode == 0
        else:
            assert done.returncode != 0
            assert re.search("runs no containers.*--backend kind", done.stderr)


def test_a_forged_status_does_not_get_a_pod_past_the_kubelet(cluster):
    cluster.run("cheat", node_selector={"disk": "ssd"})
    cluster.wait("cheat", "Pending")
    path = "/api/v1/namespaces/default/pods/cheat"
    cluster.connection.api.patch(f"{path}/status", {"status": {"phase": "Running"}})
    binding = {"metadata": {"name": "cheat"}, "target": {"name": "node01"}}
    cluster.connection.api.post(f"{path}/binding", binding)
    assert poll(
        lambda: dig(cluster.connection.api.get(path), "status", "reason") == "NodeAffinity", 30
    )

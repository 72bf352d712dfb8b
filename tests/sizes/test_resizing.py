"""A running embedded cluster changes its size in place."""

import pytest

from schedlab.backends import lifecycle
from schedlab.backends.baseline import unready
from schedlab.backends.ledger import Ledger
from schedlab.backends.spec import ClusterSpec
from schedlab.kube.reset.admission import pod_obstacle
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import is_ready, name_of, node_of, status_of
from tests.commands import kubectl, schedlab


def resize(cluster, workers):
    assert not lifecycle.up(cluster.connection.home, ClusterSpec(workers=workers)), (
        "it took a new cluster"
    )


def ready_nodes(cluster):
    return {name_of(node) for node in cluster.snapshot().nodes if is_ready(node)}


def test_growing_and_shrinking_keeps_what_is_on_the_other_nodes(cluster):
    cluster.taint("node01", "spray=mortein:PreferNoSchedule")
    cluster.run("owl", node_selector={HOSTNAME: "node02"})
    assert "ready, with 30 workers" in schedlab("up", "--workers", 30).stdout
    assert ready_nodes(cluster) == {"controlplane", *cluster.workers}
    assert len(cluster.workers) == 30
    cluster.run("moth", node_selector={HOSTNAME: "node30"})
    cluster.wait("moth")
    assert "already running, with 30 workers" in schedlab("up").stdout

    resize(cluster, 2)
    cluster.wait()
    now = cluster.snapshot()
    assert list(map(name_of, now.nodes)) == ["controlplane", "node01", "node02"]
    assert set(map(node_of, now.pods)) == set(map(name_of, now.nodes))
    assert status_of(now.pod("owl")) == "Running"
    assert now.node("node01")["spec"]["taints"][0]["key"] == "spray"


def test_a_reset_keeps_the_size_and_restores_the_added_workers(cluster):
    resize(cluster, 6)
    cluster.taint("node04", "spray=mortein:NoExecute")
    cluster.label("node05", "disk=ssd")
    kubectl(cluster, "delete", "node", "node06")
    cluster.reset()
    now = cluster.snapshot()
    assert not unready(cluster.connection.api, ["controlplane", *cluster.workers])
    assert len(now.nodes) == 7
    assert not now.node("node04")["spec"].get("taints")
    assert "disk" not in now.node("node05")["metadata"]["labels"]


def test_the_two_node_tutorial_works_word_for_word(cluster):
    resize(cluster, 1)
    kubectl(cluster, "taint", "nodes", "node01", "spray=mortein:NoSchedule")
    kubectl(cluster, "run", "mosquito", "--image=nginx")
    cluster.run("bee", "nginx", tolerations=["spray=mortein:NoSchedule"])
    cluster.wait("mosquito", "Pending")
    assert node_of(cluster.snapshot().pod("bee")) == "node01"
    taint = "node-role.kubernetes.io/control-plane:NoSchedule-"
    kubectl(cluster, "taint", "nodes", "controlplane", taint)
    cluster.wait("mosquito")
    assert node_of(cluster.snapshot().pod("mosquito")) == "controlplane"


def make_node_by_hand(cluster, name):
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
    cluster.run("owl", spec={"nodeName": name})
    cluster.wait("owl", "Pending")
    assert name not in ready_nodes(cluster)


@pytest.mark.contract
@pytest.mark.parametrize("name", ["node04", "laptop"])
def test_a_node_made_by_hand_has_no_kubelet_and_a_reset_removes_it(cluster, name):
    make_node_by_hand(cluster, name)
    cluster.reset()
    now = cluster.snapshot()
    assert now.node(name) is None
    assert not now.pods_on(name)


def test_a_new_worker_replaces_a_node_of_its_name_that_was_made_by_hand(cluster):
    make_node_by_hand(cluster, "node04")
    resize(cluster, 4)
    cluster.run("moth", node_selector={HOSTNAME: "node04"})
    cluster.wait("moth")
    assert node_of(cluster.snapshot().pod("moth")) == "node04"


def test_a_cluster_that_refuses_nodes_is_replaced_and_a_crashed_one_keeps_its_size(cluster):
    home, api = cluster.connection.home, cluster.connection.api
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["nodes", "pods"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": "no", "validationActions": ["Deny"]}
    for ending, spec in (("Policy", policy), ("PolicyBinding", binding)):
        body = {"metadata": {"name": "no"}, "spec": spec}
        api.post(KINDS[f"ValidatingAdmission{ending}"].path, body)
    assert poll(lambda: pod_obstacle(api), 30)
    news = []
    assert lifecycle.up(home, ClusterSpec(workers=5), say=news.append)
    assert "has 3 workers, not 5" in news[0]

    resize(cluster, 4)
    Ledger(home).process("etcd").kill()
    assert poll(home.has_crashed, 30)
    assert lifecycle.up(home)
    assert len(ready_nodes(cluster)) == 5

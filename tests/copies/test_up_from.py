"""`schedlab up --from`, on a real control plane."""

from contextlib import closing

import pytest

from schedlab import ClusterError, rehearse
from schedlab.backends import lifecycle
from schedlab.backends.spec import Blueprint, ClusterSpec
from schedlab.kube.cluster import Cluster
from schedlab.kubelet.reports import new_node
from schedlab.polling import poll
from schedlab.rules.objects import is_ready, labels_of, name_of, node_of, uid_of
from schedlab_grader import open_lab
from tests.commands import schedlab
from tests.copies.fleet import SECRET, healthy, plant, pod_spec

# Past the 300 s for which a pod tolerates a lost node.
IDLE_SECONDS = 330


def places(pods):
    return {(name_of(pod), uid_of(pod), node_of(pod), is_ready(pod)) for pod in pods}


def varied():
    fleet = healthy(4, 6)
    plant(fleet)
    job = fleet.workload("Job", "report", {"job": "report"}, pod_spec(restartPolicy="Never"))
    fleet.pod("report-a", fleet.nodes[1], pod_spec(restartPolicy="Never"), {"job": "report"}, job)
    kafka = {"apiVersion": "example.com/v1", "kind": "Kafka"}
    fleet.pod("broker", fleet.nodes[2], pod_spec(), owner=kafka | {"metadata": job["metadata"]})
    fleet.daemon_set("some", fleet.nodes[:1], nodeSelector={"gpu": "yes"})
    fleet.find("Node", fleet.nodes[0])["metadata"]["labels"]["gpu"] = "yes"
    # Real clusters keep evicted pods for weeks, and some tools write the zero time.
    for number in range(25):
        owner = fleet.find("ReplicaSet", "app0-5d9c")
        pod = fleet.pod(f"evicted{number}", fleet.nodes[0], pod_spec(), labels_of(owner), owner)
        pod["status"] = {
            "phase": "Failed",
            "reason": "Evicted",
            "startTime": "0001-01-01T00:00:00Z",
        }
    return fleet


@pytest.mark.core
def test_the_cluster_becomes_the_dump_and_a_reset_returns_to_it(own_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet = varied()
    dumped = places(fleet.dump("Pod")["items"])
    assert (
        "4 nodes from a dump" in schedlab("up", "--from", fleet.saved(tmp_path / "a.json")).stdout
    )
    cluster = Cluster(own_home)
    cluster.wait()
    assert places(cluster.snapshot().pods) == dumped
    assert SECRET not in schedlab("kubectl", "get", "all,pv", "-A", "-o", "yaml").stdout

    cluster.run("new", replicas=1)
    cluster.wait("deployment/new")
    (pod,) = cluster.pods()
    assert set(cluster.explain(pod["name"]).scores) == set(fleet.nodes)
    cluster.delete("db-0", "app0-5d9c-0", namespace="shop")
    cluster.cordon(fleet.nodes[0])
    # What is rehearsed is the cluster as it now is, and it is left alone.
    cluster.wait()
    moved = places(cluster.snapshot().pods)
    assert rehearse.scale("new", 3).room == 3
    assert places(cluster.snapshot().pods) == moved

    schedlab("reset")
    cluster.wait()
    assert places(cluster.snapshot().pods) == dumped
    assert not cluster.snapshot().node(fleet.nodes[0])["spec"].get("unschedulable")

    with closing(open_lab("01-taints")):
        assert cluster.workers == ("node01", "node02", "node03")


@pytest.mark.parametrize("kinds", [["Node", "Pod"], ["Node", "Pod", "Deployment", "StatefulSet"]])
def test_stand_ins_move_nothing_and_replace_what_goes(own_home, tmp_path, kinds):
    fleet = varied()
    schedlab("up", "--from", fleet.saved(tmp_path / "a.json", *kinds))
    cluster = Cluster(own_home)
    cluster.wait()
    before = cluster.snapshot().pods
    assert places(before) == places(fleet.dump("Pod")["items"])

    cluster.delete("db-1", "app0-5d9c-0", "broker", "some-ip-10-0-1", namespace="shop")
    cluster.wait()
    after = cluster.snapshot().pods
    assert len(places(after) - places(before)) == 4
    assert sum(map(is_ready, after)) == sum(map(is_ready, before))


def test_a_pod_is_not_moved_by_a_rollout_that_only_the_dump_could_tell_apart(own_home, tmp_path):
    fleet = healthy(3, 6)
    deployment, older = fleet.find("Deployment", "app0"), fleet.find("ReplicaSet", "app0-old")
    deployment["spec"]["paused"], older["spec"]["replicas"] = True, 1
    deployment["spec"]["replicas"] += 1
    older["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    fleet.pod("app0-old-0", fleet.nodes[0], pod_spec(), older["metadata"]["labels"], older)
    schedlab("up", "--from", fleet.saved(tmp_path / "a.json"))
    cluster = Cluster(own_home)
    schedlab("kubectl", "rollout", "resume", "deployment/app0", "-n", "shop")
    cluster.wait()
    gone = places(fleet.dump("Pod")["items"]) - places(cluster.snapshot().pods)
    assert [name for name, *_ in gone] == ["app0-old-0"]


@pytest.mark.long
def test_a_copy_that_is_left_alone_moves_no_pod(own_home, tmp_path):
    fleet = varied()
    schedlab("up", "--from", fleet.saved(tmp_path / "a.json"))
    cluster, dumped = Cluster(own_home), places(fleet.dump("Pod")["items"])
    assert not poll(lambda: places(cluster.snapshot().pods) ^ dumped, IDLE_SECONDS, slowest=5)


def test_an_object_that_kubernetes_cannot_read_stops_the_start_at_once(own_home):
    odd = new_node("odd", 1) | {"spec": {"unschedulable": "perhaps"}}
    with pytest.raises(ClusterError, match=r"cannot read one of the objects.*unschedulable"):
        lifecycle.up(own_home, ClusterSpec(blueprint=Blueprint.of([odd], is_copy=True)))

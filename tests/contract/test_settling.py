"""Once `wait` returns, the controllers of workloads, volumes and quotas have done all they can."""

import pytest

from schedlab import NODES, WORKERS
from schedlab.api import paths
from schedlab.errors import InputError
from schedlab.kube.settle import settle
from schedlab.kube.settle.wakeups import touch
from schedlab.polling import poll
from schedlab.rules.layout import GPU, HOSTNAME
from schedlab.rules.objects import (
    annotations_of,
    condition,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    status_of,
    uid_of,
)
from schedlab.rules.snapshot import find
from schedlab.rules.volumes import SELECTED_NODE
from tests.commands import kubectl
from tests.contract.objects import (
    claim,
    manifest,
    mounting,
    pod_spec,
    quota,
    storage_class,
    volume,
    workload,
)

pytestmark = pytest.mark.contract

NOWHERE = {"nodeSelector": {"disk": "none"}}


def settled(cluster):
    snapshot, unfinished = settle(cluster.connection, 40)
    assert not unfinished
    return snapshot


def pods(cluster):
    return [pod for pod in settled(cluster).pods if namespace_of(pod) == "default"]


def states(cluster):
    return {name_of(pod): (phase_of(pod), labels_of(pod).get("v")) for pod in pods(cluster)}


def phases(objects):
    return {name_of(obj): phase_of(obj) for obj in objects}


def test_a_job_runs_its_pods_is_suspended_and_takes_them_with_it(cluster):
    cluster.apply(workload("Job", parallelism=3, completions=2))
    assert [is_ready(pod) for pod in pods(cluster)] == [True, True]
    cluster.wait("job/app")
    kubectl(cluster, "patch", "job/app", "--patch", '{"spec": {"suspend": true}}')
    assert pods(cluster) == []
    cluster.delete("job/app")
    cluster.apply(workload("Job", NOWHERE))
    cluster.wait("job/app", "Pending")
    cluster.delete("job/app")
    assert pods(cluster) == []


def test_a_job_that_may_not_fail_ends_with_its_pod(cluster):
    cluster.apply(workload("Job", NOWHERE, backoffLimit=0))
    kubectl(cluster, "delete", "pod", name_of(pods(cluster)[0]), "--wait=false")
    assert condition(settled(cluster).jobs[0], "Failed")["status"] == "True"


def test_a_cron_job_waits_for_its_time(cluster):
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": workload("Job")["spec"]}}
    cluster.apply(manifest("CronJob", "leap", spec=spec))
    assert pods(cluster) == []


@pytest.mark.parametrize(
    ("strategy", "versions"),
    [
        ({}, ["2", "2"]),
        ({"rollingUpdate": {"partition": 1}}, ["1", "2"]),
        ({"type": "OnDelete"}, ["1", "1"]),
    ],
    ids=["rolling", "partition", "on-delete"],
)
def test_a_stateful_set_updates_as_far_as_it_may(cluster, strategy, versions):
    for version in ("1", "2"):
        cluster.apply(workload("StatefulSet", version=version, replicas=2, updateStrategy=strategy))
        found = states(cluster)
    assert found == {f"app-{n}": ("Running", version) for n, version in enumerate(versions)}
    cluster.scale("statefulset/app", 0)
    assert pods(cluster) == []


def test_an_ordered_stateful_set_keeps_its_pending_pod_until_that_is_deleted(cluster):
    cluster.apply(workload("StatefulSet", NOWHERE, replicas=2))
    cluster.wait("statefulset/app", "Pending")
    cluster.apply(workload("StatefulSet", version="2", replicas=2))
    assert states(cluster) == {"app-0": ("Pending", "1")}
    cluster.delete("app-0")
    assert states(cluster) == {"app-0": ("Running", "2"), "app-1": ("Running", "2")}


def test_a_parallel_stateful_set_replaces_its_pending_pods(cluster):
    parallel = {"replicas": 2, "podManagementPolicy": "Parallel"}
    cluster.apply(workload("StatefulSet", NOWHERE, **parallel))
    assert states(cluster) == {"app-0": ("Pending", "1"), "app-1": ("Pending", "1")}
    cluster.apply(workload("StatefulSet", version="2", **parallel))
    assert states(cluster) == {"app-0": ("Running", "2"), "app-1": ("Running", "2")}


def test_a_daemon_set_replaces_its_pending_pods(cluster):
    cluster.label(WORKERS, "agent=yes")
    chosen = {"nodeSelector": {"agent": "yes"}}
    greedy = pod_spec()["containers"][0] | {"resources": {"limits": {GPU: "1"}}}
    cluster.apply(workload("DaemonSet", chosen | {"containers": [greedy]}))
    assert list(states(cluster).values()) == [("Pending", "1")] * 3
    cluster.label("node01", "agent-")
    settled(cluster)
    cluster.apply(workload("DaemonSet", chosen, version="2"))
    assert list(states(cluster).values()) == [("Running", "2")] * 2


def test_a_claim_is_bound_to_a_volume_that_comes_later_and_releases_it(cluster):
    cluster.apply([claim("data"), volume("small", "node01", size="1Mi")])
    cluster.run("db", spec=mounting("data"))
    assert phases(settled(cluster).persistentvolumes) == {"small": "Available"}
    cluster.apply(volume("large", "node02"))
    assert phases(settled(cluster).persistentvolumeclaims) == {"data": "Bound"}
    kubectl(cluster, "delete", "pod/db", "pvc/data", "--wait=false")
    snapshot = settled(cluster)
    assert snapshot.persistentvolumeclaims == []
    assert phases(snapshot.persistentvolumes) == {"small": "Available", "large": "Released"}


def test_a_claim_waits_for_its_consumer_and_outlasts_its_deletion(cluster):
    cluster.apply([storage_class(), volume("disk", "node02"), claim("data")])
    assert phases(settled(cluster).persistentvolumeclaims) == {"data": "Pending"}
    cluster.run("db", spec=mounting("data"))
    assert [(node_of(pod), is_ready(pod)) for pod in pods(cluster)] == [("node02", True)]
    for command in ("delete pvc/data", "-n default delete pvc data"):
        assert "timed out" in kubectl(cluster, *command.split(), check=False).stderr
    assert phases(settled(cluster).persistentvolumeclaims) == {"data": "Bound"}


def test_a_waiting_pod_is_never_overlooked_when_its_volume_arrives(cluster):
    """Left to itself, the scheduler misses about every second one."""
    cluster.apply(storage_class())
    for name in ("a", "b", "c", "d"):
        cluster.apply(claim(name))
        cluster.run(name, spec=mounting(name))
        cluster.wait(name, "Pending")
        cluster.core.create_persistent_volume(volume(name, "node02"))
        assert is_ready(settled(cluster).pod(name))


def test_a_stateful_set_remakes_the_deleted_claim_of_a_stranded_pod(cluster):
    cluster.cordon("node01")
    cluster.apply([storage_class(), volume("old", "node01"), volume("new", "node02")])
    cluster.apply(claim("data-app-0", volumeName="old"))
    templates = [{"metadata": {"name": "data"}, "spec": claim("any")["spec"]}]
    cluster.apply(workload("StatefulSet", volumeClaimTemplates=templates))
    cluster.wait("statefulset/app", "Pending")
    cluster.delete("pvc/data-app-0")
    assert list(map(node_of, pods(cluster))) == ["node02"]
    with pytest.raises(InputError, match="stays while the claim data-app-0 uses it"):
        cluster.delete("pv/new")
    with pytest.raises(InputError, match="stays while the pod app-0 uses it"):
        cluster.delete("pvc/data-app-0")


def test_a_pod_that_names_its_node_starts_only_with_a_volume_there(cluster):
    cluster.apply([storage_class(), volume("disk", "node02")])
    for node in ("node01", "node02"):
        cluster.run(f"on-{node}", spec=mounting("data") | {"nodeName": node})
    assert list(map(status_of, pods(cluster))) == ["ContainerCreating"] * 2
    cluster.apply(claim("data", volumeName="disk"))
    assert list(map(status_of, pods(cluster))) == ["ContainerCreating", "Running"]
    assert poll(lambda: "NodeAffinity check failed" in str(cluster.events("on-node01")), 30)


def test_a_pod_held_for_a_missing_provisioner_is_pending_and_takes_room(cluster):
    cluster.set_gpus("node01", 1)
    cluster.apply([storage_class(provisioner="example.com/nobody"), claim("data")])
    cluster.run("db", gpus=1, spec={"volumes": mounting("data")["volumes"]})
    cluster.wait("db", "Pending", timeout=20)
    cluster.run("rival", gpus=1)
    snapshot = settled(cluster)
    assert annotations_of(snapshot.persistentvolumeclaims[0])[SELECTED_NODE] == "node01"
    assert not node_of(snapshot.pod("rival"))


def test_an_ephemeral_volume_gets_a_claim_for_the_life_of_its_pod(cluster):
    cluster.apply([storage_class(), volume("disk", "node02")])
    source = {"volumeClaimTemplate": {"spec": claim("any")["spec"]}}
    cluster.run("db", spec={"volumes": [{"name": "scratch", "ephemeral": source}]})
    assert phases(settled(cluster).persistentvolumeclaims) == {"db-scratch": "Bound"}
    cluster.delete("db")
    assert settled(cluster).persistentvolumeclaims == []


def test_a_quota_forgets_a_creation_that_failed(cluster):
    cluster.apply([quota(pods="3"), manifest("Pod", "one", spec=pod_spec())])
    assert "AlreadyExists" in kubectl(cluster, "run", "one", "--image=nginx", check=False).stderr
    (counted,) = settled(cluster).resourcequotas
    assert counted["status"] == {"hard": {"pods": "3"}, "used": {"pods": "1"}}
    assert counted["spec"] == {"hard": {"pods": "3"}}


def test_a_quota_counts_what_is_there(cluster):
    cluster.apply([quota(pods="1"), manifest("Pod", "one", spec=pod_spec())])
    first = uid_of(pods(cluster)[0])
    cluster.run("one", node_selector={HOSTNAME: "node01"})
    assert uid_of(pods(cluster)[0]) != first
    cluster.delete("one")
    assert settled(cluster).resourcequotas[0]["status"]["used"] == {"pods": "0"}


LIMITS = {"limits": [{"type": "Container", "max": {"memory": "64Mi"}}]}
HUNGRY = pod_spec()["containers"][0] | {"resources": {"limits": {"memory": "128Mi"}}}


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("Deployment", {"replicas": 3}),
        ("StatefulSet", {"replicas": 3}),
        ("DaemonSet", {}),
        ("Job", {"parallelism": 3}),
    ],
)
def test_a_controller_rests_at_its_quota_and_goes_on_when_that_is_raised(cluster, kind, size):
    cluster.apply([quota(pods="2"), workload(kind, **size)])
    assert len(pods(cluster)) == 2
    cluster.apply(quota(pods="3"))
    assert [is_ready(pod) for pod in pods(cluster)] == [True] * 3


@pytest.mark.parametrize(
    ("kind", "size"),
    [("ReplicaSet", {"replicas": 1}), ("StatefulSet", {"replicas": 1}), ("DaemonSet", {})],
)
def test_a_controller_that_was_refused_many_times_is_not_left_to_its_back_off(cluster, kind, size):
    """Each edit is one more refusal, and each refusal doubles the wait, up to 16 minutes."""
    cluster.apply([quota(pods="0"), workload(kind, **size)])
    for edit in range(16):
        kubectl(cluster, "annotate", f"{kind}/app", f"edit={edit}", "--overwrite")
    assert pods(cluster) == []
    cluster.apply(quota(pods="1"))
    assert [is_ready(pod) for pod in pods(cluster)] == [True]


def bring_back(cluster, node):
    metadata = {"name": name_of(node), "labels": labels_of(node)}
    cluster.connection.api.post(paths.NODES, node | {"metadata": metadata})


@pytest.mark.parametrize("then", ["reset", "wait", "bring back and reset"])
def test_a_daemon_set_counts_a_node_that_came_back_to_its_pod(cluster, then):
    """The controller sees that the node has its pod, and so leaves its old count standing."""
    node = cluster.snapshot().node("node03")
    kubectl(cluster, "delete", "node", "node03")

    def proxy():
        return find(cluster.snapshot().daemonsets, "kube-proxy", "kube-system")

    def has_missed_the_node():
        touch(cluster.connection.api, paths.of(proxy()))
        return proxy()["status"]["desiredNumberScheduled"] == len(NODES) - 1

    assert poll(has_missed_the_node, 30)
    if then != "reset":
        bring_back(cluster, node)
    if then == "wait":
        cluster.wait()
    else:
        cluster.reset()
    assert proxy()["status"]["desiredNumberScheduled"] == len(NODES)


def test_a_controller_rests_until_a_limit_range_has_gone(cluster):
    cluster.apply(manifest("LimitRange", "small", spec=LIMITS))
    cluster.wait()
    cluster.apply(workload("StatefulSet", {"containers": [HUNGRY]}))
    assert pods(cluster) == []
    cluster.delete("limitrange/small")
    assert len(pods(cluster)) == 1


def test_a_controller_rests_until_its_runtime_class_exists(cluster):
    cluster.apply(workload("DaemonSet", {"runtimeClassName": "plain"}))
    assert pods(cluster) == []
    cluster.apply(manifest("RuntimeClass", "plain", handler="runc"))
    assert len(pods(cluster)) == len(WORKERS)


def test_a_stateful_set_rests_when_its_claim_is_refused(cluster):
    templates = [{"metadata": {"name": "data"}, "spec": claim("any")["spec"]}]
    cluster.apply(quota(persistentvolumeclaims="0"))
    cluster.apply(workload("StatefulSet", volumeClaimTemplates=templates))
    assert pods(cluster) == []


def test_reset_clears_volumes_jobs_and_the_objects_of_admission(cluster):
    def names():
        kinds = "pv,pvc,sc,jobs,cronjobs,sts,limits,quota,runtimeclasses,controllerrevisions"
        return kubectl(cluster, "get", kinds, "-A", "-o", "name").stdout

    before = names()
    templates = [{"metadata": {"name": "data"}, "spec": claim("any")["spec"]}]
    cluster.apply([storage_class(), *(volume(f"on-{node}", node) for node in NODES)])
    cluster.apply(workload("StatefulSet", replicas=3, volumeClaimTemplates=templates))
    cluster.apply([workload("Job"), manifest("RuntimeClass", "plain", handler="runc")])
    cluster.wait()
    cluster.apply([manifest("LimitRange", "small", spec=LIMITS), quota(pods="1")])
    cluster.reset()
    assert names() == before
    assert pods(cluster) == []

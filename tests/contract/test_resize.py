"""Resizing a pod in place. On kind these tests hold the expectations to real kubelets."""

import json

import pytest

from schedlab.polling import poll
from schedlab.rules.layout import HOSTNAME, PAUSE_IMAGE
from schedlab.rules.objects import condition, node_of, status_of
from schedlab.rules.requests import allocatable, requests_of, total_requests
from tests.commands import kubectl
from tests.contract.objects import quota

pytestmark = [pytest.mark.contract, pytest.mark.core]


def asking(cpu):
    return {"name": "main", "image": PAUSE_IMAGE, "resources": {"requests": {"cpu": f"{cpu}m"}}}


def start(cluster, name, cpu, **spec):
    cluster.run(name, node_selector={HOSTNAME: "node01"}, spec={"containers": [asking(cpu)]} | spec)
    cluster.wait()
    return cluster.snapshot().pod(name)


def resize(cluster, name, cpu, field="containers"):
    patch = json.dumps({"spec": {field: [asking(cpu)]}})
    kubectl(cluster, "patch", "pod", name, "--subresource=resize", "--patch", patch)
    cluster.wait()
    return cluster.snapshot().pod(name)


def granted(pod, field="containerStatuses"):
    [status] = pod["status"][field]
    return status["allocatedResources"]["cpu"], condition(pod, "PodResizePending").get("reason")


@pytest.fixture
def room(cluster):
    """The thousandths of a CPU that are free on node01."""
    snapshot = cluster.snapshot()
    used = total_requests(pod for pod in snapshot.pods if node_of(pod) == "node01")
    return (allocatable(snapshot.node("node01")) - used)["cpu"]


@pytest.fixture
def _carries_out(cluster):
    if cluster.backend == "kind":
        pytest.skip("The kubelets of the kind rig grant a resize, but leave it in progress")


@pytest.mark.usefixtures("_carries_out")
def test_a_resize_that_fits_is_done_and_a_smaller_pod_makes_room(cluster, room):
    before = start(cluster, "db", 100)
    assert granted(before) == ("100m", None)
    after = resize(cluster, "db", room - 1)
    assert granted(after) == (f"{room - 1}m", None)
    assert after["status"]["containerStatuses"][0]["restartCount"] == 0
    assert status_of(start(cluster, "web", 300)) == "Pending"
    resize(cluster, "db", 200)
    assert status_of(cluster.snapshot().pod("web")) == "Running"


def test_a_resize_past_the_node_is_infeasible_and_counts_for_nothing(cluster, room):
    cluster.apply(quota(cpu="1000"))
    cluster.wait()
    start(cluster, "db", 100)
    db = resize(cluster, "db", 600_000)
    assert granted(db) == ("100m", "Infeasible")
    message = condition(db, "PodResizePending")["message"]
    assert message.startswith("Node didn't have enough capacity: cpu, requested: 600000, capacity")
    assert requests_of(db)["cpu"] == 100
    assert cluster.snapshot().resourcequotas[0]["status"]["used"] == {"cpu": "100m"}
    assert status_of(start(cluster, "web", room - 100)) == "Running"
    assert granted(resize(cluster, "db", 100)) == ("100m", None)


def test_a_deferred_resize_holds_off_the_scheduler_and_is_done_when_there_is_room(cluster, room):
    start(cluster, "db", 100)
    start(cluster, "batch", room - 300)
    db = resize(cluster, "db", 700)
    assert granted(db) == ("100m", "Deferred")
    assert "enough resource: cpu, requested: 700," in condition(db, "PodResizePending")["message"]
    assert status_of(start(cluster, "web", 50)) == "Pending"
    assert not cluster.explain("web").verdicts["node01"].fits
    # A kubelet counts only what it has granted.
    assert status_of(start(cluster, "pinned", 50, nodeName="node01")) == "Running"
    cluster.delete("batch")
    # A real kubelet may retry only after three minutes, and drops "Deferred" at a later sync.
    assert poll(lambda: granted(cluster.snapshot().pod("db"))[0] == "700m", 240)
    assert cluster.backend == "kind" or granted(cluster.snapshot().pod("db"))[1] is None


@pytest.mark.usefixtures("_carries_out")
def test_a_sidecar_is_resized_too(cluster):
    sidecar = asking(100) | {"restartPolicy": "Always"}
    start(cluster, "db", 0, initContainers=[sidecar], containers=[asking(50) | {"name": "app"}])
    db = resize(cluster, "db", 300, "initContainers")
    assert granted(db, "initContainerStatuses") == ("300m", None)
    assert requests_of(resize(cluster, "db", 600_000, "initContainers"))["cpu"] == 350

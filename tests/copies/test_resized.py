"""A copy of a cluster in which resizes are waiting."""

import json

import pytest

from schedlab.kube.cluster import Cluster
from schedlab.rules.objects import condition, is_ready
from schedlab.rules.requests import requests_of
from tests.commands import kubectl, schedlab
from tests.copies.fleet import Fleet


def ask(pod, cpu, answer):
    """Make the pod ask for `cpu`, and hold what it asked for before."""
    [container], [status] = pod["spec"]["containers"], pod["status"]["containerStatuses"]
    held = container["resources"]
    status |= {"resources": held, "allocatedResources": held["requests"]}
    larger = {"requests": held["requests"] | {"cpu": cpu}}
    pod["spec"]["containers"] = [container | {"resources": larger}]
    pending = {"type": "PodResizePending", "status": "True", "reason": answer}
    pod["status"]["conditions"].append(pending)


@pytest.mark.parametrize("kinds", [(), ("Node", "Pod")], ids=["whole", "with stand-ins"])
def test_a_copy_keeps_what_resized_pods_hold(own_home, tmp_path, kinds):
    fleet = Fleet(1, cpu="4")
    for name in ("refused", "waiting", "other"):
        fleet.deployment(name, fleet.nodes, cpu="1")
    ask(fleet.find("Pod", "refused-5d9c-0"), "64", "Infeasible")
    ask(fleet.find("Pod", "waiting-5d9c-0"), "2500m", "Deferred")
    schedlab("up", "--from", fleet.saved(tmp_path / "dump.json", *kinds))
    cluster = Cluster(own_home)

    def state(name):
        cluster.wait()
        pod = cluster.snapshot().pod(f"{name}-5d9c-0", "shop")
        return requests_of(pod)["cpu"], condition(pod, "PodResizePending").get("reason")

    assert state("refused") == (1000, "Infeasible")
    assert state("waiting") == (2500, "Deferred")
    kubectl(cluster, "delete", "-n", "shop", "deployment/other")
    assert state("waiting") == (2500, None)

    [container] = fleet.find("Pod", "waiting-5d9c-0")["spec"]["containers"]
    smaller = {"name": container["name"], "resources": {"requests": {"cpu": "500m"}}}
    patch = json.dumps({"spec": {"containers": [smaller]}})
    kubectl(cluster, "patch", "-nshop", "pod/waiting-5d9c-0", "--subresource=resize", "-p", patch)
    assert state("waiting") == (500, None)

    # A replacement has the template's size, and not the refused one.
    cluster.delete("refused-5d9c-0", namespace="shop")
    cluster.wait()
    pods = cluster.snapshot().pods
    assert sorted(requests_of(pod)["cpu"] for pod in pods if is_ready(pod)) == [500, 1000]

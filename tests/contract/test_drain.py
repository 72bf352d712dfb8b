"""`Cluster.drain` and `kubectl drain`, on the same scenes."""

from collections import Counter

import pytest

from schedlab import InputError
from schedlab.api import paths
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import is_cordoned, labels_of, namespace_of, node_of, phase_of
from tests.commands import kubectl

pytestmark = pytest.mark.contract
HERE = {"kubernetes.io/hostname": "node01"}
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


def budget(cluster, name, keep):
    spec = {"minAvailable": keep, "selector": {"matchLabels": {"app": "web"}}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    cluster.apply(kind | {"metadata": {"name": name}, "spec": spec})


def web(cluster):
    cluster.run("web", replicas=2, node_selector=HERE)


def bare(cluster):
    web(cluster)
    cluster.run("bare", node_selector=HERE)


def scratch(cluster):
    cluster.run("cache", replicas=1, node_selector=HERE, spec=SCRATCH)


def bare_scratch(cluster):
    cluster.run("bare", node_selector=HERE, spec=SCRATCH)


def rejected(cluster):
    cluster.run("torn", node_selector={"disk": "ssd"}, spec={"nodeName": "node01"} | SCRATCH)


def budgeted(cluster):
    web(cluster)
    budget(cluster, "web", keep=1)


def doubly_budgeted(cluster):
    budgeted(cluster)
    budget(cluster, "again", keep=0)


def orphaned(cluster, api_version="apps/v1"):
    daemon_set = {"apiVersion": api_version, "kind": "DaemonSet", "controller": True}
    # The garbage collector would delete an orphan, unless one owner is of a kind unknown to it.
    unknown = {"apiVersion": "example.com/v1", "kind": "Unknown"}
    owners = [owner | {"name": "gone", "uid": owner["kind"]} for owner in (daemon_set, unknown)]
    spec = {"nodeSelector": HERE, "containers": [{"name": "c", "image": PAUSE_IMAGE}]}
    pod = {"metadata": {"name": "orphan", "ownerReferences": owners}, "spec": spec}
    cluster.connection.api.post(paths.within(paths.PODS, "default"), pod)


def foreign_daemon(cluster):
    orphaned(cluster, "example.com/v1")


DAEMONS = {"ignore_daemonsets": True}
SCENES = {
    "a DaemonSet stops it": (web, {}, "ignore_daemonsets=True"),
    "a Deployment is evicted": (web, DAEMONS, None),
    "one bare pod stops every eviction": (bare, DAEMONS, "default/bare"),
    "force loses a bare pod": (bare, DAEMONS | {"force": True}, None),
    "a selector passes a bare pod by": (bare, DAEMONS | {"pod_selector": "app=web"}, None),
    "emptyDir stops it": (scratch, DAEMONS | {"force": True}, "delete_emptydir_data=True"),
    "emptyDir may be lost": (scratch, DAEMONS | {"delete_emptydir_data": True}, None),
    "emptyDir is named before bareness": (bare_scratch, DAEMONS, "emptyDir"),
    "a failed pod needs no flag": (rejected, DAEMONS, None),
    "a budget outlasts force": (budgeted, DAEMONS | {"force": True, "timeout": 3}, "budget web"),
    "deleting ignores a budget": (budgeted, DAEMONS | {"disable_eviction": True}, None),
    "two budgets are an error": (doubly_budgeted, DAEMONS, "more than one"),
    "an orphan of a DaemonSet stops it": (orphaned, DAEMONS, "no longer exists.*default/orphan"),
    "force loses an orphan": (orphaned, DAEMONS | {"force": True}, None),
    "another group's DaemonSet is any controller": (foreign_daemon, DAEMONS, None),
    "a dry run changes nothing": (web, DAEMONS | {"dry_run": True}, None),
}


def flag(option, value):
    value = {"timeout": f"{value}s", "dry_run": "client"}.get(option, str(value).lower())
    return f"--{option.replace('_', '-')}={value}"


def outcome(cluster):
    cluster.wait()
    snapshot = cluster.snapshot()
    return is_cordoned(snapshot.node("node01")), Counter(
        (labels_of(pod).get("app", "bare"), phase_of(pod), node_of(pod))
        for pod in snapshot.pods
        if namespace_of(pod) == "default"
    )


@pytest.mark.parametrize(("scene", "options", "refusal"), SCENES.values(), ids=SCENES)
def test_drain_does_what_kubectl_does(cluster, scene, options, refusal):
    scene(cluster)
    cluster.wait()
    done = kubectl(cluster, "drain", "node01", *map(flag, options, options.values()), check=False)
    assert (done.returncode == 0) == (refusal is None), done.stderr
    by_kubectl = outcome(cluster)

    cluster.reset()
    scene(cluster)
    cluster.wait()
    if refusal:
        with pytest.raises(InputError, match=refusal):
            cluster.drain("node01", **options)
    else:
        assert "node/node01 drained" in cluster.drain("node01", **options)
    assert outcome(cluster) == by_kubectl


@pytest.mark.parametrize("by_kubectl", [True, False], ids=["kubectl", "Cluster.drain"])
def test_drain_waits_for_a_namespace_that_is_being_deleted(cluster, by_kubectl):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    cluster.run("web", replicas=1, node_selector=HERE, namespace="shop")
    cluster.wait()
    # For five seconds its pods are neither deleted nor open to eviction.
    cluster.connection.api.delete(f"{paths.NAMESPACES}/shop")
    if by_kubectl:
        kubectl(cluster, "drain", "node01", "--ignore-daemonsets")
    else:
        assert "node/node01 drained" in cluster.drain("node01", **DAEMONS)
    assert "shop" not in map(namespace_of, cluster.snapshot().pods_on("node01"))

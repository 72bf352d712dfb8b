"""Cluster's verbs, and what they say about bad input."""

import pytest
from kubernetes import client

from schedlab import WORKERS, InputError
from schedlab.rules.objects import uid_of
from tests.commands import kubectl


def taints(cluster):
    return set(filter(None, cluster.nodes()[1]["taints"].split(", ")))


@pytest.mark.parametrize(
    "form", ["a-", "a:NoSchedule-", "a=1:NoSchedule-", "a=other:NoSchedule-", "b:NoSchedule-"]
)
def test_each_removal_form_removes_what_kubectl_removes(cluster, form):
    three = ["a=1:NoSchedule", "a=1:PreferNoSchedule", "b:NoSchedule"]
    left = []
    for remove in (
        lambda: kubectl(cluster, "taint", "node", "node01", form),
        lambda: cluster.taint("node01", form),
        lambda: cluster.untaint("node01", form.removesuffix("-")),
    ):
        cluster.taint("node01", *three)
        remove()
        left.append(taints(cluster))
    assert left[0] == left[1] == left[2] < set(three)


MISTAKES = {
    'no node "node1". Did you mean "node01"': lambda c: c.taint("node1", "a:NoSchedule"),
    'no node "node2". Did you mean "node02"': lambda c: c.cordon(["node01", "node2"]),
    'no node "control-plane". Did you mean "controlplane"': lambda c: c.drain("control-plane"),
    '"NoSchedul" is not a taint effect. Did you mean "NoSchedule"': (
        lambda c: c.taint("node01", "a=b:NoSchedul")
    ),
    '"noexecute" is not a taint effect. Did you mean "NoExecute"': (
        lambda c: c.run("p", tolerations=["a=b:noexecute"])
    ),
    "has no effect, and there is no default": lambda c: c.taint("node01", "a=b"),
    'node01 has no taint "spray"': lambda c: c.untaint("node01", "spray"),
    "A value with no effect": lambda c: c.untaint("node01", "a=b"),
    "Pass overwrite=True": lambda c: c.label("node01", "kubernetes.io/os=plan9"),
    'Write "disk=VALUE"': lambda c: c.label("node01", "disk"),
    "value is text": lambda c: c.label("node01", {"cores": 7}),
    "nodeSelector": lambda c: c.run("p", spec={"nodeSelecter": {"a": "b"}}),
    'no Pod "ghost"': lambda c: c.delete("ghost"),
    'no kind "deploymnt". Did you mean "deployment"': lambda c: c.delete("deploymnt/x"),
    'Did you mean "Running"': lambda c: c.wait("p", "running"),
    "whole number": lambda c: c.set_gpus("node01", -1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(cluster, message):
    before = list(cluster.nodes())
    with pytest.raises(InputError, match=message) as caught:
        MISTAKES[message](cluster)
    assert len(caught.value._render_traceback_()) == 1
    assert (list(cluster.nodes()), list(cluster.pods())) == (before, [])


def test_a_taint_is_replaced_only_when_asked(cluster):
    cluster.taint("node01", "a=1:NoSchedule")
    cluster.taint("node01", "a=1:NoSchedule")
    with pytest.raises(InputError, match="overwrite=True"):
        cluster.taint(["node02", "node01"], "a=2:NoSchedule")
    assert cluster.nodes()[2]["taints"] == ""
    cluster.taint("node01", "a=2:NoSchedule", overwrite=True)
    assert taints(cluster) == {"a=2:NoSchedule"}


def test_labels_are_set_selected_and_removed(cluster):
    cluster.label(["node01", "node03"], "input=test", {"fast": ""})
    assert [node["name"] for node in cluster.nodes("input=test,fast")] == ["node01", "node03"]
    cluster.label("node01", "input-")
    assert [node["name"] for node in cluster.nodes("input")] == ["node03"]


def test_a_changed_pod_is_replaced_but_a_bad_one_leaves_it_alone(cluster):
    cluster.run("bee")
    cluster.wait()
    first = uid_of(cluster.snapshot().pod("bee"))
    assert cluster.run("bee") == "pod/bee unchanged"
    with pytest.raises(InputError):
        cluster.run("bee", tolerations=[{"key": "a", "operator": "Sometimes"}])
    assert uid_of(cluster.snapshot().pod("bee")) == first
    assert "replaced" in cluster.run("bee", node_selector={"disk": "ssd"})
    cluster.wait("bee", "Pending")


def test_applying_again_removes_what_was_left_out(cluster):
    cluster.run("web", replicas=2, node_selector={"disk": "ssd"})
    cluster.wait("deployment/web", "Pending")
    assert cluster.run("web", replicas=2) == "deployment/web configured"
    cluster.wait("deployment/web")
    cluster.delete("deploy/web")
    assert cluster.pods() == []


def test_wait_explains_a_pod_that_will_never_run(cluster):
    cluster.taint(WORKERS, "spray=mortein:NoSchedule")
    cluster.run("mosquito")
    with pytest.raises(InputError, match=r"(?s)not Running.*spray=mortein:NoSchedule"):
        cluster.wait("mosquito", timeout=600)


def test_wait_sees_out_an_eviction_timer(cluster):
    brief = {"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
    cluster.run("brief", tolerations=[brief])
    cluster.wait("brief")
    cluster.taint(WORKERS, "a:NoExecute")
    cluster.wait("brief", "Gone")
    assert cluster.pods() == []


def test_the_official_client_is_ready_to_use(cluster):
    taint = {"key": "spray", "value": "mortein", "effect": "NoSchedule"}
    for node in WORKERS:
        cluster.core.patch_node(node, {"spec": {"taints": [taint]}})
    cluster.run("bee", tolerations=[client.V1Toleration(**taint)])
    cluster.wait("bee")
    assert cluster.core.read_namespaced_pod("bee", "default").spec.node_name in WORKERS


def test_a_pod_never_overtakes_the_taint_set_before_it(cluster):
    for round_ in range(20):
        cluster.taint(WORKERS, f"round{round_}:NoSchedule")
        cluster.run(f"p{round_}", tolerations=[f"round{earlier}" for earlier in range(round_)])
    assert {pod["status"] for pod in cluster.pods()} == {"Pending"}


def test_tables_escape_what_users_wrote(cluster):
    cluster.run("p", spec={"schedulerName": "none"})
    event = {
        "metadata": {"name": "note"},
        "involvedObject": {"kind": "Pod", "name": "p", "namespace": "default"},
        "message": "<script>",
    }
    cluster.connection.api.post("/api/v1/namespaces/default/events", event)
    assert "&lt;script&gt;" in cluster.events("p")._repr_html_()
    assert repr(cluster.pods()).splitlines()[1].split()[:4] == ["p", "default", "Pending", "<none>"]

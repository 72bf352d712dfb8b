"""What a kubelet decides and the scheduler never asks about. On kind, real kubelets answer."""

import pytest

from schedlab.api import paths
from schedlab.api.client import STRATEGIC
from schedlab.polling import poll
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import condition, is_ready, name_of, phase_of

pytestmark = [pytest.mark.contract, pytest.mark.core]
GATE = "example.com/approved"


def pinned(gpus, **resources):
    limits = {"example.com/gpu": gpus} | resources
    container = {"name": "c", "image": PAUSE_IMAGE, "resources": {"limits": limits}}
    return {"nodeName": "node01", "containers": [container]}


@pytest.mark.parametrize(
    ("options", "reason", "message"),
    [
        (
            {"spec": {"os": {"name": "windows"}}},
            "PodOSNotSupported",
            "the OS field doesn't match node OS",
        ),
        (
            {"labels": {"kubernetes.io/os": "windows"}},
            "PodOSSelectorNodeLabelDoesNotMatch",
            "the `kubernetes.io/os` label doesn't match node label",
        ),
    ],
    ids=["field", "label"],
)
def test_a_windows_pod_is_scheduled_and_then_rejected(cluster, options, reason, message):
    cluster.run("win", **options)
    cluster.wait("win", "Failed")
    status = cluster.snapshot().pod("win")["status"]
    assert status["reason"] == reason
    assert status["message"] == f"Pod was rejected: Failed to admit pod as {message}"
    story = cluster.explain("win")
    assert "The scheduler ignores that" in str(story)
    assert not story.fix


def test_a_pinned_critical_pod_takes_the_room_of_the_weakest_pod(cluster):
    cluster.set_gpus("node01", 2)
    cluster.run("guaranteed", spec=pinned(1, cpu="10m", memory="32Mi"))
    cluster.run("best-effort", spec=pinned(1))
    cluster.wait()
    cluster.run("vital", spec=pinned(1) | {"priorityClassName": "system-node-critical"})
    cluster.wait("vital")
    assert poll(lambda: phase_of(cluster.snapshot().pod("best-effort")) == "Succeeded", 60)
    now = cluster.snapshot()
    assert condition(now.pod("best-effort"), "DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert is_ready(now.pod("guaranteed"))
    assert poll(lambda: "Preempting" in [e["reason"] for e in cluster.events("best-effort")], 30)
    assert "to accommodate a critical pod" in str(cluster.explain("best-effort"))


def test_a_critical_pod_that_can_never_fit_stops_nobody(cluster):
    cluster.set_gpus("node01", 1)
    cluster.run("holder", spec=pinned(1))
    cluster.wait()
    cluster.run("vital", spec=pinned(2) | {"priorityClassName": "system-node-critical"})
    cluster.wait("vital", "Failed")
    now = cluster.snapshot()
    status = now.pod("vital")["status"]
    assert status["reason"] == "UnexpectedAdmissionError"
    assert status["message"].endswith("reclaim resources: [(res: example.com/gpu, q: 1), ]")
    assert is_ready(now.pod("holder"))


def test_a_pod_is_ready_only_while_its_gate_is_open(cluster):
    def pod():
        (found,) = (p for p in cluster.snapshot().pods if name_of(p).startswith("gated-"))
        return found

    def set_gate(status):
        patch = {"status": {"conditions": [{"type": GATE, "status": status}]}}
        cluster.connection.api.patch(f"{paths.of(pod())}/status", patch, STRATEGIC)

    cluster.run("gated", replicas=1, spec={"readinessGates": [{"conditionType": GATE}]})
    cluster.wait()
    assert phase_of(pod()) == "Running"
    ready = condition(pod(), "Ready")
    assert (ready["status"], ready["reason"]) == ("False", "ReadinessGatesNotReady")
    assert f'readiness gate "{GATE}" does not exist.' in ready["message"]
    assert f'waits for the condition "{GATE}"' in str(cluster.explain("deployment/gated"))

    set_gate("True")
    assert poll(lambda: is_ready(pod()), 60)
    set_gate("False")
    assert poll(lambda: not is_ready(pod()), 60)
    assert condition(pod(), "Ready")["message"].endswith('is not "True", but False')

import pytest

from schedlab.explain import (
    could_preempt,
    daemon_nodes,
    grouped,
    reason_lines,
    unmodelled,
    verdicts,
)
from tests.explain.builders import WEB, apart, node, placed, pod, spread, term, workload, world

SPRAY = ["spray=mortein:NoSchedule"]


def test_every_reason_comes_in_the_schedulers_order():
    port = [{"hostPort": 80}]
    subject = pod(
        nodeName="b",
        nodeSelector={"disk": "ssd"},
        ports=port,
        requests={"cpu": 9},
        topologySpreadConstraints=spread(key="rack"),
        affinity=apart(term()),
    )
    snapshot = world(node(cordoned=True, taints=SPRAY), placed("a", labels=WEB, ports=port))
    assert [reason.plugin for reason in verdicts(subject, snapshot)["a"].reasons] == [
        "NodeUnschedulable",
        "NodeName",
        "TaintToleration",
        "NodeAffinity",
        "NodePorts",
        "NodeResourcesFit",
        "PodTopologySpread",
        "InterPodAffinity",
    ]


def test_nodes_that_fail_alike_share_their_lines():
    workers = [node(f"node0{number}", taints=SPRAY) for number in (1, 2)]
    snapshot = world(node("controlplane", cordoned=True), *workers, node("node03"))
    found = verdicts(pod(tolerations=[{"key": "spray", "value": "mortien"}]), snapshot)
    assert [len(nodes) for nodes, _ in grouped(found)] == [1, 2, 1]
    assert reason_lines(found) == [
        "node03          can take the pod.",
        "node01, node02  have the taint spray=mortein:NoSchedule.",
        '                Your toleration says "mortien": the value differs.',
        "controlplane    is cordoned: closed to new pods.",
    ]


@pytest.mark.parametrize(
    ("fields", "taints", "expected"),
    [
        pytest.param({"priority": 10}, [], True, id="higher"),
        pytest.param({"priorityClassName": "high"}, [], True, id="by class"),
        pytest.param({"priority": 5}, [], False, id="equal"),
        pytest.param({"priority": 10, "preemptionPolicy": "Never"}, [], False, id="never"),
        pytest.param({"priorityClassName": "meek"}, [], False, id="never, by class"),
        pytest.param({"priority": 10}, SPRAY, False, id="eviction would not help"),
    ],
)
def test_could_preempt(fields, taints, expected):
    high = {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 10}
    meek = high | {"metadata": {"name": "meek"}, "preemptionPolicy": "Never"}
    snapshot = world(node(taints=taints, room={"pods": 1}), placed("a", priority=5), high, meek)
    assert could_preempt(pod(**fields), snapshot) is expected


def test_a_daemonset_minds_taints_and_labels_but_not_cordons_or_room():
    ssd = {"disk": "ssd"}
    cordon = ["node.kubernetes.io/unschedulable:NoSchedule"]
    snapshot = world(
        node("cordoned", labels=ssd, cordoned=True, taints=cordon),
        node("full", labels=ssd, room={"pods": 0}),
        node("tainted", labels=ssd, taints=SPRAY),
        node("unlabelled"),
    )
    daemonset = workload("DaemonSet", "logs", nodeSelector=ssd)
    assert daemon_nodes(daemonset, snapshot) == ["cordoned", "full"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"volumes": [{"name": "v", "emptyDir": {}}, {"name": "w", "projected": {}}]}, []),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {}}]}, []),
        ({"volumes": [{"name": "v", "iscsi": {}}]}, ["attached volumes"]),
    ],
)
def test_unmodelled(spec, expected):
    assert unmodelled(pod(**spec)) == expected

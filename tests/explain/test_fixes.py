import pytest
import yaml

from schedlab.explain import fitting_nodes
from schedlab.explain.fixes import pod_recipe, smallest_fix
from schedlab.rules.layout import CONTROL_PLANE_KEY, GPU, ZONE
from tests.explain.builders import (
    WEB,
    apart,
    expression,
    near,
    node,
    node_affinity,
    placed,
    pod,
    spread,
    term,
    with_fix,
    world,
)

SPRAYED = node(taints=["spray=mortein:NoSchedule"])
CONTROL = node("control", taints=[f"{CONTROL_PLANE_KEY}:NoSchedule"])
EAST = node(labels={ZONE: "east"})
WEB_ON_A = placed("a", labels=WEB)

# fmt: off
CASES = {
    "a worker's taint before the control plane's": (pod(), [CONTROL, SPRAYED], "Tolerate spray="),
    "a misspelt toleration": (
        pod(tolerations=[{"key": "spray", "value": "mortien"}]), [SPRAYED], "Make the toleration"),
    "its seconds are kept": (
        pod(tolerations=[{"key": "powr", "effect": "NoExecute", "tolerationSeconds": 30}]),
        [node(taints=["power:NoExecute"])], "tolerationSeconds: 30\n"),
    "a toleration before giving up a selector": (
        pod(nodeSelector={"disk": "ssd"}),
        [node("b", labels={"disk": "hdd"}), node(labels={"disk": "ssd"}, taints=["x:NoSchedule"])],
        "Tolerate x:NoSchedule"),
    "a misspelt label": (pod(nodeSelector={"zone": "eats"}), [EAST], f"Ask for {ZONE}=east"),
    "an empty label": (pod(nodeSelector={"gpu": "true"}), [node(labels={"gpu": ""})], "gpu: ''"),
    "a decimal bound": (
        pod(affinity=node_affinity([expression("ram", "Gt", "7.5")])), [node(labels={"ram": "8"})],
        "ram Gt (7)"),
    "a misspelt nodeName": (pod(nodeName="node1"), [node("node01")], "nodeName: node01"),
    "a forgotten m": (pod(requests={"cpu": 500}), [node()], "cpu: 500m"),
    "the emptiest node": (
        pod(requests={"memory": "9Gi"}), [node(), node("b", room={"memory": "6Gi"})], "6Gi"),
    "a misspelt resource": (pod(requests={GPU + "s": 1}), [node(room={GPU: 1})], f"{GPU}: 1"),
    "a host port": (
        pod(ports=[{"hostPort": 80}]), [node(), placed("a", ports=[{"hostPort": 80}])], "hostPort"),
    "spread over a tainted node": (
        pod(labels=WEB, topologySpreadConstraints=spread()), [node(), CONTROL, WEB_ON_A],
        "nodeTaintsPolicy: Honor"),
    "a misspelt topologyKey": (
        pod(topologySpreadConstraints=spread(key="zone")), [EAST], f"topologyKey: {ZONE}"),
    "misspelt company": (pod(affinity=near(term({"app": "wbe"}, ZONE))), [
        EAST, placed("a", labels={"app": "wbee"})], "app: wbee"),
    "anti-affinity": (pod(affinity=apart(term())), [node(), CONTROL, WEB_ON_A], "preference"),
    "gates": (pod(schedulingGates=[{"name": "x"}]), [node()], "schedulingGates: null"),
    "two faults": (pod(requests={"cpu": 500}), [SPRAYED], "Tolerate spray=mortein:NoSchedule.\n#"),
}
# fmt: on


@pytest.mark.parametrize(("subject", "objects", "expected"), CASES.values(), ids=CASES)
def test_the_yaml_makes_the_pod_fit(subject, objects, expected):
    snapshot = world(*objects)
    text = pod_recipe(subject, subject, smallest_fix(subject, snapshot)).yaml
    assert expected in text
    assert fitting_nodes(with_fix(subject, text), snapshot)


@pytest.mark.parametrize(
    ("subject", "only_node", "command"),
    [
        (pod(), node(cordoned=True), "kubectl uncordon a"),
        (pod(nodeSelector={"disk": "ssd"}), node(), "kubectl label node a disk=ssd"),
    ],
)
def test_a_fault_of_the_node_gets_a_command(subject, only_node, command):
    text = pod_recipe(subject, subject, smallest_fix(subject, world(only_node))).yaml
    assert text.startswith(f"# Run: {command}\n# Then the pod fits a.\n")
    assert yaml.safe_load(text) is None


@pytest.mark.parametrize(
    ("subject", "objects"),
    [
        pytest.param(pod(), [node(), CONTROL], id="it fits"),
        pytest.param(pod(), [node(room={"pods": 0})], id="no room"),
        pytest.param(pod(), [node(taints=["node.kubernetes.io/not-ready:NoSchedule"])], id="down"),
        pytest.param(pod(volumes=[{"name": "x", "iscsi": {}}]), [SPRAYED], id="cannot be verified"),
    ],
)
def test_no_fix(subject, objects):
    assert smallest_fix(subject, world(*objects)) is None

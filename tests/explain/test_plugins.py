"""One table a plugin. Each case says what node `a` has against a pod; "" means that it fits."""

import pytest

from schedlab.explain import fitting_nodes, verdicts
from schedlab.rules.layout import GPU, ZONE
from tests.explain.builders import (
    WEB,
    apart,
    container,
    expression,
    named,
    near,
    node,
    node_affinity,
    nominated,
    placed,
    pod,
    spread,
    term,
    world,
)

SPRAYED = node(taints=["spray=mortein:NoSchedule"])
EAST, EAST_TOO, WEST = (
    node(name, labels={ZONE: zone}) for name, zone in [("a", "east"), ("b", "east"), ("c", "west")]
)
TEAM = {"kind": "Namespace", "metadata": {"name": "team", "labels": {"tier": "gold"}}}


def tolerating(**toleration):
    return pod(tolerations=[toleration])


def requiring(*parts):
    return pod(affinity=node_affinity([expression(*parts)]))


def spreading(labels=WEB, **fields):
    return pod(labels=labels, topologySpreadConstraints=spread(**fields))


def web_on(name, **fields):
    return placed(name, f"web-{name}", **{"labels": WEB} | fields)


# fmt: off
CASES = {
    "NodeUnschedulable": {
        "cordon": (pod(), [node(cordoned=True)], "Is cordoned"),
        "the cordon's own taint is not repeated": (
            pod(), [node(cordoned=True, taints=["node.kubernetes.io/unschedulable:NoSchedule"])],
            "Is cordoned"),
        "tolerated": (tolerating(operator="Exists"), [node(cordoned=True)], ""),
    },
    "NodeName": {
        "another node": (pod(nodeName="b"), [node(), node("b")], 'Is not "b"'),
        "misspelt": (pod(nodeName="node1"), [node(), node("node01")], 'Did you mean "node01"?'),
        "a binding is no pin": (placed("b"), [node(), node("b")], ""),
        "a pin ignores NoSchedule": (pod(nodeName="a"), [SPRAYED], ""),
        "a pin ignores a cordon": (pod(nodeName="a"), [node(cordoned=True)], ""),
        "a pin ignores an unlisted resource": (pod(nodeName="a", requests={GPU: 1}), [node()], ""),
    },
    "TaintToleration": {
        "untolerated": (pod(), [SPRAYED], "Has the taint spray=mortein:NoSchedule."),
        "equal": (tolerating(key="spray", value="mortein"), [SPRAYED], ""),
        "exists": (tolerating(key="spray", operator="Exists"), [SPRAYED], ""),
        "a preference": (pod(), [node(taints=["spray:PreferNoSchedule"])], ""),
        "misspelt value": (
            tolerating(key="spray", value="mortien"), [SPRAYED], '"mortien": the value differs.'),
        "capitals": (tolerating(key="spray", value="Mortein"), [SPRAYED], "capitals count"),
        "misspelt key": (
            tolerating(key="sprey", value="mortein"), [SPRAYED], '"sprey": the key differs.'),
        "swapped": (tolerating(key="mortein", value="spray"), [SPRAYED], "wrong way round"),
        "no value": (tolerating(key="spray"), [SPRAYED], "gives no value"),
        "true against no value": (
            tolerating(key="gpu", value="true"), [node(taints=["gpu:NoSchedule"])],
            'says "true", but the taint has no value'),
        "wrong effect": (
            tolerating(key="spray", value="mortein", effect="NoExecute"), [SPRAYED],
            "is for NoExecute: the effect differs."),
        "a silent node": (
            pod(), [node(taints=["node.kubernetes.io/unreachable:NoSchedule"])], "gone silent"),
        "default tolerations": (
            pod(), [node(taints=["node.kubernetes.io/not-ready:NoExecute"])], ""),
        "a pin meets NoExecute": (
            pod(nodeName="a"), [node(taints=["power=off:NoExecute"])], "power=off:NoExecute"),
    },
    "NodeAffinity": {
        "selector holds": (pod(nodeSelector={ZONE: "east"}), [EAST], ""),
        "another value": (pod(nodeSelector={ZONE: "west"}), [EAST, WEST], 'asks for "west".'),
        "misspelt value": (pod(nodeSelector={ZONE: "eats"}), [EAST], 'Did you mean "east"?'),
        "capitals": (pod(nodeSelector={ZONE: "East"}), [EAST], "Capitals count."),
        "key without its prefix": (pod(nodeSelector={"zone": "east"}), [EAST], f'mean "{ZONE}"?'),
        "true against an empty label": (
            pod(nodeSelector={"gpu": "true"}), [node(labels={"gpu": ""})],
            'An empty value is not "true".'),
        "a taint is no label": (
            pod(nodeSelector={"spray": "x"}), [node(taints=["spray:PreferNoSchedule"])],
            "a taint is not a label"),
        "NotIn": (requiring(ZONE, "NotIn", "east"), [EAST], "rules out with NotIn"),
        "NotIn with no label": (requiring(ZONE, "NotIn", "east"), [node()], ""),
        "Exists": (requiring(ZONE, "Exists"), [node(), WEST], f"Has no label {ZONE}"),
        "DoesNotExist": (requiring(ZONE, "DoesNotExist"), [EAST], "rules out with DoesNotExist"),
        "Gt": (requiring("ram", "Gt", "7"), [node(labels={"ram": "8"})], ""),
        "Gt on an equal": (requiring("ram", "Gt", "8"), [node(labels={"ram": "8"})], "An equal"),
        "Gt on a decimal label": (
            requiring("ram", "Gt", "1"), [node(labels={"ram": "7.5"})], '"7.5" is not one'),
        "Lt on a decimal bound": (
            requiring("ram", "Lt", "9.5"), [node(labels={"ram": "8"})], "whole numbers only"),
        "terms are ORed": (
            pod(affinity=node_affinity(*([expression(ZONE, "In", z)] for z in ("west", "east")))),
            [EAST], ""),
        "expressions are ANDed": (
            pod(affinity=node_affinity([expression(ZONE, "In", z) for z in ("west", "east")])),
            [EAST, WEST], "all parts of a term must hold"),
        "empty term": (pod(affinity=node_affinity({})), [node()], "an empty term matches no node"),
        "by name": (pod(affinity=node_affinity(named("b"))), [node(), node("b")], 'Is not "b"'),
        "two names": (pod(affinity=node_affinity(named("a", "b"))), [node()], "two names"),
        "not by name": (
            pod(affinity=node_affinity(named("a", operator="NotIn"))), [node()], "rules out by"),
    },
    "NodePorts": {
        "taken": (
            pod(ports=[{"hostPort": 80}]), [node(), placed("a", ports=[{"hostPort": 80}])],
            "Has host port 80/TCP taken by the pod other."),
        "another protocol": (
            pod(ports=[{"hostPort": 80, "protocol": "UDP"}]),
            [node(), placed("a", ports=[{"hostPort": 80}])], ""),
        "hostNetwork": (
            pod(ports=[{}], hostNetwork=True), [node(), placed("a", ports=[{"hostPort": 80}])],
            "80/TCP"),
        "a nominee's": (
            pod(ports=[{"hostPort": 80}]), [node(), nominated("a", ports=[{"hostPort": 80}])],
            "kept for the pod nominee"),
    },
    "NodeResourcesFit": {
        "exactly full": (pod(requests={"cpu": 1}), [node(), placed("a", requests={"cpu": 1})], ""),
        "too little left": (
            pod(requests={"cpu": 1}), [node(), placed("a", requests={"cpu": "1500m"})],
            "Has 500m of 2 cpu left, and your pod asks for 1."),
        "too small": (pod(requests={"memory": "5Gi"}), [node()], "Has 4Gi memory in all"),
        "forgotten m": (pod(requests={"cpu": 500}), [node()], "Did you mean 500m?"),
        "misspelt resource": (
            pod(requests={"example.com/gpus": 1}), [node(room={GPU: 1})], f'mean "{GPU}"?'),
        "too many pods": (pod(), [node(room={"pods": 1}), placed("a")], "limit of 1 pod."),
        "a finished pod": (pod(), [node(room={"pods": 1}), placed("a", phase="Failed")], ""),
        "the pod itself": (placed("a"), [node(room={"pods": 1}), placed("a")], ""),
        "a terminating pod": (
            pod(), [node(room={"pods": 1}), placed("a", terminating=True)], "Terminating"),
        "a nominee": (pod(), [node(room={"pods": 1}), nominated("a")], "kept for the pod nominee"),
        "a lesser nominee": (pod(priority=1), [node(room={"pods": 1}), nominated("a")], ""),
        "init container": (
            pod(initContainers=[container("init", requests={"cpu": 3})]), [node()],
            "The init container init needs the most"),
        "containers add up": (
            pod(containers=[container(name, requests={"cpu": "1.5"}) for name in "xy"]), [node()],
            "add up"),
    },
    "PodTopologySpread": {
        "even": (spreading(), [node(), node("b"), web_on("a"), web_on("b")], ""),
        "ahead": (spreading(), [node(), node("b"), web_on("a")], "while b has 0"),
        "by zone": (spreading(key=ZONE), [EAST, EAST_TOO, WEST, web_on("b")], f"in {ZONE}=east"),
        "a preference": (
            spreading(whenUnsatisfiable="ScheduleAnyway"), [node(), node("b"), web_on("a")], ""),
        "unknown key": (spreading(key="zone"), [EAST], f'Did you mean "{ZONE}"?'),
        "not counting itself": (spreading(labels={}), [node(), node("b"), web_on("a")], ""),
        "terminating": (spreading(), [node(), node("b"), web_on("a", terminating=True)], ""),
        "other namespace": (spreading(), [node(), node("b"), web_on("a", namespace="team")], ""),
        "a tainted node counts": (
            spreading(), [node(), node("b", taints=["x:NoSchedule"]), web_on("a")],
            "tainted nodes count"),
        "unless taints are honoured": (
            spreading(nodeTaintsPolicy="Honor"),
            [node(), node("b", taints=["x:NoSchedule"]), web_on("a")], ""),
        "an empty selector": (
            pod(topologySpreadConstraints=spread({})), [node(), node("b"), web_on("a")], ""),
        "an empty selector and a nominee": (
            pod(topologySpreadConstraints=spread({})), [node(), node("b"), nominated("a")],
            "Holds 1 pod"),
        "minDomains": (spreading(minDomains=2), [node(), web_on("a")], "finds 1 domain"),
        "matchLabelKeys": (
            spreading(WEB | {"rev": "2"}, matchLabelKeys=["rev"]),
            [node(), node("b"), web_on("a", labels=WEB | {"rev": "1"})], ""),
    },
    "InterPodAffinity": {
        "beside": (pod(affinity=near(term())), [node(), web_on("a")], ""),
        "elsewhere": (
            pod(affinity=near(term())), [node(), node("b"), web_on("b")], "no pod with app=web"),
        "same zone": (pod(affinity=near(term(key=ZONE))), [EAST, EAST_TOO, web_on("b")], ""),
        "first of a group": (pod(labels=WEB, affinity=near(term())), [node()], ""),
        "unknown key": (
            pod(labels=WEB, affinity=near(term(key="hostname"))), [node()],
            'Did you mean "kubernetes.io/hostname"?'),
        "misspelt label": (
            pod(affinity=near(term({"app": "webb"}))), [node(), web_on("a")], "mean app=web?"),
        "other namespace": (
            pod(affinity=near(term())), [node(), web_on("a", namespace="team")],
            "There is one in the namespace team"),
        "namespaceSelector": (
            pod(affinity=near(term(namespaceSelector={"matchLabels": {"tier": "gold"}}))),
            [node(), TEAM, web_on("a", namespace="team")], ""),
        "a nominee is no company": (
            pod(affinity=near(term())), [node(), nominated("a", labels=WEB)], "is Pending too"),
        "anti-affinity": (
            pod(affinity=apart(term())), [node(), web_on("a")], "Your anti-affinity forbids"),
        "anti-affinity with no label": (
            pod(affinity=apart(term(key=ZONE))), [node(), web_on("a")], ""),
        "mismatchLabelKeys": (
            pod(labels={"rev": "1"}, affinity=apart(term(mismatchLabelKeys=["rev"]))),
            [node(), web_on("a", labels=WEB | {"rev": "1"})], ""),
        "a nominee's anti-affinity alone": (
            pod(labels=WEB), [node(), nominated("a", affinity=apart(term()))], ""),
        "a nominee's anti-affinity, once the plugin runs": (
            pod(labels=WEB, affinity=apart(term({"app": "db"}))),
            [node(), nominated("a", affinity=apart(term()))], "Holds the pod nominee."),
        "another pod's anti-affinity": (
            pod(labels=WEB), [node(), placed("a", affinity=apart(term()))],
            "Holds the pod other. That pod's own anti-affinity"),
    },
}
# fmt: on


@pytest.mark.parametrize(
    ("plugin", "subject", "objects", "expected"),
    [
        pytest.param(plugin, *case, id=f"{plugin}: {name}")
        for plugin, table in CASES.items()
        for name, case in table.items()
    ],
)
def test_reason(plugin, subject, objects, expected):
    snapshot = world(*objects)
    reasons = verdicts(subject, snapshot)["a"].reasons
    assert [reason.plugin for reason in reasons] == ([plugin] if expected else [])
    assert all(expected in reason.message for reason in reasons), reasons
    assert ("a" in fitting_nodes(subject, snapshot)) == (not expected)


@pytest.mark.parametrize(
    ("toleration", "other_taint"),
    [
        pytest.param({"key": "team", "value": "maps"}, "x:NoSchedule", id="unrelated"),
        pytest.param(
            {"key": "sprays", "value": "x"}, "sprays=x:NoSchedule", id="for another taint"
        ),
    ],
)
def test_a_toleration_with_another_purpose_is_no_near_miss(toleration, other_taint):
    snapshot = world(SPRAYED, node("b", taints=[other_taint]))
    [reason] = verdicts(tolerating(**toleration), snapshot)["a"].reasons
    assert reason.message == "Has the taint spray=mortein:NoSchedule."

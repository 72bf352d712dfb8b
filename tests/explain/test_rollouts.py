"""The choice among a workload's fixes. test_fixes_for_real.py applies them."""

import pytest
import yaml

from schedlab.explain.stories import Evidence, explain_file, explain_named
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME, ZONE
from tests.explain.builders import (
    apart,
    container,
    node,
    placed,
    pod,
    spread,
    term,
    workload,
    world,
)

CONTROL = node(
    "control", labels={CONTROL_PLANE_KEY: ""}, taints=[f"{CONTROL_PLANE_KEY}:NoSchedule"]
)
OWN = {"app": "web"}
APART = {"affinity": apart(term(OWN))}
POOL = {"nodeSelector": {"pool": "batch"}}


def web(replicas, **spec):
    return workload("Deployment", "web", replicas=replicas, **spec)


def forecast(subject, *objects):
    return explain_file([subject], world(CONTROL, *objects), "default")


def in_pool(name, pool="batch", **fields):
    return node(name, labels={"pool": pool}, **fields)


CASES = {
    "many cordons before one rule": (
        web(9, **APART),
        [node(f"n{n}", cordoned=True) for n in range(9)],
        "uncordon n8",
    ),
    "a stray taint": (
        web(2, **APART),
        [node(), node("b", taints=["x:NoSchedule"])],
        "x:NoSchedule-",
    ),
    "a pool's taint": (
        web(2, **POOL),
        [in_pool(n, taints=["x:NoSchedule"]) for n in "ab"],
        "Tolerate x:NoSchedule",
    ),
    "a taint that another pod relies on": (
        web(2, **APART),
        [node(), node("b", taints=["x:NoSchedule"]), placed("b", tolerations=[{"key": "x"}])],
        "Tolerate x:NoSchedule",
    ),
    "a misspelt value": (
        web(2, **POOL, **APART),
        [in_pool("a"), in_pool("b", "bacth")],
        "b pool=batch --overwrite",
    ),
    "the control plane counts": (
        web(4, topologySpreadConstraints=spread(OWN)),
        [node(), node("b")],
        "Policy: Honor",
    ),
    "room for all": (web(4, requests={"cpu": "2"}), [node(), node("b")], "cpu: '1'"),
}


@pytest.mark.parametrize(("subject", "objects", "words"), CASES.values(), ids=CASES)
def test_the_fix(subject, objects, words):
    fix = forecast(subject, *objects).fix
    assert words in fix
    assert "preference" not in fix


def test_another_zone_is_no_misspelling():
    nodes = [node(name, labels={ZONE: f"us-east-1{name}"}) for name in "ab"]
    fix = forecast(web(2, nodeSelector={ZONE: "us-east-1a"}, **APART), *nodes).fix
    assert "kubectl label" not in fix
    assert "What this gives up" in fix


@pytest.mark.parametrize(
    "subject", [web(1), pod(), workload("DaemonSet", "web")], ids=lambda s: s["kind"]
)
def test_nothing_is_sent_to_the_control_plane(subject):
    assert forecast(subject, node(room={"pods": 0})).fix == ""


def test_nor_by_dropping_a_selector():
    subject = web(2, tolerations=[{"operator": "Exists"}], **POOL, **APART)
    fix = forecast(subject, in_pool("a")).fix
    assert yaml.safe_load(fix)["spec"]["template"]["spec"].keys() == {"affinity"}


def test_a_pod_that_asks_for_the_control_plane_may_tolerate_it():
    assert (
        f"Tolerate {CONTROL_PLANE_KEY}"
        in forecast(pod(nodeSelector={HOSTNAME: "control"}), node()).fix
    )


def test_an_outcome_that_depends_on_the_schedulers_choices_is_not_promised():
    """A first pod on a closes both its zone and its rack."""
    places = {"a": ("east", "r1"), "b": ("east", "r2"), "c": ("west", "r1")}
    nodes = [node(name, labels={ZONE: zone, "rack": rack}) for name, (zone, rack) in places.items()]
    story = forecast(web(2, affinity=apart(term(OWN, ZONE), term(OWN, "rack"))), *nodes)
    assert story.headline.startswith("deployment/web may get stuck with 1 of 2 pods placed.")


def test_pods_that_are_preempted_again_and_again():
    def preempted(number, name):
        subject = {"kind": "Pod", "namespace": "default", "name": name, "uid": str(number)}
        return {"reason": "Preempted", "involvedObject": subject}

    def notes(name):
        events = [preempted(number, name) for number in range(3)]
        evidence = Evidence(world(node(), web(1)), events=lambda: events)
        return " ".join(explain_named("web", None, "default", evidence).notes)

    assert "again and again: pods of higher priority" in notes("web-5d9c-abcde")
    assert "again and again" not in notes("web-admin-5d9c-abcde")


@pytest.mark.parametrize(
    ("taint", "words"),
    [
        ("nvidia.com/gpu=present:NoSchedule", "Tolerate"),
        ("CriticalAddonsOnly=true:NoSchedule", "Tolerate"),
        ("node.cilium.io/agent-not-ready=true:NoSchedule", "preference"),
        ("node-role.kubernetes.io/etcd=true:NoExecute", "preference"),
        ("node-role.kubernetes.io/controlplane=true:NoSchedule", "preference"),
    ],
)
def test_a_taint_with_a_purpose_is_not_removed(taint, words):
    fix = forecast(web(2, **APART), node(), node("b", taints=[taint])).fix
    assert words in fix.splitlines()[0]


def test_a_fix_does_not_count_on_the_control_plane_that_the_pods_tolerate():
    subject = web(4, requests={"cpu": "3"}, tolerations=[{"operator": "Exists"}])
    story = forecast(subject, node())
    assert "cpu: 500m" in story.fix
    assert "Its pods tolerate the control plane, so one may be placed there." in story.notes


@pytest.mark.parametrize(
    ("key", "has", "wanted"), [("kubernetes.io/arch", "amd64", "arm64"), (ZONE, "eu-1a", "eu-1b")]
)
def test_a_real_value_is_not_corrected(key, has, wanted):
    story = forecast(web(1, nodeSelector={key: wanted}), node(labels={key: has}))
    assert "Did you mean" not in str(story)
    assert "Ask for" not in story.fix


def test_a_smaller_request_keeps_its_limit_and_is_no_sliver():
    subject = web(1, containers=[container(resources={"limits": {"memory": "3Gi"}})])
    fix = forecast(subject, node(), placed("a", requests={"memory": "2Gi"})).fix
    [changed] = yaml.safe_load(fix)["spec"]["template"]["spec"]["containers"]
    assert changed["resources"] == {"limits": {"memory": "3Gi"}, "requests": {"memory": "2Gi"}}
    assert forecast(subject, node(), placed("a", requests={"memory": "4000Mi"})).fix == ""


def test_a_key_that_a_patch_would_keep_is_pointed_out():
    fix = forecast(web(1, nodeSelector={"poool": "batch"}), in_pool("a")).fix
    assert "Replace all of nodeSelector" in fix

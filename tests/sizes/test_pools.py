"""Descriptions of node pools, and the rules' searches among nodes that differ."""

import pytest

from schedlab import InputError
from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from schedlab_grader import Lab, Pool
from tests.exercises.test_rules import found, requiring
from tests.explain.builders import near, node, placed, pod, term, world


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"name": "GPU pool"}, "is not a name"),
        ({"name": "a" * 62}, "is not a name"),
        ({"count": 0}, "from 1 to 200, not 0"),
        ({"count": "2"}, "not '2'"),
        ({"names": ["ada"]}, "The count is 2, but names has 1"),
        ({"names": ["ada", "ada"]}, "Two nodes are called ada"),
        ({"names": ["ada", "controlplane"]}, "Two nodes are called controlplane"),
        ({"cpu": "lots"}, "cpu needs an amount above 0"),
        ({"cpu": -1}, "cpu needs an amount above 0"),
        ({"memory": "64GB"}, 'not "64GB"'),
        ({"memory": 64}, "Write memory with its unit"),
        ({"resources": {"gpu": 4}}, 'cannot have "gpu"'),
        ({"resources": "nvidia.com/gpu"}, "Give resources as a dict"),
        ({"resources": {"nvidia.com/gpu": 0.5}}, "needs a whole number"),
        ({"labels": {"pool": "other"}}, "sets the label pool itself"),
        ({"labels": {"team": "a b"}}, "is not a label"),
        ({"labels": {"generation": 7}}, "value is text"),
        ({"labels": "disk-"}, "is not a label"),
        ({"taints": "gpu=yes"}, "has no effect"),
        ({"taints": ["gpu=a:NoSchedule", "gpu=b:NoSchedule"]}, "Two taints"),
        ({"taints": "node.kubernetes.io/not-ready:NoSchedule"}, "Kubernetes sets and lifts"),
    ],
)
def test_a_bad_pool_is_refused(given, says):
    with pytest.raises(InputError, match=says):
        Lab(pools=[Pool(**{"name": "gpu", "count": 2} | given)])


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"pools": []}, "a list of one or more"),
        ({"pools": Pool("a", 1)}, "a list of one or more"),
        ({"pools": [Pool("a", 1), Pool("a", 2)]}, "Two pools are called a"),
        ({"pools": [Pool("a", 150), Pool("b", 51)]}, "201 workers"),
        ({"pools": [Pool("a", 1)], "workers": 5}, "only one of"),
        ({"pools": [Pool("a", 1)], "dump": "a.json"}, "only one of"),
        ({"dump": "../a.json"}, "by its name alone"),
        ({"dump": "a.json"}, "a.json is missing"),
        ({"dump": "test_pools.py"}, "Make it again with kubectl get"),
    ],
)
def test_a_bad_lab_is_refused(given, says):
    with pytest.raises(InputError, match=says):
        Lab(**given)


IN_POOL, ONE_GPU = {"pool": "gpu"}, {GPU: "1", "cpu": "1"}
POOLS = world(
    node("a-full", labels={"pool": "general", ZONE: "east"}),
    placed("a-full", "hog", requests={"cpu": "2"}),
    node("b-small", labels={"pool": "general", ZONE: "west"}, room={"cpu": "500m"}),
    node("c-large", labels=IN_POOL | {ZONE: "east"}, taints=["gpu:NoSchedule"], room={GPU: "4"}),
    node("d-less", labels=IN_POOL | {ZONE: "west"}, taints=["gpu:NoSchedule"], room={GPU: "2"}),
    placed("b-small", "shop", labels={"app": "shop"}, requests={"cpu": "100m"}),
)


@pytest.mark.parametrize(
    ("rule", "answer", "says"),
    [
        ("pool=gpu", requiring("pool=gpu", requests=ONE_GPU), ""),
        ("pool=gpu,new", requiring("pool=gpu,new", requests=ONE_GPU), ""),
        ("pool=gpu", pod(requests=ONE_GPU), "it would also fit a worker with no label pool"),
        ("pool=gpu", requiring("pool", requests=ONE_GPU), "also fit a worker with pool=general"),
        ("pool=gpu", requiring("pool=gpu", requests={GPU: "3"}), "not fit d-less with pool=gpu"),
        ("new", requiring("new", requests={GPU: "5"}), "it would not fit a-full"),
        ("pool=general", requiring("pool=general", requests=ONE_GPU), "it would not fit a-full"),
        ("", pod(requests=ONE_GPU), "it would not fit a-full"),
    ],
)
def test_only_the_workers_that_a_rule_picks_need_room(rule, answer, says):
    said = found(answer, lambda subject: subject.fits_exactly(rule), POOLS)
    assert says in said if says else not said


@pytest.mark.parametrize(
    ("key", "cpu", "is_right"),
    [(HOSTNAME, "300m", True), (ZONE, "300m", False), (HOSTNAME, "1", False)],
)
def test_another_pools_taint_or_size_does_not_part_a_pod_from_its_partner(key, cpu, is_right):
    answer = pod(affinity=near(term({"app": "shop"}, key)), requests={"cpu": cpu})
    said = found(answer, lambda subject: subject.stays_with("shop", by=HOSTNAME), POOLS)
    assert (not said) == is_right

"""The expectations that state a rule. They read a snapshot, so these need no cluster."""

from dataclasses import replace
from itertools import product

import pytest

from schedlab import ClusterError
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME, WORKERS, ZONE
from schedlab.rules.selectors import node_is_selected, selector_cases, selects
from schedlab_grader.exercises.counterexamples.labels import all_hold, parse_selector
from schedlab_grader.exercises.counterexamples.nodes import wrong_fit
from schedlab_grader.exercises.expect.pods import PodsExpectation
from schedlab_grader.exercises.scoring import Scorecard, Unmet
from tests.exercises.near_answers import RULES, SHOP, near_answer, softly_apart, web
from tests.explain.builders import (
    PREFERRED,
    apart,
    expression,
    named,
    near,
    node,
    node_affinity,
    placed,
    pod,
    spread,
    term,
    world,
)
from tests.explain.dice import Dice

LINUX = {"kubernetes.io/os": "linux"}
ARCH = "kubernetes.io/arch"
CLUSTER = world(
    node(
        "controlplane", labels={CONTROL_PLANE_KEY: ""}, taints=[f"{CONTROL_PLANE_KEY}:NoSchedule"]
    ),
    *(node(name, labels=LINUX | {ZONE: zone}) for name, zone in zip(WORKERS, "eew", strict=True)),
    SHOP,
)
EVERYTHING = [{"operator": "Exists"}]


def found(subject, check, cluster=CLUSTER):
    """What follows "but", or nothing if the expectation holds."""
    card = Scorecard()
    try:
        check(PodsExpectation(card, subject, cluster, cluster))
    except Unmet:
        return card.findings[-1].found
    assert card.findings
    return ""


def requiring(*terms, **spec):
    terms = (parse_selector(one) if isinstance(one, str) else one for one in terms)
    return pod(affinity=node_affinity(*terms), **spec)


@pytest.mark.parametrize(
    ("rule", "answer", "says"),
    [
        ("disk=ssd", pod(nodeSelector={"disk": "ssd"}), ""),
        ("disk=ssd", pod(nodeSelector={"disk": "ssd"} | LINUX), ""),
        ("disk=ssd", requiring(f"disk,disk=ssd,disk!=hdd,!{CONTROL_PLANE_KEY}"), ""),
        ("disk=ssd", requiring("disk=ssd,rack", "disk=ssd,!rack"), ""),
        ("disk=ssd", requiring(f"disk=ssd,{HOSTNAME}!=controlplane"), ""),
        ("n>7,n<12", requiring("n in (8,9,10,11)"), ""),
        ("n>7,n<12", requiring("n>6,n<13,n notin (7,12)"), ""),
        ("n>7,n<12", requiring("n in (8,11)"), "it would not fit a worker with n=9"),
        ("n=7", requiring("n>6"), "it would also fit a worker with n=8"),
        ("fastdisk=yes", requiring("fastdisk"), "it would also fit a worker with fastdisk=no"),
        ("disk=ssd", requiring("disk!=hdd"), "it would also fit a worker with no label disk"),
        ("disk!=slow", requiring("!disk"), "it would not fit a worker with disk=other"),
        ("", requiring(named("node01")), "it would not fit node02"),
        ("", requiring(*map(named, WORKERS)), "it would not fit a new worker called node04"),
        ("", requiring(f"{HOSTNAME}!=node09"), "it would not fit a new worker called node09"),
        ("", pod(requests={"cpu": "3"}), "it would not fit node01"),
        (
            "disk=ssd",
            requiring("disk=ssd", tolerations=EVERYTHING),
            "it would also fit controlplane with disk=ssd",
        ),
        ("disk=ssd", requiring(f"disk=ssd,!{CONTROL_PLANE_KEY}", tolerations=EVERYTHING), ""),
    ],
)
def test_fits_exactly(rule, answer, says):
    assert found(answer, lambda subject: subject.fits_exactly(rule)) == says


@pytest.mark.parametrize("machine", ["amd64", "arm64"])
@pytest.mark.parametrize(
    ("rule", "answer", "says"),
    [
        ("", pod(nodeSelector={ARCH: "amd64"}), f"{ARCH}=arm64"),
        ("", pod(nodeSelector={ARCH: "arm64"}), f"{ARCH}=amd64"),
        ("", requiring(f"beta.{ARCH}=amd64"), f"beta.{ARCH}=arm64"),
        ("", requiring(f"{ARCH} in (amd64,arm64)"), f"{ARCH}=ppc64le"),
        ("", requiring(f"{ARCH} in (amd64,arm64,ppc64le,s390x)"), f"{ARCH}=other"),
        ("", requiring(f"{ARCH}!=riscv64"), f"{ARCH}=riscv64"),
        ("", requiring(ARCH), ""),
        ("", requiring(f"{ARCH}=amd64", f"beta.{ARCH}!=amd64"), ""),
        (f"{ARCH}=arm64", requiring(f"beta.{ARCH}=arm64"), ""),
    ],
)
def test_imagined_workers_vary_in_architecture_on_any_machine(machine, rule, answer, says):
    labels = LINUX | {ARCH: machine, f"beta.{ARCH}": machine}
    cluster = world(*(node(name, labels=labels) for name in WORKERS))
    expected = f"it would not fit a worker with {says}" if says else ""
    assert found(answer, lambda subject: subject.fits_exactly(rule), cluster) == expected


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (requiring("disk=ssd", *(f"disk=ssd,k{n}" for n in range(13))), "over 4096 cases"),
        (
            requiring([expression("disk", "In", "ssd", *map(str, range(50_000)))]),
            "over 10000 characters",
        ),
        (requiring("disk=ssd", *[{}] * 50_000), "over 10000 characters"),
    ],
)
def test_an_answer_past_the_bound_is_told_so(answer, says):
    assert says in found(answer, lambda subject: subject.fits_exactly("disk=ssd"))


def test_the_search_finds_whatever_trying_every_node_finds():
    values = {"a": [None, "x", "y", "z", ""], "n": [None, "x", *map(str, range(9))]}
    universe = [
        {key: value for key, value in zip(values, chosen, strict=True) if value is not None}
        for chosen in product(*values.values())
    ]
    texts = [
        "a",
        "!a",
        "a=x",
        "a!=y",
        "a in (x,y)",
        "a=",
        "n",
        "n>2",
        "n<6",
        "n=4",
        "n notin (3,5)",
    ]
    dice, agreements = Dice("complete"), 0
    for _ in range(400):
        rules, terms = (
            dice.some(lambda: parse_selector(",".join(dice.sample(texts, 2))), 2) for _ in "12"
        )
        # A respelling: a further term that adds nothing.
        terms = [*rules, rules[0] + terms[0]] if dice.chance(0.3) else terms
        answer = requiring(*terms)
        is_same = all(
            node_is_selected(answer, node(labels=labels)) == any(all_hold(r, labels) for r in rules)
            for labels in universe
        )
        assert (wrong_fit(answer, CLUSTER, rules) is None) == is_same, (rules, terms)
        agreements += is_same
    assert 100 < agreements < 300


def wishing(**weights):
    wishes = [
        {"weight": weight, "preference": {"matchExpressions": parse_selector(selector)}}
        for selector, weight in weights.items()
    ]
    return pod(affinity={"nodeAffinity": {PREFERRED: wishes}})


@pytest.mark.parametrize(
    ("weights", "says"),
    [
        ({"disk=ssd": 1}, ""),
        ({"disk=ssd": 50, "rack": 49}, ""),
        ({"disk=ssd": 50, "rack": 50}, "with rack=other and no label disk earns 50"),
        ({"disk": 50}, "a worker with disk=other earns 50"),
        ({"disk!=hdd": 50}, "a worker with no label disk earns 50"),
        ({}, "a worker with disk=ssd earns a weight of 0"),
    ],
)
def test_ranks(weights, says):
    said = found(wishing(**weights), lambda subject: subject.ranks("disk=ssd", above="disk!=ssd"))
    assert says in said
    assert bool(says) == bool(said)


def test_all_else_equal_other_wishes_do_not_matter():
    answer = wishing(**{"disk=ssd": 5, "rack": 50, "rack,disk=ssd": 2})
    subject = PodsExpectation(Scorecard(), answer, CLUSTER, CLUSTER)
    subject.ranks("disk=ssd", above="disk!=ssd", all_else_equal=True)
    assert subject.gains("disk=ssd", over="disk!=ssd") == [5, 7]
    said = found(
        wishing(disk=5), lambda s: s.ranks("disk=ssd", above="disk!=ssd", all_else_equal=True)
    )
    assert said.endswith("a worker with disk=other earns 5")


SPRAY = {"key": "spray", "value": "mortein"}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}


@pytest.mark.parametrize(
    ("tolerations", "key", "says"),
    [
        ([SPRAY, SPRAY | {"effect": "NoSchedule"}, NOT_READY | {"tolerationSeconds": 300}], "", ""),
        ([SPRAY, NOT_READY], "", "node.kubernetes.io/not-ready=yes:NoExecute"),
        ([SPRAY, SPRAY | {"value": "fog"}], "", "spray=fog:NoSchedule"),
        ([{"key": "spray"}], "", "spray:NoSchedule"),
        ([{"key": "spray", "operator": "Exists"}], "spray", "spray=other:NoSchedule"),
        ([{"operator": "Exists", "effect": "NoExecute"}], "", "stranger=yes:NoExecute"),
        ([{"operator": "Exists", "effect": "NoExecute"}], "spray", "spray=other:NoExecute"),
        ([{"key": "net", "value": "fine"}], "", "net=fine:NoSchedule"),
        ([{"key": "net", "value": "fine"}], "spray", ""),
    ],
)
def test_tolerates_only(tolerations, key, says):
    said = found(pod(tolerations=tolerations), lambda s: s.tolerates_only("spray=mortein", key=key))
    assert said.removeprefix("it would tolerate ") == says


@pytest.mark.parametrize(
    ("tolerations", "pattern", "says"),
    [
        (EVERYTHING, "*", ""),
        ([{"key": "stranger", "operator": "Exists"}], "*", "stranger1=yes:NoSchedule"),
        ([SPRAY], "spray", "spray=other:NoSchedule"),
        ([SPRAY | {"effect": "NoSchedule"}], "spray=mortein", "spray=mortein:NoExecute"),
        ([SPRAY | {"effect": "NoSchedule"}], "spray=mortein:NoSchedule", ""),
    ],
)
def test_tolerates(tolerations, pattern, says):
    said = found(pod(tolerations=tolerations), lambda subject: subject.tolerates(pattern))
    assert said.removeprefix("it would not tolerate ") == says


ANY_APP = {"labelSelector": {"matchExpressions": [expression("app", "Exists")]}}
NO_SHOP = replace(CLUSTER, pods=[])
ATTRACTION = {"podAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term()}]}}
CHECKS = {
    "apart": lambda subject: subject.keeps_apart(by=HOSTNAME),
    "soft": lambda subject: subject.prefers_apart(by=HOSTNAME),
    "even": lambda subject: subject.spreads(by=ZONE, up_to=4),
    "grows": lambda subject: subject.scales_to(4),
}


@pytest.mark.parametrize(
    ("check", "spec", "says"),
    [
        ("apart", {"affinity": apart(term(namespaces=["default"]))}, ""),
        ("apart", {"affinity": apart(term(namespaceSelector={}))}, ""),
        ("apart", {"affinity": apart(term(namespaces=["web"]))}, "another could run there too"),
        ("apart", {"affinity": apart(term(key=ZONE))}, "another could not run on node02"),
        ("apart", {"affinity": apart(term() | ANY_APP)}, "another app's pod with app=other"),
        (
            "apart",
            {"affinity": apart(term(matchLabelKeys=["pod-template-hash"]))},
            "from before a rollout",
        ),
        (
            "apart",
            {"affinity": apart(term(), term(key="topology.kubernetes.io/region"))},
            "if the workers had the label",
        ),
        ("soft", {"affinity": softly_apart(HOSTNAME)}, ""),
        ("soft", {"affinity": softly_apart(ZONE)}, "favour node01 as much as node02"),
        ("soft", {"affinity": softly_apart(HOSTNAME) | ATTRACTION}, "node01 more than node02"),
        ("even", {"topologySpreadConstraints": spread(key=ZONE)}, ""),
        ("even", {"topologySpreadConstraints": spread(key=ZONE, maxSkew=2)}, "2 in e, 0 in w"),
        ("even", {"topologySpreadConstraints": spread(key=ZONE, **ANY_APP)}, "held two pods"),
        ("grows", {"affinity": softly_apart(HOSTNAME)}, ""),
        ("grows", {"affinity": apart(term())}, "replica 4 would find no node"),
    ],
)
def test_rules_between_replicas(check, spec, says):
    said = found(web(**spec), CHECKS[check], NO_SHOP)
    assert says in said
    assert bool(says) == bool(said)


def test_a_paused_deployment_keeps_no_rule():
    paused = web(affinity=apart(term()))
    paused["spec"]["paused"] = True
    assert found(paused, CHECKS["apart"]) == "its rollout is paused"


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (pod(affinity=near(term({"app": "shop"}))), ""),
        (pod(nodeSelector={HOSTNAME: "node02"}), "with the pod shop on node01, it would not fit"),
        (pod(affinity=near(term({"app": "shop"}, ZONE))), "it would also fit node02"),
        (pod(affinity=near(term() | ANY_APP)), "any pod that has app=other would let it onto"),
    ],
)
def test_stays_with(answer, says):
    said = found(answer, lambda subject: subject.stays_with("shop", by=HOSTNAME))
    assert says in said
    assert bool(says) == bool(said)


@pytest.mark.parametrize(
    ("selector", "says"),
    [
        ("app=web", ""),
        ("app", "it selects the pod shop too"),
        ("app!=shop", "it would select any pod that has no label app"),
        ("pod-template-hash=abc", "its selector does not match the labels of their template"),
    ],
)
def test_selected_by(selector, says):
    selector = {"matchExpressions": parse_selector(selector)}
    assert found(web(), lambda subject: subject.selected_by(selector, of="It")) == says


@pytest.mark.parametrize(
    ("other", "differs"),
    [("app in (web)", False), ("app", True), ("app!=shop", True), ("app=web,!canary", True)],
)
def test_selector_cases_tell_selectors_apart_by_their_meaning(other, differs):
    both = {"matchLabels": {"app": "web"}}, {"matchExpressions": parse_selector(other)}
    verdicts = [{selects(one, labels) for one in both} for labels in selector_cases(*both)]
    assert ({True, False} in verdicts) == differs


@pytest.mark.parametrize("name", RULES)
def test_a_right_answer_has_no_counterexample_and_most_near_ones_do(name):
    rule, dice = RULES[name], Dice(name)
    assert rule.search(rule.right, NO_SHOP) is None
    assert sum(bool(rule.search(near_answer(rule, dice), NO_SHOP)) for _ in range(30)) >= 15


@pytest.mark.parametrize("text", ["disk ssd", "disk in ssd", "n>many", "a,,b"])
def test_a_slip_in_a_rule_is_named(text):
    with pytest.raises(ValueError, match="is not a label selector"):
        parse_selector(text)


@pytest.mark.parametrize(("image", "is_the_networks_fault"), [("nginx", True), ("ngnix", False)])
def test_an_image_that_cannot_be_pulled(image, is_the_networks_fault):
    stuck = placed("node01", "bee", phase="Pending", containers=[{"name": "a", "image": image}])
    stuck["status"]["containerStatuses"] = [{"state": {"waiting": {"reason": "ErrImagePull"}}}]
    if is_the_networks_fault:
        with pytest.raises(ClusterError, match="network"):
            found(stuck, lambda subject: subject.running())
    else:
        assert found(stuck, lambda subject: subject.running()) == "it is ErrImagePull on node01"

"""Rules, each with a right answer, and seeded answers that are a few mistakes away from it."""

from collections.abc import Callable
from dataclasses import dataclass

from schedlab import WORKERS
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab_grader.authoring.mutants.objects import altered_manifests
from schedlab_grader.exercises.counterexamples import layouts, neighbours, nodes
from schedlab_grader.exercises.counterexamples.labels import parse_selector
from tests.explain.builders import (
    PREFERRED,
    apart,
    near,
    node_affinity,
    placed,
    pod,
    spread,
    term,
    workload,
)

SHOP = placed("node02", "shop", labels={"app": "shop"})


@dataclass(frozen=True)
class Rule:
    right: dict
    # Takes an answer and a cluster.
    search: Callable


def fits(selector):
    rule = parse_selector(selector)
    return Rule(
        pod(affinity=node_affinity(rule)),
        lambda answer, cluster: nodes.wrong_fit(answer, cluster, [rule]),
    )


def prefers(better, worse):
    better, worse = parse_selector(better), parse_selector(worse)
    wishes = [{"weight": 50, "preference": {"matchExpressions": better}}]
    return Rule(
        pod(affinity={"nodeAffinity": {PREFERRED: wishes}}),
        lambda answer, cluster: nodes.wrong_rank(answer, cluster, better, worse),
    )


def web(**spec):
    deployment = workload("Deployment", "web", **spec)
    deployment["spec"]["strategy"] = {"type": "RollingUpdate"}
    return deployment


def softly_apart(key):
    return {"podAntiAffinity": {PREFERRED: [{"weight": 10, "podAffinityTerm": term(key=key)}]}}


RULES = {
    "either disk": fits("disk in (ssd,nvme)"),
    "has and has not": fits("camera,!retiring"),
    "a range": fits("generation>7,generation<12"),
    "neither": fits("disk!=slow,stage!=trial"),
    "prefers": prefers("disk=ssd", "disk!=ssd"),
    "one a node": Rule(
        web(affinity=apart(term())), lambda a, c: neighbours.not_apart(a, c, HOSTNAME)
    ),
    "one a zone": Rule(
        web(affinity=apart(term(key=ZONE))), lambda a, c: neighbours.not_apart(a, c, ZONE)
    ),
    "apart if possible": Rule(
        web(affinity=softly_apart(HOSTNAME)),
        lambda a, c: neighbours.not_preferring_apart(a, c, HOSTNAME),
    ),
    "beside": Rule(
        pod(affinity=near(term({"app": "shop"}))),
        lambda a, c: neighbours.not_beside(a, c, SHOP, HOSTNAME),
    ),
    "even": Rule(
        web(topologySpreadConstraints=spread(key=ZONE)), lambda a, c: layouts.uneven(a, c, ZONE, 4)
    ),
}


def near_answer(rule, dice):
    answer = rule.right
    for _ in range(dice.randint(1, 3)):
        answer = dice.choice([altered for _, altered in altered_manifests(answer, WORKERS)])
    return answer

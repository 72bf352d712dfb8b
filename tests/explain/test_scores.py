"""Scores, from the real scheduler's log."""

import pytest

from schedlab import WORKERS
from schedlab.explain.scores import read_scores, why_chosen
from schedlab.polling import poll
from schedlab.rules.layout import HOSTNAME
from tests.explain.builders import PREFERRED, expression, placed, pod


def preferring(**weights):
    terms = [
        {"weight": weight, "preference": {"matchExpressions": [expression(HOSTNAME, "In", node)]}}
        for node, weight in weights.items()
    ]
    return pod(affinity={"nodeAffinity": {PREFERRED: terms}})


def explained(cluster, manifest):
    cluster.apply(manifest)
    cluster.wait("p")
    return cluster.explain("p")


@pytest.mark.contract
def test_scores_are_weighted_and_name_the_winner(cluster):
    cluster.taint("node03", "old:PreferNoSchedule")
    story = explained(cluster, preferring(node02=80, node01=20))
    assert story.node == "node02"
    assert [story.scores[node]["NodeAffinity"] for node in WORKERS] == [50, 200, 0]
    assert [story.scores[node]["TaintToleration"] for node in WORKERS] == [300, 300, 0]
    assert "node02 beat node01 by" in story.headline
    assert "biggest lead was in NodeAffinity" in story.headline
    assert "node02 ✓" in str(story)


def test_a_tie(cluster):
    story = explained(cluster, pod())
    assert "It was a tie: node01, node02 and node03 scored" in story.headline


@pytest.mark.contract
@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"nodeSelector": {HOSTNAME: "node02"}}, "That was the only choice"),
        ({"nodeName": "node02"}, "the scheduler never saw it"),
    ],
)
def test_a_new_pod_does_not_inherit_the_scores_of_its_name(cluster, spec, words):
    assert explained(cluster, preferring(node02=1)).scores
    story = explained(cluster, pod(**spec))
    assert (story.node, story.scores) == ("node02", {})
    assert words in story.headline


def test_a_pod_bound_by_hand_has_no_scores(cluster):
    assert explained(cluster, preferring(node02=1)).scores
    cluster.taint(WORKERS, "spray:NoSchedule")
    cluster.apply(pod())
    cluster.wait("p", "Pending")
    binding = {"metadata": {"name": "p"}, "target": {"kind": "Node", "name": "node02"}}
    cluster.connection.api.post("/api/v1/namespaces/default/pods/p/binding", binding)
    cluster.wait("p")
    assert cluster.explain("p").headline.endswith("had refused it. A Binding put it there.")
    assert "never checks a Binding" in cluster.explain("p").notes[0]


def test_recent_scores_outlast_the_trimming_of_a_long_log(cluster, shared_home):
    log = shared_home.log("kube-scheduler")

    def grow_to(mib):
        with log.open("ab") as file:
            file.write(b"filler\n" * ((mib * 2**20 - log.stat().st_size) // 7))

    grow_to(19)
    scores = explained(cluster, preferring(node02=1)).scores
    grow_to(21)
    assert poll(lambda: log.stat().st_size < 19 * 2**20, 60)
    assert cluster.explain("p").scores == scores != {}
    assert explained(cluster, preferring(node03=1)).scores["node03"]["NodeAffinity"] == 200


def test_a_log_that_no_longer_reaches_back():
    assert read_scores(placed("a"), "") is None


def test_a_tie_below_the_winner_is_no_tie():
    scores = {"a": {"ImageLocality": 3}, "b": {"ImageLocality": 2}, "c": {"ImageLocality": 2}}
    assert why_chosen("a", scores).startswith("a beat b by 1 point.")

"""Explanations and feedback stay short on a large cluster, and lose no node."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schedlab.explain import Explanation, Reason, Verdict, grouped, reason_lines, verdicts
from schedlab.explain.scores import score_columns
from schedlab.explain.stories import explain_file
from schedlab.explain.verdict import closest_nodes
from schedlab.rules.layout import CONTROL_PLANE_KEY, HOSTNAME
from schedlab.ui.explanation import explanation_html
from schedlab.wording import listed_nodes, node_ranges
from schedlab_grader.exercises.expect.nodes import NodesExpectation
from schedlab_grader.exercises.expect.pods import PodsExpectation
from schedlab_grader.exercises.scoring import Scorecard, Unmet
from tests.explain.builders import node, placed, pod, workload, world

CONTROL_PLANE = node("controlplane", taints=[f"{CONTROL_PLANE_KEY}:NoSchedule"])


def named(*numbers):
    return [f"node{number:02}" for number in numbers]


def busy_cluster(workers):
    """Each worker has 1m more CPU left than the one before it, and the first has a taint."""
    names = named(*range(1, workers + 1))
    nodes = [
        node(name, taints=["gpu=yes:NoSchedule"] if name == "node01" else []) for name in names
    ]
    pods = [placed(on, on, requests={"cpu": f"{1999 - n}m"}) for n, on in enumerate(names)]
    return world(CONTROL_PLANE, *nodes, *pods)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ([1], "node01"),
        ([2, 1, 3], "node02, node01 and node03"),
        (range(1, 31), "node01–node30"),
        ([101, 100, 99, 11, 10], "node10, node11 and node99–node101"),
        ([*range(1, 21, 2), *range(30, 40)], ", ".join(named(*range(1, 21, 2))) + " and 10 more"),
    ],
)
def test_lists_of_nodes(numbers, text):
    assert listed_nodes(named(*numbers)) == text


def test_a_range_does_not_join_other_kinds_of_name():
    assert listed_nodes(["a1", "b2", "c3", "d", "e", "f"], "") == "a1, b2, c3, d, e, f"


@given(st.sets(st.integers(1, 200)))
def test_ranges_stand_for_exactly_their_nodes(numbers):
    spelt_out = []
    for text, count in node_ranges(named(*numbers)).items():
        ends = [int(number) for number in re.findall(r"\d+", text)]
        assert ends[-1] - ends[0] + 1 == count
        spelt_out += range(ends[0], ends[-1] + 1)
    assert spelt_out == sorted(numbers)


@pytest.mark.parametrize("workers", [30, 200])
def test_the_closest_node_leads_and_each_kind_of_reason_shows(workers):
    story = explain_file([pod(requests={"cpu": "1"})], busy_cluster(workers), "default")
    groups = grouped(story.verdicts)
    assert groups[0][0] == named(workers)
    assert sorted(name for names, _ in groups for name in names) == sorted(story.verdicts)
    assert len(story.to_json()["nodes"]) == workers + 1
    for view in (repr(story), explanation_html(story)):
        assert "gpu=yes" in view
        assert f"node02–node{workers - 3}" in view
        assert f"are ruled out too, by NodeResourcesFit ({workers - 4})." in view
    assert len(repr(story).splitlines()) < 35


def test_a_pods_own_node_is_never_left_out():
    judged = verdicts(pod(requests={"cpu": "1"}), busy_cluster(30))
    assert not any(line.startswith("node15 ") for line in reason_lines(judged))
    assert any(line.startswith("node15 ") for line in reason_lines(judged, own_node="node15"))


def test_nodes_that_read_alike_stay_together_however_much_they_miss_by():
    judged = verdicts(pod(requests={"cpu": "3"}), busy_cluster(30))
    assert grouped(judged)[0][0] == named(*range(2, 31))


def test_scores_show_the_chosen_node_the_next_best_and_the_worst():
    scores = {name: {"NodeAffinity": 100 - n // 3} for n, name in enumerate(named(*range(1, 31)))}
    columns, left_out = score_columns(scores, "node02")
    assert [column.nodes for column in columns] == [
        named(*numbers) for numbers in ([2], [1, 3], [4, 5, 6], [7, 8, 9], [28, 29, 30])
    ]
    assert left_out == "Not shown: 18 nodes that scored 92 to 97."
    story = Explanation(headline="", node="node02", scores=scores)
    assert "node04 +2 means node04, node05 and node06." in repr(story)
    assert max(map(len, repr(story).splitlines())) <= 80
    assert explanation_html(story).count("chosen") == 1
    assert left_out in explanation_html(story)
    assert story.to_json()["scores"] == scores


def mistake(expectation):
    card = Scorecard()
    with pytest.raises(Unmet):
        expectation(card)
    return card.findings[-1].sentence


def test_a_check_counts_pods_on_many_nodes_by_state():
    names, web = named(*range(1, 31)), workload("Deployment", "web", replicas=31)
    web["metadata"]["uid"] = "web"
    pods = [*(placed(name, name) for name in names), pod("late")]
    for one in pods:
        one["metadata"]["ownerReferences"] = [{"uid": "web", "controller": True}]
        one["status"] = one.get("status", {}) | {
            "conditions": [{"type": "Ready", "status": "True"}]
        }
    cluster = world(*map(node, names), *pods)
    assert mistake(lambda card: PodsExpectation(card, web, cluster, cluster).running(on=names)) == (
        "Every pod of web should be Running on node01–node30, "
        "but 1 is Pending and 30 are Running on node01–node30."
    )


def test_a_check_spells_out_a_few_faults_and_names_the_other_nodes():
    names, cluster = named(*range(1, 31)), busy_cluster(30)
    sentence = mistake(
        lambda card: NodesExpectation(card, names, cluster, cluster).labelled(f"{HOSTNAME}=x")
    )
    assert sentence.startswith("node01–node30 should have the label")
    assert sentence.endswith("=node04; and there is more to fix on node05–node30.")


def test_nodes_are_ranked_by_their_reasons_data_and_not_by_the_wording():
    def verdict(message, **data):
        return Verdict([Reason("TaintToleration", message, **data)])

    found = {
        "a": verdict("Is reserved.", key=CONTROL_PLANE_KEY, suggestion="x"),
        "b": verdict(f"Has {CONTROL_PLANE_KEY}. Did you mean x?"),
        "c": verdict("Is misspelt.", suggestion="x"),
    }
    assert closest_nodes(found, 2) == ["c", "b"]

"""The board's choice of nodes and its timeline, as the cluster grows and shrinks."""

import pytest

from schedlab.errors import InputError
from schedlab.ui.board.controls import Controls
from schedlab.ui.board.feed import Timeline
from schedlab.ui.board.node_choice import parse_nodes
from tests.explain.builders import node, world


def names(workers):
    return ["controlplane", *(f"node{number:02}" for number in range(1, workers + 1))]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("", []),
        ("node100,node99  controlplane", ["controlplane", "node99", "node100"]),
        ("node99-node101", ["node99", "node100", "node101"]),
        ("node03 – node01, node02", ["node01", "node02", "node03"]),
        ("workers", names(200)[1:]),
    ],
)
def test_typed_nodes(text, chosen):
    assert parse_nodes(text, names(200)) == chosen


def test_a_range_of_a_pools_nodes():
    known = ["big-01", *(f"small-{number:02}" for number in range(1, 6))]
    assert parse_nodes("big-01, small-02–small-04", known) == [known[0], *known[2:5]]


@pytest.mark.parametrize("text", ["node31", "node01-node31", "node01-", "-", "wrokers"])
def test_a_mistyped_node_gets_the_choices(text):
    with pytest.raises(InputError, match="choose from controlplane and node01–node30"):
        parse_nodes(text, names(30))


def test_the_choice_follows_a_resize():
    previews = []
    controls = Controls(lambda: previews.append(controls.form.step().shell), on_submit=print)

    def shown_at(workers):
        controls.follow(world(*map(node, names(workers))))
        return [one.description for one in controls.choice.fields if one.layout.display != "none"]

    assert shown_at(3) == names(3)
    controls.choice.toggle("node03")
    assert shown_at(30) == ["Nodes"]
    for name in ("node01", "node20"):
        controls.choice.toggle(name)
    assert "nodes node03 node20 team" in previews[-1]
    assert shown_at(4) == names(4)
    assert "nodes node03 team" in previews[-1]
    assert shown_at(1) == names(1)
    assert "nodes node01 team" in previews[-1]


@pytest.mark.parametrize(
    ("workers", "subjects"), [(3, ["node03", "node02", "node01"]), (200, ["node01–node200"])]
)
def test_one_change_to_many_nodes_is_one_line(workers, subjects):
    def nodes(**fields):
        made = [node(name, **fields) for name in names(workers)[1:]]
        for version, one in enumerate(made):
            one["metadata"] |= {"uid": one["metadata"]["name"], "resourceVersion": str(version)}
        return made

    timeline = Timeline(nodes())
    for cordoned in nodes(cordoned=True):
        timeline.note("MODIFIED", cordoned)
    assert [entry.subject for entry in timeline.entries([])] == subjects

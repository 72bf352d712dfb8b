import re
from html.parser import HTMLParser

import nh3

from schedlab.rules.layout import GPU, ZONE
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.picture import cards_of, picture_html, split_crowds

NO_EXECUTE = {"key": "repair", "effect": "NoExecute"}


def node(name, *, ready=True, labels=None, gpus=0, **spec):
    conditions = [{"type": "Ready", "status": "True" if ready else "Unknown"}]
    status = {"conditions": conditions, "allocatable": {GPU: str(gpus)}}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}


def pod(name, on="", *, namespace="default", status=None, owner=None, **spec):
    metadata = {"name": name, "namespace": namespace, "uid": name}
    if owner:
        metadata["ownerReferences"] = [{"name": f"{owner}-abc", "controller": True}]
        metadata["labels"] = {"pod-template-hash": "abc"}
    status = status or {"phase": "Running" if on else "Pending"}
    return {"metadata": metadata, "spec": {"nodeName": on} | spec, "status": status}


def lines(nodes, pods=()):
    """Each card as it reads in an untrusted notebook, which keeps no style sheet."""
    html = nh3.clean(picture_html(Snapshot(nodes=nodes, pods=list(pods))))
    cards = (" ".join(re.sub("<[^>]*>", "", card).split()) for card in html.split("<div>"))
    return [card for card in cards if card]


def test_without_its_style_each_card_reads_as_a_line():
    spray = {"key": "spray", "value": "mortein", "effect": "NoSchedule"}
    labels = {ZONE: "north", "disk": "ssd", "kubernetes.io/os": "linux"}
    nodes = [
        node("node01", taints=[spray], labels=labels, gpus=2),
        node("node02", ready=False, unschedulable=True),
    ]
    trainer = pod("bee", "node01", containers=[{"resources": {"limits": {GPU: "1"}}}])
    assert lines(nodes, [trainer, pod("mosquito")]) == [
        "node01 · taint spray=mortein:NoSchedule · zone north · GPUs 1 of 2 used "
        "· label disk=ssd — ● bee Running",
        "node02 ✗ NotReady cordoned — no pods",
        "Pending — ○ mosquito Pending",
    ]


def test_system_pods_are_left_out_and_other_namespaces_are_named():
    pods = [pod("proxy", "node01", namespace="kube-system"), pod("bee", "node01", namespace="hive")]
    assert lines([node("node01")], pods) == ["node01 — ● hive/bee Running"]


def test_a_pod_on_a_node_that_does_not_exist_is_in_the_tray():
    lost = pod("lost", "node09", status={"phase": "Pending"})
    assert lines([node("node01")], [lost])[-1] == "Pending — ○ lost Pending"


def test_the_cap_keeps_the_unusual_pod():
    pods = [pod(f"web-abc-{n:03}", "node01", owner="web") for n in range(100)]
    pods.append(pod("zebra", "node01", status={"phase": "Failed", "reason": "OutOfcpu"}))
    [line] = lines([node("node01")], pods)
    assert line.startswith("node01 — ✗ zebra OutOfcpu ● web…000 Running")
    assert line.endswith("+93 more")


def test_a_timed_toleration_shows_how_long_the_pod_may_stay():
    moth = pod("moth", "node01", tolerations=[NO_EXECUTE | {"tolerationSeconds": 45}])
    assert lines([node("node01", taints=[NO_EXECUTE])], [moth])[0].endswith("may stay 45 s")


def test_a_crowd_does_not_swallow_a_pod_that_stands_alone():
    pods = [pod(f"web-abc-{n}", owner="web") for n in range(30)] + [pod("mosquito")]
    named, crowds = split_crowds(cards_of(Snapshot(pods=pods)).pending)
    assert [chip.name for chip in named] == ["mosquito"]
    assert {family: len(chips) for family, chips in crowds.items()} == {"web": 30}


def test_text_stays_text():
    markup = '"><img src=x>'
    nodes = [
        node(
            markup,
            labels={markup: markup, ZONE: markup},
            taints=[{"key": markup, "value": markup, "effect": markup}],
        )
    ]
    odd = pod(markup, markup, namespace=markup, status={"phase": "Failed", "reason": markup})
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(picture_html(Snapshot(nodes=nodes, pods=[odd])))
    assert tags == {"div", "style", "span", "b", "i", "small", "wbr"}


def workers(count):
    return [node(f"node{number:02}") for number in range(1, count + 1)]


def test_cards_are_in_the_order_of_their_numbers():
    cards = cards_of(Snapshot(nodes=[node("node100"), node("node99"), node("node11")]))
    assert [card.name for card in cards.nodes] == ["node11", "node99", "node100"]


def test_among_many_nodes_the_empty_ones_share_a_card_and_replicas_are_counted():
    nodes = [*workers(29), node("node30", unschedulable=True)]
    pods = [pod("bee", "node02"), *(pod(f"web-abc-{n}", "node02", owner="web") for n in range(20))]
    assert lines(nodes, pods) == [
        "node01, node03–node29 — no pods",
        "node02 — ● bee Running ● web × 20 Running",
        "node30 cordoned — no pods",
    ]


def test_among_very_many_nodes_the_busy_ones_share_a_card_too():
    pods = [pod(f"web-abc-{n}", f"node{n:02}", owner="web") for n in range(1, 200)]
    pods.append(pod("web-abc-0", "node07", owner="web", status={"phase": "Failed"}))
    assert lines(workers(200), pods) == ["node01–node200 — ✗ web × 1 Failed ● web × 199 Running"]


def test_a_volume_is_drawn_on_each_node_that_reaches_it():
    def volume(name, phase, zone=None, **spec):
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        if zone:
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        spec["capacity"] = {"storage": "5Gi"}
        return {"metadata": {"name": name}, "spec": spec, "status": {"phase": phase}}

    zones = {"node01": "east", "node02": "east", "node03": "west"}
    nodes = [node(name, labels={ZONE: zone}) for name, zone in zones.items()]
    volumes = [
        volume("used", "Bound", "east", claimRef={"name": "db"}),
        volume("old", "Released", "west", claimRef={"name": "db"}),
        volume("spare", "Available", "west"),
        volume("everywhere", "Available"),
    ]
    cards = cards_of(Snapshot(nodes=nodes, persistentvolumes=volumes)).nodes
    assert [[(tag.name, tag.use) for tag in card.volumes] for card in cards] == [
        [("used", "claim db")],
        [("used", "claim db")],
        [("old", "Released"), ("spare", "free")],
    ]


def test_a_cloud_nodes_card_sums_up_its_many_labels_and_apps():
    labels = {f"cloud.example.com/l{number}": "x" for number in range(9)} | {"pool": "gpu"}
    nodes = [node(f"n{number}", labels=labels) for number in range(9)]
    pods = [pod(f"app{number}-abc-x", "n0", owner=f"app{number}") for number in range(7)]
    first = lines(nodes, pods)[0]
    assert "pool=gpu +9 labels" in first
    assert "pods × 7" in first

import re
from html.parser import HTMLParser

import nh3

from schedlab.rules.layout import GPU, ZONE
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.picture import cards_of, picture_html, split_crowds
from schedlab_grader.sandbox.cleaning import inert_html
from tests.explain.devices import CARDS, LINKS, resource_slice

NO_EXECUTE = {"key": "repair", "effect": "NoExecute"}


def node(name, *, ready=True, labels=None, gpus=0, cpu=4, **spec):
    conditions = [{"type": "Ready", "status": "True" if ready else "Unknown"}]
    room = {GPU: str(gpus), "cpu": str(cpu), "memory": "16Gi"}
    status = {"conditions": conditions, "allocatable": room}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}


def pod(name, on="", *, namespace="default", status=None, owner=None, **spec):
    metadata = {"name": name, "namespace": namespace, "uid": name}
    if owner:
        metadata["ownerReferences"] = [{"name": f"{owner}-abc", "controller": True}]
        metadata["labels"] = {"pod-template-hash": "abc"}
    status = status or {"phase": "Running" if on else "Pending"}
    return {"metadata": metadata, "spec": {"nodeName": on} | spec, "status": status}


def lines(nodes, pods=(), **others):
    """Each card as it reads in an untrusted notebook, which keeps no style sheet."""
    html = nh3.clean(picture_html(Snapshot(nodes=nodes, pods=list(pods), **others)))
    cards = (" ".join(re.sub("<[^>]*>", "", card).split()) for card in html.split("<div>"))
    return [card for card in cards if card]


def asking(name, on="", fields=None, **requests):
    containers = [{"name": "main", "resources": {"requests": requests}}]
    return pod(name, on, containers=containers, **fields or {})


def holding(name, pods, pool, *devices, driver=CARDS, namespace="default"):
    results = [{"driver": driver, "pool": pool, "device": device} for device in devices]
    status = {
        "allocation": {"devices": {"results": results}},
        "reservedFor": [{"name": user} for user in pods],
    }
    return {"metadata": {"name": name, "namespace": namespace}, "status": status}


def test_without_its_style_each_card_reads_as_a_line():
    spray = {"key": "spray", "value": "mortein", "effect": "NoSchedule"}
    labels = {ZONE: "north", "disk": "ssd", "kubernetes.io/os": "linux"}
    nodes = [
        node("node01", taints=[spray], labels=labels, gpus=2),
        node("node02", ready=False, unschedulable=True),
    ]
    trainer = pod("bee", "node01", containers=[{"resources": {"limits": {GPU: "1"}}}])
    assert lines(nodes, [trainer, pod("mosquito")]) == [
        "node01 · taint spray=mortein:NoSchedule · zone north · label disk=ssd "
        "· GPUs 1 of 2 used — ● bee Running",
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
    device = {"name": markup, "attributes": {markup: {"string": markup}}}
    devices = {
        "resourceslices": [resource_slice(markup, [device], driver=markup)],
        "resourceclaims": [holding(markup, [markup], markup, markup, driver=markup)],
    }
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(picture_html(Snapshot(nodes=nodes, pods=[odd], **devices)))
    assert tags == {"div", "style", "span", "b", "i", "small", "wbr", "details", "summary"}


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
    assert [[(name, use) for name, _, use in card.volumes] for card in cards] == [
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


def test_a_resource_is_drawn_once_a_student_requests_it():
    proxy = asking("proxy", "node01", {"namespace": "kube-system"}, cpu="100m", memory="50Mi")
    done = asking("done", "node01", {"status": {"phase": "Succeeded"}}, cpu="2", memory="1Gi")
    assert lines(workers(1), [proxy, done]) == ["node01 — ✓ done Succeeded"]
    pods = [proxy, done, asking("bee", "node01", cpu="1250m")]
    assert lines(workers(1), pods)[0].startswith("node01 · CPU 1.35 of 4 requested — ")
    pods.append(asking("waits", memory="99Gi"))
    assert "· memory 0.05 of 16Gi requested" in lines(workers(1), pods)[0]


def test_nodes_of_different_sizes_show_them_and_keep_their_own_cards():
    assert lines([*workers(8), node("node09", cpu=16)]) == [
        "node01–node08 · CPU 0 of 4 requested — no pods",
        "node09 · CPU 0 of 16 requested — no pods",
    ]


def test_a_bar_keeps_its_length_in_graded_feedback():
    snapshot = Snapshot(nodes=workers(1), pods=[asking("bee", "node01", cpu="3")])
    assert '<i style="width:75.0%">' in inert_html(picture_html(snapshot))


def test_a_resize_counts_as_it_does_for_the_scheduler():
    def line(reason):
        status = {
            "phase": "Running",
            "conditions": [{"type": "PodResizePending", "reason": reason}],
            "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}],
        }
        return lines(workers(1), [asking("bee", "node01", {"status": status}, cpu="3")])[0]

    assert line("Deferred") == "node01 · CPU 3 of 4 requested — ● bee Running resize Deferred"
    assert line("Infeasible") == "node01 · CPU 1 of 4 requested — ● bee Running resize Infeasible"


def test_devices_name_their_holders_on_each_node_that_they_serve():
    facts = {"attributes": {"fast": {"bool": True}}, "capacity": {"memory": {"value": "80Gi"}}}
    slices = [
        resource_slice("node01", [{"name": "gpu-0"} | facts, "gpu-1"]),
        resource_slice("fabric", ["link"], driver=LINKS, allNodes=True),
    ]
    claims = [
        holding("team", ["ant", "bee"], "node01", "gpu-0"),
        holding("spare", [], "fabric", "link", driver=LINKS, namespace="hive"),
    ]
    link = f"· {LINKS}, for 2 nodes 1 of 1 used ■ link held by no pod claim: hive/spare — no pods"
    assert lines(workers(2), resourceslices=slices, resourceclaims=claims) == [
        f"node01 · {CARDS} 1 of 2 used ■ gpu-0 held by ant, bee claim: team fast: true "
        f"memory: 80Gi □ gpu-1 free claim: none {link}",
        f"node02 {link}",
    ]


def test_among_many_devices_the_cap_keeps_the_held_one():
    slices = [resource_slice("node01", [f"vf-{number}" for number in range(100)])]
    claims = [holding("mine", ["bee"], "node01", "vf-99")]
    [line] = lines(workers(1), resourceslices=slices, resourceclaims=claims)
    assert "1 of 100 used ■ vf-99 held by bee" in line
    assert "+92 more" in line


def test_many_nodes_stand_by_zone():
    zones = {f"small-0{n}": "west" if n % 2 else "east" for n in range(1, 10)}
    nodes = [node(name, labels={ZONE: zone, "pool": "small"}) for name, zone in zones.items()]
    assert lines([node("controlplane"), *nodes], [pod("bee", "small-01")]) == [
        "zone east, 0 pods",
        "small-02, small-04, small-06, small-08 — no pods",
        "zone west, 1 pod",
        "small-01 — ● bee Running",
        "small-03, small-05, small-07, small-09 — no pods",
        "controlplane — no pods",
    ]


def test_requests_do_not_keep_very_many_busy_nodes_apart():
    pods = [asking(f"p{n}", f"node{n:02}", cpu=f"{n}m") for n in range(1, 51)]
    assert lines(workers(50), pods) == ["node01–node50 — ● pods × 50 Running"]


def test_an_unready_pod_says_so_and_a_static_pod_keeps_its_name():
    unready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    static = pod("gateway-n1", "n1", owner="n1")
    static["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "1"}
    pods = [pod("mailer", "n0", status=unready), static]
    text = " ".join(lines([node(f"n{number}") for number in range(12)], pods))
    assert "○ mailer not Ready" in text
    assert "● gateway-n1 Running" in text

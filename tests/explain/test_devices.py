"""Resource claims: what is said of them, what is left in doubt, and the controller's part."""

import json
import time

import pytest

from schedlab import InputError, explain_dump
from schedlab.explain import fitting_nodes, verdicts
from schedlab.explain.caveats import caveats
from schedlab.explain.dumps import explain_file_on_dump
from schedlab.explain.filtering import attempt_for
from schedlab.explain.stories import explain_file
from schedlab.manifests import read_manifest
from schedlab.rules.devices import holders
from schedlab.rules.objects import name_of, node_of
from schedlab.rules.snapshot import DEVICE_FIELDS, USUAL_FIELDS
from tests.commands import kubectl
from tests.explain.builders import node, pod, thing, workload, world
from tests.explain.devices import (
    CARDS,
    by_name,
    claim_template,
    device_class,
    exactly,
    from_template,
    resource_claim,
    resource_slice,
    selectors,
)
from tests.explain.scenes import assert_the_dump_says_the_same, dump_of

NODES = [node("a"), node("b")]
CLAIMING = pod(resourceClaims=[from_template()])
OWN = f'device.attributes["{CARDS}"]'


def card(name, **attributes):
    return {"name": name, "attributes": {k: {"string": v} for k, v in attributes.items()}}


def asking(*requests, devices=("c0", "c1"), **fields):
    template = claim_template("one-card", *requests, **fields)
    return world(*NODES, device_class(), resource_slice("a", devices), template)


def selecting(text):
    firmware = {"name": "c0", "attributes": {"firmware": {"version": "1.0.0-rc.1"}}}
    return asking(exactly(selectors=selectors(text)), devices=[firmware])


def said(subject, snapshot, name="a"):
    return " ".join(reason.message for reason in verdicts(subject, snapshot)[name].reasons)


@pytest.mark.parametrize(
    ("snapshot", "words"),
    [
        (asking(exactly(count=3)), f"Has 2 free devices of the class {CARDS}, and the claim card"),
        (selecting("false"), "but none passes the selectors of the claim card"),
        (asking(exactly(of_class="card.example.com")), f'does not exist. Did you mean "{CARDS}"?'),
        (world(*NODES), 'the ResourceClaimTemplate "one-card" does not exist'),
        (world(*NODES, device_class(), claim_template()), "No driver has published any"),
        (
            asking(
                exactly(count=2),
                devices=[card("c0", bus="1"), card("c1", bus="2")],
                constraints=[{"matchAttribute": f"{CARDS}/bus"}],
            ),
            f"with the same {CARDS}/bus",
        ),
    ],
)
def test_the_reason(snapshot, words):
    assert words in said(CLAIMING, snapshot)
    assert caveats(attempt_for(CLAIMING, snapshot)) == []


def test_a_first_choice_is_taken_back_if_a_later_request_needs_it():
    picky = exactly("picky", selectors=selectors(f'{OWN}.model == "big"'))
    snapshot = asking(exactly(), picky, devices=[card("c0", model="big"), card("c1", model="wee")])
    assert fitting_nodes(CLAIMING, snapshot) == ["a"]


def test_devices_that_are_alike_are_not_tried_in_every_order():
    devices = [f"c{number}" for number in range(31)]
    snapshot = asking(exactly(count=16), exactly("more", count=16), devices=devices)
    assert "for all of the pod's requests together" in said(CLAIMING, snapshot)


_LOOP = str(list(range(40)))
_DOUBLED = "cel.bind(a, a + a + a + a + a + a + a + a, "


@pytest.mark.parametrize(
    ("snapshot", "words"),
    [
        (selecting(f'{OWN}.model == "big"'), 'Key not found in map : "model"'),
        (selecting('url("https://example.com").getHost() == ""'), "undeclared reference to 'url'"),
        (selecting(f'{OWN}.firmware != "1.0.0"'), "firmware is a version"),
        (selecting(f'{OWN}.firmware.isLessThan(semver("1.0.0"))'), "cannot be worked out"),
        (selecting("has(device.attributes.model)"), "does not name in brackets"),
        (selecting("1 +"), "Syntax error"),
        (selecting('"yes"'), "cannot be worked out"),
        (selecting("\ud800"), "cannot be worked out"),
        (selecting("(" * 3000 + "true" + ")" * 3000), "recursion limit"),
        (selecting(f"{_LOOP}.all(a, {_LOOP}.all(b, a.size() > 0))" * 9), "take too long"),
        (selecting(f"cel.bind(a, [1], {_DOUBLED * 14}a == a{')' * 15}"), "take too long"),
        (selecting('"aa"' + '.replace("a", "aaaaaaaa")' * 20 + ' == ""'), "take too long"),
        (asking(exactly(adminAccess=True)), "with adminAccess"),
        (asking(exactly(capacity={"requests": {"memory": "1Gi"}})), "with capacity"),
        (asking(constraints=[{"distinctAttribute": "a/b"}]), "with distinctAttribute"),
        (asking(devices=[{"name": "c0", "taints": [{"key": "hot"}]}]), "with taints"),
        (asking(devices=[{"name": "c0", "basic": {}}]), "with basic"),
        (asking(devices=["c0", "c0"]), "two devices have one name"),
        (asking(exactly(count=10**9)), "over 32 devices"),
    ],
)
def test_what_is_not_modelled_is_named_and_rules_out_nothing(snapshot, words):
    story = explain_file([CLAIMING], snapshot, "default")
    assert story.headline.startswith("p may fit a")
    assert words in " ".join(story.unmodelled)


def render(replicas, entry=None, name="render", **spec):
    claims = [entry or from_template()]
    return workload("Deployment", name, replicas=replicas, resourceClaims=claims, **spec)


def test_each_workload_of_a_file_leaves_fewer_devices_for_the_next():
    story = explain_file([render(1, name="first"), render(2)], asking(), "default")
    assert story.headline.startswith("deployment/render would run 1 of 2 pods")
    assert "held by a pod of first, a pod of render" in str(story)


def test_replicas_that_share_a_claim_follow_the_first():
    slices = [resource_slice(name, ["c0"]) for name in "ab"]
    snapshot = world(*NODES, device_class(), *slices, resource_claim("ours"))
    story = explain_file([render(3, by_name("ours"), requests={"cpu": "1"})], snapshot, "default")
    assert story.headline.startswith("deployment/render would run 2 of 3 pods")


def test_a_large_cluster_is_explained_in_good_time():
    nodes = [node(f"n{number}") for number in range(300)]
    slices = [
        resource_slice(name_of(one), [card(f"c{n}", uuid=f"{name_of(one)}-{n}") for n in range(8)])
        for one in nodes
    ]
    snapshot = world(*nodes, *slices, device_class(), claim_template())
    start = time.process_time()
    story = explain_file([render(50)], snapshot, "default")
    assert "would run all of its 50 pods" in story.headline
    assert time.process_time() - start < 20


STOCK = [device_class(), resource_slice("node03", ["card-0"]), claim_template()]


def placed(snapshot):
    return [name_of(pod) for pod in snapshot.pods_on("node03") if "resourceClaims" in pod["spec"]]


def settled(cluster):
    cluster.wait()
    return cluster.snapshot()


@pytest.mark.contract
def test_a_claim_is_made_for_a_pod_and_freed_when_it_goes(cluster):
    cluster.apply([*STOCK, pod("first", resourceClaims=[from_template()])])
    assert placed(settled(cluster)) == ["first"]
    cluster.apply(pod("second", resourceClaims=[from_template()]))
    assert "The device card-0 is held by the pod first." in str(cluster.explain("second"))
    assert cluster.explain("first").verdicts["node03"].fits
    cluster.delete("pod/first")
    now = settled(cluster)
    assert placed(now) == ["second"]
    (claim,) = now.resourceclaims
    assert holders(now.resourceclaims) == {(CARDS, "node03", "card-0"): claim}
    assert [device.name for device in now.inventory.on(now.node("node03"))] == ["card-0"]
    with pytest.raises(InputError, match="stays while the pod second uses it"):
        cluster.delete(f"resourceclaim/{name_of(claim)}")
    cluster.reset()
    assert not any(getattr(cluster.snapshot(), field) for field in DEVICE_FIELDS)


@pytest.mark.parametrize(
    ("entry", "missing"), [(from_template(), claim_template()), (by_name("ours"), None)]
)
def test_a_pod_waits_unseen_for_what_it_names(cluster, entry, missing):
    missing = missing or resource_claim("ours")
    others = [claim_template("spare"), resource_claim("spare")]
    cluster.apply([*STOCK[:2], *others, pod("p", resourceClaims=[entry])])
    fault = f'{missing["kind"]} "{name_of(missing)}" does not exist.'
    assert cluster.explain("p").headline == f"p is Pending: the {fault}"
    ((cause, (stuck,)),) = explain_dump(assert_the_dump_says_the_same(cluster)).causes
    assert (cause, fault in stuck.detail) == ("Devices", True)
    cluster.apply(missing)
    assert node_of(settled(cluster).pod("p")) == "node03"


def test_a_cluster_settles_when_a_quota_refuses_the_claim(cluster):
    def quota(count):
        hard = {"count/resourceclaims.resource.k8s.io": count}
        return thing("ResourceQuota", "few", spec={"hard": hard})

    cluster.apply([*STOCK, quota("0")])
    cluster.wait()
    cluster.apply(CLAIMING)
    assert settled(cluster).resourceclaims == []
    assert "has not been made from the template one-card" in cluster.explain("p").headline
    cluster.apply(quota("1"))
    assert placed(settled(cluster)) == ["p"]


def test_a_rollout_needs_the_device_of_the_pod_that_it_replaces(cluster):
    cluster.apply([*STOCK, render(1)])
    (old,) = placed(settled(cluster))
    newer = render(1, requests={"cpu": "10m"})
    story = cluster.explain(newer)
    assert "would get stuck in its rollout" in story.headline
    assert "maxUnavailable: 1" in story.fix
    cluster.apply(newer)
    assert placed(settled(cluster)) == [old]
    assert "But they are what is in its way." in str(cluster.explain("deployment/render"))
    newer["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 1}}
    assert "would run all of its 1 pod" in cluster.explain(newer).headline
    cluster.apply(newer)
    (new,) = placed(settled(cluster))
    assert new != old


def test_waiting_replicas_do_not_share_the_device_that_one_would_get(cluster):
    cluster.apply([STOCK[0], STOCK[2], render(3)])
    cluster.wait()
    story = cluster.explain([resource_slice("node03", ["card-0", "card-1"]), render(3)])
    assert "would run 2 of 3 pods" in story.headline
    assert f"3 replicas, 2 devices of the class {CARDS}" in story.notes[0]


def test_a_dump_is_asked_for_devices_only_when_a_pod_claims_one(cluster):
    cluster.apply([*STOCK, render(2), pod("plain", nodeSelector={"no": "such"})])
    cluster.wait()
    thin = dump_of(cluster, ",".join(USUAL_FIELDS))
    assert "resourceclaims" not in str(explain_dump(dump_of(cluster, "nodes,pods"), "plain"))
    forecast = explain_file_on_dump(thin, read_manifest(render(1, name="new")), "default")
    assert " may fit " in forecast.headline
    story = explain_dump(thin, "deployment/render")
    assert "can take" not in str(story)
    command = story.notes[-1].rpartition("\n")[2].split()
    more = json.loads(kubectl(cluster, *command[1 : command.index(">")]).stdout)
    more["items"] += json.loads(thin)["items"]
    assert "card-0 is held by a pod of render" in str(explain_dump(more, "deployment/render"))

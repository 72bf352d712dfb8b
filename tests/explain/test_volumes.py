"""What the explainer says about claims. test_against_scheduler.py shows that it is right."""

import pytest

from schedlab.explain import fitting_nodes, verdicts
from schedlab.explain.stories import Evidence, explain_file, explain_pod
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.volumes import BIND_COMPLETED
from tests.explain.builders import (
    claim,
    expression,
    mounts,
    node,
    placed,
    pod,
    storage_class,
    volume,
    workload,
    world,
)

ON_B = [expression(HOSTNAME, "In", "b")]
LATE, EARLY = storage_class("late"), storage_class("early", waits=False)
ONCE = ["ReadWriteOncePod"]


def stored(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | {"uid": "stored"} | metadata}


def bound(to, **fields):
    return stored(claim("data", volumeName=to, **fields), annotations={BIND_COMPLETED: "yes"})


EAST_ONLY = [{"matchLabelExpressions": [{"key": ZONE, "values": ["east"]}]}]
CASES = {
    "no claim": ([], 'the claim "data" does not exist. Create it'),
    "a misspelt claim": ([stored(claim("dta"))], 'Did you mean "dta"?'),
    "a claim elsewhere": ([stored(claim("data"), namespace="shop")], "in the namespace shop"),
    "no class": (
        [stored(claim("data", "erly")), EARLY],
        '"erly", and there is none of that name. Did',
    ),
    "no class named": ([stored(claim("data"))], "It names no StorageClass"),
    "no provisioner answers": (
        [
            stored(claim("data", "ebs")),
            storage_class("ebs", waits=False, provisioner="example.com/e"),
        ],
        "It waits for example.com/e",
    ),
    "too small": (
        [stored(claim("data", "early", size="5Gi")), EARLY, volume("v", "early")],
        "The volume v holds 1Gi, and the claim asks for 5Gi.",
    ),
    "another mode": (
        [stored(claim("data", "late", modes=["ReadWriteMany"])), LATE, volume("v", "late")],
        "The volume v offers ReadWriteOnce, and the claim asks for ReadWriteMany.",
    ),
    "released": (
        [
            stored(claim("data", "late")),
            LATE,
            volume("v", "late", claimRef={"name": "old"}) | {"status": {"phase": "Released"}},
        ],
        "The volume v is Released",
    ),
    "a free volume elsewhere": (
        [stored(claim("data", "late")), LATE, volume("v", "late", where=ON_B)],
        "Only b can reach v",
    ),
    "a bound volume elsewhere": (
        [bound("v"), volume("v", where=ON_B)],
        "the volume v, to which the claim data is bound",
    ),
    "its node is gone": (
        [bound("v"), volume("v", where=[expression(HOSTNAME, "In", "z")])],
        "and there is none.",
    ),
    "its volume is gone": ([bound("v")], "the volume v, which no longer exists"),
    "a zone label": (
        [bound("v"), stored(volume("v"), labels={ZONE: "east"})],
        "v of the claim data is in east",
    ),
    "allowed topologies": (
        [
            stored(claim("data", "ebs")),
            storage_class("ebs", provisioner="example.com/e", allowedTopologies=EAST_ONLY),
        ],
        f"makes volumes only in {ZONE}=east",
    ),
    "one pod at a time": (
        [bound("v", modes=ONCE), volume("v"), placed("b", "first", volumes=mounts("data"))],
        "ReadWriteOncePod, and the pod first uses it",
    ),
}


@pytest.mark.parametrize(("objects", "words"), CASES.values(), ids=CASES)
def test_the_reason_names_the_claim_and_the_volume(objects, words):
    snapshot = world(node(labels={ZONE: "west"}), node("b"), *objects)
    [reason] = verdicts(pod(volumes=mounts("data")), snapshot)["a"].reasons
    assert words in reason.message
    assert "data" in reason.message


def test_two_claims_do_not_share_a_volume():
    objects = [node(), LATE, claim("one", "late"), claim("two", "late"), volume("v", "late")]
    subject = pod(volumes=mounts("one", "two"))
    assert fitting_nodes(subject, world(*objects)) == []
    assert fitting_nodes(subject, world(*objects, volume("w", "late"))) == ["a"]


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
@pytest.mark.parametrize("storage", [LATE, EARLY], ids=["late", "early"])
def test_each_replica_takes_a_volume(kind, storage):
    name = storage["metadata"]["name"]
    template, subject = claim("data", name), workload(kind, "db", replicas=3)
    if kind == "StatefulSet":
        subject["spec"]["volumeClaimTemplates"] = [template]
    else:
        own = {"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": template["spec"]}}}
        subject["spec"]["template"]["spec"]["volumes"] = [own]
    objects = [storage, volume("v", name), volume("w", name), subject]
    story = explain_file(objects, world(node()), "default")
    assert "would run 2 of 3 pods" in story.headline
    assert story.notes[0].startswith("3 replicas, 2 volumes")
    assert story.fix == ""


def test_a_volume_that_is_yet_to_be_made_is_a_caveat():
    default = storage_class("ebs", provisioner="example.com/e")
    default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    unnamed = claim("data")
    del unnamed["spec"]["storageClassName"]
    story = explain_file([unnamed, pod(volumes=mounts("data"))], world(node(), default), "default")
    assert story.headline == "p may fit a."
    assert story.unmodelled == ["volumes that a provisioner has yet to make"]


def test_a_pod_that_skipped_the_scheduler_cannot_mount_a_distant_volume():
    subject = pod(nodeName="a", volumes=mounts("data"))
    snapshot = world(node(), node("b"), bound("v"), volume("v", where=ON_B), subject)
    assert "Only b can reach v" in explain_pod(subject, Evidence(snapshot)).notes[0]

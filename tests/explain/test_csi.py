"""Attach limits and free storage: for replicas, in dumps and in copies."""

from dataclasses import replace

import pytest

from schedlab import explain_dump
from schedlab.copies import copy_of_dump
from schedlab.explain import fitting_nodes, verdicts
from schedlab.explain.caveats import FIELDS_FOR, caveats
from schedlab.explain.filtering import attempt_for
from schedlab.explain.stories import explain_file
from schedlab.rules.layout import HOSTNAME, WORKERS
from schedlab.rules.objects import node_of
from schedlab.rules.volumes import BIND_COMPLETED, MIGRATED
from tests.explain.builders import (
    claim,
    mounts,
    node,
    placed,
    pod,
    storage_class,
    volume,
    workload,
    world,
)
from tests.explain.scenes import assert_the_dump_says_the_same, dump_of
from tests.explain.storage import BLOCKS, attachment, capacity, csi_driver, csi_node, csi_volume

CLASS = storage_class(BLOCKS, provisioner=BLOCKS)
ONE_EACH = [node("a"), node("b"), CLASS, *(csi_node(name, {BLOCKS: 1}) for name in "ab")]
MOUNTING = pod(volumes=mounts("data"))


def bound(name):
    found = claim(name, BLOCKS, volumeName=name)
    found["metadata"] |= {"uid": name, "annotations": {BIND_COMPLETED: "yes"}}
    return [found, csi_volume(name, BLOCKS, BLOCKS)]


def stateful():
    found = workload("StatefulSet", "db", replicas=3)
    found["spec"]["volumeClaimTemplates"] = [claim("data", BLOCKS)]
    return found


def ephemeral():
    template = {"volumeClaimTemplate": {"spec": claim("", BLOCKS)["spec"]}}
    return workload("Deployment", "db", replicas=3, volumes=[{"name": "v", "ephemeral": template}])


@pytest.mark.parametrize("subject", [stateful(), ephemeral()])
def test_each_replicas_own_volume_counts(subject):
    story = explain_file([subject], world(*ONE_EACH), "default")
    assert "run 2 of 3 pods" in story.headline
    assert story.notes[0].endswith("held back by the limit on attached volumes.")


def test_a_volume_that_replicas_share_counts_once():
    subject = workload("Deployment", "db", replicas=3, volumes=mounts("data"))
    story = explain_file([subject], world(*ONE_EACH, *bound("data")), "default")
    assert "would run all of its 3 pods" in story.headline


def test_an_attachment_counts_against_other_pods_but_not_its_own():
    snapshot = world(*ONE_EACH, *bound("data"), *bound("old"), attachment("old", BLOCKS, "a"))
    (reason,) = verdicts(MOUNTING, snapshot)["a"].reasons
    assert reason.message.endswith("That counts 1 VolumeAttachment with no pod.")
    owner = placed("a", volumes=mounts("old"))
    assert fitting_nodes(owner, replace(snapshot, pods=[owner])) == ["a", "b"]


def test_it_says_how_large_a_volume_can_be_made():
    offer = capacity("s", BLOCKS, {HOSTNAME: "a"}, capacity="1Ti", maximumVolumeSize="2Gi")
    objects = [csi_driver(BLOCKS), offer, claim("data", BLOCKS, size="5Gi")]
    (reason,) = verdicts(MOUNTING, world(*ONE_EACH, *objects))["a"].reasons
    assert reason.message.endswith(f"and {BLOCKS} can make at most 2Gi there.")


@pytest.mark.parametrize(
    ("objects", "fetched"),
    [
        (bound("data"), {"csinodes", "volumeattachments"}),
        ([*bound("data"), csi_node("a", {})], set()),
        ([claim("data"), volume("data")], set()),
        (
            [claim("data", BLOCKS), csi_node("a", {}), csi_driver(BLOCKS)],
            {"csidrivers", "csistoragecapacities"},
        ),
        ([claim("data", BLOCKS), csi_node("a", {}), csi_driver(BLOCKS, reports=False)], set()),
    ],
)
def test_a_dump_that_lacks_a_kind_rules_out_no_node_by_it(objects, fetched):
    dump = replace(world(node("a"), CLASS, *objects), is_partial=True)
    assert fitting_nodes(MOUNTING, dump) == ["a"]
    found = caveats(attempt_for(MOUNTING, dump))
    assert {field for caveat in found for field in FIELDS_FOR.get(caveat, ())} == fetched


def test_in_tree_volumes_are_a_caveat():
    old = volume("old")
    old["metadata"]["annotations"] = {MIGRATED: BLOCKS}
    (caveat,) = caveats(attempt_for(MOUNTING, world(*ONE_EACH, *bound("data"), old)))
    assert "in-tree" in caveat


def test_a_full_node_is_explained_and_keeps_its_limit_in_a_copy(cluster):
    limits = [csi_node(name, {BLOCKS: int(name == "node02")}) for name in WORKERS]
    for name in ("one", "two"):
        storage = [csi_volume(name, "", BLOCKS), claim(name, volumeName=name)]
        cluster.apply([*limits, csi_driver(BLOCKS), *storage, pod(name, volumes=mounts(name))])
        cluster.wait()
    assert f"1 volume of {BLOCKS} attached, and the limit is 1." in str(cluster.explain("two"))
    dump = assert_the_dump_says_the_same(cluster)
    assert [cause for cause, _ in explain_dump(dump).causes] == ["Volumes"]
    assert "csinodes" in explain_dump(dump_of(cluster, "nodes,pods"), "two").notes[-1]
    copy = copy_of_dump(dump)
    assert "leaves out how much storage is free" in " ".join(copy.notes)
    kept = [obj["spec"] for obj in copy.blueprint.objects() if obj["kind"] == "CSINode"]
    assert kept == [limit["spec"] for limit in limits]
    cluster.delete("pod/one")
    cluster.wait()
    assert node_of(cluster.snapshot().pod("two")) == "node02"

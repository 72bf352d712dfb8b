"""Scenarios rebuilt from public reports. Each file gives its source and the true cause."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from schedlab import explain_dump
from schedlab.explain.dumps import explain_file_on_dump
from schedlab.explain.phrases import title_of
from schedlab.manifests import read_manifest
from schedlab.rules.objects import namespace_of, uid_of
from schedlab.rules.taints import taints_of
from tests.commands import kubectl
from tests.explain.fixing import apply_fix, in_shell
from tests.explain.rig import until
from tests.explain.scenes import assert_the_dump_says_the_same, comparable, dump_of, set_nodes

FOLDER = Path(__file__).parent / "scenarios"
# What the explanation must say of the cause, beyond the file's own `must_say`; and of the fix.
EXPECTED = {
    "eviction-loop": (
        "Its pods are evicted again and again. Each one tolerates repair=soon:NoExecute for only 8",
        "repair",
    ),
    "helm-bundle": ("4 replicas, 3 hosts", "Make the podAntiAffinity term a preference"),
    "job-pending": ('Did you mean "batch"?', "A Job's template cannot change"),
    "limitrange-default": (
        "the pod needs 4500m. The LimitRange house-rules gives each of the containers a, b and c",
        "Ask for less cpu, or correct the LimitRange",
    ),
    "statefulset-stale-pod": (
        "archive-0 came from an older template",
        "kubectl delete pod archive-0",
    ),
    "volume-pins-pod": ("to which the claim data-store-0 is bound", "kubectl uncordon node02"),
}
CAUSES = {
    "eviction-loop": "Evicted again and again",
    "job-pending": "Node labels",
    "limitrange-default": "No room",
    "statefulset-stale-pod": "An older template",
    "volume-pins-pod": "Cordoned nodes",
}

UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
# For these: what else must be said, the heading in the list of what is stuck, and what the reader
# is told to do where that is no change to the workload.
OUTSIDE = {
    "cloud-uninitialized": (
        "check that the cloud controller manager runs",
        "Taints",
        f"kubectl taint node node01 {UNINITIALIZED}-",
    ),
    "csi-no-capacity": (
        "blocks",
        "Volumes",
        'kubectl patch csidriver blocks.example.com -p \'{"spec": {"storageCapacity": false}}\'',
    ),
    "daemonset-node-full": ("Give it a higher PriorityClass", "No room", ""),
    "disk-pressure": (
        "It goes once space is freed there.",
        "Taints",
        "kubectl patch node node01 --subresource=status "
        """-p '{"status": {"conditions": [{"type": "DiskPressure", "status": "False"}]}}'""",
    ),
    "dra-device-taken": ("card-0", "Devices", "kubectl scale deployment render --replicas=1"),
    "drain-unready-pods": ("unhealthyPodEvictionPolicy", "Held on a cordoned node by a budget", ""),
    "gpu-mig-names": ("What is on offer, on node03, is nvidia.com/mig-1g.10gb.", "No room", ""),
    "pool-scaled-to-zero": (
        "a pool may be at zero nodes",
        "Node labels",
        "kubectl label node node03 eks.amazonaws.com/nodegroup=batch-b --overwrite",
    ),
    "spread-skew-after-rollout": ("node02 has 2 pods, and node01 has 0", None, ""),
}


def wait_for_a_successor(cluster, target):
    def pods():
        cluster.wait(target)
        snapshot = cluster.snapshot()
        return set(map(uid_of, snapshot.pods_of(snapshot.deployments[0])))

    first = pods()
    until(lambda: first.isdisjoint(map(uid_of, cluster.snapshot().pods)))
    until(lambda: len(pods()) == 1)


def load(name):
    return yaml.safe_load((FOLDER / f"{name}.yaml").read_text())


def test_every_scenario_is_played():
    assert {path.stem for path in FOLDER.glob("*.yaml")} == EXPECTED.keys() | OUTSIDE.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cause_is_named_and_the_fix_works(cluster, name):
    case = load(name)
    documents = read_manifest(case["manifest"])
    set_nodes(cluster, case["nodes"])
    if case["ask"] == "-f MANIFEST":
        story = cluster.explain(case["manifest"])
        from_dump = explain_file_on_dump(dump_of(cluster), documents, "default")
        assert comparable(replace(from_dump, notes=from_dump.notes[:-1])) == comparable(story)
    else:
        cluster.apply(case["manifest"])
        for command in case["then"]:
            if command.startswith("sleep"):
                wait_for_a_successor(cluster, case["ask"])
            else:
                kubectl(cluster, *shlex.split(command)[1:])
        cluster.wait()
        story = cluster.explain(case["ask"])
        dump = assert_the_dump_says_the_same(cluster, "yaml")
        assert [cause for cause, _ in explain_dump(dump).causes] == [CAUSES[name]]
    cause, fix = EXPECTED[name]
    for words in [*case["must_say"], cause]:
        assert words in " ".join(str(story).split())
    assert fix in story.fix
    assert "control-plane" not in story.fix

    subject = documents[-1].body
    if case["ask"] == "-f MANIFEST":
        assert "shop" not in [found["metadata"]["name"] for found in cluster.snapshot().namespaces]
        cluster.apply([document.body for document in documents[:-1]])
        assert not story.recipe.command  # It could apply only one of the file's objects.
        story = cluster.explain(subject)
    apply_fix(cluster, story)
    target, namespace = title_of(subject), namespace_of(subject)
    cluster.wait(target, namespace=namespace)
    assert "evicted" not in str(cluster.explain(target, namespace=namespace))


def shell(cluster, command):
    # One scenario's drain is meant to fail.
    in_shell(cluster, command, check="drain" not in command)


@pytest.mark.parametrize("name", OUTSIDE)
def test_a_cause_outside_the_pod_is_named_and_the_advice_works(cluster, name):
    case, (words, heading, remedy) = load(name), OUTSIDE[name]
    set_nodes(cluster, case["nodes"])
    cluster.apply(case["manifest"])
    for command in case["then"]:
        if not command.startswith("sleep"):
            shell(cluster, command)
        elif name == "disk-pressure":
            until(lambda: taints_of(cluster.snapshot().node("node01")))
        cluster.wait()

    dump = assert_the_dump_says_the_same(cluster)
    for target in reversed([case["ask"], *case.get("also_ask", [])]):
        story = cluster.explain(target)
        text = " ".join(str(story).split())
        assert [said for said in [*case["must_say"], words] if said not in text] == []
        assert [said for said in case.get("must_not_say", []) if said in text] == []
        assert comparable(explain_dump(dump, target)) == comparable(story)
    assert cluster.explain().causes == explain_dump(dump).causes
    assert [cause for cause, _ in cluster.explain().causes] == [heading] * bool(heading)

    assert bool(story.fix) != bool(remedy), story.fix
    if remedy:
        shell(cluster, remedy)
    else:
        apply_fix(cluster, explain_dump(dump, case["ask"]))
    if name == "disk-pressure":  # A controller removes the taint, a moment later.
        until(lambda: not taints_of(cluster.snapshot().node("node01")))
    if name == "drain-unready-pods":
        kubectl(cluster, "drain", "node01", "--ignore-daemonsets", "--timeout=60s")
    elif name == "csi-no-capacity":  # No provisioner runs here.
        until(lambda: "the scheduler chose" in cluster.explain(case["ask"]).headline)
    else:
        cluster.wait(case["ask"])
        assert not cluster.explain().causes
        assert "past its maxSkew" not in str(cluster.explain(case["ask"]))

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
from tests.commands import kubectl
from tests.explain.builders import with_fix
from tests.explain.fixing import apply_fix, commands_in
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


def wait_for_a_successor(cluster, target):
    def pods():
        cluster.wait(target)
        snapshot = cluster.snapshot()
        return set(map(uid_of, snapshot.pods_of(snapshot.deployments[0])))

    first = pods()
    until(lambda: first.isdisjoint(map(uid_of, cluster.snapshot().pods)))
    until(lambda: len(pods()) == 1)


@pytest.mark.parametrize("name", [path.stem for path in sorted(FOLDER.glob("*.yaml"))])
def test_the_cause_is_named_and_the_fix_works(cluster, name):
    case = yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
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
    if subject["kind"] == "Pod":
        cluster.apply(with_fix(subject, story.fix))
    elif name == "statefulset-stale-pod":  # Its manifest has been overtaken.
        kubectl(cluster, *commands_in(story.fix, "Run")[0])
    else:
        apply_fix(cluster, subject, story.fix)
    target, namespace = title_of(subject), namespace_of(subject)
    cluster.wait(target, namespace=namespace)
    assert "evicted" not in str(cluster.explain(target, namespace=namespace))

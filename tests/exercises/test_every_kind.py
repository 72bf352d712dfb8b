"""Every row of the table of kinds, sent through everything that reads a cluster."""

import json

import pytest

from schedlab import explain_dump
from schedlab.api.discovery import discover
from schedlab.kube.snapshots import with_others
from schedlab.manifests import read_manifest
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS, creation_order
from schedlab_grader import Lab
from schedlab_grader.authoring.mutants.solutions import mutants_of
from schedlab_grader.authoring.mutants.writing import carry_out
from schedlab_grader.authoring.runner import own_intent
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.intent import Change, Key, intent_of
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.practice.watcher.runs import Run
from tests.commands import kubectl
from tests.contract.objects import manifest, workload
from tests.exercises.kinds import CUSTOM, SAMPLES

pytestmark = pytest.mark.core
KEYS = [Key.of(obj) for obj in (*SAMPLES.values(), CUSTOM)]


def test_the_table_is_what_the_api_server_offers(cluster):
    offered = {one.collection: one for one in discover(cluster.connection.api)}
    stored = {path for path, one in offered.items() if {"create", "list"} <= set(one.verbs)}
    lasting = {kind.path for kind in KINDS.values() if kind.lasting}
    assert {offered[path].kind for path in stored - lasting} == {"Event"}
    for kind in KINDS.values():
        if kind.lasting:
            found = offered[kind.path]
            assert (found.kind, found.namespaced) == (kind.name, kind.namespaced)
            assert set(kind.words) == {kind.name.lower(), *found.names} - {"crds"}


def attempt_at(cluster, check, scene=lambda cluster: None):
    lab = Lab()
    methods = {"scene": staticmethod(scene), "check": staticmethod(check)}
    lab.exercise(points=1)(type("Trial", (), methods))
    return Attempt(lab.exercises["trial"], cluster)


def whole(cluster):
    cluster.wait()
    return with_others(cluster.connection, cluster.snapshot())


def make_one_of_each(cluster):
    cluster.apply(sorted(SAMPLES.values(), key=creation_order))
    assert poll(lambda: "Mouse" in {one.kind for one in discover(cluster.connection.api)}, 30)
    cluster.apply(CUSTOM)


def mistakes(expect, references, expectation):
    """Make one expectation for each object, each in a part of its own."""
    for reference in references:
        with expect.part(1 / len(references)):
            expectation(reference)


def test_an_added_object_of_each_kind_is_seen_by_every_reader(cluster):
    def check(expect):
        references = [key.reference for key in KEYS]
        mistakes(expect, references, lambda one: expect.others_unchanged(*{*references} - {one}))

    with attempt_at(cluster, check) as attempt:
        make_one_of_each(cluster)
        result = attempt.judge()
    assert [one.found for one in result.findings] == [f"{key} was added" for key in KEYS]

    scene, now = attempt.before, result.snapshot
    run = Run("cell")
    run.note(intent_of(scene), intent_of(now))
    assert run.changes == dict.fromkeys(KEYS, Change.ADDED)

    before, solved = own_intent(cluster, scene), own_intent(cluster, now)
    names = {mutant.name for mutant in mutants_of(solved, solved, cluster.workers)}
    assert {f"{key.reference}: deleted" for key in KEYS} <= names
    assert (before.objects, set(solved.objects)) == ({}, set(KEYS))
    assert len(read_manifest(list(solved.objects.values()))) == len(KEYS)
    dump = {"kind": "List", "apiVersion": "v1", "items": now.objects}
    assert "Pending" in str(explain_dump(json.dumps(dump), "job/app"))

    cluster.reset()
    assert own_intent(cluster, whole(cluster)) == before
    carry_out(cluster, before, solved)
    assert own_intent(cluster, whole(cluster)).objects.keys() == solved.objects.keys()


def test_an_edited_object_of_each_kind_is_not_kept(cluster):
    # A node's labels are its settings, which `expect.nodes` checks.
    references = [Key.of(obj).reference for kind, obj in SAMPLES.items() if kind != "Node"]

    def check(expect):
        mistakes(expect, references, expect.kept)

    with attempt_at(cluster, check, make_one_of_each) as attempt:
        assert not attempt.judge().mistakes
        kubectl(cluster, "label", *references, "edited=yes")
        found = [one.found for one in attempt.judge().findings]
    assert found == ["it was changed"] * len(references)


def elsewhere(obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": "kube-public"}}


@pytest.mark.parametrize("scene_has_it", [True, False])
def test_a_reference_does_not_free_a_namesake_in_another_namespace(cluster, scene_has_it):
    web = workload("Deployment")

    def scene(cluster):
        cluster.apply(web if scene_has_it else [])

    with attempt_at(cluster, lambda e: e.others_unchanged("deployment/app"), scene) as attempt:
        cluster.apply([web, elsewhere(web)])
        text = attempt.judge().text()
    assert "but the Deployment app in the namespace kube-public was added." in text


def test_what_is_harmless_passes(cluster):
    def scene(cluster):
        cluster.apply(elsewhere(workload("Deployment")))
        cluster.run("bee")

    free = "deploy/app", "namespace/mine", "service/mine"
    with attempt_at(cluster, lambda expect: expect.others_unchanged(*free), scene) as attempt:
        cluster.scale("deployment/app", 2, namespace="kube-public")
        cluster.apply(manifest("Namespace", "mine"))
        cluster.apply(manifest("Service", "mine", spec={"ports": [{"port": 80}]}))
        about = {"kind": "Pod", "name": "bee", "namespace": "default"}
        cluster.apply(manifest("Event", "news", involvedObject=about))
        kubectl(cluster, "annotate", "pod/bee", "note=mine")
        cluster.label("node01", "mine=yes")
        assert attempt.judge().outcome is Outcome.PASSED
        kubectl(cluster, "set", "image", "pod/bee", "main=nginx")
        kubectl(cluster, "delete", "daemonset/kube-proxy", "--namespace=kube-system")
        text = attempt.judge().text()
    assert "the Pod bee was changed" in text
    assert "the DaemonSet kube-proxy in the namespace kube-system was deleted" in text

"""What a check can say of claims, StatefulSets, Jobs, and the objects that must be left alone."""

import json

import pytest

from schedlab_grader import Lab
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.results import Outcome
from tests.commands import kubectl
from tests.contract.objects import claim, manifest, mounting, quota, storage_class, volume, workload

KEPT = [
    "pv/disk",
    "pv/reserved",
    "pvc/data",
    "storageclass/local",
    "limitrange/small",
    "resourcequota/team",
    "runtimeclass/plain",
]


def scene(cluster):
    limits = {"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]}
    reserved = volume("reserved", "node02", claimRef={"namespace": "default", "name": "later"})
    cluster.apply([storage_class(), volume("disk", "node01"), reserved, claim("data")])
    cluster.apply([manifest("LimitRange", "small", spec=limits), quota(pods="9")])
    cluster.apply(manifest("RuntimeClass", "plain", handler="runc"))


def attempt_at(cluster, check):
    lab = Lab()
    methods = {"scene": staticmethod(scene), "check": staticmethod(check)}
    lab.exercise(points=1)(type("Trial", (), methods))
    return Attempt(lab.exercises["trial"], cluster)


def test_binding_and_counting_are_not_edits_but_deleting_what_is_in_use_is(cluster):
    with attempt_at(cluster, lambda expect: expect.kept(*KEPT)) as attempt:
        cluster.apply(claim("later"))
        cluster.run("db", spec=mounting("data"))
        result = attempt.judge()
        assert result.outcome is Outcome.PASSED
        assert {pv["status"]["phase"] for pv in result.snapshot.persistentvolumes} == {"Bound"}
        kubectl(cluster, "delete", "pvc/data", "--wait=false")
        assert "claim data should be left alone, but it was deleted" in attempt.judge().text()


EDITS = {
    "pv/disk": {"metadata": {"labels": {"tier": "fast"}}},
    "pv/reserved": {"spec": {"claimRef": {"name": "other"}}},
    "pvc/data": {"spec": {"volumeName": "disk"}},
    "storageclass/local": {"allowVolumeExpansion": True},
    "limitrange/small": {"spec": {"limits": []}},
    "resourcequota/team": {"spec": {"hard": {"pods": "10"}}},
    "runtimeclass/plain": {"overhead": {"podFixed": {"cpu": "1"}}},
}


@pytest.mark.parametrize("reference", KEPT)
def test_an_edit_is_noticed(cluster, reference):
    with attempt_at(cluster, lambda expect: expect.kept(reference)) as attempt:
        kubectl(cluster, "patch", reference, "--type=merge", "-p", json.dumps(EDITS[reference]))
        assert "should be left alone, but it was changed" in attempt.judge().text()


def test_a_pending_claim_is_told_what_each_volume_lacks(cluster):
    with attempt_at(cluster, lambda expect: expect.claim("mine").bound(to="reserved")) as attempt:
        assert "a PersistentVolumeClaim called mine, but there is none" in attempt.judge().text()
        cluster.apply(claim("mine", resources={"requests": {"storage": "2Gi"}}))
        text = attempt.judge().text()
        assert "disk holds 1Gi, and the claim asks for 2Gi" in text
        assert "reserved is kept for the claim later" in text
        cluster.delete("pvc/mine")
        cluster.apply(claim("mine", volumeName="disk"))
        assert "should be Bound to reserved, but it is Bound to disk" in attempt.judge().text()


def test_stateful_sets_and_jobs_are_judged_by_all_their_pods(cluster):
    def check(expect):
        expect.statefulset("app", replicas=2).running()
        expect.job("app").running()

    with attempt_at(cluster, check) as attempt:
        cluster.apply(workload("StatefulSet", replicas=1))
        assert "should ask for 2 replicas, but it asks for 1" in attempt.judge().text()
        cluster.scale("statefulset/app", 2)
        cluster.apply(workload("Job", parallelism=8))
        assert "Every pod of app should be Running" in attempt.judge().text()
        cluster.apply(quota(pods="10"))
        assert attempt.judge().outcome is Outcome.PASSED

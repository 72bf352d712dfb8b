"""What a check says of a beginner's slips: the cause, and whether the try can still be mended."""

from dataclasses import replace

import pytest

from schedlab import WORKERS
from schedlab.wording import with_article
from schedlab_grader.builders import budget, claim, manifest
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.banners import named_by
from schedlab_grader.exercises.results import Finding, Outcome
from schedlab_grader.notebooks.source import find_lab
from tests.commands import kubectl

PODS = "/api/v1/namespaces/default/pods"
SSD = {"disk": "ssd"}


def attempt_at(cluster, lab, key):
    return Attempt(find_lab(lab).exercises[key], cluster)


def patch_pod(cluster, name, gates, **spec):
    spec["schedulingGates"] = [{"name": f"example.com/{gate}"} for gate in gates]
    cluster.connection.api.patch(f"{PODS}/{name}", {"spec": spec})


def bind(cluster, name, node):
    binding = {"metadata": {"name": name}, "target": {"name": node}}
    cluster.connection.api.post(f"{PODS}/{name}/binding", binding)


def edit_a_budget_and_back(cluster):
    for least in (0, 1):
        cluster.apply(budget("login", minAvailable=least))


def take_the_slow_disk(cluster):
    cluster.delete("pvc/photos")
    cluster.apply(claim("photos", of="hdd"))


GATE = "12-before-the-scheduler", "lift-your-gate"
SCHEDULER = "10-incidents", "your-own-scheduler"
LOST = {
    "a merge patch names one's own gate": (
        *GATE,
        lambda c: [patch_pod(c, name, ["storage"]) for name in ("export", "payroll")],
        "example.com/audit has gone",
    ),
    "a gated pod is sent to the wrong disk": (
        *GATE,
        lambda c: patch_pod(c, "export", ["storage"], nodeSelector={"disk": "hdd"}),
        "export should fit exactly the workers with disk=ssd",
    ),
    "a pod that had to wait has a node, behind a lost taint": (
        "01-taints",
        "bee-tolerates",
        lambda c: c.taint("node01", "spray-"),
        "mosquito should be Pending, but it is Running on node01",
    ),
    "a pod that had to stay is evicted, behind a stray cordon": (
        "03-effects",
        "clear-the-hot-node",
        lambda c: [c.cordon("node03"), c.taint("node02", "hot=yes:NoExecute")],
        "sensor should be left alone, but it has gone",
    ),
    "a pod that had to stay is deleted": (
        "10-incidents",
        "bind-by-hand",
        lambda c: c.delete("parcel"),
        "There should be a pod called parcel, but it was deleted",
    ),
    "a budget is edited back": (
        "04-cordon-drain",
        "the-endless-drain",
        edit_a_budget_and_back,
        "The budget login should be left alone",
    ),
    "a pod is bound against its selector, behind one that is not bound": (
        *SCHEDULER,
        lambda c: bind(c, "db", "node03"),
        "db should be left Pending, but it was bound to node03.\n  A pod's node must match its",
    ),
    "a running pod holds the wrong claim": (
        "11-volumes-workloads",
        "the-claim-never-binds",
        take_the_slow_disk,
        "photos should be on an SSD",
    ),
}


@pytest.mark.parametrize("slip", LOST)
def test_a_slip_that_cannot_be_undone_is_the_only_thing_explained(cluster, slip):
    lab, key, make_slip, words = LOST[slip]
    with attempt_at(cluster, lab, key) as attempt:
        make_slip(cluster)
        result = attempt.judge()
    (final,) = [one for one in result.mistakes if one.is_final]
    assert words in f"{final.sentence}\n  {final.why}"
    assert not any(one.why for one in result.mistakes if one is not final)
    # This text is also the graded feedback.
    assert "set-up" not in result.text()


def test_a_slip_that_can_be_undone_is_mended_in_the_same_try(cluster):
    with attempt_at(cluster, *GATE) as attempt:
        cluster.cordon("node02")
        patch_pod(cluster, "export", ["storage"], nodeSelector=SSD)
        assert not attempt.judge().must_start_over
        cluster.uncordon("node02")
        result = attempt.judge()
        assert not result.must_start_over
        assert "list only the gates that must stay?" in result.text()
        patch_pod(cluster, "export", [])
        patch_pod(cluster, "payroll", ["audit"], nodeSelector=SSD)
        assert attempt.judge().outcome is Outcome.PASSED


def test_a_scratch_pod_costs_a_quarter_until_the_commands_shown_are_run(cluster):
    def check(expect):
        expect.others_unchanged()
        expect.nodes("node01").cordoned()

    exercise = replace(find_lab("01-taints").exercises["bee-tolerates"], check=check)
    with Attempt(exercise, cluster) as attempt:
        cluster.run("scratch")
        cluster.apply(manifest("ConfigMap", "notes"), namespace="kube-public")
        assert attempt.judge().score == 0
        cluster.cordon("node01")
        result = attempt.judge()
        assert (result.score, result.must_start_over) == (1.5, False)
        for command in result.mistakes[0].why.splitlines()[1:]:
            kubectl(cluster, *command.split()[1:])
        assert attempt.judge().outcome is Outcome.PASSED
        cluster.delete("mosquito")
        result = attempt.judge()
        assert (result.score, result.must_start_over) == (0, True)


def test_a_failed_prediction_marks_only_the_nodes_that_were_wrong(cluster):
    with attempt_at(cluster, "01-taints", "where-pods-can-go") as attempt:
        for given, wrong in ((WORKERS, ["node02"]), (["Node01"], ["node03"])):
            record_answers(cluster, {"nodes": given})
            assert named_by(attempt.judge()) == (wrong, [])


def test_a_sentence_has_one_full_stop():
    assert Finding("", "It should run", "it said no.").sentence == "It should run, but it said no."


@pytest.mark.parametrize(
    "words", ["an `upgrade` taint", "a user", "an Ingress", "an ssd", "a zone"]
)
def test_the_article_goes_by_the_sound(words):
    assert with_article(words.partition(" ")[2]) == words


def test_a_pod_made_in_place_of_a_deployment_is_pointed_out(cluster):
    with Attempt(find_lab("02-tolerations").exercises["keep-blue-at-home"], cluster) as attempt:
        cluster.run("blue")
        assert "separate pod called blue" in attempt.judge().text()
        cluster.delete("pod/blue")
        assert "separate pod" not in attempt.judge().text()

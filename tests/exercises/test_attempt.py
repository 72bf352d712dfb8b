"""Judging, on a real cluster: what counts, what does not, and what cannot be judged."""

import pytest

from schedlab import WORKERS, Cluster, ClusterError, SchedlabError
from schedlab.backends import lifecycle
from schedlab.kube.reset.admission import pod_obstacle
from schedlab.polling import poll
from schedlab_grader import Lab
from schedlab_grader.exercises import attempt as attempt_module
from schedlab_grader.exercises.answers import means, record_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.exercises.views import result_bundle
from schedlab_grader.notebooks.source import find_lab
from tests.machine import processes

BEE = find_lab("01-taints").exercises["bee-tolerates"]
PODS = "/api/v1/namespaces/default/pods"


def exercise(check, points=2):
    lab = Lab()
    lab.exercise(points=points)(type("Trial", (), {"check": staticmethod(check)}))
    return lab.exercises["trial"]


def test_a_check_leaves_the_cluster_as_it_was(cluster):
    with Attempt(BEE, cluster) as attempt:
        cluster.run("bee", tolerations=["spray=mortein:NoSchedule"])
        cluster.wait()
        before = list(cluster.pods()), list(cluster.nodes())
        assert [attempt.judge().outcome for _ in range(2)] == [Outcome.PASSED] * 2
        assert (list(cluster.pods()), list(cluster.nodes())) == before


def test_a_forged_status_or_binding_earns_nothing(cluster):
    with Attempt(BEE, cluster) as attempt:
        cluster.run("bee")
        cluster.wait()
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.connection.api.patch(
            f"{PODS}/bee/status", {"status": ready}, "application/strategic-merge-patch+json"
        )
        assert "but it is Pending" in attempt.judge().text()
        binding = {"metadata": {"name": "bee"}, "target": {"name": "node01"}}
        cluster.connection.api.post(f"{PODS}/bee/binding", binding)
        assert "does not let it onto node01" in attempt.judge().text()


def test_a_frozen_scheduler_is_not_a_wrong_answer(cluster, shared_home, monkeypatch):
    with Attempt(BEE, cluster) as attempt:
        scheduler = processes(shared_home)["kube-scheduler"]
        scheduler.suspend()
        try:
            monkeypatch.setattr(attempt_module, "SETTLE_SECONDS", 1)
            monkeypatch.setattr(attempt_module, "TEST_POD_SECONDS", 0.25)
            cluster.run("bee", tolerations=["spray=mortein:NoSchedule"])
            result = attempt.judge()
        finally:
            scheduler.resume()
    assert result.outcome is Outcome.UNJUDGED
    assert "the scheduler has not looked at the pod bee" in result.text()


REFUSE_PODS = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: refuse}
webhooks:
- name: refuse.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {name: none, namespace: default}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods]}]
"""
STUCK = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: '0'}}}"
DAEMON = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: nginx}]}}
"""


def a_webhook_refuses_every_pod(cluster):
    cluster.apply(REFUSE_PODS)
    assert poll(lambda: pod_obstacle(cluster.connection.api), 30)


def a_webhook_refuses_the_test_pod(cluster):
    a_webhook_refuses_every_pod(cluster)
    cluster.apply(DAEMON)


def the_test_pod_fits_nowhere(cluster):
    cluster.apply(STUCK)
    cluster.apply(DAEMON)
    huge = {"limits": [{"type": "Container", "default": {"cpu": "999"}}]}
    limits = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": huge}
    cluster.apply(limits, namespace="kube-system")


def an_api_is_taken_over(cluster):
    service = {"spec": {"service": {"name": "none", "namespace": "default"}}}
    cluster.connection.api.patch("/apis/apiregistration.k8s.io/v1/apiservices/v1.policy", service)

    def is_broken():
        try:
            cluster.snapshot()
        except SchedlabError:
            return True
        return False

    assert poll(is_broken, 30)


def only_a_hand_made_node_is_left(cluster):
    cluster.connection.api.delete("/api/v1/nodes")
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "mine"}})
    cluster.run("bee")


@pytest.mark.parametrize(
    "damage",
    [
        a_webhook_refuses_every_pod,
        a_webhook_refuses_the_test_pod,
        the_test_pod_fits_nowhere,
        only_a_hand_made_node_is_left,
    ],
)
def test_damage_to_the_cluster_is_a_wrong_answer(cluster, monkeypatch, damage):
    with Attempt(BEE, cluster) as attempt:
        damage(cluster)
        monkeypatch.setattr(attempt_module, "SETTLE_SECONDS", 1)
        result = attempt.judge()
    assert (result.outcome, result.score) == (Outcome.FAILED, 0), result.text()
    assert "Not right" in result_bundle(BEE, result)["text/html"]


def test_a_taken_over_api_is_a_wrong_answer_and_needs_a_new_cluster(own_home):
    lifecycle.up(own_home)
    cluster = Cluster(own_home)
    with Attempt(BEE, cluster) as attempt:
        an_api_is_taken_over(cluster)
        result = attempt.judge()
    assert (result.outcome, result.score) == (Outcome.FAILED, 0), result.text()
    for _ in range(2):
        with pytest.raises(ClusterError, match=r"APIService v1\.policy was edited"):
            cluster.reset()


def test_a_check_that_trips_over_the_answer_gives_0_and_says_so(cluster):
    def check(expect):
        expect.that(expect.now.node("controlplane")["spec"]["taints"], "It should", "it is not")
        expect.answer("word", {"right": 1}.get(expect.answers.get("word")))

    with Attempt(exercise(check), cluster) as attempt:
        record_answers(cluster, {"word": ["a list"]})
        assert (attempt.judge().outcome, attempt.check_error[:9]) == (Outcome.FAILED, "TypeError")
        record_answers(cluster, {"word": "wrong"})
        cluster.untaint("controlplane", "node-role.kubernetes.io/control-plane")
        result = attempt.judge()
    assert (result.outcome, attempt.check_error) == (Outcome.FAILED, "KeyError: 'taints'")
    assert "something that it reads is missing" in result.text()


def uneven_parts(expect):
    with expect.part(1):
        expect.nodes().unchanged()


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        (lambda expect: None, "never fail"),
        (uneven_parts, "add up"),
        (lambda e: {}["k"], "KeyError"),
    ],
)
def test_a_faulty_check_is_the_labs_fault(cluster, check, fault):
    with Attempt(exercise(check), cluster) as attempt:
        cluster.cordon("node01")
        record_answers(cluster, {"word": "any"})
        result = attempt.judge()
    assert result.outcome is Outcome.UNJUDGED
    assert fault in result.text()


def test_parts_score_alone_but_a_guard_costs_everything(cluster):
    def check(expect):
        for name in ("one", "two"):
            with expect.part(1):
                expect.pod(name).running()
        expect.nodes().unchanged()

    with Attempt(exercise(check), cluster) as attempt:
        cluster.run("two")
        assert attempt.judge().score == 1
        cluster.cordon("node01")
        assert attempt.judge().score == 0


def test_history_knows_how_a_pod_left(cluster):
    causes = {}

    def check(expect):
        causes.update({pod["metadata"]["name"]: cause for pod, cause in expect.departures()})
        expect.gone("deleted", by="eviction")

    with Attempt(exercise(check), cluster) as attempt:
        for name, node in zip(("deleted", "drained", "ejected"), WORKERS, strict=True):
            cluster.run(name, spec={"nodeName": node})
        cluster.wait()
        cluster.delete("deleted")
        cluster.drain("node02", force=True, ignore_daemonsets=True)
        cluster.taint("node03", "a:NoExecute")
        assert "but it was deleted directly" in attempt.judge().text()
    assert causes == {"deleted": "deletion", "drained": "eviction", "ejected": "taint"}


def test_a_students_text_stays_text(cluster):
    asked = exercise(lambda expect: expect.answer("word", "right"))
    with Attempt(asked, cluster) as attempt:
        record_answers(cluster, {"word": "<script>alert(1)</script>"})
        html = result_bundle(asked, attempt.judge())["text/html"]
    assert "&lt;script&gt;" in html
    assert "<script" not in html


@pytest.mark.parametrize(
    ("given", "right", "is_right"),
    [
        (" pending", "Pending", True),
        ("Running", "Pending", False),
        (2.0, 2, True),
        (True, 1, False),
        ("yes", True, True),
        ("no", True, False),
        ("node03, node01", {"node01", "node03"}, True),
        (["node01"], {"node01", "node03"}, False),
        (["b", "a"], ["a", "b"], False),
        ("none", set(), True),
        (["node01"], "node01", True),
        ({"a": "1"}, {"a": 1}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        (None, set(), False),
    ],
)
def test_answers_are_read_in_any_fair_spelling(given, right, is_right):
    assert means(given, right) is is_right

"""Workloads on the real control plane: what is said of them, and that their fixes work."""

import pytest
import yaml

from schedlab import WORKERS, InputError, explain_dump
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import name_of, template_pod
from schedlab.rules.requests import requests_of
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.notebooks.source import find_lab
from tests.commands import kubectl
from tests.explain.builders import (
    apart,
    claim,
    limit_range,
    mounts,
    near,
    pod,
    storage_class,
    term,
    thing,
    workload,
)
from tests.explain.fixing import apply_fix
from tests.explain.rig import until
from tests.explain.scenes import assert_the_dump_says_the_same, dump_of


def job_spec(**spec):
    return {"template": {"spec": pod(restartPolicy="Never", **spec)["spec"]}}


def quota(**hard):
    return thing("ResourceQuota", "share", spec={"hard": hard})


def test_faulty_nodes_are_repaired_and_the_rule_is_kept(cluster):
    with Attempt(find_lab("10-incidents").exercises["morning-after"], cluster) as attempt:
        story = cluster.explain("tiles")
        assert yaml.safe_load(story.fix) is None
        assert sorted(story.recipe.command.splitlines()) == [
            "kubectl label node node03 example.com/rack=c example.com/rakc-",
            "kubectl taint node node02 repairs=tonight:NoSchedule-",
            "kubectl uncordon node02",
        ]
        apply_fix(cluster, story)
        assert attempt.judge().score == 3


def test_more_replicas_than_hosts(cluster):
    hard = workload("Deployment", "hard", replicas=4, affinity=apart(term({"app": "hard"})))
    cluster.apply(hard)
    cluster.wait()
    story = cluster.explain("hard")
    assert story.notes[0].startswith("4 replicas, 3 hosts")
    assert "control-plane" not in story.fix
    assert "What this gives up: Pods that were kept apart may share" in story.fix
    kubectl(cluster, "patch", "deployment/hard", "-p", story.fix)
    cluster.wait("deployment/hard")
    assert {found["node"] for found in cluster.pods("app=hard")} <= set(WORKERS)


def test_a_cronjob_is_fixed_in_its_job_template(cluster):
    cluster.label("node02", "pool=batch")
    spec = {"schedule": "0 0 1 1 *", "concurrencyPolicy": "Forbid"}
    cronjob = thing(
        "CronJob",
        "nightly",
        spec=spec | {"jobTemplate": {"spec": job_spec(nodeSelector={"pool": "bacth"})}},
    )
    cluster.apply(cronjob)
    waiting = cluster.explain("cronjob/nightly")
    assert (
        waiting.headline == 'cronjob/nightly has no pods: it waits for its schedule, "0 0 1 1 *".'
    )
    assert "pool: batch" in waiting.fix

    kubectl(cluster, "create", "job", "run-1", "--from=cronjob/nightly")
    cluster.wait("job/run-1", "Pending")
    story = cluster.explain("nightly")
    assert "no later run starts until this one ends" in story.notes[0]
    assert story.recipe.last == ["kubectl delete job run-1 -n default"]
    assert_the_dump_says_the_same(cluster)
    apply_fix(cluster, story)
    kubectl(cluster, "create", "job", "run-2", "--from=cronjob/nightly")
    cluster.wait("job/run-2")


def test_a_job_is_kept_when_only_a_node_is_at_fault(cluster):
    cluster.cordon("node02")
    job = thing("Job", "crunch", spec=job_spec(nodeSelector={HOSTNAME: "node02"}))
    cluster.apply(job)
    cluster.wait("job/crunch", "Pending")
    assert cluster.explain("crunch").fix == "# Run: kubectl uncordon node02\n# Then its pod runs.\n"
    template_pod(job)["spec"]["nodeSelector"] = {HOSTNAME: "node03"}
    with pytest.raises(InputError, match=r"(?i)cannot (be )?change"):
        cluster.explain(job)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_a_quota_that_stops_the_second_pod(cluster, kind):
    subject = workload(kind, "web", replicas=3)
    if kind == "Job":
        subject = thing(kind, "web", spec=job_spec() | {"parallelism": 3})
    cluster.apply([quota(pods=1), subject])
    cluster.wait()
    until(lambda: "exceeded quota" in str(cluster.explain("web")))
    story = cluster.explain("web")
    assert "The ResourceQuota share allows 1 pods. With 1 in use" in story.notes[1]
    assert story.fix == ""


def test_a_misspelt_class_is_corrected(cluster):
    subject = workload("Deployment", "web", runtimeClassName="bxoed")
    cluster.apply([thing("RuntimeClass", "boxed", handler="runc"), subject])
    cluster.wait()
    apply_fix(cluster, cluster.explain("web"))
    cluster.wait("deployment/web")


def test_a_pod_that_waits_for_a_provisioner(cluster):
    made = storage_class("made", provisioner="example.com/none")
    cluster.apply([made, claim("data", "made"), pod(volumes=mounts("data"))])
    cluster.wait()
    assert "waits for example.com/none to make a volume" in cluster.explain("p").headline


def test_a_file_brings_its_own_namespace_classes_and_limits(cluster):
    def census():
        found = kubectl(
            cluster, "get", "ns,sa,pc,runtimeclass,limits,deploy,po", "-A", "-o", "name"
        )
        return found.stdout

    spec = {"priorityClassName": "gold", "runtimeClassName": "heavy", "serviceAccountName": "own"}
    objects = [
        thing("Namespace", "shop"),
        thing("ServiceAccount", "own"),
        thing("PriorityClass", "gold", value=5, preemptionPolicy="Never"),
        thing("RuntimeClass", "heavy", handler="runc", overhead={"podFixed": {"cpu": "1"}}),
        limit_range(defaultRequest={"cpu": "2"}),
        pod("one", namespace="shop", **spec),
        workload("Deployment", "web", replicas=3, **spec),
    ]
    before = census()
    story = cluster.explain(objects, namespace="shop")
    assert census() == before
    assert story.headline.startswith("deployment/web would run 2 of 3 pods")
    assert "3 replicas, room for 2: the rest are held back by a lack of cpu." in story.notes
    assert "one would fit node01, node02 or node03." in story.notes[-1]
    cluster.apply(objects, namespace="shop")
    cluster.wait()
    assert "has 2 of 3 pods Running" in cluster.explain("web", namespace="shop").headline


def test_a_workload_finds_its_company_later_in_the_file(cluster):
    cache = workload("Deployment", "cache", affinity=near(term({"app": "web"})))
    story = cluster.explain([cache, workload("Deployment", "web")])
    assert story.headline.startswith("A pod of deployment/cache would fit")


def test_a_template_goes_through_the_servers_admission(cluster):
    story = cluster.explain(workload("Deployment", "web", serviceAccountName="lost"))
    assert story.headline == "deployment/web would get no new pods."
    assert 'serviceaccount "lost" not found' in story.notes[0]


def test_a_change_to_a_live_workload_is_judged_as_a_rollout(cluster):
    gateway = workload("Deployment", "gw", replicas=3, affinity=apart(term({"app": "gw"})))
    cluster.apply(gateway)
    cluster.wait("deployment/gw")
    assert "would need no new pods" in cluster.explain(gateway).headline
    template_pod(gateway)["spec"]["containers"][0]["image"] = "nginx"
    story = cluster.explain(gateway)
    assert (
        story.headline == "deployment/gw would get stuck in its rollout, with 0 of 3 pods updated."
    )
    assert "maxUnavailable: 1" in story.fix


@pytest.mark.parametrize(
    "extra",
    [
        {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "db"}},
        quota(services=1),
        thing("Namespace", "safe")
        | {
            "metadata": {
                "name": "safe",
                "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
            }
        },
    ],
    ids=name_of,
)
def test_what_is_not_modelled_is_never_said_to_fit(cluster, extra):
    story = cluster.explain([extra, pod()])
    assert story.headline == "p may fit node01, node02 or node03."
    assert f"/{name_of(extra)}" in story.unmodelled[0]


def test_a_pod_that_does_not_go_holds_up_its_successor(cluster):
    cluster.apply(workload("StatefulSet", "db"))
    cluster.wait("statefulset/db")
    kubectl(
        cluster, "patch", "pod", "db-0", "-p", '{"metadata": {"finalizers": ["example.com/x"]}}'
    )
    kubectl(cluster, "delete", "pod", "db-0", "--wait=false")
    cluster.wait()
    story = cluster.explain("db")
    assert "db-0 is Terminating" in story.headline
    assert story.notes[0] == "The StatefulSet makes no successor until this pod has gone."
    assert explain_dump(dump_of(cluster)).causes[0].cause == "Pods that do not go"


def test_no_fix_is_offered_while_the_server_refuses_for_another_reason(cluster):
    subject = workload("Deployment", "web", serviceAccountName="lost", requests={"cpu": "9"})
    assert cluster.explain(subject).fix == ""
    cluster.apply(subject)
    cluster.wait()
    story = cluster.explain("web")
    assert ('"lost" not found' in story.notes[0], story.fix) == (True, "")


def test_a_daemonset_that_cannot_surge(cluster):
    logs = workload("DaemonSet", "logs", ports=[{"hostPort": 80}])
    logs["spec"]["updateStrategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    cluster.apply(logs)
    cluster.wait("daemonset/logs")
    assert cluster.explain("logs").fix == ""
    template_pod(logs)["spec"]["containers"][0]["image"] = "nginx"
    assert "would stay Pending" in cluster.explain(logs).headline
    cluster.apply(logs)
    cluster.wait()
    kubectl(cluster, "patch", "ds/logs", "-p", cluster.explain("logs").fix)
    kubectl(cluster, "rollout", "status", "ds/logs", "--timeout=60s")


def test_a_file_may_loosen_a_limit_and_free_room(cluster):
    big = workload("Deployment", "big", replicas=3, requests={"cpu": "3"})
    job = thing("Job", "hook", spec=job_spec())
    cluster.apply([big, job])
    cluster.wait()
    cluster.apply(limit_range(max={"cpu": "1"}))
    big["spec"]["replicas"] = 0
    template_pod(job)["spec"]["containers"][0]["image"] = "nginx"
    web = workload("Deployment", "web", replicas=3, requests={"cpu": "2"})
    story = cluster.explain([limit_range(max={"cpu": "2"}), job, web, big])
    assert story.headline.startswith("deployment/web would run all of its 3 pods.")
    assert story.notes[-1].startswith("kubectl would leave job/hook as it is.")


def test_a_pod_is_replaced_only_if_the_quota_has_room_for_the_new_one(cluster):
    def cpu():
        return requests_of(cluster.snapshot().pod("p"))["cpu"]

    cluster.apply([quota(cpu="1"), pod(requests={"cpu": "500m"})])
    with pytest.raises(InputError, match="exceeded quota"):
        cluster.apply(pod(requests={"cpu": "2"}))
    assert cpu() == 500
    cluster.apply(pod(requests={"cpu": "1"}))
    assert cpu() == 1000

"""How a Job ends on the embedded backend, where no container does."""

import pytest

from schedlab.rules.layout import FINISH
from schedlab.rules.objects import condition, phase_of
from tests.commands import kubectl
from tests.contract.objects import manifest, pod_spec, workload

HOOK = {"annotations": {"helm.sh/hook": "pre-install"}}


@pytest.fixture(autouse=True)
def _embedded(cluster):
    if cluster.backend != "embedded":
        pytest.skip("On kind, containers end by themselves")


def outcome(cluster):
    cluster.wait()
    snapshot = cluster.snapshot()
    [job] = snapshot.jobs
    return condition(job, "Complete").get("status"), list(map(phase_of, snapshot.pods_of(job)))


def test_a_job_runs_until_its_pod_is_annotated(cluster):
    cluster.apply(workload("Job"))
    assert outcome(cluster) == (None, ["Running"])
    kubectl(cluster, "annotate", "pods", "-l", "job-name=app", f"{FINISH}=true")
    assert outcome(cluster) == ("True", ["Succeeded"])


def test_the_annotation_in_a_template_finishes_every_pod(cluster):
    job = workload("Job", completions=3, parallelism=2)
    job["spec"]["template"]["metadata"]["annotations"] = {FINISH: "true"}
    cluster.apply(job)
    assert outcome(cluster) == ("True", ["Succeeded"] * 3)


def test_helms_hooks_finish_by_themselves(cluster):
    job, pod = (
        workload("Job"),
        manifest("Pod", "test", spec=pod_spec() | {"restartPolicy": "Never"}),
    )
    for hook in (job, pod):
        hook["metadata"] |= HOOK
    cluster.apply([job, pod])
    assert outcome(cluster) == ("True", ["Succeeded"])
    assert phase_of(cluster.snapshot().pod("test")) == "Succeeded"


def test_a_pod_that_would_be_restarted_keeps_running(cluster):
    cluster.run("web")
    kubectl(cluster, "annotate", "pod", "web", f"{FINISH}=true")
    cluster.wait()
    assert phase_of(cluster.snapshot().pod("web")) == "Running"

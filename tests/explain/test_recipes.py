"""The cell and the command that a fix shows are run as they stand."""

import pytest
import yaml
from jupyter_client.manager import run_kernel

from schedlab import WORKERS, explain_dump
from schedlab.explain.phrases import title_of
from schedlab.rules.objects import last_applied, uid_of
from schedlab.ui.explanation import explanation_html
from tests.explain.builders import container, pod, thing, workload
from tests.explain.fixing import in_shell
from tests.explain.scenes import assert_the_dump_says_the_same, dump_of
from tests.practice.kernels import run_cell

TYPO = {"nodeSelector": {"poool": "batch"}}
JOB = {"template": {"spec": pod(restartPolicy="Never", **TYPO)["spec"]}}
STUCK = {
    "pod/typo": pod("typo", namespace="side", **TYPO),
    "pod/gated": pod("gated", namespace="side", schedulingGates=[{"name": "example.com/wait"}]),
    "pod/big": pod("big", namespace="side", requests={"cpu": "500"}),
    "deployment/web": workload("Deployment", "web", replicas=2, **TYPO),
    "statefulset/db": workload("StatefulSet", "db", **TYPO),
    "daemonset/logs": workload("DaemonSet", "logs", requests={"cpu": "500"}),
    "job/crunch": thing("Job", "crunch", spec=JOB),
}
BY_KUBECTL = """kubectl run plain -n side --image=x \
  --overrides='{"spec": {"nodeSelector": {"pool": "bacth"}}}'"""


@pytest.fixture
def stuck(cluster):
    cluster.label("node02", "pool=batch")
    cluster.apply(thing("Namespace", "side"))
    cluster.apply(list(STUCK.values()), namespace="side")
    in_shell(cluster, BY_KUBECTL)
    cluster.wait()
    return [*STUCK, "pod/plain"]


def assert_all_run(cluster, targets):
    for target in targets:
        cluster.wait(target, namespace="side")


def test_the_cell(cluster, stuck, tmp_path):
    gated = uid_of(cluster.snapshot().pod("gated", "side"))
    with run_kernel(cwd=tmp_path) as kernel:
        run_cell(kernel, "import schedlab; schedlab.connect()")
        for target in stuck:
            recipe = cluster.explain(target, namespace="side").recipe
            assert "rror" not in run_cell(kernel, recipe.cell), recipe.cell
            for part in (recipe.yaml, "\n".join(recipe.diff)):
                for magic in ("", "%%apply\n"):
                    assert "only a part of an object" in run_cell(kernel, magic + part), part
    assert_all_run(cluster, stuck)
    assert uid_of(cluster.snapshot().pod("gated", "side")) == gated


@pytest.mark.parametrize("from_dump", [False, True])
def test_the_command(cluster, stuck, from_dump):
    for target in stuck:
        story = cluster.explain(f"{target} -n side")
        if from_dump:
            story = explain_dump(dump_of(cluster), f"{target} -n side")
        assert story.to_json()["fix_command"].splitlines()[0] in str(story)
        in_shell(cluster, story.recipe.command)
    assert_all_run(cluster, stuck)


def test_the_change_is_shown_and_the_rest_is_kept(cluster):
    cluster.label("node02", "pool=batch")
    secretive = container(env=[{"name": "PASSWORD", "value": "hunter2"}])
    cluster.apply(pod(labels={"tier": "web"}, containers=[secretive], **TYPO))
    story = explain_dump(dump_of(cluster), "p")
    assert story.recipe.diff == [
        "  spec:",
        "    nodeSelector:",
        "-     poool: batch",
        "+     pool: batch",
    ]
    assert "hunter2" not in str(story) + explanation_html(story) + str(story.to_json())
    in_shell(cluster, story.recipe.command)
    cluster.wait("p")
    fixed = cluster.snapshot().pod("p")
    assert fixed["metadata"]["labels"] == last_applied(fixed)["metadata"]["labels"]
    assert fixed["spec"]["containers"][0]["env"] == secretive["env"]


def test_a_cell_that_makes_a_pod_again_does_not_need_the_old_one(cluster):
    """Marking runs an answer cell on a new scene."""
    cluster.taint("node01", "tier=silver:NoSchedule")
    cluster.taint(["node02", "node03"], "tier=gold:NoSchedule")
    written = pod(labels={"a": "b"}, tolerations=[{"key": "tier", "value": "Gold"}])
    cluster.core.create_namespaced_pod("default", written)
    magic, _, manifest = cluster.explain("p").recipe.cell.partition("\n")
    assert magic == "%%apply"
    assert yaml.safe_load(manifest)["spec"].keys() == written["spec"].keys()
    cluster.delete("p")
    cluster.apply(manifest)
    cluster.wait("p")
    assert [one["node"] != "node01" for one in cluster.pods("a=b")] == [True]


def runtime(label="sandbox", taint="sandbox"):
    rules = {"nodeSelector": {"runtime": label}, "tolerations": [{"key": "only", "value": taint}]}
    return thing("RuntimeClass", "boxed", handler="runc", scheduling=rules)


def defaults(memory):
    limits = [{"type": "Container", "default": {"memory": memory}}]
    return thing("LimitRange", "house", spec={"limits": limits})


@pytest.mark.parametrize("wrong", [runtime("sandbx"), runtime(taint="sandbx"), defaults("64Ti")])
def test_a_slip_in_what_admission_adds_is_mended_there(cluster, wrong):
    cluster.label("node03", "runtime=sandbox")
    cluster.taint("node03", "only=sandbox:NoSchedule")
    right = [runtime(), defaults("64Mi")]
    cluster.apply([wrong if one["kind"] == wrong["kind"] else one for one in right])
    cluster.apply(workload("Deployment", "web", replicas=2, runtimeClassName="boxed"))
    cluster.wait()
    story = cluster.explain("web")
    if wrong["kind"] == "RuntimeClass":
        assert not story.fix and "RuntimeClass boxed allow no node" in story.notes[0]
    cluster.apply(right)
    assert_the_dump_says_the_same(cluster)
    story = cluster.explain("web")
    assert "keeps what it was given" in story.fix and "LimitRange gives" not in str(story)
    assert "web-" not in story.recipe.cell  # Marking would meet pods of other names.
    in_shell(cluster, story.recipe.command)
    cluster.wait("deployment/web")


def test_the_way_down_to_a_new_field_is_not_shown_as_new(cluster):
    cluster.taint(WORKERS, "a=b:NoSchedule")
    diff = cluster.explain(workload("Deployment", "web")).recipe.diff
    assert [line[0] for line in diff[:4]] == [" ", " ", " ", "+"]


def test_a_manifest_that_is_not_applied_yet(cluster):
    cluster.label("node02", "pool=batch")
    for manifest in (pod("new", **TYPO), STUCK["deployment/web"]):
        in_shell(cluster, cluster.explain(manifest).recipe.command)
        cluster.wait(title_of(manifest))

"""The code that the board shows must do what the click does."""

import ast
import os
import shlex
import subprocess

import pytest
from kubernetes.client.api_client import ApiClient

from schedlab import WORKERS, InputError, SchedlabError
from schedlab.kube.tables import notable_labels
from schedlab.rules.layout import HOSTNAME, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    controller_of,
    is_cordoned,
    name_of,
    namespace_of,
    phase_of,
    uid_of,
)
from schedlab.rules.taints import AUTOMATIC_PREFIX, format_taint, taints_of
from schedlab.ui.board import node_steps, pod_steps
from tests.commands import BIN
from tests.contract.objects import workload

ON_NODE01 = {HOSTNAME: "node01"}
TWO = ["node01", "node02"]


def tainted(cluster):
    cluster.taint(TWO, "spray=old:NoSchedule", "spray:PreferNoSchedule")


def labelled(cluster):
    cluster.label(TWO, "disk=hdd", "old=yes")


def cordoned(cluster):
    cluster.cordon(WORKERS)


def with_web(cluster):
    cluster.run("web", replicas=2, node_selector=ON_NODE01)


def with_bare_pod(cluster):
    with_web(cluster)
    cluster.run("bee", node_selector=ON_NODE01)


def with_hive(cluster):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "hive"}})


def with_stateful_set(cluster):
    cluster.apply(workload("StatefulSet", replicas=1))


def with_job(cluster):
    cluster.apply(workload("Job"))


def with_scratch_data(cluster):
    volumes = [{"name": "scratch", "emptyDir": {}}]
    cluster.run("cache", replicas=1, node_selector=ON_NODE01, spec={"volumes": volumes})


def with_lost_pod(cluster):
    cluster.run("lost", spec={"nodeName": "node09"})


def with_a_budget(cluster):
    """It lets one pod go at a time."""
    cluster.cordon(["node02", "node03"])
    cluster.run("web", replicas=2)
    cluster.wait()
    cluster.uncordon(["node02", "node03"])
    budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    cluster.apply(kind | {"metadata": {"name": "web"}, "spec": budget})


def drain(**options):
    return node_steps.drain(["node01"], ignore_daemonsets=True, **options)


SUCCEEDING = {
    "taint": (tainted, node_steps.taint(["node02", "node03"], "spray=mortein", "NoSchedule")),
    "untaint": (tainted, node_steps.untaint(TWO, "spray=old:NoSchedule")),
    "label": (labelled, node_steps.label(TWO, "disk=ssd, old- fast=true")),
    "cordon": (labelled, node_steps.cordon(TWO)),
    "uncordon": (cordoned, node_steps.uncordon(TWO)),
    "drain by force": (with_bare_pod, drain(force=True, grace_period=0)),
    "drain some": (with_bare_pod, drain(pod_selector="app in (web, db)")),
    "drain by deletion": (
        with_scratch_data,
        drain(delete_emptydir_data=True, disable_eviction=True, grace_period=1),
    ),
    "create a pod": (
        labelled,
        pod_steps.create("no", tolerations="a=1:NoExecute b", seconds=30, selector="old=yes"),
    ),
    "create a deployment": (labelled, pod_steps.create("web", replicas=2, selector="disk=none")),
    "create elsewhere": (with_hive, pod_steps.create("web -n hive", selector="disk=none")),
    "replace a pod": (with_bare_pod, pod_steps.create("bee", tolerations="a=1:NoSchedule")),
    "replace a deployment": (with_web, pod_steps.create("web", replicas=1)),
    "replace a stranded pod": (with_lost_pod, pod_steps.create("lost", stranded=["pod/lost"])),
    "drain under a budget": (with_a_budget, drain()),
    "scale": (with_web, pod_steps.scale("deployment/web", 0)),
    "scale a stateful set": (with_stateful_set, pod_steps.scale("statefulset/app", 2)),
    "delete a job": (with_job, pod_steps.delete("job/app")),
    "delete a pod": (with_bare_pod, pod_steps.delete("bee")),
    "delete by force": (with_lost_pod, pod_steps.delete("pod/lost", force=True)),
    "delete a deployment": (with_web, pod_steps.delete("deployment/web")),
    "reset": (tainted, pod_steps.reset()),
}
REFUSED = {
    "a DaemonSet": (with_web, node_steps.drain(["node01"])),
    "a bare pod": (with_bare_pod, drain()),
    "emptyDir": (with_scratch_data, drain()),
}


def by_click(cluster, step):
    try:
        step.run(cluster)
    except SchedlabError as error:
        return str(error)
    return None


def by_shell(cluster, step):
    variables = cluster.connection.home.variables()
    env = os.environ | variables | {"PATH": f"{variables['PATH']}{os.pathsep}{BIN}"}
    done = subprocess.run(["bash", "-c", step.shell], env=env, capture_output=True, text=True)
    return done.stderr if done.returncode else None


def by_python(cluster, step):
    ApiClient.set_default(cluster.api_client)  # As `connect()` does in a notebook.
    try:
        exec(step.python, {})
    except RuntimeError as error:
        return str(error)
    finally:
        ApiClient.set_default(None)
    return None


def state(cluster):
    cluster.wait()
    snapshot = cluster.snapshot()
    nodes = {
        name_of(node): (
            sorted(t for t in map(format_taint, taints_of(node)) if AUTOMATIC_PREFIX not in t),
            notable_labels(node),
            is_cordoned(node),
        )
        for node in snapshot.nodes
    }
    pods = [
        (
            controller_of(pod).get("name", name_of(pod)),
            phase_of(pod),
            pod["spec"]["tolerations"],
            pod["spec"].get("nodeSelector"),
        )
        for pod in snapshot.pods
        if namespace_of(pod) not in SYSTEM_NAMESPACES
    ]
    return nodes, sorted(pods, key=str)


def each_way(cluster, scene, step):
    """The state before, then for each way its error and the state after."""
    errors, afters = [], []
    for way in (by_click, by_shell, by_python):
        cluster.reset()
        scene(cluster)
        before = state(cluster)
        errors.append(way(cluster, step))
        afters.append(state(cluster))
    return before, errors, afters


@pytest.mark.parametrize(("scene", "step"), SUCCEEDING.values(), ids=SUCCEEDING)
def test_click_kubectl_and_python_make_the_same_change(cluster, scene, step):
    before, errors, (clicked, typed, coded) = each_way(cluster, scene, step)
    assert errors == [None, None, None]
    assert clicked != before
    assert typed == clicked
    assert coded == clicked


@pytest.mark.parametrize(("scene", "step"), REFUSED.values(), ids=REFUSED)
def test_all_three_refuse_the_same_drains(cluster, scene, step):
    (_, pods), errors, afters = each_way(cluster, scene, step)
    assert all(errors)
    assert [(nodes["node01"][2], left) for nodes, left in afters] == [(True, pods)] * 3


def test_all_three_return_when_a_deleted_pod_comes_back(cluster):
    with_stateful_set(cluster)
    cluster.wait()
    for way in (by_click, by_shell, by_python):
        old = uid_of(cluster.snapshot().pod("app-0"))
        assert way(cluster, pod_steps.delete("app-0")) is None
        cluster.wait()
        assert uid_of(cluster.snapshot().pod("app-0")) != old


def test_a_pod_is_not_lost_to_a_replacement_that_is_refused(cluster):
    cluster.run("bee")
    assert by_click(cluster, pod_steps.create("bee", selector="not/a/key=x"))
    assert cluster.snapshot().pod("bee")
    assert by_click(cluster, pod_steps.create("bee", selector="disk=ssd")) is None
    assert cluster.snapshot().pod("bee")["spec"]["nodeSelector"] == {"disk": "ssd"}


def test_a_pod_on_a_node_that_does_not_exist_is_deleted_by_force(cluster):
    with_lost_pod(cluster)
    cluster.run("waiting", node_selector={"disk": "none"})
    stranded = pod_steps.stranded_pods(cluster.snapshot())
    assert "--force" in pod_steps.delete("lost", stranded=stranded).shell
    assert "--force" not in pod_steps.delete("waiting", stranded=stranded).shell


def test_a_long_list_of_nodes_is_wrapped():
    nodes = [f"node{number:02}" for number in range(1, 21)]
    code = node_steps.cordon(nodes).python
    (loop,) = (node for node in ast.parse(code).body if isinstance(node, ast.For))
    assert ast.literal_eval(loop.iter) == nodes
    assert max(map(len, code.splitlines())) < 65


def test_a_dry_run_changes_nothing(cluster):
    before, errors, afters = each_way(cluster, with_web, drain(dry_run=True))
    assert errors == [None, None, None]
    assert afters == [before] * 3


@pytest.mark.parametrize("text", ["it's", 'a"b\\', "$(id)", "`id`;", "{1+1}", "<b>é😀", "\x1b[0m"])
def test_typed_text_stays_text(text):
    step = node_steps.label(["node01"], f"k={text}")
    assert shlex.split(step.shell) == [
        *shlex.split("kubectl label nodes node01"),
        f"k={text}",
        "--overwrite",
    ]
    constants = [n.value for n in ast.walk(ast.parse(step.python)) if isinstance(n, ast.Constant)]
    assert text in constants


@pytest.mark.parametrize(("text", "start"), [("a", "!"), ("{x}", "%%bash\n"), ("$x", "%%bash\n")])
def test_a_cell_is_safe_from_ipythons_own_expansion(text, start):
    step = node_steps.label(["node01"], f"k={text}")
    assert step.shell_cell == start + step.shell


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: node_steps.cordon([]), "Choose at least one node"),
        (lambda: node_steps.taint(TWO, "", "NoSchedule"), "team=blue"),
        (lambda: node_steps.taint(TWO, "a = b", "NoSchedule"), "no spaces"),
        (lambda: node_steps.taint(TWO, "a:NoSchedule-", "NoSchedule"), "use Untaint"),
        (lambda: node_steps.label(TWO, "--all=true"), "cannot start with a dash"),
        (lambda: pod_steps.create(""), "Give it a name"),
        (lambda: pod_steps.create("a", selector="ssd"), "key=value"),
        (lambda: pod_steps.create("a", tolerations="a:NoSchedule", seconds=5), "NoExecute"),
        (lambda: pod_steps.delete(""), "Name one pod"),
        (lambda: pod_steps.delete("node/node01"), "KIND/NAME"),
    ],
)
def test_a_form_that_makes_no_step_says_why(make, advice):
    with pytest.raises(InputError, match=advice):
        make()

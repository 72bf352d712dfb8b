"""What lab 12 says that none of its checks runs, and whether its invented dump could be real."""

import os
import re
from collections import Counter

import pytest
from jupyter_client.manager import run_kernel

import schedlab
from schedlab.api import Refused
from schedlab.rules.objects import condition, labels_of, namespace_of
from schedlab.rules.requests import amount, requests_of
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.commands import BIN, run
from tests.marking.notebooks import step_of
from tests.practice.kernels import run_cell

SOURCE = find_lab("12-before-the-scheduler")
LAB = SOURCE.module("exercises")
DUMP = LAB.other_cluster()


def test_the_explainer_finds_five_stuck_deployments_and_what_the_task_asks_about():
    causes = schedlab.explain_dump(DUMP.text()).causes
    details = {stuck.target: stuck.detail for cause in causes for stuck in cause.stuck}
    clues = {
        "checkout": "team-budget",
        "embedder": "large-defaults",
        "finetune": "example.com/cost-approval",
        "runner": "ip-10-0-3-126.ec2.internal",
        "sweep": "volcano",
    }
    assert details.keys() == {f"deployment/{name}" for name in clues}
    for name, clue in clues.items():
        assert clue in details[f"deployment/{name}"]


@pytest.mark.parametrize("name", ["runner", "embedder"])
def test_the_dump_has_the_schedulers_words(name):
    pod = next(
        pod
        for pod in DUMP.all("Pod")
        if labels_of(pod)["app"] == name and pod["status"]["phase"] == "Pending"
    )
    verdicts = schedlab.explain_dump(DUMP.text(), f"deployment/{name}", namespace_of(pod)).verdicts
    counts = Counter(
        reason.scheduler_says
        for verdict in verdicts.values()
        for reason in verdict.reasons
        if reason.plugin == verdict.reasons[0].plugin
    )
    phrases = ", ".join(sorted(f"{count} {phrase}" for phrase, count in counts.items()))
    message = condition(pod, "PodScheduled")["message"]
    assert message == f"0/{len(verdicts)} nodes are available: {phrases}."


def test_the_dumps_quotas_count_its_pods():
    quotas = DUMP.all("ResourceQuota")
    assert quotas
    for quota in quotas:
        pods = [pod for pod in DUMP.all("Pod") if namespace_of(pod) == namespace_of(quota)]
        for key, used in quota["status"]["used"].items():
            resource = key.removeprefix("requests.")
            assert amount(resource, used) == sum(requests_of(pod)[resource] for pod in pods)


def test_a_gate_cannot_be_added_and_only_a_gated_pod_takes_a_selector(cluster):
    def patch(**spec):
        cluster.connection.api.patch("/api/v1/namespaces/default/pods/held", {"spec": spec})

    cluster.run("held", spec=LAB.gates("example.com/a") | {"schedulerName": "night-shift"})
    with pytest.raises(Refused, match="only deletion is allowed"):
        patch(**LAB.gates("example.com/a", "example.com/b"))
    patch(nodeSelector={"disk": "ssd"})
    patch(schedulingGates=[])
    for change in ({"nodeSelector": {"rack": "a"}}, {"schedulerName": "default-scheduler"}):
        with pytest.raises(Refused, match="may not change fields"):
            patch(**change)


def test_a_pod_that_no_scheduler_tries_has_no_event(cluster):
    cluster.run("held", spec=LAB.gates("example.com/a"))
    cluster.run("stray", spec={"schedulerName": "night-shift"})
    cluster.run("plain")
    cluster.wait("plain")
    events = cluster.core.list_namespaced_event("default").items
    assert {event.involved_object.name for event in events} <= {"plain"}
    statuses = {pod["name"]: pod["status"] for pod in cluster.pods()}
    assert statuses == {"held": "SchedulingGated", "plain": "Running", "stray": "Pending"}


def test_a_limit_range_has_a_max_and_yields_to_a_containers_own_limit(cluster):
    def send(name, limit):
        main = LAB.container("main") | {"resources": {"limits": {"cpu": limit}}}
        cluster.run(name, spec={"containers": [main]})

    rule = {"type": "Container", "max": {"cpu": "100m"}, "defaultRequest": {"cpu": "10m"}}
    LAB.add(cluster, "LimitRange", "small", spec={"limits": [rule]})
    with pytest.raises(schedlab.InputError, match="maximum cpu usage per Container is 100m"):
        send("big", "200m")
    send("small", "80m")
    assert requests_of(cluster.snapshot().pod("small"))["cpu"] == 80


def test_the_lessons_commands_make_a_dump_and_explain_it(cluster, tmp_path):
    lesson = "\n".join(cell.source for cell in SOURCE.cells)
    (fetch,) = re.findall(r"(?s)```text\n(KINDS=.*?)```", lesson)
    (explain,) = re.findall(r"`(schedlab explain --from .*?)`", lesson)
    LAB.add(cluster, "ResourceQuota", "tight", spec={"hard": {"pods": "1"}})
    cluster.run("web", replicas=2)
    cluster.wait()
    script = f'eval "$(schedlab env)"\n{fetch}{explain}'
    variables = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    said = run("/bin/sh", "-ec", script, cwd=tmp_path, env=variables).stdout
    assert re.search(r"(?s)deployment/web.*ResourceQuota tight", said)


def test_the_last_exercise_works_in_a_new_kernel_and_leaves_no_file(cluster, tmp_path):
    cells = build_notebook(SOURCE, solutions=True).cells
    steps = list(map(step_of, cells))
    start, end = (steps.index((role, "from-a-dump")) for role in ("setup", "test"))
    code = [cell.source for cell in cells[start : end + 1] if cell.cell_type == "code"]
    with run_kernel(cwd=tmp_path) as kernel:
        said = "".join(run_cell(kernel, source) for source in code)
    assert "deployment/checkout" in said
    assert "Passed" in said
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == []

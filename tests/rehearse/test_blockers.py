"""Rehearsals of made-up clusters, whose blockers are known."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from schedlab import InputError, rehearse
from schedlab.backends.home import Home
from schedlab.rules.layout import HOSTNAME, ZONE
from tests.commands import BIN, DOCS, run_documented, schedlab
from tests.copies.fleet import Fleet, healthy, plant, pod_spec
from tests.explain.builders import apart, term
from tests.machine import leftovers

pytestmark = [pytest.mark.cluster, pytest.mark.any_worker]


def causes(result):
    return {(blocker.target, blocker.cause) for blocker in result.blockers}


@pytest.mark.core
def test_one_drain_finds_every_blocker_and_the_printed_fixes_clear_theirs(own_home, tmp_path):
    fleet = healthy(6, 4)
    planted, dump = plant(fleet), fleet.saved(tmp_path / "cluster.json")
    done = schedlab("rehearse", "drain", fleet.nodes[0], "--from", dump, "--json", check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"], result["room"]) == (1, False, None)
    assert sorted((b["target"], b["cause"]) for b in result["blockers"]) == sorted(planted.items())
    assert {"target": "deployment/cache", "namespace": "shop"} in result["down"]
    assert not [app for app in result["down"] if app["target"] == "statefulset/db"]
    assert not own_home.root.exists()

    schedlab("up", "--from", dump)
    for blocker in result["blockers"]:
        if command := blocker["fix"].partition("\n")[2]:
            schedlab(*shlex.split(command))
            del planted[blocker["target"]]
    assert len(planted) == 5
    assert causes(rehearse.drain(fleet.nodes[0])) == set(planted.items())


def test_a_surge_gets_a_full_cluster_through_its_upgrade():
    fleet = Fleet(3, cpu="1")
    fleet.daemon_set("agent")
    fleet.deployment("web", fleet.nodes * 2, cpu="450m")
    fleet.budget("web", maxUnavailable=1)
    stuck = rehearse.upgrade(dump=fleet.dump())
    assert causes(stuck) == {("deployment/web", "no-room")}
    assert "the budget web holds up the drain" in stuck.blockers[0].detail
    steps = []
    surged = rehearse.upgrade(dump=fleet.dump(), surge=1, progress=steps.append)
    assert (surged.ok, surged.down) == (True, [])
    assert "Replacing ip-10-0-3 (3 of 3)" in steps


def test_an_outage_asks_no_budget_and_names_what_does_not_come_back():
    fleet = Fleet(3)
    first, second, third = fleet.nodes
    fleet.daemon_set("agent")
    fleet.deployment("strict", [first, first])
    fleet.budget("strict", maxUnavailable=0)
    fleet.stateful_set("db", [first], tie=ZONE)
    fleet.deployment("clingy", [first], tolerations=[{"operator": "Exists"}])
    fleet.deployment("lonely", fleet.nodes, affinity=apart(term({"app": "lonely"}, HOSTNAME)))
    fleet.deployment("elsewhere", [second, third])
    once = pod_spec(restartPolicy="Never")
    for name, limit in (("training", 0), ("report", 3)):
        job = fleet.workload("Job", name, {"job": name}, once, backoffLimit=limit)
        fleet.pod(f"{name}-a", first, once, {"job": name}, job)
    result = rehearse.outage(selector=f"{ZONE}=eu-west-1a", dump=fleet.dump())
    assert causes(result) == {
        ("statefulset/db", "pinned-by-volume"),
        ("deployment/clingy", "never-evicted"),
        ("deployment/lonely", "unmet-rule"),
        ("job/training", "job-fails"),
    }
    down = [app.target for app in result.down]
    assert down == ["deployment/clingy", "deployment/strict", "statefulset/db"]


def test_a_drain_names_pods_that_do_not_go_and_hides_other_namespaces_on_request():
    fleet = Fleet(3)
    first, second, third = fleet.nodes
    fleet.deployment("held", [first])
    fleet.find("Pod", "held-5d9c-0")["metadata"] |= {
        "deletionTimestamp": "2026-05-02T10:00:00Z",
        "finalizers": ["example.com/<b>"],
    }
    fleet.deployment("stranded", [second])
    fleet.find("Node", second)["status"]["conditions"][0]["status"] = "Unknown"
    fleet.namespace = "default"
    fleet.pod("bare", first, pod_spec())
    fleet.pod("bystander", third, pod_spec())
    result = rehearse.drain([first, second], dump=fleet.dump(), namespace="shop")
    assert causes(result) == {(f"deployment/{n}", "does-not-go") for n in ("held", "stranded")}
    assert "1 blocker in other namespaces" in result.notes[0]
    assert "example.com/&lt;b&gt; holds it" in result._repr_html_()


def test_scale_counts_the_room_and_says_what_limits_it():
    fleet = Fleet(3, cpu="1")
    fleet.deployment("web", fleet.nodes[:1], cpu="300m")
    most = rehearse.scale("deploy/web", dump=fleet.dump())
    assert (most.ok, most.room) == (True, 9)
    assert "cpu" in most.notes[0]
    fleet.add("ResourceQuota", "few", spec={"hard": {"pods": "4"}})
    asked = rehearse.scale("web -n shop", 6, dump=fleet.dump())
    assert (asked.room, causes(asked)) == (4, {("deployment/web", "refused")})


def test_new_replicas_of_a_stateful_set_get_volumes():
    fleet = Fleet(2, cpu="200m")
    fleet.stateful_set("db", fleet.nodes[:1])
    result = rehearse.scale("sts/db", 5, dump=fleet.dump())
    assert (result.room, causes(result)) == (4, {("statefulset/db", "no-room")})


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda dump: rehearse.drain(dump=dump), "Name nodes, or give a selector"),
        (lambda dump: rehearse.upgrade(surge=-1, dump=dump), "whole number from 0"),
        (lambda dump: rehearse.upgrade(namespace="shpo", dump=dump), 'Did you mean "shop"'),
        (lambda dump: rehearse.outage(selector="pool=genral", dump=dump), 'mean "pool=general"'),
        (lambda dump: rehearse.scale("deployment/ap0", dump=dump), 'mean "deployment/app0"'),
    ],
)
def test_a_slip_gets_a_next_step(call, says):
    with pytest.raises(InputError, match=says):
        call(healthy(3, 6).dump())


def test_ctrl_c_leaves_nothing_behind(tmp_path_factory):
    dump = healthy(20, 6).saved(tmp_path_factory.mktemp("dump") / "cluster.json")
    with subprocess.Popen(
        [BIN / "schedlab", "rehearse", "upgrade", "--from", dump], stderr=subprocess.PIPE, text=True
    ) as command:
        assert any("Replacing" in line for line in command.stderr)
        (home,) = homes_of(command.pid)
        assert leftovers(home)
        os.kill(command.pid, signal.SIGINT)
        assert "Traceback" not in command.stderr.read()
    assert command.returncode == 130
    assert leftovers(home) == []
    assert not home.root.exists()


def homes_of(owner):
    """The homes of the clusters that this process owns. A supervisor's arguments name both."""
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return [Home(Path(words[-2])) for words in commands if words[-1:] == [str(owner)]]


def test_the_page_takes_a_reader_from_a_dump_to_a_cleared_blocker(own_home, tmp_path):
    page = DOCS / "rehearsals.md"
    printed = run_documented(page, cwd=tmp_path)
    shown = re.findall(r"(?ms)^```text\n(.*?)^```$", page.read_text())
    assert len(shown) == 2
    assert all(text in printed for text in shown)


CLUSTERS_OWN = f"""\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {{kubeconfig: /etc/kubernetes/scheduler.conf}}
leaderElection: {{leaderElect: true}}
extenders: [{{urlPrefix: "http://127.0.0.1:0", filterVerb: filter}}]
profiles:
- pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions: [{{key: {HOSTNAME}, operator: In, values: [NODE]}}]
"""


def test_a_clusters_own_configuration_decides_where_successors_can_go(tmp_path):
    fleet = Fleet(2)
    fleet.deployment("web", fleet.nodes[:1])
    dump, file = fleet.saved(tmp_path / "cluster.json"), tmp_path / "scheduler.yaml"
    file.write_text(CLUSTERS_OWN.replace("NODE", fleet.nodes[0]))
    options = ("--from", dump, "--scheduler-config", file)
    done = schedlab("rehearse", "drain", fleet.nodes[0], *options, "--json", check=False)
    result = json.loads(done.stdout)
    [blocker] = result["blockers"]
    assert (blocker["cause"], "addedAffinity" in blocker["detail"]) == ("unmet-rule", True)
    assert any("extenders were not called" in note for note in result["notes"])

    file.write_text(file.read_text() + "  plugins: {score: {enabled: [{name: Coscheduling}]}}\n")
    done = schedlab("rehearse", "drain", fleet.nodes[0], *options, check=False)
    assert done.returncode == 2
    assert re.search(r'scheduler.yaml, line 14: .*"Coscheduling" does not exist', done.stderr)


def test_the_practice_clusters_own_profiles_go_into_its_copy(cluster):
    profile = CLUSTERS_OWN.replace("NODE", "node01").replace(
        "- plugin", "- schedulerName: mine\n  plugin"
    )
    cluster.apply(re.sub("(?m)^(client|extenders).*", "", profile))
    cluster.run("web", replicas=1, spec={"schedulerName": "mine"})
    cluster.wait("deployment/web")
    assert causes(rehearse.drain("node01")) == {("deployment/web", "unmet-rule")}

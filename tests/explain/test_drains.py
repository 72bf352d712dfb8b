"""The stories of nodes and budgets, held to what the eviction API and kubectl drain really do."""

import json

import pytest

from schedlab import explain_dump
from schedlab.errors import InputError
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import is_ready, name_of
from tests.commands import kubectl, schedlab
from tests.explain.builders import pod, thing, workload
from tests.explain.fixing import apply_fix
from tests.explain.rig import until
from tests.explain.scenes import comparable, dump_of

GATE = "example.com/ok"


def budget(name="guard", app="web", **spec):
    return thing(
        "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": app}}} | spec
    )


def on_node01(cluster, *objects):
    cluster.cordon(["node02", "node03"])
    cluster.apply(list(objects))
    cluster.wait()
    cluster.uncordon(["node02", "node03"])


def open_gates(cluster, count):
    status = json.dumps({"status": {"conditions": [{"type": GATE, "status": "True"}]}})
    web = [one for one in cluster.snapshot().pods if name_of(one).startswith("web")]
    for one in web[:count]:
        kubectl(cluster, "patch", "pod", name_of(one), "--subresource=status", "-p", status)
    until(lambda: sum(is_ready(p) for p in cluster.snapshot().pods if "web" in name_of(p)) == count)
    cluster.wait()


def told(cluster, target):
    story = cluster.explain(target)
    assert comparable(explain_dump(dump_of(cluster), target))["causes"] == story.to_json()["causes"]
    return story


def drains(cluster, *flags, seconds=60):
    flags = "--ignore-daemonsets", f"--timeout={seconds}s", *flags
    return kubectl(cluster, "drain", "node01", *flags, check=False).returncode == 0


@pytest.mark.parametrize(
    ("budgets", "words"),
    [
        ([budget(minAvailable=2)], "needs 2 Ready pods out of 2, so it never allows an eviction"),
        ([budget(maxUnavailable="0%")], "never allows an eviction"),
        ([budget(minAvailable=1), budget("twin", minAvailable=1)], "guard and twin cover the same"),
    ],
)
def test_every_story_names_the_budget_and_the_fix_lets_the_drain_end(cluster, budgets, words):
    on_node01(cluster, workload("Deployment", "web", replicas=2), *budgets)
    for target in ("node/node01", "pdb/guard", "deployment/web"):
        assert words in " ".join(str(told(cluster, target)).split())
    story = cluster.explain("node01")
    assert story.headline == "node01 has 2 pods to move. A drain would not get through."
    assert not cluster.explain("web").fix
    with pytest.raises(InputError, match=words):
        cluster.drain("node01", ignore_daemonsets=True, timeout=0.1)
    assert [one.target for one in cluster.explain().causes[0].stuck] == ["deployment/web"]

    apply_fix(cluster, story)
    assert cluster.explain("node/node01").headline.endswith("Nothing would stop a drain.")
    cluster.drain("node01", ignore_daemonsets=True)


def test_who_is_held_is_what_the_eviction_api_says(cluster):
    gated = workload("Deployment", "web", replicas=3, readinessGates=[{"conditionType": GATE}])
    on_node01(cluster, gated)
    open_gates(cluster, 2)
    seen = set()
    for policy in ("IfHealthyBudget", "AlwaysAllow"):
        for least in range(4):
            cluster.apply(budget(minAvailable=least, unhealthyPodEvictionPolicy=policy))
            cluster.wait()
            for one in cluster.snapshot().pods_on("node01"):
                if name_of(one).startswith("web"):
                    body = thing("Eviction", name_of(one), deleteOptions={"dryRun": ["All"]})
                    path = f"/api/v1/namespaces/default/pods/{name_of(one)}/eviction"
                    asked = "create", "--raw", path, "-f", "-"
                    refused = kubectl(
                        cluster, *asked, input=json.dumps(body), check=False
                    ).returncode
                    said = "A drain would wait" in str(cluster.explain(name_of(one)))
                    assert said == bool(refused), (policy, least, is_ready(one))
                    seen.add((said, is_ready(one)))
    assert len(seen) == 4


@pytest.mark.parametrize("ready", [0, 1])
def test_a_drain_does_not_ask_for_replicas_that_would_not_turn_ready(cluster, ready):
    gated = workload("Deployment", "web", replicas=2, readinessGates=[{"conditionType": GATE}])
    on_node01(cluster, gated, budget(minAvailable=2))
    open_gates(cluster, ready)
    with pytest.raises(
        InputError, match=r"(?s)The budget guard.*unhealthyPodEvictionPolicy"
    ) as error:
        cluster.drain("node01", ignore_daemonsets=True, timeout=0.1)
    assert "replicas" not in str(error.value)


def test_a_budget_that_waits_for_a_successor_with_no_node(cluster):
    pinned = workload("Deployment", "web", replicas=2, nodeSelector={HOSTNAME: "node01"})
    on_node01(cluster, pinned)
    story = told(cluster, "node/node01")
    assert story.headline.endswith("A drain would end, but would leave pods Pending.")
    assert [cause for cause, _ in story.causes] == ["Nowhere else to run"]

    cluster.apply(budget(maxUnavailable=1))
    story = told(cluster, "node/node01")
    assert story.headline.endswith("A drain would not get through.")
    assert "the budget guard holds up the drain" in story.causes[0].stuck[0].detail
    assert told(cluster, "pdb/guard").headline.startswith("pdb/guard allows 1 eviction now.")
    with pytest.raises(InputError, match=r"Not Ready: web-\S+ \(Pending\)"):
        cluster.drain("node01", ignore_daemonsets=True, timeout=3)


def test_what_kubectl_refuses(cluster):
    scratch = workload("Deployment", "cache", volumes=[{"name": "tmp", "emptyDir": {}}])
    on_node01(cluster, pod("bare"), scratch)
    story = told(cluster, "node/node01")
    ((heading, stuck),) = story.causes
    assert heading == "Refused by kubectl drain"
    assert {one.target for one in stuck} == {"pod/bare", "deployment/cache"}
    assert "--force" in str(story) and "--delete-emptydir-data" in str(story)
    assert not drains(cluster)
    assert drains(cluster, "--force", "--delete-emptydir-data")


def test_a_budget_that_covers_nothing_and_names_that_are_not_there(cluster):
    cluster.apply([workload("Deployment", "shop"), budget(app="shpo", minAvailable=1)])
    assert told(cluster, "pdb/guard").headline == (
        "pdb/guard protects nothing. No pod in default has app=shpo. Did you mean app=shop?"
    )
    with pytest.raises(InputError, match=r'no node "node1". Did you mean "node01"'):
        cluster.explain("node/node1")
    with pytest.raises(InputError, match='Did you mean "guard"'):
        cluster.explain("pdb/gaurd")


def test_the_command_with_no_target_lists_what_is_stuck_in_every_namespace(cluster):
    assert "Nothing is waiting for a node. The cluster has" in schedlab("explain").stdout
    cluster.apply([thing("Namespace", "far"), pod("big", namespace="far", requests={"cpu": "99"})])
    assert "No room:\n  pod/big -n far\n" in schedlab("explain").stdout
    assert not json.loads(schedlab("explain", "-n", "default", "--json").stdout)["causes"]

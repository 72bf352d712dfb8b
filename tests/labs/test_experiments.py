"""What each control of each lab's experiment does, in the cluster and on the screen."""

import random
import re
from collections import Counter

import pytest

from schedlab import WORKERS
from schedlab.backends import lifecycle
from schedlab.polling import poll
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import is_cordoned
from schedlab.rules.taints import tolerations_of
from schedlab_grader.builders import budget
from schedlab_grader.notebooks.source import all_labs
from tests.labs.panel import Panel

SPRAY = "spray=mortein:NoSchedule"


def places(cluster, selector=""):
    """Each pod's node, or "" while it is Pending."""
    return {pod["name"]: pod["node"] for pod in cluster.pods(selector)}


def tally(cluster, selector=""):
    return Counter(places(cluster, selector).values())


def worker_taints(cluster):
    return {n["name"]: n["taints"] for n in cluster.nodes() if n["name"] in WORKERS and n["taints"]}


def spray_can(panel, cluster):
    assert panel.press("Start") == "No worker is sprayed yet."
    for number, node in enumerate(WORKERS, 1):
        assert panel.choose(f"Spray {node}", True) == f"node/{node} tainted"
        assert worker_taints(cluster) == dict.fromkeys(WORKERS[:number], SPRAY)
    assert "mosquito-1 is Pending" in panel.press("Release a mosquito")
    assert places(cluster) == {"mosquito-1": ""}
    said = panel.press("Release a bee")
    assert re.search(f"bee-2 .* on {places(cluster)['bee-2']}", said)
    assert places(cluster)["bee-2"] in WORKERS
    assert "bee-2" in panel.picture()

    assert panel.choose("Spray node02", False) == "node/node02 untainted"
    assert places(cluster)["mosquito-1"] == "node02"
    cluster.untaint("node01", SPRAY)  # As a click on the board does.
    assert poll(lambda: not panel.value("Spray node01"), 60)
    assert panel.choose("Spray node03", False) == "node/node03 untainted"
    assert worker_taints(cluster) == {}
    cluster.taint("node02", SPRAY)
    cluster.run("guest")
    assert poll(lambda: panel.value("Spray node02") and "guest" in panel.picture(), 60)
    panel.press("Start")
    assert (worker_taints(cluster), places(cluster)) == ({}, {})
    assert not any(panel.value(f"Spray {node}") for node in WORKERS)


def matcher(panel, cluster):
    said = panel.press("Start")
    assert "value blue green ✗ different" in said
    assert "left visitor Pending. You have found 0 of the 6" in said
    for control, value, taint, is_let_on, line in [
        ("Toleration: value", "blue", "app=blue:NoSchedule", True, "blue blue ✓ the same"),
        ("Taint on node01: key", "tier", "tier=blue:NoSchedule", False, "tier app ✗"),
        ("Toleration: key", "tier", "tier=blue:NoSchedule", True, "tier tier ✓ the same"),
        ("Taint on node01: value", "", "tier:NoSchedule", False, "(empty) blue ✗"),
        ("Taint on node01: effect", "NoExecute", "tier:NoExecute", False, "NoExecute NoSchedule ✗"),
        ("Toleration: effect", "", "tier:NoExecute", False, "✓ empty accepts any effect"),
        ("Toleration: value", "", "tier:NoExecute", True, "found 1 of the 6"),
        ("Toleration: operator", "Exists", "tier:NoExecute", True, "found 2 of the 6"),
    ]:
        said = panel.choose(control, value)
        assert worker_taints(cluster) == {"node01": taint}
        assert places(cluster) == {"visitor": "node01" if is_let_on else ""}
        assert line in said
        assert ("let visitor onto node01" in said) == is_let_on
    assert tolerations_of(cluster.snapshot().pod("visitor"))[0] == {
        "key": "tier",
        "operator": "Exists",
    }
    assert "Exists takes no value" in panel.choose("Toleration: value", "green")
    assert places(cluster) == {}


def stopwatch(panel, cluster):
    residents = dict.fromkeys(["bee", "mosquito", "moth"], "node01")
    assert "Three pods are running on node01" in panel.press("Start")
    assert places(cluster) == residents

    panel.choose("moth's timer (s)", 1)
    assert panel.press("Spray node01").endswith("It is Pending.")
    assert worker_taints(cluster) == {"node01": "spray=fog:NoSchedule"}
    assert places(cluster) == residents | {"latecomer": ""}
    assert tolerations_of(cluster.snapshot().pod("moth"))[0]["tolerationSeconds"] == 1
    assert "moth tolerates for 1 s" in panel.display()
    assert panel.display().count("still here") == 3

    panel.choose("ToggleButtons", "NoExecute")
    assert "node01 has spray=fog:NoExecute" in panel.press("Spray node01")
    assert poll(lambda: places(cluster) == {"bee": "node01", "latecomer": ""}, 60)
    assert re.fullmatch(r"mosquito [^✗]*✗ evicted .* moth .* bee .* still here", panel.display())


def slow_drain(panel, cluster):
    def on_node01():
        return sorted(n.split("-")[0] for n, node in places(cluster).items() if node == "node01")

    assert "node01 holds logs" in panel.press("Start")
    assert panel.press("Next step").startswith("1. CORDON.")
    assert is_cordoned(cluster.snapshot().node("node01"))
    for flag in ("ignore_daemonsets=True", "delete_emptydir_data=True", "force=True"):
        assert flag in panel.press("Next step")
        panel.choose(flag, True)
        assert on_node01() == ["logs", "sketch", "thumbs", "web"]
    assert panel.press("Next step") == "2. INSPECT. No objections."
    assert "sketch is gone for ever" in panel.press("Next step")
    assert re.search("Its Deployment made thumbs-.*, on node0[23]", panel.press("Next step"))
    assert "Refused with 429" in panel.press("Next step")
    assert on_node01() == ["logs", "web"]

    assert "web scaled" in panel.press("Add a web replica")
    assert len(places(cluster, "app=web")) == 2
    assert "Its Deployment made web-" in panel.press("Next step")
    assert panel.press("Next step").startswith("4. WAIT. Done")
    assert "node01 is open again" in panel.press("Uncordon node01")
    assert not is_cordoned(cluster.snapshot().node("node01"))
    assert on_node01() == ["logs"]


def selector_builder(panel, cluster):
    def matching(said):
        return re.findall(r"✓ (\w+) matches", said)

    assert matching(panel.press("Start")) == ["controlplane", *WORKERS]
    assert matching(panel.choose("disk", "disk=ssd")) == ["node01", "node02"]
    assert matching(panel.choose("input", "input!=test")) == ["node02"]
    assert "It cannot say input!=test" in panel.press("Run a pod with this selector")
    assert places(cluster) == {}

    assert matching(panel.choose("input", "")) == ["node01", "node02"]
    said = panel.choose("inmemory", "inmemory=redis")
    assert "kubectl get nodes -l 'disk=ssd,inmemory=redis'" in said
    assert "✗ node01 fails inmemory=redis ✓ node02 matches ✗ node03 fails disk=ssd" in said
    assert re.search("pod-1 .* on node02", panel.press("Run a pod with this selector"))
    assert places(cluster) == {"pod-1": "node02"}


def weights(panel, cluster):
    def seeker():
        return cluster.snapshot().pod("seeker")

    assert re.search("seeker .* on node01", panel.press("Start"))
    for control, value, node in [
        ("Prefer network=fast", 100, "node02"),
        ("Prefer disk=ssd", 100, "node02"),
        ("Prefer network=fast", 10, "node01"),
        ("Prefer memory=large", 100, "node02"),
        ("Require", "disk=ssd", "node01"),
    ]:
        assert re.search(f"seeker .* on {node}", panel.choose(control, value))
        assert places(cluster) == {"seeker": node}
    before = seeker()
    wishes = before["spec"]["affinity"]["nodeAffinity"]
    wishes = wishes["preferredDuringSchedulingIgnoredDuringExecution"]
    assert [wish["weight"] for wish in wishes] == [100, 10, 100]

    assert re.search("seeker .* on node01", panel.press("Schedule it again"))
    assert seeker()["metadata"]["uid"] != before["metadata"]["uid"]
    assert "seeker is Pending" in panel.choose("Require", "disk=nvme")


def eggs_and_baskets(panel, cluster):
    said = panel.press("Start")
    assert said.startswith("3 Running, 0 Pending.")
    assert said.endswith("If the fullest zone (east) fails: 1 left.")
    assert tally(cluster) == dict.fromkeys(WORKERS, 1)
    assert panel.choose("Replicas", 4).startswith("3 Running, 1 Pending.")
    assert tally(cluster) == dict.fromkeys([*WORKERS, ""], 1)
    assert panel.choose("Apart by", ZONE).startswith("2 Running, 2 Pending.")
    assert (tally(cluster)["node03"], tally(cluster)[""]) == (1, 2)
    assert panel.choose("Rule", "soft").startswith("4 Running, 0 Pending.")
    assert (tally(cluster).total(), tally(cluster)[""]) == (4, 0)
    cluster.scale("egg", 2)
    assert poll(lambda: panel.value("Replicas") == 2, 60)
    assert panel.choose("Rule", "hard").startswith("2 Running, 0 Pending.")


def spread(panel, cluster):
    assert panel.press("Start").endswith("The skew is 3 - 3 = 0, and maxSkew is 1.")
    assert tally(cluster) == {"node01": 3, "node03": 3}
    # The control plane's node counts as an empty place, though no pod may use it.
    assert "Pending 3" in panel.choose("across", HOSTNAME)
    assert tally(cluster) == dict.fromkeys(WORKERS, 1) | {"": 3}
    assert "controlplane" not in panel.choose("nodeTaintsPolicy: Honor", True)
    assert tally(cluster) == dict.fromkeys(WORKERS, 2)
    assert "node01 1 ■ node02 1 ■ node03 1 ■ Pending 0" in panel.choose("replicas", 3)
    assert tally(cluster) == dict.fromkeys(WORKERS, 1)
    assert panel.choose("maxSkew", 3).endswith("and maxSkew is 3.")
    assert tally(cluster) == {"node01": 3}
    panel.choose("or else", "ScheduleAnyway")
    (rule,) = cluster.snapshot().deployments[0]["spec"]["template"]["spec"][
        "topologySpreadConstraints"
    ]
    assert rule["whenUnsatisfiable"] == "ScheduleAnyway"
    cluster.scale("web", 2)
    assert poll(lambda: panel.value("replicas") == 2, 60)


def auction(panel, cluster):
    def seats():
        return {int(name.split("-")[1]): node for name, node in places(cluster).items()}

    assert "All four GPUs are taken" in panel.press("Start")
    assert seats() == {1: "node01", 2: "node01", 3: "node02", 4: "node02"}
    said = panel.press("Bid")
    assert "team-5 bids 500. team-1 was preempted on node01. team-5 now runs on node01." in said

    panel.choose("priority", 900)
    panel.choose("Polite: never preempt", True)
    assert "team-6 bids 900. It has to wait." in panel.press("Bid")
    assert seats() == {1: "", 2: "node01", 3: "node02", 4: "node02", 5: "node01", 6: ""}

    panel.choose("Polite: never preempt", False)
    panel.choose("GPUs", 3)
    assert "team-7 900 ■■■ waiting" in panel.press("Bid")
    said = panel.press("Finish the oldest job")
    # The waiting teams come back to the scheduler in no fixed order.
    winner = re.search(r"team-2 has finished. team-([16]) now runs on node01", said)[1]
    assert (seats()[int(winner)], seats()[7], 2 in seats()) == ("node01", "", False)
    cluster.delete("deployment/team-7")
    cluster.wait()
    assert "team-7" not in panel.press("Bid")


def faults_in(cluster):
    """Each fault on the workers, with the repair that it needs."""
    for name in WORKERS:
        node = cluster.snapshot().node(name)
        labels = node["metadata"]["labels"]
        signs = {
            "Uncordon it": is_cordoned(node),
            "Remove its taint": "repairs" in worker_taints(cluster).get(name, ""),
            "Fix its disk label": labels["disk"] != "ssd",
            "Fix its rack label": "example.com/rack" not in labels,
            "Give it a GPU": node["status"]["capacity"].get("example.com/gpu") != "1",
        }
        yield from ((name, repair) for repair, is_seen in signs.items() if is_seen)


def incidents(panel, cluster):
    def try_repair(node, repair):
        for control, value in (("node", node), ("repair", repair)):
            if panel.value(control) != value:
                panel.choose(control, value)
        return panel.press("Try this repair")

    random.seed(1)
    assert panel.press("Start").endswith("Faults to find: 1.")
    assert len(list(faults_in(cluster))) == 1
    panel.choose("faults", 4)
    assert panel.press("New incident").endswith("Faults to find: 4.")
    faults = list(faults_in(cluster))
    assert len(faults) == 4
    assert "0/4 nodes are available" in panel.press("Ask the scheduler")
    assert re.search("controlplane .* node01 .* node02 .* node03 ", panel.press("List the nodes"))
    assert re.search("shop.* Pending", panel.press("Give up and explain"))

    sound = next((n, r) for n in WORKERS for _, r in faults if (n, r) not in faults)
    assert "does not have that fault" in try_repair(*sound)
    while faults:
        assert list(faults_in(cluster)) == faults
        node, repair = faults.pop()
        said = try_repair(node, repair)
        assert said.startswith(f"Right: {node} ")
    assert said.endswith("3 of 3 pods of shop are Running. Incident closed. Wrong guesses: 1.")
    assert tally(cluster) == dict.fromkeys(WORKERS, 1)
    assert "nothing left to fix" in panel.press("Try this repair")
    cluster.cordon(["node01", "node02"])
    assert try_repair("node01", "Uncordon it").endswith("Faults to find: 1.")
    cluster.uncordon("node02")
    assert "nothing left to fix" in try_repair("node02", "Uncordon it")


def disks(panel, cluster):
    assert "Claim: none" in panel.press("Start")
    assert "Claim: Bound to disk-1" in panel.press("Make the claim")
    panel.choose("App needs", "node03")
    assert "App: Pending" in panel.press("Run the app")

    assert "disk-1 node01 10Gi Available" in panel.choose("Mode", "WaitForFirstConsumer")
    assert "Claim: Pending" in panel.press("Make the claim")
    panel.choose("App needs", "node03")
    assert "Bound to disk-3 App: Running on node03" in panel.press("Run the app")
    assert "Drain its node first" in panel.press("Delete the claim")

    panel.choose("App needs", "any worker")
    assert "Running on node03" in panel.press("Run the app")
    assert "App: Pending" in panel.press("Drain its node")
    assert "Running on node03" in panel.press("Uncordon")
    panel.press("Drain its node")
    assert "disk-3 node03 30Gi Released" in panel.press("Delete the claim")
    assert re.search("Running on node0[12]", panel.press("Make the claim"))
    assert list(tally(cluster)) in (["node01"], ["node02"])


def the_way_in(panel, cluster):
    def send(**boxes):
        names = {
            "quota": "The namespace has: a quota of 500m",
            "defaults": "The namespace has: a LimitRange: 200m by default",
            "request": "The pod has: its own request of 100m",
            "sidecar": "The pod has: a sidecar",
            "sandbox": "The pod has: a RuntimeClass: 150m overhead",
            "gate": "The pod has: a gate",
            "stranger": "The pod has: another scheduler",
        }
        for key, value in boxes.items():
            panel.choose(names[key], value)
        return panel.press("Send the pod")

    assert "send the pod" in panel.press("Start")
    assert panel.press("Remove the gate") == "No pod is waiting at a gate."
    assert re.match("There is no pod.*must specify requests.cpu", send(quota=True))
    assert places(cluster) == {}
    assert "main 100m you" in send(request=True)
    assert "main 200m the LimitRange" in send(request=False, defaults=True)
    assert re.match("There is no pod.*exceeded quota.*550m", send(sidecar=True, sandbox=True))

    said = send(request=True)
    assert said.startswith(f"The scheduler placed the pod on {places(cluster)['parcel']}.")
    assert "sidecar 200m the LimitRange main 100m you overhead 150m the RuntimeClass" in said
    assert re.search("waits at its gate.*The quota counts 450m of 500m", send(gate=True))
    assert "The scheduler placed the pod" in panel.press("Remove the gate")
    assert "waits at its gate" in send(stranger=True)
    assert "waits for the scheduler night-shift" in panel.press("Remove the gate")
    assert places(cluster) == {"parcel": ""}


def packing(panel, cluster):
    assert "on 4 nodes: 2 + 2 + 1 + 1" in panel.press("Start")
    assert "on 4 nodes" in panel.choose("The strategy for room: ToggleButtons", "MostAllocated")
    panel.choose("Weights (0 disables the plugin): spread", 0)
    assert "on 2 nodes: 3 + 3" in panel.choose("Weights (0 disables the plugin): balance", 0)
    assert "on 2 nodes: 3 + 3" in panel.choose("Weights (0 disables the plugin): room", 5)
    assert "2 of the six choices were ties" in panel.press("Place them again")
    said = panel.press("Add a pod, and show its scores")
    assert re.search("It was a tie.*by MostAllocated", said)
    assert sorted(tally(cluster).values()) == [1, 3, 3]


def gpu_shelf(panel, cluster):
    assert "ada t4 (free) ada a100 (free) bo h100 (free)" in panel.press("Start")
    assert panel.press("Delete the oldest pod") == "No pod has a claim."
    panel.choose("The pod: wants", "h100")
    panel.press("Send a pod")
    assert "bo h100 pod-1 Pending: pod-2" in panel.press("Send a pod")
    assert "bo h100 pod-2 Pending: none" in panel.press("Delete the oldest pod")

    panel.choose("The pod: or else", "t4")
    panel.choose("The pod: one shared claim", True)
    panel.press("Send a pod")
    assert "ada t4 pod-3, pod-4 ada a100 (free)" in panel.press("Send a pod")
    assert places(cluster) == {"pod-2": "bo", "pod-3": "ada", "pod-4": "ada"}


def ask_the_budget(panel, cluster):
    ready, unready = "Evict a Ready pod", "Evict a pod that is not Ready"
    assert panel.press("Start") == "The budget shop needs 3 Ready, has 4, and allows 1."
    assert "no such pod" in panel.press(unready)
    assert re.search("was evicted.*has 3, and allows 0", panel.press(ready))
    assert panel.value("Ready pods") == 3
    assert panel.press(ready).startswith("Refused with 429")
    assert "was evicted" in panel.press(unready)

    assert "has 2" in panel.choose("Ready pods", 2)
    assert panel.press(unready).startswith("Refused with 429")
    panel.choose("AlwaysAllow", True)
    assert "was evicted" in panel.press(unready)
    panel.choose("AlwaysAllow", False)
    assert "needs 2" in panel.choose("minAvailable", 2)
    assert "was evicted" in panel.press(unready)

    panel.choose("Ready pods", 4)
    assert "The budget second needs 0" in panel.choose("a second budget", True)
    assert re.match("Refused with 500.*more than one", panel.press(ready))
    assert panel.choose("Ready pods", 1).count("has 1,") == 2
    assert "second" not in panel.choose("a second budget", False)
    cluster.apply(budget("shop", minAvailable=1))
    assert poll(lambda: panel.value("minAvailable") == 1, 60)


WALKS = {
    "01-taints": spray_can,
    "02-tolerations": matcher,
    "03-effects": stopwatch,
    "04-cordon-drain": slow_drain,
    "05-selectors": selector_builder,
    "06-node-affinity": weights,
    "07-pod-affinity": eggs_and_baskets,
    "08-spread": spread,
    "09-resources-priority": auction,
    "10-incidents": incidents,
    "11-volumes-workloads": disks,
    "12-before-the-scheduler": the_way_in,
    "13-scoring-profiles": packing,
    "14-devices": gpu_shelf,
    "15-upgrade-day": ask_the_budget,
}


@pytest.mark.any_worker
@pytest.mark.parametrize("name", all_labs())
def test_it_waits_for_start_and_then_every_control_does_its_job(name, cluster, shared_home):
    lifecycle.up(shared_home, all_labs()[name].spec)
    cluster.run("mine")
    panel = Panel(all_labs()[name].module("experiment").build(cluster))
    assert list(places(cluster)) == ["mine"]
    WALKS[name](panel, cluster)
    assert "mine" not in places(cluster)
    assert panel.unused == set()

    cluster.reset()
    cluster.run("mine")
    for said in panel.use_everything_but_start():
        assert "press Start" in said
    assert (list(places(cluster)), worker_taints(cluster), panel.picture()) == (["mine"], {}, "")
    assert "press Start" not in panel.press("Start")
    assert "mine" not in places(cluster)

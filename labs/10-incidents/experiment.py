"""The incident generator: workers break at random, and the student names each repair."""

import random
from collections.abc import Callable
from typing import NamedTuple

import ipywidgets as widgets
from exercises import RACK

from schedlab import WORKERS, Cluster
from schedlab.rules.layout import GPU
from schedlab.rules.objects import Obj, dig, is_cordoned, labels_of
from schedlab.rules.taints import format_taint, taints_of
from schedlab_grader import Experiment
from schedlab_grader.builders import spread

RACKS = dict(zip(WORKERS, "abc", strict=True))
TAINT = "repairs=tonight:NoSchedule"
NEEDS = "shop has 3 replicas. Each needs disk=ssd and 1 GPU, and they spread over example.com/rack."


class Fault(NamedTuple):
    story: str
    is_on: Callable[[Obj], bool]
    cause: Callable[[str], object]
    repair: Callable[[str], object]


def faults_of(cluster: Cluster) -> dict[str, Fault]:
    """Return each fault that a node can have, by the name of its repair."""

    def label(node: str, *labels: str) -> object:
        return cluster.label(node, *labels, overwrite=True)

    return {
        "Uncordon it": Fault("was left cordoned", is_cordoned, cluster.cordon, cluster.uncordon),
        "Remove its taint": Fault(
            "still had a taint",
            lambda node: TAINT in map(format_taint, taints_of(node)),
            lambda node: cluster.taint(node, TAINT),
            lambda node: cluster.untaint(node, TAINT),
        ),
        "Fix its disk label": Fault(
            "had a misspelt disk label",
            lambda node: labels_of(node).get("disk") != "ssd",
            lambda node: label(node, f"disk={random.choice(['sdd', 'SSD'])}"),
            lambda node: label(node, "disk=ssd"),
        ),
        "Fix its rack label": Fault(
            "had its rack under the wrong key",
            lambda node: RACK not in labels_of(node),
            lambda node: label(node, f"{RACK}-", f"example.org/rack={RACKS[node]}"),
            lambda node: label(node, f"{RACK}={RACKS[node]}", "example.org/rack-"),
        ),
        "Give it a GPU": Fault(
            "had lost its GPU",
            lambda node: dig(node, "status", "capacity", GPU, default="0") == "0",
            lambda node: cluster.set_gpus(node, 0),
            lambda node: cluster.set_gpus(node, 1),
        ),
    }


def build(cluster: Cluster) -> widgets.Widget:
    faults = faults_of(cluster)
    possible = [(worker, name) for worker in WORKERS for name in faults]
    tries: list[bool] = []

    def unmended() -> list[tuple[str, str]]:
        """Ask the cluster, since a fault can also be mended on the board."""
        now = cluster.snapshot()
        return [(n, name) for n, name in possible if faults[name].is_on(now.node(n) or {})]

    def status() -> str:
        running = sum(pod["status"] == "Running" for pod in cluster.pods("app=shop"))
        return f"{running} of 3 pods of shop are Running."

    def begin() -> str:
        tries.clear()
        cluster.set_gpus(WORKERS, 1)
        for worker in WORKERS:
            cluster.label(worker, "disk=ssd", f"{RACK}={RACKS[worker]}")
        for worker, name in random.sample(possible, level.value):
            faults[name].cause(worker)
        spec = {"topologySpreadConstraints": [spread(RACK, {"app": "shop"})]}
        cluster.run("shop", replicas=3, gpus=1, node_selector={"disk": "ssd"}, spec=spec)
        return f"ALERT: {status()}\n{NEEDS}\nFaults to find: {level.value}."

    def page() -> str:
        cluster.reset()
        return begin()

    def ask_scheduler() -> str:
        return cluster.explain("deployment/shop").scheduler_message or status()

    def try_repair() -> str:
        if not (left := unmended()):
            return "There is nothing left to fix. Ask for a new incident."
        choice = (node.value, repair.value)
        tries.append(choice in left)
        if not tries[-1]:
            return f"{node.value} does not have that fault. {status()} Look at the evidence again."
        faults[repair.value].repair(node.value)
        found = f"Right: {node.value} {faults[repair.value].story}. {status()}"
        if left := unmended():
            return f"{found}\nFaults to find: {len(left)}."
        return f"{found}\nIncident closed. Wrong guesses: {tries.count(False)}."

    experiment = Experiment(cluster, scene=begin)
    level = widgets.IntSlider(1, min=1, max=4, description="faults")
    node = widgets.Dropdown(options=WORKERS, description="node")
    repair = widgets.Dropdown(options=list(faults), description="repair")
    return experiment.show(
        [level, experiment.button("New incident", page)],
        [
            experiment.button("Ask the scheduler", ask_scheduler),
            experiment.button("List the nodes", cluster.nodes),
            experiment.button("Give up and explain", lambda: cluster.explain("deployment/shop")),
        ],
        [node, repair, experiment.button("Try this repair", try_repair)],
    )

"""Eggs and baskets: place replicas under a rule, and count what one failure would leave."""

from collections import Counter

import ipywidgets as widgets
from exercises import rule

from schedlab import Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import dig
from schedlab.rules.snapshot import find
from schedlab_grader import Experiment

ZONES = {"node01": "east", "node02": "east", "node03": "west"}
KEYS = [("host", HOSTNAME), ("zone", ZONE), ("a misspelt key", "kubernetes.io/hostnme")]


def report(nodes: list[str], wanted: int) -> str:
    """Say what one failure would leave. `nodes` has the node of each running replica."""
    lines = [f"{len(nodes)} Running, {wanted - len(nodes)} Pending."]
    for noun, places in (("node", nodes), ("zone", [ZONES[node] for node in nodes])):
        for place, lost in Counter(sorted(places)).most_common(1):
            lines.append(f"If the fullest {noun} ({place}) fails: {len(nodes) - lost} left.")
    return "\n".join(lines)


def build(cluster: Cluster) -> widgets.Widget:
    def start() -> str:
        for node, zone in ZONES.items():
            cluster.label(node, f"{ZONE}={zone}")
        strength.value, key.value, replicas.value = "hard", HOSTNAME, 3
        return place()

    def place() -> str:
        # Begin from nothing: the old pods' rules would keep the new pods out.
        if find(cluster.snapshot().deployments, "egg"):
            cluster.delete("deployment/egg")
            cluster.wait()
        spec = rule("podAntiAffinity", "egg", key.value, soft=strength.value == "soft")
        cluster.run("egg", replicas=replicas.value, spec=spec)
        cluster.wait()
        nodes = [pod["node"] for pod in cluster.pods("app=egg") if pod["node"] in ZONES]
        return report(nodes, replicas.value)

    experiment = Experiment(cluster, scene=start)
    strength = widgets.Dropdown(
        description="Rule", options=[("hard (required)", "hard"), ("soft (preferred)", "soft")]
    )
    key = widgets.Dropdown(description="Apart by", options=KEYS)
    replicas = widgets.IntSlider(description="Replicas", min=1, max=6)
    experiment.follow(replicas, lambda now: dig(find(now.deployments, "egg"), "spec", "replicas"))
    return experiment.show(
        [experiment.on_change(menu, place) for menu in (strength, key)],
        [experiment.on_change(replicas, place)],
    )

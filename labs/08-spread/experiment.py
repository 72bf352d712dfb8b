"""The tug of war: pods that all want node01, against a spread constraint that holds them apart."""

from collections import Counter

import ipywidgets as widgets

from schedlab import NODES, Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import dig
from schedlab.rules.snapshot import find
from schedlab_grader import Experiment
from schedlab_grader.builders import node_term, spread

ZONES = {"node01": "east", "node02": "east", "node03": "west"}
_WISHES = [{"weight": 100, "preference": node_term(HOSTNAME, "In", "node01")}]
AFFINITY = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": _WISHES}}


def build(cluster: Cluster) -> widgets.Widget:
    def begin() -> str:
        for node, zone in ZONES.items():
            cluster.label(node, f"{ZONE}={zone}")
        return place()

    def place() -> str:
        if find(cluster.snapshot().deployments, "web"):
            cluster.delete("deployment/web")
            cluster.wait()
        rule = spread(
            key.value, {"app": "web"}, maxSkew=max_skew.value, whenUnsatisfiable=when.value
        )
        rule["nodeTaintsPolicy"] = "Honor" if honor.value else "Ignore"
        spec = {"affinity": AFFINITY, "topologySpreadConstraints": [rule]}
        cluster.run("web", replicas=replicas.value, spec=spec)
        cluster.wait()
        return chart()

    def chart() -> str:
        nodes = [pod["node"] for pod in cluster.pods("app=web")]
        hosts = {node: node for node in (ZONES if honor.value else NODES)}
        domains = ZONES if key.value == ZONE else hosts
        tally = Counter(domains.get(node) for node in nodes)
        counts = {domain: tally[domain] for domain in domains.values()}
        most, fewest = max(counts.values()), min(counts.values())
        rows = [*counts.items(), ("Pending", nodes.count(""))]
        bars = [f"{name:<13}{count}  {'■ ' * count}" for name, count in rows]
        skew = f"The skew is {most} - {fewest} = {most - fewest}, and maxSkew is {max_skew.value}."
        return "\n".join([*bars, "", skew])

    experiment = Experiment(cluster, scene=begin)
    replicas = widgets.IntSlider(6, min=1, max=9, description="replicas")
    experiment.follow(replicas, lambda now: dig(find(now.deployments, "web"), "spec", "replicas"))
    max_skew = widgets.IntSlider(1, min=1, max=5, description="maxSkew")
    key = widgets.Dropdown(options={"zones": ZONE, "nodes": HOSTNAME}, description="across")
    when = widgets.Dropdown(options=["DoNotSchedule", "ScheduleAnyway"], description="or else")
    honor = widgets.Checkbox(description="nodeTaintsPolicy: Honor", indent=False)
    rows = [[replicas, max_skew], [key, when, honor]]
    return experiment.show(*([experiment.on_change(one, place) for one in row] for row in rows))

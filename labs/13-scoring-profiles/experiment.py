"""Six replicas go through a profile whose strategy and weights the student sets."""

from collections import Counter

import ipywidgets as widgets

from schedlab import Cluster
from schedlab.rules.objects import Obj, name_of, node_of
from schedlab_grader import Experiment
from schedlab_grader.builders import container

USUAL = {"NodeResourcesFit": 1, "PodTopologySpread": 2, "NodeResourcesBalancedAllocation": 1}
CAPTIONS = ["room", "spread", "balance"]
REPLICA = {
    "schedulerName": "experiment",
    "containers": [container(resources={"requests": {"cpu": "1"}})],
}


def configuration(strategy: str, weights: dict[str, int]) -> Obj:
    score = {
        "disabled": [{"name": name} for name, weight in weights.items() if not weight],
        "enabled": [{"name": name, "weight": weight} for name, weight in weights.items() if weight],
    }
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [
            {"schedulerName": "experiment", "plugins": {"score": score}, "pluginConfig": [fit]}
        ],
    }


def build(cluster: Cluster) -> widgets.Widget:
    def replicas() -> list[Obj]:
        cluster.wait()
        return [pod for pod in cluster.snapshot().pods if name_of(pod).startswith("batch-")]

    def place() -> str:
        cluster.reset()
        cluster.apply(configuration(strategy.value, {n: s.value for n, s in sliders.items()}))
        cluster.run("batch", replicas=6, spec=REPLICA)
        counts = Counter(map(node_of, pods := replicas()))
        ties = sum("a tie" in cluster.explain(name_of(pod)).headline for pod in pods)
        shares = " + ".join(str(count) for _, count in counts.most_common())
        return (
            f"Six pods of 1 CPU are on {len(counts)} nodes: {shares}. A node has room for three.\n"
            f"{ties} of the six choices were ties, which luck decided. When a profile packs "
            "firmly, only the first pod on each node is a tie."
        )

    def one_more() -> object:
        before = set(map(name_of, replicas()))
        if not before:
            return "Place the pods first."
        cluster.scale("batch", len(before) + 1)
        return cluster.explain(min(set(map(name_of, replicas())) - before))

    experiment = Experiment(cluster, scene=place)
    strategy = widgets.ToggleButtons(options=["LeastAllocated", "MostAllocated"])
    sliders = {
        name: widgets.IntSlider(weight, 0, 10, description=caption, tooltip=name)
        for caption, (name, weight) in zip(CAPTIONS, USUAL.items(), strict=True)
    }
    for control in (strategy, *sliders.values()):
        experiment.on_change(control, place)
    return experiment.show(
        [widgets.Label("The strategy for room"), strategy],
        [widgets.Label("Weights (0 disables the plugin)"), *sliders.values()],
        [
            experiment.button("Place them again", place),
            experiment.button("Add a pod, and show its scores", one_more),
        ],
    )

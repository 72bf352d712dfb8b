"""The spray can: spray and wash workers, and release insects among them."""

from itertools import count

import ipywidgets as widgets
from exercises import SPRAY

from schedlab import WORKERS, Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, taints_of
from schedlab_grader import Experiment


def build(cluster: Cluster) -> widgets.Widget:
    numbers = count(1)

    def spray_box(node: str) -> widgets.Checkbox:
        def is_sprayed(now: Snapshot) -> bool:
            return SPRAY in map(format_taint, taints_of(now.node(node) or {}))

        def spray() -> str:
            return cluster.taint(node, SPRAY) if box.value else cluster.untaint(node, SPRAY)

        box = widgets.Checkbox(description=f"Spray {node}", indent=False)
        return experiment.on_change(experiment.follow(box, is_sprayed), spray)

    def release(insect: str, tolerations: list[str]) -> str:
        name = f"{insect}-{next(numbers)}"
        cluster.run(name, tolerations=tolerations)
        cluster.wait()
        return cluster.explain(name).headline

    experiment = Experiment(cluster, scene=lambda: "No worker is sprayed yet.")
    return experiment.show(
        [spray_box(node) for node in WORKERS],
        [
            experiment.button("Release a mosquito", lambda: release("mosquito", [])),
            experiment.button("Release a bee", lambda: release("bee", [SPRAY])),
        ],
    )

"""The spray can: spray and wash workers, and release insects among them."""

from itertools import count

import ipywidgets as widgets
from exercises import SPRAY

from schedlab import WORKERS, Cluster
from schedlab_grader import Experiment


def build(cluster: Cluster) -> widgets.Widget:
    numbers = count(1)

    def clear() -> str:
        for box in sprayed.values():
            box.value = False
        return "No worker is sprayed yet."

    def spray() -> str:
        tainted = {node["name"] for node in cluster.nodes() if SPRAY in node["taints"]}
        wanted = {node for node, box in sprayed.items() if box.value}
        done = [cluster.taint(node, SPRAY) for node in sorted(wanted - tainted)]
        done += [cluster.untaint(node, SPRAY) for node in sorted(tainted - wanted)]
        return "\n".join(done)

    def release(insect: str, tolerations: list[str]) -> str:
        name = f"{insect}-{next(numbers)}"
        cluster.run(name, tolerations=tolerations)
        cluster.wait()
        return cluster.explain(name).headline

    experiment = Experiment(cluster, scene=clear)
    sprayed = {
        node: widgets.Checkbox(description=f"Spray {node}", indent=False) for node in WORKERS
    }
    return experiment.show(
        [experiment.on_change(box, spray) for box in sprayed.values()],
        [
            experiment.button("Release a mosquito", lambda: release("mosquito", [])),
            experiment.button("Release a bee", lambda: release("bee", [SPRAY])),
        ],
    )

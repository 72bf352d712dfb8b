"""The tug of war: three weights pull one pod, and the real scheduler's scores show who wins."""

import ipywidgets as widgets
from exercises import affinity, term

from schedlab import Cluster
from schedlab_grader import Experiment

LABELS = {
    "node01": ["disk=ssd"],
    "node02": ["network=fast", "memory=large"],
    "node03": ["memory=large"],
}
WEIGHTS = {"disk=ssd": 60, "network=fast": 20, "memory=large": 20}
POD = "seeker"


def build(cluster: Cluster) -> widgets.Widget:
    def start() -> object:
        for node, labels in LABELS.items():
            cluster.label(node, *labels)
        for label, slider in sliders.items():
            slider.value = WEIGHTS[label]
        required.value = ""
        return place()

    def place() -> object:
        weights = {label: slider.value for label, slider in sliders.items() if slider.value}
        terms = [term(required.value)] if required.value else []
        if cluster.snapshot().pod(POD):
            cluster.delete(POD, force=True)
        cluster.run(POD, spec=affinity(*terms, weights=weights))
        cluster.wait()
        return cluster.explain(POD)

    experiment = Experiment(cluster, scene=start)
    look = {"style": {"description_width": "12em"}, "layout": {"width": "33em"}}
    sliders = {label: widgets.IntSlider(description=f"Prefer {label}", **look) for label in WEIGHTS}
    options = [("nothing", ""), *((label, label) for label in (*WEIGHTS, "disk=nvme"))]
    required = widgets.Dropdown(description="Require", options=options, **look)
    controls = [*sliders.values(), required]
    return experiment.show(
        *([experiment.on_change(control, place)] for control in controls),
        [experiment.button("Schedule it again", place)],
    )

"""The tug of war: three weights pull one pod, and the real scheduler's scores show who wins."""

import ipywidgets as widgets

from schedlab import Cluster
from schedlab.rules.objects import Obj
from schedlab_grader import Experiment

LABELS = {
    "node01": ["disk=ssd"],
    "node02": ["network=fast", "memory=large"],
    "node03": ["memory=large"],
}
WEIGHTS = {"disk=ssd": 60, "network=fast": 20, "memory=large": 20}
POD = "seeker"


def term(label: str) -> Obj:
    key, value = label.split("=")
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}


def build(cluster: Cluster) -> widgets.Widget:
    def start() -> object:
        for node, labels in LABELS.items():
            cluster.label(node, *labels)
        for label, slider in sliders.items():
            slider.value = WEIGHTS[label]
        required.value = ""
        return place()

    def place() -> object:
        rules: Obj = {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": slider.value, "preference": term(label)}
                for label, slider in sliders.items()
                if slider.value
            ]
        }
        if required.value:
            terms = {"nodeSelectorTerms": [term(required.value)]}
            rules["requiredDuringSchedulingIgnoredDuringExecution"] = terms
        if cluster.snapshot().pod(POD):
            cluster.delete(POD, force=True)
        cluster.run(POD, spec={"affinity": {"nodeAffinity": rules}})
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

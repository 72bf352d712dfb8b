"""The GPU shelf: pods claim three GPUs, and the student sees who holds which."""

from itertools import count

import ipywidgets as widgets

from schedlab import Cluster
from schedlab.rules.objects import Obj, dig, name_of, node_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab_grader import Experiment
from schedlab_grader.builders import claiming, device_class, device_slice, manifest

DRIVER = "gpu.example.com"
SHELF = {"ada": {"t4": "16Gi", "a100": "40Gi"}, "bo": {"h100": "80Gi"}}
MODELS = [model for models in SHELF.values() for model in models]
ANY, NOTHING = "any GPU", "nothing"


def claim_spec(models: list[str]) -> Obj:
    ways = []
    for number, model in enumerate(models, 1):
        rule = "true" if model == ANY else f'device.attributes["{DRIVER}"].model == "{model}"'
        selectors = [{"cel": {"expression": rule}}]
        ways.append({"name": f"choice-{number}", "deviceClassName": "gpu", "selectors": selectors})
    return {"devices": {"requests": [{"name": "gpu", "firstAvailable": ways}]}}


def own_pods(now: Snapshot) -> list[Obj]:
    """Return the pods that have a claim, oldest first."""
    pods = [pod for pod in now.pods if pod["spec"].get("resourceClaims")]
    return sorted(pods, key=lambda pod: (len(name_of(pod)), name_of(pod)))


def shelf(now: Snapshot) -> str:
    """Return a table of the GPUs and their users, and the pods that wait."""
    users = {
        (result["pool"], result["device"]): dig(claim, "status", "reservedFor", default=[])
        for claim in now.resourceclaims
        for result in dig(claim, "status", "allocation", "devices", "results", default=[])
    }
    lines = ["NODE  GPU   USED BY"]
    for node, models in SHELF.items():
        for number, model in enumerate(models):
            names = ", ".join(user["name"] for user in users.get((node, f"gpu-{number}"), []))
            lines.append(f"{node:<6}{model:<6}{names or '(free)'}")
    waiting = ", ".join(name_of(pod) for pod in own_pods(now) if not node_of(pod))
    return "\n".join([*lines, "", f"Pending: {waiting or 'none'}"])


def build(cluster: Cluster) -> widgets.Widget:
    def report(news: str) -> str:
        cluster.wait()
        return f"{news}\n\n{shelf(cluster.snapshot())}"

    def scene() -> str:
        cluster.apply(device_class("gpu", DRIVER))
        for node, models in SHELF.items():
            devices = [{"model": model, "memory": memory} for model, memory in models.items()]
            cluster.apply(device_slice(node, DRIVER, *devices))
        return report("All three GPUs are free.")

    def send() -> str:
        now = cluster.snapshot()
        last = name_of((own_pods(now) or [manifest("Pod", "")])[-1]).removeprefix("pod-")
        names = (f"pod-{n}" for n in count(int(last) + 1 if last.isdecimal() else 1))
        name = next(one for one in names if not now.pod(one))
        models = [model for model in (first.value, second.value) if model != NOTHING]
        # A claim cannot be edited, so each wish has its own.
        wish, spec = "-or-".join(models).replace(ANY, "any"), claim_spec(models)
        if not shared.value:
            cluster.apply(manifest("ResourceClaimTemplate", wish, spec={"spec": spec}))
        elif not find(now.resourceclaims, wish):
            cluster.apply(manifest("ResourceClaim", wish, spec=spec))
        cluster.run(name, spec=claiming(wish, template=not shared.value))
        return report(f"{name} names the {'claim' if shared.value else 'template'} {wish}.")

    def delete() -> str:
        if not (pods := own_pods(cluster.snapshot())):
            return "No pod has a claim."
        cluster.delete(name_of(pods[0]))
        return report(f"{name_of(pods[0])} was deleted.")

    experiment = Experiment(cluster, scene)
    look = {"layout": {"width": "auto"}, "style": {"description_width": "initial"}}
    first = widgets.Dropdown(options=[ANY, *MODELS], description="wants", **look)
    second = widgets.Dropdown(options=[NOTHING, ANY, *MODELS], description="or else", **look)
    shared = widgets.Checkbox(description="one shared claim", indent=False, **look)
    return experiment.show(
        [widgets.Label("The pod"), first, second, shared],
        [experiment.button("Send a pod", send), experiment.button("Delete the oldest pod", delete)],
    )

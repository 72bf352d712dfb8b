"""The way in: one pod is sent through admission, and the student sees how far it gets."""

import ipywidgets as widgets

from schedlab import Cluster, InputError
from schedlab.rules.objects import Obj, dig, node_of
from schedlab.rules.requests import requests_of
from schedlab_grader import Experiment
from schedlab_grader.builders import container, manifest

QUOTA = manifest("ResourceQuota", "budget", spec={"hard": {"requests.cpu": "500m"}})
LIMITS = [{"type": "Container", "defaultRequest": {"cpu": "200m"}}]
DEFAULTS = manifest("LimitRange", "defaults", spec={"limits": LIMITS})
SANDBOX = manifest(
    "RuntimeClass", "sandbox", handler="runc", overhead={"podFixed": {"cpu": "150m"}}
)


def box(text: str) -> widgets.Checkbox:
    layout = {"width": "auto", "margin": "2px 6px 2px 14px"}
    return widgets.Checkbox(description=text, indent=False, layout=layout)


def bill(written: Obj, stored: Obj) -> list[str]:
    """Return a table of each share of the pod's CPU, and who put it there."""
    rows = []
    for field in ("initContainers", "containers"):
        for mine, its in zip(written.get(field, []), stored["spec"].get(field, []), strict=True):
            cpu = dig(its, "resources", "requests", "cpu", default="")
            author = "you" if mine.get("resources") else "the LimitRange"
            rows.append((its["name"], cpu or "0", author if cpu else "nobody"))
    if overhead := dig(stored, "spec", "overhead", "cpu"):
        rows.append(("overhead", overhead, "the RuntimeClass"))
    rows = [("PART", "CPU", "WRITTEN BY"), *rows, ("in all", f"{requests_of(stored)['cpu']}m", "")]
    return [f"{part:<10}{cpu:>5}  {author}" for part, cpu, author in rows]


def fate(pod: Obj) -> str:
    if node_of(pod):
        return f"The scheduler placed the pod on {node_of(pod)}."
    if pod["spec"].get("schedulingGates"):
        return "The pod exists, and waits at its gate."
    if pod["spec"]["schedulerName"] != "default-scheduler":
        return f"The pod exists, and waits for the scheduler {pod['spec']['schedulerName']}."
    return "The scheduler found no node for the pod."


def build(cluster: Cluster) -> widgets.Widget:
    sent: Obj = {}

    def pod_spec() -> Obj:
        main = container()
        if own_request.value:
            main["resources"] = {"requests": {"cpu": "100m"}}
        spec: Obj = {"containers": [main]}
        if sidecar.value:
            spec["initContainers"] = [container("sidecar", restartPolicy="Always")]
        if sandbox.value:
            spec["runtimeClassName"] = "sandbox"
        if gate.value:
            spec["schedulingGates"] = [{"name": "example.com/approval"}]
        if stranger.value:
            spec["schedulerName"] = "night-shift"
        return spec

    def report() -> str:
        cluster.wait()
        now = cluster.snapshot()
        pod = now.pod("parcel") or {}
        lines = [fate(pod), "", *bill(sent, pod)]
        for one in now.resourcequotas:
            used, hard = (one["status"][key]["requests.cpu"] for key in ("used", "hard"))
            lines += ["", f"The quota counts {used} of {hard}."]
        return "\n".join(lines)

    def send() -> str:
        cluster.reset()
        chosen = ((QUOTA, quota), (DEFAULTS, defaults), (SANDBOX, sandbox))
        cluster.apply([rule for rule, choice in chosen if choice.value])
        cluster.wait()
        sent.clear()
        sent.update(pod_spec())
        try:
            cluster.run("parcel", spec=sent)
        except InputError as error:
            return f"There is no pod.\n{error}"
        return report()

    def lift() -> str:
        if not dig(cluster.snapshot().pod("parcel"), "spec", "schedulingGates"):
            return "No pod is waiting at a gate."
        removal = [{"op": "remove", "path": "/spec/schedulingGates"}]
        cluster.core.patch_namespaced_pod("parcel", "default", removal)
        return report()

    experiment = Experiment(cluster, scene=lambda: "Tick some boxes, and send the pod.")
    quota, defaults = box("a quota of 500m"), box("a LimitRange: 200m by default")
    own_request, sidecar = box("its own request of 100m"), box("a sidecar")
    sandbox = box("a RuntimeClass: 150m overhead")
    gate, stranger = box("a gate"), box("another scheduler")
    return experiment.show(
        [widgets.Label("The namespace has"), quota, defaults],
        [widgets.Label("The pod has"), own_request, sidecar, sandbox, gate, stranger],
        [experiment.button("Send the pod", send), experiment.button("Remove the gate", lift)],
    )

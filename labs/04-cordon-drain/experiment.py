"""A drain in slow motion: each press takes the next step that `kubectl drain` would."""

import ipywidgets as widgets
from exercises import LOGS
from kubernetes.client import ApiException, V1Eviction, V1ObjectMeta

from schedlab import Cluster, InputError
from schedlab.rules.objects import is_cordoned
from schedlab_grader import Experiment
from schedlab_grader.builders import budget, landing_on

NODE = "node01"
TOO_MANY_REQUESTS = 429


def evict(cluster: Cluster, name: str) -> str:
    before = {pod["name"] for pod in cluster.pods()}
    eviction = V1Eviction(metadata=V1ObjectMeta(name=name))
    try:
        cluster.core.create_namespaced_pod_eviction(name, "default", eviction)
    except ApiException as error:
        if error.status != TOO_MANY_REQUESTS:
            raise
        return f"Refused with 429: the budget cannot spare {name}. A drain asks again and again."
    cluster.wait()
    for pod in cluster.pods():
        if pod["name"] not in before:
            return f"{name} is gone. Its Deployment made {pod['name']}, on {pod['node']}."
    return f"{name} is gone for ever. It had no controller to make another."


def build(cluster: Cluster) -> widgets.Widget:
    daemons, empty_dir, force = (
        widgets.Checkbox(description=f"{flag}=True", indent=False, layout={"width": "17em"})
        for flag in ("ignore_daemonsets", "delete_emptydir_data", "force")
    )
    is_inspected = False

    def scene() -> str:
        nonlocal is_inspected
        is_inspected = False
        for box in (daemons, empty_dir, force):
            box.value = False
        with landing_on(cluster, NODE):
            cluster.run("sketch")
            scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
            cluster.run("thumbs", replicas=1, spec=scratch)
            cluster.run("web", replicas=1)
        cluster.apply([LOGS, budget("web", minAvailable=1)])
        return (
            f"{NODE} holds logs (a DaemonSet), sketch (a bare pod), thumbs (with an emptyDir) "
            "and web (with a budget)."
        )

    def inspect() -> str:
        nonlocal is_inspected
        try:
            cluster.drain(
                NODE,
                ignore_daemonsets=daemons.value,
                delete_emptydir_data=empty_dir.value,
                force=force.value,
                dry_run=True,
            )
        except InputError as objections:
            return f"2. INSPECT. {objections}"
        is_inspected = True
        return "2. INSPECT. No objections."

    def step() -> str:
        nonlocal is_inspected
        if not is_cordoned(cluster.snapshot().node(NODE) or {}):
            is_inspected = False
            cluster.cordon(NODE)
            return f"1. CORDON. {NODE} takes no new pods. Its own are still running."
        if not is_inspected:
            return inspect()
        if leaving := [pod["name"] for pod in cluster.pods("app!=logs") if pod["node"] == NODE]:
            return f"3. EVICT. {evict(cluster, leaving[0])}"
        return f"4. WAIT. Done: only DaemonSet pods are left on {NODE}. It stays cordoned."

    def uncordon() -> str:
        cluster.uncordon(NODE)
        return f"{NODE} is open again. Did any pod move?"

    def add_replica() -> str:
        return cluster.scale("web", len(cluster.pods("app=web")) + 1)

    experiment = Experiment(cluster, scene=scene)
    return experiment.show(
        [daemons, empty_dir, force],
        [
            experiment.button("Next step", step),
            experiment.button("Add a web replica", add_replica),
            experiment.button(f"Uncordon {NODE}", uncordon),
        ],
    )

"""Ask the budget: the student makes pods Ready or not, and tries to evict one."""

import json

import ipywidgets as widgets
from kubernetes import client

from schedlab import Cluster
from schedlab.rules.objects import (
    Obj,
    dig,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab_grader import Experiment
from schedlab_grader.builders import budget

GATE = "example.com/healthy"
REPLICAS = 4


def pods_of_shop(now: Snapshot) -> list[Obj]:
    """Return the app's pods, the Ready ones first."""
    pods = [p for p in now.pods if labels_of(p).get("app") == "shop" and not is_terminating(p)]
    return sorted(pods, key=lambda pod: (not is_ready(pod), name_of(pod)))


def in_budget(now: Snapshot, field: str) -> object:
    return dig(find(now.poddisruptionbudgets, "shop"), "spec", field)


def box(text: str) -> widgets.Checkbox:
    layout = {"width": "auto", "margin": "2px 6px 2px 18px"}
    return widgets.Checkbox(description=text, indent=False, layout=layout)


def slider(text: str) -> widgets.IntSlider:
    return widgets.IntSlider(description=text, max=REPLICAS, style={"description_width": "8em"})


def build(cluster: Cluster) -> widgets.Widget:
    def report() -> str:
        cluster.wait()
        # A change to a pod with two budgets is counted by only one, so ask for a new count.
        for one in cluster.snapshot().poddisruptionbudgets:
            cluster.policy.patch_namespaced_pod_disruption_budget_status(
                name_of(one), namespace_of(one), {"status": {"observedGeneration": 0}}
            )
        cluster.wait()
        lines = [
            f"The budget {name_of(one)} needs {status['desiredHealthy']} Ready, "
            f"has {status['currentHealthy']}, and allows {status['disruptionsAllowed']}."
            for one in cluster.snapshot().poddisruptionbudgets
            for status in [one["status"]]
        ]
        return "\n".join(lines) or "There is no budget."

    def make_ready(count: int) -> str:
        cluster.wait()
        for number, pod in enumerate(pods_of_shop(cluster.snapshot())):
            status = {"conditions": [{"type": GATE, "status": str(number < count)}]}
            cluster.core.patch_namespaced_pod_status(name_of(pod), "default", {"status": status})
        return report()

    def scene() -> str:
        cluster.run("shop", replicas=REPLICAS, spec={"readinessGates": [{"conditionType": GATE}]})
        cluster.apply(budget("shop", minAvailable=3))
        return make_ready(REPLICAS)

    def write_budget() -> str:
        policy = "AlwaysAllow" if always.value else "IfHealthyBudget"
        cluster.apply(budget("shop", minAvailable=needed.value, unhealthyPodEvictionPolicy=policy))
        return report()

    def switch_second() -> str:
        if second.value:
            cluster.apply(budget("shop", minAvailable=0) | {"metadata": {"name": "second"}})
        else:
            cluster.delete("pdb/second")
        return report()

    def evict(*, a_ready_one: bool) -> str:
        cluster.wait()
        pods = [pod for pod in pods_of_shop(cluster.snapshot()) if is_ready(pod) == a_ready_one]
        if not pods:
            return "There is no such pod. Move the first slider."
        name = name_of(pods[0])
        eviction = client.V1Eviction(metadata=client.V1ObjectMeta(name=name))
        try:
            cluster.core.create_namespaced_pod_eviction(name, "default", eviction)
        except client.ApiException as error:
            message = json.loads(error.body or "{}").get("message")
            return f"Refused with {error.status}: {message}\n{report()}"
        return f"{name} was evicted. Its successor is not Ready yet.\n{report()}"

    experiment = Experiment(cluster, scene)
    ready, needed = slider("Ready pods"), slider("minAvailable")
    always, second = box("AlwaysAllow"), box("a second budget")
    experiment.on_change(ready, lambda: make_ready(ready.value))
    experiment.on_change(needed, write_budget)
    experiment.on_change(always, write_budget)
    experiment.on_change(second, switch_second)
    experiment.follow(ready, lambda now: sum(map(is_ready, pods_of_shop(now))))
    experiment.follow(
        needed, lambda now: n if isinstance(n := in_budget(now, "minAvailable"), int) else None
    )
    experiment.follow(
        always, lambda now: in_budget(now, "unhealthyPodEvictionPolicy") == "AlwaysAllow"
    )
    experiment.follow(second, lambda now: bool(find(now.poddisruptionbudgets, "second")))
    return experiment.show(
        [ready],
        [needed, always, second],
        [
            experiment.button("Evict a Ready pod", lambda: evict(a_ready_one=True)),
            experiment.button("Evict a pod that is not Ready", lambda: evict(a_ready_one=False)),
        ],
    )

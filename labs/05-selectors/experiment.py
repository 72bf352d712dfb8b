"""The selector builder: put a selector together, and see which nodes the API server picks."""

from itertools import count

import ipywidgets as widgets

from schedlab import NODES, Cluster
from schedlab_grader import Experiment

LABELS = {
    "node01": {"disk": "ssd", "input": "test"},
    "node02": {"disk": "ssd", "input": "live", "inmemory": "redis"},
    "node03": {"disk": "hdd", "inmemory": "redis"},
}
KEYS = ("disk", "input", "inmemory")


def choices(key: str) -> list[tuple[str, str]]:
    values = sorted({labels[key] for labels in LABELS.values() if key in labels})
    compared = [f"{key}{sign}{value}" for sign in ("=", "!=") for value in values]
    return [
        ("does not matter", ""),
        *((part, part) for part in compared),
        (f"{key} (has the key)", key),
        (f"!{key} (lacks the key)", f"!{key}"),
    ]


def build(cluster: Cluster) -> widgets.Widget:
    numbers = count(1)

    def start() -> str:
        for node, labels in LABELS.items():
            cluster.label(node, labels)
        for menu in menus:
            menu.value = ""
        return select()

    def parts() -> list[str]:
        return [menu.value for menu in menus if menu.value]

    def picked_by(selector: str) -> set[str]:
        return {node["name"] for node in cluster.nodes(selector)}

    def select() -> str:
        selector = ",".join(parts())
        picked, passing = picked_by(selector), {part: picked_by(part) for part in parts()}
        lines = [f"kubectl get nodes -l '{selector}'" if selector else "kubectl get nodes", ""]
        for node in NODES:
            failed = " and ".join(part for part in parts() if node not in passing[part])
            lines.append(
                f"✓ {node:13} matches" if node in picked else f"✗ {node:13} fails {failed}"
            )
        return "\n".join(lines)

    def run() -> object:
        if others := [part for part in parts() if "=" not in part or "!" in part]:
            return (
                f"A nodeSelector can only say key=value. It cannot say {' or '.join(others)}.\n"
                "Node affinity can, in Lab 6."
            )
        name = f"pod-{next(numbers)}"
        cluster.run(name, node_selector=dict(part.split("=") for part in parts()))
        cluster.wait()
        return cluster.explain(name)

    experiment = Experiment(cluster, scene=start)
    menus = [widgets.Dropdown(description=key, options=choices(key)) for key in KEYS]
    return experiment.show(
        [experiment.on_change(menu, select) for menu in menus],
        [experiment.button("Run a pod with this selector", run)],
    )

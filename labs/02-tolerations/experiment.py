"""The matcher: set a taint and a toleration, and let the real scheduler compare them."""

import ipywidgets as widgets

from schedlab import Cluster
from schedlab_grader import Experiment

EMPTY = ("(empty)", "")
# The effect is named or empty, in each of: Equal, Exists with the key, and Exists with none.
WAYS = 6
AFRESH = "Each change here clears the cluster, and sets this taint afresh."


def menu(label: str, *options: str, may_be_empty: bool = True) -> widgets.Dropdown:
    return widgets.Dropdown(
        description=label,
        options=[(option, option) for option in options] + ([EMPTY] if may_be_empty else []),
        style={"description_width": "initial"},
        layout={"width": "auto", "margin": "2px 16px 2px 0"},
    )


def comparison(taint: dict[str, str], toleration: dict[str, str]) -> list[str]:
    lines = [f"{'':8}{'taint':12}toleration"]
    for part in ("key", "value", "effect"):
        has, wants = taint[part], toleration[part]
        if part == "value" and toleration["operator"] == "Exists":
            verdict = "✓ Exists accepts any value"
        elif part != "value" and not wants:
            verdict = f"✓ empty accepts any {part}"
        else:
            verdict = "✓ the same" if has == wants else "✗ different"
        lines.append(f"{part:8}{has or EMPTY[0]:12}{wants or EMPTY[0]:12}{verdict}")
    return lines


def build(cluster: Cluster) -> widgets.Widget:
    taint_menus = {
        "key": menu("key", "app", "tier", may_be_empty=False),
        "value": menu("value", "blue", "green"),
        "effect": menu("effect", "NoSchedule", "NoExecute", may_be_empty=False),
    }
    toleration_menus = {
        "key": menu("key", "app", "tier"),
        "operator": menu("operator", "Equal", "Exists", may_be_empty=False),
        "value": menu("value", "green", "blue"),
        "effect": menu("effect", "NoSchedule", "NoExecute"),
    }
    found: dict[str, set[tuple[str, ...]]] = {}

    def attempt() -> str:
        taint = {part: box.value for part, box in taint_menus.items()}
        toleration = {part: box.value for part, box in toleration_menus.items()}
        text = f"{taint['key']}={taint['value']}".rstrip("=") + f":{taint['effect']}"
        cluster.reset()
        cluster.taint("node01", text)
        cluster.run(
            "visitor",
            tolerations=[{part: value for part, value in toleration.items() if value}],
            node_selector={"kubernetes.io/hostname": "node01"},
        )
        (visitor,) = cluster.pods()
        ways = found.setdefault(text, set())
        if visitor["node"]:
            ways.add(tuple(toleration.values()))
        outcome = "let visitor onto node01" if visitor["node"] else "left visitor Pending"
        tally = f"You have found {len(ways)} of the {WAYS} tolerations that match {text}."
        return "\n".join(
            [*comparison(taint, toleration), "", f"The scheduler {outcome}.", tally, AFRESH]
        )

    def row(title: str, menus: dict[str, widgets.Dropdown]) -> list[widgets.Widget]:
        label = widgets.Label(title, layout={"width": "9em"})
        return [label, *(experiment.on_change(box, attempt) for box in menus.values())]

    experiment = Experiment(cluster, scene=attempt)
    return experiment.show(row("Taint on node01", taint_menus), row("Toleration", toleration_menus))

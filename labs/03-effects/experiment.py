"""The stopwatch: taint a node under three pods, and time how long each one stays."""

import time

import ipywidgets as widgets

from schedlab import Cluster
from schedlab.rules.objects import is_terminating
from schedlab_grader import Experiment

ON_NODE01 = {"kubernetes.io/hostname": "node01"}
# The watch goes on for this long after the timer should have ended.
EXTRA_SECONDS = 2
BLOCKS_A_SECOND = 3


def chart(residents: dict[str, str], left: dict[str, float], elapsed: float) -> str:
    lines = []
    for name, description in residents.items():
        bar = "■" * round(left.get(name, elapsed) * BLOCKS_A_SECOND)
        fate = f"✗ evicted after {left[name]:.1f} s" if name in left else "still here"
        lines.append(f"{name:11}{description:20}|{bar} {fate}")
    return "\n".join(lines)


def build(cluster: Cluster) -> widgets.Widget:
    effect = widgets.ToggleButtons(options=["NoSchedule", "PreferNoSchedule", "NoExecute"])
    timer = widgets.IntSlider(
        value=4,
        min=1,
        max=10,
        description="moth's timer (s)",
        style={"description_width": "initial"},
    )
    stopwatch = widgets.HTML()

    def move_in() -> str:
        stopwatch.value = ""
        timed = {"key": "spray", "value": "fog", "effect": "NoExecute"}
        cluster.run("mosquito", node_selector=ON_NODE01)
        cluster.run(
            "moth",
            tolerations=[timed | {"tolerationSeconds": timer.value}],
            node_selector=ON_NODE01,
        )
        cluster.run("bee", tolerations=["spray=fog"], node_selector=ON_NODE01)
        cluster.wait()
        return "Three pods are running on node01. Choose an effect, and spray."

    def watch() -> None:
        residents = {
            "mosquito": "no toleration",
            "moth": f"tolerates for {timer.value} s",
            "bee": "tolerates for ever",
        }
        left: dict[str, float] = {}
        start, elapsed = time.monotonic(), 0.0
        while elapsed < timer.value + EXTRA_SECONDS:
            now, elapsed = cluster.snapshot(), time.monotonic() - start
            for name in residents:
                pod = now.pod(name)
                if pod is None or is_terminating(pod):
                    left.setdefault(name, elapsed)
            stopwatch.value = f"<pre>{chart(residents, left, elapsed)}</pre>"
            time.sleep(0.2)

    def spray() -> str:
        cluster.reset()
        move_in()
        cluster.taint("node01", f"spray=fog:{effect.value}")
        watch()
        cluster.run("latecomer", node_selector=ON_NODE01)
        (latecomer,) = cluster.pods("run=latecomer")
        return (
            f"node01 has spray=fog:{effect.value}. Then came latecomer, which has no toleration "
            f"and can use only node01. It is {latecomer['status']}."
        )

    experiment = Experiment(cluster, scene=move_in)
    return experiment.show([effect], [timer, experiment.button("Spray node01", spray)], [stopwatch])

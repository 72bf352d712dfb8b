import os
from pathlib import Path

from schedlab import WORKERS
from schedlab.polling import poll
from schedlab_grader import Lab

lab = Lab()
SPRAY = "spray=mortein:NoSchedule"


@lab.exercise(points=1)
class Spray:
    """Spray a node"""

    hints = ["A hint that feedback must not show."]

    def check(self, expect):
        expect.nodes("node01").tainted(SPRAY)


@lab.exercise(points=2)
class Bee:
    """A bee"""

    def scene(self, cluster):
        cluster.taint(WORKERS, SPRAY)

    def check(self, expect):
        expect.pod("bee").running(on=WORKERS)


@lab.exercise(points=4)
class Count:
    """Count the taints"""

    def scene(self, cluster):
        self.home = cluster.connection.home
        cluster.taint("node03", SPRAY)

    def check(self, expect):
        # A test that must catch a worker mid-job learns its id here, and holds it.
        if (gate := expect.answers.get("gate")) and not Path(gate).exists():
            Path(gate).write_text(f"{os.getpid()} {self.home.root}")
            poll(lambda: False, 600)
        if expect.answers.get("taints") == "break the check":
            raise ZeroDivisionError
        expect.answer("taints", 1, "Look at the card of node03.")

from schedlab import Cluster
from schedlab_grader import Expect, Lab

lab = Lab(dump="cluster.yaml")
OLD, OTHER = lab.workers


@lab.exercise(points=2)
class EmptyANode:
    """Empty a node"""

    hints = ["One verb does it.", "It cordons, and then evicts."]
    explanation = "A drain keeps to the budget."

    def scene(self, cluster: Cluster) -> None:
        cluster.label(OLD, "upgrade=due")

    def check(self, expect: Expect) -> None:
        expect.nodes(OLD).cordoned().unchanged(apart_from="cordon")
        expect.nodes(OTHER).unchanged()
        expect.others_unchanged()
        expect.deployment("web", replicas=2, namespace="shop").running(on=OTHER)
        expect.always_ready({"app": "web"}, 1)

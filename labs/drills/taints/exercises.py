from schedlab import Cluster
from schedlab_grader import Dice, Expect, Lab

lab = Lab(workers=6)

KEYS = ["team", "owner", "dedicated", "reserved", "pool", "group", "project", "example.com/tenant"]


@lab.exercise(points=2)
class AdmitOneApp:
    """Admit one app"""

    level = 1
    lesson = "02-tolerations#Tolerations in a Deployment"
    hints = [
        "Which taint names `{{ team }}`? Try `kubectl describe nodes | grep -e ^Name -e Taints`.",
        "Tolerations go in the pod template. One with no `effect` matches every effect.",
    ]
    explanation = """
        A toleration matches on the key, the value and the effect. Each of them that you leave
        open admits the pod to more nodes, so leave open only what the task asks for.
    """

    def draw(self, dice: Dice) -> None:
        self.app, self.team, *others = dice.names(4)
        self.other = others[0]
        self.replicas = dice.between(2, 3)
        self.key, *other_keys = dice.sample(KEYS, 2)
        self.effect = dice.choice(["NoSchedule", "NoExecute"])
        self.any_effect = dice.choice([True, False])
        self.wanted = "any effect" if self.any_effect else "the effect that it has now"
        nodes = dice.shuffled(lab.workers)
        self.own = sorted(nodes[:2])
        self.taints = {
            f"{self.key}={self.team}:{self.effect}": self.own,
            f"{self.key}={others[0]}:{self.effect}": nodes[2:4],
            f"{other_keys[0]}={others[1]}:NoSchedule": nodes[4:],
        }
        self.toleration = {"key": self.key, "operator": "Equal", "value": self.team}
        if not self.any_effect:
            self.toleration["effect"] = self.effect

    def scene(self, cluster: Cluster) -> None:
        # Sorted, so that the order of a recorded scene does not point at the answer.
        for taint, nodes in sorted(self.taints.items()):
            cluster.taint(nodes, taint)
        cluster.run(self.app, replicas=self.replicas)

    def check(self, expect: Expect) -> None:
        taint = f"{self.key}={self.team}" + ("" if self.any_effect else f":{self.effect}")
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(apart_from="tolerations")
        app.running(on=self.own).tolerates(taint).tolerates_only(taint)
        expect.others_unchanged(f"deployment/{self.app}")

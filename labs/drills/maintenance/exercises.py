from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import HOSTNAME, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    dig,
    is_cordoned,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    uid_of,
)
from schedlab.rules.selectors import selector_fault
from schedlab.rules.snapshot import Snapshot, find
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import budget, expression

lab = Lab(workers=6)

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
FATES = {"taint": "evicted by a taint", "preemption": "preempted", "deletion": "deleted"}


@contextmanager
def all_closed(cluster: Cluster) -> Iterator[None]:
    cluster.cordon(cluster.workers)
    yield
    cluster.uncordon(cluster.workers)


@contextmanager
def only_open(cluster: Cluster, node: str) -> Iterator[None]:
    """Open one worker inside `all_closed`, so that the block's pods land on it."""
    cluster.uncordon(node)
    yield
    cluster.wait()
    cluster.cordon(node)


def every_node_but(*names: str) -> list[str]:
    return [node for node in (CONTROL_PLANE, *lab.workers) if node not in names]


def tenants(moment: Snapshot, node: str) -> list[str]:
    """Return the names of the pods on a node, without Kubernetes' own."""
    pods = moment.pods_on(node)
    return sorted(name_of(pod) for pod in pods if namespace_of(pod) not in SYSTEM_NAMESPACES)


def expect_evictions_only(expect: Expect) -> None:
    apps = [labels_of(pod) for pod in expect.before.pods if namespace_of(pod) == expect.namespace]
    # A pod that never had a node was serving nobody, and one made as an experiment may just go.
    others = [
        f"{name_of(pod)} was {FATES[cause]}"
        for pod, cause in expect.departures()
        if cause != "eviction"
        and namespace_of(pod) == expect.namespace
        and labels_of(pod) in apps
        and node_of(pod)
    ]
    expect.that(
        not others,
        "Pods should leave only through the Eviction API",
        others[0] if others else "",
        "A drain uses this API. A delete, a rollout, a scale-down or a taint does not.",
        final=True,
    )


@lab.exercise(points=2)
class TonightsRepairs:
    """Tonight's repairs"""

    level = 1
    lesson = "04-cordon-drain#Three objections"
    hints = [
        "`kubectl get nodes -L {{ key }}` shows the labels, and which workers are closed.",
        "Only one of the three jobs needs a drain. When it stops, it names the missing flags.",
    ]
    explanation = """
        A cordon closes a node and leaves its pods. A drain cordons the node and then evicts them,
        but first it wants a flag for each kind of pod that it would skip or lose.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.extra, self.keeper, self.group, *groups = dice.names(6)
        self.key = dice.choice(["rack", "row", "switch", "chassis"])
        nodes = dice.shuffled(lab.workers)
        self.groups = {
            group: sorted(nodes[2 * number : 2 * number + 2])
            for number, group in enumerate([self.group, *groups])
        }
        self.drained = nodes[:2]
        self.suspect, self.repaired, self.broken, _ = dice.shuffled(nodes[2:])
        self.is_bare = dice.choice([True, False])

    def scene(self, cluster: Cluster) -> None:
        for group, nodes in sorted(self.groups.items()):
            cluster.label(nodes, {self.key: group})
        with all_closed(cluster):
            with only_open(cluster, self.drained[0]):
                cluster.run(self.app, replicas=2)
            with only_open(cluster, self.drained[1]):
                if self.is_bare:
                    cluster.run(self.extra)
                else:
                    cluster.run(self.extra, replicas=1, spec=SCRATCH)
        cluster.cordon(sorted([self.repaired, self.broken]))
        cluster.run(self.keeper, replicas=1, node_selector={HOSTNAME: self.suspect})

    def check(self, expect: Expect) -> None:
        named = [*self.drained, self.suspect, self.repaired]
        expect.nodes(every_node_but(*named)).unchanged()
        expect.nodes(named).unchanged(apart_from="cordon")
        expect.deployment(self.keeper).undisturbed()
        expect.others_unchanged(f"pod/{self.extra}")
        with expect.part(1):
            expect.nodes(self.drained).cordoned()
            for node in sorted(self.drained):
                left = tenants(expect.now, node)
                expect.that(not left, f"{node} should be empty", f"it holds {', '.join(left)}")
            expect_evictions_only(expect)
            for name in [self.app] if self.is_bare else [self.app, self.extra]:
                expect.deployment(name).running()
        with expect.part(0.5):
            expect.nodes(self.suspect).cordoned()
        with expect.part(0.5):
            expect.nodes(self.repaired).uncordoned()


@lab.exercise(points=3)
class WriteABudget:
    """Write a budget"""

    level = 2
    lesson = "04-cordon-drain#A budget for disruption"
    hints = [
        "`kubectl get pods -n {{ namespace }} --show-labels` shows the values. All parts of a "
        "selector must hold.",
        "`kubectl create pdb --help` shows both limits. Its selector takes `a=b`, `a in (b,c)`, "
        "`a notin (b)` and a plain `a`, with commas between them.",
    ]
    explanation = """
        A budget counts all the pods that its selector picks, whichever Deployment made them.
        `minAvailable` and `maxUnavailable` can agree today, but they part as soon as somebody
        scales an app. Choose the one that says what you mean.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.name, self.app, self.second, third, fourth, team, partner, rival = dice.names(8)
        self.key = dice.choice(["team", "owner", "product"])
        self.subkey, values = dice.choice(
            [("tier", ["web", "cache", "queue"]), ("track", ["stable", "canary", "beta"])]
        )
        own, self.other = dice.sample(values, 2)
        self.apps = {
            self.app: {self.key: team, self.subkey: own},
            self.second: {self.key: partner, self.subkey: own},
            third: {self.key: team, self.subkey: self.other},
            fourth: {self.key: rival, self.subkey: self.other},
        }
        self.scope = dice.choice(["both", "unless", "either", "any"])
        ours = expression(self.key, "In", team)
        self.selector, self.expressions = {
            "both": (
                f"{self.key}={team},{self.subkey}={own}",
                [ours, expression(self.subkey, "In", own)],
            ),
            "unless": (
                f"{self.key}={team},{self.subkey} notin ({self.other})",
                [ours, expression(self.subkey, "NotIn", self.other)],
            ),
            "either": (
                f"{self.key} in ({team},{partner})",
                [expression(self.key, "In", team, partner)],
            ),
            "any": (f"{self.key}={team},{self.subkey}", [ours, expression(self.subkey, "Exists")]),
        }[self.scope]
        self.field, self.other_field = dice.shuffled(["minAvailable", "maxUnavailable"])
        shares = [50, 60, 70, 80] if self.field == "minAvailable" else [10, 20, 30, 40]
        limits: list[int | str] = [dice.between(1, 3), f"{dice.choice(shares)}%"]
        self.limit = dice.choice(limits)

    def scene(self, cluster: Cluster) -> None:
        for app, labels in sorted(self.apps.items()):
            cluster.run(app, replicas=2, labels={"app": app} | labels)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"pdb/{self.name}")
        made = find(expect.now.poddisruptionbudgets, self.name, self.namespace) or {}
        expect.that(made, f"There should be a budget called {self.name}", "there is none")
        spec = made["spec"]
        with expect.part(2):
            fault = selector_fault(
                spec.get("selector"), {"matchExpressions": self.expressions}, "cover"
            )
            expected = "The budget should cover exactly the pods that the task describes"
            expect.that(not fault, expected, fault)
        with expect.part(1):
            has = [f"{key}: {spec[key]}" for key in (self.field, self.other_field) if key in spec]
            expect.that(
                spec.get(self.field) == self.limit,
                "The budget should state the task's limit, for any number of pods",
                f"it has {has[0] if has else 'no limit'}",
            )


@lab.exercise(points=3)
class AStubbornNode:
    """A stubborn node"""

    level = 2
    lesson = "04-cordon-drain#When a drain never ends"
    hints = [
        "Look at ALLOWED DISRUPTIONS in `kubectl get pdb -n {{ namespace }}`. It must reach 1 "
        "before a pod can go.",
        "Compare the `nodeSelector` of `{{ picky }}` with `kubectl describe node {{ spare }}`.",
    ]
    explanation = """
        A drain asks the budget, and waits for as long as the answer is no. It never asks whether
        the new pod has somewhere to go. So look at both before you start: here the budget had no
        pod to spare, and `{{ spare }}` {{ trouble }}.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.picky, self.pool, self.other_pool = dice.names(4)
        self.node, self.spare, self.decoy, self.home = dice.sample(lab.workers, 4)
        self.replicas = dice.between(2, 4)
        self.must_scale = dice.choice([True, False])
        if self.must_scale:
            self.limit = {"minAvailable": self.replicas + dice.between(0, 1)}
            self.final_replicas, self.floor = self.limit["minAvailable"] + 1, self.replicas
        else:
            self.limit, self.relaxed = dice.choice(
                [
                    ({"minAvailable": self.replicas}, {"minAvailable": self.replicas - 1}),
                    ({"maxUnavailable": 0}, {"maxUnavailable": 1}),
                ]
            )
            self.final_replicas, self.floor = self.replicas, self.replicas - 1
        self.key = dice.choice(["pool", "hardware", "network"])
        self.taint_key = dice.choice(["repair", "testing", "hold"])
        self.fault, self.decoy_fault = dice.sample(["label", "cordon", "taint"], 2)
        self.trouble = {
            "label": f"had the wrong `{self.key}` label",
            "cordon": "was cordoned",
            "taint": f"had the taint `{self.taint_key}`",
        }[self.fault]

    def scene(self, cluster: Cluster) -> None:
        faults = {self.node: "", self.spare: self.fault, self.decoy: self.decoy_fault}
        for node, fault in sorted(faults.items()):
            cluster.label(node, {self.key: self.other_pool if fault == "label" else self.pool})
        with all_closed(cluster):
            with only_open(cluster, self.node):
                cluster.run(self.app, replicas=1)
                cluster.run(self.picky, replicas=1, node_selector={self.key: self.pool})
            with only_open(cluster, self.home):
                cluster.scale(self.app, self.replicas)
        cluster.apply(budget(self.app, **self.limit))
        for node, fault in sorted(faults.items()):
            if fault == "cordon":
                cluster.cordon(node)
            elif fault == "taint":
                cluster.taint(node, f"{self.taint_key}=yes:NoSchedule")

    def check(self, expect: Expect) -> None:
        expect.nodes(every_node_but(self.node, self.spare)).unchanged()
        expect.nodes(self.node).unchanged(apart_from="cordon")
        if self.fault == "label":
            expect.nodes(self.spare).unchanged(apart_from_labels=self.key)
        else:
            aspect = "taints" if self.fault == "taint" else "cordon"
            expect.nodes(self.spare).unchanged(apart_from=aspect)
        expect.others_unchanged(f"{'deployment' if self.must_scale else 'pdb'}/{self.app}")
        app = expect.deployment(self.app).unchanged(apart_from="replicas", exactly=True)
        expect_evictions_only(expect)
        expect.always_ready({"app": self.app}, at_least=self.floor)
        with expect.part(1.5):
            app.running(on=[node for node in lab.workers if node != self.node])
            expect.nodes(self.node).cordoned()
            if self.must_scale:
                has = app.object["spec"]["replicas"]
                expected = f"{self.app} should have just enough replicas to spare one"
                is_over = has > self.final_replicas
                why = "To scale down would delete pods, and not evict them." if is_over else ""
                found = f"it has {has}"
                expect.that(has == self.final_replicas, expected, found, why, final=is_over)
            else:
                self.expect_relaxed(expect)
        with expect.part(1.5):
            expect.deployment(self.picky).running(on=self.spare)
            expect.nodes(self.node).cordoned()
            expect.nodes(self.spare).uncordoned().tainted().labelled(f"{self.key}={self.pool}")

    def expect_relaxed(self, expect: Expect) -> None:
        had, has = (
            find(moment.poddisruptionbudgets, self.app, self.namespace) or {}
            for moment in (expect.before, expect.now)
        )
        expected = f"The budget {self.app} should be edited, and not deleted"
        expect.that(has and uid_of(has) == uid_of(had), expected, "it was deleted", final=True)
        is_same = has["spec"].get("selector") == had["spec"]["selector"]
        expect.that(is_same, "The budget should keep its selector", "that has changed")
        allowed = dig(has, "status", "disruptionsAllowed")
        expect.that(allowed == 1, "The budget should allow 1 disruption", f"it allows {allowed}")


@lab.exercise(points=4)
class UpgradeInTurn:
    """Upgrade in turn"""

    level = 3
    lesson = "04-cordon-drain#Rolling maintenance"
    hints = [
        "Start with `kubectl get nodes -L {{ key }},{{ rank }}` and "
        "`kubectl get pods -n {{ namespace }} -o wide`.",
        "Each worker takes three steps: drain, label with `--overwrite`, uncordon. Then the next.",
    ]
    explanation = """
        The order was {{ turns | code }}. The check replayed every change, to see that each was
        closed and empty when its label changed. A drain keeps to the budget by itself, but only
        you can see to it that one worker is open again before the next is closed.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.keeper, self.old, self.new = dice.names(4)
        self.key = dice.choice(["kernel", "firmware", "os-image"])
        self.rank = dice.choice(["slot", "shelf", "age"])
        nodes = dice.shuffled(lab.workers)
        self.skipped, self.outdated = nodes[0], sorted(nodes[:4])
        self.ranks = dict(zip(lab.workers, dice.sample(range(1, 30), 6), strict=True))
        self.first = dice.choice(["lowest", "highest"])
        self.turns = sorted(nodes[1:4], key=self.ranks.__getitem__, reverse=self.first == "highest")

    def scene(self, cluster: Cluster) -> None:
        for node in cluster.workers:
            version = self.old if node in self.outdated else self.new
            cluster.label(node, {self.key: version, self.rank: str(self.ranks[node])})
        cluster.run(self.keeper, node_selector={HOSTNAME: self.skipped})
        cluster.wait()
        # One replica for each outdated worker. The rule also keeps two from sharing a drain.
        own = {"matchLabels": {"app": self.app}}
        term = {"topologyKey": HOSTNAME, "labelSelector": own}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        current = [node for node in cluster.workers if node not in self.outdated]
        cluster.cordon(current)
        cluster.run(self.app, replicas=4, spec=SCRATCH | {"affinity": apart})
        cluster.wait()
        cluster.uncordon(current)
        cluster.apply(budget(self.app, minAvailable=3))

    def check(self, expect: Expect) -> None:
        expect.nodes(every_node_but(*self.turns)).unchanged()
        expect.nodes(self.turns).unchanged(apart_from="cordon", apart_from_labels=self.key)
        expect.pod(self.keeper).undisturbed()
        expect.others_unchanged()
        expect_evictions_only(expect)
        moments = list(expect.moments())
        closed = max((sorted(map(name_of, filter(is_cordoned, m.nodes))) for m in moments), key=len)
        expected, found = "Only one node should be closed at a time", " and ".join(closed)
        expect.that(len(closed) <= 1, expected, f"{found} were closed together", final=True)
        upgrades = [
            (node, moment)
            for earlier, moment in pairwise(moments)
            for node in self.turns
            if self.is_upgraded(moment, node) and not self.is_upgraded(earlier, node)
        ]
        for node in sorted(self.turns):
            with expect.part(1):
                expect.nodes(node).labelled(f"{self.key}={self.new}")
                for moment in (moment for name, moment in upgrades if name == node):
                    left = tenants(moment, node)
                    expect.that(
                        is_cordoned(moment.node(node) or {}) and not left,
                        f"{node} should be cordoned and empty when its label changes",
                        f"{left[0]} was still there" if left else "it was open to new pods",
                        final=True,
                    )
                expect.nodes(node).uncordoned()
        with expect.part(1):
            order = list(dict.fromkeys(node for node, _ in upgrades))
            expect.that(
                order == self.turns,
                f"All three should be upgraded, with the {self.first} {self.rank} first",
                f"the order was {', '.join(order)}" if order else "none was",
                final=order != self.turns[: len(order)],
            )

    def is_upgraded(self, moment: Snapshot, node: str) -> bool:
        return labels_of(moment.node(node) or {}).get(self.key) == self.new

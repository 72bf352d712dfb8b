from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import HOSTNAME, SYSTEM_NAMESPACES
from schedlab.rules.objects import (
    Obj,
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
from schedlab_grader.builders import budget, expression, landing_on, manifest

lab = Lab(workers=6)

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
# Nothing ever sets this condition, so on either backend the pod runs and is never Ready.
BROKEN = {"readinessGates": [{"conditionType": "example.com/healthy"}]}
LIMITS = ("minAvailable", "maxUnavailable")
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


def budget_over(name: str, labels: dict[str, str], limit: Obj) -> Obj:
    return manifest("PodDisruptionBudget", name, spec={"selector": {"matchLabels": labels}} | limit)


def limit_of(spec: Obj) -> str:
    return next((f"{key}: {spec[key]}" for key in LIMITS if key in spec), "no limit")


def edited_budget(expect: Expect, name: str) -> Obj:
    """Return the spec of a budget that had to stay."""
    found = find(expect.now.poddisruptionbudgets, name, expect.namespace) or {}
    expect.that(found, f"The budget {name} should still exist", "it was deleted")
    return dict(found["spec"])


def policy_of(spec: Obj) -> str:
    return str(spec.get("unhealthyPodEvictionPolicy", "IfHealthyBudget"))


def expect_drained(expect: Expect, node: str) -> None:
    left = tenants(expect.now, node)
    expect.that(not left, f"{node} should be empty", f"it holds {', '.join(left)}")


@lab.exercise(points=3)
class HeldByBrokenPods:
    """Held by broken pods"""

    level = 2
    lesson = "15-upgrade-day#A budget over pods that are not Ready"
    hints = [
        "`kubectl get pods -n {{ namespace }} -o wide --show-labels` shows which pods are Ready, "
        "and where. `kubectl describe pdb -n {{ namespace }}` shows whom each budget counts.",
        "By default, a pod that is not Ready may go only while the budget has all the Ready pods "
        "that it needs. A Ready pod may go only if there is one more than that.",
    ]
    explanation = """
        `{{ name }}` covers both `{{ app }}` and the broken `{{ canary }}`. It needed more Ready
        pods than it had, so it held even a pod that served nobody. A looser limit frees that pod
        today. `unhealthyPodEvictionPolicy: AlwaysAllow` frees it whatever the count is.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.canary, self.other, self.name, self.decoy, self.group = dice.names(6)
        self.key = dice.choice(["service", "product", "part-of"])
        self.node = dice.choice(lab.workers)
        self.ready, self.broken = dice.between(2, 4), dice.between(2, 3)
        self.field = dice.choice(LIMITS)
        self.by_policy, self.has_ready_pod = dice.choice(
            [(True, False), (False, False), (False, True)]
        )
        self.limit = self.limit_for(self.ready + 1)
        # A Ready pod can go only if the budget has one to spare.
        self.loosened = self.limit_for(self.ready - self.has_ready_pod)
        self.too_loose = self.limit_for(self.ready - self.has_ready_pod - 1)
        self.always = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
        self.change = self.always if self.by_policy else self.loosened

    def limit_for(self, needed: int) -> Obj:
        spare = self.ready + self.broken - needed
        return {self.field: needed if self.field == "minAvailable" else spare}

    def scene(self, cluster: Cluster) -> None:
        group = {self.key: self.group}
        with landing_on(cluster, self.node):
            cluster.run(self.canary, replicas=1, labels={"app": self.canary} | group, spec=BROKEN)
            cluster.run(
                self.app, replicas=int(self.has_ready_pod), labels={"app": self.app} | group
            )
        cluster.cordon(self.node)
        cluster.wait()
        cluster.scale(self.app, self.ready)
        cluster.scale(self.canary, self.broken)
        cluster.run(self.other, replicas=2, spec=BROKEN)
        decoy = budget_over(self.decoy, {"app": self.other}, {"minAvailable": 1})
        cluster.apply([budget_over(self.name, group, self.limit), decoy])

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"pdb/{self.name}")
        expect_evictions_only(expect)
        spec = edited_budget(expect, self.name)
        fault = selector_fault(
            spec.get("selector"), {"matchLabels": {self.key: self.group}}, "cover"
        )
        expect.that(not fault, "The budget should cover the same pods as before", fault)
        has_limit, policy = limit_of(spec), policy_of(spec)
        if self.by_policy:
            expected = "The budget should keep its limit"
            expect.that(has_limit == limit_of(self.limit), expected, f"it has {has_limit}")
        else:
            expected = "The budget should keep its policy"
            expect.that(policy == "IfHealthyBudget", expected, f"it has {policy}")
        with expect.part(1.5):
            if self.by_policy:
                expected = "The budget should always let a pod go that is not Ready"
                expect.that(policy == "AlwaysAllow", expected, f"its policy is {policy}")
            else:
                expected = f"The budget's {self.field} should be just loose enough for the drain"
                expect.that(has_limit == limit_of(self.loosened), expected, f"it has {has_limit}")
        with expect.part(1.5):
            expect_drained(expect, self.node)
            expect.deployment(self.app).running()


@lab.exercise(points=3)
class TwoBudgetsOnePod:
    """Two budgets, one pod"""

    level = 3
    lesson = "15-upgrade-day#Two budgets on one pod"
    hints = [
        "Compare the selectors in `kubectl describe pdb -n {{ namespace }}` with "
        "`kubectl get pods -n {{ namespace }} --show-labels`.",
        "{% if keep %}`Desired`, in a budget's description, is how many Ready pods it asks for."
        "{% else %}Keep the selector's `matchLabels`, and add `matchExpressions` with `NotIn`."
        "{% endif %}",
    ]
    explanation = """
        Both `{{ own }}` and `{{ extra }}` covered the pods of `{{ app }}`. Kubernetes evicts no
        such pod, whatever each budget allows. Now only `{{ own }}` covers them.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        names = dice.names(7)
        self.app, self.second, self.own, self.extra, self.decoy, self.team, self.rival = names
        self.node = dice.choice(lab.workers)
        self.key = dice.choice(["team", "owner", "product"])
        self.subkey, values = dice.choice(
            [("tier", ["web", "cache", "queue"]), ("track", ["stable", "canary", "beta"])]
        )
        self.value, self.other_value = dice.sample(values, 2)
        # Either the extra budget goes, or it stops covering the pods with one label.
        self.keep, self.by = dice.choice(
            [("more", ""), ("fewer", ""), ("", "app"), ("", self.subkey)]
        )
        # How many of the app's four pods each budget asks for.
        needs = sorted(dice.sample([1, 2, 3], 2), reverse=self.keep == "more")
        self.own_limit, self.extra_limit = (
            {field: count if field == "minAvailable" else 4 - count}
            for field, count in zip(dice.shuffled(LIMITS), needs, strict=True)
        )
        left_out = self.app if self.by == "app" else self.value
        self.narrowed = {
            "matchLabels": {self.key: self.team},
            "matchExpressions": [expression(self.by or "app", "NotIn", left_out)],
        }

    def scene(self, cluster: Cluster) -> None:
        labels = {"app": self.app, self.key: self.team, self.subkey: self.value}
        with landing_on(cluster, self.node):
            cluster.run(self.app, replicas=1, labels=labels)
        cluster.cordon(self.node)
        cluster.wait()
        cluster.scale(self.app, 4)
        # A budget that is to be deleted must be nobody else's only one.
        team = self.rival if self.keep else self.team
        labels = {"app": self.second, self.key: team, self.subkey: self.other_value}
        cluster.run(self.second, replicas=2, labels=labels)
        # First, since a later change to a pod with two budgets is counted by only one of them.
        cluster.wait()
        budgets = [
            budget_over(self.own, {"app": self.app}, self.own_limit),
            budget_over(self.extra, {self.key: self.team}, self.extra_limit),
            budget_over(self.decoy, {self.key: self.rival}, {"maxUnavailable": 1}),
        ]
        cluster.apply(sorted(budgets, key=name_of))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"pdb/{self.extra}")
        expect_evictions_only(expect)
        if self.keep:
            is_there = find(expect.now.poddisruptionbudgets, self.extra, self.namespace)
            expected = f"The budget that asks for {self.keep} pods should be the only one left"
            fault = "the other is still there" if is_there else ""
        else:
            spec = edited_budget(expect, self.extra)
            is_same = limit_of(spec) == limit_of(self.extra_limit)
            expect.that(
                is_same and policy_of(spec) == "IfHealthyBudget",
                f"Only the selector of {self.extra} should change",
                f"its {'policy' if is_same else 'limit'} has changed",
            )
            expected = "The wider budget should cover exactly the pods that the task describes"
            fault = selector_fault(spec.get("selector"), self.narrowed, "cover")
        with expect.part(1.5):
            expect.that(not fault, expected, fault)
        with expect.part(1.5):
            expect_drained(expect, self.node)
            expect.deployment(self.app).running()

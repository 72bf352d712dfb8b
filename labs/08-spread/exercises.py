from typing import Any

from schedlab import CONTROL_PLANE, WORKERS, Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import Obj, labels_of, name_of, node_of
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import container, node_term, spread, workload

lab = Lab()

EAST, WEST = ["node01", "node02"], "node03"
RULES = ["topologySpreadConstraints", "strategy"]


def label_zones(cluster: Cluster) -> None:
    cluster.label(EAST, f"{ZONE}=east")
    cluster.label(WEST, f"{ZONE}=west")


def spreading(app: str, key: str, **more: Any) -> Obj:
    """Return a pod spec with one hard spread constraint on the app's pods."""
    return {"topologySpreadConstraints": [spread(key, {"app": app}, **more)]}


def deploy(cluster: Cluster, name: str, replicas: int, spec: Obj) -> None:
    """Deploy with Recreate, so that old pods never count against the student's new ones."""
    pod = spec | {"containers": [container("web")]}
    cluster.apply(
        workload("Deployment", name, pod, replicas=replicas, strategy={"type": "Recreate"})
    )


@lab.exercise(points=2)
class RoomForOneMore:
    """Room for one more"""

    hints = [
        "Add up the `web` pods in each zone. The rule does not look at single nodes.",
        "For each zone: its count, plus the new pod, minus the count of the emptiest zone.",
    ]
    explanation = """
        One more pod in east makes 3 against 1, a skew of 2. So `maxSkew: 1` closes all of east,
        even the empty `node02`. With `maxSkew: 2` every worker is allowed, and scores decide.
    """

    def scene(self, cluster: Cluster) -> None:
        label_zones(cluster)
        for number, node in enumerate(["node01", "node01", "node03"], 1):
            cluster.run(f"web-{number}", labels={"app": "web"}, node_selector={HOSTNAME: node})

    def trial(self, cluster: Cluster) -> None:
        for skew in (1, 2):
            # The selector that aims the pod must not hide the other zone from the count.
            spec = spreading("web", ZONE, maxSkew=skew, nodeAffinityPolicy="Ignore")
            for node in WORKERS:
                name = f"try-{skew}-{node}"
                cluster.run(name, labels={"app": "web"}, node_selector={HOSTNAME: node}, spec=spec)
                cluster.wait()
                cluster.delete(name)

    def check(self, expect: Expect) -> None:
        tried = [pod for pod, _ in expect.departures() if node_of(pod)]
        for skew, why in (
            (1, "Count by zone: east has 2 and west has 1, whichever nodes hold them."),
            (2, "A skew equal to maxSkew is still allowed, and 3 against 1 is a skew of 2."),
        ):
            took = {node_of(pod) for pod in tried if name_of(pod).startswith(f"try-{skew}-")}
            with expect.part(1):
                expect.answer(f"max_skew_{skew}", took, why)


@lab.exercise(points=2)
class SpreadOverZones:
    """Spread over the zones"""

    hints = [
        "`topologySpreadConstraints` is a list in the pod's `spec`. It lines up with `containers`.",
        "Go through the four fields. Which labels do the pods of `shop` carry?",
    ]
    explanation = """
        Two pods are in each zone, so the loss of a zone costs half of the shop and no more.
        `node03` does the work of two nodes: the rule counts pods in a zone, not its nodes.
    """

    def scene(self, cluster: Cluster) -> None:
        label_zones(cluster)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        shop = expect.deployment("shop", replicas=4)
        shop.spreads(by=ZONE, up_to=6)
        shop.running(on=WORKERS)


@lab.exercise(points=2)
class ZonesAndHosts:
    """Zones and hosts"""

    hints = [
        "Which label has a different value on every node?",
        "The new rule is like the zone rule. Only the meaning of 'a place' differs.",
    ]
    explanation = """
        A node must pass both rules, which leaves just one layout: 1, 1 and 2. Take care with
        unequal zones. Six replicas cannot be both 3 + 3 by zone and 2 + 2 + 2 by node, so the
        sixth would wait. Many teams make the zone rule hard and the node rule soft.
    """

    def scene(self, cluster: Cluster) -> None:
        label_zones(cluster)
        cluster.cordon("node02")
        deploy(cluster, "shop", 4, spreading("shop", ZONE))
        cluster.wait()
        cluster.uncordon("node02")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        shop = expect.deployment("shop", replicas=4)
        shop.spreads(by=ZONE, up_to=4)
        shop.spreads(by=HOSTNAME, up_to=4)
        shop.running(on=WORKERS)


@lab.exercise(points=1)
class FiveOnThree:
    """Five pods, three workers"""

    hints = [
        "Each value of the label is a domain. How many nodes have a hostname label?",
        "Place the pods one by one. Before each, ask which domain is the emptiest.",
    ]
    explanation = """
        `controlplane` has a hostname label, so it is a domain. Its taint keeps it at 0 pods for
        ever. A second pod on any worker would make 2 against 0, so only three pods run.
    """

    def trial(self, cluster: Cluster) -> None:
        deploy(cluster, "tiles", 5, spreading("tiles", HOSTNAME))

    def check(self, expect: Expect) -> None:
        running = sum(bool(node_of(pod)) for pod in expect.deployment("tiles").pods)
        why = "Each worker took one pod and no more. controlplane is a domain too, and it has 0."
        expect.answer("running", running, why)


@lab.exercise(points=2)
class StuckAtThree:
    """Stuck at three"""

    hints = [
        "The pods are not the problem. One domain should not be in the count.",
        "Look at the table above. Which default lets a tainted node count?",
    ]
    explanation = """
        With `controlplane` out of the count, the emptiest domain is a worker, and it can fill
        up. A larger `maxSkew` only delays the problem: with 2, you are stuck at six.
    """

    def scene(self, cluster: Cluster) -> None:
        deploy(cluster, "tiles", 5, spreading("tiles", HOSTNAME))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        tiles = expect.deployment("tiles", replicas=5)
        tiles.spreads(by=HOSTNAME, up_to=7)
        tiles.running(on=WORKERS)


@lab.exercise(points=2)
class BetterUnevenThanDown:
    """Better uneven than down"""

    hints = [
        "One field says what to do when the rule cannot be kept.",
        "A patch with the same `topologyKey` changes that rule. It does not add a second one.",
    ]
    explanation = """
        All four pods run, in east. When west opens again, new pods will prefer it. These four
        will stay where they are: a soft rule buys you pods now, at the price of balance later.
    """

    def scene(self, cluster: Cluster) -> None:
        label_zones(cluster)
        cluster.cordon(WEST)
        deploy(cluster, "shop", 4, spreading("shop", ZONE))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        shop = expect.deployment("shop", replicas=4).unchanged(apart_from=RULES)
        rules = shop.spec.get("topologySpreadConstraints", [])
        zonal = [rule for rule in rules if rule["topologyKey"] == ZONE]
        is_soft = zonal and all(rule["whenUnsatisfiable"] == "ScheduleAnyway" for rule in zonal)
        found = "it is still hard" if zonal else "there is no zone rule at all"
        expect.that(is_soft, "The zone rule of shop should be soft", found)
        expected = "The rest of the spread should stay as it was"
        expect.that(len(rules) == 1, expected, f"there are now {len(rules)} rules")
        expect.that(zonal[0]["maxSkew"] == 1, expected, f"maxSkew is now {zonal[0]['maxSkew']}")
        shop.selected_by(zonal[0].get("labelSelector"), of="The rule")
        shop.running(on=EAST)


@lab.exercise(points=2)
class RuleThatDoesNothing:
    """The rule that does nothing"""

    hints = [
        "The rule is kept: by its own count, both zones hold 0 pods.",
        "Run `!kubectl get pods -l ...` with the rule's selector. What does it find?",
    ]
    explanation = """
        The rule was copied from `shop`, and still counted the pods of `shop`. There were none,
        so the skew was always 0. Now it counts `basket`, and a hard rule beats any preference.
    """

    def scene(self, cluster: Cluster) -> None:
        label_zones(cluster)
        east = node_term(ZONE, "In", "east")
        wish = [{"weight": 100, "preference": east}]
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wish}}
        deploy(cluster, "basket", 4, spreading("shop", ZONE) | {"affinity": affinity})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        basket = expect.deployment("basket", replicas=4).unchanged(apart_from=[*RULES, "labels"])
        basket.spreads(by=ZONE, up_to=4)
        basket.running(on=WORKERS)


@lab.exercise(points=2)
class InvisibleZone:
    """The invisible zone"""

    hints = [
        "Compare the label keys of the three workers in `cluster.nodes()`.",
        "The scheduler never moves a running pod. What makes a Deployment create new ones?",
    ]
    explanation = """
        `zone` and `topology.kubernetes.io/zone` are different keys, so the rule saw one zone,
        and one zone is always even. The right label moved nothing: the rule places only new pods.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(EAST, f"{ZONE}=east")
        cluster.label(WEST, "zone=west")
        deploy(cluster, "shop", 4, spreading("shop", ZONE))

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, *EAST]).unchanged()
        shop = expect.deployment("shop").unchanged(exactly=True)
        with expect.part(1):
            expect.nodes(WEST).labelled(f"{ZONE}=west")
        with expect.part(1):
            zones = shop.running(on=WORKERS).count_by(ZONE)
            why = "The rule is checked only when a pod is placed. Running pods do not move."
            if labels_of(expect.now.node(WEST) or {}).get(ZONE) != "west":
                why = "The rule sees no node in west."
            expect.that(
                zones == {"east": 2, "west": 2},
                "Each zone should hold 2 pods of shop",
                f"east has {zones['east']} and west has {zones['west']}",
                why,
            )


@lab.exercise(points=2)
class InsistOnTwoZones:
    """Insist on two zones"""

    hints = [
        "How many zones must exist before the emptiest one is counted as it really is?",
        "Write the zone rule of `vault` with its four usual fields, and add one more.",
    ]
    explanation = """
        With fewer than two zones, the emptiest counts as 0, so east may hold one pod. Three
        Pending pods are hard to miss, and they start by themselves when west arrives.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(EAST, f"{ZONE}=east")
        deploy(cluster, "vault", 4, spreading("vault", ZONE))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        vault = expect.deployment("vault", replicas=4).unchanged(apart_from=RULES)
        vault.running(on=EAST, count=1)
        tomorrow = expect.what_if(WEST, labelled=f"{ZONE}=west")
        vault.spreads(by=ZONE, up_to=4, given=tomorrow, supposing="Once west exists")

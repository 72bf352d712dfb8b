from schedlab import WORKERS, Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import (
    Obj,
    dig,
    is_ready,
    is_terminating,
    labels_of,
    node_of,
    template_pod,
)
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import may_be_down
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import container

lab = Lab()

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def rule(kind: str, app: str, key: str, *, soft: bool = False) -> Obj:
    """Return a pod spec with one `podAffinity` or `podAntiAffinity` term."""
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    terms = {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]} if soft else {REQUIRED: [term]}
    return {"affinity": {kind: terms}}


def draw_zones(cluster: Cluster) -> None:
    cluster.label(["node01", "node02"], f"{ZONE}=east")
    cluster.label("node03", f"{ZONE}=west")


def run_on(cluster: Cluster, node: str, app: str, spec: Obj | None = None) -> None:
    cluster.run(app, labels={"app": app}, node_selector={HOSTNAME: node}, spec=spec)


def crowd(cluster: Cluster, name: str, closed: list[str], spec: Obj | None = None) -> None:
    """Run two replicas while the nodes `closed` are cordoned."""
    cluster.cordon(closed)
    cluster.run(name, replicas=2, spec=spec)
    cluster.wait()
    cluster.uncordon(closed)


def try_each_worker(cluster: Cluster, app: str, spec: Obj | None = None) -> None:
    for node in WORKERS:
        cluster.run(f"{app}-{node}", labels={"app": app}, node_selector={HOSTNAME: node}, spec=spec)


def workers_that_took(expect: Expect, app: str) -> list[str]:
    return [node for node in WORKERS if node_of(expect.pod(f"{app}-{node}").object)]


def expect_apart(expect: Expect, name: str, key: str, *, soft: bool = False) -> None:
    """Expect an anti-affinity term of this strength, about the Deployment's own pods, by `key`."""
    pod = template_pod(expect.deployment(name).object)
    strength, field = ("preferred", PREFERRED) if soft else ("required", REQUIRED)
    items = dig(pod, "spec", "affinity", "podAntiAffinity", field, default=[])
    terms = [item["podAffinityTerm"] if soft else item for item in items]
    expect.that(terms, f"{name} should have a {strength} pod anti-affinity", "it has none")
    own = [term for term in terms if selects(term.get("labelSelector"), labels_of(pod))]
    expect.that(
        own,
        f"The rule should be about the pods of {name}",
        "its labelSelector does not match their labels",
        "A rule about other pods gives no error, but it does not keep the replicas apart.",
    )
    keys = sorted({term["topologyKey"] for term in own})
    is_known = any(one in labels_of(node) for one in keys for node in expect.now.nodes)
    expect.that(
        key in keys,
        f"The rule should keep them apart by {'zone' if key == ZONE else 'host'}",
        f"its topologyKey is {' and '.join(keys)}",
        "That label divides the nodes in another way." if is_known else "No node has that label.",
    )


@lab.exercise(points=2)
class CacheBesideTheShop:
    """A cache beside the shop"""

    hints = [
        "The `labelSelector` describes the other pod. `cluster.pods()` shows its labels.",
        '"The same node" needs a node label that has a different value on each node.',
    ]
    explanation = """
        `cache` names no node. The scheduler found the pod with `app=shop`, and kept only the node
        with the same hostname. Like node affinity, this is read once: if `shop` is replaced on
        another node, this `cache` stays where it is.
    """

    def scene(self, cluster: Cluster) -> None:
        run_on(cluster, "node01", "blog")
        run_on(cluster, "node02", "shop")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name in ("blog", "shop"):
            expect.pod(name).undisturbed()
        cache = expect.pod("cache").fits_only("node02").running(on="node02")
        cache.stays_with("shop", by=HOSTNAME)


@lab.exercise(points=1)
class NearTheDatabase:
    """Near the database"""

    hints = [
        "Find the node that holds `database`. Which value does its zone label have?",
        "With this `topologyKey`, all the nodes with that value count as one place.",
    ]
    explanation = """
        `node02` holds no database, but it is in the zone that does. The same rule with
        `kubernetes.io/hostname` would allow `node01` alone. The `topologyKey` decides how near
        "near" is.
    """

    def scene(self, cluster: Cluster) -> None:
        draw_zones(cluster)
        run_on(cluster, "node01", "database")

    def trial(self, cluster: Cluster) -> None:
        try_each_worker(cluster, "api", rule("podAffinity", "database", ZONE))

    def check(self, expect: Expect) -> None:
        took = workers_that_took(expect, "api")
        why = f"It ran on {' and '.join(took)}: every node in the database's zone, and no other."
        expect.answer("nodes", set(took), why)


@lab.exercise(points=2)
class OneOnEachHost:
    """One on each host"""

    hints = [
        "The rule belongs to the pods, so it goes in the template's `spec`, beside `containers`.",
        "Which pods must a `web` pod stay away from? Look at the template's labels.",
    ]
    explanation = """
        Each replica closed its node to the next one. If one machine fails, two replicas are left.
        The price is a limit: three workers can never hold a fourth replica.
    """

    def scene(self, cluster: Cluster) -> None:
        run_on(cluster, "node01", "blog")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.pod("blog").undisturbed()
        web = expect.deployment("web", replicas=3)
        expect_apart(expect, "web", HOSTNAME)
        web.fits_only(WORKERS).fits_exactly().keeps_apart(by=HOSTNAME).running(on=WORKERS)


@lab.exercise(points=2)
class OneInEachZone:
    """One in each zone"""

    hints = [
        "Build a `V1PodAffinityTerm` like the one above, and put it in the list.",
        "Two different hosts can be in one zone. Which node label tells the zones apart?",
    ]
    explanation = """
        A replica in `east` now closes both of that zone's nodes, so the other one has to be in
        `west`. Two zones can hold two replicas and no more. For "many replicas, evenly over the
        zones", see Lab 8.
    """

    def scene(self, cluster: Cluster) -> None:
        draw_zones(cluster)
        crowd(cluster, "store", ["node03"])
        recreate = {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}
        cluster.apps.patch_namespaced_deployment("store", "default", recreate)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        store = expect.deployment("store", replicas=2)
        expect_apart(expect, "store", ZONE)
        store.fits_only(WORKERS).fits_exactly().keeps_apart(by=ZONE).running(on=WORKERS)
        zones = store.count_by(ZONE)
        expect.that(len(zones) == 2, "Each zone should hold one replica", "one zone holds both")


@lab.exercise(points=2)
class HardAndSoft:
    """Hard and soft"""

    hints = [
        "Count the zones, not the nodes.",
        "When every zone has a replica, which kind of rule still leaves a node in the list?",
    ]
    explanation = """
        The hard rule allowed one replica in each zone, and left two Pending, although one worker
        had no `hard` pod at all. The soft rule only gave scores, so all four ran. Choose by asking
        which is worse: two replicas together, or one replica missing?
    """

    def scene(self, cluster: Cluster) -> None:
        draw_zones(cluster)

    def trial(self, cluster: Cluster) -> None:
        for name in ("hard", "soft"):
            spec = rule("podAntiAffinity", name, ZONE, soft=name == "soft")
            cluster.run(name, replicas=4, spec=spec)

    def check(self, expect: Expect) -> None:
        reasons = {
            "hard": "A required rule allows one replica in each zone, however many nodes it has.",
            "soft": "A preferred rule drops no node, so no replica has to wait.",
        }
        for name, reason in reasons.items():
            placed = expect.deployment(name).count_by(ZONE).total()
            with expect.part(1):
                expect.answer(name, placed, f"{placed} replicas of {name} run. {reason}")


@lab.exercise(points=2)
class ApartIfPossible:
    """Apart, if possible"""

    hints = [
        "Four replicas on three workers: two of them have to share. Which kind of rule allows it?",
        "A preferred item has a `weight`. Its selector and its key go one level deeper.",
    ]
    explanation = """
        The rule gives the most points to the worker with the fewest `queue` pods. When each worker
        has one, they are equal, and the fourth replica shares. Nothing moves later: if you add a
        node, the two that share stay together.
    """

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        queue = expect.deployment("queue", replicas=4).running()
        expect_apart(expect, "queue", HOSTNAME, soft=True)
        queue.fits_only(WORKERS).fits_exactly().prefers_apart(by=HOSTNAME).scales_to(9)


@lab.exercise(points=1)
class TheDrummerHasNoRules:
    """The drummer has no rules"""

    hints = [
        "The scheduler reads the rules of the pods that are running, too. Read the one above.",
        "Which nodes are in the same place as `sleeper`, by the `topologyKey` of its rule?",
    ]
    explanation = """
        One pod closed a whole zone to a pod that has no rules. So when a plain pod is Pending,
        the cause may be in somebody else's manifest. Run `cluster.explain("drummer-node02")` to
        see how that looks.
    """

    def scene(self, cluster: Cluster) -> None:
        draw_zones(cluster)
        run_on(cluster, "node01", "sleeper", rule("podAntiAffinity", "drummer", ZONE))

    def trial(self, cluster: Cluster) -> None:
        try_each_worker(cluster, "drummer")

    def check(self, expect: Expect) -> None:
        took = workers_that_took(expect, "drummer")
        why = (
            f"Only {' and '.join(took)} took a drummer. The rule of sleeper applies to new pods "
            "too, and it covers the whole zone."
        )
        expect.answer("nodes", set(took), why)


@lab.exercise(points=2)
class TheRuleThatDidNothing:
    """The rule that did nothing"""

    hints = [
        "A rule has two parts that can be wrong: which pods, and which node label. Test both.",
        "Compare the rule with `!kubectl label nodes node01 --list`, letter by letter.",
    ]
    explanation = """
        No node has the label `kubernetes.io/hostName`, with a capital N. So no two pods were in
        the same place, not even two on one node, and the rule never said no. Test each hard
        anti-affinity once: ask for one replica too many, and see that it waits.
    """

    def scene(self, cluster: Cluster) -> None:
        misspelt = rule("podAntiAffinity", "ledger", "kubernetes.io/hostName")
        crowd(cluster, "ledger", ["node02", "node03"], misspelt)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        ledger = expect.deployment("ledger", replicas=2)
        expect_apart(expect, "ledger", HOSTNAME)
        ledger.fits_only(WORKERS).fits_exactly().keeps_apart(by=HOSTNAME).running(on=WORKERS)
        hosts = ledger.count_by(HOSTNAME)
        expect.that(len(hosts) == 2, "The replicas should be on two nodes", "they share one")


def gateway(release: str) -> Obj:
    main = container(env=[{"name": "RELEASE", "value": release}])
    return rule("podAntiAffinity", "gateway", HOSTNAME) | {"containers": [main]}


def gateway_is_up(moment: Snapshot) -> bool:
    pods = (pod for pod in moment.pods if labels_of(pod).get("app") == "gateway")
    return any(is_ready(pod) and not is_terminating(pod) for pod in pods)


@lab.exercise(points=3)
class FreeTheRollout:
    """Free the rollout"""

    hints = [
        '`cluster.explain("deployment/gateway")` says what the new pod is waiting for.',
        "More new pods would only wait too. Which of the two limits can free a node?",
    ]
    explanation = """
        With `maxUnavailable: 1`, an old pod leaves first. That frees a node for a new pod, and so
        on, three times. The price is two replicas instead of three, for a short time. In a real
        cluster, a spare node also ends the deadlock.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("gateway", replicas=3, spec=gateway("one"))
        cluster.wait()
        cluster.run("gateway", replicas=3, spec=gateway("two"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        rollout = expect.deployment("gateway", replicas=3).unchanged(apart_from="strategy")
        rollout.running(on=WORKERS)
        releases = {
            variable.get("value")
            for pod in rollout.pods
            for variable in pod["spec"]["containers"][0].get("env", [])
            if variable["name"] == "RELEASE"
        }
        found = "some have another" if "two" in releases else "the new release is missing"
        expect.that(releases == {"two"}, "Every pod should have RELEASE=two", found)
        rollout.unchanged(apart_from="strategy", exactly=True)
        down = may_be_down(rollout.object)
        expect.that(down, "The next rollout should finish by itself", "it would be stuck again")
        expect.that(
            down == 1,
            "A rollout should keep at least two replicas Running",
            f"this strategy can stop {down} at once",
        )
        expect.that(
            all(map(gateway_is_up, expect.moments())),
            "gateway should stay up while you fix it",
            "for a while none of its pods was Running",
            "All the old pods left at once. A delete can do that, and so can a strategy.",
            final=True,
        )

from schedlab import CONTROL_PLANE, NODES, WORKERS, Cluster
from schedlab.rules.objects import (
    Obj,
    is_cordoned,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import AUTOMATIC_PREFIX, taints_of
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import budget, container, landing_on, workload

lab = Lab()

ON_NODE01 = {"kubernetes.io/hostname": "node01"}
OTHER_WORKERS = ["node02", "node03"]
LOGS = workload("DaemonSet", "logs", {"containers": [container("agent")]})


def one_on_each_worker(cluster: Cluster, name: str) -> None:
    for replicas, node in enumerate(WORKERS, 1):
        with landing_on(cluster, node):
            cluster.run(name, replicas=replicas)


def pods_of_app(moment: Snapshot, app: str) -> list[Obj]:
    return [pod for pod in moment.pods if labels_of(pod).get("app") == app]


def expect_only_node01_closed(expect: Expect) -> None:
    expect.nodes([CONTROL_PLANE, *OTHER_WORKERS]).unchanged()
    expect.nodes("node01").unchanged(apart_from="cordon").cordoned()


def expect_evictions_only(expect: Expect, app: str) -> None:
    causes = {cause for pod, cause in expect.departures() if labels_of(pod).get("app") == app}
    expect.that(
        causes <= {"eviction"},
        f"Pods of {app} should leave only through the Eviction API",
        "one was evicted by a taint" if "taint" in causes else "one was deleted directly",
        "A drain uses this API. A taint does not, and nor does a delete, whether it is yours or "
        "that of a Deployment which rolls out or scales down.",
        final=True,
    )


@lab.exercise(points=2)
class CloseOneOpenOne:
    """Close one, open one"""

    hints = [
        "`!kubectl get nodes` shows which node is closed. Look at the STATUS column.",
        "You need two commands, one for each node. Neither of them names a pod.",
    ]
    explanation = """
        `web` still runs on the node that you closed: a cordon is only about new pods. And
        `report` started by itself as soon as its node was open. A forgotten cordon is a common
        reason for a Pending pod.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node02"):
            cluster.run("web", replicas=2)
        cluster.cordon("node03")
        cluster.run("report", node_selector={"kubernetes.io/hostname": "node03"})

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node01"]).unchanged()
        expect.deployment("web").undisturbed()
        with expect.part(1):
            expect.nodes("node02").cordoned().unchanged(apart_from="cordon")
        with expect.part(1):
            expect.nodes("node03").uncordoned().unchanged(apart_from="cordon")
            expect.pod("report").undisturbed().running(on="node03")


@lab.exercise(points=2)
class PastTheCordon:
    """Who gets past?"""

    hints = [
        "A cordon works like a `NoSchedule` taint. Which pods tolerate that taint?",
        "It is the scheduler that respects a cordon. Does every pod go through the scheduler?",
    ]
    explanation = """
        Three of the five got in. A DaemonSet's pods are given a toleration for the cordon, so
        that a node keeps its agents during repairs. A wildcard toleration matches the cordon
        too. And a pod with `nodeName` never meets the scheduler.
    """
    reasons = {
        "ant": "A selector narrows the choice. It opens nothing, so ant is Pending.",
        "bee": "bee tolerates another key, not the cordon's, so it is Pending.",
        "cockroach": "cockroach tolerates every taint, and that includes the cordon.",
        "flea": "flea names its node, so the scheduler was never asked.",
        "logs": "Kubernetes gives the pods of a DaemonSet, such as logs, a toleration for cordons.",
    }

    def scene(self, cluster: Cluster) -> None:
        cluster.cordon("node01")

    def trial(self, cluster: Cluster) -> None:
        cluster.run("ant", node_selector=ON_NODE01)
        cluster.run("bee", node_selector=ON_NODE01, tolerations=["spray=mortein:NoSchedule"])
        cluster.run("cockroach", node_selector=ON_NODE01, tolerations=[{"operator": "Exists"}])
        cluster.run("flea", spec={"nodeName": "node01"})
        cluster.apply(LOGS)

    def check(self, expect: Expect) -> None:
        there = {name_of(pod).partition("-")[0] for pod in expect.now.pods_on("node01")}
        landed, given = there & set(self.reasons), str(expect.answers.get("get_in")).lower()
        surprises = [why for n, why in self.reasons.items() if (n in given) != (n in landed)]
        expect.answer("get_in", landed, "\n".join(surprises))


@lab.exercise(points=2)
class FirstDrain:
    """Your first drain"""

    hints = [
        "Try a plain drain, and read why it stops.",
        "The message names a flag. That flag leaves those pods where they are.",
    ]
    explanation = """
        `logs` is still on `node01`. Evicting it would be useless, because its DaemonSet would
        put a new pod straight back. Nearly every cluster has a DaemonSet, so nearly every drain
        needs `--ignore-daemonsets`.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node01"):
            cluster.run("web", replicas=2)
        cluster.apply(LOGS)

    def check(self, expect: Expect) -> None:
        expect_only_node01_closed(expect)
        expect.daemonset("logs").undisturbed()
        expect.deployment("web").unchanged(exactly=True).running(on=OTHER_WORKERS)
        expect_evictions_only(expect, "web")


@lab.exercise(points=3)
class DoesDrainMovePods:
    """Does a drain move pods?"""

    hints = [
        "An eviction deletes a pod. For each of the three, ask who would make another.",
        "The scheduler places only pods that have no node. Are there any after the uncordon?",
    ]
    explanation = """
        Nothing moved. All three pods were deleted, and the Deployment made two new ones with
        new names. Nobody made `sketch` again. The uncordon changed nothing either: `node01`
        stays empty until some new pod needs a node.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node01"):
            cluster.run("web", replicas=2)
            cluster.run("sketch")

    def trial(self, cluster: Cluster) -> None:
        cluster.drain("node01", ignore_daemonsets=True, force=True, timeout=60)
        cluster.wait()
        cluster.uncordon("node01")

    def check(self, expect: Expect) -> None:
        old = {name_of(pod) for pod in expect.before.pods}
        pods = [pod for pod in expect.now.pods if pod["metadata"]["namespace"] == "default"]
        with expect.part(1):
            why = "The Deployment replaced its pods. sketch had no controller, so it is gone."
            expect.answer("running", len(pods), why)
        with expect.part(1):
            why = "A pod never changes its node. The web pods that you see now are new ones."
            expect.answer("same_name", sum(name_of(pod) in old for pod in pods), why)
        with expect.part(1):
            why = "Nothing moves back. The scheduler does not look again at a running pod."
            expect.answer("on_node01", sum(node_of(pod) == "node01" for pod in pods), why)


@lab.exercise(points=3)
class DrainWithoutLoss:
    """Three objections"""

    hints = [
        "Run the drain and read all of its objections. Each one names a flag.",
        "No controller will make `sketch` again after the drain. Who else could?",
    ]
    explanation = """
        Each flag is a way to say "I know what I will lose". `thumbs` has a new pod with an
        empty folder. `sketch` is back only because you did a controller's job. If a pod
        matters, put it in a Deployment.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node01"):
            scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
            cluster.run("thumbs", replicas=1, spec=scratch)
            cluster.run("sketch")
        cluster.apply(LOGS)

    def check(self, expect: Expect) -> None:
        expect_only_node01_closed(expect)
        expect.daemonset("logs").undisturbed()
        with expect.part(2):
            expect.deployment("thumbs").unchanged(exactly=True).running(on=OTHER_WORKERS)
            expect_evictions_only(expect, "thumbs")
            stayed = uid_of(expect.now.pod("sketch") or {}) == uid_of(
                expect.before.pod("sketch") or {}
            )
            expect.that(not stayed, "sketch should leave node01", "it is still there")
        with expect.part(1):
            expect.pod("sketch").running(on=OTHER_WORKERS)


@lab.exercise(points=2)
class BudgetForTheShop:
    """A budget for the shop"""

    hints = [
        "`!kubectl get pods --show-labels` shows what a selector can pick.",
        "Three pods, and one may be away. Say either how many must stay or how many may go.",
    ]
    explanation = """
        `!kubectl get pdb` shows ALLOWED DISRUPTIONS: 1. An eviction takes that number to 0, and
        it returns to 1 when the new pod is ready. Always look at that column. A budget whose
        selector matches nothing gives no error, and protects nothing.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("shop", replicas=3, labels={"app": "storefront", "team": "sales"})
        cluster.run("mailer", replicas=1, labels={"app": "mailer", "team": "sales"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        shop = expect.deployment("shop").undisturbed()
        expect.deployment("mailer").undisturbed()
        made = find(expect.now.poddisruptionbudgets, "shop") or {}
        expect.that(made, "There should be a budget called shop", "there is none")
        shop.selected_by(made["spec"].get("selector"), of="The budget")
        allowed = made["status"]["disruptionsAllowed"]
        expect.that(allowed == 1, "The budget should allow 1 disruption", f"it allows {allowed}")


@lab.exercise(points=2)
class EvictFromPython:
    """A drain of your own"""

    hints = [
        "Build one `client.V1Eviction` for each pod, with that pod's name, inside the loop.",
        "An exception ends the loop unless you catch it. Put `try` and `except` inside the loop.",
    ]
    explanation = """
        The `web` pods went, and the API server answered 429 for `vault`, whose budget has no pod
        to spare. A real drain does just what you did, and asks again every five seconds. A
        delete would not have asked at all.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node01"):
            cluster.run("vault", replicas=1)
            cluster.run("web", replicas=2)
        cluster.apply(budget("vault", minAvailable=1))
        cluster.cordon("node01")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("pdb/vault")
        expect_evictions_only(expect, "web")
        expect.deployment("vault").undisturbed()
        expect.deployment("web").unchanged(exactly=True).running(on=OTHER_WORKERS)


@lab.exercise(points=3)
class TheEndlessDrain:
    """The drain that never ends"""

    hints = [
        "Look at `!kubectl get pdb`. How many pods must stay, and how many are there?",
        "The budget must stay as it is. So give it a pod to spare, on another node.",
    ]
    explanation = """
        One replica and `minAvailable: 1` allow no eviction, ever. The budget was telling the
        truth: this app could not lose a pod without going down. With a second pod ready on
        another node, the first was free to go.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node01"):
            cluster.run("login", replicas=1)
        cluster.apply(budget("login", minAvailable=1))
        cluster.cordon("node01")

    def check(self, expect: Expect) -> None:
        expect.kept("pdb/login")
        expect.always_ready({"app": "login"}, 1)
        expect.nodes().unchanged()
        login = expect.deployment("login")
        limit = find(expect.now.poddisruptionbudgets, "login") or {}
        why = "The budget can spare a pod now, but no pod moves by itself."
        if not limit["status"]["disruptionsAllowed"]:
            why = "The budget can spare no pod, so a drain evicts none. Force does not change that."
        expect.that(
            "node01" not in map(node_of, login.pods),
            "login should have no pod on node01",
            "one is still there",
            why,
        )
        login.running()


@lab.exercise(points=4)
class PatchEveryWorker:
    """Patch every worker"""

    hints = [
        "Write the steps for one node first. Then put them in a loop over `WORKERS`.",
        "Each node needs three steps. The last one gives the next node's pods somewhere to go.",
    ]
    explanation = """
        The check replayed every change, and `shop` never had fewer than two ready pods. Cluster
        upgrades work in just this way. Now look at the picture: the last node that you patched is
        empty. `kubectl rollout restart deployment shop` makes new pods, which can use it.
    """

    def scene(self, cluster: Cluster) -> None:
        one_on_each_worker(cluster, "shop")
        cluster.apply(budget("shop", minAvailable=2))

    def check(self, expect: Expect) -> None:
        expect.kept("pdb/shop")
        expect_evictions_only(expect, "shop")
        expect.always_ready({"app": "shop"}, 2)
        expect.nodes(CONTROL_PLANE).unchanged()
        expect.nodes(WORKERS).unchanged(apart_from="cordon", apart_from_labels="patched")
        expect.deployment("shop").unchanged(exactly=True)
        moments = list(expect.moments())
        closed = max(sum(map(is_cordoned, moment.nodes)) for moment in moments)
        expected = "Only one node should be closed at a time"
        expect.that(closed <= 1, expected, f"{closed} were", final=True)
        added = {
            taint["key"]
            for moment in moments
            for name in WORKERS
            for taint in taints_of(moment.node(name) or {})
            if not taint["key"].startswith(AUTOMATIC_PREFIX)
        }
        found = f"for a while one had {', '.join(sorted(added))}"
        expect.that(not added, "The workers should get no taint of yours", found, final=True)
        for name in WORKERS:
            with expect.part(1):
                self.expect_patched_while_empty(expect, moments, name)
        with expect.part(1):
            expect.nodes(WORKERS).labelled("patched=yes")
            expect.nodes(NODES).uncordoned()
            expect.deployment("shop").running(on=WORKERS)

    def expect_patched_while_empty(
        self, expect: Expect, moments: list[Snapshot], name: str
    ) -> None:
        expect.nodes(name).labelled("patched=yes")
        then = next(m for m in moments if labels_of(m.node(name) or {}).get("patched") == "yes")
        is_busy = name in map(node_of, pods_of_app(then, "shop"))
        expect.that(
            is_cordoned(then.node(name) or {}) and not is_busy,
            f"{name} should be cordoned and empty when it is patched",
            "shop still had a pod there" if is_busy else "it was open to new pods",
            final=True,
        )

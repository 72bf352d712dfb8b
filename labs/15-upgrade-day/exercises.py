from itertools import pairwise
from typing import Any

from checks import (
    budget_fault,
    budget_named,
    expect_drained,
    expect_left_only_by,
    expect_same_rule,
    tenants,
)

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import ZONE
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_cordoned,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.selectors import selector_fault
from schedlab.rules.snapshot import Snapshot, find
from schedlab_grader import Expect, Lab, Pool
from schedlab_grader.builders import (
    budget,
    container,
    expression,
    in_template,
    landing_on,
    manifest,
    spread,
    workload,
)

SIZE = "node.kubernetes.io/instance-type"
# How many of each size a zone has, and the CPUs of each.
SIZES = {"small": (4, 2), "medium": (3, 4), "large": (1, 16)}
lab = Lab(
    pools=[
        Pool(
            f"{size}-{zone}",
            count,
            cpu=cpu,
            memory=f"{4 * cpu}Gi",
            labels={SIZE: size, ZONE: zone},
            names=[f"{size}-{zone}{number}" for number in range(1, count + 1)],
        )
        for size, (count, cpu) in SIZES.items()
        for zone in "abc"
    ]
)

ZONE_C = [node for node in lab.workers if node[-2] == "c"]
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"
LEAVING = "ToBeDeletedByClusterAutoscaler=1767225600:NoSchedule"
# Nothing ever sets this condition, so the pod runs and is never Ready.
BROKEN = {"readinessGates": [{"conditionType": "example.com/healthy"}]}


def every_node_but(*names: str) -> list[str]:
    return [node for node in (CONTROL_PLANE, *lab.workers) if node not in names]


def asking(cpu: str) -> Obj:
    return {"containers": [container(resources={"requests": {"cpu": cpu}})]}


def add_static_pod(cluster: Cluster, app: str, node: str) -> None:
    """Write the mirror pod that a kubelet would write for a file in its manifests folder."""
    uid = dig(cluster.snapshot().node(node), "metadata", "uid")
    owner = {"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid, "controller": True}
    marks = {"kubernetes.io/config.source": "file", "kubernetes.io/config.mirror": "5f1c9a7e"}
    metadata = {"labels": {"app": app}, "annotations": marks, "ownerReferences": [owner]}
    stays = [{"operator": "Exists", "effect": "NoExecute"}]
    spec = {"nodeName": node, "containers": [container()], "tolerations": stays}
    pod = manifest("Pod", f"{app}-{node}", spec=spec)
    pod["metadata"] |= metadata
    cluster.apply(pod)


def leave_one_behind(cluster: Cluster, node: str, app: str, **options: Any) -> None:
    """Run three replicas, just one of them on the node, and cordon it as a failed drain does."""
    with landing_on(cluster, node):
        cluster.run(app, replicas=1, **options)
    cluster.cordon(node)
    cluster.wait()
    cluster.scale(app, 3)


@lab.exercise(points=1)
class FiveTroubledNodes:
    """Five troubled nodes"""

    hints = [
        "Read the effect of each taint. One of the five only asks the scheduler to stay away.",
        "A DaemonSet's pods tolerate what Kubernetes sets for a cordon or for pressure. No more.",
    ]
    explanation = """
        Four workers are closed to an ordinary pod. The fifth is only a candidate for removal, and
        its taint is a wish. The DaemonSet also runs under disk pressure and on a cordoned node.
        But nothing lets it past the taints of the cloud and the autoscaler.
    """

    def scene(self, cluster: Cluster) -> None:
        full = {"type": "DiskPressure", "status": "True", "reason": "KubeletHasDiskPressure"}
        cluster.core.patch_node_status("small-a1", {"status": {"conditions": [full]}})
        # The node controller would add this in a moment, but the scene would not wait for it.
        cluster.taint("small-a1", "node.kubernetes.io/disk-pressure:NoSchedule", overwrite=True)
        cluster.cordon("small-b2")
        cluster.taint("small-c3", UNINITIALIZED)
        cluster.taint("medium-a2", LEAVING)
        candidate = "DeletionCandidateOfClusterAutoscaler=1767225600:PreferNoSchedule"
        cluster.taint("medium-c1", candidate)

    def trial(self, cluster: Cluster) -> None:
        cluster.apply([workload("Deployment", "web", {}), workload("DaemonSet", "logs", {})])

    def check(self, expect: Expect) -> None:
        why = "Which of the five taints have the effect NoSchedule?"
        expect.answer("open_to_web", len(expect.deployment("web").could_run_on()), why)
        why = "Which of the five taints does a DaemonSet's pod tolerate without being told to?"
        expect.answer("logs_pods", len(expect.daemonset("logs").pods), why)


@lab.exercise(points=2)
class TolerateLess:
    """Tolerate less"""

    hints = [
        "Three taints, three owners. Which one did a person set, to reserve a healthy node?",
        "Replace the toleration with one that has a `key`, a `value` and an `effect`.",
    ]
    explanation = """
        `team=data` says who may use a node, so it is there to be tolerated. The other two say that
        a node is not ready yet, or is about to go. A toleration does not change that. It only
        sends your pods there.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("large-a1", LEAVING)
        cluster.taint("large-b1", UNINITIALIZED)
        cluster.taint("large-c1", "team=data:NoSchedule")
        pod = {"nodeSelector": {SIZE: "large"}, "tolerations": [{"operator": "Exists"}]}
        cluster.apply(workload("Deployment", "reports", pod, replicas=3))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        reports = expect.deployment("reports").unchanged(apart_from="tolerations", exactly=True)
        unfit = [node for node in reports.could_run_on() if node != "large-c1"]
        expected = "reports should tolerate no taint that a program sets"
        expect.that(not unfit, expected, f"it could run on {' and '.join(unfit)}")
        reports.running(on="large-c1").tolerates_only("team=data:NoSchedule")


@lab.exercise(points=1)
class WhoStays:
    """Who stays?"""

    hints = [
        "A drain skips two kinds of pod. `--force` is about a third kind.",
        "A `NoExecute` taint removes each pod that does not tolerate it. Read their tolerations.",
    ]
    explanation = """
        The drain evicted `web` and `debug`, and skipped the DaemonSet's pod and the static pod.
        The taint then removed `logs`, which tolerates only some of Kubernetes' own taints. The
        static pod tolerates every `NoExecute` taint. To stop it, remove its file from the node.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "large-a1"):
            cluster.run("web", replicas=1)
            cluster.run("debug", labels={"app": "debug"})
        cluster.apply(workload("DaemonSet", "logs", {"nodeSelector": {SIZE: "large"}}))
        add_static_pod(cluster, "gateway", "large-a1")

    def trial(self, cluster: Cluster) -> None:
        cluster.drain("large-a1", ignore_daemonsets=True, force=True)
        cluster.taint("large-a1", "power=off:NoExecute")

    def check(self, expect: Expect) -> None:
        def apps(moment: Snapshot) -> set[str]:
            pods = moment.pods_on("large-a1")
            return {labels_of(pod)["app"] for pod in pods if "app" in labels_of(pod)}

        drained = [m for m in expect.moments() if "power" not in str(m.node("large-a1"))][-1]
        why = "Give the apps' names. Which kinds of pod does a drain skip?"
        expect.answer("after_drain", apps(drained), why)
        why = "Give the apps' names. Which of the pods tolerates power=off:NoExecute?"
        expect.answer("after_taint", apps(expect.now), why)


@lab.exercise(points=2)
class LetTheBrokenGo:
    """Let the broken pods go"""

    hints = [
        "The budget wants 2 Ready pods and has none. More replicas would be just as broken.",
        "Set `unhealthyPodEvictionPolicy` in the budget's `spec`. Then drain again.",
    ]
    explanation = """
        The budget was guarding a pod that served nobody. With `AlwaysAllow`, such a pod can go at
        any time, and Ready pods have the same protection as before. `mailer` is still broken, but
        that no longer stops your upgrade.
    """

    def scene(self, cluster: Cluster) -> None:
        leave_one_behind(cluster, "medium-a1", "mailer", spec=BROKEN)
        cluster.apply(budget("mailer", minAvailable=2))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged("pdb/mailer")
        expect_left_only_by(expect, "eviction", "mailer")
        old, new = (find(m.poddisruptionbudgets, "mailer") for m in (expect.before, expect.now))
        is_same = old and new and uid_of(old) == uid_of(new)
        expected = "The budget mailer should be edited, so that it is never away"
        expect.that(is_same, expected, "it was deleted", final=True)
        had, has = (budget_named(expect, m, "mailer") for m in (expect.before, expect.now))
        expect_same_rule(expect, "mailer", has, had["selector"])
        policy = has.get("unhealthyPodEvictionPolicy", "IfHealthyBudget")
        expected = "The budget should always let a pod go that is not Ready"
        expect.that(policy == "AlwaysAllow", expected, f"its policy is {policy}")
        expect_drained(expect, "medium-a1")


@lab.exercise(points=2)
class OneBudgetEach:
    """One budget for each pod"""

    hints = [
        "`!kubectl get pods --show-labels` shows why both selectors pick the pods of `cart`.",
        "Keep `team: shop`, and add a `NotIn` expression. A list of today's apps is not enough.",
    ]
    explanation = """
        Each budget allowed one disruption, and together they allowed none. Now `cart` has its own
        budget, and `shop` covers the rest of the team, with any app that comes later. A budget
        for a whole team or namespace is the usual cause of this fault.
    """

    def scene(self, cluster: Cluster) -> None:
        leave_one_behind(cluster, "medium-b1", "cart", labels={"app": "cart", "team": "shop"})
        cluster.run("prices", replicas=2, labels={"app": "prices", "team": "shop"})
        # First, since a later change to a pod with two budgets is counted by only one of them.
        cluster.wait()
        team = {"selector": {"matchLabels": {"team": "shop"}}, "maxUnavailable": 1}
        cluster.apply(
            [budget("cart", minAvailable=2), manifest("PodDisruptionBudget", "shop", spec=team)]
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged("pdb/shop")
        expect_left_only_by(expect, "eviction", "cart", "prices")
        rest = [expression("team", "In", "shop"), expression("app", "NotIn", "cart")]
        shop = budget_named(expect, expect.now, "shop")
        expect_same_rule(expect, "shop", shop, {"matchExpressions": rest})
        expect_drained(expect, "medium-b1")
        expect.deployment("cart").running()


@lab.exercise(points=3)
class RoomForTheAgent:
    """Room for the agent"""

    hints = [
        "`!kubectl get priorityclasses` shows the values. A pod preempts only lower priorities.",
        "Create the class first. Then set `priorityClassName` in the pod template of `logs`.",
    ]
    explanation = """
        Each pod of `logs` has only one node that it may use. The pods of `api` and `crunch` could
        run on many, so they were preempted, and their successors found room at once. Give a
        DaemonSet its priority before an upgrade, and this happens without you.
    """

    def scene(self, cluster: Cluster) -> None:
        for app, name, value, node in (
            ("crunch", "batch", 100, "small-a3"),
            ("api", "serving", 5000, "small-b4"),
        ):
            cluster.apply(manifest("PriorityClass", name, value=value))
            with landing_on(cluster, node):
                cluster.run(app, replicas=1, spec=asking("1800m") | {"priorityClassName": name})
        cluster.wait()
        at_once = {"rollingUpdate": {"maxUnavailable": "100%"}}
        cluster.apply(workload("DaemonSet", "logs", asking("200m"), updateStrategy=at_once))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("priorityclass/batch", "priorityclass/serving")
        expect.others_unchanged("daemonset/logs", "priorityclass/*")
        expect_left_only_by(expect, "preemption", "api", "crunch")
        logs = expect.daemonset("logs").unchanged(apart_from="priorityClassName", exactly=True)
        name = logs.spec.get("priorityClassName", "")
        its_class = find(expect.now.priorityclasses, name) or {}
        found = f"there is no class called {name}" if name else "it names none"
        expect.that(its_class, "logs should have a PriorityClass", found)
        defaults = [name_of(one) for one in expect.now.priorityclasses if one.get("globalDefault")]
        expected = "Pods that name no class should keep the priority 0"
        expect.that(not defaults, expected, f"{', '.join(defaults)} is the globalDefault")
        highest = dig(find(expect.now.priorityclasses, "serving"), "value")
        expected = "logs should have a higher priority than both apps"
        expect.that(its_class["value"] > highest, expected, f"its priority is {its_class['value']}")
        expected = "logs should be able to preempt"
        is_polite = its_class.get("preemptionPolicy") == "Never"
        expect.that(not is_polite, expected, "its class has preemptionPolicy: Never")
        logs.running(count=len(lab.workers))
        for app in ("api", "crunch"):
            expect.deployment(app).running()


def web_without_zone_c(cluster: Cluster) -> None:
    """Place `web` while zone c is closed, and then open that zone."""
    cluster.cordon(ZONE_C)
    cluster.wait()
    rule = spread(ZONE, {"app": "web"}, nodeTaintsPolicy="Honor")
    strategy = {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}}
    pod = {"topologySpreadConstraints": [rule]}
    cluster.apply(workload("Deployment", "web", pod, replicas=6, strategy=strategy))
    cluster.wait()
    cluster.uncordon(ZONE_C)


@lab.exercise(points=1)
class SkewAfterARollout:
    """Skew after a rollout"""

    hints = [
        "The rule counts old and new pods together. How are 12 pods spread evenly?",
        "Now take the old pods away from each zone.",
    ]
    explanation = """
        The scheduler made the twelve pods even: 4, 4 and 4. Then the old 3, 3 and 0 left, and
        1, 1 and 4 stayed. No rule was broken, because a rule is checked only when a pod is placed.
        Now one zone holds two thirds of the app.
    """

    def scene(self, cluster: Cluster) -> None:
        web_without_zone_c(cluster)

    def trial(self, cluster: Cluster) -> None:
        # The new pods are held unready, so that all are placed before an old one goes.
        cluster.apps.patch_namespaced_deployment("web", "default", in_template(BROKEN))

    def check(self, expect: Expect) -> None:
        new = [pod for pod in expect.deployment("web").pods if "readinessGates" in pod["spec"]]
        zones = [labels_of(expect.now.node(node_of(pod)) or {})[ZONE] for pod in new]
        why = "While the new pods are placed, the rule counts the old ones too."
        for zone in "abc":
            expect.answer(zone, zones.count(zone), why)


@lab.exercise(points=2)
class EvenEveryTime:
    """Even every time"""

    hints = [
        "The rule must count only the pods of one version. Which pod label tells versions apart?",
        "Add `matchLabelKeys` to the rule. A change to the template starts a rollout by itself.",
    ]
    explanation = """
        With `matchLabelKeys`, the new pods counted only each other, so they went 2, 2 and 2
        wherever the old ones were. From now on, `kubectl rollout restart` is a safe way to even
        this app out after an upgrade.
    """

    def scene(self, cluster: Cluster) -> None:
        web_without_zone_c(cluster)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.always_ready({"app": "web"}, at_least=6)
        web = expect.deployment("web").unchanged(
            apart_from="topologySpreadConstraints", exactly=True
        )
        rules = web.spec.get("topologySpreadConstraints", [])
        expect.that(len(rules) == 1, "web should have one spread rule", f"it has {len(rules)}")
        rule, old = rules[0], spread(ZONE, {"app": "web"}, nodeTaintsPolicy="Honor")
        keys = sorted({*old, *rule} - {"labelSelector", "matchLabelKeys"})
        edited = [key for key in keys if rule.get(key) != old.get(key)]
        if selector_fault(rule.get("labelSelector"), old["labelSelector"], "count"):
            edited.append("labelSelector")
        expected = "The rule should keep the settings that it has"
        expect.that(not edited, expected, f"its {' and '.join(edited)} changed")
        expect.that(
            "pod-template-hash" in rule.get("matchLabelKeys", []),
            "Every later rollout of web should end even",
            "its rule counts the old pods together with the new",
        )
        counts = web.running().count_by(ZONE)
        found = "it has " + ", ".join(f"{counts[zone]} in {zone}" for zone in "abc")
        refusals = (condition(one, "ReplicaFailure") for one in expect.now.replicasets)
        why = "\n".join(one["message"] for one in refusals if one)
        expect.that(set(counts.values()) == {2}, "web should have 2 pods in each zone", found, why)


@lab.exercise(points=2)
class RoomToLoseAZone:
    """Room to lose a zone"""

    hints = [
        "`!kubectl describe node medium-a1` shows its CPUs, and what every node runs already.",
        "Count the whole pods that fit on one medium node. How many such nodes would be left?",
    ]
    explanation = """
        kube-proxy takes 100m, so a node with 4 CPUs holds three pods, not four. Six medium nodes
        are left without a zone, and they hold 18. Today 27 would run. The room for those nine is
        not waste: it is what you pay to survive the loss of a zone.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("search", replicas=6, node_selector={SIZE: "medium"}, spec=asking("1"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged("deployment/search")
        search = expect.deployment("search").unchanged(apart_from="replicas", exactly=True)
        mediums = [node for node in expect.before.nodes if labels_of(node).get(SIZE) == "medium"]
        # The zones are alike, so one stands for all.
        staying = [node for node in mediums if labels_of(node)[ZONE] != "a"]
        most = sum(self.free_cpu(expect.before, node) // 1000 for node in staying)
        has = search.object["spec"]["replicas"]
        why = {
            23: "The free CPU adds up to that, but a pod cannot use parts of two nodes.",
            24: "That is 4 pods on each node. Is all of a node's CPU free?",
            27: "That many fit today, with all three zones.",
        }.get(has, "")
        expected = "Every pod of search should find a node after the loss of a zone"
        expect.that(has <= most, expected, f"with {has} replicas, some would not", why)
        expected = "search should have as many replicas as two zones can hold"
        expect.that(has == most, expected, f"there is room for more than {has}")
        search.running()

    def free_cpu(self, scene: Snapshot, node: Obj) -> int:
        others = [p for p in scene.pods_on(name_of(node)) if labels_of(p).get("app") != "search"]
        used = sum(requests_of(pod)["cpu"] for pod in others)
        return amount("cpu", node["status"]["allocatable"]["cpu"]) - used


@lab.exercise(points=5)
class UpgradeDay:
    """Upgrade day"""

    hints = [
        "The rehearsal lists four blockers. Its notes name one more app, which would be down. A "
        "printed fix does not know how many Ready pods the task wants.",
        "An app that needs N Ready pods needs N + 1 replicas, and a budget. Then loop over "
        '`cluster.nodes("upgrade=due")`: drain, label with `overwrite=True`, uncordon.',
    ]
    explanation = """
        `payments` needed a spare pod, `cart` one budget less, and the budget of `mailer` a new
        policy. `login` blocked nothing, and that was the danger: a drain would have taken its
        only pod without a word. You found all of this on a copy, before any user could notice.
    """
    floors = {"payments": 2, "cart": 2, "login": 1, "mailer": 2}

    def scene(self, cluster: Cluster) -> None:
        done = [node for node in lab.workers if node not in ZONE_C]
        cluster.label(ZONE_C, "upgrade=due")
        cluster.cordon(done)
        cluster.wait()
        for app, replicas in {"payments": 2, "cart": 3, "login": 1}.items():
            cluster.run(app, replicas=replicas)
        cluster.run("mailer", replicas=3, spec=BROKEN)
        cluster.run("debug")
        add_static_pod(cluster, "gateway", "large-c1")
        # First, since a later change to a pod with two budgets is counted by only one of them.
        cluster.wait()
        cluster.apply([budget(app, minAvailable=2) for app in ("payments", "cart", "mailer")])
        cluster.apply(budget("cart", maxUnavailable=1) | {"metadata": {"name": "cart-old"}})
        cluster.uncordon(done)

    def check(self, expect: Expect) -> None:
        expect.nodes(every_node_but(*ZONE_C)).unchanged()
        expect.nodes(ZONE_C).unchanged(apart_from="cordon", apart_from_labels="upgrade")
        expect.others_unchanged("pdb/*", "pod/debug", *(f"deployment/{a}" for a in self.floors))
        for app, floor in self.floors.items():
            subject = expect.deployment(app).unchanged(apart_from="replicas", exactly=True)
            if app != "mailer":
                expect.always_ready({"app": app}, at_least=floor)
                subject.running()
        expect_left_only_by(expect, "eviction", *self.floors)
        expect.pod("gateway-large-c1")
        for app, floor in self.floors.items():
            with expect.part(0.5):
                fault = budget_fault(expect.now, app, floor)
                expected = (
                    f"{app} should have one budget that keeps {floor} Ready and lets a pod go"
                )
                expect.that(not fault, expected, fault)
        with expect.part(3):
            for earlier, moment in pairwise(expect.moments()):
                for node in ZONE_C:
                    if self.is_done(moment, node) and not self.is_done(earlier, node):
                        left = tenants(moment, node)
                        expect.that(
                            is_cordoned(moment.node(node) or {}) and not left,
                            "A worker should be cordoned and drained when it gets upgrade=done",
                            f"{node} still had {left[0]}" if left else f"{node} was open",
                            final=True,
                        )
            expect.nodes(ZONE_C).labelled("upgrade=done").uncordoned()

    def is_done(self, moment: Snapshot, node: str) -> bool:
        return labels_of(moment.node(node) or {}).get("upgrade") == "done"

from schedlab import CONTROL_PLANE, WORKERS, Cluster
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import (
    Obj,
    condition,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    node_of,
    phase_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import format_taint, tolerations_of, untolerated
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import budget, manifest, node_term, spread

lab = Lab()

RACK = "example.com/rack"
MAPS = "team=maps:NoSchedule"
FENCE = "dedicated=gpu:NoSchedule"
MINE = {"schedulerName": "mine"}
TRAINERS = ["train-1", "train-2", "train-3"]
TOO_FEW_GPUS = (
    "A node got more than it has room for, since each train pod needs 3 GPUs. What counts is the "
    "GPUs that are free, not the pods, and a pod that has just been bound takes its share too."
)


def prefer_node01() -> Obj:
    wishes = [{"weight": 100, "preference": node_term(HOSTNAME, "In", "node01")}]
    return {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wishes}}
    }


def stopped_by(pod: Obj | None) -> tuple[str, str]:
    """Return the step at which a pod stopped, and the evidence for it."""
    if pod is None:
        return "api", "It has no pod at all. Which step comes before a pod exists?"
    if phase_of(pod) == "Failed":
        return "kubelet", "Its pod has a node, so it got past the choice of a node."
    if condition(pod, "PodScheduled"):
        return "scheduler", "Its pod has no node, and a FailedScheduling event."
    return "nobody", "Its pod has no node, but no event either. A scheduler that refuses says so."


def identity(pod: Obj) -> tuple[str, Obj]:
    """Return the parts of a pod that a binding leaves unchanged."""
    return uid_of(pod), pod["spec"] | {"nodeName": ""}


def expect_same_pods(expect: Expect) -> None:
    """Expect the scene's pods unedited, in one finding so that it does not bury the others."""
    changed = []
    for old in expect.before.pods:
        if old["spec"]["schedulerName"] == MINE["schedulerName"]:
            new = expect.now.pod(name_of(old))
            if not new or identity(new) != identity(old):
                changed.append(name_of(old))
    expected = "The pods should only be bound, not edited, deleted or replaced"
    expect.that(not changed, expected, f"that happened to {', '.join(changed)}", final=True)


def broken_rule(expect: Expect, pod: Obj) -> str:
    """Return the rule that the pod's node breaks, apart from the one about GPUs."""
    node = expect.now.node(node_of(pod))
    if node is None:
        return "There is no such node."
    if not pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items():
        return "A pod's node must match its nodeSelector, with every label."
    for taint in untolerated(pod, node):
        why = f"{name_of(pod)} does not tolerate {format_taint(taint)} there."
        for near in (one for one in tolerations_of(pod) if one["key"] == taint["key"]):
            part = "effect" if near["value"] == taint["value"] else "value"
            why += f" Its toleration says {near[part]}. The {part} must match too."
        return why
    return ""


def expect_bound(expect: Expect, name: str, node: str) -> None:
    pod, expected = expect.pod(name), f"{name} should be bound to a node that fits it"
    if not (chosen := node_of(pod.object)):
        why = "One node fits it. Does your code reach this pod, and what does it say of each node?"
        expect.that(False, expected, "it was not bound", why)
    elif chosen != node:
        why = broken_rule(expect, pod.object)
        expect.that(False, expected, f"it was bound to {chosen}", why, final=True)
    pod.running(on=node, placed_by="binding")


@lab.exercise(points=2)
class WhoSaidNo:
    """Who said no?"""

    hints = [
        "Start with `!kubectl get deployments,pods -o wide`. Is there a pod? Is it on a node?",
        "Two pods are Pending. `!kubectl events` shows which of them a scheduler has looked at.",
    ]
    explanation = """
        `alpha` names a node that its own selector rules out. `bravo` names a missing
        PriorityClass. `charlie` asks for a scheduler that is not running. `delta` wants a label
        that no node has. So the scheduler refused only one of the four.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("alpha", node_selector={"disk": "ssd"}, spec={"nodeName": "node01"})
        cluster.run("bravo", replicas=1, spec={"priorityClassName": "top-shelf"})
        cluster.run("charlie", spec={"schedulerName": "night-shift"})
        cluster.run("delta", node_selector={"disk": "ssd"})

    def check(self, expect: Expect) -> None:
        for name in ("alpha", "bravo", "charlie", "delta"):
            pods = (pod for pod in expect.before.pods if name_of(pod).split("-")[0] == name)
            with expect.part(0.5):
                expect.answer(name, *stopped_by(next(pods, None)))


@lab.exercise(points=2)
class SilentPager:
    """The pager is silent"""

    hints = [
        "There is no pod to describe. Try `!kubectl describe replicaset -l app=pager`.",
        "Create what is missing. `!kubectl get priorityclasses` shows the numbers to fit between.",
    ]
    explanation = """
        The API server accepted the Deployment, and then refused each of its pods. That refusal
        is an event of the ReplicaSet, where few people look. If there is no pod at all, the
        scheduler is not the cause.
    """

    def scene(self, cluster: Cluster) -> None:
        for name, value in (("shops", 4000), ("databases", 6000)):
            cluster.apply(manifest("PriorityClass", name, value=value))
        cluster.run("pager", replicas=2, spec={"priorityClassName": "top-shelf"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("priorityclass/shops", "priorityclass/databases")
        pager = expect.deployment("pager").unchanged(exactly=True).running()
        values = {name_of(one): one["value"] for one in expect.now.priorityclasses}
        expect.that("top-shelf" in values, "The class of pager should exist", "it has been deleted")
        for priority in (values["top-shelf"], *(pod["spec"]["priority"] for pod in pager.pods)):
            expect.that(
                values["shops"] < priority < values["databases"],
                "pager should rank above the class shops, and below databases",
                f"its priority is {priority}",
            )
        defaults = [name_of(one) for one in expect.now.priorityclasses if one.get("globalDefault")]
        found = f"{', '.join(defaults)} is now the default for every pod"
        expect.that(not defaults, "Other pods should keep their priority", found)


@lab.exercise(points=3)
class DrainThatHangs:
    """The drain that hangs"""

    hints = [
        "Look at ALLOWED DISRUPTIONS in `!kubectl get pdb`. What would make it 1?",
        "The old pod may leave only when another one is Ready somewhere else.",
    ]
    explanation = """
        One replica with `minAvailable: 1` can never be evicted. The budget was right: it
        stopped you from causing an outage. The cure is a second pod first, from more replicas
        or from a rolling restart.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("solo", replicas=1, spec=prefer_node01())
        cluster.apply(budget("solo", minAvailable=1))
        cluster.wait()
        cluster.cordon("node01")

    def check(self, expect: Expect) -> None:
        def is_up(moment: Snapshot) -> bool:
            pods = (pod for pod in moment.pods if labels_of(pod).get("app") == "solo")
            return any(is_ready(pod) and not is_terminating(pod) for pod in pods)

        expect.nodes().unchanged()
        expect.kept("pdb/solo")
        expect.that(
            all(map(is_up, expect.moments())),
            "solo should have a Ready pod at every moment",
            "for a while it had none",
            "A budget holds back only evictions. A delete, a scale-down, a NoExecute taint and "
            "--disable-eviction all skip it.",
            final=True,
        )
        solo = expect.deployment("solo").unchanged(apart_from="replicas", exactly=True)
        solo.running(on=["node02", "node03"])


@lab.exercise(points=2)
class PodThatCameBack:
    """The pod that came back"""

    hints = [
        "A cordon works through a taint. Look at it in `cluster.nodes()`. Who gets past it?",
        "`keeper` does need a toleration. For which taint, exactly?",
    ]
    explanation = """
        `operator: Exists` with no key tolerates every taint, even the taint of a cordon. Somebody
        added it to get past `team=maps`, and opened every other door too. Tolerate only what
        you mean.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(["node02", "node03"], MAPS)
        cluster.cordon("node01")
        cluster.wait()
        everything = [{"operator": "Exists"}]
        cluster.run("keeper", replicas=1, tolerations=everything, spec=prefer_node01())

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        keeper = expect.deployment("keeper").unchanged(apart_from="tolerations")
        keeper.fits_only(["node02", "node03"]).running(on=["node02", "node03"])


@lab.exercise(points=2)
class ReportsEverywhere:
    """Reports in the wrong places"""

    hints = [
        "Take `node01`, and test it against each term in turn. How many terms must it pass?",
        "Count the dashes. What is the difference between two terms and two expressions?",
    ]
    explanation = """
        Terms are ORed, so the rule said "not slow, or not trial". Each bad node passed by the
        other term. Expressions in one term are ANDed. Nothing was Pending, so nothing warned you.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=slow")
        cluster.label("node02", "stage=trial")
        terms = [node_term("disk", "NotIn", "slow"), node_term("stage", "NotIn", "trial")]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        cluster.run("reports", replicas=3, spec={"affinity": {"nodeAffinity": required}})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        reports = expect.deployment("reports", replicas=3).fits_only("node03")
        reports.fits_exactly("disk!=slow,stage!=trial").running(on="node03")


@lab.exercise(points=2)
class IndexerThatFailed:
    """The indexer that failed"""

    hints = [
        "The pod has a node and is Failed. Who chose that node, and who refused the pod?",
        "After your first repair it will be Pending. That is progress: now ask why again.",
    ]
    explanation = """
        `nodeName` skipped the scheduler, and the kubelet refused a pod whose selector did not
        match. Behind that fault hid a second one, a taint. Pointing `nodeName` at `node02` would
        have worked only until the disks move again.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node02", "fastdisk=yes")
        cluster.taint("node02", MAPS)
        cluster.run("indexer", node_selector={"fastdisk": "yes"}, spec={"nodeName": "node01"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        indexer = expect.pod("indexer").running().fits_only("node02")
        indexer.fits_exactly("fastdisk=yes").tolerates_only("team=maps", key="team")


@lab.exercise(points=3)
class MorningAfter:
    """The morning after"""

    hints = [
        '`cluster.explain("tiles")` gives every reason for every node. Events give only the first.',
        "One worker has two things left over. On another, read the label letter by letter.",
    ]
    explanation = """
        `node02` still had a cordon and a taint, and `node03` had a misspelt label. `node01` was
        healthy, but the spread rule held it at one pod. The node that refuses a pod is not
        always the node that is broken.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", f"{RACK}=a")
        cluster.label("node02", f"{RACK}=b")
        cluster.label("node03", "example.com/rakc=c")
        cluster.taint("node02", "repairs=tonight:NoSchedule")
        cluster.cordon("node02")
        rule = spread(RACK, {"app": "tiles"}, minDomains=3)
        cluster.run("tiles", replicas=6, spec={"topologySpreadConstraints": [rule]})

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node01"]).unchanged()
        tiles = expect.deployment("tiles").undisturbed()
        with expect.part(1):
            expect.nodes("node02").uncordoned().tainted().labelled(f"{RACK}=b")
        with expect.part(1):
            expect.nodes("node03").labelled(f"{RACK}=c").uncordoned().tainted()
        with expect.part(1):
            tiles.running(on=WORKERS)


@lab.exercise(points=1)
class BindByHand:
    """Bind a pod by hand"""

    hints = [
        "A Binding has the same name as its pod. Its target is the node.",
        "Copy the example, and change the names. The pod's name appears twice.",
    ]
    explanation = """
        `parcel` runs on a tainted node, with no toleration. The API server does not check a
        Binding against taints, and the kubelet ignores `NoSchedule`. The rule is kept only
        because the scheduler chooses to keep it.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node02", MAPS)
        cluster.run("parcel", spec=MINE)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.pod("parcel").undisturbed().running(on="node02", placed_by="binding")


@lab.exercise(points=5)
class YourOwnScheduler:
    """Your own scheduler"""

    hints = [
        "Write one rule at a time, and `return False` when it fails. End with `return True`.",
        "Every taint needs some toleration: `all` and `any` help. Free GPUs are the node's, "
        "minus those of the pods in `pods_on(node)`.",
    ]
    explanation = """
        Five pods are bound to nodes that pass all three rules. Two fit nowhere, so they stay
        Pending. The cordon on `node01` needs no rule of its own, because it also puts a taint on
        the node. Find the waiting pods, filter the nodes, choose one, bind: that is a scheduler.
    """

    def scene(self, cluster: Cluster) -> None:
        # Without any one filter, some pod that must wait gets a node.
        # A trainer needs 3 GPUs, so counting pods goes wrong, and so does "some GPU is free".
        cluster.set_gpus(["node01", "node02"], 6)
        cluster.set_gpus("node03", 2)
        cluster.label(["node01", "node02"], "disk=ssd")
        cluster.label("node03", "disk=hdd")
        # node01 has two taints, and archive wants two labels, so that `any` cannot pass for `all`.
        cluster.taint(["node01", "node02"], FENCE)
        cluster.cordon("node01")
        cluster.run("web", tolerations=["dedicated=web:NoSchedule"], spec=MINE)
        other_effect = ["dedicated=gpu:NoExecute"]
        cluster.run("db", node_selector={"disk": "ssd"}, tolerations=other_effect, spec=MINE)
        cluster.run("cache", node_selector={"disk": "ssd"}, tolerations=[FENCE], spec=MINE)
        labels = {"disk": "hdd", "kubernetes.io/os": "linux"}
        cluster.run("archive", node_selector=labels, tolerations=[FENCE], spec=MINE)
        for name in TRAINERS:
            cluster.run(name, gpus=3, tolerations=[FENCE], spec=MINE)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect_same_pods(expect)
        with expect.part(1):
            expect_bound(expect, "web", "node03")
        with expect.part(2):
            expect_bound(expect, "cache", "node02")
            expect_bound(expect, "archive", "node03")
            db = expect.pod("db").object
            found, why = f"it was bound to {node_of(db)}", broken_rule(expect, db)
            expect.that(not node_of(db), "db should be left Pending", found, why, final=True)
        with expect.part(2):
            bound = {name: on for name in TRAINERS if (on := node_of(expect.pod(name).object))}
            is_misplaced = len(bound) > 2 or bool(set(bound.values()) - {"node02"})
            why = "One node has room for two. What does your code say of each node?"
            if is_misplaced:
                rules = (broken_rule(expect, expect.pod(name).object) for name in bound)
                why = next(filter(None, rules), TOO_FEW_GPUS)
            expect.that(
                list(bound.values()) == ["node02"] * 2,
                "Two train pods should be bound to a node with room, and one should wait",
                f"{len(bound)} are bound" + "".join(f", {n} to {on}" for n, on in bound.items()),
                why,
                final=is_misplaced,
            )
            for name in bound:
                expect.pod(name).running(placed_by="binding")

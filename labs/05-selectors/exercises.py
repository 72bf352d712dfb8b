from schedlab import CONTROL_PLANE, NODES, WORKERS, Cluster
from schedlab.rules.objects import labels_of, node_of, phase_of, status_of
from schedlab_grader import Expect, Lab

lab = Lab()


@lab.exercise(points=3)
class AddChangeRemove:
    """Add, change, remove"""

    hints = [
        "You need one command for each node. Read what each command prints.",
        "A key that is already there needs your permission to change. Removing takes no value.",
    ]
    explanation = """
        A node has one value for each key, so a new value replaces the old one. kubectl asks for
        `--overwrite` because a pod somewhere may depend on that old value.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node02", "input=live", "disk=ssd")
        cluster.label("node03", "input=test", "disk=hdd")

    def check(self, expect: Expect) -> None:
        expect.nodes(CONTROL_PLANE).unchanged()
        expect.nodes(WORKERS).unchanged(apart_from_labels="input")
        for node, label in zip(WORKERS, ("input=test", "input=test", "input-"), strict=True):
            with expect.part(1):
                expect.nodes(node).labelled(label)


@lab.exercise(points=1)
class WhichNodesMatch:
    """Which nodes match?"""

    hints = [
        "The comma means AND. First cross out each node that does not have `disk=ssd`.",
        "For each node that is left, ask: does it have the label `input=test`? If so, it is out.",
    ]
    explanation = """
        `input!=test` means "does not have the label `input=test`". A node with no `input` label
        passes too. To leave that node out, ask for the key as well: `input,input!=test`.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=ssd", "input=test")
        cluster.label("node02", "disk=ssd", "input=live")
        cluster.label("node03", "disk=ssd")

    def trial(self, cluster: Cluster) -> None:
        picked = [node["name"] for node in cluster.nodes("disk=ssd,input!=test")]
        cluster.label(picked, "picked=yes")

    def check(self, expect: Expect) -> None:
        picked = [node for node in NODES if "picked" in labels_of(expect.now.node(node) or {})]
        why = (
            f"The selector picked {' and '.join(picked)}. Both parts must hold, "
            "and a node with no input label passes input!=test."
        )
        expect.answer("nodes", set(picked), why)


@lab.exercise(points=2)
class RelabelWithTheClient:
    """Relabel with the client"""

    hints = [
        "Give `list_node` a `label_selector`, so that the loop sees only the right nodes.",
        "One patch can set one key and remove another. An empty text is still a value.",
    ]
    explanation = """
        Select, then patch: this loop works for three nodes or for three thousand. A patch
        changes only the labels that it names. That is unlike taints, where a patch replaces
        the whole list.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node03"], "input=test", "disk=ssd")
        cluster.label("node02", "input=live")

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node02"]).unchanged()
        expect.nodes(["node01", "node03"]).unchanged(apart_from_labels=["input", "stage"])
        for label in ("stage=ready", "input-"):
            with expect.part(1):
                expect.nodes(["node01", "node03"]).labelled(label)


@lab.exercise(points=2)
class RedisFindsItsNode:
    """Redis finds its node"""

    hints = [
        "`nodeSelector` goes inside `spec`. It lines up with `containers`.",
        "It is not a list, so it has no dash. Write a colon where the label has `=`.",
    ]
    explanation = """
        The pod says what it needs, not where to go. If `node02` is replaced tomorrow, you give
        the new machine the same label, and this manifest still works.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "inmemory=memcached")
        cluster.label("node02", "inmemory=redis")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        redis = expect.pod("redis").fits_only("node02").running(on="node02")
        redis.fits_exactly("inmemory=redis")


@lab.exercise(points=1)
class ThreeNodesMatch:
    """Three nodes match"""

    hints = [
        "Look at the diagram again. What happens after the filter?",
        "How many pods does the check create? Does a selector create any?",
    ]
    explanation = """
        A pod runs on one node. The selector only shortens the list that the scheduler picks
        from. For one pod on every matching node, use a **DaemonSet** with that `nodeSelector`.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(WORKERS, "inmemory=redis")

    def trial(self, cluster: Cluster) -> None:
        cluster.run("redis", node_selector={"inmemory": "redis"})

    def check(self, expect: Expect) -> None:
        used = {node_of(pod) for pod in expect.now.pods if labels_of(pod).get("run") == "redis"}
        why = (
            f"Three nodes matched, and redis runs on {len(used)}. "
            "A selector makes no copies, and several matches are no problem."
        )
        expect.answer("nodes_used", len(used), why)


@lab.exercise(points=2)
class TwoKeysInQuotes:
    """Two keys, in quotes"""

    hints = [
        "One key is not enough here: each of the two labels is on two workers.",
        "Without help, YAML reads one of these values as a boolean and the other as a number.",
    ]
    explanation = """
        Each key made the list shorter, and only `node02` has both. The quotes belong to YAML,
        not to the label: they say "this is text". On the command line you do not need them.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "ssd=true", "generation=6")
        cluster.label("node02", "ssd=true", "generation=7")
        cluster.label("node03", "ssd=false", "generation=7")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        indexer = expect.pod("indexer").fits_only("node02").running(on="node02")
        indexer.fits_exactly("ssd=true,generation=7")


@lab.exercise(points=1)
class SkipTheScheduler:
    """Skip the scheduler"""

    hints = [
        "A selector will not help. The scheduler reads it, and the scheduler respects the cordon.",
        "Fill in the field that the scheduler would have filled in. It belongs in `spec`.",
    ]
    explanation = """
        `inspector` has no toleration for the taint or the cordon, and it runs. Both are messages
        to the scheduler, and the scheduler never chose for this pod. So a `NoSchedule` taint is
        not a lock.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node03", "repair=today:NoSchedule")
        cluster.cordon("node03")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.pod("inspector").running(on="node03", placed_by="nodeName")


@lab.exercise(points=2)
class WhatTheKubeletRefuses:
    """What the kubelet refuses"""

    hints = [
        "For each pod, find its obstacle in the table above. Does the kubelet check that?",
        "A pod waits when the scheduler is still looking for a node. Is it looking for these?",
    ]
    explanation = """
        The kubelet let two pods in and rejected two. A rejected pod is **Failed**, not Pending:
        it has a node already, so nobody looks for another. It stays Failed even if you add the
        missing label later. In the picture, `NodeAffinity` and `OutOfcpu` are the kubelet's
        reasons.
    """
    reasons = {
        "ant": "Only the scheduler looks at a NoSchedule taint.",
        "beetle": "Only the scheduler looks at a cordon.",
        "cricket": "The kubelet checks the nodeSelector too, and a rejected pod does not wait.",
        "locust": "The kubelet checks that there is room, and a rejected pod does not wait.",
    }

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", "spray=mortein:NoSchedule")
        cluster.cordon("node02")
        cluster.label("node03", "disk=hdd")

    def trial(self, cluster: Cluster) -> None:
        cluster.run("ant", spec={"nodeName": "node01"})
        cluster.run("beetle", spec={"nodeName": "node02"})
        cluster.run("cricket", node_selector={"disk": "ssd"}, spec={"nodeName": "node03"})
        hungry = {"name": "main", "image": "nginx", "resources": {"requests": {"cpu": "100000"}}}
        cluster.run("locust", spec={"nodeName": "node03", "containers": [hungry]})

    def check(self, expect: Expect) -> None:
        for name, reason in self.reasons.items():
            pod = expect.pod(name).object
            phase, status = phase_of(pod), status_of(pod)
            state = phase if status == phase else f"{phase} ({status})"
            with expect.part(0.5):
                expect.answer(name, phase, f"{name} is {state}. {reason}")


@lab.exercise(points=3)
class UnpinTheReports:
    """Unpin the reports"""

    hints = [
        "Why does the cordon not stop these pods? Who chooses their node?",
        "Take one line out of the pod template. In its place, say what the pods really need.",
    ]
    explanation = """
        A change to the template made the Deployment replace its pods. This time the scheduler
        chose, and it respected the cordon. When `node01` is open again, new pods can use it with
        no further edit.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node02"], "disk=ssd")
        cluster.label("node03", "disk=hdd")
        cluster.cordon("node01")
        cluster.run("reports", replicas=2, spec={"nodeName": "node01"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        reports = expect.deployment("reports", replicas=2)
        expect.that(
            not reports.spec.get("nodeName"),
            "The scheduler should choose the nodes for reports",
            "its template still has nodeName",
        )
        reports.fits_only("node02").fits_exactly("disk=ssd").running(on="node02")

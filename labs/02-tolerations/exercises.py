from schedlab import CONTROL_PLANE, NODES, WORKERS, Cluster
from schedlab.rules.objects import Obj, node_of
from schedlab.rules.taints import (
    format_taint,
    seconds_until_eviction,
    taints_of,
    tolerations_of,
    without_automatic,
)
from schedlab_grader import Expect, Lab

lab = Lab()

BLUE = "app=blue:NoSchedule"
ON_NODE01 = {"kubernetes.io/hostname": "node01"}


@lab.exercise(points=2)
class SixTolerations:
    """Six tolerations"""

    hints = [
        "Take one pod at a time, and ask the three questions of the diagram in order.",
        "An empty key or effect matches anything. To match any value, a toleration needs `Exists`.",
    ]
    explanation = """
        Four pods got in, and only `ant` spells out the key, the value and the effect. So the
        three do not always have to match. Remember the two that failed. `Exists` does not excuse
        a wrong key, and leaving out the value does not mean "any value".
    """
    insects = {
        "ant": (
            {"key": "app", "value": "blue", "effect": "NoSchedule"},
            "With no operator, it is Equal, and all three parts are equal.",
        ),
        "bee": (
            {"key": "app", "operator": "Exists", "effect": "NoSchedule"},
            "Exists accepts any value.",
        ),
        "cricket": (
            {"key": "app", "effect": "NoSchedule"},
            "With no operator, it is Equal, and an empty value is not blue.",
        ),
        "firefly": (
            {"key": "app", "operator": "Equal", "value": "blue"},
            "An empty effect matches every effect.",
        ),
        "gnat": ({"key": "blue", "operator": "Exists"}, "Exists still needs the right key."),
        "moth": ({"operator": "Exists"}, "With no key and no effect, Exists matches every taint."),
    }

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE)

    def trial(self, cluster: Cluster) -> None:
        for name, (toleration, _) in self.insects.items():
            cluster.run(name, tolerations=[toleration], node_selector=ON_NODE01)

    def check(self, expect: Expect) -> None:
        landed = {name for name in self.insects if node_of(expect.pod(name).object)}
        given = str(expect.answers.get("pods")).lower()
        surprises = [
            f"{name} {'got in' if name in landed else 'is Pending'}. {reason}"
            for name, (_, reason) in self.insects.items()
            if (name in given) != (name in landed)
        ]
        expect.answer("pods", landed, "\n".join(surprises))


@lab.exercise(points=2)
class AnyColour:
    """Any colour"""

    hints = [
        "The three taints share a key. What differs? Your toleration must not ask about that.",
        "One operator ignores the value. To accept every effect, what do you write for `effect`?",
    ]
    explanation = """
        `Exists` opened the value, and the missing effect opened the effect. The key is still
        closed, so `painter` respects every other taint. Open only the parts that you need to.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE)
        cluster.taint("node02", "app=green:NoSchedule")
        cluster.taint("node03", "app=red:NoExecute")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        painter = expect.pod("painter").tolerates_only("app")
        painter.fits_only(WORKERS).running(on=WORKERS)
        count = len(without_automatic(tolerations_of(painter.object)))
        expect.that(count == 1, "painter should have one toleration", f"it has {count}")


@lab.exercise(points=2)
class WatchEveryNode:
    """Watch every node"""

    hints = [
        "You cannot list taints that nobody has thought of yet. You need a wildcard.",
        "Which parts of a toleration may be left out? Leave out all that you can.",
    ]
    explanation = """
        At first you had one pod and none Pending: a DaemonSet silently skips a node that it
        cannot use. A toleration that says only `operator: Exists` matches every taint. That is
        right for an agent that belongs on every node, such as Kubernetes' own network agent,
        `kube-proxy`. It is wrong for an ordinary app, which could then land on the control plane,
        or on a node closed for repair.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE)
        cluster.taint("node02", "disk=broken:NoExecute")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        watcher = expect.daemonset("watcher").would_fit(NODES)
        watcher.tolerates("*:NoSchedule", "*:NoExecute")
        for node in expect.what_if(NODES, tainted="stranger=yes:NoExecute").nodes:
            seconds = seconds_until_eviction({"spec": watcher.spec}, node)
            found = f"a NoExecute taint would evict it after {seconds} seconds"
            expect.that(seconds is None, "watcher should stay on every node", found)
        watcher.running(count=len(NODES))


@lab.exercise(points=2)
class TwoLocks:
    """Two locks"""

    hints = [
        "List the taints of `node02`. The pod needs an answer to each of them.",
        "Put two `client.V1Toleration` objects in the list. Would `Exists` open another node?",
    ]
    explanation = """
        Every worker has a taint that `courier` tolerates, yet only `node02` lets it in. One
        taint that is not tolerated is enough to close a node.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE, "tier=silver:NoSchedule")
        cluster.taint("node02", BLUE, "tier=gold:NoSchedule")
        cluster.taint("node03", "app=green:NoSchedule", "tier=gold:NoSchedule")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        courier = expect.pod("courier")
        fields = ("nodeSelector", "affinity", "topologySpreadConstraints")
        steering = [field for field in fields if courier.spec.get(field)]
        expect.that(
            not steering, "courier should use tolerations alone", f"it has {' and '.join(steering)}"
        )
        courier.fits_only("node02").running(on="node02")


@lab.exercise(points=2)
class UnblockPhpApache:
    """Three replicas, all waiting"""

    hints = [
        "A Deployment has two fields called `spec`. Which of them describes a pod?",
        "`tolerations` lines up with `containers`. Copy the taint's key, value and effect.",
    ]
    explanation = """
        You changed the template, so the Deployment made three new pods and removed the three
        Pending ones. Their names have changed. Every pod that it makes from now on will have
        the toleration too.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(WORKERS, "app=php-apache-toleration:NoSchedule")
        cluster.run("php-apache", "registry.k8s.io/hpa-example", replicas=3)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        php = expect.deployment("php-apache", replicas=3)
        expect.that(
            php.spec.get("tolerations"),
            "The pod template of php-apache should have a toleration",
            "it has none",
            "New pods are copied from the template, at spec.template.spec of the Deployment.",
        )
        php.would_fit(WORKERS).tolerates_only("app=php-apache-toleration", key="app").running()


@lab.exercise(points=3)
class OnlyPodA:
    """Four pods, three workers"""

    hints = [
        "One node needs a taint, and one pod needs a toleration. The rest need nothing.",
        "Taint first. `cluster.run` takes `tolerations=[...]`, and a loop can make the others.",
    ]
    explanation = """
        `pod-b`, `pod-c` and `pod-d` share `node02` and `node03`. Now look for `pod-a`. Is it on
        `node01`? It may be, but the scheduler was free to choose any worker.
    """
    others = ("pod-b", "pod-c", "pod-d")

    def check(self, expect: Expect) -> None:
        expect.nodes("node01").tainted(BLUE).unchanged(apart_from="taints")
        expect.nodes([CONTROL_PLANE, "node02", "node03"]).unchanged()
        with expect.part(1):
            expect.pod("pod-a").fits_only(WORKERS).running(on=WORKERS)
        with expect.part(2):
            for name in self.others:
                pod = expect.pod(name).fits_only(["node02", "node03"])
                expect.that(
                    self.came_after_the_taint(expect, pod.object),
                    "The taint should come before the pods",
                    f"{name} was made first",
                    "NoSchedule does not remove a pod that is already there.",
                )
                pod.running(on=["node02", "node03"])

    def came_after_the_taint(self, expect: Expect, pod: Obj) -> bool:
        uid = pod["metadata"]["uid"]
        birth = next(m for m in expect.moments() if uid in (p["metadata"]["uid"] for p in m.pods))
        return BLUE in map(format_taint, taints_of(birth.node("node01") or {}))


@lab.exercise(points=1)
class WhereTolerantPodsGo:
    """Where do they go?"""

    hints = [
        "First ask which nodes are ruled out for these pods. Look at all four.",
        "The scheduler likes to spread a Deployment. Does anything here tell it not to?",
    ]
    explanation = """
        The toleration added `node01` to the possible nodes. It took no node away, and it did not
        make `node01` more attractive. The scheduler then spread the six pods as usual.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE)
        cluster.run("blue", replicas=0, tolerations=[BLUE])

    def trial(self, cluster: Cluster) -> None:
        cluster.scale("blue", 6)

    def check(self, expect: Expect) -> None:
        used = {node_of(pod) for pod in expect.deployment("blue").pods}
        why = f"The pods are on {', '.join(sorted(used))}. A toleration permits a node. "
        expect.answer("nodes", used, why + "It does not attract the pod, and it rules nothing out.")


@lab.exercise(points=2)
class KeepBlueAtHome:
    """Keep blue at home"""

    hints = [
        "`cluster.nodes()` shows the labels. Which label does only `node01` have?",
        "The pods need one thing that sends them there, and another that lets them in.",
    ]
    explanation = """
        Each piece has its own job. The taint keeps `web` out, the toleration lets `blue` in, and
        the selector keeps `blue` from going anywhere else. Labs 5 and 6 are about attraction.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", BLUE)
        cluster.label("node01", "colour=blue")
        cluster.run("web", replicas=2)
        cluster.run("blue", replicas=3, tolerations=[BLUE])

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.deployment("web").undisturbed()
        blue = expect.deployment("blue", replicas=3).fits_only("node01")
        blue.tolerates_only("app").running(on="node01")


@lab.exercise(points=2)
class TheRetiredKey:
    """The manifest from an old blog"""

    hints = [
        '`cluster.explain("auditor")` shows what `controlplane` objects to.',
        "Compare the toleration's key with the taint's key, right to the last word.",
    ]
    explanation = """
        The taint's key used to end in `master`. Clusters made with kubeadm have used only
        `control-plane` since Kubernetes 1.25. The old toleration is still legal, so you get no
        error: it just matches nothing. A manifest for both old and new clusters lists both keys.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run(
            "auditor",
            tolerations=["node-role.kubernetes.io/master:NoSchedule"],
            node_selector={"node-role.kubernetes.io/control-plane": ""},
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        auditor = expect.pod("auditor").fits_only(CONTROL_PLANE)
        expect.that(
            all(toleration.get("key") for toleration in tolerations_of(auditor.object)),
            "Every toleration of auditor should name a key",
            "one names none",
            "A toleration with no key tolerates every taint.",
        )
        auditor.running(on=CONTROL_PLANE)

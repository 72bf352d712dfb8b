from schedlab import CONTROL_PLANE, WORKERS, Cluster
from schedlab.rules.layout import SILENT
from schedlab.rules.objects import Obj, annotations_of, name_of, node_of
from schedlab.rules.taints import seconds_until_eviction, taints_of
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import landing_on, node_term

lab = Lab()

HOSTNAME = "kubernetes.io/hostname"
FOG = "spray=fog:NoExecute"
UNREACHABLE = "node.kubernetes.io/unreachable"
NOT_READY = "node.kubernetes.io/not-ready"


def toleration(key: str, seconds: int) -> Obj:
    return {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}


def stay(seconds: int | None) -> str:
    if seconds is None:
        return "it may stay for ever"
    return f"it may stay for {seconds} seconds" if seconds else "it must leave at once"


def surprises(expect: Expect, key: str, right: set[str], reasons: dict[str, str]) -> str:
    """Return the reason for each pod that the student's list has wrong."""
    given = str(expect.answers.get(key)).lower()
    return "\n".join(why for name, why in reasons.items() if (name in given) != (name in right))


@lab.exercise(points=1)
class TheSprayArrives:
    """The spray arrives late"""

    hints = [
        "These pods already have a node. The scheduler has finished with them.",
        "Read the names of the effects closely. Which is about running, not about scheduling?",
    ]
    explanation = """
        `NoSchedule` did not evict `ant`, and it never will. The scheduler decides once, and it
        does not come back to a pod that has a node. Only `NoExecute` removes a running pod.
    """
    residents = {
        "ant": ("node01", "NoSchedule", "NoSchedule stops new pods only, so ant stayed."),
        "beetle": ("node02", "PreferNoSchedule", "PreferNoSchedule evicts nobody: beetle stayed."),
        "cricket": ("node03", "NoExecute", "NoExecute removes running pods, so cricket has gone."),
    }

    def scene(self, cluster: Cluster) -> None:
        for name, (node, _, _) in self.residents.items():
            cluster.run(name, node_selector={HOSTNAME: node})

    def trial(self, cluster: Cluster) -> None:
        for node, effect, _ in self.residents.values():
            cluster.taint(node, f"spray=fog:{effect}")

    def check(self, expect: Expect) -> None:
        left = {name for name in self.residents if expect.now.pod(name)}
        reasons = {name: why for name, (_, _, why) in self.residents.items()}
        expect.answer("still_running", left, surprises(expect, "still_running", left, reasons))


@lab.exercise(points=2)
class SoftenTheTaint:
    """Soften the taint"""

    hints = [
        'Which effect means "better not" instead of "never"?',
        "A node can hold one key with two effects. Look at `cluster.nodes()` after your change.",
    ]
    explanation = """
        The third pod had one possible node, so the low score did not matter. A pod that has a
        choice will still avoid `node03`. You had to remove the old taint: a taint is known by
        its key and its effect, so the new one did not replace it.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(WORKERS, 1)
        cluster.taint("node03", "disk=slow:NoSchedule")
        cluster.run("render", replicas=3, gpus=1)

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node01", "node02"]).unchanged()
        render = expect.deployment("render").unchanged(exactly=True)
        slow = expect.nodes("node03").unchanged(apart_from="taints")
        slow.tainted("disk=slow:PreferNoSchedule")
        render.running(on=WORKERS)


@lab.exercise(points=1)
class OutvoteTheTaint:
    """Only when the rest are full?"""

    hints = [
        "No node is ruled out for being full, so the scores decide. Add them up for each pod.",
        "`node01` starts 300 points behind. How much does each pod's list of wishes win back?",
    ]
    explanation = """
        `moth` chose the tainted node while two workers stood empty: 400 points of wishes beat
        300 points of taint. Run `cluster.explain("moth")` to see the scheduler's own numbers.
        If pods must stay off a node, use `NoSchedule`.
    """
    reasons = {
        "ant": "ant has no wishes, so node01 lost by 300 points.",
        "beetle": "One wish gave beetle 200 points for node01, which is less than 300.",
        "moth": "Two wishes gave moth 400 points for node01, which beats the taint's 300.",
    }

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "view=garden")
        cluster.taint("node01", "spray=mist:PreferNoSchedule")
        cluster.run("lamp", node_selector={HOSTNAME: "node01"})

    def trial(self, cluster: Cluster) -> None:
        preferred = "preferredDuringSchedulingIgnoredDuringExecution"
        garden = node_term("view", "In", "garden")
        lamp = {"labelSelector": {"matchLabels": {"run": "lamp"}}, "topologyKey": HOSTNAME}
        one_wish = {"nodeAffinity": {preferred: [{"weight": 100, "preference": garden}]}}
        another = {"podAffinity": {preferred: [{"weight": 100, "podAffinityTerm": lamp}]}}
        cluster.run("moth", spec={"affinity": one_wish | another})
        cluster.run("beetle", spec={"affinity": one_wish})
        cluster.run("ant")

    def check(self, expect: Expect) -> None:
        landed = {name for name in self.reasons if node_of(expect.pod(name).object) == "node01"}
        expect.answer("on_node01", landed, surprises(expect, "on_node01", landed, self.reasons))


@lab.exercise(points=2)
class ClearTheHotNode:
    """Clear the hot node"""

    hints = [
        "One effect acts on pods that are already running.",
        "`sensor` stays only if it tolerates your taint. Run the set-up cell, and read its "
        "tolerations with `!kubectl describe pod sensor`. Skip the `node.kubernetes.io` keys.",
    ]
    explanation = """
        One taint did two jobs. It evicted the `web` pods, and it kept their replacements off
        `node02`. The replacements have new names, because they are new pods.
        `sensor` tolerates the taint, so it noticed nothing.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node02"):
            cluster.run("web", replicas=2)
            cluster.run("sensor", tolerations=["temperature=high:NoExecute"])

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node01", "node03"]).unchanged()
        expect.nodes("node02").unchanged(apart_from="taints")
        expect.pod("sensor").undisturbed().running(on="node02")
        keys = sorted({taint["key"] for taint in taints_of(expect.now.node("node02") or {})})
        found = f"it has {' and '.join(keys)}"
        expect.that(len(keys) < 2, "node02 should get no other taint", found)
        web = expect.deployment("web").unchanged(exactly=True).running(on=["node01", "node03"])
        web.would_not_fit("node02")
        causes = {cause for pod, cause in expect.departures() if name_of(pod).startswith("web-")}
        expect.that(
            causes == {"taint"},
            "A taint should evict the web pods",
            "something else removed one",
            final=bool(causes - {"taint"}),
        )


@lab.exercise(points=1)
class WhoOutlastsTheFog:
    """Who outlasts the fog?"""

    hints = [
        "Only one of the two columns decides when a pod is told to leave.",
        "These pods stop as soon as they are told to. Does a long grace period then matter?",
    ]
    explanation = """
        The grace period played no part. `ant` had ten minutes of grace and went at once, and
        `cricket` had one second and is still here. Each pod has its own `tolerationSeconds`
        timer, and its grace period begins only when that timer ends.
    """
    insects = {
        "ant": ([], 600, "ant has no toleration, so it was evicted at once, grace or no grace."),
        "beetle": ([toleration("spray", 3)], 600, "The timer of beetle ran out after 3 seconds."),
        "cricket": (
            [toleration("spray", 600)],
            1,
            "cricket has 600 seconds on its timer. Its grace period has not begun.",
        ),
        "moth": (
            [{"key": "spray", "operator": "Exists"}],
            1,
            "With no tolerationSeconds there is no timer, so moth stays for ever.",
        ),
    }

    def scene(self, cluster: Cluster) -> None:
        for name, (tolerations, grace, _) in self.insects.items():
            spec = {"terminationGracePeriodSeconds": grace}
            cluster.run(
                name, tolerations=tolerations, node_selector={HOSTNAME: "node01"}, spec=spec
            )

    def trial(self, cluster: Cluster) -> None:
        cluster.taint("node01", FOG)

    def check(self, expect: Expect) -> None:
        left = {name for name in self.insects if expect.now.pod(name)}
        reasons = {name: why for name, (_, _, why) in self.insects.items()}
        expect.answer("still_running", left, surprises(expect, "still_running", left, reasons))


@lab.exercise(points=2)
class TheWrongTimer:
    """The wrong timer"""

    hints = [
        "The pod has never been told to leave. Which of the two timers does that?",
        "The timer that you need belongs to one toleration, so it goes beside `effect`.",
    ]
    explanation = """
        `mayfly` landed on a node that was already tainted, so its timer started when it landed.
        Four seconds later it was evicted. It was a pod on its own, so nothing made a new one.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", FOG)
        spec = {"terminationGracePeriodSeconds": 4}
        cluster.run("mayfly", tolerations=[FOG], node_selector={HOSTNAME: "node01"}, spec=spec)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        departed = [(pod, cause) for pod, cause in expect.departures() if name_of(pod) == "mayfly"]
        mayfly = expect.now.pod("mayfly") or departed[-1][0]
        is_aimed = mayfly["spec"].get("nodeSelector") == {HOSTNAME: "node01"}
        expect.that(is_aimed, "mayfly should keep its node selector", "it has changed")
        if not node_of(mayfly):
            expect.pod("mayfly").running(on="node01")
        seconds = seconds_until_eviction(mayfly, expect.now.node("node01") or {})
        if not expect.now.pod("mayfly") and departed[-1][1] != "taint":
            # Unlike `gone`, this does not end the try: the pod is meant to be made again.
            found = "it was deleted directly" if departed[-1][1] == "deletion" else "it was not"
            expect.that(False, "mayfly should be evicted by the taint", found)
        why = ""
        if seconds is None:
            why = "The first toleration that matches the fog has no tolerationSeconds."
            if mayfly["spec"]["terminationGracePeriodSeconds"] != 30:  # The default.
                why += " A grace period does not start an eviction."
        expect.that(
            seconds == 4, "mayfly should tolerate the fog for 4 seconds", stay(seconds), why
        )
        expect.gone("mayfly", by="taint")


@lab.exercise(points=3)
class PullThePlug:
    """Pull the plug"""

    hints = [
        "Put the line that silences the node at the top. Run the cell, and read what it prints.",
        "The key is the part of a taint before the colon. Copy both answers exactly, in quotes.",
    ]
    explanation = """
        There is no cloud here, and the taints still came. Kubernetes' own controller manager
        wrote them. `hasty` tolerates them for only 2 seconds, so it has a new pod on another
        worker. Its old pod is stuck in Terminating, because a silent node cannot confirm that it
        has stopped. `patient` still says Running, and it will wait there for five minutes.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "node02"):
            cluster.run("patient", replicas=1)
            cluster.run("hasty", replicas=1, tolerations=[toleration(UNREACHABLE, 2)])

    def check(self, expect: Expect) -> None:
        node = expect.now.node("node02") or {}
        expect.that(
            SILENT in annotations_of(node),
            "node02 should be silent",
            "it is still reporting in",
            "Do not add a taint yourself. Silence the node, and see who does."
            if taints_of(node)
            else "",
        )
        expect.nodes([CONTROL_PLANE, "node01", "node03"]).unchanged()
        expect.nodes("node02").unchanged(apart_from="silence")
        for name in ("patient", "hasty"):
            expect.deployment(name).unchanged()
        with expect.part(1):
            key = next(taint["key"] for taint in taints_of(node) if taint["effect"] == "NoExecute")
            why = "Which taints does node02 have now? A key is everything before the colon."
            expect.answer("key", key, why)
        with expect.part(2):
            writer = next(
                entry["manager"]
                for entry in node["metadata"]["managedFields"]
                if "f:taints" in entry["fieldsV1"].get("f:spec", {})
            )
            why = "This cluster has no cloud provider, and the silent kubelet can write nothing."
            expect.answer("written_by", writer, why)


@lab.exercise(points=2)
class FailOverFaster:
    """Fail over faster"""

    hints = [
        "A node can fail in two ways, and each has its own key. The table above lists them.",
        "Write the two default tolerations yourself, with another number of seconds.",
    ]
    explanation = """
        Kubernetes adds a default only where the pod has no toleration for that taint, so yours
        took their place. Shorter is not always better. With a very short timer, a small network
        fault restarts every pod on the node.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.run("shop", replicas=2)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        shop = expect.deployment("shop").unchanged(apart_from="tolerations")
        shop.tolerates_only(NOT_READY, UNREACHABLE).running(on=WORKERS)
        template = shop.object["spec"]["template"]
        for key in (NOT_READY, UNREACHABLE):
            with expect.part(1):
                failed = expect.what_if("node01", tainted=f"{key}:NoExecute").node("node01") or {}
                expected = f"A shop pod should stay for 20 seconds under {key}"
                for pod in shop.pods:
                    seconds = seconds_until_eviction(pod, failed)
                    expect.that(seconds == 20, expected, stay(seconds))
                is_lasting = seconds_until_eviction(template, failed) == 20
                expect.that(is_lasting, expected, "the template does not say so")


@lab.exercise(points=2)
class TheHourlyRestart:
    """The hourly restart"""

    hints = [
        "Compare the node's taint with the toleration. What happens after 3600 seconds?",
        "A bigger number only makes the restarts rarer. What makes a toleration last for ever?",
    ]
    explanation = """
        The scheduler ignores `tolerationSeconds`. It put each new pod back on the same node,
        where a new timer began. Use a timer for a taint that means trouble. For a taint that is
        always there, leave the timer out.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node03", "pool=db:NoExecute")
        cluster.label("node03", "pool=db")
        timed = {"key": "pool", "value": "db", "effect": "NoExecute", "tolerationSeconds": 3600}
        cluster.run("db", "nginx", replicas=1, tolerations=[timed], node_selector={"pool": "db"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        db = expect.deployment("db", replicas=1).fits_only("node03")
        db.tolerates_only("pool")
        seconds = seconds_until_eviction({"spec": db.spec}, expect.now.node("node03") or {})
        several = len(db.spec.get("tolerations", [])) > 1
        why = "When several tolerations match, Kubernetes uses the first." if several else ""
        expect.that(seconds is None, "db should stay on node03 for ever", stay(seconds), why)
        db.running(on="node03")

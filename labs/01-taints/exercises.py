from schedlab import CONTROL_PLANE, NODES, WORKERS, Cluster
from schedlab_grader import Expect, Lab

lab = Lab()

SPRAY = "spray=mortein:NoSchedule"
MIST = "spray=mortein:PreferNoSchedule"
NET = "net=fine:NoSchedule"


def strand_mosquito(cluster: Cluster) -> None:
    cluster.taint(WORKERS, SPRAY)
    cluster.run("mosquito")


def expect_resistant(expect: Expect, name: str) -> None:
    expect.nodes().unchanged()
    expect.pod(name).running().tolerates_only("spray=mortein").would_fit(WORKERS)


@lab.exercise(points=1)
class WherePodsCanGo:
    """Where can a pod go?"""

    hints = [
        "Each node's card shows its taints. So does `cluster.nodes()`.",
        "An ordinary pod stays off every node with a `NoSchedule` taint. Look at all four.",
    ]
    explanation = """
        The check aimed one pod at each node, and only the nodes with no taint took theirs.
        The key and the value can be any words. It is the effect that keeps pods off.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node02", "colour=blue:NoSchedule")

    def trial(self, cluster: Cluster) -> None:
        for node in NODES:
            cluster.run(f"try-{node}", node_selector={"kubernetes.io/hostname": node})

    def check(self, expect: Expect) -> None:
        took = {node for node in NODES if expect.pod(f"try-{node}").spec.get("nodeName")}
        refused = " and ".join(node for node in NODES if node not in took)
        expect.answer("nodes", took, f"Only {refused} refused a pod. Each has a taint.")


@lab.exercise(points=1)
class SprayTheWorkers:
    """Spray the workers"""

    hints = [
        "`cluster.taint` takes the nodes first, and then the taint as one piece of text.",
        "The nodes can be one name or a list of names. `WORKERS` holds all three.",
    ]
    explanation = """
        All four nodes now say "keep off". No pod has noticed yet: a `NoSchedule` taint matters
        only at the moment when the scheduler looks for a node.
    """

    def check(self, expect: Expect) -> None:
        expect.nodes(WORKERS).tainted(SPRAY)
        expect.nodes(CONTROL_PLANE).unchanged()


@lab.exercise(points=1)
class MosquitoIsPending:
    """A mosquito"""

    hints = [
        "You do not have to make the pod wait. The taints do that.",
        "Copy one of the two lines above the exercise, and change the pod's name.",
    ]
    explanation = """
        The pod exists, but it has no node. The workers have your spray and `controlplane` has
        its own taint, so the scheduler ruled out all four.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(WORKERS, SPRAY)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        mosquito = expect.pod("mosquito").pending(because="TaintToleration")
        mosquito.would_fit(WORKERS, tainted="spray-")


@lab.exercise(points=2)
class ReadWhy:
    """Read why"""

    hints = [
        'Run `cluster.explain("moth")` in a cell of its own, or click `moth` in the board.',
        "A taint is `key=value:effect`. Give only the part before the `=`, in quotes.",
    ]
    explanation = """
        One taint is enough to rule a node out, and it can be a different one on each node. The
        scheduler's event only counts the nodes, so on a real cluster you compare the pod with
        `kubectl describe node`.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", SPRAY, NET)
        cluster.taint("node02", "light=off:NoSchedule", "smell=cedar:NoSchedule")
        cluster.taint("node03", "fan=on:NoSchedule", "light=off:NoSchedule")
        cluster.run("moth", tolerations=["light=off:NoSchedule"])

    def check(self, expect: Expect) -> None:
        moth = expect.before.pod("moth") or {}
        tolerated = {toleration["key"] for toleration in moth["spec"]["tolerations"]}
        for name in ("node02", "node03"):
            node = expect.before.node(name) or {}
            (key,) = {taint["key"] for taint in node["spec"]["taints"]} - tolerated
            given = str(expect.answers.get(name)).strip().lower()
            why = f"Which two taints does {name} have, and which of them does moth not tolerate?"
            if given in tolerated:
                why = "moth tolerates that taint. It is the other one that keeps it off."
            elif any(
                given == t["value"] or f"{t['key']}=" in given for t in node["spec"]["taints"]
            ):
                why = "Give only the key of a taint: the word before the = sign."
            with expect.part(1):
                expect.answer(name, key, why)


@lab.exercise(points=2)
class BeeTolerates:
    """A bee"""

    hints = [
        "`tolerations` is a list inside `spec`. It lines up with `containers`.",
        "One item of that list needs the taint's key, value and effect, as in the diagram.",
    ]
    explanation = """
        The nodes are the same for both pods. `bee` runs and `mosquito` waits, and the only
        difference is the toleration. `bee` still keeps off `controlplane`: it tolerates one
        taint, not all of them.
    """

    def scene(self, cluster: Cluster) -> None:
        strand_mosquito(cluster)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        mosquito = expect.pod("mosquito").undisturbed().pending()
        expect_resistant(expect, "bee")
        mosquito.pending(because="TaintToleration")


@lab.exercise(points=2)
class OpenTheControlPlane:
    """Open the control plane"""

    hints = [
        "`cluster.nodes()` shows the taint. Its key is long, and it has no value.",
        "Remove it like any other taint: the whole key, slash included, and then a dash.",
    ]
    explanation = """
        You did not touch `mosquito`. The scheduler saw the node change and tried it again.
        Nothing but an ordinary taint protects the control plane. Leave it on in a real cluster,
        or a busy pod can take the CPU and memory that Kubernetes itself needs.
    """

    def scene(self, cluster: Cluster) -> None:
        strand_mosquito(cluster)

    def check(self, expect: Expect) -> None:
        expect.nodes(WORKERS).unchanged()
        expect.pod("mosquito").undisturbed().running(on=CONTROL_PLANE)
        expect.nodes(CONTROL_PLANE).tainted()


@lab.exercise(points=1)
class OneDash:
    """One dash"""

    hints = [
        "Which of the three forms in the table is this?",
        "Count the taints that have both the key `spray` and the effect `NoSchedule`.",
    ]
    explanation = """
        `key=value:effect-` removes one taint. Even the other `spray` taint stayed, because its
        effect differs. No form removes every taint of a node: `key-` is the widest.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", SPRAY, MIST, NET)

    def trial(self, cluster: Cluster) -> None:
        cluster.taint("node01", f"{SPRAY}-")

    def check(self, expect: Expect) -> None:
        left = (expect.now.node("node01") or {})["spec"].get("taints", [])
        names = " and ".join(f"{taint['key']}:{taint['effect']}" for taint in left)
        why = f"Only the taint with that key and that effect went. node01 still has {names}."
        expect.answer("taints_left", len(left), why)


@lab.exercise(points=3)
class WashWithCare:
    """Wash with care"""

    hints = [
        "You need one command for each node. Choose its form from the table.",
        "A key alone takes every effect with it. Add `:effect` to take just one.",
    ]
    explanation = """
        A taint is known by its key and its effect. `key-` removes the key with every effect,
        and the two longer forms remove exactly one taint.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(WORKERS, SPRAY, MIST, NET)

    def check(self, expect: Expect) -> None:
        expect.nodes(CONTROL_PLANE).unchanged()
        with expect.part(1):
            expect.nodes("node01").tainted(NET)
        with expect.part(1):
            expect.nodes("node02").tainted(SPRAY, NET)
        with expect.part(1):
            expect.nodes("node03").tainted(SPRAY, MIST)


@lab.exercise(points=2)
class TaintWithTheClient:
    """Taint with the client"""

    hints = [
        "A taint has a key, a value and an effect. Which effect keeps new pods off?",
        "The patch must hold the old taint and the new one. Python joins lists with `+`.",
    ]
    explanation = """
        Read the list, add to it, and write it back: `kubectl taint` does just that for you.
        A taint has no operator and no default effect, so you had to name the effect.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", NET)

    def check(self, expect: Expect) -> None:
        expect.nodes("node01").tainted(NET, SPRAY)
        expect.nodes([CONTROL_PLANE, "node02", "node03"]).unchanged()


@lab.exercise(points=2)
class MendTheWasp:
    """Mend the wasp"""

    hints = [
        '`cluster.explain("wasp")` compares the toleration with each taint.',
        "Compare the key, the value and the effect with the taint's, letter by letter.",
    ]
    explanation = """
        Kubernetes accepts a toleration for a taint that no node has, so a spelling mistake gives
        no error. The pod just waits. When a pod with a toleration is Pending, compare the two
        first.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(WORKERS, SPRAY)
        cluster.run("wasp", tolerations=["spray=mortien:NoExecute"])

    def check(self, expect: Expect) -> None:
        expect_resistant(expect, "wasp")
        expect.pod("wasp").fits_exactly()

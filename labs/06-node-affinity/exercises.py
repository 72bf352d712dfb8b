from schedlab import WORKERS, Cluster
from schedlab.rules.objects import Obj, dig, node_of
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import node_term

lab = Lab()

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def term(label: str, operator: str = "In") -> Obj:
    key, value = label.split("=")
    return node_term(key, operator, value)


def affinity(*terms: Obj, weights: dict[str, int] | None = None) -> Obj:
    """Return a pod spec that requires one of `terms`, and prefers the labels in `weights`."""
    rules: Obj = {REQUIRED: {"nodeSelectorTerms": list(terms)}} if terms else {}
    if weights:
        rules[PREFERRED] = [{"weight": n, "preference": term(key)} for key, n in weights.items()]
    return {"affinity": {"nodeAffinity": rules}}


def lead(gains: list[int]) -> str:
    return f"{gains[0]} to {gains[-1]}" if gains[1:] else str(gains[0])


@lab.exercise(points=2)
class EitherFastDisk:
    """Either fast disk"""

    hints = [
        "Copy the `affinity` block above into `spec`, and change the expression at its end.",
        "One expression is enough. Look at how many `values` it can hold.",
    ]
    explanation = """
        `In` passes a node that has any one of the values. Two nodes passed the filter, and the
        scheduler picked one. A `nodeSelector` could have named only one of the two disks.
    """

    def scene(self, cluster: Cluster) -> None:
        for node, disk in zip(WORKERS, ("ssd", "hdd", "nvme"), strict=True):
            cluster.label(node, f"disk={disk}")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        search = expect.pod("search").fits_only(["node01", "node03"]).running()
        search.fits_exactly("disk in (ssd,nvme)")


@lab.exercise(points=2)
class HasAndHasNot:
    """Has, and has not"""

    hints = [
        "You do not know the values of tomorrow's labels. Which two operators need none?",
        "Both conditions must hold, so put both expressions in the same `matchExpressions` list.",
    ]
    explanation = """
        Expressions in one list are joined by AND. `Exists` dropped `node03`, and `DoesNotExist`
        dropped `node01`. Neither looks at the value, so a new model of camera needs no new
        manifest.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "camera=wide", "retiring=june")
        cluster.label("node02", "camera=zoom")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        watcher = expect.pod("watcher").fits_only("node02").running(on="node02")
        watcher.fits_exactly("camera,!retiring")


@lab.exercise(points=2)
class BetweenGenerations:
    """Between two generations"""

    hints = [
        "A range is two conditions: above a lower limit, and below an upper limit.",
        "An equal number passes neither `Gt` nor `Lt`. Would your rule let 8 and 11 in?",
    ]
    explanation = """
        There is no "or equal", so 8 to 11 is `Gt "7"` and `Lt "12"`. The values are written as
        text, but compared as whole numbers. As text, "10" would come before "7".
    """

    def scene(self, cluster: Cluster) -> None:
        for node, generation in zip(WORKERS, (7, 10, 12), strict=True):
            cluster.label(node, f"generation={generation}")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        solver = expect.pod("solver").fits_only("node02").running(on="node02")
        solver.fits_exactly("generation>7,generation<12")


@lab.exercise(points=3)
class MendTheTerms:
    """Mend the terms"""

    hints = [
        "Take `node01`. Try it against the first term, and then against the second.",
        "A node needs to pass only one term. How do you make it pass both conditions?",
    ]
    explanation = """
        The old rule said "not slow OR not on trial". `node01` is not on trial and `node02` is not
        slow, so both passed. In one term, the rule says AND. `node03` has neither key, and that
        is fine for `NotIn`.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=slow")
        cluster.label("node02", "stage=trial")
        either = affinity(term("disk=slow", "NotIn"), term("stage=trial", "NotIn"))
        cluster.run("billing", replicas=3, spec=either)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        billing = expect.deployment("billing", replicas=3).fits_only("node03").running(on="node03")
        billing.fits_exactly("disk!=slow,stage!=trial")


@lab.exercise(points=2)
class PreferAnSsd:
    """Prefer, but do not insist"""

    hints = [
        "Which of the two long field names never makes a pod wait?",
        "That field is a list. Each item has a `weight` and a `preference`, and no terms.",
    ]
    explanation = """
        All three workers passed the filter, and `node02` won on points. Run
        `cluster.explain("thumbnails")` to see them. With no SSD anywhere, this pod would still
        run.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=hdd")
        cluster.label("node02", "disk=ssd")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        pod = expect.pod("thumbnails").fits_only(WORKERS)
        pod.fits_exactly().ranks("disk=ssd", above="disk!=ssd").running(on="node02")


@lab.exercise(points=2)
class AddUpTheWeights:
    """Add up the weights"""

    hints = [
        "For each worker, add the weights of all the preferences that it matches.",
        "The best sum becomes 200 points. What share of the best sum does `node03` have?",
    ]
    explanation = """
        The sums are 50, 80 and 40, so two small wishes beat the biggest one. 80 became 200 points.
        40 is half of 80, so `node03` got 100. Run `cluster.explain("render")` to see the whole
        table.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=ssd")
        cluster.label("node02", "network=fast", "memory=large")
        cluster.label("node03", "memory=large")

    def trial(self, cluster: Cluster) -> None:
        weights = {"disk=ssd": 50, "network=fast": 40, "memory=large": 40}
        cluster.run("render", spec=affinity(weights=weights))

    def check(self, expect: Expect) -> None:
        winner = node_of(expect.pod("render").object)
        scores = expect.explain("render").scores
        points = {node: scores[node]["NodeAffinity"] for node in WORKERS}
        gave = ", ".join(f"{node} {score}" for node, score in points.items())
        with expect.part(1):
            why = f"render is on {winner}. A node earns every weight that it matches."
            expect.answer("winner", winner, why)
        with expect.part(1):
            why = f"The scheduler gave {gave}. It scales the sums so that the best one gets 200."
            expect.answer("node03_points", points["node03"], why)


@lab.exercise(points=2)
class RequiredOrPreferred:
    """Required, or preferred?"""

    hints = [
        "Look at the diagram. Which of the two steps comes first?",
        "For each pod, list the nodes that pass the filter. Only those get a score.",
    ]
    explanation = """
        The two rules are not joined by OR. The required rule filters, and the preferred rule ranks
        what is left. `node03` was dropped before any points were given. A weight of 100 could not
        bring it back, even for `robin`, which had no other node.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=ssd")
        cluster.label("node02", "disk=hdd")
        cluster.label("node03", "disk=hdd", "network=fast")

    def trial(self, cluster: Cluster) -> None:
        for name, disk in (("finch", "ssd"), ("robin", "nvme")):
            cluster.run(name, spec=affinity(term(f"disk={disk}"), weights={"network=fast": 100}))

    def check(self, expect: Expect) -> None:
        reasons = {
            "finch": "A preference only ranks the nodes that pass the required rule.",
            "robin": "No node passes the required rule, and a preference is not a second choice.",
        }
        for name, reason in reasons.items():
            node = node_of(expect.pod(name).object)
            state = f"on {node}" if node else "Pending"
            with expect.part(1):
                expect.answer(name, node or "Pending", f"{name} is {state}. {reason}")


@lab.exercise(points=3)
class OneMustTwoWishes:
    """One must, two wishes"""

    hints = [
        "The required and the preferred field stand side by side, under one `nodeAffinity`.",
        "Two wishes with different weights are two items of the preferred list.",
    ]
    explanation = """
        `node03` has all that `checkout` wishes for, but the filter dropped it first. The weights
        then chose between the other two. Use required for what would break the pod, and preferred
        for what only makes it better.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=ssd")
        cluster.label("node02", "network=fast")
        cluster.label("node03", "disk=ssd", "network=fast", "stage=trial")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        checkout = expect.pod("checkout").running()
        with expect.part(1):
            checkout.fits_only(["node01", "node02"]).fits_exactly("stage!=trial")
        network = checkout.gains("network=fast", over="network!=fast") or [0]
        disk = checkout.gains("disk=ssd", over="disk!=ssd") or [0]
        with expect.part(1):
            wishes = dig(checkout.spec, "affinity", "nodeAffinity", PREFERRED, default=[])
            is_joined = len(wishes) == 1 and max(network) > 0 and max(disk) > 0
            expect.that(
                not is_joined,
                "disk=ssd and network=fast should each earn a node some weight",
                "at least one of them earns nothing alone",
                "Expressions in one preference are joined by AND: a node needs all of them.",
            )
            checkout.ranks("network=fast", above="network!=fast", all_else_equal=True)
            checkout.ranks("disk=ssd", above="disk!=ssd", all_else_equal=True)
        with expect.part(1):
            expect.that(
                min(network) >= 2 * max(disk) and min(disk) > 0,
                "Both should count, and network=fast at least twice as much as disk=ssd",
                f"network=fast earns {lead(network)} and disk=ssd earns {lead(disk)}",
            )


@lab.exercise(points=2)
class FollowTheLabel:
    """Follow the label"""

    hints = [
        "The rule is right already. When is the only time that the scheduler reads it?",
        "A pod never moves. What does a Deployment do when one of its pods is gone?",
    ]
    explanation = """
        The old pods did not move. They ended, and the Deployment made new ones, which went
        through the filter with today's labels. To make a node push its running pods out, use a
        `NoExecute` taint or a drain.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "disk=ssd")
        cluster.run("archive", replicas=2, spec=affinity(term("disk=ssd")))
        cluster.wait()
        cluster.label("node01", "disk=hdd", overwrite=True)
        cluster.label("node02", "disk=ssd")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.deployment("archive", replicas=2).unchanged(exactly=True).running(on="node02")

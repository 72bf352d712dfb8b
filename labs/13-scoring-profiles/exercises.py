from schedlab import Cluster
from schedlab.rules.layout import GPU, HOSTNAME
from schedlab.rules.objects import Obj, name_of, node_of
from schedlab.rules.requests import requests_of
from schedlab_grader import Expect, Lab, Pool
from schedlab_grader.builders import container, manifest, node_term

NODES = ["node01", "node02", "node03", "node04"]
lab = Lab(pools=[Pool("general", 4, cpu=4, memory="16Gi", names=NODES)])

SPOT = "spot=yes:PreferNoSchedule"
# Points from these say where a pod likes to be, and not how full a node is.
LIKINGS = ["NodeAffinity", "TaintToleration"]
FAULTY = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: packer
  plugins:
    score:
      disabled:
      - name: "*"
      enabled:
      - name: NodeResourceFit
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
      type: MostAllocated
"""


def asking(cpu: float, *, memory: bool = True, **fields: object) -> Obj:
    """A pod spec with this much CPU, and by default memory in the same proportion as a node's."""
    requests = {"cpu": f"{cpu * 1000:.0f}m"} | ({"memory": f"{cpu * 4:g}Gi"} if memory else {})
    return {"containers": [container(resources={"requests": requests})], **fields}


def preferring(weights: dict[str, int], key: str = "disk") -> Obj:
    terms = [{"weight": n, "preference": node_term(key, "In", v)} for v, n in weights.items()]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}


def occupy(cluster: Cluster, **cpus: float) -> None:
    for node, cpu in cpus.items():
        cluster.run(f"old-{node[-1]}", node_selector={HOSTNAME: node}, spec=asking(cpu))
    cluster.wait()


def expect_only_schedulers(expect: Expect, *also: str) -> None:
    """Nothing was changed but the configurations of schedulers, and what `also` names."""
    expect.nodes().unchanged()
    both = [*expect.before.configurations, *expect.now.configurations]
    expect.others_unchanged(*(f"configmap/{name_of(one)}" for one in both), *also)


def expect_profile(expect: Expect, name: str) -> None:
    others = [one for one in expect.now.profiles if one != "default-scheduler"]
    found = f"yours serves only {', '.join(others)}" if others else "none does"
    why = "Explain a waiting pod, to see why the configuration was refused."
    is_served = name in expect.now.profiles
    why = why if expect.now.configurations and not others else ""
    expect.that(is_served, f"A scheduler should serve the profile {name}", found, why)


def expect_packed(expect: Expect, name: str, replicas: int, empty: list[str]) -> None:
    app = expect.deployment(name, replicas=replicas).running()
    expect.chosen(app, over=empty, apart_from=LIKINGS)


@lab.exercise(points=1)
class ReadTheScores:
    """Read the scores"""

    hints = [
        'Run `cluster.explain("report")`. The table under the chart has one column for each node.',
        "Compare the last node with the winner, row by row. In which row is the gap the largest?",
    ]
    explanation = """
        `node01` was empty, and so it had the most points for free room. But a soft taint costs
        300 points, and free room can give 100 at most. Every other plugin gave all nodes nearly the
        same, and equal points decide nothing.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", SPOT)
        occupy(cluster, node02=2, node03=1, node04=3)
        cluster.run("report", spec=asking(0.5))

    def check(self, expect: Expect) -> None:
        expect.pod("report").undisturbed()
        report = expect.explain("report")
        scores, summed = report.scores, report.totals
        first, second, *_, last = summed
        expect.answer(
            "last", last, "The last node has the lowest total. It need not be the fullest."
        )
        gaps = {plugin: points - scores[last][plugin] for plugin, points in scores[first].items()}
        why = "Find the largest gap between the winner and the last node. Copy that row's name."
        expect.answer("plugin", max(gaps, key=gaps.__getitem__), why)
        why = "Take the second highest total from the highest."
        expect.answer("lead", summed[first] - summed[second], why)


@lab.exercise(points=2)
class PredictTheWinner:
    """Predict the winner"""

    hints = [
        "The best match gets 100 for node affinity, and the others their share. Then comes x 2.",
        "`node01` leads `node02` by 40 points for affinity. By how much does it trail for room?",
    ]
    explanation = """
        `node01` had the disk that the pod likes best, and that put it 40 points ahead. But
        `node02` had about 75 more for free room. Two weights that are close together are a weak
        wish. With 100 and 10, the gap would be 180 points, and no free room could close it.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node04"], "disk=nvme")
        cluster.label("node02", "disk=ssd")
        cluster.taint("node04", SPOT)
        occupy(cluster, node01=3)

    def trial(self, cluster: Cluster) -> None:
        cluster.run("search", spec=asking(0.5, affinity=preferring({"nvme": 100, "ssd": 80})))

    def check(self, expect: Expect) -> None:
        first, *_, last = expect.explain("search").totals
        points = expect.explain("search").scores["node02"]["NodeAffinity"]
        why = "A plugin gives from 0 to 100. That is then multiplied by the plugin's weight."
        expect.answer("affinity_of_node02", points, why)
        expect.answer(
            "winner", first, "Add three plugins for each node: taints, affinity and room."
        )
        expect.answer("last", last, "Which costs more: a soft taint, or no preferred label?")


@lab.exercise(points=2)
class PackTheBatch:
    """Pack the batch"""

    hints = [
        "Start from the lesson's `packer`. Then explain a pod that went to an empty node.",
        "A Deployment's pods also get points for being apart. Which plugin gives those?",
        "`batch` asks for CPU and no memory, so each pod makes its node less balanced.",
    ]
    explanation = """
        `MostAllocated` changes one plugin of several. `PodTopologySpread` pushes replicas apart
        with twice its weight, and `NodeResourcesBalancedAllocation` dislikes a node that is full
        of CPU alone. Packing works once they are off, or once they are outweighed.
    """

    def scene(self, cluster: Cluster) -> None:
        occupy(cluster, node02=1, node03=0.5)
        cluster.run("batch", replicas=5, spec=asking(1, memory=False, schedulerName="packer"))

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "packer")
        expect_packed(expect, "batch", 5, ["node01", "node04"])


@lab.exercise(points=3)
class RoomForTheBigOne:
    """Room for the big one"""

    hints = [
        "By default, `MostAllocated` looks at CPU and memory. Which node is the fullest by those?",
        f"List `{GPU}` under the strategy's `resources`.",
        "The notebooks are replicas, as `batch` was. Which plugin pushes them apart?",
        "Call `cluster.wait()` before you make `trainer`, so that the notebooks are placed first.",
    ]
    explanation = """
        The default scheduler would put one notebook on each node. Eight GPUs would be free, but a
        pod cannot span two nodes, so `trainer` would wait. Room that is left in pieces too small
        to use is called fragmentation. It is why GPU clusters pack.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(NODES[:3], 4)
        cluster.run("render", gpus=1, node_selector={HOSTNAME: "node02"})
        occupy(cluster, node01=3, node02=1)
        cluster.run("notebook", replicas=3, gpus=1, spec={"schedulerName": "gpu-packer"})

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect, "pod/trainer")
        expect_profile(expect, "gpu-packer")
        with expect.part(2):
            expect_packed(expect, "notebook", 3, ["node01", "node03"])
        with expect.part(1):
            expect.deployment("notebook").running()
            asked = requests_of(expect.pod("trainer").object)[GPU]
            expect.that(asked == 4, "trainer should ask for 4 GPUs", f"it asks for {asked}")
            expect.pod("trainer").running()


@lab.exercise(points=2)
class RoomComesFirst:
    """Room comes first"""

    hints = [
        "Keep the usual strategy, which likes empty nodes: write no `pluginConfig`.",
        "A preferred node gets 200 points. How many more does `node02` get for room than `node01`?",
        "Do not turn `NodeAffinity` off: `index` needs it. Give another plugin a larger weight.",
    ]
    explanation = """
        A weight does not switch anything off. With room weighted high, it decides wherever the
        nodes differ much, and the pod's preference still decides between equals.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node04"], "disk=ssd")
        cluster.label(NODES[:2], "row=a")
        cluster.label(NODES[2:], "row=b")
        occupy(cluster, node01=3)
        spec = asking(0.5, affinity=preferring({"ssd": 50}), schedulerName="roomy")
        cluster.run("cache", node_selector={"row": "a"}, spec=spec)
        cluster.run("index", node_selector={"row": "b"}, spec=spec)

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "roomy")
        cache, index = expect.pod("cache").running(), expect.pod("index").running()
        expect.chosen(cache, over="node01")
        expect.chosen(index, over="node03")
        # Without this, a profile could simply prefer the two nodes that the task names.
        for name, liked, other in (("cache", "node01", "node02"), ("index", "node04", "node03")):
            scores = expect.explain(name).scores
            more = scores[liked].get("NodeAffinity", 0) > scores[other].get("NodeAffinity", 0)
            expected = f"{name} should still get points for its preference"
            expect.that(more, expected, f"NodeAffinity did not favour {liked}", final=True)


@lab.exercise(points=2)
class IgnoreSoftTaints:
    """Ignore soft taints"""

    hints = [
        "One plugin does both jobs: it filters by `NoSchedule`, and scores by `PreferNoSchedule`.",
        "Disable it at one extension point only, and keep the usual strategy for room.",
    ]
    explanation = """
        `TaintToleration` filters and scores. Under `score`, only the scoring goes. Under
        `multiPoint` or `filter`, the profile would also send pods to the control plane, and to
        every node that someone has closed with a taint.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node03", SPOT)
        cluster.taint("node04", "repair=yes:NoSchedule")
        occupy(cluster, node01=2, node02=1)
        cluster.run("crawler", spec=asking(0.5, schedulerName="bargain"))

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "bargain")
        crawler = expect.pod("crawler")
        with expect.final(node_of(crawler.object) in ("node04", "controlplane")):
            crawler.fits_only(NODES[:3])
        crawler.running()
        scores = expect.explain("crawler").scores
        given = {points.get("TaintToleration", 0) for points in scores.values()}
        found = f"node03 got {max(given, default=0)} fewer for its taint"
        expect.that(len(given) < 2, "A soft taint should cost no points", found, final=True)
        expect.chosen(crawler, over=["node01", "node02"], apart_from=LIKINGS)


@lab.exercise(points=2)
class APoolByDefault:
    """A pool by default"""

    hints = [
        "The plugin is `NodeAffinity`, and its argument is `addedAffinity`.",
        '"Never" needs `requiredDuringSchedulingIgnoredDuringExecution`, written as in lab 6.',
    ]
    explanation = """
        The team writes one line, `schedulerName`, and the rule lives in one place. The price is
        that nothing in the pod shows the rule. So name such a profile after what it does. It is no
        fence either: a pod that names another scheduler can go anywhere.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", "team=web")
        cluster.label(NODES[2:], "team=data")
        cluster.run("etl", replicas=3, spec={"schedulerName": "data-team"})

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "data-team")
        etl = expect.deployment("etl", replicas=3)
        with expect.final({node_of(pod) for pod in etl.pods} - {"", *NODES[2:]}):
            etl.fits_exactly("team=data").running(on=NODES[2:])


@lab.exercise(points=2)
class SpreadByDefault:
    """Spread by default"""

    hints = [
        "The plugin is `PodTopologySpread`. It needs `defaultingType: List` beside your list.",
        "Write the constraint as in lab 8, but with no `labelSelector`.",
    ]
    explanation = """
        The scheduler takes the selector from each pod's ReplicaSet, so one rule serves every app,
        and counts each app alone. A pod with spread constraints of its own gets none of these.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(NODES[:3], "rack=a")
        cluster.label("node04", "rack=b")
        cluster.run("shop", replicas=6, spec={"schedulerName": "careful"})

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "careful")
        shop = expect.deployment("shop", replicas=6).running(on=NODES)
        in_b = [pod for pod in shop.pods if node_of(pod) == "node04"]
        found = f"rack a has {6 - len(in_b)} and rack b has {len(in_b)}"
        is_placed = all(map(node_of, shop.pods))
        expect.that(len(in_b) == 3, "Each rack should have 3 pods", found, final=is_placed)
        # Without this pod the racks have 3 and 2. In rack a it would make 4 and 2.
        verdicts = expect.explain(name_of(in_b[0])).verdicts
        expect.that(
            all("PodTopologySpread" in verdicts[node].plugins for node in NODES[:3]),
            "With 3 pods in rack a and 2 in rack b, the next pod should be kept out of rack a",
            "no spread rule would keep it out",
            "Only DoNotSchedule is a promise. maxSkew is the largest difference that it allows.",
        )
        expected = "With 3 pods in rack a and 2 in rack b, the next pod should fit rack b"
        expect.that(verdicts["node04"].fits, expected, "it would not")


@lab.exercise(points=2)
class SideBySide:
    """Side by side"""

    hints = [
        "`profiles` is a list. Each item has its own name and settings.",
        "A profile that has only a name scores as the default scheduler does.",
    ]
    explanation = """
        One program serves both profiles. It takes one pod at a time from one queue, so the two
        never give the same room away twice. Two separate schedulers can: each sees the node as
        free, and the kubelet rejects the pod that comes second.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(NODES[:2], "row=a")
        cluster.label(NODES[2:], "row=b")
        occupy(cluster, node01=2, node03=2)
        cluster.run("api", node_selector={"row": "a"}, spec=asking(0.5, schedulerName="day"))
        night = asking(0.5, schedulerName="night")
        cluster.run("backup", replicas=3, node_selector={"row": "b"}, spec=night)

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        for name in ("day", "night"):
            expect_profile(expect, name)
        count = len(expect.now.configurations)
        found, why = f"there are {count}", "List both names under one `profiles:`."
        expect.that(count == 1, "There should be one configuration", found, why, final=count > 1)
        with expect.part(1):
            expect.chosen(expect.pod("api").running(), over="node01", apart_from=LIKINGS)
        with expect.part(1):
            expect_packed(expect, "backup", 3, ["node04"])


@lab.exercise(points=2)
class ItWillNotStart:
    """It will not start"""

    hints = [
        "Run the cell as it is. The message gives a line, and the scheduler's own reason.",
        "The scheduler stops at its first reason. After each repair, run the cell again.",
    ]
    explanation = """
        First `type` stood beside `scoringStrategy`, and not inside it. Then a plugin's name lacked
        one letter. On a real cluster both show only in the log of a scheduler that keeps crashing,
        while its pods stay Pending with no event.
    """

    def scene(self, cluster: Cluster) -> None:
        occupy(cluster, node02=1)
        holder = manifest("ConfigMap", "scheduler-packer", data={"scheduler.yaml": FAULTY})
        cluster.apply(holder, namespace="kube-system")
        cluster.run("encode", replicas=4, spec=asking(0.5, schedulerName="packer"))

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        expect_profile(expect, "packer")
        expect_packed(expect, "encode", 4, ["node01", "node03", "node04"])

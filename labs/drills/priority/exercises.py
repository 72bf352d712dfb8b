from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import GPU, HOSTNAME, PAUSE_IMAGE
from schedlab.rules.objects import name_of
from schedlab.rules.requests import requests_of
from schedlab.rules.snapshot import find
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import container, in_template, landing_on, manifest, workload

lab = Lab(workers=6)

KEYS = ["team", "owner", "dedicated", "reserved", "pool", "group", "project", "example.com/tenant"]
PREEMPTS, NEVER = "PreemptLowerPriority", "Never"
AIMS = ["nodeSelector", "affinity", "tolerations", "priorityClassName"]


def draw_classes(dice: Dice, count: int) -> dict[str, int]:
    """Draw PriorityClass names and values, lowest first. The names do not give the order away."""
    scale = dice.choice([10, 100, 1000, 10000])
    values = sorted(scale * digits for digits in dice.sample(range(11, 100), count))
    return dict(zip(dice.shuffled(dice.names(count)), values, strict=True))


def add_classes(cluster: Cluster, classes: dict[str, int], polite: str = "") -> None:
    for name, value in sorted(classes.items()):
        policy = NEVER if name == polite else PREEMPTS
        cluster.apply(manifest("PriorityClass", name, value=value, preemptionPolicy=policy))


def add_jobs(cluster: Cluster, jobs: dict[str, tuple[str, int, str]]) -> None:
    """Run a pod for each job, which is given as its node, its number of GPUs and its class."""
    # Sorted, so that the order of a recorded scene does not point at the answer.
    for name, (node, gpus, rank) in sorted(jobs.items()):
        spec = {"priorityClassName": rank}
        cluster.run(name, gpus=gpus, node_selector={HOSTNAME: node}, spec=spec)


def expect_new_class(expect: Expect, name: str, above: int, below: int, policy: str) -> None:
    made = find(expect.now.priorityclasses, name) or {}
    expect.that(made, f"There should be a PriorityClass called {name}", "there is none")
    expected = f"The value of {name} should be above {above} and below {below}"
    expect.that(above < made["value"] < below, expected, f"it is {made['value']}")
    has = made["preemptionPolicy"]
    expect.that(
        has == policy, f"{name} should have the preemption policy {policy}", f"it has {has}"
    )


def expect_class_in_use(expect: Expect, app: str, name: str) -> None:
    deployment = expect.deployment(app)
    used = deployment.spec.get("priorityClassName")
    found = f"it uses {used}" if used else "it names no class"
    expect.that(used == name, f"{app} should use the PriorityClass {name}", found)
    deployment.running()
    made = find(expect.now.priorityclasses, name) or {}
    wanted = made.get("value"), made.get("preemptionPolicy")
    restart = f"kubectl rollout restart deployment {app} -n {expect.namespace}"
    expect.that(
        all(
            (p["spec"]["priority"], p["spec"]["preemptionPolicy"]) == wanted
            for p in deployment.pods
        ),
        f"The pods of {app} should have the value and the policy of {name}",
        "they do not" if made else "there is no such class",
        f"A pod copies them only when it is made. For new pods, run `{restart}`." if made else "",
    )


def expect_only_preemption(expect: Expect, names: list[str]) -> None:
    removed = {name_of(pod) for pod, cause in expect.departures() if cause != "preemption"}
    by_hand = " and ".join(name for name in names if name in removed)
    expected = "Only the scheduler should remove pods to make room"
    expect.that(not by_hand, expected, f"you removed {by_hand}", final=True)


@lab.exercise(points=2)
class AClassInBetween:
    """A class in between"""

    level = 1
    lesson = "09-resources-priority#Order without preemption"
    hints = [
        "`kubectl get priorityclasses` shows the values. Which of them does `{{ rival }}` use? See "
        "`kubectl create priorityclass --help` too.",
        "`preemptionPolicy` is a field of the class. The pod template only names the class, in "
        "`priorityClassName`.",
    ]
    explanation = """
        Only the order of the values matters, so any number in the gap is right. The value sets a
        pod's place in the queue, and the policy says whether it may remove lower pods. A pod
        copies both when it is made.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.rival, self.new = dice.names(3)
        self.classes = draw_classes(dice, 4)
        names, values = list(self.classes), list(self.classes.values())
        gap = dice.between(0, 2)
        self.above, self.below = values[gap : gap + 2]
        self.value = (self.above + self.below) // 2
        self.outranks = dice.choice([True, False])
        self.rival_class = names[gap if self.outranks else gap + 1]
        self.policy = dice.choice([PREEMPTS, NEVER])
        self.nodes = dice.sample(lab.workers, 2)

    def scene(self, cluster: Cluster) -> None:
        add_classes(cluster, self.classes)
        cluster.run(self.app, replicas=1, node_selector={HOSTNAME: self.nodes[0]})
        spec = {"priorityClassName": self.rival_class}
        cluster.run(self.rival, replicas=1, node_selector={HOSTNAME: self.nodes[1]}, spec=spec)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.deployment(self.rival).undisturbed()
        expect.deployment(self.app).unchanged(apart_from="priorityClassName", exactly=True)
        expect.others_unchanged(f"deployment/{self.app}", f"priorityclass/{self.new}")
        with expect.part(1):
            expect_new_class(expect, self.new, self.above, self.below, self.policy)
            is_default = (find(expect.now.priorityclasses, self.new) or {}).get("globalDefault")
            expect.that(not is_default, f"{self.new} should not be the default class", "it is")
        with expect.part(1):
            expect_class_in_use(expect, self.app, self.new)


@lab.exercise(points=3)
class PickTheVictims:
    """Pick the victims"""

    level = 2
    lesson = "09-resources-priority#Choosing the victims"
    hints = [
        "`kubectl get pods -n {{ namespace }} -o wide` shows where the pods are. Which worker "
        "holds only pods that may go? Left to itself, the scheduler picks the worker with the "
        "lowest victims.",
        "Send the pod to that worker with a node selector. Its class must be above both pods "
        "there, and be able to preempt: see `kubectl get priorityclasses`.",
    ]
    explanation = """
        The scheduler knows priorities, and not which work you care about. It would have taken
        the lowest pods, on another worker. A node selector narrows where it looks for victims.
        Equal priority is not enough, and a class with the policy `Never` preempts nobody.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.pod, self.image = dice.name(), PAUSE_IMAGE
        self.classes = draw_classes(dice, 6)
        ranks, names = list(self.classes), dice.shuffled(dice.names(6))
        self.node, cheapest, mixed = self.nodes = dice.sample(lab.workers, 3)
        self.gpus, top = dice.between(2, 4), dice.between(1, 2)
        self.polite = ranks[top + dice.between(1, 2)]
        self.rank, self.too_high = [rank for rank in ranks[top + 1 :] if rank != self.polite][:2]
        self.equal = ranks[top]
        pairs = {
            self.node: (top, dice.between(0, top)),
            cheapest: (0, dice.between(0, top - 1)),
            mixed: (dice.between(0, 2), dice.between(1, 4)),
        }
        self.jobs: dict[str, tuple[str, int, str]] = {}
        for number, (node, pair) in enumerate(pairs.items()):
            share = dice.between(1, self.gpus - 1)
            self.jobs[names[2 * number]] = (node, share, ranks[pair[0]])
            self.jobs[names[2 * number + 1]] = (node, self.gpus - share, ranks[pair[1]])
        self.victims = sorted(names[:2])
        self.spare = sorted([*self.victims, dice.choice(names[2:])])

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(sorted(self.nodes), self.gpus)
        add_classes(cluster, self.classes, self.polite)
        add_jobs(cluster, self.jobs)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name in sorted(self.jobs.keys() - self.spare):
            expect.pod(name).undisturbed()
        expect_only_preemption(expect, self.spare)
        expect.others_unchanged(*(f"pod/{name}" for name in [self.pod, *self.spare]))
        pod = expect.pod(self.pod).tolerates_only()
        asked = requests_of({"spec": {"containers": pod.spec["containers"]}})[GPU]
        expected = f"{self.pod} should ask for {self.gpus} {GPU}"
        expect.that(asked == self.gpus, expected, f"it asks for {asked}")
        pod.running()
        with expect.part(2):
            for name in self.victims:
                expect.gone(name, by="preemption")
        with expect.part(1):
            used = pod.spec.get("priorityClassName")
            expected = f"{self.pod} should use the lowest class that can make room"
            expect.that(used == self.rank, expected, f"it uses {used or 'no class'}")


@lab.exercise(points=4)
class HandOverAPool:
    """Hand over a pool"""

    level = 3
    lesson = "09-resources-priority#A dedicated pool"
    hints = [
        "Compare the priorities of the pods in the pool: "
        "`kubectl describe pods -n {{ namespace }} | grep -e ^Name: -e ^Priority:`.",
        "`{{ app }}` needs a toleration, a node selector and a class. Make the class first, since "
        "a pod that names a missing class is refused.",
    ]
    explanation = """
        A pool takes three things. The taint keeps strangers out, the toleration lets your pods
        in, and the selector keeps them from going elsewhere. `NoSchedule` moves nobody, so
        `{{ victim }}` had to leave through preemption.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.team, self.new = dice.names(3)
        self.victim, *keepers = dice.shuffled(dice.names(3))
        self.keepers, self.key = sorted(keepers), dice.choice(KEYS)
        self.sign = f"{self.key}={self.team}"
        full, half_full, self.start = dice.sample(lab.workers, 3)
        self.pool = sorted([full, half_full])
        self.outside = [node for node in lab.workers if node not in self.pool]
        self.classes = draw_classes(dice, 4)
        low, *higher = sorted(dice.sample(self.classes, 3), key=self.classes.__getitem__)
        self.above, self.below = self.classes[low], self.classes[higher[0]]
        self.value = (self.above + self.below) // 2
        first, second = dice.shuffled(higher)
        self.jobs = {
            self.victim: (full, 1, low),
            keepers[0]: (full, 1, first),
            keepers[1]: (half_full, 1, second),
        }
        toleration = {
            "key": self.key,
            "operator": "Equal",
            "value": self.team,
            "effect": "NoSchedule",
        }
        self.app_spec = {
            "priorityClassName": self.new,
            "nodeSelector": {self.key: self.team},
            "tolerations": [toleration],
        }
        self.app_patch = in_template(self.app_spec)

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(lab.workers, 2)
        add_classes(cluster, self.classes)
        add_jobs(cluster, self.jobs)
        cluster.wait()
        pod = {"containers": [container(resources={"limits": {GPU: "1"}})]}
        # A rolling update needs a spare GPU, which the pool will not have.
        recreate = {"type": "Recreate"}
        with landing_on(cluster, self.start):
            cluster.apply(workload("Deployment", self.app, pod, replicas=2, strategy=recreate))

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, *self.outside]).unchanged()
        pool = expect.nodes(self.pool).unchanged(apart_from="taints", apart_from_labels=self.key)
        for name in self.keepers:
            expect.pod(name).undisturbed()
        expect_only_preemption(expect, [self.victim])
        app = expect.deployment(self.app).unchanged(apart_from=AIMS, exactly=True)
        free = [f"deployment/{self.app}", f"pod/{self.victim}", f"priorityclass/{self.new}"]
        expect.others_unchanged(*free)
        fence = f"{self.sign}:NoSchedule"
        with expect.part(1):
            pool.labelled(self.sign).tainted(fence)
        with expect.part(1):
            expect_new_class(expect, self.new, self.above, self.below, PREEMPTS)
        with expect.part(1):
            app.tolerates(fence).tolerates_only(fence)
        with expect.part(1):
            expect_class_in_use(expect, self.app, self.new)
            app.running(on=self.pool).fits_exactly(self.sign)

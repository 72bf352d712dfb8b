from itertools import product

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, labels_of
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import in_template, workload

lab = Lab(workers=6)

# Some values look like numbers or booleans, and need quotes in YAML.
LABELS = {
    "disk": ["ssd", "nvme", "hdd"],
    "network": ["fast", "private", "slow"],
    "cooling": ["air", "water", "oil"],
    "power": ["solar", "battery", "grid"],
    "rack": ["12", "21", "30"],
    "generation": ["7", "8", "9"],
    "audited": ["true", "false", "soon"],
}
KEYS = ["team", "owner", "pool", "group", "project", "example.com/tenant"]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
AIMS = ["nodeSelector", "affinity", "nodeName"]


def as_text(labels: dict[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in labels.items()]


def matching(labels: dict[str, dict[str, str]], selector: dict[str, str]) -> list[str]:
    return sorted(node for node, has in labels.items() if selector.items() <= has.items())


def label_workers(cluster: Cluster, labels: dict[str, dict[str, str]]) -> None:
    # Sorted, so that the order of a recorded scene does not point at the answer.
    for node, has in sorted(labels.items()):
        cluster.label(node, *sorted(as_text(has)))


def draw_labels(dice: Dice) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Draw three labels for each worker, and a pair of labels that just two workers share.

    Each label of the pair is also on other workers, so a selector needs both.
    """
    keys = dice.sample(LABELS, 3)
    values = [dice.sample(LABELS[key], 2) for key in keys]
    mixes: list[tuple[int, ...]] = [(0, 0, 0), (0, 0, 1)]
    mixes += [(*pair, dice.between(0, 1)) for pair in product((0, 1), repeat=2) if any(pair)]
    mixes.append(dice.choice([(*mix[:2], 1 - mix[2]) for mix in mixes[2:]]))
    labels = {
        node: {key: both[side] for key, both, side in zip(keys, values, mix, strict=True)}
        for node, mix in zip(dice.shuffled(lab.workers), mixes, strict=True)
    }
    return labels, {keys[0]: values[0][0], keys[1]: values[1][0]}


@lab.exercise(points=2)
class ReachTwoWorkers:
    """Reach two workers"""

    level = 1
    lesson = "05-selectors#Several keys, and a trap in YAML"
    hints = [
        "Run `kubectl get nodes --show-labels`. Which labels do {{ targets | code }} share? Try "
        "your idea with `kubectl get nodes -l KEY=VALUE,KEY=VALUE`.",
        "A node must match every key of a `nodeSelector`, so the old key has to go. In a patch, "
        "`KEY: null` removes it. Put numbers and `true` in quotes.",
    ]
    explanation = """
        The keys of a node selector are joined by AND, so each one that you add leaves fewer
        nodes. One label was too wide here, and two were enough. A patch merges into the old
        selector, so a key stays until you remove it.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.replicas = dice.name(), dice.between(2, 3)
        self.labels, self.selector = draw_labels(dice)
        self.targets = matching(self.labels, self.selector)
        self.pairs = as_text(self.selector)
        # No worker has this label, so the pods start Pending.
        self.old_key = dice.choice(key for key in LABELS if key not in self.selector)
        in_use = [has.get(self.old_key) for has in self.labels.values()]
        self.old = {self.old_key: dice.choice(v for v in LABELS[self.old_key] if v not in in_use)}
        self.patch = in_template({"nodeSelector": {self.old_key: None, **self.selector}})

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)
        cluster.run(self.app, replicas=self.replicas, node_selector=self.old)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(apart_from="nodeSelector", exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        app.fits_only(self.targets).running(on=self.targets)


@lab.exercise(points=3)
class RelabelAndMove:
    """Relabel and move"""

    level = 2
    lesson = "05-selectors#A pod that asks for a label"
    hints = [
        "Compare both Deployments' node selectors with `kubectl get nodes --show-labels`. Which "
        "label can `{{ home }}` lose without harm to `{{ neighbour }}`?",
        "A selector is read only when a pod is placed. After the labels are right, `{{ app }}` "
        "still needs new pods.",
    ]
    explanation = """
        A label belongs to the node, and any number of pods may select it. Both Deployments need
        `{{ shared }}`, so `{{ home }}` could lose only `{{ own }}`. Running pods do not notice a
        change of labels. They move only when they are replaced.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.neighbour = dice.names(2)
        self.shared, self.own, theirs = keys = dice.sample(LABELS, 3)
        values = {key: dice.shuffled(LABELS[key]) for key in keys}
        self.selector = {key: values[key][0] for key in sorted([self.shared, self.own])}
        self.their_selector = {key: values[key][0] for key in sorted([self.shared, theirs])}
        self.home, *rest = dice.shuffled(lab.workers)
        self.targets, self.bystanders = sorted(rest[:2]), sorted(rest[2:])
        self.labels = {self.home: self.selector | self.their_selector}
        for node in rest:
            has = self.selector | {theirs: dice.choice(values[theirs][1:])}
            for key in dice.sample(self.selector, dice.between(1, 2)):
                has[key] = dice.choice(["", *values[key][1:]])
            self.labels[node] = {key: value for key, value in has.items() if value}
        self.fixes = {
            node: as_text({k: v for k, v in self.selector.items() if self.labels[node].get(k) != v})
            for node in self.targets
        }

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)
        cluster.run(self.app, replicas=2, node_selector=self.selector)
        cluster.run(self.neighbour, replicas=1, node_selector=self.their_selector)

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, *self.bystanders]).unchanged()
        expect.nodes(sorted([self.home, *self.targets])).unchanged(apart_from_labels=self.selector)
        expect.deployment(self.neighbour).undisturbed().fits_only(self.home)
        app = expect.deployment(self.app).unchanged(exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        with expect.part(1):
            app.would_fit(self.targets)
        with expect.part(1):
            app.would_not_fit(self.home)
        with expect.part(1):
            # While the old worker is still open to them, where new pods land is chance.
            expect.that(
                self.home not in app.could_run_on(),
                f"The pods of {self.app} should move away and stay away",
                f"a new one could still land on {self.home}",
            )
            app.running(on=self.targets)


@lab.exercise(points=4)
class AimThreeWorkloads:
    """Aim three workloads"""

    level = 3
    lesson = "05-selectors#The kubelet has the last word"
    hints = [
        "`kubectl label nodes -l SELECTOR` labels all that match. Then read each workload's spec: "
        "`nodeName`, `nodeSelector` and `affinity` all count, so an old one has to go.",
        "Only `nodeName` takes `{{ probe }}` past a cordon with no toleration. The kubelet still "
        "checks the node selector. You cannot edit either field, so make the pod again.",
    ]
    explanation = """
        A label lets a group of workers change without a change to any workload. A rule that names
        a node cannot do that. `nodeName` skips the scheduler, and with it the cordon. It does not
        skip the kubelet, which rejects a pod whose node selector does not match.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.agent, self.probe, self.team = dice.names(4)
        self.key = dice.choice(KEYS)
        self.labels, members = draw_labels(dice)
        self.pool = matching(self.labels, members)
        first, second = members
        self.query, self.members = as_text(members), f"both `{'` and `'.join(as_text(members))}`"
        if dice.choice([True, False]):
            # Each key has two values in use, so to rule out one is to ask for the other.
            rival = min(
                has[second] for has in self.labels.values() if has[second] != members[second]
            )
            self.query[1] = f"{second}!={rival}"
            self.members = f"`{first}={members[first]}` but not `{second}={rival}`"
        self.outside = [node for node in lab.workers if node not in self.pool]
        self.closed, pinned, watched = dice.sample(self.outside, 3)

        self.sign = f"{self.key}={self.team}"
        third = next(key for key in self.labels[self.closed] if key not in members)
        narrow = {self.key: self.team, third: self.labels[dice.choice(self.pool)][third]}
        self.app_selector, self.agent_selector = dice.shuffled([{self.key: self.team}, narrow])
        self.app_labels, self.agent_labels = (
            as_text(self.app_selector),
            as_text(self.agent_selector),
        )

        by_name = {"key": HOSTNAME, "operator": "In", "values": [pinned]}
        affinity = {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [by_name]}]}}
        }
        pins: Obj = {"nodeSelector": {HOSTNAME: pinned}, "affinity": affinity, "nodeName": pinned}
        self.pin = dice.choice(AIMS)
        self.old_aim = {self.pin: pins[self.pin]}
        fields: Obj = {self.pin: None, "nodeSelector": self.app_selector}
        if self.pin == "nodeSelector":
            fields = {"nodeSelector": {HOSTNAME: None, **self.app_selector}}
        self.app_patch = in_template(fields)
        self.old_agent = {first: self.labels[watched][first], second: self.labels[watched][second]}
        selector = dict.fromkeys(self.old_agent) | self.agent_selector
        self.agent_patch = in_template({"nodeSelector": selector})
        unused = dice.choice(key for key in LABELS if key not in self.labels[self.closed])
        self.old_probe = {unused: dice.choice(LABELS[unused])}

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)
        cluster.cordon(self.closed)
        cluster.run(self.app, replicas=1, spec=self.old_aim)
        cluster.run(self.probe, node_selector=self.old_probe)
        cluster.apply(workload("DaemonSet", self.agent, {"nodeSelector": self.old_agent}))

    def check(self, expect: Expect) -> None:
        expect.nodes(CONTROL_PLANE).unchanged()
        expect.nodes(lab.workers).unchanged(apart_from_labels=self.key)
        app = expect.deployment(self.app).unchanged(apart_from=AIMS, exactly=True)
        agent = expect.daemonset(self.agent).unchanged(apart_from=AIMS, exactly=True)
        free = [f"deployment/{self.app}", f"daemonset/{self.agent}", f"pod/{self.probe}"]
        expect.others_unchanged(*free)
        labels = {node: labels_of(expect.now.node(node) or {}) for node in lab.workers}
        with expect.part(1):
            expect.nodes(self.pool).labelled(self.sign)
            expect.nodes(self.outside).labelled(f"{self.key}-")
        for subject, selector in ((app, self.app_selector), (agent, self.agent_selector)):
            with expect.part(1):
                subject.fits_exactly(",".join(as_text(selector)))
                subject.running(on=matching(labels, selector))
        with expect.part(1):
            probe = expect.pod(self.probe).running(on=self.closed, placed_by="nodeName")
            probe.unchanged(apart_from=[*AIMS, "labels"])

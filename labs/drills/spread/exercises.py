from itertools import islice

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import Obj, labels_of
from schedlab.rules.selectors import selector_fault
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import landing_on, spread, workload

lab = Lab(workers=6)

RULES = "topologySpreadConstraints"
HARD, SOFT = "DoNotSchedule", "ScheduleAnyway"
REGION = "topology.kubernetes.io/region"
KEYS = [ZONE, "rack", "room", "circuit"]
BY_REVISION = {"matchLabelKeys": ["pod-template-hash"]}
DEFAULTS: Obj = {
    "minDomains": 1,
    "nodeAffinityPolicy": "Honor",
    "nodeTaintsPolicy": "Ignore",
    "matchLabelKeys": [],
}
# With this, a Deployment's old pods are never counted against its new ones.
RECREATE = {"type": "Recreate"}


def draw_places(dice: Dice) -> dict[str, list[str]]:
    """Draw three places of unequal size, each with its workers."""
    nodes = iter(dice.shuffled(lab.workers))
    sizes = dice.shuffled(dice.choice([(3, 2, 1), (4, 1, 1)]))
    return {dice.name(): sorted(islice(nodes, size)) for size in sizes}


def label_places(cluster: Cluster, key: str, places: dict[str, list[str]]) -> None:
    for place, nodes in sorted(places.items()):
        cluster.label(nodes, {key: place})


def noun(key: str) -> str:
    return {ZONE: "zone", HOSTNAME: "node"}.get(key, key)


def constraint(key: str, skew: int, when: str, labels: dict[str, str]) -> Obj:
    return spread(key, labels, maxSkew=skew, whenUnsatisfiable=when)


def deployment(labels: dict[str, str], replicas: int, strategy: Obj, spec: Obj) -> Obj:
    name = labels["app"]
    return workload("Deployment", name, spec, labels=labels, replicas=replicas, strategy=strategy)


def expect_constraint(expect: Expect, app: str, wanted: Obj, *, is_shared: bool = False) -> None:
    """Expect the app to have this constraint, however its selector and defaults are written."""
    subject, key = expect.deployment(app), wanted["topologyKey"]
    rules = [rule for rule in subject.spec.get(RULES, []) if rule["topologyKey"] == key]
    expected = f"{app} should have one constraint with the topologyKey {key}"
    expect.that(len(rules) == 1, expected, f"it has {len(rules) or 'none'}")
    has, wanted = DEFAULTS | rules[0], DEFAULTS | wanted
    name = f"The {noun(key)} constraint"
    faults = [
        f"its {field} is {has[field]}" + ("" if field in rules[0] else ", by default")
        for field in ("whenUnsatisfiable", "maxSkew", *DEFAULTS)
        if has[field] != wanted[field]
    ]
    expect.that(not faults, f"{name} should work as the task says", " and ".join(faults))
    if is_shared:
        fault = selector_fault(has.get("labelSelector"), wanted["labelSelector"], "count")
        expect.that(not fault, f"{name} should count exactly the pods in the task", fault)
    else:
        subject.selected_by(has.get("labelSelector"), of=name)


def expect_only_spread_changed(expect: Expect, app: str, at_most: int) -> None:
    expect.others_unchanged(f"deployment/{app}")
    subject = expect.deployment(app).unchanged(apart_from=RULES, exactly=True)
    count = len(subject.spec.get(RULES, []))
    expected = f"{app} should have no constraint that the task does not ask for"
    expect.that(count <= at_most, expected, f"it has {count}")
    is_paused = subject.object["spec"].get("paused")
    expect.that(not is_paused, f"{app} should roll out its template", "its rollout is paused")


@lab.exercise(points=2)
class EvenItOut:
    """Even it out"""

    level = 1
    lesson = "08-spread#Write the rule"
    hints = [
        "A constraint has four main fields. Each sentence of the task gives you one or two.",
        "Try `kubectl explain deployment.spec.template.spec.topologySpreadConstraints`. "
        "`kubectl get pods -n {{ namespace }} --show-labels` shows what a selector would count.",
    ]
    explanation = """
        `topologyKey` says what a place is, and `labelSelector` which pods are counted there.
        `maxSkew` is how far a place may get ahead of the emptiest, and `whenUnsatisfiable` makes
        that a rule or a wish. Each {{ noun }}'s size plays no part: only its pods are counted.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.sibling, self.team = dice.names(3)
        self.key, self.other_key = dice.sample(KEYS, 2)
        self.noun = noun(self.key)
        self.places = {self.key: draw_places(dice), self.other_key: draw_places(dice)}
        self.host, self.replicas = dice.choice(lab.workers), dice.between(5, 7)
        self.skew = dice.between(1, 3)
        self.when, self.other_when = dice.shuffled([HARD, SOFT])
        self.team_key = dice.choice(["team", "product", "owner"])
        self.is_shared = dice.choice([True, False])
        own, shared = {"app": self.app}, {self.team_key: self.team}
        self.counted, self.miscounted = (shared, own) if self.is_shared else (own, shared)
        self.rule = constraint(self.key, self.skew, self.when, self.counted)
        self.manifest = deployment(own | shared, self.replicas, RECREATE, {})

    def scene(self, cluster: Cluster) -> None:
        for key, places in sorted(self.places.items()):
            label_places(cluster, key, places)
        sibling = deployment({"app": self.sibling, self.team_key: self.team}, 2, RECREATE, {})
        with landing_on(cluster, self.host):
            cluster.apply(self.manifest)
            cluster.apply(sibling)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect_only_spread_changed(expect, self.app, 1)
        expect.deployment(self.sibling).undisturbed()
        expect_constraint(expect, self.app, self.rule, is_shared=self.is_shared)
        expect.deployment(self.app).running(on=lab.workers)


@lab.exercise(points=3)
class TheFinePrint:
    """The fine print"""

    level = 2
    lesson = "08-spread#Which nodes count?"
    hints = [
        "Write the four usual fields of each constraint first. The hard one needs a fifth.",
        "Read about `minDomains`, `matchLabelKeys`, `nodeAffinityPolicy` and `nodeTaintsPolicy` in "
        "`kubectl explain deployment.spec.template.spec.topologySpreadConstraints`.",
    ]
    explanation = """
        A hard constraint compares each {{ noun }} with the emptiest one, so all depends on what
        is counted.
        {% if twist == "taints" %}
        By default a tainted {{ noun }} counts, and stays at 0 pods. `nodeTaintsPolicy: Honor`
        leaves it out.
        {% elif twist == "selector" %}
        By default only the nodes that the pod selects are counted. `nodeAffinityPolicy: Ignore`
        brings in the rest.
        {% elif twist == "domains" %}
        With fewer places than `minDomains`, the emptiest counts as 0, so each holds `maxSkew` pods.
        {% else %}
        With `matchLabelKeys: [pod-template-hash]`, each revision counts only its own pods.
        {% endif %}
        The soft constraint only chooses among the nodes that the hard one allows.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.mark = dice.names(2)
        self.key, self.other_key = dice.sample(KEYS, 2)
        self.soft_key = dice.choice([HOSTNAME, self.other_key])
        self.noun, self.soft_noun = noun(self.key), noun(self.soft_key)
        self.places = {self.key: draw_places(dice), self.other_key: draw_places(dice)}
        self.odd, usual = dice.sample(self.places[self.key], 2)
        self.host = self.places[self.key][usual][0]
        self.skew, self.soft_skew = dice.between(1, 2), dice.between(1, 3)
        self.replicas = 3 * self.skew + dice.between(1, 2)
        self.domains = dice.between(4, 5)
        self.twist = dice.choice(["taints", "selector", "domains", "revision"])
        options: dict[str, tuple[Obj, int]] = {
            "taints": ({"nodeTaintsPolicy": "Honor"}, self.replicas),
            "selector": ({"nodeAffinityPolicy": "Ignore"}, 2 * self.skew),
            "domains": ({"minDomains": self.domains}, 3 * self.skew),
            "revision": (BY_REVISION, self.replicas),
        }
        option, self.running = options[self.twist]
        own = {"app": self.app}
        self.plain = constraint(self.key, self.skew, HARD, own)
        self.hard = self.plain | option
        self.soft = constraint(self.soft_key, self.soft_skew, SOFT, own)
        spec = {"nodeSelector": {"network": self.mark}} if self.twist == "selector" else {}
        self.manifest = deployment(own, self.replicas, RECREATE, spec)

    def scene(self, cluster: Cluster) -> None:
        for key, places in sorted(self.places.items()):
            label_places(cluster, key, places)
        odd = self.places[self.key][self.odd]
        if self.twist == "taints":
            cluster.taint(odd, f"reserved={self.mark}:NoSchedule")
        elif self.twist == "selector":
            cluster.label([n for n in cluster.workers if n not in odd], {"network": self.mark})
        with landing_on(cluster, self.host):
            cluster.apply(self.manifest)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect_only_spread_changed(expect, self.app, 2)
        right = []
        for points, rule in ((2, self.hard), (1, self.soft)):
            with expect.part(points):
                expect_constraint(expect, self.app, rule)
                right.append(rule)
        # One wrong rule can leave pods Pending. That must not cost the other rule's points.
        if len(right) == 2:
            expect.deployment(self.app).running(on=lab.workers, count=self.running)


@lab.exercise(points=4)
class AllInOneBasket:
    """All in one basket"""

    level = 3
    lesson = "08-spread#Faults that make no noise"
    hints = [
        "Compare `kubectl get nodes -L {{ key }}` with the list. Then read each field of the "
        "constraint against the task.",
        "Running pods never move, and editing the template makes new ones. So mend the node first, "
        "or finish with `kubectl rollout restart deployment {{ app }} -n {{ namespace }}`.",
    ]
    explanation = """
        `{{ mislabelled }}` had {{ "the wrong" if label else "no" }} `{{ key }}` label, and the
        constraint {{ trouble }}. Neither gives an error. The order matters: a constraint is read
        only when a pod is placed, so the labels must be right before the rollout.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, stale = dice.names(2)
        self.key = dice.choice(KEYS)
        self.noun, self.places = noun(self.key), draw_places(dice)
        self.place, elsewhere = dice.sample(self.places, 2)
        self.mislabelled, self.host = (
            dice.choice(self.places[self.place]),
            self.places[elsewhere][0],
        )
        self.label = dice.choice(["", elsewhere, self.place.capitalize()])
        self.replicas, self.skew = dice.between(5, 7), dice.between(1, 2)
        own = {"app": self.app}
        self.rule = constraint(self.key, self.skew, HARD, own) | BY_REVISION
        flaws: list[tuple[str, Obj]] = [
            ("counted another app's pods", {"labelSelector": {"matchLabels": {"app": stale}}}),
            ("had the wrong label key", {"labelSelector": {"matchLabels": {"run": self.app}}}),
            ("was only a wish", {"whenUnsatisfiable": SOFT}),
            ("allowed too large a skew", {"maxSkew": 10}),
            ("saw all the workers as one place", {"topologyKey": REGION}),
        ]
        self.trouble, flaw = dice.choice(flaws)
        careful = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}}
        self.manifest = deployment(own, self.replicas, careful, {RULES: [self.rule | flaw]})

    def scene(self, cluster: Cluster) -> None:
        labels = {node: place for place, nodes in self.places.items() for node in nodes}
        labels[self.mislabelled] = self.label
        for node, place in sorted(labels.items()):
            cluster.label(node, {REGION: "main"} | ({self.key: place} if place else {}))
        with landing_on(cluster, self.host):
            cluster.apply(self.manifest)

    def check(self, expect: Expect) -> None:
        expect.nodes(CONTROL_PLANE).unchanged()
        expect.nodes(lab.workers).unchanged(apart_from_labels=self.key)
        expect_only_spread_changed(expect, self.app, 1)
        expect.always_ready({"app": self.app}, at_least=self.replicas - 1)
        mended = 0
        with expect.part(1):
            for place, nodes in sorted(self.places.items()):
                expect.nodes(nodes).labelled(f"{self.key}={place}")
            mended += 1
        with expect.part(2):
            expect_constraint(expect, self.app, self.rule)
            mended += 1
        restart = f"kubectl rollout restart deployment {self.app} -n {self.namespace}"
        why = f"The labels and the constraint are right, but pods do not move. Run `{restart}`."
        with expect.part(1):
            counts = expect.deployment(self.app).running(on=lab.workers).count_by(self.key)
            # By the labels as they are, so that a wrong label costs only its own point.
            places = {labels_of(node).get(self.key, "") for node in expect.now.nodes} - {""}
            tally = {place: counts[place] for place in sorted(places)}
            expect.that(
                len(tally) > 1 and max(tally.values()) - min(tally.values()) <= self.skew,
                f"No {self.noun} should hold over {self.skew} more of its pods than another",
                ", ".join(f"{place} has {count}" for place, count in tally.items()),
                why if mended == 2 else "",
            )

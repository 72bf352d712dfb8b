from typing import NamedTuple

from schedlab import Cluster
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj, dig
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import expression, in_template

lab = Lab(workers=6)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
LABELS = {
    "disk": ["ssd", "nvme", "hdd", "tape"],
    "network": ["fast", "private", "slow", "public"],
    "cooling": ["air", "water", "oil", "passive"],
    "power": ["solar", "battery", "grid", "wind"],
    "stage": ["live", "trial", "spare", "repair"],
    "camera": ["wide", "zoom", "night", "thermal"],
    "site": ["north", "south", "east", "west"],
}
NUMBERS = ["generation", "floor", "slots", "firmware"]
OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
PLAIN = list(OPPOSITES)


class Condition(NamedTuple):
    """One fact about a worker. `passing` and `failing` are sample values, with "" for no label."""

    key: str
    operator: str
    values: list[str]
    passing: list[str]
    failing: list[str]
    # Whether a number's words name the first value that passes, and not the last that fails.
    is_inclusive: bool = False

    @property
    def expression(self) -> Obj:
        return expression(self.key, self.operator, *self.values)

    @property
    def selector(self) -> str:
        key, values = self.key, ",".join(self.values)
        return {
            "In": f"{key} in ({values})",
            "NotIn": f"{key} notin ({values})",
            "Exists": key,
            "DoesNotExist": f"!{key}",
            "Gt": f"{key}>{values}",
            "Lt": f"{key}<{values}",
        }[self.operator]

    @property
    def words(self) -> str:
        key, values = f"`{self.key}`", [f"`{value}`" for value in self.values]
        match self.operator:
            case "In":
                return f"its label {key} is {' or '.join(values)}"
            case "NotIn":
                return f"its label {key} is missing, or is anything but {' and '.join(values)}"
            case "Exists":
                return f"it has a label {key}, with any value"
            case "DoesNotExist":
                return f"it has no label {key}"
        is_lower_bound = self.operator == "Gt"
        if self.is_inclusive:
            bound = f"{self.passing[0]} or {'more' if is_lower_bound else 'less'}"
        else:
            bound = f"{'above' if is_lower_bound else 'below'} {self.values[0]}"
        return f"its label {key} is a whole number, {bound}"

    @property
    def opposite(self) -> "Condition":
        """The negated condition. Gt and Lt have none: a node without the label fails both."""
        return Condition(
            self.key, OPPOSITES[self.operator], self.values, self.failing, self.passing
        )


def draw_conditions(dice: Dice, operators: list[str]) -> list[Condition]:
    """Draw a condition for each operator, each about a different label."""
    keys, numbers, conditions = dice.shuffled(LABELS), dice.shuffled(NUMBERS), []
    for operator in operators:
        if operator in ("Gt", "Lt"):
            bound, step = dice.between(4, 12), 1 if operator == "Gt" else -1
            passing = [str(bound + step), str(bound + 3 * step)]
            failing = [str(bound), str(bound - 2 * step), ""]
            is_inclusive = dice.choice([True, True, False])
            one = Condition(numbers.pop(), operator, [str(bound)], passing, failing, is_inclusive)
        else:
            key = keys.pop()
            values, count = dice.shuffled(LABELS[key]), dice.between(1, 2)
            one = Condition(key, "Exists", [], values, [""])
            if operator in ("In", "NotIn"):
                named = sorted(values[:count])
                one = Condition(key, "In", named, named, [*values[count:], ""])
            one = one if one.operator == operator else one.opposite
        conditions.append(one)
    return conditions


def draw_labels(
    dice: Dice, conditions: list[Condition], rows: list[str]
) -> dict[str, dict[str, str]]:
    """Draw each worker's labels from one of the rows.

    A row has a letter for each condition: y to pass it, n to fail it, or ? for either.
    """
    labels = {}
    for node, row in zip(dice.shuffled(lab.workers), rows, strict=True):
        values = {
            one.key: dice.choice(
                {"y": one.passing, "n": one.failing, "?": one.passing + one.failing}[mark]
            )
            for one, mark in zip(conditions, row, strict=True)
        }
        labels[node] = {key: value for key, value in sorted(values.items()) if value}
    return labels


def label_workers(cluster: Cluster, labels: dict[str, dict[str, str]]) -> None:
    # Sorted, so that the order of a recorded scene does not point at the answer.
    for node, has in sorted(labels.items()):
        if has:
            cluster.label(node, has)


def term(*conditions: Condition) -> Obj:
    return {"matchExpressions": [one.expression for one in conditions]}


def selector(*conditions: Condition) -> str:
    return ",".join(one.selector for one in conditions)


def affinity(terms: list[Obj], wishes: list[tuple[int, Condition]] | None = None) -> Obj:
    """Return a pod spec that requires one of `terms`, and gives each wish its weight."""
    rules: Obj = {REQUIRED: {"nodeSelectorTerms": terms}} if terms else {}
    if wishes:
        rules[PREFERRED] = [{"weight": weight, "preference": term(one)} for weight, one in wishes]
    return {"affinity": {"nodeAffinity": rules}}


def expect_no_pod_rules(expect: Expect, name: str, spec: Obj) -> None:
    kinds = [kind for kind in ("podAffinity", "podAntiAffinity") if dig(spec, "affinity", kind)]
    expected = f"{name} should have no rules about other pods"
    expect.that(not kinds, expected, f"it has {' and '.join(kinds)}")


@lab.exercise(points=2)
class TwoConditions:
    """Two conditions"""

    level = 1
    lesson = "06-node-affinity#Six operators"
    hints = [
        "Start from `kubectl run {{ pod }} -n {{ namespace }} --image={{ image }} --dry-run=client "
        "-o yaml`. `kubectl explain pod.spec.affinity.nodeAffinity --recursive` shows the fields.",
        "Both expressions go in one `matchExpressions` list. The operators are `In`, `NotIn`, "
        "`Exists`, `DoesNotExist`, `Gt` and `Lt`. An equal number passes neither of the last two.",
    ]
    explanation = """
        The expressions of one term are joined by AND. `NotIn` and `DoesNotExist` pass a node that
        lacks the label, and the other four operators do not. A rule about labels also holds for
        workers that join later, which a list of names would not.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.pod, self.image = dice.name(), PAUSE_IMAGE
        operators = dice.shuffled([dice.choice(PLAIN), dice.choice(["Gt", "Lt"])])
        self.conditions = draw_conditions(dice, operators)
        self.labels = draw_labels(dice, self.conditions, ["yy", "yy", "yn", "ny", "nn", "??"])
        self.spec = affinity([term(*self.conditions)])

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        pod = expect.pod(self.pod)
        expect.others_unchanged(f"pod/{self.pod}")
        pod.fits_exactly(selector(*self.conditions)).tolerates_only().running()


@lab.exercise(points=3)
class RankThreeWishes:
    """Rank three wishes"""

    level = 2
    lesson = "06-node-affinity#From weights to points"
    hints = [
        "Each wish is one item of `preferredDuringSchedulingIgnoredDuringExecution`, with a "
        "`weight` from 1 to 100 and a `preference`.",
        "A worker earns the sum of the weights that it matches. Choose the two smaller weights "
        "first, and compare their sum with the largest.",
    ]
    explanation = """
        Weights add up, so their order is not all that matters. With 60, 30 and 10, the first wish
        beats the other two together. With 50, 40 and 30, it does not. Preferences only rank the
        workers that the required rule lets through.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app = dice.name()
        operators = [dice.choice(["In", "NotIn"]), *dice.sample(["In", *PLAIN], 3)]
        self.must, *self.wishes = draw_conditions(dice, operators)
        rows = ["y???", "yynn", "ynyy", "ynyn", "nyyy", "n???"]
        self.labels = draw_labels(dice, [self.must, *self.wishes], rows)
        self.start = next(iter(self.labels))
        self.first, self.second, self.third = order = dice.shuffled("ABC")
        self.lettered = sorted(zip(order, (one.words for one in self.wishes), strict=True))
        self.first_wins = dice.choice([True, False])
        self.weights = [60, 30, 10] if self.first_wins else [50, 40, 30]
        wishes = list(zip(self.weights, self.wishes, strict=True))
        self.patch = in_template(affinity([], wishes))
        self.spec = affinity([term(self.must)], wishes)

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)
        others = [node for node in lab.workers if node != self.start]
        cluster.cordon(others)
        cluster.run(self.app, replicas=1, spec=affinity([term(self.must)]))
        cluster.wait()
        cluster.uncordon(others)

    def meeting_only(self, *places: int) -> str:
        return selector(
            *(one if n in places else one.opposite for n, one in enumerate(self.wishes))
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(apart_from="affinity", exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        expect_no_pod_rules(expect, self.app, app.spec)
        app.fits_exactly(self.must.selector).running()
        with expect.part(1):
            for wish in self.wishes:
                app.ranks(wish.selector, above=wish.opposite.selector, all_else_equal=True)
            keys = {
                one["key"]
                for wish in dig(app.spec, "affinity", "nodeAffinity", PREFERRED, default=[])
                for field in ("matchExpressions", "matchFields")
                for one in wish["preference"].get(field, [])
            }
            extra = sorted(keys - {one.key for one in (self.must, *self.wishes)})
            found = f"a preference looks at {' and '.join(extra)}"
            expect.that(not extra, "No other label should count", found)
        with expect.part(1):
            app.ranks(self.meeting_only(0), above=self.meeting_only(1))
            app.ranks(self.meeting_only(1), above=self.meeting_only(2))
        with expect.part(1):
            alone, together = self.meeting_only(0), self.meeting_only(1, 2)
            better, worse = (alone, together) if self.first_wins else (together, alone)
            app.ranks(better, above=worse)


@lab.exercise(points=4)
class SpellOutThePolicy:
    """Spell out the policy"""

    level = 3
    lesson = "06-node-affinity#AND, OR, and one extra line"
    hints = [
        "Terms are joined by OR, and the expressions in a term by AND. List each way in which a "
        "worker can qualify, and write one whole term for each.",
        "There is no NOT around a term: use the opposite operator, in every term that needs it. A "
        "`nodeSelector` counts as well as the affinity.",
    ]
    explanation = """
        Node affinity has one shape: an OR of ANDs. A condition that always applies must be
        repeated in every term, since a worker needs to pass only one. "Not both" becomes "not the
        one, or not the other". The old node selector was joined to all of it by AND.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app = dice.name()
        operators = dice.shuffled(["In", dice.choice(["Gt", "Lt"])])
        operators += [*dice.sample(["In", "Exists", "DoesNotExist"], 2), dice.choice(PLAIN)]
        a, b, c, d, self.wish = conditions = draw_conditions(dice, operators)
        self.lettered = list(zip("ABCDE", (one.words for one in conditions), strict=True))
        self.policy, self.ways, terms = dice.choice(
            [
                (
                    "It meets both A and B, or it meets C. In either case, it does not meet D.",
                    ["A and B and not D", "C and not D"],
                    [[a, b, d.opposite], [c, d.opposite]],
                ),
                (
                    "It meets at least one of A and B. It does not meet both C and D at once.",
                    ["A and not C", "A and not D", "B and not C", "B and not D"],
                    [[a, c.opposite], [a, d.opposite], [b, c.opposite], [b, d.opposite]],
                ),
                (
                    "It meets A, and it does not meet D. If it meets C, it also meets B.",
                    ["A and not D and not C", "A and not D and B"],
                    [[a, d.opposite, c.opposite], [a, d.opposite, b]],
                ),
                (
                    "If it meets C, it also meets A. If it does not meet C, it meets B but not D.",
                    ["C and A", "not C and B and not D"],
                    [[c, a], [c.opposite, b, d.opposite]],
                ),
            ]
        )
        # The first two rows pass every policy, and the next two pass none.
        rows = ["yy?ny", "yy?nn", "nnyyy", "nnn??", "?????", "?????"]
        self.labels = draw_labels(dice, conditions, rows)
        unused = dice.choice(key for key in LABELS if key not in [one.key for one in conditions])
        self.old = {unused: dice.choice(LABELS[unused])}
        self.selectors = [selector(*way) for way in terms]
        self.spec = affinity([term(*way) for way in terms], [(50, self.wish)])
        self.patch = in_template({"nodeSelector": None, **self.spec})

    def scene(self, cluster: Cluster) -> None:
        label_workers(cluster, self.labels)
        cluster.run(self.app, replicas=2, node_selector=self.old)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app)
        app.unchanged(apart_from=["affinity", "nodeSelector"], exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        expect_no_pod_rules(expect, self.app, app.spec)
        app.running()
        with expect.part(3):
            app.fits_exactly(*self.selectors)
        with expect.part(1):
            # Among no workers, or workers of one kind, any ranking would hold.
            gains = app.gains(self.wish.selector, over=self.wish.opposite.selector)
            expected = f"{self.app} should fit workers that meet E, and workers that do not"
            expect.that(gains, expected, "its required rule closes one kind")
            app.ranks(self.wish.selector, above=self.wish.opposite.selector)

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj
from schedlab.rules.taints import (
    format_taint,
    seconds_until_eviction,
    taints_of,
    tolerates,
    without_automatic,
)
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import in_template

lab = Lab(workers=6)

KEYS = ["team", "owner", "dedicated", "reserved", "pool", "group", "project", "example.com/tenant"]
HARDWARE = {
    "disk": ["ssd", "nvme", "hdd"],
    "network": ["fast", "private", "slow"],
    "cooling": ["air", "water", "oil"],
    "power": ["solar", "battery", "grid"],
}
WARNINGS = {
    "maintenance": ["kernel", "firmware", "cabling"],
    "alarm": ["heat", "smoke", "flood"],
    "upgrade": ["minor", "major", "urgent"],
}
EFFECTS = {
    "NoSchedule": "keep new pods off, but let running pods stay",
    "PreferNoSchedule": "only make the scheduler try other nodes first",
    "NoExecute": "keep new pods off, and evict running pods too",
}
FAILURES = {
    "node.kubernetes.io/not-ready": "reports that it is not ready",
    "node.kubernetes.io/unreachable": "cannot be reached",
}


def toleration(key: str, value: str = "", effect: str = "", seconds: int = 0) -> Obj:
    """Return a toleration. A key, value or effect that is left out matches any."""
    operator = "Equal" if value else "Exists"
    fields = {"key": key, "operator": operator, "value": value, "effect": effect}
    return {
        name: given for name, given in (fields | {"tolerationSeconds": seconds}).items() if given
    }


def pattern(key: str, value: str = "", effect: str = "") -> str:
    return key + (f"={value}" if value else "") + (f":{effect}" if effect else "")


def stay_under(spec: Obj, key: str, value: str) -> int | None:
    taint = {"key": key, "value": value, "effect": "NoExecute"}
    return seconds_until_eviction({"spec": spec}, {"spec": {"taints": [taint]}})


def duration(seconds: int | None) -> str:
    return "with no time limit" if seconds is None else f"for {seconds} seconds"


def expect_stay(
    expect: Expect, name: str, spec: Obj, key: str, value: str | None, seconds: int | None
) -> None:
    """Expect a pod to stay this long under a NoExecute taint. A `value` of None means any value."""
    written = [one.get("value", "") for one in spec.get("tolerations", []) if one.get("key") == key]
    taint = pattern(key, value or "", "NoExecute")
    for tried in ["other", *written] if value is None else [value]:
        stay = stay_under(spec, key, tried)
        given = {"key": key, "value": tried, "effect": "NoExecute"}
        matching = [one for one in spec.get("tolerations", []) if tolerates(one, given)]
        expect.that(
            stay == seconds,
            f"A pod of {name} should stay {duration(seconds)} under the taint {taint}",
            "it would be evicted at once" if stay == 0 else f"it would stay {duration(stay)}",
            "Several of its tolerations match, and the first one counts." if matching[1:] else "",
        )


@lab.exercise(points=2)
class AdmitOneApp:
    """Admit one app"""

    level = 1
    lesson = "02-tolerations#Tolerations in a Deployment"
    hints = [
        "Which workers have a taint that names `{{ team }}`, and what is their other taint? Try "
        "`kubectl describe nodes | grep -A1 -e ^Name: -e ^Taints:`.",
        "Tolerations go in the pod template. `operator: Exists` matches every value, and a "
        "toleration with no `effect` matches every effect.",
    ]
    explanation = """
        A pod must tolerate every taint that closes a node. A toleration matches on the key, the
        value and the effect. Each of them that you leave open admits the pod to more nodes, so
        leave open only what the task asks for.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.team, *others = dice.names(4)
        self.replicas = dice.between(2, 3)
        self.key, self.hardware = dice.choice(KEYS), dice.choice(HARDWARE)
        nodes, kinds = dice.shuffled(lab.workers), dice.shuffled(HARDWARE[self.hardware])
        self.own = sorted(nodes[:2])
        self.taints: dict[str, list[str]] = {}
        for number, team in enumerate([self.team, *others]):
            first, second = (dice.choice(["NoSchedule", "NoExecute"]) for _ in range(2))
            pair = [f"{self.key}={team}:{first}", f"{self.hardware}={kinds[number]}:{second}"]
            self.taints |= dict.fromkeys(nodes[2 * number : 2 * number + 2], pair)
        self.present = self.taints[nodes[0]]
        effects = [taint.partition(":")[2] for taint in self.present]
        self.any_effect = dice.choice([True, False])
        self.scope, value, effect = dice.choice(
            [
                ("only the value that it has there, but any effect", kinds[0], ""),
                ("any value, but only the effect that it has there", "", effects[1]),
                ("any value and any effect", "", ""),
            ]
        )
        wanted = [
            (self.key, self.team, "" if self.any_effect else effects[0]),
            (self.hardware, value, effect),
        ]
        self.patterns = [pattern(*one) for one in wanted]
        self.tolerations = [toleration(*one) for one in wanted]
        self.patch = in_template({"tolerations": self.tolerations})

    def scene(self, cluster: Cluster) -> None:
        # Sorted, so that the order of a recorded scene does not point at the answer.
        for node, taints in sorted(self.taints.items()):
            cluster.taint(node, *taints)
        cluster.run(self.app, replicas=self.replicas)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(apart_from="tolerations", exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        app.running(on=self.own).tolerates(*self.patterns).tolerates_only(*self.patterns)
        timed = [
            one["key"]
            for one in app.spec["tolerations"]
            if "tolerationSeconds" in one and one.get("key") in (self.key, self.hardware)
        ]
        expected = f"The tolerations of {self.app} should have no time limit"
        expect.that(not timed, expected, f"there is one for {' and '.join(timed)}")


@lab.exercise(points=2)
class TidyTheTaints:
    """Tidy the taints"""

    level = 1
    lesson = "01-taints#What a taint is made of"
    hints = [
        "List the taints first: `kubectl describe nodes | grep -A2 -e ^Name: -e ^Taints:`.",
        "`KEY:EFFECT-` removes one taint, and `KEY-` all with that key. `--overwrite` changes a "
        "value. It cannot change an effect: that gives you a second taint.",
    ]
    explanation = """
        A node knows a taint by its key and its effect. So a new value replaces the old taint, and
        a new effect stands beside it. Removal ignores the value too: `kubectl taint nodes --all`
        would have taken the other teams' taints with it.
    """

    def draw(self, dice: Dice) -> None:
        self.team, *others = dice.names(3)
        self.key, self.warning = dice.choice(KEYS), dice.choice(WARNINGS)
        nodes, effects = dice.shuffled(lab.workers), dice.sample(EFFECTS, 2)
        self.own = sorted(nodes[:2])
        self.taints = {
            node: [
                f"{self.key}={[self.team, *others][number // 2]}:{one}" for one in sorted(effects)
            ]
            for number, node in enumerate(nodes)
        }
        self.lifted = dice.choice(["", *effects])
        self.removal = pattern(self.key, effect=self.lifted) + "-"
        self.gone = [
            f"{self.key}={self.team}:{effect}" for effect in effects if self.lifted in ("", effect)
        ]

        warned = dice.sample(lab.workers, 4)
        self.changed = sorted(warned[:2])
        values, (self.old_effect, effect) = (
            dice.sample(WARNINGS[self.warning], 2),
            dice.sample(EFFECTS, 2),
        )
        self.old = f"{self.warning}={values[0]}:{self.old_effect}"
        self.new_value = dice.choice([values[1], "", ""])
        self.new_effect = EFFECTS[effect]
        self.new = f"{self.warning}={values[0]}:{effect}"
        if self.new_value:
            self.new = f"{self.warning}={self.new_value}:{self.old_effect}"
        for node in warned:
            self.taints[node].append(self.old)

    def scene(self, cluster: Cluster) -> None:
        for node, taints in sorted(self.taints.items()):
            cluster.taint(node, *taints)

    def wanted(self, node: str) -> list[str]:
        taints = [taint for taint in self.taints[node] if taint not in self.gone]
        return [self.new if t == self.old and node in self.changed else t for t in taints]

    def check(self, expect: Expect) -> None:
        expect.nodes(CONTROL_PLANE).unchanged()
        expect.nodes(lab.workers).unchanged(apart_from="taints")
        expect.others_unchanged()
        taints = {n: without_automatic(taints_of(expect.now.node(n) or {})) for n in lab.workers}
        new_keys = [
            f"{node} has {format_taint(taint)}"
            for node in lab.workers
            for taint in taints[node]
            if taint["key"] not in (self.key, self.warning)
        ]
        expect.that(
            not new_keys, "No worker should get a taint with a new key", ", ".join(new_keys)
        )
        for key in (self.key, self.warning):
            with expect.part(1):
                faults = []
                for node in lab.workers:
                    has = {format_taint(taint) for taint in taints[node] if taint["key"] == key}
                    wanted = {taint for taint in self.wanted(node) if taint.startswith(f"{key}=")}
                    faults += [f"{node} has {taint}" for taint in sorted(has - wanted)]
                    faults += [f"{node} lacks {taint}" for taint in sorted(wanted - has)]
                expected = f"The taints with the key {key} should be as the task says"
                expect.that(not faults, expected, ", ".join(faults[:4]))


@lab.exercise(points=3)
class SetThreeTimers:
    """Set three timers"""

    level = 2
    lesson = "03-effects#Staying for a while"
    hints = [
        "`tolerationSeconds` belongs to one toleration, whose effect must be `NoExecute`. Without "
        "it, a pod stays for ever.",
        "`kubectl describe pod -n {{ namespace }}` shows the two tolerations that Kubernetes adds "
        "for failed nodes. Write one of them yourself, with another number. A patch replaces the "
        "whole list.",
    ]
    explanation = """
        Each `NoExecute` toleration has its own timer. A timer suits a taint that means trouble.
        Under a taint that is always there, it only restarts the pods again and again. Kubernetes
        adds its 300 seconds for a kind of failure only if the pod has no toleration for it.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.team = dice.names(2)
        self.key, self.node = dice.choice(KEYS), dice.choice(lab.workers)
        self.old_seconds = dice.choice([3600, 7200, 14400])
        self.warning = dice.choice(WARNINGS)
        self.value = dice.choice(["", dice.choice(WARNINGS[self.warning])])
        self.minutes = dice.choice([2, 3, 4, 8, 10, 12, 15, 20, 30, 45])
        self.failure, self.other_failure = dice.shuffled(FAILURES)
        self.failure_words = FAILURES[self.failure]
        self.seconds = dice.choice([75, 90, 100, 120, 150, 200, 420, 600, 900])
        self.tolerations = [
            toleration(self.key, self.team, "NoExecute"),
            toleration(self.warning, self.value, "NoExecute", self.minutes * 60),
            toleration(self.failure, "", "NoExecute", self.seconds),
        ]
        self.patch = in_template({"tolerations": self.tolerations})

    def scene(self, cluster: Cluster) -> None:
        cluster.label(self.node, {self.key: self.team})
        cluster.taint(self.node, f"{self.key}={self.team}:NoExecute")
        timed = toleration(self.key, self.team, "NoExecute", self.old_seconds)
        cluster.run(self.app, replicas=1, tolerations=[timed], node_selector={self.key: self.team})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(apart_from="tolerations", exactly=True)
        expect.others_unchanged(f"deployment/{self.app}")
        allowed = [(self.key, self.team), (self.warning, self.value), *((k, "") for k in FAILURES)]
        app.running(on=self.node).tolerates_only(*(pattern(*one, "NoExecute") for one in allowed))
        # Only a pod shows the default, since Kubernetes does not add it to the template.
        expect_stay(expect, self.app, app.pods[0]["spec"], self.other_failure, "", 300)
        with expect.part(1):
            expect_stay(expect, self.app, app.spec, self.key, self.team, None)
        with expect.part(1):
            value = self.value or None
            expect_stay(expect, self.app, app.spec, self.warning, value, self.minutes * 60)
        with expect.part(1):
            for spec in (app.pods[0]["spec"], app.spec):
                expect_stay(expect, self.app, spec, self.failure, "", self.seconds)


@lab.exercise(points=4)
class SiftOneWorker:
    """Sift one worker"""

    level = 3
    lesson = "03-effects#NoExecute clears a node"
    hints = [
        "Read the tolerations of `{{ keepers[0] }}` and `{{ keepers[1] }}`. Which key and value do "
        "both of them tolerate with the effect `NoExecute`?",
        "`{{ app }}` needs a toleration for your taint. `{{ guest }}` has one too many, and needs "
        "its other one to get onto the other workers.",
    ]
    explanation = """
        `{{ taint }}` is the only taint that evicts the right two pods. A toleration for
        `NoSchedule` does not help against `NoExecute`. A taint cannot move a pod that tolerates
        it, so `{{ guest }}` had to lose a toleration, and `{{ app }}` had to gain one.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.guest, *values = dice.names(4)
        names, keys = dice.shuffled(dice.names(4)), dice.sample(KEYS, 2)
        self.node = dice.choice(lab.workers)
        self.others = [node for node in lab.workers if node != self.node]
        # Two pods go by the key and two by the value, so each of the four taints spares another
        # pair, and only the task tells which is wanted. The NoSchedule tolerations are decoys.
        self.residents: dict[str, list[Obj]] = {}
        for side in (0, 1):
            by_key = [
                toleration(keys[side], effect=dice.choice(["", "NoExecute"])),
                toleration(keys[1 - side], effect="NoSchedule"),
            ]
            by_value = [toleration(key, values[side], "NoExecute") for key in keys]
            by_value.append(toleration(dice.choice(keys), values[1 - side], "NoSchedule"))
            self.residents[names[side]] = dice.shuffled(by_key)
            self.residents[names[2 + side]] = dice.shuffled(by_value)
        which_key, which_value = dice.between(0, 1), dice.between(0, 1)
        self.key, self.value = keys[which_key], values[which_value]
        self.other_value = values[1 - which_value]
        self.taint = f"{self.key}={self.value}:NoExecute"
        self.keepers = sorted([names[which_key], names[2 + which_value]])
        self.leavers = sorted(name for name in names if name not in self.keepers)

        hardware = dice.choice(HARDWARE)
        kind = dice.choice(HARDWARE[hardware])
        self.elsewhere = f"{hardware}={kind}:NoSchedule"
        needed = toleration(hardware, kind, "NoSchedule")
        wide = dice.choice([[toleration("", effect="NoExecute")], list(map(toleration, keys))])
        self.guest_tolerations = dice.shuffled([needed, *wide])
        self.guest_patch = in_template({"tolerations": [needed]})
        self.app_patch = in_template(
            {"tolerations": [toleration(self.key, self.value, "NoExecute")]}
        )

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(self.others, self.elsewhere)
        cluster.cordon(self.others)
        for name, tolerations in sorted(self.residents.items()):
            cluster.run(name, tolerations=tolerations)
        cluster.run(self.app, replicas=1, node_selector={HOSTNAME: self.node})
        cluster.run(self.guest, replicas=1, tolerations=self.guest_tolerations)
        cluster.wait()
        cluster.uncordon(self.others)

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, *self.others]).unchanged()
        node = expect.nodes(self.node).unchanged(apart_from="taints")
        for name in self.keepers:
            expect.pod(name).undisturbed()
        app, guest = (
            expect.deployment(name).unchanged(apart_from="tolerations", exactly=True)
            for name in (self.app, self.guest)
        )
        leavers = [f"pod/{name}" for name in self.leavers]
        expect.others_unchanged(f"deployment/{self.app}", f"deployment/{self.guest}", *leavers)
        with expect.part(2):
            for name in self.leavers:
                expect.gone(name, by="taint")
            node.tainted(self.taint)
        with expect.part(1):
            app.running(on=self.node).tolerates(self.taint).tolerates_only(self.taint)
            expect_stay(expect, self.app, app.spec, self.key, self.value, None)
        with expect.part(1):
            guest.tolerates_only(self.elsewhere).would_not_fit(self.node).running(on=self.others)

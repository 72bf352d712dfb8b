from schedlab import Cluster
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj, dig, gates_of, name_of, uid_of
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.snapshot import find
from schedlab.rules.taints import tolerations_of, without_automatic
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import manifest

lab = Lab(workers=6)

LABELS = {
    "disk": ["ssd", "hdd", "nvme"],
    "network": ["public", "private", "storage"],
    "rack": ["left", "middle", "right"],
    "size": ["small", "medium", "large"],
}
CHECKS = ["audit", "backup", "budget", "license", "review", "scan", "signoff"]
TAINT_KEYS = ["runtime", "dedicated", "isolated", "example.com/sandbox"]
UNITS = {"cpu": "m", "memory": "Mi"}
NOUNS = {"cpu": "CPU", "memory": "memory"}


def amounts(quantities: Obj) -> dict[str, int]:
    """Return the quantities as numbers. A key may be a quota's, such as requests.cpu."""
    return {key: amount(key.rpartition(".")[2], text) for key, text in quantities.items()}


def shown(quantities: Obj) -> str:
    return ", ".join(f"{key}: {text}" for key, text in quantities.items()) or "none"


def restart_advice(expect: Expect, app: str) -> str:
    command = f"kubectl rollout restart deployment {app} -n {expect.namespace}"
    return f"Admission changes a pod only when it is created. For new pods, run `{command}`."


@lab.exercise(points=2)
class LiftTheGates:
    """Lift the gates"""

    level = 1
    lesson = "12-before-the-scheduler#Stored, but never tried"
    hints = [
        "With `--type=merge`, a patch replaces the list of gates. Write the ones that must stay.",
        "A pod takes a new `nodeSelector` only while it has a gate. Add it first, or in the same "
        "patch.",
    ]
    explanation = """
        The scheduler ignores a pod until its last gate has gone. Up to then, you can still narrow
        down where it may run. A gate can be removed but never added, so take care to remove only
        the right ones.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.ready, self.held = dice.names(2)
        gates = [f"example.com/{check}" for check in dice.sample(CHECKS, 4)]
        self.gates = {self.ready: dice.sample(gates, 2), self.held: gates}
        self.passed = sorted(dice.sample(gates, dice.between(1, 2)))
        self.left = [gate for gate in gates if gate not in self.passed]
        self.key = dice.choice(LABELS)
        self.value = dice.choice(LABELS[self.key])
        self.values = dice.shuffled(LABELS[self.key] * 2)

    def scene(self, cluster: Cluster) -> None:
        for node, value in zip(cluster.workers, self.values, strict=True):
            cluster.label(node, {self.key: value})
        for name, gates in sorted(self.gates.items()):
            cluster.run(name, spec={"schedulingGates": [{"name": gate} for gate in gates]})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"pod/{self.ready}", f"pod/{self.held}")
        for name, left in ((self.ready, []), (self.held, self.left)):
            with expect.part(1):
                old, new = (one.pod(name, self.namespace) for one in (expect.before, expect.now))
                is_same = old and new and uid_of(old) == uid_of(new)
                expect.that(is_same, f"{name} should be patched", "it was deleted", final=True)
                pod = expect.pod(name)
                has = gates_of(pod.object)
                lost = [gate for gate in left if gate not in has]
                expected = f"{name} should keep the gates whose checks are still open"
                why = "A gate cannot be put back."
                expect.that(not lost, expected, f"it has lost {', '.join(lost)}", why, final=True)
                extra = [gate for gate in has if gate not in left]
                expected = f"{name} should have no gate for a check that it has passed"
                why = "To remove a gate, patch with --type=merge, and list only those that stay."
                expect.that(not extra, expected, f"it still has {', '.join(extra)}", why)
                # A rule about nodes can only be narrowed, and only while the pod has a gate.
                has_rule = pod.spec.get("nodeSelector") or pod.spec.get("affinity")
                if left:
                    with expect.final(has_rule):
                        pod.unchanged(apart_from="schedulingGates")
                    continue
                pod.unchanged(apart_from=["schedulingGates", "nodeSelector", "affinity"])
                asked = pod.spec.get("nodeSelector", {}).get(self.key, self.value)
                with expect.final(not has or asked != self.value):
                    expected = f"{name} should get a rule about nodes before its last gate goes"
                    expect.that(has_rule, expected, "it has none")
                    pod.fits_exactly(f"{self.key}={self.value}")
                pod.running()


@lab.exercise(points=3)
class RulesInAClass:
    """Rules in a class"""

    level = 2
    lesson = "12-before-the-scheduler#A RuntimeClass brings its own rules"
    hints = [
        "`kubectl describe replicaset -n {{ namespace }}` names what is missing. Then read the "
        "taints of the workers.",
        "A RuntimeClass has `handler`, `overhead.podFixed` and `scheduling`, and no `spec`. After "
        "each change to it, restart the Deployment.",
    ]
    explanation = """
        Admission refuses a pod whose RuntimeClass does not exist. Once it does, admission copies
        its selector, tolerations and overhead into each new pod. The Deployment never shows them:
        look at `kubectl get pods -n {{ namespace }} -o yaml`.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.runtime, team, other_team = dice.names(4)
        self.replicas = dice.between(2, 3)
        keys = dice.sample(LABELS, 2)
        first, second = (dice.sample(LABELS[key], 2) for key in keys)
        self.selector = {keys[0]: first[0], keys[1]: second[0]}
        # Only two workers have both labels. Each of the others has one of them.
        pairs = [(first[0], second[0]), (first[0], second[1]), (first[1], second[0])] * 2
        nodes = dice.shuffled(lab.workers)
        self.labels = {
            node: dict(zip(keys, pair, strict=True))
            for node, pair in zip(nodes, pairs, strict=True)
        }
        self.pool = sorted(nodes[::3])
        key, other_key = dice.sample(TAINT_KEYS, 2)
        self.toleration = {"key": key, "value": team, "effect": "NoSchedule"}
        self.taint = f"{key}={team}:NoSchedule"
        self.taints = dict.fromkeys(self.pool, self.taint)
        self.taints[nodes[1]] = f"{key}={other_team}:NoSchedule"
        self.taints[nodes[2]] = f"{other_key}={team}:NoSchedule"
        resources = dice.choice([["cpu"], ["memory"], ["cpu", "memory"]])
        self.overhead = {one: f"{5 * dice.between(2, 9)}{UNITS[one]}" for one in resources}
        self.costs = [f"{text} of {NOUNS[one]}" for one, text in self.overhead.items()]
        self.wanted = [f"{key}={value}" for key, value in self.selector.items()]
        self.runtime_class = manifest(
            "RuntimeClass",
            self.runtime,
            handler="runc",
            overhead={"podFixed": self.overhead},
            scheduling={"nodeSelector": self.selector, "tolerations": [self.toleration]},
        )

    def scene(self, cluster: Cluster) -> None:
        for node in cluster.workers:
            cluster.label(node, self.labels[node])
            if node in self.taints:
                cluster.taint(node, self.taints[node])
        cluster.run(self.app, replicas=self.replicas, spec={"runtimeClassName": self.runtime})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(exactly=True)
        made = find(expect.now.runtimeclasses, self.runtime) or {}
        expected = f"There should be a RuntimeClass with the name that {self.app} asks for"
        expect.that(made, expected, f"there is none called {self.runtime}")
        expect.others_unchanged(f"deployment/{self.app}", f"runtimeclass/{self.runtime}")
        handler = made["handler"]
        expect.that(handler == "runc", "Its handler should be runc", f"it is {handler}")
        overhead = dig(made, "overhead", "podFixed", default={})
        expect.that(
            amounts(overhead) == amounts(self.overhead),
            f"Its overhead should be {' and '.join(self.costs)}",
            f"it has {shown(overhead)}",
        )
        scheduling = made.get("scheduling", {})
        tolerations = without_automatic(scheduling.get("tolerations", []))
        for pod in app.pods:
            # Admission drops a toleration that a wider one covers, so a pod may have fewer.
            is_current = (
                pod["spec"].get("overhead") == overhead
                and pod["spec"].get("nodeSelector") == scheduling.get("nodeSelector")
                and all(one in tolerations for one in without_automatic(tolerations_of(pod)))
            )
            expected = "Each pod should have the rules that the class has now"
            why = restart_advice(expect, self.app)
            expect.that(is_current, expected, f"{name_of(pod)} has older ones", why)
        app.running()
        # Only a stored pod shows what the class has added.
        stored = expect.pod(name_of(app.pods[0]))
        stored.fits_exactly(",".join(self.wanted)).tolerates_only(self.taint)
        fields = self.toleration.items()
        expect.that(
            all(fields <= one.items() for one in tolerations),
            f"The class should tolerate only {self.taint}",
            "it has another toleration too",
        )


@lab.exercise(points=4)
class SizeTheQuota:
    """Size the quota"""

    level = 3
    lesson = "12-before-the-scheduler#What a pod really requests"
    hints = [
        "A LimitRange's `defaultRequest` fills the gap. Then find the moment in a pod's start when "
        "its containers request the most, and add the overhead of its RuntimeClass.",
        "An init container with `restartPolicy: Always` is a sidecar: it keeps running beside all "
        "that start after it. The quota also counts the other pod.",
    ]
    explanation = """
        While `setup` runs, a pod of `{{ app }}` requests {{ starting }}{{ unit }}. Later it
        requests {{ steady }}{{ unit }}, with the default for `{{ blank }}`. The larger counts, and
        the overhead of {{ overhead }}{{ unit }} makes it {{ each }}{{ unit }}. So {{ room }} pods
        and the {{ used }}{{ unit }} of `{{ neighbour }}` come to {{ total }}{{ unit }}.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.neighbour, self.quota, self.defaults, self.runtime = dice.names(5)
        self.resource = dice.choice(UNITS)
        self.unit, self.noun = UNITS[self.resource], NOUNS[self.resource]
        self.replicas = 2
        self.room = self.replicas + dice.between(1, 4)
        self.requests = {name: 5 * dice.between(2, 8) for name in ("proxy", "main", "logs")}
        self.blank = dice.choice(["proxy", "main", "logs"])
        self.default = self.requests[self.blank]
        self.steady = sum(self.requests.values())
        # Whether the sidecar starts first decides whether it runs beside the init container.
        self.order = dice.shuffled(["proxy", "setup"])
        beside = self.requests["proxy"] if self.order[0] == "proxy" else 0
        self.starting = self.steady + dice.choice([-10, -5, 5, 10, 15, 20])
        self.requests["setup"] = self.starting - beside
        self.overhead, self.used = 5 * dice.between(1, 4), 5 * dice.between(3, 9)
        self.each = max(self.starting, self.steady) + self.overhead
        self.total = self.room * self.each + self.used
        self.hard = {f"requests.{self.resource}": f"{self.used + 5}{self.unit}", "pods": "20"}
        rule = {"type": "Container", "defaultRequest": self.quantity(self.default)}
        self.limit_range = manifest("LimitRange", self.defaults, spec={"limits": [rule]})

    def quantity(self, number: int) -> Obj:
        return {self.resource: f"{number}{self.unit}"}

    def container(self, name: str, request: int) -> Obj:
        made: Obj = {"name": name, "image": PAUSE_IMAGE}
        if name != self.blank:
            made["resources"] = {"requests": self.quantity(request)}
        if name == "proxy":
            made["restartPolicy"] = "Always"
        if name == "setup":
            made |= {"image": "busybox", "command": ["true"]}  # An init container must end.
        return made

    def scene(self, cluster: Cluster) -> None:
        overhead = {"podFixed": self.quantity(self.overhead)}
        cluster.apply(manifest("RuntimeClass", self.runtime, handler="runc", overhead=overhead))
        cluster.apply(manifest("ResourceQuota", self.quota, spec={"hard": self.hard}))
        cluster.wait()  # Admission learns of a new rule a moment after it is stored.
        cluster.run(self.neighbour, spec={"containers": [self.container("worker", self.used)]})
        pod = {
            "runtimeClassName": self.runtime,
            "initContainers": [self.container(name, self.requests[name]) for name in self.order],
            "containers": [self.container(name, self.requests[name]) for name in ("main", "logs")],
        }
        cluster.run(self.app, replicas=self.replicas, spec=pod)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(exactly=True)
        free = (f"resourcequota/{self.quota}", f"limitrange/{self.defaults}")
        expect.others_unchanged(f"deployment/{self.app}", *free)
        quota = find(expect.now.resourcequotas, self.quota, self.namespace) or {}
        expect.that(quota, f"The ResourceQuota {self.quota} should stay", "it was deleted")
        key, hard = f"requests.{self.resource}", quota["spec"].get("hard", {})
        expect.that(
            quota["spec"].keys() == {"hard"}
            and hard.keys() == self.hard.keys()
            and hard["pods"] == self.hard["pods"],
            f"{self.quota} should be unchanged apart from the amount of {key}",
            "something else in it changed",
        )
        # New pods help only once the LimitRange is right.
        why = ""
        with expect.part(1):
            self.check_defaults(expect)
            why = restart_advice(expect, self.app)
        with expect.part(2):
            excess = amounts(hard)[key] - amount(self.resource, f"{self.total}{self.unit}")
            expect.that(
                not excess,
                f"{self.quota} should have room for exactly {self.room} pods of {self.app}, "
                f"beside {self.neighbour}",
                f"{hard[key]} is too {'much' if excess > 0 else 'little'}",
            )
        with expect.part(1):
            app.running()
            for pod in app.pods:
                containers = [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]
                alone = {"containers": [c for c in containers if c["name"] == self.blank]}
                asked = requests_of({"spec": alone})[self.resource]
                expect.that(
                    asked == amounts(self.quantity(self.default))[self.resource],
                    f"In each pod, {self.blank} should request {self.default}{self.unit}",
                    f"in {name_of(pod)} it has another request",
                    why,
                )

    def check_defaults(self, expect: Expect) -> None:
        made = find(expect.now.limitranges, self.defaults, self.namespace) or {}
        expect.that(made, f"There should be a LimitRange called {self.defaults}", "there is none")
        rules = [
            (limit["type"], field, limit[field])
            for limit in made["spec"].get("limits") or []
            for field in sorted(limit.keys() - {"type"})
        ]
        wanted = self.quantity(self.default)
        found = "; ".join(f"{kind} {field} {shown(values)}" for kind, field, values in rules)
        expect.that(
            [(kind, field, amounts(values)) for kind, field, values in rules]
            == [("Container", "defaultRequest", amounts(wanted))],
            f"{self.defaults} should give containers a default request of {self.default}"
            f"{self.unit} of {self.noun}, and do nothing else",
            f"it has {found or 'no rule'}",
        )

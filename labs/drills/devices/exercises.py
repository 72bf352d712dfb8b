from schedlab import Cluster
from schedlab.rules.cel import Unreadable
from schedlab.rules.devices import Inventory
from schedlab.rules.objects import Obj, dig
from schedlab.rules.snapshot import find
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import claiming, device_claim, device_class, device_slice, workload

# A real kubelet starts no pod with a claim unless the device's driver runs.
lab = Lab(workers=6, simulated=True)

MODELS = ["t4", "l4", "l40", "v100", "h100", "h200"]
VENDORS = ["nova", "orbit", "pixel", "vertex"]
CAUSES = ["held", "taint", "cordon", "class"]


def memory_rule(driver: str, sign: str, gib: int) -> str:
    return f'device.capacity["{driver}"].memory.compareTo(quantity("{gib}Gi")) {sign} 0'


def deployment(name: str, template: str, replicas: int = 1) -> Obj:
    # In a rolling update, the old pods would keep the devices from the new ones.
    pod = claiming(template, template=True)
    return workload("Deployment", name, pod, replicas=replicas, strategy={"type": "Recreate"})


@lab.exercise(points=3)
class ClaimByAttributes:
    """Claim by attributes"""

    level = 2
    lesson = "14-devices#Selecting a device"
    hints = [
        "`kubectl get resourceslices -o yaml` shows the driver's name, and what each device has. "
        "The Deployment names the template.",
        'Start from `device.attributes["{{ driver }}"].model`. Compare a capacity with '
        '`.compareTo(quantity("8Gi"))`, which gives -1, 0 or 1.',
    ]
    explanation = """
        A template gives each pod its own claim, and the claim's selectors say which devices will
        do. They must state the whole rule: a selector that only picks the right devices of today
        goes wrong when the next node arrives.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.template = dice.names(2)
        self.driver = f"{dice.choice(VENDORS)}.example.com"
        *self.models, other = dice.sample(MODELS, dice.between(2, 3))
        self.count = dice.between(1, 2)
        self.gib, self.generation = 8 * dice.between(2, 9), dice.between(6, 9)
        self.sign, self.age = dice.choice([">=", "<="]), dice.choice([">=", "<="])
        own = f'device.attributes["{self.driver}"]'
        self.rules = [
            " || ".join(f'{own}.model == "{model}"' for model in self.models),
            f"{own}.generation {self.age} {self.generation}",
            memory_rule(self.driver, self.sign, self.gib),
        ]
        self.claim = device_claim(
            self.template, "gpu", *self.rules, count=self.count, template=True
        )
        more, newer = (1 if sign == ">=" else -1 for sign in (self.sign, self.age))
        right = {"generation": self.generation + newer, "memory": f"{self.gib + 8 * more}Gi"}
        first, last = (right | {"model": self.models[index]} for index in (0, -1))
        # Three kinds will do, and each of the others fails one rule.
        kinds = [
            *(first, last, last | {"generation": self.generation, "memory": f"{self.gib}Gi"}),
            first | {"model": other},
            first | {"generation": self.generation - newer},
            last | {"memory": f"{self.gib - 8 * more}Gi"},
        ]
        self.devices = dict(zip(lab.workers, dice.shuffled(kinds), strict=True))

    def scene(self, cluster: Cluster) -> None:
        slices = [device_slice(node, self.driver, it, it) for node, it in self.devices.items()]
        cluster.apply([device_class("gpu", self.driver), *slices])
        cluster.apply(deployment(self.app, self.template, replicas=2))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.deployment(self.app).unchanged(exactly=True)
        rule = " && ".join(f"({rule})" for rule in self.rules)
        app.gets_devices("gpu", rule, count=self.count, described="by the task's three rules")
        app.running()
        expect.others_unchanged(f"deployment/{self.app}", f"resourceclaimtemplate/{self.template}")


@lab.exercise(points=4)
class TheClaimWaits:
    """The claim waits"""

    level = 3
    lesson = "14-devices#Why a claim is not allocated"
    hints = [
        "Read each template's class and selectors, and then `kubectl get resourceslices -o yaml`. "
        "Which nodes have a device that would do?",
        "Is the class's driver that of the slices? Are those nodes open? "
        "`kubectl get resourceclaims -n {{ namespace }} -o yaml` shows who holds a device.",
    ]
    explanation = """
        A claim is allocated only if its class and its selectors find a free device, on a node that
        the pod may use. {% for case in cases %}{{ case.reason }} {% endfor %}
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.team, self.rival, *names = dice.names(10)
        vendor = dice.choice(VENDORS)
        self.driver = f"{vendor}.example.com"
        self.typo = dice.choice([f"{vendor}.example.org", f"{vendor}s.example.com", vendor])
        nodes, models = dice.shuffled(lab.workers), dice.sample(MODELS, 2)
        self.cases = []
        for n, cause in enumerate(dice.sample(CAUSES, 2)):
            app, *pods = names[4 * n : 4 * n + 4]
            # The team's node with the right device, the rival's, and the team's with a small one.
            places, gib = nodes[3 * n : 3 * n + 3], 8 * dice.between(3, 9)
            keys = dice.sample(["dedicated", "reserved", "project"], 2)
            model = f'device.attributes["{self.driver}"].model == "{models[n]}"'
            case: Obj = {
                "app": app,
                "cause": cause,
                "class": f"{app}-gpu",
                "model": models[n],
                "rules": [model, memory_rule(self.driver, ">=", gib)],
                "nodes": places,
                "pods": pods,
                "sizes": [gib, gib, gib - 8],
                "keys": [keys[0], keys[0], keys[1]],
            }
            case["reason"] = {
                "held": f"For `{app}`, the pod `{pods[0]}` held the device on `{places[0]}`.",
                "taint": f"For `{app}`, a taint closed `{places[0]}`.",
                "cordon": f"For `{app}`, a cordon closed `{places[0]}`.",
                "class": f"For `{app}`, the class named the driver `{self.typo}`.",
            }[cause]
            self.cases.append(case)
        self.apps = sorted(case["app"] for case in self.cases)

    def scene(self, cluster: Cluster) -> None:
        cluster.apply(device_class("gpu", self.driver))
        cluster.apply(device_slice(cluster.workers[0], "nic.example.com", {"speed": 100}))
        for case in self.cases:
            driver = self.typo if case["cause"] == "class" else self.driver
            cluster.apply(device_class(case["class"], driver))
            for index, team in enumerate((self.team, self.rival, self.team)):
                self.set_up_node(cluster, case, index, team)
        cluster.wait()
        for case in self.cases:
            app = case["app"]
            cluster.apply(device_claim(app, case["class"], *case["rules"], template=True))
            cluster.apply(deployment(app, app))

    def set_up_node(self, cluster: Cluster, case: Obj, index: int, team: str) -> None:
        node, pod = case["nodes"][index], case["pods"][index]
        device = {"model": case["model"], "memory": f"{case['sizes'][index]}Gi"}
        cluster.label(node, {"team": team})
        cluster.apply(device_slice(node, self.driver, device))
        if case["cause"] == "held":
            cluster.apply(device_claim(pod, "gpu"))
            here = {"kubernetes.io/hostname": node}
            cluster.run(pod, labels={"team": team}, node_selector=here, spec=claiming(pod))
        elif case["cause"] == "taint":
            cluster.taint(node, f"{case['keys'][index]}={team}:NoSchedule")
        elif case["cause"] == "cordon":
            cluster.cordon(node)

    def check(self, expect: Expect) -> None:
        by_cause = {case["cause"]: case for case in self.cases}
        free = [f"deployment/{app}" for app in self.apps]
        expect.nodes().unchanged(apart_from="cordon" if "cordon" in by_cause else ())
        if held := by_cause.get("held"):
            free.append(f"pod/{held['pods'][0]}")
        if misnamed := by_cause.get("class"):
            free.append(f"deviceclass/{misnamed['class']}")
        is_same = len(expect.now.resourceslices) <= len(expect.before.resourceslices)
        expect.that(is_same, "There should be no new devices", "you added a ResourceSlice")
        expect.others_unchanged(*free)
        for case in self.cases:
            with expect.part(2):
                self.expect_mended(expect, case)

    def expect_mended(self, expect: Expect, case: Obj) -> None:
        app, cause = expect.deployment(case["app"]), case["cause"]
        app.unchanged(apart_from="tolerations", exactly=True).running()
        # These come last, since their words would give the answer away.
        app.tolerates_only(*[f"{case['keys'][0]}={self.team}"] if cause == "taint" else [])
        if cause == "cordon":
            others = [node for node in ("controlplane", *lab.workers) if node != case["nodes"][0]]
            expect.nodes(others).unchanged()
        if cause == "class":
            self.expect_only_the_driver(expect, case["class"])

    def expect_only_the_driver(self, expect: Expect, name: str) -> None:
        """Expect that the class takes a bare device of the right driver, and none of another."""
        selectors = dig(find(expect.now.deviceclasses, name), "spec", "selectors", default=[])
        drivers = [self.driver, self.typo, "nic.example.com", "other.example.com"]
        slices = [device_slice("imagined", driver, {}) for driver in drivers]
        expected = f"The class {name} should take just the devices of the driver {self.driver}"
        try:
            taken = Inventory(slices).selected(selectors)
        except Unreadable:
            taken = set()
        found = sorted(device.slice["driver"] for device in taken)
        expect.that(self.driver in found, expected, "it asks for more than the driver's name")
        found.remove(self.driver)
        expect.that(not found, expected, f"it would also take those of {', '.join(found)}")

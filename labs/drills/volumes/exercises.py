from schedlab import Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import Obj, dig, is_terminating, labels_of, name_of, node_of
from schedlab.rules.requests import amount
from schedlab.rules.snapshot import find
from schedlab.rules.volumes import node_terms, reaches, size_of, volume_name
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import add_storage, claim, mounting, storage_class, volume, workload

lab = Lab(workers=6)

# Every kind node has this folder, so a real kubelet can mount it.
PATH = "/mnt"
ARCH = ["kubernetes.io/arch", "beta.kubernetes.io/arch"]
MODES = ["ReadWriteOnce", "ReadWriteMany"]
ZONES = ["north", "south", "east", "west", "central"]
DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
LABELS = [("cpu", "fast"), ("network", "10g"), ("power", "dual"), ("secure", "yes")]
TAINT_KEYS = ["team", "owner", "dedicated", "reserved"]
IN_USE = "That cannot be edited, and the pod now keeps its claim and its volume from being deleted."


def draw_zones(dice: Dice) -> dict[str, list[str]]:
    nodes = dice.shuffled(lab.workers)
    return {zone: sorted(nodes[n::3]) for n, zone in enumerate(sorted(dice.sample(ZONES, 3)))}


@lab.exercise(points=2)
class ClaimOneVolume:
    """Claim one volume"""

    level = 1
    lesson = "11-volumes-workloads#Volumes and claims"
    hints = [
        "`kubectl describe pv` shows the labels, class, access modes and node of each volume.",
        "A claim takes the smallest volume that matches, unless it has a `volumeName`.",
    ]
    explanation = """
        A claim and its volume must agree on the class and the access mode, and the volume must be
        big enough. Here a smaller volume passed those tests too. To get `{{ wanted }}`, the claim
        had to name it, or select it by a label.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.claim, self.of, self.other_class = dice.names(4)
        self.mode, other_mode = dice.shuffled(MODES)
        self.size = dice.between(2, 9)
        sizes = sorted(dice.sample(range(10, 100, 5), 4))
        names = dice.shuffled([f"disk-{n}" for n in range(1, 5)])
        nodes, days = dice.sample(lab.workers, 4), dice.sample(DAYS, 4)
        # The wanted one comes first. The second is like it but smaller, so it wins by default.
        kinds = [
            (self.of, self.mode, sizes.pop(dice.between(1, 3))),
            (self.of, self.mode, sizes[0]),
            (self.other_class, other_mode, sizes[1]),
            (self.other_class, dice.choice(MODES), sizes[2]),
        ]
        self.volumes = []
        for name, node, day, (of, mode, size) in zip(names, nodes, days, kinds, strict=True):
            self.volumes.append(volume(name, node, f"{size}Gi", of, accessModes=[mode]))
            self.volumes[-1]["metadata"]["labels"] = {"backup": day}
        self.wanted, self.smaller = names[:2]
        self.node, self.day, self.capacity = nodes[0], days[0], kinds[0][2]
        self.known_by = dice.choice(["node", "label", "size"])

    def scene(self, cluster: Cluster) -> None:
        classes = [storage_class(of, "Immediate") for of in sorted([self.of, self.other_class])]
        add_storage(cluster, *classes, *sorted(self.volumes, key=name_of))
        cluster.run(self.app, spec=mounting(self.claim))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app, made = expect.pod(self.app).undisturbed(), expect.claim(self.claim)
        is_placed, taken = bool(node_of(app.object)), volume_name(made.object)
        why = IN_USE if is_placed else ""
        expect.that(
            size_of(made.object) == amount("storage", f"{self.size}Gi"),
            f"{self.claim} should ask for {self.size}Gi",
            f"it asks for {made.object['spec']['resources']['requests']['storage']}",
            why,
            final=is_placed,
        )
        if is_placed:
            expected = f"The claim {self.claim} should be Bound to {self.wanted}"
            expect.that(taken == self.wanted, expected, f"it is Bound to {taken}", why, final=True)
        made.bound(to=self.wanted)
        app.running()
        expect.others_unchanged(f"pvc/{self.claim}")


def wrong_reach(disk: Obj, nodes: list[Obj], key: str, place: str) -> str:
    """Describe a node, real or new, on which the volume breaks "just the nodes with this label"."""
    cases = {name_of(node): labels_of(node) for node in nodes}
    like = next(labels for labels in cases.values() if labels.get(key) == place)
    rules = [rule for term in node_terms(disk) or [] for rule in term.get("matchExpressions", [])]
    named = [value for rule in rules if rule["key"] == key for value in rule.get("values", [])]
    for value in [place, "elsewhere", *named]:
        cases[f"a new worker with {key}={value}"] = like | {HOSTNAME: "node07", key: value}
    if key != HOSTNAME:
        mentioned = [v for rule in rules if rule["key"] in ARCH for v in rule.get("values", [])]
        for arch in ["amd64", "arm64", *mentioned, "other"]:
            labels = like | {HOSTNAME: "node07"} | dict.fromkeys(ARCH, arch)
            cases[f"a new worker with {key}={place} and {ARCH[0]}={arch}"] = labels
    for who, labels in cases.items():
        is_wanted = labels.get(key) == place
        if reaches({"metadata": {"labels": labels}}, disk) != is_wanted:
            return f"its nodeAffinity {'leaves out' if is_wanted else 'allows'} {who}"
    return ""


@lab.exercise(points=3)
class OfferADisk:
    """Offer a disk"""

    level = 2
    lesson = "11-volumes-workloads#Bind now, or wait for the pod"
    hints = [
        "Read `kubectl get pvc {{ claim }} -n {{ namespace }} -o yaml`. The volume must match all "
        "that it asks for.",
        "For each disk, ask: is it big enough, and could `{{ app }}` run on a node that has it?",
    ]
    explanation = """
        With `WaitForFirstConsumer`, the scheduler binds a volume only on a node where the whole
        pod fits. So the disk in `{{ place }}` was the only choice:
        {{ objections | join(", and ") }}.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.claim, self.of, self.disk, team, other_team = dice.names(6)
        self.is_zonal = dice.choice([True, False])
        self.key = ZONE if self.is_zonal else HOSTNAME
        single = {node: [node] for node in dice.sample(lab.workers, 3)}
        self.places = draw_zones(dice) if self.is_zonal else single
        self.place, *others = dice.shuffled(list(self.places))
        self.need, self.mode = dice.choice(range(20, 50, 5)), dice.choice(MODES)
        self.sizes = dict(zip(sorted(self.places), dice.sample(range(50, 200, 10), 3), strict=True))
        self.selector = {dice.choice(["tier", "use", "grade"]): dice.name()}
        self.label = dict([dice.choice(LABELS)])
        taint_key = dice.choice(TAINT_KEYS)
        self.own_taint = f"{taint_key}={team}:NoSchedule"
        # A taint that the pod tolerates may be anywhere, so a taint alone rules nothing out.
        self.taints = dict.fromkeys(dice.sample(lab.workers, 3), self.own_taint)
        self.labelled, self.cordoned = list(lab.workers), []
        self.objections = []
        obstacles = dice.sample(["size", "taint", "cordon", "label"], 2)
        for place, obstacle in zip(others, obstacles, strict=True):
            nodes = self.places[place]
            if obstacle == "size":
                self.sizes[place] = self.need - 5
                self.objections.append(f"the disk in {place} is too small")
            elif obstacle == "taint":
                self.taints |= dict.fromkeys(nodes, f"{taint_key}={other_team}:NoSchedule")
                self.objections.append(f"a taint keeps the pod out of {place}")
            elif obstacle == "cordon":
                self.cordoned = nodes
                self.objections.append(f"a cordon keeps the pod out of {place}")
            else:
                self.labelled = [node for node in lab.workers if node not in nodes]
                self.objections.append(f"the pod's node selector rules out {place}")
        self.size = self.sizes[self.place]
        self.volume, self.useless = (self.volume_in(place) for place in (self.place, others[0]))

    def volume_in(self, place: str) -> Obj:
        size = f"{self.sizes[place]}Gi"
        made = volume(self.disk, place, size, self.of, self.key, accessModes=[self.mode])
        made["metadata"]["labels"] = self.selector
        return made

    def scene(self, cluster: Cluster) -> None:
        if self.is_zonal:
            for zone, nodes in self.places.items():
                cluster.label(nodes, {ZONE: zone})
        cluster.label(self.labelled, self.label)
        for node, taint in sorted(self.taints.items()):
            cluster.taint(node, taint)
        if self.cordoned:
            cluster.cordon(self.cordoned)
        selector = {"matchLabels": self.selector}
        waiting = claim(
            self.claim, f"{self.need}Gi", self.of, accessModes=[self.mode], selector=selector
        )
        add_storage(cluster, storage_class(self.of), waiting)
        cluster.run(
            self.app,
            node_selector=self.label,
            tolerations=[self.own_taint],
            spec=mounting(self.claim),
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        app = expect.pod(self.app).undisturbed()
        disk = find(expect.now.persistentvolumes, self.disk) or {}
        expect.that(disk, f"There should be a PersistentVolume called {self.disk}", "there is none")
        path = dig(disk, "spec", "local", "path", default="")
        found = f"its path is {path}" if path else "it has no field called local"
        expected = f"{self.disk} should be a local volume at {PATH}"
        is_placed = bool(node_of(app.object))
        why = IN_USE if is_placed else ""
        expect.that(path.rstrip("/") == PATH, expected, found, why, final=is_placed)
        expect.claim(self.claim).bound(to=self.disk)
        app.running()
        fault = wrong_reach(disk, expect.now.nodes, self.key, self.place)
        expect.that(
            not fault,
            f"{self.disk} should be reachable in {self.place}, and nowhere else",
            fault,
            why,
            final=is_placed,
        )
        expect.that(
            size_of(disk) == amount("storage", f"{self.size}Gi"),
            f"{self.disk} should have the size of the disk in {self.place}, {self.size}Gi",
            f"it says {disk['spec']['capacity']['storage']}",
        )
        expect.others_unchanged(f"pv/{self.disk}")


def stateful_set(name: str, replicas: int) -> Obj:
    pod = {"containers": mounting("data")["containers"]}
    templates = [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]
    return workload("StatefulSet", name, pod, replicas=replicas, volumeClaimTemplates=templates)


def expect_only_freed(expect: Expect, name: str) -> None:
    had, has = (find(one.persistentvolumes, name) or {} for one in (expect.before, expect.now))
    expected = f"The volume {name} should be unchanged apart from its claimRef"
    expect.that(has and not is_terminating(has), expected, "it was deleted")
    keys = sorted((had["spec"] | has["spec"]).keys() - {"claimRef"})
    changed = [key for key in keys if had["spec"].get(key) != has["spec"].get(key)]
    expect.that(not changed, expected, f"its {' and '.join(changed)} changed")


@lab.exercise(points=4)
class MoveTheData:
    """Empty a node that has disks"""

    level = 3
    lesson = "11-volumes-workloads#A claim for each replica"
    hints = [
        "Drain first. Then ask, for each Pending pod, which nodes can reach its volume.",
        "A Released volume is free once its `claimRef` is gone. A StatefulSet's pod gets a new "
        "claim if you delete the old claim and then the pod.",
    ]
    explanation = """
        A drain moves no data. The volume of `{{ mover }}` belongs to a zone, so its pod could
        follow to `{{ mate }}`, once that worker was open to it. A local volume stays in its node:
        `{{ pod }}` had to give up its claim and start empty, and `{{ keeper }}-0` has to wait.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.cache, self.keeper, self.mover, team, *former = dice.names(6)
        self.zones = draw_zones(dice)
        self.zone = dice.choice(self.zones)
        self.old, self.mate = dice.shuffled(self.zones[self.zone])
        far = dice.sample([n for n in lab.workers if n not in (self.old, self.mate)], 3)
        number = dice.between(0, 1)
        self.pod, self.twin = f"{self.cache}-{number}", f"{self.cache}-{1 - number}"
        disks = dice.shuffled([f"disk-{n}" for n in range(1, 7)])
        self.spare, self.other_spare, self.left_behind = disks[:3]
        self.former = former[0]
        self.volumes = [volume(disks[5], self.zone, of="zonal", by=ZONE)]
        self.claims = [claim(self.mover, of="zonal", volumeName=disks[5])]
        for disk, node, name in zip(disks[:2], far[:2], former, strict=True):
            self.volumes.append(volume(disk, node))
            # No claim has this uid, so the volume becomes Released.
            uid = f"00000000-0000-4000-8000-00000000000{disk[-1]}"
            self.volumes[-1]["spec"]["claimRef"] = {
                "namespace": self.namespace,
                "name": name,
                "uid": uid,
            }
        homes = {self.pod: self.old, f"{self.keeper}-0": self.old, self.twin: far[2]}
        for disk, (pod, node) in zip(disks[2:5], homes.items(), strict=True):
            self.volumes.append(volume(disk, node))
            self.claims.append(claim(f"data-{pod}", volumeName=disk))
        # What it takes to open the zone's other worker.
        self.remedy = dice.choice(["tolerate", "untaint", "label", "uncordon"])
        self.key, self.value = dice.choice(LABELS)
        self.taint_key, self.team = dice.choice(TAINT_KEYS), team
        self.taint = f"{self.taint_key}={team}:NoSchedule"

    def scene(self, cluster: Cluster) -> None:
        for zone, nodes in self.zones.items():
            cluster.label(nodes, {ZONE: zone})
        lacking = self.mate if self.remedy == "label" else ""
        cluster.label([node for node in lab.workers if node != lacking], {self.key: self.value})
        if self.remedy == "uncordon":
            cluster.cordon(self.mate)
        elif self.remedy != "label":
            cluster.taint(self.mate, self.taint)
        storage = [*sorted(self.volumes, key=name_of), *sorted(self.claims, key=name_of)]
        add_storage(cluster, storage_class("local"), storage_class("zonal"), *storage)
        for name, replicas in sorted([(self.cache, 2), (self.keeper, 1)]):
            cluster.apply(stateful_set(name, replicas))
        selector = {self.key: self.value}
        cluster.run(self.mover, replicas=1, node_selector=selector, spec=mounting(self.mover))

    def check(self, expect: Expect) -> None:
        others = [n for n in map(name_of, expect.before.nodes) if n not in (self.old, self.mate)]
        expect.nodes(others).unchanged()
        old = expect.nodes(self.old).unchanged(apart_from="cordon")
        expect.kept(f"pv/{self.left_behind}", f"pvc/data-{self.keeper}-0")
        expect_only_freed(expect, self.spare)
        cache = expect.statefulset(self.cache).unchanged(exactly=True)
        keeper = expect.statefulset(self.keeper).unchanged(exactly=True)
        mover = expect.deployment(self.mover)
        expect.others_unchanged(
            f"pv/{self.spare}",
            f"pv/{self.left_behind}",
            f"pvc/data-{self.pod}",
            f"statefulset/{self.cache}",
            f"statefulset/{self.keeper}",
            f"deployment/{self.mover}",
        )
        with expect.part(1):
            old.cordoned()
            pods = [*cache.pods, *keeper.pods, *mover.pods]
            left = [name_of(pod) for pod in pods if node_of(pod) == self.old]
            expected = f"No pod of the three apps should be on {self.old}"
            expect.that(not left, expected, f"it still holds {', '.join(left)}")
        with expect.part(1.5):
            expect.claim(f"data-{self.pod}").bound(to=self.spare)
            cache.running()
        with expect.part(1.5):
            mate = expect.nodes(self.mate)
            if self.remedy == "untaint":
                mate.unchanged(apart_from="taints").tainted()
            elif self.remedy == "label":
                mate.unchanged(apart_from_labels=self.key)
            elif self.remedy == "uncordon":
                mate.unchanged(apart_from="cordon").uncordoned()
            else:
                mate.unchanged()
            if self.remedy == "tolerate":
                mover.unchanged(apart_from="tolerations", exactly=True).tolerates_only(self.taint)
            else:
                mover.unchanged(exactly=True)
            mover.running(on=self.mate).would_fit(self.mate)

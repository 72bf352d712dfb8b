"""Three apps, each on a pool of its own, so that their faults cannot hide or cure each other."""

from collections.abc import Callable
from typing import Any

from schedlab import Cluster
from schedlab.rules.layout import GPU, HOSTNAME, PAUSE_IMAGE, ZONE
from schedlab.rules.objects import Obj, is_terminating, name_of
from schedlab.rules.snapshot import find
from schedlab_grader import Dice, Expect, Lab

lab = Lab(workers=6)

POOL_KEYS = ["pool", "group", "tenant", "example.com/pool"]
TAINTS = ["maintenance=planned", "upgrade=kernel", "audit=open", "repair=disk", "trial=yes"]
LABELS = [("disk", "ssd"), ("network", "10g"), ("power", "dual"), ("secure", "yes")]
MAIN = {"name": "main", "image": PAUSE_IMAGE}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def manifest(api_version: str, kind: str, name: str, **fields: Any) -> Obj:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | fields


def misspelt(word: str) -> str:
    return word[:-2] + word[-1]


def toleration(taint: str) -> Obj:
    pair, _, effect = taint.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def matching(key: str, operator: str, *values: str) -> Obj:
    rule = {"key": key, "operator": operator, "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}


class App:
    """A healthy Deployment and its pool. A fault alters it, and says how to repair it."""

    def __init__(self, name: str, key: str, pool: str, workers: list[str]) -> None:
        self.name, self.key, self.pool, self.workers = name, key, pool, workers
        self.label, self.taint = f"{key}={pool}", f"{key}={pool}:NoSchedule"
        self.place: Obj = {"nodeSelector": {key: pool}, "tolerations": [toleration(self.taint)]}
        self.spec: Obj = {"containers": [MAIN]} | self.place
        # The rest of its scene. `earlier` is the pod spec from before its rollout was paused.
        self.labels, self.taints = {key: pool}, [self.taint]
        self.is_cordoned = self.has_gpus = False
        self.objects: list[Obj] = []
        self.earlier: Obj = {}
        # What may be touched: "app", "nodes" or "other". A healthy app has nothing.
        self.side = ""
        # Why it fails, and the one command that repairs it.
        self.cause = self.command = ""
        # On the side "app": the field of the pod spec that is at fault, and the repaired spec.
        self.field = ""
        self.repaired: Obj = {}
        # On the side "nodes": the verb that repairs them, and the taint or label that it takes.
        self.verb = self.change = ""
        # On the side "other": the object at fault, as KIND/NAME.
        self.culprit = ""

    def deployment(self, spec: Obj, **more: Any) -> Obj:
        # A rolling update would need a spare GPU or host port.
        return deployment(self.name, 2, spec, strategy={"type": "Recreate"}, **more)

    def repair_spec(self, field: str, value: Any = None) -> None:
        self.field = field
        self.repaired = {key: kept for key, kept in self.spec.items() if key != field}
        self.command = f"kubectl patch deployment {self.name} --type=json"
        if value is not None:
            self.repaired[field] = value

    def repair_nodes(self, verb: str, change: str = "") -> None:
        self.verb, self.change = verb, change
        noun = "" if verb == "uncordon" else " nodes"
        self.command = f"kubectl {verb}{noun} -l {self.label} {change}".strip()


def deployment(name: str, replicas: int, pod: Obj, **more: Any) -> Obj:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, spec=spec | more)


def second_taint(app: App, dice: Dice) -> None:
    taint = f"{dice.choice(TAINTS)}:NoSchedule"
    app.taints.append(taint)
    app.cause = f"Its workers have a second taint, {taint}."
    if app.side == "app":
        app.repair_spec("tolerations", [toleration(one) for one in app.taints])
    else:
        app.repair_nodes("taint", f"{taint}-")


def wrong_toleration(app: App, dice: Dice) -> None:
    right = toleration(app.taint)
    field = dice.choice(["key", "value", "effect"])
    wrong = "NoExecute" if field == "effect" else misspelt(right[field])
    app.spec["tolerations"] = [right | {field: wrong}]
    app.cause = f"Its toleration has the {field} {wrong}, and the taint has {right[field]}."
    app.repair_spec("tolerations", [right])


def cordon(app: App, dice: Dice) -> None:
    app.is_cordoned = True
    app.cause = "Its workers are cordoned."
    app.repair_nodes("uncordon")


def second_label(app: App, dice: Dice) -> None:
    key, value = dice.choice(LABELS)
    app.spec["nodeSelector"] = {app.key: app.pool, key: value}
    app.cause = f"Its node selector also asks for {key}={value}, which its workers lack."
    if app.side == "app":
        app.repair_spec("nodeSelector", {app.key: app.pool})
    else:
        app.repair_nodes("label", f"{key}={value}")


def wrong_pool(app: App, dice: Dice) -> None:
    wrong = {app.key: misspelt(app.pool)}
    if app.side == "app":
        app.spec["nodeSelector"] = wrong
        app.cause = f"Its node selector has {wrong[app.key]} in place of {app.pool}."
        app.repair_spec("nodeSelector", {app.key: app.pool})
    else:
        app.labels = wrong
        app.cause = f"The label of its workers has {wrong[app.key]} in place of {app.pool}."
        app.repair_nodes("label", app.label)
        app.command = f"kubectl label nodes {' '.join(app.workers)} {app.label} --overwrite"


def old_workers(app: App, dice: Dice) -> None:
    generation = str(dice.between(3, 9))
    app.labels["generation"] = generation
    app.spec["affinity"] = {"nodeAffinity": {REQUIRED: matching("generation", "Gt", generation)}}
    app.cause = f"Its node affinity wants a generation above {generation}, which its workers have."
    app.repair_spec("affinity")


def spread_key(app: App, dice: Dice) -> None:
    rule = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": app.name}},
    }
    zone = dice.choice(["north", "south", "east", "west"])
    if app.side == "app":
        app.labels[ZONE] = zone
        app.spec["topologySpreadConstraints"] = [rule | {"topologyKey": misspelt(ZONE)}]
        app.cause = "The topologyKey of its spread constraint is misspelt, so no node has it."
        app.repair_spec("topologySpreadConstraints", [rule])
    else:
        app.spec["topologySpreadConstraints"] = [rule]
        app.cause = "It spreads over zones, and its workers have no zone label. Any zone will do."
        app.repair_nodes("label", f"{ZONE}={zone}")


def add_squatter(app: App, dice: Dice, container: Obj) -> str:
    """Pins a pod to each worker. Returns the name of the one that has this container."""
    names = dice.names(2)
    for name, node, main in zip(names, dice.shuffled(app.workers), (container, MAIN), strict=True):
        spec = app.place | {"nodeSelector": {HOSTNAME: node}, "containers": [main]}
        app.objects.append(manifest("v1", "Pod", name, spec=spec))
    app.spec["containers"] = [container]
    app.culprit, app.command = f"pod/{names[0]}", f"kubectl delete pod {names[0]}"
    return names[0]


def taken_gpu(app: App, dice: Dice) -> None:
    app.has_gpus = True
    name = add_squatter(app, dice, MAIN | {"resources": {"limits": {GPU: "1"}}})
    app.cause = f"Each of its pods needs a GPU, and the pod {name} holds one of the two."


def taken_port(app: App, dice: Dice) -> None:
    port = dice.between(9100, 9199)
    name = add_squatter(app, dice, MAIN | {"ports": [{"containerPort": port, "hostPort": port}]})
    app.cause = f"It needs the host port {port}, which the pod {name} holds on one of its workers."
    if app.side == "app":
        app.culprit = ""
        app.repair_spec("containers", [MAIN | {"ports": [{"containerPort": port}]}])


def absent_partner(app: App, dice: Dice) -> None:
    name = dice.name()
    app.objects.append(deployment(name, 0, {"containers": [MAIN]} | app.place))
    term = {"topologyKey": app.key, "labelSelector": {"matchLabels": {"app": name}}}
    app.spec["affinity"] = {"podAffinity": {REQUIRED: [term]}}
    app.cause = f"Its pod affinity needs a pod of {name} in the pool, and {name} has 0 replicas."
    app.culprit, app.command = f"deployment/{name}", f"kubectl scale deployment {name} --replicas=1"


def unknown_scheduler(app: App, dice: Dice) -> None:
    name = dice.choice(["default", "kube-scheduler", misspelt("default-scheduler")])
    app.spec["schedulerName"] = name
    app.cause = f"It asks for the scheduler {name}, and the only one is default-scheduler."
    app.repair_spec("schedulerName")


def gate(app: App, dice: Dice) -> None:
    name = f"example.com/{dice.choice(['audit', 'budget', 'review'])}"
    app.spec["schedulingGates"] = [{"name": name}]
    app.cause = f"Its template has the gate {name}, so the scheduler ignores its pods."
    app.repair_spec("schedulingGates")


def unknown_priority(app: App, dice: Dice) -> None:
    name = dice.name()
    app.objects.append(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=1000))
    app.spec["priorityClassName"] = misspelt(name)
    app.cause = f"The name of its PriorityClass {name} is misspelt, so admission refuses its pods."
    app.repair_spec("priorityClassName", name)


def unknown_runtime(app: App, dice: Dice) -> None:
    name = dice.name()
    app.objects.append(manifest("node.k8s.io/v1", "RuntimeClass", name, handler="runc"))
    app.spec["runtimeClassName"] = misspelt(name)
    app.cause = f"The name of its RuntimeClass {name} is misspelt, so admission refuses its pods."
    app.repair_spec("runtimeClassName", name)


def paused(app: App, dice: Dice) -> None:
    app.earlier = app.spec | {"nodeSelector": {app.key: misspelt(app.pool)}}
    app.cause = "Its template is right, but its rollout is paused, so its pods have an older one."
    app.repaired, app.command = app.spec, f"kubectl rollout resume deployment {app.name}"


def no_storage(app: App, dice: Dice) -> None:
    of, disk, claim, former = dice.names(4)
    shared = {"storageClassName": of, "accessModes": ["ReadWriteMany"]}
    volume = shared | {
        "capacity": {"storage": "10Gi"},
        "local": {"path": "/mnt"},
        "nodeAffinity": {"required": matching(app.key, "In", app.pool)},
    }
    wish = shared | {"resources": {"requests": {"storage": "10Gi"}}}
    lazy = {
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    source = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    app.spec["containers"] = [MAIN | {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}]
    if app.side == "app":
        wish["volumeName"] = disk
        wrong = {"claimName": misspelt(claim)}
        app.spec["volumes"] = [{"name": "data", "persistentVolumeClaim": wrong}]
        app.cause = f"The name of its claim {claim} is misspelt."
        app.repair_spec("volumes", source)
    else:
        # No claim has this uid, so the volume becomes Released.
        uid = "00000000-0000-4000-8000-000000000000"
        volume["claimRef"] = {"namespace": "default", "name": former, "uid": uid}
        app.spec["volumes"] = source
        app.cause = f"The volume {disk} is Released: it is still kept for a deleted claim."
        app.culprit = f"pv/{disk}"
        app.command = f"""kubectl patch pv {disk} -p '{{"spec": {{"claimRef": null}}}}'"""
    app.objects += [
        manifest("storage.k8s.io/v1", "StorageClass", of, **lazy),
        manifest("v1", "PersistentVolume", disk, spec=volume),
        manifest("v1", "PersistentVolumeClaim", claim, spec=wish),
    ]


# Each fault, with the sides from which it can be repaired.
FAULTS: dict[Callable[[App, Dice], None], list[str]] = {
    second_taint: ["app", "nodes"],
    wrong_toleration: ["app"],
    cordon: ["nodes"],
    second_label: ["app", "nodes"],
    wrong_pool: ["app", "nodes"],
    old_workers: ["app"],
    spread_key: ["app", "nodes"],
    taken_gpu: ["other"],
    taken_port: ["app", "other"],
    absent_partner: ["other"],
    unknown_scheduler: ["app"],
    gate: ["app"],
    unknown_priority: ["app"],
    unknown_runtime: ["app"],
    paused: ["app"],
    no_storage: ["app", "other"],
}


def expect_workers(expect: Expect, app: App) -> None:
    workers = expect.nodes(app.workers)
    if app.verb == "taint":
        workers.unchanged(apart_from="taints")
    elif app.verb == "label":
        workers.unchanged(apart_from_labels=app.change.partition("=")[0])
    elif app.verb == "uncordon":
        workers.unchanged(apart_from="cordon")
    else:
        workers.unchanged()


def expect_spec(expect: Expect, app: App) -> None:
    """What was not at fault is as it was."""
    subject = expect.deployment(app.name)
    if app.field in ("nodeSelector", "affinity"):
        subject.unchanged(apart_from=["nodeSelector", "affinity"], exactly=True)
    elif app.field == "containers":
        subject.unchanged(apart_from="ports")
    else:
        subject.unchanged(apart_from=app.field or (), exactly=app.field != "volumes")


def expect_culprit(expect: Expect, app: App) -> None:
    """A pod that is in the way may simply go. A volume or a partner is needed."""
    kind, _, name = app.culprit.partition("/")
    if kind == "deployment":
        expect.deployment(name).unchanged(apart_from="replicas", exactly=True).running()
    elif kind == "pv":
        had, has = (find(one.persistentvolumes, name) or {} for one in (expect.before, expect.now))
        expected = f"The volume {name} should keep its size, class, access modes and place"
        expect.that(has and not is_terminating(has), expected, "it was deleted")
        keys = sorted((had["spec"] | has["spec"]).keys() - {"claimRef"})
        changed = [key for key in keys if had["spec"].get(key) != has["spec"].get(key)]
        expect.that(not changed, expected, f"its {' and '.join(changed)} changed")


def expect_repaired(expect: Expect, app: App) -> None:
    expect_workers(expect, app)
    expect_spec(expect, app)
    subject = expect.deployment(app.name).running(on=app.workers)
    if app.field in ("nodeSelector", "affinity"):
        subject.fits_exactly(app.label)
    elif app.field == "tolerations":
        subject.tolerates_only(*app.taints)
    elif app.field in (
        "priorityClassName",
        "runtimeClassName",
        "topologySpreadConstraints",
        "volumes",
    ):
        expect.that(
            subject.spec.get(app.field) == app.repaired[app.field],
            f"The misspelt name in the {app.field} of {app.name} should be corrected",
            "something else was changed there" if subject.spec.get(app.field) else "it was removed",
        )
    if app.field == "volumes":
        mounts = [one.get("volumeMounts") for one in subject.spec["containers"]]
        is_same = mounts == [one["volumeMounts"] for one in app.spec["containers"]]
        expect.that(is_same, f"{app.name} should still mount its volume", "its mounts changed")
    # Pods that were repaired one by one would run, but the next ones would not.
    expected = f"New pods of {app.name} should run too"
    expect.that(not subject.spec.get("schedulingGates"), expected, "its template has a gate")
    expect.that(not subject.object["spec"].get("paused"), expected, "its rollout is paused")
    subject.fits_only(app.workers)
    if app.verb == "taint":
        expect.nodes(app.workers).tainted(app.taint)
    expect_culprit(expect, app)


class Incident:
    lesson = "10-incidents#First ask who, then ask why"
    hints = [
        "Are there pods? If not, describe the ReplicaSet. If there are, describe one, and see "
        "whether the scheduler has tried it.",
        "The scheduler counts all seven nodes, but only two matter. Compare those two with the "
        "pod's spec, a rule at a time, and look at each object that the spec names.",
    ]
    explanation = """
        Ask first who stopped the pod: its controller, admission, or the scheduler. Then ask why.

        {% for app in broken %}
        - `{{ app.name }}`: {{ app.cause }}
        {% endfor %}
    """
    faults: int
    points: float

    def draw(self, dice: Dice) -> None:
        key, nodes = dice.choice(POOL_KEYS), dice.shuffled(lab.workers)
        self.apps = [
            App(name, key, dice.name(), sorted(nodes[number::3]))
            for number, name in enumerate(sorted(dice.names(3)))
        ]
        faults = dice.sample(FAULTS, self.faults)
        for app, fault in zip(dice.sample(self.apps, self.faults), faults, strict=True):
            app.side = dice.choice(FAULTS[fault])
            fault(app, dice)
        self.broken = [app for app in self.apps if app.side]

    def scene(self, cluster: Cluster) -> None:
        for app in self.apps:
            cluster.label(app.workers, app.labels)
            cluster.taint(app.workers, *sorted(app.taints))
            if app.is_cordoned:
                cluster.cordon(app.workers)
            if app.has_gpus:
                cluster.set_gpus(app.workers, 1)
        objects = [one for app in self.apps for one in app.objects]
        objects += [app.deployment(app.earlier) for app in self.apps if app.earlier]
        if objects:
            # By kind and name, so that the order does not point at a pod. A claim comes last.
            objects.sort(key=lambda one: (one["kind"] == "PersistentVolumeClaim", name_of(one)))
            cluster.apply(objects)
            cluster.wait()
        for app in self.apps:
            cluster.apply(app.deployment(app.spec, **({"paused": True} if app.earlier else {})))

    def check(self, expect: Expect) -> None:
        free = [node for app in self.broken for node in app.workers]
        expect.nodes([n for n in map(name_of, expect.before.nodes) if n not in free]).unchanged()
        expect.others_unchanged(
            *(f"deployment/{app.name}" for app in self.broken),
            *(app.culprit for app in self.broken if app.culprit),
        )
        for app in self.apps:
            if not app.side:
                expect.deployment(app.name).undisturbed()
        for app in self.broken:
            with expect.part(self.points / self.faults):
                expect_repaired(expect, app)


@lab.exercise(points=3)
class OneFault(Incident):
    """One fault"""

    level, faults, points = 2, 1, 3


@lab.exercise(points=4)
class TwoFaults(Incident):
    """Two faults"""

    level, faults, points = 3, 2, 4


@lab.exercise(points=4)
class ThreeFaults(Incident):
    """Three faults"""

    level, faults, points = 3, 3, 4

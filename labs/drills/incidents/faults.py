"""A healthy app on its pool of workers, and each way in which the drill breaks it."""

from collections.abc import Callable
from typing import Any

from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from schedlab.rules.objects import Obj
from schedlab_grader import Dice
from schedlab_grader.builders import (
    claim,
    container,
    manifest,
    mounting,
    node_term,
    spread,
    storage_class,
    volume,
    workload,
)

TAINTS = ["maintenance=planned", "upgrade=kernel", "audit=open", "repair=disk", "trial=yes"]
LABELS = [("disk", "ssd"), ("network", "10g"), ("power", "dual"), ("secure", "yes")]
MAIN = container()
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def misspelt(word: str) -> str:
    return word[:-2] + word[-1]


def toleration(taint: str) -> Obj:
    pair, _, effect = taint.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


class App:
    """A healthy Deployment and its pool. A fault alters it, and says how to repair it."""

    def __init__(self, name: str, namespace: str, key: str, pool: str, workers: list[str]) -> None:
        self.name, self.namespace = name, namespace
        self.key, self.pool, self.workers = key, pool, workers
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
        fields: Obj = {"replicas": 2, "strategy": {"type": "Recreate"}}
        return workload("Deployment", self.name, spec, **fields, **more)

    def repair_spec(self, field: str, value: Any = None) -> None:
        self.field = field
        self.repaired = {key: kept for key, kept in self.spec.items() if key != field}
        self.command = f"kubectl patch deployment {self.name} -n {self.namespace} --type=json"
        if value is not None:
            self.repaired[field] = value

    def repair_nodes(self, verb: str, change: str = "") -> None:
        self.verb, self.change = verb, change
        noun = "" if verb == "uncordon" else " nodes"
        self.command = f"kubectl {verb}{noun} -l {self.label} {change}".strip()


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
    terms = [node_term("generation", "Gt", generation)]
    app.spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    app.cause = f"Its node affinity wants a generation above {generation}, which its workers have."
    app.repair_spec("affinity")


def spread_key(app: App, dice: Dice) -> None:
    rule = spread(ZONE, {"app": app.name})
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


def add_squatter(app: App, dice: Dice, greedy: Obj) -> str:
    """Pin a pod to each worker, and return the name of the one with the `greedy` container."""
    names = dice.names(2)
    for name, node, main in zip(names, dice.shuffled(app.workers), (greedy, MAIN), strict=True):
        spec = app.place | {"nodeSelector": {HOSTNAME: node}, "containers": [main]}
        app.objects.append(manifest("Pod", name, spec=spec))
    app.spec["containers"] = [greedy]
    app.culprit = f"pod/{names[0]}"
    app.command = f"kubectl delete pod {names[0]} -n {app.namespace}"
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
    app.objects.append(workload("Deployment", name, app.place, replicas=0))
    term = {"topologyKey": app.key, "labelSelector": {"matchLabels": {"app": name}}}
    app.spec["affinity"] = {"podAffinity": {REQUIRED: [term]}}
    app.cause = f"Its pod affinity needs a pod of {name} in the pool, and {name} has 0 replicas."
    app.culprit = f"deployment/{name}"
    app.command = f"kubectl scale deployment {name} -n {app.namespace} --replicas=1"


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
    app.objects.append(manifest("PriorityClass", name, value=1000))
    app.spec["priorityClassName"] = misspelt(name)
    app.cause = f"The name of its PriorityClass {name} is misspelt, so admission refuses its pods."
    app.repair_spec("priorityClassName", name)


def unknown_runtime(app: App, dice: Dice) -> None:
    name = dice.name()
    app.objects.append(manifest("RuntimeClass", name, handler="runc"))
    app.spec["runtimeClassName"] = misspelt(name)
    app.cause = f"The name of its RuntimeClass {name} is misspelt, so admission refuses its pods."
    app.repair_spec("runtimeClassName", name)


def paused(app: App, dice: Dice) -> None:
    app.earlier = app.spec | {"nodeSelector": {app.key: misspelt(app.pool)}}
    app.cause = "Its template is right, but its rollout is paused, so its pods have an older one."
    app.repaired = app.spec
    app.command = f"kubectl rollout resume deployment {app.name} -n {app.namespace}"


def no_storage(app: App, dice: Dice) -> None:
    of, disk, name, former = dice.names(4)
    modes = ["ReadWriteMany"]
    offer = volume(disk, app.pool, of=of, by=app.key, accessModes=modes)
    wish = claim(name, of=of, accessModes=modes)
    if app.side == "app":
        wish["spec"]["volumeName"] = disk
        app.spec |= mounting(misspelt(name))
        app.cause = f"The name of its claim {name} is misspelt."
        app.repair_spec("volumes", mounting(name)["volumes"])
    else:
        # No claim has this uid, so the volume becomes Released.
        uid = "00000000-0000-4000-8000-000000000000"
        offer["spec"]["claimRef"] = {"namespace": app.namespace, "name": former, "uid": uid}
        app.spec |= mounting(name)
        app.cause = f"The volume {disk} is Released: it is still kept for a deleted claim."
        app.culprit = f"pv/{disk}"
        app.command = f"""kubectl patch pv {disk} -p '{{"spec": {{"claimRef": null}}}}'"""
    app.objects += [storage_class(of), offer, wish]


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

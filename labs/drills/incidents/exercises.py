"""Three apps, each on a pool of its own, so that their faults cannot hide or cure each other."""

from faults import (
    FAULTS,
    App,
)

from schedlab import Cluster
from schedlab.rules.objects import is_terminating, name_of
from schedlab.rules.snapshot import find
from schedlab_grader import Dice, Expect, Lab

lab = Lab(workers=6)

POOL_KEYS = ["pool", "group", "tenant", "example.com/pool"]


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
    """Expect the app's spec to be unchanged, apart from the field that was at fault."""
    subject = expect.deployment(app.name)
    if app.field in ("nodeSelector", "affinity"):
        subject.unchanged(apart_from=["nodeSelector", "affinity"], exactly=True)
    elif app.field == "containers":
        subject.unchanged(apart_from="ports")
    else:
        subject.unchanged(apart_from=app.field or (), exactly=app.field != "volumes")


def expect_culprit(expect: Expect, app: App) -> None:
    """Expect a volume or partner that was at fault to be kept. A pod in the way may be deleted."""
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
        has = subject.spec.get(app.field)
        found = "it is as it was" if has == app.spec[app.field] else "it has some other change"
        expect.that(
            has == app.repaired[app.field],
            f"The misspelt name in the {app.field} of {app.name} should be corrected",
            found if has else "it was removed",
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
        self.namespace = dice.namespace()
        key, nodes = dice.choice(POOL_KEYS), dice.shuffled(lab.workers)
        self.apps = [
            App(name, self.namespace, key, dice.name(), sorted(nodes[number::3]))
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

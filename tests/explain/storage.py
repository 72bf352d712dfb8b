"""Random volumes and claims on the real control plane, and pods that admission adds to."""

from schedlab.api import paths
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import annotations_of, dig, name_of
from schedlab.rules.volumes import SELECTED_NODE, is_bound, matching_volumes, volume_name
from tests.explain.builders import (
    claim,
    expression,
    limit_range,
    mounts,
    pod,
    storage_class,
    thing,
    volume,
)
from tests.explain.dice import Dice
from tests.explain.rig import NODES, until

VOLUMES = KINDS["PersistentVolume"].path
CLAIMS = paths.within(KINDS["PersistentVolumeClaim"].path, "default")
_ZONES = ["east", "west", "north"]
_MODES = [["ReadWriteOnce"]] * 6 + [["ReadWriteMany"], ["ReadWriteOncePod"], ["ReadWriteOncePod"]]
_EAST = [{"matchLabelExpressions": [{"key": ZONE, "values": ["east"]}]}]
FIXTURES = [
    storage_class("late"),
    storage_class("early", waits=False),
    storage_class("made", provisioner="example.com/test", allowedTopologies=_EAST),
    thing("RuntimeClass", "heavy", handler="runc", overhead={"podFixed": {"cpu": "1500m"}}),
    thing(
        "RuntimeClass",
        "boxed",
        handler="runc",
        scheduling={
            "nodeSelector": {"box": "yes"},
            "tolerations": [{"key": "spray", "operator": "Exists"}],
        },
    ),
    limit_range(defaultRequest={"cpu": "400m"}),
]


class StorageDice(Dice):
    """Its pods have few other rules, so that the volume filters get their turn."""

    def __init__(self, seed):
        super().__init__(seed)
        self.prefix = seed.replace("/", "-")
        self.claims = [f"c{self.prefix}-{number}" for number in range(12)]

    def node_patch(self):
        patch = super().node_patch()
        patch["metadata"]["labels"]["box"] = self.choice(["yes", "yes", None])
        return patch

    def volume(self, number):
        where = self.choice(
            [
                [],
                [],
                [expression(HOSTNAME, "In", *self.sample(NODES, 2))],
                [expression(ZONE, "In", self.choice(_ZONES))],
                [self.node_expression()],
            ]
        )
        found = volume(
            f"v{self.prefix}-{number}",
            self.choice(["late", "late", "early", "early", "made", ""]),
            # No two are of one size, or the scheduler would choose between them at random.
            size=f"{900 + 100 * number}Mi",
            modes=self.choice(_MODES),
            where=[one for one in where if "7.5" not in one.get("values", [])],
            **self.optional(volumeMode=(0.05, lambda: "Block")),
        )
        zone = (0.6, lambda: "__".join(self.sample(_ZONES, self.randint(1, 2))))
        old_key = "failure-domain.beta.kubernetes.io/zone"
        labels = self.optional(**{self.choice([ZONE, ZONE, old_key]): zone})
        found["metadata"]["labels"] = labels | self.picks({"tier": ["fast"]}, 0.6)
        return found

    def claim(self, name):
        return claim(
            name,
            self.choice(["late"] * 4 + ["early"] * 4 + ["made", "", "lost"]),
            size=self.choice(["1Gi", "1Gi", "1Gi", "2Gi"]),
            modes=self.choice(_MODES),
            **self.optional(selector=(0.15, lambda: {"matchLabels": {"tier": "fast"}})),
        )

    def pod(self, nodes):
        names = self.sample(self.claims, self.choice([0, 1, 1, 1, 1, 2]))
        spec = self.optional(
            tolerations=(0.7, lambda: [{"operator": "Exists"}]),
            nodeSelector=(0.1, lambda: {ZONE: self.choice(_ZONES)}),
            runtimeClassName=(0.3, lambda: self.choice(["heavy", "boxed"])),
            resources=(0.15, lambda: {self.choice(["requests", "limits"]): {"cpu": "2"}}),
        )
        volumes = mounts(*names, *(["nowhere"] if self.chance(0.04) else []))
        return pod(volumes=volumes, affinity={}, priorityClassName="level", **spec)


def restock(api, rig, dice):
    """New volumes and claims, once the volume controller and the scheduler have seen them."""
    api.delete(CLAIMS)
    api.delete(VOLUMES)
    until(lambda: not api.items(CLAIMS) and not api.items(VOLUMES))
    for number in range(24):
        api.post(VOLUMES, dice.volume(number))
    until(lambda: all(dig(one, "status", "phase") == "Available" for one in api.items(VOLUMES)))
    for name in dice.claims:
        api.post(CLAIMS, dice.claim(name))

    def are_bound():
        volumes = api.items(VOLUMES)
        eager = [
            c for c in api.items(CLAIMS) if c["spec"]["storageClassName"] not in ("late", "made")
        ]
        return not any(matching_volumes(one, volumes) for one in eager if not is_bound(one))

    until(are_bound)
    witness = f"w{dice.prefix}"
    api.post(VOLUMES, volume(witness, witness))
    api.post(CLAIMS, claim(witness, witness, volumeName=witness))
    until(lambda: is_bound(api.get(f"{CLAIMS}/{witness}")))
    rig.wait_for_place(volumes=mounts(witness))


def provision(api):
    """Does a provisioner's part: a volume on the node that the scheduler chose."""
    for found in api.items(CLAIMS):
        node, name = annotations_of(found).get(SELECTED_NODE), f"for-{name_of(found)}"
        if node and not volume_name(found) and not api.find(f"{VOLUMES}/{name}"):
            holder = {key: found["metadata"][key] for key in ("namespace", "name", "uid")}
            where, modes = [expression(HOSTNAME, "In", node)], found["spec"]["accessModes"]
            made = volume(name, "made", size="2Gi", modes=modes, where=where, claimRef=holder)
            api.post(VOLUMES, made)

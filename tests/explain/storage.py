"""Random volumes and claims on the real control plane, and pods that admission adds to."""

from schedlab.api import paths
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, WORKERS, ZONE
from schedlab.rules.objects import annotations_of, condition, dig, name_of
from schedlab.rules.volumes import SELECTED_NODE, is_bound, matching_volumes, volume_name
from tests.explain.builders import (
    claim,
    expression,
    limit_range,
    mounts,
    near,
    pod,
    storage_class,
    term,
    thing,
    volume,
)
from tests.explain.dice import Dice
from tests.explain.rig import NODES, until

VOLUMES = KINDS["PersistentVolume"].path
CLAIMS = paths.within(KINDS["PersistentVolumeClaim"].path, "default")
_ZONES = ["east", "west", "north"]
_MODES = [["ReadWriteOnce"]] * 6 + [["ReadWriteMany"], ["ReadWriteOncePod"], ["ReadWriteOncePod"]]
_SIZES, _LIMITS = ["0", "2Gi", "5G", "5Gi", "1Ti"], [0, 1, 1, 2, 2, 3, None]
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
            fields = {"size": "20Gi", "modes": modes, "where": where, "claimRef": holder}
            of_class = found["spec"]["storageClassName"]
            api.post(VOLUMES, csi_volume(name, of_class, of_class, **fields))


def csi_volume(name, of_class, driver, **fields):
    found = volume(name, of_class, **fields)
    del found["spec"]["hostPath"]
    found["spec"]["csi"] = {"driver": driver, "volumeHandle": name}
    return found


def csi_node(name, limits):
    """A driver whose limit is None has none."""
    drivers = [
        {"name": driver, "nodeID": name}
        | ({} if count is None else {"allocatable": {"count": count}})
        for driver, count in limits.items()
    ]
    return thing("CSINode", name, spec={"drivers": drivers})


def csi_driver(name, *, reports=True):
    return thing("CSIDriver", name, spec={"storageCapacity": reports})


def capacity(name, of_class, labels, **sizes):
    where = {} if labels is None else {"nodeTopology": {"matchLabels": labels}}
    return thing("CSIStorageCapacity", name, storageClassName=of_class, **where, **sizes)


def attachment(name, driver, node):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": name}}
    return thing("VolumeAttachment", name, spec=spec)


# Each class is named after its driver.
BLOCKS, FILES = "blocks.example.com", "files.example.com"
CSI_FIXTURES = [
    csi_driver(BLOCKS),
    csi_driver(FILES, reports=False),
    storage_class(BLOCKS, provisioner=BLOCKS),
    storage_class(FILES, provisioner=FILES, allowedTopologies=_EAST),
]
_CSI_KINDS = ("CSINode", "VolumeAttachment", "CSIStorageCapacity")


class CsiDice(Dice):
    """Most of its claims are bound, since a pod waits a second for any that is not."""

    def __init__(self, seed):
        super().__init__(seed)
        self.prefix = seed.replace("/", "-")
        self.bound = [f"b{self.prefix}-{number}" for number in range(10)]
        self.waiting = [f"c{self.prefix}-{number}" for number in range(4)]

    def objects(self):
        for name in self.bound:
            driver = self.choice([BLOCKS, BLOCKS, FILES, None])
            # The volume's own driver counts, and not that of its class.
            yield csi_volume(name, BLOCKS, driver) if driver else volume(name, BLOCKS)
            yield claim(name, BLOCKS, volumeName=name)
            if driver and self.chance(0.4):
                yield attachment(name, driver, self.choice(NODES))
        for name in self.waiting:
            size = self.choice(["2Gi", "5Gi", "20Gi"])
            yield claim(name, self.choice([BLOCKS, BLOCKS, BLOCKS, FILES]), size=size)
        for number in range(self.randint(1, 5)):
            places = [{HOSTNAME: self.choice(NODES)}] * 3 + [{ZONE: self.choice(_ZONES)}] * 2
            sizes = self.picks(dict.fromkeys(("capacity", "maximumVolumeSize"), _SIZES), 0.7)
            of_class = self.choice([BLOCKS] * 4 + [FILES])
            yield capacity(f"s{number}", of_class, self.choice([*places, {}, None]), **sizes)
        for node in NODES[:-1]:
            if self.chance(0.9):
                yield csi_node(node, self.picks(dict.fromkeys((BLOCKS, FILES), _LIMITS), 0.9))

    def pod(self, nodes):
        names = self.sample(self.bound, self.choice([1, 1, 2, 3]))
        if self.chance(0.35):
            names[:2] = self.sample(self.waiting, self.choice([1, 1, 2]))
        spec = self.optional(tolerations=(0.8, lambda: [{"operator": "Exists"}]))
        return pod(volumes=mounts(*names), affinity={}, priorityClassName="level", **spec)


def _collection(kind):
    return paths.within(KINDS[kind].path, "default") if KINDS[kind].namespaced else KINDS[kind].path


def restock_csi(api, rig, dice):
    """New volumes, limits and capacities, once the scheduler has seen them."""
    for collection in (CLAIMS, VOLUMES, *map(_collection, _CSI_KINDS)):
        api.delete(collection)
    until(lambda: not api.items(CLAIMS) and not api.items(VOLUMES))
    for obj in dice.objects():
        api.post(_collection(obj["kind"]), obj)
    until(lambda: all(is_bound(api.get(f"{CLAIMS}/{name}")) for name in dice.bound))
    # The last object of each kind, and a pod that is refused in a way that takes them all.
    witness = f"w{dice.prefix}"
    for obj in (
        csi_driver(witness),
        storage_class(witness, provisioner=witness),
        csi_volume(witness, "attached", witness),
        attachment(witness, witness, NODES[-1]),
        csi_node(NODES[-1], {witness: 1, BLOCKS: 1}),
        capacity(witness, witness, {HOSTNAME: WORKERS[0]}, capacity="1Gi"),
        claim(witness, witness),
    ):
        api.post(_collection(obj["kind"]), obj)
    spec = {"tolerations": [{"operator": "Exists"}], "affinity": near(term({"app": "nobody"}))}
    probe = pod(volumes=mounts(witness), priorityClassName="level", **spec)

    def is_seen():
        message = condition(rig.ask(probe), "PodScheduled")["message"]
        return all(words in message for words in ("volume count", "free storage", "affinity rules"))

    until(is_seen)

"""Devices and resource claims: builders for tables, and random ones on the real control plane."""

from schedlab.api import paths
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import CONTROL_PLANE, ZONE
from tests.explain.builders import expression, pod, thing
from tests.explain.dice import Dice
from tests.explain.rig import NODES, until

CARDS, LINKS = "cards.example.com", "links.example.com"
SLICES = KINDS["ResourceSlice"].path
RESOURCE_CLAIMS = paths.within(KINDS["ResourceClaim"].path, "default")
TEMPLATES = paths.within(KINDS["ResourceClaimTemplate"].path, "default")


def selectors(*expressions):
    return [{"cel": {"expression": text}} for text in expressions]


def device_class(name=CARDS, *expressions):
    expressions = expressions or [f'device.driver == "{name}"']
    return thing("DeviceClass", name, spec={"selectors": selectors(*expressions)})


def resource_slice(name, devices, *, driver=CARDS, pool=None, generation=1, parts=1, **where):
    """A device is a name or a whole entry. By default the slice is on the node of its own name."""
    spec = {
        "driver": driver,
        "pool": {"name": pool or name, "generation": generation, "resourceSliceCount": parts},
        "devices": [{"name": one} if isinstance(one, str) else one for one in devices],
    }
    return thing("ResourceSlice", name, spec=spec | (where or {"nodeName": name}))


def exactly(name="card", of_class=CARDS, **fields):
    return {"name": name, "exactly": {"deviceClassName": of_class} | fields}


def resource_claim(name, *requests, **fields):
    devices = {"requests": list(requests or [exactly()])} | fields
    return thing("ResourceClaim", name, spec={"devices": devices})


def claim_template(name="one-card", *requests, **fields):
    spec = resource_claim(name, *requests, **fields)["spec"]
    return thing("ResourceClaimTemplate", name, spec={"spec": spec})


def from_template(name="one-card", entry="card"):
    return {"name": entry, "resourceClaimTemplateName": name}


def by_name(name, entry="shared"):
    return {"name": entry, "resourceClaimName": name}


_OWN = f'device.attributes["{CARDS}"]'
_MEMORY = f'device.capacity["{CARDS}"].memory'
_NUMA = "example.com/numa"
CLASSES = [
    device_class(LINKS),
    device_class("large", f'device.driver == "{CARDS}"', f"{_OWN}.model == 'A100'"),
    device_class(CARDS),
]
_SELECTORS = [
    f'{_OWN}.model == "T4"',
    f'{_OWN}.model.lowerAscii().matches("^a[0-9]+$")',
    f'{_OWN}.model in ["T4", "L4"] || {_OWN}.cores > 4',
    f'cel.bind(card, {_OWN}, card.model != "L4" && card.cores >= 4)',
    f'{_MEMORY}.compareTo(quantity("16Gi")) >= 0',
    f'{_MEMORY}.isGreaterThan(quantity("17G"))',
    f'{_MEMORY} == quantity("16384Mi")',
    f'{_OWN}.firmware.isLessThan(semver("1.10.0"))',
    f'{_OWN}.firmware == semver("2.0.0") || {_OWN}.firmware.minor() == 9',
    f"has({_OWN}.cooled) && {_OWN}.cooled",
    f"{_OWN}.?cooled.orValue(true)",
    f'{_OWN}.cores == "4"',
    '"numa" in device.attributes["example.com"]',
    '"example.com" in device.attributes && device.attributes["example.com"].numa == 0',
    'device.attributes[?"example.com"].?numa.orValue(1) == 1',
    'device.attributes[?"example.com"].hasValue()',
    f'{_OWN}.exists(key, key.startsWith("cool"))',
]
# The scheduler fails on some devices with the first two. The library lacks what the last one calls.
_UNREADABLE = [f"{_OWN}.cooled", f'{_OWN}.firmware != "2.0.0"', f"{_MEMORY}.sign() > 0"]


class DeviceDice(Dice):
    """Its pods have few other rules, so that the last filter gets its turn."""

    def __init__(self, seed):
        super().__init__(seed)
        self.prefix = seed.replace("/", "-")
        self.templates = [f"t{self.prefix}-{number}" for number in range(10)]
        self.claims = [f"c{self.prefix}-{number}" for number in range(3)]

    def device(self, name):
        attributes = {
            "model": {"string": self.choice(["A100", "A100", "T4", "L4"])},
            f"{CARDS}/cores": {"int": self.choice([2, 4, 8])},
            "firmware": {"version": self.choice(["1.9.3", "1.10.0", "2.0.0"])},
        } | self.optional(
            cooled=(0.5, lambda: {"bool": self.chance(0.5)}),
            **{_NUMA: (0.85, lambda: {"int": self.randint(0, 1)})},
        )
        memory = {"memory": {"value": self.choice(["8Gi", "16Gi", "16G", "80Gi"])}}
        return {"name": name, "attributes": attributes, "capacity": memory}

    def slices(self):
        zone = [{"matchExpressions": [expression(ZONE, "In", self.choice(["east", "west"]))]}]
        places = [{"nodeName": node} for node in NODES for _ in range(self.choice([0, 1, 2, 2]))]
        places += [{"nodeSelector": {"nodeSelectorTerms": zone}}] * self.randint(0, 1)
        places += [{"allNodes": True}] * self.chance(0.4)
        for number, where in enumerate(places):
            pool, driver = f"p{self.prefix}-{number}", self.choice([CARDS, CARDS, CARDS, LINKS])
            # Each slice's generation, and the number of slices that it says its pool has.
            whole = [[(1, 1)], [(1, 2), (1, 2)], [(1, 1), (3, 1)], [(3, 1), (2, 1)]]
            shape = [(1, 2)] if self.chance(0.02) else self.choice(whole)
            for part, (generation, parts) in enumerate(shape):
                devices = [self.device(f"d{part}-{n}") for n in range(self.randint(1, 4))]
                # An outdated slice may be of another node.
                place = {"nodeName": self.choice(NODES)} if generation == 2 else where
                facts = {"driver": driver, "pool": pool, "generation": generation, "parts": parts}
                yield resource_slice(f"{pool}-{part}", devices, **facts, **place)

    def way(self, all_odds):
        of_class = "lost" if self.chance(0.03) else self.choice([CARDS] * 4 + [LINKS, "large"])
        way = {"deviceClassName": of_class}
        if of_class != LINKS and self.chance(0.5):
            texts = _UNREADABLE if self.chance(0.04) else _SELECTORS
            way["selectors"] = selectors(self.choice(texts))
        if self.chance(all_odds):
            return way | {"allocationMode": "All"}
        return way | self.choice([{}, {}, {}, {"count": 2}, {"count": 3}])

    def wishes(self):
        requests, names = [], []
        for name in ("a", "b")[: self.choice([1, 1, 2])]:
            if self.chance(0.25):
                ways = [{"name": way} | self.way(0.03) for way in ("x", "y")]
                requests.append({"name": name, "firstAvailable": ways})
                names += [name, f"{name}/x"]
            else:
                requests.append({"name": name, "exactly": self.way(0.15)})
                names.append(name)
        # With All, the scheduler mostly fails on a constraint.
        odds = 0.04 if "All" in repr(requests) else 0.25
        constraints = [
            {"matchAttribute": attribute}
            | self.optional(requests=(0.4, lambda: [self.choice(names)]))
            for attribute in (_NUMA, f"{CARDS}/model")
            if self.chance(odds)
        ]
        return requests, constraints

    def pod(self, nodes):
        templates = self.sample(self.templates, self.choice([0, 0, 1, 1, 1, 2]))
        shared = self.sample(self.claims, 1 if not templates or self.chance(0.25) else 0)
        entries = [from_template(name, name) for name in templates] + [*map(by_name, shared)]
        spec = self.optional(
            tolerations=(0.8, lambda: [{"operator": "Exists"}]),
            nodeSelector=(0.1, lambda: {ZONE: self.choice(["east", "west"])}),
        )
        return pod(resourceClaims=entries, affinity={}, priorityClassName="level", **spec)


def restock_devices(api, rig, dice):
    """New devices and claims, once the scheduler has seen them."""
    for collection in (SLICES, TEMPLATES, RESOURCE_CLAIMS):
        api.delete(collection)
    until(lambda: not api.items(RESOURCE_CLAIMS))
    for one in dice.slices():
        api.post(SLICES, one)
    for collection, make, names in (
        (TEMPLATES, claim_template, dice.templates),
        (RESOURCE_CLAIMS, resource_claim, dice.claims),
    ):
        for name in names:
            requests, constraints = dice.wishes()
            api.post(collection, make(name, *requests, constraints=constraints))
    witness = f"w{dice.prefix}.example.com"
    api.post(KINDS["DeviceClass"].path, device_class(witness))
    api.post(SLICES, resource_slice(witness, ["only"], driver=witness, nodeName=CONTROL_PLANE))
    api.post(TEMPLATES, claim_template(witness, exactly(of_class=witness)))
    rig.wait_for_place(resourceClaims=[from_template(witness)])

"""Random clusters whose fate depends on no tie of the scheduler's, and on no order of evictions.

The seed also says where each pod starts. Three things keep chance out of what follows:

- Apps do not compete. Each has its own host port, rules, volumes and quota. Of those that ask for
  GPUs, or for CPU, only one ever moves.
- An app has one `rule` at most, and its pods are alike. So whether they all find a place is a
  matter of counting places, whichever pod takes which.
- A budget covers one app, or apps that always find a place.

`_traits` leaves out the few mixtures for which counting is not enough.
"""

from dataclasses import dataclass, field
from itertools import cycle, islice

from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from tests.explain.builders import (
    apart,
    claim,
    expression,
    pod,
    spread,
    taint,
    term,
    thing,
    volume,
)
from tests.explain.dice import Dice

GATE = "example.com/warm"
STORAGE_CLASS = "local-disks"
_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}
_ROOMY = 6
_ONE_A_NODE = ("port", "cpu", "apart")
_BY_ZONE = ("zones-apart", "spread")
_VOLUMES = ("local-volume", "zonal-volume")
_RULES = ("", "", "", "", "gpu", "gpu", *_ONE_A_NODE, *_BY_ZONE, *_VOLUMES, "hostname", "quota")
_BUDGETS = ("", "", "", "", "lenient", "lenient", "lenient", "strict", "any", "two")
# The traits of an app that is sure to meet each cause, once it has a pod on a node that leaves.
_PLANTS = {
    "no-controller": [{"kind": "Pod"}],
    "local-data": [{"scratch": True}],
    "budget-allows-nothing": [{"budget": "strict"}],
    "two-budgets": [{"budget": "two"}],
    "unready-under-budget": [{"budget": "strict", "health": one} for one in ("unready", "mixed")],
    "pinned-by-volume": [{"rule": "local-volume"}],
    "no-room": [{"rule": rule, "full": True} for rule in ("gpu", "cpu")],
    "unmet-rule": [{"rule": rule, "full": True} for rule in ("hostname", "apart", "port")],
    "refused": [{"rule": "quota", "full": True}],
    "never-evicted": [{"clings": True}],
}


@dataclass(frozen=True)
class Node:
    name: str
    zone: str
    pool: str
    is_tainted: bool
    leaves: bool
    gpus: int

    def __repr__(self):
        return self.name

    @property
    def labels(self):
        return {ZONE: self.zone, "pool": self.pool, "age": "old" if self.leaves else "new"}

    @property
    def taints(self):
        return [taint("team=data:NoSchedule")] if self.is_tainted else []


@dataclass
class App:
    name: str
    namespace: str
    kind: str
    rule: str = ""
    budget: str = ""
    # "mixed": some pods are not Ready, but every successor will be.
    health: str = "ready"
    pool: str = ""
    tolerates: bool = True
    scratch: bool = False
    # It has taken every place that its rule leaves it.
    full: bool = False
    clings: bool = False
    # Where each pod starts. The first `unready` of them are not Ready.
    homes: list = field(default_factory=list)
    unready: int = 0
    waiting: int = 0

    @property
    def target(self):
        return f"{self.kind.lower()}/{self.name}"


class Case:
    """A cluster, and what to do to it. It meets the `planted` causes, or with none it goes through.

    `storage` and `workloads` are made first, and `limits` once the pods are in place.
    """

    def __init__(self, seed, verb, planted, *, on_kind=False):
        self.verb, self.planted = verb, set(planted)
        dice = self._dice = Dice(seed)
        self.nodes = self._nodes(3 if on_kind else dice.randint(3, 4 if verb == "upgrade" else 5))
        self.leaving = [node.name for node in self.nodes if node.leaves]
        self.selector = "age=old" if dice.chance(0.3) else ""
        if verb == "upgrade" and len(self.leaving) < len(self.nodes):
            self.selector = "age=old"
        self.surge = dice.choice([0, 0, 1, 2]) if verb == "upgrade" else 0
        # The rehearsal is given no number of replicas, and must find the most that would run.
        self.is_open_ended = False
        self.apps, self.storage, self.workloads, self.limits = [], [], [], []
        # Every node of kind has the host's CPUs.
        self._taken = {"cpu"} if on_kind else set()
        self._gpus_a_pod = dice.choice([1, 1, 2])
        self._free_gpus = {node.name: node.gpus for node in self.nodes}
        self._populate(planted)

    def __str__(self):
        what = f"{self.verb} {self.leaving} surge={self.surge}"
        if self.verb == "scale":
            what = f"scale {self.scaled.target} to {self.replicas}"
        budgets = [f"{one['metadata']['name']}: {one['spec']}" for one in self.limits]
        return "\n".join(map(str, [what, *map(vars, self.nodes), *self.apps, *budgets]))

    def _nodes(self, count):
        """The first of the shuffled nodes always leaves, and the last can take any plain pod."""
        dice = self._dice
        names = dice.sample([f"node{number + 1:02}" for number in range(count)], count)
        leaving = count if self.verb == "upgrade" and dice.chance(0.7) else dice.choice([1, 1, 2])
        zones = ["east", "west", "north"][: dice.randint(2, 3)]
        zones = dice.sample(list(islice(cycle(zones), count)), count)
        nodes = [
            Node(
                name,
                zones[place],
                pool=dice.choice(["blue", "green"]),
                is_tainted=place < count - 1 and dice.chance(0.25),
                leaves=place < leaving,
                gpus=dice.randint(0 if place else 2, 3),
            )
            for place, name in enumerate(names)
        ]
        return sorted(nodes, key=lambda node: node.name)

    def _populate(self, planted):
        dice = self._dice
        self._add_gpu_tenant()
        for cause in planted:
            self._add(self._plant(cause))
        for _ in range(dice.randint(2, 3)):
            self._add(self._draw(self._is_harmless))
        for _ in range(dice.randint(1, 3) if planted else 0):
            self._add(self._draw(lambda app: True))
        if self.verb == "scale":
            self._choose_scaling()
        if dice.chance(0.3):
            self._add_budget_sharers()
        if dice.chance(0.5):
            self._add_daemon_set()

    def _new_app(self, kind, **traits):
        name = f"app{len(self.apps)}"
        namespace = self._dice.choice(["default", "default", "shop"])
        return App(name, name if traits.get("rule") == "quota" else namespace, kind, **traits)

    def _plant(self, cause):
        dice = self._dice
        ways = [way for way in _PLANTS[cause] if way.get("rule") not in self._taken]
        # A new node cures all but the tie to a hostname, which puts no limit on scaling.
        if cause == "unmet-rule" and self.verb in ("upgrade", "scale"):
            ways = ways[:1] if self.verb == "upgrade" else ways[1:]
        kind = dice.choice(["Deployment", "Deployment", "StatefulSet"])
        traits = {"kind": kind, "budget": dice.choice(["", "lenient"])} | dice.choice(ways)
        app = self._new_app(**self._traits(traits))
        self._place(app, first=self._first_to_leave(app))
        return app

    def _first_to_leave(self, app):
        return self._dice.choice([node for node in self._places(app) if node.leaves])

    def _draw(self, is_wanted):
        dice = self._dice
        while True:
            traits = {
                "kind": dice.choice(["Deployment"] * 6 + ["StatefulSet"] * 3 + ["Pod"]),
                "rule": dice.choice([rule for rule in _RULES if rule not in self._taken]),
                "budget": dice.choice(_BUDGETS),
                "health": dice.choice(["ready"] * 6 + ["unready", "mixed"]),
                "pool": dice.choice(["", "", "", "blue", "green"]),
                "tolerates": dice.chance(0.5),
                "scratch": dice.chance(0.12),
                "full": dice.chance(0.3),
            }
            app = self._new_app(**self._traits(traits))
            if self._places(app):
                self._place(app)
                if is_wanted(app):
                    return app

    def _traits(self, traits):
        rule = traits.get("rule", "")
        if traits["kind"] == "Pod":
            rule = traits["rule"] = ""
        if rule in _VOLUMES:
            traits["kind"] = "StatefulSet"
        if rule in (*_VOLUMES, *_BY_ZONE, "hostname"):
            # A second limit on its nodes would give a Pending pod two causes.
            traits |= {"pool": "", "tolerates": True}
        if rule == "quota":
            traits |= {"kind": "Deployment", "budget": "", "pool": "", "tolerates": True}
        if rule == "spread" and self.verb == "upgrade":
            # Ties decide how many of its pods gather on a node, and so whether a budget holds one.
            traits["budget"] = ""
        if traits.get("health") == "mixed":
            # With few places, it would matter whether a Ready pod or an unready one went first.
            is_safe = self.verb == "drain" and traits["kind"] != "Pod" and not rule
            traits |= {"pool": ""} if is_safe else {"health": "ready"}
        return traits

    def _places(self, app, nodes=None):
        """A node for each pod of the app that these nodes could hold."""
        nodes = [
            node
            for node in (self.nodes if nodes is None else nodes)
            if app.pool in ("", node.pool) and (app.tolerates or not node.is_tainted)
        ]
        if app.rule == "gpu":
            room = {node: self._free_gpus[node.name] // self._gpus_a_pod for node in nodes}
            return [node for node in nodes for _ in range(room[node])]
        if app.rule in _BY_ZONE:
            shuffled = self._dice.sample(nodes, len(nodes))
            return list({node.zone: node for node in shuffled}.values())
        return nodes if app.rule in _ONE_A_NODE else nodes * _ROOMY

    def _place(self, app, first=None):
        dice, places = self._dice, self._places(app)
        dice.shuffle(places)
        if first:
            places.remove(first)
            places.insert(0, first)
        count = 1 if app.kind == "Pod" else dice.randint(1, 4)
        if app.full and app.rule in ("gpu", "zones-apart", *_ONE_A_NODE):
            count = len(places)
            app.waiting = int(app.kind == "Deployment" and not app.budget and dice.chance(0.3))
        if app.rule == "spread":
            places *= _ROOMY  # Zone by zone, so that it starts in balance.
        elif app.rule == "hostname":
            places = places[:1] * count
        app.homes = places[:count]
        if app.health == "mixed" and count == 1:
            app.health = "unready"
        if app.health != "ready":
            app.unready = len(app.homes) if app.health == "unready" else dice.randint(1, count - 1)

    def _is_harmless(self, app):
        """Whether the app surely blocks nothing. Some for which this is false block nothing too."""
        if self.verb == "scale" or not any(node.leaves for node in app.homes):
            return True
        if app.kind == "Pod" or app.scratch or app.rule in ("hostname", "local-volume"):
            return False
        if app.rule == "quota":
            return not app.full
        if self.verb != "outage" and app.budget not in ("", "lenient"):
            return False
        if self.verb != "upgrade":
            return self._fits(app, [node for node in self.nodes if not node.leaves])
        without_one = ([other for other in self.nodes if other != node] for node in self.nodes)
        return not app.budget or self.surge or all(self._fits(app, rest) for rest in without_one)

    def _fits(self, app, nodes):
        zones = {node.zone for node in nodes}
        if app.rule == "zonal-volume":
            return all(node.zone in zones for node in app.homes)
        if app.rule == "spread" and all(node.zone in zones for node in self.nodes):
            return True
        return len(self._places(app, nodes)) >= len(app.homes)

    def _choose_scaling(self):
        """The planted app grows past its room. With none, an app grows to fill its room exactly."""
        if self.planted:
            self.scaled = next(app for app in self.apps if app.full)
            self.replicas = len(self.scaled.homes) + self._dice.randint(1, 3)
            self.is_open_ended = self._dice.chance(0.3)
            return
        rules = ("", "gpu", *_ONE_A_NODE, *_BY_ZONE)
        app = self.scaled = self._draw(
            lambda app: app.kind != "Pod" and app.rule in rules and not (app.full or app.unready)
        )
        self._add(app)
        self.replicas = max(len(app.homes), min(len(self._places(app)), 8))

    def _add_gpu_tenant(self):
        """It takes room on a node that stays."""
        homes = [node for node in self.nodes if node.gpus >= self._gpus_a_pod and not node.leaves]
        if homes and self._dice.chance(0.4):
            home = self._dice.choice(homes)
            self._add(self._new_app("Deployment", rule="gpu", homes=[home]))
            self._free_gpus[home.name] -= self._gpus_a_pod
            self._taken.remove("gpu")

    def _add_budget_sharers(self):
        dice, replicas = self._dice, 0
        for kind in ("Deployment", dice.choice(["Deployment", "StatefulSet"])):
            app = App(f"app{len(self.apps)}", "shop", kind)
            self._place(app)
            self._add(app, tier="front")
            replicas += len(app.homes)
        sort = dice.choice(["lenient", "any"]) if self.planted else "lenient"
        self._add_budget("front", "shop", {"tier": "front"}, self._budget(sort, replicas))

    def _add_daemon_set(self):
        """A drain passes over its pods, whatever their data and their budget."""
        dice = self._dice
        app = App("agent", "shop", "DaemonSet", scratch=dice.chance(0.5))
        app.tolerates, app.pool = dice.chance(0.5), dice.choice(["", "blue"])
        self.workloads.append(self._workload(app, {"app": app.name}))
        if dice.chance(0.3):
            self._add_budget(app.name, app.namespace, {"app": app.name}, {"minAvailable": 9})

    def _add(self, app, **labels):
        own = {"app": app.name}
        self.apps.append(app)
        self._taken |= {app.rule} & {"gpu", "cpu"}
        self.workloads.append(self._workload(app, own | labels))
        if app.rule in _VOLUMES:
            self._add_volumes(app)
        if app.rule == "quota":
            # While pods come and go, a quota can let one too many in. So a full one is used up by
            # the pods that stay, and never has room at all.
            staying = sum(not home.leaves for home in app.homes)
            pods = staying if app.full else len(app.homes) + self._dice.randint(0, 1)
            quota = thing("ResourceQuota", app.name, spec={"hard": {"pods": str(pods)}})
            self.limits.append(_within(app.namespace, quota))
        sorts = {"": [], "two": ["lenient", "any"]}.get(app.budget, [app.budget])
        for number, sort in enumerate(sorts):
            spec = self._budget(sort, len(app.homes), app.unready)
            self._add_budget(f"{app.name}-{number}", app.namespace, own, spec)

    def _budget(self, sort, replicas, unready=0):
        """A lenient budget lets a pod go, and a strict one does not. Percentages round up."""
        dice = self._dice
        lenient = [
            {"maxUnavailable": unready + 1},
            {"minAvailable": max(replicas - unready - 1, 0)},
        ]
        if not unready:
            lenient += [{"maxUnavailable": dice.choice([2, "1%", "50%", "100%"])}]
            lenient += [{"minAvailable": "50%"}] * (replicas > 1)
        strict = [
            {"maxUnavailable": dice.choice([0, "0%"])},
            {"minAvailable": dice.choice(["100%", "95%"])},
            {"minAvailable": replicas + dice.randint(0, 1)},
        ]
        amount = dice.choice([0, 1, 2, 3, "25%", "50%", "67%"])
        anything = [{dice.choice(["minAvailable", "maxUnavailable"]): amount}]
        policies = [None, "IfHealthyBudget", "AlwaysAllow"]
        if unready and sort != "any":
            policies = policies[2:] if sort == "lenient" else policies[:2]
        spec = dice.choice({"lenient": lenient, "strict": strict, "any": anything}[sort])
        policy = dice.choice(policies)
        return spec | ({"unhealthyPodEvictionPolicy": policy} if policy else {})

    def _add_budget(self, name, namespace, labels, spec):
        [(key, value)] = labels.items()
        selectors = [{"matchLabels": labels}, {"matchExpressions": [expression(key, "In", value)]}]
        spec = spec | {"selector": self._dice.choice(selectors)}
        self.limits.append(_within(namespace, thing("PodDisruptionBudget", name, spec=spec)))

    def _add_volumes(self, app):
        for number, home in enumerate(app.homes):
            name = f"data-{app.name}-{number}"
            key, value = (HOSTNAME, home.name) if app.rule == "local-volume" else (ZONE, home.zone)
            holder = {"namespace": app.namespace, "name": name}
            disk = volume(
                name, STORAGE_CLASS, where=[expression(key, "In", value)], claimRef=holder
            )
            disk["spec"]["local"] = disk["spec"].pop("hostPath")
            bound = claim(name, STORAGE_CLASS, volumeName=name)
            self.storage += [disk, _within(app.namespace, bound)]

    def _workload(self, app, labels):
        template = pod(app.name, namespace=app.namespace, labels=labels, **self._pod_spec(app))
        template["spec"]["containers"][0] |= self._container(app)
        if app.kind == "Pod":
            return template
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
        }
        if app.kind != "DaemonSet":
            spec["replicas"] = len(app.homes) + app.waiting
        if app.kind == "StatefulSet":
            in_order = not app.unready and self._dice.chance(0.5)
            spec["podManagementPolicy"] = "OrderedReady" if in_order else "Parallel"
        if app.rule in _VOLUMES:
            spec["volumeClaimTemplates"] = [claim("data", STORAGE_CLASS)]
        return _within(app.namespace, thing(app.kind, app.name, spec=spec))

    def _pod_spec(self, app):
        own = {"app": app.name}
        spec = {"terminationGracePeriodSeconds": 1, "tolerations": []}
        if app.tolerates:
            spec["tolerations"].append({"key": "team", "value": "data"})
        if self.verb == "outage":
            # In place of the default, which is five minutes.
            patience = {} if app.clings else {"tolerationSeconds": 1}
            spec["tolerations"].append(_UNREACHABLE | {"effect": "NoExecute"} | patience)
        if app.pool:
            spec["nodeSelector"] = {"pool": app.pool}
        if app.scratch:
            spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        if app.unready:
            spec["readinessGates"] = [{"conditionType": GATE}]
        match app.rule:
            case "hostname":
                spec["nodeSelector"] = {HOSTNAME: app.homes[0].name}
            case "apart":
                spec["affinity"] = apart(term(own))
            case "zones-apart":
                spec["affinity"] = apart(term(own, ZONE))
            case "spread":
                spec["topologySpreadConstraints"] = spread(own, ZONE)
        return spec

    def _container(self, app):
        match app.rule:
            case "gpu":
                return {"resources": {"limits": {GPU: str(self._gpus_a_pod)}}}
            case "cpu":
                return {"resources": {"requests": {"cpu": "2500m"}}}  # Of a simulated node's 4.
            case "port":
                return {"ports": [{"containerPort": 80, "hostPort": 8000 + len(self.apps)}]}
            case "local-volume" | "zonal-volume":
                return {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        return {}


def _within(namespace, obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}

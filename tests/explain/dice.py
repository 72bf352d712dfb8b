"""Random nodes and pods. The vocabulary is small, so that rules often meet."""

import random

from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from schedlab.rules.taints import CORDON_TAINT, EFFECTS
from tests.explain.builders import PREFERRED, REQUIRED, container, expression

NAMESPACES = {"default": {}, "gold": {"tier": "gold"}, "silver": {"tier": "silver"}}
# Neither class preempts, so a Pending probe leaves the cluster as it was.
PRIORITIES = {"level": 0, "above": 10}

_NODE_LABELS = {
    ZONE: ["east", "west", "north"],
    "rack": ["r1", "r2"],
    "disk": ["ssd", "hdd", ""],
    "ram": ["4", "8", "016", "7.5", "many"],
}
_POD_LABELS = {"app": ["web", "db"], "rev": ["1", "2"]}
_TAINT_KEYS = ["spray", "team"]
_TAINT_VALUES = ["", "x", "y"]
_TOPOLOGY_KEYS = [HOSTNAME, HOSTNAME, ZONE, ZONE, "rack"]
_REQUESTS = {
    "cpu": ["100m", "0.5", "1", "1500m", "3", "0"],
    "memory": ["100M", "1Gi", "1.5Gi", "2e9", "6Gi"],
    "ephemeral-storage": ["1Gi", "60Gi"],
}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, make, most):
        return [make() for _ in range(self.randint(1, most))]

    def optional(self, **fields):
        """Each field is `(probability, maker)`."""
        return {name: make() for name, (odds, make) in fields.items() if self.chance(odds)}

    def picks(self, vocabulary, probability):
        return {key: self.choice(vs) for key, vs in vocabulary.items() if self.chance(probability)}

    def node_patch(self):
        taints = {
            (self.choice(_TAINT_KEYS), self.choice(EFFECTS)): self.choice(_TAINT_VALUES)
            for _ in range(self.choice([0, 0, 0, 1, 2]))
        }
        cordoned = self.chance(0.1)
        listed = [{"key": k, "effect": effect, "value": v} for (k, effect), v in taints.items()]
        return {
            "metadata": {"labels": dict.fromkeys(_NODE_LABELS) | self.picks(_NODE_LABELS, 0.85)},
            # The cordon's taint too, or the node controller would add it a moment later.
            "spec": {"unschedulable": cordoned, "taints": listed + [CORDON_TAINT] * cordoned},
        }

    def room(self):
        return {
            "cpu": self.choice(["1", "2500m", "8"]),
            "memory": self.choice(["2Gi", "3G", "32Gi"]),
            "ephemeral-storage": "100Gi",
            "pods": self.choice(["2", "4", "110", "110"]),
            GPU: self.choice(["0", "1", "4"]),
        }

    def metadata(self):
        namespace = self.choice(["default"] * 5 + list(NAMESPACES))
        return {"namespace": namespace, "labels": self.picks(_POD_LABELS, 0.85)}

    def pod(self, nodes):
        affinity = self.optional(
            nodeAffinity=(0.3, lambda: self.node_affinity(nodes)),
            podAffinity=(0.2, lambda: {REQUIRED: self.some(self.affinity_term, 2)}),
            podAntiAffinity=(0.2, lambda: {REQUIRED: self.some(self.affinity_term, 2)}),
        )
        spec = self.optional(
            tolerations=(0.6, lambda: self.some(self.toleration, 3)),
            nodeSelector=(0.2, lambda: self.picks(_NODE_LABELS, 0.3)),
            topologySpreadConstraints=(0.4, self.constraints),
            initContainers=(0.15, lambda: [self.init_container(f"init{n}") for n in range(2)]),
        )
        spec["containers"] = [self.container(f"c{n}") for n in range(self.choice([1, 1, 2]))]
        if self.chance(0.25):
            spec["containers"][0]["ports"] = [self.port()]
        spec |= {"affinity": affinity, "priorityClassName": self.choice(["level", *PRIORITIES])}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": self.metadata(), "spec": spec}

    def container(self, name):
        amounts = self.picks(_REQUESTS, 0.2)
        gpus = {GPU: self.choice(["1", "2"])} if self.chance(0.06) else {}
        if self.chance(0.3):
            return container(name, resources={"limits": amounts | gpus})
        return container(name, resources={"requests": amounts, "limits": gpus})

    def init_container(self, name):
        sidecar = self.optional(restartPolicy=(0.5, lambda: "Always"))
        return self.container(name) | sidecar | self.optional(ports=(0.2, lambda: [self.port(81)]))

    def port(self, number=80):
        return {"containerPort": number, "hostPort": number} | self.optional(
            protocol=(0.2, lambda: "UDP"),
            hostIP=(0.3, lambda: self.choice(["127.0.0.1", "127.0.0.2", "0.0.0.0"])),
        )

    def toleration(self):
        effect = self.optional(effect=(0.5, lambda: self.choice(EFFECTS)))
        key = self.choice([*_TAINT_KEYS, *_TAINT_KEYS, CORDON_TAINT["key"], ""])
        if not key or self.chance(0.4):
            return {"key": key, "operator": "Exists"} | effect
        return {"key": key, "value": self.choice(_TAINT_VALUES)} | effect

    def expression(self, vocabulary, operators=("In", "In", "NotIn", "Exists", "DoesNotExist")):
        key, operator = self.choice(list(vocabulary)), self.choice(operators)
        values = self.sample(vocabulary[key], self.randint(1, 2)) if "In" in operator else []
        return expression(key, operator, *values)

    def node_expression(self):
        if self.chance(0.3):
            return expression("ram", self.choice(["Gt", "Lt"]), self.choice(["4", "8", "9", "7.5"]))
        return self.expression(_NODE_LABELS)

    def node_affinity(self, nodes):
        def by_name():
            operator = self.choice(["In", "In", "NotIn"])
            return expression("metadata.name", operator, self.choice([*nodes, "nowhere"]))

        def term():
            return self.optional(
                matchExpressions=(0.85, lambda: self.some(self.node_expression, 2)),
                matchFields=(0.25, lambda: self.some(by_name, 2)),
            )

        def preferred():
            return [
                {"weight": 5, "preference": {"matchExpressions": [self.expression(_NODE_LABELS)]}}
            ]

        required = {REQUIRED: {"nodeSelectorTerms": self.some(term, 2)}}
        return required | self.optional(**{PREFERRED: (0.2, preferred)})

    def pod_selector(self, *label_key_fields):
        if self.chance(0.04):
            return {}
        app = {"app": _POD_LABELS["app"]}
        selector = self.optional(
            matchLabels=(0.7, lambda: self.picks(app, 1)),
            matchExpressions=(0.3, lambda: [self.expression(app)]),
        )
        keys = {self.choice(label_key_fields): ["rev"]} if self.chance(0.25) else {}
        return {"labelSelector": selector} | keys

    def affinity_term(self):
        tiers = {"tier": ["gold", "silver"]}
        return (
            {"topologyKey": self.choice(_TOPOLOGY_KEYS)}
            | self.pod_selector("matchLabelKeys", "mismatchLabelKeys")
            | self.optional(
                namespaces=(0.15, lambda: self.sample(list(NAMESPACES), 2)),
                namespaceSelector=(0.2, lambda: {"matchLabels": self.picks(tiers, 0.6)}),
            )
        )

    def constraints(self):
        return [self.constraint(key) for key in dict.fromkeys(self.sample(_TOPOLOGY_KEYS, 2))]

    def constraint(self, key):
        is_hard = self.chance(0.8)
        return (
            {"topologyKey": key, "maxSkew": self.choice([1, 1, 1, 2])}
            | {"whenUnsatisfiable": "DoNotSchedule" if is_hard else "ScheduleAnyway"}
            | self.pod_selector("matchLabelKeys")
            | self.optional(
                minDomains=(0.25 * is_hard, lambda: self.randint(1, 6)),
                nodeAffinityPolicy=(0.4, lambda: self.choice(["Honor", "Ignore"])),
                nodeTaintsPolicy=(0.4, lambda: self.choice(["Honor", "Ignore"])),
            )
        )

from itertools import islice, product
from typing import NamedTuple

from schedlab import Cluster
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import Obj, dig, labels_of, name_of
from schedlab.rules.selectors import selector_cases, selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import may_be_down
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import container, expression, landing_on, manifest, workload

lab = Lab(workers=6)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NEAR, AWAY = "podAffinity", "podAntiAffinity"
# With this, a Deployment's old pods have gone before its new ones are placed.
RECREATE = {"type": "Recreate"}


class Floor(NamedTuple):
    """Two zones of three workers, crossed by three pairs that share the label `key`."""

    nodes: list[str]
    key: str
    labels: dict[str, dict[str, str]]

    def label(self, cluster: Cluster) -> None:
        for node in cluster.workers:
            cluster.label(node, self.labels[node])

    def around(self, hosts: list[str], by: str) -> list[str]:
        """Return the workers that share their value of the label `by` with one of the hosts."""
        place = {node: self.labels[node].get(by, node) for node in self.nodes}
        return sorted(node for node in self.nodes if place[node] in map(place.get, hosts))

    def words(self, by: str) -> str:
        return {HOSTNAME: "on the same node", ZONE: "in the same zone"}.get(by, f"on the same {by}")


def draw_floor(dice: Dice) -> Floor:
    nodes, key = dice.shuffled(lab.workers), dice.choice(["switch", "circuit", "subnet"])
    zones, groups = dice.sample(["east", "north", "south", "west"], 2), dice.names(3)
    labels = {node: {ZONE: zones[n // 3], key: groups[n % 3]} for n, node in enumerate(nodes)}
    return Floor(nodes, key, labels)


def term(by: str, *expressions: Obj) -> Obj:
    return {"topologyKey": by, "labelSelector": {"matchExpressions": list(expressions)}}


def deployment(name: str, replicas: int, strategy: Obj, spec: Obj, release: str = "") -> Obj:
    main = container(env=[{"name": "RELEASE", "value": release}]) if release else container()
    pod = spec | {"containers": [main]}
    return workload("Deployment", name, pod, replicas=replicas, strategy=strategy)


def picks(
    one: Obj, own: str, labels: dict[str, str], namespace: str, its_labels: dict[str, str]
) -> bool:
    """Return whether a term in the namespace `own` is about such a pod in `namespace`."""
    named, selector = one.get("namespaces", []), one.get("namespaceSelector")
    if not named and selector is None:
        named = [own]
    is_in_reach = namespace in named or (selector is not None and selects(selector, its_labels))
    return is_in_reach and selects(one.get("labelSelector"), labels)


def allowed(kind: str, terms: list[Obj], picked: list[Obj], nodes: list[Obj]) -> set[str]:
    """Return the nodes that the terms allow, if the only other pod is on the first node."""
    host = labels_of(nodes[0])

    def is_near(node: Obj, one: Obj) -> bool:
        key = one["topologyKey"]
        return key in host and labels_of(node).get(key) == host[key]

    if kind == NEAR:
        return {name_of(n) for n in nodes if all(t in picked and is_near(n, t) for t in terms)}
    return {name_of(n) for n in nodes if not any(is_near(n, t) for t in picked)}


def expect_rule(expect: Expect, app: str, kind: str, wanted: Obj) -> None:
    """Expect the app's required terms of this kind to mean `wanted`, however they are written."""
    terms = dig(expect.deployment(app).spec, "affinity", kind, REQUIRED, default=[])
    fault = rule_fault(expect.now, expect.namespace, kind, terms, wanted)
    expected = f"{app} should have the required {kind} rule that the task describes"
    expect.that(not fault, expected, fault)


def rule_fault(now: Snapshot, own: str, kind: str, terms: list[Obj], wanted: Obj) -> str:
    if not terms:
        return "it has none"
    for field in ("matchLabelKeys", "mismatchLabelKeys"):
        if any(one.get(field) for one in terms):
            return f"it has {field} too"
    selectors = [one.get("labelSelector") or {} for one in (wanted, *terms)]
    cases = list(islice(selector_cases(*selectors), 1000))
    if len(cases) == 1000:
        return "its selectors are too long to check"
    named = [name for one in terms for name in one.get("namespaces", [])]
    namespaces = {
        name: {"kubernetes.io/metadata.name": name} for name in [own, *named, "a-new-one"]
    } | {name_of(one): labels_of(one) for one in now.namespaces}
    # Each worker has another set of neighbours for each key, so one host tells the keys apart.
    nodes = [node for node in now.nodes if name_of(node) in lab.workers]
    for (namespace, its_labels), labels in product(namespaces.items(), cases):
        pod = labels, namespace, its_labels
        right, given = (
            allowed(kind, some, [t for t in some if picks(t, own, *pod)], nodes)
            for some in ([wanted], terms)
        )
        if right != given:
            text = ",".join(f"{key}={value}" for key, value in labels.items()) or "no labels"
            node = min(right ^ given)
            found = f"it would {'allow' if node in given else 'rule out'} {node}"
            where = f"the namespace {namespace}, with {text}, on {name_of(nodes[0])}"
            return f"{found} if the only other pod were in {where}"
    return ""


def expect_only_rules_changed(expect: Expect, app: str, *kinds: str) -> None:
    subject = expect.deployment(app).unchanged(apart_from="affinity", exactly=True)
    extra = [
        f"{'required' if field == REQUIRED else 'preferred'} {kind}"
        for kind, rules in subject.spec.get("affinity", {}).items()
        for field in (REQUIRED, PREFERRED)
        if rules.get(field) and (field == PREFERRED or kind not in kinds)
    ]
    expected = f"{app} should have no rule that the task does not ask for"
    expect.that(not extra, expected, f"it has {' and '.join(extra)}")
    is_paused = subject.object["spec"].get("paused")
    expect.that(not is_paused, f"{app} should roll out its template", "its rollout is paused")


@lab.exercise(points=2)
class ChooseTheNeighbours:
    """Choose the neighbours"""

    level = 1
    lesson = "07-pod-affinity#How near is near?"
    hints = [
        "A term has two halves. `labelSelector` says which pods, and `topologyKey` how near.",
        "Try `kubectl explain deployment.spec.template.spec.affinity.{{ kind }} --recursive`.",
    ]
    explanation = """
        The selector picks pods, and the `topologyKey` names a label of nodes. Two nodes are one
        place if they have the same value for it. All parts of one selector must hold together,
        so "this or that" goes in one list of values.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.value, self.second, *self.pods = dice.names(6)
        self.floor = draw_floor(dice)
        self.replicas = dice.between(2, 3)
        self.kind, self.opposite = dice.shuffled([NEAR, AWAY])
        self.by, self.other_by = dice.sample([HOSTNAME, ZONE, self.floor.key], 2)
        self.key = key = dice.choice(["team", "service", "role"])
        self.track, other_track = dice.sample(["stable", "canary", "beta"], 2)
        ours = {key: self.value, "track": self.track}
        # Of the three pods, the rule is about the first two. The third is a near miss.
        self.which, expressions, self.labels = dice.choice(
            [
                (
                    f"the label `{key}={self.value}` or `{key}={self.second}`",
                    [expression(key, "In", self.value, self.second)],
                    [ours, {key: self.second}, {key: self.pods[2]}],
                ),
                (
                    f"both the labels `{key}={self.value}` and `track={self.track}`",
                    [expression(key, "In", self.value), expression("track", "In", self.track)],
                    [ours, ours, ours | {"track": other_track}],
                ),
                (
                    f"the label `{key}={self.value}` but not `track={other_track}`",
                    [expression(key, "In", self.value), expression("track", "NotIn", other_track)],
                    [ours, {key: self.value}, ours | {"track": other_track}],
                ),
                (
                    f"the label `{key}={self.value}` and a `track` label with any value",
                    [expression(key, "In", self.value), expression("track", "Exists")],
                    [ours, ours | {"track": other_track}, {key: self.value}],
                ),
            ]
        )
        self.term = term(self.by, *expressions)
        self.manifest = deployment(self.app, self.replicas, RECREATE, {})

    def scene(self, cluster: Cluster) -> None:
        self.floor.label(cluster)
        hosts = [*self.floor.nodes[:2], self.floor.nodes[5]]
        for name, node, labels in sorted(zip(self.pods, hosts, self.labels, strict=True)):
            cluster.run(name, labels=labels, node_selector={HOSTNAME: node})
        cluster.wait()
        with landing_on(cluster, self.floor.nodes[5 if self.kind == NEAR else 0]):
            cluster.apply(self.manifest)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"deployment/{self.app}")
        expect_only_rules_changed(expect, self.app, self.kind)
        expect_rule(expect, self.app, self.kind, self.term)
        near = self.floor.around(self.floor.nodes[:2], self.by)
        away = [node for node in lab.workers if node not in near]
        expect.deployment(self.app).running(on=near if self.kind == NEAR else away)


@lab.exercise(points=3)
class FriendsAndRivals:
    """Friends and rivals"""

    level = 2
    lesson = "07-pod-affinity#Keep apart"
    hints = [
        "You need one term under `podAffinity` and one under `podAntiAffinity`, each with its own "
        "`topologyKey`.",
        "A term looks only in its pod's own namespace, unless it has a list of `namespaces`. "
        "`namespaceSelector: {}` means all of them.",
    ]
    explanation = """
        A node must pass both rules, and each rule has its own idea of "near". Each also has its
        own reach: a term sees only its pod's own namespace, until you name others. An
        anti-affinity that looks in the wrong namespace gives no error, and keeps nothing apart.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.friend, self.rival, self.elsewhere = dice.names(4)
        self.floor = floor = draw_floor(dice)
        self.replicas = dice.between(2, 3)
        # The rival closes some of the workers around the friend, and never all of them.
        self.near_by, self.away_by, rival_at = dice.choice(
            [
                (ZONE, HOSTNAME, 1),
                (ZONE, floor.key, 4),
                (floor.key, HOSTNAME, 3),
                (floor.key, ZONE, 4),
            ]
        )
        self.friend_host, self.rival_host = floor.nodes[0], floor.nodes[rival_at]
        self.friend_key, self.rival_key = dice.sample(["app", "service", "role", "team"], 2)
        self.terms = {
            NEAR: term(self.near_by, expression(self.friend_key, "In", self.friend)),
            AWAY: term(self.away_by, expression(self.rival_key, "In", self.rival)),
        }
        self.abroad, self.local = dice.shuffled([NEAR, AWAY])
        self.is_anywhere = dice.choice([True, False])
        self.reach = {self.local: f"the namespace `{self.namespace}`"}
        if self.is_anywhere:
            self.terms[self.abroad]["namespaceSelector"] = {}
            self.reach[self.abroad] = "any namespace, even one that is made later"
        else:
            self.terms[self.abroad]["namespaces"] = [self.elsewhere]
            self.reach[self.abroad] = f"the namespace `{self.elsewhere}`"
        self.affinity = {kind: {REQUIRED: [one]} for kind, one in self.terms.items()}
        self.manifest = deployment(self.app, self.replicas, RECREATE, {})

    def scene(self, cluster: Cluster) -> None:
        self.floor.label(cluster)
        cluster.apply(manifest("Namespace", self.elsewhere))
        for kind, name, key, node in (
            (NEAR, self.friend, self.friend_key, self.friend_host),
            (AWAY, self.rival, self.rival_key, self.rival_host),
        ):
            where = self.elsewhere if kind == self.abroad else self.namespace
            cluster.run(name, labels={key: name}, node_selector={HOSTNAME: node}, namespace=where)
        cluster.wait()
        with landing_on(cluster, self.floor.nodes[4]):
            cluster.apply(self.manifest)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.others_unchanged(f"deployment/{self.app}")
        expect_only_rules_changed(expect, self.app, NEAR, AWAY)
        right = []
        for kind in (NEAR, AWAY):
            with expect.part(1.5):
                expect_rule(expect, self.app, kind, self.terms[kind])
                right.append(kind)
        # One wrong rule can leave the pods Pending. That must not cost the other rule's points.
        if len(right) == 2:
            near = self.floor.around([self.friend_host], self.near_by)
            closed = self.floor.around([self.rival_host], self.away_by)
            expect.deployment(self.app).running(on=[node for node in near if node not in closed])


def expect_released(expect: Expect, app: str, release: str) -> None:
    pods = expect.deployment(app).pods
    wanted = {"name": "RELEASE", "value": release}
    old = [pod for pod in pods if wanted not in pod["spec"]["containers"][0].get("env", [])]
    expected = f"Every pod of {app} should have RELEASE={release}"
    expect.that(not old, expected, f"{len(old)} of its {len(pods)} pods lack it")


@lab.exercise(points=4)
class ReleaseDay:
    """Release day"""

    level = 3
    lesson = "07-pod-affinity#The rollout that never ends"
    hints = [
        "Each Deployment has one Pending pod. Describe it, and read its rule with `-o yaml`.",
        "A new pod of `{{ app }}` needs a worker of its pool with no old pod on it. For "
        "`{{ follower }}`, test each field of the term against the real pods and nodes.",
    ]
    explanation = """
        `{{ app }}` was in a deadlock: no old pod could leave before a new one was Ready, and no
        new pod had a node before an old one left. A spare node ends that, and so does a strategy
        that stops old pods first. The term of `{{ follower }}` had {{ trouble }}, so no node
        could meet it.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.app, self.follower, self.leader, self.pool, self.old, self.new, stale = dice.names(7)
        self.floor = floor = draw_floor(dice)
        self.replicas = dice.between(3, 4)
        self.pool_key = dice.choice(["pool", "group", "fleet"])
        self.spare, *self.members = dice.sample(lab.workers, self.replicas + 1)
        # With none down, the way out is the spare worker.
        self.down = dice.between(1, 2) if dice.choice([True, False]) else 0
        self.by, self.other_by = dice.sample([HOSTNAME, ZONE, floor.key], 2)
        self.key, other_key = dice.sample(["service", "role", "component"], 2)
        self.term = term(self.by, expression(self.key, "In", self.leader))
        unknown = {HOSTNAME: "hostname", ZONE: "zone"}.get(self.by, f"example.com/{self.by}")
        self.trouble, flaw = dice.choice(
            [
                ("a `topologyKey` that no node has", {"topologyKey": unknown}),
                ("the wrong label key", term(self.by, expression(other_key, "In", self.leader))),
                ("the wrong label value", term(self.by, expression(self.key, "In", stale))),
                ("the wrong namespace", {"namespaces": [stale]}),
            ]
        )
        self.flawed = self.term | flaw

    def scene(self, cluster: Cluster) -> None:
        self.floor.label(cluster)
        cluster.label(sorted(self.members), {self.pool_key: self.pool})
        host = {HOSTNAME: self.floor.nodes[0]}
        cluster.run(self.leader, labels={self.key: self.leader}, node_selector=host)
        careful = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        in_pool = {"nodeSelector": {self.pool_key: self.pool}}
        own = term(HOSTNAME, expression("app", "In", self.app))
        # Only the new release has anti-affinity: the scheduler can overlook, for minutes, a pod
        # that was held back by nothing but the rule of a pod that has left.
        spread = own | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        before = in_pool | {"topologySpreadConstraints": [spread]}
        cluster.apply(deployment(self.app, self.replicas, careful, before, self.old))
        cluster.wait()
        with landing_on(cluster, self.floor.nodes[5]):
            cluster.apply(deployment(self.follower, 2, careful, {}, self.old))
        apart = in_pool | {"affinity": {AWAY: {REQUIRED: [own]}}}
        cluster.apply(deployment(self.app, self.replicas, careful, apart, self.new))
        beside = {"affinity": {NEAR: {REQUIRED: [self.flawed]}}}
        cluster.apply(deployment(self.follower, 2, careful, beside, self.new))

    def check(self, expect: Expect) -> None:
        free = [f"deployment/{self.follower}"]
        if self.down:
            expect.nodes().unchanged()
            free.append(f"deployment/{self.app}")
        else:
            others = [name for name in map(name_of, expect.before.nodes) if name != self.spare]
            expect.nodes(others).unchanged()
            expect.nodes(self.spare).unchanged(apart_from_labels=self.pool_key)
        expect.others_unchanged(*free)
        app = expect.deployment(self.app).unchanged(apart_from="strategy", exactly=True)
        expect_only_rules_changed(expect, self.follower, NEAR)
        with expect.part(2):
            expect_released(expect, self.app, self.new)
            app.running(on=sorted(self.members if self.down else [*self.members, self.spare]))
            expect.always_ready({"app": self.app}, at_least=self.replicas - self.down)
            if self.down:
                down = may_be_down(app.object)
                expected = f"A rollout of {self.app} should be able to stop {self.down} at once"
                expect.that(down == self.down, expected, f"its strategy can stop {down}")
            else:
                expect.nodes(self.spare).labelled(f"{self.pool_key}={self.pool}")
        with expect.part(2):
            expect_rule(expect, self.follower, NEAR, self.term)
            expect_released(expect, self.follower, self.new)
            near = self.floor.around(self.floor.nodes[:1], self.by)
            expect.deployment(self.follower).running(on=near)

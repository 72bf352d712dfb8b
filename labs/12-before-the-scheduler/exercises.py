import json
import re
from collections import Counter
from copy import deepcopy
from uuid import NAMESPACE_DNS, uuid5

from schedlab import WORKERS, Cluster
from schedlab.rules.layout import GPU, HOSTNAME, PAUSE_IMAGE, ZONE
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    is_cordoned,
    labels_of,
    name_of,
    node_of,
    template_pod,
    uid_of,
)
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import tolerations_of
from schedlab_grader import Expect, Lab

lab = Lab()

SANDBOXES = ["node02", "node03"]
OUR_GATE = "example.com/storage"
NEW_PODS = "Admission changes a pod only when it is created. Restart the Deployment."
API_VERSIONS = {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "RuntimeClass": "node.k8s.io/v1"}

# One number in a LimitRange: what it applies to, its field, its resource, and its amount.
Rule = tuple[str, str, str, int]


def manifest(kind: str, name: str, **fields: object) -> Obj:
    head = {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": {"name": name}}
    return head | fields


def add(cluster: Cluster, kind: str, name: str, **fields: object) -> None:
    """Admission learns of a new rule a moment after it is stored."""
    cluster.apply(manifest(kind, name, **fields))
    cluster.wait()


def container(name: str, **requests: str) -> Obj:
    return {"name": name, "image": PAUSE_IMAGE, "resources": {"requests": requests}}


def gates(*names: str) -> Obj:
    return {"schedulingGates": [{"name": name} for name in names]}


def limit_rules(snapshot: Snapshot) -> dict[Rule, str]:
    """Each number in the LimitRanges of the default namespace, with its text."""
    return {
        (limit["type"], field, resource, amount(resource, value)): f"{field} {resource}: {value}"
        for one in snapshot.limitranges
        if one["metadata"]["namespace"] == "default"
        for limit in one["spec"]["limits"] or []
        for field in sorted(limit.keys() - {"type"})
        for resource, value in limit[field].items()
    }


def expect_limit_rules(expect: Expect, *wanted: tuple[str, str, str]) -> None:
    """The namespace's LimitRanges say just this: each a field, a resource and a quantity."""
    rules = limit_rules(expect.now)
    found = "the namespace has no LimitRange with a number in it"
    expect.that(rules, "A LimitRange should give containers their defaults", found)
    for field, resource, quantity in wanted:
        is_there = rules.pop(("Container", field, resource, amount(resource, quantity)), "")
        others = [
            text for rule, text in rules.items() if rule[:3] == ("Container", field, resource)
        ]
        expected = f"The LimitRange should have {field} {resource}: {quantity}"
        expect.that(is_there, expected, f"it has {others[0]}" if others else "it has none")
    fields = {rule[1] for rule in rules}
    why = "The field default sets a limit. For a request alone, use defaultRequest."
    expect.that(
        not rules,
        "The LimitRange should do nothing else",
        f"it also has {', '.join(rules.values())}",
        why if "default" in fields else "",
    )


def expect_requests(expect: Expect, pods: list[Obj], resource: str, quantity: str) -> None:
    for pod in pods:
        asked = dig(pod["spec"]["containers"][0], "resources", "requests", resource, default="0")
        is_right = amount(resource, asked) == amount(resource, quantity)
        expected = f"Each pod should request {quantity} of {resource}"
        expect.that(is_right, expected, f"{name_of(pod)} requests {asked}", NEW_PODS)


@lab.exercise(points=1)
class MissingOrPending:
    """Missing or Pending?"""

    hints = [
        "The quota decides first, and it does not look at the nodes. How many pods get past it?",
        "The scheduler sees only the pods that exist. For how many of them is there a GPU?",
    ]
    explanation = """
        The quota let five pods in, and the scheduler found a GPU for three of them. The two
        Pending pods use no GPU, but they do use the quota. So one Deployment has two problems,
        and each leaves its evidence in a different place.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(WORKERS, 1)
        add(cluster, "ResourceQuota", "gpus", spec={"hard": {f"requests.{GPU}": "5"}})

    def trial(self, cluster: Cluster) -> None:
        cluster.run("train", replicas=6, gpus=1)

    def check(self, expect: Expect) -> None:
        train = expect.deployment("train")
        running = sum(bool(node_of(pod)) for pod in train.pods)
        expect.answer("running", running, "A quota gives permission. It does not give GPUs.")
        why = "The quota counts every pod that exists, with or without a node."
        expect.answer("pending", len(train.pods) - running, why)
        missing = train.object["spec"]["replicas"] - len(train.pods)
        expect.answer("missing", missing, "A pod that would go over the quota is never stored.")


@lab.exercise(points=2)
class TheQuotaIsFull:
    """The quota is full"""

    hints = [
        "`!kubectl describe quota` says that 4 GPUs are used. How many do the Running pods have?",
        "Two pods are Pending. `!kubectl describe pod NAME` shows what each of them requests.",
    ]
    explanation = """
        `old-test` waited for a kind of node that the cluster does not have. It never got a GPU,
        but it held half of the quota. A forgotten Pending pod costs the nodes nothing, and can
        still block a whole team.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(["node01", "node02"], 4)
        add(cluster, "ResourceQuota", "gpus", spec={"hard": {f"requests.{GPU}": "4"}})
        for name in ("notebook", "render"):
            cluster.run(name, gpus=1)
        cluster.run("old-demo", node_selector={"card": "k80"})
        cluster.run("old-test", gpus=2, node_selector={"card": "k80"})
        labels = {"app": "train"}
        main = {"name": "main", "image": PAUSE_IMAGE, "resources": {"limits": {GPU: "1"}}}
        spec = {
            "replicas": 2,
            # A rolling restart would need quota for one more pod.
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [main]}},
        }
        cluster.apply(manifest("Deployment", "train", spec=spec))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("resourcequota/gpus")
        for name in ("notebook", "render"):
            expect.pod(name).undisturbed()
        expect.deployment("train").unchanged(exactly=True).running()
        found = "old-demo has gone too"
        why = "It requests no GPU, so it used none of the quota."
        expect.that(expect.now.pod("old-demo"), "Only one pod should be deleted", found, why)
        expect.pod("old-demo").undisturbed()


@lab.exercise(points=2)
class MustSpecify:
    """Say how much"""

    hints = [
        "Try `!kubectl describe replicaset -l app=legacy`. What must each container specify?",
        "Copy the example, and keep only `defaultRequest`. Then restart the Deployment.",
    ]
    explanation = """
        A quota on CPU or memory cannot count a pod that gives no number, so it refuses that pod.
        A LimitRange acts before the quota, and fills the number in. That is why most namespaces
        with a quota also have a LimitRange.
    """

    def scene(self, cluster: Cluster) -> None:
        hard = {"requests.cpu": "1", "requests.memory": "1Gi"}
        add(cluster, "ResourceQuota", "compute", spec={"hard": hard})
        cluster.run("legacy", replicas=2)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("resourcequota/compute")
        legacy = expect.deployment("legacy").unchanged(exactly=True)
        wanted = {"cpu": "50m", "memory": "32Mi"}
        expect_limit_rules(expect, *(("defaultRequest", *pair) for pair in wanted.items()))
        for resource, quantity in wanted.items():
            expect_requests(expect, legacy.pods, resource, quantity)
        limited = [
            pod for pod in legacy.pods if "limits" in pod["spec"]["containers"][0]["resources"]
        ]
        expect.that(not limited, "The pods should have no limit", "they still have one", NEW_PODS)
        legacy.running()


@lab.exercise(points=2)
class ARequestNobodyWrote:
    """A request that nobody wrote"""

    hints = [
        "Read the Annotations in `!kubectl describe pods`. Then ask kubectl for that object.",
        "The wrong number is there twice. And does a new default reach a pod that already exists?",
    ]
    explanation = """
        The default limit of `64Ti` was also the default request, and admission wrote both into
        each pod. The Deployment never showed them. Fixing the LimitRange helped only new pods,
        so the old ones had to be replaced.
    """

    def scene(self, cluster: Cluster) -> None:
        rule = {
            "type": "Container",
            "default": {"memory": "64Ti"},
            "defaultRequest": {"cpu": "10m"},
        }
        add(cluster, "LimitRange", "house-rules", spec={"limits": [rule]})
        cluster.run("notes", replicas=2)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        notes = expect.deployment("notes").unchanged(exactly=True)
        expect_limit_rules(
            expect,
            ("default", "memory", "64Mi"),
            ("defaultRequest", "memory", "64Mi"),
            ("defaultRequest", "cpu", "10m"),
        )
        expect_requests(expect, notes.pods, "memory", "64Mi")
        notes.running()


def is_tolerating_as(pod: Obj, tolerations: list[Obj]) -> bool:
    """Admission drops a toleration that a wider one covers, so only the widest must be there."""
    own = [t for t in tolerations_of(pod) if not t.get("key", "").startswith("node.kubernetes.io/")]
    return all(t in tolerations for t in own) and all(
        any(covers(wide, t) for wide in tolerations_of(pod)) for t in tolerations
    )


def covers(wide: Obj, narrow: Obj) -> bool:
    fields = ["key", "effect"]
    if wide.get("operator") != "Exists":
        fields.append("value")
    return all(wide.get(field) in (None, narrow.get(field)) for field in fields)


@lab.exercise(points=3)
class IntoTheSandbox:
    """Into the sandbox"""

    hints = [
        "This is the dedicated pool of lab 9. The selector and the toleration go into the class.",
        "A RuntimeClass has no `spec`. After each change to it, restart the Deployment.",
    ]
    explanation = """
        `plugins` says only `runtimeClassName`. Look at `!kubectl get pods -o yaml`: each stored
        pod has a selector, a toleration and an overhead. When a pod is kept off a node by a rule
        that is not in its YAML, look at its class.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(SANDBOXES, "runtime=sandbox")
        cluster.taint(SANDBOXES, "runtime=sandbox:NoSchedule")
        cluster.run("plugins", replicas=2, spec={"runtimeClassName": "sandbox"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        plugins = expect.deployment("plugins").unchanged(exactly=True)
        sandbox = find(expect.now.runtimeclasses, "sandbox") or {}
        expect.that(sandbox, "There should be a RuntimeClass called sandbox", "there is none")
        handler, why = sandbox["handler"], "A node cannot start a pod with a handler that it lacks."
        expect.that(handler == "runc", "Its handler should be runc", f"it is {handler}", why)
        overhead = dig(sandbox, "overhead", "podFixed", default={})
        found = ", ".join(f"{resource}: {quantity}" for resource, quantity in overhead.items())
        expect.that(
            requests_of({"spec": {"overhead": overhead}}) == Counter(cpu=100, pods=1),
            "Its overhead should be 100m of CPU, and nothing else",
            f"it is {found}" if found else "it has none",
        )
        scheduling = sandbox.get("scheduling", {})
        for pod in plugins.pods:
            is_current = (
                pod["spec"].get("overhead") == overhead
                and pod["spec"].get("nodeSelector") == scheduling.get("nodeSelector")
                and is_tolerating_as(pod, scheduling.get("tolerations", []))
            )
            expected = "Each pod should have the rules that the class has now"
            expect.that(is_current, expected, f"{name_of(pod)} has older ones", NEW_PODS)
        plugins.running()
        # Only a stored pod shows what the class has added.
        stored = expect.pod(name_of(plugins.pods[0]))
        stored.fits_exactly("runtime=sandbox").tolerates_only("runtime=sandbox")


@lab.exercise(points=1)
class AddItUp:
    """Add it up"""

    hints = [
        "Draw the time line. At each step, which containers are running?",
        "Is `proxy` running while `fetch` works? And while `migrate` works?",
    ]
    explanation = """
        `fetch` runs alone, with 800m. `migrate` runs beside `proxy`, with 900m in all. At the end,
        `proxy`, `app` and `logs` need 700m. The most is 900m, and the overhead makes it 950m.
    """

    def scene(self, cluster: Cluster) -> None:
        add(cluster, "RuntimeClass", "vm", handler="runc", overhead={"podFixed": {"cpu": "50m"}})
        add(cluster, "ResourceQuota", "compute", spec={"hard": {"requests.cpu": "10"}})

    def trial(self, cluster: Cluster) -> None:
        proxy = container("proxy", cpu="200m") | {"restartPolicy": "Always"}
        first = [container("fetch", cpu="800m"), proxy, container("migrate", cpu="700m")]
        then = [container("app", cpu="400m"), container("logs", cpu="100m")]
        spec = {"runtimeClassName": "vm", "initContainers": first, "containers": then}
        # The gate keeps it off the nodes, whose size is not the question.
        cluster.run("shop", spec=spec | gates("example.com/only-counting"))

    def check(self, expect: Expect) -> None:
        quota = find(expect.now.resourcequotas, "compute")
        used = amount("cpu", dig(quota, "status", "used", "requests.cpu"))
        given = str(expect.answers.get("cpu")).strip()
        why = {
            "900": "That is the busiest moment. The overhead comes on top.",
            "1050": "proxy starts after fetch has ended, so they never run together.",
            "850": "A sidecar keeps running while the init containers after it work.",
            "750": "That is the pod once it has started. It needs more on the way there.",
            "2250": "Init containers end, so they do not all run at the same time.",
        }.get(given.removesuffix("m"), "Find the moment when the most is in use. Add the overhead.")
        expect.answer("cpu", f"{used}m" if given.endswith("m") else used, why)


def roles(spec: Obj) -> dict[str, Obj]:
    """What the task calls keeping a container as it is, for each container by name."""
    return {
        one["name"]: {
            "list": field,
            "GPUs": requests_of({"spec": {"containers": [one]}})[GPU],
            **{key: one.get(key) for key in ("restartPolicy", "image", "command", "args")},
        }
        for field in ("initContainers", "containers")
        for one in spec.get(field, [])
    }


@lab.exercise(points=2)
class TwoGpusAreEnough:
    """Two GPUs are enough"""

    hints = [
        "Draw the time line. At which moment does the pod need 3 GPUs?",
        "A sidecar counts from the moment when it starts. Could it start later?",
    ]
    explanation = """
        `monitor` started first, so it held 1 GPU while `compile` used 2. In the other order,
        `compile` has ended before `monitor` starts. The pod then never needs more than 2.
    """

    def scene(self, cluster: Cluster) -> None:
        def using(name: str, gpus: int, **more: object) -> Obj:
            return {"name": name, "image": "nginx", "resources": {"limits": {GPU: gpus}}} | more

        cluster.set_gpus(WORKERS, 2)
        first = [
            using("monitor", 1, image=PAUSE_IMAGE, restartPolicy="Always"),
            using("compile", 2, command=["true"]),
        ]
        spec = {"initContainers": first, "containers": [using("serve", 1)]}
        cluster.apply(manifest("Pod", "model", spec=spec))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        model = expect.pod("model")
        had, has = roles(dig(expect.before.pod("model"), "spec")), roles(model.spec)
        expected = "model should keep its three containers"
        expect.that(has.keys() == had.keys(), expected, f"it has {', '.join(has)}")
        for name, role in had.items():
            changed = [key for key in role if has[name][key] != role[key]]
            found = f"its {' and '.join(changed)} changed"
            if "list" in changed:
                found = f"it has moved to {has[name]['list']}"
            expect.that(not changed, f"{name} should stay as it was", found)
        model.unchanged(apart_from=["initContainers", "labels"]).running()


def gates_of(pod: Obj) -> list[str]:
    return [gate["name"] for gate in pod["spec"].get("schedulingGates", [])]


@lab.exercise(points=2)
class LiftYourGate:
    """Lift your gate"""

    hints = [
        "The two pods have different gates. In a merge patch, write the gates that must stay.",
        "Add the `nodeSelector` while the pod has a gate: in an earlier patch, or the same one.",
    ]
    explanation = """
        `export` ran as soon as its last gate had gone. `payroll` still waits for the other team,
        and will then go to a fast disk too. A gate gives you time to decide where a pod may run,
        after the pod has been created.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node03"], "disk=ssd")
        cluster.label("node02", "disk=hdd")
        cluster.run("export", spec=gates(OUR_GATE))
        cluster.run("payroll", spec=gates("example.com/audit", OUR_GATE))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name in ("export", "payroll"):
            with expect.part(1):
                pod, old = expect.pod(name), expect.before.pod(name) or {}
                expected, found = f"{name} should be patched", "it was deleted and made again"
                expect.that(uid_of(pod.object) == uid_of(old), expected, found)
                pod.unchanged(apart_from=["schedulingGates", "nodeSelector", "affinity"])
                left = gates_of(pod.object)
                expected = f"The gate {OUR_GATE} should be removed from {name}"
                why = "Without --type=merge, a patch adds to this list and removes nothing."
                expect.that(OUR_GATE not in left, expected, "it is still there", why)
                lost = [gate for gate in gates_of(old) if gate not in (*left, OUR_GATE)]
                expected = f"{name} should keep the gates of other teams"
                why = "A gate cannot be put back. Run the set-up cell to try again."
                expect.that(not lost, expected, f"{', '.join(lost)} has gone", why)
                pod.fits_exactly("disk=ssd")
                if not left:
                    pod.running()


@lab.exercise(points=2)
class NobodyIsComing:
    """Nobody is coming"""

    hints = [
        "Read the `schedulerName` of each pod, letter by letter. What is the usual one called?",
        "A Deployment's template can be patched. In a pod, this field cannot: make the pod again.",
    ]
    explanation = """
        Both names look right, but no scheduler answers to `default` or `kube-scheduler`. The
        API server accepts any name, and each scheduler ignores the pods of the others. To get
        the usual one, leave the field out.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node02", "network=outside")
        cluster.run("mailer", replicas=2, spec={"schedulerName": "default"})
        spec = {"schedulerName": "kube-scheduler"}
        cluster.run("probe", node_selector={"network": "outside"}, spec=spec)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        with expect.part(1):
            mailer = expect.deployment("mailer").unchanged(apart_from="schedulerName", exactly=True)
            mailer.running()
        with expect.part(1):
            expect.pod("probe").unchanged(apart_from=["schedulerName", "labels"]).running()


class Dump:
    """The objects of an invented cluster, as `kubectl get -A` would list them."""

    def __init__(self) -> None:
        self.objects: list[Obj] = []

    def text(self) -> str:
        # JSON is YAML too, and much quicker to write and to read.
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}, indent=1)

    def all(self, kind: str) -> list[Obj]:
        return [obj for obj in self.objects if obj["kind"] == kind]

    def add(self, kind: str, where: str, owner: Obj | None = None, **fields: object) -> Obj:
        namespace, _, name = where.rpartition("/")
        obj = deepcopy(manifest(kind, name, **fields))
        obj["metadata"]["uid"] = str(uuid5(NAMESPACE_DNS, f"{kind}/{where}"))
        if namespace:
            obj["metadata"]["namespace"] = namespace
        if owner:
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
            reference |= {"name": name_of(owner), "uid": uid_of(owner), "controller": True}
            obj["metadata"]["ownerReferences"] = [reference]
        self.objects.append(obj)
        return obj

    def pool(self, pool: str, machine: str, count: int, room: Obj, cordoned: int) -> list[str]:
        names = []
        for number in range(count):
            name = f"ip-10-0-{number % 3 + 1}-{(len(self.objects) * 67 + 23) % 250}.ec2.internal"
            taints = [] if pool == "general" else [{"key": "pool", "value": pool}]
            spec: Obj = {}
            if number == cordoned:
                taints.append({"key": "node.kubernetes.io/unschedulable"})
                spec["unschedulable"] = True
            spec["taints"] = [taint | {"effect": "NoSchedule"} for taint in taints]
            ready = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
            status = {"allocatable": room | {"pods": "58"}, "conditions": ready}
            self.add("Node", name, spec=spec, status=status)["metadata"]["labels"] = {
                HOSTNAME: name,
                ZONE: f"us-east-1{'abc'[number % 3]}",
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": machine,
                "pool": pool,
            }
            names.append(name)
        return names

    def deployment(
        self, where: str, replicas: int, spec: Obj, nodes: list[str], refusal: str = ""
    ) -> list[Obj]:
        """Returns the pods that have no node. With a `refusal`, those do not exist."""
        name, suffix = where.partition("/")[2], uuid5(NAMESPACE_DNS, where).hex[:9]
        count = len(nodes) if refusal else replicas
        status: Obj = {"replicas": count, "readyReplicas": len(nodes)}
        if refusal:
            message = f'pods "{name}-{suffix}-x7k2p" is forbidden: {refusal}'
            failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
            status["conditions"] = [failure | {"message": message}]
        owner, labels = None, {"app": name}
        for kind, place in (("Deployment", where), ("ReplicaSet", f"{where}-{suffix}")):
            template = {"metadata": {"labels": labels}, "spec": spec}
            outer = {"replicas": replicas, "selector": {"matchLabels": labels}}
            owner = self.add(kind, place, owner, spec=outer | {"template": template}, status=status)
            owner["metadata"]["labels"] = labels
            labels = labels | {"pod-template-hash": suffix}
        pods = []
        for number in range(count):
            place = f"{where}-{suffix}-{uuid5(NAMESPACE_DNS, f'{name}{number}').hex[:5]}"
            pods.append(self.add("Pod", place, owner, spec=spec, status={"phase": "Pending"}))
            pods[-1]["metadata"]["labels"] = labels
        for pod, node in zip(pods, nodes, strict=False):
            passed = [{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")]
            pod["spec"]["nodeName"] = node
            pod["status"] = {"phase": "Running", "conditions": passed}
        return pods[len(nodes) :]


def app(name: str, **requests: str) -> Obj:
    return container(name, **requests) | {"image": f"registry.example.com/{name}:2.4"}


def hold(pod: Obj, reason: str, message: str) -> None:
    waiting = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    pod["status"]["conditions"] = [waiting]


def add_shop(dump: Dump, nodes: list[str]) -> None:
    for name, memory, places in (("storefront", "2Gi", nodes[:6]), ("search", "4Gi", nodes[3:6])):
        spec = {"containers": [app(name, cpu="1", memory=memory)]}
        dump.deployment(f"shop/{name}", len(places), spec, places)
    refusal = (
        "exceeded quota: team-budget, requested: requests.cpu=1500m, used: requests.cpu=12, "
        "limited: requests.cpu=12"
    )
    spec = {"containers": [app("checkout", cpu="1500m", memory="2Gi")]}
    dump.deployment("shop/checkout", 4, spec, nodes[:2], refusal)
    for name, hard, used in (
        ("object-counts", {"pods": "40"}, {"pods": "11"}),
        ("team-budget", {"requests.cpu": "12"}, {"requests.cpu": "12"}),
    ):
        status = {"hard": hard, "used": used}
        dump.add("ResourceQuota", f"shop/{name}", spec={"hard": hard}, status=status)
    rule = {"type": "Container", "defaultRequest": {"cpu": "250m", "memory": "512Mi"}}
    dump.add("LimitRange", "shop/small-defaults", spec={"limits": [rule]})


def pool_rules(pool: str) -> Obj:
    toleration = {"key": "pool", "operator": "Equal", "value": pool, "effect": "NoSchedule"}
    return {"nodeSelector": {"pool": pool}, "tolerations": [toleration]}


def add_ci(dump: Dump, nodes: list[str]) -> None:
    rules, overhead = pool_rules("sandbox"), {"cpu": "500m"}
    kata = dump.add("RuntimeClass", "kata", handler="kata", scheduling=rules)
    kata["overhead"] = {"podFixed": overhead}
    cache = app("cache", cpu="500m") | {"restartPolicy": "Always"}
    spec = {"initContainers": [cache], "containers": [app("runner", cpu="3")]}
    (waiting,) = dump.deployment("ci/runner", 3, spec | {"runtimeClassName": "kata"}, nodes[:2])
    for pod in dump.all("Pod")[-3:]:
        pod["spec"] |= rules | {"overhead": overhead}
    message = (
        "0/14 nodes are available: 2 Insufficient cpu, 3 node(s) had untolerated taint(s), "
        "3 node(s) were unschedulable, 6 node(s) didn't match Pod's node affinity/selector."
    )
    hold(waiting, "Unschedulable", message)
    hard = {"requests.cpu": "16"}
    status = {"hard": hard, "used": {"requests.cpu": "12"}}
    dump.add("ResourceQuota", "ci/build-budget", spec={"hard": hard}, status=status)


def add_ml(dump: Dump, nodes: list[str]) -> None:
    def on_a_gpu(name: str, **requests: str) -> Obj:
        amounts = requests | {"nvidia.com/gpu": "1"}
        main = app(name) | {"resources": {"requests": amounts, "limits": dict(amounts)}}
        return pool_rules("gpu") | {"containers": [main]}

    memory = {"memory": "32Gi"}
    rule = {"type": "Container", "default": memory, "defaultRequest": memory}
    dump.add("LimitRange", "ml/large-defaults", spec={"limits": [rule]})
    dump.deployment("ml/inference", 1, on_a_gpu("inference", memory="20Gi"), nodes[:1])
    spec = on_a_gpu("sweep", memory="8Gi") | {"schedulerName": "volcano"}
    dump.deployment("ml/sweep", 1, spec, [])
    spec = on_a_gpu("finetune", memory="24Gi") | gates("example.com/cost-approval")
    (gated,) = dump.deployment("ml/finetune", 1, spec, [])
    hold(gated, "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates")
    (embedder,) = dump.deployment("ml/embedder", 1, on_a_gpu("embedder"), [])
    for amounts in embedder["spec"]["containers"][0]["resources"].values():
        amounts.update(memory)
    added = "; ".join(f"memory {part} for container embedder" for part in ("request", "limit"))
    note = f"LimitRanger plugin set: {added}"
    embedder["metadata"]["annotations"] = {"kubernetes.io/limit-ranger": note}
    message = (
        "0/14 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated "
        "taint(s), 3 Insufficient memory, 3 node(s) were unschedulable, "
        "6 node(s) didn't match Pod's node affinity/selector."
    )
    hold(embedder, "Unschedulable", message)


def other_cluster() -> Dump:
    dump = Dump()
    general = dump.pool("general", "m6i.xlarge", 7, {"cpu": "3920m", "memory": "14Gi"}, cordoned=6)
    room = {"cpu": "7910m", "memory": "14Gi"}
    sandbox = dump.pool("sandbox", "c6i.2xlarge", 3, room, cordoned=2)
    room = {"cpu": "7910m", "memory": "30Gi", "nvidia.com/gpu": "1"}
    gpu = dump.pool("gpu", "g5.2xlarge", 4, room, cordoned=2)
    for name in ("ci", "default", "ml", "shop"):
        dump.add("Namespace", name, status={"phase": "Active"})
    add_shop(dump, general)
    add_ci(dump, sandbox)
    add_ml(dump, gpu)
    return dump


def expect_names(expect: Expect, key: str, names: list[str], why: str) -> None:
    """A name may be given with its kind or namespace before it, as in `shop/checkout`."""
    given = re.findall(r"[\w./-]+", str(expect.answers.get(key)))
    spelt = {text.rpartition("/")[2].casefold(): text for text in given}
    expect.answer(key, {spelt.get(name, name) for name in names}, why)


@lab.exercise(points=4)
class FromADump:
    """From a dump"""

    hints = [
        "Start with `schedlab.explain_dump(dump)`. Find each cause in the lab's first diagram.",
        'Try `schedlab.explain_dump(dump, "deployment/checkout", namespace="shop")`.',
    ]
    explanation = """
        Three of the five never got to the scheduler: a quota, a gate and a `schedulerName`
        stopped them. `embedder` got a default that no GPU node can hold, and `runner` needs
        only an uncordon. So they need not buy a node, and you found that from a file.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.apply(manifest("ConfigMap", "ticket", data={"dump": other_cluster().text()}))

    def check(self, expect: Expect) -> None:
        dump = other_cluster()
        waiting = {labels_of(pod)["app"]: pod for pod in dump.all("Pod") if not node_of(pod)}
        with expect.part(1):
            refused = [one for one in dump.all("Deployment") if condition(one, "ReplicaFailure")]
            untried = [
                name
                for name, pod in waiting.items()
                if condition(pod, "PodScheduled").get("reason") != "Unschedulable"
            ]
            why = "Count those with a missing pod, and those that no scheduler has tried."
            expect_names(expect, "before_scheduler", [*map(name_of, refused), *untried], why)
        with expect.part(1):
            shop = [one for one in dump.all("Deployment") if one["metadata"]["namespace"] == "shop"]
            cpu = sum(
                one["spec"]["replicas"] * requests_of(template_pod(one))["cpu"] for one in shop
            )
            why = "Add the requests of all the missing pods to what the quota counts now."
            expect.answer("quota_cpus", cpu / 1000, why)
        with expect.part(1):
            home = waiting["embedder"]["metadata"]["namespace"]
            near = [one for one in dump.all("LimitRange") if one["metadata"]["namespace"] == home]
            why = "Defaults come from the pod's own namespace. Give a name, not a kind."
            expect_names(expect, "memory_from", list(map(name_of, near)), why)
        with expect.part(1):
            wanted = waiting["runner"]["spec"]["nodeSelector"].items()
            cordoned = filter(is_cordoned, dump.all("Node"))
            fitting = [name_of(node) for node in cordoned if wanted <= labels_of(node).items()]
            why = "Give the node's whole name. A RuntimeClass keeps runner in one pool."
            expect_names(expect, "uncordon", fitting, why)

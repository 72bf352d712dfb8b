from collections import Counter

from checks import (
    NEW_PODS,
    expect_limit_rules,
    expect_names,
    expect_requests,
    is_tolerating_as,
    roles,
)
from dump import other_cluster

from schedlab import WORKERS, Cluster
from schedlab.rules.layout import GPU, PAUSE_IMAGE
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    gates_of,
    is_cordoned,
    labels_of,
    name_of,
    node_of,
    template_pod,
    uid_of,
)
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.snapshot import find
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import container, manifest, workload

lab = Lab()

SANDBOXES = ["node02", "node03"]
OUR_GATE = "example.com/storage"


def add(cluster: Cluster, kind: str, name: str, **fields: object) -> None:
    """Apply an object and wait, because admission learns of a rule a moment after it is stored."""
    cluster.apply(manifest(kind, name, **fields))
    cluster.wait()


def gates(*names: str) -> Obj:
    return {"schedulingGates": [{"name": name} for name in names]}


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
        pod = {"containers": [container(resources={"limits": {GPU: "1"}})]}
        # A rolling restart would need quota for one more pod.
        cluster.apply(
            workload("Deployment", "train", pod, replicas=2, strategy={"type": "Recreate"})
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("resourcequota/gpus")
        for name in ("notebook", "render"):
            expect.pod(name).undisturbed()
        expect.deployment("train").unchanged(exactly=True).running()
        expected = "old-demo should be left alone"
        why = "It requests no GPU, so it used none of the quota."
        expect.that(expect.now.pod("old-demo"), expected, "it has gone", why, final=True)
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
        handler, why = sandbox["handler"], "A handler cannot be edited, so delete the class first."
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
        def asking(name: str, cpu: str) -> Obj:
            return container(name, resources={"requests": {"cpu": cpu}})

        proxy = asking("proxy", cpu="200m") | {"restartPolicy": "Always"}
        first = [asking("fetch", cpu="800m"), proxy, asking("migrate", cpu="700m")]
        then = [asking("app", cpu="400m"), asking("logs", cpu="100m")]
        spec = {"runtimeClassName": "vm", "initContainers": first, "containers": then}
        # The gate keeps it off the nodes, whose size is not the question.
        cluster.run("shop", spec=spec | gates("example.com/only-counting"))

    def check(self, expect: Expect) -> None:
        quota = find(expect.now.resourcequotas, "compute")
        used = amount("cpu", dig(quota, "status", "used", "requests.cpu"))
        given = str(expect.answers.get("cpu")).strip()
        why = {
            "0.95": "That is the amount, but in cores. Give it in thousandths.",
            "900": "That is the busiest moment. The overhead comes on top.",
            "1050": "proxy starts after fetch has ended, so they never run together.",
            "850": "A sidecar keeps running while the init containers after it work.",
            "750": "That is the pod once it has started. It needs more on the way there.",
            "2250": "Init containers end, so they do not all run at the same time.",
        }.get(given.removesuffix("m"), "Find the moment when the most is in use. Add the overhead.")
        expect.answer("cpu", f"{used}m" if given.endswith("m") else used, why)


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
                self.expect_lifted(expect, name)

    def expect_lifted(self, expect: Expect, name: str) -> None:
        old, new = expect.before.pod(name) or {}, expect.now.pod(name)
        found = "it was deleted and made again" if new else "it was deleted"
        is_same = new and uid_of(new) == uid_of(old)
        expect.that(is_same, f"{name} should be patched", found, final=True)
        pod = expect.pod(name)
        with expect.final(pod.spec["tolerations"] != old["spec"]["tolerations"]):
            pod.unchanged(apart_from=["schedulingGates", "nodeSelector", "affinity"])
        left = gates_of(pod.object)
        lost = [gate for gate in gates_of(old) if gate not in (*left, OUR_GATE)]
        expected = f"{name} should keep the gates of other teams"
        why = "A gate cannot be put back."
        if OUR_GATE in left:
            why += " Yours is still there: a merge patch lists the gates that stay."
        expect.that(not lost, expected, f"{', '.join(lost)} has gone", why, final=True)
        # A pod's rules can only be narrowed, and only while it has a gate.
        is_too_narrow = not {"node01", "node03"} <= set(pod.could_run_on())
        with expect.final(is_too_narrow or not left):
            pod.fits_exactly("disk=ssd")
        expected = f"The gate {OUR_GATE} should be removed from {name}"
        why = (
            "Does your patch list only the gates that must stay? And is it a merge patch? "
            "kubectl's default kind of patch removes nothing from this list."
        )
        expect.that(OUR_GATE not in left, expected, "it is still there", why)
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
            why = "Defaults come from an object in the pod's own namespace. What is it called?"
            expect_names(expect, "memory_from", list(map(name_of, near)), why)
        with expect.part(1):
            wanted = waiting["runner"]["spec"]["nodeSelector"].items()
            cordoned = filter(is_cordoned, dump.all("Node"))
            fitting = [name_of(node) for node in cordoned if wanted <= labels_of(node).items()]
            why = "A RuntimeClass keeps runner in one pool. What is the whole name of the node?"
            expect_names(expect, "uncordon", fitting, why)

from schedlab import Cluster
from schedlab.rules.layout import GPU, HOSTNAME
from schedlab.rules.objects import Obj, condition, dig, name_of, node_of, uid_of
from schedlab.rules.requests import amount
from schedlab.rules.snapshot import find
from schedlab_grader import Expect, Lab, Pool
from schedlab_grader.builders import (
    claiming,
    container,
    device_claim,
    device_class,
    device_slice,
    landing_on,
    manifest,
)

cards = Pool("accel", 3, names=["ada", "bo", "cy"])
lab = Lab(pools=[cards, Pool("general", 1, names=["plain"])])

DRIVER = "gpu.example.com"
MODEL = f'device.attributes["{DRIVER}"].model'
MEMORY = f'device.capacity["{DRIVER}"].memory'
FENCE = "dedicated=gpu:NoSchedule"
T4, L4 = {"model": "t4", "memory": "16Gi"}, {"model": "l4", "memory": "24Gi"}
A100, BIG_A100 = {"model": "a100", "memory": "40Gi"}, {"model": "a100", "memory": "80Gi"}
H100 = {"model": "h100", "memory": "80Gi"}


def install(cluster: Cluster, *more: Obj, **devices: list[Obj]) -> None:
    """Do what a driver would: add the class, and a slice for each node. Then add `more`."""
    slices = [device_slice(node, DRIVER, *its) for node, its in devices.items()]
    cluster.apply([device_class("gpu", DRIVER), *slices, *more])
    cluster.wait()


def at_least(memory: str) -> str:
    return f'{MEMORY}.compareTo(quantity("{memory}")) >= 0'


def sized(cpu: str) -> Obj:
    return {"containers": [container(resources={"requests": {"cpu": cpu}})]}


def expect_source(expect: Expect, app: str, spec: Obj, field: str, name: str, why: str) -> None:
    """Expect that the pod spec has one claim, whose `field` is `name`."""
    entries = spec.get("resourceClaims", [])
    has = [f"{key}: {value}" for one in entries for key, value in one.items() if key != "name"]
    expected = f"{app} should have one claim, with {field}: {name}"
    expect.that(has == [f"{field}: {name}"], expected, f"it has {', '.join(has) or 'none'}", why)


def expect_no_node_rule(expect: Expect, app: str, spec: Obj) -> None:
    rules = [key for key in ("nodeSelector", "affinity") if spec.get(key)]
    expected, why = f"{app} should have no rule about nodes", "The claim finds the node."
    expect.that(not rules, expected, f"it has {' and '.join(rules)}", why)


def expect_no_count(expect: Expect, app: str, spec: Obj) -> None:
    limits = [dig(one, "resources", "limits", GPU) for one in spec["containers"]]
    why = "That is a counted GPU, which no node has here."
    expect.that(not any(limits), f"{app} should only claim its GPU", f"it asks for {GPU}", why)


@lab.exercise(points=1)
class CountedOrClaimed:
    """Counted or claimed?"""

    hints = [
        "A limit looks only at the node's counter. A claim looks only at the slices.",
        "A pod runs on one node. Is there a node with both kinds of GPU?",
    ]
    explanation = """
        The counter and the slices are two separate lists. A limit never takes a device from a
        slice, and a claim never takes one from the counter. `greedy` needs both on one node, so it
        waits while two GPUs are free.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("ada", 2)
        install(cluster, device_claim("one", "gpu"), device_claim("two", "gpu"), bo=[T4, T4])

    def trial(self, cluster: Cluster) -> None:
        cluster.run("old", gpus=1)
        cluster.run("new", spec=claiming("one"))
        both = claiming("two")
        both["containers"][0]["resources"]["limits"] = {GPU: "1"}
        cluster.run("greedy", spec=both)

    def check(self, expect: Expect) -> None:
        for name, why in {
            "old": f"Which node has {GPU} in its status?",
            "new": "Which node has a ResourceSlice?",
            "greedy": "One node must give the pod all that it asks for.",
        }.items():
            expect.answer(name, node_of(expect.pod(name).object) or "Pending", why)


@lab.exercise(points=2)
class ClaimTwoGpus:
    """Claim two GPUs"""

    hints = [
        "Copy the claim and the pod from the lesson. `count` goes beside `deviceClassName`.",
        "The pod names the claim under `resourceClaims`. Its container lists that entry under "
        "`resources.claims`.",
    ]
    explanation = """
        Only `cy` has two GPUs. `ada` and `bo` have two between them, but a pod gets all its
        devices on one node. The network cards of `plain` are devices too. The class kept them out.
    """

    def scene(self, cluster: Cluster) -> None:
        nics = device_slice("plain", "nic.example.com", {"speed": 100}, {"speed": 100})
        install(
            cluster, device_class("nic", "nic.example.com"), nics, ada=[T4], bo=[L4], cy=[T4, L4]
        )

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        render = expect.pod("render")
        why = "The pod must name the claim under spec.resourceClaims."
        expect_source(expect, "render", render.spec, "resourceClaimName", "pair", why)
        render.gets_devices("gpu", count=2, described="(of any kind)")
        expect_no_node_rule(expect, "render", render.spec)
        expect_no_count(expect, "render", render.spec)
        render.running().tolerates_only()
        expect.others_unchanged("pod/render", "resourceclaim/pair")


@lab.exercise(points=2)
class ShareADevice:
    """Share a device"""

    hints = [
        "A new claim would need a free GPU, and there is none. Which claim does `notebook` use?",
        "Read `resourceClaims` in `!kubectl get pod notebook -o yaml`. Name the same claim.",
    ]
    explanation = """
        A device belongs to a claim, and not to a pod. The claim was already allocated on `bo`, so
        `profiler` could go only there. It needed no affinity for that.
    """

    def scene(self, cluster: Cluster) -> None:
        models = {"team-blue": "t4", "team-green": "a100", "team-red": "l4"}
        claims = [device_claim(name, "gpu", f'{MODEL} == "{it}"') for name, it in models.items()]
        install(cluster, *claims, ada=[T4], bo=[A100, L4])
        for pod, claim in zip(("encoder", "notebook", "speech"), models, strict=True):
            cluster.run(pod, spec=claiming(claim))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name in ("encoder", "notebook", "speech"):
            expect.pod(name).undisturbed()
        profiler = expect.pod("profiler")
        names = [one.get("resourceClaimName") for one in profiler.spec.get("resourceClaims", [])]
        expect.that(
            names == ["team-green"],
            "profiler should use the claim of notebook, and no other",
            f"it uses {', '.join(name or 'a template' for name in names) or 'no claim'}",
            "To share a device, two pods must name the same claim.",
        )
        expect.others_unchanged("pod/profiler")
        profiler.gets_devices("gpu", f'{MODEL} == "a100"')
        expect_no_node_rule(expect, "profiler", profiler.spec)
        profiler.running().tolerates_only()


@lab.exercise(points=2)
class OneForEachReplica:
    """One for each replica"""

    hints = [
        "A template has `spec` twice. The inner one is the `spec` of a claim.",
        "In the Deployment, `resourceClaimTemplateName` takes the place of `resourceClaimName`.",
    ]
    explanation = """
        All the pods of a Deployment have the same spec. With a claim's name in it, they all shared
        one GPU on one node. With a template's name, each pod gets a claim of its own. See them
        with `!kubectl get resourceclaims`.
    """

    def scene(self, cluster: Cluster) -> None:
        install(cluster, device_claim("shared", "gpu"), ada=[T4, T4], bo=[L4, L4], cy=[T4, L4])
        cluster.run("serve", replicas=3, spec=claiming("shared"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        serve = expect.deployment("serve", replicas=3)
        why = "Pods that name a claim share it. Pods that name a template get one each."
        expect_source(expect, "serve", serve.spec, "resourceClaimTemplateName", "one-gpu", why)
        serve.gets_devices("gpu", described="(of any kind)")
        serve.unchanged(apart_from=["resourceClaims", "resources"])
        resources = serve.spec["containers"][0]["resources"]
        found = "its requests or limits changed"
        expect.that(set(resources) == {"claims"}, "Only the claim should change", found)
        serve.running()
        free = "deployment/serve", "resourceclaimtemplate/one-gpu", "resourceclaim/shared"
        expect.others_unchanged(*free)


@lab.exercise(points=3)
class TheRightCard:
    """The right card"""

    hints = [
        "`model` is under `device.attributes`, and `memory` is under `device.capacity`.",
        'Join the two tests with `&&`. "At least" is `.compareTo(quantity("60Gi")) >= 0`.',
    ]
    explanation = """
        Only the second GPU of `bo` passes both tests. Its first has the right model and too little
        memory, and the GPU of `cy` has the memory and another model. A node label could not say
        this, because the two GPUs of `bo` are on the same node.
    """

    def scene(self, cluster: Cluster) -> None:
        install(cluster, ada=[T4, A100], bo=[A100, BIG_A100], cy=[H100])
        cluster.run("train", spec=claiming("big-a100"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        train = expect.pod("train").unchanged()
        rule = f'{MODEL} == "a100" && {at_least("60Gi")}'
        train.gets_devices("gpu", rule, described="(any a100 with at least 60Gi)").running()
        expect.others_unchanged("resourceclaim/big-a100", "pod/train")


@lab.exercise(points=3)
class ASecondChoice:
    """A second choice"""

    hints = [
        "`firstAvailable` takes the place of `exactly`. Each item in it has a `name` of its own.",
        "The h100 goes first in the list. Give the second item a selector too, or it takes a t4.",
    ]
    explanation = """
        The first pod got the h100, and the second got the a100. The third waits, although the t4
        is free: it is on neither list. All the GPUs are on one node here. With several nodes, a
        pod could get its second choice while its first is free on another node.
    """

    def scene(self, cluster: Cluster) -> None:
        install(cluster, bo=[T4, A100, H100])
        cluster.run("tune", replicas=3, spec=claiming("fast-gpu", template=True))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        tune = expect.deployment("tune").unchanged(exactly=True)
        choices = f'{MODEL} == "h100"', f'{MODEL} == "a100"'
        tune.gets_devices("gpu", *choices, described="(an h100, or else an a100)")
        tune.running(count=2)
        expect.others_unchanged("deployment/tune", "resourceclaimtemplate/fast-gpu")


@lab.exercise(points=1)
class TheLastDevice:
    """The last device"""

    hints = [
        "Does the scheduler preempt a pod to get its device?",
        "The claim holds the GPU. When does a claim give its device back?",
    ]
    explanation = """
        Priority did not help, because the scheduler does not preempt for a device. The claim
        `lab-gpu` kept the GPU until its last pod had gone. The claim itself is still there, with
        no device: somebody wrote it, so somebody must delete it.
    """

    def scene(self, cluster: Cluster) -> None:
        high = manifest("PriorityClass", "high", value=1000)
        claims = device_claim("lab-gpu", "gpu"), device_claim("urgent-gpu", "gpu")
        install(cluster, high, *claims, ada=[A100])
        for name in ("left", "right"):
            cluster.run(name, spec=claiming("lab-gpu"))

    def trial(self, cluster: Cluster) -> None:
        cluster.run("urgent", spec=claiming("urgent-gpu") | {"priorityClassName": "high"})
        for name in ("left", "right"):
            cluster.wait()
            cluster.delete(name)

    def check(self, expect: Expect) -> None:
        # The last moment with each number of the other pods.
        states = {
            sum(bool(moment.pod(name)) for name in ("left", "right")): (
                "Running" if node_of(urgent) else "Pending"
            )
            for moment in expect.moments()
            if (urgent := moment.pod("urgent"))
            and not dig(moment.pod("right"), "metadata", "deletionTimestamp")
        }
        expect.answer("at_first", states[2], "Preemption frees CPU and memory. And devices?")
        expect.answer("without_left", states[1], "right still uses the claim.")
        expect.answer("without_both", states[0], "No pod uses the claim lab-gpu now.")
        is_there = bool(find(expect.now.resourceclaims, "lab-gpu"))
        expect.answer("claim_exists", is_there, "Only a claim from a template goes with its pod.")


@lab.exercise(points=2)
class FreeADevice:
    """Free a device"""

    hints = [
        '`cluster.explain("finetune")` says who holds each GPU that would do.',
        "One of those GPUs has two users. Would it be free if one of them left?",
    ]
    explanation = """
        `test-3` was the only user of a GPU with 80Gi. `test-1` had one too, but it shared its claim
        with `chat`, so deleting it would free nothing. The GPU of `test-2` was too small.
    """

    def scene(self, cluster: Cluster) -> None:
        rules = {
            "amber": f'{MODEL} == "h100"',
            "birch": f'{MODEL} == "t4"',
            "cedar": f'{MODEL} == "a100"',
            "large": at_least("80Gi"),
        }
        claims = [device_claim(name, "gpu", rule) for name, rule in rules.items()]
        install(cluster, *claims, ada=[H100], bo=[T4], cy=[BIG_A100])
        users = {"chat": "amber", "test-1": "amber", "test-2": "birch", "test-3": "cedar"}
        for pod, claim in users.items():
            cluster.run(pod, spec=claiming(claim))
        cluster.wait()
        cluster.run("finetune", spec=claiming("large"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name, why in {
            "chat": "It is not a test.",
            "test-1": "It shared its claim with chat, so it did not hold the GPU alone.",
            "test-2": "Its GPU has only 16Gi.",
        }.items():
            expected = f"{name} should be left alone"
            expect.that(expect.now.pod(name), expected, "it has gone", why, final=True)
            expect.pod(name).undisturbed()
        is_same = len(expect.now.resourceslices) <= len(expect.before.resourceslices)
        expect.that(is_same, "There should be no new GPUs", "you added a ResourceSlice")
        expect.others_unchanged("pod/test-3", "resourceclaim/cedar")
        expect.pod("finetune").undisturbed().running()


@lab.exercise(points=2)
class IntoTheGpuPool:
    """Into the GPU pool"""

    hints = [
        "Read the taints with `cluster.nodes()`. A claim does not tolerate any of them.",
        "The pod spec needs three things: `resourceClaims`, the container's `resources.claims`, "
        "and one toleration.",
    ]
    explanation = """
        The toleration opens the pool, and the claim keeps the pods in it, so no selector is needed.
        `cy` has free GPUs too, but its second taint keeps the pods away. Taints and claims are
        separate filters, and a node must pass both.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint(cards.names, FENCE)
        cluster.taint("cy", "repair=fan:NoSchedule")
        template = device_claim("one-gpu", "gpu", template=True)
        install(cluster, template, ada=[L4, L4], bo=[L4, L4], cy=[L4, L4])

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        infer = expect.deployment("infer", replicas=3)
        why = "Pods that name a template get a claim each."
        expect_source(expect, "infer", infer.spec, "resourceClaimTemplateName", "one-gpu", why)
        expect.others_unchanged("deployment/infer")
        infer.gets_devices("gpu").tolerates_only("dedicated=gpu")
        expect_no_node_rule(expect, "infer", infer.spec)
        infer.running()


@lab.exercise(points=1)
class WillItFit:
    """Will it fit?"""

    hints = [
        "Add up the node's requests, with the pod at its new size. Is that over 4 CPUs?",
        "If it is, would the pod fit if it had the node to itself?",
    ]
    explanation = """
        1500m fits beside the 2100m of the others. 3 CPUs would fit if `cache` left, so the kubelet
        keeps that request and tries again. 5 CPUs can never fit a node of 4. In no case does the
        pod move to an empty node: the scheduler places a pod only once.
    """
    SIZES = {"to_1500m": ("ada", "1500m"), "to_3": ("bo", "3"), "to_5": ("cy", "5")}

    def scene(self, cluster: Cluster) -> None:
        for node in cards.names:
            for name, cpu in (("db", "1"), ("cache", "2")):
                cluster.run(f"{name}-{node}", node_selector={HOSTNAME: node}, spec=sized(cpu))

    def trial(self, cluster: Cluster) -> None:
        for node, cpu in self.SIZES.values():
            cluster.core.patch_namespaced_pod_resize(f"db-{node}", "default", {"spec": sized(cpu)})

    def check(self, expect: Expect) -> None:
        why = (
            'Does it fit now ("Done"), once others have left ("Deferred"), or never ("Infeasible")?'
        )
        for key, (node, _) in self.SIZES.items():
            pending = condition(expect.pod(f"db-{node}").object, "PodResizePending")
            expect.answer(key, pending.get("reason", "Done"), why)


@lab.exercise(points=3)
class GrowInPlace:
    """Grow in place"""

    hints = [
        "The node has 4000m. Take away kube-proxy, `web` and the new size of `db`. What is left?",
        "Patch both pods with `--subresource=resize`. Each has one container, called `main`.",
    ]
    explanation = """
        4000m, less 100m for kube-proxy, 500m for `web` and 2500m for `db`, leaves 900m for `batch`.
        The order does not matter: if `db` asks first, it is Deferred until `batch` has shrunk.
        Both are still the same pods, on the same node.
    """

    def scene(self, cluster: Cluster) -> None:
        with landing_on(cluster, "ada"):
            for name, cpu in {"db": "1", "batch": "2", "web": "500m"}.items():
                cluster.run(name, spec=sized(cpu))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        for name in ("db", "batch"):
            old, new = expect.before.pod(name), expect.now.pod(name)
            found = "it was deleted and made again" if new else "it was deleted"
            is_same = old and new and uid_of(old) == uid_of(new)
            expect.that(is_same, f"{name} should be resized in place", found, final=True)
            expect.pod(name).unchanged(apart_from="resources")
        expect.pod("web").undisturbed()
        expect.others_unchanged("pod/db", "pod/batch")
        db, batch = (expect.pod(name).running().object for name in ("db", "batch"))
        cpu = {name_of(pod): self.cpu_of(expect, pod) for pod in (db, batch)}
        expect.that(cpu["db"] == 2500, "db should request 2500m", f"it requests {cpu['db']}m")
        pending = condition(db, "PodResizePending")
        found, why = f"it is {pending.get('reason')}", pending.get("message", "")
        expect.that(not pending, "The resize of db should be done", found, why)
        expect.that(
            cpu["batch"] == 900,
            "batch should keep all the CPU that is left",
            f"it requests {cpu['batch']}m",
            "`kubectl describe node ada` lists every request on the node.",
        )

    def cpu_of(self, expect: Expect, pod: Obj) -> int:
        """Return the pod's CPU request, which must be its only request or limit."""
        resources = pod["spec"]["containers"][0]["resources"]
        requests = resources.get("requests", {})
        expect.that(
            set(requests) == {"cpu"} and "limits" not in resources,
            f"{name_of(pod)} should have a CPU request, and no other request or limit",
            "it has more than that" if "cpu" in requests else "it has no CPU request",
            final="limits" in resources or set(requests) > {"cpu"},
        )
        return amount("cpu", requests["cpu"])

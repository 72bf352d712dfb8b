from dataclasses import replace
from typing import Any

from schedlab import CONTROL_PLANE, Cluster
from schedlab.rules.layout import GPU
from schedlab.rules.objects import Obj, dig, name_of, node_of
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.snapshot import find
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import container, manifest

lab = Lab()

POOL = ["node02", "node03"]
SIGN = "dedicated=gpu"
FENCE = "dedicated=gpu:NoSchedule"


def add_classes(cluster: Cluster, **values: int) -> None:
    for name, value in values.items():
        cluster.apply(manifest("PriorityClass", name, value=value))


def run_job(cluster: Cluster, name: str, gpus: int, priority: str, **more: Any) -> None:
    cluster.run(name, gpus=gpus, spec={"priorityClassName": priority}, **more)
    cluster.wait()


def expect_gpus(expect: Expect, name: str, count: int) -> None:
    pod, expected = expect.pod(name), f"{name} should ask for {count} {GPU}"
    asked = requests_of(pod.object)[GPU]
    expect.that(asked == count, expected, f"it asks for {asked}")
    at_work = requests_of({"spec": {"containers": pod.spec["containers"]}})[GPU]
    expect.that(at_work == count, expected, "only an init container gets that many")


def expect_class(expect: Expect, pod: str, name: str, value: int) -> None:
    made = find(expect.now.priorityclasses, name)
    expect.that(made, f"There should be a PriorityClass called {name}", "there is none")
    spec = expect.pod(pod).spec
    used = spec.get("priorityClassName")
    found = f"it uses {used}" if used else "it names no class"
    expect.that(used == name, f"{pod} should use the PriorityClass {name}", found)
    priority = spec["priority"]
    expect.that(priority == value, f"{pod} should have priority {value}", f"it has {priority}")


def expect_victims(expect: Expect, at_least: int) -> None:
    """Expect that no batch pod has left but by preemption, and one at most."""
    jobs = {name_of(pod) for pod in expect.before.pods if name_of(pod).startswith("batch-")}
    causes = [cause for pod, cause in expect.departures() if name_of(pod) in jobs]
    expected = f"The scheduler should preempt {'exactly' if at_least else 'at most'} one batch pod"
    expect.that(set(causes) <= {"preemption"}, expected, "you removed a pod yourself", final=True)
    found = f"it preempted {len(causes)}"
    expect.that(at_least <= len(causes) <= 1, expected, found, final=len(causes) > 1)


def cpu_limit(spec: Obj) -> int:
    """Return the pod's own CPU limit, or else its containers' sum, in thousandths of a CPU."""
    parts = [spec] if dig(spec, "resources", "limits", "cpu") else spec["containers"]
    return sum(amount("cpu", dig(part, "resources", "limits", "cpu", default=0)) for part in parts)


@lab.exercise(points=1)
class SixGpusThreePods:
    """Six GPUs, three pods"""

    hints = [
        "Place the pods one by one, and write down what each node has left.",
        "Can one pod take a GPU from each of two nodes?",
    ]
    explanation = """
        Two GPUs are free, and a pod that wants two is Pending. A pod runs on one node, so its
        whole request must fit there. Free room in pieces that are too small is called
        fragmentation.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(["node01", "node02"], 3)

    def trial(self, cluster: Cluster) -> None:
        cluster.run("trainer", replicas=3, gpus=2)

    def check(self, expect: Expect) -> None:
        running = sum(bool(node_of(pod)) for pod in expect.deployment("trainer").pods)
        why = "Each node took one pod and has 1 GPU left. A pod cannot use two nodes."
        expect.answer("running", running, why)


@lab.exercise(points=2)
class AskForGpus:
    """Ask for GPUs"""

    hints = [
        "`resources` belongs to a container. It lines up with `image`.",
        "The resource's name is `example.com/gpu`. For a GPU, a limit alone is enough.",
    ]
    explanation = """
        You named no node. `node01` is too small and `node02` has only one GPU free, so the
        request alone led to `node03`. Say what a pod needs, and let the scheduler find where.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node02", 4)
        cluster.run("render", gpus=3)
        cluster.wait()
        cluster.set_gpus("node01", 1)
        cluster.set_gpus("node03", 2)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.pod("render").undisturbed()
        expect_gpus(expect, "trainer", 2)
        trainer = expect.pod("trainer").running()
        aims = [field for field in ("nodeSelector", "affinity") if trainer.spec.get(field)]
        expect.that(not aims, "trainer should not pick a node", f"it has {' and '.join(aims)}")


@lab.exercise(points=2)
class LimitBecomesRequest:
    """Only a limit"""

    hints = [
        "Run `!kubectl describe pod renderer`, and compare Limits with Requests.",
        "There are two things to fix. How many CPUs is `4000`? And what is the request now?",
    ]
    explanation = """
        The limit was copied into the missing request, so the pod asked for 4000 whole CPUs.
        Fixing the unit alone would still reserve 4 CPUs for a pod that is mostly idle. Write
        the request yourself: it is the only number that the scheduler reads.
    """

    def scene(self, cluster: Cluster) -> None:
        main = container(resources={"limits": {"cpu": "4000"}})
        cluster.run("renderer", spec={"containers": [main]})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        renderer = expect.pod("renderer")
        limit, request = cpu_limit(renderer.spec), requests_of(renderer.object)["cpu"]
        found = f"its limit is {limit / 1000:g} CPUs" if limit else "it has no CPU limit"
        expect.that(limit == 4000, "renderer should have a limit of 4 CPUs", found)
        expect.that(
            request <= 100,
            "renderer should request at most 100m of CPU",
            f"it requests {request}m",
            "A missing request is filled in from the limit." if request == limit else "",
        )
        renderer.running()


@lab.exercise(points=2)
class UrgentMakesRoom:
    """Make room"""

    hints = [
        "Create the class first. A pod that names a missing class is refused.",
        "The pod needs a GPU, and `priorityClassName` in its `spec`.",
    ]
    explanation = """
        The scheduler removed one pod, because one was enough. That pod had no Deployment, so
        nothing replaces it. `cluster.events()` shows its `Preempted` event.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node01", 2)
        add_classes(cluster, batch=100)
        for name in ("batch-1", "batch-2"):
            run_job(cluster, name, 1, "batch")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("priorityclass/batch")
        expect_victims(expect, at_least=0)
        expect_gpus(expect, "forecast", 1)
        expect_class(expect, "forecast", "urgent", 1000)
        expect.pod("forecast").running(on="node01")
        expect_victims(expect, at_least=1)


@lab.exercise(points=1)
class WhoIsPreempted:
    """Who has to leave?"""

    hints = [
        "First take away every pod with a priority below 500. How many GPUs are free?",
        "Now put them back, the highest priority first. Does the newcomer still have 2 GPUs?",
    ]
    explanation = """
        The pod with the lowest priority survived. `medium` could not be put back, since that
        left only one GPU. With `medium` gone there was room for `low` as well, so it stayed.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node01", 4)
        add_classes(cluster, p100=100, p200=200, p500=500, p900=900)
        run_job(cluster, "low", 1, "p100")
        run_job(cluster, "medium", 2, "p200")
        run_job(cluster, "high", 1, "p900")

    def trial(self, cluster: Cluster) -> None:
        run_job(cluster, "newcomer", 2, "p500")

    def check(self, expect: Expect) -> None:
        victims = {name_of(pod) for pod, cause in expect.departures() if cause == "preemption"}
        why = "Removing low frees too little. Once a bigger pod has gone, low can be put back."
        if "high" in str(expect.answers.get("preempted")):
            why = "A pod can only preempt pods of lower priority, and high has 900."
        expect.answer("preempted", victims, why)


@lab.exercise(points=2)
class PoliteButFirst:
    """Polite, but first"""

    hints = [
        "The policy is a field of the class, next to `value`. The pod only names the class.",
        "The field is `preemptionPolicy`. Set it before you create the pod, which copies it.",
    ]
    explanation = """
        `report` is ahead of `queued` in the queue, but `long-job` keeps its hours of work. This
        suits jobs that are important and not urgent. A polite pod can still be preempted by a
        higher one.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node01", 1)
        add_classes(cluster, batch=100)
        for name in ("long-job", "queued"):
            run_job(cluster, name, 1, "batch")

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("priorityclass/batch")
        expect.pod("long-job").undisturbed()
        expect.pod("queued").undisturbed()
        expect_gpus(expect, "report", 1)
        expect_class(expect, "report", "polite", 500)
        report = expect.pod("report").pending(because="NodeResourcesFit")
        freed = replace(expect.now, pods=[])
        report.fits_only("node01", given=freed, supposing="Once the GPU is free")
        policy = report.spec["preemptionPolicy"]
        expect.that(policy == "Never", "report should never preempt", f"its policy is {policy}")


@lab.exercise(points=3)
class FenceThePool:
    """Fence the pool"""

    hints = [
        "A label and a taint are separate things, even when they use the same words.",
        "`NoSchedule` does not move running pods. How do you get new pods from a Deployment?",
    ]
    explanation = """
        The taint keeps strangers out, and the label lets your own pods find the way in. The
        order mattered: without the taint, the new `web` pods could have landed in the pool again.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(POOL, 2)
        cluster.cordon("node01")
        cluster.run("web", replicas=2)
        cluster.wait()
        cluster.uncordon("node01")

    def check(self, expect: Expect) -> None:
        expect.nodes([CONTROL_PLANE, "node01"]).unchanged()
        expect.nodes(POOL).unchanged(apart_from="taints", apart_from_labels="dedicated")
        web = expect.deployment("web").unchanged(exactly=True)
        with expect.part(1):
            expect.nodes(POOL).labelled(SIGN)
        with expect.part(1):
            expect.nodes(POOL).tainted(FENCE)
        with expect.part(1):
            web.would_not_fit(POOL).running(on="node01")


@lab.exercise(points=2)
class JoinThePool:
    """Join the pool"""

    hints = [
        "The pod needs two things: permission to enter, and a reason to go nowhere else.",
        "One of them matches the taint. The other matches the label, and must be a hard rule.",
    ]
    explanation = """
        The toleration opens the pool, and the selector or affinity closes everything else.
        Neither names a node, so a new machine joins the pool with one label and one taint.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(POOL, 2)
        cluster.label(POOL, SIGN)
        cluster.taint(POOL, FENCE)

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        loader = expect.deployment("loader", replicas=2).fits_only(POOL).running(on=POOL)
        loader.fits_exactly(SIGN).tolerates_only(SIGN, key="dedicated")


@lab.exercise(points=3)
class PriorityIsNoKey:
    """Important, and still waiting"""

    hints = [
        'Start with `cluster.explain("inference")`. After your first repair, ask again.',
        "Compare `!kubectl get priorityclasses` with Priority in `!kubectl describe pod batch-1`.",
    ]
    explanation = """
        Preemption removes pods. It cannot remove a taint, so no priority would have helped
        without the toleration. And equal priority is not enough: a victim must be lower.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(POOL, 1)
        cluster.label(POOL, SIGN)
        cluster.taint(POOL, FENCE)
        add_classes(cluster, bronze=10, silver=100, gold=1000)
        for name in ("batch-1", "batch-2"):
            run_job(cluster, name, 1, "silver", tolerations=[FENCE])
        run_job(cluster, "inference", 1, "silver", node_selector={"dedicated": "gpu"})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("priorityclass/bronze", "priorityclass/silver", "priorityclass/gold")
        expect_victims(expect, at_least=0)
        expect_gpus(expect, "inference", 1)
        inference = expect.pod("inference")
        used = inference.spec.get("priorityClassName", "none")
        expected = "inference should use the class bronze, silver or gold"
        expect.that(used in ("bronze", "silver", "gold"), expected, f"it uses {used}")
        rank = inference.spec["priority"]
        rival = dig(expect.before.pod("batch-1"), "spec", "priority")
        expected = "inference should be able to preempt a batch pod"
        expect.that(rank > rival, expected, f"its priority of {rank} does not outrank {rival}")
        inference.running(on=POOL)
        inference.tolerates_only(SIGN, key="dedicated")
        expect_victims(expect, at_least=1)

from checks import expect_no_new_volume, is_for, nodes_that_reach, serving

from schedlab import WORKERS, Cluster
from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from schedlab.rules.objects import (
    Obj,
    dig,
    labels_of,
    name_of,
    node_of,
    phase_of,
    template_pod,
)
from schedlab.rules.ports import host_ports
from schedlab.rules.requests import amount
from schedlab.rules.snapshot import find
from schedlab.rules.volumes import claim_names, size_of
from schedlab_grader import Expect, Lab
from schedlab_grader.builders import (
    add_storage,
    claim,
    container,
    expression,
    manifest,
    mounting,
    storage_class,
    volume,
    workload,
)

lab = Lab()

PATH = "/mnt"
PORT = 9100
ON_PORT = {"containers": [container(ports=[{"containerPort": PORT, "hostPort": PORT}])]}
ONE_GPU: Obj = {"resources": {"limits": {GPU: "1"}}}


@lab.exercise(points=2)
class TheClaimNeverBinds:
    """A claim that never binds"""

    hints = [
        "Go through the three tests in the table above, for each volume.",
        "Read the class letter by letter. Then compare the access modes.",
    ]
    explanation = """
        Kubernetes accepted a class that does not exist, and a mode that no volume offers: a
        matching volume might come tomorrow. The pod needed no change. When a pod waits for a
        claim, look at the claim.
    """

    def scene(self, cluster: Cluster) -> None:
        add_storage(
            cluster,
            storage_class("ssd", "Immediate"),
            storage_class("hdd", "Immediate"),
            volume("disk-1", "node01", "5Gi", of="ssd"),
            volume("disk-2", "node02", "50Gi", of="hdd"),
            volume("disk-3", "node03", "20Gi", of="ssd"),
        )
        cluster.apply(claim("photos", of="sdd", accessModes=["ReadWriteMany"]))
        cluster.run("album", spec=mounting("photos"))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("pv/disk-1", "pv/disk-2", "pv/disk-3", "storageclass/ssd", "storageclass/hdd")
        album = expect.pod("album").undisturbed()
        # A claim cannot be deleted while a running pod uses it, and album must stay.
        with expect.final(node_of(album.object)):
            self.expect_a_fast_disk(expect)
        expect_no_new_volume(expect)
        album.running()

    def expect_a_fast_disk(self, expect: Expect) -> None:
        photos = expect.claim("photos")
        spec = photos.object["spec"]
        expect.that(
            size_of(photos.object) >= amount("storage", "10Gi"),
            "photos should ask for at least 10Gi",
            f"it asks for {spec['resources']['requests']['storage']}",
        )
        photos.bound()
        expect.that(
            spec["storageClassName"] == "ssd",
            "photos should be on an SSD",
            f"it has the class {spec['storageClassName']}",
        )
        photos.bound(to="disk-3")


@lab.exercise(points=2)
class NowOrLater:
    """Now, or later?"""

    hints = [
        "For each claim, ask who chooses its volume, and whether they know about the GPU.",
        "With `Immediate`, the claim takes the smallest volume that is big enough. Where is that?",
    ]
    explanation = """
        The claim of `eager` took the volume on `node01`, which has no GPU. Now no node has both
        things, and a binding is never undone. For `patient`, the scheduler looked for a node with
        a GPU and a free volume. Use `WaitForFirstConsumer` for every disk that only some nodes
        can reach.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node03", 2)
        cluster.apply([storage_class("now", "Immediate"), storage_class("later")])
        for name in ("now", "later"):
            cluster.apply(volume(f"{name}-small", "node01", of=name))
            cluster.apply(volume(f"{name}-large", "node03", "50Gi", of=name))

    def trial(self, cluster: Cluster) -> None:
        for name, of in (("eager", "now"), ("patient", "later")):
            cluster.apply(claim(name, of=of))
            cluster.run(name, spec=mounting(name, **ONE_GPU))

    def check(self, expect: Expect) -> None:
        reasons = {
            "eager": "Its claim took the smallest volume at once, on a node with no GPU.",
            "patient": "The scheduler chose its volume and its node together, knowing of the GPU.",
        }
        for name, why in reasons.items():
            with expect.part(1):
                expect.answer(name, node_of(expect.pod(name).object) or "Pending", why)


@lab.exercise(points=3)
class ADiskForTheTrainer:
    """A disk for the trainer"""

    hints = [
        'Ask `cluster.explain("trainer")` what each worker lacks.',
        "Copy the volume `disk-2` from the first example. `!kubectl get pvc` shows the class.",
    ]
    explanation = """
        The claim was Pending beside two free volumes, because the scheduler binds a volume only
        on a node where the whole pod fits. Kubernetes believes a volume's `nodeAffinity`. If it
        names too many nodes, a pod can start on a node that does not have its data.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node03", 1)
        disks = [volume(f"disk-{n}", f"node0{n}", "200Gi") for n in (1, 2)]
        add_storage(cluster, storage_class("local"), *disks)
        cluster.apply(claim("dataset", "100Gi"))
        cluster.run("trainer", spec=mounting("dataset", **ONE_GPU))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("pv/disk-1", "pv/disk-2", "pvc/dataset", "storageclass/local")
        trainer = expect.pod("trainer").undisturbed()
        # The claim must stay, and it never lets go of a volume.
        taken = dig(expect.claim("dataset").object, "spec", "volumeName")
        if taken not in (None, "new-disk"):
            expect.that(False, "dataset should take new-disk", f"it took {taken}", final=True)
        disk = find(expect.now.persistentvolumes, "new-disk") or {}
        expect.that(disk, "There should be a PersistentVolume called new-disk", "there is none")
        expect_no_new_volume(expect, apart_from="new-disk")
        path = dig(disk, "spec", "local", "path", default="")
        found = f"its path is {path}" if path else "it has no field called local"
        expected = f"new-disk should be a local volume at {PATH}"
        expect.that(path.rstrip("/") == PATH, expected, found, final=bool(taken))
        expect.that(
            size_of(disk) == amount("storage", "200Gi"),
            "new-disk should hold 200Gi",
            f"it says {disk['spec']['capacity']['storage']}",
        )
        near = nodes_that_reach(disk, expect.now.nodes, like=expect.now.node("node03") or {})
        expect.that(
            near == ["node03"],
            "Only the worker with the GPU should reach new-disk",
            f"its nodeAffinity allows {', '.join(near) or 'no node'}",
            "A local disk is inside one node. The pod needs its GPU and its disk on the same node.",
            final=bool(taken),
        )
        expect.claim("dataset").bound(to="new-disk")
        trainer.running(on="node03")


@lab.exercise(points=2)
class DrainTheDatabase:
    """Drain the database"""

    hints = [
        "In Lab 4, which pods did a drain refuse? Does it ask where a pod can go next?",
        "The new pod names the old claim. Can a claim that is Bound take another volume?",
    ]
    explanation = """
        The drain succeeded, and the database is down. A drain does not ask whether a pod can run
        elsewhere. `WaitForFirstConsumer` helps only the first time: after that, the claim stays
        with its volume. The pod runs again when you uncordon `node01`.
    """

    def scene(self, cluster: Cluster) -> None:
        disks = [volume(f"disk-{n}", f"node0{n}") for n in (1, 2)]
        add_storage(cluster, storage_class("local"), *disks, claim("db", volumeName="disk-1"))
        cluster.run("db", replicas=1, spec=mounting("db"))

    def trial(self, cluster: Cluster) -> None:
        cluster.drain("node01", ignore_daemonsets=True)

    def check(self, expect: Expect) -> None:
        with expect.part(1):
            evicted = any(cause == "eviction" for _, cause in expect.departures())
            why = (
                "A drain stops for emptyDir data, which it would destroy. A volume keeps its data."
            )
            expect.answer("evicted", evicted, why)
        with expect.part(1):
            why = "The new pod has the same claim, whose volume only the cordoned node can reach."
            expect.answer("db", phase_of(expect.deployment("db").pods[0]), why)


@lab.exercise(points=3)
class Stranded:
    """Stranded"""

    hints = [
        "A new `cache-0` alone would be stranded too. What ties it to `node01`?",
        'Delete a claim with `cluster.delete("pvc/NAME")`. The StatefulSet makes a new one.',
    ]
    explanation = """
        The claim tied the pod to `node01`. The new claim was free to bind on `node02`, where the
        disk is empty. No data moved: `!kubectl get pv` shows the old volume as Released. Do this
        only for an app that can rebuild its data, or copy it from another replica.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.cordon("node01")
        disks = [volume("disk-1a", "node01"), volume("disk-1b", "node01")]
        claims = [
            claim("data-cache-0", volumeName="disk-1a"),
            claim("data-ledger-0", volumeName="disk-1b"),
        ]
        add_storage(cluster, storage_class("local"), *disks, volume("disk-2", "node02"), *claims)
        templates = [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]
        for name in ("cache", "ledger"):
            pod = {"containers": mounting("data")["containers"]}
            cluster.apply(workload("StatefulSet", name, pod, volumeClaimTemplates=templates))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("pvc/data-ledger-0", "storageclass/local")
        expect.kept("pv/disk-1a", "pv/disk-1b", "pv/disk-2")
        expect_no_new_volume(expect)
        expect.statefulset("ledger").unchanged(exactly=True)
        expect.statefulset("cache").unchanged(exactly=True).running()
        expect.claim("data-cache-0").bound(to="disk-2")


@lab.exercise(points=2)
class TheDataStaysBehind:
    """The data stays behind"""

    hints = [
        "Which zone is the volume in? `!kubectl describe pv` says so.",
        "The affinity has two expressions. One of them is still wanted.",
    ]
    explanation = """
        The pod had to come back to its data. It needs no rule about the zone at all, because the
        volume already has one. To really move to `west`, you must copy the data to a new volume
        there. The scheduler never does that.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label("node01", {ZONE: "east", "disk": "hdd"})
        cluster.label("node02", {ZONE: "east", "disk": "ssd"})
        cluster.label("node03", {ZONE: "west", "disk": "ssd"})
        disk = volume("cloud-disk", "east", of="zonal", by=ZONE)
        bound = claim("orders", of="zonal", volumeName="cloud-disk")
        add_storage(cluster, storage_class("zonal"), disk, bound)
        rules = [expression("disk", "In", "ssd"), expression(ZONE, "In", "west")]
        west = {"nodeSelectorTerms": [{"matchExpressions": rules}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": west}}
        cluster.run("orders", replicas=1, spec=mounting("orders") | {"affinity": affinity})

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        expect.kept("pv/cloud-disk", "pvc/orders", "storageclass/zonal")
        orders = expect.deployment("orders").unchanged(apart_from=["affinity", "nodeSelector"])
        mounted = {m["name"] for c in orders.spec["containers"] for m in c.get("volumeMounts", [])}
        volumes = [one for one in orders.spec.get("volumes", []) if one["name"] in mounted]
        claims = claim_names({"spec": {"volumes": volumes}})
        expect.that(
            claims == ["orders"],
            "orders should still mount the claim orders, and no other",
            "its volumes changed",
            "" if "orders" in claims else "Without that claim, it would run without its data.",
        )
        orders.running().fits_exactly(f"disk=ssd,{ZONE}=east")


@lab.exercise(points=3)
class ThePodThatStaysPending:
    """The pod that stays Pending"""

    hints = [
        "After the patch, compare the template with `!kubectl describe pod queue-2`.",
        "One pod has to be made again, and the StatefulSet will not delete it. The order matters.",
    ]
    explanation = """
        First the template, then the pod. In the other order, the pod comes back with the same
        fault. The caution of a StatefulSet also helped you: the bad update stopped at one pod,
        and never reached the other two.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.label(["node01", "node02"], "disk=ssd")
        cluster.label("node03", "disk=hdd")
        for disk in ("ssd", "nvme"):
            pod = {"nodeSelector": {"disk": disk}}
            cluster.apply(workload("StatefulSet", "queue", pod, replicas=3))
            cluster.wait()

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        queue = expect.statefulset("queue", replicas=3)
        queue.unchanged(apart_from=["nodeSelector", "affinity"]).fits_exactly("disk=ssd")
        revision = queue.object["status"]["updateRevision"]
        stale = [
            name_of(pod)
            for pod in queue.pods
            if not node_of(pod) and labels_of(pod).get("controller-revision-hash") != revision
        ]
        expect.that(
            not stale,
            "No pod of queue should wait with an old spec",
            f"{' and '.join(stale)} was made from the old template, and is still Pending",
            "The template is right now. But a StatefulSet updates no pod while one is Pending.",
        )
        queue.running(on=["node01", "node02"])
        fewest = min(map(serving, expect.moments()))
        expect.that(
            fewest >= 2,
            "At least two pods of queue should be Running at every moment",
            f"for a while there {'was only one' if fewest else 'were none'}",
            "Only the Pending pod had to go.",
            final=True,
        )


@lab.exercise(points=2)
class TheJobThatCannotChange:
    """The Job that cannot change"""

    hints = [
        "The pod needs a GPU. Look at the node that has one. `tolerations` lines up with "
        "`containers`.",
        "`cluster.apply(job)` is refused while the old Job exists. Delete `job/render` first.",
    ]
    explanation = """
        The new Job starts from nothing: it does not know what the old one had finished. There is
        one exception to the rule. A Job that is created with `suspend: true` has not started, so
        its tolerations, selector and node affinity can still be changed.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus("node03", 1)
        cluster.taint("node03", "dedicated=gpu:NoSchedule")
        pod = {"restartPolicy": "Never", "containers": [container(**ONE_GPU)]}
        cluster.apply(manifest("Job", "render", spec={"template": {"spec": pod}}))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        render = expect.job("render").unchanged(apart_from="tolerations")
        expect.that(
            render.spec.get("tolerations"),
            "The template of render should have a toleration",
            "it has none",
            "Each pod of a Job comes from its template. Only a new Job can have a new template.",
        )
        render.running(on="node03").tolerates_only("dedicated=gpu")
        for old in expect.before.pods_of(expect.before.jobs[0]):
            expect.that(
                not expect.now.pod(name_of(old)),
                "No pod of the old Job should be left",
                f"{name_of(old)} is still there",
                "It belongs to no Job now, so it stays until you delete it.",
            )


@lab.exercise(points=3)
class NoPodOrPending:
    """No pod, or Pending?"""

    hints = [
        "Take each worker through the two steps in the table.",
        "Which step looks at taints? Which looks at ports? Does a cordon stop a DaemonSet?",
    ]
    explanation = """
        Two workers have no agent, but only one of them shows a Pending pod. So do not only look
        for Pending pods. Compare `DESIRED` with the number of nodes that you expect.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node01", "team=data:NoSchedule")
        cluster.cordon("node02")
        cluster.run("proxy", spec=ON_PORT)

    def trial(self, cluster: Cluster) -> None:
        cluster.apply(workload("DaemonSet", "probe", ON_PORT))

    def check(self, expect: Expect) -> None:
        reasons = {
            "node01": "A DaemonSet makes no pod for a node whose taint it does not tolerate.",
            "node02": "A DaemonSet gives its pods a toleration for the cordon.",
            "node03": "The DaemonSet does not look at ports, but the scheduler does.",
        }
        pods = expect.daemonset("probe").pods
        for node, why in reasons.items():
            state = next((phase_of(pod) for pod in pods if is_for(pod, node)), "none")
            with expect.part(1):
                expect.answer(node, state, why)


@lab.exercise(points=3)
class AnAgentOnEveryWorker:
    """An agent on every worker"""

    hints = [
        '`cluster.explain("daemonset/metrics")` tells you about each node.',
        "`metrics` needs one toleration. In `shop`, one line has to go.",
    ]
    explanation = """
        `node03` failed the first step, and `node02` the second. `shop` still listens on port 9100
        of its own address, which is in nobody's way. When the room that is missing is CPU or
        memory, give the DaemonSet a high priority, as in Lab 9. Its pod can then preempt.
    """

    def scene(self, cluster: Cluster) -> None:
        cluster.taint("node03", "team=data:NoSchedule")
        cluster.run("shop", replicas=1, node_selector={HOSTNAME: "node02"}, spec=ON_PORT)
        cluster.wait()
        cluster.apply(workload("DaemonSet", "metrics", ON_PORT))

    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        metrics = expect.daemonset("metrics").unchanged(apart_from="tolerations")
        shop = expect.deployment("shop").unchanged(apart_from="ports")
        with expect.part(1):
            metrics.would_fit("node03").tolerates_only("team=data")
        with expect.part(1):
            expect.that(
                PORT not in [port.number for port in host_ports(template_pod(shop.object))],
                f"shop should leave the host port {PORT} to metrics",
                "it still asks for it",
                "A node has each host port only once. A containerPort alone takes none.",
            )
            shop.running()
        with expect.part(1):
            metrics.running(on=WORKERS, count=len(WORKERS))

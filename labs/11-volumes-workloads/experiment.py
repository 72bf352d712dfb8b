"""Who chooses the disk? One claim, one app, and a local volume on each worker."""

import ipywidgets as widgets

from schedlab import WORKERS, Cluster
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, dig, name_of, node_of, phase_of
from schedlab.rules.snapshot import find
from schedlab_grader import Experiment
from schedlab_grader.builders import claim, storage_class, volume

DISKS = {f"disk-{number}": node for number, node in enumerate(WORKERS, 1)}
ANY = "any worker"
USES_CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def storage(mode: str) -> list[Obj]:
    disks = enumerate(DISKS.items(), 1)
    volumes = [volume(name, node, f"{10 * number}Gi") for number, (name, node) in disks]
    return [storage_class("local", mode), *volumes]


def build(cluster: Cluster) -> widgets.Widget:
    def report(news: str) -> str:
        cluster.wait()
        now = cluster.snapshot()
        data, app = find(now.persistentvolumeclaims, "data"), find(now.deployments, "app")
        lines = [news, ""]
        if data is None:
            lines.append("Claim: none")
        else:
            bound = dig(data, "spec", "volumeName")
            lines.append(f"Claim: Bound to {bound}" if bound else "Claim: Pending")
        for pod in now.pods_of(app) if app else []:
            lines.append(f"App:   Running on {node_of(pod)}" if node_of(pod) else "App:   Pending")
        lines += ["", "VOLUME  NODE    SIZE  STATUS"]
        for disk in now.persistentvolumes:
            size = disk["spec"]["capacity"]["storage"]
            lines.append(f"{name_of(disk)}  {DISKS.get(name_of(disk))}  {size}  {phase_of(disk)}")
        return "\n".join(lines)

    def start() -> str:
        need.value = ANY
        cluster.apply(storage(mode.value))
        return report(f"The class has the mode {mode.value}. Make the claim.")

    def change_mode() -> str:
        cluster.reset()  # The mode of a class cannot be edited.
        return start()

    def has_claim() -> bool:
        return find(cluster.snapshot().persistentvolumeclaims, "data") is not None

    def make_claim() -> str:
        if has_claim():
            return report("The claim exists already.")
        cluster.apply(claim("data"))
        return report("The claim asks for 10Gi.")

    def stop_app() -> None:
        if find(cluster.snapshot().deployments, "app"):
            cluster.delete("deployment/app")
            cluster.wait()

    def run_app() -> str:
        stop_app()
        selector = None if need.value == ANY else {HOSTNAME: need.value}
        cluster.run("app", replicas=1, node_selector=selector, spec=USES_CLAIM)
        return report(f"The app uses the claim, and needs {need.value}.")

    def drain() -> str:
        nodes = [pod["node"] for pod in cluster.pods("app=app") if pod["node"]]
        if not nodes:
            return report("The app is on no node.")
        cluster.drain(nodes, ignore_daemonsets=True)
        return report(f"{nodes[0]} is drained.")

    def uncordon() -> str:
        cluster.uncordon(WORKERS)
        return report("Every worker is open.")

    def delete_claim() -> str:
        if not has_claim():
            return report("There is no claim.")
        if any(pod["node"] for pod in cluster.pods("app=app")):
            return report("The app is using the claim. Drain its node first.")
        cluster.delete("pvc/data")
        return report("The claim is deleted. A new one will not get its data.")

    experiment = Experiment(cluster, scene=start)
    mode = widgets.Dropdown(description="Mode", options=["Immediate", "WaitForFirstConsumer"])
    need = widgets.Dropdown(description="App needs", options=[ANY, *WORKERS])
    return experiment.show(
        [experiment.on_change(mode, change_mode), need],
        [
            experiment.button("Make the claim", make_claim),
            experiment.button("Run the app", run_app),
        ],
        [
            experiment.button("Drain its node", drain),
            experiment.button("Uncordon", uncordon),
            experiment.button("Delete the claim", delete_claim),
        ],
    )

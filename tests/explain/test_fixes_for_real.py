"""Random Deployments and StatefulSets on faulty nodes. A fix that is offered must end the rollout.

SCHEDLAB_WORKLOAD_CASES sets the number of cases, and SCHEDLAB_PROPERTY_SEED picks other ones.
"""

import os
from collections import Counter

import pytest
import yaml

from schedlab import CONTROL_PLANE, WORKERS
from schedlab.explain.phrases import title_of
from schedlab.rules.layout import GPU, HOSTNAME, ZONE
from schedlab.rules.objects import dig, is_active, is_ready, node_of, template_pod
from schedlab.rules.snapshot import find
from tests.explain.builders import (
    apart,
    claim,
    container,
    expression,
    node_affinity,
    spread,
    storage_class,
    term,
    volume,
    workload,
)
from tests.explain.dice import Dice
from tests.explain.fixing import apply_fix
from tests.explain.test_against_scheduler import SEED

CASES = int(os.environ.get("SCHEDLAB_WORKLOAD_CASES", "24"))
OWN = {"app": "web"}


def label_nodes(cluster, dice):
    for node, zone in zip(WORKERS, ["east", "west", dice.choice(["east", "north"])], strict=True):
        labels = {ZONE: zone, "pool": "batch"}
        if dice.chance(0.1):
            labels[ZONE.replace("zone", "znoe")] = labels.pop(ZONE)
        if dice.chance(0.2):
            labels["pool"] = dice.choice(["bacth", "online"])
        cluster.label(node, labels)
    cluster.set_gpus(WORKERS, 2)


def break_nodes(cluster, dice):
    for node in WORKERS:
        if dice.chance(0.2):
            cluster.cordon(node)
        if dice.chance(0.2):
            cluster.taint(node, dice.choice(["repair=soon:NoSchedule", "team=maps:NoSchedule"]))


def pod_spec(dice):
    key = dice.choice([HOSTNAME, HOSTNAME, ZONE])
    policy = dice.optional(nodeTaintsPolicy=(0.3, lambda: "Honor"), minDomains=(0.2, lambda: 3))
    spec = dice.optional(
        nodeSelector=(0.3, lambda: {"pool": dice.choice(["batch", "batch", "btach"])}),
        tolerations=(0.2, lambda: [{"key": "team", "value": dice.choice(["maps", "mpas"])}]),
        topologySpreadConstraints=(0.35, lambda: spread(OWN, key, **policy)),
    )
    affinity = apart(term(OWN, dice.choice([HOSTNAME, key]))) if dice.chance(0.35) else {}
    if dice.chance(0.15):
        affinity |= node_affinity([expression(ZONE, "In", dice.choice(["east", "west", "eats"]))])
    resources = dice.optional(
        requests=(0.3, lambda: {"cpu": dice.choice(["1", "1500m", "3", "500"])}),
        limits=(0.15, lambda: {GPU: dice.choice(["1", "2", "3"])}),
    )
    ports = dice.optional(ports=(0.1, lambda: [{"containerPort": 80, "hostPort": 80}]))
    spec["containers"] = [container(resources=resources, **ports)]
    return spec | ({"affinity": affinity} if affinity else {})


def random_workload(dice, kind, replicas):
    return workload(kind, "web", replicas=replicas, **pod_spec(dice))


def settings(dice, kind):
    """The parts of a workload's spec that a later version keeps, and the objects that it needs."""
    if kind == "Deployment":
        limits = dice.choice([("25%", "25%"), ("25%", "25%"), (1, 0), (0, 1), ("100%", 0)])
        rolling = dict(zip(("maxSurge", "maxUnavailable"), limits, strict=True))
        return {"strategy": {"rollingUpdate": rolling}}, []
    own = {"podManagementPolicy": dice.choice(["OrderedReady", "OrderedReady", "Parallel"])}
    if dice.chance(0.7):
        return own, []
    template = {key: claim("data", "local")[key] for key in ("metadata", "spec")}
    places = [*WORKERS, dice.choice(WORKERS)]
    disks = [
        volume(f"d{n}", "local", where=[expression(HOSTNAME, "In", w)])
        for n, w in enumerate(places)
    ]
    return own | {"volumeClaimTemplates": [template]}, [storage_class("local"), *disks]


def keep_anti_affinity(old, new):
    """Or the scheduler would overlook the new pods for five minutes, before any fix."""
    if rule := dig(template_pod(old), "spec", "affinity", "podAntiAffinity"):
        template_pod(new)["spec"].setdefault("affinity", {})["podAntiAffinity"] = rule


def has_rolled_out(cluster, manifest):
    cluster.wait()
    snapshot = cluster.snapshot()
    live, wanted = find(snapshot.workloads, "web"), manifest["spec"]["replicas"]
    pods = list(filter(is_active, snapshot.pods_of(live)))
    assert CONTROL_PLANE not in map(node_of, pods)
    hashes = {dig(pod, "metadata", "labels", "controller-revision-hash") for pod in pods}
    if manifest["kind"] == "StatefulSet":
        is_updated = hashes == {live["status"]["updateRevision"]}
    else:
        is_updated = live["status"].get("updatedReplicas") == wanted
    return is_updated and len(pods) == wanted and all(map(is_ready, pods))


def play(cluster, seed):
    """One case, and what became of it."""
    dice = Dice(seed)
    kind, replicas = dice.choice(["Deployment", "StatefulSet"]), dice.randint(1, 5)
    own, needed = settings(dice, kind)
    label_nodes(cluster, dice)
    cluster.apply(needed)
    versions = [random_workload(dice, kind, replicas) for _ in range(dice.choice([1, 1, 2]))]
    keep_anti_affinity(versions[0], versions[-1])
    for manifest in versions:
        manifest["spec"] |= own
        if manifest is versions[-1]:
            break_nodes(cluster, dice)
        forecast = cluster.explain(manifest).headline
        cluster.apply(manifest)
        has_ended = has_rolled_out(cluster, manifest)
        case = f"{seed}: {forecast}\n{yaml.safe_dump(manifest)}"
        if manifest is versions[0] and " may " not in forecast:
            assert has_ended == ("would run all" in forecast or "would fit" in forecast), case
    story = cluster.explain(title_of(manifest))
    if has_ended:
        assert not story.fix, f"{case}\n{story}"
        return "healthy"
    if not story.fix:
        return "no fix"
    apply_fix(cluster, story)
    assert has_rolled_out(cluster, manifest), f"{case}\n{story}\n{cluster.explain('web')}"
    return f"fixed {kind}"


@pytest.mark.any_worker
def test_a_fix_lets_every_replica_run(cluster):
    tally = Counter()
    for number in range(CASES):
        cluster.reset()
        tally[play(cluster, f"{SEED}/{number}")] += 1
    print(tally)
    assert min(tally["fixed Deployment"], tally["fixed StatefulSet"]) > tally["no fix"]

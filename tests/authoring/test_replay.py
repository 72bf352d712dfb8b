"""Volumes, Jobs and the objects of admission: read back, written again, and altered."""

import pytest

from schedlab.rules.layout import HOSTNAME, PAUSE_IMAGE, WORKERS
from schedlab.rules.objects import node_of, uid_of
from schedlab_grader.authoring.mutants.solutions import mutants_of
from schedlab_grader.authoring.mutants.writing import carry_out
from schedlab_grader.authoring.runner import own_intent
from schedlab_grader.exercises.intent import Change, Intent, Key, differences, intent_of
from tests.contract.objects import manifest

MAIN = {"name": "main", "image": PAUSE_IMAGE}


def claim_spec(storage_class="disks"):
    size = {"resources": {"requests": {"storage": "1Gi"}}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class} | size


def volume(name, node):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks"}
    spec |= {"capacity": {"storage": "1Gi"}, "local": {"path": "/tmp"}}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    return manifest("PersistentVolume", name, spec=spec)


def database(storage_class):
    labels = {"app": "db"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [MAIN]}}
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec(storage_class)}]
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return manifest("StatefulSet", "db", spec=spec | {"volumeClaimTemplates": claims})


def job_spec(node):
    pod = {"containers": [MAIN], "restartPolicy": "Never", "nodeSelector": {HOSTNAME: node}}
    return {"template": {"spec": pod}}


DISKS = manifest("StorageClass", "disks", provisioner="kubernetes.io/no-provisioner")
CLAIM = manifest("PersistentVolumeClaim", "files", spec=claim_spec())
DEFAULTS = {"type": "Container", "defaultRequest": {"cpu": "10m"}}
LIMITS = manifest("LimitRange", "defaults", spec={"limits": [DEFAULTS]})
QUOTA = manifest("ResourceQuota", "budget", spec={"hard": {"pods": "9"}})
SANDBOX = manifest(
    "RuntimeClass",
    "sandbox",
    handler="runc",
    overhead={"podFixed": {"cpu": "20m"}},
    scheduling={
        "nodeSelector": {HOSTNAME: "node02"},
        "tolerations": [{"key": "sandbox", "operator": "Exists"}],
    },
)
NIGHTLY = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job_spec("node01")}}
GATES = [{"name": "example.com/legal"}, {"name": "example.com/tests"}]


def apply(cluster, *objects):
    for obj in objects:
        cluster.apply(obj)
        cluster.wait()


def settled_state(cluster, scene=None):
    cluster.wait()
    return own_intent(cluster, cluster.snapshot(), scene)


def with_storage(cluster):
    apply(cluster, DISKS, volume("one", "node01"), CLAIM)
    apply(cluster, volume("two", "node02"), database("disks"))
    mounted = [{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}]
    cluster.run("reader", spec={"volumes": mounted})


def with_admission(cluster):
    apply(cluster, LIMITS, QUOTA, SANDBOX)
    sidecar = MAIN | {"name": "proxy", "restartPolicy": "Always"}
    spec = {"runtimeClassName": "sandbox", "initContainers": [sidecar], "schedulingGates": GATES}
    cluster.run("guest", node_selector={"kubernetes.io/os": "linux"}, spec=spec)


def with_jobs(cluster):
    apply(cluster, manifest("Job", "once", spec=job_spec("node01")))
    apply(cluster, manifest("CronJob", "nightly", spec=NIGHTLY))


CASES = {
    with_storage: [
        "storageclass/disks: binding mode WaitForFirstConsumer",
        "persistentvolume/one: node rule, hostname In, another value instead",
        "persistentvolumeclaim/files: another class",
        "statefulset/db: claim template, storage doubled",
        "pod/reader: volume files, another claim",
    ],
    with_admission: [
        "limitrange/defaults: Container defaultRequest cpu halved",
        "resourcequota/budget: pods one higher",
        "resourcequota/budget: left out",
        "runtimeclass/sandbox: selector hostname, dropped",
        "runtimeclass/sandbox: toleration sandbox, any key",
        "pod/guest: gate legal, dropped",
        "pod/guest: init proxy, not a sidecar",
        "pod/guest: runtimeClassName dropped",
    ],
    with_jobs: ["job/once: node rule, dropped", "cronjob/nightly: node rule, dropped"],
}


@pytest.mark.parametrize("solve", CASES)
def test_a_solution_and_its_mutants_can_be_carried_out(cluster, solve):
    scene = settled_state(cluster)
    solve(cluster)
    solved = settled_state(cluster)
    cluster.reset()
    carry_out(cluster, scene, solved)
    assert settled_state(cluster) == solved

    mutants = {mutant.name: mutant.state for mutant in mutants_of(scene, solved, WORKERS)}
    assert solved not in mutants.values()
    reached = solved
    for name in CASES[solve]:
        carry_out(cluster, reached, mutants[name])
        before, reached = reached, settled_state(cluster)
        (key,) = (key for key in solved.objects if name.startswith(f"{key.reference}:"))
        assert reached.objects.get(key) not in (solved.objects[key], before.objects[key]), name


def test_what_admission_adds_is_not_the_students(cluster):
    with_admission(cluster)
    live = cluster.snapshot().pod("guest")["spec"]
    assert (live["overhead"], live["nodeSelector"][HOSTNAME]) == ({"cpu": "20m"}, "node02")
    assert live["initContainers"][0]["resources"] == {"requests": {"cpu": "10m"}}
    spec = settled_state(cluster).objects[Key("Pod", "guest")]["spec"]
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert not {"overhead", "tolerations", "volumes"} & spec.keys()
    assert [one["resources"] for one in spec["containers"] + spec["initContainers"]] == [{}, {}]


def test_bindings_and_a_statefulsets_claims_are_not_the_students(cluster):
    apply(cluster, DISKS, volume("one", "node01"), CLAIM)
    scene = cluster.snapshot()
    apply(cluster, volume("two", "node02"))
    unbound = cluster.snapshot()
    apply(cluster, database("disks"))
    cluster.wait("db-0")
    changes = differences(intent_of(unbound), intent_of(cluster.snapshot()))
    assert list(map(str, changes)) == ["the StatefulSet db"]
    objects = settled_state(cluster).objects
    assert Key("PersistentVolumeClaim", "data-db-0") not in objects
    assert objects[Key("PersistentVolumeClaim", "files")]["spec"].keys() == {
        *claim_spec(),
        "volumeMode",
    }

    cluster.delete("pvc/files")
    assert (
        settled_state(cluster, scene).objects[Key("PersistentVolume", "one")]
        == (objects[Key("PersistentVolume", "one")])
    )
    # In a scene that starts so, the old binding is there for the student to remove.
    assert "claimRef" in settled_state(cluster).objects[Key("PersistentVolume", "one")]["spec"]


def test_a_statefulset_is_made_anew_without_its_stuck_claim(cluster):
    apply(cluster, DISKS, volume("one", "node01"), database("disks"))
    solved = settled_state(cluster)
    cluster.reset()
    apply(cluster, DISKS, volume("one", "node01"), database("discs"))
    carry_out(cluster, settled_state(cluster), solved)
    cluster.wait("db-0")
    assert node_of(cluster.snapshot().pod("db-0")) == "node01"


def test_a_scenes_objects_can_be_removed_even_when_in_use(cluster):
    with_storage(cluster)
    with_admission(cluster)
    with_jobs(cluster)
    reached = scene = settled_state(cluster)
    mutants = {mutant.name for mutant in mutants_of(scene, scene, WORKERS)}
    assert {f"{key.reference}: deleted" for key in scene.objects} <= mutants
    for key in sorted(scene.objects):
        rest = {other: obj for other, obj in reached.objects.items() if other != key}
        carry_out(cluster, reached, Intent(scene.settings, rest))
        reached = own_intent(cluster, cluster.snapshot())
        assert key not in reached.objects
    now = cluster.snapshot()
    assert (now.persistentvolumes, reached.objects) == ([], {})


def test_a_gate_is_lifted_from_the_same_pod(cluster):
    cluster.run("held", spec={"schedulingGates": GATES})
    scene, uid = settled_state(cluster), uid_of(cluster.snapshot().pod("held"))
    held = scene.objects[Key("Pod", "held")]
    spec = {key: value for key, value in held["spec"].items() if key != "schedulingGates"}
    spec |= {"nodeSelector": {HOSTNAME: "node03"}, "tolerations": [{"operator": "Exists"}]}
    solved = Intent(scene.settings, {Key("Pod", "held"): held | {"spec": spec}})
    carry_out(cluster, scene, solved)
    cluster.wait()
    pod = cluster.snapshot().pod("held")
    assert (uid_of(pod), node_of(pod)) == (uid, "node03")
    assert "pod/held: gate tests, kept" in [m.name for m in mutants_of(scene, solved, WORKERS)]


@pytest.mark.parametrize(
    ("obj", "edit"),
    [
        (QUOTA, {"spec": {"hard": {"pods": "8"}}}),
        (LIMITS, {"spec": {"limits": [{"type": "Pod", "max": {"cpu": "2"}}]}}),
        (SANDBOX, {"overhead": {"podFixed": {"cpu": "1"}}}),
        (DISKS, {"allowVolumeExpansion": True}),
        (volume("one", "node01"), {"spec": {"capacity": {"storage": "2Gi"}}}),
        (CLAIM, {"spec": {"volumeName": "one"}}),
        (manifest("Job", "once", spec=job_spec("none")), {"spec": {"parallelism": 2}}),
        (manifest("CronJob", "n", spec=NIGHTLY), {"spec": {"schedule": "0 0 2 1 *"}}),
    ],
    ids=lambda value: value.get("kind", "") if isinstance(value, dict) else "",
)
def test_to_write_only_this_is_an_answer(cluster, obj, edit):
    edited = obj | edit | ({"spec": obj["spec"] | edit["spec"]} if "spec" in edit else {})
    for wanted, change in ((obj, Change.ADDED), (edited, Change.EDITED)):
        before = intent_of(cluster.snapshot())
        apply(cluster, wanted)
        assert differences(before, intent_of(cluster.snapshot())) == {Key.of(obj): change}

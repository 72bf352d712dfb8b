"""A snapshot leaves out the kinds that were never written to. It must never miss an object."""

import json

from schedlab.backends import audit, lifecycle
from schedlab.kube.cluster import Cluster
from schedlab.kube.snapshots import SNAPSHOT_PATHS
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import uid_of
from schedlab.rules.snapshot import FIELDS
from tests.commands import run
from tests.contract.objects import claim, manifest, quota, storage_class, volume, workload
from tests.explain.devices import claim_template, device_class, resource_claim, resource_slice
from tests.explain.storage import BLOCKS, attachment, capacity, csi_driver, csi_node

ALWAYS = {"pods", "nodes", "namespaces", "daemonsets", "priorityclasses"}


def uids(snapshot):
    return {field: set(map(uid_of, getattr(snapshot, field))) for field in FIELDS.values()}


def unused(cluster):
    cluster.nodes()
    found = cluster.connection.unused(SNAPSHOT_PATHS)
    return {field for kind, field in FIELDS.items() if KINDS[kind].path in found}


def test_each_kind_is_seen_from_its_first_write_by_anyone(own_home, monkeypatch):
    lifecycle.up(own_home)
    cluster = Cluster(own_home)
    assert unused(cluster) == {*FIELDS.values()} - ALWAYS
    with monkeypatch.context() as patch:
        patch.setattr(audit, "MAX_MIB", 0)
        assert unused(cluster) == set()

    job = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": workload("Job")["spec"]}}
    objects = [
        *map(workload, ("Deployment", "StatefulSet", "Job")),
        manifest("CronJob", "yearly", spec=job),
        manifest("PodDisruptionBudget", "any", spec={}),
        manifest("LimitRange", "none", spec={"limits": []}),
        manifest("RuntimeClass", "plain", handler="runc"),
        *(storage_class(), volume("disk", "node01"), claim("data"), quota(pods="9")),
        *(csi_node("node01", {}), attachment("disk", BLOCKS, "node01")),
        *(csi_driver(BLOCKS), capacity("some", BLOCKS, {})),
        *(device_class(), resource_slice("node01", []), claim_template(), resource_claim("one")),
    ]
    # This creates them with a patch, and a controller then makes the ReplicaSet.
    everything = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    run(own_home.kubectl, "apply", "--server-side", "-f", "-", input=everything)
    cluster.wait()
    seen = uids(cluster.snapshot())
    assert all(seen.values())
    with monkeypatch.context() as patch:
        patch.setattr(audit, "MAX_MIB", 0)
        assert seen == uids(Cluster(own_home).snapshot())

    lifecycle.down(own_home)
    lifecycle.up(own_home)
    assert unused(cluster) == {*FIELDS.values()} - ALWAYS

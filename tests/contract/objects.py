"""Small manifests of workloads, volumes and quotas."""

from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME, PAUSE_IMAGE
from schedlab.rules.volumes import NO_PROVISIONER


def manifest(kind, name, **fields):
    head = {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": {"name": name}}
    return head | fields


def pod_spec():
    return {"containers": [{"name": "main", "image": PAUSE_IMAGE}]}


def workload(kind, pod=None, version="1", **spec):
    labels = {"app": "app", "v": version}
    template = {"metadata": {"labels": labels}, "spec": pod_spec() | (pod or {})}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": {"app": "app"}}
    return manifest(kind, "app", spec=spec | {"template": template})


def storage_class(provisioner=NO_PROVISIONER):
    mode = "WaitForFirstConsumer"
    return manifest("StorageClass", "local", provisioner=provisioner, volumeBindingMode=mode)


def volume(name, node, size="1Gi", **spec):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
    spec = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]} | spec
    spec |= {"capacity": {"storage": size}, "local": {"path": "/mnt"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return manifest("PersistentVolume", name, spec=spec)


def claim(name, **spec):
    usual = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}
    usual["resources"] = {"requests": {"storage": "1Gi"}}
    return manifest("PersistentVolumeClaim", name, spec=usual | spec)


def mounting(claim_name):
    mounts = [{"name": "data", "mountPath": "/data"}]
    return {
        "containers": [pod_spec()["containers"][0] | {"volumeMounts": mounts}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}],
    }


def quota(**hard):
    return manifest("ResourceQuota", "team", spec={"hard": hard})

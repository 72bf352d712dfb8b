"""The smallest valid object of each kind that the API server stores. None has any effect."""

from base64 import b64encode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from schedlab.rules.kinds import KINDS
from tests.contract.objects import claim, manifest, pod_spec, quota, storage_class, volume, workload


def _signing_request():
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    signed = request.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return b64encode(signed.public_bytes(serialization.Encoding.PEM)).decode()


_NOWHERE = {"nodeSelector": {"disk": "none"}}
_TEMPLATE = {"metadata": {"labels": {"app": "rc"}}, "spec": pod_spec()}
_ROLE = {"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "no"}}
_RULE = {"apiGroups": ["none"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["x"]}
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_SPECS = {
    "APIService": {"group": "example.org", "version": "v1"}
    | {"groupPriorityMinimum": 1, "versionPriority": 1},
    "CertificateSigningRequest": {"request": _signing_request(), "signerName": "example.com/none"}
    | {"usages": ["client auth"]},
    "CronJob": {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": workload("Job")["spec"]}},
    "CSIDriver": {},
    "CSINode": {"drivers": []},
    "CustomResourceDefinition": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Mouse", "plural": "mice"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": _ANYTHING}],
    },
    "DeviceClass": {},
    "FlowSchema": {"priorityLevelConfiguration": {"name": "catch-all"}},
    "HorizontalPodAutoscaler": {
        "maxReplicas": 1,
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"},
    },
    "Ingress": {"defaultBackend": {"service": {"name": "none", "port": {"number": 80}}}},
    "IngressClass": {"controller": "example.com/none"},
    "IPAddress": {"parentRef": {"resource": "things", "name": "none"}},
    "LimitRange": {"limits": []},
    "NetworkPolicy": {"podSelector": {}},
    "Pod": pod_spec(),
    "PodDisruptionBudget": {},
    "PriorityLevelConfiguration": {"type": "Limited"}
    | {"limited": {"limitResponse": {"type": "Reject"}}},
    "ReplicaSet": {"replicas": 0, "selector": {"matchLabels": {"app": "rc"}}}
    | {"template": _TEMPLATE},
    "ReplicationController": {"replicas": 0, "template": _TEMPLATE},
    "ResourceClaim": {"devices": {}},
    "ResourceClaimTemplate": {"spec": {"devices": {}}},
    "ResourceSlice": {"driver": "example.com", "allNodes": True}
    | {"pool": {"name": "none", "generation": 1, "resourceSliceCount": 1}},
    "Service": {"clusterIP": "None"},
    "ServiceCIDR": {"cidrs": ["192.0.2.0/24"]},
    "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [_RULE]}}
    | {"validations": [{"expression": "true"}]},
    "ValidatingAdmissionPolicyBinding": {"policyName": "none", "validationActions": ["Audit"]},
    "VolumeAttachment": {"attacher": "example.com", "nodeName": "node01"}
    | {"source": {"persistentVolumeName": "none"}},
}
_FIELDS = {kind: {"spec": spec} for kind, spec in _SPECS.items()} | {
    "ClusterRoleBinding": _ROLE,
    "ControllerRevision": {"revision": 1, "data": {}},
    "CSIStorageCapacity": {"storageClassName": "none"},
    "EndpointSlice": {"addressType": "IPv4"},
    "PodTemplate": {"template": _TEMPLATE},
    "PriorityClass": {"value": 1},
    "RoleBinding": _ROLE,
    "RuntimeClass": {"handler": "runc"},
    "VolumeAttributesClass": {"driverName": "example.com", "parameters": {"a": "b"}},
}
_NAMES = {
    "APIService": "v1.example.org",
    "CustomResourceDefinition": "mice.example.com",
    "IPAddress": "192.0.2.1",
}
_WHOLE = [
    *(workload(kind, _NOWHERE) for kind in ("DaemonSet", "Deployment", "Job", "StatefulSet")),
    *(storage_class(), volume("disk", "node01"), claim("data"), quota(secrets="99")),
]

SAMPLES = {
    name: manifest(name, _NAMES.get(name, "sample"), **_FIELDS.get(name, {}))
    for name, kind in KINDS.items()
    if kind.lasting
} | {obj["kind"]: obj for obj in _WHOLE}
CUSTOM = {"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "sample"}}

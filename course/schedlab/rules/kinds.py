"""The one table of Kubernetes' own kinds. A test holds it to what the API server offers."""

import re
from dataclasses import dataclass
from functools import cached_property

from schedlab.rules.objects import Obj

_TEMPLATE = ("spec", "template", "spec")
_ADMISSION = "admissionregistration.k8s.io/v1"
_FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"
_NETWORKING = "networking.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io/v1"
_RESOURCE = "resource.k8s.io/v1"
_STORAGE = "storage.k8s.io/v1"


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    # kubectl's short name.
    short: str = ""
    namespaced: bool = True
    # The path to the pod's spec, in a kind that holds one.
    pod_spec: tuple[str, ...] = ()
    # What feedback calls it, where the kind's name is too long for a sentence.
    noun: str = ""
    # Kubernetes makes and rewrites these as it runs.
    self_kept: bool = False
    # False for a request, such as an Eviction, and for news, such as an Event.
    lasting: bool = True
    other_version: str = ""

    @cached_property
    def plural(self) -> str:
        stem = re.sub("y$", "ie", self.name.lower())
        return stem if stem == "endpoints" else f"{stem}{'es' if stem.endswith('s') else 's'}"

    @property
    def words(self) -> tuple[str, ...]:
        """Each way to name the kind in `KIND/NAME`."""
        return tuple(filter(None, (self.name.lower(), self.plural, self.short)))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def path(self) -> str:
        """The API path of all such objects, in every namespace."""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"


# An object that another needs comes before it, so they can be created in this order.
_TABLE = (
    Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "crd", namespaced=False),
    Kind("Namespace", "v1", "ns", namespaced=False),
    Kind("Node", "v1", "no", namespaced=False),
    Kind("PriorityClass", "scheduling.k8s.io/v1", "pc", namespaced=False),
    Kind("RuntimeClass", "node.k8s.io/v1", namespaced=False),
    Kind("LimitRange", "v1", "limits"),
    Kind("ResourceQuota", "v1", "quota"),
    Kind("StorageClass", _STORAGE, "sc", namespaced=False),
    Kind("PersistentVolume", "v1", "pv", namespaced=False, noun="volume"),
    Kind("PersistentVolumeClaim", "v1", "pvc", noun="claim"),
    Kind("PodDisruptionBudget", "policy/v1", "pdb", noun="budget"),
    Kind("DeviceClass", _RESOURCE, namespaced=False),
    Kind("ResourceSlice", _RESOURCE, namespaced=False),
    Kind("ResourceClaimTemplate", _RESOURCE),
    Kind("ResourceClaim", _RESOURCE),
    Kind("APIService", "apiregistration.k8s.io/v1", namespaced=False),
    Kind("CertificateSigningRequest", "certificates.k8s.io/v1", "csr", False, self_kept=True),
    Kind("ClusterRole", _RBAC, namespaced=False),
    Kind("ClusterRoleBinding", _RBAC, namespaced=False),
    Kind("ConfigMap", "v1", "cm"),
    Kind("ControllerRevision", "apps/v1"),
    Kind("CSIDriver", _STORAGE, namespaced=False),
    Kind("CSINode", _STORAGE, namespaced=False, self_kept=True),
    Kind("CSIStorageCapacity", _STORAGE),
    Kind("Endpoints", "v1", "ep", self_kept=True),
    Kind("EndpointSlice", "discovery.k8s.io/v1", self_kept=True),
    Kind("FlowSchema", _FLOW_CONTROL, namespaced=False),
    Kind("HorizontalPodAutoscaler", "autoscaling/v2", "hpa", other_version="autoscaling/v1"),
    Kind("Ingress", _NETWORKING, "ing"),
    Kind("IngressClass", _NETWORKING, namespaced=False),
    Kind("IPAddress", _NETWORKING, "ip", namespaced=False, self_kept=True),
    Kind("Lease", "coordination.k8s.io/v1", self_kept=True),
    Kind("MutatingWebhookConfiguration", _ADMISSION, namespaced=False),
    Kind("NetworkPolicy", _NETWORKING, "netpol"),
    Kind("PriorityLevelConfiguration", _FLOW_CONTROL, namespaced=False),
    Kind("Role", _RBAC),
    Kind("RoleBinding", _RBAC),
    Kind("Secret", "v1"),
    Kind("Service", "v1", "svc"),
    Kind("ServiceAccount", "v1", "sa"),
    Kind("ServiceCIDR", _NETWORKING, namespaced=False),
    Kind("ValidatingAdmissionPolicy", _ADMISSION, namespaced=False),
    Kind("ValidatingAdmissionPolicyBinding", _ADMISSION, namespaced=False),
    Kind("ValidatingWebhookConfiguration", _ADMISSION, namespaced=False),
    Kind("VolumeAttachment", _STORAGE, namespaced=False),
    Kind("VolumeAttributesClass", _STORAGE, "vac", namespaced=False),
    Kind("PodTemplate", "v1", pod_spec=("template", "spec")),
    Kind("DaemonSet", "apps/v1", "ds", pod_spec=_TEMPLATE),
    Kind("StatefulSet", "apps/v1", "sts", pod_spec=_TEMPLATE),
    Kind("Deployment", "apps/v1", "deploy", pod_spec=_TEMPLATE),
    Kind("ReplicaSet", "apps/v1", "rs", pod_spec=_TEMPLATE),
    Kind("ReplicationController", "v1", "rc", pod_spec=_TEMPLATE),
    Kind("CronJob", "batch/v1", "cj", pod_spec=("spec", "jobTemplate", *_TEMPLATE)),
    Kind("Job", "batch/v1", pod_spec=_TEMPLATE),
    Kind("Pod", "v1", "po", pod_spec=("spec",)),
    Kind("Event", "v1", "ev", lasting=False, other_version="events.k8s.io/v1"),
    Kind("Binding", "v1", lasting=False),
    Kind("ComponentStatus", "v1", "cs", namespaced=False, lasting=False),
    Kind("Eviction", "policy/v1", lasting=False),
    Kind("List", "v1", lasting=False),
)
KINDS = {kind.name: kind for kind in _TABLE}
BY_WORD = {word: kind for kind in _TABLE for word in kind.words}
API_VERSIONS = {kind.api_version for kind in _TABLE}


def is_built_in(obj: Obj) -> bool:
    """Whether the table has the object's kind. Other projects reuse names such as Job."""
    if (kind := KINDS.get(str(obj.get("kind")))) is None:
        return False
    version = str(obj.get("apiVersion") or kind.api_version)
    return version == kind.other_version or version.rpartition("/")[0] == kind.group


def kind_of(obj: Obj) -> Kind:
    """Return the table's row for the object, or a plain row for a custom resource."""
    if is_built_in(obj):
        return KINDS[obj["kind"]]
    return Kind(str(obj.get("kind")), str(obj.get("apiVersion")))


def creation_order(obj: Obj) -> tuple[bool, int]:
    """A sort key. Custom resources follow the other things that a pod may need."""
    kind = kind_of(obj)
    return bool(kind.pod_spec), _TABLE.index(kind) if is_built_in(obj) else len(_TABLE)


def with_namespace(text: str, namespace: str) -> str:
    """Add `-n hive`, unless the namespace is the default one."""
    return text if namespace == "default" else f"{text} -n {namespace}"


def split_namespace(text: str) -> tuple[str, str]:
    """Split `pod/bee -n hive` into the object and its namespace, which may be ""."""
    found = re.fullmatch(r"(\S+)\s+-n\s+(\S+)", text.strip())
    return (found[1], found[2]) if found else (text.strip(), "")


def split_reference(reference: str) -> tuple[str, str]:
    """Split `Deploy.apps/web` into the word for its kind, `deploy`, and its name."""
    word, _, name = str(reference).strip().rpartition("/")
    return word.lower().partition(".")[0], name

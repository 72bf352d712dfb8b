"""Has the API server judge a file without storing any of it.

A dry run does not see the file's earlier objects. So what refers to them is left out of it, and
the explainer models that part.
"""

from dataclasses import dataclass, field

from schedlab.api import Refused, paths
from schedlab.errors import InputError
from schedlab.explain.stories.missing_pods import quote
from schedlab.kube.connection import Connection
from schedlab.kube.targets import Target
from schedlab.kube.verbs.apply import merge_patch
from schedlab.kube.verbs.refusals import refusal
from schedlab.manifests import Document
from schedlab.rules.kinds import API_VERSIONS, KINDS
from schedlab.rules.objects import Obj, dig, last_applied, name_of, template_pod
from schedlab.rules.snapshot import PODS_AND_WORKLOADS, Snapshot

# Every cluster has it, and nobody puts limits there.
_NEUTRAL = "kube-public"
_REFERENCES = {
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
    "serviceAccountName": "ServiceAccount",
    "serviceAccount": "ServiceAccount",
}


@dataclass
class FileTrial:
    objects: list[Obj] = field(default_factory=list)
    # By an object's index, why the server would refuse the pods of its template.
    refused: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def try_file(
    connection: Connection, documents: list[Document], namespace: str, snapshot: Snapshot
) -> FileTrial:
    result, server = FileTrial(), _Server(connection, snapshot)
    targets: dict[int, Target] = {}
    for document in documents:
        body = document.body
        if _is_custom(body, connection, namespace):
            if not any(dig(obj, "spec", "names", "kind") == body["kind"] for obj in result.objects):
                result.notes.append(
                    f"kubectl would refuse {document.title}: the cluster does not know its kind."
                )
            result.objects.append(body)
            continue
        target = connection.kinds.for_manifest(body, namespace)
        try:
            result.objects.append(server.validated(document, target))
        except InputError as error:
            # kubectl goes on past an object that it cannot update, such as a chart's old Job.
            if not (
                documents[1:]
                and target.name
                and target.resource.kind == "Job"
                and connection.api.find(target.path)
            ):
                raise
            result.notes.append(f"kubectl would leave {target} as it is. {error}")
        else:
            targets[len(result.objects) - 1] = target
    # A controller tries again, so for its pods the whole file counts.
    for index, target in targets.items():
        is_workload = target.resource.kind in PODS_AND_WORKLOADS and target.resource.kind != "Pod"
        if is_workload and (message := server.pod_refusal(result.objects[index], target)):
            result.refused[index] = message
    return result


def _is_custom(body: Obj, connection: Connection, namespace: str) -> bool:
    """Whether the object is of a kind that neither Kubernetes nor this cluster defines."""
    if body["kind"] in KINDS or body["apiVersion"] in API_VERSIONS:
        return False
    try:
        connection.kinds.for_manifest(body, namespace)
    except InputError:
        return True
    return False


def _is_modelled(error: Refused) -> bool:
    """Whether a quota or LimitRange refused it. The explainer judges those, file and all."""
    phrases = ("quota", "usage per", "request ratio per", "must be less than or equal to")
    return any(words in str(error) for words in phrases)


class _Server:
    def __init__(self, connection: Connection, snapshot: Snapshot) -> None:
        self._api = connection.api
        self._namespaces = set(map(name_of, snapshot.namespaces))
        # The file's objects so far.
        self._earlier: list[Target] = []

    def validated(self, document: Document, target: Target) -> Obj:
        """Return a workload with the server's defaults filled in, and other objects as written."""
        body, kind = document.body, target.resource.kind
        if kind == "Pod":
            body = self._without_references(body, target)
        trial = target._replace(namespace=self._namespace_for(target))
        if trial != target:
            body = body | {"metadata": body["metadata"] | {"namespace": trial.namespace}}
        try:
            stored = self._created(body, trial)
        except Refused as error:
            is_changed = any(
                one.resource.kind in ("LimitRange", "ResourceQuota") for one in self._earlier
            )
            if not (kind == "Pod" and is_changed and _is_modelled(error)):
                raise refusal(error, document, self._api) from None
        self._earlier.append(target)
        if kind == "Pod" or kind not in PODS_AND_WORKLOADS:
            return document.body
        return document.body | {"spec": stored["spec"]}

    def pod_refusal(self, workload: Obj, target: Target) -> str:
        template = template_pod(workload)
        claims = dig(workload, "spec", "volumeClaimTemplates", default=[])
        volumes = {one["name"]: one for one in dig(template, "spec", "volumes", default=[])}
        volumes |= {name_of(claim): {"name": name_of(claim), "emptyDir": {}} for claim in claims}
        namespace = self._namespace_for(target)
        pod = {
            "metadata": {
                "generateName": f"{target.name or 'trial'}-",
                "labels": template["metadata"]["labels"],
            },
            "spec": template["spec"] | {"volumes": list(volumes.values())},
        }
        try:
            body = self._without_references(pod, target)
            self._api.post(paths.within(paths.PODS, namespace), body, dryRun="All")
        except Refused as error:
            if not _is_modelled(error):
                message = str(error).replace(f"{_NEUTRAL}/", f"{target.namespace}/")
                return f"The API server says: {quote(message)}"
        return ""

    def _created(self, body: Obj, target: Target) -> Obj:
        exists = target.name and target.resource.kind != "Binding" and self._api.find(target.path)
        if exists and target.resource.kind != "Pod":
            return self._api.patch(
                target.path,
                merge_patch(last_applied(exists), body, target.resource.kind),
                dryRun="All",
            )
        if exists:
            body = body | {"metadata": body["metadata"] | {"name": "", "generateName": "trial-"}}
        return self._api.post(target.collection, body, dryRun="All")

    def _has(self, kind: str, name: str, namespace: str) -> bool:
        return any(
            one.resource.kind == kind
            and one.name == name
            and (one.namespace == namespace or not one.resource.namespaced)
            for one in self._earlier
        )

    def _namespace_for(self, target: Target) -> str:
        name = target.namespace
        is_new = name not in self._namespaces and self._has("Namespace", name, name)
        return _NEUTRAL if is_new and target.resource.namespaced else name

    def _without_references(self, pod: Obj, target: Target) -> Obj:
        spec = {
            key: value
            for key, value in pod["spec"].items()
            if key not in _REFERENCES or not self._has(_REFERENCES[key], value, target.namespace)
        }
        return pod | {"spec": spec}

"""Keeps a copy's controllers from moving any pod, and has them make pods like the present ones.

The functions here change the copy's objects in place.
"""

from collections import defaultdict
from copy import deepcopy

from schedlab.copies.owners import app_title
from schedlab.copies.states import UNREADY_GATES
from schedlab.explain import daemon_nodes
from schedlab.explain.stories.evidence import STAND_IN, is_stand_in
from schedlab.rules.kubelet import stays_as_dumped
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    Obj,
    annotations_of,
    created,
    dig,
    is_active,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    template_pod,
    uid_of,
    without,
)
from schedlab.rules.requests import as_counted, container_requests, containers_of
from schedlab.rules.selectors import REQUIRED
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import tolerations_of, without_automatic
from schedlab.rules.workloads import (
    GENERATION,
    GENERATION_LABEL,
    HASH_LABEL,
    JOB_TRACKING,
    REVISION,
    REVISION_LABEL,
    current_replica_set,
    daemon_target,
)

# Labels that a controller gives each pod, besides those of the template.
_OWN_LABELS = (
    *(REVISION_LABEL, GENERATION_LABEL, "statefulset.kubernetes.io/pod-name"),
    *("apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"),
)
_CHANGED = (
    "Something changed the pods of {} as they were made, as a webhook does. New pods are "
    "taken to be changed in the same way."
)
_OTHER_SCHEDULER = (
    "The default scheduler places new pods of {} here, but in the cluster another does, and it "
    "may choose otherwise."
)
_NEVER_READY = "No pod of {} was Ready, so new ones do not turn Ready either."
_MAY_BE_READY = "Some pods of {} were not Ready, and stay so. Their successors turn Ready here."


def steady(copy: Snapshot, dump: Snapshot) -> dict[str, list[str]]:
    """Return each note that is due, with the workloads that take the place of its braces."""
    notes: dict[str, list[str]] = defaultdict(list)
    dumped = {uid_of(obj): obj for obj in dump.workloads}
    titles = {
        uid_of(owned): app_title(deployment)
        for deployment in copy.deployments
        for owned in copy.replicasets_of(deployment)
    }
    for workload in (*copy.replicasets, *copy.statefulsets, *copy.daemonsets, *copy.jobs):
        pods = list(filter(is_active, copy.pods_of(workload)))
        _select(workload, pods)
        if is_stand_in(workload):
            _complete_stand_in(workload, pods, copy)
        placed = [
            pod for pod in pods if node_of(pod) and _is_current(pod, dumped[uid_of(workload)])
        ]
        for note in _resemble(workload, placed, dump) if placed else []:
            notes[note].append(titles.get(uid_of(workload)) or app_title(workload))
        _count_as_current(workload, pods)
    for deployment in copy.deployments:
        _select(deployment, copy.pods_of(deployment))
        _follow_replica_set(deployment, copy, dumped[uid_of(deployment)], dump)
    return notes


def _select(workload: Obj, pods: list[Obj]) -> None:
    """Give a selector to a workload that has none: the labels that its pods share."""
    spec = workload["spec"]
    workload["metadata"]["generation"] = 1
    workload.setdefault("status", {})["observedGeneration"] = 1
    if spec.get("selector"):
        return
    labels = spec["template"].setdefault("metadata", {}).setdefault("labels", {})
    for label in (*_OWN_LABELS, *([HASH_LABEL] if workload["kind"] == "Deployment" else [])):
        labels.pop(label, None)
    shared = {k: v for k, v in labels.items() if all(labels_of(p).get(k) == v for p in pods)}
    if not shared:
        shared = {STAND_IN: uid_of(workload)[:36]}
        for obj in (spec["template"], *pods):
            obj["metadata"]["labels"] = labels_of(obj) | shared
    spec["selector"] = {"matchLabels": shared}
    if workload["kind"] == "Job":
        spec["manualSelector"] = True


def _complete_stand_in(workload: Obj, pods: list[Obj], copy: Snapshot) -> None:
    """Take from a stand-in's template what belongs to the one pod that it was made from."""
    spec, kind = workload["spec"], workload["kind"]
    template = spec["template"]["spec"]
    for field in ("priority", "preemptionPolicy", "overhead"):
        template.pop(field, None)
    if kind != "Job":
        template["restartPolicy"] = "Always"
    if kind == "DaemonSet":
        template.get("affinity", {}).pop("nodeAffinity", None)
        others = set(daemon_nodes(workload, copy)) - set(map(daemon_target, pods))
        fields = [{"key": "metadata.name", "operator": "NotIn", "values": [n]} for n in others]
        if fields:
            terms = {"nodeSelectorTerms": [{"matchFields": sorted(fields, key=repr)}]}
            template.setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: terms}
    if kind == "StatefulSet" and pods:
        ordinals = [int(name_of(pod).rpartition("-")[2]) for pod in pods]
        spec |= {
            "replicas": max(ordinals) - min(ordinals) + 1,
            "ordinals": {"start": min(ordinals)},
        }
        for volume in list(template["volumes"]):
            name = dig(volume, "persistentVolumeClaim", "claimName", default="")
            bound = find(copy.persistentvolumeclaims, name, namespace_of(workload))
            if bound and name.startswith(f"{volume['name']}-{name_of(workload)}-"):
                template["volumes"].remove(volume)
                asked = without(bound["spec"], "volumeName")
                claim = {"metadata": {"name": volume["name"]}, "spec": asked}
                spec.setdefault("volumeClaimTemplates", []).append(claim)


def _is_current(pod: Obj, dumped: Obj) -> bool:
    """Whether the pod was made from its controller's present template."""
    if dumped["kind"] == "StatefulSet":
        label, wanted = REVISION_LABEL, dig(dumped, "status", "updateRevision")
    else:
        label, wanted = GENERATION_LABEL, annotations_of(dumped).get(GENERATION)
    return wanted in (None, labels_of(pod).get(label))


def _resemble(workload: Obj, placed: list[Obj], dump: Snapshot) -> list[str]:
    """Put in the template what the rest of the real cluster did to its pods. Return the notes."""
    # A resize that the kubelet has not granted says nothing about the next pod.
    newest, notes = as_counted(max(placed, key=created), by_kubelet=True), []
    spec = workload["spec"]["template"]["spec"]
    written = template_pod(workload)
    added = [t for t in without_automatic(tolerations_of(newest)) if not _has(written, t)]
    if added or _asks(newest) != _asks(written):
        claimed = set(map(name_of, workload["spec"].get("volumeClaimTemplates", [])))
        spec |= deepcopy({k: newest["spec"][k] for k in _ADMITTED if k in newest["spec"]})
        spec["volumes"] = [volume for volume in spec["volumes"] if volume["name"] not in claimed]
        spec["tolerations"] = tolerations_of(written) + added
        notes.append(_CHANGED)
    spec.pop("schedulingGates", None)
    if not dump.runs_scheduler_of(written):
        spec["schedulerName"] = DEFAULT_SCHEDULER
        notes.append(_OTHER_SCHEDULER)
    if all(map(stays_as_dumped, placed)):
        spec["readinessGates"] = UNREADY_GATES
        notes.append(_NEVER_READY)
    elif any(map(stays_as_dumped, placed)):
        notes.append(_MAY_BE_READY)
    return notes


_ADMITTED = ("containers", "initContainers", "nodeSelector", "volumes")


def _has(pod: Obj, toleration: Obj) -> bool:
    return any(one.get("key") == toleration.get("key") for one in tolerations_of(pod))


def _asks(pod: Obj) -> object:
    selector = dig(pod, "spec", "nodeSelector", default={})
    return list(map(container_requests, containers_of(pod))), selector


def _count_as_current(workload: Obj, pods: list[Obj]) -> None:
    """Mark the pods as up to date. The template has lost fields, so its hash has changed."""
    labels = {}
    if workload["kind"] == "DaemonSet":
        workload["metadata"].setdefault("annotations", {})[GENERATION] = "1"
        workload["status"]["observedGeneration"] = 0
        labels = {GENERATION_LABEL: "1"}
    elif workload["kind"] == "StatefulSet":
        revision = f"{name_of(workload)[:58]}-copy"
        workload["status"] = {"currentRevision": revision, "updateRevision": revision}
        labels = {REVISION_LABEL: revision}
    for pod in pods:
        pod["metadata"]["labels"] = labels_of(pod) | labels
        if workload["kind"] == "Job":
            pod["metadata"]["finalizers"] = [JOB_TRACKING]


def _follow_replica_set(deployment: Obj, copy: Snapshot, dumped: Obj, dump: Snapshot) -> None:
    """Give the Deployment its current ReplicaSet's template, and keep the others' apart."""
    family = dump.replicasets_of(dumped)
    if not family:
        return
    latest = max(family, key=lambda one: (int(annotations_of(one).get(REVISION, 0)), created(one)))
    current = uid_of(current_replica_set(dumped, family) or latest)
    for replica_set in copy.replicasets_of(deployment):
        template = replica_set["spec"]["template"]
        replica_set["metadata"]["labels"] = labels_of(template) | labels_of(replica_set)
        if uid_of(replica_set) == current:
            deployment["spec"]["template"] = deepcopy(template)
            deployment["spec"]["template"]["metadata"]["labels"].pop(HASH_LABEL, None)
        else:  # It may have differed only in what a copy leaves out.
            template["metadata"]["annotations"] = {"schedlab/older": name_of(replica_set)}

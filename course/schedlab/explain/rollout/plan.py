"""What each kind of controller has left to do: the pods to make, and the pods to remove."""

from dataclasses import dataclass, field, replace

from schedlab.explain.admission import admitted, with_spec
from schedlab.explain.admission.defaults import CONTAINER_FIELDS
from schedlab.explain.claims import new_claim
from schedlab.rules.devices import claim_entries
from schedlab.rules.objects import (
    Obj,
    controller_of,
    created,
    dig,
    is_active,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    template_pod,
    uid_of,
)
from schedlab.rules.requests import requests_of
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import seconds_until_eviction, tolerations_of
from schedlab.rules.volumes import claim_names
from schedlab.rules.workloads import (
    HASH_LABEL,
    REVISION_LABEL,
    current_replica_set,
    has_ended,
    rolling_limits,
    wanted_pods,
)

# Stands for the hash of a template that no controller has seen.
_NEW_HASH = "new"


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    # The pods to place, in order. Replicas that are alike are one object.
    new: list[Obj]
    # How many pods run as they should already.
    staying: int = 0
    # Pods that give up their place at once.
    gone: list[Obj] = field(default_factory=list)
    # Pods that a rolling update removes bit by bit, the Pending ones first.
    old: list[Obj] = field(default_factory=list)
    is_ordered: bool = False
    # The bounds on the number of old and new pods together.
    fewest: int = 0
    most: int | None = None
    # The stuck pods or Jobs that no controller would replace.
    to_delete: list[Obj] = field(default_factory=list)
    # Nodes on which the new pods must not depend.
    avoided: frozenset[str] = frozenset()

    @property
    def wanted(self) -> int:
        return self.staying + len(self.new)

    def without_old_pods(self) -> "Plan":
        return replace(self, gone=self.gone + self.old, old=[])


def plan_for(workload: Obj, snapshot: Snapshot) -> Plan:
    """Plan the controller's work for `workload`, which may be new or differ from the live one."""
    live = next((w for w in snapshot.workloads if uid_of(w) == uid_of(workload)), None)
    pods = [pod for pod in snapshot.pods_of(live) if not is_finished(pod)] if live else []
    is_edited = live is None or _template(live) != _template(workload)
    # A pod whose eviction timer is running will have to be placed again.
    lasting = [pod for pod in pods if is_active(pod) and not _is_timed(pod, snapshot)]
    planner = {"Deployment": _deployment, "StatefulSet": _stateful_set, "ReplicaSet": _replica_set}
    plan = planner.get(workload["kind"], _job)(workload, lasting, is_edited, snapshot)
    ids = set(map(id, lasting))
    return replace(plan, gone=plan.gone + [pod for pod in pods if id(pod) not in ids])


def _template(workload: Obj) -> object:
    pod = template_pod(workload)
    return pod["spec"], labels_of(pod), dig(workload, "spec", "template", "metadata", "annotations")


def _is_timed(pod: Obj, snapshot: Snapshot) -> bool:
    return seconds_until_eviction(pod, snapshot.node(node_of(pod)) or {}) is not None


def _next_pod(workload: Obj, labels: dict[str, str], pods: list[Obj], snapshot: Snapshot) -> Obj:
    pod = template_pod(workload)
    pod = pod | {"metadata": pod["metadata"] | {"labels": labels_of(pod) | labels}}
    owner = {"kind": workload["kind"], "name": name_of(workload), "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    return admitted(_with_injected_containers(pod, pods, snapshot), snapshot)


def _with_injected_containers(pod: Obj, pods: list[Obj], snapshot: Snapshot) -> Obj:
    """Add the containers and GPU tolerations that admission added to the newest pod."""
    newest = max(pods, key=created, default={})
    uid = controller_of(newest).get("uid")
    maker = next((found for found in snapshot.replicasets if uid_of(found) == uid), None)
    written = template_pod(maker)["spec"] if maker else pod["spec"]
    for kind in CONTAINER_FIELDS:
        known = {c["name"] for spec in (written, pod["spec"]) for c in spec.get(kind) or []}
        if added := [c for c in dig(newest, "spec", kind, default=[]) if c["name"] not in known]:
            pod = with_spec(pod, **{kind: [*(pod["spec"].get(kind) or []), *added]})
    own, wanted = tolerations_of(pod) + tolerations_of({"spec": written}), requests_of(pod)
    if added := [t for t in tolerations_of(newest) if t.get("key") in wanted and t not in own]:
        pod = with_spec(pod, tolerations=tolerations_of(pod) + added)
    return pod


def _filling(wanted: int, current: list[Obj], next_pod: Obj, snapshot: Snapshot) -> Plan:
    """Plan to place the Pending pods among `current`, and to make those that are missing."""
    pending = [pod for pod in current if not node_of(pod)]
    surplus = [pod for pod in current if node_of(pod)][wanted:]
    staying = len(current) - len(pending) - len(surplus)
    # Only their claims can tell replicas apart.
    has_claims = claim_names(next_pod) or claim_entries(next_pod)
    alike = pending if has_claims else pending[:1] * len(pending)
    new = alike + [next_pod] * (wanted - len(current))
    return Plan(snapshot, new[: max(0, wanted - staying)], staying, gone=pending + surplus)


def _deployment(deployment: Obj, pods: list[Obj], is_edited: bool, snapshot: Snapshot) -> Plan:
    newest = current_replica_set(deployment, snapshot.replicasets_of(deployment)) or {}
    current = [pod for pod in pods if controller_of(pod)["uid"] == uid_of(newest)]
    old = [pod for pod in pods if controller_of(pod)["uid"] != uid_of(newest)]
    labels = {HASH_LABEL: labels_of(newest).get(HASH_LABEL, _NEW_HASH)}
    wanted = wanted_pods(deployment)
    plan = _filling(wanted, current, _next_pod(deployment, labels, pods, snapshot), snapshot)
    plan = replace(plan, old=old)
    if (limits := rolling_limits(deployment)) is None:
        return plan.without_old_pods()
    return replace(
        plan,
        fewest=wanted - limits.unavailable - plan.staying,
        most=wanted + limits.surge - plan.staying,
    )


def _replica_set(replica_set: Obj, pods: list[Obj], is_edited: bool, snapshot: Snapshot) -> Plan:
    """Plan for a ReplicaSet, which never replaces a pod, whatever its template says."""
    stale = [pod for pod in pods if is_edited and not node_of(pod)]
    kept = [pod for pod in pods if node_of(pod) or not is_edited]
    next_pod = _next_pod(replica_set, {}, pods, snapshot)
    plan = _filling(wanted_pods(replica_set), kept, next_pod, snapshot)
    return replace(plan, gone=plan.gone + stale, to_delete=stale)


def _job(workload: Obj, pods: list[Obj], is_edited: bool, snapshot: Snapshot) -> Plan:
    """Plan for a Job or CronJob. A Job's template cannot change, so an outdated Job is deleted."""
    if workload["kind"] == "Job":
        jobs = [workload] if uid_of(workload) else []
        stale = jobs if is_edited else []
    else:
        jobs = [job for job in snapshot.jobs_of(workload) if not has_ended(job)]
        waiting = {controller_of(pod)["uid"] for pod in pods if not node_of(pod)}
        spec = template_pod(workload)["spec"]
        outdated = [job for job in jobs if template_pod(job)["spec"] != spec]
        stale = [job for job in outdated if uid_of(job) in waiting or not snapshot.pods_of(job)]
    doomed = set(map(uid_of, stale))
    gone = [pod for pod in pods if controller_of(pod)["uid"] in doomed]
    kept = [pod for pod in pods if controller_of(pod)["uid"] not in doomed]
    labels = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), name_of(workload))
    next_pod = _next_pod(workload, labels, pods, snapshot)
    plan = _filling(wanted_pods(workload), kept, next_pod, snapshot)
    return replace(plan, gone=plan.gone + gone, to_delete=stale)


def _stateful_set(workload: Obj, pods: list[Obj], is_edited: bool, snapshot: Snapshot) -> Plan:
    """Plan for a StatefulSet: missing pods in rising order, then old ones in falling order."""
    revision = _NEW_HASH if is_edited else dig(workload, "status", "updateRevision", default="")
    strategy = dig(workload, "spec", "updateStrategy", default={})
    first = dig(workload, "spec", "ordinals", "start", default=0)
    partition = first + dig(strategy, "rollingUpdate", "partition", default=0)
    by_name = {name_of(pod): pod for pod in pods}
    template = _next_pod(workload, {REVISION_LABEL: revision}, pods, snapshot)
    missing, updated, old, gone, stale = [], [], [], [], []
    for ordinal in range(first, first + wanted_pods(workload)):
        fresh = _member(workload, template, ordinal)
        pod = by_name.get(name_of(fresh))
        is_stale = revision not in ("", labels_of(pod or {}).get(REVISION_LABEL, revision))
        is_stale = (is_stale or is_edited) and ordinal >= partition
        if pod is None:
            missing.append(fresh)
        elif not node_of(pod):
            missing.append(fresh if is_stale else pod)
            gone.append(pod)
            stale += [pod] if is_stale else []
        elif is_stale and strategy.get("type") != "OnDelete":
            updated.append(fresh)
            old.append(pod)
    new = missing + updated[::-1]
    return Plan(
        _with_claims(workload, new, snapshot),
        new,
        staying=wanted_pods(workload) - len(new),
        gone=gone,
        old=old[::-1],
        is_ordered=True,
        fewest=len(new) - 1,
        most=len(new),
        to_delete=stale,
    )


def _claim_templates(stateful_set: Obj, pod_name: str) -> dict[str, Obj]:
    """Return the claim templates, keyed by the name of the claim that each gives this pod."""
    templates = dig(stateful_set, "spec", "volumeClaimTemplates", default=[])
    return {f"{name_of(template)}-{pod_name}": template for template in templates}


def _member(stateful_set: Obj, template: Obj, ordinal: int) -> Obj:
    name = f"{name_of(stateful_set)}-{ordinal}"
    own = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
    volumes = {volume["name"]: volume for volume in dig(template, "spec", "volumes", default=[])}
    for claim, source in _claim_templates(stateful_set, name).items():
        volumes[name_of(source)] = {
            "name": name_of(source),
            "persistentVolumeClaim": {"claimName": claim},
        }
    metadata = template["metadata"] | {"name": name, "labels": labels_of(template) | own}
    return with_spec(template, volumes=list(volumes.values())) | {"metadata": metadata}


def _with_claims(stateful_set: Obj, pods: list[Obj], snapshot: Snapshot) -> Snapshot:
    namespace, claims = namespace_of(stateful_set), snapshot.persistentvolumeclaims
    # A dump that has no claims may have left out these.
    if snapshot.is_partial and not claims and uid_of(stateful_set):
        return snapshot
    made = [
        new_claim(template, name, namespace)
        for pod in pods
        for name, template in _claim_templates(stateful_set, name_of(pod)).items()
        if not uid_of(pod) and not find(claims, name, namespace)
    ]
    return snapshot.changed(persistentvolumeclaims=claims + made)

"""Whether the StatefulSet controller has a step left. It goes through the pods by number."""

from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.rules.objects import (
    Obj,
    dig,
    is_finished,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.workloads import REVISION_LABEL


def stateful_set_is_at_work(stateful_set: Obj, snapshot: Snapshot, dry_runs: DryRuns) -> bool:
    spec = stateful_set["spec"]
    pods = {name_of(pod): pod for pod in snapshot.pods_of(stateful_set)}
    if dig(stateful_set, "status", "readyReplicas", default=0) != sum(map(is_ready, pods.values())):
        return True
    in_order = spec["podManagementPolicy"] == "OrderedReady"
    first = dig(spec, "ordinals", "start", default=0)
    replicas = []
    for ordinal in range(first, first + spec["replicas"]):
        name = f"{name_of(stateful_set)}-{ordinal}"
        pod = pods.pop(name, None)
        if pod is None:
            return not _is_refused(stateful_set, name, snapshot, dry_runs)
        if is_finished(pod) and not is_terminating(pod):
            return True
        if _will_get_claims_back(stateful_set, pod, snapshot, dry_runs):
            return True
        if in_order and not _is_healthy(pod):
            return False  # Nothing else happens until it is Ready, not even an update of it.
        replicas.append(pod)
    if pods and in_order:
        return _can_scale_down(list(pods.values()))
    return not all(map(is_terminating, pods.values())) or _can_update(stateful_set, replicas)


def _is_healthy(pod: Obj) -> bool:
    return is_ready(pod) and not is_terminating(pod)


def _will_get_claims_back(
    stateful_set: Obj, pod: Obj, snapshot: Snapshot, dry_runs: DryRuns
) -> bool:
    """Whether the controller is about to remake a deleted claim of this Pending pod.

    The scheduler does so when the old claim's volume is released. With no volume, it may never.
    """
    namespace = namespace_of(pod)
    holders = [dig(volume, "spec", "claimRef", default={}) for volume in snapshot.persistentvolumes]
    had_volumes = {one.get("name") for one in holders if one.get("namespace") == namespace}
    for template in [] if node_of(pod) else stateful_set["spec"].get("volumeClaimTemplates", []):
        name = f"{name_of(template)}-{name_of(pod)}"
        if name in had_volumes and not find(snapshot.persistentvolumeclaims, name, namespace):
            return not dry_runs.refuses_claim(stateful_set, template)
    return False


def _can_scale_down(surplus: list[Obj]) -> bool:
    """Whether the highest pod may go. It stays while it and a lower one are both unhealthy."""
    *lower, highest = sorted(surplus, key=lambda pod: (len(name_of(pod)), name_of(pod)))
    if is_terminating(highest):
        return False
    return is_ready(highest) or all(map(_is_healthy, lower))


def _can_update(stateful_set: Obj, replicas: list[Obj]) -> bool:
    strategy = stateful_set["spec"]["updateStrategy"]
    if strategy["type"] == "OnDelete":
        return False
    revision = dig(stateful_set, "status", "updateRevision")
    for pod in reversed(replicas[dig(strategy, "rollingUpdate", "partition", default=0) :]):
        if labels_of(pod).get(REVISION_LABEL) != revision and not is_terminating(pod):
            return True
        if not _is_healthy(pod):
            return False
    return False


def _is_refused(stateful_set: Obj, pod_name: str, snapshot: Snapshot, dry_runs: DryRuns) -> bool:
    """Whether the API server refuses the next step: a missing claim, or else the pod itself."""
    template = stateful_set["spec"]["template"]
    volumes = {volume["name"]: volume for volume in template["spec"].get("volumes", [])}
    for claim in stateful_set["spec"].get("volumeClaimTemplates", []):
        name = f"{name_of(claim)}-{pod_name}"
        if not find(snapshot.persistentvolumeclaims, name, namespace_of(stateful_set)):
            return dry_runs.refuses_claim(stateful_set, claim)
        source = {"persistentVolumeClaim": {"claimName": name}}
        volumes[name_of(claim)] = {"name": name_of(claim)} | source
    spec = template["spec"] | {"volumes": list(volumes.values())}
    return dry_runs.refuses_pod(stateful_set, template | {"spec": spec})

"""What a workload's spec asks of its controller."""

import math
from typing import NamedTuple

from schedlab.rules.objects import Obj, condition, dig, labels_of, node_of, without
from schedlab.rules.selectors import required_terms

HASH_LABEL = "pod-template-hash"
# The finalizer that holds a Job's pod until the controller has counted it.
JOB_TRACKING = "batch.kubernetes.io/job-tracking"
REVISION = "deployment.kubernetes.io/revision"
REVISION_LABEL = "controller-revision-hash"
# A DaemonSet's annotation, and the label that is equal to it on a pod which is up to date.
GENERATION = "deprecated.daemonset.template.generation"
GENERATION_LABEL = "pod-template-generation"


class RollingLimits(NamedTuple):
    surge: int
    unavailable: int


def job_spec(workload: Obj) -> Obj:
    """A Job's spec, or that of the Jobs that a CronJob makes."""
    spec: Obj = dig(workload, "spec", "jobTemplate", "spec", default=workload["spec"])
    return spec


def has_ended(job: Obj) -> bool:
    return any(condition(job, end).get("status") == "True" for end in ("Complete", "Failed"))


def wanted_pods(workload: Obj) -> int:
    """How many pods should run at one time. A DaemonSet's depends on the nodes."""
    if workload["kind"] not in ("Job", "CronJob"):
        return int(dig(workload, "spec", "replicas", default=1))
    spec = job_spec(workload)
    if has_ended(workload) or spec.get("suspend"):
        return 0
    at_once = int(dig(spec, "parallelism", default=1))
    return min(at_once, completions_left(workload))


def completions_left(job: Obj) -> int:
    spec = job_spec(job)
    if spec.get("completions") is None:
        return max(1, int(dig(spec, "parallelism", default=1)))
    left = int(spec["completions"] - dig(job, "status", "succeeded", default=0))
    # Indexes that have failed for good are listed like "1,3-5".
    for span in filter(None, dig(job, "status", "failedIndexes", default="").split(",")):
        low, _, high = span.partition("-")
        left -= int(high or low) - int(low) + 1
    return max(0, left)


def rolling_limits(deployment: Obj) -> RollingLimits | None:
    """Return maxSurge and maxUnavailable as numbers of pods, or None for Recreate."""
    if dig(deployment, "spec", "strategy", "type") == "Recreate":
        return None

    def share(field: str) -> float:
        limit = dig(deployment, "spec", "strategy", "rollingUpdate", field, default="25%")
        if isinstance(limit, int):
            return limit
        return int(limit.rstrip("%")) * wanted_pods(deployment) / 100

    surge = math.ceil(share("maxSurge"))
    return RollingLimits(surge, math.floor(share("maxUnavailable")) or int(surge == 0))


def may_be_down(deployment: Obj) -> int:
    """Return how many replicas the Deployment's strategy lets a rollout take down at once."""
    limits, replicas = rolling_limits(deployment), wanted_pods(deployment)
    return min(limits.unavailable, replicas) if limits else replicas


def current_replica_set(deployment: Obj, replica_sets: list[Obj]) -> Obj | None:
    """Return the ReplicaSet that is made from the Deployment's present template."""

    def template(obj: Obj) -> object:
        found = obj["spec"]["template"]
        labels = without(labels_of(found), HASH_LABEL)
        return labels, dig(found, "metadata", "annotations"), found["spec"]

    return next((owned for owned in replica_sets if template(owned) == template(deployment)), None)


def daemon_target(pod: Obj) -> str:
    """The node that a DaemonSet made this pod for. Until it is placed, its affinity names that."""
    fields = (
        field for term in required_terms(pod) or [] for field in term.get("matchFields") or []
    )
    return node_of(pod) or next((field["values"][0] for field in fields), "")


def with_template_spec(workload: Obj, pod_spec: Obj) -> Obj:
    spec = workload["spec"]
    if "jobTemplate" in spec:
        job = with_template_spec(spec["jobTemplate"], pod_spec)
        return workload | {"spec": spec | {"jobTemplate": job}}
    return workload | {"spec": spec | {"template": spec["template"] | {"spec": pod_spec}}}

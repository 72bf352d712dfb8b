"""Whether the Job controller has a step left."""

from schedlab.kube.dry_runs import DryRuns
from schedlab.rules.objects import Obj, condition, dig, is_active, is_finished
from schedlab.rules.snapshot import Snapshot

_CONTROLLER = "kubernetes.io/job-controller"
_TRACKING = "batch.kubernetes.io/job-tracking"


def job_is_at_work(job: Obj, snapshot: Snapshot, dry_runs: DryRuns) -> bool:
    spec = job["spec"]
    if spec.get("managedBy", _CONTROLLER) != _CONTROLLER or _is(job, "Complete", "Failed"):
        return False
    if _is(job, "SuccessCriteriaMet", "FailureTarget"):
        return True
    if dig(job, "status", "uncountedTerminatedPods") or _is(job, "Suspended") != spec["suspend"]:
        return True
    pods = snapshot.pods_of(job)
    active = sum(map(is_active, pods))
    if dig(job, "status", "active", default=0) != active:
        return True
    if spec["suspend"]:
        return active > 0
    if "completions" not in spec and dig(job, "status", "succeeded"):
        return active == 0  # After one success it starts no more, and ends with the last.
    wanted = pods_at_once(job)
    if active >= wanted:
        return active > wanted or _completions_left(job) == 0
    if spec.get("podReplacementPolicy") == "Failed":
        active = sum(not is_finished(pod) for pod in pods)
    return active < wanted and not dry_runs.refuses_pod(job)


def pods_at_once(job: Obj) -> int:
    """How many pods the Job runs side by side, from now on."""
    return min(int(job["spec"]["parallelism"]), _completions_left(job))


def waits_to_be_counted(pod: Obj) -> bool:
    """A Job's pod that has ended is held until the controller has seen it, even with no Job."""
    return not is_active(pod) and _TRACKING in dig(pod, "metadata", "finalizers", default=[])


def _is(job: Obj, *states: str) -> bool:
    return any(condition(job, state).get("status") == "True" for state in states)


def _completions_left(job: Obj) -> int:
    if "completions" not in job["spec"]:
        return max(1, int(job["spec"]["parallelism"]))
    left = int(job["spec"]["completions"] - dig(job, "status", "succeeded", default=0))
    # Indexes that have failed for good are listed like "1,3-5".
    for span in filter(None, dig(job, "status", "failedIndexes", default="").split(",")):
        low, _, high = span.partition("-")
        left -= int(high or low) - int(low) + 1
    return max(0, left)

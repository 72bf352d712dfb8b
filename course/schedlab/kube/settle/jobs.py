"""Whether the Job controller has a step left."""

from schedlab.kube.settle.dry_runs import DryRuns
from schedlab.rules.objects import Obj, condition, dig, is_active, is_finished
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.workloads import JOB_TRACKING, completions_left, wanted_pods

_CONTROLLER = "kubernetes.io/job-controller"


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
    wanted = wanted_pods(job)
    if active >= wanted:
        return active > wanted or completions_left(job) == 0
    if spec.get("podReplacementPolicy") == "Failed":
        active = sum(not is_finished(pod) for pod in pods)
    return active < wanted and not dry_runs.refuses_pod(job)


def waits_to_be_counted(pod: Obj) -> bool:
    """Whether a Job's pod has ended, and is held until the controller has seen it."""
    return not is_active(pod) and JOB_TRACKING in dig(pod, "metadata", "finalizers", default=[])


def _is(job: Obj, *states: str) -> bool:
    return any(condition(job, state).get("status") == "True" for state in states)

"""A workload that lacks pods because the API server refuses them."""

from schedlab.explain.admission import refusal
from schedlab.explain.daemons import daemon_nodes
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.manifests.document import shorten
from schedlab.rules.objects import Obj, condition, dig, is_active, template_pod
from schedlab.rules.workloads import wanted_pods

# A refusal may go on to quote the pod, environment and all.
_LONGEST_QUOTE = 400


def refusal_notes(workload: Obj, evidence: Evidence) -> list[str]:
    """Return what the API server said when the controller tried to create a pod, and why."""
    if is_stand_in(workload):
        return []
    snapshot = evidence.snapshot
    if workload["kind"] in ("Deployment", "ReplicaSet"):
        makers = [workload, *snapshot.replicasets_of(workload)]
        messages = [condition(maker, "ReplicaFailure").get("message") for maker in makers]
        if not any(messages) and not _lacks_pods(workload, evidence):
            return []
    elif _lacks_pods(workload, evidence):
        # The other kinds keep no such condition.
        makers = [workload, *snapshot.jobs_of(workload)]
        events = [event for maker in makers for event in evidence.events_of(maker, "FailedCreate")]
        messages = [event.get("message") for event in events]
    else:
        return []
    said = [f"The API server says: {quote(message)}" for message in messages if message][-1:]
    why = refusal(template_pod(workload), snapshot)
    return [*said, why] if why else said


def quote(message: str) -> str:
    first_line = message.partition("\n")[0]
    if ".env[" in first_line:
        first_line = first_line.partition(".env[")[0] + ".env is not valid."
    return shorten(first_line, _LONGEST_QUOTE)


def _lacks_pods(workload: Obj, evidence: Evidence) -> bool:
    snapshot = evidence.snapshot
    active = sum(map(is_active, snapshot.pods_of(workload)))
    if workload["kind"] == "DaemonSet":
        wanted = dig(workload, "status", "desiredNumberScheduled")
        return active < (wanted or len(daemon_nodes(workload, snapshot)))
    return active < wanted_pods(workload)

"""`Cluster.wait`: it gives up as soon as the cluster has settled some other way."""

from schedlab.errors import InputError
from schedlab.kube.connection import Connection
from schedlab.kube.settle import settle
from schedlab.kube.targets import Target
from schedlab.rules.objects import Obj, is_active, is_ready, phase_of, status_of
from schedlab.rules.snapshot import PODS_AND_WORKLOADS, find
from schedlab.rules.workloads import wanted_pods
from schedlab.wording import did_you_mean, with_article

STATES = ("Running", "Pending", "Failed", "Gone")


def wait_for(connection: Connection, target: Target, state: str, timeout: float) -> bool:
    """Whether the pod, or all of the workload's pods, came to be in this state."""
    if state not in STATES:
        guess = did_you_mean(str(state), STATES)
        raise InputError(f'Cannot wait for "{state}".{guess} Use one of: {", ".join(STATES)}.')
    if target.resource.kind not in PODS_AND_WORKLOADS:
        kind = with_article(target.resource.kind)
        raise InputError(f"Cannot wait for {kind}. Call wait() with no name.")
    snapshot = settle(connection, timeout, timers=timeout if state == "Gone" else 0).snapshot
    everything = [*snapshot.pods, *snapshot.workloads]
    of_kind = [obj for obj in everything if obj["kind"] == target.resource.kind]
    found = find(of_kind, target.name, target.namespace)
    if found is None or state == "Gone":
        return found is None and state == "Gone"
    if found["kind"] == "Pod":
        return _is_in(found, state)
    pods = [pod for pod in snapshot.pods_of(found) if state == "Failed" or is_active(pod)]
    # A StatefulSet makes no more pods while its first one waits.
    is_held_up = found["kind"] == "StatefulSet" and state == "Pending"
    enough = len(pods) >= (1 if is_held_up else wanted_pods(found))
    if found["kind"] == "Job":
        enough = enough and bool(pods)
    return enough and all(_is_in(pod, state) for pod in pods)


def _is_in(pod: Obj, state: str) -> bool:
    if state == "Running":
        return is_ready(pod) and status_of(pod) == "Running"
    return phase_of(pod) == state

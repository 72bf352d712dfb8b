"""`kubectl drain`, by its rules: cordon, refuse or evict, then wait for the pods to go."""

from collections import defaultdict
from dataclasses import dataclass

from schedlab.api import Api, Refused, paths
from schedlab.errors import ClusterError, InputError
from schedlab.explain.blockers import held
from schedlab.polling import poll
from schedlab.rules.eviction import budgets_of, empty_dirs, is_daemon, is_held
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_finished,
    is_mirror,
    is_terminating,
    name_of,
    namespace_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot

_DAEMON = "DaemonSet-managed pods (pass ignore_daemonsets=True to leave them where they are)"
_ORPHAN = "pods whose DaemonSet no longer exists (pass force=True to lose them for ever)"
_EMPTY_DIR = "pods with emptyDir data (pass delete_emptydir_data=True to lose that data)"
_TWO_BUDGETS = "It cannot be evicted: more than one PodDisruptionBudget selects it."
_BARE = "pods that no controller would make again (pass force=True to lose them for ever)"


@dataclass(frozen=True)
class DrainOptions:
    ignore_daemonsets: bool
    delete_emptydir_data: bool
    force: bool
    grace_period: int | None
    pod_selector: str
    disable_eviction: bool
    dry_run: bool
    timeout: float


def _names(pods: list[Obj]) -> str:
    return ", ".join(f"{namespace_of(pod)}/{name_of(pod)}" for pod in pods)


def _has_daemon_set(api: Api, pod: Obj) -> bool:
    daemon_sets = paths.within(KINDS["DaemonSet"].path, namespace_of(pod))
    return api.find(f"{daemon_sets}/{controller_of(pod)['name']}") is not None


def _objection(pod: Obj, daemons: list[Obj], options: DrainOptions) -> str | None:
    """Return kubectl's reason for refusing to evict the pod. It gives only the first."""
    if is_finished(pod):
        return None
    if pod in daemons:
        return None if options.ignore_daemonsets else _DAEMON
    if is_daemon(pod) and not options.force:
        return _ORPHAN
    if not options.delete_emptydir_data and empty_dirs(pod):
        return _EMPTY_DIR
    return None if options.force or controller_of(pod) else _BARE


def drain(api: Api, node: str, options: DrainOptions) -> list[str]:
    """Empty a node that the caller has cordoned."""
    query = {"fieldSelector": f"spec.nodeName={node}", "labelSelector": options.pod_selector}
    pods = [pod for pod in api.items(paths.PODS, **query) if not is_mirror(pod)]
    daemons = [pod for pod in pods if is_daemon(pod) and _has_daemon_set(api, pod)]
    refused = defaultdict(list)
    for pod in pods:
        if objection := _objection(pod, daemons, options):
            refused[objection].append(pod)
    if refused:
        reasons = "".join(f"\n  {why}: {_names(these)}" for why, these in refused.items())
        state = "" if options.dry_run else " It stays cordoned."
        raise InputError(f"Cannot drain {node}, so nothing was evicted.{state} It holds:{reasons}")

    leaving = [pod for pod in pods if pod not in daemons]
    lines = [f"Warning: ignoring DaemonSet-managed pods: {_names(daemons)}"] if daemons else []
    if not options.dry_run:
        _remove_all(api, node, leaving, options)
    verb = "deleted" if options.disable_eviction else "evicted"
    lines += [*(f"pod/{name_of(pod)} {verb}" for pod in leaving), f"node/{node} drained"]
    return [f"{line} (dry run)" for line in lines] if options.dry_run else lines


def _remove_all(api: Api, node: str, pods: list[Obj], options: DrainOptions) -> None:
    blocked = {uid_of(pod): "" for pod in pods}
    remaining = list(pods)

    def all_gone() -> bool:
        for pod in remaining:
            if uid_of(pod) in blocked:
                blocked[uid_of(pod)] = remove(
                    api, pod, options.grace_period, options.disable_eviction
                )
                if not blocked[uid_of(pod)]:
                    del blocked[uid_of(pod)]
        present = set(map(uid_of, api.items(paths.PODS, fieldSelector=f"spec.nodeName={node}")))
        remaining[:] = [pod for pod in remaining if uid_of(pod) in present]
        if _TWO_BUDGETS in blocked.values():  # No wait would help.
            raise _stopped(api, f"The drain of {node} has stopped.", remaining, blocked)
        return not remaining

    if not poll(all_gone, options.timeout, slowest=0.25):
        headline = f"The drain of {node} did not finish in {options.timeout:g} s."
        raise _stopped(api, headline, remaining, blocked)


def _stopped(api: Api, headline: str, pods: list[Obj], blocked: dict[str, str]) -> InputError:
    """Return the error that says what holds each pod."""
    budgets = api.items(KINDS["PodDisruptionBudget"].path)
    now = Snapshot(pods=api.items(paths.PODS), poddisruptionbudgets=budgets)
    by_reason = defaultdict(list)
    for pod in pods:
        why = blocked.get(uid_of(pod), "It is still Terminating.")
        live = now.pod(name_of(pod), namespace_of(pod)) or pod
        if uid_of(pod) in blocked and is_held(live, covering := budgets_of(live, now)):
            _, detail, fix = held(live, covering, now)
            # Which change to make is the student's choice, so the command is left out.
            advice = fix.splitlines()[0].rstrip(":.")
            why = f"{why}\n    {detail}\n    {advice}. force does not override a budget."
        by_reason[why].append(pod)
    stuck = "".join(f"\n  {_names(these)}: {why}" for why, these in by_reason.items())
    return InputError(f"{headline} The node stays cordoned.{stuck}")


def remove(api: Api, pod: Obj, grace_period: int | None = None, by_deletion: bool = False) -> str:
    """Ask for the pod to go. Return why not yet, or nothing."""
    deletion: Obj = {"preconditions": {"uid": uid_of(pod)}}
    if grace_period is not None and grace_period >= 0:
        deletion["gracePeriodSeconds"] = grace_period
    if by_deletion:
        api.delete(paths.of(pod), deletion)
        return ""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    try:
        api.post(f"{paths.of(pod)}/eviction", eviction | {"deleteOptions": deletion})
    except Refused as error:
        if error.code in (404, 409):
            return ""
        causes = dig(error.status, "details", "causes", default=[])
        if any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
            # Nothing can be evicted from it, but Kubernetes deletes its pods within seconds.
            return "" if is_terminating(pod) else "Its namespace is being deleted."
        if error.code != 429:
            raise
        return str(error)
    except ClusterError as error:
        if "more than one PodDisruptionBudget" not in str(error):
            raise
        return _TWO_BUDGETS
    return ""
